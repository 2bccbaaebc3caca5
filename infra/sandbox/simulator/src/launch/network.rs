//! Checks network interfaces, whether they are made by a launch or by themselves.

use itertools::Itertools;

use super::{InterfaceSpec, LaunchSpec};
use crate::ec2::DEFAULT_GROUP;
use crate::model::*;
use crate::wire::Outcome;
use crate::world::{Addressing, InterfacePlan, Pool};
use crate::{ApiError, InstanceType, Simulator, known};

const MAX_SECURITY_GROUPS: usize = 5;
const MAX_IPV6_ADDRESSES: u32 = 10;

#[derive(Clone, Debug)]
pub(crate) struct PlannedAttachment {
    pub source: PlannedInterface,
    pub device_index: u32,
    pub delete_on_termination: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum PlannedInterface {
    Existing(String),
    New(InterfacePlan),
}

fn subnet_full(subnet_id: &str) -> ApiError {
    let message =
        format!("There are not enough free addresses in subnet '{subnet_id}' to satisfy the request.");
    ApiError::client("InsufficientFreeAddressesInSubnet", message)
}

impl Simulator {
    /// A launch's interfaces, the primary one first, and their zone.
    pub(super) fn plan_interfaces(
        &self,
        spec: &LaunchSpec,
        kind: &'static InstanceType,
    ) -> Outcome<(Vec<PlannedAttachment>, String)> {
        let specs = self.interface_specs(spec)?;
        let indexes: Vec<_> = specs.iter().map(|it| it.device_index).collect();
        if indexes.first() != Some(&Some(0)) || !indexes.iter().all_unique() {
            return Err(ApiError::invalid(
                "Each network interface requires a unique device index, and one must be 0.",
            ));
        }
        if specs.len() > 1 && specs.iter().any(|it| it.associate_public_ip_address == Some(true)) {
            let message = "The associatePublicIPAddress parameter cannot be specified when launching with multiple network interfaces.";
            return Err(ApiError::combination(message));
        }
        let (mut planned, mut zone) = (Vec::new(), spec.placement.availability_zone.clone());
        for interface in &specs {
            let (source, its_zone) = match &interface.network_interface_id {
                Some(id) => {
                    (PlannedInterface::Existing(id.clone()), &self.reusable_interface(id, interface)?.zone)
                }
                None => {
                    let subnet = match &interface.subnet_id {
                        Some(id) => self.find(&self.subnets, id)?,
                        None => self.default_subnet(
                            zone.as_deref(),
                            kind,
                            spec.instance_market_options.is_some(),
                        )?,
                    };
                    (PlannedInterface::New(self.plan_interface(subnet, interface)?), &subnet.zone)
                }
            };
            if zone.get_or_insert_with(|| its_zone.clone()) != its_zone {
                return Err(ApiError::invalid(format!(
                    "The subnet is in {its_zone}, which is not the zone of the launch."
                )));
            }
            planned.push(PlannedAttachment {
                device_index: interface.device_index.unwrap_or_default(),
                delete_on_termination: interface
                    .delete_on_termination
                    .unwrap_or(interface.network_interface_id.is_none()),
                source,
            });
        }
        Ok((planned, zone.unwrap_or_default()))
    }

    /// The interfaces that a launch lists, or else the one that its top-level parameters describe.
    fn interface_specs(&self, spec: &LaunchSpec) -> Outcome<Vec<InterfaceSpec>> {
        if !spec.security_group.is_empty() && spec.subnet_id.is_some() {
            return Err(ApiError::combination(
                "The parameter groupName cannot be used with the parameter subnet",
            ));
        }
        let named: Vec<_> =
            spec.security_group.iter().map(|name| self.group_in(known::VPC, name)).try_collect()?;
        let top_level = InterfaceSpec {
            subnet_id: spec.subnet_id.clone(),
            security_group_id: spec.security_group_id.iter().cloned().chain(named).collect(),
            private_ip_address: spec.private_ip_address,
            ipv6_address_count: spec.ipv6_address_count,
            ..InterfaceSpec::default()
        };
        if spec.network_interface.is_empty() {
            return Ok(vec![InterfaceSpec { device_index: Some(0), ..top_level }]);
        }
        if top_level != InterfaceSpec::default() {
            return Err(ApiError::combination(
                "Network interfaces and an instance-level subnet ID, security groups or addresses may not be \
                 specified on the same request",
            ));
        }
        Ok(spec.network_interface.iter().cloned().sorted_by_key(|it| it.device_index).collect())
    }

