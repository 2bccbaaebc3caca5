//! What a newly accepted spec does to the node's state, before any pass acts on it.

use super::boot::user_data_digest;
use super::returning;
use crate::cloud::{DnsName, Existing};
use crate::ids::Device;
use crate::kinds::change::Accepted;
use crate::observed::Lookup;
use crate::record::{
    Boot, Disk, DiskVolume, Hold, KeptInterface, Member, NodeInstance, NodeState, Purpose, RemovedDisk,
    RemovedInterface, Root, RootOrData,
};
use crate::spec::{DataVolume, Disposal, Lifecycle, NodeSpec, ScheduledAction};

pub fn accept(state: &mut NodeState, accepted: &mut Accepted, old: Option<&NodeSpec>, new: &NodeSpec) {
    let (revision, lookup) = (accepted.revision, accepted.lookup);
    if let Some(old) = old {
        revise_orders(state, accepted, old, new);
    }
    state.addresses.extend(new.elastic_ip_allocation_id.clone());
    for name in new.dns_records.iter().map(DnsName::of) {
        if state.dns.iter().all(|(known, _)| *known != name) {
            state.dns.push((name, Vec::new()));
        }
    }
    let entries = if new.keeps_data_volumes() { revision.launch().volumes } else { Vec::new() };
    remove_undeclared(state, old, new, &entries);
    for entry in &entries {
        returning::take_back_disk(state, entry);
        declare(state, entry, lookup);
    }
    revise_root(state, new, revision.pins.root_epoch);
    revise_interface(state, new);
    if let Some(existing) = &lookup.existing {
        import(state, accepted, new, existing);
    }
}

fn revise_orders(state: &mut NodeState, accepted: &Accepted, old: &NodeSpec, new: &NodeSpec) {
    if old.desired_state != new.desired_state {
        state.ordered_state = None;
    }
    if old.launch.key_name != new.launch.key_name {
        state.new_key_after = Some(accepted.ledger.sequence);
    }
    if old.schedules != new.schedules {
        state.schedules_read = None;
    }
    match &new.recycle_token {
        token if *token == old.recycle_token => {}
        _ if accepted.revision.rolls_back => state.recycle_through = None,
        Some(_) => state.order(ScheduledAction::Recycle, accepted.ledger),
        None => {}
    }
}

fn remove_undeclared(state: &mut NodeState, old: Option<&NodeSpec>, new: &NodeSpec, entries: &[DataVolume]) {
    let deletes = |spec: &NodeSpec| spec.on_delete.volumes == Some(Disposal::Delete);
    for (slot, disk) in std::mem::take(&mut state.disks) {
        let before = old.and_then(|old| old.launch.volumes.iter().find(|it| it.device.slot() == slot));
        // Without its `VolumeId`, an entry means the node's own disk again, for as long as that is held.
        let gives_way = |entry: &DataVolume| {
            before.is_some_and(|before| before.volume_id.is_some() && entry.volume_id.is_none())
                && state.held_for(entry).is_some_and(|held| held.item.disk().missing_since.is_none())
        };
        if entries.iter().any(|entry| disk.is_meant_by(entry) && !gives_way(entry)) {
            state.disks.insert(slot, disk);
        } else {
            let is_to_delete = old.is_some_and(deletes) && !disk.is_user_supplied();
            let fate = if is_to_delete { Disposal::Delete } else { Disposal::Keep };
            state.remove_disk(RemovedDisk::held(RootOrData::Data(Box::new(disk)), fate, before.cloned()));
        }
    }
    // A volume is deleted only if every spec says so, from the last one that declared it.
    for removed in
        state.removed_disks.iter_mut().filter(|it| !deletes(new) && it.item.disk().volume.is_some())
    {
        removed.fate = Disposal::Keep;
    }
}

fn declare(state: &mut NodeState, entry: &DataVolume, lookup: &Lookup) {
    let found = entry.volume_id.as_ref().and_then(|id| lookup.named.volumes.get(id));
    let disk =
        state.disks.entry(entry.device.slot().into()).or_insert_with(|| Disk::declared_by(entry, found));
    if !disk.holds_data() {
        disk.seed.clone_from(&entry.snapshot_id);
    }
    // A guest may have used the volume with no file system while it had no mount.
    disk.is_blank = entry.is_to_format() && (disk.is_blank || !disk.holds_data());
    disk.known_as.extend(entry.volume_id.clone());
    // What the user takes back into use must be on no list of things to delete.
    if let Some(id) = disk.volume_id() {
        for list in [&mut state.removed_disks, &mut state.former] {
            list.retain(|removed| removed.item.disk().volume_id() != Some(id));
        }
        for old in &mut state.copies.superseded {
            old.volume.take_if(|placed| placed.id == *id);
        }
    }
}

fn revise_root(state: &mut NodeState, new: &NodeSpec, epoch: u64) {
    let keeps_root = new.persistence.root_volume;
    if let Some(root) = state.root.take_if(|root| root.epoch != epoch || !keeps_root) {
        state.remove_disk(RemovedDisk::held(RootOrData::Root(Box::new(root)), Disposal::Keep, None));
    }
    if keeps_root {
        returning::take_back_root(state, epoch);
    }
}

fn revise_interface(state: &mut NodeState, new: &NodeSpec) {
    let wanted = state.interface_for(new).cloned();
    let before = std::mem::replace(&mut state.interface, wanted);
    state.removed_interfaces.extend(before.map(|interface| RemovedInterface {
        interface,
        hold: Hold::NEW,
        missing: false,
    }));
    state.removed_interfaces.retain(|removed| Some(&removed.interface) != state.interface.as_ref());
}

fn import(state: &mut NodeState, accepted: &mut Accepted, spec: &NodeSpec, existing: &Existing) {
    let (ledger, revision, instance) = (&mut *accepted.ledger, accepted.revision, &existing.instance);
    let token = ledger.token(accepted.id, accepted.now);
    let falls_back = instance.lifecycle == Lifecycle::OnDemand && spec.strategy.lifecycle == Lifecycle::Spot;
    let member = Member {
        token: token.clone(),
        launch: revision.launch_digest(),
        purpose: if falls_back { Purpose::Fallback } else { Purpose::Capacity },
        // Its grace period starts now, since its balancers may be new to it.
        booted_at: Some(revision.accepted_at),
        ..Member::found(instance)
    };
    let adopt = |device: &Device| {
        let attached = instance.device(device)?;
        let id = attached.volume.clone();
        Some(Disk {
            device: attached.device.clone(),
            volume: Some(DiskVolume { id: id.clone(), zone: instance.pool.zone.clone(), adopted: true }),
            known_as: [id].into(),
            last_used_by: Some(token.clone()),
            ..Disk::default()
        })
    };
    for disk in state.disks.values_mut() {
        if let Some(adopted) = adopt(&disk.device) {
            *disk = Disk { seed: disk.seed.take(), ..adopted };
        }
    }
    let (image, epoch) = (revision.pins.image.clone(), revision.pins.root_epoch);
    let root = adopt(&instance.image.root_device).filter(|_| spec.persistence.root_volume);
    state.root = root.map(|disk| Root::new(disk, epoch, image.clone()));
    state.interface =
        KeptInterface::of(instance, &member.place, true).filter(|_| spec.persistence.private_ip);
    let boot =
        Boot::Fresh { image: Box::new(image), user_data: user_data_digest(revision), root_recorded: true };
    state.current = Some(NodeInstance { token, root_epoch: epoch, boot });
    ledger.requests.extend(instance.spot_request.clone().map(|id| (id, None)));
    ledger.members.insert(member.id.clone(), member);
}
