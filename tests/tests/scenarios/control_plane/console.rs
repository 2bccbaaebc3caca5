//! The console function.

use serde_json::{Value, json};
use spotkeeper_simulator::InstanceState;
use spotkeeper_tests::{World, scenario};

use crate::request::{create, launches, properties, set_capacity, tag};

async fn apply(world: &World, name: &str, changes: Value) -> Value {
    world.console(json!({"Action": "Apply", "Kind": "SpotRequest", "Name": name, "Properties": properties(changes)})).await;
    world.settle().await;
    world.describe(name).await
}

#[test]
fn an_empty_or_unknown_event_gets_help_with_events_to_paste() {
    scenario(async |world| {
        for event in [json!({}), json!(null), json!({"key1": "value1"}), json!({"Action": "Explode"})] {
            let help = world.console(event).await.to_string();
            assert!(help.contains(r#"{"Action":"List"}"#) && help.contains("Describe"), "{help}");
        }
    });
}

#[test]
fn describe_shows_the_live_instance_by_id_or_by_name() {
    scenario(async |world| {
        let server = create(world, json!({"Name": "web"})).await;
        world.settle().await;
        let described = world.describe("web").await;
        assert_eq!(described, world.describe(&server).await);
        assert_eq!((&described["Id"], &described["Kind"]), (&json!(server.id), &json!("SpotRequest")));
        assert_eq!(described["Desired"]["InstanceType"], "m5.large");

        let root = world.ec2().root_volume(&server["InstanceId"]).unwrap().id.clone();
        assert_eq!(described["Instances"][0]["InstanceId"], server["InstanceId"]);
        assert!(described["Instances"][0]["BlockDevices"].to_string().contains(&root));
    });
}

#[test]
fn user_data_shows_in_neither_describe_nor_history() {
    scenario(async |world| {
        let server = create(world, json!({"UserData": "c2VjcmV0IHBhc3N3b3Jk"})).await;
        let shown = json!([world.describe(&server).await, world.history(&server).await]).to_string();
        assert!(!shown.contains("c2VjcmV0IHBhc3N3b3Jk"), "{shown}");
    });
}

#[test]
fn a_name_that_is_unknown_or_shared_is_refused() {
    scenario(async |world| {
        let twins =
            [create(world, json!({"Name": "twin"})).await, create(world, json!({"Name": "twin"})).await];
        let describe =
            async |id| world.try_console(json!({"Action": "Describe", "Id": id})).await.unwrap_err();
        assert!(describe("nobody").await.contains("nobody"));
        let message = describe("twin").await;
        assert!(twins.iter().all(|twin| message.contains(&twin.id)), "{message}");
    });
}

#[test]
fn list_and_history_page_without_gaps_or_repeats() {
    scenario(async |world| {
        for name in ["a", "b", "c"] {
            apply(world, name, json!({})).await;
        }
        for (mut event, list) in
            [(json!({"Action": "List"}), "Resources"), (json!({"Action": "History", "Id": "a"}), "Entries")]
        {
            let whole = world.console(event.clone()).await[list].take();
            let mut paged = Vec::new();
            event["Limit"] = json!(2);
            loop {
                let mut page = world.console(event.clone()).await;
                assert!(page[list].as_array().unwrap().len() <= 2);
                paged.append(page[list].as_array_mut().unwrap());
                event["NextToken"] = page["NextToken"].take();
                if event["NextToken"].is_null() {
                    break;
                }
            }
            assert!(paged.len() > 2);
            assert_eq!(json!(paged), whole);
        }
    });
}

#[test]
fn apply_creates_updates_and_replaces_and_delete_leaves_nothing() {
    scenario(async |world| {
        let instance_of =
            |described: Value| described["Attributes"]["InstanceId"].as_str().unwrap().to_owned();
        let first = instance_of(apply(world, "box", json!({})).await);
        assert_eq!(instance_of(apply(world, "box", json!({"Tags": {"team": "a"}})).await), first);
        assert_eq!((tag(world, &first, "team").unwrap(), launches(world)), ("a".into(), 1));

        let second = instance_of(apply(world, "box", json!({"InstanceType": "m6i.large"})).await);
        assert_eq!(world.instance(&second).instance_type, "m6i.large");
        assert_eq!(world.instance(&first).state, InstanceState::Terminated);

        let deleted = world.act("Delete", "box").await;
        world.settle().await;
        assert_eq!(world.describe(deleted["Id"].as_str().unwrap()).await["State"], "deleted");
        world.assert_account_is_empty();
    });
}

#[test]
fn two_applies_of_one_name_at_once_make_one_resource() {
    scenario(async |world| {
        tokio::join!(apply(world, "box", json!({})), apply(world, "box", json!({})));
        assert_eq!((launches(world), world.list().await.len()), (1, 1));
    });
}

#[test]
fn apply_refuses_bad_properties_and_reports_a_launch_that_cannot_work() {
    scenario(async |world| {
        let event =
            json!({"Action": "Apply", "Kind": "SpotRequest", "Name": "box", "Properties": {"Tgas": {}}});
        assert!(world.try_console(event).await.unwrap_err().contains("Tgas"));
        assert!(world.list().await.is_empty());

        let keyless = properties(json!({"KeyName": "no-such-key"}));
        world
            .console(json!({"Action": "Apply", "Kind": "SpotRequest", "Name": "box", "Properties": keyless}))
            .await;
        world.run_for(spotkeeper_tests::seconds(10)).await;
        let described = world.describe("box").await;
        assert!(described["Failure"].to_string().contains("no-such-key"), "{described}");
    });
}

#[test]
fn a_resource_that_a_stack_owns_is_refused_naming_the_stack() {
    scenario(async |world| {
        let server = create(world, json!({"Name": "web"})).await;
        for event in [
            json!({"Action": "Delete", "Id": server.id}),
            json!({"Action": "Apply", "Kind": "SpotRequest", "Name": "web", "Properties": properties(json!({}))}),
        ] {
            let message = world.try_console(event).await.unwrap_err();
            assert!(message.contains("app"), "{message}");
        }
        assert_eq!(world.running(&server).len(), 1);
    });
}

#[test]
fn actions_for_other_kinds_are_refused() {
    scenario(async |world| {
        let server = create(world, json!({})).await;
        for action in ["Pause", "Resume", "Recycle", "Roll"] {
            let message = world.try_console(json!({"Action": action, "Id": server.id})).await.unwrap_err();
            assert!(message.contains("SpotRequest"), "{message}");
        }
    });
}

#[test]
fn plan_tells_a_change_in_place_from_a_replacement_and_changes_nothing() {
    scenario(async |world| {
        let server = create(world, json!({})).await;
        world.settle().await;
        let since = world.now();
        let effect = async |changes| world.plan(&server, changes).await["Effect"].take();
        assert_eq!(effect(json!({"Tags": {"team": "a"}})).await, "in-place");
        assert_eq!(effect(json!({"InstanceType": "m6i.large"})).await, "replacement");
        assert_eq!(effect(json!({"ImportFrom": "sir-00000000"})).await, "replacement");
        assert!(world.calls_where(|call| call.time >= since && !call.is_read()).is_empty());
    });
}

#[test]
fn reconcile_retries_a_held_launch_at_once() {
    scenario(async |world| {
        set_capacity(world, Some(0));
        let server = create(world, json!({"WaitForFulfillment": false})).await;
        world.run_for(spotkeeper_tests::minutes(20)).await;
        set_capacity(world, None);
        world.act("Reconcile", &server).await;
        world.run_until_within(spotkeeper_tests::seconds(3), "it launches", || launches(world) == 1).await;
    });
}

#[test]
fn a_storm_of_wake_ups_is_coalesced() {
    scenario(async |world| {
        let server = create(world, json!({})).await;
        world.settle().await;
        let before = world.executions().len();
        futures::future::join_all((0..5).map(|_| world.act("Reconcile", &server))).await;
        world.settle().await;
        assert!((1..=2).contains(&(world.executions().len() - before)));
    });
}
