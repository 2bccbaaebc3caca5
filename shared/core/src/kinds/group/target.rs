//! The only code that changes a group's bounds and its target.
//!
//! The bounds are the template's, but for those that a schedule has set since. Within them, the target is whatever
//! was set last: by a change of the template's `Target`, by `scale`, by a schedule, by metrics or by Kubernetes.

use super::context::Group;
use super::units::Units;
use crate::Time;
use crate::pass::Pass;
use crate::record::{Event, GroupState};
use crate::spec::{GroupSpec, ScheduledCapacity, due_schedules};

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
        apply(group.state, spec, schedule.capacity);
        let (bounds, target) = (group.state.bounds(spec), group.state.target(spec));
        let outcome = format!("the target is {target}, between {} and {}", bounds.start(), bounds.end());
        pass.note(Event::Scaled, format!("A schedule applied at {at}, so {outcome}."));
    }
}

fn apply(
    state: &mut GroupState,
    spec: &GroupSpec,
    ScheduledCapacity { minimum, maximum, target }: ScheduledCapacity,
) {
    // A lower Minimum only lets the load bring the target down.
    let target = target.or(spec.is_autoscaled().then(|| state.target(spec)));
    state.scheduled_minimum = minimum.or(state.scheduled_minimum);
    state.scheduled_maximum = maximum.or(state.scheduled_maximum);
    target.into_iter().for_each(|target| set(state, spec, Units(target)));
}

/// `present` is what the members count for under the new spec.
pub fn accept(state: &mut GroupState, old: &GroupSpec, new: &GroupSpec, present: Units, now: Time) {
    if old.schedules != new.schedules {
        // A new schedule has no past, and an old one may have just come due.
        let due = due_schedules(&old.schedules, |it| &it.when, state.schedules_read.replace(now), now);
        due.iter()
            .filter(|(_, it)| new.schedules.contains(it))
            .for_each(|(_, it)| apply(state, old, it.capacity));
    }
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

    let lost_its_setter = !new.is_autoscaled()
        && (old.is_autoscaled() || sets(old, |it| it.target) && !sets(new, |it| it.target));
    let scaled = state.scaled.take();
    let is_retargeted = was.target != is.target;
    if !new.scaling_targets().is_empty() {
        // The load that the group has grown for does not go away with an update.
        set(state, new, Units(is.target.filter(|_| is_retargeted).unwrap_or(0).max(reached)));
    } else if was == is && !lost_its_setter {
        // A scheduled bound may be holding the group off that target for now.
        state.scaled = scaled;
    } else if scaled.is_some() && !is_retargeted && !lost_its_setter {
        set(state, new, Units(reached));
    }
}
