//! A group whose members are Kubernetes nodes: its size, its drains and its Node objects.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::context::{Group, StayOrGo, on_demand};
use super::units::Units;
use super::{rank, target};
use crate::autoscaler::{self, Drain, Health, MachineType, Snapshot, Standing};
use crate::cloud::Action;
use crate::members::sync::Ended;
use crate::pass::Pass;
use crate::record::{Event, GroupState, Member, Phase, ReplaceReason, Revision};
use crate::spec::{HealthSource, Lifecycle, Spec};
use crate::{digest, listed, seconds};

/// At a cluster that did not answer.
const LOOK_AGAIN: TimeDelta = seconds(30);
/// For a newly named cluster to let us in.
const FIRST_CONTACT: TimeDelta = seconds(300);
/// For a drain that would only save money.
const DRAIN_PATIENCE: TimeDelta = seconds(600);
/// For a delete to remove the last Node objects. The cluster may well be gone already.
const LAST_REMOVAL: TimeDelta = seconds(60);
/// Keeps the stored record small while the cluster is unreachable.
const ENDED_REMEMBERED: usize = 1000;

pub fn watch_cluster(group: &mut Group, pass: &mut Pass) {
    let Some(Snapshot::Unreachable { cause }) = &pass.observed.cluster else {
        if group.state.unreachable_since.take().is_some() && pass.observed.cluster.is_some() {
            pass.note(Event::Noticed, "The cluster is reachable again.");
        }
        return;
    };
    let reason = format!("The cluster is unreachable: {cause}.");
    if group.state.unreachable_since.is_none() {
        pass.note(Event::Noticed, &reason);
    }
    group.state.unreachable_since.get_or_insert(pass.now);
    pass.plan.look(pass.now + LOOK_AGAIN);

    let Revision { accepted_at, achieved_at, rolls_back, .. } = group.revision;
    let is_new = pass.given.previous.and_then(cluster_of) != cluster_of(group.revision);
    if is_new && achieved_at.is_none() && !rolls_back {
        pass.wait("Waiting for the first contact with the cluster.", pass.now + LOOK_AGAIN);
        if pass.now >= *accepted_at + FIRST_CONTACT {
            pass.fail(reason);
        }
    }
}

pub fn autoscale(group: &mut Group, pass: &mut Pass) {
    let (Some(settings), Some(snapshot)) = (&group.spec.auto_scaler, &pass.observed.cluster) else {
        return;
    };
    if settings.enabled && group.state.unreachable_since.is_none() {
        abandon_slow_drains(group, pass);
    }
    let seen = as_seen(group, pass, &rank::stay_or_go(group, pass));
    let decision = autoscaler::decide(settings, snapshot, &seen, &group.state.autoscaler, pass.now);
    if let Some(reason) = decision.reason {
        target::set(group.state, group.spec, Units(decision.target));
        pass.note(Event::Scaled, format!("{reason}, so the target is now {}.", decision.target));
    }
    for removal in decision.remove {
        let id = removal.instance_id.as_str().into();
        pass.note_on(&id, Event::Scaled, format!("{}.", removal.reason));
        group.state.to_replace.insert(id, (ReplaceReason::Idle, pass.now));
    }
    group.state.autoscaler_notes = (!decision.notes.is_empty()).then(|| digest(&decision.notes));
    group.remarks.extend(decision.notes.into_iter().map(|note| note + "."));
    (group.state.autoscaler, group.useful_pools) = (decision.memory, decision.pools);
}

/// Whether a pass over this cluster would have something to do or to store.
pub fn finds_work(group: &mut Group, pass: &mut Pass) -> bool {
    let Some(snapshot) = &pass.observed.cluster else { return false };
    let before = group.state.clone();
    watch_cluster(group, pass);
    autoscale(group, pass);
    let decides_health = group.spec.service.health_source(true) == HealthSource::Kubernetes;
    let has_changed = |member: &Member| {
        let is_ready = autoscaler::health(snapshot, member.id.as_str()) == Health::Healthy;
        decides_health && is_ready != member.is_healthy()
            || autoscaler::uncordon(snapshot, member.id.as_str()).is_some()
    };
    *group.state != before || !before.ended.is_empty() || pass.ledger.members.values().any(has_changed)
}

/// Raising the target makes the member needed again, and that uncordons it.
fn abandon_slow_drains(group: &mut Group, pass: &mut Pass) {
    for (id, (why, since)) in group.state.to_replace.clone() {
        let target = group.state.target(group.spec);
        let overdue = why.is_optional() && pass.now >= since + DRAIN_PATIENCE;
        let present = group.units(pass.ledger.members.get(&id).filter(|member| member.counts()));
        if overdue && present > Units::ZERO && target < *group.state.bounds(group.spec).end() {
            group.state.to_replace.remove(&id);
            target::set(group.state, group.spec, Units(target) + present);
            pass.note_on(&id, Event::Scaled, "its node was not drained in ten minutes, so it stays.");
        }
    }
}

