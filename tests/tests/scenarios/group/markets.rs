//! The Spot and On-Demand split, falling back, and returning.

use itertools::Itertools;
use serde_json::json;
use spotkeeper_simulator::{Market, Pools};
use spotkeeper_tests::{Kind, between, hours, minutes, scenario, seconds, start_time};

use super::*;

#[test]
fn each_orientation_picks_its_allocation_strategy() {
    quickly(async |world| {
        for (changes, allocation) in [
            (json!({}), "price-capacity-optimized"),
            (json!({"Strategy": {"Orientation": "cheapest"}}), "lowest-price"),
            (json!({"Strategy": {"Orientation": "availability"}}), "capacity-optimized"),
            (json!({"PreferredInstanceTypes": ["m6i.large"]}), "capacity-optimized-prioritized"),
        ] {
            create(world, 1, changes).await;
            let fleet = world.calls_to("CreateFleet").pop().unwrap();
            assert_eq!(fleet.parameter("SpotOptions.AllocationStrategy").unwrap(), allocation);
        }
        assert_eq!(live(world).pop().unwrap().instance_type, "m6i.large");
    });
}

#[test]
fn the_split_rounds_toward_on_demand_and_changes_without_losing_capacity() {
    quickly(async |world| {
        let declared = json!({
            "OnDemandInstanceType": "c5.large",
            "Strategy": {"SpotPercentage": 50, "RevertToSpot": "never"},
        });
        let mut group = create_tier(world, 5, declared).await;
        assert_eq!([&group["SpotCount"], &group["OnDemandCount"]], ["2", "3"]);
        for (strategy, expected) in [
            (json!({"SpotPercentage": null, "OnDemandCount": 1}), (4, 1)),
            (json!({"OnDemandCount": 9}), (0, 5)),
            (json!({"OnDemandCount": null}), (5, 0)),
        ] {
            let seen = watch(world, world.update(&mut group, json!({"Strategy": strategy}))).await;
            assert_eq!((mix(world), seen), (expected, Extremes { fewest_healthy: 5, most_live: 6 }));
        }
        let ever = world.instances(&group);
        assert!(ever.iter().all(|it| (it.instance_type == "c5.large") == (it.market() == Market::OnDemand)));
    });
}

#[test]
fn on_demand_fills_exactly_the_shortfall_and_returns_one_at_a_time_new_before_old() {
    quickly(async |world| {
        set_spot(world, Some(0));
        set_capacity(world, Market::Spot, Pools::one("us-east-1b", "m5.large"), Some(1));
        let group = create_tier(world, 4, json!({})).await;
        assert_eq!((mix(world), launches(world)), ((1, 3), 4));
        world.assert_history_mentions(&group, &["FellBack", "Spot cannot be used now"]).await;

        set_spot(world, None);
        let seen = watch(world, world.run_until("all are Spot", || mix(world) == (4, 0))).await;
        assert_eq!((seen, launches(world)), (Extremes { fewest_healthy: 4, most_live: 5 }, 7));
        world.assert_history_mentions(&group, &["Draining", "Spot is available again"]).await;
    });
}

#[test]
fn fallback_waits_for_fallback_after_and_no_longer() {
    quickly(async |world| {
        let group = create(world, 1, json!({"Strategy": {"FallbackAfter": 300}})).await;
        set_spot(world, Some(0));
        scale(world, &group, 2).await;
        world.run_for(minutes(3)).await;
        set_spot(world, None);
        world.settle().await;
        assert_eq!((mix(world), launches(world)), ((2, 0), 2));

        set_spot(world, Some(0));
        set_capacity(world, Market::Spot, Pools::one("us-east-1a", "m5.large"), Some(1));
        let since = world.now();
        scale(world, &group, 4).await;
        world.run_until("the fallback", || mix(world) == (3, 1)).await;
        assert!((minutes(5)..seconds(310)).contains(&between(since, world.now())));
    });
}

