//! Classic load balancers.

use itertools::Itertools;

use super::{check_described, check_name, read_tags, render_tags};
use crate::InstanceState;
use crate::ec2::Tag;
use crate::known::REGION;
use crate::model::*;
use crate::wire::{Outcome, Request, Xml, input, members, xml};
use crate::{ApiError, Simulator};

input! {
    struct CreateBalancer {
        load_balancer_name: String,
        listeners: Vec<ClassicListener>,
        subnets: Vec<String>,
        security_groups: Option<Vec<String>>,
        scheme: Option<String>,
        #[serde(default)]
        tags: Vec<Tag>,
    }

    struct ClassicListener {
        protocol: String,
        load_balancer_port: u16,
        instance_protocol: Option<String>,
        instance_port: u16,
    }

    #[serde(default)]
    struct Balancers {
        load_balancer_names: Vec<String>,
        tags: Vec<Tag>,
    }

    struct Members {
        load_balancer_name: String,
        #[serde(default)]
        instances: Vec<Member>,
    }

    struct Member {
        instance_id: String,
    }
}

fn no_balancer(name: &str) -> ApiError {
    ApiError::client("LoadBalancerNotFound", format!("There is no ACTIVE Load Balancer named '{name}'"))
}

fn dns_name(name: &str) -> String {
    format!("{name}.{REGION}.elb.amazonaws.com")
}

fn render_instances(balancer: &ClassicBalancer) -> Xml {
    xml! { "Instances" => members(balancer.instances.keys().map(|id| xml! { "InstanceId" => id })) }
}

impl Simulator {
    pub(crate) fn serve_classic(&mut self, request: &Request) -> Outcome<Xml> {
        match request.action.as_str() {
            "CreateLoadBalancer" => self.create_classic_balancer(request.input()?),
            "DeleteLoadBalancer" => {
                self.classic_balancers.remove(&request.input::<Members>()?.load_balancer_name);
                Ok(Xml::default())
            }
            "DescribeLoadBalancers" => self.describe_classic_balancers(request.input()?),
            "DescribeTags" => self.describe_classic_tags(request.input()?),
            "AddTags" => self.add_classic_tags(request.input()?),
            "RegisterInstancesWithLoadBalancer" => self.register_instances(request.input()?),
            "DeregisterInstancesFromLoadBalancer" => self.deregister_instances(request.input()?),
            "DescribeInstanceHealth" => self.describe_instance_health(request.input()?),
            action => Err(ApiError::not_modelled(format_args!("the classic load balancer action {action}"))),
        }
    }

    pub(crate) fn make_classic_balancer(&mut self, name: &str, subnet_ids: Vec<String>, tags: Tags) {
        let balancer = ClassicBalancer { name: name.into(), subnet_ids, instances: Default::default(), tags };
        self.classic_balancers.insert(name.into(), balancer);
    }

    fn classic(&self, name: &str) -> Outcome<&ClassicBalancer> {
        self.classic_balancers.get(name).ok_or_else(|| no_balancer(name))
    }

    fn classic_mut(&mut self, name: &str) -> Outcome<&mut ClassicBalancer> {
        self.classic_balancers.get_mut(name).ok_or_else(|| no_balancer(name))
    }

    fn classics(&self, names: &[String]) -> Outcome<Vec<&ClassicBalancer>> {
        names.iter().map(|name| self.classic(name)).collect()
    }

    fn create_classic_balancer(&mut self, input: CreateBalancer) -> Outcome<Xml> {
        let name = &input.load_balancer_name;
        check_name(name)?;
        self.check_subnets(&input.subnets)?;
        match self.classic_balancers.get(name) {
            Some(same) if same.subnet_ids == input.subnets => {}
            Some(_) => {
                return Err(ApiError::client(
                    "DuplicateLoadBalancerName",
                    "A load balancer with the same name exists",
                ));
            }
            None => self.make_classic_balancer(name, input.subnets, read_tags(&input.tags)?),
        }
        Ok(xml! { "DNSName" => dns_name(name) })
    }

