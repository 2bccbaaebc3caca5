//! Follows the placement policy's advice to a full group: return to Spot, move members, take or give up spares.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use chrono::TimeDelta;
use itertools::Itertools;

use super::context::{Group, node_of, on_demand, paid_pools};
use super::launch::ON_DEMAND_SHARE;
use super::orders::{self, Holdings};
use super::units::Units;
use crate::autoscaler::Node;
use crate::members::failures;
use crate::members::pools::{Choice, PoolChooser};
use crate::pass::Pass;
use crate::placement::{self, Advice, GroupQuery, MixChange};
use crate::record::{Member, Purpose, ReplaceReason};
use crate::spec::{Lifecycle, RevertToSpot};
use crate::{listed, seconds};

/// The risk of a pool falls as it stays calm, so a costly mix is reviewed this often.
const REVIEW_EVERY: TimeDelta = seconds(600);
/// For what sets no reminder of its own, such as a price that falls below `MaxPrice`.
const REVIEW_CROWDED_EVERY: TimeDelta = seconds(3600);
/// The part of a large On-Demand member's replacement that has come waits this long for the rest.
pub const PART_KEPT_FOR: TimeDelta = seconds(3600);
/// An On-Demand member that has only just been launched stays for this long.
const SETTLES_IN: TimeDelta = seconds(60);

/// Starts at most one change.
pub fn adjust(group: &mut Group, pass: &mut Pass, staying: &[Member]) {
    let (fallback, share) = on_demand_to_move(group, pass, staying);
    let is_returning = !fallback.is_empty();
    let query = Holdings::of(staying).query(group);
    let is_crowded = placement::is_crowded(&pass.market, group.chooser(pass).spot_query(), &query, pass.now);
    let over_share = query.over_share();
    if is_returning || over_share > 0 || group.state.spares > 0 {
        pass.plan.remind(pass.now + REVIEW_EVERY);
    } else if is_crowded {
        pass.plan.remind(pass.now + REVIEW_CROWDED_EVERY);
    }
    if let Some(at) = failures::held_until(pass) {
        return pass.plan.remind(at);
    }
    let spot = staying
        .iter()
        .filter(|it| it.lifecycle == Lifecycle::Spot && may_move(group, pass, it) && !is_tied(pass, it));
    for (chooser, members) in alike(group, pass, spot.chain(fallback)) {
        let (spot, opens_at) = chooser.spot_to_move_to(pass, is_returning);
        opens_at.filter(|_| is_returning || is_crowded).into_iter().for_each(|at| pass.plan.remind(at));
        let mut room = group.fallback_room(pass, on_demand(staying).map(|member| &member.place.pool));
        let mut on_demand = group.on_demand_for_safety(pass, &chooser);
        if on_demand.is_none() && over_share > 0 && group.spec.strategy.shared.fallback_to_on_demand {
            on_demand = chooser.on_demand(pass, Purpose::Fallback, "").ok();
            let largest = group.state.weights.values().max().unwrap_or(&1);
            room = room.min(Units(over_share + largest - 1));
        }
        let choices = std::iter::once(spot).chain(on_demand).collect_vec();
        if start(group, pass, staying, &members, &choices, (room, most_spares(group))) {
            return;
        }
    }
    let share = share.into_iter().filter(|member| is_crowded && !is_tied(pass, member));
    for (chooser, members) in alike(group, pass, share) {
        let choices = chooser.on_demand(pass, Purpose::Capacity, ON_DEMAND_SHARE).into_iter().collect_vec();
        if start(group, pass, staying, &members, &choices, (Units::ANY, group.state.spares)) {
            return;
        }
    }
    if over_share > 0 {
        group.remarks.push(format!(
            "It has {over_share} more in a pool than MaxPoolShare allows, and cannot move them now."
        ));
    }
}

/// Orders the rest of a replacement that came only in part, or waits for a pool that has it. Returns whether there is one.
pub fn complete(group: &mut Group, pass: &mut Pass, staying: &[Member]) -> bool {
    let picked = |member: &&Member| group.state.to_replace.get(&member.id).map(|(_, since)| *since);
    let Some(since) = staying.iter().filter_map(|member| picked(&member)).min() else { return false };
    let mut held = Holdings::of(staying.iter().filter(|member| picked(member).is_none()));
    let (query, lacking) = (held.query(group), group.size() - held.units(group));
    let (choice, opens_at) =
        group.chooser(pass).spot_within(|pool| query.room_in(pool) > 0).spot_to_move_to(pass, true);
    opens_at.into_iter().chain([since + PART_KEPT_FOR]).for_each(|at| pass.plan.remind(at));
    if failures::held_until(pass).is_none() {
        orders::spread(
            group,
            pass,
            &mut held,
            &[Choice { purpose: Purpose::Revert, ..choice }],
            lacking,
            Units::ZERO,
        );
    }
    true
}

/// Kubernetes has its headroom, and would remove a spare node as idle.
fn most_spares(group: &Group) -> u32 {
    let (target, maximum) = (group.target().0, *group.state.bounds(group.spec).end());
    if group.spec.auto_scaler.is_some() || group.spreads() { 0 } else { (maximum - target).min(target) }
}

fn may_move(group: &Group, pass: &Pass, member: &Member) -> bool {
    !group.state.protected.contains(&member.id) && !node_of(pass, member).is_some_and(Node::is_held)
}

