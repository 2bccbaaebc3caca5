//! A small world to decide in, and the tests that use it.

mod credentials;
mod draining;
mod growing;
mod settings;
mod shrinking;
mod steady;
mod zones;

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::json;

use super::resources::MIB;
use super::*;
use crate::placement::Pool;

const ZONES: [&str; 2] = ["us-east-1a", "us-east-1b"];

/// A group of 0 to 100 `c4` instances with no headroom, and an empty cluster.
struct World {
    settings: AutoScaler,
    group: Group,
    cluster: Cluster,
    memory: Memory,
    now: DateTime<Utc>,
    launched: u32,
}

/// `c<cores>`, with 4 GiB for each core.
fn machine(cores: u32) -> MachineType {
    MachineType {
        name: format!("c{cores}"),
        units: 1,
        vcpus: cores,
        memory_mib: u64::from(cores) * 4096,
        gpus: 0,
        architecture: "x86_64".into(),
        max_pods: 30,
    }
}

fn pod(millicores: u64) -> Pod {
    Pod {
        id: PodId { namespace: "shop".into(), name: format!("web-{millicores}"), uid: "uid".into() },
        requests: Resources { millicores, memory_bytes: 128 * MIB, pods: 1, ..Resources::default() },
        ..Pod::default()
    }
}

fn pods(count: usize, millicores: u64) -> Vec<Pod> {
    vec![pod(millicores); count]
}

fn ruled(millicores: u64, rules: Rules) -> Pod {
    Pod { rules: Arc::new(rules), ..pod(millicores) }
}

fn selecting(millicores: u64, key: &str, value: &str) -> Pod {
    ruled(millicores, Rules { selector: vec![Requirement::equals(key, value)], ..Rules::default() })
}

fn budgeted(millicores: u64, disruptions_allowed: u32) -> Pod {
    Pod {
        budgets: vec![Arc::new(Budget { name: "shop/web".into(), disruptions_allowed })],
        ..pod(millicores)
    }
}

fn units(num_of_units: u32, cpu_per_unit: u32) -> Option<Headroom> {
    Some(Headroom { cpu_per_unit, num_of_units, ..Headroom::default() })
}

fn taint(key: &str) -> Taint {
    Taint { key: key.into(), value: "yes".into(), effect: TaintEffect::NoSchedule }
}

fn unreachable() -> Snapshot {
    Snapshot::Unreachable { cause: "timed out".into() }
}

impl World {
    fn new() -> Self {
        let settings = json!({"Cluster": {"Name": "test"}, "Headroom": {"NumOfUnits": 0}});
        let zones = ZONES.map(String::from).into();
        Self {
            settings: serde_json::from_value(settings).unwrap(),
            group: Group { types: vec![machine(4)], zones, maximum: 100, ..Group::default() },
            cluster: Cluster::default(),
            memory: Memory::default(),
            now: DateTime::UNIX_EPOCH + TimeDelta::days(20_000),
            launched: 0,
        }
    }

    /// Adds an arriving member, leaving the target alone.
    fn launch(&mut self, instance_type: &str, zone: &str) {
        self.launched += 1;
        self.group.members.push(Member {
            instance_id: format!("i-{}", self.launched),
            pool: Pool { instance_type: instance_type.into(), zone: zone.into() },
            units: self
                .group
                .types
                .iter()
                .find(|listed| listed.name == instance_type)
                .map_or(1, |it| it.units),
            standing: Standing::Arriving,
            outdated: false,
        });
    }

    /// Gives a member a long-settled node, with all of its cores allocatable.
    fn join(&mut self, index: usize) -> &mut Node {
        let member = &mut self.group.members[index];
        member.standing = Standing::Serving;
        let machine =
            self.group.types.iter().find(|listed| listed.name == member.pool.instance_type).unwrap();
        self.cluster.nodes.push(Node {
            name: format!("node-{}", member.instance_id),
            instance_id: Some(member.instance_id.clone()),
            ready: true,
            labels: [("topology.kubernetes.io/zone".into(), member.pool.zone.clone())].into(),
            allocatable: Resources {
                millicores: u64::from(machine.vcpus) * 1000,
                memory_bytes: machine.memory_mib * MIB,
                pods: machine.max_pods.into(),
                ..Resources::default()
            },
            ..Node::default()
        });
        self.cluster.nodes.last_mut().unwrap()
    }

    /// Adds a serving `c4` to the members and the target.
    fn serve(&mut self, pods: Vec<Pod>) -> &mut Node {
        self.launch("c4", ZONES[0]);
        self.group.target += 1;
        let node = self.join(self.group.members.len() - 1);
        node.pods = pods;
        node
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot::Reachable(self.cluster.clone())
    }

    fn decide(&mut self) -> Decision {
        self.decide_on(&self.snapshot())
    }

    /// Decides, stores the outcome as a group would, and lets a minute pass.
    fn decide_on(&mut self, snapshot: &Snapshot) -> Decision {
        let decision = decide(&self.settings, snapshot, &self.group, &self.memory, self.now);
        self.group.target = decision.target;
        for member in &mut self.group.members {
            if decision.remove.iter().any(|removal| removal.instance_id == member.instance_id) {
                member.standing = Standing::Leaving;
            }
        }
        self.memory = serde_json::from_value(serde_json::to_value(&decision.memory).unwrap()).unwrap();
        self.now += TimeDelta::minutes(1);
        decision
    }

    /// The instances removed by this many passes, a minute apart.
    fn removed_by(&mut self, passes: u32) -> Vec<String> {
        (0..passes).flat_map(|_| self.decide().remove).map(|removal| removal.instance_id).collect()
    }

    fn notes(&mut self) -> String {
        self.decide().notes.join("\n")
    }
}
