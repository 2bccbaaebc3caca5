//! `Custom::StatefulNode`.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::{
    Disposal, Ebs, Labels, Launch, Schedule, Service, Strategy, UnitName, choices, defaulted, number,
    properties, yes,
};
use crate::ids::{AllocationId, HostedZoneId, InstanceId};

properties! {
    pub struct NodeSpec {
        /// How to choose between Spot pools and On-Demand.
        #[serde(default)]
        pub strategy: NodeStrategy,
        /// What outlives an instance.
        #[serde(default)]
        pub persistence: Persistence,
        /// systemd units that start only once every `MountPoint` is there, and stop before any is given up.
        #[schemars(length(max = 16))]
        pub services: Option<BTreeSet<UnitName>>,
        /// Chooses the address that `Persistence.PrivateIp` keeps.
        pub private_ip_address: Option<Ipv4Addr>,
        /// An Elastic IP that follows the node. It needs the opt-in tag.
        pub elastic_ip_allocation_id: Option<AllocationId>,
        /// Route 53 records that follow the node. The install must list their zones in `HostedZoneIds`.
        #[serde(default)]
        #[schemars(length(max = 10))]
        pub dns_records: Vec<DnsRecord>,
        /// A paused node has no instance and keeps its state. Updates apply when it resumes.
        #[serde(default)]
        pub desired_state: DesiredState,
        /// Any text. A new value recycles the node once, with the new settings.
        #[schemars(length(max = 256))]
        pub recycle_token: Option<String>,
        /// `next-launch` leaves launch changes and removed volumes until the node next moves.
        #[serde(default)]
        pub apply_changes: ApplyChanges,
        /// Timed pauses, resumes and recycles.
        #[serde(default)]
        #[schemars(length(max = 20))]
        pub schedules: Vec<Schedule>,
        /// What a delete does. What is kept is listed in the history, and no longer managed.
        #[serde(default)]
        pub on_delete: NodeOnDelete,
        /// A running instance to adopt, with no restart. It and its volumes need the opt-in tag.
        pub import_from: Option<InstanceId>,
        #[serde(flatten)]
        pub labels: Labels,
        #[serde(flatten)]
        pub launch: Launch,
        #[serde(flatten)]
        pub service: Service,
    }
}

impl NodeSpec {
    pub fn keeps_data_volumes(&self) -> bool {
        self.persistence.data_volumes != DataPersistence::None
    }

    pub(super) fn mount_services(&self) -> Option<BTreeSet<String>> {
        self.launch.has_mounts().then(|| self.services.iter().flatten().map(UnitName::in_full).collect())
    }

    pub fn hands_over_live(&self) -> bool {
        self.persistence.handover != Some(Handover::Restart) && self.lack_for_live_handover().is_none()
    }

    pub(crate) fn lack_for_live_handover(&self) -> Option<&'static str> {
        let (persistence, volumes) = (&self.persistence, &self.launch.volumes);
        let needs = [
            (!persistence.root_volume, "Persistence.RootVolume: false"),
            (!persistence.private_ip, "Persistence.PrivateIp: false"),
            (persistence.data_volumes == DataPersistence::Reattach, "Persistence.DataVolumes: reattach"),
            (
                !volumes.is_empty() && volumes.iter().all(|it| it.mount_point.is_some()),
                "a MountPoint for every volume",
            ),
        ];
        needs.into_iter().find(|(is_met, _)| !is_met).map(|(_, need)| need)
    }

    pub(super) fn launch_identity(&self) -> Value {
        let Self {
            launch,
            persistence:
                Persistence {
                    root_volume: keeps_root,
                    private_ip: _,
                    data_volumes: _,
                    on_image_change: _,
                    backup: _,
                    base_snapshots: _,
                    handover: _,
                },
            // These count together with the mounts, below.
            services: _,
            // The planner moves the node only when its instance no longer fits these.
            strategy: _,
            service: _,
            private_ip_address: _,
            // These change in place.
            elastic_ip_allocation_id: _,
            dns_records: _,
            desired_state: _,
            recycle_token: _,
            apply_changes: _,
            schedules: _,
            on_delete: _,
            import_from: _,
            labels: _,
        } = self;
        let mut launch = Launch { security_group_ids: None, source_dest_check: None, ..launch.clone() };
        if *keeps_root {
            launch.image_id = None;
            launch.root_volume = Ebs::default();
        }
        if self.keeps_data_volumes() {
            launch.volumes.clear();
        }
        json!({ "launch": launch, "services": self.mount_services() })
    }
}

