//! What nodes and groups share: where they may run, how they choose, and how they serve.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{InstanceRequirements, Price, TYPE_LIMIT, Window, choices, defaulted, number, properties, yes};
use crate::ids::{BalancerName, InstanceType, SubnetId, TargetGroupArn};

properties! {
    pub struct Service {
        /// The types that may be launched. More types mean fewer interruptions. Give this or `InstanceRequirements`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[schemars(length(min = 1, max = TYPE_LIMIT))]
        pub instance_types: Vec<InstanceType>,
        /// What the types must have. Resolved to at most 50 at each create or update, then pinned.
        pub instance_requirements: Option<InstanceRequirements>,
        /// At most one for each zone, all in one VPC.
        #[schemars(length(min = 1, max = 6))]
        pub subnet_ids: Vec<SubnetId>,
        /// Those of `InstanceTypes` to try first.
        #[serde(default)]
        #[schemars(length(max = 50))]
        pub preferred_instance_types: Vec<InstanceType>,
        /// The type for On-Demand instances. Defaults to any of `InstanceTypes`.
        pub on_demand_instance_type: Option<InstanceType>,
        /// Selects the price market. Defaults to the image's.
        pub product: Option<Product>,
        /// When an instance counts as healthy, and what happens when it does not.
        #[serde(default)]
        pub health_check: HealthCheck,
        /// Target groups to keep instances registered in. Each needs the opt-in tag.
        #[serde(default)]
        #[schemars(length(max = 10))]
        pub target_group_arns: BTreeSet<TargetGroupArn>,
        /// Classic Load Balancers, likewise.
        #[serde(default)]
        #[schemars(length(max = 10))]
        pub load_balancer_names: BTreeSet<BalancerName>,
        /// Plain text, run through SSM before a planned termination, within the drain time. It can run twice.
        #[schemars(length(max = 16384))]
        pub shutdown_script: Option<String>,
    }
}

impl Service {
    pub fn balancers(&self) -> BTreeSet<Balancer> {
        let groups = self.target_group_arns.iter().cloned().map(Balancer::TargetGroup);
        groups.chain(self.load_balancer_names.iter().cloned().map(Balancer::Classic)).collect()
    }

    pub fn all_types(&self) -> BTreeSet<&InstanceType> {
        self.instance_types.iter().chain(&self.on_demand_instance_type).collect()
    }

    pub fn health_source(&self, has_cluster: bool) -> HealthSource {
        match self.health_check.source {
            Some(source) => source,
            None if !self.target_group_arns.is_empty() => HealthSource::TargetGroup,
            None if !self.load_balancer_names.is_empty() => HealthSource::Elb,
            None if has_cluster => HealthSource::Kubernetes,
            None => HealthSource::Ec2,
        }
    }

    pub fn script(&self) -> Option<&str> {
        self.shutdown_script.as_deref().filter(|script| !script.trim().is_empty())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Balancer {
    TargetGroup(TargetGroupArn),
    Classic(BalancerName),
}

impl fmt::Display for Balancer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TargetGroup(arn) => {
                write!(formatter, "target group {}", arn.as_str().split('/').nth(1).unwrap_or(arn.as_str()))
            }
            Self::Classic(name) => write!(formatter, "load balancer {name}"),
        }
    }
}

choices! {
    #[derive(Default)]
    #[schemars(extend("x-aliases" = {
        "Linux": "Linux/UNIX",
        "Linux/UNIX (Amazon VPC)": "Linux/UNIX",
        "Windows (Amazon VPC)": "Windows",
        "RHEL": "Red Hat",
        "Red Hat Enterprise Linux": "Red Hat",
        "Red Hat Enterprise Linux (Amazon VPC)": "Red Hat",
        "SUSE Linux": "SUSE",
        "SUSE Linux (Amazon VPC)": "SUSE"
    }))]
    pub enum Product {
        #[default]
        #[serde(rename = "Linux/UNIX")]
        Linux,
        #[serde(rename = "Windows")]
        Windows,
        #[serde(rename = "Red Hat")]
        RedHat,
        #[serde(rename = "SUSE")]
        Suse,
    }
}

