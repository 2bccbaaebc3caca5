//! The target, the zones, and which members go when there are too many.

use itertools::Itertools;
use serde_json::json;
use spotkeeper_simulator::{ApiError, Health, Market, Pools, known};
use spotkeeper_tests::{Kind, minutes, scenario, seconds, start_time};

use super::*;

#[test]
fn a_group_starts_with_one_fleet_for_each_pool_that_it_uses_and_is_deleted_without_trace() {
    scenario(async |world| {
        let group = create_tier(world, 22, json!({})).await;
        assert_eq!(healthy(world), 22, "the stack waited for health");
        assert_eq!([&group["Target"], &group["SpotCount"], &group["OnDemandCount"]], ["22", "22", "0"]);
        let pools = live(world).into_iter().map(|it| (it.zone, it.instance_type)).unique().count();
        assert_eq!((world.calls_to("CreateFleet").len(), pools), (4, 4));

        world.assert_silent().await;
        world.delete(&group).await;
        world.assert_account_is_empty();
        assert!(world.describe(&group).await["Kept"].is_null());
    });
}

#[test]
fn the_target_defaults_to_the_minimum_and_stays_within_the_bounds() {
    quickly(async |world| {
        let mut group = create(world, 0, json!({"Capacity": {"Minimum": 2, "Target": null}})).await;
        assert_eq!(mix(world), (2, 0));
        for (capacity, size) in [
            (json!({"Target": 8}), 8),
            (json!({"Maximum": 5}), 5),
            (json!({"Minimum": 1, "Target": 0}), 1),
            (json!({"Minimum": 0}), 0),
        ] {
            world.update(&mut group, json!({"Capacity": capacity})).await;
            assert_eq!((live(world).len(), &group["Target"]), (size, &size.to_string()));
        }
    });
}

#[test]
fn a_scaled_target_holds_until_the_templates_own_changes() {
    quickly(async |world| {
        let mut group = create(world, 4, json!({"Capacity": {"Maximum": 20}})).await;
        scale(world, &group, 18).await;
        world.settle().await;
        world.update(&mut group, json!({"Tags": {"team": "a"}})).await;
        assert_eq!((live(world).len(), launches(world)), (18, 18));

        scale(world, &group, 99).await;
        world.settle().await;
        assert_eq!(live(world).len(), 20);
        world.update(&mut group, json!({"Capacity": {"Target": 3}})).await;
        assert_eq!(live(world).len(), 3);
    });
}

#[test]
fn more_than_5000_members_are_refused_at_once() {
    quickly(async |world| {
        let too_many = properties(1, json!({"Capacity": {"Maximum": 5001}}));
        let failed = world.try_create(Kind::SpotGroup, too_many).await.expect_err("it is refused");
        failed.assert_mentions(&["Capacity.Maximum", "5000"]);
        assert!(world.changes_since(start_time()).is_empty());
    });
}

#[test]
fn a_throttled_launch_is_dropped_when_the_target_falls() {
    quickly(async |world| {
        let group = create(world, 1, json!({})).await;
        world.control(|ec2| ec2.fail_next("CreateFleet", u32::MAX, ApiError::throttled()));
        scale(world, &group, 100).await;
        world.run_for(seconds(20)).await;
        scale(world, &group, 2).await;
        world.run_for(seconds(20)).await;
        world.control(|ec2| ec2.fail_next("CreateFleet", 0, ApiError::throttled()));
        world.settle().await;
        assert_eq!(launches(world), 2);
    });
}

