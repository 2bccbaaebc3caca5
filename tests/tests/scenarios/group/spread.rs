//! How much of a group one pool or one zone may take with it.

use itertools::Itertools;
use serde_json::json;
use spotkeeper_simulator::{Market, Pools, known};
use spotkeeper_tests::{hours, minutes, scenario, seconds};

use super::*;

fn most_in_a_pool(world: &World) -> usize {
    let spot = live(world).into_iter().filter(|it| it.market() == Market::Spot);
    spot.counts_by(|it| (it.zone, it.instance_type)).into_values().max().unwrap_or(0)
}

fn most_in_a_zone(world: &World) -> usize {
    by_zone(world).into_iter().max().unwrap_or(0)
}

#[test]
fn no_zone_or_pool_has_over_half_of_a_group_whatever_its_markets_and_orientation() {
    for (target, strategy) in [
        (2, json!({})),
        (3, json!({"Orientation": "cost"})),
        (2, json!({"OnDemandCount": 1})),
        (4, json!({"SpotPercentage": 0})),
        (9, json!({"Orientation": "availability"})),
    ] {
        quickly(async |world| {
            create(world, target, json!({"Strategy": strategy})).await;
            assert!(most_in_a_zone(world) <= target.div_ceil(2) as usize, "{strategy}: {:?}", by_zone(world));
            world.assert_silent().await;
            assert_eq!(launches(world), target as usize, "{strategy}");
        });
    }
    quickly(async |world| {
        create(world, 4, json!({"SubnetIds": [known::SUBNET_A]})).await;
        assert_eq!(most_in_a_pool(world), 2);
    });
}

#[test]
fn a_group_that_had_only_one_zone_moves_back_new_before_old_and_then_rests() {
    quickly(async |world| {
        set_spot(world, Some(0));
        set_capacity(world, Market::Spot, Pools::zone(known::ZONES[0]), None);
        let group = create_tier(world, 6, json!({})).await;
        assert_eq!((by_zone(world), mix(world)), ([6, 0, 0], (6, 0)));
        world.run_for(minutes(30)).await;
        assert!(world.calls_to("CreateFleet").len() < 25, "the closed zones are asked only now and then");

        set_spot(world, None);
        let before = launches(world);
        let seen = watch(
            world,
            world.run_until("half have left", || live(world).len() == 6 && most_in_a_zone(world) == 3),
        )
        .await;
        assert_eq!(seen.fewest_healthy, 6);
        world.fast_forward(hours(12)).await;
        world.assert_silent().await;
        assert_eq!(launches(world), before + 3);
        world.assert_history_mentions(&group, &["the loss of a pool would otherwise take too much"]).await;
    });
}

#[test]
fn a_lower_price_alone_moves_nobody() {
    quickly(async |world| {
        create(world, 4, json!({})).await;
        world.control(|ec2| ec2.set_spot_price(Pools::zone(known::ZONES[2]), 0.002)).unwrap();
        world.fast_forward(hours(2)).await;
        world.assert_silent().await;
        assert_eq!(launches(world), 4);
    });
}

#[test]
fn max_pool_share_sends_the_rest_on_demand_and_100_allows_one_pool() {
    quickly(async |world| {
        let one_zone = json!({"SubnetIds": [known::SUBNET_A], "Strategy": {"MaxPoolShare": 40}});
        let mut group = create_tier(world, 10, one_zone).await;
        assert_eq!((mix(world), most_in_a_pool(world)), ((8, 2), 4));

        let lowered = async {
            world.update(&mut group, json!({"Strategy": {"MaxPoolShare": 30}})).await;
            world.run_until("the pools are within their share", || mix(world) == (6, 4)).await;
        };
        assert_eq!(watch(world, lowered).await.fewest_healthy, 10);
        world.update(&mut group, json!({"Strategy": {"MaxPoolShare": null}})).await;
        world.run_until("all are Spot", || mix(world) == (10, 0)).await;
    });
    quickly(async |world| {
        world.control(|ec2| ec2.set_spot_price(Pools::one(known::ZONES[1], "m5.large"), 0.01)).unwrap();
        create(world, 4, json!({"Strategy": {"MaxPoolShare": 100, "Orientation": "cost"}})).await;
        assert_eq!(most_in_a_pool(world), 4);
    });
}

#[test]
fn max_on_demand_leaves_the_rest_short_and_says_so() {
    quickly(async |world| {
        let group = create(world, 1, json!({"Strategy": {"OnDemandCount": 1, "MaxOnDemand": 2}})).await;
        set_spot(world, Some(0));
        scale(world, &group, 6).await;
        world.run_for(minutes(5)).await;
        assert_eq!(mix(world), (0, 3));
        let reason = world.describe(&group).await["Reason"].to_string();
        assert!(reason.contains("MaxOnDemand is 2, so the group stays 3 short"), "{reason}");

        set_spot(world, None);
        world.run_until("Spot fills the rest", || mix(world) == (5, 1)).await;
    });
}

