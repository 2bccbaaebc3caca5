//! Periodic snapshots, and starting again from one.

use chrono::TimeDelta;

use super::boot::billed_alike;
use super::context::Node;
use super::copy::{self, Snapshotting, snapshot_under};
use super::leave::can_be_ended;
use crate::cloud::{Action, Instance, Progress, Snapshot};
use crate::ids::VolumeId;
use crate::members::tags::TagSet;
use crate::members::{self, drain};
use crate::pass::Pass;
use crate::record::{
    Attempted, Backup, BackupPart, Departure, Disk, Event, Licence, RemovedDisk, RootOrData,
};
use crate::spec::BackupPolicy;
use crate::tags::{self, made_under};
use crate::{Time, seconds};

/// A backup whose snapshots cannot even be started in this time is given up.
const START_LIMIT: TimeDelta = seconds(1800);
const RETRY_AFTER: TimeDelta = seconds(300);
/// EC2 takes no two snapshots of a volume within 15 seconds.
const SAME_CALL: TimeDelta = seconds(10);

/// Finds the snapshots of one call, since a late repeat of it takes a second set.
fn find_snapshots(backup: &mut Backup, pass: &Pass) {
    let taken = || pass.observed.snapshots.values().filter(|snapshot| made_under(&snapshot.tags, &backup.id));
    let Some(first) = taken().map(|snapshot| snapshot.started_at).min() else { return };
    let id_of = |part: &BackupPart| {
        taken()
            .find(|it| it.volume == part.volume && it.started_at < first + SAME_CALL)
            .map(|it| it.id.clone())
    };
    let ids: Option<Vec<_>> = backup.parts().map(|part| id_of(part).filter(|_| part.id.is_none())).collect();
    for (part, id) in backup.root.iter_mut().chain(backup.data.values_mut()).zip(ids.into_iter().flatten()) {
        // Format 1 took them one by one, and may have begun.
        part.id = Some(id).filter(|_| snapshot_under(pass, &part.snapshot).is_none());
    }
}

/// The call that takes them, if the instance has all their volumes.
fn call_on(backup: &Backup, pass: &Pass, instance: &Instance) -> Option<Action> {
    let is_part = |id: &VolumeId| backup.parts().any(|part| part.volume == *id);
    let others = instance.devices.iter().filter(|it| !is_part(&it.volume) && Some(*it) != instance.root());
    backup.parts().all(|part| instance.devices.iter().any(|it| it.volume == part.volume && it.attached)).then(
        || Action::CreateSnapshots {
            token: backup.id.clone(),
            instance: instance.id.clone(),
            with_root: backup.root.is_some(),
            left_out: others.map(|it| it.volume.clone()).collect(),
            tags: members::tags::at_creation(pass, &backup.id, TagSet::Volume),
        },
    )
}

pub fn advance(node: &mut Node, pass: &mut Pass) {
    let unfinished = node.state.backups.pop_if(|backup| !backup.complete);
    let policy = node.spec.persistence.backup.as_ref();
    if let Some(mut backup) = unfinished.or_else(|| start_backup(node, pass, policy?)) {
        find_snapshots(&mut backup, pass);
        let progress = advance_backup(node, pass, &backup);
        // What is left under the call's own token is a second set.
        node.state.copies.discard((progress != Progress::Pending).then(|| backup.id.clone()));
        match progress {
            Progress::Pending => {
                // EBS announces the end of the snapshots. This is for an announcement that is lost.
                pass.plan.remind(pass.now + RETRY_AFTER);
                return node.state.backups.push(backup);
            }
            Progress::Complete => {
                pass.note(Event::Noticed, format!("Backup {} is complete.", backup.id));
                backup.complete = true;
                node.state.backups.push(backup);
            }
            Progress::Failed => {
                pass.note(Event::Failed, format!("Backup {} failed, and is discarded.", backup.id));
                node.state.copies.discard(backup.tokens().cloned());
                node.state.backup_failed_at = Some(pass.now);
            }
        }
    }
    let Some(policy) = policy else { return };
    let excess = node.state.backups.len().saturating_sub(policy.keep as usize);
    for old in node.state.backups.drain(..excess) {
        node.state.copies.discard(old.tokens().cloned());
    }
    backup_due(node, policy).filter(|due| *due > pass.now).into_iter().for_each(|due| pass.plan.remind(due));
}

