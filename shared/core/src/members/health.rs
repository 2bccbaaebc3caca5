//! Takes members from boot to serving, and follows their health.

use chrono::TimeDelta;

use super::balancers;
use super::mounts::{self, Standing};
use crate::cloud::{CheckStatus, TargetState};
use crate::ids::InstanceId;
use crate::pass::{MemberCount, Pass};
use crate::record::{Event, Member, Phase, Purpose};
use crate::spec::{Balancer, HealthCheck, HealthSource, Service};
use crate::{autoscaler, listed, seconds};

/// Checks that have given no verdict for this long count as failed.
const PATIENCE: TimeDelta = seconds(600);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Passing,
    Undecided,
    Unused,
    Failing,
    /// The health source cannot be read, which says nothing about the member.
    Frozen,
}

/// Whether a member has failed its checks for long enough.
pub fn is_unhealthy(pass: &Pass, member: &Member, check: &HealthCheck) -> bool {
    member.failing_since.is_some_and(|since| pass.now >= since + seconds(check.unhealthy_duration))
}

/// Whether what this pass has read bears out an earlier verdict against the member.
pub fn is_still_failing(pass: &Pass, service: &Service, member: &Member) -> bool {
    let source = service.health_source(pass.observed.cluster.is_some());
    !matches!(judge(pass, service, source, &member.id), Verdict::Frozen | Verdict::Passing)
}

/// Whether unhealthy members are to be replaced.
pub fn may_heal(pass: &Pass, check: &HealthCheck) -> bool {
    let frozen = pass.observed.cluster.as_ref().is_some_and(autoscaler::Snapshot::is_unreachable);
    let doubtful = frozen || balancers::unproven(pass).is_some();
    check.auto_healing && !doubtful && !pass.ledger.outage.has_stopped_replacing()
}

/// Notes that a member runs its own system, which shows that launching works.
pub fn boot(pass: &mut Pass, member: &Member) -> bool {
    let running = pass.is_running(&member.id);
    if running && member.booted_at.is_none() {
        let now = pass.now;
        pass.change(&member.id, |member| member.booted_at = Some(now));
        pass.ledger.launch_failures.take_if(|failures| failures.at <= member.launched_at);
    }
    running
}

pub fn start_serving(pass: &mut Pass, member: &Member) {
    pass.change(&member.id, |member| member.phase = Phase::Serving);
    // A node that a stack is importing served before, and must be left as found if the create fails.
    let may_be_handed_back = pass.rules.is_stateful && pass.given.is_import_unconfirmed;
    pass.ledger.has_served |= !may_be_handed_back;
    // One member says nothing about the rest of a group.
    if pass.rules.members == MemberCount::One {
        pass.ledger.outage.end_shortage();
        pass.ledger.outage.forget_failed_starts();
    }
    let mut lifetime = pass.lifetime(member);
    (lifetime.serving, lifetime.down_since) = (Some(pass.now), pass.ledger.outage.down_since());
    pass.plan.shared.lifetimes.push(lifetime);
    let replaces = pass.ledger.outage.serving();
    match member.purpose {
        Purpose::Revert => {
            pass.note_on(&member.id, Event::Reverted, "serving on Spot, in place of On-Demand.")
        }
        _ if replaces => pass.note_on(&member.id, Event::Replaced, "serving in place of a lost instance."),
        _ => pass.note_on(&member.id, Event::Serving, "in service."),
    }
}

/// For members that are meant to serve. Returns those that are not healthy yet.
pub fn check_health(pass: &mut Pass, service: &Service, members: &[Member]) -> Vec<Member> {
    let running: Vec<_> =
        members.iter().filter(|member| boot(pass, member)).map(|member| member.id.clone()).collect();
    balancers::register(pass, service, &running);
    let source = service.health_source(pass.observed.cluster.is_some());
    for member in members {
        let verdict = judge(pass, service, source, &member.id);
        follow(pass, &service.health_check, member, verdict);
    }
    let checked = members.iter().filter_map(|member| pass.ledger.members.get(&member.id));
    let not_healthy: Vec<_> = checked.filter(|member| !member.is_healthy()).cloned().collect();
    fail_on_new_balancer(pass, &service.health_check, &not_healthy);
    not_healthy
}

/// Members on other launch settings prove nothing: the same update may be bringing what the balancer checks for.
fn fail_on_new_balancer(pass: &mut Pass, check: &HealthCheck, not_healthy: &[Member]) {
    let Some((balancer, revision)) = balancers::unproven(pass).zip(pass.given.revision) else {
        return;
    };
    let launch = revision.launch_digests();
    let is_sound = |member: &&Member| member.phase == Phase::Serving && launch.contains(&member.launch);
    let rejected = not_healthy.iter().filter(is_sound).filter(|member| is_unhealthy(pass, member, check));
    let rejected = listed(rejected.map(|member| &member.id));
    if !rejected.is_empty() {
        pass.fail(format!(
            "The new {balancer} finds {rejected} unhealthy, and passes no instance, so none is replaced. \
             Check its health check and the security groups."
        ));
    }
}

