//! Metrics and schedules.

use itertools::Itertools;
use serde_json::json;
use spotkeeper_tests::services::sqs::Queue;
use spotkeeper_tests::traffic::Traffic;
use spotkeeper_tests::{Fault, Kind, Service, between, hours, minutes, scenario, start_time, sweep};

use super::*;

fn tracking(target: Value) -> Value {
    json!({"Monitoring": true, "Strategy": {"DrainingTimeout": 5}, "Scaling": {"Targets": [target]}})
}

fn requests() -> Value {
    tracking(json!({"Metric": "requests-per-target", "Value": 500}))
}

fn cpu() -> Value {
    tracking(json!({"Metric": "cpu", "Value": 50}))
}

fn backlog() -> Value {
    tracking(json!({"Metric": "queue-backlog", "QueueName": "jobs", "Value": 10}))
}

fn set_queue(world: &World, waiting: u32, in_flight: u32) {
    world.sqs().queues.insert("jobs".into(), Queue { waiting, in_flight });
}

async fn target_of(world: &World, group: &Resource) -> u32 {
    world.describe(group).await["Attributes"]["Target"]
        .as_str()
        .and_then(|it| it.parse().ok())
        .expect("a number")
}

#[test]
fn a_step_in_requests_is_met_in_two_periods_and_a_boot_with_no_member_too_many() {
    for second in [10, 50] {
        scenario(async |world| {
            let (group, mut traffic) = (create_tier(world, 2, requests()).await, Traffic::new(world));
            let boot = between(live(world)[0].launched_at, world.now());
            let step = start_time() + minutes(6) + seconds(second);
            traffic.run(minutes(15), |at| if at < step { 900.0 } else { 4900.0 }).await;

            let met = traffic.moments.iter().find(|it| it.healthy == 10).expect("ten serve");
            assert!(between(step, met.at) <= minutes(2) + boot, "{:?} after the step", between(step, met.at));
            assert_eq!((launches(world), target_of(world, &group).await), (10, 10));
            world
                .assert_history_mentions(&group, &["The target is now 10", "requests-per-target needs 9.8"])
                .await;
        });
    }
}

#[test]
fn interruptions_and_their_replacements_do_not_change_the_need() {
    for metric in [requests(), cpu()] {
        scenario(async |world| {
            let (group, mut traffic) = (create_tier(world, 4, metric).await, Traffic::new(world));
            traffic.run(minutes(6), |_| 1950.0).await;
            // The replacements come too late, so two members carry the load for a while.
            world.control(|ec2| ec2.delays_mut().boot = minutes(3));
            world.update(&mut group.clone(), json!({"HealthCheck": {"GracePeriod": 600}})).await;
            ids(world).iter().take(2).for_each(|id| world.interrupt(id));
            traffic.run(minutes(20), |_| 1950.0).await;
            assert_eq!(traffic.moments.iter().map(|it| it.healthy).min(), Some(2));
            assert_eq!((launches(world), target_of(world, &group).await), (6, 4));
        });
    }
}

#[test]
fn cpu_grows_through_saturation_shrinks_slowly_and_starts_no_execution_while_steady() {
    scenario(async |world| {
        let (group, mut traffic) = (create_tier(world, 2, cpu()).await, Traffic::new(world));
        traffic.run(minutes(25), |_| 3400.0).await;
        assert_eq!(target_of(world, &group).await, 7);

        let (executions, reads) = (world.executions().len(), world.calls_to("GetMetricStatistics").len());
        let mut random = fastrand::Rng::with_seed(1);
        traffic.run(minutes(20), |_| 3300.0 + 300.0 * (random.f64() - 0.5)).await;
        assert_eq!(
            (world.executions().len(), world.calls_to("GetMetricStatistics").len()),
            (executions, reads + 20)
        );

        traffic.run(minutes(11), |_| 1000.0).await;
        assert_eq!(live(world).len(), 7);
        traffic.run(minutes(22), |_| 1000.0).await;
        assert_eq!((live(world).len(), launches(world)), (3, 7));
    });
}