impl Product {
    /// The market that an image with these `PlatformDetails` is priced in.
    pub fn of_platform(platform: &str) -> Self {
        let named = [("Windows", Self::Windows), ("Red Hat", Self::RedHat), ("SUSE", Self::Suse)];
        named
            .into_iter()
            .find(|(name, _)| platform.starts_with(name))
            .map_or(Self::Linux, |(_, product)| product)
    }

    /// As EC2's prices and reservations spell it.
    pub fn platform(self) -> &'static str {
        match self {
            Self::Linux => "Linux/UNIX",
            Self::Windows => "Windows",
            Self::RedHat => "Red Hat Enterprise Linux",
            Self::Suse => "SUSE Linux",
        }
    }
}

defaulted! {
    pub struct Strategy {
        /// How much downtime is worth against the bill. `equal-distribution` is for groups.
        #[serde(default)]
        pub orientation: Orientation,
        /// The most to pay for Spot, in dollars an hour.
        pub max_price: Option<Price>,
        /// Run On-Demand when Spot cannot be had.
        #[serde(default = "yes")]
        pub fallback_to_on_demand: bool,
        /// Seconds to keep trying Spot before that.
        #[serde(default)]
        #[schemars(range(max = 86400), extend("x-unit" = "seconds"))]
        pub fallback_after: u32,
        /// When to return to Spot. Defaults to `always`. A node restarts to return; an imported instance waits for its first move.
        pub revert_to_spot: Option<RevertToSpot>,
        /// For `RevertToSpot: windows`: weekly periods in UTC, such as `Sun:02:00-Sun:04:00`.
        #[serde(default)]
        #[schemars(length(max = 28))]
        pub revert_windows: Vec<Window>,
        /// Run On-Demand where an idle Reserved Instance pays for it.
        #[serde(default)]
        pub utilize_reserved_instances: bool,
        /// Run On-Demand where an unused Savings Plan pays for it.
        #[serde(default)]
        pub utilize_commitments: bool,
        /// The most seconds between leaving service and termination. Skipped when there is nothing to drain.
        #[serde(default = "number::<120>")]
        #[schemars(range(max = 3600), extend("x-unit" = "seconds"))]
        pub draining_timeout: u32,
        /// What a rebalance recommendation does. Defaults to `replace` for groups and `ignore` for nodes.
        pub on_rebalance: Option<OnRebalance>,
    }
}

choices! {
    #[derive(Default)]
    #[schemars(extend("x-aliases" = {
        "costOriented": "cost",
        "cheapest": "cost",
        "availabilityOriented": "availability",
        "equalAzDistribution": "equal-distribution"
    }))]
    pub enum Orientation { #[default] Balanced, Cost, Availability, EqualDistribution }
}

choices! {
    pub enum RevertToSpot { Always, Never, Windows }
}

choices! {
    pub enum OnRebalance { Replace, Ignore }
}

choices! {
    pub enum HealthSource { Ec2, TargetGroup, Elb, Kubernetes }
}

defaulted! {
    pub struct HealthCheck {
        /// Defaults to `target-group`, `elb` or `kubernetes` when one is configured, else `ec2`.
        #[serde(rename = "Type")]
        pub source: Option<HealthSource>,
        /// Seconds that a new instance has before failed checks count.
        #[serde(default = "number::<120>")]
        #[schemars(range(max = 86400), extend("x-unit" = "seconds"))]
        pub grace_period: u32,
        /// Seconds of failed checks that make an instance unhealthy.
        #[serde(default = "number::<120>")]
        #[schemars(range(max = 86400), extend("x-unit" = "seconds"))]
        pub unhealthy_duration: u32,
        /// Replace unhealthy instances.
        #[serde(default = "yes")]
        pub auto_healing: bool,
    }
}
