//! Tells each guest what to mount, and follows its reports.

use chrono::TimeDelta;

use crate::cloud::{Action, Instance};
use crate::guest::MountTag;
use crate::ids::VolumeId;
use crate::pass::Pass;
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
    /// The console was not read in this pass.
    Unknown,
}

/// For volumes that come with their instance, as a request's and a group's do.
pub fn follow_launched(pass: &mut Pass, members: &[Member]) {
    let revisions = itertools::chain(pass.given.revision, pass.given.previous);
    for revision in revisions.filter(|revision| revision.spec.has_mounts()) {
        let digest = revision.launch_digest();
        for member in members.iter().filter(|member| member.launch == digest) {
            tell(pass, member, &revision.launch().volumes, |entry, _| found_at_launch(revision, entry));
        }
    }
    members.iter().for_each(|member| await_mounts(pass, member));
}

pub fn found_at_launch(revision: &Revision, entry: &DataVolume) -> Found {
    let pins = &revision.pins;
    let mut mapped = pins.image.volumes.keys().chain(pins.template.iter().flat_map(|it| it.volumes.keys()));
    let has_source = entry.snapshot_id.is_some() || mapped.any(|device| device.slot() == entry.device.slot());
    if has_source { Found::Used } else { Found::Blank }
}

/// Tags the instance with its mounts. A tag never loses its volume, and a mounted volume is never formatted again.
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
    for entry in entries.iter().filter(|_| !has_undeclared(instance, entries)) {
        let Some(mount_point) = entry.mount_point.clone() else { continue };
        let unplaced = MountTag { mount_point, volume: None, format: None };
        let tag = wanted.entry(entry.device.slot().into()).or_insert(unplaced);
        let Some(attached) = instance.device(&entry.device).filter(|_| tag.volume.is_none()) else {
            continue;
        };
        (tag.volume, tag.format) = match found(entry, &attached.volume) {
            Found::Blank => (Some(attached.volume.clone()), Some(entry.file_system.unwrap_or_default())),
            Found::Used => (Some(attached.volume.clone()), None),
            Found::Foreign => (None, None),
        };
    }
    for tag in wanted.values_mut() {
        tag.format.take_if(|_| tag.volume.as_ref().is_some_and(|id| mounts.ever_mounted.contains(id)));
    }
    if wanted != tagged {
        let action = Action::Tag { ids: vec![instance.id.to_string()], tags: MountTag::write_all(&wanted) };
        pass.act(action, format!("Tagging {} with its mounts.", instance.id));
    }
}

/// Whether the guest was told of a mount that is no longer declared. Only a shutdown ends that.
pub fn has_undeclared(instance: &Instance, entries: &[DataVolume]) -> bool {
    MountTag::read_all(&instance.tags).iter().any(|(slot, tag)| {
        let entry = entries.iter().find(|entry| entry.device.slot() == slot);
        entry.and_then(|entry| entry.mount_point.as_ref()) != Some(&tag.mount_point)
    })
}

fn note_report(pass: &mut Pass, member: &Member) -> Mounts {
    let known = pass.ledger.members.get(&member.id).and_then(|member| member.mounts.clone());
    let mut mounts = known.map(|mounts| *mounts).unwrap_or_default();
    if let Some(Some(report)) = pass.observed.mount_reports.get(&member.id) {
        let earlier = mounts.report.replace(report.clone()).and_then(|earlier| earlier.failure);
        if let Some(failure) = report.failure.as_ref().filter(|_| report.failure != earlier) {
            pass.note_on(&member.id, Event::Noticed, format!("its guest reports: {}", sentence(failure)));
        }
        mounts.ever_mounted.extend(report.mounted.iter().cloned());
    }
    pass.change(&member.id, |member| member.mounts = Some(Box::new(mounts.clone())));
    mounts
}

/// Holds the resource unsettled until the guest has every mount, and fails an operation that asked for one in vain.
pub fn await_mounts(pass: &mut Pass, member: &Member) {
    let is_followed = pass.ledger.members.get(&member.id).is_some_and(|member| member.mounts.is_some());
    let Some(instance) = pass.instance(&member.id).filter(|_| is_followed) else { return };
    let (now, mut mounts) = (pass.now, note_report(pass, member));
    let is_awaited = instance.is_running() && !has_all(instance, &mounts);
    mounts.awaited_since = is_awaited.then(|| mounts.awaited_since.unwrap_or(now));
    let was_read = pass.observed.mount_reports.contains_key(&member.id);
    mounts.read_at = if was_read { Some(now) } else { mounts.read_at }.filter(|_| is_awaited);
    pass.change(&member.id, |member| member.mounts = Some(Box::new(mounts.clone())));
    let Some(since) = mounts.awaited_since else { return };

    let reason = match (standing(pass, member), pass.observed.unread.get(&Source::Console)) {
        (Standing::Failed(cause), _) => {
            if pass.given.operation.is_some_and(|operation| operation.started <= since) {
                pass.fail(&cause);
            }
            cause
        }
        (Standing::Unknown, Some(unread)) => format!("Waiting for the console of {}. {unread}", member.id),
        _ if now - since >= USUAL_BOOT * 4 => cause(instance, &mounts),
        _ => format!("Waiting for {} to mount its volumes.", member.id),
    };
    pass.wait_for_about(reason, since, USUAL_BOOT);
}

pub fn standing(pass: &Pass, member: &Member) -> Standing {
    let mounts = pass.ledger.members.get(&member.id).and_then(|member| member.mounts.as_ref());
    let Some((instance, mounts)) = pass.instance(&member.id).zip(mounts) else { return Standing::Mounted };
    if has_all(instance, mounts) {
        return Standing::Mounted;
    }
    let waited = pass.now - mounts.awaited_since.unwrap_or(pass.now);
    let has_failure = mounts.report.as_ref().is_some_and(|report| report.failure.is_some());
    if !pass.observed.mount_reports.contains_key(&member.id) {
        Standing::Unknown
    } else if waited >= if has_failure { FAILURE_LASTS } else { PATIENCE } {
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
