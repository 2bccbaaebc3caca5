//! Data volumes: attaching them, and changing any kept volume in place.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::context::Node;
use super::copy::{self, Wanted, await_free};
use crate::cloud::{Action, AttachState, Instance};
use crate::ids::{Device, VolumeId};
use crate::pass::Pass;
use crate::record::{Attempted, Disk, Member, Phase};
use crate::seconds;
use crate::spec::{DataVolume, Ebs};
use crate::tags::{self, Tags};

/// A modification that has not shown in this time has failed.
const RESHAPE_LIMIT: TimeDelta = seconds(1800);
/// An attach that takes this long is stuck, and no longer worth a look every few seconds.
const ATTACH_LIMIT: TimeDelta = seconds(900);

/// The entry's volume, once it is in the member's zone.
fn bring_disk(node: &mut Node, pass: &mut Pass, member: &Member, entry: &DataVolume) -> Option<VolumeId> {
    let (ebs, always_copy) = (node.declared_data(entry)?, node.always_copies());
    let wanted = Wanted { zone: &member.place.pool.zone, instance: &member.token, ebs, always_copy };
    copy::bring(node.state.disks.get_mut(entry.device.slot())?, pass, &wanted, &mut node.state.copies)
}

/// Returns whether all that hold data are in the member's zone. A large snapshot can take hours longer than
/// the root's, and a guest that boots without its disk writes to the empty mount point.
///
/// A new disk waits, because the image may turn out to have mapped a volume there.
pub fn bring_disks_near(node: &mut Node, pass: &mut Pass, member: &Member) -> bool {
    let mut near = true;
    for entry in node.revision.launch().volumes {
        if node.state.disks.get(entry.device.slot()).is_some_and(Disk::holds_data) {
            near &= bring_disk(node, pass, member, &entry).is_some();
        }
    }
    near
}

/// The same for a launch that boots the node's own root: whether the snapshots for that zone are complete.
pub fn copy_disks_for(node: &mut Node, pass: &mut Pass, zone: &str) -> bool {
    let (always_copy, mut complete) = (node.always_copies(), true);
    for disk in node.state.disks.values_mut() {
        let was_used = disk.last_used_by.is_some();
        if disk.volume.as_ref().is_some_and(|volume| volume.zone != zone || always_copy && was_used) {
            complete &= copy::snapshot(disk, pass, &mut node.state.copies).is_some();
        }
    }
    complete
}

/// Returns whether those that are due are attached, and the volumes of the attachments that follow the node.
pub fn attach_all(
    node: &mut Node,
    pass: &mut Pass,
    member: &Member,
    instance: &Instance,
    is_due: impl Fn(&Disk) -> bool,
) -> bool {
    if member.booted_at.is_none() && !await_abandoned_instance(pass) {
        return false;
    }
    pass.plan.host = Some(member.id.clone());
    let mut attached = true;
    for entry in node.revision.launch().volumes {
        if node.state.disks.get(entry.device.slot()).is_some_and(&is_due) {
            let volume = bring_disk(node, pass, member, &entry);
            attached &=
                volume.is_some_and(|id| instance.is_running() && attach(pass, &id, instance, &entry.device));
        }
    }
    if pass.owns(&instance.tags) {
        name_volumes(node, pass, instance);
    }
    (member.booted_at.is_some() || await_followers(pass, instance)) && attached
}

/// Tells the guest which volume is which, since NVMe disks appear in any order.
fn name_volumes(node: &Node, pass: &mut Pass, instance: &Instance) {
    let zone = &instance.pool.zone;
    let tag = |(slot, disk): (&String, &Disk)| {
        let is_ready = disk.copy.is_none() && !disk.returning;
        let volume = disk.volume.as_ref().filter(|volume| volume.zone == *zone && is_ready)?;
        Some((format!("{}sd{slot}", tags::VOLUME), String::from(&volume.id)))
    };
    let wanted: Tags = node.state.disks.iter().filter_map(tag).collect();
    let (id, ids) = (&instance.id, vec![instance.id.to_string()]);
    let stale =
        instance.tags.keys().filter(|key| key.starts_with(tags::VOLUME) && !wanted.contains_key(*key));
    let keys: BTreeSet<_> = stale.cloned().collect();
    if !keys.is_empty() {
        let reason = format!("Removing the tags of volumes that {id} no longer has.");
        pass.act(Action::Untag { ids: ids.clone(), keys }, reason);
    }
    if wanted.iter().any(|(key, value)| instance.tags.get(key) != Some(value)) {
        pass.act(
            Action::Tag { ids, tags: wanted },
            format!("Tagging {id} with the id of each device's volume."),
        );
    }
}

