//! Target groups and load balancers.

use std::time::Duration;

use itertools::Itertools;

use super::{check_described, check_name, invalid, read_tags, render_tags};
use crate::ec2::Tag;
use crate::known::{ACCOUNT, REGION};
use crate::model::*;
use crate::wire::{Outcome, Request, Xml, input, members, xml};
use crate::{ApiError, Simulator};

const DEREGISTRATION_DELAY: &str = "deregistration_delay.timeout_seconds";

input! {
    struct CreateTargetGroup {
        name: String,
        protocol: String,
        port: u16,
        vpc_id: String,
        target_type: Option<String>,
        health_check_path: Option<String>,
        #[serde(default)]
        tags: Vec<Tag>,
    }

    struct CreateLoadBalancer {
        name: String,
        subnets: Vec<String>,
        r#type: Option<String>,
        scheme: Option<String>,
        security_groups: Option<Vec<String>>,
        #[serde(default)]
        tags: Vec<Tag>,
    }

    struct OneGroup {
        target_group_arn: String,
        #[serde(default)]
        attributes: Vec<Tag>,
    }

    struct OneBalancer {
        load_balancer_arn: String,
    }

    #[serde(default)]
    struct DescribeTargetGroups {
        target_group_arns: Vec<String>,
        names: Vec<String>,
    }

    struct ResourceTags {
        resource_arns: Vec<String>,
        #[serde(default)]
        tags: Vec<Tag>,
        #[serde(default)]
        tag_keys: Vec<String>,
    }
}

fn no_group() -> ApiError {
    ApiError::client("TargetGroupNotFound", "One or more target groups not found")
}

pub(super) fn no_balancer() -> ApiError {
    ApiError::client("LoadBalancerNotFound", "One or more load balancers not found")
}

impl Simulator {
    pub(crate) fn serve_elbv2(&mut self, request: &Request) -> Outcome<Xml> {
        match request.action.as_str() {
            "CreateTargetGroup" => self.create_target_group(request.input()?),
            "DeleteTargetGroup" => self.delete_target_group(request.input()?),
            "DescribeTargetGroups" => self.describe_target_groups(request.input()?),
            "DescribeTargetGroupAttributes" | "ModifyTargetGroupAttributes" => {
                self.group_attributes(request.input()?)
            }
            "CreateLoadBalancer" => self.create_load_balancer(request.input()?),
            "DeleteLoadBalancer" => {
                self.load_balancers.remove(&request.input::<OneBalancer>()?.load_balancer_arn);
                Ok(Xml::default())
            }
            "CreateListener" => self.create_listener(request),
            "DeleteListener" => self.delete_listener(request.input()?),
            "CreateRule" => self.create_rule(request),
            "DeleteRule" => self.delete_rule(request.input()?),
            "DescribeTags" => self.describe_resource_tags(request.input()?),
            "AddTags" | "RemoveTags" => self.change_resource_tags(request.input()?),
            "RegisterTargets" => self.register_targets(request.input()?),
            "DeregisterTargets" => self.deregister_targets(request.input()?),
            "DescribeTargetHealth" => self.describe_target_health(request.input()?),
            action => Err(ApiError::not_modelled(format_args!("the ELBv2 action {action}"))),
        }
    }

    pub(super) fn group(&self, arn: &str) -> Outcome<&TargetGroup> {
        self.target_groups.get(arn).ok_or_else(no_group)
    }

    pub(super) fn group_mut(&mut self, arn: &str) -> Outcome<&mut TargetGroup> {
        self.target_groups.get_mut(arn).ok_or_else(no_group)
    }

    fn new_arn(&mut self, path: &str) -> String {
        format!("arn:aws:elasticloadbalancing:{REGION}:{ACCOUNT}:{path}/{}", self.new_hex())
    }

    pub(crate) fn make_target_group(
        &mut self,
        name: &str,
        vpc_id: &str,
        protocol: &str,
        port: u16,
        tags: Tags,
    ) -> String {
        let arn = self.new_arn(&format!("targetgroup/{name}"));
        let group = TargetGroup {
            arn: arn.clone(),
            name: name.into(),
            vpc_id: vpc_id.into(),
            protocol: protocol.into(),
            port,
            deregistration_delay: self.config.delays.deregistration,
            checks_amiss: false,
            targets: Vec::new(),
            tags,
        };
        self.target_groups.insert(arn.clone(), group);
        arn
    }

    pub(crate) fn make_load_balancer(
        &mut self,
        name: &str,
        kind: &str,
        subnet_ids: Vec<String>,
        tags: Tags,
    ) -> String {
        let arn = self.new_arn(&format!("loadbalancer/{}/{name}", &kind[..3]));
        let balancer = LoadBalancer {
            arn: arn.clone(),
            name: name.into(),
            kind: kind.into(),
            subnet_ids,
            listeners: Vec::new(),
            tags,
        };
        self.load_balancers.insert(arn.clone(), balancer);
        arn
    }

    /// A repeat with the same settings gives the same group.
    fn create_target_group(&mut self, input: CreateTargetGroup) -> Outcome<Xml> {
        check_name(&input.name)?;
        if input.target_type.is_some_and(|kind| kind != "instance") {
            return Err(ApiError::not_modelled("targets other than instances"));
        }
        if self.vpcs.get(&input.vpc_id).is_none() {
            return Err(invalid(format!("The VPC ID '{}' is not found", input.vpc_id)));
        }
        let arn = match self.target_groups.values().find(|group| group.name == input.name) {
            Some(same) if (&same.protocol, same.port) == (&input.protocol, input.port) => same.arn.clone(),
            Some(_) => {
                return Err(ApiError::client(
                    "DuplicateTargetGroupName",
                    "A target group with the same name exists",
                ));
            }
            None => self.make_target_group(
                &input.name,
                &input.vpc_id,
                &input.protocol,
                input.port,
                read_tags(&input.tags)?,
            ),
        };
        Ok(xml! { "TargetGroups" => members([self.render_group(self.group(&arn)?)]) })
    }

