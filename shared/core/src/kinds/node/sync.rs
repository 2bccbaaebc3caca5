//! Notes which instance is the node's and which is next, and the volumes and interface that they came with.

use super::context::Node;
use super::replaced_root;
use crate::Time;
use crate::cloud::{Instance, Refusal, VolumeState};
use crate::ids::ImageId;
use crate::members::drain::{self, Keep};
use crate::members::mounts::{self, Standing};
use crate::members::{self, spot_requests};
use crate::pass::Pass;
use crate::record::{
    ABSENCE, Boot, Departure, Disk, DiskVolume, Event, KeptInterface, Ledger, Member, NodeInstance,
    NodeState, RemovedDisk, Root, RootOrData, Superseded,
};
use crate::spec::Disposal;
use crate::tags::made_under;

/// Brings the node's state up to date with what EC2 shows, before anything is decided from it.
pub fn run(node: &mut Node, pass: &mut Pass) -> Keep {
    follow_instances(node, pass);
    follow_volumes(node, pass);
    Keep(node.state.volumes().map(String::from).chain(node.state.interfaces().map(String::from)).collect())
}

/// Forgets instances that have ended, and makes the next instance the current one when it may be.
fn follow_instances(node: &mut Node, pass: &mut Pass) {
    record_current(node, pass);
    if node.current(pass).is_none_or(|member| member.has_released()) {
        node.state.forget_current();
    }
    let Some(next) = node.state.next.clone() else { return };
    if may_take_over(node.state, &next, pass.ledger) {
        node.state.current = node.state.next.take();
        follow_instances(node, pass);
    } else if is_lost(&next, pass.ledger) {
        notice_withdrawn_image(node, pass, &next);
        node.state.forget_next();
    }
}

/// Owners withdraw old images. The root does not need its image, so that fails nothing.
fn notice_withdrawn_image(node: &mut Node, pass: &mut Pass, next: &NodeInstance) {
    if let Boot::StandIn { image, .. } | Boot::Probe { image } = &next.boot
        && pass.ledger.launch_failures.take_if(|failures| is_withdrawn(image, &failures.refusal)).is_some()
    {
        node.state.withdrawn_images.insert(image.clone());
        pass.note(Event::Noticed, format!("{image} can no longer be launched, so no stand-in boots it."));
    }
}

fn record_current(node: &mut Node, pass: &mut Pass) {
    let member = node.current(pass);
    let instance = member.as_ref().and_then(|member| pass.instance(&member.id));
    let running = instance.filter(|instance| instance.is_running());
    match running {
        Some(instance) => record_root(node, own_root(instance), pass.now),
        None if member.is_none() => record_root(node, root_left_behind(node, pass), pass.now),
        None => {}
    }
    record_user_data(node, pass);
    if let Some((member, instance)) = member.as_ref().zip(instance) {
        replaced_root::follow_replaced_root(node, pass, instance);
        record_interface(node, member, instance);
        record_disks(node, pass, member, instance);
    }
    replaced_root::follow_opt_in_of_root(node, pass);
}

/// The copy of the root that an instance was launched with, if it ended before it was seen to run.
fn root_left_behind(node: &Node, pass: &Pass) -> Option<DiskVolume> {
    let current =
        node.state.current.as_ref().filter(|current| matches!(current.boot, Boot::RootCopy { .. }))?;
    let root_slot = node.state.root.as_ref()?.disk.device.slot();
    let volume = pass.observed.volumes.values().find(|volume| {
        made_under(&volume.tags, &current.token)
            && matches!(volume.state, VolumeState::Available | VolumeState::InUse)
            && volume.attachment.as_ref().is_none_or(|attachment| attachment.device.slot() == root_slot)
    })?;
    Some(DiskVolume { id: volume.id.clone(), zone: volume.zone.clone(), adopted: false })
}

