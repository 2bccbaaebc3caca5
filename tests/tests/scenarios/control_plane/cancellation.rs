//! What a stack has given up on is removed, in whatever order its requests arrive, and nothing else is.

use serde_json::json;
use spotkeeper_tests::{Fault, Function, Resource, minutes, scenario, seconds};

use super::protocol::{declare, signed_now, succeeds};
use crate::request::{create, launches};

fn under_generated_id(resource: &Resource) -> Resource {
    Resource { id: "app-Server-1A2B3C4D5E6F".into(), ..resource.clone() }
}

#[test]
fn a_delete_under_a_generated_id_fails_the_create_that_is_still_pending() {
    scenario(async |world| {
        let declared = declare(json!({}));
        let request = declared.create_request();
        world.send(&request);
        world.run_for(seconds(5)).await;

        world.delete(&under_generated_id(&declared)).await;
        assert!(!world.reply_to(&request).await.succeeded());
        world.assert_account_is_empty();
    });
}

#[test]
fn a_delete_under_a_generated_id_removes_a_create_whose_success_the_stack_never_read() {
    scenario(async |world| {
        let server = create(world, json!({})).await;
        world.settle().await;
        world.delete(&under_generated_id(&server)).await;
        world.assert_account_is_empty();
    });
}

#[test]
fn a_delete_under_a_generated_id_spares_a_resource_that_the_stack_has_updated() {
    scenario(async |world| {
        let mut server = create(world, json!({})).await;
        world.update(&mut server, json!({"Tags": {"a": "1"}})).await;
        world.delete(&under_generated_id(&server)).await;
        world.settle().await;
        assert_eq!(world.running(&server).len(), 1);
    });
}

#[test]
fn a_replacement_that_the_stack_cancels_is_removed_whether_or_not_it_has_launched() {
    for wait in [seconds(5), minutes(1)] {
        scenario(async |world| {
            let server = create(world, json!({})).await;
            world.send(&server.update_request(&server.with(json!({"InstanceType": "m6i.large"}))));
            world.run_for(wait).await;
            assert!(succeeds(world, &server.update_request(&server.with(json!({})))).await);
            world.settle().await;
            assert_eq!((world.list().await.len(), world.running(&server).len()), (1, 1));
            world.delete(&server).await;
            world.assert_account_is_empty();
        });
    }
}

#[test]
fn a_late_duplicate_of_an_earlier_update_spares_the_replacement_that_followed_it() {
    scenario(async |world| {
        let mut server = create(world, json!({})).await;
        world.update(&mut server, json!({"Tags": {"a": "1"}})).await;
        assert!(
            succeeds(world, &server.update_request(&server.with(json!({"InstanceType": "m6i.large"})))).await
        );
        world.send(&world.exchanges()[1].request);
        world.settle().await;
        assert_eq!(world.list().await.len(), 2);
    });
}

#[test]
fn a_create_that_its_cancellation_overtook_launches_nothing_and_the_next_try_works() {
    scenario(async |world| {
        let declared = declare(json!({}));
        let delayed = signed_now(world, declared.create_request());
        world.run_for(seconds(30)).await;
        assert!(succeeds(world, &signed_now(world, under_generated_id(&declared).delete_request())).await);

        assert!(!succeeds(world, &delayed).await);
        world.settle().await;
        assert_eq!(launches(world), 0);
        world.run_for(seconds(1)).await;
        assert!(succeeds(world, &signed_now(world, declared.create_request())).await);
    });
}

#[test]
fn a_cancellation_finds_a_create_that_the_index_does_not_show_yet() {
    scenario(async |world| {
        world.table().lag = minutes(1);
        let declared = declare(json!({}));
        world.send(&declared.create_request());
        world.run_for(seconds(5)).await;
        world.delete(&under_generated_id(&declared)).await;
        world.fast_forward(minutes(5)).await;
        world.assert_account_is_empty();
    });
}

#[test]
fn a_cancellation_stops_a_create_that_died_before_it_stored_its_record() {
    scenario(async |world| {
        world.inject(Fault::Crash, |call| {
            call.function == Function::Provider && call.action == "TransactWriteItems"
        });
        let declared = declare(json!({}));
        let request = signed_now(world, declared.create_request());
        world.send(&request);
        world.run_for(seconds(10)).await;
        assert!(succeeds(world, &signed_now(world, under_generated_id(&declared).delete_request())).await);

        assert!(!world.reply_to(&request).await.succeeded());
        assert_eq!(launches(world), 0);
    });
}

#[test]
fn late_duplicates_of_a_create_and_its_cancellation_spare_the_next_try() {
    scenario(async |world| {
        let declared = declare(json!({}));
        let first = signed_now(world, declared.create_request());
        assert!(succeeds(world, &first).await);
        let cancellation = signed_now(world, under_generated_id(&declared).delete_request());
        assert!(succeeds(world, &cancellation).await);
        world.run_for(seconds(5)).await;
        assert!(succeeds(world, &signed_now(world, declared.create_request())).await);

        world.send(&first);
        world.send(&cancellation);
        world.settle().await;
        assert_eq!((world.list().await.len(), launches(world)), (1, 2));
        assert!(world.exchange(&first).unwrap().replies.iter().all(|reply| reply.succeeded()));
    });
}

#[test]
fn a_cancellation_that_the_next_try_overtook_removes_only_the_first() {
    scenario(async |world| {
        let declared = declare(json!({}));
        assert!(succeeds(world, &signed_now(world, declared.create_request())).await);
        let delayed = signed_now(world, under_generated_id(&declared).delete_request());
        world.run_for(seconds(5)).await;
        let second = signed_now(world, declared.create_request());
        assert!(succeeds(world, &second).await);

        assert!(succeeds(world, &delayed).await);
        world.delete(&declared.answered(world.reply_to(&second).await)).await;
        world.assert_account_is_empty();
    });
}

#[test]
fn a_cancellation_that_was_recorded_gets_its_one_verdict_from_the_record() {
    scenario(async |world| {
        let server = create(world, json!({"ServiceTimeout": 140})).await;
        world.settle().await;
        world.inject_always(Fault::Throttle, |call| {
            call.function == Function::Provider && call.action == "StartExecution"
        });
        assert!(succeeds(world, &under_generated_id(&server).delete_request()).await);
        world.assert_account_is_empty();
    });
}
