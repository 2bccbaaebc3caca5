//! Whether a full group should move members, return to Spot, or take or give up spares.

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;

use super::forecast::{SHAKEN_FOR, forecast_pools, to_hours};
use super::launch::REFUSAL_STANDS;
use super::mix::{Cost, Model};
use super::spread::{Addition, advice, by_cost, filled};
use super::storm::Storm;
use super::{Advice, GroupQuery, Market, MixChange, PlacementQuery, Pool, Supply};

/// Enough for a batch of the whole target. What is left waits for the next change.
const STEPS_OF_EACH_SIZE: usize = 32;
/// EC2 bills an instance for at least this long, however fast it boots.
const SHORTEST_BILL: TimeDelta = TimeDelta::seconds(60);

/// The Spot pools that a full group may move to now, and when the next other one opens.
///
/// A group that pays for On-Demand asks a pool again after a minute. Any other can wait longer.
pub fn pools_to_move_to(
    market: &Market,
    query: &PlacementQuery,
    is_returning: bool,
    now: DateTime<Utc>,
) -> (Vec<Pool>, Option<DateTime<Utc>>) {
    let wait: TimeDelta = if is_returning { REFUSAL_STANDS } else { SHAKEN_FOR };
    let forecasts = forecast_pools(market, query, None, now);
    let storm = Storm::over(market, query, &forecasts, now);
    let opens_at = |pool: &Pool| {
        let trouble = market.last(pool, |seen| seen.is_trouble() || seen.refuses(query.max_price));
        let held_off = storm.as_ref().filter(|storm| !storm.spares(query, pool, now));
        trouble.map(|at| at + wait).max(held_off.map(|storm| storm.ends)).filter(|at| now < *at)
    };
    let (open, later): (Vec<_>, Vec<_>) = (forecasts.iter().filter(|forecast| !forecast.over_cap))
        .map(|forecast| opens_at(forecast.pool).map_or_else(|| Ok(forecast.pool.clone()), Err))
        .partition_result();
    (open, later.into_iter().min())
}

/// A change of at most one batch that leaves the group at its target or above, if any is worth making.
pub fn adjust(
    market: &Market,
    query: &PlacementQuery,
    group: &GroupQuery,
    open: &[Supply],
    now: DateTime<Utc>,
) -> Option<Advice<MixChange>> {
    let model = Model::new(market, query, group, open, now);
    let held = model.held();
    let mut mix = Mix::new(&model, held.clone());
    // A large group takes large steps first.
    for size in
        std::iter::successors(Some((group.target / 16).max(1)), |size| (*size > 1).then(|| (size / 4).max(1)))
    {
        let steps = std::iter::successors(Some(mix.clone()), |mix| step(&model, mix, size));
        mix = steps.take(STEPS_OF_EACH_SIZE).last().unwrap_or(mix);
    }
    (mix.counts != held).then(|| advice(&model, &mix.counts))
}

/// Whether the group is beyond its pool share, or has over half in one pool or zone while it may use another.
pub fn is_crowded(market: &Market, query: &PlacementQuery, group: &GroupQuery, now: DateTime<Utc>) -> bool {
    let model = Model::new(market, query, group, &[], now);
    let cost = model.cost(&model.held());
    let several = query.pools.len() > 1 && query.pools.iter().any(|pool| group.weight(pool) < group.target);
    let is_one_zone = query.pools.iter().map(|pool| &pool.zone).all_equal();
    let in_zone = if is_one_zone { group.target * (100 - group.most_in_one_place()) / 100 } else { 0 };
    cost.over_share > 0 || several && cost.crowding > in_zone
}

#[derive(Clone)]
struct Mix {
    counts: Vec<u32>,
    cost: Cost,
}

impl Mix {
    fn new(model: &Model, counts: Vec<u32>) -> Self {
        Self { cost: model.cost(&counts), counts }
    }

    /// The units that it takes to get here from what is held.
    fn launched(&self, model: &Model, counted: impl Fn(&Supply) -> bool) -> u32 {
        let entries = model.entries.iter().zip(&self.counts).filter(|(entry, _)| counted(&entry.supply));
        entries.map(|(entry, count)| count.saturating_sub(entry.held.count) * entry.weight).sum()
    }

    fn lacks_some_of(&self, other: &Self) -> bool {
        self.counts.iter().zip(&other.counts).any(|(own, other)| own < other)
    }

    /// Gives up instances while that costs less, or while it has more than `most` units. What has grown since `from` loses none.
    fn trimmed(mut self, model: &Model, size: u32, most: u32, from: Option<&Self>) -> Self {
        loop {
            let spare = self.cost.units.saturating_sub(model.group.target);
            let smaller = model.entries.iter().enumerate().filter_map(|(index, entry)| {
                let movable = self.counts[index] - (entry.held.count - entry.held.movable);
                let count = (size / entry.weight).max(1).min(movable).min(spare / entry.weight);
                (count > 0 && from.is_none_or(|from| self.counts[index] <= from.counts[index])).then(|| {
                    let mut counts = self.counts.clone();
                    counts[index] -= count;
                    Self::new(model, counts)
                })
            });
            let better = smaller.filter(|it| self.cost.units > most || it.cost.total() < self.cost.total());
            match better.min_by(|a, b| self.order_smaller(a, b)) {
                Some(next) => self = next,
                None => return self,
            }
        }
    }

