//! Which nodes a pod may run on, room aside.

use std::collections::BTreeMap;
use std::fmt;

use super::settings::{Taint, TaintEffect};

pub type Labels = BTreeMap<String, String>;

/// A pod's placement rules. Replicas have equal rules, and share one copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rules {
    /// The node selector. All must hold.
    pub selector: Vec<Requirement>,
    /// Required node affinity. One term must hold, unless there are none.
    pub affinity: Vec<Term>,
    /// The node affinity of each of its persistent volumes.
    pub volumes: Vec<Vec<Term>>,
    /// They apply to a pending pod only, once `topology::localize` has added them to `selector`.
    pub topology: Vec<Topology>,
    pub tolerations: Vec<Toleration>,
    /// Requested resources that are not counted, such as huge pages. A node must at least have them.
    pub other_resources: Vec<String>,
    /// What only one pod on a node can hold: a host port, or a place among replicas that keep apart.
    pub claims: Vec<String>,
    /// The pod has anti-affinity to other workloads, so no pod is sure of a place beside it.
    pub repels: bool,
    /// A rule that could keep the pod from moving to another node that has room, such as "pod affinity".
    pub unevaluated: Option<&'static str>,
}

/// A hard rule about the pods of its own namespace that `selector` matches.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Topology {
    /// The node label whose values are the domains.
    pub key: String,
    pub selector: Vec<Requirement>,
    pub relation: Relation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Spread { max_skew: u32, min_domains: u32 },
    Near,
    Apart,
}

/// Holds when all of its requirements do. As in Kubernetes, an empty term matches nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Term {
    pub labels: Vec<Requirement>,
    /// Requirements on the node's name.
    pub name: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

/// `None` matches any key, value or effect.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toleration {
    pub key: Option<String>,
    pub value: Option<String>,
    pub effect: Option<TaintEffect>,
}

/// What rules can see of a node, real or yet to be launched.
#[derive(Clone, Copy)]
pub(super) struct Traits<'a> {
    pub name: Option<&'a str>,
    pub labels: &'a Labels,
    pub taints: &'a [Taint],
    pub other_resources: &'a [String],
}

/// Why a pod may not run on a node. Reads as the end of a sentence about the pod.
pub(super) enum Objection<'a> {
    Selector(&'a Requirement),
    Affinity,
    Volume,
    Taint(&'a Taint),
    Resource(&'a str),
}

impl Rules {
    pub(super) fn allow(&self, node: Traits) -> bool {
        self.objection(node).is_none()
    }

    /// Whether its node selector and its node affinity hold.
    pub(super) fn select(&self, node: Traits) -> bool {
        !matches!(self.objection(node), Some(Objection::Selector(_) | Objection::Affinity))
    }

    pub(super) fn names_a_pool(&self) -> bool {
        let mut requirements = self.selector.iter().chain(self.affinity.iter().flat_map(|term| &term.labels));
        requirements.any(|wanted| wanted.key.ends_with("/zone") || wanted.key.ends_with("/instance-type"))
    }

    pub(super) fn objection<'a>(&'a self, node: Traits<'a>) -> Option<Objection<'a>> {
        if let Some(unmet) = self.selector.iter().find(|wanted| !wanted.holds_in(node.labels)) {
            return Some(Objection::Selector(unmet));
        }
        if !self.affinity.is_empty() && !self.affinity.iter().any(|term| term.holds(node)) {
            return Some(Objection::Affinity);
        }
        if !self.volumes.iter().all(|terms| terms.iter().any(|term| term.holds(node))) {
            return Some(Objection::Volume);
        }
        if let Some(taint) = node.taints.iter().find(|taint| !self.tolerate(taint)) {
            return Some(Objection::Taint(taint));
        }
        let missing = self.other_resources.iter().find(|wanted| !node.other_resources.contains(wanted));
        missing.map(|resource| Objection::Resource(resource))
    }

    pub(super) fn tolerate_a_cordon(&self) -> bool {
        let key = "node.kubernetes.io/unschedulable".into();
        self.tolerate(&Taint { key, value: String::new(), effect: TaintEffect::NoSchedule })
    }

    fn tolerate(&self, taint: &Taint) -> bool {
        taint.effect == TaintEffect::PreferNoSchedule
            || self.tolerations.iter().any(|Toleration { key, value, effect }| {
                key.as_ref().is_none_or(|key| *key == taint.key)
                    && value.as_ref().is_none_or(|value| *value == taint.value)
                    && effect.is_none_or(|effect| effect == taint.effect)
            })
    }
}

impl Term {
    fn holds(&self, node: Traits) -> bool {
        !(self.labels.is_empty() && self.name.is_empty())
            && self.labels.iter().all(|wanted| wanted.holds_in(node.labels))
            && self.name.iter().all(|wanted| wanted.holds_for(node.name))
    }
}

impl Requirement {
    pub fn equals(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into(), operator: Operator::In, values: vec![value.into()] }
    }

    pub fn holds_in(&self, labels: &Labels) -> bool {
        self.holds_for(labels.get(&self.key).map(String::as_str))
    }

    fn holds_for(&self, actual: Option<&str>) -> bool {
        let listed = || actual.is_some_and(|actual| self.values.iter().any(|value| value == actual));
        let numbers = || Some((actual?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => actual.is_some(),
            Operator::DoesNotExist => actual.is_none(),
            Operator::Gt => numbers().is_some_and(|(actual, bound)| actual > bound),
            Operator::Lt => numbers().is_some_and(|(actual, bound)| actual < bound),
        }
    }
}

impl fmt::Display for Objection<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Selector(wanted) if wanted.operator == Operator::NotIn => {
                write!(f, "cannot run where {}={}", wanted.key, crate::listed(&wanted.values))
            }
            Self::Selector(wanted) => write!(f, "needs the label {}={}", wanted.key, wanted.values.join(",")),
            Self::Affinity => write!(f, "has a node affinity that does not match"),
            Self::Volume => write!(f, "has a persistent volume that is elsewhere"),
            Self::Taint(taint) => write!(f, "does not tolerate the taint {}", taint.key),
            Self::Resource(resource) => write!(f, "needs the resource {resource}"),
        }
    }
}
