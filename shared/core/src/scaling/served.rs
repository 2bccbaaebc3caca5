//! How much capacity has served of late, minute by minute.

use chrono::{DateTime, TimeDelta, Timelike, Utc};
use serde::{Deserialize, Serialize};

/// The minutes in which it changed, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Served(Vec<Minute>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Minute {
    start: DateTime<Utc>,
    least: u32,
    most: u32,
    last: u32,
}

impl Served {
    /// Notes what serves now, and forgets what is older than `kept`.
    pub fn record(&mut self, units: u32, kept: TimeDelta, now: DateTime<Utc>) {
        let start = now.with_second(0).and_then(|at| at.with_nanosecond(0)).unwrap_or(now);
        let before = self.0.last().map(|minute| minute.last);
        if before != Some(units) {
            let before = before.unwrap_or(units);
            let fresh = Minute { start, least: before, most: before, last: before };
            let Minute { least, most, .. } = self.0.pop_if(|minute| minute.start == start).unwrap_or(fresh);
            self.0.push(Minute { start, least: least.min(units), most: most.max(units), last: units });
        }
        let old = self.0.partition_point(|minute| minute.start < now - kept);
        self.0.drain(..old.saturating_sub(1));
    }

    /// The least and the most that served from `from` until before `to`.
    pub fn between(&self, from: DateTime<Utc>, to: DateTime<Utc>) -> (u32, u32) {
        let earlier = self.0.iter().rfind(|minute| minute.start + TimeDelta::minutes(1) <= from);
        let at_first = earlier.map(|minute| (minute.last, minute.last));
        let at_first =
            at_first.or(self.0.first().map(|minute| (minute.least, minute.most))).unwrap_or_default();
        let within =
            self.0.iter().filter(|minute| from < minute.start + TimeDelta::minutes(1) && minute.start < to);
        within.fold(at_first, |(least, most), minute| (least.min(minute.least), most.max(minute.most)))
    }
}
