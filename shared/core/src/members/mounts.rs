//! Tells each guest what to mount, and follows its reports.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use crate::cloud::{Action, Instance};
use crate::guest::MountTag;
use crate::ids::VolumeId;
use crate::pass::{MemberCount, Pass};
use crate::record::{Event, Member, Mounts, Phase, Revision, Source};
use crate::spec::DataVolume;
use crate::{listed, seconds};

/// How long a failure must last, and how long a guest may take with none reported.
const FAILURE_LASTS: TimeDelta = seconds(60);
const PATIENCE: TimeDelta = seconds(600);
const USUAL_BOOT: TimeDelta = seconds(30);

/// What the volume at an entry's device is to the resource.
#[derive(Clone, Copy)]
pub enum Found {
    /// Made empty for this mount, and never reported as mounted.
    Blank,
    Used,
    Foreign,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// Also where the member has no mounts.
    Mounted,
    Awaited,
    /// With the cause.
    Failed(String),
    /// The console cannot be read.
    Unknown,
}

/// For volumes that come with their instance, as a request's and a group's do.
pub fn follow_launched(pass: &mut Pass, members: &[Member]) {
    let revisions = itertools::chain(pass.given.revision, pass.given.previous);
    let revisions: Vec<_> = revisions.filter(|revision| revision.spec.has_mounts()).collect();
    let others: Vec<_> = revisions.iter().filter_map(|revision| revision.with_other_image()).collect();
    for revision in revisions.into_iter().chain(&others) {
        let (digest, entries) = (revision.launch_digest(), revision.launch().volumes);
        for member in members.iter().filter(|member| member.launch == digest) {
            tell(pass, member, &entries, |entry, _| found_at_launch(revision, entry));
        }
    }
    members.iter().for_each(|member| time_wait(pass, member));
}

pub fn found_at_launch(revision: &Revision, entry: &DataVolume) -> Found {
    let pins = &revision.pins;
    let mut mapped = pins.image.volumes.keys().chain(pins.template.iter().flat_map(|it| it.volumes.keys()));
    let has_source = entry.snapshot_id.is_some() || mapped.any(|device| device.slot() == entry.device.slot());
    if has_source { Found::Used } else { Found::Blank }
}

/// Tags the instance with its mounts. A tag never loses its volume, and a mounted volume is never formatted again.
///
/// A new guest hears of every mount at once, so that its services wait for all. One that serves hears of a mount
/// only when the volume is there, and no longer of one that was given up before it worked.
pub fn tell(
    pass: &mut Pass,
    member: &Member,
    entries: &[DataVolume],
    found: impl Fn(&DataVolume, &VolumeId) -> Found,
) {
    let mounts = note_report(pass, member);
    let Some(instance) = pass.instance(&member.id).filter(|it| pass.owns(&it.tags) && !it.state.is_ending())
    else {
        return;
    };
    let tagged = MountTag::read_all(&instance.tags);
    let mut wanted = tagged.clone();
    wanted.retain(|slot, tag| is_declared(slot, tag, entries) || may_be_mounted(member, &mounts, tag));
    let takes_more = wanted.iter().all(|(slot, tag)| is_declared(slot, tag, entries));
    for entry in entries.iter().filter(|_| takes_more) {
        let (slot, Some(mount_point)) = (entry.device.slot(), entry.mount_point.clone()) else { continue };
        let attached = instance.device(&entry.device).map(|it| (it.volume.clone(), found(entry, &it.volume)));
        let (volume, format) = match attached {
            _ if wanted.get(slot).is_some_and(|tag| tag.volume.is_some()) => continue,
            Some((id, Found::Blank)) => (Some(id), Some(entry.file_system.unwrap_or_default())),
            Some((id, Found::Used)) => (Some(id), None),
            _ if member.phase == Phase::Serving => continue,
            _ => (None, None),
        };
        wanted.insert(slot.into(), MountTag { mount_point, volume, format });
    }
    for tag in wanted.values_mut() {
        tag.format.take_if(|_| tag.volume.as_ref().is_some_and(|id| mounts.ever_mounted.contains(id)));
    }
    if wanted == tagged {
        return;
    }
    let (id, tags) = (&instance.id, MountTag::write_all(&wanted));
    let keys: BTreeSet<_> =
        MountTag::write_all(&tagged).into_keys().filter(|key| !tags.contains_key(key)).collect();
    if !keys.is_empty() {
        let reason = format!("Removing the tags of mounts that {id} never made.");
        pass.act(Action::Untag { ids: vec![id.to_string()], keys }, reason);
    }
    pass.act(Action::Tag { ids: vec![id.to_string()], tags }, format!("Tagging {id} with its mounts."));
}

/// Whether the guest may have a mount that is no longer declared. Only a shutdown ends that.
pub fn has_undeclared(member: &Member, instance: &Instance, entries: &[DataVolume]) -> bool {
    let Some(mounts) = &member.mounts else { return false };
    let tags = MountTag::read_all(&instance.tags);
    tags.iter().any(|(slot, tag)| !is_declared(slot, tag, entries) && may_be_mounted(member, mounts, tag))
}

fn is_declared(slot: &str, tag: &MountTag, entries: &[DataVolume]) -> bool {
    entries.iter().any(|it| it.device.slot() == slot && it.mount_point.as_ref() == Some(&tag.mount_point))
}

fn may_be_mounted(member: &Member, mounts: &Mounts, tag: &MountTag) -> bool {
    member.phase != Phase::Serving || tag.volume.as_ref().is_some_and(|id| mounts.ever_mounted.contains(id))
}

