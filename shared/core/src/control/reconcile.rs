//! One pass: from a record and what is observed, to the next version of the record and the next step.
//!
//! Every pass decides afresh from what it sees, so a lost event, a crash or a stale read costs only time.

use super::sweep::AccountScan;
use super::{rollback, view};
use crate::members::{self, unread};
use crate::observed::Observed;
use crate::pass::{Conclusion, Pass, SharedFacts};
use crate::record::{Event, Goal, Next, Record, Source, State, Verb, Work};
use crate::{Time, kinds, seconds};

const CHECKING: &str = "Checking what the properties name.";

/// One pass over a record that `execution` drives and that has no claimed work.
pub fn plan(record: &mut Record, observed: &Observed, execution: &str, now: Time) -> (Next, SharedFacts) {
    let (mut conclusion, shared) = decide(record, observed, now);
    let goal = record.goal;
    record.status.fingerprint = AccountScan::fingerprint(record, observed);
    report(record, observed, &conclusion, now);
    super::parameters::publish(record, observed, &mut conclusion, now);
    // A create that has just failed turns into a removal, which this plan knows nothing of.
    let outdated = goal == Goal::Keep && record.goal == Goal::Remove;
    let next = match conclusion.actions.first().filter(|_| !outdated) {
        _ if record.is_halted() => record.rest(execution, None, None, now),
        Some(action) => {
            let step = action.step();
            record.notes.extend(conclusion.reasons);
            record.work = Some(Work { actions: conclusion.actions, claimed_until: None });
            record.keep_working(execution, Next::Step(step), now)
        }
        None if outdated => record.keep_working(execution, Next::Poll, now),
        None => {
            let verdict_at = rollback::waits_until(record).filter(|at| now < *at);
            let look_at = conclusion.look_at.into_iter().chain(verdict_at).min();
            record.rest(execution, look_at, conclusion.remind_at, now)
        }
    };
    (next, shared)
}

fn decide(record: &mut Record, observed: &Observed, now: Time) -> (Conclusion, SharedFacts) {
    kinds::pin_mapped_volumes(record, observed);
    let (leaves_running, proposed_at) = (record.leaves_running, record.proposal.as_ref().map(|it| it.at));
    let rules = kinds::rules(record.kind);
    let (mut pass, state) = Pass::new(record, rules, observed, now);
    let ended = members::sync::run(&mut pass);
    match pass.given.revision {
        _ if leaves_running => kinds::release(&mut pass, state),
        Some(revision) => kinds::plan(&mut pass, revision, state, &ended),
        None if pass.given.is_removing() => members::delete::remove_all(&mut pass, &ended),
        None => pass.wait(CHECKING, now + seconds(2)),
    }
    match (proposed_at, observed.unread.get(&Source::Proposal)) {
        (Some(at), Some(unread)) => pass.wait_since(format!("{CHECKING} {unread}"), at),
        (Some(_), None) => pass.wait(CHECKING, now + seconds(2)),
        (None, _) => {}
    }
    observed.claim.iter().for_each(|claim| pass.plan.remind(claim.review_at));
    members::launch::send(&mut pass);
    unread::follow(&mut pass);
    members::delete::confirm_empty(&mut pass);
    let (conclusion, notes, shared) = pass.finish();
    record.notes.extend(notes);
    (conclusion, shared)
}

/// Updates the status, and gives the pending operation its verdict if there is one to give.
fn report(record: &mut Record, observed: &Observed, conclusion: &Conclusion, now: Time) {
    let status = &mut record.status;
    status.state = conclusion.state;
    status.reason.clone_from(&conclusion.reason);
    status.host.clone_from(&conclusion.host);
    status.is_unmet = !conclusion.ready;
    status.unsettled_since = (!conclusion.settled).then(|| status.unsettled_since.unwrap_or(now));

    if record.goal != Goal::Keep {
        record.status.state = State::Deleting;
        match (&conclusion.failure, conclusion.settled, record.goal) {
            (None, true, Goal::Removed { at }) => record.mark_deleted(at),
            (None, true, _) => {
                record.note(now, Event::Deleted, view::deletion_note(&record.ledger));
                record.mark_deleted(now);
            }
            _ => record.goal = Goal::Remove,
        }
    }
    let admitted = record.proposal.is_none();
    if let Some(revision) = record.revision.as_mut().filter(|_| admitted && conclusion.ready) {
        revision.achieved_at.get_or_insert(now);
    }
    let Some(operation) = record.operation.as_ref().filter(|_| admitted) else { return };
    let done = match operation.verb {
        Verb::Delete => matches!(record.goal, Goal::Removed { .. }),
        Verb::Create | Verb::Update => {
            operation.changes_nothing
                || conclusion.ready
                || rollback::is_no_worse_off(record, conclusion, now)
        }
    };
    if done {
        record.conclude(Ok(view::attributes(record, observed, now)), now);
    } else if let Some(failure) = &conclusion.failure {
        record.conclude(Err(failure.clone()), now);
    } else {
        record.expire(now);
    }
}
