//! Takes members from serving to gone: drain, then terminate.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;

use super::sync::Ended;
use super::{balancers, spot_requests};
use crate::cloud::{Action, Instance};
use crate::ids::InstanceId;
use crate::pass::Pass;
use crate::record::{Attempted, Departure, Drain, Event, Member, Phase, Source};
use crate::{Time, autoscaler, listed, seconds};

/// Before the reclaim: when a drain starts at the latest, and when it gives way to a clean shutdown.
const LAST_DRAIN: TimeDelta = seconds(30);
const LAST_SHUTDOWN: TimeDelta = seconds(10);
/// A live handover comes between the drain and the shutdown.
const LIVE_HANDOVER: TimeDelta = seconds(30);
const INSTANCES_PER_CALL: usize = 500;
const SCRIPTS_PER_CALL: usize = 50;
/// SSM refuses a whole call for one instance that it cannot reach, so instances share one only beyond this many.
const SCRIPT_CALLS: usize = 20;
const SCRIPT_TRIES: u32 = 3;

/// The ids of the volumes and interfaces that must outlive their instance.
#[derive(Default)]
pub struct Keep(pub BTreeSet<String>);

pub fn last_drain_start(member: &Member) -> Option<Time> {
    member.reclaim_at.map(|at| at - LAST_DRAIN - time_to_release(member))
}

pub fn last_shutdown(member: &Member) -> Option<Time> {
    member.reclaim_at.map(|at| at - LAST_SHUTDOWN)
}

fn time_to_release(member: &Member) -> TimeDelta {
    if member.is_releasing() { LIVE_HANDOVER } else { TimeDelta::zero() }
}

/// Takes a member out of service. One that is already leaving goes on as it was.
pub fn dismiss(pass: &mut Pass, member: &Member, cause: Departure) {
    if pass.ledger.members.get(&member.id).is_none_or(Member::is_leaving) {
        return;
    }
    let since = pass.now;
    pass.change(&member.id, |member| member.phase = Phase::Draining(Drain { cause, since, command: None }));
    pass.note_on(&member.id, Event::Draining, format!("leaving, because {cause}."));
    if matches!(cause, Departure::Unhealthy | Departure::Retiring | Departure::Lost) {
        pass.ledger.outage.lost(member);
    }
}

/// Moves every leaving member on by one step.
pub fn advance(pass: &mut Pass, ended: &Ended, keep: &Keep) {
    let leaving = pass.members(Member::is_leaving);
    let ids: Vec<_> = leaving.iter().chain(&ended.members).map(|member| member.id.clone()).collect();
    for balancer in pass.ledger.balancers.clone() {
        balancers::deregister(pass, &balancer, &ids);
    }
    let mut scripts = Vec::new();
    for member in &leaving {
        if let Phase::Draining(drain) = &member.phase
            && is_drained(pass, member, drain, &mut scripts)
        {
            let phase = Phase::Ending { cause: drain.cause, since: pass.now };
            pass.change(&member.id, |member| member.phase = phase);
        }
    }
    for instances in scripts.chunks(scripts.len().div_ceil(SCRIPT_CALLS).clamp(1, SCRIPTS_PER_CALL)) {
        let reason = format!("Running the shutdown script on {}.", listed(instances));
        pass.act_in_background(Action::RunScript { instances: instances.to_vec() }, reason);
    }
    terminate(pass, keep);
}

fn is_drained(pass: &mut Pass, member: &Member, drain: &Drain, scripts: &mut Vec<InstanceId>) -> bool {
    let spec = pass.given.revision.map(|revision| &revision.spec);
    let Some((service, strategy)) = spec.and_then(|spec| spec.service().zip(spec.strategy())) else {
        return true;
    };
    if member.booted_at.is_none() || pass.instance(&member.id).is_some_and(|instance| !instance.is_running())
    {
        return true;
    }
    let observed = pass.observed;
    let timeout = drain.since + seconds(strategy.draining_timeout);
    let end = |spare: TimeDelta| last_shutdown(member).map_or(timeout, |at| timeout.min(at - spare));
    let mut until = end(time_to_release(member));

    let mut busy = observed.is_unread(Source::Balancers)
        || observed.targets.values().any(|targets| targets.contains_key(&member.id));
    if service.script().is_some()
        && !observed.ended_commands.contains_key(&member.id)
        && !gives_up_script(pass, member)
    {
        busy = true;
        // The script keeps all its time, and the volumes then move after the shutdown.
        if pass.now >= until && member.is_releasing() {
            pass.change(&member.id, |member| member.set_release(None));
            until = end(TimeDelta::zero());
        }
        scripts.extend((drain.command.is_none() && pass.now < until).then(|| member.id.clone()));
    }
    match observed.cluster.as_ref().map(|cluster| autoscaler::drain(cluster, member.id.as_str(), pass.now)) {
        None | Some(autoscaler::Drain::Drained) => {}
        Some(autoscaler::Drain::Next(action)) if pass.now < until => {
            let reason = format!("{action}, to drain {}.", member.id);
            pass.act_in_background(Action::Cluster(action), reason);
            busy = true;
        }
        Some(_) => busy = true,
    }
    let drained = !busy || pass.now >= until;
    if !drained {
        let look_at = pass.now + (pass.now - drain.since).clamp(seconds(5), seconds(30));
        pass.wait(format!("Draining {}.", member.id), until.min(look_at));
    }
    drained
}

