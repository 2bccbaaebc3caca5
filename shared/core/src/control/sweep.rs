//! Decides which resources to wake, from their summaries and one look at EC2. The sweep only wakes.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::cloud::{Instance, InstanceState, SpotRequest, Targets, Volume};
use crate::ids::{InstanceId, Kind, ResourceId, VolumeId};
use crate::observed::Observed;
use crate::record::{Activity, Goal, Record, State};
use crate::spec::{Lifecycle, Spec};
use crate::tags::Install;
use crate::{Time, seconds};

const STUCK_AFTER: TimeDelta = seconds(30 * 60);

/// The little that the sweep and `List` need of a record. Keys are short because it is read every minute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    #[serde(rename = "n")]
    pub name: String,
    #[serde(rename = "s")]
    pub state: State,
    #[serde(rename = "u", with = "chrono::serde::ts_seconds_option")]
    pub unsettled_since: Option<Time>,
    #[serde(rename = "d", with = "chrono::serde::ts_seconds_option")]
    pub due: Option<Time>,
    /// `None` while an execution has the resource, since that will look for itself.
    #[serde(rename = "f")]
    pub fingerprint: Option<u64>,
    /// Its balancers' verdicts are part of the fingerprint.
    #[serde(rename = "b")]
    pub balanced: bool,
    /// It is to get a [look](super::look).
    #[serde(rename = "l", skip_serializing_if = "std::ops::Not::not")]
    pub wants_look: bool,
    /// Its stack is to be asked whether it has taken the resource.
    #[serde(rename = "c", skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
    /// An attachment's volume.
    #[serde(rename = "v")]
    pub volume: Option<VolumeId>,
    /// Instances that have its tags and that it does not manage, as after a restore of the table.
    #[serde(rename = "x", skip_serializing_if = "Option::is_none")]
    pub unaccounted: Option<NonZeroUsize>,
}

impl Summary {
    /// A deleted resource has none, once its replies are sent.
    pub fn of(record: &Record) -> Option<Self> {
        let reply_due = record.outbox.first().map(|_| record.created_at);
        let deadline = record.operation.as_ref().map(|operation| operation.deadline);
        let due = [record.execution.due(), deadline, reply_due].into_iter().flatten().min();
        let idle = matches!(record.execution.activity, Activity::Idle { .. });
        let volume = match record.revision.as_ref().map(|revision| &revision.spec) {
            Some(Spec::VolumeAttachment(spec)) => Some(spec.volume_id.clone()),
            _ => None,
        };
        (due.is_some() || !matches!(record.goal, Goal::Removed { .. })).then(|| Self {
            name: record.name.clone(),
            state: record.status.state,
            unsettled_since: record.status.unsettled_since,
            due,
            fingerprint: idle.then_some(record.status.fingerprint),
            balanced: !record.ledger.balancers.is_empty(),
            wants_look: super::look::is_wanted(record),
            unconfirmed: record.goal == Goal::Keep && record.unconfirmed().is_some(),
            volume,
            unaccounted: NonZeroUsize::new(record.ledger.unaccounted.len()),
        })
    }

    pub fn is_due(&self, now: Time) -> bool {
        self.due.is_some_and(|due| due <= now)
    }

    pub fn is_stuck(&self, now: Time) -> bool {
        self.unsettled_since.is_some_and(|since| since + STUCK_AFTER <= now)
    }
}

/// What the sweep does to a record that its summary pointed at. Summaries lag, so the record decides.
pub fn sweep(record: &mut Record, scan: Option<&AccountScan>, now: Time) {
    let drifted = scan.is_some_and(|scan| match Summary::of(record) {
        Some(summary) => scan.has_drifted(&record.id, &summary),
        None => scan.fingerprints.contains_key(&record.id),
    });
    let was_pending = record.operation.is_some();
    record.expire(now);
    let expired = was_pending && record.operation.is_none();
    if drifted || expired || record.execution.due().is_some_and(|due| due <= now) {
        record.wake(now);
    }
}