fn mounts_of<'p>(pass: &'p Pass, member: &Member) -> Option<&'p Mounts> {
    pass.ledger.members.get(&member.id)?.mounts.as_deref()
}

fn note_report(pass: &mut Pass, member: &Member) -> Mounts {
    let mut mounts = mounts_of(pass, member).cloned().unwrap_or_default();
    if let Some(Some(report)) = pass.observed.mount_reports.get(&member.id) {
        let earlier = mounts.report.replace(report.clone()).and_then(|earlier| earlier.failure);
        if let Some(failure) = report.failure.as_ref().filter(|_| report.failure != earlier) {
            pass.note_on(&member.id, Event::Noticed, format!("its guest reports: {}", sentence(failure)));
        }
        mounts.failed_since = report.failure.as_ref().map(|_| mounts.failed_since.unwrap_or(pass.now));
        mounts.ever_mounted.extend(report.mounted.iter().cloned());
    }
    pass.change(&member.id, |member| member.mounts = Some(Box::new(mounts.clone())));
    mounts
}

/// Notes since when the guest has lacked a mount. For a member that has its root and its disks.
pub fn time_wait(pass: &mut Pass, member: &Member) {
    let Some(instance) = pass.instance(&member.id).filter(|_| mounts_of(pass, member).is_some()) else {
        return;
    };
    let (now, mut mounts) = (pass.now, note_report(pass, member));
    let is_awaited = instance.is_running() && !has_all(instance, &mounts);
    mounts.awaited_since = is_awaited.then(|| mounts.awaited_since.unwrap_or(now));
    let was_read = pass.observed.mount_reports.contains_key(&member.id);
    mounts.read_at = if was_read { Some(now) } else { mounts.read_at }.filter(|_| is_awaited);
    pass.change(&member.id, |member| member.mounts = Some(Box::new(mounts)));
}

/// Holds the resource unsettled until the guest has every mount. A failed mount fails the operation that asked for
/// it, and a later one that does nothing about it.
pub fn await_mounts(pass: &mut Pass, member: &Member) {
    let Some((instance, mounts)) = pass.instance(&member.id).zip(mounts_of(pass, member)) else { return };
    let Some(since) = mounts.awaited_since else { return };
    let reason = match (standing(pass, member), pass.observed.unread.get(&Source::Console)) {
        (Standing::Failed(cause), _) => {
            let is_alone = pass.rules.members == MemberCount::One && pass.ledger.members.len() == 1;
            let is_idle = is_alone && pass.ledger.intents.is_empty() && pass.plan.is_clear();
            if pass.given.operation.is_some_and(|operation| operation.started <= since || is_idle) {
                pass.fail(&cause);
            }
            cause
        }
        (Standing::Unknown, Some(unread)) => format!("Waiting for the console of {}. {unread}", member.id),
        _ if pass.now - since >= USUAL_BOOT * 4 => cause(instance, mounts),
        _ => format!("Waiting for {} to mount its volumes.", member.id),
    };
    pass.wait_for_about(reason, since, USUAL_BOOT);
}

/// As of the last read of the console, since a large group's members take turns.
pub fn standing(pass: &Pass, member: &Member) -> Standing {
    let known = pass.instance(&member.id).zip(mounts_of(pass, member));
    let Some((instance, mounts)) = known.filter(|(instance, mounts)| !has_all(instance, mounts)) else {
        return Standing::Mounted;
    };
    let is_overdue = |since| {
        let failed = mounts.failed_since.map(|failed| failed.max(since) + FAILURE_LASTS);
        mounts.read_at >= Some(failed.into_iter().fold(since + PATIENCE, Ord::min))
    };
    if pass.observed.is_unread(Source::Console) && !pass.observed.mount_reports.contains_key(&member.id) {
        Standing::Unknown
    } else if mounts.awaited_since.is_some_and(is_overdue) {
        Standing::Failed(cause(instance, mounts))
    } else {
        Standing::Awaited
    }
}

/// Whether the mounts decide the member's health. One that serves is not replaced over a mount that was added:
/// its successor's services would not start at all.
pub fn decide_health(member: &Member) -> bool {
    let has_lost_one = |mounts: &Mounts| {
        mounts.report.as_ref().is_some_and(|report| !report.mounted.is_superset(&mounts.ever_mounted))
    };
    member.phase == Phase::Starting || member.mounts.as_deref().is_some_and(has_lost_one)
}

/// The mount points that lack their volume.
fn missing(instance: &Instance, mounts: &Mounts) -> Vec<String> {
    let is_mounted = |id: &VolumeId| mounts.report.as_ref().is_some_and(|report| report.mounted.contains(id));
    let tags = MountTag::read_all(&instance.tags).into_values();
    tags.filter(|tag| !tag.volume.as_ref().is_some_and(is_mounted)).map(|tag| tag.mount_point).collect()
}

fn has_all(instance: &Instance, mounts: &Mounts) -> bool {
    !MountTag::read_all(&instance.tags).is_empty() && missing(instance, mounts).is_empty()
}

fn cause(instance: &Instance, mounts: &Mounts) -> String {
    let id = &instance.id;
    match mounts.report.as_ref().map(|report| &report.failure) {
        Some(Some(failure)) => format!("{id} reports: {}", sentence(failure)),
        Some(None) => format!("{id} has not found the volume for {}.", listed(missing(instance, mounts))),
        None => format!(
            "{id} has reported no mount on its console. MountPoint needs Linux with cloud-init and systemd."
        ),
    }
}

fn sentence(text: &str) -> String {
    format!("{}.", text.trim_end_matches('.'))
}
