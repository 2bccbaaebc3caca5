//! One request from CloudFormation: whether the stack is waiting for it, and what it does to a record.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::Value;

use super::changes::{self, Requester};
use crate::cloud::{StackEvent, StackStatus};
use crate::ids::{Kind, ResourceId};
use crate::input::{self, Mistake, Mistakes};
use crate::observed::Observed;
use crate::record::{Caller, Goal, Record, Reply, StackSlot, Unconfirmed, Verb};
use crate::spec::Spec;
use crate::tags::{self, Install};
use crate::{Time, clip, seconds};

/// The retry queue's visibility timeout, and the time that the attempt after it takes.
const NEXT_ATTEMPT_WITHIN: TimeDelta = seconds(55);
/// A request's date is in whole seconds, and comes from another clock than the stack's events.
const CLOCK_SKEW: TimeDelta = seconds(2);
/// A stack's status shows a new operation within this time.
const STATUS_LAG: TimeDelta = seconds(30);
/// A stack's events show it within this time.
const EVENTS_LAG: TimeDelta = seconds(120);
/// No stack waits longer for a request.
const LONGEST_WAIT: TimeDelta = seconds(3600);
const THINGS_NAMED: usize = 40;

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

/// What the stack says of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Awaited(Awaited),
    /// The stack has gone on since, so nobody would read an answer.
    Overtaken,
    /// The stack's reports may lag. It is asked again.
    NotShownYet,
    NotSent,
}

/// Proof that the stack is doing this to this resource now. Only such a request changes a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Awaited {
    since: Time,
    /// The stack undoes an operation that never completed: by a rollback, or by being deleted.
    rolls_back: bool,
}

impl Awaited {
    /// When the stack asked for a resource that this Delete hands back, unless the stack has completed since.
    pub fn may_hand_back(self, record: &Record) -> Option<Time> {
        let is_users = |unconfirmed: &Unconfirmed| unconfirmed.taken_over || record.has_adopted();
        record.unconfirmed().filter(|it| !self.rolls_back && is_users(it)).map(|it| it.since)
    }
}

/// What is left to do once a record has seen a request.
#[derive(Debug)]
pub enum FollowUp {
    /// The record has the request, or its verdict.
    Nothing,
    /// The record is not this stack's, and must not change. This is the answer.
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

    /// `None` for the id that a stack makes up when it deletes a Create that it cancelled.
    pub fn physical_id(&self) -> Option<ResourceId> {
        ResourceId::parse(&self.caller.physical_id)
    }

    /// The existing resource that a Create takes over.
    pub fn takes_over(&self) -> Option<ResourceId> {
        input::imported_resource(self.kind()?, &self.properties).filter(|_| self.verb == Verb::Create)
    }

    /// How the ids of this logical resource begin.
    pub fn slot(&self) -> Option<String> {
        Some(ResourceId::slot(self.kind()?, &self.caller.stack_id, &self.caller.logical_id))
    }

    /// Whether a failure now can be left to the next attempt.
    pub fn can_wait_for_retry(&self) -> bool {
        self.requester(false).time_left() > NEXT_ATTEMPT_WITHIN
    }

    fn requester(&self, rolls_back: bool) -> Requester {
        let timeout = &self.properties["ServiceTimeout"];
        let timeout = timeout.as_u64().or_else(|| timeout.as_str()?.trim().parse().ok());
        let service_timeout = timeout.and_then(|timeout| timeout.try_into().ok());
        Requester {
            caller: Some(self.caller.clone()),
            service_timeout,
            rolls_back,
            age: self.age,
            now: self.now,
        }
    }
}

/// Asking the stack. Events come newest first.
impl StackRequest {
    fn sent_at(&self) -> Time {
        self.now - self.age
    }

    /// Whether its stack is in the partition, Region and account of this ARN. IAM would deny the reads of any other.
    pub fn is_from_account_of(&self, arn: &str) -> bool {
        let place = |arn: &str| [1, 3, 4].map(|field| arn.split(':').nth(field).map(String::from));
        place(&self.caller.stack_id) == place(arn)
    }

    /// A logical id has two resources between a replacement and its clean-up.
    fn is_subject_of(&self, event: &StackEvent) -> bool {
        let names_another = self.verb != Verb::Create
            && self.physical_id().is_some()
            && event.physical_id.as_ref().is_some_and(|id| *id != self.caller.physical_id);
        event.logical_id == self.caller.logical_id && !names_another
    }

