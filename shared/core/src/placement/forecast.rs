//! What to expect of each pool, and the order in which to try them.

use std::fmt;

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;

use super::{Market, PlacementQuery, Pool, Seen, spoken};

/// Evidence loses half its weight in this many hours.
const HALF_LIFE_HOURS: f64 = 48.0;
/// How long an instance is expected to last in a market of which nothing is known. It counts as one run.
pub(super) const PRIOR_LIFE_HOURS: f64 = 5.0;
/// A pool is taken to be like the resource's other pools until it has about this many runs of its own.
const MARKET_WEIGHT_RUNS: f64 = 4.0;
/// A pool whose instances last this many times the break-even time is asked again at once.
const SAFE_MULTIPLE: f64 = 3.0;
/// Spot over On-Demand, where either price is missing.
pub(super) const ASSUMED_PRICE_RATIO: f64 = 0.35;
/// For this long after a reclaim or a hint, a pool is tried after the others.
pub(super) const SHAKEN_FOR: TimeDelta = TimeDelta::minutes(10);
/// Keeps the arithmetic on times in range, whatever the prices.
const FOREVER_HOURS: f64 = 24.0 * 365.0;

/// One pool, as one resource sees it.
#[derive(Clone, Debug)]
pub(super) struct PoolForecast<'a> {
    pub pool: &'a Pool,
    /// Dollars an hour, if known.
    pub price: Option<f64>,
    pub over_cap: bool,
    /// An instance there has just been reclaimed or hinted.
    pub shaken: bool,
    /// The price as a share of what the resource would pay On-Demand.
    price_ratio: f64,
    /// One move into this pool, in hours of On-Demand.
    move_cost: f64,
    /// How long a new instance is expected to last.
    life_hours: f64,
    /// How likely a launch is to be granted.
    chance: f64,
}

impl PoolForecast<'_> {
    pub fn life(&self) -> TimeDelta {
        from_hours(self.life_hours)
    }

    pub fn saves_money(&self) -> bool {
        self.price_ratio < 1.0
    }

    /// How long an instance must last for its saving to pay for the move there and the move back.
    pub fn break_even(&self) -> TimeDelta {
        from_hours(self.break_even_hours())
    }

    fn break_even_hours(&self) -> f64 {
        if self.saves_money() { 2.0 * self.move_cost / (1.0 - self.price_ratio) } else { FOREVER_HOURS }
    }

    /// A pool that often refuses is near its limit, so its instances are not trusted to last as long.
    pub fn trusted_life_hours(&self) -> f64 {
        self.life_hours * self.chance.sqrt()
    }

    /// How long an On-Demand instance leaves this pool alone after trouble.
    ///
    /// Most spells of capacity are short, and most of the capacity is in the few long ones. Asking at once
    /// catches every short spell, and asking late still finds the long ones. So the wait is nothing where
    /// instances last three times the break-even time, equals it where they just break even, and grows from there.
    pub fn patience(&self) -> TimeDelta {
        let break_even = self.break_even_hours();
        let shortfall = SAFE_MULTIPLE * break_even / self.trusted_life_hours() - 1.0;
        from_hours(break_even * shortfall.max(0.0) / (SAFE_MULTIPLE - 1.0))
    }

    /// The price and the moves, per hour and as a share of On-Demand.
    fn running_cost(&self) -> f64 {
        self.price_ratio + self.move_cost / self.trusted_life_hours()
    }
}

impl fmt::Display for PoolForecast<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let price = self.price.map_or("price unknown".into(), |price| format!("${price:.4} an hour"));
        let (life, percent) = (spoken(self.life()), self.chance * 100.0);
        write!(formatter, "{} ({price}, expected to last {life}, {percent:.0}% likely to launch)", self.pool)
    }
}

