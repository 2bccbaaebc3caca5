//! One request from CloudFormation: which record it is about, and what it does to it.

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::Value;

use crate::creates::{CANCELLED_WITHIN, Creates};
use crate::ids::ResourceId;
use crate::intake::Asking;
use crate::record::{Caller, Goal, Record, Reply, StackSlot, Verb};
use crate::spec::{Kind, Spec};
use crate::tags::Install;
use crate::{Time, clip, input, seconds};

/// Lambda tries a failed request again after one minute, and once more two minutes later.
const LAST_ATTEMPT_AFTER: TimeDelta = seconds(150);
const LONGEST_RETRY_DELAY: TimeDelta = seconds(150);
const CLOCK_SKEW: TimeDelta = seconds(2);

#[derive(Clone, Debug)]
pub struct StackRequest {
    pub verb: Verb,
    pub resource_type: String,
    pub properties: Value,
    pub caller: Caller,
    /// How long it has been on its way.
    pub age: TimeDelta,
    pub now: Time,
}

/// What is left to do once a record has seen a request.
#[derive(Debug)]
pub enum Sequel {
    /// The record has the request, or its verdict.
    Nothing,
    /// The record is another stack's, and must not change. This is the answer.
    Answer(Reply),
    /// The update needs a new resource.
    Replace(Spec),
}

impl StackRequest {
    pub fn kind(&self) -> Option<Kind> {
        Kind::parse(&self.resource_type)
    }

    /// The id of what this request would create. It is fixed before any work, so a failure can name it.
    pub fn new_id(&self) -> Option<ResourceId> {
        let Caller { stack_id, logical_id, request_id, .. } = &self.caller;
        Some(ResourceId::in_stack(self.kind()?, stack_id, logical_id, request_id))
    }

    pub fn sent_at(&self) -> Time {
        self.now - self.age
    }

    /// How the ids of this logical resource begin.
    pub fn slot(&self) -> Option<String> {
        Some(ResourceId::slot(self.kind()?, &self.caller.stack_id, &self.caller.logical_id))
    }

    pub fn blank(&self, id: &ResourceId, install: Install) -> Option<Record> {
        let stack =
            StackSlot { stack_id: self.caller.stack_id.clone(), logical_id: self.caller.logical_id.clone() };
        Some(Record::new(id.clone(), id.kind()?, install, Some(stack), self.now))
    }

    pub fn asking(&self) -> Asking {
        let timeout = &self.properties["ServiceTimeout"];
        let timeout = timeout.as_u64().or_else(|| timeout.as_str()?.trim().parse().ok());
        let service_timeout = timeout.and_then(|timeout| timeout.try_into().ok());
        Asking { caller: Some(self.caller.clone()), service_timeout, age: self.age, now: self.now }
    }

    /// Whether a failure now can be left to Lambda's next attempt.
    pub fn can_wait_for_retry(&self) -> bool {
        self.age < LAST_ATTEMPT_AFTER && self.asking().time_left() > LONGEST_RETRY_DELAY
    }

    pub fn failure(&self, reason: &str) -> Reply {
        self.caller.fail(self.verb, reason, self.now)
    }

    /// The answer when there is no record, and can be none.
    pub fn answer_unknown(&self) -> Reply {
        match (self.verb, self.kind()) {
            (Verb::Delete, _) => self.caller.deleted(self.now),
            (Verb::Create, Some(_)) => self.failure("The stack cancelled this request before it arrived."),
            (_, Some(_)) => {
                self.failure(&format!("This install has no record of {}.", self.caller.physical_id))
            }
            (_, None) => {
                let known = Kind::ALL.iter().map(|kind| format!("Custom::{kind}")).join(", ");
                self.failure(&format!(
                    "There is no type {}. Use one of {known}.",
                    clip(&self.resource_type, 80)
                ))
            }
        }
    }

    /// What a Delete under an id of the stack's own making means, given its slot's Creates and records.
    ///
    /// A stack that cancels a Create never reads the answer, even a SUCCESS.
    pub fn cancelled_create(&self, creates: &Creates, slot: &[Record]) -> Option<ResourceId> {
        if let Some(record) = slot.iter().find(|record| record.knows(&self.caller.request_id)) {
            return Some(record.id.clone());
        }
        let unrecorded = |id: &&ResourceId| slot.iter().all(|record| record.id != **id);
        if let Some(under_way) = creates.last_sent_by(self.sent_at()).filter(unrecorded) {
            return Some(under_way.clone());
        }
        let earlier = slot.iter().filter(|record| !creates.was_sent_after(&record.id, self.sent_at()));
        let newest = earlier.max_by_key(|record| record.created_at)?;
        let requests = newest.answered.len() + usize::from(newest.operation.is_some());
        let is_recent = self.now < newest.created_at + CANCELLED_WITHIN;
        (newest.goal == Goal::Keep && requests <= 1 && is_recent).then(|| newest.id.clone())
    }

    /// The replacement that this request shows to be cancelled, by naming the resource it was to replace.
    pub fn cancelled_replacement<'a>(&self, record: &'a Record) -> Option<&'a ResourceId> {
        let (successor, begun) = record.successor.as_ref()?;
        let is_later = *begun <= self.sent_at() + CLOCK_SKEW && !record.knows(&self.caller.request_id);
        let is_its_own = self.new_id().as_ref() == Some(successor);
        let goes_on = self.verb == Verb::Update && record.goal == Goal::Keep && self.is_from_stack_of(record);
        (goes_on && is_later && !is_its_own).then_some(successor)
    }

    fn is_from_stack_of(&self, record: &Record) -> bool {
        record.stack.as_ref().is_some_and(|stack| stack.stack_id == self.caller.stack_id)
    }

    pub fn apply_to(&self, record: &mut Record) -> Sequel {
        if !self.is_from_stack_of(record) {
            return Sequel::Answer(match self.verb {
                Verb::Delete => self.caller.deleted(self.now),
                _ => self.failure(&format!("{} does not belong to this stack.", record.id)),
            });
        }
        if self.verb == Verb::Delete {
            record.delete(&self.asking());
            return Sequel::Nothing;
        }
        if record.knows(&self.caller.request_id) {
            return Sequel::Nothing;
        }
        let spec = input::parse(record.kind, &self.properties, record.is_imported());
        match spec.and_then(|spec| Ok((record.is_replaced_by(&spec)?, spec))) {
            Ok((true, spec)) => {
                record.successor = self.new_id().map(|id| (id, self.now));
                return Sequel::Replace(spec);
            }
            Ok((false, spec)) => record.propose(&spec, &self.asking()),
            Err(mistakes) => record.turn_down(&self.caller, self.verb, &mistakes.to_string(), self.now),
        }
        Sequel::Nothing
    }
}