/// Waiting for SSM would spend the warning, and leave the guest no time for a clean shutdown or a node to move.
fn gives_up_script(pass: &mut Pass, member: &Member) -> bool {
    let attempt = pass.attempt(&Action::RunScript { instances: vec![member.id.clone()] });
    let is_down = attempt
        .is_some_and(|it| it.count >= SCRIPT_TRIES && (it.is_throttled() || it.result == Attempted::Unknown));
    let gives_up = is_down && member.reclaim_at.is_some();
    if gives_up {
        let reason = "SSM is not answering, so it may shut down without its ShutdownScript.";
        pass.note_on(&member.id, Event::Noticed, reason);
    }
    gives_up
}

pub fn terminate(pass: &mut Pass, keep: &Keep) {
    let mut ready: BTreeMap<Departure, Vec<InstanceId>> = Default::default();
    let mut dying = Vec::new();
    for member in pass.members(Member::is_leaving) {
        let Phase::Ending { cause, since } = member.phase else { continue };
        match pass.instance(&member.id) {
            Some(instance) if instance.state.is_ending() => dying.push((member.id, since)),
            Some(_) if member.is_releasing() && !pass.given.is_removing() => {}
            Some(instance) if is_safe_to_end(pass, instance, keep) => {
                ready.entry(cause).or_default().push(member.id)
            }
            // One that EC2 does not show cannot be checked. `sync` waits for it.
            _ => {}
        }
    }
    for (cause, ids) in ready {
        for instances in ids.chunks(INSTANCES_PER_CALL) {
            let reason = format!("Terminating {}, because {cause}.", listed(instances));
            pass.act(Action::Terminate { instances: instances.to_vec() }, reason);
        }
    }
    if let Some(since) = dying.iter().map(|(_, since)| *since).max() {
        let reason = format!("Waiting for {} to shut down.", listed(dying.iter().map(|(id, _)| id)));
        pass.await_event(reason, since);
    }
}

/// Checks that a termination would neither take kept things with it nor make EC2 launch another instance.
fn is_safe_to_end(pass: &mut Pass, instance: &Instance, keep: &Keep) -> bool {
    let mut safe = protect(pass, instance, keep);
    if !pass.owns(&instance.tags) {
        return super::tags::claim(pass, instance.id.as_str(), &instance.tags) && safe;
    }
    if let Some(id) = instance.spot_request.as_ref().filter(|id| pass.ledger.requests.contains_key(*id)) {
        match pass.observed.spot_requests.get(id) {
            Some(request) if request.may_launch() => {
                spot_requests::cancel(pass, request, "so that EC2 launches no more for it")
            }
            Some(_) => return safe,
            None => pass.wait_for(format!("Waiting for EC2 to show {id}.")),
        }
        safe = false;
    }
    safe
}

/// Turns `DeleteOnTermination` off for whatever must outlive the instance. Returns whether it all is off.
pub fn protect(pass: &mut Pass, instance: &Instance, keep: &Keep) -> bool {
    let is_kept = |id: &str| keep.0.contains(id);
    let exposed =
        instance.devices.iter().filter(|it| it.delete_on_termination && is_kept(it.volume.as_str()));
    let devices: Vec<_> = exposed.map(|device| device.device.clone()).collect();
    let interface = instance.interfaces.iter().find(|it| it.delete_on_termination && is_kept(it.id.as_str()));
    let safe = devices.is_empty() && interface.is_none();
    if !devices.is_empty() {
        let reason = format!("Turning DeleteOnTermination off for {} on {}.", listed(&devices), instance.id);
        pass.act(Action::KeepVolumes { instance: instance.id.clone(), devices }, reason);
    }
    if let Some(interface) = interface {
        let action = Action::KeepInterface {
            interface: interface.id.clone(),
            attachment: interface.attachment.clone(),
        };
        pass.act(action, format!("Turning DeleteOnTermination off for {} on {}.", interface.id, instance.id));
    }
    safe
}
