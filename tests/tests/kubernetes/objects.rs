//! The Kubernetes objects that the tests apply.

use serde_json::{Value, json};
use spotkeeper_simulator::{Architecture, Instance, instance_type};
use spotkeeper_tests::merged;

/// A ready node with 1,900 millicores, named for its instance.
pub fn node(instance_id: &str) -> Value {
    let room = json!({"cpu": "1900m", "memory": "7Gi", "pods": "29"});
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": instance_id, "labels": {"team": "shop", "kubernetes.io/hostname": instance_id}},
        "spec": {"providerID": format!("aws:///us-east-1a/{instance_id}")},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// As the kubelet and the EBS driver on this instance register it.
pub fn node_on(instance: &Instance) -> Value {
    let facts = instance_type(&instance.instance_type).expect("a type of the catalogue");
    let room = json!({"cpu": format!("{}m", facts.vcpus * 1000 - 100)});
    let labels = json!({
        "kubernetes.io/arch": if facts.architecture == Architecture::X86_64 { "amd64" } else { "arm64" },
        "node.kubernetes.io/instance-type": instance.instance_type,
        "topology.kubernetes.io/zone": instance.zone,
        "topology.ebs.csi.aws.com/zone": instance.zone,
    });
    merged(
        node(&instance.id),
        json!({"metadata": {"labels": labels}, "status": {"capacity": room, "allocatable": room}}),
    )
}

/// An EBS volume, and a claim of the same name for it.
pub fn volume_and_claim(name: &str, zone: &str) -> [Value; 2] {
    let (size, modes) = (json!({"storage": "1Gi"}), ["ReadWriteOnce"]);
    let in_zone = json!({"key": "topology.ebs.csi.aws.com/zone", "operator": "In", "values": [zone]});
    let volume = json!({
        "capacity": size, "accessModes": modes, "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [in_zone]}]}},
    });
    let claim = json!({"accessModes": modes, "resources": {"requests": size}, "volumeName": name});
    [
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume}),
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"namespace": "default", "name": name}, "spec": claim}),
    ]
}

/// The workload, with these additions to the spec of its pods.
pub fn with_pods(workload: Value, spec: Value) -> Value {
    merged(workload, json!({"spec": {"template": {"spec": spec}}}))
}

pub fn replicas(app: &str, count: u32, cpu: &str) -> Value {
    let mut set = workload("ReplicaSet", app, cpu);
    set["spec"]["replicas"] = count.into();
    set
}

pub fn daemon_set(app: &str, cpu: &str) -> Value {
    workload("DaemonSet", app, cpu)
}

pub fn budget(app: &str, min_available: u32) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
        "metadata": {"namespace": "default", "name": app},
        "spec": {"minAvailable": min_available, "selector": {"matchLabels": {"app": app}}},
    })
}

fn workload(kind: &str, app: &str, cpu: &str) -> Value {
    let container = json!({"name": app, "image": app, "resources": {"requests": {"cpu": cpu}}});
    json!({
        "apiVersion": "apps/v1", "kind": kind,
        "metadata": {"namespace": "default", "name": app},
        "spec": {
            "selector": {"matchLabels": {"app": app}},
            "template": {
                "metadata": {"labels": {"app": app}},
                "spec": {"nodeSelector": {"team": "shop"}, "containers": [container]},
            },
        },
    })
}
