//! Times one scaling decision for 1,000 nodes and 30,000 pods, in the states that cost most.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::json;
use spotkeeper_core::autoscaler::{
    AutoScaler, Cluster, Group, MachineType, Member, Memory, Node, Pod, Requirement, Resources, Rules,
    Snapshot, Standing, decide,
};
use spotkeeper_core::placement::Pool;

const NODES: usize = 1_000;
const PODS: usize = 30_000;
const WORKLOADS: usize = 1_000;
const TARGET: Duration = Duration::from_secs(1);
const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];

fn main() -> Result<ExitCode, serde_json::Error> {
    let settings: AutoScaler = serde_json::from_value(
        json!({"Cluster": {"Name": "bench"}, "Down": {"MaxScaleDownPercentage": 100}}),
    )?;
    let mut met = true;
    for (state, millicores, pending, leaving) in [
        ("steady", 400, 0, 0),
        ("every node under half used", 200, 0, 0),
        ("every pod pending", 800, PODS, 0),
        ("half the nodes leaving", 200, 0, NODES / 2),
    ] {
        let (group, snapshot) = (group(leaving), Snapshot::Reachable(cluster(millicores, pending)));
        let start = DateTime::<Utc>::UNIX_EPOCH + TimeDelta::days(1);
        let memory = decide(&settings, &snapshot, &group, &Memory::default(), start).memory;
        let clock = Instant::now();
        let decision = decide(&settings, &snapshot, &group, &memory, start + TimeDelta::minutes(10));
        let took = clock.elapsed();
        println!(
            "autoscaler decision, {state}: {took:.0?} (target under {TARGET:?}); size {} to {}",
            group.target, decision.target
        );
        met &= took < TARGET;
    }
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn group(leaving: usize) -> Group {
    let machine = |index| MachineType {
        units: 1,
        name: format!("type-{index}"),
        vcpus: 16,
        memory_mib: 65_536,
        gpus: 0,
        architecture: "x86_64".into(),
        max_pods: 110,
    };
    let member = |index| Member {
        units: 1,
        instance_id: instance_id(index),
        pool: Pool { instance_type: format!("type-{}", index % 20), zone: ZONES[index % 3].into() },
        standing: if index < leaving { Standing::Leaving } else { Standing::Serving },
        outdated: false,
    };
    Group {
        refusing_zones: Vec::new(),
        types: (0..20).map(machine).collect(),
        zones: ZONES.map(String::from).into(),
        members: (0..NODES).map(member).collect(),
        minimum: 0,
        maximum: 5_000,
        target: (NODES - leaving) as u32,
    }
}

fn cluster(millicores: u64, pending: usize) -> Cluster {
    let node = |index| Node {
        name: format!("node-{index}"),
        instance_id: Some(instance_id(index)),
        ready: true,
        labels: (0..15)
            .map(|label| (format!("example.com/label-{label}"), "value".into()))
            .chain([("kubernetes.io/os".into(), "linux".into())])
            .collect(),
        allocatable: Resources {
            millicores: 16_000,
            memory_bytes: 60 << 30,
            pods: 110,
            ..Resources::default()
        },
        ..Node::default()
    };
    // Every workload has rules of its own, so that none can borrow another's verdicts.
    let workload = |index: usize| {
        let mut linux = Requirement::equals("kubernetes.io/os", "linux");
        linux.values.push(format!("workload-{index}"));
        let millicores = millicores + index as u64 % 50;
        Pod {
            requests: Resources { millicores, memory_bytes: 512 << 20, pods: 1, ..Resources::default() },
            rules: Arc::new(Rules { selector: vec![linux], ..Rules::default() }),
            ..Pod::default()
        }
    };
    let workloads: Vec<Pod> = (0..WORKLOADS).map(workload).collect();
    let mut pods = (0..PODS).map(|index| workloads[index * WORKLOADS / PODS].clone());
    let mut cluster = Cluster {
        nodes: (0..NODES).map(node).collect(),
        unschedulable: pods.by_ref().take(pending).collect(),
        daemon_sets: Vec::new(),
    };
    pods.enumerate().for_each(|(index, pod)| cluster.nodes[index % NODES].pods.push(pod));
    cluster
}

fn instance_id(index: usize) -> String {
    format!("i-{index:017x}")
}
