//! What a group can scale on.

use std::collections::BTreeMap;

use chrono::{DurationRound, TimeDelta};

use crate::spec::Statistic;
use crate::{Time, scaling};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    CloudWatch(Series),
    /// Its messages, waiting or in flight. SQS is asked, since CloudWatch can take 15 minutes to see a queue wake.
    Queue {
        url: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    pub namespace: String,
    pub name: String,
    pub dimensions: BTreeMap<String, String>,
    pub statistic: Statistic,
    pub period: TimeDelta,
}

impl Series {
    /// CloudWatch counts periods from the start that it is given, so that is a whole number of them.
    pub fn start(&self, now: Time) -> Time {
        let start = now - scaling::look_back(self.period);
        start.duration_trunc(self.period).unwrap_or(start)
    }
}
