//! Changes that a full group makes by launching first: rebalances, rolls, and correcting its mix and zones.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;

use super::context::{Group, StayOrGo, on_demand, paid_pools};
use super::launch::{self, ON_DEMAND_SHARE};
use super::mix;
use super::orders::{self, FLEET_LIMIT, Holdings};
use super::rank::{self, Take};
use super::units::Units;
use crate::members::failures::{self, PoolRefusals};
use crate::members::pools::{Choice, PoolChooser};
use crate::pass::{Pass, Wait};
use crate::placement::Pool;
use crate::record::{Departure, Member, Phase, Purpose, ReplaceReason};
use crate::seconds;
use crate::spec::{Lifecycle, OnRebalance};

/// A member that outlives its hint by this long is no longer moved for it.
const HINT_STANDS: TimeDelta = seconds(1800);
const ASK_AGAIN: TimeDelta = seconds(300);

/// One change at a time, each when the one before has finished. Only a rebalance cannot wait for that.
pub fn start_next(group: &mut Group, pass: &mut Pass, StayOrGo { staying, going }: &StayOrGo) {
    let short_since = pass.ledger.outage.end_shortage();
    let outdated = group.units(staying.iter().filter(|member| group.is_to_roll(member)));
    let failing = staying.iter().any(|member| {
        let excused = group.is_to_roll(member) || outdated == Units::ZERO && group.is_tolerated(pass, member);
        member.failing_since.is_some() && !excused
    });
    let stuck = group.state.failures.stopped.is_some() || group.state.unreachable_since.is_some();
    if failing || stuck || group.source.is_none() || rebalance(group, pass, staying) {
        return;
    }
    let draining = pass.ledger.members.values().filter(|member| matches!(member.phase, Phase::Draining(_)));
    let mut departures = draining.filter_map(Member::departure).chain(going.iter().map(|(_, cause)| *cause));
    if departures.any(Departure::is_planned) {
        return;
    }
    if outdated > Units::ZERO {
        // Unhealthy old members go without waiting for their successors, so those must hold up the next batch.
        let untried =
            group.units(staying.iter().filter(|it| it.phase == Phase::Starting && !group.is_to_roll(it)));
        if untried < group.batch() {
            let mut rest = staying.clone();
            rank::take_lowest(group, pass, &mut rest, Take::AtLeast((group.batch() - untried).min(outdated)));
            if let Some(since) = short_since {
                pass.ledger.outage.start_shortage(since);
            }
            launch::fill(group, pass, &rest);
        }
    } else if staying.iter().all(|member| member.phase == Phase::Serving) {
        let has_begun = mix::complete(group, pass, staying)
            || raise_on_demand(group, pass, staying)
            || lower_on_demand(group, pass, staying)
            || even_out(group, pass, staying);
        if !has_begun {
            mix::adjust(group, pass, staying);
        }
    }
}

/// Launches what the group lacks without `members`, which go once that is healthy. Returns whether it did.
fn replace<'m>(
    group: &mut Group,
    pass: &mut Pass,
    staying: &[Member],
    members: impl IntoIterator<Item = &'m Member>,
    why: ReplaceReason,
    choice: &Choice,
) -> bool {
    if let Some(at) = failures::held_until(pass) {
        pass.plan.remind(at);
        return false;
    }
    let members =
        members.into_iter().filter(|member| why.is_forced() || !group.state.protected.contains(&member.id));
    let members: BTreeMap<_, _> =
        members.take(FLEET_LIMIT as usize).map(|member| (&member.id, member)).collect();
    let mut held = Holdings::of(staying.iter().filter(|member| !members.contains_key(&member.id)));
    let lacking = (group.size() - held.units(group)).max(Units(u32::from(!members.is_empty())));
    orders::spread(group, pass, &mut held, std::slice::from_ref(choice), lacking, Units::ANY);
    group.state.to_replace.extend(members.into_keys().map(|id| (id.clone(), (why, pass.now))));
    !pass.ledger.intents.is_empty()
}

