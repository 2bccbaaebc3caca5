//! What spotkeeper has done for a resource, and what it may have done.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{EarlyShutdowns, LaunchFailures, Member, Outage, Parameters, Purpose, Revision};
use crate::cloud::{Action, Cause, LaunchOrder, LaunchResult, Refusal};
use crate::ids::{InstanceId, ResourceId, SpotRequestId, TargetGroupArn, Token};
use crate::placement::Sighting;
use crate::spec::Balancer;
use crate::{Time, digest, seconds, tags};

/// How long something must be absent from EC2's answers before it is taken not to exist.
pub const ABSENCE: TimeDelta = seconds(300);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// Of the latest token. An instance with a higher one is newer than this record.
    pub sequence: u64,
    pub intents: BTreeMap<Token, Intent>,
    /// Tokens under which something other than an instance may have been created, and has not been seen.
    pub expected: BTreeMap<Token, Time>,
    /// When a deletion first found nothing left, in the passes that have found nothing since.
    pub empty_since: Option<Time>,
    /// Stored apart from the rest and compressed, since there can be thousands.
    #[serde(skip)]
    pub members: BTreeMap<InstanceId, Member>,
    /// Spot requests that are not known to be finished, with the time that each went missing.
    pub requests: BTreeMap<SpotRequestId, Option<Time>>,
    /// The latest members to end, so that a stale read cannot bring one back.
    pub departed: Vec<InstanceId>,
    /// Those of them that were never seen to end. One that shows again is a stray.
    pub vanished: BTreeSet<InstanceId>,
    /// Instances with this resource's tags that it has no record of launching. They are only reported.
    pub unaccounted: BTreeSet<InstanceId>,
    /// Recent actions, by digest.
    pub attempts: BTreeMap<String, Attempt>,

    #[serde(flatten)]
    pub outage: Outage,
    #[serde(rename = "setback")]
    pub launch_failures: Option<LaunchFailures>,
    /// Refusals that say nothing of their pools to other resources, oldest first.
    pub own_refusals: Vec<Sighting>,
    /// When each source last kept a pass waiting in vain.
    pub slow_sources: BTreeMap<Source, Time>,
    /// By target group, the ports that an imported instance was registered on. Its successors get the same.
    pub target_ports: BTreeMap<TargetGroupArn, BTreeSet<u16>>,

    pub early_shutdowns: Option<EarlyShutdowns>,
    /// An operator has asked for whatever is on hold to be tried now.
    #[serde(rename = "nudged")]
    pub retry_now: bool,

    /// Every balancer that members may be registered with.
    pub balancers: BTreeSet<Balancer>,
    /// Every key of the user's that may be on something.
    pub tag_keys: BTreeSet<String>,
    /// The digest of the labels that everything was last seen to carry.
    pub labels: String,
    /// Members may have the source and destination check off because spotkeeper turned it off.
    pub source_dest_check_off: bool,

    /// A member has served, or the user was told that the resource is ready. Its data may matter.
    #[serde(rename = "handed_over")]
    pub has_served: bool,
    /// What was left in the account on purpose, and is no longer managed.
    pub kept: BTreeSet<String>,
    pub parameters: Parameters,
}

/// A launch. It is stored before the call, and counts as capacity until it is closed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub order: LaunchOrder,
    pub purpose: Purpose,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The latest attempt whose outcome is unknown.
    #[serde(rename = "doubt")]
    pub unanswered_at: Option<Time>,
    pub answer: Option<(Time, LaunchResult)>,
}

impl Intent {
    /// Whether it launches from this revision's settings.
    pub(crate) fn is_for(&self, revision: Option<&Revision>) -> bool {
        revision
            .zip(self.order.tags.get(tags::LAUNCH))
            .is_some_and(|(it, stamp)| it.launch_digests().contains(stamp))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub at: Time,
    pub again_at: Time,
    pub count: u32,
    pub result: Attempted,
}

impl Attempt {
    pub(crate) fn is_throttled(&self) -> bool {
        matches!(&self.result, Attempted::Refused(refusal) if refusal.cause == Cause::Throttled)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Attempted {
    Done,
    Refused(Refusal),
    Unknown,
}

impl Ledger {
    pub fn token(&mut self, resource: &ResourceId, now: Time) -> Token {
        self.sequence += 1;
        Token::new(resource, self.sequence, now)
    }

    pub fn member_of(&self, token: &Token) -> Option<&Member> {
        self.members.values().find(|member| member.token == *token)
    }

    pub fn has_labels_of(&self, revision: &Revision) -> bool {
        self.labels == digest(&revision.spec.labels())
    }

    /// After a change by the user, what failed before deserves a fresh try.
    pub(crate) fn forget_failures(&mut self) {
        self.launch_failures = None;
        self.own_refusals.clear();
        self.outage.forget_failed_starts();
        self.early_shutdowns = None;
        self.attempts.retain(|_, attempt| !matches!(attempt.result, Attempted::Refused(_)));
    }

    /// Whether this action was last sent without an answer.
    pub fn is_unanswered(&self, action: &Action) -> bool {
        self.attempts.get(&digest(action)).is_some_and(|attempt| attempt.result == Attempted::Unknown)
    }
}

/// Something that a pass can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Source {
    /// The search for instances by tag. Those that are known by id may still have been read.
    InstanceList,
    /// At least one of the balancers.
    Balancers,
    Route53,
    Ssm,
    Cluster,
    /// The console output of at least one instance.
    Console,
    /// At least one of the metrics that a group scales on.
    Metrics,
    /// What a proposed spec names.
    Proposal,
}