fn backup_due(node: &Node, policy: &BackupPolicy) -> Option<Time> {
    let regular = node.state.backups.last().map(|last| last.at + seconds(policy.interval));
    regular.max(node.state.backup_failed_at.map(|at| at + RETRY_AFTER))
}

/// Only a healthy node is backed up, so that good backups do not give way to those of a broken one.
fn start_backup(node: &Node, pass: &mut Pass, policy: &BackupPolicy) -> Option<Backup> {
    node.host(pass).filter(|host| host.is_healthy() && !node.state.awaits_a_disk())?;
    if backup_due(node, policy).is_some_and(|due| pass.now < due) {
        return None;
    }
    let mut part = |disk: &Disk| {
        Some(BackupPart { volume: disk.volume_id()?.clone(), snapshot: pass.token(), id: None })
    };
    let root = node.state.root.as_ref().filter(|root| !root.unclaimed).and_then(|root| part(&root.disk));
    let data = node.state.disks.iter().filter_map(|(slot, disk)| Some((slot.clone(), part(disk)?))).collect();
    let backup = Backup {
        id: pass.token(),
        at: pass.now,
        complete: false,
        epoch: node.revision.pins.root_epoch,
        image: root.is_some().then(|| pass.token()),
        user_data: node.state.root.as_ref().and_then(|root| root.user_data.clone()),
        root,
        data,
    };
    Some(backup).filter(|backup| backup.parts().next().is_some())
}

fn advance_backup(node: &mut Node, pass: &mut Pass, backup: &Backup) -> Progress {
    let mut progress = Progress::Complete;
    let is_in_time = pass.now < backup.at + START_LIMIT;
    for BackupPart { volume, snapshot: token, id } in backup.parts() {
        let may_start = is_in_time && node.state.volumes().any(|id| id == volume);
        match (copy::follow_snapshot(&mut node.state.copies, pass, token, volume), id) {
            (Snapshotting::Complete(_), _) => continue,
            (Snapshotting::Pending, _) => {}
            (Snapshotting::Due(_), Some(id)) if is_in_time => {
                let (ids, tags) = (vec![id.into()], [(tags::INTENT.into(), token.into())].into());
                let reason = format!("Marking {id} as the backup of {volume}.");
                pass.act_in_background(Action::Tag { ids, tags }, reason);
            }
            (Snapshotting::Due(_), None) if may_start => {
                let host = node.host(pass).and_then(|host| pass.instance(&host.id));
                if let Some(action) = host.and_then(|host| call_on(backup, pass, host)) {
                    pass.act_in_background(action, "Backing up the node's volumes, all at one instant.");
                }
            }
            (Snapshotting::Due(_) | Snapshotting::Failed, _) => return Progress::Failed,
        }
        progress = Progress::Pending;
    }
    match backup.root.as_ref().and_then(|part| snapshot_under(pass, &part.snapshot)) {
        Some(snapshot) if progress == Progress::Complete => make_backup_image(node, pass, backup, snapshot),
        _ => progress,
    }
}

/// The snapshots are the backup. If EC2 will not make the image, that does not spoil them.
fn make_backup_image(node: &Node, pass: &mut Pass, backup: &Backup, snapshot: &Snapshot) -> Progress {
    let root = node.state.root.as_ref().filter(|root| root.epoch == backup.epoch && root.may_be_copied());
    let Some((token, root)) = backup.image.as_ref().zip(root) else { return Progress::Complete };
    let made = pass.observed.images.values().any(|image| made_under(&image.tags, token));
    let (like, tags) =
        (Box::new(root.origin.clone()), members::tags::at_creation(pass, token, TagSet::Instance));
    let action = Action::RegisterImage { token: token.clone(), snapshot: snapshot.id.clone(), like, tags };
    let refused = matches!(
        pass.attempted(&action),
        Some(Attempted::Refused(refusal)) if refusal.cause.is_lasting()
    );
    if made || refused || node.state.copies.was_seen(token) {
        return Progress::Complete;
    }
    pass.act_in_background(action, "Making an image of the backed-up root.");
    Progress::Pending
}

