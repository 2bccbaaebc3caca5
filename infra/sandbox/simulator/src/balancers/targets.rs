//! The targets of a target group.

use itertools::Itertools;

use super::Verdict;
use crate::model::*;
use crate::wire::{Outcome, Xml, input, members, xml};
use crate::world::Timer;
use crate::{ApiError, Simulator};

input! {
    pub(super) struct Targets {
        target_group_arn: String,
        #[serde(default)]
        targets: Vec<TargetId>,
    }

    struct TargetId {
        id: String,
        port: Option<u16>,
    }
}

impl TargetId {
    fn position_in(&self, group: &TargetGroup) -> Option<usize> {
        let port = self.port.unwrap_or(group.port);
        group.targets.iter().position(|target| target.port == port && target.instance_id == self.id)
    }
}

impl Simulator {
    /// Registering a target again changes nothing, unless it is draining.
    pub(super) fn register_targets(&mut self, input: Targets) -> Outcome<Xml> {
        let vpc_id = &self.group(&input.target_group_arn)?.vpc_id;
        let vpc_of = |id| Some(&self.subnets.get(&self.instances.get(id)?.subnet_id)?.vpc_id);
        if let Some(target) = input.targets.iter().find(|it| vpc_of(&it.id).is_some_and(|its| its != vpc_id))
        {
            let message = format!("The following targets are not in the target group VPC: '{}'", target.id);
            return Err(ApiError::client("InvalidTarget", message));
        }
        let is_running =
            |id: &&String| self.find(&self.instances, id).is_ok_and(|it| it.state == InstanceState::Running);
        let refused = input.targets.iter().map(|target| &target.id).filter(|id| !is_running(id)).join("', '");
        if !refused.is_empty() {
            let message = format!(
                "The following targets are not in a running state and cannot be registered: '{refused}'"
            );
            return Err(ApiError::client("InvalidTarget", message));
        }
        let (now, group) = (self.now, self.group_mut(&input.target_group_arn)?);
        for id in &input.targets {
            let port = id.port.unwrap_or(group.port);
            let target =
                Target { instance_id: id.id.clone(), port, registered_at: now, draining_until: None };
            match id.position_in(group).map(|position| &mut group.targets[position]) {
                Some(draining @ Target { draining_until: Some(_), .. }) => *draining = target,
                Some(_) => {}
                None => group.targets.push(target),
            }
        }
        Ok(Xml::default())
    }

    /// Succeeds for a target that is not registered.
    pub(super) fn deregister_targets(&mut self, input: Targets) -> Outcome<Xml> {
        let (now, group) = (self.now, self.group_mut(&input.target_group_arn)?);
        let until = now + group.deregistration_delay;
        for id in &input.targets {
            if let Some(position) = id.position_in(group) {
                group.targets[position].draining_until.get_or_insert(until);
            }
        }
        self.schedule(until, Timer::Drained(input.target_group_arn));
        Ok(Xml::default())
    }

    pub(crate) fn drop_drained_targets(&mut self, arn: &str) {
        if let Some(group) = self.target_groups.get_mut(arn) {
            group.targets.retain(|target| target.draining_until.is_none_or(|until| self.now < until));
        }
    }

    pub(super) fn describe_target_health(&self, input: Targets) -> Outcome<Xml> {
        let group = self.group(&input.target_group_arn)?;
        let render = |id: &str, port: u16, verdict: Verdict| {
            xml! {
                "Target" => xml! { "Id" => id, "Port" => port },
                "HealthCheckPort" => port,
                "TargetHealth" => xml! { "State" => verdict.state, "Reason" => verdict.reason },
            }
        };
        let registered =
            |target: &Target| render(&target.instance_id, target.port, self.target_health(group, target));
        let named = |id: &TargetId| match id.position_in(group) {
            Some(position) => registered(&group.targets[position]),
            None => render(
                &id.id,
                id.port.unwrap_or(group.port),
                Verdict::new(TargetState::Unused, "Target.NotRegistered"),
            ),
        };
        let descriptions = match input.targets.as_slice() {
            [] => members(group.targets.iter().map(registered)),
            ids => members(ids.iter().map(named)),
        };
        Ok(xml! { "TargetHealthDescriptions" => descriptions })
    }

    pub(crate) fn target_health(&self, group: &TargetGroup, target: &Target) -> Verdict {
        match self.rules_of(&group.arn).next() {
            _ if target.draining_until.is_some() => {
                Verdict::new(TargetState::Draining, "Target.DeregistrationInProgress")
            }
            None => Verdict::new(TargetState::Unused, "Target.NotInUse"),
            Some((balancer, rule)) => {
                let since = target.registered_at.max(rule.created_at);
                match self.verdict(&target.instance_id, &balancer.subnet_ids, since) {
                    Verdict { state: TargetState::Healthy, .. } if group.checks_amiss => {
                        Verdict::new(TargetState::Unhealthy, "Target.ResponseCodeMismatch")
                    }
                    verdict => verdict,
                }
            }
        }
    }
}