/// Pods may need a member's zone.
fn chooser_like<'a>(group: &Group<'a>, pass: &Pass, pool: &Pool) -> PoolChooser<'a> {
    group.chooser_like(pass, pool, group.spreads() || group.spec.auto_scaler.is_some())
}

/// The first of these members, worth at least `units` if there are enough.
fn worth<'m>(
    group: &Group,
    members: impl IntoIterator<Item = &'m Member>,
    mut units: Units,
) -> Vec<&'m Member> {
    let is_needed = |member: &&Member| {
        let is_needed = units > Units::ZERO;
        units = units - group.units([*member]);
        is_needed
    };
    members
        .into_iter()
        .filter(|member| !group.state.protected.contains(&member.id))
        .take_while(is_needed)
        .collect()
}

fn rebalance(group: &mut Group, pass: &mut Pass, staying: &[Member]) -> bool {
    let heeded = group.spec.strategy.shared.on_rebalance != Some(OnRebalance::Ignore);
    let now = pass.now;
    let is_hinted = |member: &&Member| member.hinted_at.is_some_and(|at| now < at + HINT_STANDS);
    let hinted = staying.iter().filter(|member| heeded && member.phase == Phase::Serving).filter(is_hinted);
    for (pool, members) in by_pool(hinted) {
        pass.plan.remind(now + ASK_AGAIN);
        let chooser = chooser_like(group, pass, pool);
        let moves = members.into_iter().filter_map(|member| Some((member, chooser.rebalance(pass, member)?)));
        let (members, mut choices): (Vec<_>, Vec<_>) = moves.unzip();
        let Some(mut choice) = choices.pop() else { continue };
        // A fleet chooses for itself, and would often go back to the pool at risk.
        if choice.pools.len() > 1 {
            choice.pools.retain(|safer| safer != pool);
        }
        return replace(group, pass, staying, members, ReplaceReason::Hinted, &choice);
    }
    false
}

/// For a share that was raised, or a commitment that has come free.
fn raise_on_demand(group: &mut Group, pass: &mut Pass, staying: &[Member]) -> bool {
    let running = on_demand(staying).map(|member| &member.place.pool).collect_vec();
    let mut spot = staying.iter().filter(|member| member.lifecycle == Lifecycle::Spot).cloned().collect_vec();
    if let Some((choice, count)) =
        launch::paid_launches(group, pass, &group.chooser(pass), &running, group.batch()).first()
    {
        let paid = group.units_in(choice.pools.iter().cycle().take(*count as usize));
        let members = rank::take_lowest(group, pass, &mut spot, Take::AtMost(paid));
        if !members.is_empty() {
            return replace(group, pass, staying, &members, ReplaceReason::Misplaced, choice);
        }
    }
    let short = group.declared_on_demand(group.target()) - group.units(on_demand(staying));
    if short > Units::ZERO && !failures::is_held(pass, PoolRefusals::TryOtherPools) {
        let pools = by_pool(spot.iter()).into_keys();
        let open = pools.filter(|pool| on_demand_for(group, pass, pool).is_ok()).cloned().collect_vec();
        spot.retain(|member| open.is_empty() || open.contains(&member.place.pool));
        let members = rank::take_lowest(group, pass, &mut spot, Take::AtLeast(short.min(group.batch())));
        if members.is_empty() {
            return false;
        }
        match members.iter().try_for_each(|it| on_demand_for(group, pass, &it.place.pool).map(drop)) {
            Ok(()) => {
                let picks = members.iter().map(|it| (it.id.clone(), (ReplaceReason::Misplaced, pass.now)));
                group.state.to_replace.extend(picks);
                let rest = staying.iter().filter(|it| members.iter().all(|member| member.id != it.id));
                launch::fill(group, pass, &rest.cloned().collect_vec());
            }
            Err(wait) => pass.wait(wait.reason, wait.until),
        }
    }
    short > Units::ZERO
}

