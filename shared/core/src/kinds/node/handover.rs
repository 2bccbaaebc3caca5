//! A live handover: the volumes go to a successor that has booted, while the old instance still runs.
//!
//! They are detached only after the old guest has confirmed that it has unmounted them. In every other case the
//! handover is given up, and they come free when the old instance has terminated.

use chrono::TimeDelta;

use super::context::Node;
use super::mounts;
use crate::cloud::{Action, AttachState, Cause, CommandEnd};
use crate::members::drain::{self, Keep};
use crate::pass::Pass;
use crate::record::{Attempted, Event, Member, Phase, Release};
use crate::seconds;

/// How long the successor has to boot: from its launch, and before the old instance's reclaim.
const BOOT_LIMIT: TimeDelta = seconds(300);
const BOOTED_BEFORE_RECLAIM: TimeDelta = seconds(60);
const USUAL_BOOT: TimeDelta = seconds(40);
/// How long the old guest has to stop its services. It is systemd's default for a unit.
const RELEASE_LIMIT: TimeDelta = seconds(90);
const DETACH_LIMIT: TimeDelta = seconds(60);
const SEND_TRIES: u32 = 3;

/// Returns whether the old instance may be drained. It serves on while its successor boots.
pub fn prepare(node: &mut Node, pass: &mut Pass, old: &Member, new: &Member) -> bool {
    if old.is_leaving() || old.release().is_some() || !old.is_healthy() || !is_possible(node, pass, old, new)
    {
        return true;
    }
    mounts::tell(node, pass, new);
    let report = pass.ledger.members.get(&new.id).and_then(|new| new.mounts.as_ref()?.report.as_ref());
    let has_booted = report.is_some_and(|report| report.failure.is_none());
    let before_reclaim = old.reclaim_at.map(|at| at - BOOTED_BEFORE_RECLAIM);
    let deadline = before_reclaim.into_iter().fold(new.launched_at + BOOT_LIMIT, Ord::min);
    if has_booted {
        set_release(pass, old, Some(Release::Planned));
    } else if pass.now < deadline {
        let reason = format!("{} serves while its successor, {}, boots.", old.id, new.id);
        pass.wait_for_about(reason, new.launched_at, USUAL_BOOT);
        pass.plan.look(deadline);
        return false;
    }
    true
}

/// An attachment's volume is not the guest's to release, and nor is one that it has not mounted for spotkeeper.
fn is_possible(node: &Node, pass: &Pass, old: &Member, new: &Member) -> bool {
    let Some((instance, mounts)) = pass.instance(&old.id).zip(old.mounts.as_ref()) else { return false };
    let held = node.state.disks.values().filter(|disk| disk.is_on(instance));
    node.spec.hands_over_live()
        && instance.is_running()
        && new.counts()
        && new.place.pool.zone == old.place.pool.zone
        && node.state.root.is_none()
        && pass.observed.inbox.followers.is_empty()
        && held.filter_map(|disk| disk.volume_id()).all(|id| mounts.ever_mounted.contains(id))
}

/// Reads the old guest's answer, before the pass decides which instance is the node's.
pub fn take_answer(node: &Node, pass: &mut Pass) {
    let Some(old) = node.current(pass).filter(|old| matches!(old.release(), Some(Release::Sent { .. })))
    else {
        return;
    };
    match pass.observed.ended_commands.get(&old.id) {
        Some(CommandEnd::Succeeded) if has_successor(node, pass, &old) => {
            pass.note_on(
                &old.id,
                Event::Noticed,
                "its guest has stopped its services and released its volumes.",
            );
            set_release(pass, &old, Some(Release::Confirmed { at: pass.now }));
        }
        Some(CommandEnd::Failed) => give_up(pass, &old, "its guest could not unmount them"),
        Some(CommandEnd::Succeeded) | None => {}
    }
}

/// Follows the drain, and terminates the old instance as soon as the handover no longer needs it.
pub fn advance(node: &Node, pass: &mut Pass, keep: &Keep) {
    for old in pass.members(Member::is_releasing) {
        match (old.release(), &old.phase) {
            (Some(Release::Confirmed { at }), _) => detach(node, pass, &old, *at + DETACH_LIMIT),
            _ if !has_successor(node, pass, &old) => set_release(pass, &old, None),
            (_, Phase::Ending { since, .. }) => await_release(pass, &old, *since + RELEASE_LIMIT),
            _ => {}
        }
        drain::terminate(pass, keep);
    }
}

fn has_successor(node: &Node, pass: &Pass, old: &Member) -> bool {
    let new = node.state.next.as_ref().and_then(|next| pass.ledger.member_of(&next.token));
    !pass.given.is_removing() && new.is_some_and(|new| is_possible(node, pass, old, new))
}

fn await_release(pass: &mut Pass, old: &Member, deadline: crate::Time) {
    let action = Action::ReleaseVolumes { instance: old.id.clone() };
    let has_failed = pass.attempt(&action).is_some_and(|attempt| match &attempt.result {
        Attempted::Refused(refusal) if refusal.cause != Cause::Throttled => true,
        _ => attempt.count >= SEND_TRIES,
    });
    if drain::last_shutdown(old).into_iter().fold(deadline, Ord::min) <= pass.now {
        give_up(pass, old, "its guest did not release them in time");
    } else if old.release() != Some(&Release::Planned) {
        pass.wait(format!("Waiting for {} to stop its services and unmount.", old.id), pass.now + seconds(1));
    } else if has_failed {
        give_up(pass, old, "SSM cannot reach its guest");
    } else {
        pass.act(action, format!("Asking {} to stop its services and release its volumes.", old.id));
    }
}

fn detach(node: &Node, pass: &mut Pass, old: &Member, deadline: crate::Time) {
    let volumes = node.state.disks.values().filter_map(|disk| pass.observed.volumes.get(disk.volume_id()?));
    let was_mounted = |id: &_| old.mounts.as_ref().is_some_and(|mounts| mounts.ever_mounted.contains(id));
    let held: Vec<_> = volumes.filter(|it| it.holder() == Some(&old.id) && was_mounted(&it.id)).collect();
    if held.is_empty() || deadline <= pass.now || !pass.is_running(&old.id) {
        return set_release(pass, old, Some(Release::Done));
    }
    for volume in held {
        if volume.attachment.as_ref().is_some_and(|attachment| attachment.state == AttachState::Attached) {
            let action =
                Action::DetachVolume { volume: volume.id.clone(), instance: old.id.clone(), force: false };
            pass.act(action, format!("Detaching {}, which {} has released.", volume.id, old.id));
        }
        pass.wait(format!("Waiting for {} to come off {}.", volume.id, old.id), pass.now + seconds(2));
    }
}

fn give_up(pass: &mut Pass, old: &Member, why: &str) {
    pass.note_on(&old.id, Event::Noticed, format!("its volumes move after it has shut down, because {why}."));
    set_release(pass, old, None);
}

fn set_release(pass: &mut Pass, member: &Member, release: Option<Release>) {
    pass.change(&member.id, |member| member.set_release(release));
}
