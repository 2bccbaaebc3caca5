//! Runs On-Demand where it is already paid for: idle Reserved Instances and unused Savings Plans.
//!
//! AWS applies both to the bill by itself. What is decided here is only how many instances of which pools
//! would be covered, and which resource gets to run them. All claims are in one [`Claims`], which is
//! stored under a version, so that two resources never count on the same commitment.

mod claims;
mod plans;
mod reserved;
#[cfg(test)]
mod tests;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

pub use claims::Claims;
pub use plans::{PlanUsage, SavingsPlan};
pub(crate) use reserved::Idle;
pub use reserved::Reservation;

use crate::placement::Pool;

/// One On-Demand instance, as the bill sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub pool: Pool,
    /// As in EC2's `PlatformDetails`, such as `Linux/UNIX`.
    pub platform: String,
    /// `default` or `dedicated`.
    pub tenancy: String,
}

/// What the account has bought, and what it runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub reservations: Vec<Reservation>,
    /// Every On-Demand instance, with the resource that owns it, if one does.
    pub instances: Vec<(Usage, Option<String>)>,
    pub plan_usage: Option<PlanUsage>,
}

/// What one resource could run On-Demand.
#[derive(Clone, Debug, PartialEq)]
pub struct Want {
    pub resource: String,
    /// Where it could launch, best first.
    pub pools: Vec<Pool>,
    pub platform: String,
    pub tenancy: String,
    pub reserved_instances: bool,
    pub savings_plans: bool,
    /// The most instances it has use for.
    pub up_to: usize,
    /// How many it runs On-Demand whether or not they are covered.
    pub on_demand_anyway: usize,
    /// Its On-Demand instances. They are covered first, so that a claim moves nothing without need.
    pub running: Vec<Pool>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// One entry for each instance that is paid for.
    pub pools: Vec<Pool>,
    /// Claim again by then, to keep it and to learn whether it still holds.
    pub review_at: DateTime<Utc>,
    pub reason: String,
}

fn family(instance_type: &str) -> &str {
    instance_type.split_once('.').map_or(instance_type, |(family, _)| family)
}