    /// Whether older events than these could not change its [`Standing`].
    pub fn is_decided_by(&self, events: &[StackEvent]) -> bool {
        let reach_back = |time| events.last().is_some_and(|oldest| oldest.at < time);
        reach_back(self.sent_at() - LONGEST_WAIT)
            || reach_back(self.sent_at() + CLOCK_SKEW) && events.iter().any(|event| self.is_subject_of(event))
    }

    pub fn standing(&self, status: &StackStatus, events: &[StackEvent]) -> Standing {
        let in_progress = format!("{}_IN_PROGRESS", self.verb).to_uppercase();
        let own = || events.iter().filter(|event| self.is_subject_of(event));
        let went_on_since = |time| own().any(|event| event.status != in_progress && event.at >= time);
        match own().next().filter(|latest| latest.status == in_progress) {
            _ if went_on_since(self.sent_at() + CLOCK_SKEW) => Standing::Overtaken,
            Some(event) => {
                let since = event.at.max(self.sent_at() - CLOCK_SKEW);
                Standing::Awaited(Awaited { since, rolls_back: status.is_rolling_back() })
            }
            None if status.is_in_progress() || self.age < STATUS_LAG => Standing::NotShownYet,
            None if went_on_since(self.sent_at()) => Standing::Overtaken,
            None => Standing::NotSent,
        }
    }

    /// Whether the Delete undoes an operation, given the root stack's own events since that operation began.
    /// `None` while they show no end of it. The sweep confirms up to a minute late, so the record cannot tell.
    pub fn after_operation(&self, awaited: Awaited, events: &[StackEvent]) -> Option<Awaited> {
        let has_completed = events.iter().any(StackEvent::completes_operation);
        let has_ended =
            events.iter().any(|it| !["CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS"].contains(&&*it.status));
        (has_ended || self.age > EVENTS_LAG).then_some(Awaited { rolls_back: !has_completed, ..awaited })
    }
}

/// Answers that no record gives.
impl StackRequest {
    pub fn failure(&self, reason: &str) -> Reply {
        self.caller.fail(self.verb, reason, self.now)
    }

    pub fn answer_unknown_type(&self) -> Reply {
        let known = Kind::ALL.iter().map(|kind| format!("Custom::{kind}")).join(", ");
        match self.verb {
            Verb::Delete => self.caller.deleted(self.now),
            _ => self
                .failure(&format!("There is no type {}. Use one of {known}.", clip(&self.resource_type, 80))),
        }
    }

    /// `found` is what EC2 holds with the resource's id in its tags. It is there when the table was lost.
    pub fn answer_unrecorded_delete(&self, found: &Observed) -> Reply {
        let (id, count) = (&self.caller.physical_id, found.tagged().count());
        if count == 0 {
            return self.caller.deleted(self.now);
        }
        self.failure(&format!(
            "This install's table has no record of {id}, so nothing was deleted. Restore the table; or take the \
             tag {tag} off what you want to keep, which ImportFrom can then adopt, and delete the rest yourself. \
             Then delete the stack again. {count} things have the tag {tag}={id}: {}.",
            found.tagged().map(|thing| thing.id).take(THINGS_NAMED).join(", "),
            tag = tags::RESOURCE,
        ))
    }
}

/// Changing a record.
impl StackRequest {
    fn slot_of(&self, awaited: Awaited, taken_over: bool) -> StackSlot {
        StackSlot {
            stack_id: self.caller.stack_id.clone(),
            logical_id: self.caller.logical_id.clone(),
            last_request: Some(awaited.since),
            last_sent: Some(self.sent_at()),
            unconfirmed: Some(Unconfirmed { since: awaited.since, taken_over, failed: false }),
        }
    }

    /// The record that a Create or a replacement starts from.
    pub fn blank(&self, awaited: Awaited, install: Install) -> Option<Record> {
        Some(Record::new(self.new_id()?, self.kind()?, install, Some(self.slot_of(awaited, false)), self.now))
    }

    pub fn start_replacement(&self, replacement: &mut Record, spec: &Spec) {
        changes::propose(replacement, spec, &self.requester(false));
    }