    fn delete_target_group(&mut self, OneGroup { target_group_arn: arn, .. }: OneGroup) -> Outcome<Xml> {
        if self.rules_of(&arn).next().is_some() {
            return Err(ApiError::client(
                "ResourceInUse",
                format!("Target group '{arn}' is currently in use by a listener"),
            ));
        }
        self.target_groups.remove(&arn);
        Ok(Xml::default())
    }

    fn describe_target_groups(&self, input: DescribeTargetGroups) -> Outcome<Xml> {
        let by_arn = input.target_group_arns.iter().map(|arn| self.group(arn));
        let by_name = input
            .names
            .iter()
            .map(|name| self.target_groups().find(|it| it.name == *name).ok_or_else(no_group));
        let mut groups: Vec<_> = by_arn.chain(by_name).try_collect()?;
        if groups.is_empty() {
            groups.extend(self.target_groups());
        }
        Ok(xml! { "TargetGroups" => members(groups.into_iter().map(|group| self.render_group(group))) })
    }

    fn render_group(&self, group: &TargetGroup) -> Xml {
        xml! {
            "TargetGroupArn" => group.arn,
            "TargetGroupName" => group.name,
            "Protocol" => group.protocol,
            "Port" => group.port,
            "VpcId" => group.vpc_id,
            "TargetType" => "instance",
            "HealthCheckEnabled" => true,
            "LoadBalancerArns" => members(self.rules_of(&group.arn).map(|(balancer, _)| &balancer.arn).dedup()),
        }
    }

    /// Sets any attributes that are given, and reports them.
    fn group_attributes(&mut self, input: OneGroup) -> Outcome<Xml> {
        let group = self.group_mut(&input.target_group_arn)?;
        let delay = |Tag { key, value }: &Tag| {
            if key != DEREGISTRATION_DELAY {
                return Err(ApiError::not_modelled(format_args!("the attribute {key}")));
            }
            let seconds =
                value.as_ref().and_then(|value| value.parse().ok()).filter(|seconds| *seconds <= 3600);
            seconds.map(Duration::from_secs).ok_or_else(|| invalid(format!("{key} must be 0 to 3600")))
        };
        let delays: Vec<_> = input.attributes.iter().map(delay).try_collect()?;
        group.deregistration_delay = delays.last().copied().unwrap_or(group.deregistration_delay);
        let attribute =
            xml! { "Key" => DEREGISTRATION_DELAY, "Value" => group.deregistration_delay.as_secs() };
        Ok(xml! { "Attributes" => members([attribute]) })
    }

    fn create_load_balancer(&mut self, input: CreateLoadBalancer) -> Outcome<Xml> {
        check_name(&input.name)?;
        self.check_subnets(&input.subnets)?;
        let kind = input.r#type.as_deref().unwrap_or("application");
        if !["application", "network"].contains(&kind) {
            return Err(ApiError::not_modelled(format_args!("balancers of type {kind}")));
        }
        if kind == "application" && input.subnets.iter().map(|id| &self.subnets[id].zone).unique().count() < 2
        {
            return Err(invalid(
                "At least two subnets in two different Availability Zones must be specified",
            ));
        }
        let vpc_id = self.vpc_of(&input.subnets).cloned();
        let arn = match self.load_balancers.values().find(|balancer| balancer.name == input.name) {
            Some(same) if same.kind == kind && same.subnet_ids == input.subnets => same.arn.clone(),
            Some(_) => {
                return Err(ApiError::client(
                    "DuplicateLoadBalancerName",
                    "A load balancer with the same name exists",
                ));
            }
            None => self.make_load_balancer(&input.name, kind, input.subnets, read_tags(&input.tags)?),
        };
        let balancer = xml! {
            "LoadBalancerArn" => arn,
            "LoadBalancerName" => input.name,
            "DNSName" => format!("{}.{REGION}.elb.amazonaws.com", input.name),
            "Type" => kind,
            "VpcId" => vpc_id,
            "State" => xml! { "Code" => "active" },
        };
        Ok(xml! { "LoadBalancers" => members([balancer]) })
    }

    fn resource_tags(&mut self, arn: &str) -> Outcome<&mut Tags> {
        if arn.contains(":targetgroup/") {
            return Ok(&mut self.group_mut(arn)?.tags);
        }
        Ok(&mut self.load_balancers.get_mut(arn).ok_or_else(no_balancer)?.tags)
    }

    fn describe_resource_tags(&mut self, input: ResourceTags) -> Outcome<Xml> {
        check_described(&input.resource_arns)?;
        let describe = |arn: &String| {
            self.resource_tags(arn).map(|tags| xml! { "ResourceArn" => arn, "Tags" => render_tags(tags) })
        };
        let descriptions: Vec<_> = input.resource_arns.iter().map(describe).try_collect()?;
        Ok(xml! { "TagDescriptions" => members(descriptions) })
    }

    fn change_resource_tags(&mut self, input: ResourceTags) -> Outcome<Xml> {
        let added = read_tags(&input.tags)?;
        input.resource_arns.iter().try_for_each(|arn| self.resource_tags(arn).map(drop))?;
        for arn in &input.resource_arns {
            let tags = self.resource_tags(arn)?;
            tags.retain(|key, _| !input.tag_keys.contains(key));
            tags.extend(added.clone());
        }
        Ok(Xml::default())
    }
}