/// Members that take ten minutes to serve, in a group for which that matters most.
async fn slow_group(world: &World, maximum: u32) -> Resource {
    world.control(|ec2| ec2.delays_mut().boot = minutes(10));
    let changes = json!({
        "Capacity": {"Maximum": maximum},
        "Strategy": {"Orientation": "availability", "FallbackToOnDemand": false},
        "HealthCheck": {"GracePeriod": 1200},
    });
    create_tier(world, 6, changes).await
}

#[test]
fn spares_cover_a_loss_show_their_cost_and_go_once_the_pools_have_been_calm() {
    scenario(async |world| {
        let group = slow_group(world, 20).await;
        world.run_until("it has spares", || healthy(world) > 6).await;
        world.settle().await;
        let described = world.describe(&group).await;
        assert_eq!(described["Spares"], healthy(world) - 6);
        let reason = described["Reason"].to_string();
        assert!(
            reason.contains("6 of 6 members are healthy") && reason.contains("as spares, for $0."),
            "{reason}"
        );

        let lost = ids(world).remove(0);
        world.interrupt(&lost);
        assert!(watch(world, world.run_for(minutes(15))).await.fewest_healthy >= 6);

        world.fast_forward(hours(72)).await;
        assert_eq!(live(world).len(), 6);
        let spare_cost = async || world.act("Savings", &group).await["Total"]["SpareCost"].as_f64().unwrap();
        let spent = spare_cost().await;
        let spare_hours = world.act("Savings", &group).await["Total"]["SpotHours"].as_f64().unwrap()
            - 6.0 * spotkeeper_tests::between(spotkeeper_tests::start_time(), world.now()).as_secs_f64()
                / 3600.0;
        assert!((0.03..0.04).contains(&(spent / spare_hours)), "${spent} for {spare_hours} hours");
        world.run_for(seconds(600)).await;
        assert_eq!(spare_cost().await, spent);
    });
}

#[test]
fn spares_stay_within_the_maximum() {
    scenario(async |world| {
        slow_group(world, 6).await;
        world.run_for(hours(1)).await;
        world.assert_silent().await;
        assert_eq!(live(world).len(), 6);
    });
}

#[test]
fn a_protected_member_outlasts_scale_in_and_a_return_to_spot_but_not_a_failure() {
    quickly(async |world| {
        set_spot(world, Some(0));
        let group = create_tier(world, 3, impatient()).await;
        let kept = ids(world).remove(2);
        let protect = |id: &str| json!({"Action": "Protect", "Id": group.id, "InstanceId": id});
        assert_eq!(world.console(protect(&kept)).await["Protected"], json!([kept]));
        let refusal = world.try_console(protect("i-0123456789abcdef0")).await.unwrap_err();
        assert!(refusal.contains("has no member i-0123456789abcdef0"), "{refusal}");

        set_spot(world, None);
        world.run_until("the others are Spot", || mix(world) == (2, 1)).await;
        scale(world, &group, 0).await;
        world.assert_silent().await;
        assert_eq!(ids(world), std::slice::from_ref(&kept));
        assert!(
            world.describe(&group).await["Reason"].to_string().contains("above its target for the protected")
        );
        world.console(merged(protect(&kept), json!({"Off": true}))).await;
        until_replaced(world, &kept).await;

        scale(world, &group, 1).await;
        world.run_for(minutes(20)).await;
        let failing = ids(world).remove(0);
        world.console(protect(&failing)).await;
        set_health(world, &failing, Health::NotServing);
        until_replaced(world, &failing).await;
        assert!(world.describe(&group).await["Protected"].is_null());
    });
}

#[test]
fn a_lowered_pool_share_falls_back_where_that_is_allowed_and_is_reported_where_not() {
    for (falls_back, expected) in [(true, (3, 1)), (false, (4, 0))] {
        quickly(async |world| {
            let strategy = json!({"FallbackAfter": 5, "FallbackToOnDemand": falls_back});
            let mut group =
                create(world, 3, json!({"InstanceTypes": ["m5.large"], "Strategy": strategy})).await;
            scale(world, &group, 4).await;
            world.settle().await;
            world.update(&mut group, json!({"Strategy": {"MaxPoolShare": 25}})).await;
            world.run_for(minutes(5)).await;
            let is_reported =
                world.describe(&group).await["Reason"].to_string().contains("than MaxPoolShare allows");
            assert_eq!((mix(world), is_reported), (expected, !falls_back));
        });
    }
}

#[test]
fn a_roll_leaves_a_protected_member_until_its_protection_ends() {
    quickly(async |world| {
        let mut group = create(world, 2, json!({})).await;
        let kept = ids(world).remove(0);
        let protect = json!({"Action": "Protect", "Id": group.id, "InstanceId": kept});
        world.console(protect.clone()).await;
        world.update(&mut group, new_image()).await;
        let reason = world.describe(&group).await["Reason"].to_string();
        assert!(
            reason.contains(&format!("keeps {kept} on earlier settings")) && launches(world) == 3,
            "{reason}"
        );
        world.console(merged(protect, json!({"Off": true}))).await;
        until_replaced(world, &kept).await;
    });
}
