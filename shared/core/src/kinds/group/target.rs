//! The only code that changes a group's bounds and its target.
//!
//! The bounds are the template's, but for those that a schedule has set since. Within them, the target is whatever
//! was set last: by a change of the template's `Target`, by `scale`, by a schedule, by metrics or by Kubernetes.

use super::context::Group;
use super::units::Units;
use crate::pass::Pass;
use crate::record::{Event, GroupState};
use crate::spec::{GroupSpec, ScheduledCapacity, due_schedules};
use crate::{Time, seconds};

pub fn set(state: &mut GroupState, spec: &GroupSpec, target: Units) {
    let bounds = state.bounds(spec);
    state.scaled = Some(target.0.clamp(*bounds.start(), *bounds.end()));
}

pub fn follow_schedules(group: &mut Group, pass: &mut Pass) {
    let (spec, now) = (group.spec, pass.now);
    spec.schedules.iter().filter_map(|it| it.when.next_after(now)).for_each(|at| pass.plan.remind(at));
    let read =
        std::mem::replace(&mut group.state.schedules_read, (!spec.schedules.is_empty()).then_some(now));
    for (at, schedule) in due_schedules(&spec.schedules, |it| &it.when, read, now) {
        let (ScheduledCapacity { minimum, maximum, target }, state) = (schedule.capacity, &mut *group.state);
        // A lower Minimum only lets the load bring the target down.
        let target = target.or(spec.is_autoscaled().then(|| state.target(spec)));
        state.scheduled_minimum = minimum.or(state.scheduled_minimum);
        state.scheduled_maximum = maximum.or(state.scheduled_maximum);
        target.into_iter().for_each(|target| set(state, spec, Units(target)));
        let (bounds, target) = (state.bounds(spec), state.target(spec));
        let outcome = format!("the target is {target}, between {} and {}", bounds.start(), bounds.end());
        pass.note(Event::Scaled, format!("A schedule applied at {at}, so {outcome}."));
    }
}

/// `present` is what the members count for under the new spec.
pub fn accept(state: &mut GroupState, old: &GroupSpec, new: &GroupSpec, present: Units, now: Time) {
    let same_unit = old.capacity.measure() == new.capacity.measure();
    let reached = if same_unit { state.target(old) } else { present.0 };
    let sets = |spec: &GroupSpec, value: fn(&ScheduledCapacity) -> Option<u32>| {
        spec.schedules.iter().any(|schedule| value(&schedule.capacity).is_some())
    };
    let (was, is) = (&old.capacity, &new.capacity);
    state
        .scheduled_minimum
        .take_if(|_| !same_unit || was.minimum != is.minimum || !sets(new, |it| it.minimum));
    state
        .scheduled_maximum
        .take_if(|_| !same_unit || was.maximum != is.maximum || !sets(new, |it| it.maximum));
    if old.schedules != new.schedules {
        // A new schedule has no past, and an old one may have just come due.
        state.schedules_read = state.schedules_read.max(Some(now - seconds(120)));
    }

    let lost_its_setter = !new.is_autoscaled()
        && (old.is_autoscaled() || sets(old, |it| it.target) && !sets(new, |it| it.target));
    let was_scaled = state.scaled.take().is_some();
    let is_retargeted = was.target != is.target;
    if !new.scaling_targets().is_empty() {
        // The load that the group has grown for does not go away with an update.
        set(state, new, Units(is.target.filter(|_| is_retargeted).unwrap_or(0).max(reached)));
    } else if was_scaled && !is_retargeted && !lost_its_setter {
        set(state, new, Units(reached));
    }
}
