//! What AWS can answer to an action.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Place;
use crate::ids::{InstanceId, SpotRequestId};
use crate::placement::Pool;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// AWS accepted the call.
    Done,
    /// What a launch call returned, which may be no instance.
    Launched(LaunchResult),
    /// With the id of SSM's command.
    ScriptSent { command: String },
    /// AWS said no, and did nothing.
    Refused(Refusal),
    /// AWS may or may not have done it.
    Unknown(String),
    /// The step ran out of time before it.
    NotTried,
}

/// How an SSM command has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandEnd {
    /// It exited with 0.
    Succeeded,
    Failed,
}

/// A fleet can launch some instances and report errors for the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LaunchResult {
    pub instances: Vec<Launched>,
    /// The refusal that decides what happens next.
    pub refusal: Option<Refusal>,
    /// The pools of a fleet that were refused for another cause than that.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub other_causes: BTreeMap<Pool, Cause>,
}

impl LaunchResult {
    pub fn new(instances: Vec<Launched>, refusals: Vec<(Option<Pool>, Refusal)>) -> Self {
        let refusal = refusals.iter().map(|(_, refusal)| refusal).min_by_key(|it| it.cause).cloned();
        let own = refusals.into_iter().filter_map(|(pool, refusal)| Some((pool?, refusal.cause)));
        let other_causes =
            own.filter(|(_, cause)| Some(*cause) != refusal.as_ref().map(|it| it.cause)).collect();
        Self { instances, refusal, other_causes }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launched {
    pub ids: Vec<InstanceId>,
    pub place: Place,
    pub spot_request: Option<SpotRequestId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub cause: Cause,
    pub code: String,
    pub message: String,
}

impl Refusal {
    /// So that a message does not give the same refusal twice.
    pub(crate) fn is_quoted_in(&self, message: &str) -> bool {
        message.contains(&self.code)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.message.trim_end_matches('.'), self.code)
    }
}

/// What to do about a refusal. A fleet gives one for each pool, and the first in this order decides: an account-wide fault
/// comes before a shortage, and one unusable pool does not fail the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    /// IAM refused the install's role.
    Denied,
    /// Try again soon.
    Throttled,
    /// Something new, such as an instance profile, has not reached EC2. If it lasts, the name is wrong.
    Propagating,
    /// Something is in the wrong state, or not visible yet.
    NotYet,
    /// One of the account's quotas. Another market or family of types may have room.
    Quota,
    /// Try another pool.
    NoCapacity,
    PriceTooLow,
    /// A full subnet, or a zone that lacks the volume type: try elsewhere, but the pool is not to blame.
    Limit,
    /// This instance type cannot run with these settings.
    Unsupported,
    /// What the token made has since been terminated or deleted.
    Spent,
    /// Only a change by the user will help.
    Invalid,
}

impl Cause {
    /// Whether the same call will be refused until a person changes something.
    pub fn is_lasting(self) -> bool {
        matches!(self, Self::Denied | Self::Unsupported | Self::Invalid)
    }
}
