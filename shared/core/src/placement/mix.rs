//! What a mix of pools, On-Demand members and spares is expected to cost a group: its bill and its shortfall.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;

use super::forecast::{self, ASSUMED_PRICE_RATIO, PRIOR_LIFE_HOURS, to_hours};
use super::{Market, PlacementQuery, Pool};

/// A pool that has only just had trouble is expected to last this much longer.
const SHORTEST_LIFE_HOURS: f64 = 0.5;
/// A pool may have come and gone unseen since its last trouble, so only this share of that time counts as calm.
const UNSEEN_CALM: f64 = 0.25;

/// One pool in one market.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Supply {
    Spot(Pool),
    OnDemand(Pool),
}

impl Supply {
    pub fn pool(&self) -> &Pool {
        let (Self::Spot(pool) | Self::OnDemand(pool)) = self;
        pool
    }

    pub fn is_spot(&self) -> bool {
        matches!(self, Self::Spot(_))
    }
}

impl fmt::Display for Supply {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", if self.is_spot() { "spot" } else { "on-demand" }, self.pool())
    }
}

/// A group's members of one supply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Held {
    pub count: u32,
    /// How many of them may be given up.
    pub movable: u32,
}

/// What a group tells the policy, beside its [`PlacementQuery`]. Capacity is in the group's units.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupQuery {
    pub target: u32,
    pub most_spares: u32,
    /// The most to launch in one move.
    pub batch: u32,
    /// The most On-Demand capacity to add.
    pub on_demand_room: u32,
    /// A percentage of the target.
    pub max_pool_share: Option<u32>,
    /// Launches go to the emptiest zone, whatever it costs.
    pub evens_zones: bool,
    /// From a launch until the member serves.
    pub boot: TimeDelta,
    /// From a member's loss until its replacement serves.
    pub gap: TimeDelta,
    /// By instance type. One that is absent counts as one unit.
    pub weights: BTreeMap<String, u32>,
    pub held: BTreeMap<Supply, Held>,
}

impl GroupQuery {
    pub fn weight(&self, pool: &Pool) -> u32 {
        self.weights.get(&pool.instance_type).copied().unwrap_or(1).max(1)
    }

    /// How many more Spot instances `max_pool_share` allows in the pool.
    pub fn room_in(&self, pool: &Pool) -> u32 {
        let held = self.held.get(&Supply::Spot(pool.clone())).map_or(0, |held| held.count);
        self.most_in(pool).saturating_sub(held)
    }

    /// The units that it holds beyond `max_pool_share`.
    pub fn over_share(&self) -> u32 {
        let spot = self.held.iter().filter(|(supply, _)| supply.is_spot());
        spot.map(|(it, held)| held.count.saturating_sub(self.most_in(it.pool())) * self.weight(it.pool()))
            .sum()
    }

    /// The percentage of the target that one pool or zone holds at most while another can be had.
    pub(super) fn most_in_one_place(&self) -> u32 {
        self.max_pool_share.unwrap_or(0).clamp(50, 100)
    }

    /// A share is never less than one instance.
    fn most_in(&self, pool: &Pool) -> u32 {
        self.max_pool_share.map_or(u32::MAX, |share| (self.target * share / 100 / self.weight(pool)).max(1))
    }
}

/// One supply, as the group sees it.
pub(super) struct Entry {
    pub supply: Supply,
    pub zone: usize,
    pub weight: u32,
    pub held: Held,
    /// The most instances that it may have.
    pub most: u32,
    pub is_open: bool,
    pub over_cap: bool,
    /// An instance there has just been reclaimed, or its type is not preferred. Lower is better.
    pub tier: (bool, bool),
    /// Of one unit, as a share of the cheapest unit On-Demand.
    price: f64,
    /// How many times an hour all its instances are expected to be lost together.
    hazard: f64,
}

/// The measures of one mix. `bill` and `shortfall` are shares of the target's bill On-Demand.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    pub units: u32,
    pub on_demand: u32,
    /// Units beyond `max_pool_share`.
    pub over_share: u32,
    /// Units beyond half of the target in one pool or one zone.
    pub crowding: u32,
    pub bill: f64,
    pub shortfall: f64,
}

impl Cost {
    pub fn total(&self) -> f64 {
        self.bill + self.shortfall
    }
}

/// A mix is a number of instances for each of the entries.
pub(super) struct Model<'a> {
    pub group: &'a GroupQuery,
    /// The riskiest first.
    pub entries: Vec<Entry>,
    pub zones: usize,
    /// One loss of the whole target, in hours of its bill On-Demand.
    loss_hours: f64,
}

