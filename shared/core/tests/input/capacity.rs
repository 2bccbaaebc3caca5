//! A group's types, units, metrics and schedules.

use serde_json::{Value, json};
use spotkeeper_core::ids::Kind::{SpotGroup, StatefulNode};

use super::{assert_refused, read};

#[test]
fn types_are_listed_or_required() {
    for kind in [StatefulNode, SpotGroup] {
        let required = |wanted: Value| json!({"InstanceTypes": null, "InstanceRequirements": wanted});
        let both = json!({"InstanceRequirements": {"VCpuCount": {"Min": 2}}});
        assert_refused(kind, both, "InstanceRequirements: give this or InstanceTypes");
        assert_refused(kind, json!({"InstanceTypes": null}), "InstanceTypes: is required, unless");
        let backwards = required(json!({"MemoryMiB": {"Min": 8, "Max": 4}}));
        assert_refused(kind, backwards, "InstanceRequirements.MemoryMiB.Min: is above Max");
        let lists = required(json!({"AllowedInstanceTypes": ["m*"], "ExcludedInstanceTypes": ["m5*"]}));
        assert_refused(kind, lists, "InstanceRequirements.AllowedInstanceTypes: give this or");
    }
}

#[test]
fn each_listed_type_has_one_weight() {
    let capacity = |more: Value| {
        let mut capacity = more;
        (capacity["Minimum"], capacity["Maximum"]) = (0.into(), 6000.into());
        json!({"Capacity": capacity})
    };
    let refused = |more, start| assert_refused(SpotGroup, capacity(more), start);
    refused(json!({}), "Capacity.Maximum: a group has at most 5000 instances");
    refused(json!({"Unit": "vcpu", "Weights": {"m5.large": 2}}), "Capacity.Weights: give this or Unit");
    refused(
        json!({"Weights": {"m5.large": 2, "c5.large": 1}}),
        "Capacity.Weights: \"c5.large\" must also be",
    );
    refused(json!({"Weights": {"m5.large": 0}}), "Capacity.Weights.m5.large: ");
    let typed = read(SpotGroup, capacity(json!({"Weights": {"m5.large": " 2"}})));
    assert_eq!(typed["Capacity"]["Weights"], json!({"m5.large": 2}));
    assert_eq!(read(SpotGroup, capacity(json!({"Unit": "vCPU"})))["Capacity"]["Unit"], "vcpu");
}

#[test]
fn a_target_has_the_properties_of_its_metric_and_no_others() {
    let scaling = |target: Value| json!({"Scaling": {"Targets": [target]}});
    for (target, rest) in [
        (json!({"Metric": "cpu", "Value": 0.6}), "Value: for cpu it is a percentage"),
        (json!({"Metric": "cpu", "Value": 60, "Period": 60}), "Period: applies only to Metric: custom"),
        (json!({"Metric": "queue-backlog", "Value": 5}), "QueueName: is required"),
        (json!({"Metric": "queue-backlog", "Value": 5, "QueueName": "https://sqs/1/jobs"}), "QueueName: "),
        (json!({"Metric": "queue-backlog", "Value": 0, "QueueName": "jobs"}), "Value: "),
        (json!({"Metric": "requests-per-target", "Value": 5}), "Metric: requests-per-target needs"),
        (json!({"Metric": "custom", "Value": 5, "Namespace": "Shop"}), "MetricName: is required"),
    ] {
        assert_refused(SpotGroup, scaling(target), &format!("Scaling.Targets[0].{rest}"));
    }
    let copied = read(SpotGroup, scaling(json!({"Metric": "ASGAverageCPUUtilization", "Value": "60"})));
    assert_eq!(copied["Scaling"]["Targets"][0]["Metric"], "cpu");
}

#[test]
fn a_schedule_has_one_time_and_sets_something_within_a_maximum() {
    for (schedule, rest) in [
        (json!({"Capacity": {"Target": 1}}), ": give one of Cron and At"),
        (json!({"Cron": "0 8 * * *", "Capacity": {}}), ".Capacity: "),
        (
            json!({"Cron": "0 8 * * *", "Capacity": {"Minimum": 4}}),
            ".Capacity.Minimum: is above the Maximum of 3",
        ),
    ] {
        assert_refused(SpotGroup, json!({"Schedules": [schedule]}), &format!("Schedules[0]{rest}"));
    }
}
