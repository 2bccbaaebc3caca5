//! Scores the policy for a group, beside simple rules.
//!
//! A member is billed from its launch, and serves once it has booted. A zone that has less room than the group holds
//! there takes the rest back at once. The rules see the room of every zone, which the policy does not.

use itertools::Itertools;
use serde::Serialize;

use super::group_policy::group_path;
use super::{GroupCosts, Recording};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GroupRow {
    pub name: &'static str,
    /// Over the bill of running every member On-Demand.
    pub bill_share: f64,
    /// `bill_share`, plus the downtime weight times the mean square of the share of members that were missing.
    pub j: f64,
    pub minutes_below_half: f64,
    pub launches: u32,
    pub j_over_best_rule: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GroupReplay {
    /// The policy first.
    pub rows: Vec<GroupRow>,
    /// At each sample, the count in each of [`Recording::places`].
    pub path: Vec<Vec<u32>>,
}

pub fn replay_group(recording: &Recording, costs: &GroupCosts) -> GroupReplay {
    let path = group_path(recording, costs);
    let rules = RULES.iter().map(|(name, rule)| score(name, recording, costs, &rule.path(recording, costs)));
    let mut rows = std::iter::once(score("spotkeeper", recording, costs, &path)).chain(rules).collect_vec();
    let best = rows[1..].iter().map(|row| row.j).fold(f64::MAX, f64::min);
    rows.iter_mut().for_each(|row| row.j_over_best_rule = row.j / best);
    GroupReplay { rows, path }
}

/// What serves in a place is the least that it has held since those that now serve were launched.
fn serving(path: &[Vec<u32>], place: usize, boot_samples: usize) -> u32 {
    path.iter().rev().take(boot_samples + 1).map(|held| held[place]).min().unwrap_or(0)
}

pub(super) fn score(
    name: &'static str,
    recording: &Recording,
    costs: &GroupCosts,
    path: &[Vec<u32>],
) -> GroupRow {
    let (members, boot) = (f64::from(costs.members), costs.boot_samples(recording));
    let (mut bill, mut squares, mut below_half, mut launches) = (0.0, 0.0, 0, 0);
    for (sample, held) in path.iter().enumerate() {
        let prices = recording.traces().iter().map(|trace| trace.prices()[sample] / costs.on_demand_price);
        bill += prices.chain([1.0]).zip(held).map(|(price, count)| price * f64::from(*count)).sum::<f64>();
        let serving: u32 = (0..held.len()).map(|place| serving(&path[..=sample], place, boot)).sum();
        squares += (f64::from(costs.members.saturating_sub(serving)) / members).powi(2);
        below_half += u32::from(2 * serving < costs.members);
        let before = |place: usize| sample.checked_sub(1).map_or(0, |last| path[last][place]);
        launches +=
            held.iter().enumerate().map(|(place, count)| count.saturating_sub(before(place))).sum::<u32>();
    }
    let samples = path.len() as f64;
    let bill_share = bill / members / samples;
    GroupRow {
        name,
        bill_share,
        j: bill_share + costs.downtime_weight * squares / samples,
        minutes_below_half: f64::from(below_half) * recording.gap().as_seconds_f64() / 60.0,
        launches,
        j_over_best_rule: 1.0,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    NoFallback,
    OnePool,
    Even { spares: u32 },
    HalfInAPool,
    SparesForLargestPool,
    OnDemand,
}

const RULES: [(&str, Rule); 7] = [
    ("no fallback", Rule::NoFallback),
    ("all in one pool", Rule::OnePool),
    ("even spread", Rule::Even { spares: 0 }),
    ("even spread and two spares", Rule::Even { spares: 2 }),
    ("at most half in a pool", Rule::HalfInAPool),
    ("spares for the largest pool", Rule::SparesForLargestPool),
    ("all On-Demand", Rule::OnDemand),
];

impl Rule {
    /// Each rule goes to its mix at once, and lets a member go only when the others serve without it.
    fn path(self, recording: &Recording, costs: &GroupCosts) -> Vec<Vec<u32>> {
        let (zones, boot) = (recording.traces().len(), costs.boot_samples(recording));
        let mut path: Vec<Vec<u32>> = Vec::with_capacity(recording.samples());
        for sample in 0..recording.samples() {
            let room = (0..zones).map(|zone| recording.room(zone, sample)).chain([u32::MAX]).collect_vec();
            let left = |place: usize| path.last().map_or(0, |held| held[place].min(room[place]));
            let left = (0..=zones).map(left).collect_vec();
            let wanted = self.mix(costs.members, &room[..zones], &left[..zones]);
            path.push(left.iter().zip(&wanted).map(|(left, wanted)| *left.max(wanted)).collect());
            for place in (0..=zones).rev() {
                let serves: u32 = (0..=zones).map(|place| serving(&path, place, boot)).sum();
                let needed = serving(&path, place, boot).saturating_sub(serves.saturating_sub(costs.members));
                path[sample][place] = wanted[place].max(needed);
            }
        }
        path
    }

    fn mix(self, members: u32, room: &[u32], held: &[u32]) -> Vec<u32> {
        let open = room.iter().filter(|room| **room > 0).count() as u32;
        let (spot, most_in_a_pool) = match self {
            Self::NoFallback | Self::OnePool => (members, members),
            Self::Even { spares } => (members + spares, u32::MAX),
            Self::HalfInAPool => (members, members.div_ceil(2)),
            Self::SparesForLargestPool if open > 1 => (members + members.div_ceil(open - 1), u32::MAX),
            Self::SparesForLargestPool | Self::OnDemand => (0, 0),
        };
        let mut mix = vec![0; room.len()];
        for _ in 0..spot {
            let open = (0..room.len()).filter(|zone| mix[*zone] < room[*zone].min(most_in_a_pool));
            let emptiness = |zone: &usize| {
                (if self == Self::OnePool { 0 } else { mix[*zone] }, std::cmp::Reverse(held[*zone]))
            };
            let Some(zone) = open.min_by_key(emptiness) else { break };
            mix[zone] += 1;
        }
        let short = members.saturating_sub(mix.iter().sum());
        mix.push(if self == Self::NoFallback { 0 } else { short });
        mix
    }
}
