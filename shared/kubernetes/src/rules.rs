//! A pod spec's placement rules.

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use kube::core::{Selector, SelectorExt};
use spotkeeper_core::autoscaler::{Relation, Requirement, Rules, Term, Toleration, Topology};

pub(crate) const PERSISTENT_VOLUME: &str = "a persistent volume";
const HOSTNAME: &str = "kubernetes.io/hostname";

pub(crate) fn read(metadata: &ObjectMeta, spec: &api::PodSpec, other_resources: Vec<String>) -> Rules {
    let affinity = spec.affinity.as_ref();
    let nodes = affinity
        .and_then(|a| a.node_affinity.as_ref()?.required_during_scheduling_ignored_during_execution.as_ref());
    let near = affinity.and_then(|a| {
        a.pod_affinity.as_ref()?.required_during_scheduling_ignored_during_execution.as_deref()
    });
    let apart = affinity.and_then(|a| {
        a.pod_anti_affinity.as_ref()?.required_during_scheduling_ignored_during_execution.as_deref()
    });
    let (near, apart) = (near.unwrap_or_default(), apart.unwrap_or_default());

    let spreads = spec.topology_spread_constraints.iter().flatten();
    let spreads: Vec<_> = spreads.filter(|spread| spread.when_unsatisfiable == "DoNotSchedule").collect();
    let is_persistent = |volume: &api::Volume| {
        volume.persistent_volume_claim.is_some()
            || volume.ephemeral.is_some()
            || volume.aws_elastic_block_store.is_some()
    };
    let unevaluated = [
        (!near.is_empty(), "pod affinity"),
        (!apart.is_empty(), "pod anti-affinity"),
        (!spreads.is_empty(), "a topology spread constraint"),
        (spec.volumes.iter().flatten().any(is_persistent), PERSISTENT_VOLUME),
        (spec.resource_claims.iter().flatten().next().is_some(), "a resource claim"),
        (!other_resources.is_empty(), "a request for a resource that is not counted"),
        (
            spec.scheduler_name.as_ref().is_some_and(|name| name != "default-scheduler"),
            "a scheduler of its own",
        ),
    ];

    let per_node = apart.iter().filter(|term| term.topology_key == HOSTNAME);
    let namespace = metadata.namespace.as_deref().unwrap_or_default();
    let among_replicas =
        per_node.filter_map(|term| Some(format!("{namespace} {}", own_kind(term, metadata)?)));
    Rules {
        selector: spec
            .node_selector
            .iter()
            .flatten()
            .map(|(key, value)| Requirement::equals(key, value))
            .collect(),
        affinity: nodes.iter().flat_map(|nodes| &nodes.node_selector_terms).map(term).collect(),
        volumes: Vec::new(),
        topology: topology(metadata, &spreads, near, apart),
        tolerations: spec.tolerations.iter().flatten().filter_map(toleration).collect(),
        other_resources,
        claims: host_ports(spec).chain(among_replicas).collect(),
        repels: apart.iter().any(|term| own_kind(term, metadata).is_none()),
        unevaluated: unevaluated.into_iter().find_map(|(has, rule)| has.then_some(rule)),
    }
}

/// Leaves out terms about other namespaces, and anti-affinity within a node, which `claims` and `repels` cover.
fn topology(
    metadata: &ObjectMeta,
    spreads: &[&api::TopologySpreadConstraint],
    near: &[api::PodAffinityTerm],
    apart: &[api::PodAffinityTerm],
) -> Vec<Topology> {
    let spread = |it: &&api::TopologySpreadConstraint| {
        let mut selector = requirements(it.label_selector.as_ref()?)?;
        let own = |key: &String| Some(Requirement::equals(key, metadata.labels.as_ref()?.get(key)?));
        selector.extend(it.match_label_keys.iter().flatten().filter_map(own));
        let (max_skew, min_domains) =
            (it.max_skew.unsigned_abs(), it.min_domains.unwrap_or(1).unsigned_abs());
        Some(Topology {
            key: it.topology_key.clone(),
            selector,
            relation: Relation::Spread { max_skew, min_domains },
        })
    };
    let affinity = |(term, relation): (&api::PodAffinityTerm, _)| {
        let is_own = |namespace: &String| Some(namespace) == metadata.namespace.as_ref();
        let is_local = term.namespace_selector.is_none() && term.namespaces.iter().flatten().all(is_own);
        let selector = requirements(term.label_selector.as_ref().filter(|_| is_local)?)?;
        Some(Topology { key: term.topology_key.clone(), selector, relation })
    };
    let apart = apart.iter().filter(|term| term.topology_key != HOSTNAME).map(|term| (term, Relation::Apart));
    let terms = near.iter().map(|term| (term, Relation::Near)).chain(apart);
    spreads.iter().filter_map(spread).chain(terms.filter_map(affinity)).collect()
}

