//! What a stack has given up on is removed, in whatever order its requests arrive, and nothing else is.

use serde_json::json;
use spotkeeper_tests::{Fault, Function, Kind, Phase, Resource, Service, minutes, scenario, seconds, sweep};

use super::protocol::{declare, succeeds};
use super::{group_of, properties_of};
use crate::request::{create, launches};

#[test]
fn a_cancelled_create_is_removed_whether_or_not_it_had_succeeded() {
    for after in [seconds(5), minutes(3)] {
        scenario(async |world| {
            let request = world.cancelled_create(&declare(json!({})), after, true).await;
            assert_eq!(world.reply_to(&request).await.succeeded(), after == minutes(3));
            assert_eq!(launches(world), 1);
            world.assert_account_is_empty();
        });
    }
}

#[test]
fn a_create_that_arrives_after_its_cancellation_launches_nothing_and_spares_the_next_try() {
    scenario(async |world| {
        let declared = declare(json!({}));
        let late = world.cancelled_create(&declared, seconds(30), false).await;
        world.redeliver(&late);
        world.settle().await;
        assert_eq!(launches(world), 0);

        let next_try = declared.create_request();
        world.hold(Phase::Whole, &next_try);
        world.redeliver(&late);
        world.run_for(seconds(10)).await;
        assert!(succeeds(world, &next_try).await);
        world.exchanges().iter().for_each(|exchange| world.redeliver(&exchange.request));
        world.assert_silent().await;
        assert_eq!((launches(world), world.list().await.len()), (1, 1));
    });
}

#[test]
fn a_cancelled_create_never_removes_what_its_logical_id_retained() {
    for delivered in [false, true] {
        scenario(async |world| {
            let retained = create(world, json!({})).await;
            world.retain_in_update(&retained);
            world.cancelled_create(&retained, seconds(5), delivered).await;
            world.run_for(minutes(5)).await;
            assert_eq!(world.running(&retained)[0].id, retained["InstanceId"]);
            assert_eq!(world.list().await.len(), 1);
        });
    }
}

#[test]
fn a_cancelled_create_that_the_index_does_not_show_yet_is_removed_by_the_sweep() {
    scenario(async |world| {
        world.table().lag = minutes(1);
        world.cancelled_create(&declare(json!({})), seconds(5), true).await;
        world.run_for(minutes(5)).await;
        assert_eq!(launches(world), 1);
        world.assert_account_is_empty();
    });
}

#[test]
fn a_failed_create_is_removed_when_its_stack_does_not_roll_back() {
    scenario(async |world| {
        let request = declare(json!({"FulfillmentTimeout": 5})).create_request();
        assert!(!succeeds(world, &request).await);
        world.run_for(minutes(4)).await;
        assert_eq!(launches(world), 1);
        world.assert_account_is_empty();
    });
}

#[test]
fn a_cancelled_replacement_is_removed_whenever_it_arrives() {
    for (after, delivered) in [(seconds(5), true), (minutes(2), true), (seconds(5), false)] {
        scenario(async |world| {
            let mut server = create(world, json!({})).await;
            let changes = json!({"InstanceType": "m6i.large"});
            let (request, rollback) = world.cancelled_update(&mut server, changes, after, delivered).await;
            rollback.unwrap();
            world.redeliver(&request);
            world.run_for(minutes(4)).await;
            assert_eq!((world.list().await.len(), world.running(&server).len()), (1, 1));
            world.delete(&server).await;
            world.assert_account_is_empty();
        });
    }
}

#[test]
fn an_update_that_arrives_after_its_rollback_changes_nothing_even_during_the_next_update() {
    scenario(async |world| {
        let mut group = world.create(Kind::SpotGroup, group_of(3)).await;
        let to_zero = json!({"Capacity": {"Minimum": 0, "Maximum": 0}});
        let (late, rollback) = world.cancelled_update(&mut group, to_zero, seconds(20), false).await;
        rollback.unwrap();
        world.redeliver(&late);
        world.run_for(minutes(2)).await;

        let next = group.update_request(&group.with(json!({"Tags": {"a": "1"}})));
        world.hold(Phase::Whole, &next);
        world.redeliver(&late);
        world.run_for(minutes(2)).await;
        assert!(succeeds(world, &next).await);
        assert_eq!((world.running(&group).len(), launches(world)), (3, 3));
    });
}

/// The stack's events cannot tell the two apart, as the update's date is within the clocks' skew of its failure.
#[test]
fn an_update_that_is_cancelled_after_a_second_does_not_replace_its_own_rollback() {
    for kind in [Kind::SpotRequest, Kind::StatefulNode, Kind::SpotGroup] {
        scenario(async |world| {
            let resource = world.create(kind, properties_of(kind)).await;
            let wanted =
                Resource { properties: resource.with(json!({"Tags": {"a": "1"}})), ..resource.clone() };
            let update = resource.update_request(&wanted.properties);
            world.hold(Phase::Unfinished, &update);
            world.run_for(seconds(1)).await;

            let rollback = wanted.update_request(&resource.properties);
            world.send_in(Phase::Rollback, &rollback);
            world.run_for(seconds(1) / 5).await;
            world.redeliver(&update);
            assert!(world.reply_to(&rollback).await.succeeded());
            world.settle().await;
            assert!(!world.running(&resource)[0].tags.contains_key("a"));
        });
    }
}

