//! Who has claimed what.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::plans::{Draws, Headroom};
use super::reserved::Idle;
use super::{Account, Claim, Usage, Want};
use crate::placement::{Market, Pool};

const REVIEW_EVERY: TimeDelta = TimeDelta::minutes(15);
/// A claim that is not renewed for this long is dropped, so that a lost resource holds nothing for ever.
const LAPSES_AFTER: TimeDelta = TimeDelta::hours(3);
/// Longer than Cost Explorer's figures lag.
const DRAWS_KEPT: TimeDelta = TimeDelta::days(7);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Claims {
    holdings: BTreeMap<String, Holding>,
    /// What all claims together drew from Savings Plans on each recent day, up to `accrued_to`.
    drawn: BTreeMap<NaiveDate, Draws>,
    accrued_to: DateTime<Utc>,
    /// The plans have been full on a day when claims drew on them, so something else uses them too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    shares_plans: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Holding {
    platform: String,
    tenancy: String,
    /// How many instances of each pool are covered by reservations, and how many by plans.
    reserved: BTreeMap<Pool, usize>,
    planned: BTreeMap<Pool, usize>,
    /// Per hour.
    draws: Draws,
    on_demand_anyway: usize,
    renewed: DateTime<Utc>,
}

impl Holding {
    fn usage(&self, pool: &Pool) -> Usage {
        Usage { pool: pool.clone(), platform: self.platform.clone(), tenancy: self.tenancy.clone() }
    }

    fn pools(&self) -> Vec<Pool> {
        each(&self.reserved).chain(each(&self.planned)).cloned().collect()
    }

    /// What the holder uses of the reservations: its claim, launched or not, and the rest of its fixed share.
    /// Its other On-Demand instances are on their way back to Spot.
    fn footprint<'a>(&self, running: impl Iterator<Item = &'a Usage>) -> Vec<Usage> {
        let mut claimed = self.pools();
        let rest = self.on_demand_anyway.saturating_sub(claimed.len());
        let unclaimed = running.filter(|usage| !remove_one(&mut claimed, &usage.pool)).take(rest).cloned();
        each(&self.reserved).map(|pool| self.usage(pool)).chain(unclaimed).collect()
    }
}

impl Claims {
    /// Replaces the resource's claim with what it can have now. `market` gives the On-Demand prices.
    pub fn claim(&mut self, want: &Want, account: &Account, market: &Market, now: DateTime<Utc>) -> Claim {
        let before = self.release(&want.resource, now);
        let mut idle = self.idle(want, account, now);
        let mut headroom = self.headroom(account, now);
        let mut holding = Holding {
            platform: want.platform.clone(),
            tenancy: want.tenancy.clone(),
            reserved: BTreeMap::new(),
            planned: BTreeMap::new(),
            draws: Draws::new(),
            on_demand_anyway: want.on_demand_anyway,
            renewed: now,
        };

        // Instances that run come first, then launches already promised, then new ones.
        let mut promised = before;
        want.running.iter().for_each(|pool| _ = remove_one(&mut promised, pool));
        promised.retain(|pool| want.pools.contains(pool));
        let mut standing = [want.running.clone(), promised].concat();
        let mut pools = Vec::new();

        // Reservations before plans, as on the bill.
        while want.reserved_instances
            && pools.len() < want.up_to
            && let Some((pool, usage)) = pick(&mut standing, want, &pools, |pool| {
                Some(holding.usage(pool)).filter(|it| idle.covers(it))
            })
        {
            idle.take(&usage);
            *holding.reserved.entry(pool.clone()).or_default() += 1;
            pools.push(pool);
        }
        let reserved = pools.len();
        while want.savings_plans
            && pools.len() < want.up_to
            && let Some((pool, (scope, price))) = pick(&mut standing, want, &pools, |pool| {
                let price = *market.on_demand_prices.get(&pool.instance_type)?;
                Some((headroom.scope_for(pool, price)?, price))
            })
        {
            headroom.take(&scope, price);
            *holding.draws.entry(scope).or_default() += price;
            *holding.planned.entry(pool.clone()).or_default() += 1;
            pools.push(pool);
        }
        self.holdings.insert(want.resource.clone(), holding);

        let plan_ends = account.plan_usage.iter().flat_map(|usage| &usage.plans).filter_map(|plan| plan.ends);
        let ends = account.reservations.iter().map(|reservation| reservation.ends).chain(plan_ends);
        Claim {
            review_at: ends.filter(|end| now < *end).fold(now + REVIEW_EVERY, DateTime::min),
            reason: format!(
                "Of {} wanted, idle Reserved Instances pay for {reserved} and unused Savings Plans for {}.",
                want.up_to,
                pools.len() - reserved,
            ),
            pools,
        }
    }

