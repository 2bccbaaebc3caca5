//! VPCs, subnets, security groups, interfaces and addresses.

use std::net::Ipv4Addr;

use super::{AttachmentState, Tags, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Vpc {
    pub id: String,
    pub network: Ipv4Addr,
    pub prefix_length: u8,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Subnet {
    pub id: String,
    pub vpc_id: String,
    pub zone: String,
    pub network: Ipv4Addr,
    pub prefix_length: u8,
    pub default_for_zone: bool,
    pub map_public_ip: bool,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SecurityGroup {
    pub id: String,
    pub vpc_id: String,
    pub name: String,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NetworkInterface {
    pub id: String,
    pub vpc_id: String,
    pub subnet_id: String,
    pub zone: String,
    pub description: String,
    pub private_ip: String,
    pub secondary_ips: Vec<String>,
    pub ipv6_addresses: Vec<String>,
    pub security_group_ids: Vec<String>,
    pub source_dest_check: bool,
    /// Whether it gets a public address when it is the primary interface of a starting instance.
    pub associate_public_ip: bool,
    /// Its Elastic IP, or else the address it was given at the start.
    pub public_ip: Option<String>,
    /// The Elastic IP's allocation.
    pub allocation_id: Option<String>,
    pub attachment: Option<InterfaceAttachment>,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InterfaceAttachment {
    pub id: String,
    pub instance_id: String,
    pub device_index: u32,
    pub state: AttachmentState,
    pub delete_on_termination: bool,
    pub attached_at: Time,
}

/// An Elastic IP.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// The allocation id.
    pub id: String,
    pub public_ip: String,
    pub association: Option<AddressAssociation>,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AddressAssociation {
    pub id: String,
    pub interface_id: String,
}
