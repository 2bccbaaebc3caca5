//! A group's attributes, and what an update would do to it.

use crate::kinds::view::{Change, Effect};
use crate::record::{Attributes, GroupState, Record, Revision};
use crate::spec::{GroupSpec, Lifecycle, Spec};

pub fn attributes(record: &Record, state: &GroupState) -> Attributes {
    let members = || record.ledger.members.values().filter(|member| member.counts());
    let count = |lifecycle| members().filter(|member| member.lifecycle == lifecycle).count().to_string();
    let target = match record.revision.as_ref().map(|revision| &revision.spec) {
        Some(Spec::SpotGroup(spec)) => state.target(spec),
        _ => 0,
    };
    [
        ("Target", target.to_string()),
        ("SpotCount", count(Lifecycle::Spot)),
        ("OnDemandCount", count(Lifecycle::OnDemand)),
    ]
    .into()
}

pub fn effect(change: &Change, record: &Record, new: &GroupSpec) -> Option<(Effect, &'static str)> {
    let runs_other_image = |revision: &Revision| {
        record
            .ledger
            .members
            .values()
            .any(|member| revision.takes_other_image(&member.place.pool.instance_type))
    };
    let changes_image = change.name == "Images" && record.revision.as_ref().is_some_and(runs_other_image);
    (change.relaunches || changes_image).then_some(if new.roll.enabled {
        (Effect::Roll, "Members are replaced batch by batch, new before old.")
    } else {
        (Effect::NextLaunch, "Only new members get it, since Roll.Enabled is false.")
    })
}