#[test]
fn a_doubling_that_falls_just_short_is_made_up_for_without_waiting_for_the_hour() {
    scenario(async |world| {
        let (group, mut traffic) = (create_tier(world, 6, cpu()).await, Traffic::new(world));
        traffic.run(minutes(18), |_| 6400.0).await;
        assert_eq!(target_of(world, &group).await, 13);
        world.assert_history_mentions(&group, &["The target is now 12"]).await;
    });
}

#[test]
fn data_that_is_missing_late_or_unreadable_never_shrinks_a_group() {
    quickly(async |world| {
        let (group, mut traffic) = (create_tier(world, 3, requests()).await, Traffic::new(world));
        world.run_for(minutes(15)).await;
        let reason = world.describe(&group).await["Reason"].to_string();
        assert!(reason.contains("no recent data for the metric requests-per-target"), "{reason}");

        traffic.delay = chrono::TimeDelta::minutes(6);
        traffic.run(minutes(22), |_| 10.0).await;
        traffic.delay = chrono::TimeDelta::zero();
        for _ in 0..2 {
            traffic.run(minutes(7), |_| 10.0).await;
            world.inject_always(Fault::Unavailable, |call| call.service == Service::CloudWatch);
            traffic.run(minutes(2), |_| 10.0).await;
            assert!(world.describe(&group).await["Reason"].to_string().contains("ServiceUnavailable"));
            world.heal();
        }
        assert_eq!(live(world).len(), 3);
        traffic.run(minutes(13), |_| 10.0).await;
        assert_eq!(live(world).len(), 1, "an empty group would have no metric to grow by");
    });
}

#[test]
fn a_queue_scales_from_zero_and_back_and_counts_what_is_in_flight() {
    quickly(async |world| {
        let missing = world.try_create(Kind::SpotGroup, properties(0, backlog())).await;
        missing.expect_err("there is no queue").assert_mentions(&["QueueName", "the queue jobs"]);

        set_queue(world, 0, 0);
        let group = create(world, 0, merged(backlog(), json!({"Capacity": {"Maximum": 5}}))).await;
        set_queue(world, 25, 0);
        world.run_until_within(seconds(65), "three are launched", || live(world).len() == 3).await;
        set_queue(world, 0, 25);
        world.run_for(minutes(15)).await;
        assert_eq!(live(world).len(), 3);
        set_queue(world, 1000, 25);
        world.run_for(minutes(2)).await;
        world.assert_history_mentions(&group, &["The target is now 5, its Maximum"]).await;

        set_queue(world, 0, 0);
        world.run_for(minutes(10)).await;
        assert_eq!(live(world).len(), 5);
        world.run_until_within(minutes(4), "none is left", || live(world).is_empty()).await;
    });
}

#[test]
fn the_largest_need_wins_and_no_update_takes_it_away() {
    quickly(async |world| {
        set_queue(world, 20, 0);
        let custom = json!({
            "Metric": "custom", "Namespace": "App", "MetricName": "Load", "Dimensions": {"Tier": "web"},
            "Statistic": "Maximum", "Value": 0.5,
        });
        let mut changes = backlog();
        changes["Scaling"] = json!({"Targets": [changes["Scaling"]["Targets"][0], custom], "Warmup": 0});
        let mut group = create(world, 2, changes).await;
        world.run_for(minutes(3)).await;
        world.cloudwatch().put(["App", "Load", "Tier", "web"], world.now(), 1.5, world.now());
        world.run_until_within(minutes(3), "it has tripled", || live(world).len() == 6).await;

        for changes in [json!({"Tags": {"team": "a"}}), json!({"Capacity": {"Target": 3, "Minimum": 1}})] {
            world.update(&mut group, changes).await;
            assert_eq!(live(world).len(), 6);
        }
        world.update(&mut group, json!({"Scaling": null})).await;
        assert_eq!((live(world).len(), launches(world)), (3, 6));
    });
}

