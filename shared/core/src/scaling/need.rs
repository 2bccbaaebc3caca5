//! From a metric's data points to the capacity that would bring it to its value.

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;

use super::Served;

/// A balancer can see a member come or go this long before a pass does.
const UNCERTAIN: TimeDelta = TimeDelta::seconds(60);
/// The newest point may still lack data that is on its way, so a shrink rests on this many.
const POINTS_FOR_SHRINKING: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// The start of its period.
    pub start: DateTime<Utc>,
    pub value: f64,
}

/// In units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Need {
    pub at_least: f64,
    /// `None` while data is missing or late. Infinite where the metric cannot show the load.
    pub at_most: Option<f64>,
}

impl Need {
    pub const UNKNOWN: Self = Self { at_least: 0.0, at_most: None };

    pub fn exactly(units: f64) -> Self {
        Self { at_least: units, at_most: Some(units) }
    }
}

/// A point that ended longer ago says nothing of the present.
fn late_after(period: TimeDelta) -> TimeDelta {
    period * 2 + TimeDelta::minutes(2)
}

/// How far back the points of a decision can start.
pub fn look_back(period: TimeDelta) -> TimeDelta {
    late_after(period) + period * POINTS_FOR_SHRINKING as i32
}

/// A metric that halves when the capacity that serves doubles.
pub struct Proportional {
    pub value: f64,
    pub period: TimeDelta,
    /// For this long, a new member may not yet take its share.
    pub warmup: TimeDelta,
    /// At this level the metric can rise no further, and so hides the load.
    pub ceiling: f64,
}

impl Proportional {
    /// Never less than one unit, since an empty group would have no metric to grow by.
    pub fn need(&self, points: &[Point], served: &Served, now: DateTime<Utc>) -> Need {
        let ended = points.iter().filter(|point| point.start + self.period <= now && point.value.is_finite());
        let recent = ended.sorted_by_key(|point| point.start).tail(POINTS_FOR_SHRINKING).collect_vec();
        let Some(newest) =
            recent.last().filter(|point| now <= point.start + self.period + late_after(self.period))
        else {
            return Need { at_least: 1.0, at_most: None };
        };
        let ratio = |point: &Point| {
            (point.value / self.value).max(if point.value >= self.ceiling { 2.0 } else { 0.0 })
        };
        let units = |point: &Point, warmup| {
            served.between(point.start - warmup, point.start + self.period + UNCERTAIN)
        };
        let is_unbroken = recent.len() == POINTS_FOR_SHRINKING
            && recent.iter().tuple_windows().all(|(before, after)| after.start - before.start <= self.period);
        let most = recent.iter().map(|point| match units(point, UNCERTAIN) {
            (least, _) if least == 0 || point.value >= self.ceiling => f64::INFINITY,
            (_, most) => ratio(point) * f64::from(most),
        });
        Need {
            at_least: (ratio(newest) * f64::from(units(newest, self.warmup).0)).max(1.0),
            at_most: is_unbroken.then(|| most.fold(0.0, f64::max)),
        }
    }
}