fn on_demand_for(group: &Group, pass: &Pass, pool: &Pool) -> Result<Choice, Wait> {
    let chooser = group.chooser(pass).within(|other| !group.spreads() || other.zone == pool.zone);
    chooser.on_demand(pass, Purpose::Capacity, ON_DEMAND_SHARE)
}

/// A share that was lowered goes whatever `RevertToSpot` says, since that is about fallbacks.
fn lower_on_demand(group: &mut Group, pass: &mut Pass, staying: &[Member]) -> bool {
    let mut unpaid =
        on_demand(staying).filter(|it| !it.is_fallback()).sorted_by_key(|it| it.launched_at).collect_vec();
    let undeclared = group.units(unpaid.iter().copied()) - group.wanted_on_demand(pass, group.target());
    for paid in paid_pools(pass) {
        unpaid.iter().position(|member| member.place.pool == *paid).map(|index| unpaid.remove(index));
    }
    for (pool, members) in by_pool(unpaid.into_iter()) {
        let weight = group.state.weight(pool);
        let members = worth(group, members, Units(undeclared.0 / weight * weight).min(group.batch()));
        let query = Holdings::of(staying).query(group);
        let chooser = chooser_like(group, pass, pool).spot_within(|pool| query.room_in(pool) > 0);
        if !members.is_empty()
            && let Some(choice) = chooser.spot_only(pass)
        {
            return replace(group, pass, staying, members, ReplaceReason::Misplaced, &choice);
        }
    }
    false
}

/// Moves members from the fullest zone to the emptiest. Under an autoscaler, pods decide the zones.
fn even_out(group: &mut Group, pass: &mut Pass, staying: &[Member]) -> bool {
    if !group.spreads() || group.spec.auto_scaler.as_ref().is_some_and(|scaler| scaler.enabled) {
        return false;
    }
    let members_in = |zone: &str| staying.iter().filter(|it| it.place.pool.zone == zone).collect_vec();
    let zones = group.revision.pins.subnets.iter().map(|subnet| (members_in(&subnet.zone), &subnet.zone));
    let units = |members: &[&Member]| group.units(members.iter().copied());
    let mut zones =
        zones.map(|(members, zone)| (units(&members), members, zone)).sorted_by_key(|it| it.0).collect_vec();
    let Some((size, mut fullest, _)) = zones.pop() else { return false };
    let share_is_exact = group.units(on_demand(staying)) <= group.wanted_on_demand(pass, group.target());
    let is_in_share = |member: &Member| share_is_exact && member.lifecycle == Lifecycle::OnDemand;
    let moves_share = fullest.iter().all(|member| is_in_share(member));
    fullest.retain(|member| is_in_share(member) == moves_share && member.purpose != Purpose::Commitment);

    // A smaller difference could only change sides.
    let largest = Units(group.state.weights.values().copied().max().unwrap_or(1));
    for (own, _, zone) in zones.iter().filter(|(own, ..)| size - *own >= largest + largest) {
        pass.plan.remind(pass.now + ASK_AGAIN);
        let chooser = group.chooser(pass).within(|pool| pool.zone == **zone);
        let choice = if moves_share {
            chooser.on_demand(pass, Purpose::Capacity, ON_DEMAND_SHARE).ok()
        } else {
            chooser.spot_only(pass)
        };
        if let Some(mut choice) = choice {
            choice.reason.insert_str(0, &format!("{zone} has too few members. "));
            let members =
                worth(group, fullest, Units((size - *own).0 / 2 + 1 - largest.0).min(group.batch()));
            return replace(group, pass, staying, members, ReplaceReason::Misplaced, &choice);
        }
    }
    false
}

fn by_pool<'m>(members: impl Iterator<Item = &'m Member>) -> BTreeMap<&'m Pool, Vec<&'m Member>> {
    members.into_group_map_by(|&member| &member.place.pool).into_iter().collect()
}