#[test]
fn equal_distribution_keeps_zones_within_one_growing_and_shrinking() {
    quickly(async |world| {
        let strategy = json!({"Orientation": "equalAzDistribution", "SpotPercentage": 70});
        let group = create(world, 7, json!({"Strategy": strategy})).await;
        let mut grown = 7;
        for (from, to) in [7_u32, 11, 12, 5, 2, 10, 9].into_iter().tuple_windows() {
            scale(world, &group, to).await;
            world.settle().await;
            let (least, most) = by_zone(world).into_iter().minmax().into_option().unwrap();
            assert!(most - least <= 1, "{from} to {to}: {:?}", by_zone(world));
            assert_eq!(mix(world), (to as usize * 7 / 10, (to as usize * 3).div_ceil(10)));
            grown += to.saturating_sub(from) as usize;
        }
        assert_eq!(launches(world), grown, "no member was moved to make up for a bad choice");
    });
}

#[test]
fn equal_distribution_does_without_an_empty_zone_and_evens_out_when_it_returns() {
    quickly(async |world| {
        let zone = Pools::zone("us-east-1c");
        set_capacity(world, Market::Spot, zone, Some(0));
        let strategy = json!({"Orientation": "equal-distribution", "FallbackToOnDemand": false});
        create_tier(world, 6, json!({"Strategy": strategy})).await;
        assert_eq!(by_zone(world), [3, 3, 0]);

        set_capacity(world, Market::Spot, zone, None);
        let seen = watch(world, world.run_until("the zones are even", || by_zone(world) == [2, 2, 2])).await;
        assert_eq!((seen.fewest_healthy, launches(world)), (6, 8));
        world.assert_silent().await;
    });
}

#[test]
fn scale_in_takes_the_doomed_the_failing_the_outdated_and_spare_on_demand_in_that_order() {
    quickly(async |world| {
        let patient = json!({
            "Roll": {"Enabled": false},
            "Strategy": {"RevertToSpot": "never", "DrainingTimeout": 0},
            "HealthCheck": {"UnhealthyDuration": 86400},
        });
        let mut group = create_tier(world, 1, patient).await;
        world.update(&mut group, new_image()).await;
        set_spot(world, Some(0));
        world.update(&mut group, json!({"Capacity": {"Target": 2}})).await;
        set_spot(world, None);
        world.run_for(minutes(2)).await;
        world.update(&mut group, json!({"Capacity": {"Target": 5}})).await;
        let [outdated, on_demand, failing, doomed, sound] = ids(world).try_into().unwrap();
        assert_eq!(mix(world), (4, 1));

        set_health(world, &failing, Health::NotServing);
        world.run_for(minutes(2)).await;
        set_spot(world, Some(0));
        set_capacity(world, Market::OnDemand, Pools::ALL, Some(0));
        world.interrupt(&doomed);
        world.run_for(seconds(5)).await;
        for (target, next) in [(4, doomed), (3, failing), (2, outdated), (1, on_demand)] {
            scale(world, &group, target).await;
            world.run_until(&format!("{next} has gone"), || !ids(world).contains(&next)).await;
            assert_eq!(ids(world).len(), target as usize);
        }
        assert_eq!(ids(world), [sound]);
    });
}

#[test]
fn a_launch_template_deleted_from_outside_is_made_again() {
    scenario(async |world| {
        create_tier(world, 2, json!({})).await;
        let template = world.ec2().launch_templates().next().unwrap().id.clone();
        world.outside("DeleteLaunchTemplate", &[("LaunchTemplateId", &template)]);
        let old = ids(world).remove(0);
        world.interrupt(&old);
        assert_eq!(watch(world, until_replaced(world, &old)).await.fewest_healthy, 2);
        assert_eq!(world.ec2().launch_templates().count(), 1);
    });
}

#[test]
fn a_group_on_the_users_launch_template_launches_with_it() {
    quickly(async |world| {
        let base = [("LaunchTemplateName", "base"), ("LaunchTemplateData.KeyName", known::KEY_PAIR)];
        world.outside("CreateLaunchTemplate", &base);
        set_spot(world, Some(2));
        create(world, 14, json!({"LaunchTemplate": {"LaunchTemplateName": "base"}})).await;
        assert_eq!(mix(world), (12, 2));
        assert!(live(world).iter().all(|it| it.options.key_name.as_deref() == Some(known::KEY_PAIR)));
    });
}
