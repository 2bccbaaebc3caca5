//! The SSM parameters that follow a resource's attributes.

use std::collections::BTreeMap;

use serde_json::json;
use spotkeeper_tests::{Call, Fault, Resource, World, between, hours, minutes, scenario, seconds};

use super::{create, each_kind, set_capacity};

fn parameters(world: &World, resource: &Resource) -> BTreeMap<String, String> {
    let (all, prefix) = (world.ssm().parameters.clone(), format!("{}/", resource["ParameterPath"]));
    all.into_iter()
        .filter_map(|(name, value)| Some((name.strip_prefix(&prefix)?.to_owned(), value)))
        .collect()
}

async fn assert_are_live(world: &World, resource: &Resource) {
    let attributes = world.describe(resource).await["Attributes"].take();
    let mut live: BTreeMap<String, String> = serde_json::from_value(attributes).expect("attributes are text");
    live.retain(|name, value| name != "ParameterPath" && !value.is_empty());
    assert_eq!(parameters(world, resource), live);
}

#[test]
fn they_follow_a_move_with_one_write_for_each_change_and_go_with_their_resource() {
    for (kind, properties) in each_kind(json!({})) {
        scenario(async |world| {
            let resource = world.create(kind, properties).await;
            assert_eq!(resource["ParameterPath"], format!("/spotkeeper/attributes/{}", resource.id));
            world.settle().await;
            assert_are_live(world, &resource).await;
            let before = parameters(world, &resource);
            assert_eq!(world.calls_to("PutParameter").len(), before.len(), "{kind}");

            let old = world.running(&resource).remove(0).id;
            world.interrupt(&old);
            world.successor(&resource, &old).await;
            world.assert_silent().await;
            assert_are_live(world, &resource).await;
            let changed =
                parameters(world, &resource).into_iter().filter(|(name, value)| before[name] != *value);
            assert_eq!(world.calls_to("PutParameter").len(), before.len() + changed.count(), "{kind}");

            world.delete(&resource).await;
            assert_eq!(parameters(world, &resource), BTreeMap::new(), "{kind}");
        });
    }
}

#[test]
fn an_attribute_that_has_lost_its_value_has_no_parameter() {
    scenario(async |world| {
        let server = create(world, json!({})).await;
        world.settle().await;
        set_capacity(world, Some(0));
        world.interrupt(&server["InstanceId"]);
        world.run_for(minutes(5)).await;
        let held = parameters(world, &server);
        assert_eq!((held.get("PublicIp"), &*held["SpotBidStatus"]), (None, "capacity-not-available"));

        let since = world.now();
        world.run_for(minutes(20)).await;
        assert!(world.calls_where(|call| call.time > since && call.writes_attributes()).is_empty());
    });
}

#[test]
fn one_failed_write_is_repeated_in_seconds_whenever_the_next_sweep_is() {
    for delay in [0, 20, 40] {
        scenario(async |world| {
            world.run_for(seconds(delay)).await;
            world.inject(Fault::Throttle, Call::writes_attributes);
            let server = create(world, json!({})).await;
            world.settle().await;
            assert_are_live(world, &server).await;
            let writes = world.calls_to("PutParameter");
            assert!(between(writes[0].time, writes[writes.len() - 1].time) < seconds(15), "{delay}");
        });
    }
}

#[test]
fn an_outage_of_ssm_holds_up_no_create_and_no_recovery_and_is_made_up_for() {
    for fault in [Fault::Hang, Fault::Throttle, Fault::LoseReply] {
        scenario(async |world| {
            world.inject_always(fault, Call::writes_attributes);
            let server = create(world, json!({})).await;
            let warned = world.now();
            world.interrupt(&server["InstanceId"]);
            let successor = world.successor(&server, &server["InstanceId"]).await;
            assert!(between(warned, successor.launched_at) < seconds(10), "{fault:?}");
            world.run_for(hours(1)).await;
            assert_eq!(world.describe(&server).await["Settled"], true);
            let calls = world.calls_where(Call::writes_attributes).len();
            assert!(calls < 30, "{fault:?}: {calls} calls");

            world.heal();
            world.run_for(minutes(32)).await;
            assert_are_live(world, &server).await;
        });
    }
}

#[test]
fn a_delete_outlasts_an_outage_of_ssm_and_says_what_it_left() {
    scenario(async |world| {
        let server = create(world, json!({})).await;
        world.settle().await;
        world.inject_always(Fault::Throttle, Call::writes_attributes);
        world.delete(&server).await;
        world.assert_account_is_empty();
        world.assert_history_mentions(&server, &[&server["ParameterPath"], "are left"]).await;
    });
}
