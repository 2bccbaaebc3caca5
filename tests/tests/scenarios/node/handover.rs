//! A live handover, and every way in which it gives way to a move with a shutdown.

use serde_json::json;
use spotkeeper_simulator::NOTICE;
use spotkeeper_tests::{Fault, between, scenario, seconds, sweep};

use super::*;

async fn create_live(world: &World, changes: Value) -> Resource {
    let live = json!({
        "Volumes": [{"Device": DEVICE, "VolumeSize": 20, "MountPoint": "/data"}],
        "Services": ["app"],
        "Persistence": {"RootVolume": false},
        "DnsRecords": dns_record(json!({})),
    });
    create(world, merged(live, changes)).await
}

/// Interrupts the node, and returns for how many seconds no guest served under its name.
async fn downtime(world: &World, node: &Resource) -> f64 {
    let (data, old) = (Data::of(world, node).disk, &node["InstanceId"]);
    world.interrupt(old);
    let new = world.successor(node, old).await;
    let is_back =
        || world.ec2().is_serving(&new.id) && world.route53().resolve(NAME, "A") == [new.private_ip.clone()];
    world.run_until("the node is back", is_back).await;
    let ended = boots(world).into_iter().find(|boot| boot.instance_id == *old).and_then(|boot| boot.ended_at);
    let down = between(ended.expect("the old guest has stopped serving"), world.now());
    assert_eq!(Data::of(world, &moved(world, node).await).disk, data);
    assert_eq!(world.ec2().data_faults(), []);
    down.as_secs_f64()
}

#[test]
fn within_a_zone_the_node_is_down_for_at_most_25_seconds() {
    scenario(async |world| {
        let node = create_live(world, json!({})).await;
        world.run_for(minutes(10)).await;
        let down = downtime(world, &node).await;
        println!("live handover: down for {down:.0} s");
        assert!(down <= 25.0, "down for {down} s");
        world.assert_silent().await;
    });
}

#[test]
fn with_no_confirmation_the_volume_moves_after_the_shutdown() {
    type Trouble = fn(&World, &Resource);
    let troubles: [(Trouble, &str); 4] = [
        (|world, _| world.ssm().has_agents = false, "SSM cannot reach"),
        (
            |world, _| world.inject_always(Fault::Throttle, |call| call.action == "SendCommand"),
            "SSM cannot reach",
        ),
        (|world, _| world.ssm().command_duration = hours(1), "did not release them in time"),
        (
            |world, node| world.control(|ec2| ec2.set_volume_busy(&node["VolumeIds"], true)),
            "could not unmount",
        ),
    ];
    for (trouble, words) in troubles {
        scenario(async |world| {
            let node = create_live(world, json!({})).await;
            trouble(world, &node);
            let reclaim = world.now() + NOTICE;
            downtime(world, &node).await;
            assert_eq!(world.calls_to("DetachVolume").len(), 0);
            assert!(world.calls_to("TerminateInstances")[0].time < reclaim);
            world.assert_history_mentions(&node, &[words]).await;
        });
    }
}

#[test]
fn nothing_is_released_where_a_live_handover_cannot_work_or_is_not_wanted() {
    let unmounted = json!([
        {"Device": DEVICE, "VolumeSize": 20, "MountPoint": "/data"},
        {"Device": "/dev/sdg", "VolumeSize": 1},
    ]);
    let cases = [
        (json!({"Persistence": {"RootVolume": false, "Handover": "restart"}}), false),
        (json!({"Volumes": unmounted}), false),
        (json!({}), true),
    ];
    for (changes, leaves_zone) in cases {
        scenario(async |world| {
            let node = create_live(world, changes).await;
            if leaves_zone {
                confine_spot(world, if node["AvailabilityZone"] == ZONE_A { ZONE_B } else { ZONE_A });
            }
            downtime(world, &node).await;
            assert_eq!(world.ssm().commands.len(), 0);
        });
    }
}

#[test]
fn the_drain_and_the_shutdown_script_end_in_time_for_the_release() {
    for script in [Value::Null, json!("sync")] {
        scenario(async |world| {
            let arn = world.control(|ec2| ec2.add_target_group("app", &[ALLOW]));
            let node = create_live(world, json!({"TargetGroupArns": [arn], "ShutdownScript": script})).await;
            assert!(downtime(world, &node).await <= 25.0);
            let commands = world.ssm().commands.clone();
            assert_eq!(commands.len(), 1 + usize::from(script.is_string()));
            assert!(
                world.calls_to("DeregisterTargets")[0].time + seconds(15) < commands[commands.len() - 1].sent
            );
        });
    }
}

#[test]
fn a_successor_that_is_lost_or_a_delete_in_the_middle_leaks_nothing() {
    for (action, deletes) in
        [("SendCommand", false), ("DetachVolume", false), ("SendCommand", true), ("DetachVolume", true)]
    {
        scenario(async |world| {
            let node = create_live(world, json!({"OnDelete": delete_everything()})).await;
            let data = Data::of(world, &node).disk;
            world.act("Recycle", &node).await;
            let new = world.successor(&node, &node["InstanceId"]).await;
            world.run_until(action, || !world.calls_to(action).is_empty()).await;
            if !deletes {
                world.outside("TerminateInstances", &[("InstanceId.1", &new.id)]);
                until_state(world, &new.id, InstanceState::Terminated).await;
                assert_eq!(Data::of(world, &moved(world, &node).await).disk, data);
            }
            world.delete(&node).await;
            assert_eq!(world.ec2().data_faults(), []);
            world.assert_account_is_empty();
        });
    }
}

#[test]
fn a_live_handover_survives_every_fault() {
    sweep(async |world| {
        let node = create_live(world, json!({"SubnetIds": [known::SUBNET_A], "DnsRecords": []})).await;
        let data = Data::of(world, &node).disk;
        let new = interrupted(world, &node).await;
        assert!(world.ec2().is_serving(&new["InstanceId"]) && world.ec2().is_intact(data));
        assert_eq!((Data::of(world, &new).disk, world.ec2().data_faults()), (data, &[][..]));
    });
}

#[test]
fn a_shutdown_script_that_is_still_running_keeps_its_time() {
    scenario(async |world| {
        let node = create_live(world, json!({"ShutdownScript": "sleep 999"})).await;
        world.ssm().command_duration = hours(1);
        let reclaim = world.now() + NOTICE;
        downtime(world, &node).await;
        assert_eq!(world.ssm().commands.len(), 1);
        assert!(between(world.calls_to("TerminateInstances")[0].time, reclaim) <= seconds(10));
    });
}
