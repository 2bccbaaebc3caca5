//! Writes a resource's attributes to SSM, once a pass has nothing else to send.

use chrono::TimeDelta;

use crate::cloud::Action;
use crate::observed::Observed;
use crate::pass::Conclusion;
use crate::record::{Goal, Note, Record, State};
use crate::{Time, kinds, seconds};

/// A change that takes less is written once, at its end.
const CHANGE_TAKES: TimeDelta = seconds(300);

const LONGEST_PAUSE: TimeDelta = seconds(1800);

/// The execution waits out a shorter pause itself. The sweep would leave an old address in SSM for this long.
const SWEEP_PERIOD: TimeDelta = seconds(60);

/// Adds to a finished plan, so that neither its verdict nor its status depends on SSM.
pub(super) fn publish(record: &mut Record, observed: &Observed, conclusion: &mut Conclusion, now: Time) {
    let status = &record.status;
    let is_changing =
        matches!(status.state, State::Pending | State::Moving | State::Scaling | State::Rolling)
            && status.unsettled_since.is_some_and(|since| now < since + CHANGE_TAKES);
    let is_in_use = record.goal == Goal::Keep && record.ledger.has_served;
    // An instance that one read lacks has not lost its address.
    let is_seen = record.ledger.members.values().all(|member| member.missing_since.is_none());
    if !is_in_use || !is_seen || is_changing || !conclusion.actions.is_empty() {
        return;
    }
    let mut wanted = kinds::attributes(record, observed, now);
    wanted.retain(|_, value| !value.is_empty());
    let (path, parameters) = (record.install.parameter_path(&record.id), &mut record.ledger.parameters);
    let calls = parameters.calls(&path, &wanted);
    match parameters.retry_at(LONGEST_PAUSE).filter(|at| now < *at) {
        _ if calls.is_empty() => {}
        Some(at) => {
            let timer =
                if at - now < SWEEP_PERIOD { &mut conclusion.look_at } else { &mut conclusion.remind_at };
            *timer = (*timer).into_iter().chain([at]).min();
        }
        None => {
            let detail = format!("They are {}.", parameters.send(&calls).join(", "));
            let note =
                |call: &Action| Note::new(now, call.name(), &format!("Updating parameters under {path}."));
            conclusion.reasons.extend(calls.first().map(|call| note(call).with_detail(Some(&detail))));
            conclusion.actions = calls;
        }
    }
}