/// The resource's pools, best first. `instead_of` is the On-Demand type it would otherwise run, if that is settled.
pub(super) fn forecast_pools<'a>(
    market: &Market,
    query: &'a PlacementQuery,
    instead_of: Option<&str>,
    now: DateTime<Utc>,
) -> Vec<PoolForecast<'a>> {
    let pools = offered(market, query);
    let evidence = pools.iter().map(|pool| Evidence::gather(market, query, pool, now)).collect_vec();
    let market_life = (evidence.iter().map(|seen| seen.hours_run).sum::<f64>() + PRIOR_LIFE_HOURS)
        / (evidence.iter().map(|seen| seen.interruptions).sum::<f64>() + 1.0);
    let on_demand = instead_of.and_then(|name| market.on_demand_prices.get(name).copied()).or_else(|| {
        pools.iter().filter_map(|pool| likely_on_demand_price(market, pool)).min_by(f64::total_cmp)
    });

    let forecasts = pools.into_iter().zip(evidence).map(|(pool, seen)| {
        let price = market.spot_prices.get(pool).copied();
        let likely_price =
            price.or_else(|| Some(likely_on_demand_price(market, pool)? * ASSUMED_PRICE_RATIO));
        PoolForecast {
            pool,
            price,
            shaken: is_shaken(market, pool, now),
            over_cap: price.zip(query.max_price).is_some_and(|(price, cap)| price > cap),
            price_ratio: likely_price.zip(on_demand).map_or(ASSUMED_PRICE_RATIO, |(spot, full)| spot / full),
            move_cost: query.downtime_weight * to_hours(query.downtime_to(pool)),
            life_hours: (seen.hours_run + MARKET_WEIGHT_RUNS * market_life)
                / (seen.interruptions + MARKET_WEIGHT_RUNS),
            chance: (seen.launches + 1.0) / (seen.launches + seen.refusals + 2.0),
        }
    });

    // A pool over the cap is still tried, last: the price on record may be stale, and EC2 decides.
    let tier = |PoolForecast { pool, over_cap, shaken, .. }: &PoolForecast| {
        (*over_cap, query.downtime_to(pool), *shaken, !query.preferred_types.contains(&pool.instance_type))
    };
    forecasts
        .map(|forecast| (tier(&forecast), forecast))
        .sorted_by(|(a_tier, a), (b_tier, b)| {
            a_tier.cmp(b_tier).then(a.running_cost().total_cmp(&b.running_cost()))
        })
        .map(|(_, forecast)| forecast)
        .collect()
}

/// Whether an instance there has just been reclaimed or hinted.
pub(super) fn is_shaken(market: &Market, pool: &Pool, now: DateTime<Utc>) -> bool {
    let reclaimed = market.last(pool, |seen| seen.is_interruption() || seen == Seen::RebalanceHint);
    reclaimed.is_some_and(|at| now < at + SHAKEN_FOR)
}

/// The resource's pools that exist. If none seems to, all are kept, so that EC2 gets to say what is wrong.
pub(super) fn offered<'a>(market: &Market, query: &'a PlacementQuery) -> Vec<&'a Pool> {
    let any_offered = query.pools.iter().any(|pool| market.offers(pool));
    query.pools.iter().unique().filter(|pool| !any_offered || market.offers(pool)).collect()
}

pub(super) fn likely_on_demand_price(market: &Market, pool: &Pool) -> Option<f64> {
    let listed = market.on_demand_prices.get(&pool.instance_type).copied();
    listed.or_else(|| Some(market.spot_prices.get(pool)? / ASSUMED_PRICE_RATIO))
}

/// Sums over a pool's sightings, each weighted by how fresh it is.
#[derive(Default)]
struct Evidence {
    hours_run: f64,
    interruptions: f64,
    launches: f64,
    refusals: f64,
}

impl Evidence {
    fn gather(market: &Market, query: &PlacementQuery, pool: &Pool, now: DateTime<Utc>) -> Self {
        let weight = |age: TimeDelta| (-to_hours(age).max(0.0) / HALF_LIFE_HOURS).exp2();
        // The early hours of a long run have faded too.
        let faded_hours = |ran: TimeDelta| (1.0 - weight(ran)) * HALF_LIFE_HOURS / std::f64::consts::LN_2;

        let mut evidence = Self::default();
        for (at, seen) in market.sightings(pool) {
            let weight = weight(now - at);
            evidence.hours_run += seen.ran().map_or(0.0, |ran| weight * faded_hours(ran));
            match seen {
                Seen::Interrupted { .. } => evidence.interruptions += weight,
                Seen::Launched => evidence.launches += weight,
                Seen::Refused => evidence.refusals += weight,
                Seen::Left { .. } | Seen::OverCap { .. } | Seen::RebalanceHint | Seen::OnDemandRefused => {}
            }
        }
        let running = query.running.iter().filter(|running| running.pool == *pool);
        evidence.hours_run += running.map(|running| faded_hours(now - running.since)).sum::<f64>();
        evidence
    }
}

pub(super) fn to_hours(time: TimeDelta) -> f64 {
    time.as_seconds_f64() / 3600.0
}

fn from_hours(hours: f64) -> TimeDelta {
    TimeDelta::seconds((hours.min(FOREVER_HOURS) * 3600.0).round() as i64)
}
