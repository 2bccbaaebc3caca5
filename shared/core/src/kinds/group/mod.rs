//! A group: as many healthy members as the target, in the declared mix.
//!
//! Every change has the same shape: launch what is missing, and terminate what is spare once the rest are healthy
//! without it. A roll or a return to Spot launches a few members too many, and `rank` says which are then spare.
//! Until its drain begins, a spare member stays if it is needed again.

mod context;
mod heal;
mod kubernetes;
mod launch;
mod rank;
mod release;
mod replace;
mod status;
mod target;
mod template;
mod units;
mod update;
mod view;

pub use update::{accept, command};
pub use view::{attributes, effect};

use self::context::{Group, StayOrGo};
use self::units::Units;
use crate::members::drain::{self, Keep};
use crate::members::sync::Ended;
use crate::members::{self, health, settings};
use crate::observed::Reads;
use crate::pass::{MemberCount, MemberRules, Pass};
use crate::record::{GroupState, Revision};
use crate::spec::GroupSpec;

pub const RULES: MemberRules = MemberRules { members: MemberCount::Many, is_stateful: false };

pub fn reads(reads: &mut Reads) {
    reads.templates = true;
}

pub fn plan(pass: &mut Pass, revision: &Revision, spec: &GroupSpec, state: &mut GroupState, ended: &Ended) {
    kubernetes::remove_nodes(pass, state, ended);
    if pass.given.is_removing() {
        return members::delete::remove_all(pass, ended);
    }
    let launch_digest = revision.launch_digest();
    let source = template::keep(pass, revision, state);
    let group =
        &mut Group { revision, spec, state, launch_digest, source, useful_pools: None, remarks: Vec::new() };

    update_members(group, pass);
    let maintained = pass.plan.is_clear();
    await_mounts(group, pass);
    heal::count_failures(group, pass, ended);
    kubernetes::autoscale(group, pass);
    let split = rank::stay_or_go(group, pass);
    release::release(group, pass, &split);
    acquire(group, pass, &split);
    drain::advance(pass, ended, &Keep::default());
    status::time_outages(group, pass, &split);
    status::report(group, pass, &split, maintained);
}

/// What changes on running members.
fn update_members(group: &mut Group, pass: &mut Pass) {
    members::tags::retag(pass, group.revision);
    let present = pass.members(|member| !member.is_leaving());
    members::mounts::follow_launched(pass, &present);
    health::check_health(pass, &group.spec.service, &present);
    settings::configure(pass, group.revision, &present, |member| !group.is_outdated(member));
    kubernetes::watch_cluster(group, pass);
}

/// A member that stays although it is unhealthy holds up no operation.
fn await_mounts(group: &Group, pass: &mut Pass) {
    let heals = group.spec.service.health_check.auto_healing;
    for member in pass.members(|member| member.mounts.is_some() && !member.is_leaving()) {
        if heals || !group.is_unhealthy(pass, &member) {
            members::mounts::await_mounts(pass, &member);
        }
    }
}

/// Launches what the target lacks. A full group launches replacements instead.
fn acquire(group: &mut Group, pass: &mut Pass, split: &StayOrGo) {
    let StayOrGo { staying, going } = split;
    if group.state.last_order.is_some_and(|order| group.target() < Units(order.target)) {
        members::launch::withdraw_unsent(pass);
    }
    let arriving = group.units_in(members::launch::arriving(pass).map(|(_, pool)| pool));
    if arriving == Units::ZERO {
        // Every replacement has come, so a member that was to be replaced and is not spare is needed.
        group.state.to_replace.retain(|id, _| going.iter().any(|(member, _)| member.id == *id));
    }
    if group.units(staying) + arriving < group.target() {
        launch::fill(group, pass, staying);
    } else if arriving == Units::ZERO {
        replace::start_next(group, pass, split);
    }
}
