//! What a group stores between passes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::Departure;
use crate::ids::{InstanceId, Token};
use crate::placement::Pool;
use crate::scaling::{LowNeed, Served};
use crate::spec::GroupSpec;
use crate::{Time, autoscaler, seconds};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupState {
    /// The target, if anything but the template set it last.
    pub(crate) scaled: Option<u32>,
    pub(crate) scheduled_minimum: Option<u32>,
    pub(crate) scheduled_maximum: Option<u32>,
    pub(crate) schedules_read: Option<Time>,
    pub(crate) tracking: Tracking,
    /// The units of each type that is listed or has members. Empty where every instance counts as one.
    pub(crate) weights: BTreeMap<String, u32>,
    /// The units that are held beyond the target on purpose.
    pub(crate) spares: u32,
    pub(crate) spare_period: Option<SparePeriod>,
    /// How long recent members took from their launch until they served.
    pub(crate) boot_seconds: Option<u32>,
    /// Members that an operator keeps from scale-in, rolls and moves.
    pub(crate) protected: BTreeSet<InstanceId>,
    /// An operator asked to roll the members launched up to this sequence number.
    pub(crate) roll_through: Option<u64>,
    /// The members that are to go first once they are spare, and since when.
    #[serde(rename = "picks")]
    pub(crate) to_replace: BTreeMap<InstanceId, (ReplaceReason, Time)>,
    pub(crate) failures: Failures,
    pub(crate) template: Option<Template>,
    pub(crate) other_template: Option<Template>,
    pub(crate) last_order: Option<LastOrder>,

    pub(crate) autoscaler: autoscaler::Memory,
    /// A digest of what the status says for the autoscaler.
    pub(crate) autoscaler_notes: Option<String>,
    pub(crate) unreachable_since: Option<Time>,
    /// Ended members whose Node object may still exist, and when each ended.
    pub(crate) ended: BTreeMap<InstanceId, Time>,
}

/// Why a healthy member is to be replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ReplaceReason {
    /// The cluster can do without it.
    Idle,
    /// It runs On-Demand for want of Spot.
    Fallback,
    Hinted,
    /// It is in the wrong market or zone for what is declared.
    Misplaced,
    /// The group is safer or cheaper without it.
    Spread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LastOrder {
    pub at: Time,
    pub target: u32,
}

impl ReplaceReason {
    pub fn departure(self) -> Departure {
        match self {
            Self::Idle | Self::Misplaced => Departure::Surplus,
            Self::Fallback => Departure::Reverted,
            Self::Hinted => Departure::Rebalanced,
            Self::Spread => Departure::Spread,
        }
    }

    /// Whether the group is as declared, and as likely to last, if the member stays.
    pub fn is_optional(self) -> bool {
        matches!(self, Self::Idle | Self::Fallback | Self::Spread)
    }

    /// Whether it applies to a protected member too.
    pub fn is_forced(self) -> bool {
        self == Self::Hinted
    }
}

impl GroupState {
    /// Where the two cross, the maximum holds.
    pub(crate) fn bounds(&self, spec: &GroupSpec) -> RangeInclusive<u32> {
        let maximum = self.scheduled_maximum.unwrap_or(spec.capacity.maximum);
        self.scheduled_minimum.unwrap_or(spec.capacity.minimum).min(maximum)..=maximum
    }

    pub(crate) fn target(&self, spec: &GroupSpec) -> u32 {
        let bounds = self.bounds(spec);
        self.scaled.or(spec.capacity.target).unwrap_or(0).clamp(*bounds.start(), *bounds.end())
    }

    pub(crate) fn weight(&self, pool: &Pool) -> u32 {
        self.weight_of(&pool.instance_type)
    }

    /// An unknown type counts for the least, so that no member is let go on account of it.
    pub(crate) fn weight_of(&self, instance_type: &str) -> u32 {
        self.weights.get(instance_type).copied().unwrap_or(1)
    }

    /// Until a member has served, the time that EC2's status checks take.
    pub(crate) fn boot(&self) -> TimeDelta {
        seconds(self.boot_seconds.unwrap_or(120))
    }
}

/// What a group that scales on metrics carries from one reading to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tracking {
    pub served: Served,
    pub low: Option<LowNeed>,
    /// Beside an autoscaler, the least that it may shrink to.
    pub floor: Option<u32>,
    /// How far each sampled member's CPU was above the group's.
    pub cpu_offsets: BTreeMap<InstanceId, f64>,
    /// The metrics that had no recent data, and why one could not be read.
    pub lacking: Vec<String>,
    pub unread: Option<String>,
    pub read_at: Option<Time>,
    pub grew_at: Option<Time>,
}

/// A time with the same number of spares. Prices are dollars an hour for all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SparePeriod {
    pub units: u32,
    pub since: Time,
    pub price: Option<f64>,
    pub on_demand_price: Option<f64>,
    /// The savings report has been told of it.
    pub is_shared: bool,
}

/// The rounds of new members that have failed. The ledger has their number, which any change by the user resets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Failures {
    /// Members launched before this belong to a round that is already counted.
    pub counted_at: Time,
    /// When the last round to fail was launched.
    pub round: Time,
    /// Why healing, rolling and improving have stopped.
    pub stopped: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Template {
    /// A digest.
    pub settings: String,
    pub token: Token,
    pub seen: bool,
}
