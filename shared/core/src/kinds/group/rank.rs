//! Which members stay, and which go first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::context::{Group, StayOrGo, is_stopped, node_of, on_demand, paid_pools};
use super::heal;
use super::units::Units;
use crate::autoscaler;
use crate::pass::Pass;
use crate::record::{Departure, Member, Phase};
use crate::spec::Lifecycle;

/// Why a member would be removed before others, most pressing first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RemovalRank {
    NeverServed,
    /// Still starting, on settings that a newer spec has replaced.
    Superseded,
    ToReplace,
    Failing,
    ToRoll,
    Hinted,
    Outdated,
    None,
}

/// Members that are alike in all of this are interchangeable.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Traits {
    rank: RemovalRank,
    /// We have cordoned its node. Choosing another now would evict pods for nothing.
    half_drained: bool,
    /// Its node has pods that should not be evicted.
    held: bool,
    lifecycle: Lifecycle,
    zone: String,
    paid: bool,
    serving: bool,
    instance_type: String,
}

pub fn stay_or_go(group: &Group, pass: &Pass) -> StayOrGo {
    let (mut staying, mut going) = (Vec::new(), Vec::new());
    for member in pass.members(|member| !member.is_leaving()) {
        match must_go(pass, &member) {
            Some(cause) => going.push((member, cause)),
            None => staying.push(member),
        }
    }
    going.sort_by_key(|(member, cause)| (*cause, member.reclaim_at));
    let unhealthy = heal::take_unhealthy(group, pass, &mut staying);
    going.extend(unhealthy.into_iter().map(|member| (member, Departure::Unhealthy)));
    let excess = group.units(&staying) - group.size();
    for member in take_lowest(group, pass, &mut staying, Take::AtMost(excess)) {
        let cause = match group.state.to_replace.get(&member.id) {
            _ if group.is_unhealthy(pass, &member) => Departure::Unhealthy,
            _ if group.is_to_roll(&member) => Departure::Outdated,
            Some((why, _)) => why.departure(),
            None => Departure::Surplus,
        };
        going.push((member, cause));
    }
    StayOrGo { staying, going }
}

/// How much capacity to take, where no set of members makes exactly that much.
#[derive(Clone, Copy)]
pub enum Take {
    AtMost(Units),
    AtLeast(Units),
}

/// Takes members one by one, so that the mix and the zones stay balanced as they go.
pub fn take_lowest(group: &Group, pass: &Pass, members: &mut Vec<Member>, take: Take) -> Vec<Member> {
    let (Take::AtMost(mut units) | Take::AtLeast(mut units)) = take;
    if units == Units::ZERO {
        return Vec::new();
    }
    let wanted = group.wanted_on_demand(pass, group.target());
    let mut spare_on_demand = group.units(on_demand(members)) - wanted;
    let mut in_zone: BTreeMap<String, u32> = BTreeMap::new();
    let mut sets: BTreeMap<Traits, Vec<Member>> = BTreeMap::new();
    // Within a set of like members, the first to go is sorted last.
    members.sort_by_cached_key(|member| {
        let pods = node_of(pass, member).map(|node| node.pods.len());
        (member.is_fallback(), Reverse(pods), member.launched_at)
    });
    for member in std::mem::take(members) {
        *in_zone.entry(member.place.pool.zone.clone()).or_default() += group.units([&member]).0;
        let traits = traits(group, pass, &member);
        match group.state.protected.contains(&member.id) && traits.rank > RemovalRank::ToReplace {
            true => members.push(member),
            false => sets.entry(traits).or_default().push(member),
        }
    }
    let mut taken = Vec::new();
    while units > Units::ZERO {
        let weight = |traits: &Traits| Units(group.state.weight_of(&traits.instance_type));
        // A member that is too large to go does not pass its turn to a better one.
        let first = sets.iter_mut().filter(|(_, set)| !set.is_empty()).min_set_by_key(|(traits, _)| {
            let in_share = traits.lifecycle == Lifecycle::OnDemand && spare_on_demand < weight(traits);
            (traits.rank, !traits.half_drained, in_share, traits.held)
        });
        let fitting =
            first.into_iter().filter(|(it, _)| matches!(take, Take::AtLeast(_)) || weight(it) <= units);
        let least = fitting.min_by_key(|(Traits { lifecycle, zone, paid, serving, .. }, set)| {
            let emptiness = Reverse(in_zone.get(zone).copied());
            let pods = set.last().and_then(|member| node_of(pass, member)).map(|node| node.pods.len());
            let spread = group.spreads().then_some(emptiness);
            (spread, *lifecycle == Lifecycle::Spot, *paid, *serving, emptiness, pods, Reverse(set.len()))
        });
        let Some(member) = least.and_then(|(_, set)| set.pop()) else { break };
        let weight = group.units([&member]);
        in_zone.entry(member.place.pool.zone.clone()).and_modify(|units| *units -= weight.0);
        spare_on_demand = spare_on_demand - group.units(on_demand(std::slice::from_ref(&member)));
        units = units - weight;
        taken.push(member);
    }
    members.extend(sets.into_values().flatten());
    taken
}

fn traits(group: &Group, pass: &Pass, member: &Member) -> Traits {
    let (serving, to_roll) = (member.phase == Phase::Serving, group.is_to_roll(member));
    let ranks = [
        (!serving && group.is_unhealthy(pass, member), RemovalRank::NeverServed),
        (!serving && to_roll, RemovalRank::Superseded),
        (group.state.to_replace.contains_key(&member.id), RemovalRank::ToReplace),
        (serving && member.failing_since.is_some(), RemovalRank::Failing),
        (to_roll, RemovalRank::ToRoll),
        (member.hinted_at.is_some(), RemovalRank::Hinted),
        (group.is_outdated(member), RemovalRank::Outdated),
    ];
    let node = node_of(pass, member);
    Traits {
        rank: ranks.into_iter().find(|(applies, _)| *applies).map_or(RemovalRank::None, |(_, rank)| rank),
        half_drained: node.is_some_and(|node| node.cordon == Some(autoscaler::Cordon::Ours)),
        held: node.is_some_and(autoscaler::Node::is_held),
        lifecycle: member.lifecycle,
        zone: member.place.pool.zone.clone(),
        paid: member.lifecycle == Lifecycle::OnDemand && paid_pools(pass).contains(&member.place.pool),
        serving,
        instance_type: member.place.pool.instance_type.clone(),
    }
}

fn must_go(pass: &Pass, member: &Member) -> Option<Departure> {
    let causes = [
        (member.reclaim_at.is_some(), Departure::Interrupted),
        (member.phase == Phase::Serving && is_stopped(pass, member), Departure::Lost),
        (member.retiring, Departure::Retiring),
    ];
    causes.into_iter().find(|(applies, _)| *applies).map(|(_, cause)| cause)
}