/// Sizes are minimums, so rolling growth back is no change.
pub fn resize(node: &mut Node, pass: &mut Pass) {
    if node.host(pass).is_none_or(|host| host.booted_at.is_none()) || super::import::awaits_stack(pass) {
        return;
    }
    // EC2 allows few changes a day. A rollback must not hang on that.
    let awaited = !node.revision.rolls_back;
    let ebs = node.state.root.as_ref().map(|root| node.declared_root(&root.disk));
    if let Some((root, ebs)) = node.state.root.as_mut().zip(ebs) {
        reshape(&mut root.disk, pass, &ebs, awaited);
    }
    for entry in node.revision.launch().volumes {
        if let Some((ebs, disk)) =
            node.declared_data(&entry).zip(node.state.disks.get_mut(entry.device.slot()))
        {
            reshape(disk, pass, &ebs, awaited);
        }
    }
}

fn reshape(disk: &mut Disk, pass: &mut Pass, declared: &Ebs, awaited: bool) {
    let volume = disk.volume_id().and_then(|id| pass.observed.volumes.get(id));
    let Some(volume) = volume.filter(|volume| pass.owns(&volume.tags)) else { return };
    let (present, ebs) = (volume.ebs.reshaped(&Ebs::default()), volume.ebs.reshaped(declared));
    let action = Action::ModifyVolume { volume: volume.id.clone(), ebs: ebs.clone() };
    if pass.attempted(&action) == Some(&Attempted::Done) {
        disk.reshaping = Some((ebs.clone(), pass.now));
    }
    disk.reshaping.take_if(|(sent, at)| *sent == present || pass.now > *at + RESHAPE_LIMIT);
    let reason = format!("Changing {} to its declared size and performance.", disk.device);
    match (&disk.reshaping, awaited) {
        (Some((_, since)), true) => pass.wait_for_about(reason, *since, seconds(20)),
        (Some(_), false) => pass.plan.look(pass.now + seconds(30)),
        (None, _) if ebs == present => {}
        (None, true) => pass.act(action, reason),
        (None, false) => pass.act_in_background(action, reason),
    }
}

/// Returns whether every attachment that follows the node has its volume on the instance.
fn await_followers(pass: &mut Pass, instance: &Instance) -> bool {
    let is_attached = |device| instance.device(device).is_some_and(|device| device.attached);
    let mut followers = pass.observed.inbox.followers.iter();
    let Some(late) = followers.find(|it| !it.departing && !is_attached(&it.device)) else { return true };
    let reason = format!("Waiting for {} to attach its volume to {}.", late.attachment, instance.id);
    let since = instance.launched_at;
    pass.wait_since(reason, if pass.now > since + ATTACH_LIMIT { since } else { pass.now });
    false
}

/// Returns whether the guest has the volume. The instance and the volume must agree, as either read may be stale.
fn attach(pass: &mut Pass, id: &VolumeId, instance: &Instance, device: &Device) -> bool {
    let (host, since) = (&instance.id, pass.unsettled_since());
    let listed = instance.devices.iter().any(|attached| attached.volume == *id);
    let attachment = pass.observed.volumes.get(id).and_then(|volume| volume.attachment.as_ref());
    match attachment.filter(|attachment| attachment.instance == *host).map(|attachment| attachment.state) {
        // A busy volume is still mounted. If it does come off, the sweep notices.
        Some(AttachState::Attached | AttachState::Busy) if listed => return true,
        Some(state) => {
            let since = if pass.now > since + ATTACH_LIMIT { since } else { pass.now };
            pass.wait_since(format!("{id} is {state} on {host}."), since);
        }
        None if listed => pass.wait_briefly(format!("Waiting for EC2 to show {id} on {host}.")),
        None if instance.device(device).is_some() => {
            pass.wait_since(format!("Waiting for {device} to come free on {host}."), since)
        }
        None if await_free(pass, id) => {
            let action =
                Action::AttachVolume { volume: id.clone(), instance: host.clone(), device: device.clone() };
            pass.act(action, format!("Attaching {id} to {host} as {device}."));
        }
        None => {}
    }
    false
}

/// An instance that takes longer to end may be in a zone that is down.
const USUAL_SHUTDOWN: TimeDelta = seconds(90);

/// Returns whether the instance that a restore left has ended or had its time, so that two do not serve at once.
fn await_abandoned_instance(pass: &mut Pass) -> bool {
    let mut has_ended = true;
    for old in
        pass.members(|member| member.is_leaving() && member.booted_at.is_some() && !member.has_released())
    {
        let since = if let Phase::Ending { since, .. } = old.phase { since } else { pass.now };
        if pass.now < since + USUAL_SHUTDOWN {
            pass.wait(format!("Waiting for {} to shut down.", old.id), since + USUAL_SHUTDOWN);
            has_ended = false;
        }
    }
    has_ended
}
