//! Ways in which AWS is slow, stale or failing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::Market;
use crate::table::HISTORY;
use crate::{ApiError, Health, Simulator, Time};

/// Which of EC2's two messages refuses an instance profile that is still propagating.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProfileDelay {
    /// "Invalid IAM Instance Profile name", or "ARN".
    NotVisible,
    /// "has no associated IAM Roles".
    NoRoles,
}

/// Which calls of DescribeInstances fail while a zone is down. Those that name no ids always do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZoneOutage {
    FiltersFail,
    /// Also those that name an instance in the zone.
    IdsFailToo,
}

#[derive(Clone, Default)]
pub(crate) struct Faults {
    pub read_lag: Duration,
    pub stale_read: Option<Duration>,
    pub errors: BTreeMap<String, (ApiError, u32)>,
    pub silenced: BTreeSet<String>,
    pub hide_next_launch: Option<Duration>,
    pub failing_launches: Vec<String>,
    /// The reason for which each pending instance will die.
    pub doomed_launches: BTreeMap<String, String>,
    pub failing_snapshots: u32,
    pub failing_root_tasks: u32,
    pub no_spot_root_replacement: bool,
    pub checks_outlive_root: bool,
    pub no_licence_metadata: bool,
    pub image_health: BTreeMap<String, Health>,
    pub propagating_profiles: BTreeMap<String, (Time, ProfileDelay)>,
    pub slow_shutdowns: BTreeMap<String, Duration>,
    pub busy_volumes: BTreeSet<String>,
    /// Stock images whose guests ignore user data.
    pub no_cloud_init: BTreeSet<String>,
    /// By instance, the output of a guest that runs outside the simulator.
    pub consoles: BTreeMap<String, String>,
    pub stuck_volumes: BTreeSet<String>,
    /// By instance type, or under `*` for all.
    pub launch_errors: BTreeMap<String, ApiError>,
    pub vcpu_quotas: BTreeMap<Market, u32>,
    pub unusable_keys: BTreeSet<String>,
    pub zone_outage: Option<(String, ZoneOutage)>,
}

impl Simulator {
    /// Makes EC2's reads show the account as it was `lag` ago, ten minutes at most.
    /// Calls that change things do not find a resource younger than that.
    pub fn set_read_lag(&mut self, lag: Duration) {
        self.faults.read_lag = lag.min(HISTORY);
    }

    /// Makes the next Describe call, if it goes to EC2, show the account as it was `age` ago, ten minutes
    /// at most.
    pub fn serve_next_read_stale(&mut self, age: Duration) {
        self.faults.stale_read = Some(age.min(HISTORY));
    }

    /// Makes every call act for a while as if an instance, or another EC2 resource, did not exist.
    pub fn hide(&mut self, id: &str, duration: Duration) {
        self.gateway.hidden.insert(id.into(), self.now + duration);
    }

    /// Hides the next instance that is launched.
    pub fn hide_next_launch(&mut self, duration: Duration) {
        self.faults.hide_next_launch = Some(duration);
    }

    /// Answers the next `times` calls of an action with an error, and does nothing. Zero lifts the fault.
    pub fn fail_next(&mut self, action: &str, times: u32, error: ApiError) {
        self.faults.errors.insert(action.into(), (error, times));
    }

    /// Refuses every launch of an instance type, or of any with `*`. A fleet lists the error for each such pool.
    pub fn refuse_launches(&mut self, instance_type: &str, error: Option<ApiError>) {
        match error {
            Some(error) => self.faults.launch_errors.insert(instance_type.into(), error),
            None => self.faults.launch_errors.remove(instance_type),
        };
    }

    /// Limits the vCPUs that are pending or running in a market.
    pub fn set_vcpu_quota(&mut self, market: Market, vcpus: u32) {
        self.faults.vcpu_quotas.insert(market, vcpus);
    }

