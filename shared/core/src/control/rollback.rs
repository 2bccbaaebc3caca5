//! The verdict on a rollback that CloudFormation is making. It succeeds once the previous properties are met, or
//! if the resource was not as declared before the update and is no worse off now.

use crate::Time;
use crate::pass::Conclusion;
use crate::record::{Event, Record, State};

/// Whether the pending operation is a rollback that may succeed although the resource is not as declared.
pub(super) fn is_no_worse_off(record: &mut Record, conclusion: &Conclusion, now: Time) -> bool {
    let rollback = record.operation.as_ref().filter(|operation| operation.rolls_back);
    let (Some(operation), Some(before)) = (rollback, record.shortfall) else { return false };
    let lacks_capacity = matches!(conclusion.state, State::Holding | State::Degraded)
        || record.ledger.launch_failures.is_some();
    let has_done_what_it_can = conclusion.failure.is_some()
        || operation.deadline <= now
        || lacks_capacity && conclusion.actions.is_empty() && !record.has_unfinished_launches(before.at);
    let no_worse = record.serving(before.at) >= before.serving;
    if has_done_what_it_can && no_worse {
        let reason = "The previous properties are back, and are still not met, as before the update:";
        record.note(now, Event::Noticed, format!("{reason} {}", conclusion.reason));
    }
    has_done_what_it_can && no_worse
}