    /// The resource's claim as it stands, for when it cannot be reviewed.
    pub fn standing(&self, resource: &str, now: DateTime<Utc>) -> Claim {
        let holding = self.holdings.get(resource).filter(|holding| now < holding.renewed + LAPSES_AFTER);
        let pools = holding.map(Holding::pools).unwrap_or_default();
        let reason = format!("The claim for {} could not be reviewed, so it stands.", pools.len());
        Claim { pools, review_at: now + REVIEW_EVERY, reason }
    }

    pub fn has(&self, resource: &str) -> bool {
        self.holdings.contains_key(resource)
    }

    /// Gives back the resource's claim, and returns what it was.
    pub fn release(&mut self, resource: &str, now: DateTime<Utc>) -> Vec<Pool> {
        self.accrue(now);
        self.holdings.retain(|_, holding| now < holding.renewed + LAPSES_AFTER);
        self.holdings.remove(resource).map(|holding| holding.pools()).unwrap_or_default()
    }

    fn idle(&self, want: &Want, account: &Account, now: DateTime<Utc>) -> Idle {
        let mut idle = Idle::new(&account.reservations, now);
        let by_owner =
            account.instances.iter().map(|(usage, owner)| (owner.as_ref(), usage)).into_group_map();
        for (owner, running) in &by_owner {
            if !owner.is_some_and(|owner| *owner == want.resource || self.has(owner)) {
                running.iter().for_each(|usage| _ = idle.take(usage));
            }
        }
        for (holder, holding) in &self.holdings {
            let running = by_owner.get(&Some(holder)).into_iter().flatten().copied();
            holding.footprint(running).iter().for_each(|usage| _ = idle.take(usage));
        }
        idle
    }

    fn headroom(&mut self, account: &Account, now: DateTime<Utc>) -> Headroom {
        let usage = account.plan_usage.as_ref();
        let mut ours = usage.and_then(|usage| self.drawn.get(&usage.day)).cloned().unwrap_or_default();
        let plans = usage.map_or(&[][..], |usage| &usage.plans);
        let is_full = plans.iter().all(|plan| plan.spare() < 0.0);
        self.shares_plans |= is_full && !ours.is_empty();
        // A claim that was released since the measured day stays released. Otherwise claims would alternate from day to day.
        let since =
            usage.filter(|_| self.shares_plans && !is_full).into_iter().flat_map(|it| it.day.iter_days());
        for day in since.take_while(|day| *day < now.date_naive()) {
            let drawn =
                |scope| self.drawn.get(&day).and_then(|draws| draws.get(scope)).copied().unwrap_or_default();
            ours.iter_mut().for_each(|(scope, dollars)| *dollars = dollars.min(drawn(scope)));
        }
        let mut headroom = Headroom::new(plans, &ours, self.shares_plans, now);
        for (scope, price) in self.holdings.values().flat_map(|holding| &holding.draws) {
            headroom.take(scope, *price);
        }
        headroom
    }

    fn accrue(&mut self, now: DateTime<Utc>) {
        let oldest = now - DRAWS_KEPT;
        let mut start = self.accrued_to.max(oldest);
        while start < now {
            let day = start.date_naive();
            let end = now.min(day.and_time(NaiveTime::MIN).and_utc() + TimeDelta::days(1));
            for holding in self.holdings.values() {
                let hours =
                    (end.min(holding.renewed + LAPSES_AFTER) - start).as_seconds_f64().max(0.0) / 3600.0;
                for (scope, price) in &holding.draws {
                    *self.drawn.entry(day).or_default().entry(scope.clone()).or_default() += price * hours;
                }
            }
            start = end;
        }
        self.accrued_to = start;
        self.drawn.retain(|day, _| *day >= oldest.date_naive());
    }
}

/// The next pool that `cover` accepts: a standing one, else the best candidate in the least used zone.
fn pick<Cover>(
    standing: &mut Vec<Pool>,
    want: &Want,
    chosen: &[Pool],
    cover: impl Fn(&Pool) -> Option<Cover>,
) -> Option<(Pool, Cover)> {
    if let Some((index, covered)) =
        standing.iter().enumerate().find_map(|(index, pool)| Some((index, cover(pool)?)))
    {
        return Some((standing.remove(index), covered));
    }
    let per_zone = chosen.iter().counts_by(|pool| &pool.zone);
    let mut candidates = want.pools.iter().sorted_by_key(|pool| per_zone.get(&pool.zone));
    candidates.find_map(|pool| Some((pool.clone(), cover(pool)?)))
}

fn each(counts: &BTreeMap<Pool, usize>) -> impl Iterator<Item = &Pool> {
    counts.iter().flat_map(|(pool, count)| std::iter::repeat_n(pool, *count))
}

fn remove_one(pools: &mut Vec<Pool>, pool: &Pool) -> bool {
    pools.iter().position(|other| other == pool).map(|index| pools.remove(index)).is_some()
}
