//! Gives the current instance the node's root, then its disks, and only then its traffic.

use super::context::{Node, has_no_instance};
use super::{disks, leave, mounts, network, root_swap, sync};
use crate::members::drain::{self, Keep};
use crate::members::mounts::{Standing, await_mounts, standing, time_wait};
use crate::members::{balancers, health, settings};
use crate::pass::Pass;
use crate::record::{Member, Phase, State};

/// The first step that the current instance has not finished. It is derived on every pass.
#[derive(Debug, PartialEq)]
pub enum Setup {
    NoInstance,
    Root(Member),
    Disks(Member),
    /// A member that has booted stays here, or at `Serving`, while a new volume is attached.
    Health(Member),
    Serving(Member),
}

impl Setup {
    pub fn of(node: &Node, pass: &Pass) -> Self {
        match node.current(pass).filter(|member| !member.is_leaving()) {
            None => Self::NoInstance,
            Some(member) if !node.state.current_has_root() => Self::Root(member),
            Some(member) if member.booted_at.is_none() => Self::Disks(member),
            Some(member) if !member.is_healthy() => Self::Health(member),
            Some(member) => Self::Serving(member),
        }
    }

    /// The member that has the node's root and disks, and so gets its addresses.
    pub fn host(&self) -> Option<&Member> {
        match self {
            Self::NoInstance | Self::Root(_) | Self::Disks(_) => None,
            Self::Health(member) | Self::Serving(member) => Some(member),
        }
    }

    fn member(&self) -> Option<&Member> {
        match self {
            Self::Root(member) | Self::Disks(member) => Some(member),
            _ => self.host(),
        }
    }
}

/// A finished step leads to the next in the same pass, since the node is down meanwhile.
pub fn advance(node: &mut Node, pass: &mut Pass, keep: &Keep) -> Setup {
    let state = match pass.ledger.has_served {
        _ if has_no_instance(pass) && pass.ledger.launch_failures.is_some() => State::Holding,
        true => State::Moving,
        false => State::Pending,
    };
    pass.state(state, "");
    let before = Setup::of(node, pass);
    let Some((member, instance)) = before.member().and_then(|it| Some((it, pass.instance(&it.id)?))) else {
        return before;
    };
    if pass.owns(&instance.tags) {
        drain::protect(pass, instance, keep);
    }
    let has_root = root_swap::bring_root(node, pass, member, instance);
    // A guest that cannot mount a blank disk could use it raw, and its successor would format it.
    let can_mount = mounts::can_mount(node, member);
    let has_disks =
        has_root && disks::attach_all(node, pass, member, instance, |disk| can_mount || !disk.is_blank);
    mounts::tell(node, pass, member);
    if !instance.is_running() {
        pass.await_event(format!("Waiting for {} to run.", member.id), member.launched_at);
        return Setup::of(node, pass);
    }
    // Settings apply to any instance that runs, whatever its step.
    settings::configure(pass, node.revision, std::slice::from_ref(member), |_| true);
    network::configure_primary_interface(node, pass, instance);
    if has_disks || member.booted_at.is_some() {
        time_wait(pass, member);
        await_mounts(pass, member);
        check_health(node, pass, member);
        sync::record_user_data(node, pass);
    }
    Setup::of(node, pass)
}

fn check_health(node: &mut Node, pass: &mut Pass, member: &Member) {
    let service = &node.spec.service;
    if root_swap::awaits_own_checks(node, pass, member) {
        health::boot(pass, member);
        return balancers::register(pass, service, std::slice::from_ref(&member.id));
    }
    let not_healthy = health::check_health(pass, service, std::slice::from_ref(member));
    match not_healthy.first() {
        Some(member) if health::is_unhealthy(pass, member, &service.health_check) => {
            // A rollback or a recycle is judged by the instance that it brings.
            if member.phase == Phase::Starting && leave::order_to_leave(node, pass, member).is_none() {
                pass.fail(match standing(pass, member) {
                    Standing::Failed(cause) => cause,
                    _ => format!("{} never passed its health checks.", member.id),
                });
            }
            pass.state(State::Degraded, "");
            pass.wait_for(format!("{} is unhealthy.", member.id));
        }
        Some(_) => health::await_health(pass, service, &not_healthy),
        None if node.state.next.is_some() || member.reclaim_at.is_some() => {}
        None if matches!(standing(pass, member), Standing::Failed(_)) => pass.state(State::Degraded, ""),
        None => {
            let unclaimed = node.state.root.as_ref().filter(|root| root.unclaimed);
            let limit = unclaimed.and_then(|root| root.obstacle_to_copy());
            let limit = limit.map(|why| format!(", but {why}")).unwrap_or_default();
            let Member { id, lifecycle, place, .. } = member;
            pass.state(State::Running, format!("{id} is serving as {lifecycle} {}{limit}.", place.pool));
        }
    }
}
