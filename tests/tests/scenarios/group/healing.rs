//! Health checks, and replacing what fails them.

use serde_json::json;
use spotkeeper_simulator::{Health, known};
use spotkeeper_tests::{ALLOW, Kind, between, merged, minutes, seconds};

use super::*;

fn set_every_guest(world: &World, health: Health) {
    world.control(|ec2| ec2.set_image_health(known::IMAGE_X86_OLDER, health)).expect("the image exists");
}

#[test]
fn each_type_of_check_finds_its_own_failures() {
    for (changes, failure, replaced) in [
        (json!({}), Health::NotServing, true),
        (json!({"TargetGroupArns": null, "LoadBalancerNames": ["classic"]}), Health::NotServing, true),
        (json!({"HealthCheck": {"Type": "ec2"}}), Health::NotServing, false),
        (json!({"HealthCheck": {"Type": "ec2"}}), Health::Unhealthy, true),
    ] {
        quickly(async |world| {
            world.control(|ec2| ec2.add_classic_balancer("classic", &[ALLOW]));
            create_tier(world, 2, merged(impatient(), changes)).await;
            let ill = ids(world).remove(0);
            set_health(world, &ill, failure);
            world.run_for(minutes(2)).await;
            assert_eq!((ids(world).len(), ids(world).contains(&ill)), (2, !replaced));
        });
    }
}

#[test]
fn a_failure_shorter_than_unhealthy_duration_replaces_nothing() {
    quickly(async |world| {
        create_tier(world, 1, json!({"HealthCheck": {"UnhealthyDuration": 300}})).await;
        let member = ids(world).remove(0);
        for _ in 0..2 {
            set_health(world, &member, Health::NotServing);
            world.run_for(minutes(4)).await;
            set_health(world, &member, Health::Healthy);
            world.run_for(minutes(2)).await;
        }
        assert_eq!(launches(world), 1);
    });
}

#[test]
fn a_slow_start_within_the_grace_period_is_no_failure() {
    quickly(async |world| {
        set_every_guest(world, Health::NotServing);
        let warm_up = async {
            world.run_for(minutes(9)).await;
            set_every_guest(world, Health::Healthy);
        };
        tokio::join!(create_tier(world, 2, json!({"HealthCheck": {"GracePeriod": 600}})), warm_up);
        assert_eq!((healthy(world), launches(world)), (2, 2));
    });
}

#[test]
fn without_auto_healing_an_ill_member_is_reported_and_holds_up_no_update() {
    quickly(async |world| {
        let mut group = create_tier(world, 3, json!({"HealthCheck": {"AutoHealing": false}})).await;
        let ill = ids(world).remove(0);
        set_health(world, &ill, Health::NotServing);
        assert!(until_state(world, &group, "degraded").await.contains(&ill));
        world.update(&mut group, json!({"Tags": {"team": "a"}})).await;
        assert_eq!(launches(world), 3);

        world.update(&mut group, json!({"HealthCheck": null})).await;
        world.settle().await;
        assert_eq!((healthy(world), ids(world).contains(&ill)), (3, false));
    });
}

#[test]
fn without_auto_healing_a_member_that_never_became_healthy_holds_up_no_rollback() {
    quickly(async |world| {
        let mut group =
            create_tier(world, 2, merged(impatient(), json!({"HealthCheck": {"AutoHealing": false}}))).await;
        let ill = ids(world).remove(0);
        set_health(world, &ill, Health::NotServing);
        until_state(world, &group, "degraded").await;
        let updated = world.attempt_update(&mut group, json!({"Tags": {"team": "a"}})).await.unwrap();

        world.outside("TerminateInstances", &[("InstanceId.1", &ill)]);
        world.run_until("it is replaced", || launches(world) == 3).await;
        set_health(world, &ids(world)[1], Health::NotServing);
        world.run_for(minutes(5)).await;
        let began = world.now();
        world.roll_back(&mut group, &updated).await.unwrap();
        assert!(world.now() < began + minutes(1));
        assert_eq!((healthy(world), launches(world)), (1, 3));
    });
}

#[test]
fn when_every_member_fails_one_batch_is_tried_three_times_and_the_rest_are_kept() {
    quickly(async |world| {
        let group = create_tier(world, 10, impatient()).await;
        let veterans = ids(world);
        world.fast_forward(minutes(10)).await;
        set_every_guest(world, Health::NotServing);
        assert!(until_state(world, &group, "failed").await.contains("not helping"));
        world.run_for(minutes(20)).await;
        assert_eq!(launches(world), 10 + 3 * 2);
        assert_eq!(ids(world).iter().filter(|id| veterans.contains(id)).count(), 8);
        assert_eq!(
            world.published().iter().filter(|it| format!("{it:?}").contains("not helping")).count(),
            1
        );

        set_every_guest(world, Health::Healthy);
        until_state(world, &group, "running").await;
        assert_eq!((healthy(world), launches(world)), (10, 16));
    });
}

