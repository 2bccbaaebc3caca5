//! What a newly accepted spec or an operator's command does to a group's state.

use super::target;
use super::units::{self, Units};
use crate::autoscaler;
use crate::kinds::change::{Accepted, GroupCommand};
use crate::record::{GroupState, Ledger};
use crate::spec::GroupSpec;

pub fn accept(state: &mut GroupState, accepted: &Accepted, old: &GroupSpec, new: &GroupSpec) {
    if old.auto_scaler.is_some() && new.auto_scaler.is_none() {
        state.autoscaler = autoscaler::Memory::default();
    } else if old.launch != new.launch {
        state.autoscaler.forget_sizes();
    }
    if old.capacity.measure() != new.capacity.measure() {
        (state.weights, state.tracking, state.spares) = Default::default();
        // Members of a type that is no longer listed are counted in the new unit too.
        let old_types = accepted.replaced.filter(|_| new.capacity.is_weighted());
        state.weights.extend(old_types.into_iter().flat_map(|old| units::weights(&new.capacity, old)));
    }
    units::keep_weights(state, accepted.revision, accepted.ledger);
    let members = accepted.ledger.members.values().filter(|member| member.counts());
    let present = Units(members.map(|member| state.weight(&member.place.pool)).sum());
    target::accept(state, old, new, present, accepted.now);
    state.tracking.read_at = None;
    // An operator's roll that has failed must not fail the next update too.
    state.roll_through.take_if(|_| state.failures.stopped.is_some());
}

/// The error completes a sentence that begins with the group's name.
pub fn command(
    command: &GroupCommand,
    spec: &GroupSpec,
    state: &mut GroupState,
    ledger: &Ledger,
) -> Result<(), String> {
    match command {
        GroupCommand::Roll => state.roll_through = Some(ledger.sequence),
        GroupCommand::Scale { target } => target::set(state, spec, Units(*target)),
        GroupCommand::Protect { instance, is_on } => match ledger.members.get(instance) {
            None => return Err(format!("has no member {instance}. Status lists them.")),
            Some(_) if !is_on => drop(state.protected.remove(instance)),
            Some(member) if !member.counts() => {
                return Err(format!("cannot keep {instance}, which is already leaving."));
            }
            Some(_) => {
                state.protected.insert(instance.clone());
                state.to_replace.retain(|id, (why, _)| id != instance || why.is_forced());
            }
        },
    }
    Ok(())
}