fn as_seen(group: &Group, pass: &Pass, split: &StayOrGo) -> autoscaler::Group {
    let (pins, target) = (&group.revision.pins, group.target());
    let never_spot = group.spec.strategy.spot_percentage == Some(0);
    let only_type = group.spec.service.on_demand_instance_type.as_ref().filter(|_| never_spot);
    let types = pins.types.iter().filter(|(name, _)| only_type.is_none_or(|only| only == *name));
    let types = types.map(|(name, facts)| MachineType {
        name: name.into(),
        vcpus: facts.vcpus,
        memory_mib: facts.memory_mib,
        gpus: facts.gpus,
        units: group.state.weight_of(name.as_str()),
        architecture: match &pins.other_image {
            Some(other) if group.revision.takes_other_image(name.as_str()) => {
                other.image.architecture.clone()
            }
            _ => pins.image.architecture.clone(),
        },
        // As the VPC CNI counts: each interface keeps one address, and two pods use the host's network.
        max_pods: facts.interfaces * facts.addresses_per_interface.saturating_sub(1) + 2,
    });
    let staying: BTreeSet<_> = split.staying.iter().map(|member| &member.id).collect();
    let share_is_tight =
        group.units(on_demand(&split.staying)) <= group.wanted_on_demand(pass, target - Units(1));
    let members = pass.ledger.members.values().map(|member| autoscaler::Member {
        instance_id: member.id.to_string(),
        pool: member.place.pool.clone(),
        units: group.units([member]).0,
        outdated: group.is_outdated(member),
        standing: match (&member.phase, member.lifecycle) {
            _ if !staying.contains(&member.id) => Standing::Leaving,
            (Phase::Serving, Lifecycle::OnDemand) if share_is_tight => Standing::Needed,
            (Phase::Serving, _) if group.state.protected.contains(&member.id) => Standing::Needed,
            (Phase::Serving, _) => Standing::Serving,
            _ => Standing::Arriving,
        },
    });
    let bounds = group.state.bounds(group.spec);
    let (zones, chooser) = (|| pins.subnets.iter().map(|subnet| subnet.zone.clone()), group.chooser(pass));
    let is_refusing =
        |zone: &String| chooser.within(|pool| pool.zone == *zone).is_refused(&pass.market, pass.now);
    autoscaler::Group {
        types: types.collect(),
        zones: zones().collect(),
        refusing_zones: zones().filter(is_refusing).collect(),
        members: members.collect(),
        minimum: group.state.tracking.floor.unwrap_or(0).clamp(*bounds.start(), *bounds.end()),
        maximum: *bounds.end(),
        target: target.0,
    }
}

fn cluster_of(revision: &Revision) -> Option<&autoscaler::ClusterSettings> {
    let Spec::SpotGroup(spec) = &revision.spec else { return None };
    spec.auto_scaler.as_ref().map(|scaler| &scaler.cluster)
}

/// Evicts a member's pods, for as long as disruption budgets make it take. Returns whether all are evicted.
/// Until then the member has not begun to leave, and so it can still stay.
pub fn vacate(pass: &mut Pass, member: &Member) -> bool {
    let Some(snapshot) = &pass.observed.cluster else { return true };
    match autoscaler::drain(snapshot, member.id.as_str(), pass.now) {
        Drain::Drained | Drain::Waiting => return true,
        Drain::Next(action) => {
            let reason = format!("{action}, to drain {}.", member.id);
            pass.act(Action::Cluster(action), reason);
        }
        Drain::Blocked { reason } => {
            let pause = ((pass.now - pass.unsettled_since()) / 8).clamp(seconds(10), seconds(60));
            pass.wait(format!("The drain of {} is blocked: {reason}.", member.id), pass.now + pause);
        }
    }
    false
}

pub fn uncordon(pass: &mut Pass, staying: &[Member]) {
    let Some(snapshot) = &pass.observed.cluster else { return };
    for member in staying {
        if let Some(action) = autoscaler::uncordon(snapshot, member.id.as_str()) {
            let reason = format!("{action}, since {} stays after all.", member.id);
            pass.act(Action::Cluster(action), reason);
        }
    }
}

/// An ended member is remembered until a read of the cluster shows that its Node object is gone.
pub fn remove_nodes(pass: &mut Pass, state: &mut GroupState, just_ended: &Ended) {
    let ended = &mut state.ended;
    let Some(snapshot) = &pass.observed.cluster else { return ended.clear() };
    let now = pass.now;
    let may_exist = |id: &str| snapshot.is_unreachable() || snapshot.node_of(id).is_some();
    ended.retain(|id, _| may_exist(id.as_str()));
    let fresh = just_ended.members.iter().filter(|member| may_exist(member.id.as_str()));
    ended.extend(fresh.take(ENDED_REMEMBERED - ended.len()).map(|member| (member.id.clone(), now)));

    if let Some(last) =
        ended.values().max().filter(|_| pass.given.is_removing() && pass.ledger.members.is_empty())
    {
        let ids = listed(ended.keys());
        if now >= *last + LAST_REMOVAL {
            pass.note(Event::Kept, format!("The Node objects of {ids} could not be removed."));
            return ended.clear();
        }
        pass.wait(format!("Removing the Node objects of {ids}."), now + LAST_REMOVAL / 4);
    }
    let is_ending = |member: &Member| pass.instance(&member.id).is_some_and(|it| it.state.is_ending());
    let ending = pass.members(is_ending);
    for id in ending.iter().map(|member| &member.id).chain(ended.keys()) {
        if let Some(action) = autoscaler::remove_node(snapshot, id.as_str()) {
            let reason = format!("{action}, since {id} has ended.");
            pass.act_in_background(Action::Cluster(action), reason);
        }
    }
}
