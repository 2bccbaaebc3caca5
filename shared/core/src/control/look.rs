//! A look at what sends no events and that the sweep cannot read: a group's metrics and its cluster.
//!
//! A look runs in `poll` with no execution, stores nothing, and only says whether a pass would have work.

use crate::observed::Observed;
use crate::pass::Pass;
use crate::record::{Activity, Goal, Record};
use crate::{Time, kinds};

/// Whether the sweep is to ask for a look each minute. An execution reads the same for itself.
pub fn is_wanted(record: &Record) -> bool {
    let is_idle = matches!(record.execution.activity, Activity::Idle { .. });
    is_idle && record.goal == Goal::Keep && kinds::is_watched(record)
}

/// `observed` holds only the metrics and the cluster.
pub fn finds_work(mut record: Record, observed: &Observed, now: Time) -> bool {
    let rules = kinds::rules(record.kind);
    let (mut pass, state) = Pass::new(&mut record, rules, observed, now);
    kinds::finds_work(&mut pass, state)
}

pub fn wake(record: &mut Record, now: Time) {
    kinds::forget_last_reading(&mut record.kind_state);
    record.wake(now);
}
