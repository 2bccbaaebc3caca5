//! What a pass must read.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Inbox, Notice, NoticeKind};
use crate::cloud::DnsName;
use crate::ids::{AllocationId, InstanceId, InterfaceId, ResourceId, SpotRequestId, VolumeId};
use crate::record::{Record, Source};
use crate::spec::Balancer;
use crate::tags::{self, Tags};
use crate::{Time, seconds};

/// Things by id, and if `tagged` also those that carry the ownership tags.
#[derive(Clone, Debug, Default)]
pub struct Selection<Id> {
    pub tagged: bool,
    pub ids: BTreeSet<Id>,
}

#[derive(Clone, Debug, Default)]
pub struct Reads {
    pub ownership: Tags,
    pub instances: Selection<InstanceId>,
    pub spot_requests: Selection<SpotRequestId>,
    pub volumes: Selection<VolumeId>,
    /// The root of each instance too, whatever its tags.
    pub roots: bool,
    pub protection: BTreeSet<InstanceId>,
    pub interfaces: Selection<InterfaceId>,
    pub snapshots_and_images: bool,
    /// The architecture of a public image to look up.
    pub probe_image: Option<String>,
    pub templates: bool,
    pub checks: bool,
    pub root_task: Option<InstanceId>,
    pub addresses: BTreeSet<AllocationId>,
    /// An instance whose Elastic IPs are to be read too.
    pub addresses_of: Option<InstanceId>,
    pub balancers: BTreeSet<Balancer>,
    pub dns: BTreeSet<DnsName>,
    /// Each with the id of its command.
    pub scripts: Vec<(InstanceId, String)>,
    pub consoles: BTreeSet<InstanceId>,
    pub target: Option<ResourceId>,
    /// The zone of each instance, where the record has it.
    pub zones: BTreeMap<InstanceId, String>,
    /// Volumes and snapshots whose Marketplace codes are to be read.
    pub licences: BTreeSet<String>,
    pub limits: ReadLimits,
}

/// How long a pass waits for the sources that it can do without.
#[derive(Clone, Debug)]
pub struct ReadLimits {
    pub limit: Duration,
    pub skipped: BTreeSet<Source>,
}

impl Default for ReadLimits {
    fn default() -> Self {
        Self { limit: Duration::from_secs(5), skipped: BTreeSet::new() }
    }
}

impl ReadLimits {
    /// A replacement takes many passes, so a silent service holds up at most one of them each minute.
    pub fn of(record: &Record, inbox: &Inbox, now: Time) -> Self {
        let (ledger, mut limits) = (&record.ledger, Self::default());
        let is_warned = |notice: &Notice| {
            notice.kind == NoticeKind::Termination && ledger.members.contains_key(&notice.instance)
        };
        let is_replacing = !ledger.intents.is_empty()
            || inbox.notices.iter().any(is_warned)
            || ledger.members.values().any(|member| !member.counts() || member.booted_at.is_none());
        if is_replacing {
            let slow = ledger.slow_sources.iter().filter(|(_, at)| now < **at + seconds(60));
            limits =
                Self { limit: Duration::from_secs(2), skipped: slow.map(|(source, _)| *source).collect() };
        }
        // A balancer's answer grows with its targets.
        limits.limit += Duration::from_millis(2) * ledger.members.len() as u32;
        limits
    }
}

impl Reads {
    /// Whatever has a resource's id in its tags, under any table's id.
    pub fn of_unrecorded(id: &ResourceId) -> Self {
        fn tagged<Id>() -> Selection<Id> {
            Selection { tagged: true, ids: BTreeSet::new() }
        }
        Self {
            ownership: Tags::from([(tags::RESOURCE.into(), id.into())]),
            instances: tagged(),
            spot_requests: tagged(),
            volumes: tagged(),
            interfaces: tagged(),
            snapshots_and_images: true,
            templates: true,
            ..Self::default()
        }
    }
}
