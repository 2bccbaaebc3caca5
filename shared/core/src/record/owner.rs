//! Which stack owns a resource. Only CloudFormation's own reports begin or end that.
//!
//! A stack that cancels a Create or a replacement never reads the answer, and so never deletes what was made. A
//! stack that retains a resource sends no request at all.

use serde::{Deserialize, Serialize};

use super::{Event, Goal, KindState, Record, Verb};
use crate::Time;
use crate::cloud::{StackEvent, StackStatus};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackSlot {
    pub stack_id: String,
    pub logical_id: String,
    /// When the stack began its latest request. An earlier request is refused.
    pub last_request: Option<Time>,
    /// That request's own date. The stack's events look the same to an update and to a rollback that follows at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_sent: Option<Time>,
    /// Present until the stack operation that asked for the resource has completed.
    pub unconfirmed: Option<Unconfirmed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unconfirmed {
    /// When the stack began the request. Only later events say how it ended.
    pub since: Time,
    /// The resource existed before, so a stack that gives it up leaves it as it was.
    pub taken_over: bool,
    /// The Create was answered with a failure. Nothing more is done until the stack has said what follows.
    pub failed: bool,
}

/// How a stack's request for a resource ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Completed,
    Failed,
}

impl StackSlot {
    pub fn stack_name(&self) -> &str {
        self.stack_id.split('/').nth(1).unwrap_or(&self.stack_id)
    }
}

impl Record {
    pub fn unconfirmed(&self) -> Option<Unconfirmed> {
        self.stack.as_ref()?.unconfirmed
    }

    pub(crate) fn is_halted(&self) -> bool {
        self.goal == Goal::Keep && self.unconfirmed().is_some_and(|unconfirmed| unconfirmed.failed)
    }

    /// Whether it has an instance or an attachment that was there before it.
    pub(crate) fn has_adopted(&self) -> bool {
        self.is_imported() || matches!(&self.kind_state, KindState::Attachment(state) if state.adopted)
    }

    /// Whether it holds an instance of the user's that a rollback of its stack would hand back.
    pub(crate) fn is_import_unconfirmed(&self) -> bool {
        self.is_imported() && self.unconfirmed().is_some_and(|unconfirmed| !unconfirmed.taken_over)
    }

    /// `events` are its stack's, newest first, back to [`Unconfirmed::since`].
    fn ending(&self, events: &[StackEvent]) -> Option<Ending> {
        let (stack, since) = (self.stack.as_ref()?, self.unconfirmed()?.since);
        let mut later =
            events.iter().filter(|event| event.logical_id == stack.logical_id && event.at > since);
        let names_it = |event: &StackEvent| event.physical_id.as_deref() == Some(self.id.as_str());
        if later.clone().any(|event| names_it(event) && event.status.ends_with("_COMPLETE")) {
            return Some(Ending::Completed);
        }
        let first = later.rfind(|event| !event.status.ends_with("_IN_PROGRESS"))?;
        (first.status.ends_with("_FAILED") || first.physical_id.is_some()).then_some(Ending::Failed)
    }

    /// Whether its stack has cancelled or failed the request that made it.
    pub fn is_given_up(&self, events: &[StackEvent]) -> bool {
        self.ending(events) == Some(Ending::Failed)
    }

    /// Confirms the resource as its stack's, or undoes a request that the stack has given up.
    ///
    /// `status` is `None` for a stack that no longer exists, which is no reason to delete anything.
    pub fn confirm(&mut self, status: Option<&StackStatus>, events: &[StackEvent], now: Time) {
        match (status, self.ending(events)) {
            _ if self.goal != Goal::Keep => {}
            (None, _) => {
                self.leave_stack("no longer exists", now);
                self.wake(now);
            }
            (Some(status), Some(Ending::Completed)) if status.is_complete() => self.complete(now),
            (Some(_), Some(Ending::Failed)) => self.give_up(now),
            (Some(_), _) => {}
        }
    }

    fn complete(&mut self, now: Time) {
        // Only a table that was restored from a backup has the Create pending or failed.
        let restored = self.operation.take_if(|operation| operation.verb == Verb::Create).is_some();
        if restored || self.is_halted() || self.is_import_unconfirmed() {
            self.wake(now);
        }
        self.ledger.has_served = true;
        self.stack.iter_mut().for_each(|stack| stack.unconfirmed = None);
    }

    fn give_up(&mut self, now: Time) {
        let reason = "The stack cancelled or failed this request.";
        self.conclude(Err(reason.into()), now);
        if self.unconfirmed().is_some_and(|unconfirmed| unconfirmed.taken_over) {
            return self.leave_stack("did not take it over", now);
        }
        self.note(now, Event::Requested, "Delete, because the stack cancelled or failed its request.");
        self.start_removal(self.has_adopted(), now);
        self.wake(now);
    }

    /// Makes it a resource that no stack owns, if its stack has retained it.
    ///
    /// `status` and `resource` are `None` where CloudFormation says that there is no such thing.
    pub fn notice_retention(
        &mut self,
        status: Option<&StackStatus>,
        resource: Option<&StackEvent>,
        now: Time,
    ) {
        let is_held = resource.is_some_and(|resource| {
            let is_gone = ["DELETE_SKIPPED", "DELETE_COMPLETE"].contains(&resource.status.as_str());
            resource.status.ends_with("_IN_PROGRESS")
                || resource.physical_id.as_deref() == Some(self.id.as_str()) && !is_gone
        });
        if status.is_none_or(|status| status.is_deleted() || status.is_complete() && !is_held) {
            self.leave_stack("no longer has it", now);
        }
    }

    /// `why` completes "The stack app …".
    pub(crate) fn leave_stack(&mut self, why: &str, now: Time) {
        if let Some(stack) = self.stack.take() {
            let reason = format!("The stack {} {why}, so no stack owns it.", stack.stack_name());
            self.note(now, Event::Noticed, reason);
        }
    }
}
