//! What a plan asks for, and what can come of it. An action has every parameter of its call.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{DnsName, ImageFacts, Machine, RecordSet, UnlistedType};
use crate::autoscaler::ClusterAction;
use crate::ids::{
    AllocationId, Device, ImageId, InstanceId, InterfaceId, SecurityGroupId, SnapshotId, SpotRequestId,
    TemplateId, Token, VolumeId,
};
use crate::spec::{Balancer, CpuCredits, Ebs, MetadataOptions};
use crate::tags::Tags;

/// In order of priority, so that a launch goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Step {
    Request,
    Update,
    Teardown,
}

/// The actions of one batch do not depend on each other, and each is safe to repeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum Action {
    /// Sends the order that is stored under this token.
    Launch { token: Token },
    /// A group's launch template, which its fleets launch from.
    CreateTemplate { token: Token, machine: Box<Machine>, tags: Tags },
    /// Empty, or from a snapshot.
    CreateVolume {
        token: Token,
        zone: String,
        snapshot: Option<SnapshotId>,
        ebs: Ebs,
        /// Applies where `ebs` names no type.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        unlisted_type: Option<UnlistedType>,
        tags: Tags,
    },
    /// The token goes in a tag, since the call takes no client token.
    CreateSnapshot { token: Token, volume: VolumeId, tags: Tags },
    /// Takes the instance's volumes at one instant. Every snapshot gets the same tags.
    CreateSnapshots {
        token: Token,
        instance: InstanceId,
        with_root: bool,
        left_out: Vec<VolumeId>,
        tags: Tags,
    },
    /// An image that boots a snapshot of a root, with the settings of `like`.
    RegisterImage { token: Token, snapshot: SnapshotId, like: Box<ImageFacts>, tags: Tags },

    /// Adds or overwrites tags.
    Tag { ids: Vec<String>, tags: Tags },
    /// Removes tags, whatever their values.
    Untag { ids: Vec<String>, keys: BTreeSet<String> },
    /// Takes off `spare_keys`, puts on `mark`, then takes off `keys`. Once those are off, IAM allows no more.
    Release { ids: Vec<String>, spare_keys: BTreeSet<String>, mark: Tags, keys: BTreeSet<String> },
    /// For an instance with one interface.
    SetSecurityGroups { instance: InstanceId, groups: BTreeSet<SecurityGroupId> },
    /// For an instance with one interface.
    SetSourceDestCheck { instance: InstanceId, enabled: bool },
    /// Changes one setting, with no restart.
    ModifyInstance { instance: InstanceId, setting: Setting },
    /// `None` takes the profile off. This passes a role, so it belongs to the step that may.
    SetInstanceProfile { instance: InstanceId, profile: Option<String> },
    /// Turns `DeleteOnTermination` off.
    KeepVolumes { instance: InstanceId, devices: Vec<Device> },
    /// Turns `DeleteOnTermination` off for an interface.
    KeepInterface { interface: InterfaceId, attachment: String },
    /// Whether the next launch onto this interface gets a public address.
    SetInterfacePublicIp { interface: InterfaceId, enabled: bool },
    /// The volume must be free, and in the instance's zone.
    AttachVolume { volume: VolumeId, instance: InstanceId, device: Device },
    /// `force` can corrupt a mounted file system.
    DetachVolume { volume: VolumeId, instance: InstanceId, force: bool },
    /// Changes size, type and performance in place.
    ModifyVolume { volume: VolumeId, ebs: Ebs },
    /// Deletes the root that it replaces.
    ReplaceRoot { token: Token, instance: InstanceId, volume: VolumeId },
    /// EC2 wants the interface named only when the instance has several.
    AssociateAddress { address: AllocationId, instance: InstanceId, interface: Option<InterfaceId> },
    /// Takes an Elastic IP off an interface.
    DisassociateAddress { association: String },
    /// Adds instances to a target group or a classic balancer.
    Register {
        balancer: Balancer,
        instances: Vec<InstanceId>,
        /// With none, the target group's own port.
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        ports: BTreeSet<u16>,
    },
    /// Creates or overwrites a Route 53 record.
    PutRecord { name: DnsName, record: RecordSet },
    /// Route 53 deletes a record only if it is exactly as given.
    DeleteRecord { name: DnsName, record: RecordSet },
    /// Writes the SSM parameter of one attribute.
    PutParameter { name: String, value: String },
    /// SSM takes at most ten names.
    DeleteParameters { names: Vec<String> },

    /// Starts the balancer's drain.
    Deregister {
        balancer: Balancer,
        instances: Vec<InstanceId>,
        /// With none, the target group's own port.
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        ports: BTreeSet<u16>,
    },
    /// Runs the spec's `ShutdownScript`.
    RunScript { instances: Vec<InstanceId> },
    /// Runs [`crate::guest::RELEASE_COMMAND`] through SSM.
    ReleaseVolumes { instance: InstanceId },
    /// A call to the Kubernetes API.
    Cluster(ClusterAction),
    /// Leaves a running instance running, and terminates a stopped one.
    CancelRequest { request: SpotRequestId },
    /// Also deletes the volumes and interfaces that have `DeleteOnTermination`.
    Terminate { instances: Vec<InstanceId> },
    /// The volume must be free.
    DeleteVolume { volume: VolumeId },
    /// No image may use the snapshot.
    DeleteSnapshot { snapshot: SnapshotId },
    /// Leaves the image's snapshots.
    DeregisterImage { image: ImageId },
    /// The interface must be free.
    DeleteInterface { interface: InterfaceId },
    /// With all its versions.
    DeleteTemplate { template: TemplateId },
}