/// Its pods may need its zone or its type.
fn is_tied(pass: &Pass, member: &Member) -> bool {
    node_of(pass, member).is_some_and(Node::is_tied)
}

/// The On-Demand members that may return to Spot now, and those of the declared share that may change zone.
fn on_demand_to_move<'m>(
    group: &mut Group,
    pass: &mut Pass,
    staying: &'m [Member],
) -> (Vec<&'m Member>, Vec<&'m Member>) {
    let mut unpaid =
        on_demand(staying).sorted_by_key(|member| (member.is_fallback(), member.launched_at)).collect_vec();
    for paid in paid_pools(pass) {
        unpaid.iter().position(|member| member.place.pool == *paid).map(|index| unpaid.remove(index));
    }
    let mut spare = group.units(on_demand(staying)) - group.wanted_on_demand(pass, group.target());
    let (fallback, share): (Vec<_>, Vec<_>) = unpaid.into_iter().partition(|member| {
        let returns = member.is_fallback() && spare >= group.units([*member]);
        spare = spare - group.units(returns.then_some(*member));
        returns
    });
    let held =
        listed(fallback.iter().filter(|it| node_of(pass, it).is_some_and(Node::is_held)).map(|it| &it.id));
    if !held.is_empty() {
        group.remarks.push(format!("Pods that should not be evicted keep {held} On-Demand."));
        pass.plan.remind(pass.now + REVIEW_EVERY);
    }
    let may_return = !fallback.is_empty() && group.chooser(pass).may_revert(pass, RevertToSpot::Always);
    let (settled, new): (Vec<_>, Vec<_>) = fallback
        .into_iter()
        .filter(|_| may_return)
        .partition(|it| pass.now >= it.launched_at + SETTLES_IN || pass.ledger.retry_now);
    new.iter().for_each(|member| pass.plan.remind(member.launched_at + SETTLES_IN));
    [settled, share]
        .map(|members| members.into_iter().filter(|it| may_move(group, pass, it)).collect())
        .into()
}

/// Sets of members that the same pools can stand in for.
fn alike<'a, 'm>(
    group: &Group<'a>,
    pass: &Pass,
    members: impl Iterator<Item = &'m Member>,
) -> Vec<(PoolChooser<'a>, Vec<&'m Member>)> {
    let runs_pods = group.spec.auto_scaler.is_some();
    let set_of = |member: &&'m Member| {
        let (pool, keeps_zone) = (&member.place.pool, group.spreads() || is_tied(pass, member));
        (keeps_zone.then_some(&pool.zone), runs_pods.then_some(&pool.instance_type))
    };
    let sets = members.into_group_map_by(set_of).into_iter().sorted_by_key(|(set, _)| *set);
    let with_pools = |((zone, _), members): ((Option<_>, _), Vec<&'m Member>)| {
        Some((group.chooser_like(pass, &members.first()?.place.pool, zone.is_some()), members))
    };
    sets.filter_map(with_pools).collect()
}

/// Returns whether there was a change to make.
fn start(
    group: &mut Group,
    pass: &mut Pass,
    staying: &[Member],
    movable: &[&Member],
    choices: &[Choice],
    (on_demand_room, most_spares): (Units, u32),
) -> bool {
    let mut held = Holdings::of(staying);
    movable.iter().for_each(|member| held.allow_to_move(member));
    let query = GroupQuery { most_spares, on_demand_room: on_demand_room.0, ..held.query(group) };
    let open = orders::supplies(choices);
    let Some(Advice { choice: MixChange { launch, release }, reason }) =
        placement::adjust(&pass.market, group.chooser(pass).spot_query(), &query, &open, pass.now)
    else {
        return false;
    };
    let mut released = BTreeSet::new();
    for (supply, count) in &release {
        let members = movable.iter().filter(|it| orders::supply(it.lifecycle, &it.place.pool) == *supply);
        // The oldest member is what shows how long its pool has lasted.
        for member in members
            .sorted_by_key(|it| (!group.is_outdated(it), Reverse(it.launched_at)))
            .take(*count as usize)
        {
            let returns = member.is_fallback() && launch.iter().any(|(supply, _)| supply.is_spot());
            let why = if returns { ReplaceReason::Fallback } else { ReplaceReason::Spread };
            group.state.to_replace.insert(member.id.clone(), (why, pass.now));
            released.insert(&member.id);
        }
    }
    let returns = release.iter().any(|(supply, _)| !supply.is_spot());
    for (supply, count) in &launch {
        let Some(choice) = orders::choice_of(choices, supply) else { continue };
        let purpose = if returns && supply.is_spot() { Purpose::Revert } else { choice.purpose };
        orders::order(
            group,
            pass,
            &Choice { pools: vec![supply.pool().clone()], purpose, reason: reason.clone(), ..choice.clone() },
            *count,
        );
    }
    let kept =
        staying.iter().filter(|member| !released.contains(&member.id)).map(|member| &member.place.pool);
    let added = launch.iter().flat_map(|(supply, count)| std::iter::repeat_n(supply.pool(), *count as usize));
    group.state.spares = group.spare_in(kept.chain(added)).0.min(most_spares);
    if launch.is_empty() {
        pass.plan.look(pass.now);
    }
    true
}