#[test]
fn a_late_duplicate_of_an_earlier_update_spares_the_replacement_that_followed_it() {
    scenario(async |world| {
        let mut server = create(world, json!({})).await;
        world.update(&mut server, json!({"Tags": {"a": "1"}})).await;
        world.attempt_update(&mut server, json!({"InstanceType": "m6i.large"})).await.unwrap();
        world.redeliver(&world.exchanges()[1].request);
        world.run_for(minutes(5)).await;
        assert_eq!(world.list().await.len(), 2);
    });
}

#[test]
fn a_cancellation_that_was_recorded_gets_its_one_verdict_from_the_record() {
    scenario(async |world| {
        let declared = declare(json!({"ServiceTimeout": 160}));
        let throttle_later = async {
            world.run_for(seconds(50)).await;
            world.inject_always(Fault::Throttle, |call| {
                call.function == Function::Provider && call.action == "StartExecution"
            });
        };
        tokio::join!(world.cancelled_create(&declared, minutes(1), true), throttle_later);
        world.assert_account_is_empty();
    });
}

#[test]
fn a_request_that_no_stack_is_making_changes_nothing() {
    for kind in [Kind::SpotRequest, Kind::StatefulNode, Kind::SpotGroup] {
        scenario(async |world| {
            let resource = world.create(kind, properties_of(kind)).await;
            world.run_for(minutes(2)).await;
            let since = world.now();
            let elsewhere = resource.stack_id.replace(spotkeeper_simulator::known::ACCOUNT, "999999999999");
            let forged = [
                resource.delete_request(),
                resource.under_generated_id().delete_request(),
                resource.update_request(&resource.with(json!({"Tags": {"a": "1"}}))),
                resource.create_request(),
                Resource { stack_id: elsewhere, ..resource.clone() }.create_request(),
            ];
            for request in &forged {
                world.forge(request);
                let reason = world.reply_to(request).await.reason.unwrap();
                assert!(reason.contains("no stack in this account"), "{reason}");
            }
            assert_eq!((world.changes_since(since).len(), world.list().await.len()), (0, 1));
        });
    }
}

#[test]
fn a_delete_forged_while_the_stack_cleans_up_spares_the_replacement() {
    scenario(async |world| {
        let mut old = create(world, json!({})).await;
        let new = world.attempt_update(&mut old, json!({"InstanceType": "m6i.large"})).await.unwrap();
        let (clean_up, forged) = (old.delete_request(), new.delete_request());
        world.hold(Phase::CleanUp, &clean_up);
        world.run_for(seconds(5)).await;
        world.forge(&forged);
        world.run_for(minutes(2)).await;
        assert!(succeeds(world, &clean_up).await);
        world.settle().await;
        assert_eq!((world.running(&old).len(), world.running(&new).len()), (0, 1));
    });
}

#[test]
fn a_stack_that_cannot_be_read_is_no_reason_to_delete() {
    for fault in [Fault::Throttle, Fault::Deny, Fault::Hang] {
        scenario(async |world| {
            let server = create(world, json!({"ServiceTimeout": 600})).await;
            world.inject_always(fault, |call| call.service == Service::CloudFormation);
            let failed = world.try_delete(&server).await.unwrap_err();
            assert!(failed.took > minutes(9), "{failed:?}");
            assert!(world.try_console(json!({"Action": "Delete", "Id": server.id})).await.is_err());
            assert_eq!(world.running(&server).len(), 1);
        });
    }
}

#[test]
#[ignore = "slow"]
fn a_stack_of_500_gets_every_answer_through_cloudformations_rate_limit() {
    scenario(async |world| {
        world.cloudformation().calls_per_second = Some(10);
        let first = declare(json!({"WaitForFulfillment": false, "ValidFrom": "2099-01-01T00:00:00Z"}));
        let sibling = |number| Resource { logical_id: format!("Server{number}"), ..first.clone() };
        let requests: Vec<_> = (0..500).map(|number| sibling(number).create_request()).collect();
        requests.iter().for_each(|request| world.send(request));
        for request in &requests {
            assert!(world.reply_to(request).await.succeeded());
        }
        println!(
            "all answered after {:?}",
            spotkeeper_tests::between(spotkeeper_tests::start_time(), world.now())
        );
        assert!(!world.calls_where(|call| call.error.as_deref() == Some("Throttling")).is_empty());
    });
}

#[test]
fn cancelled_and_late_requests_survive_every_fault() {
    sweep(async |world| {
        let mut server = create(world, json!({})).await;
        let changes = json!({"InstanceType": "m6i.large"});
        let (request, rollback) = world.cancelled_update(&mut server, changes, seconds(20), true).await;
        rollback.unwrap();
        world.redeliver(&request);
        world.cancelled_create(&declare(json!({})), seconds(20), true).await;
        world.run_for(minutes(3)).await;
        world.settle().await;
        assert_eq!(world.running(&server).len(), 1);
        world.delete(&server).await;
        world.assert_account_is_empty();
    });
}
