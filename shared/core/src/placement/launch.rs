//! Where to launch an instance that is needed now.

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;

use super::forecast::{PoolForecast, forecast_pools, offered};
use super::storm::Storm;
use super::{Advice, Market, PlacementQuery, Pool, Seen, spoken};

/// How long a refusal keeps a pool from being asked again.
pub(super) const REFUSAL_STANDS: TimeDelta = TimeDelta::seconds(60);
/// A refusal from before the instance was needed is a reason to fall back only while it is this fresh.
const EARLIER_REFUSAL_STANDS: TimeDelta = TimeDelta::seconds(10);
/// Long enough to ask the longest list of pools once.
const ROUND_STANDS: TimeDelta = TimeDelta::minutes(15);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Never empty, best first. After a refusal, record it and ask again.
    Spot(Vec<Pool>),
    /// See [`on_demand_pools`] for where.
    OnDemand(Fallback),
    /// Always later than now.
    WaitUntil(DateTime<Utc>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    /// Spot may be there, but its instances do not last long enough to pay for the moves.
    Storm,
    AllRefused,
}

/// Where to launch an instance that has been wanted since `needed_since`.
pub fn where_to_launch(
    market: &Market,
    query: &PlacementQuery,
    needed_since: DateTime<Utc>,
    now: DateTime<Utc>,
) -> Advice<Placement> {
    let mut pools = forecast_pools(market, query, None, now);
    let fallback_at = query.fallback_after.and_then(|wait| needed_since.checked_add_signed(wait));
    let may_fall_back = fallback_at.is_some_and(|at| at <= now);

    // With On-Demand ruled out, short runs are better than none.
    if let Some(storm) = fallback_at.and_then(|_| Storm::over(market, query, &pools, now)) {
        pools.retain(|forecast| storm.spares(query, forecast.pool, now));
        if pools.is_empty() {
            return Advice { choice: Placement::OnDemand(Fallback::Storm), reason: storm.to_string() };
        }
    }

    // Once it may fall back, one refusal a pool is enough: a long list would otherwise never be exhausted.
    let refused_at = |pool| market.last_refusal(pool, query.max_price);
    let stands = |at: DateTime<Utc>| match (may_fall_back, at >= needed_since) {
        (false, _) => now < at + REFUSAL_STANDS,
        (true, true) => now < at + ROUND_STANDS,
        (true, false) => now < at + EARLIER_REFUSAL_STANDS,
    };
    let mut open =
        pools.iter().filter(|forecast| !refused_at(forecast.pool).is_some_and(stands)).collect_vec();
    open.sort_by_key(|forecast| refused_at(forecast.pool).is_some_and(|at| now < at + REFUSAL_STANDS));
    if let Some(best) = open.first() {
        let reason = match open.len() {
            1 => format!("The only open Spot pool is {best}."),
            count => format!("The best of {count} open Spot pools is {best}."),
        };
        return Advice {
            choice: Placement::Spot(open.iter().map(|open| open.pool.clone()).collect()),
            reason,
        };
    }

    let refused = match pools.as_slice() {
        [] => "No Spot pool may take another instance".into(),
        [only] => format!("Spot was refused for {}", only.pool),
        all => format!("Spot was refused in all {} pools", all.len()),
    };
    if may_fall_back {
        let reason = format!("{refused}, so it falls back to On-Demand.");
        return Advice { choice: Placement::OnDemand(Fallback::AllRefused), reason };
    }
    let retry =
        pools.iter().filter_map(|forecast| refused_at(forecast.pool)).min().unwrap_or(now) + REFUSAL_STANDS;
    let then = match query.fallback_after {
        Some(wait) => format!("On-Demand follows after {} without an instance", spoken(wait)),
        None => "On-Demand is not allowed".into(),
    };
    Advice {
        choice: Placement::WaitUntil(fallback_at.map_or(retry, |at| at.min(retry))),
        reason: format!("{refused}; it is tried again every {}, and {then}.", spoken(REFUSAL_STANDS)),
    }
}

/// Those of some ranked pools that a fleet may choose among.
///
/// EC2 knows the spare capacity of each pool and nothing of what was seen here. So it gets every pool that is
/// no more recently interrupted than the first, and is trusted to last at least half as long. The rest follow a refusal.
pub fn shortlist(
    market: &Market,
    query: &PlacementQuery,
    mut ranked: Vec<Pool>,
    now: DateTime<Utc>,
) -> Vec<Pool> {
    let forecasts = forecast_pools(market, query, None, now);
    let forecast = |pool: &Pool| forecasts.iter().find(|forecast| forecast.pool == pool);
    if let Some(best) = ranked.first().and_then(forecast) {
        let least_life = best.trusted_life_hours() / 2.0;
        let is_as_sound =
            |other: &PoolForecast| other.shaken <= best.shaken && other.trusted_life_hours() >= least_life;
        ranked.retain(|pool| forecast(pool).is_some_and(is_as_sound));
    }
    ranked
}

/// The resource's pools for an On-Demand launch, best first, without those that just refused one.
/// When there are none, ask again in a minute.
pub fn on_demand_pools(market: &Market, query: &PlacementQuery, now: DateTime<Utc>) -> Vec<Pool> {
    let refused_at = |pool| market.last(pool, |seen| seen == Seen::OnDemandRefused);
    let tier = |pool: &Pool| (query.downtime_to(pool), !query.preferred_types.contains(&pool.instance_type));
    let price = |pool: &Pool| market.on_demand_prices.get(&pool.instance_type).copied().unwrap_or(f64::MAX);
    offered(market, query)
        .into_iter()
        .filter(|pool| refused_at(pool).is_none_or(|at| at + REFUSAL_STANDS <= now))
        .sorted_by(|a, b| tier(a).cmp(&tier(b)).then(price(a).total_cmp(&price(b))))
        .cloned()
        .collect()
}
