//! A resource that its stack has retained goes on being kept, and an operator or another stack can take it.

use serde_json::{Value, json};
use spotkeeper_simulator::{InstanceState, known};
use spotkeeper_tests::{ALLOW, Kind, Resource, World, days, merged, minutes, scenario, seconds, sweep};

use super::{group_of, properties_of};
use crate::request::{create, launches, tag};

const KINDS: [Kind; 4] = [Kind::SpotRequest, Kind::StatefulNode, Kind::SpotGroup, Kind::VolumeAttachment];

async fn created(world: &World, kind: Kind) -> Resource {
    if kind != Kind::VolumeAttachment {
        return world.create(kind, properties_of(kind)).await;
    }
    let target = create(world, json!({})).await;
    let volume = world.control(|ec2| ec2.add_volume(known::ZONES[0], 10, &[ALLOW])).expect("the zone exists");
    world.create(kind, json!({"VolumeId": volume, "Device": "/dev/sdf", "Target": target.id})).await
}

async fn retained(world: &World, kind: Kind) -> Resource {
    let resource = created(world, kind).await;
    world.retain(&resource);
    world.settle().await;
    resource
}

fn taking_over(resource: &Resource) -> Value {
    resource.with(json!({"ImportFrom": resource.id}))
}

async fn delete(world: &World, resource: &Resource, keep: bool) -> Result<Value, String> {
    world.try_console(json!({"Action": "Delete", "Id": resource.id, "Keep": keep})).await
}

#[test]
fn it_is_still_replaced_and_shows_no_stack() {
    scenario(async |world| {
        let server = retained(world, Kind::SpotRequest).await;
        assert_eq!(world.describe(&server).await["Stack"], Value::Null);
        world.interrupt(&server["InstanceId"]);
        world.successor(&server, &server["InstanceId"]).await;
    });
}

#[test]
fn an_operator_can_delete_it_once_the_stack_has_let_go_and_no_sooner() {
    let retentions: [fn(&World, &Resource); 2] = [World::retain, World::retain_in_update];
    for (kind, retain) in itertools::iproduct!(KINDS, retentions) {
        scenario(async |world| {
            let resource = created(world, kind).await;
            assert!(delete(world, &resource, false).await.unwrap_err().contains("belongs to the stack app"));
            retain(world, &resource);
            delete(world, &resource, false).await.unwrap();
            world.settle().await;
            assert_eq!(world.describe(&resource).await["State"], "deleted");
            assert!(world.running(&resource).is_empty());
        });
    }
}

#[test]
fn what_an_update_has_replaced_is_the_stacks_until_the_update_completes() {
    scenario(async |world| {
        let mut old = create(world, json!({})).await;
        let new = world.attempt_update(&mut old, json!({"InstanceType": "m6i.large"})).await.unwrap();
        delete(world, &old, false).await.unwrap_err();
        world.retain_in_update(&old);
        delete(world, &new, false).await.unwrap_err();
        delete(world, &old, false).await.unwrap();
    });
}

#[test]
fn an_operator_can_change_it_long_after_cloudformation_has_forgotten_the_stack() {
    scenario(async |world| {
        let server = retained(world, Kind::SpotRequest).await;
        world.fast_forward(days(91)).await;
        let properties = server.with(json!({"Tags": {"a": "1"}}));
        let apply =
            json!({"Action": "Apply", "Kind": "SpotRequest", "Name": "app-Server", "Properties": properties});
        assert_eq!(world.console(apply).await["Id"], server.id);
        world.settle().await;
        assert_eq!(tag(world, &server["InstanceId"], "a").unwrap(), "1");
    });
}

#[test]
fn delete_with_keep_leaves_everything_running_and_unmanaged() {
    for kind in KINDS {
        scenario(async |world| {
            let resource = retained(world, kind).await;
            let attached = || world.ec2().instances().map(|it| it.volume_ids.clone()).collect::<Vec<_>>();
            let before = attached();
            delete(world, &resource, true).await.unwrap();
            world.run_for(minutes(10)).await;
            assert_eq!(world.describe(&resource).await["State"], "deleted");
            assert!(world.ec2().instances().all(|instance| instance.state == InstanceState::Running));
            assert_eq!((attached(), world.instances(&resource).len()), (before, 0));
            assert_eq!(world.ec2().launch_templates().count(), 0);
        });
    }
}

