//! Load balancers, which share one idea of an instance's health.

mod classic;
mod elbv2;
mod listeners;
mod targets;

use crate::ec2::{Tag, checked_tags};
use crate::model::*;
use crate::wire::{Outcome, Xml, members, xml};
use crate::{ApiError, Simulator};

/// How many resources one DescribeTags call may name.
const MAX_DESCRIBED: usize = 20;

/// What a balancer makes of a target, with the reason code of ELBv2.
pub(crate) struct Verdict {
    pub state: TargetState,
    reason: Option<&'static str>,
}

impl Verdict {
    fn new(state: TargetState, reason: &'static str) -> Self {
        Self { state, reason: Some(reason) }
    }
}

fn invalid(message: impl Into<String>) -> ApiError {
    ApiError::client("ValidationError", message)
}

fn check_name(name: &str) -> Outcome<()> {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
    if is_plain && (1..=32).contains(&name.len()) {
        return Ok(());
    }
    Err(invalid(format!("The name '{name}' must be 1 to 32 letters, digits or hyphens")))
}

fn check_described(names: &[String]) -> Outcome<()> {
    if names.len() > MAX_DESCRIBED {
        return Err(invalid("A call describes the tags of at most 20 resources"));
    }
    Ok(())
}

fn read_tags(tags: &[Tag]) -> Outcome<Tags> {
    checked_tags(tags).map_err(|error| invalid(error.message))
}

fn render_tags(tags: &Tags) -> Xml {
    members(tags.iter().map(|(key, value)| xml! { "Key" => key, "Value" => value }))
}

impl Simulator {
    /// The verdict on an instance that a balancer on these subnets has been checking since a time.
    fn verdict(&self, instance_id: &str, subnet_ids: &[String], since: Time) -> Verdict {
        let (instance, delays) = (&self.instances[instance_id], self.config.delays);
        if instance.state != InstanceState::Running {
            return Verdict::new(TargetState::Unused, "Target.InvalidState");
        }
        if !subnet_ids.iter().any(|id| self.subnets[id].zone == instance.zone) {
            return Verdict::new(TargetState::Unused, "Target.NotInUse");
        }
        let passing_since = instance.booted_at.map(|booted| since.max(booted + delays.boot));
        let has_passed = passing_since.is_some_and(|time| time + delays.target_health <= self.now);
        if has_passed && self.health_of(instance) == Health::Healthy {
            Verdict { state: TargetState::Healthy, reason: None }
        } else if self.now < since + delays.target_health {
            Verdict::new(TargetState::Initial, "Elb.InitialHealthChecking")
        } else {
            Verdict::new(TargetState::Unhealthy, "Target.FailedHealthChecks")
        }
    }

    /// Balancers drop an instance once it is terminated.
    pub(crate) fn forget_target(&mut self, instance_id: &str) {
        for group in self.target_groups.values_mut() {
            group.targets.retain(|target| target.instance_id != instance_id);
        }
        for balancer in self.classic_balancers.values_mut() {
            balancer.instances.remove(instance_id);
        }
    }

    pub(crate) fn balancer_tags(&self, arn: &str) -> Option<&Tags> {
        let classic = || self.classic_balancers.get(arn.rsplit_once(":loadbalancer/")?.1);
        (self.target_groups.get(arn).map(|group| &group.tags))
            .or_else(|| self.load_balancers.get(arn).map(|balancer| &balancer.tags))
            .or_else(|| classic().map(|balancer| &balancer.tags))
    }

    fn vpc_of(&self, subnet_ids: &[String]) -> Option<&String> {
        subnet_ids.first().map(|id| &self.subnets[id].vpc_id)
    }

    fn check_subnets(&self, ids: &[String]) -> Outcome<()> {
        match ids.iter().find(|id| self.subnets.get(id).is_none()) {
            Some(id) => Err(ApiError::client("SubnetNotFound", format!("The subnet ID '{id}' is not valid"))),
            None => Ok(()),
        }
    }
}
