//! When the node moves to a new instance, and when the old instance goes.
//!
//! The stage of a move is derived on every pass. A stored stage would be wrong after a crash or an outside change.

use super::context::Node;
use super::leave::{self, Leaver, is_protected};
use super::{bases, boot, handover, launch};
use crate::members::failures::{self, PoolRefusals};
use crate::members::pools::Choice;
use crate::members::sync::Ended;
use crate::members::{self, drain};
use crate::pass::Pass;
use crate::record::{Departure, Member, Phase};

#[derive(Debug, PartialEq)]
pub enum Move {
    /// The current instance has no reason to leave, and no other is launched.
    None,
    /// The current instance should leave, and has termination protection.
    Protected { old: Leaver, new: Option<Member> },
    /// The node needs an instance, and none is launched.
    Needed { old: Option<Leaver> },
    /// A launch is stored, and has no instance yet.
    Ordered,
    /// The new instance no longer fits the spec, is stuck, or has nothing to replace.
    Unwanted { new: Member },
    /// A probe has shown that Spot has capacity.
    Probed { old: Leaver, probe: Member },
    /// The new instance is not running yet, and the old one still serves.
    Starting { old: Leaver, new: Member },
    /// The new instance runs, so the old one can be drained and terminated.
    Ready { old: Leaver, new: Member },
}

#[derive(Clone, Copy)]
enum Order {
    LaunchFirst,
    /// The old instance holds the address, or still writes to the root that is to be copied.
    StopFirst,
}

impl Move {
    pub(super) fn of(node: &Node, pass: &Pass) -> Self {
        let (current, old) = (node.current(pass), Leaver::of(node, pass));
        let new = node.state.next.as_ref().and_then(|next| pass.ledger.member_of(&next.token)).cloned();
        if let Some(old) = old.clone().filter(|old| is_protected(pass, &old.member)) {
            return Self::Protected { old, new };
        }
        let (next, new) = match (&node.state.next, new) {
            (None, _) if current.is_some() && old.is_none() => return Self::None,
            (None, _) => return Self::Needed { old },
            (Some(_), None) => return Self::Ordered,
            (Some(next), Some(new)) => (next, new),
        };
        let fits =
            leave::fits_spec(node, &new) && (next.is_probe() || leave::fits_state(node, pass, next, &new));
        let replaced = || Leaver::replaced_by(current.filter(|current| !is_protected(pass, current))?, &new);
        match old.or_else(replaced).filter(|_| fits && !leave::is_stuck(pass, &new)) {
            None => Self::Unwanted { new },
            Some(old) if next.is_probe() => Self::Probed { old, probe: new },
            Some(old) if pass.is_running(&new.id) => Self::Ready { old, new },
            Some(old) => Self::Starting { old, new },
        }
    }
}

impl Order {
    fn of(node: &Node, pass: &Pass, choice: &Choice) -> Self {
        let stops_first = node.state.interface.is_some() || boot::needs_image(node, pass, choice.lifecycle);
        if stops_first { Self::StopFirst } else { Self::LaunchFirst }
    }
}

pub fn advance(node: &mut Node, pass: &mut Pass, ended: &Ended) {
    ended.false_starts.iter().for_each(|member| count_false_start(pass, member));
    let stage = Move::of(node, pass);
    if let Some(old) = Leaver::of(node, pass).filter(|old| !is_protected(pass, &old.member)) {
        leave_if_due(pass, &old.member, old.cause);
    }
    match stage {
        Move::None => _ = pass.ledger.outage.end_shortage(),
        Move::Protected { old, new } => {
            leave::report_protection(pass, &old.member);
            members::launch::withdraw_unsent(pass);
            new.iter().for_each(|new| abandon(node, pass, new));
        }
        Move::Needed { old } => start(node, pass, old.as_ref()),
        Move::Ordered => {}
        Move::Unwanted { new } => abandon(node, pass, &new),
        Move::Probed { old, probe } => {
            if drain_for_successor(node, pass, &old, &probe.place.pool.zone) {
                abandon(node, pass, &probe);
            }
        }
        Move::Starting { old, new } => {
            bases::copy_ahead(node, pass, &old.member, &new.place.pool.zone);
            pass.await_event(format!("Waiting for the successor, {}, to run.", new.id), new.launched_at);
        }
        Move::Ready { old, new } => {
            if handover::prepare(node, pass, &old.member, &new) {
                drain_for_successor(node, pass, &old, &new.place.pool.zone);
            }
        }
    }
}