impl<'a> Model<'a> {
    pub fn new(
        market: &Market,
        query: &PlacementQuery,
        group: &'a GroupQuery,
        open: &[Supply],
        now: DateTime<Utc>,
    ) -> Self {
        let supplies = open.iter().chain(group.held.keys()).sorted().dedup().collect_vec();
        let zones = supplies.iter().map(|supply| &supply.pool().zone).sorted().dedup().collect_vec();
        let per_unit = |pool: &Pool, price: f64| price / f64::from(group.weight(pool));
        let listed = |pool: &Pool| Some(per_unit(pool, forecast::likely_on_demand_price(market, pool)?));
        let cheapest =
            supplies.iter().filter_map(|it| listed(it.pool())).min_by(f64::total_cmp).unwrap_or(1.0);
        let oldest = query.running.iter().map(|it| (&it.pool, it.since)).into_grouping_map().min();

        let entry = |supply: &&Supply| {
            let (pool, is_spot) = (supply.pool(), supply.is_spot());
            let full_price = listed(pool).unwrap_or(cheapest);
            let spot_price = market.spot_prices.get(pool).copied().filter(|_| is_spot);
            let assumed = if is_spot { full_price * ASSUMED_PRICE_RATIO } else { full_price };
            let is_preferred = query.preferred_types.contains(&pool.instance_type);
            Entry {
                supply: (*supply).clone(),
                zone: zones.partition_point(|zone| **zone < pool.zone),
                weight: group.weight(pool),
                held: group.held.get(supply).copied().unwrap_or_default(),
                most: if is_spot { group.most_in(pool) } else { u32::MAX },
                is_open: open.contains(supply),
                over_cap: spot_price.zip(query.max_price).is_some_and(|(price, cap)| price > cap),
                tier: (is_spot && forecast::is_shaken(market, pool, now), !is_preferred),
                price: spot_price.map_or(assumed, |price| per_unit(pool, price)) / cheapest,
                hazard: if is_spot { hazard(market, pool, oldest.get(pool).copied(), now) } else { 0.0 },
            }
        };
        // Ties go to the pool that the user listed first.
        let listing = |entry: &Entry| query.pools.iter().position(|pool| pool == entry.supply.pool());
        let entries = supplies.iter().map(entry).sorted_by_cached_key(listing);
        Self {
            group,
            entries: entries.sorted_by(|a, b| b.hazard.total_cmp(&a.hazard)).collect(),
            zones: zones.len(),
            loss_hours: query.downtime_weight * to_hours(group.gap),
        }
    }

    pub fn held(&self) -> Vec<u32> {
        self.entries.iter().map(|entry| entry.held.count).collect()
    }

    pub fn units_by_zone(&self, mix: &[u32]) -> Vec<u32> {
        let mut zones = vec![0; self.zones];
        self.entries.iter().zip(mix).for_each(|(entry, count)| zones[entry.zone] += count * entry.weight);
        zones
    }

    /// A loss is as likely to take one pool alone, as to take with it every riskier pool of its zone, or of all zones.
    pub fn cost(&self, mix: &[u32]) -> Cost {
        let (target, by_zone) = (self.group.target.max(1), self.units_by_zone(mix));
        let units: u32 = by_zone.iter().sum();
        let elsewhere = target * (100 - self.group.most_in_one_place()) / 100;
        let beyond_half = |held: u32| held.saturating_sub(units.max(target) - elsewhere);
        let squared = |lost: u32| {
            (f64::from(lost.saturating_sub(units.saturating_sub(target))) / f64::from(target)).powi(2)
        };

        let mut cost =
            Cost { units, crowding: by_zone.into_iter().map(beyond_half).sum(), ..Cost::default() };
        let (mut riskier_in, mut riskier) = (vec![0; self.zones], 0);
        for (entry, &count) in self.entries.iter().zip(mix).filter(|(_, count)| **count > 0) {
            let held = count * entry.weight;
            cost.bill += entry.price * f64::from(held) / f64::from(target);
            if !entry.supply.is_spot() {
                cost.on_demand += held;
                continue;
            }
            cost.over_share += count.saturating_sub(entry.most) * entry.weight;
            cost.crowding += beyond_half(held);
            let added_to = |others: u32| squared(others + held) - squared(others);
            let harm = (added_to(0) + added_to(riskier_in[entry.zone]) + added_to(riskier)) / 3.0;
            cost.shortfall += self.loss_hours * entry.hazard * harm;
            riskier_in[entry.zone] += held;
            riskier += held;
        }
        cost
    }
}

/// Spells of capacity are mostly short, and one that has lasted tends to last as long again. The group's oldest
/// member in the pool shows how long this one has.
fn hazard(market: &Market, pool: &Pool, oldest: Option<DateTime<Utc>>, now: DateTime<Utc>) -> f64 {
    let trouble = market.last(pool, super::Seen::is_trouble);
    let unseen =
        trouble.map_or(PRIOR_LIFE_HOURS, |at| PRIOR_LIFE_HOURS.min(UNSEEN_CALM * to_hours(now - at)));
    let seen = oldest.map_or(0.0, |since| to_hours(now - since));
    1.0 / (SHORTEST_LIFE_HOURS + seen.max(unseen).max(0.0))
}