properties! {
    pub struct NodeStrategy {
        /// `on-demand` never uses Spot.
        #[serde(default)]
        pub lifecycle: Lifecycle,
        #[serde(flatten)]
        pub shared: Strategy,
    }
}

choices! {
    #[derive(Default)]
    pub enum Lifecycle { #[default] Spot, OnDemand }
}

defaulted! {
    pub struct Persistence {
        /// Keep the root volume.
        #[serde(default = "yes")]
        pub root_volume: bool,
        /// Keep the network interface and its addresses. This pins the node to one subnet.
        #[serde(default)]
        pub private_ip: bool,
        /// `reattach` moves the same volumes within a zone, and snapshots across zones. `snapshot` always copies.
        #[serde(default)]
        pub data_volumes: DataPersistence,
        /// With a kept root, a new image is refused until this is set. `replace-root` keeps the old root aside.
        pub on_image_change: Option<OnImageChange>,
        /// Periodic snapshots of the kept volumes, and an image of the root.
        pub backup: Option<BackupPolicy>,
        /// Defaults to true. A volume over 32 GiB that may move as a copy keeps a snapshot, which shortens that move.
        pub base_snapshots: Option<bool>,
        /// `live` moves the volumes to a successor that has already booted. It is the default where it can work:
        /// with a `MountPoint` for every volume, and neither a kept root nor a kept address.
        pub handover: Option<Handover>,
    }
}

choices! {
    pub enum Handover { Live, Restart }
}

choices! {
    #[derive(Default)]
    pub enum DataPersistence { #[default] Reattach, Snapshot, None }
}

choices! {
    pub enum OnImageChange { KeepRoot, ReplaceRoot }
}

properties! {
    pub struct BackupPolicy {
        /// Seconds between backups.
        #[schemars(range(min = 300, max = 31622400), extend("x-unit" = "seconds"))]
        pub interval: u32,
        /// How many completed backups to keep.
        #[serde(default = "number::<3>")]
        #[schemars(range(min = 1, max = 50))]
        pub keep: u32,
    }
}

properties! {
    pub struct DnsRecord {
        /// The zone that holds the record.
        pub hosted_zone_id: HostedZoneId,
        /// The full name.
        #[schemars(extend("format" = "hostname"))]
        pub name: String,
        /// `A` holds the address, `CNAME` the instance's DNS name.
        #[serde(default, rename = "Type")]
        pub record_type: RecordType,
        /// Which of the node's addresses to point at.
        #[serde(default)]
        pub address: AddressKind,
        /// Seconds.
        #[serde(default = "number::<60>")]
        #[schemars(range(max = 604800), extend("x-unit" = "seconds"))]
        pub ttl: u32,
    }
}

choices! {
    #[derive(Default)]
    pub enum RecordType {
        #[default]
        #[serde(rename = "A")]
        #[strum(to_string = "A")]
        A,
        #[serde(rename = "CNAME")]
        #[strum(to_string = "CNAME")]
        Cname,
    }
}

choices! {
    #[derive(Default)]
    pub enum AddressKind { #[default] Private, Public }
}

choices! {
    #[derive(Default)]
    pub enum DesiredState { #[default] Running, Paused }
}

choices! {
    #[derive(Default)]
    pub enum ApplyChanges { #[default] Now, NextLaunch }
}

properties! {
    pub struct NodeOnDelete {
        /// Defaults to `delete`, or to `keep` if imported. A kept instance keeps what is attached to it.
        pub instance: Option<Disposal>,
        /// Defaults to `keep`. It also decides for an entry that is removed from `Volumes`, 12 hours later.
        pub volumes: Option<Disposal>,
        /// Defaults to `keep`.
        pub snapshots: Option<Disposal>,
        /// Images made to move the root. Defaults to `keep`.
        pub images: Option<Disposal>,
        /// Images made by backups. Defaults to `keep`. A kept image keeps its snapshot.
        pub backup_images: Option<Disposal>,
        /// Defaults to `delete`, or to `keep` if imported.
        pub network_interfaces: Option<Disposal>,
    }
}