#[test]
fn another_stack_takes_it_over_with_no_change_and_then_owns_it() {
    for kind in KINDS {
        scenario(async |world| {
            let old = retained(world, kind).await;
            let since = world.now();
            let mut new = world.create(kind, taking_over(&old)).await;
            assert_eq!((&new.id, &new.attributes), (&old.id, &old.attributes));
            world.update(&mut new, json!({"ImportFrom": null})).await;
            world.run_for(minutes(2)).await;
            assert_eq!(world.changes_since(since).len(), 0);

            delete(world, &new, false).await.unwrap_err();
            world.delete(&new).await;
            assert_eq!(world.describe(&new).await["State"], "deleted");
        });
    }
}

#[test]
fn a_stack_takes_over_what_an_operator_applied() {
    scenario(async |world| {
        let apply = json!({"Action": "Apply", "Kind": "SpotGroup", "Name": "web", "Properties": group_of(2)});
        let id = world.console(apply).await["Id"].clone();
        world.settle().await;
        let group = world
            .create(Kind::SpotGroup, merged(group_of(2), json!({"ImportFrom": id, "Name": "shop"})))
            .await;
        assert_eq!(world.describe(&group).await["Name"], "shop");
        assert_eq!((world.running(&group).len(), launches(world)), (2, 2));
    });
}

#[test]
fn a_takeover_is_refused_by_name_while_a_stack_has_it_or_the_properties_differ() {
    scenario(async |world| {
        let server = create(world, json!({})).await;
        let refusal = async |properties| world.try_create(Kind::SpotRequest, properties).await.unwrap_err();
        refusal(taking_over(&server)).await.assert_mentions(&["ImportFrom", "belongs to the stack app"]);
        world.retain(&server);
        let other_type = merged(taking_over(&server), json!({"InstanceType": "m6i.large"}));
        refusal(other_type).await.assert_mentions(&["ImportFrom", "InstanceType"]);
        let unknown = format!("req-{}", "0".repeat(20));
        refusal(server.with(json!({"ImportFrom": unknown})))
            .await
            .assert_mentions(&["no resource", &unknown]);
        let wrong_kind = merged(group_of(1), json!({"ImportFrom": server.id}));
        world.try_create(Kind::SpotGroup, wrong_kind).await.unwrap_err().assert_mentions(&["grp-"]);
        assert_eq!((world.running(&server).len(), launches(world)), (1, 1));
    });
}

#[test]
fn a_takeover_that_is_rolled_back_or_cancelled_leaves_it_as_it_was() {
    scenario(async |world| {
        let node = retained(world, Kind::StatefulNode).await;
        let since = world.now();
        let taken = world.create_unfinished(node.kind, taking_over(&node)).await;
        world.run_for(minutes(5)).await;
        world.roll_back_create(&taken).await;

        world.cancelled_create(&Resource::declare(node.kind, taking_over(&node)), seconds(30), true).await;
        world.run_for(minutes(2)).await;

        let nested = Resource::declare(node.kind, taking_over(&node));
        let root = world.nest(&nested);
        let nested = world.try_create_declared(nested).await.unwrap();
        world.run_for(minutes(5)).await;
        world.set_stack_status(&root, "ROLLBACK_IN_PROGRESS");
        world.delete(&nested).await;

        world.settle().await;
        assert_eq!(world.describe(&node).await["Stack"], Value::Null);
        assert_eq!((world.running(&node).len(), world.changes_since(since).len()), (1, 0));
    });
}

#[test]
fn a_takeover_whose_stack_is_deleted_before_it_completes_leaves_it_as_it_was() {
    scenario(async |world| {
        let server = retained(world, Kind::SpotRequest).await;
        let since = world.now();
        world.abandon_create(&world.create_unfinished(server.kind, taking_over(&server)).await).await;

        let nested = Resource::declare(server.kind, taking_over(&server));
        let root = world.nest(&nested);
        let nested = world.try_create_declared(nested).await.unwrap();
        world.run_for(minutes(5)).await;
        world.set_stack_status(&root, "DELETE_IN_PROGRESS");
        world.abandon_create(&nested).await;

        world.settle().await;
        assert_eq!(world.describe(&server).await["Stack"], Value::Null);
        assert_eq!((world.running(&server).len(), world.changes_since(since).len()), (1, 0));
    });
}

#[test]
fn a_takeover_survives_every_fault() {
    sweep(async |world| {
        let old = retained(world, Kind::SpotRequest).await;
        let new = world.create(old.kind, taking_over(&old)).await;
        assert_eq!(world.running(&new).len(), 1);
        world.delete(&new).await;
        world.assert_account_is_empty();
    });
}
