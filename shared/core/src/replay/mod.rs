//! Scores the placement policy on a recorded market, beside simpler rules and the best that hindsight allows.
//!
//! One node must always run. At each sample it is in a zone that has Spot, or On-Demand in the zone of its disks.
//! Every change of place after the first placement is a move, and costs downtime: more if the disks change zone.

mod baselines;
mod group;
mod group_policy;
mod optimum;
mod policy;
mod score;
#[cfg(test)]
mod tests;
mod trace;

use chrono::TimeDelta;
use serde::Serialize;

use crate::placement::MoveCost;

pub use group::{GroupReplay, GroupRow, replay_group};
pub use policy::policy_path;
pub use score::Score;
pub use trace::{Recording, Trace, TraceError};

/// Where the disks of a node that starts On-Demand are.
const FIRST_ZONE: usize = 0;
const TIMER_MINUTES: [i64; 5] = [15, 30, 60, 120, 240];

/// Where the instance is during one sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// An index into [`Recording::traces`].
    Spot(usize),
    OnDemand,
}

impl Place {
    /// The zone of the disks here, given their zone before.
    fn zone_after(self, zone: usize) -> usize {
        match self {
            Self::Spot(zone) => zone,
            Self::OnDemand => zone,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Costs {
    /// Dollars an hour.
    pub on_demand_price: f64,
    /// A move across zones must take no less than one within a zone.
    pub moves: MoveCost,
    /// How many minutes of On-Demand a minute of downtime is worth.
    pub downtime_weight: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GroupCosts {
    pub members: u32,
    /// Dollars an hour.
    pub on_demand_price: f64,
    /// From a launch until the member serves.
    pub boot: TimeDelta,
    /// How many minutes of On-Demand a minute with no member is worth.
    pub downtime_weight: f64,
}

impl GroupCosts {
    fn boot_samples(&self, recording: &Recording) -> usize {
        (self.boot.as_seconds_f64() / recording.gap().as_seconds_f64()).ceil() as usize
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Row {
    pub name: String,
    #[serde(flatten)]
    pub score: Score,
    pub j_over_optimum: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Replay {
    /// The policy first, the optimum last.
    pub rows: Vec<Row>,
    pub policy_path: Vec<Place>,
    pub optimum_path: Vec<Place>,
}

pub fn replay(recording: &Recording, costs: &Costs) -> Replay {
    let policy_path = policy_path(recording, costs);
    let optimum_path = optimum::path(recording, costs);
    let score = |path: &[Place]| Score::of_path(recording, costs, path);
    let timer = |minutes| score(&baselines::timer_path(recording, costs, TimeDelta::minutes(minutes)));
    let optimum = score(&optimum_path);

    let mut scores = vec![
        ("spotkeeper".to_owned(), score(&policy_path)),
        ("pinned request".to_owned(), baselines::pinned(recording, costs)),
        ("revert at once".to_owned(), timer(0)),
    ];
    scores.extend(TIMER_MINUTES.map(|minutes| (format!("timer {minutes} min"), timer(minutes))));
    scores.push(("optimum".to_owned(), optimum));

    let rows =
        scores.into_iter().map(|(name, score)| Row { name, score, j_over_optimum: score.j / optimum.j });
    Replay { rows: rows.collect(), policy_path, optimum_path }
}
