//! A cluster, cut down to what decisions need.

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::resources::Resources;
use super::rules::{Labels, Rules, Traits};
use super::settings::Taint;

/// One look at a cluster. A partly read cluster is unreachable.
#[derive(Clone, Debug, PartialEq)]
pub enum Snapshot {
    Reachable(Cluster),
    Unreachable { cause: String },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster {
    pub nodes: Vec<Node>,
    /// Pods that the scheduler has tried and found no node for, other than those of DaemonSets.
    pub unschedulable: Vec<Pod>,
    pub daemon_sets: Vec<DaemonSet>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: String,
    /// From the provider id.
    pub instance_id: Option<String>,
    pub created: DateTime<Utc>,
    pub ready: bool,
    pub cordon: Option<Cordon>,
    pub scale_down_disabled: bool,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub allocatable: Resources,
    /// The names of allocatable resources that [`Resources`] does not count.
    pub other_resources: Vec<String>,
    /// DaemonSet and static pods, which start and end with the node.
    pub daemons: Vec<Pod>,
    /// All other pods that have not finished.
    pub pods: Vec<Pod>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cordon {
    Ours,
    Theirs,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub id: PodId,
    pub labels: Arc<Labels>,
    pub requests: Resources,
    pub rules: Arc<Rules>,
    pub pin: Option<Pin>,
    /// The disruption budgets that evicting this pod would draw on.
    pub budgets: Vec<Arc<Budget>>,
    /// For a pod that is being deleted, the end of its grace period.
    pub ends: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodId {
    pub namespace: String,
    pub name: String,
    /// Tells a pod from a successor of the same name.
    pub uid: String,
}

/// Why a pod must not be evicted merely to save money.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Pin {
    #[strum(to_string = "has no controller")]
    NoController,
    #[strum(to_string = "uses local storage")]
    LocalStorage,
    #[strum(to_string = "is marked not safe to evict")]
    NotSafeToEvict,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    /// `namespace/name`.
    pub name: String,
    pub disruptions_allowed: u32,
}

/// What a DaemonSet will run on each new node that its rules allow.
#[derive(Clone, Debug, PartialEq)]
pub struct DaemonSet {
    pub requests: Resources,
    pub rules: Rules,
}

impl Snapshot {
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Unreachable { .. })
    }

    pub fn node_of(&self, instance_id: &str) -> Option<&Node> {
        match self {
            Self::Reachable(cluster) => cluster.node_of(instance_id),
            Self::Unreachable { .. } => None,
        }
    }
}

impl Cluster {
    /// An instance that has registered under two names is the one of them that is ready.
    pub fn node_of(&self, instance_id: &str) -> Option<&Node> {
        let nodes = self.nodes.iter().filter(|node| node.instance_id.as_deref() == Some(instance_id));
        nodes.max_by_key(|node| node.ready)
    }

    /// What all workloads request, whether or not they have a node.
    pub(super) fn demand(&self) -> Resources {
        self.nodes
            .iter()
            .flat_map(Node::lasting_pods)
            .chain(&self.unschedulable)
            .map(|pod| pod.requests)
            .sum()
    }
}

impl Node {
    /// Whether it should not be drained merely to save money.
    pub fn is_held(&self) -> bool {
        self.scale_down_disabled
            || self.lasting_pods().any(|pod| pod.pin.is_some() || pod.budget_objection().is_some())
    }

    /// Whether a pod on it may need its zone or its instance type.
    pub fn is_tied(&self) -> bool {
        self.lasting_pods().any(|pod| pod.rules.unevaluated.is_some() || pod.rules.names_a_pool())
    }

    pub(super) fn lasting_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| pod.ends.is_none())
    }

    /// What workloads can have, once daemons have theirs.
    pub(super) fn room(&self) -> Resources {
        self.allocatable - self.daemons.iter().map(|pod| pod.requests).sum()
    }

    pub(super) fn traits(&self) -> Traits<'_> {
        Traits {
            name: Some(&self.name),
            labels: &self.labels,
            taints: &self.taints,
            other_resources: &self.other_resources,
        }
    }
}

impl Pod {
    /// Why the API server would refuse to evict this pod now, as the end of a sentence about it.
    pub(super) fn budget_objection(&self) -> Option<String> {
        match self.budgets.as_slice() {
            [only] if only.disruptions_allowed == 0 => {
                Some(format!("is held by the disruption budget {}", only.name))
            }
            [first, second, ..] => Some(format!(
                "is under two disruption budgets, {} and {}, so Kubernetes will not evict it",
                first.name, second.name
            )),
            _ => None,
        }
    }
}

impl fmt::Display for PodId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
