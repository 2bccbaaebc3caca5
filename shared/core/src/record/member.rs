//! One instance of a resource, from launch to end.

use serde::{Deserialize, Serialize};

use super::{Mounts, Release};
use crate::cloud::{Instance, Place};
use crate::ids::{InstanceId, InstanceType, Token};
use crate::spec::{Lifecycle, Service};
use crate::{Time, tags};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub id: InstanceId,
    pub token: Token,
    pub place: Place,
    pub lifecycle: Lifecycle,
    pub purpose: Purpose,
    /// See [`super::Revision::launch_digest`].
    pub launch: String,
    pub launched_at: Time,
    pub phase: Phase,
    /// When it was first seen running its own system.
    pub booted_at: Option<Time>,
    pub failing_since: Option<Time>,
    /// EC2's reads can lag, so a missing member counts until this is five minutes ago.
    pub missing_since: Option<Time>,
    /// When EC2 takes it back. Final: it never counts as capacity again.
    pub reclaim_at: Option<Time>,
    pub hinted_at: Option<Time>,
    pub retiring: bool,
    /// Present if its guest mounts volumes for spotkeeper.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mounts: Option<Box<Mounts>>,
}

/// Why it was launched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    #[default]
    Capacity,
    /// On-Demand for want of Spot.
    Fallback,
    /// On-Demand because it is already paid for.
    Commitment,
    Revert,
    Rebalance,
    /// For a group, so that the loss of a pool takes less of it.
    Spread,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    /// Launched, and not healthy yet.
    #[default]
    Starting,
    /// It has been healthy at least once.
    Serving,
    /// Leaving its balancers, and running its shutdown script.
    Draining(Drain),
    /// To be terminated, or shutting down.
    Ending { cause: Departure, since: Time },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drain {
    pub cause: Departure,
    pub since: Time,
    /// The SSM command that runs the shutdown script.
    pub command: Option<String>,
}

/// Why a member is leaving. The text completes "because …".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
pub enum Departure {
    #[strum(to_string = "EC2 is reclaiming it")]
    Interrupted,
    #[strum(to_string = "it was stopped or terminated from outside")]
    Lost,
    #[strum(to_string = "it is unhealthy")]
    Unhealthy,
    #[strum(to_string = "AWS is retiring it")]
    Retiring,
    #[strum(to_string = "its launch settings are out of date")]
    Outdated,
    #[strum(to_string = "a recycle was asked for")]
    Recycled,
    #[strum(to_string = "EC2 recommends a rebalance")]
    Rebalanced,
    #[strum(to_string = "Spot is available again")]
    Reverted,
    #[strum(to_string = "the group's mix of pools and spares is better without it")]
    Spread,
    #[strum(to_string = "it is no longer needed")]
    Surplus,
    #[strum(to_string = "the node is paused")]
    Paused,
    #[strum(to_string = "the resource is being deleted")]
    Deleted,
}

impl Departure {
    /// Whether the member may stay for as long as a drain of its pods takes.
    pub(crate) fn can_wait(self) -> bool {
        self == Self::Retiring || self.is_planned()
    }

    /// Whether spotkeeper or the user chose it, with nothing wrong with the instance.
    pub(crate) fn is_planned(self) -> bool {
        match self {
            Self::Interrupted | Self::Lost | Self::Unhealthy | Self::Retiring => false,
            Self::Outdated
            | Self::Recycled
            | Self::Rebalanced
            | Self::Reverted
            | Self::Spread
            | Self::Surplus
            | Self::Paused
            | Self::Deleted => true,
        }
    }
}

impl Member {
    pub fn departure(&self) -> Option<Departure> {
        match self.phase {
            Phase::Draining(Drain { cause, .. }) | Phase::Ending { cause, .. } => Some(cause),
            Phase::Starting | Phase::Serving => None,
        }
    }

    pub fn is_leaving(&self) -> bool {
        self.departure().is_some()
    }

    pub fn release(&self) -> Option<&Release> {
        self.mounts.as_ref()?.release.as_ref()
    }

    pub(crate) fn set_release(&mut self, release: Option<Release>) {
        if let Some(mounts) = &mut self.mounts {
            mounts.release = release;
        }
    }

    /// Whether a live handover still needs the instance to run.
    pub fn is_releasing(&self) -> bool {
        self.release().is_some_and(|release| *release != Release::Done)
    }

    /// Whether its guest has confirmed that it no longer uses its volumes.
    pub fn has_released(&self) -> bool {
        self.release().is_some_and(Release::is_confirmed)
    }

    /// Whether it counts toward what is wanted.
    pub fn counts(&self) -> bool {
        !self.is_leaving() && self.reclaim_at.is_none()
    }

    /// Whether it runs On-Demand only for want of Spot that is safe enough.
    pub fn is_fallback(&self) -> bool {
        self.lifecycle == Lifecycle::OnDemand && matches!(self.purpose, Purpose::Fallback | Purpose::Spread)
    }

    pub fn is_healthy(&self) -> bool {
        self.phase == Phase::Serving && self.failing_since.is_none()
    }

    /// Whether it was launched no later than the token with this sequence number.
    pub fn predates(&self, sequence: u64) -> bool {
        self.token.sequence().is_none_or(|own| own <= sequence)
    }

    /// For an instance that was found, rather than reported by a launch.
    pub(crate) fn found(instance: &Instance) -> Self {
        Self {
            id: instance.id.clone(),
            token: tags::intent(&instance.tags).unwrap_or_default(),
            place: Place { pool: instance.pool.clone(), subnet: instance.subnet.clone().unwrap_or_default() },
            lifecycle: instance.lifecycle,
            launch: instance.tags.get(tags::LAUNCH).cloned().unwrap_or_default(),
            launched_at: instance.launched_at,
            ..Self::default()
        }
    }

    /// Whether the service, with these as its `InstanceTypes`, lists the member's type and subnet.
    pub(crate) fn is_listed_in(&self, service: &Service, types: &[InstanceType]) -> bool {
        let on_demand =
            service.on_demand_instance_type.iter().filter(|_| self.lifecycle == Lifecycle::OnDemand);
        let mut types = types.iter().chain(on_demand);
        types.any(|name| name.as_str() == self.place.pool.instance_type)
            && service.subnet_ids.contains(&self.place.subnet)
    }
}