fn requirements(selector: &LabelSelector) -> Option<Vec<Requirement>> {
    let equal =
        selector.match_labels.iter().flatten().map(|(key, value)| Some(Requirement::equals(key, value)));
    let others = selector.match_expressions.iter().flatten().map(|it| {
        Some(Requirement {
            key: it.key.clone(),
            operator: it.operator.parse().ok()?,
            values: it.values.clone().unwrap_or_default(),
        })
    });
    equal.chain(others).collect()
}

/// The term's selector, if it selects the pod itself.
fn own_kind(term: &api::PodAffinityTerm, metadata: &ObjectMeta) -> Option<Selector> {
    let selector = Selector::try_from(term.label_selector.clone()?).ok()?;
    selector.matches(metadata.labels.as_ref()?).then_some(selector)
}

fn host_ports(spec: &api::PodSpec) -> impl Iterator<Item = String> {
    let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
    containers.flat_map(|container| container.ports.iter().flatten()).filter_map(|port| {
        Some(format!(
            "{}/{}",
            port.host_port.filter(|&number| number > 0)?,
            port.protocol.as_deref().unwrap_or("TCP")
        ))
    })
}

/// A term with an unknown operator becomes the empty term, which matches nothing.
pub(crate) fn term(term: &api::NodeSelectorTerm) -> Term {
    let requirements = |listed: &Option<Vec<api::NodeSelectorRequirement>>| {
        let requirement = |listed: &api::NodeSelectorRequirement| {
            let values = listed.values.clone().unwrap_or_default();
            Some(Requirement { key: listed.key.clone(), operator: listed.operator.parse().ok()?, values })
        };
        listed.iter().flatten().map(requirement).collect::<Option<Vec<_>>>()
    };
    let both = requirements(&term.match_expressions).zip(requirements(&term.match_fields));
    both.map(|(labels, name)| Term { labels, name }).unwrap_or_default()
}

/// One with an unknown operator or effect tolerates nothing.
fn toleration(toleration: &api::Toleration) -> Option<Toleration> {
    let value = match toleration.operator.as_deref() {
        Some("Exists") => None,
        Some("Equal") | None => Some(toleration.value.clone().unwrap_or_default()),
        Some(_) => return None,
    };
    let effect = toleration.effect.as_deref().map(str::parse).transpose().ok()?;
    Some(Toleration { key: toleration.key.clone(), value, effect })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn rules(spec: Value) -> Rules {
        let metadata =
            serde_json::from_value(json!({"namespace": "shop", "labels": {"app": "web"}})).unwrap();
        read(&metadata, &serde_json::from_value(spec).unwrap(), Vec::new())
    }

    fn required(kind: &str, app: &str) -> Value {
        let term =
            json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}});
        json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
    }

    #[test]
    fn hard_rules_that_cannot_be_evaluated_are_named_and_soft_ones_ignored() {
        let spread = |when: &str| json!({"topologySpreadConstraints": [{"whenUnsatisfiable": when}]});
        for (spec, rule) in [
            (required("podAffinity", "db"), Some("pod affinity")),
            (required("podAntiAffinity", "db"), Some("pod anti-affinity")),
            (spread("DoNotSchedule"), Some("a topology spread constraint")),
            (
                json!({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}),
                Some("a persistent volume"),
            ),
            (json!({"resourceClaims": [{"name": "gpu"}]}), Some("a resource claim")),
            (json!({"schedulerName": "volcano"}), Some("a scheduler of its own")),
            (spread("ScheduleAnyway"), None),
            (json!({"schedulerName": "default-scheduler"}), None),
        ] {
            assert_eq!(rules(spec).unevaluated, rule);
        }
    }

    #[test]
    fn host_ports_and_replicas_that_keep_apart_claim_a_node() {
        let ports =
            json!({"containers": [{"ports": [{"containerPort": 1, "hostPort": 80}, {"containerPort": 2}]}]});
        assert_eq!(rules(ports).claims, ["80/TCP"]);
        let from_itself = rules(required("podAntiAffinity", "web"));
        assert_eq!((from_itself.claims, from_itself.repels), (vec!["shop app=web".into()], false));
        let from_others = rules(required("podAntiAffinity", "db"));
        assert_eq!((from_others.claims, from_others.repels), (Vec::new(), true));
    }
}