    /// With one instance of this entry replaced by smaller ones on Spot, which need not share a pool.
    fn with_smaller(&self, model: &Model, index: usize) -> Option<Self> {
        let (entry, target, mut counts) = (&model.entries[index], model.group.target, self.counts.clone());
        let has_smaller = || model.entries.iter().any(|it| it.is_open && it.weight < entry.weight);
        if counts[index] == entry.held.count - entry.held.movable || !has_smaller() {
            return None;
        }
        counts[index] -= 1;
        let missing = (target + entry.weight).saturating_sub(self.cost.units);
        Some(Self::new(model, filled(model, &counts, missing, 0))).filter(|it| it.cost.units >= target)
    }

    /// Savings are compared by the unit, or one large Spot instance would go before any small On-Demand one.
    fn order_smaller(&self, one: &Self, other: &Self) -> std::cmp::Ordering {
        let limits = |it: &Self| (it.cost.over_share, it.cost.crowding);
        let change =
            |it: &Self| (it.cost.total() - self.cost.total()) / f64::from(self.cost.units - it.cost.units);
        limits(one).cmp(&limits(other)).then_with(|| by_cost(change(one), change(other)))
    }
}

/// Adds about `size` units to one supply, or to none, and gives up what is then better gone.
fn step(model: &Model, from: &Mix, size: u32) -> Option<Mix> {
    let group = model.group;
    let most = group.target + group.most_spares;
    let may_grow = |index: &usize| {
        let (entry, count) = (&model.entries[*index], from.counts[*index]);
        entry.is_open && (entry.held.count..entry.most).contains(&count)
    };
    let additions = (0..model.entries.len()).filter(may_grow);
    let additions = additions.map(|index| Addition::of(model, &from.counts, from.cost, index, 1, u32::MAX));
    let best = additions
        .into_grouping_map_by(|it| (it.entry.zone, it.entry.supply.is_spot()))
        .min_by(|_, a, b| a.order(b));
    let movable = model.entries.iter().filter(|entry| entry.held.movable > 0);
    let largest = movable.map(|entry| entry.weight).max().unwrap_or(1);

    let ends = |counts| {
        let grown = Mix::new(model, counts);
        [most, from.cost.units.min(most)].map(|most| {
            grown.clone().trimmed(model, size, most, Some(from)).trimmed(model, 1, u32::MAX, None)
        })
    };
    let (mut to_spot, mut to_on_demand) = (Vec::new(), Vec::new());
    for Addition { index, entry, .. } in best.into_values().sorted_by_key(|it| it.index) {
        let mut counts = from.counts.clone();
        counts[index] = (counts[index] + size.max(largest).div_ceil(entry.weight)).min(entry.most);
        if entry.supply.is_spot() { to_spot.extend(ends(counts)) } else { to_on_demand.extend(ends(counts)) }
    }
    to_spot.extend((0..model.entries.len()).filter_map(|index| from.with_smaller(model, index)));
    let is_allowed = |to: &Mix| {
        let is_smallest = size == 1 && from.launched(model, |_| true) == 0;
        (is_smallest || to.launched(model, |_| true) <= group.batch)
            && to.launched(model, |supply| !supply.is_spot()) <= group.on_demand_room
            && (to.cost.units <= most || to.lacks_some_of(from))
    };
    // Only the least crowded launches compete, or a return to Spot and a move to another zone could undo each other.
    let least_crowded =
        |all: Vec<Mix>| all.into_iter().filter(is_allowed).min_set_by_key(|it| it.cost.crowding);
    let trimmed = from.clone().trimmed(model, size, most, None);
    let options = itertools::chain!([trimmed], least_crowded(to_spot), least_crowded(to_on_demand));
    options.filter(|to| is_worthwhile(model, from, to)).min_by(|a, b| {
        a.cost.over_share.cmp(&b.cost.over_share).then_with(|| by_cost(a.cost.total(), b.cost.total()))
    })
}

fn is_worthwhile(model: &Model, from: &Mix, to: &Mix) -> bool {
    let (old, new, group) = (from.cost, to.cost, model.group);
    let launched = f64::from(to.launched(model, |_| true)) - f64::from(from.launched(model, |_| true));
    if new.over_share != old.over_share {
        return new.over_share < old.over_share;
    }
    if new.crowding < old.crowding && new.on_demand <= old.on_demand && to.lacks_some_of(from) {
        return true;
    }
    let mut gain = old.total() - new.total();
    // A lower price alone moves only an On-Demand member to Spot, since EC2 may have passed that pool over for a reason.
    if launched > 0.0 && new.on_demand >= old.on_demand {
        gain = gain.min(old.shortfall - new.shortfall);
    }
    // Within an hour, a launch must win back its boot at the On-Demand price.
    let pays = gain
        > launched.max(0.0) * to_hours(group.boot.max(SHORTEST_BILL)) / f64::from(group.target.max(1)) + 1e-9;
    let sheds_excess =
        old.units > group.target + group.most_spares && new.units < old.units && launched <= 0.0;
    sheds_excess || pays && (new.crowding <= old.crowding || new.on_demand < old.on_demand)
}