fn start(node: &mut Node, pass: &mut Pass, old: Option<&Leaver>) {
    let awaits_root = node.state.root.as_ref().is_some_and(|root| root.disk.returning);
    if awaits_root || !pass.ledger.intents.is_empty() || failures::is_held(pass, PoolRefusals::TryOtherPools)
    {
        return;
    }
    let choice = match launch::choose(node, pass) {
        Ok(choice) => choice,
        Err(wait) => return pass.wait(wait.reason, wait.until),
    };
    match (Order::of(node, pass, &choice), old) {
        (Order::StopFirst, Some(old)) => {
            drain_for_successor(
                node,
                pass,
                old,
                &choice.pools.first().unwrap_or(&old.member.place.pool).zone,
            );
        }
        (Order::LaunchFirst, _) | (_, None) => launch::successor(node, pass, &choice, old),
    }
}

/// Starts a return to Spot or a rebalance. Both need a healthy instance, so this follows the health check.
pub fn start_optional(node: &mut Node, pass: &mut Pass) {
    let is_idle =
        Move::of(node, pass) == Move::None && pass.ledger.intents.is_empty() && !node.state.awaits_a_disk();
    let Some(member) = node.current(pass).filter(|_| is_idle) else { return };
    let Some(choice) = launch::choose_optional(node, pass, &member) else { return };
    match Order::of(node, pass, &choice) {
        Order::LaunchFirst => launch::successor(node, pass, &choice, None),
        Order::StopFirst => launch::probe(node, pass, &choice),
    }
}

fn abandon(node: &mut Node, pass: &mut Pass, new: &Member) {
    node.state.forget_next();
    drain::dismiss(pass, new, Departure::Surplus);
}

/// A balancer drains for a fixed time, and the node is down for all of it. So under a notice that drain is
/// left to the last moment. A shutdown script ends the drain when it is done, and gets all the time there is.
///
/// Returns false while the member's volumes are being copied for `to_zone`.
fn drain_for_successor(node: &mut Node, pass: &mut Pass, old: &Leaver, to_zone: &str) -> bool {
    let (service, member) = (&node.spec.service, &old.member);
    let script_cannot_wait = member.reclaim_at.is_some() && service.script().is_some();
    if !bases::copy_ahead(node, pass, member, to_zone) && !script_cannot_wait {
        return false;
    }
    let only_balancers = !service.balancers().is_empty() && service.script().is_none();
    if !(only_balancers && member.reclaim_at.is_some() && member.is_healthy()) {
        drain_now(pass, member, old.cause);
    } else if let Some(member) = node.current(pass).filter(Member::is_releasing) {
        leave_if_due(pass, &member, old.cause);
    }
    true
}

/// An instance that is not serving leaves at once. An interrupted one leaves before its reclaim, even with no successor.
fn leave_if_due(pass: &mut Pass, member: &Member, cause: Departure) {
    let last_moment = drain::last_drain_start(member).filter(|_| !member.is_leaving());
    if member.booted_at.is_none() || cause == Departure::Lost || last_moment.is_some_and(|at| at <= pass.now)
    {
        drain_now(pass, member, cause);
    } else if let Some(at) = last_moment {
        pass.wait(format!("{} serves until shortly before EC2 reclaims it.", member.id), at);
    }
}

/// Tolerates an early shutdown: user data may end with `poweroff`, and does not run again on the kept root.
fn count_false_start(pass: &mut Pass, member: &Member) {
    pass.ledger.outage.start_failed();
    if pass.ledger.outage.has_stopped_replacing() {
        pass.fail(format!(
            "{} shut down before it was healthy, like those before it. Check the image and the user data.",
            member.id
        ));
    }
}

fn drain_now(pass: &mut Pass, member: &Member, cause: Departure) {
    if pass.ledger.members.get(&member.id).is_none_or(Member::is_leaving) {
        return;
    }
    if member.phase == Phase::Serving {
        pass.ledger.outage.stopped_serving(pass.now);
    } else if cause == Departure::Unhealthy {
        pass.ledger.outage.start_failed();
    } else if cause == Departure::Lost {
        count_false_start(pass, member);
    }
    drain::dismiss(pass, member, cause);
}
