//! Which unhealthy members are replaced, and when replacing them stops.

use chrono::TimeDelta;
use itertools::Itertools;

use super::context::Group;
use super::units::Units;
use crate::members::health;
use crate::members::sync::Ended;
use crate::pass::Pass;
use crate::record::{Event, Failures, Member, Phase};
use crate::{Time, listed, seconds};

/// A member that fails this soon after its launch is evidence against the settings. One that lasts clears them.
const PROBATION: TimeDelta = seconds(600);

fn passed_probation(member: &Member, now: Time) -> bool {
    member.phase == Phase::Serving && member.failing_since.unwrap_or(now) >= member.launched_at + PROBATION
}

/// Takes out the unhealthy members to replace now. Those that have served go a batch at a time: when all fail
/// at once the cause is seldom theirs, and they are the ones that will recover.
pub fn take_unhealthy(group: &Group, pass: &Pass, members: &mut Vec<Member>) -> Vec<Member> {
    if !health::may_heal(pass, &group.spec.service.health_check) {
        return Vec::new();
    }
    let served = group.units(members.iter().filter(|member| member.phase == Phase::Serving));
    let mut room = group.batch() - (group.target() - served);
    let is_next = |member: &mut Member| {
        let has_served = member.phase != Phase::Starting;
        let goes = group.is_unhealthy(pass, member) && (!has_served || room > Units::ZERO);
        room = room - group.units((goes && has_served).then_some(&*member));
        goes
    };
    members.extract_if(.., is_next).collect()
}

pub fn count_failures(group: &mut Group, pass: &mut Pass, ended: &Ended) {
    let (now, Failures { counted_at, round, .. }) = (pass.now, group.state.failures.clone());
    let (old, new): (Vec<_>, Vec<_>) =
        pass.members(|member| !member.is_leaving()).into_iter().partition(|member| group.is_to_roll(member));
    if new.iter().any(|member| member.launched_at >= round && passed_probation(member, now)) {
        pass.ledger.outage.forget_failed_starts();
    }
    group.state.failures.stopped.take_if(|_| !pass.ledger.outage.has_stopped_replacing());

    let unhealthy =
        new.iter().filter(|member| group.is_unhealthy(pass, member) && !passed_probation(member, now));
    let false_starts = ended.false_starts.iter().filter(|member| !group.is_to_roll(member));
    let failed = unhealthy.chain(false_starts).filter(|member| member.launched_at >= counted_at);
    let failed = failed.cloned().collect_vec();
    let Some(round) = failed.iter().map(|member| member.launched_at).max() else { return };
    (group.state.failures.counted_at, group.state.failures.round) = (now, round);

    // Settings that no member has shown to work get one round, so that a bad deploy fails quickly.
    let on_trial = !old.is_empty() || pass.given.operation.is_some() && !group.revision.rolls_back;
    let unproven = !new.iter().any(Member::is_healthy);
    if on_trial && unproven {
        pass.ledger.outage.stop_replacing();
    } else {
        pass.ledger.outage.start_failed();
    }
    if pass.ledger.outage.has_stopped_replacing() && group.state.failures.stopped.is_none() {
        let outcome = match old.len() {
            0 => "Replacing members is not helping, so it has stopped".to_owned(),
            kept => format!("The roll has stopped, with {kept} old members kept"),
        };
        let reason = format!(
            "{outcome}: {} failed health checks soon after launch. Check the image, the user data and \
             the health check. An update or Reconcile tries again.",
            listed(failed.iter().map(|member| &member.id))
        );
        pass.note(Event::Failed, &reason);
        group.state.failures.stopped = Some(reason);
    }
}