    /// Sets whether EBS can use a key, given by its ARN. A volume that needs it is accepted and then deleted, and an
    /// instance dies while it starts.
    pub fn set_key_usable(&mut self, arn: &str, usable: bool) {
        set_member(&mut self.faults.unusable_keys, arn, !usable);
    }

    pub fn set_zone_outage(&mut self, outage: Option<(&str, ZoneOutage)>) {
        self.faults.zone_outage = outage.map(|(zone, outage)| (zone.into(), outage));
    }

    /// Lets the next launch be accepted and then die while pending, for a reason such as
    /// `Server.InsufficientInstanceCapacity` or `Client.VolumeLimitExceeded`.
    pub fn fail_next_launch(&mut self, state_reason: &str) {
        self.faults.failing_launches.insert(0, state_reason.into());
    }

    /// Makes the next snapshot that is due to complete end in `error`.
    pub fn fail_next_snapshot(&mut self) {
        self.faults.failing_snapshots += 1;
    }

    /// Makes the next root replacement that is due to finish end `failed`, with the old root in place.
    pub fn fail_next_root_replacement(&mut self) {
        self.faults.failing_root_tasks += 1;
    }

    /// Sets whether CreateReplaceRootVolumeTask is refused on Spot instances, with `UnsupportedOperation`.
    pub fn refuse_root_replacement_on_spot(&mut self, refuse: bool) {
        self.faults.no_spot_root_replacement = refuse;
    }

    /// Sets whether status checks go on passing through a root replacement, until the new root has a verdict.
    pub fn keep_checks_through_root_replacement(&mut self, keep: bool) {
        self.faults.checks_outlive_root = keep;
    }

    /// Sets whether RegisterImage finds no billing metadata in snapshots, and so makes plain Linux images.
    pub fn lose_licence_metadata(&mut self, lose: bool) {
        self.faults.no_licence_metadata = lose;
    }

    /// Adds an instance profile that launches cannot use until `duration` has passed.
    pub fn add_propagating_profile(&mut self, name: &str, duration: Duration, symptom: ProfileDelay) {
        self.add_instance_profile(name);
        self.faults.propagating_profiles.insert(name.into(), (self.now + duration, symptom));
    }

    /// Sets how long an instance will take to stop or terminate. Its guest writes all that time.
    pub fn slow_shutdown(&mut self, instance_id: &str, duration: Duration) {
        self.faults.slow_shutdowns.insert(instance_id.into(), duration);
    }

    /// Sets whether guests keep a volume mounted: a detach then hangs `busy` until it is forced, the guest
    /// halts, or this is lifted.
    pub fn set_volume_busy(&mut self, volume_id: &str, busy: bool) {
        set_member(&mut self.faults.busy_volumes, volume_id, busy);
        self.nudge_attachment(volume_id);
    }

    /// Makes the guests of a stock image run none of spotkeeper's mounts.
    pub fn remove_cloud_init(&mut self, image_id: &str) {
        self.faults.no_cloud_init.insert(image_id.into());
    }

    /// Sets whether a volume holds a file system that a guest can mount.
    pub fn set_file_system(&mut self, volume_id: &str, present: bool) {
        self.volumes.edit(volume_id, self.now).contents.has_file_system = present;
    }

    /// Replaces an instance's console output, and leaves its SSM commands to the caller.
    pub fn set_console_output(&mut self, instance_id: &str, text: &str) {
        self.faults.consoles.insert(instance_id.into(), text.into());
    }

    /// Sets whether AttachVolume leaves a volume `attaching` until this is lifted.
    pub fn set_attach_stuck(&mut self, volume_id: &str, stuck: bool) {
        set_member(&mut self.faults.stuck_volumes, volume_id, stuck);
        self.nudge_attachment(volume_id);
    }
}

fn set_member(set: &mut BTreeSet<String>, id: &str, member: bool) {
    if member {
        set.insert(id.into());
    } else {
        set.remove(id);
    }
}
