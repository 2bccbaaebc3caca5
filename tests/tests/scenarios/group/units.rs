//! Members of different sizes, where one must be replaced by several.

use itertools::Itertools;
use serde_json::json;
use spotkeeper_simulator::{Market, Pools, known};
use spotkeeper_tests::{Kind, minutes};

use super::*;

fn in_vcpus(types: &[&str], changes: Value) -> Value {
    merged(json!({"InstanceTypes": types, "Capacity": {"Unit": "vcpu"}}), changes)
}

/// Eight vCPUs, on one On-Demand member for want of Spot.
async fn fallen_back(world: &World) -> Resource {
    set_spot(world, Some(0));
    create(world, 8, in_vcpus(&["c5.large"], json!({"OnDemandInstanceType": "c5.2xlarge"}))).await
}

#[test]
fn the_small_members_that_replace_a_large_one_are_spread() {
    quickly(async |world| {
        fallen_back(world).await;
        set_spot(world, None);
        world.run_until("all are Spot", || mix(world) == (4, 0)).await;
        assert_eq!((by_zone(world).into_iter().max(), launches(world)), (Some(2), 5));
    });
}

#[test]
fn a_replacement_that_comes_in_parts_keeps_each_part() {
    quickly(async |world| {
        fallen_back(world).await;
        set_capacity(world, Market::Spot, Pools::zone(known::ZONES[0]), Some(1));
        world.run_for(minutes(15)).await;
        assert_eq!((mix(world), launches(world)), ((1, 1), 2));
        set_spot(world, None);
        world.run_until("all are Spot", || mix(world) == (4, 0)).await;
        assert_eq!(launches(world), 5);
    });
}

#[test]
fn a_group_whose_open_types_exceed_max_on_demand_waits_and_tries_again() {
    quickly(async |world| {
        let group =
            create(world, 0, in_vcpus(&["m5.large", "m5.2xlarge"], json!({"Strategy": {"MaxOnDemand": 4}})))
                .await;
        set_spot(world, Some(0));
        set_capacity(world, Market::OnDemand, Pools::of_type("m5.large"), Some(0));
        scale(world, &group, 8).await;
        world.run_for(minutes(3)).await;
        let described = world.describe(&group).await;
        assert!(
            described["Settled"] == false && described["Reason"].to_string().contains("MaxOnDemand is 4"),
            "{described}"
        );
        set_spot(world, None);
        world.run_until_within(minutes(2), "Spot is launched", || mix(world).0 > 0).await;
    });
}

#[test]
fn a_raised_share_takes_only_its_own_units_on_demand() {
    quickly(async |world| {
        let mut group = create(world, 8, in_vcpus(&["m5.2xlarge"], json!({}))).await;
        let raised = json!({"InstanceTypes": ["m5.2xlarge", "m5.large"], "Strategy": {"OnDemandCount": 2}});
        world.update(&mut group, raised).await;
        world.run_for(minutes(10)).await;
        let on_demand = world.ec2().instances().filter(|it| it.market() == Market::OnDemand).count();
        assert_eq!((on_demand, mix(world)), (1, (3, 1)));
    });
}

#[test]
fn a_new_unit_counts_the_members_of_types_that_the_same_update_removes() {
    quickly(async |world| {
        let mut group = create(world, 1, json!({})).await;
        scale(world, &group, 3).await;
        world.settle().await;
        world.update(&mut group, in_vcpus(&["c5.large"], json!({}))).await;
        assert_eq!(
            (&group["Target"], live(world).iter().map(|it| &it.instance_type[..]).counts()["c5.large"]),
            (&"6".to_owned(), 3)
        );
    });
}

#[test]
fn capacity_that_the_types_cannot_make_up_is_refused() {
    quickly(async |world| {
        let no_room = json!({"InstanceTypes": ["m5.large"], "Strategy": {"MaxPoolShare": 25, "FallbackToOnDemand": false}});
        for (changes, words) in [
            (
                in_vcpus(&["m5.4xlarge"], json!({"Capacity": {"Maximum": 8}})),
                ["Capacity.Maximum", "m5.4xlarge, of 16 vCPUs"],
            ),
            (no_room, ["Strategy.MaxPoolShare", "room for 3 of the target of 4"]),
        ] {
            let failed = world.try_create(Kind::SpotGroup, properties(4, changes)).await;
            failed.expect_err("it is refused").assert_mentions(&words);
        }
    });
}
