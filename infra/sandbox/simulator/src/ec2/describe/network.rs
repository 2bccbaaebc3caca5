//! VPCs, their subnets and security groups, interfaces and addresses.

use crate::ec2::query::{Described, Field, Query};
use crate::known::{ACCOUNT, VPC};
use crate::model::*;
use crate::table::Table;
use crate::wire::{Outcome, Request, Xml, input, items, tag_set, xml};
use crate::{Simulator, known};

input! {
    #[serde(default)]
    struct GroupNames {
        group_name: Vec<String>,
    }
}

/// Within its instance, an interface names neither that instance nor its address's allocation.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Setting {
    Alone,
    InInstance,
}

pub(super) fn private_dns_name(address: &str) -> String {
    format!("ip-{}.ec2.internal", address.replace('.', "-"))
}

pub(super) fn public_dns_name(address: &str) -> String {
    format!("ec2-{}.compute-1.amazonaws.com", address.replace('.', "-"))
}

fn status(interface: &NetworkInterface) -> &'static str {
    if interface.attachment.is_some() { "in-use" } else { "available" }
}

impl Described for Vpc {
    const IDS: &str = "VpcId";
    const LIST: &str = "vpcSet";
    const ID_FILTER: Option<&str> = Some("vpc-id");
    const FILTERS: &[Field<Self>] = &[("is-default", |_, it, values| values.is(it.id == VPC))];

    fn table(simulator: &Simulator) -> &Table<Self> {
        &simulator.vpcs
    }

    fn render(&self, _: &Simulator) -> Xml {
        xml! {
            "vpcId" => self.id,
            "state" => "available",
            "ownerId" => ACCOUNT,
            "cidrBlock" => format!("{}/{}", self.network, self.prefix_length),
            "instanceTenancy" => Tenancy::Default,
            "isDefault" => self.id == VPC,
            "tagSet" => tag_set(&self.tags),
        }
    }
}

impl Described for Subnet {
    const IDS: &str = "SubnetId";
    const LIST: &str = "subnetSet";
    const ID_FILTER: Option<&str> = Some("subnet-id");
    const FILTERS: &[Field<Self>] = &[
        ("vpc-id", |_, it, values| values.has(&it.vpc_id)),
        ("state", |_, _, values| values.has("available")),
        ("availability-zone", |_, it, values| values.has(&it.zone)),
        ("default-for-az", |_, it, values| values.is(it.default_for_zone)),
    ];

    fn table(simulator: &Simulator) -> &Table<Self> {
        &simulator.subnets
    }

    fn render(&self, simulator: &Simulator) -> Xml {
        xml! {
            "subnetId" => self.id,
            "state" => "available",
            "vpcId" => self.vpc_id,
            "ownerId" => ACCOUNT,
            "availabilityZone" => self.zone,
            "availabilityZoneId" => known::zone_id(&self.zone),
            "cidrBlock" => format!("{}/{}", self.network, self.prefix_length),
            "availableIpAddressCount" => simulator.addressing.free_in(self),
            "defaultForAz" => self.default_for_zone,
            "mapPublicIpOnLaunch" => self.map_public_ip,
            "tagSet" => tag_set(&self.tags),
        }
    }
}

impl Described for SecurityGroup {
    const IDS: &str = "GroupId";
    const LIST: &str = "securityGroupInfo";
    const ID_FILTER: Option<&str> = Some("group-id");
    const FILTERS: &[Field<Self>] = &[
        ("group-name", |_, it, values| values.has(&it.name)),
        ("vpc-id", |_, it, values| values.has(&it.vpc_id)),
    ];

    fn table(simulator: &Simulator) -> &Table<Self> {
        &simulator.security_groups
    }

    fn render(&self, _: &Simulator) -> Xml {
        xml! {
            "groupId" => self.id,
            "groupName" => self.name,
            "groupDescription" => self.name,
            "vpcId" => self.vpc_id,
            "ownerId" => ACCOUNT,
            "tagSet" => tag_set(&self.tags),
        }
    }
}

impl Described for NetworkInterface {
    const IDS: &str = "NetworkInterfaceId";
    const LIST: &str = "networkInterfaceSet";
    const ID_FILTER: Option<&str> = Some("network-interface-id");
    const FILTERS: &[Field<Self>] = &[
        ("status", |_, it, values| values.has(status(it))),
        ("subnet-id", |_, it, values| values.has(&it.subnet_id)),
        ("availability-zone", |_, it, values| values.has(&it.zone)),
        ("description", |_, it, values| values.has(&it.description)),
        ("private-ip-address", |_, it, values| values.has(&it.private_ip)),
        ("attachment.instance-id", |_, it, values| {
            values.any(it.attachment.iter().map(|it| &it.instance_id))
        }),
    ];

