//! Why a node's instance has to leave, and whether it can.

use chrono::TimeDelta;

use super::context::Node;
use crate::cloud::{Instance, InstanceState};
use crate::members::{health, mounts};
use crate::pass::Pass;
use crate::record::{Boot, Departure, Member, NodeInstance, Phase, Purpose, Swap};
use crate::seconds;
use crate::spec::{ApplyChanges, Lifecycle};

/// An instance that is pending for this long is given up.
const LAUNCH_LIMIT: TimeDelta = seconds(600);

/// The current instance, with its reason to leave.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaver {
    pub member: Member,
    pub cause: Departure,
}

impl Leaver {
    pub(super) fn of(node: &Node, pass: &Pass) -> Option<Self> {
        let member = node.current(pass)?;
        Some(Self { cause: reason_to_leave(node, pass, &member)?, member })
    }

    /// In an optional move, the reason is what the new instance was launched for.
    pub(super) fn replaced_by(member: Member, new: &Member) -> Option<Self> {
        match new.purpose {
            Purpose::Revert => Some(Self { member, cause: Departure::Reverted }),
            Purpose::Rebalance => Some(Self { member, cause: Departure::Rebalanced }),
            Purpose::Capacity | Purpose::Fallback | Purpose::Commitment | Purpose::Spread => None,
        }
    }
}

fn reason_to_leave(node: &Node, pass: &Pass, member: &Member) -> Option<Departure> {
    let check = &node.spec.service.health_check;
    // Until an import has succeeded, the instance is still the user's.
    let is_ours = pass.ledger.has_served || !pass.given.is_imported;
    let unhealthy = is_ours
        && health::is_unhealthy(pass, member, check)
        && health::may_heal(pass, check)
        && health::is_still_failing(pass, &node.spec.service, member);
    let troubles = [
        (member.reclaim_at.is_some(), Departure::Interrupted),
        (pass.instance(&member.id).is_some_and(|instance| instance.is_stopped()), Departure::Lost),
        (unhealthy || is_stuck(pass, member), Departure::Unhealthy),
        (is_ours && member.retiring, Departure::Retiring),
    ];
    let trouble = troubles.into_iter().find(|(applies, _)| *applies).map(|(_, cause)| cause);
    member.departure().or(trouble).or_else(|| order_to_leave(node, pass, member))
}

/// Why an update or a Recycle needs a new instance, if it does.
pub fn order_to_leave(node: &Node, pass: &Pass, member: &Member) -> Option<Departure> {
    // An update that may yet fail for want of a disk restarts nothing.
    let current = node.state.current.as_ref().filter(|_| !node.state.awaits_a_disk())?;
    let instance = pass.instance(&member.id);
    let useless =
        member.booted_at.is_none() || member.phase == Phase::Starting && member.failing_since.is_some();
    let applies_now = node.spec.apply_changes == ApplyChanges::Now || useless;
    let gives_up =
        |it| node.has_removed_volume(it) || mounts::has_undeclared(member, it, &node.spec.launch.volumes);
    let outdated = !fits_spec(node, member) || instance.is_some_and(gives_up);
    if outdated && applies_now || !fits_state(node, pass, current, member) {
        return Some(Departure::Outdated);
    }
    if pass.observed.inbox.followers.iter().any(|follower| follower.wants_off.as_ref() == Some(&member.id)) {
        return Some(Departure::Outdated);
    }
    node.state.recycle_through.filter(|through| member.predates(*through)).map(|_| Departure::Recycled)
}

pub fn fits_spec(node: &Node, member: &Member) -> bool {
    let right_market = match node.spec.strategy.lifecycle {
        Lifecycle::OnDemand => member.lifecycle == Lifecycle::OnDemand,
        Lifecycle::Spot => member.lifecycle == Lifecycle::Spot || member.purpose != Purpose::Capacity,
    };
    right_market && member.launch == node.revision.launch_digest() && node.revision.allows(member)
}

/// Whether the instance has, or can be given, the root, the disks and the address that the node keeps.
pub fn fits_state(node: &Node, pass: &Pass, launch: &NodeInstance, member: &Member) -> bool {
    let to_come = !launch.has_root() && !matches!(launch.boot, Boot::Fresh { .. });
    let right_root = node.state.root.as_ref().map_or(!to_come, |root| {
        (to_come || root.disk.last_used_by.as_ref() == Some(&launch.token))
            && root.bound_to().is_none_or(|zone| zone == member.place.pool.zone)
    });
    let instance = pass.instance(&member.id);
    let primary = instance.and_then(|instance| instance.interfaces.first());
    right_root
        && instance.is_none_or(|instance| !is_told_of_other_mounts(node, member, instance))
        && instance.is_none_or(|instance| !would_pass_for_stand_in(node, pass, launch, instance))
        && instance.is_none_or(|instance| !node.has_misplaced_volume(pass, instance))
        && node.state.interface.as_ref().zip(primary).is_none_or(|(kept, own)| kept.id == own.id)
}

/// An instance that has yet to boot gains nothing from waiting for the next move.
fn is_told_of_other_mounts(node: &Node, member: &Member, instance: &Instance) -> bool {
    member.booted_at.is_none() && mounts::has_undeclared(member, instance, &node.spec.launch.volumes)
}

/// Whether an update has since asked for the kept root to grow to the size by which the guest knows its stand-in.
fn would_pass_for_stand_in(node: &Node, pass: &Pass, launch: &NodeInstance, instance: &Instance) -> bool {
    let (Boot::StandIn { swap: Swap::NotStarted, .. }, Some(root)) = (&launch.boot, &node.state.root) else {
        return false;
    };
    let stand_in = instance.root().and_then(|attached| pass.observed.volumes.get(&attached.volume));
    let (declared, present) = (node.declared_root(&root.disk).volume_size, root.disk.shape.as_ref());
    present.is_some_and(|shape| shape.volume_size < declared)
        && stand_in.is_some_and(|it| it.ebs.volume_size == declared)
}

pub fn is_protected(pass: &Pass, member: &Member) -> bool {
    pass.observed.protected.contains(&member.id)
}

/// Reports termination protection. A protected instance goes on serving, since no other could get its disks.
pub fn can_be_ended(pass: &mut Pass, member: &Member) -> bool {
    if is_protected(pass, member) {
        report_protection(pass, member);
    }
    !is_protected(pass, member)
}

pub fn report_protection(pass: &mut Pass, Member { id, .. }: &Member) {
    pass.fail(format!(
        "{id} has termination protection, so the node cannot leave it. \
         Turn it off: aws ec2 modify-instance-attribute --instance-id {id} --no-disable-api-termination"
    ));
}

pub fn is_stuck(pass: &Pass, member: &Member) -> bool {
    let pending = pass.instance(&member.id).is_some_and(|instance| instance.state == InstanceState::Pending);
    pending && member.booted_at.is_none() && pass.now - member.launched_at > LAUNCH_LIMIT
}
