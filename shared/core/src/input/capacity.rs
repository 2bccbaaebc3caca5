//! Rules for a group's capacity: its bounds, its units, and the metrics and schedules that change it.

use itertools::Itertools;

use super::guest::BrokenRules;
use crate::spec::{CapacityUnit, GroupSpec, MEMBER_LIMIT, MetricKind, ScalingTarget};

pub(super) fn broken_rules(spec: &GroupSpec) -> BrokenRules {
    let mut broken = Vec::new();
    let mut refuse = |is_broken: bool, paths: &[&str], message: &str| {
        broken.extend(
            is_broken.then(|| (paths.iter().map(|path| (*path).to_owned()).collect(), message.to_owned())),
        );
    };
    let (capacity, types) = (&spec.capacity, spec.service.all_types());
    refuse(
        capacity.minimum > capacity.maximum,
        &["Capacity.Minimum", "Capacity.Maximum"],
        "is above Maximum",
    );

    let is_weighted = !capacity.weights.is_empty();
    refuse(is_weighted && capacity.unit.is_some(), &["Capacity.Weights"], "give this or Unit, not both");
    let has_requirements = spec.service.instance_requirements.is_some();
    refuse(is_weighted && has_requirements, &["Capacity.Weights"], "needs InstanceTypes; use Unit");
    let reads = ["Capacity.Weights", "InstanceTypes", "OnDemandInstanceType", "InstanceRequirements"];
    if is_weighted && !has_requirements {
        let unweighted = types.iter().filter(|name| !capacity.weights.contains_key(name.as_str())).join(", ");
        refuse(!unweighted.is_empty(), &reads, &format!("has no weight for {unweighted}"));
        let unlisted = capacity.weights.keys().filter(|key| types.iter().all(|name| name.as_str() != *key));
        let unlisted = unlisted.map(|key| format!("{:?}", crate::clip(key, 60))).join(", ");
        refuse(!unlisted.is_empty(), &reads, &format!("{unlisted} must also be in InstanceTypes"));
    }
    if !is_weighted && capacity.unit.is_none_or(|unit| unit == CapacityUnit::Instance) {
        let message = format!("a group has at most {MEMBER_LIMIT} instances");
        let scheduled = spec
            .schedules
            .iter()
            .enumerate()
            .map(|(index, it)| (format!("Schedules[{index}].Capacity.Maximum"), it.capacity.maximum));
        for (path, maximum) in scheduled.chain([("Capacity.Maximum".into(), Some(capacity.maximum))]) {
            refuse(maximum > Some(MEMBER_LIMIT), &[&path, "Capacity.Unit", "Capacity.Weights"], &message);
        }
    }

    for (index, schedule) in spec.schedules.iter().enumerate() {
        let (block, set) = (format!("Schedules[{index}].Capacity"), schedule.capacity);
        refuse(set == Default::default(), &[&block], "sets nothing; give Minimum, Maximum or Target");
        let highest = set.maximum.unwrap_or(spec.highest_maximum());
        for (name, value) in [("Minimum", set.minimum), ("Target", set.target)] {
            let message = format!("is above the Maximum of {highest}");
            refuse(
                value > Some(highest),
                &[&format!("{block}.{name}"), "Capacity.Maximum", "Schedules"],
                &message,
            );
        }
    }

    let no_targets = spec.scaling.as_ref().is_some_and(|scaling| scaling.targets.is_empty());
    refuse(no_targets, &["Scaling.Targets"], "is required");
    for (index, target) in spec.scaling_targets().iter().enumerate() {
        let path = |name: &str| format!("Scaling.Targets[{index}].{name}");
        for (name, message) in target_faults(target) {
            refuse(true, &[&path(name), &path("Metric")], &message);
        }
        let lacks_group =
            target.metric == MetricKind::RequestsPerTarget && spec.service.target_group_arns.is_empty();
        refuse(
            lacks_group,
            &[&path("Metric"), "TargetGroupArns"],
            "requests-per-target needs TargetGroupArns",
        );
    }
    broken
}

fn target_faults(target: &ScalingTarget) -> Vec<(&'static str, String)> {
    let ScalingTarget { metric, value, queue_name, namespace, metric_name, dimensions, statistic, period } =
        target;
    let properties = [
        ("QueueName", queue_name.is_some(), MetricKind::QueueBacklog, true),
        ("Namespace", namespace.is_some(), MetricKind::Custom, true),
        ("MetricName", metric_name.is_some(), MetricKind::Custom, true),
        ("Dimensions", !dimensions.is_empty(), MetricKind::Custom, false),
        ("Statistic", statistic.is_some(), MetricKind::Custom, false),
        ("Period", period.is_some(), MetricKind::Custom, false),
    ];
    let misplaced = properties.into_iter().filter_map(|(name, is_given, kind, is_required)| match is_given {
        true if kind != *metric => Some((name, format!("applies only to Metric: {kind}"))),
        false if kind == *metric && is_required => Some((name, format!("is required with Metric: {kind}"))),
        _ => None,
    });
    let is_percentage = *metric != MetricKind::Cpu || (1.0..100.0).contains(value);
    let others = [
        (!is_percentage, "Value", "for cpu it is a percentage, from 1 to below 100"),
        (period.is_some_and(|period| period % 60 != 0), "Period", "must be a multiple of 60"),
    ];
    misplaced
        .chain(others.into_iter().filter(|it| it.0).map(|(_, name, message)| (name, message.into())))
        .collect()
}
