//! Members of different sizes, where one must be replaced by several.

use fastrand::Rng;
use itertools::Itertools;
use serde_json::json;
use spotkeeper_simulator::{Market, Pools, instance_type, known};
use spotkeeper_tests::{Kind, hours, minutes, play_seeds};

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

const SIZES: [&str; 4] = ["m5.large", "m6g.large", "m5.xlarge", "m5.2xlarge"];

fn random_settings(dice: &mut Rng) -> Value {
    let count = dice.usize(1..=SIZES.len());
    let (types, orientations) =
        (dice.choose_multiple(SIZES, count), ["cost", "balanced", "availability", "equal-distribution"]);
    let strategy = json!({
        "Orientation": dice.choice(orientations),
        "OnDemandCount": dice.choice([0, 0, 3, 8]),
        "MaxOnDemand": dice.choice([None, None, Some(6)]),
        "MaxPoolShare": dice.choice([None, None, Some(60)]),
        "FallbackAfter": dice.choice([0, 30]),
    });
    in_vcpus(&types, json!({"Images": {"arm64": known::IMAGE_ARM64}, "Strategy": strategy}))
}

fn restore_capacity(world: &World) {
    for market in [Market::Spot, Market::OnDemand] {
        set_capacity(world, market, Pools::ALL, None);
    }
}

async fn random_event(world: &World, group: &mut Resource, dice: &mut Rng) {
    let pools = Pools {
        zone: dice.choice(known::ZONES).filter(|_| dice.bool()),
        instance_type: dice.choice(SIZES).filter(|_| dice.bool()),
    };
    let spot = live(world).into_iter().filter(|it| it.market() == Market::Spot && it.reclaim_at.is_none());
    match dice.u8(..6) {
        0 => scale(world, group, dice.u32(..40)).await,
        1 => {
            restore_capacity(world);
            world
                .update(group, merged(random_settings(dice), json!({"Tags": {"change": dice.u32(..)}})))
                .await;
        }
        2 => set_capacity(world, Market::OnDemand, pools, dice.choice([None, Some(0)]).flatten()),
        3 => set_capacity(world, Market::Spot, pools, dice.choice([None, Some(0), Some(1)]).flatten()),
        _ => {
            set_capacity(world, Market::Spot, pools, Some(0));
            spot.filter(|it| pools.zone.is_none_or(|zone| zone == it.zone))
                .for_each(|it| world.interrupt(&it.id));
        }
    }
}

/// `MIX_SEEDS` picks other seeds.
#[test]
fn any_mix_of_sizes_and_limits_comes_to_rest_at_its_target_once_capacity_is_back() {
    play_seeds("MIX_SEEDS", 0..3, |seed| {
        quickly(async |world| {
            let dice = &mut Rng::with_seed(seed);
            let mut group = create(world, 12, random_settings(dice)).await;
            for _ in 0..6 {
                random_event(world, &mut group, dice).await;
                world.run_for(minutes(dice.u64(1..5))).await;
            }
            restore_capacity(world);
            world.run_for(minutes(30)).await;
            world.fast_forward(hours(12)).await;
            world.assert_silent().await;

            let vcpus = |it: &Instance| instance_type(&it.instance_type).expect("a known type").vcpus;
            let (all, described) = (live(world), world.describe(&group).await);
            let target: u32 =
                described["Attributes"]["Target"].as_str().and_then(|it| it.parse().ok()).expect("a number");
            let (total, largest) = (all.iter().map(vcpus).sum(), all.iter().map(vcpus).max().unwrap_or(1));
            assert!((target..target + largest).contains(&total), "{total} of {target}: {}", group.properties);
            let on_demand: u32 = all.iter().filter(|it| it.market() == Market::OnDemand).map(vcpus).sum();
            let share =
                target.min(group.properties["Strategy"]["OnDemandCount"].as_u64().unwrap_or(0) as u32);
            assert!((share..share + largest).contains(&on_demand), "{on_demand} On-Demand: {described}");
        });
    });
}