/// What EC2 shows of every resource, reduced to fingerprints page by page so that memory stays small.
///
/// A fingerprint is a sum of hashes, so order does not matter. If the hash changes between releases, each
/// resource is woken once.
#[derive(Debug, Default)]
pub struct AccountScan {
    fingerprints: HashMap<ResourceId, u64>,
    volumes: HashMap<VolumeId, u64>,
    troubled: Vec<InstanceId>,
    pub spot_instances: usize,
    pub on_demand_instances: usize,
    /// Instances that carry the tags of another table of the same install.
    pub orphans: Vec<InstanceId>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl AccountScan {
    /// `troubled` are the instances that fail their status checks or are to be retired.
    pub fn new(mut troubled: Vec<InstanceId>) -> Self {
        troubled.sort();
        Self { troubled, ..Self::default() }
    }

    /// The fingerprint of one resource, from what its own pass saw.
    pub(crate) fn fingerprint(record: &Record, observed: &Observed) -> u64 {
        let troubled = observed.checks.iter().filter(|(_, checks)| checks.is_troubled());
        let mut scan = Self::new(troubled.map(|(id, _)| id.clone()).collect());
        observed.instances.values().for_each(|instance| scan.add_instance(&record.install, instance));
        observed.spot_requests.values().for_each(|request| scan.add_request(&record.install, request));
        observed
            .volumes
            .values()
            .filter(|volume| record.install.is_allowed(&volume.tags))
            .for_each(|volume| scan.add_volume(volume));
        scan.add_targets(record, &observed.targets);
        scan.of(&record.id, Summary::of(record).and_then(|summary| summary.volume).as_ref())
    }

    fn add(&mut self, owner: ResourceId, value: impl Hash) {
        let sum = self.fingerprints.entry(owner).or_default();
        *sum = sum.wrapping_add(hash(value));
    }

    pub fn add_instance(&mut self, install: &Install, instance: &Instance) {
        if instance.state == InstanceState::Terminated {
            return;
        }
        let Some(owner) = install.owner_of(&instance.tags) else {
            return self.orphans.push(instance.id.clone());
        };
        match instance.lifecycle {
            Lifecycle::Spot => self.spot_instances += 1,
            Lifecycle::OnDemand => self.on_demand_instances += 1,
        }
        let troubled =
            owner.kind() != Some(Kind::SpotRequest) && self.troubled.binary_search(&instance.id).is_ok();
        // Kubernetes attaches volumes and interfaces to a group's members all day.
        let attached = (owner.kind() == Some(Kind::StatefulNode))
            .then(|| (&instance.devices, instance.interfaces.first(), &instance.addresses.public_ip));
        let settings = (&instance.tags, &instance.security_groups, instance.source_dest_check);
        self.add(owner, (&instance.id, instance.state, settings, attached, troubled));
    }

    pub fn add_request(&mut self, install: &Install, request: &SpotRequest) {
        let owner = install.owner_of(&request.tags).filter(|owner| owner.kind() != Some(Kind::SpotGroup));
        if let Some(owner) = owner.filter(|_| request.state.is_live()) {
            self.add(owner, (&request.id, request.state, &request.status, &request.instance));
        }
    }

    pub fn add_volume(&mut self, volume: &Volume) {
        self.volumes.insert(volume.id.clone(), hash(&volume.attachment));
    }

    pub fn add_targets(&mut self, record: &Record, targets: &Targets) {
        for (position, balancer) in record.ledger.balancers.iter().enumerate() {
            let states = targets.get(balancer).into_iter().flatten();
            for target in states.filter(|(id, _)| record.ledger.members.contains_key(*id)) {
                self.add(record.id.clone(), (position, target));
            }
        }
    }

    fn of(&self, id: &ResourceId, volume: Option<&VolumeId>) -> u64 {
        let found = volume.map_or_else(|| self.fingerprints.get(id), |volume| self.volumes.get(volume));
        found.copied().unwrap_or(0)
    }

    pub fn has_drifted(&self, id: &ResourceId, summary: &Summary) -> bool {
        summary.fingerprint.is_some_and(|stored| stored != self.of(id, summary.volume.as_ref()))
    }

    /// Every resource that something in EC2 claims to belong to.
    pub fn owners(&self) -> impl Iterator<Item = &ResourceId> {
        self.fingerprints.keys()
    }
}
