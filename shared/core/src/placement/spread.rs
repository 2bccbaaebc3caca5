//! Where a group's missing capacity goes.

use chrono::{DateTime, Utc};
use itertools::Itertools;

use super::mix::{Cost, Entry, Model};
use super::{Advice, GroupQuery, Market, PlacementQuery, Supply};

/// Each pool takes a fleet, and a recovery must not wait for dozens.
const POOLS_PER_ZONE: usize = 2;
/// Each step places this fraction of what is still missing, so that thousands take about a hundred steps.
const STEPS: u32 = 16;

/// Numbers of instances.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MixChange {
    pub launch: Vec<(Supply, u32)>,
    pub release: Vec<(Supply, u32)>,
}

/// Places `units` among the open supplies, or as many as they have room for. It overshoots by less than one instance.
pub fn spread(
    market: &Market,
    query: &PlacementQuery,
    group: &GroupQuery,
    open: &[Supply],
    units: u32,
    now: DateTime<Utc>,
) -> Advice<MixChange> {
    let model = Model::new(market, query, group, open, now);
    advice(&model, &filled(&model, &model.held(), units, group.on_demand_room))
}

/// The mix `from`, with `units` more.
pub(super) fn filled(model: &Model, from: &[u32], units: u32, on_demand_room: u32) -> Vec<u32> {
    let (mut mix, before) = (from.to_vec(), model.cost(from));
    let wanted = before.units + units;
    let mut cost = before;
    while cost.units < wanted {
        let room = on_demand_room - (cost.on_demand - before.on_demand);
        let Some(next) = next_launch(model, &mix, cost, wanted - cost.units, room) else { break };
        mix[next.index] += next.count;
        cost = next.cost;
    }
    // A large last instance can make earlier small ones needless.
    for ((entry, count), before) in model.entries.iter().zip(&mut mix).zip(from) {
        let needless = (cost.units.saturating_sub(wanted) / entry.weight).min(*count - before);
        *count -= needless;
        cost.units -= needless * entry.weight;
    }
    mix
}

pub(super) struct Addition<'a> {
    pub index: usize,
    pub entry: &'a Entry,
    count: u32,
    cost: Cost,
    /// What it adds to the cost, for each unit that is of use.
    marginal: f64,
}

impl<'a> Addition<'a> {
    pub fn of(model: &'a Model, mix: &[u32], before: Cost, index: usize, count: u32, useful: u32) -> Self {
        let (entry, mut mix) = (&model.entries[index], mix.to_vec());
        mix[index] += count;
        let cost = model.cost(&mix);
        let marginal = (cost.total() - before.total()) / f64::from(useful.min(count * entry.weight));
        Self { index, entry, count, cost, marginal }
    }

    /// Among additions in one market.
    pub fn order(&self, other: &Self) -> std::cmp::Ordering {
        let tier = |it: &Self| (it.entry.over_cap, it.cost.crowding, it.entry.tier);
        tier(self).cmp(&tier(other)).then_with(|| by_cost(self.marginal, other.marginal))
    }
}

/// Sums in another order differ in their last digits, which must not break a tie.
pub(super) fn by_cost(own: f64, other: f64) -> std::cmp::Ordering {
    if (own - other).abs() < 1e-12 { std::cmp::Ordering::Equal } else { own.total_cmp(&other) }
}

/// The best Spot pool, unless On-Demand costs less once the risk is counted.
fn next_launch<'a>(
    model: &'a Model,
    mix: &[u32],
    cost: Cost,
    missing: u32,
    room: u32,
) -> Option<Addition<'a>> {
    let entries = || model.entries.iter().zip(mix).enumerate();
    let chosen = entries()
        .filter(|(_, (it, count))| it.supply.is_spot() && it.held.count < **count && **count < it.most);
    let chosen = chosen.counts_by(|(_, (entry, _))| entry.zone);
    let additions = entries().filter_map(|(index, (entry, &count))| {
        let is_one_too_many = count == entry.held.count && chosen.get(&entry.zone) >= Some(&POOLS_PER_ZONE);
        let room = match entry.supply {
            _ if !entry.is_open => 0,
            Supply::Spot(_) if is_one_too_many => 0,
            Supply::Spot(_) => entry.most.saturating_sub(count),
            Supply::OnDemand(_) => room / entry.weight,
        };
        let count = (missing / STEPS / entry.weight).max(1).min(room);
        (count > 0).then(|| Addition::of(model, mix, cost, index, count, missing))
    });
    let by_zone = model.units_by_zone(mix);
    let fullness = |it: &Addition| by_zone[it.entry.zone];
    let additions = additions.min_set_by_key(|it| model.group.evens_zones.then(|| fullness(it)));
    let (spot, on_demand): (Vec<_>, Vec<_>) = additions.into_iter().partition(|it| it.entry.supply.is_spot());
    let best = |all: Vec<Addition<'a>>| {
        all.into_iter().min_by(|a, b| a.order(b).then(fullness(a).cmp(&fullness(b))))
    };
    best(spot).into_iter().chain(best(on_demand)).min_by(|a, b| by_cost(a.marginal, b.marginal))
}

pub(super) fn advice(model: &Model, mix: &[u32]) -> Advice<MixChange> {
    let counts = |count: fn(u32, u32) -> u32| {
        let all = model
            .entries
            .iter()
            .zip(mix)
            .map(|(it, wanted)| (it.supply.clone(), count(it.held.count, *wanted)));
        all.filter(|(_, count)| *count > 0).collect_vec()
    };
    let choice = MixChange {
        launch: counts(|held, wanted| wanted.saturating_sub(held)),
        release: counts(|held, wanted| held.saturating_sub(wanted)),
    };
    let members =
        crate::listed(counts(|_, wanted| wanted).iter().map(|(supply, count)| format!("{count} {supply}")));
    let Cost { bill, shortfall, .. } = model.cost(mix);
    let reason = format!(
        "With {members}, the bill is {:.1}% of On-Demand, and the expected shortfall is worth {:.1}%.",
        bill * 100.0,
        shortfall * 100.0
    );
    Advice { choice, reason }
}