/// Notes the root that the current instance was launched with.
fn record_root(node: &mut Node, volume: Option<DiskVolume>, now: Time) {
    let (Some(current), Some(volume)) = (node.state.current.as_mut(), volume) else { return };
    let last_used_by = Some(current.token.clone());
    match (&mut current.boot, &mut node.state.root) {
        (Boot::Fresh { image, root_recorded, .. }, root @ None) => {
            let device = image.root_device.clone();
            let disk = Disk { device, volume: Some(volume), last_used_by, ..Disk::default() };
            let fresh = Root::new(disk, current.root_epoch, image.as_ref().clone());
            if node.spec.persistence.root_volume && current.root_epoch == node.revision.pins.root_epoch {
                *root = Some(fresh);
            } else if node.spec.persistence.root_volume && !*root_recorded {
                // An update replaced it between its launch and its boot.
                node.state.removed_disks.push(RemovedDisk::held(
                    RootOrData::Root(Box::new(fresh)),
                    Disposal::Keep,
                    None,
                ));
            }
            *root_recorded = true;
        }
        (Boot::RootCopy { root_recorded, .. }, Some(root))
            if !*root_recorded && root.epoch == current.root_epoch =>
        {
            let (copies, disk) = (&mut node.state.copies, &mut root.disk);
            disk.rebase(now);
            let (volume, copy) = (disk.volume.replace(volume), disk.copy.take());
            copies.superseded.push(Superseded { volume, copy, until: None });
            disk.discard_copies(copies);
            disk.last_used_by = last_used_by;
            copies.discard(root.image.take());
            *root_recorded = true;
        }
        _ => {}
    }
}

/// User data counts as run once its instance has had its disks and mounts. One that is cut off sooner runs it again.
pub fn record_user_data(node: &mut Node, pass: &Pass) {
    let member = node.current(pass);
    node.state
        .new_key_after
        .take_if(|after| member.as_ref().is_some_and(|it| it.is_healthy() && !it.predates(*after)));
    let booted =
        member.is_some_and(|it| it.booted_at.is_some() && mounts::standing(pass, &it) == Standing::Mounted);
    if let (Some(current), Some(root)) = (&node.state.current, &mut node.state.root)
        && let Boot::Fresh { user_data, .. } | Boot::RootCopy { user_data, .. } = &current.boot
        && booted
        && root.disk.last_used_by.as_ref() == Some(&current.token)
    {
        root.user_data.clone_from(user_data);
    }
}

/// The first instance's own interface is the one that is kept.
fn record_interface(node: &mut Node, member: &Member, instance: &Instance) {
    let state = &mut *node.state;
    let wanted = node.spec.persistence.private_ip && state.interface.is_none();
    // A new instance can show up before its address does.
    let own = KeptInterface::of(instance, &member.place, false).filter(|own| wanted && own.address.is_some());
    let Some(own) = own else { return };
    let removed = state.removed_interfaces.extract_if(.., |removed| removed.interface.id == own.id).next();
    state.interface = Some(removed.map_or(own, |removed| removed.interface));
}

/// Notes the volumes that the instance came with: its image maps them, or the node kept none then.
fn record_disks(node: &mut Node, pass: &Pass, member: &Member, instance: &Instance) {
    if !node.state.current_has_root() {
        return;
    }
    let known: Vec<_> = node.state.volumes().cloned().collect();
    for disk in node.state.disks.values_mut().filter(|disk| !disk.holds_data() && disk.arriving.is_none()) {
        let Some(attached) = instance.device(&disk.device) else { continue };
        let id = &attached.volume;
        // Only a launch makes volumes that go with their instance, and EC2 may not list a new one yet.
        let volume = pass.observed.volumes.get(id);
        let ours = volume.map_or(attached.delete_on_termination, |it| pass.owns(&it.tags));
        if ours && !known.contains(id) {
            disk.volume =
                Some(DiskVolume { id: id.clone(), zone: instance.pool.zone.clone(), adopted: false });
            (disk.last_used_by, disk.is_blank) = (Some(member.token.clone()), false);
        }
    }
}

pub fn dismiss_others(node: &Node, pass: &mut Pass) {
    let kept = || node.state.current.iter().chain(&node.state.next);
    for member in pass.members(|member| kept().all(|kept| kept.token != member.token)) {
        let cause = if member.reclaim_at.is_some() { Departure::Interrupted } else { Departure::Surplus };
        drain::dismiss(pass, &member, cause);
    }
    // An imported instance may come with a persistent request, which would launch untracked ones.
    let observed = pass.observed;
    for request in pass.ledger.requests.clone().keys().filter_map(|id| observed.spot_requests.get(id)) {
        if request.persistent && request.may_launch() && !spot_requests::is_still_the_users(pass, request) {
            spot_requests::cancel(pass, request, "because the node now replaces its own instances");
        }
    }
}

