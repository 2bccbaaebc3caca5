//! How much capacity a group's metrics ask for.
//!
//! A [`Need`] turns a metric back into the load behind it, so it is the same however many members are starting,
//! leaving or under a warning. [`decide`] follows the largest need: up at once, and down after ten minutes.

mod need;
mod served;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

pub use need::{Need, Point, Proportional, look_back};
pub use served::Served;

/// How long the need must stay low.
const HOLD: TimeDelta = TimeDelta::minutes(10);
/// A low need must be seen again this often. Time that nobody observed does not count.
pub const CONFIRM_EVERY: TimeDelta = TimeDelta::minutes(5);
const UNOBSERVED_AFTER: TimeDelta = TimeDelta::minutes(7);
/// A group shrinks only as far as leaves each metric at this share of its value, so that noise does not grow it again.
const AFTER_SHRINKING: f64 = 0.9;

/// A stretch of time in which less than the target would have done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LowNeed {
    pub since: DateTime<Utc>,
    pub seen_at: DateTime<Utc>,
    /// The target throughout. Whoever changes it starts the wait again.
    pub target: u32,
    /// The most that was needed.
    pub peak: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    pub target: u32,
    pub low: Option<LowNeed>,
}

pub fn decide(
    needs: &[Need],
    target: u32,
    bounds: &RangeInclusive<u32>,
    low: Option<LowNeed>,
    now: DateTime<Utc>,
) -> Decision {
    // A need that is whole but for rounding must not ask for one more.
    let whole = |units: f64| ((units - 1e-6).ceil() as u32).max(*bounds.start()).min(*bounds.end());
    let at_least = whole(needs.iter().map(|need| need.at_least).fold(0.0, f64::max));
    let at_most = needs.iter().try_fold(0.0, |most: f64, need| Some(most.max(need.at_most?)));
    let enough = at_most.map(|units| whole(units / AFTER_SHRINKING).max(at_least));
    let Some(enough) = enough.filter(|enough| *enough < target) else {
        return Decision { target: target.max(at_least), low: None };
    };
    let earlier = low.filter(|low| low.target == target && now < low.seen_at + UNOBSERVED_AFTER);
    let (since, peak) = earlier.map_or((now, enough), |low| (low.since, low.peak.max(enough)));
    if now >= since + HOLD {
        return Decision { target: peak, low: None };
    }
    Decision { target, low: Some(LowNeed { since, seen_at: now, target, peak }) }
}
