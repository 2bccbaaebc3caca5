//! What a user can make the sandbox do, and what it tells of itself.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Control {
    /// Reclaims a Spot instance after a notice. A silent one loses every event about the instance.
    Interrupt {
        instance: String,
        notice: Duration,
        silent: bool,
    },
    Rebalance {
        instance: String,
    },
    /// Sets the health of an instance, or of every instance of an image.
    Health {
        id: String,
        healthy: bool,
    },
    /// Sets how many more instances each matching pool will give. No count means any number.
    Capacity {
        spot: bool,
        count: Option<u32>,
        zone: Option<String>,
        instance_type: Option<String>,
    },
    /// Runs an SSM command in a simulated guest, and fails unless that exits with 0.
    Command {
        instance: String,
        script: String,
    },
    /// Tags an EC2 resource as an AWS service does, with keys that start with `aws:`.
    ServiceTags {
        id: String,
        tags: BTreeMap<String, String>,
    },
    /// Delivers an event through the deployed rules, and fails if none matches.
    Event(Value),
    Stop,
}

/// One call that the simulator answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedCall {
    /// Seconds since the epoch.
    pub time: f64,
    pub action: String,
    pub error: Option<String>,
}