    pub fn apply_to(&self, record: &mut Record, awaited: Awaited) -> FollowUp {
        if record.knows(&self.caller.request_id) {
            return FollowUp::Nothing;
        }
        let Caller { stack_id, logical_id, .. } = &self.caller;
        let is_caller =
            |stack: &&mut StackSlot| stack.stack_id == *stack_id && stack.logical_id == *logical_id;
        let Some(stack) = record.stack.as_mut().filter(is_caller) else {
            return FollowUp::Answer(match self.verb {
                Verb::Delete => self.caller.deleted(self.now),
                _ => self.failure(&format!("{} does not belong to this stack.", record.id)),
            });
        };
        // The stack can go on between the moment that it was asked and this write.
        let (since, sent) = (Some(awaited.since), Some(self.sent_at()));
        if stack.last_request > since || stack.last_sent > sent {
            return FollowUp::Nothing;
        }
        (stack.last_request, stack.last_sent) = (since, sent);
        match self.verb {
            Verb::Delete => self.delete(record, awaited),
            Verb::Create | Verb::Update => return self.propose(record, awaited),
        }
        FollowUp::Nothing
    }

    /// A rollback leaves what was there before the stack asked for it, whatever `OnDelete` says.
    fn delete(&self, record: &mut Record, awaited: Awaited) {
        let undone = record.unconfirmed().filter(|_| awaited.rolls_back);
        if undone.is_some_and(|undone| undone.taken_over) {
            record.leave_stack("rolled back", self.now);
            return record.post(&self.caller, self.caller.deleted(self.now));
        }
        changes::delete(record, &self.requester(false), undone.is_some() && record.has_adopted());
    }

    fn propose(&self, record: &mut Record, awaited: Awaited) -> FollowUp {
        let rolls_back = awaited.rolls_back && self.verb == Verb::Update;
        if self.verb == Verb::Update && !rolls_back {
            record.note_shortfall(self.now);
        }
        match changes::read_update(record, &self.properties) {
            Ok((spec, true)) => return FollowUp::Replace(spec),
            Ok((spec, false)) => changes::propose(record, &spec, &self.requester(rolls_back)),
            Err(mistakes) => {
                changes::turn_down(record, &self.caller, self.verb, &mistakes.to_string(), self.now)
            }
        }
        FollowUp::Nothing
    }

    /// Makes a resource that no stack owns this stack's. Only its label may change with that, so there is nothing to undo.
    pub fn take_over(&self, record: &mut Record, awaited: Awaited) -> Result<(), Mistakes> {
        if record.knows(&self.caller.request_id) {
            return Ok(());
        }
        let refuse = |message: String| Mistakes::from(Mistake::new("ImportFrom", message));
        if let Some(stack) = &record.stack {
            return Err(refuse(format!("{} belongs to the stack {}", record.id, stack.stack_name())));
        }
        let spec = input::parse(record.kind, &self.properties, record.is_imported())?;
        let stands = record.goal == Goal::Keep && record.proposal.is_none();
        let Some(revision) = record.revision.as_mut().filter(|_| stands) else {
            return Err(refuse(format!("{} is {}", record.id, record.status.state)));
        };
        let differing = differing(&revision.spec, &spec);
        if !differing.is_empty() {
            return Err(refuse(format!(
                "{id} has other values for {}; declare those that `spotkeeper status {id} --json` shows as \
                 Desired, and change them in a later update",
                differing.iter().join(", "),
                id = record.id,
            )));
        }
        revision.spec = spec.clone();
        if let Some(name) = spec.labels().and_then(|labels| labels.name.as_ref()) {
            record.name.clone_from(name);
        }
        record.stack = Some(self.slot_of(awaited, true));
        changes::propose(record, &spec, &self.requester(false));
        Ok(())
    }
}

/// The names of the properties in which two specs differ, apart from `ImportFrom` and the label, which a
/// Terraform module always sets.
fn differing(one: &Spec, other: &Spec) -> BTreeSet<String> {
    let (one, other) = (one.properties(), other.properties());
    let names = [&one, &other].into_iter().filter_map(Value::as_object).flat_map(|members| members.keys());
    names
        .filter(|name| !["ImportFrom", "Name"].contains(&name.as_str()) && one[name] != other[name])
        .cloned()
        .collect()
}
