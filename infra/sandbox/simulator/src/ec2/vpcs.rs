//! The calls that change VPCs, subnets and security groups. No traffic flows, so a group has no rules.

use std::net::Ipv4Addr;

use super::query::Described;
use super::tags::creation_tags;
use super::{Attribute, TagSpecification};
use crate::model::*;
use crate::wire::{Outcome, Xml, input, xml};
use crate::{ApiError, Simulator, known};

pub(crate) const DEFAULT_GROUP: &str = "default";

input! {
    pub(super) struct CreateVpc {
        cidr_block: String,
        #[serde(default)]
        tag_specification: Vec<TagSpecification>,
    }

    pub(super) struct DeleteVpc {
        vpc_id: String,
    }

    pub(super) struct CreateSubnet {
        vpc_id: String,
        cidr_block: String,
        availability_zone: Option<String>,
        #[serde(default)]
        tag_specification: Vec<TagSpecification>,
    }

    pub(super) struct ModifySubnet {
        subnet_id: String,
        map_public_ip_on_launch: Option<Attribute<bool>>,
    }

    pub(super) struct DeleteSubnet {
        subnet_id: String,
    }

    pub(super) struct CreateGroup {
        group_name: String,
        group_description: String,
        vpc_id: Option<String>,
        #[serde(default)]
        tag_specification: Vec<TagSpecification>,
    }

    pub(super) struct DeleteGroup {
        group_id: String,
    }
}

type Block = (Ipv4Addr, u8);

fn block(text: &str, range_error: &str) -> Outcome<Block> {
    let parts = text.split_once('/').and_then(|(start, length)| start.parse().ok().zip(length.parse().ok()));
    match parts {
        Some((start, length @ 16..=28)) => Ok((start_of((start, length)), length)),
        Some(_) => Err(ApiError::client(range_error, format!("The CIDR '{text}' is invalid."))),
        None => Err(ApiError::invalid(format!("Value ({text}) for parameter cidrBlock is invalid."))),
    }
}

fn start_of((address, length): Block) -> Ipv4Addr {
    Ipv4Addr::from_bits(address.to_bits() & (u32::MAX << (32 - length)))
}

fn contains(outer: Block, inner: Block) -> bool {
    outer.1 <= inner.1 && start_of((inner.0, outer.1)) == outer.0
}

fn check_unused(id: &str, is_used: bool) -> Outcome<()> {
    match is_used {
        true => Err(ApiError::client("DependencyViolation", format!("resource {id} has a dependent object"))),
        false => Ok(()),
    }
}

impl Simulator {
    pub(super) fn create_vpc(&mut self, input: CreateVpc) -> Outcome<Xml> {
        let (network, prefix_length) = block(&input.cidr_block, "InvalidVpc.Range")?;
        let tags = creation_tags(&input.tag_specification, "vpc")?;
        let vpc = Vpc { id: self.new_id("vpc"), network, prefix_length, tags };
        let group = SecurityGroup {
            id: self.new_id("sg"),
            vpc_id: vpc.id.clone(),
            name: DEFAULT_GROUP.into(),
            tags: Tags::new(),
        };
        let reply = xml! { "vpc" => vpc.render(self) };
        self.vpcs.insert(vpc, self.now);
        self.security_groups.insert(group, self.now);
        Ok(reply)
    }

    pub(super) fn delete_vpc(&mut self, DeleteVpc { vpc_id }: DeleteVpc) -> Outcome<Xml> {
        self.find(&self.vpcs, &vpc_id)?;
        let has_groups =
            self.security_groups.iter().any(|it| it.vpc_id == vpc_id && it.name != DEFAULT_GROUP);
        check_unused(&vpc_id, has_groups || self.subnets.iter().any(|subnet| subnet.vpc_id == vpc_id))?;
        self.security_groups.remove(&self.group_in(&vpc_id, DEFAULT_GROUP)?, self.now);
        self.vpcs.remove(&vpc_id, self.now);
        Ok(Xml::done())
    }

