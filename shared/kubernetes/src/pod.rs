//! A Pod object, cut down.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1 as api;
use kube::ResourceExt;
use spotkeeper_core::autoscaler::{Labels, Pin, Pod, PodId, Rules};

use crate::budget::Budgets;
use crate::node::{annotation, time};
use crate::requests::Requests;
use crate::rules;
use crate::volumes::Volumes;

// Workloads already carry other autoscalers' marks, so those are the ones honoured.
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const RESTRICT_SCALE_DOWN: &str = "spotinst.io/restrict-scale-down";

#[derive(Debug, PartialEq)]
pub(crate) enum Place {
    Unschedulable,
    On(String),
    DaemonOn(String),
}

pub(crate) struct PodReader {
    budgets: Budgets,
    volumes: Volumes,
    /// Replicas share one copy of their rules, and of their labels.
    rules: HashSet<Arc<Rules>>,
    labels: HashSet<Arc<Labels>>,
}

impl PodReader {
    pub fn new(budgets: Budgets, volumes: Volumes) -> Self {
        Self { budgets, volumes, rules: HashSet::new(), labels: HashSet::new() }
    }

    /// `None` for a pod that has no node and that a new node would not help.
    pub fn read(&mut self, pod: api::Pod) -> Option<(Place, Pod)> {
        let spec = pod.spec.as_ref()?;
        let place = match (spec.node_name.clone(), is_daemon(&pod)) {
            (Some(node), true) => Place::DaemonOn(node),
            (Some(node), false) => Place::On(node),
            (None, false) if is_unschedulable(&pod) => Place::Unschedulable,
            (None, _) => return None,
        };
        let Requests { counted: requests, others } = Requests::of_pod(spec);
        let mut rules = rules::read(&pod.metadata, spec, others);
        rules.volumes = self.volumes.affinities_of(&pod.metadata, spec);
        if self.volumes.is_forbidden && rules.unevaluated == Some(rules::PERSISTENT_VOLUME) {
            rules.unevaluated = Some("a persistent volume, which spotkeeper's RBAC role may not list");
        }
        if let Place::DaemonOn(_) = place {
            // It never moves, and the rest of its rules name its node, so they could not be shared.
            rules = Rules { claims: rules.claims, ..Rules::default() };
        }
        let (pin, budgets) = (pin(&pod, spec), self.budgets.guarding(&pod));
        let ends = pod.metadata.deletion_timestamp.as_ref().and_then(time);
        let id = PodId {
            namespace: pod.metadata.namespace.unwrap_or_default(),
            name: pod.metadata.name.unwrap_or_default(),
            uid: pod.metadata.uid.unwrap_or_default(),
        };
        let labels = shared(&mut self.labels, pod.metadata.labels.unwrap_or_default());
        Some((place, Pod { id, labels, requests, rules: shared(&mut self.rules, rules), pin, budgets, ends }))
    }
}

fn shared<T: Eq + std::hash::Hash>(copies: &mut HashSet<Arc<T>>, value: T) -> Arc<T> {
    copies.get(&value).cloned().unwrap_or_else(|| {
        let value = Arc::new(value);
        copies.insert(value.clone());
        value
    })
}

fn controller_kind(pod: &api::Pod) -> Option<&str> {
    let controller = pod.owner_references().iter().find(|owner| owner.controller == Some(true))?;
    Some(&controller.kind)
}

fn is_daemon(pod: &api::Pod) -> bool {
    controller_kind(pod) == Some("DaemonSet")
        || annotation(&pod.metadata, "kubernetes.io/config.mirror").is_some()
}

/// A pod with a nominated node is about to get room there by preemption.
fn is_unschedulable(pod: &api::Pod) -> bool {
    let refused = |condition: &api::PodCondition| {
        condition.type_ == "PodScheduled" && condition.reason.as_deref() == Some("Unschedulable")
    };
    pod.metadata.deletion_timestamp.is_none()
        && pod.status.as_ref().is_some_and(|status| {
            status.nominated_node_name.is_none() && status.conditions.iter().flatten().any(refused)
        })
}

