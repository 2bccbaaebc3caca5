//! Instance types by what they must have, under EC2's own names.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{choices, properties};

/// The most types that a resource may use. With six zones, a fleet takes no more.
pub const TYPE_LIMIT: usize = 50;

properties! {
    pub struct InstanceRequirements {
        /// vCPUs.
        pub v_cpu_count: Option<WholeRange>,
        /// Memory.
        #[serde(rename = "MemoryMiB")]
        pub memory_mib: Option<WholeRange>,
        /// Memory for each vCPU.
        #[serde(rename = "MemoryGiBPerVCpu")]
        pub memory_gib_per_v_cpu: Option<Range>,
        /// Defaults to any that the image runs on.
        #[schemars(length(min = 1, max = 4))]
        pub cpu_manufacturers: Option<BTreeSet<CpuManufacturer>>,
        /// Defaults to both.
        #[schemars(length(min = 1, max = 2))]
        pub instance_generations: Option<BTreeSet<Generation>>,
        /// Only these, such as `m6*` or `c7g.*`. Give this or `ExcludedInstanceTypes`.
        #[schemars(length(min = 1, max = 400))]
        pub allowed_instance_types: Option<Vec<TypePattern>>,
        /// None of these.
        #[schemars(length(min = 1, max = 400))]
        pub excluded_instance_types: Option<Vec<TypePattern>>,
        /// Defaults to `excluded`.
        pub bare_metal: Option<Inclusion>,
        /// The T types. Defaults to `excluded`.
        pub burstable_performance: Option<Inclusion>,
        /// Instance-store disks. Defaults to `included`.
        pub local_storage: Option<Inclusion>,
        /// Of instance-store disks.
        #[serde(rename = "TotalLocalStorageGB")]
        pub total_local_storage_gb: Option<Range>,
        /// The most interfaces that the type takes.
        pub network_interface_count: Option<WholeRange>,
        /// The baseline.
        pub network_bandwidth_gbps: Option<Range>,
        /// The baseline.
        pub baseline_ebs_bandwidth_mbps: Option<WholeRange>,
        /// Defaults to any, or none.
        #[schemars(length(min = 1, max = 3))]
        pub accelerator_types: Option<BTreeSet<AcceleratorType>>,
        /// `Max: 0` leaves out the types that have any.
        pub accelerator_count: Option<WholeRange>,
        /// Of all its accelerators.
        #[serde(rename = "AcceleratorTotalMemoryMiB")]
        pub accelerator_total_memory_mib: Option<WholeRange>,
        /// Leaves out types whose Spot price for each unit is more than this above the cheapest C, M or R type's.
        /// Defaults to 100.
        #[schemars(range(max = 999_999))]
        pub spot_max_price_percentage_over_lowest_price: Option<u32>,
    }
}

impl InstanceRequirements {
    /// Each requirement by name, with itself and those before it. The first that nothing meets is the one to name.
    pub fn one_by_one(&self) -> Vec<(String, Self)> {
        let Value::Object(given) = crate::to_json(self) else { return Vec::new() };
        // EC2 leaves these types out unless it is told otherwise, so that must not hide another cause.
        let widest = Self {
            bare_metal: Some(Inclusion::Included),
            burstable_performance: Some(Inclusion::Included),
            ..Self::default()
        };
        let Value::Object(mut so_far) = crate::to_json(&widest) else { return Vec::new() };
        let defaults: Map<_, _> = so_far
            .keys()
            .filter(|name| !given.contains_key(*name))
            .map(|name| (name.clone(), "excluded".into()))
            .collect();
        let step = |(name, value): (String, Value)| {
            so_far.insert(name.clone(), value);
            Some((name, serde_json::from_value(so_far.clone().into()).ok()?))
        };
        given.into_iter().chain(defaults).filter_map(step).collect()
    }
}

properties! {
    pub struct WholeRange {
        /// Defaults to no limit.
        #[schemars(range(max = 100_000_000))]
        pub min: Option<u32>,
        /// Defaults to no limit.
        #[schemars(range(max = 100_000_000))]
        pub max: Option<u32>,
    }
}

properties! {
    pub struct Range {
        /// Defaults to no limit.
        pub min: Option<f64>,
        /// Defaults to no limit.
        pub max: Option<f64>,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("pattern" = "^[a-z0-9.*-]{1,30}$", "x-expects" = "an instance type or a pattern, such as m6i.large or m6*"))]
pub struct TypePattern(pub String);

choices! {
    pub enum CpuManufacturer { Intel, Amd, AmazonWebServices, Apple }
}

choices! {
    pub enum Generation { Current, Previous }
}

choices! {
    pub enum Inclusion { Included, Required, Excluded }
}

choices! {
    pub enum AcceleratorType { Gpu, Fpga, Inference }
}
