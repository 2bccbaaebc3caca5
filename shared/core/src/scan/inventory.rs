//! What a scan reads, as plain data.

use std::collections::{BTreeMap, BTreeSet};

use crate::cloud::{Address, Instance, SpotRequest, Subnet, TemplateFacts, Volume};
use crate::commitments::Reservation;
use crate::ids::{InstanceId, SnapshotId, SubnetId, VolumeId};
use crate::placement::Pool;
use crate::spec::{Balancer, Capacity, CapacitySchedule, CpuCredits, Launch, ScalingTarget};
use crate::tags::Tags;

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub instances: Vec<Running>,
    pub groups: Vec<AutoScalingGroup>,
    pub types: BTreeMap<String, TypeProfile>,
    pub subnets: Vec<Subnet>,
    pub addresses: Vec<Address>,
    pub spot_requests: Vec<SpotRequest>,
    pub reservations: Vec<Reservation>,
    pub dependencies: Dependencies,
}

/// What only a template needs. It is empty unless templates are to be written.
#[derive(Clone, Debug, Default)]
pub struct Dependencies {
    /// Each with its port, if that is not the target group's own.
    pub registrations: BTreeMap<InstanceId, BTreeMap<Balancer, Option<u16>>>,
    /// The ARN of each instance profile's role, by the profile's name.
    pub roles: BTreeMap<String, String>,
    pub volumes: BTreeMap<VolumeId, Volume>,
    /// Of each burstable instance.
    pub cpu_credits: BTreeMap<InstanceId, CpuCredits>,
}

impl Dependencies {
    pub(super) fn volumes_of<'a>(&'a self, instance: &'a Instance) -> impl Iterator<Item = &'a Volume> {
        instance.devices.iter().filter_map(|device| self.volumes.get(&device.volume))
    }
}

#[derive(Clone, Debug)]
pub struct Running {
    pub instance: Instance,
    pub launch: Launch,
    /// `default`, `dedicated` or `host`.
    pub tenancy: String,
    /// EC2's `UsageOperation`, such as `RunInstances:0002`.
    pub operation: String,
    /// The one in use, where the image allows either.
    pub boot_mode: Option<String>,
    pub capacity_reservation: Option<String>,
}

/// What an On-Demand price depends on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Billing {
    pub instance_type: String,
    pub operation: String,
    pub tenancy: String,
}

impl Running {
    pub fn billing(&self) -> Billing {
        let instance_type = self.instance.pool.instance_type.clone();
        Billing { instance_type, operation: self.operation.clone(), tenancy: self.tenancy.clone() }
    }

    /// The product under which EC2 lists its Spot prices. SQL Server, for one, has none.
    pub(super) fn spot_product(&self) -> Option<&'static str> {
        match self.instance.image.platform.as_str() {
            "" | "Linux/UNIX" | "Red Hat BYOL Linux" | "Windows BYOL" => Some("Linux/UNIX"),
            "Ubuntu Pro" | "Ubuntu Pro Linux" => Some("Ubuntu Pro Linux"),
            own => ["Windows", "Red Hat Enterprise Linux", "SUSE Linux"].into_iter().find(|it| *it == own),
        }
    }
}

/// Dollars an hour.
#[derive(Clone, Debug, Default)]
pub struct Prices {
    pub on_demand: BTreeMap<Billing, f64>,
    /// By product.
    pub spot: BTreeMap<&'static str, BTreeMap<Pool, f64>>,
}

#[derive(Clone, Debug, Default)]
pub struct TypeProfile {
    pub architectures: Vec<String>,
    pub vcpus: u32,
    pub memory_mib: u64,
    pub instance_store_gb: u64,
    pub is_burstable: bool,
    pub has_accelerator: bool,
    /// `None` for bare metal.
    pub hypervisor: Option<String>,
    pub needs_ena: bool,
    pub boot_modes: Vec<String>,
    pub zones: BTreeSet<String>,
}

/// In spotkeeper's own terms, as far as they go.
#[derive(Clone, Debug, Default)]
pub struct AutoScalingGroup {
    pub name: String,
    pub capacity: Capacity,
    pub on_demand_base: u32,
    /// Where it mixes the two markets by a percentage alone.
    pub spot_percentage: Option<u32>,
    /// A reference to its launch template, or the settings of its launch configuration.
    pub launch: Launch,
    pub template: Option<GroupTemplate>,
    /// Empty if it selects them by their attributes.
    pub instance_types: Vec<String>,
    pub subnets: Vec<SubnetId>,
    pub balancers: BTreeSet<Balancer>,
    pub heals_by_balancer: bool,
    pub grace_period: Option<u32>,
    pub warmup: Option<u32>,
    pub targets: Vec<ScalingTarget>,
    pub schedules: Vec<CapacitySchedule>,
    pub tags: Tags,
    /// Those of its tags that its instances get.
    pub instance_tags: Tags,
    /// Its settings that a template leaves out.
    pub unsupported: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct GroupTemplate {
    pub facts: TemplateFacts,
    pub instance_type: Option<String>,
    pub instance_profile: Option<String>,
    pub snapshots: Vec<SnapshotId>,
    pub has_requirements: bool,
    pub has_termination_protection: bool,
}
