//! Turns the placement policy's counts for each pool into fleets.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::context::{Group, LaunchSource};
use super::units::Units;
use crate::cloud::{Allocation, LaunchMethod, Network, Purchase};
use crate::members;
use crate::members::failures::{self, PoolRefusals};
use crate::members::launch::NewLaunch;
use crate::members::pools::Choice;
use crate::pass::Pass;
use crate::placement::{self, Advice, GroupQuery, Held, MixChange, Pool, Supply};
use crate::record::{LastOrder, Member};
use crate::seconds;
use crate::spec::{Lifecycle, Orientation};

/// EC2 answers an instant fleet only when it is done, and a larger one could outlast the step.
pub const FLEET_LIMIT: u32 = 250;
/// Two pools in each of six zones, and some On-Demand. Each open intent holds its whole order in the record.
const OPEN_INTENTS: usize = 16;
/// A warned member serves for this long, unless its pods need the time to move.
const SERVES_AFTER_WARNING: chrono::TimeDelta = seconds(90);
/// Warnings are best effort, so a replacement is never counted on to be in time.
const SHORTEST_GAP: chrono::TimeDelta = seconds(20);

pub fn supply(market: Lifecycle, pool: &Pool) -> Supply {
    match market {
        Lifecycle::Spot => Supply::Spot(pool.clone()),
        Lifecycle::OnDemand => Supply::OnDemand(pool.clone()),
    }
}

fn market_of(supply: &Supply) -> Lifecycle {
    if supply.is_spot() { Lifecycle::Spot } else { Lifecycle::OnDemand }
}

/// The instances that a group has or has ordered, counted by supply.
pub struct Holdings(BTreeMap<Supply, Held>);

impl Holdings {
    pub fn of<'m>(members: impl IntoIterator<Item = &'m Member>) -> Self {
        let mut held = Self(BTreeMap::new());
        members.into_iter().for_each(|member| held.add(member.lifecycle, &member.place.pool, 1));
        held
    }

    pub fn add(&mut self, market: Lifecycle, pool: &Pool, count: u32) {
        self.0.entry(supply(market, pool)).or_default().count += count;
    }

    pub fn allow_to_move(&mut self, member: &Member) {
        self.0.entry(supply(member.lifecycle, &member.place.pool)).and_modify(|held| held.movable += 1);
    }

    /// One entry for each On-Demand instance.
    pub fn on_demand(&self) -> impl Iterator<Item = &Pool> {
        let on_demand = self.0.iter().filter(|(supply, _)| !supply.is_spot());
        on_demand.flat_map(|(supply, held)| std::iter::repeat_n(supply.pool(), held.count as usize))
    }

    pub fn units(&self, group: &Group) -> Units {
        Units(self.0.iter().map(|(supply, held)| held.count * group.state.weight(supply.pool())).sum())
    }

    /// With no room for spares or for more On-Demand.
    pub fn query(&self, group: &Group) -> GroupQuery {
        let (boot, runs_pods) = (group.state.boot(), group.spec.auto_scaler.is_some());
        GroupQuery {
            target: group.target().0,
            most_spares: 0,
            batch: group.batch().0,
            on_demand_room: 0,
            max_pool_share: group.spec.strategy.max_pool_share,
            evens_zones: group.spreads(),
            boot,
            gap: if runs_pods { boot } else { boot - SERVES_AFTER_WARNING }.max(SHORTEST_GAP),
            weights: group.state.weights.clone(),
            held: self.0.clone(),
        }
    }
}

pub fn supplies(choices: &[Choice]) -> Vec<Supply> {
    choices.iter().flat_map(|choice| choice.pools.iter().map(|pool| supply(choice.lifecycle, pool))).collect()
}

