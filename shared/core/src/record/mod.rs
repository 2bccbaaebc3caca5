//! Everything stored about one resource. It is read and written whole, and a write fails if its version has changed.

mod attachment;
mod backup;
mod execution;
mod failures;
mod format1;
mod group;
mod history;
mod kept;
mod ledger;
mod machine;
mod member;
mod mounts;
mod node;
mod node_instance;
mod operation;
mod outage;
mod owner;
mod parameters;
mod proposal;
mod removed;
mod request;
mod revision;
mod work;

pub use attachment::*;
pub(crate) use backup::*;
pub use execution::*;
pub use failures::*;
pub use group::*;
pub use history::*;
pub(crate) use kept::*;
pub use ledger::*;
pub use member::*;
pub use mounts::*;
pub use node::*;
pub(crate) use node_instance::*;
pub use operation::*;
pub use outage::*;
pub use owner::*;
pub use parameters::*;
pub(crate) use removed::*;
pub use request::*;
pub use revision::*;
pub use work::*;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::ids::{InstanceId, Kind, ResourceId};
use crate::tags::Install;

/// The format of every stored item. Raise it only together with a migration.
pub const FORMAT: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: ResourceId,
    pub kind: Kind,
    pub name: String,
    pub install: Install,
    pub stack: Option<StackSlot>,
    pub created_at: Time,
    /// Zero until it is first stored.
    pub version: u64,

    pub goal: Goal,
    /// A spec that has yet to be checked against the account.
    pub proposal: Option<Proposal>,
    pub revision: Option<Revision>,
    /// What a rollback returns to.
    pub previous: Option<Revision>,

    /// How the resource stood when its stack's latest update began, if it was not as declared.
    pub shortfall: Option<Shortfall>,
    /// Its delete only stops managing it.
    #[serde(default)]
    pub leaves_running: bool,

    pub operation: Option<Operation>,
    /// Verdicts that CloudFormation has not yet been told.
    pub outbox: Vec<Reply>,
    /// The latest requests that have a verdict, so that their duplicates are known.
    pub answered: Vec<String>,

    #[serde(rename = "driver")]
    pub execution: Execution,
    pub work: Option<Work>,
    pub ledger: Ledger,
    #[serde(rename = "memory")]
    pub kind_state: KindState,
    pub status: Status,

    /// History to be written together with this version.
    #[serde(skip)]
    pub notes: Vec<Note>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shortfall {
    pub at: Time,
    /// How many instances were serving.
    pub serving: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Goal {
    /// Make it as declared.
    Keep,
    /// A delete is under way.
    Remove,
    /// The record is kept so that a late duplicate request is answered, and a late instance is terminated.
    Removed { at: Time },
}

/// What each kind's planner stores between passes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum KindState {
    Request(RequestState),
    Node(Box<NodeState>),
    Group(Box<GroupState>),
    Attachment(AttachmentState),
}

impl KindState {
    pub(crate) fn blank(kind: Kind) -> Self {
        match kind {
            Kind::SpotRequest => Self::Request(RequestState::default()),
            Kind::StatefulNode => Self::Node(Box::default()),
            Kind::SpotGroup => Self::Group(Box::default()),
            Kind::VolumeAttachment => Self::Attachment(AttachmentState::default()),
        }
    }
}

/// What the last pass found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub state: State,
    pub reason: String,
    /// `None` while it is as declared, with nothing to do.
    pub unsettled_since: Option<Time>,
    /// An operation would have to wait. Housekeeping alone leaves it unsettled, but not unmet.
    #[serde(default)]
    pub is_unmet: bool,
    /// Why the last operation failed.
    pub failure: Option<String>,
    /// The sweep wakes the resource when EC2 no longer matches this.
    pub fingerprint: u64,
    /// The instance that followers may attach volumes to, or that an attachment's volume is on.
    pub host: Option<InstanceId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    #[default]
    Pending,
    /// Waiting for capacity, a price or a time.
    Holding,
    Running,
    Stopped,
    Moving,
    Paused,
    Scaling,
    Rolling,
    Degraded,
    /// A request that will launch nothing more.
    Closed,
    Attached,
    Failed,
    Deleting,
    Deleted,
}

impl Record {
    pub fn new(id: ResourceId, kind: Kind, install: Install, stack: Option<StackSlot>, now: Time) -> Self {
        Self {
            name: id.to_string(),
            id,
            kind,
            install,
            stack,
            created_at: now,
            version: 0,
            goal: Goal::Keep,
            proposal: None,
            revision: None,
            previous: None,
            shortfall: None,
            leaves_running: false,
            operation: None,
            outbox: Vec::new(),
            answered: Vec::new(),
            execution: Execution::default(),
            work: None,
            ledger: Ledger::default(),
            kind_state: KindState::blank(kind),
            status: Status::default(),
            notes: Vec::new(),
        }
    }

    pub fn note(&mut self, now: Time, event: Event, reason: impl Into<String>) {
        self.notes.push(Note::new(now, event.into(), &reason.into()));
    }

    pub fn is_settled(&self) -> bool {
        self.status.unsettled_since.is_none()
    }

    /// Marks a change to what is wanted. A plan made before it must not be carried out.
    pub(crate) fn unsettle(&mut self, reason: &str, now: Time) {
        self.work.take_if(|work| work.claimed_until.is_none());
        self.ledger.forget_failures();
        self.status.unsettled_since.get_or_insert(now);
        self.status.is_unmet = true;
        self.status.reason = reason.into();
    }

    pub(crate) fn start_removal(&mut self, leaves_running: bool, now: Time) {
        self.leaves_running = leaves_running;
        self.proposal = None;
        self.goal = Goal::Remove;
        self.status.state = State::Deleting;
        self.unsettle("Deleting.", now);
    }

    /// Drops all that the record of a deleted resource does not need.
    pub(crate) fn mark_deleted(&mut self, now: Time) {
        let Ledger { sequence, kept, .. } = std::mem::take(&mut self.ledger);
        self.ledger = Ledger { sequence, kept, has_served: true, ..Ledger::default() };
        self.kind_state = KindState::blank(self.kind);
        (self.proposal, self.revision, self.previous) = (None, None, None);
        self.goal = Goal::Removed { at: now };
        let failure = self.status.failure.take();
        self.status =
            Status { state: State::Deleted, reason: "Deleted.".into(), failure, ..Status::default() };
    }

    /// The ids whose events concern this resource.
    pub fn watched_ids(&self) -> BTreeSet<String> {
        let mut ids: BTreeSet<_> = self.ledger.members.keys().map(String::from).collect();
        ids.extend(self.ledger.requests.keys().map(String::from));
        if let KindState::Node(node) = &self.kind_state {
            ids.extend(node.volumes().map(String::from));
        }
        ids
    }

    pub fn is_imported(&self) -> bool {
        self.revision.as_ref().is_some_and(|revision| revision.pins.imported.is_some())
    }
}
