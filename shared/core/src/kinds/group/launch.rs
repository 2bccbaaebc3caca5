//! Launches what a group lacks: first what is paid for, then its On-Demand share, then Spot or its fallback.

use chrono::TimeDelta;
use itertools::Itertools;

use super::context::{Group, paid_pools};
use super::orders::{self, Holdings};
use super::units::Units;
use crate::members;
use crate::members::failures::{self, PoolRefusals};
use crate::members::pools::{Choice, PoolChooser};
use crate::pass::{Pass, Wait};
use crate::placement::{GroupQuery, Pool};
use crate::record::{Member, Purpose};
use crate::spec::Lifecycle;
use crate::{Time, seconds};

/// Warnings for one pool arrive over some seconds. Waiting this long after a fleet gathers them into one.
const GATHERING: TimeDelta = seconds(3);

pub const ON_DEMAND_SHARE: &str = "This is the group's On-Demand share.";

/// Launches whatever `base` and the open intents lack of the group's size.
pub fn fill(group: &mut Group, pass: &mut Pass, base: &[Member]) {
    if let Some(at) = gathers_until(group, pass) {
        return pass.wait("Gathering the next fleet.", at);
    }
    if group.source.is_none() || failures::is_held(pass, PoolRefusals::TryOtherPools) {
        return;
    }
    let mut held = Holdings::of(base);
    members::launch::arriving(pass).for_each(|(market, pool)| held.add(market, pool, 1));
    let chooser = group.chooser(pass).within(|pool| is_useful(group, pool));

    let on_demand = held.on_demand().cloned().collect_vec();
    let room = group.size() - held.units(group);
    for (choice, count) in paid_launches(group, pass, &chooser, &on_demand.iter().collect_vec(), room) {
        orders::order(group, pass, &choice, count);
        choice.pools.iter().for_each(|pool| held.add(Lifecycle::OnDemand, pool, count));
    }

    let share_short = group.declared_on_demand(group.target()) - group.units_in(held.on_demand());
    let share_short = share_short.min(group.size() - held.units(group));
    if share_short > Units::ZERO {
        // The share is launched even where no pending pod can use the one type that it may have.
        let chooser = match &group.spec.service.on_demand_instance_type {
            Some(name) if !group.revision.pools([name]).iter().any(|pool| is_useful(group, pool)) => {
                &group.chooser(pass)
            }
            _ => &chooser,
        };
        match chooser.on_demand(pass, Purpose::Capacity, ON_DEMAND_SHARE) {
            Ok(choice) => orders::spread(group, pass, &mut held, &[choice], share_short, Units::ANY),
            Err(wait) => pass.wait(wait.reason, wait.until),
        }
    }
    let share_short = group.declared_on_demand(group.target()) - group.units_in(held.on_demand());
    let short = group.size() - held.units(group) - share_short;
    if short > Units::ZERO {
        launch_spot(group, pass, &chooser, &mut held, short);
    }
}

fn launch_spot(group: &mut Group, pass: &mut Pass, chooser: &PoolChooser, held: &mut Holdings, short: Units) {
    let (query, room) = (held.query(group), group.fallback_room(pass, held.on_demand()));
    let (fits, has_room) =
        (|pool: &Pool| query.weight(pool) <= room.0, |pool: &Pool| query.room_in(pool) > 0);
    let on_demand_pools = group.revision.pools(group.revision.instance_types_for(Lifecycle::OnDemand));
    let is_shared_out = !chooser.spot_query().pools.iter().all(has_room);
    let chooser =
        chooser.spot_within(has_room).on_demand_within(fits).falling_back(on_demand_pools.iter().any(fits));
    let (mut choices, waits) = by_zone(group, pass, &chooser, &query);
    if choices.is_empty() {
        let strategy = &group.spec.strategy;
        let is_capped = strategy.shared.fallback_to_on_demand && !on_demand_pools.iter().all(fits);
        let limits = [
            strategy.max_pool_share.filter(|_| is_shared_out).map(|share| format!("MaxPoolShare is {share}")),
            strategy.max_on_demand.filter(|_| is_capped).map(|cap| format!("MaxOnDemand is {cap}")),
        ];
        let limits = limits.into_iter().flatten().reduce(|one, other| format!("{one} and {other}"));
        let cause =
            limits.map(|limits| format!("{limits}, so the group stays {short} short. ")).unwrap_or_default();
        return waits.into_iter().for_each(|wait| pass.wait(cause.clone() + &wait.reason, wait.until));
    }
    choices.extend(group.on_demand_for_safety(pass, &chooser));
    orders::spread(group, pass, held, &choices, short, room);
}

/// With even zones, one that has no Spot falls back although others have some.
fn by_zone(
    group: &Group,
    pass: &mut Pass,
    chooser: &PoolChooser,
    query: &GroupQuery,
) -> (Vec<Choice>, Vec<Wait>) {
    let zones =
        group.revision.pins.subnets.iter().map(|subnet| query.evens_zones.then_some(&subnet.zone)).dedup();
    let choose = |zone: Option<&String>| {
        chooser.within(|pool| zone.is_none_or(|zone| *zone == pool.zone)).spot_first(pass)
    };
    zones.map(choose).partition_result()
}

/// What a refused fleet left short is asked for again at once.
fn gathers_until(group: &Group, pass: &Pass) -> Option<Time> {
    let ordered_at = group.state.last_order?.at;
    let refused = pass.ledger.launch_failures.as_ref().is_some_and(|failures| failures.at >= ordered_at);
    Some(ordered_at + GATHERING).filter(|at| pass.now < *at && !refused)
}

fn is_useful(group: &Group, pool: &Pool) -> bool {
    group.useful_pools.as_ref().is_none_or(|useful| useful.contains(pool))
}

/// Launches worth about `room` that commitments would pay for, beside the On-Demand members in `running`.
pub fn paid_launches(
    group: &Group,
    pass: &Pass,
    chooser: &PoolChooser,
    running: &[&Pool],
    room: Units,
) -> Vec<(Choice, u32)> {
    let wanted = group.wanted_on_demand(pass, group.target()) - group.units_in(running.iter().copied());
    let mut room = room.min(wanted);
    let mut launches = Vec::new();
    for (paid, pool) in paid_pools(pass).iter().sorted().dedup_with_count() {
        let (unused, weight) = (
            paid.saturating_sub(running.iter().filter(|used| **used == pool).count()),
            group.state.weight(pool),
        );
        let count = (unused as u32).min(room.0.div_ceil(weight));
        if let Some(choice) = chooser.committed(pass, std::slice::from_ref(pool)).filter(|_| count > 0) {
            launches.push((choice, count));
            room = room - Units(count * weight);
        }
    }
    launches
}