/// Orders `units` from these choices, with at most `on_demand_room` of them On-Demand, and adds them to `held`.
pub fn spread(
    group: &mut Group,
    pass: &mut Pass,
    held: &mut Holdings,
    choices: &[Choice],
    units: Units,
    on_demand_room: Units,
) {
    let (chooser, query) =
        (group.chooser(pass), GroupQuery { on_demand_room: on_demand_room.0, ..held.query(group) });
    let Advice { choice: MixChange { launch, .. }, reason } =
        placement::spread(&pass.market, chooser.spot_query(), &query, &supplies(choices), units.0, pass.now);
    let sound = placement::shortlist(&pass.market, chooser.spot_query(), spot_pools(choices), pass.now);
    // After a refusal the group needs capacity more than it needs it spread.
    let was_refused = pass.ledger.launch_failures.as_ref().is_some_and(|it| pass.now < it.at + seconds(60));
    let is_alone = query.held.is_empty() && launch.iter().map(|(_, count)| count).sum::<u32>() == 1;

    let mut fleets = launch.iter().map(|(supply, _)| vec![supply.pool().clone()]).collect_vec();
    for other in supplies(choices)
        .iter()
        .unique_by(|it| (it.is_spot(), it.pool()))
        .filter(|it| launch.iter().all(|(planned, _)| planned != *it))
    {
        let (pool, is_spot) = (other.pool(), other.is_spot());
        let suits = |(planned, count): &(Supply, u32)| {
            let (own, is_near) = (planned.pool(), planned.pool().zone == pool.zone);
            let is_alike = planned.is_spot() == is_spot
                && query.weight(own) == query.weight(pool)
                && group.revision.takes_other_image(&own.instance_type)
                    == group.revision.takes_other_image(&pool.instance_type);
            let keeps_spread = (is_near || is_alone)
                && (!is_spot || sound.contains(pool) && !query.held.contains_key(other));
            is_alike
                && (!is_spot || query.room_in(pool) >= *count)
                && (keeps_spread || was_refused && (is_near || !query.evens_zones))
        };
        let takers = launch.iter().zip(&mut fleets).filter(|(planned, _)| suits(planned));
        if let Some((_, pools)) =
            takers.min_by_key(|((planned, _), pools)| (planned.pool().zone != pool.zone, pools.len()))
        {
            pools.push(pool.clone());
        }
    }
    for ((supply, count), pools) in launch.iter().zip(fleets) {
        let Some(choice) = choice_of(choices, supply) else { continue };
        let others = match pools.len() - 1 {
            0 => String::new(),
            others => format!(" EC2 may take one of {others} like pools in place of {}.", supply.pool()),
        };
        let reason = format!("{} {reason}{others}", choice.reason);
        order(group, pass, &Choice { pools, reason, ..choice.clone() }, *count);
        held.add(market_of(supply), supply.pool(), *count);
    }
}

fn spot_pools(choices: &[Choice]) -> Vec<Pool> {
    choices
        .iter()
        .filter(|choice| choice.lifecycle == Lifecycle::Spot)
        .flat_map(|choice| choice.pools.clone())
        .collect()
}

/// The first that offers it.
pub fn choice_of<'c>(choices: &'c [Choice], supply: &Supply) -> Option<&'c Choice> {
    choices
        .iter()
        .find(|choice| choice.lifecycle == market_of(supply) && choice.pools.contains(supply.pool()))
}

/// What does not fit in the open intents is left for a later pass.
pub fn order(group: &mut Group, pass: &mut Pass, choice: &Choice, count: u32) {
    let Some(method) = method(group, pass, choice) else { return };
    let (lifecycle, target) = (choice.lifecycle, group.target());
    let why = choice.cause().map(|cause| format!(", because {cause}")).unwrap_or_default();
    let Some((pool, others)) = choice.pools.split_first() else { return };
    let pools = if others.is_empty() { pool.to_string() } else { format!("{pool}, or a like pool,") };
    let sizes = (0..count).step_by(FLEET_LIMIT as usize).map(|ordered| FLEET_LIMIT.min(count - ordered));
    for size in sizes.take(OPEN_INTENTS.saturating_sub(pass.ledger.intents.len())) {
        let launch = NewLaunch {
            count: size,
            purchase: Purchase::of(lifecycle, group.spec.strategy.shared.max_price),
            method: method.clone(),
            purpose: choice.purpose,
            reason: format!("Launching {size} {lifecycle} {pools} for a target of {target}{why}."),
            detail: Some(choice.reason.clone()),
        };
        members::launch::open(pass, group.revision, launch);
        group.state.last_order = Some(LastOrder { at: pass.now, target: target.0 });
    }
}

fn method(group: &Group, pass: &Pass, choice: &Choice) -> Option<LaunchMethod> {
    let places = choice.pools.iter().filter_map(|pool| group.revision.place(pool)).collect_vec();
    let place = failures::in_turn(pass, &places, PoolRefusals::TryOtherPools)?.clone();
    let name = place.pool.instance_type.as_str();
    Some(match group.source.clone()? {
        LaunchSource::Fleet { template, for_other_image } => {
            let template = if group.revision.takes_other_image(name) { for_other_image? } else { template };
            LaunchMethod::Fleet { allocation: allocation(group, choice.lifecycle), places, template }
        }
        LaunchSource::UsersTemplate => {
            let machine = Box::new(group.revision.for_type(name).machine(Some(name)));
            LaunchMethod::Direct { place, network: Network::ANY, machine }
        }
    })
}

fn allocation(group: &Group, lifecycle: Lifecycle) -> Allocation {
    let prefers = !group.spec.service.preferred_instance_types.is_empty();
    match group.spec.strategy.shared.orientation {
        _ if prefers || lifecycle == Lifecycle::OnDemand => Allocation::Prioritized,
        Orientation::Cost => Allocation::LowestPrice,
        Orientation::Availability => Allocation::Capacity,
        Orientation::Balanced | Orientation::EqualDistribution => Allocation::PriceAndCapacity,
    }
}