#[test]
fn a_group_is_followed_while_lambda_refuses_the_sweeps_looks() {
    quickly(async |world| {
        set_queue(world, 0, 0);
        create(world, 0, backlog()).await;
        world.inject_always(Fault::Deny, |call| call.service == Service::Lambda);
        set_queue(world, 5, 0);
        world.run_until_within(minutes(2), "one is launched", || live(world).len() == 1).await;
    });
}

/// A scenario starts on a Monday at 09:00 UTC.
#[test]
fn each_scheduled_value_holds_until_a_schedule_or_the_template_changes_it() {
    quickly(async |world| {
        let schedules = json!([
            {"Cron": "5 18 * * MON-FRI", "TimeZone": "Asia/Tokyo", "Capacity": {"Minimum": 4}},
            {"Cron": "15 9 * * *", "Capacity": {"Target": 5}},
            {"Cron": "25 9 * * *", "Capacity": {"Maximum": 0}},
            {"At": start_time() + minutes(35), "Capacity": {"Maximum": 9, "Target": 2}},
        ]);
        let mut group = create(world, 1, json!({"Schedules": schedules})).await;
        let mut sizes = Vec::new();
        for minute in [4, 7, 17, 27, 37] {
            world.run_for(between(world.now(), start_time() + minutes(minute))).await;
            world.update(&mut group, json!({"Tags": {"minute": minute}})).await;
            sizes.push(live(world).len());
        }
        assert_eq!(sizes, [1, 4, 5, 0, 4]);

        world.update(&mut group, json!({"Capacity": {"Minimum": 1}})).await;
        scale(world, &group, 20).await;
        assert_eq!(target_of(world, &group).await, 9);
        world.fast_forward(hours(2)).await;
        let past = json!([{"Cron": "0 10 * * *", "Capacity": {"Minimum": 7}}]);
        world.update(&mut group, json!({"Schedules": past})).await;
        assert_eq!(live(world).len(), 1, "as a fresh create would give");
    });
}

#[test]
fn a_minimum_that_a_schedule_lowers_leaves_the_shrinking_to_the_metrics() {
    quickly(async |world| {
        set_queue(world, 28, 0);
        let lowering = json!([{"At": start_time() + minutes(3), "Capacity": {"Minimum": 0}}]);
        create(world, 0, merged(backlog(), json!({"Capacity": {"Minimum": 6}, "Schedules": lowering}))).await;
        world.run_for(minutes(12)).await;
        assert_eq!(live(world).len(), 6);
        world.run_for(minutes(5)).await;
        assert_eq!((live(world).len(), launches(world)), (4, 6));
    });
}

#[test]
fn growing_for_a_queue_survives_every_fault() {
    sweep(async |world| {
        world.control(|ec2| *ec2.delays_mut() = Delays::quick());
        set_queue(world, 0, 0);
        let group = create(world, 0, backlog()).await;
        set_queue(world, 20, 0);
        world.run_until("two run", || world.running(&group).len() == 2).await;
        world.settle().await;
        assert_eq!((launches(world), live(world).iter().map(|it| &it.zone).unique().count()), (2, 2));
    });
}

#[test]
fn an_update_under_a_scheduled_bound_keeps_the_scaled_target_and_a_new_schedule_has_no_past() {
    quickly(async |world| {
        let at =
            |minute, capacity: Value| json!({"At": start_time() + minutes(minute), "Capacity": capacity});
        let mut schedules = vec![at(2, json!({"Minimum": 5})), at(8, json!({"Minimum": 0}))];
        let mut group = create(world, 1, json!({"Schedules": schedules})).await;
        scale(world, &group, 2).await;
        world.run_for(minutes(4)).await;
        schedules.push(at(3, json!({"Target": 7})));
        world.update(&mut group, json!({"Schedules": schedules})).await;
        assert_eq!(live(world).len(), 5);
        world.run_for(minutes(6)).await;
        assert_eq!(live(world).len(), 2);
    });
}