    pub(super) fn create_subnet(&mut self, input: CreateSubnet) -> Outcome<Xml> {
        let (vpc, cidr) = (self.find(&self.vpcs, &input.vpc_id)?, &input.cidr_block);
        let new = block(cidr, "InvalidSubnet.Range")?;
        if !contains((vpc.network, vpc.prefix_length), new) {
            return Err(ApiError::client("InvalidSubnet.Range", format!("The CIDR '{cidr}' is invalid.")));
        }
        let others = self.subnets.iter().filter(|it| it.vpc_id == vpc.id);
        if others.map(|it| (it.network, it.prefix_length)).any(|it| contains(it, new) || contains(new, it)) {
            let message = format!("The CIDR '{cidr}' conflicts with another subnet");
            return Err(ApiError::client("InvalidSubnet.Conflict", message));
        }
        let zone = input.availability_zone.unwrap_or(known::ZONES[0].into());
        if !known::ZONES.contains(&zone.as_str()) {
            return Err(ApiError::invalid(format!(
                "Value ({zone}) for parameter availabilityZone is invalid."
            )));
        }
        let subnet = Subnet {
            tags: creation_tags(&input.tag_specification, "subnet")?,
            id: self.new_id("subnet"),
            vpc_id: input.vpc_id,
            zone,
            network: new.0,
            prefix_length: new.1,
            default_for_zone: false,
            map_public_ip: false,
        };
        let reply = xml! { "subnet" => subnet.render(self) };
        self.subnets.insert(subnet, self.now);
        Ok(reply)
    }

    pub(super) fn modify_subnet_attribute(&mut self, input: ModifySubnet) -> Outcome<Xml> {
        self.find(&self.subnets, &input.subnet_id)?;
        let wanted = input.map_public_ip_on_launch.ok_or_else(|| ApiError::missing("MapPublicIpOnLaunch"))?;
        self.subnets.edit(&input.subnet_id, self.now).map_public_ip = wanted.value;
        Ok(Xml::done())
    }

    pub(super) fn delete_subnet(&mut self, DeleteSubnet { subnet_id: id }: DeleteSubnet) -> Outcome<Xml> {
        self.find(&self.subnets, &id)?;
        let classic = self.classic_balancers.values().flat_map(|balancer| &balancer.subnet_ids);
        let balancers = self.load_balancers.values().flat_map(|balancer| &balancer.subnet_ids).chain(classic);
        check_unused(
            &id,
            self.interfaces.iter().map(|it| &it.subnet_id).chain(balancers).any(|it| *it == id),
        )?;
        self.subnets.remove(&id, self.now);
        Ok(Xml::done())
    }

    pub(super) fn create_security_group(&mut self, input: CreateGroup) -> Outcome<Xml> {
        let vpc_id = self.find(&self.vpcs, input.vpc_id.as_deref().unwrap_or(known::VPC))?.id.clone();
        let name = input.group_name;
        if self.group_in(&vpc_id, &name).is_ok() {
            let message = format!("The security group '{name}' already exists for VPC '{vpc_id}'");
            return Err(ApiError::client("InvalidGroup.Duplicate", message));
        }
        let tags = creation_tags(&input.tag_specification, "security-group")?;
        let group = SecurityGroup { id: self.new_id("sg"), vpc_id, name, tags };
        Ok(xml! { "return" => true, "groupId" => self.security_groups.insert(group, self.now) })
    }

    pub(super) fn delete_security_group(
        &mut self,
        DeleteGroup { group_id: id }: DeleteGroup,
    ) -> Outcome<Xml> {
        if self.find(&self.security_groups, &id)?.name == DEFAULT_GROUP {
            return Err(ApiError::client(
                "CannotDelete",
                format!("the group {id} cannot be deleted by a user"),
            ));
        }
        check_unused(
            &id,
            self.interfaces.iter().any(|interface| interface.security_group_ids.contains(&id)),
        )?;
        self.security_groups.remove(&id, self.now);
        Ok(Xml::done())
    }

    pub(crate) fn group_in(&self, vpc_id: &str, name: &str) -> Outcome<String> {
        let group = self.security_groups.iter().find(|group| group.vpc_id == vpc_id && group.name == name);
        let message = || format!("The security group '{name}' does not exist in VPC '{vpc_id}'");
        group
            .map(|group| group.id.clone())
            .ok_or_else(|| ApiError::client("InvalidGroup.NotFound", message()))
    }
}
