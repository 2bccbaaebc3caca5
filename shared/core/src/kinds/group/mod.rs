//! A group: as much healthy capacity as the target, in the declared mix.
//!
//! Every change has the same shape: launch what is missing, and terminate what is spare once the rest are healthy
//! without it. A roll or a return to Spot launches a few members too many, and `rank` says which are then spare.
//! Until its drain begins, a spare member stays if it is needed again.

mod context;
mod heal;
mod kubernetes;
mod launch;
mod metrics;
mod mix;
mod orders;
mod rank;
mod release;
mod replace;
mod spares;
mod status;
mod target;
mod template;
mod units;
mod update;
mod view;

pub use metrics::{Reader, Tracked};
pub use update::{accept, command};
pub use view::{attributes, effect};

use self::context::{Group, StayOrGo};
use self::units::Units;
use crate::members::drain::{self, Keep};
use crate::members::sync::Ended;
use crate::members::{self, health, settings};
use crate::observed::Reads;
use crate::pass::{MemberCount, MemberRules, Pass};
use crate::record::{GroupState, Member, Phase, ReplaceReason, Revision};
use crate::spec::GroupSpec;

pub const RULES: MemberRules = MemberRules { members: MemberCount::Many, is_stateful: false };

pub fn reads(reads: &mut Reads) {
    reads.templates = true;
}

pub fn plan(pass: &mut Pass, revision: &Revision, spec: &GroupSpec, state: &mut GroupState, ended: &Ended) {
    kubernetes::remove_nodes(pass, state, ended);
    if pass.given.is_removing() {
        release(pass, state);
        return members::delete::remove_all(pass, ended);
    }
    units::keep_weights(state, revision, pass.ledger);
    state.protected.retain(|id| pass.ledger.members.contains_key(id));
    let source = template::keep(pass, revision, state);
    let group = &mut Group::new(revision, spec, state, source);

    update_members(group, pass);
    let maintained = pass.plan.is_clear();
    await_mounts(group, pass);
    heal::count_failures(group, pass, ended);
    target::follow_schedules(group, pass);
    metrics::record_served(group, pass);
    metrics::follow(group, pass);
    kubernetes::autoscale(group, pass);
    spares::use_up(group, pass);
    let split = rank::stay_or_go(group, pass);
    release::release(group, pass, &split);
    acquire(group, pass, &split);
    drain::advance(pass, ended, &Keep::default());
    metrics::record_served(group, pass);
    spares::report(group, pass, &split.staying);
    status::time_outages(group, pass, &split);
    status::report(group, pass, &split, maintained);
}

/// The group is no longer managed.
pub fn release(pass: &mut Pass, state: &mut GroupState) {
    spares::share(state, pass, 0);
}

/// Whether a pass would have work, by the metrics and the cluster alone.
pub fn finds_work(pass: &mut Pass, revision: &Revision, spec: &GroupSpec, state: &mut GroupState) -> bool {
    let group = &mut Group::new(revision, spec, state, None);
    metrics::finds_work(group, pass) || kubernetes::finds_work(group, pass)
}

/// What changes on running members.
fn update_members(group: &mut Group, pass: &mut Pass) {
    members::tags::retag(pass, group.revision);
    let present = pass.members(|member| !member.is_leaving());
    members::mounts::follow_launched(pass, &present);
    health::check_health(pass, &group.spec.service, &present);
    time_boots(group, pass, &present);
    settings::configure(pass, group.revision, &present, |member| !group.is_outdated(member));
    kubernetes::watch_cluster(group, pass);
}

/// The quickest of those that have just begun to serve counts for half, so that one slow member changes little.
fn time_boots(group: &mut Group, pass: &Pass, before: &[Member]) {
    let serves_now =
        |it: &&Member| pass.ledger.members.get(&it.id).is_some_and(|now| now.phase == Phase::Serving);
    let booted = before.iter().filter(|member| member.phase == Phase::Starting).filter(serves_now);
    if let Some(took) =
        booted.map(|member| (pass.now - member.launched_at).num_seconds().clamp(0, 3600) as u32).min()
    {
        group.state.boot_seconds =
            Some(group.state.boot_seconds.map_or(took, |earlier| earlier.midpoint(took)));
    }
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
        let has_part = group.spare_in(staying.iter().map(|it| &it.place.pool)).0 > group.state.spares;
        group.state.to_replace.retain(|id, (why, since)| {
            let waits = has_part && *why == ReplaceReason::Fallback && pass.now < *since + mix::PART_KEPT_FOR;
            going.iter().any(|(member, _)| member.id == *id) || waits && staying.iter().any(|it| it.id == *id)
        });
    }
    if group.units(staying) + arriving < group.size() {
        launch::fill(group, pass, staying);
    } else if arriving == Units::ZERO {
        replace::start_next(group, pass, split);
    }
}
