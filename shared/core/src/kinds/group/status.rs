//! The group's status, and when a stack's operation may succeed.

use itertools::Itertools;

use super::context::{Group, StayOrGo, on_demand, serves};
use crate::listed;
use crate::members::health;
use crate::pass::Pass;
use crate::record::{Departure, Member, Phase, Purpose, ReplaceReason, State};
use crate::spec::Lifecycle;

/// `maintained` says that tags, balancers and the like are as declared.
pub fn report(group: &mut Group, pass: &mut Pass, split: &StayOrGo, maintained: bool) {
    let not_healthy = split.staying.iter().filter(|member| !member.is_healthy());
    let (unhealthy, undecided): (Vec<_>, Vec<_>) =
        not_healthy.cloned().partition(|member| group.is_unhealthy(pass, member));
    health::await_health(pass, &group.spec.service, &undecided);
    let rolling = pass.ledger.members.values().any(|member| group.is_to_roll(member));
    group.state.roll_through.take_if(|_| !rolling && pass.ledger.intents.is_empty());
    report_unhealthy(group, pass, &unhealthy, rolling);

    let (target, waits) = (group.target(), group.spec.roll.wait);
    let healthy = group.units(pass.ledger.members.values().filter(|member| serves(pass, member)));
    // Returns to Spot and replacements go on all the time in a large group, and no stack asked for them.
    let delivered = if rolling { !waits } else { !is_reshaping(group, pass, split) };
    pass.plan.ready_early = maintained && healthy >= target && delivered;

    let mut preface = Vec::new();
    if rolling {
        let left = pass.ledger.members.values().filter(|member| group.is_to_roll(member)).count();
        preface.push(format!("Rolling, with {left} to go."));
        if waits && pass.given.operation.is_some_and(|operation| operation.caller.is_some()) {
            preface.push("For a roll that outlasts the stack's wait, set Roll.Wait: false.".into());
        }
    }
    let unreachable = group.state.unreachable_since.is_some();
    let warnings = group.remarks.iter().filter(|_| unreachable);
    pass.plan.preface = warnings.chain(&preface).map(|sentence| format!("{sentence} ")).join("");

    let state = match () {
        () if unreachable || !unhealthy.is_empty() => State::Degraded,
        () if rolling => State::Rolling,
        () if !pass.plan.is_clear() => State::Scaling,
        () => State::Running,
    };
    report_protected(group, &split.staying);
    let count = format!("{} of {target} {} are healthy.", healthy.min(target), group.spec.capacity.noun());
    pass.state(state, std::iter::once(&count).chain(&group.remarks).join(" "));
}

fn report_protected(group: &mut Group, staying: &[Member]) {
    let protected = staying.iter().filter(|member| group.state.protected.contains(&member.id)).collect_vec();
    let is_above = group.spare_in(staying.iter().map(|it| &it.place.pool)).0 > group.state.spares;
    if is_above && !protected.is_empty() {
        let ids = listed(protected.iter().map(|member| &member.id));
        group.remarks.push(format!("It stays above its target for the protected {ids}."));
    }
    let outdated = listed(protected.iter().filter(|it| group.is_outdated(it)).map(|member| &member.id));
    if !outdated.is_empty() {
        group.remarks.push(format!("Protection keeps {outdated} on earlier settings."));
    }
}

pub fn time_outages(group: &Group, pass: &mut Pass, split: &StayOrGo) {
    let is_serving = |member: &&Member| member.phase == Phase::Serving;
    if group.units(split.staying.iter().filter(is_serving)) >= group.target() {
        pass.ledger.outage.group_is_full();
    }
    let short = group.target() - group.units(pass.ledger.members.values().filter(is_serving));
    pass.ledger
        .outage
        .group_is_short(short.0.div_ceil(group.state.weights.values().copied().min().unwrap_or(1)), pass.now);
}

fn report_unhealthy(group: &mut Group, pass: &mut Pass, unhealthy: &[Member], rolling: bool) {
    let operation = pass.given.operation;
    let ids = listed(unhealthy.iter().map(|member| &member.id));
    match &group.state.failures.stopped {
        Some(reason) => pass.fail(reason),
        None if unhealthy.is_empty() => {}
        None if group.spec.service.health_check.auto_healing => {
            pass.wait_for(format!("Waiting to replace {ids}."));
        }
        None => {
            let remark = format!("Unhealthy, and not replaced since AutoHealing is false: {ids}.");
            let latest =
                unhealthy.iter().map(|member| member.failing_since.unwrap_or(member.launched_at)).max();
            if operation.is_some_and(|operation| latest >= Some(operation.started)) {
                pass.fail(&remark);
            } else if operation.is_some()
                && rolling
                && unhealthy.iter().any(|member| !group.is_to_roll(member))
            {
                pass.fail(format!("The roll cannot go on. {remark} Fix or terminate them first."));
            }
            group.remarks.push(remark);
        }
    }
}

/// Whether its size, mix or zones are still on their way to what is declared.
fn is_reshaping(group: &Group, pass: &Pass, StayOrGo { staying, going }: &StayOrGo) -> bool {
    let leaving = pass.ledger.members.values().filter_map(Member::departure);
    let mut purposes = pass.ledger.intents.values().map(|intent| intent.purpose);
    let is_idle =
        |member: &Member| matches!(group.state.to_replace.get(&member.id), Some((ReplaceReason::Idle, _)));
    let going = going.iter().filter(|(member, _)| !is_idle(member)).map(|(_, cause)| *cause);
    leaving.chain(going).contains(&Departure::Surplus)
        || purposes.any(|purpose| !matches!(purpose, Purpose::Revert | Purpose::Rebalance | Purpose::Spread))
        || group.units(on_demand(staying)) < group.declared_on_demand(group.target())
            && staying
                .iter()
                .any(|it| it.lifecycle == Lifecycle::Spot && !group.state.protected.contains(&it.id))
}