    fn reusable_interface(&self, id: &str, spec: &InterfaceSpec) -> Outcome<&NetworkInterface> {
        let interface = self.find(&self.interfaces, id)?;
        let bare = InterfaceSpec {
            device_index: spec.device_index,
            network_interface_id: Some(id.into()),
            delete_on_termination: spec.delete_on_termination.and(Some(false)),
            ..InterfaceSpec::default()
        };
        if *spec != bare {
            return Err(ApiError::combination(
                "An existing network interface may not specify a subnet, groups, addresses or delete on termination",
            ));
        }
        if interface.attachment.is_some() {
            return Err(ApiError::client(
                "InvalidNetworkInterface.InUse",
                format!("Interface: [{id}] in use."),
            ));
        }
        Ok(interface)
    }

    /// With no zone given, EC2 picks one that has capacity.
    fn default_subnet(
        &self,
        zone: Option<&str>,
        kind: &'static InstanceType,
        is_spot: bool,
    ) -> Outcome<&Subnet> {
        let market = if is_spot { Market::Spot } else { Market::OnDemand };
        let has_room =
            |zone| kind.is_offered_in(zone) && self.markets.capacity(market, Pool::new(zone, kind)) > 0;
        let zone =
            zone.or_else(|| known::ZONES.into_iter().find(|zone| has_room(zone))).unwrap_or(known::ZONES[0]);
        let subnet = self.subnets.iter().find(|subnet| subnet.default_for_zone && subnet.zone == zone);
        subnet.ok_or_else(|| ApiError::invalid(format!("Invalid availability zone: [{zone}]")))
    }

    pub(crate) fn plan_interface(&self, subnet: &Subnet, spec: &InterfaceSpec) -> Outcome<InterfacePlan> {
        match spec.private_ip_address {
            Some(address) if !Addressing::is_usable(subnet, address) => {
                return Err(ApiError::invalid(format!(
                    "Address {address} does not fall within the subnet's address range"
                )));
            }
            Some(address) if self.addressing.is_taken(subnet, address) => {
                return Err(ApiError::client(
                    "InvalidIPAddress.InUse",
                    format!("Address {address} is in use."),
                ));
            }
            _ if self.addressing.free_in(subnet) == 0 => return Err(subnet_full(&subnet.id)),
            _ => {}
        }
        let ipv6_count = spec.ipv6_address_count.unwrap_or(0);
        if ipv6_count > MAX_IPV6_ADDRESSES {
            return Err(ApiError::invalid(format!(
                "An interface takes at most {MAX_IPV6_ADDRESSES} IPv6 addresses."
            )));
        }
        Ok(InterfacePlan {
            subnet_id: subnet.id.clone(),
            description: spec.description.clone().unwrap_or_default(),
            private_ip: spec.private_ip_address,
            ipv6_count,
            security_group_ids: self.checked_groups(&spec.security_group_id, &subnet.vpc_id)?,
            associate_public_ip: spec.associate_public_ip_address.unwrap_or(subnet.map_public_ip),
        })
    }

    /// The groups given, or else the VPC's default one.
    pub(crate) fn checked_groups(&self, ids: &[String], vpc_id: &str) -> Outcome<Vec<String>> {
        if ids.len() > MAX_SECURITY_GROUPS {
            let message = "The maximum number of security groups per interface has been reached.";
            return Err(ApiError::client("SecurityGroupsPerInterfaceLimitExceeded", message));
        }
        if ids.is_empty() {
            return Ok(vec![self.group_in(vpc_id, DEFAULT_GROUP)?]);
        }
        let checked = |id: &String| match self.find(&self.security_groups, id)?.vpc_id == vpc_id {
            true => Ok(id.clone()),
            false => {
                let message = format!("Security group {id} and the subnet belong to different networks.");
                Err(ApiError::client("InvalidParameter", message))
            }
        };
        ids.iter().unique().map(checked).collect()
    }

    /// How many instances with these interfaces can be given addresses, if that is `minimum` or more.
    pub(super) fn addresses_for(&self, interfaces: &[PlannedAttachment], minimum: u32) -> Outcome<u32> {
        let new = interfaces.iter().filter_map(|interface| match &interface.source {
            PlannedInterface::New(plan) => Some(plan),
            PlannedInterface::Existing(_) => None,
        });
        let is_unique = new.clone().filter(|plan| plan.private_ip.is_none()).count() < interfaces.len();
        if is_unique && minimum > 1 {
            return Err(ApiError::combination(
                "An existing interface or a fixed address fits only one instance.",
            ));
        }
        let mut room = if is_unique { 1 } else { u32::MAX };
        for plan in new.clone() {
            let sharing = new.clone().filter(|other| other.subnet_id == plan.subnet_id).count();
            room = room.min((self.addressing.free_in(&self.subnets[&plan.subnet_id]) / sharing) as u32);
            if room < minimum {
                return Err(subnet_full(&plan.subnet_id));
            }
        }
        Ok(room)
    }
}