fn pin(pod: &api::Pod, spec: &api::PodSpec) -> Option<Pin> {
    let safe_to_evict = annotation(&pod.metadata, SAFE_TO_EVICT);
    let is_local = |volume: &api::Volume| {
        volume.host_path.is_some()
            || volume.empty_dir.as_ref().is_some_and(|dir| dir.medium.as_deref() != Some("Memory"))
    };
    if safe_to_evict == Some("false")
        || annotation(&pod.metadata, DO_NOT_DISRUPT) == Some("true")
        || pod.labels().get(RESTRICT_SCALE_DOWN).is_some_and(|value| value == "true")
    {
        Some(Pin::NotSafeToEvict)
    } else if safe_to_evict == Some("true") {
        None
    } else if controller_kind(pod).is_none() {
        Some(Pin::NoController)
    } else {
        spec.volumes.iter().flatten().any(is_local).then_some(Pin::LocalStorage)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::lean::LeanPod;

    fn owned_by(kind: &str) -> Value {
        json!([{"apiVersion": "apps/v1", "kind": kind, "name": "web", "uid": "1", "controller": true}])
    }

    fn read(pod: Value) -> Option<(Place, Pod)> {
        PodReader::new(Budgets::default(), Volumes::default())
            .read(serde_json::from_value::<LeanPod>(pod).unwrap().into())
    }

    #[test]
    fn pins_follow_controllers_volumes_and_marks() {
        let pin = |metadata: &Value, volume: Value| {
            read(json!({"metadata": metadata, "spec": {"nodeName": "n", "volumes": [volume]}})).unwrap().1.pin
        };
        let owned = json!({"ownerReferences": owned_by("ReplicaSet")});
        assert_eq!(pin(&owned, json!({"emptyDir": {"medium": "Memory"}})), None);
        assert_eq!(pin(&owned, json!({"emptyDir": {}})), Some(Pin::LocalStorage));
        assert_eq!(pin(&owned, json!({"hostPath": {"path": "/data"}})), Some(Pin::LocalStorage));
        assert_eq!(pin(&json!({}), json!({})), Some(Pin::NoController));
        assert_eq!(pin(&json!({"annotations": {SAFE_TO_EVICT: "true"}}), json!({"emptyDir": {}})), None);
        for marked in [
            json!({"annotations": {SAFE_TO_EVICT: "false"}}),
            json!({"annotations": {DO_NOT_DISRUPT: "true"}}),
            json!({"labels": {RESTRICT_SCALE_DOWN: "true"}}),
        ] {
            assert_eq!(pin(&marked, json!({})), Some(Pin::NotSafeToEvict));
        }
    }

    #[test]
    fn daemon_set_and_static_pods_belong_to_their_node() {
        let mirror = json!({"annotations": {"kubernetes.io/config.mirror": "hash"}});
        for metadata in [json!({"ownerReferences": owned_by("DaemonSet")}), mirror] {
            let (place, _) = read(json!({"metadata": metadata, "spec": {"nodeName": "n"}})).unwrap();
            assert_eq!(place, Place::DaemonOn("n".into()));
        }
    }

    #[test]
    fn only_a_pod_that_the_scheduler_gave_up_on_is_unschedulable() {
        let place = |metadata: Value, reason: &str, nominated: Option<&str>| {
            let conditions = json!([{"type": "PodScheduled", "status": "False", "reason": reason}]);
            let status = json!({"conditions": conditions, "nominatedNodeName": nominated});
            read(json!({"metadata": metadata, "spec": {}, "status": status})).map(|(place, _)| place)
        };
        assert_eq!(place(json!({}), "Unschedulable", None), Some(Place::Unschedulable));
        assert_eq!(place(json!({}), "SchedulingGated", None), None);
        assert_eq!(place(json!({}), "Unschedulable", Some("n")), None);
        assert_eq!(place(json!({"ownerReferences": owned_by("DaemonSet")}), "Unschedulable", None), None);
        assert_eq!(place(json!({"deletionTimestamp": "2026-01-01T00:00:00Z"}), "Unschedulable", None), None);
    }
}