#[test]
fn replacements_that_pass_and_then_fail_stop_the_healing_until_an_operator_asks() {
    quickly(async |world| {
        let group = create_tier(world, 1, json!({})).await;
        for _ in 0..4 {
            set_health(world, &ids(world).pop().unwrap(), Health::NotServing);
            world.run_for(minutes(6)).await;
        }
        until_state(world, &group, "failed").await;
        assert_eq!(launches(world), 3);

        world.act("Reconcile", &group).await;
        world.settle().await;
        assert_eq!((healthy(world), launches(world)), (1, 4));
    });
}

#[test]
fn failures_far_apart_are_always_healed() {
    quickly(async |world| {
        create_tier(world, 1, json!({})).await;
        for _ in 0..4 {
            let ill = ids(world).remove(0);
            set_health(world, &ill, Health::NotServing);
            until_replaced(world, &ill).await;
            world.fast_forward(minutes(10)).await;
        }
        assert_eq!((healthy(world), launches(world)), (1, 5));
    });
}

#[test]
fn a_create_whose_members_never_get_healthy_fails_in_minutes_and_leaves_nothing() {
    quickly(async |world| {
        set_every_guest(world, Health::Unhealthy);
        let failed = world.try_create(Kind::SpotGroup, properties(3, json!({}))).await.expect_err("it fails");
        failed.assert_mentions(&["failed health checks", "user data"]);
        assert!(failed.took < minutes(5), "{failed:?}");
        assert_eq!(launches(world), 3);
        world.assert_account_is_empty();
    });
}

#[test]
fn a_roll_to_an_image_that_shuts_itself_down_fails_after_one_batch() {
    scenario_with(Config::default(), async |world| {
        let mut group = create(world, 2, json!({})).await;
        let veterans = ids(world);
        let update = world.try_update(&mut group, new_image());
        let failed = world.powering_off(known::IMAGE_X86, update).await.expect_err("the update fails");
        failed.assert_mentions(&["roll has stopped", "user data"]);
        assert_eq!((ids(world), launches(world)), (veterans, 3));
    });
}

#[test]
fn a_target_group_that_no_listener_uses_fails_the_wait_with_advice() {
    quickly(async |world| {
        let unused = world.control(|ec2| ec2.add_unused_target_group("web", &[ALLOW]));
        let declared = properties(1, json!({"TargetGroupArns": [unused]}));
        let failed = world.try_create(Kind::SpotGroup, declared).await.expect_err("it fails");
        failed.assert_mentions(&["DependsOn"]);
        assert!(failed.took < minutes(5), "{failed:?}");
    });
}

#[test]
fn a_rollback_fails_when_no_image_gets_healthy_and_still_puts_the_old_one_back() {
    quickly(async |world| {
        let mut group = create_tier(world, 2, impatient()).await;
        set_every_guest(world, Health::NotServing);
        let failed = world.risk_update(&mut group, bad_image(world)).await.expect_err("the update fails");
        assert!(failed.rollback.unwrap().contains("health checks"));
        assert!(live(world).iter().all(|instance| instance.image_id == known::IMAGE_X86_OLDER));
        until_state(world, &group, "failed").await;
    });
}

#[test]
fn a_drain_lasts_as_long_as_its_script_or_its_timeout_and_is_skipped_with_nothing_to_drain() {
    for (changes, script_takes, expected) in [
        (json!({}), 0, 0..3),
        (json!({"ShutdownScript": "sync"}), 20, 20..43),
        (json!({"ShutdownScript": "sync", "Strategy": {"DrainingTimeout": 45}}), 600, 45..48),
    ] {
        quickly(async |world| {
            let group = create(world, 1, changes).await;
            world.ssm().command_duration = seconds(script_takes);
            let since = world.now();
            scale(world, &group, 0).await;
            world.settle().await;
            let took = between(since, world.calls_to("TerminateInstances")[0].time).as_secs();
            assert!(expected.contains(&took), "{took} s");
            assert_eq!(world.ssm().commands.len(), usize::from(script_takes > 0));
        });
    }
}

#[test]
fn a_new_target_group_that_passes_nothing_fails_the_update_and_costs_no_member() {
    quickly(async |world| {
        let mut group = create_tier(world, 3, impatient()).await;
        let bad = world.control(|ec2| ec2.add_misconfigured_target_group("bad", &[ALLOW]));
        let swap = async {
            let failed = world.try_update(&mut group, json!({"TargetGroupArns": [bad]})).await.unwrap_err();
            failed.assert_mentions(&["passes no instance"]);
        };
        assert_eq!(watch(world, swap).await, Extremes { fewest_healthy: 3, most_live: 3 });
        assert_eq!(launches(world), 3);
    });
}

#[test]
fn a_member_that_shows_again_after_it_was_given_up_is_terminated() {
    quickly(async |world| {
        create(world, 1, json!({})).await;
        let lost = ids(world).remove(0);
        world.control(|ec2| ec2.hide(&lost, minutes(10)));
        world.run_for(minutes(13)).await;
        assert_eq!((world.instance(&lost).is_live(), ids(world).len()), (false, 1));
    });
}

#[test]
fn a_member_that_fails_only_the_check_of_its_volumes_is_replaced() {
    quickly(async |world| {
        create(world, 1, impatient()).await;
        let member = ids(world).remove(0);
        set_health(world, &member, Health::VolumesStalled);
        until_replaced(world, &member).await;
        assert_eq!((live(world).len(), launches(world)), (1, 2));
    });
}