fn own_root(instance: &Instance) -> Option<DiskVolume> {
    Some(DiskVolume { id: instance.root()?.volume.clone(), zone: instance.pool.zone.clone(), adopted: false })
}

/// EC2 does not know an image that was deregistered, and forbids one that was made private.
fn is_withdrawn(image: &ImageId, refusal: &Refusal) -> bool {
    refusal.code.starts_with("InvalidAMIID")
        || refusal.code == "AuthFailure" && refusal.message.contains(image.as_str())
}

/// A volume has one writer, so the next instance gets the disks only once the current one is seen to have ended.
fn may_take_over(state: &NodeState, next: &NodeInstance, ledger: &Ledger) -> bool {
    let is_launched = ledger.member_of(&next.token).is_some();
    state.current.is_none()
        && match next.boot {
            // It may have written to its copy of the root already, so that root counts even if the instance is lost.
            Boot::RootCopy { .. } => is_launched || is_lost(next, ledger),
            Boot::Fresh { .. } | Boot::StandIn { .. } => is_launched && !is_lost(next, ledger),
            Boot::Probe { .. } => false,
        }
}

fn is_lost(next: &NodeInstance, ledger: &Ledger) -> bool {
    ledger.member_of(&next.token).map_or(!ledger.intents.contains_key(&next.token), |member| !member.counts())
}

/// Marks what was adopted as the node's own, which is what lets the steps move it.
pub fn claim_parts(node: &Node, pass: &mut Pass) {
    let observed = pass.observed;
    let root = node.state.root.iter().filter(|root| !root.unclaimed).map(|root| &root.disk);
    let disks = root.chain(node.state.disks.values()).filter(|disk| !disk.returning);
    let volumes = disks.filter_map(|disk| observed.volumes.get(disk.volume_id()?));
    let interface = node.state.interface.as_ref().and_then(|kept| observed.interfaces.get(&kept.id));
    let parts = (volumes.map(|volume| (volume.id.as_str(), &volume.tags)))
        .chain(interface.map(|interface| (interface.id.as_str(), &interface.tags)));
    for (id, tags) in parts {
        pass.ledger.kept.remove(id);
        members::tags::claim(pass, id, tags);
    }
}

/// Notes what EC2 shows of the volumes, snapshots and images.
fn follow_volumes(node: &mut Node, pass: &mut Pass) {
    let (observed, state) = (pass.observed, &mut *node.state);
    let removed = state.removed_disks.iter_mut().map(|removed| removed.item.disk_mut());
    let root = state.root.iter_mut().map(|root| &mut root.disk);
    for disk in root.chain(state.disks.values_mut()).chain(removed) {
        let Some(placed) = &mut disk.volume else { continue };
        let Some(volume) = observed.volumes.get(&placed.id) else {
            disk.missing_since.get_or_insert(pass.now);
            continue;
        };
        disk.missing_since = (volume.state == VolumeState::Deleting).then(|| pass.now - ABSENCE);
        placed.zone.clone_from(&volume.zone);
        (disk.shape, disk.unlisted_type) = (Some(volume.ebs.clone()), volume.unlisted_type.clone());
        // Whoever has it now may write, and then its snapshot is no longer as good.
        if volume.holder().is_some_and(|holder| !pass.ledger.departed.contains(holder)) {
            disk.discard_copies(&mut state.copies);
        }
    }
    state.discard_image_of_no_copy();

    let backup = state.backups.iter().filter(|backup| !backup.complete).flat_map(|backup| backup.tokens());
    let awaited = (state.all_disks().filter_map(|disk| disk.copy.as_ref()))
        .chain(state.root.iter().filter_map(|root| root.image.as_ref()))
        .chain(backup);
    let visible = awaited.filter(|token| observed.tagged().any(|thing| made_under(thing.tags, token)));
    let sightings: Vec<_> = visible.map(|token| (token.clone(), pass.now)).collect();
    state.copies.seen.extend(sightings);
    state.copies.seen.retain(|_, at| pass.now < *at + ABSENCE);
}