/// Something that EC2 changes on an instance with no restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Setting {
    Monitoring(bool),
    /// Options that are absent stay as they are.
    Metadata(MetadataOptions),
    CpuCredits(CpuCredits),
    DeleteOnTermination(Device, bool),
    /// For an instance with several interfaces, where EC2 wants the interface named.
    InterfaceGroups(InterfaceId, BTreeSet<SecurityGroupId>),
    InterfaceSourceDestCheck(InterfaceId, bool),
}

impl Action {
    pub fn step(&self) -> Step {
        match self {
            Self::Launch { .. }
            | Self::CreateTemplate { .. }
            | Self::CreateVolume { .. }
            | Self::CreateSnapshot { .. }
            | Self::CreateSnapshots { .. }
            | Self::SetInstanceProfile { .. }
            | Self::RegisterImage { .. } => Step::Request,
            Self::Tag { .. }
            | Self::Untag { .. }
            | Self::Release { .. }
            | Self::SetSecurityGroups { .. }
            | Self::SetSourceDestCheck { .. }
            | Self::ModifyInstance { .. }
            | Self::KeepVolumes { .. }
            | Self::KeepInterface { .. }
            | Self::SetInterfacePublicIp { .. }
            | Self::AttachVolume { .. }
            | Self::DetachVolume { .. }
            | Self::ModifyVolume { .. }
            | Self::ReplaceRoot { .. }
            | Self::AssociateAddress { .. }
            | Self::DisassociateAddress { .. }
            | Self::Register { .. }
            | Self::PutParameter { .. }
            | Self::DeleteParameters { .. }
            | Self::PutRecord { .. }
            | Self::DeleteRecord { .. } => Step::Update,
            Self::Deregister { .. }
            | Self::RunScript { .. }
            | Self::ReleaseVolumes { .. }
            | Self::Cluster(_)
            | Self::CancelRequest { .. }
            | Self::Terminate { .. }
            | Self::DeleteVolume { .. }
            | Self::DeleteSnapshot { .. }
            | Self::DeregisterImage { .. }
            | Self::DeleteInterface { .. }
            | Self::DeleteTemplate { .. } => Step::Teardown,
        }
    }

    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// The token on what it creates, when that is not an instance.
    pub(crate) fn creates(&self) -> Option<&Token> {
        match self {
            Self::CreateTemplate { token, .. }
            | Self::CreateVolume { token, .. }
            | Self::CreateSnapshot { token, .. }
            | Self::CreateSnapshots { token, .. }
            | Self::RegisterImage { token, .. } => Some(token),
            _ => None,
        }
    }
}
