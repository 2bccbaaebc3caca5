//! What the account holds of the things that a proposed spec names.

use std::collections::{BTreeMap, BTreeSet};

use super::Observed;
use crate::cloud::{
    AccessNeeded, ChosenTypes, Existing, Granted, ImageFacts, SecurityGroup, Subnet, TemplateFacts, TypeFacts,
};
use crate::ids::{Device, HostedZoneId, InstanceType, SnapshotId};
use crate::spec::Balancer;
use crate::tags::Tags;

/// Whatever was asked for and is absent here was not found.
#[derive(Debug, Default)]
pub struct Lookup {
    pub image: Option<ImageFacts>,
    pub other_image: Option<ImageFacts>,
    pub template: Option<TemplateFacts>,
    /// The name or ARN of the launch template's instance profile.
    pub template_profile: Option<String>,
    /// The subnets that were named, or else the default ones.
    pub subnets: Vec<Subnet>,
    /// The groups named by id or by name, and the VPC's default group.
    pub security_groups: Vec<SecurityGroup>,
    pub types: BTreeMap<InstanceType, TypeFacts>,
    /// For `InstanceRequirements`, once the image and the subnets are known. They are among `types` too.
    pub chosen_types: Option<ChosenTypes>,
    /// The URL of each queue, by name.
    pub queues: BTreeMap<String, String>,
    /// The zones that offer each type.
    pub offerings: BTreeMap<InstanceType, BTreeSet<String>>,
    pub snapshot_sizes: BTreeMap<SnapshotId, u32>,
    /// The tags of each snapshot that the spec or its launch template names, but for other accounts' public ones.
    pub private_snapshots: BTreeMap<SnapshotId, Tags>,
    /// For a node: the snapshots with a Marketplace code that its launch template maps.
    pub licensed_in_template: BTreeMap<Device, SnapshotId>,
    pub balancers: BTreeMap<Balancer, Tags>,
    /// The zones that each classic balancer sends traffic to.
    pub balancer_zones: BTreeMap<Balancer, BTreeSet<String>>,
    pub readable_zones: BTreeSet<HostedZoneId>,
    pub needed: AccessNeeded,
    pub granted: Granted,
    pub existing: Option<Existing>,
    /// The volumes, interfaces, addresses, requests and targets that are to be adopted or used.
    pub named: Observed,
}
