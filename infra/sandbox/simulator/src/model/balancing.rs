//! Target groups and load balancers.

use std::time::Duration;

use super::{Tags, Time};

wire_enum!(TargetState { Initial, Healthy, Unhealthy, Unused, Draining });

/// A target group of instances.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetGroup {
    pub arn: String,
    pub name: String,
    pub vpc_id: String,
    pub protocol: String,
    pub port: u16,
    pub deregistration_delay: Duration,
    /// Its health check asks for something that no guest serves.
    pub checks_amiss: bool,
    /// Includes those that are draining.
    pub targets: Vec<Target>,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub instance_id: String,
    pub port: u16,
    pub registered_at: Time,
    /// When it will be gone, once it has been deregistered.
    pub draining_until: Option<Time>,
}

/// An application or network load balancer.
#[derive(Clone, Debug, PartialEq)]
pub struct LoadBalancer {
    pub arn: String,
    pub name: String,
    pub kind: String,
    pub subnet_ids: Vec<String>,
    pub listeners: Vec<Listener>,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Listener {
    pub arn: String,
    pub port: u16,
    /// The default rule first, which has the listener's own ARN.
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub arn: String,
    /// None if it redirects, or gives a fixed response.
    pub target_group_arns: Vec<String>,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClassicBalancer {
    pub name: String,
    pub subnet_ids: Vec<String>,
    /// When each instance was registered, by its id.
    pub instances: std::collections::BTreeMap<String, Time>,
    pub tags: Tags,
}
