//! What a node launched in each of the group's pools would offer to pods.

use itertools::{Itertools, iproduct};

use super::cluster::{Cluster, Node, Pod};
use super::group::{Group, MachineType};
use super::memory::Memory;
use super::resources::{MIB, Resources};
use super::rules::{Labels, Traits};
use super::settings::{AutoScaler, Label, Taint};
use crate::placement::Pool;

pub(super) struct Offer {
    pub pool: Pool,
    pub units: u32,
    /// What is left once DaemonSets have theirs.
    pub room: Resources,
    labels: Labels,
    declared: Vec<Label>,
    taints: Vec<Taint>,
    other_resources: Vec<String>,
}

impl Offer {
    /// `nodes` are the group's own.
    pub fn all(
        settings: &AutoScaler,
        group: &Group,
        cluster: &Cluster,
        nodes: &[&Node],
        memory: &Memory,
    ) -> Vec<Self> {
        let other_resources =
            nodes.iter().flat_map(|node| &node.other_resources).unique().cloned().collect_vec();
        let offer = |(machine, zone): (&MachineType, &String)| {
            let mut allocatable = memory.allocatable(&machine.name).unwrap_or_else(|| estimate(machine));
            // A node is ready some time before its device plugin reports the GPUs.
            allocatable.gpus = allocatable.gpus.max(machine.gpus.into());
            let bare = Self {
                pool: Pool { instance_type: machine.name.clone(), zone: zone.clone() },
                units: machine.units,
                room: allocatable,
                labels: labels(settings, machine, zone),
                declared: settings.labels.clone(),
                taints: settings.taints.clone(),
                other_resources: other_resources.clone(),
            };
            let daemons = cluster.daemon_sets.iter().filter(|daemon| daemon.rules.allow(bare.traits()));
            Self { room: allocatable - daemons.map(|daemon| daemon.requests).sum(), ..bare }
        };
        iproduct!(&group.types, &group.zones).map(offer).collect()
    }

    pub fn holds(&self, pod: &Pod) -> bool {
        self.room.covers(pod.requests) && pod.rules.allow(self.traits())
    }

    pub fn is_belied_by(&self, node: &Node) -> bool {
        self.declared.iter().any(|label| node.labels.get(&label.key) != Some(&label.value))
    }

    pub fn traits(&self) -> Traits<'_> {
        Traits {
            name: None,
            labels: &self.labels,
            taints: &self.taints,
            other_resources: &self.other_resources,
        }
    }
}

/// Stands in until a node of the type has been seen. The reserves are those of the EKS images.
fn estimate(machine: &MachineType) -> Resources {
    let (cores, pods) = (u64::from(machine.vcpus), u64::from(machine.max_pods));
    let reserved_millicores = match cores {
        0..=1 => 60,
        2..=4 => 60 + 5 * cores,
        _ => 70 + 5 * cores / 2,
    };
    let seen_by_the_kernel = machine.memory_mib * 95 / 100;
    let (reserved_mib, eviction_threshold_mib) = (255 + 11 * pods, 100);
    Resources {
        millicores: (cores * 1000).saturating_sub(reserved_millicores),
        memory_bytes: seen_by_the_kernel.saturating_sub(reserved_mib + eviction_threshold_mib) * MIB,
        storage_bytes: u64::MAX,
        gpus: machine.gpus.into(),
        pods,
    }
}

/// The labels that every node on EC2 gets, then the user's.
fn labels(settings: &AutoScaler, machine: &MachineType, zone: &str) -> Labels {
    let architecture = if machine.architecture == "x86_64" { "amd64" } else { &machine.architecture };
    let region = zone.split_inclusive(|c: char| c.is_ascii_digit()).next().unwrap_or(zone);
    let standard = [
        ("kubernetes.io/arch", architecture),
        ("kubernetes.io/os", "linux"),
        ("node.kubernetes.io/instance-type", &machine.name),
        ("topology.kubernetes.io/region", region),
        ("topology.kubernetes.io/zone", zone),
    ];
    let declared = settings.labels.iter().map(|label| (label.key.as_str(), label.value.as_str()));
    standard.into_iter().chain(declared).map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}