    fn describe_classic_balancers(&self, input: Balancers) -> Outcome<Xml> {
        let mut balancers = self.classics(&input.load_balancer_names)?;
        if balancers.is_empty() {
            balancers.extend(self.classic_balancers.values());
        }
        let descriptions = balancers.into_iter().map(|balancer| {
            render_instances(balancer).and(xml! {
                "LoadBalancerName" => balancer.name,
                "DNSName" => dns_name(&balancer.name),
                "VPCId" => self.vpc_of(&balancer.subnet_ids),
                "Subnets" => members(&balancer.subnet_ids),
                "AvailabilityZones" => members(balancer.subnet_ids.iter().map(|id| &self.subnets[id].zone)),
            })
        });
        Ok(xml! { "LoadBalancerDescriptions" => members(descriptions) })
    }

    fn describe_classic_tags(&self, input: Balancers) -> Outcome<Xml> {
        check_described(&input.load_balancer_names)?;
        let balancers = self.classics(&input.load_balancer_names)?.into_iter();
        let descriptions =
            balancers.map(|it| xml! { "LoadBalancerName" => it.name, "Tags" => render_tags(&it.tags) });
        Ok(xml! { "TagDescriptions" => members(descriptions) })
    }

    fn add_classic_tags(&mut self, input: Balancers) -> Outcome<Xml> {
        let name = input
            .load_balancer_names
            .iter()
            .exactly_one()
            .map_err(|_| super::invalid("Name exactly one load balancer"))?;
        self.classic_mut(name)?.tags.extend(read_tags(&input.tags)?);
        Ok(Xml::default())
    }

    fn check_members(&self, input: &Members, allowed: impl Fn(&Instance) -> bool) -> Outcome<()> {
        self.classic(&input.load_balancer_name)?;
        match input
            .instances
            .iter()
            .find(|it| !self.find(&self.instances, &it.instance_id).is_ok_and(&allowed))
        {
            Some(member) => Err(ApiError::client(
                "InvalidInstance",
                format!("The instance {} is not valid", member.instance_id),
            )),
            None => Ok(()),
        }
    }

    fn register_instances(&mut self, input: Members) -> Outcome<Xml> {
        self.check_members(&input, Instance::is_live)?;
        let (now, balancer) = (self.now, self.classic_mut(&input.load_balancer_name)?);
        for member in input.instances {
            balancer.instances.entry(member.instance_id).or_insert(now);
        }
        Ok(render_instances(balancer))
    }

    fn deregister_instances(&mut self, input: Members) -> Outcome<Xml> {
        self.check_members(&input, |_| true)?;
        let balancer = self.classic_mut(&input.load_balancer_name)?;
        for member in &input.instances {
            balancer.instances.remove(&member.instance_id);
        }
        Ok(render_instances(balancer))
    }

    fn describe_instance_health(&self, input: Members) -> Outcome<Xml> {
        self.check_members(&input, |_| true)?;
        let balancer = self.classic(&input.load_balancer_name)?;
        let mut ids = input.instances.iter().map(|member| &member.instance_id).collect_vec();
        if ids.is_empty() {
            ids.extend(balancer.instances.keys());
        }
        let states = ids.into_iter().map(|id| {
            let verdict = balancer.instances.get(id).map(|since| self.verdict(id, &balancer.subnet_ids, *since).state);
            let (state, blame, description) = match verdict {
                Some(TargetState::Healthy) => ("InService", "N/A", "N/A"),
                Some(TargetState::Initial) => ("OutOfService", "ELB", "Instance registration is still in progress."),
                Some(TargetState::Unhealthy) => ("OutOfService", "Instance", "Instance has failed at least the UnhealthyThreshold number of health checks consecutively."),
                Some(_) if self.instances[id].state != InstanceState::Running => ("OutOfService", "Instance", "Instance is in stopped state."),
                Some(_) => ("OutOfService", "ELB", "Instance is in the EC2 Availability Zone for which LoadBalancer is not configured to route traffic to."),
                None => ("OutOfService", "N/A", "Instance is not currently registered with the LoadBalancer."),
            };
            xml! { "InstanceId" => id, "State" => state, "ReasonCode" => blame, "Description" => description }
        });
        Ok(xml! { "InstanceStates" => members(states) })
    }
}
