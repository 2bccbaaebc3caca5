//! What a resource tells the policy: what it may use, and what a move costs it.

use chrono::{DateTime, TimeDelta, Utc};

use super::Pool;

/// What a resource would rather save, money or downtime.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Orientation {
    Cost,
    #[default]
    Balanced,
    Availability,
}

impl Orientation {
    /// How many minutes of On-Demand a minute of downtime is worth.
    pub fn downtime_weight(self) -> f64 {
        match self {
            Self::Cost => 2.0,
            Self::Balanced => 10.0,
            Self::Availability => 50.0,
        }
    }
}

/// The downtime of one change of instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MoveCost {
    pub within_zone: TimeDelta,
    pub across_zones: TimeDelta,
}

impl MoveCost {
    /// A node's disks are reattached within their zone, and copied by snapshot to any other.
    pub const OF_A_NODE: Self =
        Self { within_zone: TimeDelta::minutes(2), across_zones: TimeDelta::minutes(10) };

    /// A group launches before it drains, so a move costs it little.
    pub const OF_A_MEMBER: Self = Self::anywhere(TimeDelta::seconds(20));

    /// For a resource that carries nothing bound to a zone.
    pub const fn anywhere(downtime: TimeDelta) -> Self {
        Self { within_zone: downtime, across_zones: downtime }
    }
}

/// A Spot instance that the resource has now. Its age is evidence that its pool is calm.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Running {
    pub pool: Pool,
    pub since: DateTime<Utc>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlacementQuery {
    /// The candidates. Ties go to the earlier one.
    pub pools: Vec<Pool>,
    /// Types that are tried before the others, unless they have just been reclaimed.
    pub preferred_types: Vec<String>,
    /// Dollars an hour.
    pub max_price: Option<f64>,
    /// See [`Orientation::downtime_weight`].
    pub downtime_weight: f64,
    pub move_cost: MoveCost,
    /// Where its disks are, if it has any.
    pub zone: Option<String>,
    /// How long it goes without an instance before taking On-Demand. `None` rules On-Demand out.
    pub fallback_after: Option<TimeDelta>,
    pub running: Vec<Running>,
    /// When the resource was created. A storm from before then does not keep it off Spot.
    pub created: DateTime<Utc>,
}

impl PlacementQuery {
    /// A balanced resource that moves in two minutes and falls back at once.
    pub fn new(pools: Vec<Pool>) -> Self {
        Self {
            pools,
            preferred_types: Vec::new(),
            max_price: None,
            downtime_weight: Orientation::default().downtime_weight(),
            move_cost: MoveCost::anywhere(TimeDelta::minutes(2)),
            zone: None,
            fallback_after: Some(TimeDelta::zero()),
            running: Vec::new(),
            created: DateTime::UNIX_EPOCH,
        }
    }

    /// The downtime of moving from where it is to `pool`.
    pub(super) fn downtime_to(&self, pool: &Pool) -> TimeDelta {
        match &self.zone {
            Some(zone) if *zone != pool.zone => self.move_cost.across_zones,
            _ => self.move_cost.within_zone,
        }
    }
}