#[test]
fn without_fallback_a_create_that_gets_too_few_fails_naming_the_pools_and_leaves_nothing() {
    quickly(async |world| {
        set_spot(world, Some(0));
        set_capacity(world, Market::Spot, Pools::one("us-east-1a", "m5.large"), Some(1));
        let spot_only =
            properties(3, json!({"ServiceTimeout": 600, "Strategy": {"FallbackToOnDemand": false}}));
        let failed = world.try_create(Kind::SpotGroup, spot_only).await.expect_err("there is no capacity");
        failed.assert_mentions(&["On-Demand is not allowed", "m6i.large in us-east-1c"]);
        assert_eq!(launches(world), 1);
        world.assert_account_is_empty();
    });
}

#[test]
fn with_both_markets_empty_whichever_returns_first_is_taken() {
    for (returning, expected) in [(Market::Spot, (2, 0)), (Market::OnDemand, (0, 2))] {
        quickly(async |world| {
            let group = create(world, 0, json!({})).await;
            set_spot(world, Some(0));
            set_capacity(world, Market::OnDemand, Pools::ALL, Some(0));
            scale(world, &group, 2).await;
            world.run_for(minutes(3)).await;
            set_capacity(world, returning, Pools::ALL, None);
            world.run_until_within(minutes(2), "the launch", || mix(world) == expected).await;
        });
    }
}

#[test]
fn max_price_moves_the_group_to_on_demand_while_spot_costs_more() {
    quickly(async |world| {
        create_tier(world, 2, json!({"Strategy": {"MaxPrice": 0.05}})).await;
        let set_price = |price| world.control(|ec2| ec2.set_spot_price(Pools::ALL, price)).unwrap();
        set_price(0.06);
        let seen = watch(world, world.run_until("all are On-Demand", || mix(world) == (0, 2))).await;
        assert_eq!(seen.fewest_healthy, 2);
        set_price(0.03);
        world.run_until_within(hours(3), "all are Spot", || mix(world) == (2, 0)).await;
    });
}

#[test]
fn the_return_to_spot_can_be_turned_off_or_kept_to_a_window() {
    quickly(async |world| {
        set_spot(world, Some(0));
        let mut group = create(world, 1, json!({"Strategy": {"RevertToSpot": "never"}})).await;
        set_spot(world, None);
        world.run_for(minutes(10)).await;
        let window = json!({"RevertToSpot": "windows", "RevertWindows": ["Mon:09:20-Mon:09:50"]});
        world.update(&mut group, json!({"Strategy": window})).await;

        let spot = world.successor(&group, &ids(world)[0]).await;
        assert!((minutes(20)..minutes(22)).contains(&between(start_time(), spot.launched_at)));
    });
}

#[test]
fn an_update_does_not_wait_for_a_long_return_to_spot() {
    scenario(async |world| {
        set_spot(world, Some(0));
        let mut group = create_tier(world, 10, json!({})).await;
        set_spot(world, None);
        world.run_until("the return has begun", || mix(world).0 > 0).await;
        world.update(&mut group, json!({"Tags": {"team": "a"}})).await;
        assert!(mix(world).1 >= 8);
    });
}

#[test]
fn a_storm_of_short_lived_spot_ends_in_on_demand_for_a_while() {
    quickly(async |world| {
        let group = create(world, 2, json!({})).await;
        for _ in 0..3 {
            let spot = world.running(&group).into_iter().map(|instance| instance.id).collect_vec();
            spot.iter().for_each(|id| world.interrupt(id));
            world.run_for(minutes(3)).await;
        }
        assert_eq!(mix(world), (0, 2));
        world.run_for(minutes(20)).await;
        assert_eq!((mix(world), launches(world)), ((0, 2), 8));
        world.run_until_within(hours(9), "the hold ends", || mix(world) == (2, 0)).await;
    });
}

#[test]
fn a_raised_on_demand_share_goes_to_the_zones_that_have_some() {
    for open in known::ZONES {
        quickly(async |world| {
            let mut group =
                create(world, 3, json!({"Strategy": {"Orientation": "equal-distribution"}})).await;
            set_capacity(world, Market::OnDemand, Pools::ALL, Some(0));
            set_capacity(world, Market::OnDemand, Pools::zone(open), None);
            let strategy = json!({"Orientation": "equal-distribution", "OnDemandCount": 1});
            world.update(&mut group, json!({"Strategy": strategy})).await;
            assert_eq!((mix(world), by_zone(world)), ((2, 1), [1, 1, 1]));
        });
    }
}