/// Waits for these members to become healthy, or to be found unhealthy.
pub fn await_health(pass: &mut Pass, service: &Service, members: &[Member]) {
    let check = &service.health_check;
    let ids = listed(members.iter().map(|member| &member.id));
    let usual =
        if service.health_source(pass.observed.cluster.is_some()) == HealthSource::Ec2 { 120 } else { 60 };
    let booted = members.iter().filter_map(|member| member.booted_at).max();
    match (booted, members.iter().map(|member| member.launched_at).max()) {
        (Some(since), _) => {
            pass.wait_for_about(format!("Waiting for {ids} to pass health checks."), since, seconds(usual))
        }
        (None, Some(since)) => pass.await_event(format!("Waiting for {ids} to run."), since),
        (None, None) => {}
    }
    let verdicts =
        members.iter().filter_map(|member| Some(member.failing_since? + seconds(check.unhealthy_duration)));
    if let Some(at) = verdicts.filter(|at| *at > pass.now).min() {
        pass.plan.look(at);
    }
}

fn judge(pass: &Pass, service: &Service, source: HealthSource, id: &InstanceId) -> Verdict {
    let observed = pass.observed;
    let status = observed.checks.get(id).map(|checks| checks.status);
    let by_balancers = |classic: bool| {
        let is_of_type = |balancer: &Balancer| matches!(balancer, Balancer::Classic(_)) == classic;
        let balancers = service.balancers().into_iter().filter(is_of_type);
        let verdicts =
            balancers.map(|balancer| match observed.targets.get(&balancer).map(|targets| targets.get(id)) {
                None => Verdict::Frozen,
                Some(Some(TargetState::Healthy)) => Verdict::Passing,
                Some(Some(TargetState::Unhealthy)) => Verdict::Failing,
                Some(Some(TargetState::Unused)) => Verdict::Unused,
                Some(_) => Verdict::Undecided,
            });
        verdicts.max().unwrap_or(Verdict::Undecided)
    };
    let member = pass.ledger.members.get(id).filter(|member| mounts::decide_health(member));
    let mounts = member.map_or(Standing::Mounted, |member| mounts::standing(pass, member));
    match source {
        _ if pass.instance(id).is_none() => Verdict::Frozen,
        _ if !pass.is_running(id) => Verdict::Undecided,
        _ if status == Some(CheckStatus::Impaired) => Verdict::Failing,
        _ if matches!(mounts, Standing::Failed(_)) => Verdict::Failing,
        _ if mounts == Standing::Unknown => Verdict::Frozen,
        _ if mounts == Standing::Awaited => Verdict::Undecided,
        HealthSource::Ec2 if status == Some(CheckStatus::Ok) => Verdict::Passing,
        HealthSource::Ec2 => Verdict::Undecided,
        HealthSource::TargetGroup => by_balancers(false),
        HealthSource::Elb => by_balancers(true),
        HealthSource::Kubernetes => {
            match observed.cluster.as_ref().map(|cluster| autoscaler::health(cluster, id.as_str())) {
                Some(autoscaler::Health::Healthy) => Verdict::Passing,
                Some(autoscaler::Health::Unhealthy) => Verdict::Failing,
                Some(autoscaler::Health::Unknown) | None => Verdict::Frozen,
            }
        }
    }
}

fn follow(pass: &mut Pass, check: &HealthCheck, member: &Member, verdict: Verdict) {
    let now = pass.now;
    let booted_at = pass.ledger.members.get(&member.id).and_then(|member| member.booted_at);
    let age = now - booted_at.unwrap_or(member.launched_at);
    let grace = seconds(check.grace_period);
    let failing = match verdict {
        Verdict::Failing => age >= grace || member.phase == Phase::Serving,
        Verdict::Undecided if member.phase == Phase::Starting => age >= grace.max(PATIENCE),
        Verdict::Undecided => {
            // One that has served keeps its last verdict, if no other comes.
            let accepted_at = pass.given.revision.map(|revision| revision.accepted_at);
            let since = pass.unsettled_since().max(accepted_at.unwrap_or_default());
            if now < since + PATIENCE {
                let reason = format!("Waiting for a verdict on the health of {}.", member.id);
                pass.wait_for_about(reason, since, seconds(15));
            }
            member.failing_since.is_some()
        }
        Verdict::Unused => {
            let advice = "Its balancer lacks its zone, or no listener uses its target group. Add the zone, or make this resource DependsOn the listener.";
            let reason = format!("{} gets no health checks. {advice}", member.id);
            if now - pass.unsettled_since() >= grace.max(seconds(60)) && age >= grace {
                pass.fail(reason.clone());
            }
            pass.wait_for_about(reason, pass.unsettled_since(), seconds(30));
            false
        }
        Verdict::Passing => {
            if member.phase == Phase::Starting {
                start_serving(pass, member);
            }
            false
        }
        // Time without a verdict does not count against it.
        Verdict::Frozen => {
            return pass
                .change(&member.id, |member| member.failing_since = member.failing_since.and(Some(now)));
        }
    };
    if failing && member.failing_since.is_none() {
        pass.note_on(&member.id, Event::Unhealthy, "it is failing its health checks.");
    }
    pass.change(&member.id, |member| {
        member.failing_since = failing.then(|| member.failing_since.unwrap_or(now))
    });
}
