//! What changes a group's target over time: metrics and schedules.

use std::collections::BTreeMap;

use super::{When, choices, defaulted, number, properties};

/// Far more than any group has, and small enough that a percentage of it fits in 32 bits.
pub const UNIT_LIMIT: u32 = 10_000_000;

defaulted! {
    pub struct Scaling {
        /// The metrics to keep near their values. The largest need wins.
        #[serde(default)]
        #[schemars(length(max = 8))]
        pub targets: Vec<ScalingTarget>,
        /// Seconds after a member starts to serve, during which its CPU and its share of a custom metric do not count.
        #[serde(default = "number::<120>")]
        #[schemars(range(max = 3600), extend("x-unit" = "seconds"))]
        pub warmup: u32,
    }
}

properties! {
    pub struct ScalingTarget {
        /// What to measure.
        pub metric: MetricKind,
        /// For `cpu`, a percentage. For `requests-per-target`, requests a minute. For `queue-backlog`, messages for
        /// each unit.
        #[schemars(extend("exclusiveMinimum" = 0, "maximum" = 1e15))]
        pub value: f64,
        /// For `queue-backlog`: an SQS queue in this account and Region.
        #[schemars(extend("pattern" = "^[A-Za-z0-9_-]{1,80}(\\.fifo)?$", "x-expects" = "the name of an SQS queue, not its URL or ARN"))]
        pub queue_name: Option<String>,
        /// For `custom`, as in CloudWatch. The metric must fall in proportion as the group grows.
        #[schemars(length(min = 1, max = 255))]
        pub namespace: Option<String>,
        /// For `custom`.
        #[schemars(length(min = 1, max = 255))]
        pub metric_name: Option<String>,
        /// For `custom`: a map from each name to its value.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        #[schemars(extend("maxProperties" = 30, "additionalProperties" = {"type": "string", "minLength": 1, "maxLength": 1024}))]
        pub dimensions: BTreeMap<String, String>,
        /// For `custom`. Defaults to `Average`.
        pub statistic: Option<Statistic>,
        /// For `custom`: the seconds between its data points, a multiple of 60. Defaults to 60.
        #[schemars(range(min = 60, max = 300), extend("x-unit" = "seconds"))]
        pub period: Option<u32>,
    }
}

choices! {
    #[derive(Default)]
    #[schemars(extend("x-aliases" = {
        "ASGAverageCPUUtilization": "cpu",
        "ALBRequestCountPerTarget": "requests-per-target"
    }))]
    pub enum MetricKind { #[default] Cpu, RequestsPerTarget, QueueBacklog, Custom }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
pub enum Statistic {
    Average,
    Sum,
    Minimum,
    Maximum,
    SampleCount,
}

properties! {
    pub struct CapacitySchedule {
        /// Each value holds until another schedule sets it, or it changes in the template.
        pub capacity: ScheduledCapacity,
        #[serde(flatten)]
        pub when: When,
    }
}

properties! {
    #[derive(Copy)]
    pub struct ScheduledCapacity {
        /// In place of `Capacity.Minimum`.
        #[schemars(range(max = UNIT_LIMIT))]
        pub minimum: Option<u32>,
        /// In place of `Capacity.Maximum`.
        #[schemars(range(max = UNIT_LIMIT))]
        pub maximum: Option<u32>,
        /// As if an operator had scaled the group to it.
        #[schemars(range(max = UNIT_LIMIT))]
        pub target: Option<u32>,
    }
}