    fn table(simulator: &Simulator) -> &Table<Self> {
        &simulator.interfaces
    }

    fn render(&self, simulator: &Simulator) -> Xml {
        let outside =
            xml! { "availabilityZone" => self.zone, "tagSet" => tag_set(&self.tags).unwrap_or_default() };
        simulator.render_interface(self, Setting::Alone).and(outside)
    }
}

impl Described for Address {
    const IDS: &str = "AllocationId";
    const LIST: &str = "addressesSet";
    const ID_FILTER: Option<&str> = Some("allocation-id");
    const FILTERS: &[Field<Self>] = &[
        ("public-ip", |_, it, values| values.has(&it.public_ip)),
        ("network-interface-id", |_, it, values| {
            values.any(it.association.iter().map(|it| &it.interface_id))
        }),
        ("instance-id", |simulator, it, values| values.any(simulator.holder_of(it).1)),
    ];

    fn table(simulator: &Simulator) -> &Table<Self> {
        &simulator.addresses
    }

    fn render(&self, simulator: &Simulator) -> Xml {
        let (interface, instance_id) = simulator.holder_of(self);
        xml! {
            "allocationId" => self.id,
            "publicIp" => self.public_ip,
            "domain" => "vpc",
            "associationId" => self.association.as_ref().map(|association| &association.id),
            "networkInterfaceId" => interface.map(|interface| &interface.id),
            "privateIpAddress" => interface.map(|interface| &interface.private_ip),
            "instanceId" => instance_id,
            "tagSet" => tag_set(&self.tags),
        }
    }
}

impl Simulator {
    /// The interface that has an address, and the id of that interface's instance.
    fn holder_of(&self, address: &Address) -> (Option<&NetworkInterface>, Option<&String>) {
        let interface = address
            .association
            .as_ref()
            .and_then(|it| self.interfaces.as_of(&it.interface_id, self.seen_time()));
        (interface, interface.and_then(|it| it.attachment.as_ref()).map(|attachment| &attachment.instance_id))
    }

    pub(super) fn render_groups(&self, ids: &[String]) -> Xml {
        let name = |id| self.security_groups.get(id).map(|group| &group.name);
        items(ids.iter().map(|id| xml! { "groupId" => id, "groupName" => name(id) }))
    }

    pub(super) fn render_interface(&self, interface: &NetworkInterface, setting: Setting) -> Xml {
        let is_alone = setting == Setting::Alone;
        let address = interface
            .allocation_id
            .as_ref()
            .and_then(|id| self.addresses.as_of(id, self.seen_time()))
            .filter(|_| is_alone);
        let association = interface.public_ip.as_ref().map(|public_ip| {
            xml! {
                "publicIp" => public_ip,
                "publicDnsName" => public_dns_name(public_ip),
                "ipOwnerId" => if interface.allocation_id.is_some() { ACCOUNT } else { "amazon" },
                "allocationId" => address.map(|address| &address.id),
                "associationId" => address.and_then(|address| address.association.as_ref()).map(|it| &it.id),
            }
        });
        let addressing = xml! {
            "privateIpAddress" => interface.private_ip,
            "privateDnsName" => private_dns_name(&interface.private_ip),
            "association" => association,
        };
        let secondary = interface.secondary_ips.iter().map(|address| {
            xml! { "privateIpAddress" => address, "privateDnsName" => private_dns_name(address), "primary" => false }
        });
        addressing.clone().and(xml! {
            "networkInterfaceId" => interface.id,
            "status" => status(interface),
            "description" => interface.description,
            "interfaceType" => "interface",
            "vpcId" => interface.vpc_id,
            "subnetId" => interface.subnet_id,
            "ownerId" => ACCOUNT,
            "sourceDestCheck" => interface.source_dest_check,
            "groupSet" => self.render_groups(&interface.security_group_ids),
            "privateIpAddressesSet" => items([addressing.and(xml! { "primary" => true })].into_iter().chain(secondary)),
            "ipv6AddressesSet" => items(interface.ipv6_addresses.iter().map(|it| xml! { "ipv6Address" => it })),
            "attachment" => interface.attachment.as_ref().map(|attachment| xml! {
                "attachmentId" => attachment.id,
                "instanceId" => is_alone.then_some(&attachment.instance_id),
                "deviceIndex" => attachment.device_index,
                "status" => attachment.state,
                "attachTime" => attachment.attached_at,
                "deleteOnTermination" => attachment.delete_on_termination,
            }),
        })
    }

    pub(in crate::ec2) fn describe_security_groups(&self, request: &Request) -> Outcome<Xml> {
        let (mut query, names): (_, GroupNames) = Query::of::<SecurityGroup, _>(request)?;
        for name in &names.group_name {
            query.ids.push(self.group_in(VPC, name)?);
        }
        self.describe_where(&query, |_: &SecurityGroup| true)
    }
}
