//! The verdict on a rollback that CloudFormation is making. It succeeds once the previous properties are met, or
//! if the resource was not as declared before the update and is no worse off now.

use chrono::TimeDelta;

use crate::pass::Conclusion;
use crate::record::{Event, Record, State};
use crate::{Time, seconds};

/// At the deadline the sweep may come first, and it can only fail an operation.
const JUDGED_BEFORE_DEADLINE: TimeDelta = seconds(60);

/// When a rollback stops waiting for a resource that was not as declared before the update either.
pub(super) fn waits_until(record: &Record) -> Option<Time> {
    let rollback = record.operation.as_ref().filter(|it| it.rolls_back && record.shortfall.is_some())?;
    Some(rollback.deadline - JUDGED_BEFORE_DEADLINE)
}

/// Whether the pending operation is a rollback that may succeed although the resource is not as declared.
pub(super) fn is_no_worse_off(record: &mut Record, conclusion: &Conclusion, now: Time) -> bool {
    let (Some(until), Some(before)) = (waits_until(record), record.shortfall) else { return false };
    let lacks_capacity = conclusion.state == State::Holding || record.ledger.launch_failures.is_some();
    let has_nothing_to_await = if lacks_capacity {
        !record.has_unfinished_launches(before.at)
    } else {
        conclusion.state == State::Degraded
    };
    let has_done_what_it_can =
        conclusion.failure.is_some() || until <= now || has_nothing_to_await && conclusion.actions.is_empty();
    let succeeds = has_done_what_it_can && record.serving(before.at) >= before.serving;
    if succeeds {
        let reason = "The previous properties are back, and are still not met, as before the update:";
        record.note(now, Event::Noticed, format!("{reason} {}", conclusion.reason));
    }
    succeeds
}
