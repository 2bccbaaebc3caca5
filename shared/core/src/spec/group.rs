//! `Custom::SpotGroup`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    CapacitySchedule, ImageReference, Labels, Launch, Scaling, ScalingTarget, Service, Strategy, UNIT_LIMIT,
    choices, defaulted, number, properties, yes,
};
use crate::autoscaler::AutoScaler;

pub const MEMBER_LIMIT: u32 = 5000;

properties! {
    pub struct GroupSpec {
        /// How much to keep.
        pub capacity: Capacity,
        /// How to choose between Spot pools and On-Demand.
        #[serde(default)]
        pub strategy: GroupStrategy,
        /// How a launch change reaches running members.
        #[serde(default)]
        pub roll: Roll,
        /// Scales the group for a Kubernetes cluster.
        pub auto_scaler: Option<AutoScaler>,
        /// Scales the group on metrics.
        pub scaling: Option<Scaling>,
        /// Times at which `Capacity` changes.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[schemars(length(max = 50))]
        pub schedules: Vec<CapacitySchedule>,
        /// Beside `ImageId`, an image for the types of the other architecture.
        pub images: Option<Images>,
        #[serde(flatten)]
        pub labels: Labels,
        #[serde(flatten)]
        pub launch: Launch,
        #[serde(flatten)]
        pub service: Service,
    }
}

impl GroupSpec {
    pub fn scaling_targets(&self) -> &[ScalingTarget] {
        self.scaling.as_ref().map_or(&[], |scaling| &scaling.targets)
    }

    /// Whether metrics or a cluster have a say in its target.
    pub fn is_autoscaled(&self) -> bool {
        self.scaling.is_some() || self.auto_scaler.is_some()
    }

    /// Of the template and its schedules.
    pub fn highest_maximum(&self) -> u32 {
        self.schedules.iter().filter_map(|it| it.capacity.maximum).fold(self.capacity.maximum, u32::max)
    }

    /// With its architecture, as EC2 spells that.
    pub fn other_image(&self) -> Option<(&'static str, &ImageReference)> {
        let Images { arm64, x86_64 } = self.images.as_ref()?;
        arm64.as_ref().map(|image| ("arm64", image)).or(x86_64.as_ref().map(|image| ("x86_64", image)))
    }

    pub(super) fn launch_identity(&self) -> Value {
        let Self {
            launch,
            // Only members whose type or subnet is no longer listed roll.
            service:
                Service {
                    instance_types: _,
                    instance_requirements: _,
                    subnet_ids: _,
                    on_demand_instance_type: _,
                    // From here on, everything changes in place.
                    preferred_instance_types: _,
                    product: _,
                    health_check: _,
                    target_group_arns: _,
                    load_balancer_names: _,
                    shutdown_script: _,
                },
            capacity: _,
            strategy: _,
            roll: _,
            auto_scaler: _,
            scaling: _,
            schedules: _,
            // Each member is stamped with the image that it runs.
            images: _,
            labels: _,
        } = self;
        json!({ "launch": Launch { source_dest_check: None, ..launch.clone() } })
    }
}

properties! {
    pub struct Images {
        /// As `ImageId` is written.
        #[serde(rename = "arm64")]
        pub arm64: Option<ImageReference>,
        /// Likewise.
        #[serde(rename = "x86_64")]
        pub x86_64: Option<ImageReference>,
    }
}

properties! {
    pub struct Capacity {
        /// The fewest units.
        #[schemars(range(max = UNIT_LIMIT))]
        pub minimum: u32,
        /// The most units, not counting those being replaced or a part of the last member. It may not take more than 5,000 instances.
        #[schemars(range(max = UNIT_LIMIT))]
        pub maximum: u32,
        /// Defaults to the minimum, and is always held within the bounds.
        #[schemars(range(max = UNIT_LIMIT))]
        pub target: Option<u32>,
        /// What a unit is. Defaults to `instance`. Memory is rounded down to whole GiB, and counts at least 1.
        pub unit: Option<CapacityUnit>,
        /// In place of `Unit`: a map from each instance type to its units.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        #[schemars(extend("maxProperties" = 51, "additionalProperties" = {"type": "integer", "minimum": 1, "maximum": 999}))]
        pub weights: BTreeMap<String, u32>,
    }
}

choices! {
    pub enum CapacityUnit { Instance, Vcpu, MemoryGib }
}

impl Capacity {
    /// `None` for weights. Capacities can be compared only if they have the same.
    pub fn measure(&self) -> Option<CapacityUnit> {
        self.weights.is_empty().then(|| self.unit.unwrap_or(CapacityUnit::Instance))
    }

    pub fn is_weighted(&self) -> bool {
        self.measure() != Some(CapacityUnit::Instance)
    }

    /// The units of one instance of this type.
    pub fn weight(&self, name: &str, vcpus: u32, memory_mib: u64) -> u32 {
        let units = match self.measure() {
            Some(CapacityUnit::Instance) => 1,
            Some(CapacityUnit::Vcpu) => vcpus,
            Some(CapacityUnit::MemoryGib) => (memory_mib / 1024) as u32,
            None => self.weights.get(name).copied().unwrap_or(1),
        };
        units.max(1)
    }

    /// What its units are called, in the plural.
    pub fn noun(&self) -> &'static str {
        match self.measure() {
            Some(CapacityUnit::Instance) => "members",
            Some(CapacityUnit::Vcpu) => "vCPUs",
            Some(CapacityUnit::MemoryGib) => "GiB",
            None => "units",
        }
    }
}

properties! {
    pub struct GroupStrategy {
        /// The share of the target to run on Spot, rounded toward On-Demand. Defaults to 100.
        #[schemars(range(max = 100))]
        pub spot_percentage: Option<u32>,
        /// How many units to run On-Demand, instead of a percentage.
        #[schemars(range(max = UNIT_LIMIT))]
        pub on_demand_count: Option<u32>,
        /// The most units that may run On-Demand beyond that share. The group stays short of the rest.
        #[schemars(range(max = UNIT_LIMIT))]
        pub max_on_demand: Option<u32>,
        /// The largest percentage of the target in one Spot pool. Left out, placement decides. 100 allows one zone too.
        #[schemars(range(min = 1, max = 100))]
        pub max_pool_share: Option<u32>,
        #[serde(flatten)]
        pub shared: Strategy,
    }
}

impl GroupStrategy {
    pub fn on_demand_share(&self, target: u32) -> u32 {
        let by_percentage = target - target * self.spot_percentage.unwrap_or(100) / 100;
        self.on_demand_count.unwrap_or(by_percentage).min(target)
    }
}

defaulted! {
    pub struct Roll {
        /// When false, a launch change reaches only new members, until the `Roll` action.
        #[serde(default = "yes")]
        pub enabled: bool,
        /// The share of the target to replace at a time, rounded up.
        #[serde(default = "number::<20>")]
        #[schemars(range(min = 1, max = 100))]
        pub batch_size_percentage: u32,
        /// Whether the stack waits for the roll to end.
        #[serde(default = "yes")]
        pub wait: bool,
    }
}
