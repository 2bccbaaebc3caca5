//! An update or a rollback that cannot be met says so.

use itertools::Itertools;
use serde_json::json;
use spotkeeper_simulator::{Market, Pools};
use spotkeeper_tests::{Fault, Kind, Resource, Service, World, merged, minutes, scenario, seconds};

use super::properties_of;

fn set_capacity(world: &World, count: Option<u32>) {
    for market in [Market::Spot, Market::OnDemand] {
        world.control(|ec2| ec2.set_capacity(market, Pools::ALL, count)).expect("the pools exist");
    }
}

async fn create(world: &World, kind: Kind) -> Resource {
    world.create(kind, merged(properties_of(kind), json!({"ServiceTimeout": 900}))).await
}

async fn lose_every_instance(world: &World, resource: &Resource) {
    set_capacity(world, Some(0));
    world.running(resource).iter().for_each(|instance| world.interrupt(&instance.id));
    world.run_for(minutes(4)).await;
}

#[test]
fn an_ordinary_update_back_to_the_previous_properties_fails_when_it_cannot_be_met() {
    for kind in [Kind::StatefulNode, Kind::SpotGroup] {
        scenario(async |world| {
            let mut resource = create(world, kind).await;
            world.update(&mut resource, json!({"Tags": {"a": "1"}})).await;
            lose_every_instance(world, &resource).await;
            // It was down before this update, so the rollback leaves it no worse off, and succeeds.
            let failed = world.try_update(&mut resource, json!({"Tags": null})).await.unwrap_err();
            failed.assert_mentions(&["capacity"]);
            world.assert_history_mentions(&resource, &["still not met, as before the update"]).await;
        });
    }
}

#[test]
fn a_rollback_that_leaves_it_worse_off_fails_and_can_be_continued_once_it_is_met() {
    for kind in [Kind::StatefulNode, Kind::SpotGroup] {
        scenario(async |world| {
            let mut resource = create(world, kind).await;
            let updated = world.attempt_update(&mut resource, json!({"Tags": {"a": "1"}})).await.unwrap();
            lose_every_instance(world, &resource).await;
            let failed = world.roll_back(&mut resource, &updated).await.unwrap_err();
            failed.assert_mentions(&["capacity", "continue-update-rollback"]);
            world.continue_update_rollback(&mut resource).await.unwrap_err();

            set_capacity(world, None);
            world.settle().await;
            assert!(!world.running(&resource).is_empty());
            world.continue_update_rollback(&mut resource).await.unwrap();
        });
    }
}

async fn capacity_returns(world: &World) {
    world.run_for(minutes(3)).await;
    set_capacity(world, None);
}

/// A resource that was down, and the update that gave it instances of another type. Capacity then runs out again.
async fn updated_while_down(world: &World, kind: Kind) -> (Resource, Resource) {
    let mut resource = create(world, kind).await;
    lose_every_instance(world, &resource).await;
    let update = world.attempt_update(&mut resource, json!({"InstanceTypes": ["m6i.large"]}));
    let updated = futures::join!(update, capacity_returns(world)).0.expect("the update succeeds");
    set_capacity(world, Some(0));
    (resource, updated)
}

#[test]
fn a_rollback_that_waits_in_vain_succeeds_before_the_sweep_could_fail_it() {
    for kind in [Kind::StatefulNode, Kind::SpotGroup] {
        scenario(async |world| {
            let (mut resource, updated) = updated_while_down(world, kind).await;
            let began = world.now();
            let no_pass_can_read_at_the_deadline = async {
                world.run_for(seconds(770)).await;
                world.inject_always(Fault::Throttle, |call| call.service == Service::Ec2);
                world.run_for(minutes(2)).await;
                world.heal();
            };
            let rollback = async {
                world.roll_back(&mut resource, &updated).await.unwrap();
                assert!(world.now() > began + minutes(11));
            };
            futures::join!(rollback, no_pass_can_read_at_the_deadline);
            world.assert_history_mentions(&resource, &["still not met, as before the update"]).await;
        });
    }
}

#[test]
fn a_rollback_waits_for_capacity_while_an_instance_of_the_update_serves() {
    for kind in [Kind::StatefulNode, Kind::SpotGroup] {
        scenario(async |world| {
            let (mut resource, updated) = updated_while_down(world, kind).await;
            let rollback = async {
                world.roll_back(&mut resource, &updated).await.unwrap();
                world.running(&updated).into_iter().map(|it| it.instance_type).dedup().collect_vec()
            };
            assert_eq!(futures::join!(rollback, capacity_returns(world)).0, ["m5.large"]);
        });
    }
}

#[test]
fn the_rollback_of_a_refused_update_succeeds_at_once_whatever_has_happened_since() {
    scenario(async |world| {
        let mut node = create(world, Kind::StatefulNode).await;
        lose_every_instance(world, &node).await;
        let began = world.now();
        world.try_update(&mut node, json!({"SubnetIds": ["subnet-00000000"]})).await.unwrap_err();
        assert!(world.now() < began + minutes(1));
    });
}

#[test]
fn a_rollback_returns_to_what_last_succeeded_after_updates_that_failed_without_one() {
    scenario(async |world| {
        let mut node = create(world, Kind::StatefulNode).await;
        set_capacity(world, Some(0));
        for user_data in ["IyEvYmluL3NoCjE=", "IyEvYmluL3NoCjI="] {
            let request = node.update_request(&node.with(json!({"UserData": user_data})));
            world.send(&request);
            assert!(!world.reply_to(&request).await.succeeded());
        }
        set_capacity(world, None);
        world.continue_update_rollback(&mut node).await.unwrap();
        world.assert_history_mentions(&node, &["Back to the previous properties"]).await;
        world.settle().await;
        assert_eq!(world.running(&node).len(), 1);
    });
}
