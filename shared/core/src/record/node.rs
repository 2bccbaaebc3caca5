//! What a node carries from one instance to the next.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Backup, Copies, Disk, KeptInterface, Ledger, NodeInstance, RemovedDisk, RemovedInterface, Root,
    RootOrData,
};
use crate::Time;
use crate::cloud::DnsName;
use crate::ids::{AllocationId, ImageId, InterfaceId, Token, VolumeId};
use crate::spec::{Balancer, DataVolume, DesiredState, Lifecycle, NodeSpec, ScheduledAction};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeState {
    /// The only instance that may touch the disks. The next takes over once this one has ended.
    pub(crate) current: Option<NodeInstance>,
    pub(crate) next: Option<NodeInstance>,

    pub(crate) root: Option<Root>,
    /// By device slot.
    pub(crate) disks: BTreeMap<String, Disk>,
    pub(crate) interface: Option<KeptInterface>,
    #[serde(rename = "shelf")]
    pub(crate) removed_disks: Vec<RemovedDisk>,
    /// Removed disks that have since been deleted or released, oldest first.
    pub(crate) former: Vec<RemovedDisk>,
    #[serde(rename = "spares")]
    pub(crate) removed_interfaces: Vec<RemovedInterface>,
    pub(crate) copies: Copies,
    pub(crate) backups: Vec<Backup>,
    pub(crate) backup_failed_at: Option<Time>,

    /// What an operator or a schedule asked for. It holds until the template's `DesiredState` changes.
    pub(crate) ordered_state: Option<DesiredState>,
    /// Instances launched up to this sequence number are to be recycled.
    pub(crate) recycle_through: Option<u64>,
    /// Instances launched after this sequence number authorize a changed key pair on the kept root.
    pub(crate) new_key_after: Option<u64>,
    /// The backup that the next instance is to start from.
    pub(crate) restore: Option<Token>,
    /// The zone that a restore left, which may be down.
    #[serde(rename = "shunned_zone")]
    pub(crate) avoided_zone: Option<String>,
    pub(crate) schedules_read: Option<Time>,
    /// For each market where the last root replacement did not work, when to try another.
    pub(crate) no_swap_until: BTreeMap<Lifecycle, Time>,
    /// The same for every market, after IAM denied one.
    pub(crate) swap_denied_until: Option<Time>,
    /// Images that a stand-in can no longer boot.
    pub(crate) withdrawn_images: BTreeSet<ImageId>,
    /// The last launch was a probe for a return to Spot.
    pub(crate) reverting: bool,

    /// Elastic IPs that may be associated with the node.
    pub(crate) addresses: BTreeSet<AllocationId>,
    /// The address of the one that is declared, to be shown while there is no instance.
    pub(crate) elastic_ip: Option<String>,
    /// Records that it may have written, with its latest values for each.
    pub(crate) dns: Vec<(DnsName, Vec<String>)>,
    #[serde(skip_serializing_if = "Additions::is_empty")]
    pub(crate) additions: Additions,
}

/// What an imported instance lacked, and so loses again in a rollback. Empty once the stack has completed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Additions {
    pub records: BTreeSet<DnsName>,
    pub balancers: BTreeSet<Balancer>,
    pub addresses: BTreeSet<AllocationId>,
}

impl Additions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl NodeState {
    pub(crate) fn is_paused(&self, spec: &NodeSpec) -> bool {
        self.ordered_state.unwrap_or(spec.desired_state) == DesiredState::Paused
    }

    /// The disks in use, the root first.
    pub(crate) fn live_disks(&self) -> impl Iterator<Item = &Disk> {
        self.root.iter().map(|root| &root.disk).chain(self.disks.values())
    }

    pub(crate) fn live_disks_mut(&mut self) -> impl Iterator<Item = &mut Disk> {
        self.root.iter_mut().map(|root| &mut root.disk).chain(self.disks.values_mut())
    }

    pub(crate) fn all_disks(&self) -> impl Iterator<Item = &Disk> {
        self.live_disks().chain(self.removed_disks.iter().map(|removed| removed.item.disk()))
    }

    pub(crate) fn volumes(&self) -> impl Iterator<Item = &VolumeId> {
        self.all_disks().filter_map(Disk::volume_id)
    }

    pub(crate) fn interfaces(&self) -> impl Iterator<Item = &InterfaceId> {
        self.interface
            .iter()
            .chain(self.removed_interfaces.iter().map(|removed| &removed.interface))
            .map(|kept| &kept.id)
    }

    pub(crate) fn zone(&self) -> Option<&str> {
        self.live_disks().find_map(|disk| disk.volume.as_ref()).map(|volume| volume.zone.as_str())
    }

    pub(crate) fn current_has_root(&self) -> bool {
        self.current.as_ref().is_some_and(NodeInstance::has_root)
    }

    /// What was launched with an instance that never had the root holds no data, and is deleted.
    pub(crate) fn forget_current(&mut self) {
        let unused = self.current.take().filter(|current| !current.has_root());
        self.copies.discard(unused.map(|current| current.token));
    }

    pub(crate) fn forget_next(&mut self) {
        self.copies.discard(self.next.take().map(|next| next.token));
    }

    /// The latest removed disk that the entry declares.
    pub(crate) fn held_for(&self, entry: &DataVolume) -> Option<&RemovedDisk> {
        self.removed_disks.iter().rfind(|removed| removed.is_declared_by(entry))
    }

    pub(crate) fn awaits_a_disk(&self) -> bool {
        self.live_disks().any(|disk| disk.returning)
    }

    /// The interface that the node would keep under this spec: its present one, or a held one that fits.
    pub(crate) fn interface_for(&self, spec: &NodeSpec) -> Option<&KeptInterface> {
        let held = self.removed_interfaces.iter().filter(|removed| removed.hold.lasts && !removed.missing);
        let returning = held.map(|removed| &removed.interface).rfind(|kept| {
            spec.service.subnet_ids.contains(&kept.place.subnet)
                && spec.private_ip_address.is_none_or(|address| kept.address == Some(address.to_string()))
        });
        self.interface.as_ref().or(returning).filter(|_| spec.persistence.private_ip)
    }

    pub(crate) fn remove_disk(&mut self, mut removed: RemovedDisk) {
        if let RootOrData::Root(root) = &mut removed.item {
            self.copies.discard(root.image.take());
        }
        let disk = removed.item.disk_mut();
        self.copies.discard(disk.arriving.take().map(|(token, _)| token));
        disk.bases.clear();
        if disk.volume.is_some() {
            disk.discard_copies(&mut self.copies);
        }
        if disk.holds_data() {
            self.removed_disks.push(removed);
        }
    }

    pub(crate) fn discard_image_of_no_copy(&mut self) {
        if let Some(root) = self.root.as_mut().filter(|root| root.disk.copy.is_none()) {
            self.copies.discard(root.image.take());
        }
    }

    pub(crate) fn order(&mut self, action: ScheduledAction, ledger: &Ledger) {
        match action {
            ScheduledAction::Pause => self.ordered_state = Some(DesiredState::Paused),
            ScheduledAction::Resume => self.ordered_state = Some(DesiredState::Running),
            ScheduledAction::Recycle => self.recycle_through = Some(ledger.sequence),
        }
    }
}
