//! A stack takes only what names it, and takes nothing for good until it has completed.

use serde_json::{Value, json};
use spotkeeper_simulator::{InstanceState, known};
use spotkeeper_tests::{ADOPT, ALLOW, Kind, Resource, World, merged, minutes, scenario, start_time};

use super::properties_of;
use crate::node::import::opted_in_server;
use crate::request::import::{opt_in, terraform_request};
use crate::request::{launches, properties, tag};

fn volume(world: &World, tags: &[(&str, &str)]) -> String {
    world.control(|ec2| ec2.add_volume(known::ZONES[0], 5, tags)).expect("the zone exists")
}

fn node_with(volume: &str) -> Value {
    merged(
        properties_of(Kind::StatefulNode),
        json!({"Volumes": [{"Device": "/dev/sdf", "VolumeId": volume}]}),
    )
}

fn in_stack(name: &str, kind: Kind, properties: Value) -> Resource {
    let declared = Resource::declare(kind, properties);
    Resource { stack_id: declared.stack_id.replace("/app/", &format!("/{name}/")), ..declared }
}

fn set_tag(world: &World, id: &str, (key, value): (&str, &str)) {
    world.outside("CreateTags", &[("ResourceId.1", id), ("Tag.1.Key", key), ("Tag.1.Value", value)]);
}

#[test]
fn what_is_only_lent_or_is_given_to_another_stack_is_not_adopted() {
    scenario(async |world| {
        let server = opted_in_server(world).await;
        let (request, instance) = terraform_request(world, "terminate").await;
        opt_in(world, [&request, &instance]);
        let import = merged(properties_of(Kind::StatefulNode), json!({"ImportFrom": server.id}));
        for (kind, properties) in [
            (Kind::StatefulNode, node_with(&volume(world, &[ALLOW]))),
            (Kind::StatefulNode, node_with(&volume(world, &[ALLOW, ADOPT]))),
            (Kind::StatefulNode, import),
            (Kind::SpotRequest, properties(json!({"ImportFrom": request}))),
        ] {
            let failed = world.try_create_declared(in_stack("other", kind, properties)).await.unwrap_err();
            failed.assert_mentions(&["spotkeeper:adopt=other"]);
        }
        assert_eq!(world.changes_since(start_time()).len(), 0);
    });
}

#[test]
fn console_names_what_no_stack_owns_and_not_a_stack_of_that_name() {
    scenario(async |world| {
        let properties = node_with(&volume(world, &[ALLOW, (ADOPT.0, "console")]));
        let stack = in_stack("console", Kind::StatefulNode, properties.clone());
        world.try_create_declared(stack.clone()).await.unwrap_err().assert_mentions(&[&stack.stack_id]);

        let apply =
            json!({"Action": "Apply", "Kind": "StatefulNode", "Name": "db", "Properties": properties});
        world.console(apply).await;
        world.settle().await;
        assert_eq!(world.describe("db").await["State"], "running");
    });
}

#[test]
fn what_the_same_stack_made_needs_no_such_tag() {
    scenario(async |world| {
        let stack = Resource::declare(Kind::StatefulNode, Value::Null);
        let own = volume(world, &[ALLOW, ("aws:cloudformation:stack-id", &stack.stack_id)]);
        let node =
            world.try_create_declared(Resource { properties: node_with(&own), ..stack }).await.unwrap();
        assert_eq!(node["VolumeIds"], own);
    });
}

#[test]
fn a_target_in_another_stack_must_name_the_attachments_stack() {
    for in_template in [true, false] {
        scenario(async |world| {
            let mut node = world.create(Kind::StatefulNode, properties_of(Kind::StatefulNode)).await;
            let properties =
                json!({"VolumeId": volume(world, &[ALLOW]), "Device": "/dev/sdg", "Target": node.id});
            let attach =
                || world.try_create_declared(in_stack("other", Kind::VolumeAttachment, properties.clone()));
            set_tag(world, &node["InstanceId"], (ADOPT.0, "another, other-2"));
            attach().await.unwrap_err().assert_mentions(&["Target", "spotkeeper:adopt=other"]);

            match in_template {
                true => world.update(&mut node, json!({"Tags": {ADOPT.0: "third other"}})).await,
                false => set_tag(world, &node["InstanceId"], (ADOPT.0, "other")),
            }
            assert_eq!(attach().await.unwrap()["InstanceId"], node["InstanceId"]);
        });
    }
}

/// An import of an instance with a persistent request, in a stack that has yet to complete.
async fn importing(world: &World, kind: Kind) -> (Resource, String, String) {
    let (request, instance) = terraform_request(world, "terminate").await;
    opt_in(world, [&request, &instance]);
    world.instance(&instance).volume_ids.iter().for_each(|id| opt_in(world, [id, id]));
    set_tag(world, &instance, ("Name", "mine"));
    let import_from = if kind == Kind::SpotRequest { &request } else { &instance };
    let changes = json!({"ImportFrom": import_from, "OnDelete": {"Instance": "delete"}});
    let resource = world.create_unfinished(kind, merged(properties_of(kind), changes)).await;
    world.run_for(minutes(5)).await;
    (resource, request, instance)
}

fn is_live(world: &World, request: &str) -> bool {
    world.ec2().spot_request(request).is_some_and(|request| request.is_live())
}

#[test]
fn an_import_that_is_rolled_back_or_abandoned_leaves_the_request_the_instance_and_its_name_as_they_were() {
    for (kind, rolls_back) in itertools::iproduct!([Kind::SpotRequest, Kind::StatefulNode], [true, false]) {
        scenario(async |world| {
            let (resource, request, instance) = importing(world, kind).await;
            match rolls_back {
                true => world.roll_back_create(&resource).await,
                false => world.abandon_create(&resource).await,
            }
            world.run_for(minutes(5)).await;
            assert_eq!(world.instance(&instance).state, InstanceState::Running);
            assert_eq!(tag(world, &instance, "Name").unwrap(), "mine");
            assert!(is_live(world, &request));

            world.interrupt(&instance);
            world.run_until("EC2 launches for the request", || launches(world) == 2).await;
        });
    }
}

#[test]
fn an_import_takes_the_request_over_once_its_stack_completes_or_its_instance_is_interrupted() {
    for (kind, completes) in itertools::iproduct!([Kind::SpotRequest, Kind::StatefulNode], [true, false]) {
        scenario(async |world| {
            let (resource, request, instance) = importing(world, kind).await;
            if completes {
                world.complete(&resource);
                world.run_until("the request is cancelled", || !is_live(world, &request)).await;
                world.settle().await;
                assert_eq!(tag(world, &instance, "Name").unwrap(), "app-Server");
            }
            world.interrupt(&instance);
            world.run_for(minutes(10)).await;
            assert_eq!((launches(world), world.running(&resource).len()), (2, 1));
        });
    }
}

#[test]
fn a_stack_that_is_deleted_right_after_it_completed_deletes_its_import_though_its_events_lag() {
    for lag in [0, 45] {
        scenario(async |world| {
            let (resource, _, instance) = importing(world, Kind::SpotRequest).await;
            world.cloudformation().lag = spotkeeper_tests::seconds(lag);
            world.complete(&resource);
            world.delete(&resource).await;
            assert_eq!(world.instance(&instance).state, InstanceState::Terminated);
        });
    }
}
