//! What is known of a member's mounts.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::guest::MountReport;
use crate::ids::VolumeId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mounts {
    /// The guest's latest. Later output can push it off the console.
    pub report: Option<MountReport>,
    /// When the console was last read, while mounts were awaited.
    pub read_at: Option<Time>,
    /// Every volume that the guest has ever reported as mounted.
    pub ever_mounted: BTreeSet<VolumeId>,
    /// Since when the guest has lacked a mount.
    pub awaited_since: Option<Time>,
    /// Since when every report has had a failure.
    pub failed_since: Option<Time>,
    /// Present from when a live handover is chosen, until it is given up.
    pub release: Option<Release>,
}

/// How far the guest has come in giving up its volumes while it runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Release {
    /// The command follows the drain.
    Planned,
    /// With the id of SSM's command.
    Sent { command: String },
    /// The guest has unmounted everything, and the volumes are being detached.
    Confirmed { at: Time },
    /// The instance can be terminated.
    Done,
}

impl Release {
    pub fn is_confirmed(&self) -> bool {
        matches!(self, Self::Confirmed { .. } | Self::Done)
    }
}
