//! What a pass sees of the world. Any of it may be stale, and what is missing may still exist.

mod inbox;
mod lookup;
mod reads;
mod unread;

pub use inbox::*;
pub use lookup::*;
pub use reads::*;
pub use unread::*;

use std::collections::{BTreeMap, BTreeSet};

use crate::autoscaler;
use crate::cloud::{
    Address, Checks, CommandEnd, DnsName, Image, ImageFacts, Instance, Interface, Metric, Progress,
    RecordSet, Snapshot, SpotRequest, Targets, Volume, VolumeState,
};
use crate::commitments::Claim;
use crate::guest::MountReport;
use crate::ids::{
    AllocationId, ImageId, InstanceId, InterfaceId, SnapshotId, SpotRequestId, TemplateId, VolumeId,
};
use crate::placement::Market;
use crate::record::{Record, Source};
use crate::scaling::Point;
use crate::spec::Balancer;
use crate::tags::Tags;

#[derive(Debug, Default)]
pub struct Observed {
    pub inbox: Inbox,
    pub instances: BTreeMap<InstanceId, Instance>,
    pub spot_requests: BTreeMap<SpotRequestId, SpotRequest>,
    pub checks: BTreeMap<InstanceId, Checks>,
    /// Those that have termination protection, of the instances that were asked after.
    pub protected: BTreeSet<InstanceId>,
    pub volumes: BTreeMap<VolumeId, Volume>,
    pub interfaces: BTreeMap<InterfaceId, Interface>,
    pub snapshots: BTreeMap<SnapshotId, Snapshot>,
    pub images: BTreeMap<ImageId, Image>,
    /// A public image for a node to test for Spot with, when its own have been withdrawn.
    pub probe_image: Option<ImageFacts>,
    /// The account's default key for EBS. It is read only after an instance has lacked a key.
    pub default_key: Option<String>,
    pub templates: BTreeMap<TemplateId, Tags>,
    pub root_tasks: BTreeMap<InstanceId, Progress>,
    pub addresses: BTreeMap<AllocationId, Address>,
    /// A balancer that no longer exists, or is unread, has no entry.
    pub targets: Targets,
    /// The ports that each instance is registered on in a target group.
    pub target_ports: BTreeMap<(Balancer, InstanceId), BTreeSet<u16>>,
    pub unread: BTreeMap<Source, Unread>,
    /// Volumes and snapshots that have a Marketplace code, of those that were asked after.
    pub licensed: BTreeSet<String>,
    /// A name whose zone does not exist, is forbidden or is unread has no entry.
    pub dns: BTreeMap<DnsName, Option<RecordSet>>,
    pub ended_commands: BTreeMap<InstanceId, CommandEnd>,
    /// For each console that was read, the report on it.
    pub mount_reports: BTreeMap<InstanceId, Option<MountReport>>,
    pub market: Market,
    /// On-Demand capacity that is already paid for, and set aside for this resource.
    pub claim: Option<Claim>,
    pub cluster: Option<autoscaler::Snapshot>,
    /// `None` if this pass did not read them.
    pub metrics: Option<Readings>,
    /// The record of an attachment's `Target`.
    pub target: Option<Record>,
}

/// A metric that could not be read has no entry.
pub type Readings = BTreeMap<Metric, Vec<Point>>;

/// Anything that carries tags and is not already on its way out.
pub struct Tagged<'a> {
    pub id: &'a str,
    pub tags: &'a Tags,
    pub holds_data: bool,
}

impl Observed {
    pub fn is_unread(&self, source: Source) -> bool {
        self.unread.contains_key(&source)
    }

    /// Why it is not known who is registered with this balancer.
    pub fn unread_balancer(&self, balancer: &Balancer) -> Option<&Unread> {
        self.unread.get(&Source::Balancers).filter(|_| !self.targets.contains_key(balancer))
    }

    pub fn tagged(&self) -> impl Iterator<Item = Tagged<'_>> {
        fn thing<'a>(id: &'a str, tags: &'a Tags, holds_data: bool) -> Tagged<'a> {
            Tagged { id, tags, holds_data }
        }
        let instances = self.instances.values().filter(|instance| !instance.state.is_ending());
        let requests = self.spot_requests.values().filter(|request| request.state.is_live());
        let volumes = self.volumes.values().filter(|volume| volume.state != VolumeState::Deleting);
        (instances.map(|instance| thing(instance.id.as_str(), &instance.tags, false)))
            .chain(requests.map(|request| thing(request.id.as_str(), &request.tags, false)))
            .chain(volumes.map(|volume| thing(volume.id.as_str(), &volume.tags, true)))
            .chain(self.interfaces.values().map(|it| thing(it.id.as_str(), &it.tags, false)))
            .chain(self.snapshots.values().map(|snapshot| thing(snapshot.id.as_str(), &snapshot.tags, true)))
            .chain(self.images.values().map(|image| thing(image.facts.id.as_str(), &image.tags, false)))
            .chain(self.templates.iter().map(|(id, tags)| thing(id.as_str(), tags, false)))
    }
}