/// Gives up the present volumes for a backup's. The old instance is only briefly waited for: its zone may
/// be down, and it shares no volume with its successor.
pub fn restore(node: &mut Node, pass: &mut Pass) {
    let Some(backup) = backup_to_restore(node, pass) else { return };
    members::launch::withdraw_unsent(pass);
    for member in pass.members(|_| true) {
        drain::dismiss(pass, &member, Departure::Recycled);
    }
    node.state.forget_current();
    node.state.forget_next();
    let state = &mut *node.state;
    state.avoided_zone = state.zone().map(String::from);
    let mut restore = |disk: &mut Disk, part: &BackupPart| {
        disk.discard_copies(&mut state.copies);
        disk.bases.clear();
        state.removed_disks.push(RemovedDisk::abandoned(RootOrData::Data(Box::new(disk.clone()))));
        (disk.volume, disk.copy, disk.last_used_by, disk.reshaping) =
            (None, Some(part.snapshot.clone()), None, None);
        (disk.missing_since, disk.is_blank) = (None, false);
    };
    for (slot, part) in &backup.data {
        state.disks.get_mut(slot).into_iter().for_each(|disk| restore(disk, part));
    }
    if let Some((root, part)) = state.root.as_mut().zip(backup.root.as_ref()) {
        restore(&mut root.disk, part);
        (root.user_data, root.unclaimed) = (backup.user_data, false);
        state.copies.discard(root.image.take());
    }
    let (id, at) = (&backup.id, backup.at.format("%F %T UTC"));
    let reason = format!("Restoring backup {id} of {at}, and keeping the volumes that it replaces.");
    pass.note(Event::Noticed, reason);
}

/// The backup's image shows how a copy of the root is billed, if no move has shown it yet.
fn licence_lost_by<'a>(node: &'a Node, pass: &Pass, backup: &Backup) -> Option<&'a str> {
    let root = node.state.root.as_ref().filter(|_| backup.root.is_some())?;
    let is_billed_otherwise = pass.observed.images.values().any(|image| {
        backup.image.as_ref().is_some_and(|token| made_under(&image.tags, token))
            && image.progress == Progress::Complete
            && !billed_alike(&image.facts, &root.origin)
    });
    (is_billed_otherwise || root.licence == Licence::Stays).then_some(root.origin.platform.as_str())
}

/// Nothing is given up until every snapshot of the backup is seen to exist.
fn backup_to_restore(node: &mut Node, pass: &mut Pass) -> Option<Backup> {
    let id = node.state.restore.take()?;
    node.current(pass).is_none_or(|member| can_be_ended(pass, &member)).then_some(())?;
    let backup = node.state.backups.iter().find(|backup| backup.id == id);
    let exists = |part: &BackupPart| {
        snapshot_under(pass, &part.snapshot).is_some_and(|it| it.progress == Progress::Complete)
    };
    if let Some(licence) = backup.and_then(|backup| licence_lost_by(node, pass, backup)) {
        pass.fail(format!(
            "A root made from backup {id} would lose its {licence} licence, so the node is left as it is."
        ));
        return None;
    }
    if let Some(backup) = backup.filter(|backup| backup.parts().all(exists)) {
        return Some(backup.clone());
    }
    let asked_at = pass.given.operation.map_or(pass.unsettled_since(), |operation| operation.started);
    if pass.now < asked_at + seconds(60) {
        pass.wait_since(format!("Waiting for EC2 to show the snapshots of backup {id}."), asked_at);
        node.state.restore = Some(id);
    } else {
        pass.fail(format!("A snapshot of backup {id} has been deleted, so the node is left as it is."));
    }
    None
}
