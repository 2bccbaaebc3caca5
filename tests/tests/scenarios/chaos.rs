//! Several faults at once: one call in 20 goes wrong from the first create to the last delete, and outages of
//! minutes, interruptions and updates come on top. The seven guarantees judge it.
//!
//! `CHAOS_SEEDS=7` plays one seed, and `CHAOS_SEEDS=0..1000` many.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};
use spotkeeper_simulator::{Config, Market, Pools, ZoneOutage, known};
use spotkeeper_tests::{
    ALLOW, Fault, HOSTED_ZONE, Kind, Resource, Service, World, days, merged, minutes, play_seeds,
    scenario_with, seconds,
};

use crate::request::each_kind;

const ONE_IN: usize = 20;
const EVENTS: usize = 8;
const NAME: &str = "db.example.com";
const FAULTS: [Fault; 8] = [
    Fault::Crash,
    Fault::LoseReply,
    Fault::Throttle,
    Fault::Unavailable,
    Fault::StaleRead,
    Fault::RunTwice,
    Fault::Hang,
    Fault::Stall,
];
const SERVICES: [Service; 8] = [
    Service::Ec2,
    Service::DynamoDb,
    Service::StepFunctions,
    Service::LoadBalancing,
    Service::Route53,
    Service::Ssm,
    Service::Pricing,
    Service::CloudFormation,
];

fn start_faults(world: &World, dice: &mut Rng) {
    // The traps are asked in order, so the first draws for all.
    let drawn = Arc::new(Mutex::new((dice.fork(), 0)));
    for (index, fault) in FAULTS.into_iter().enumerate() {
        let drawn = drawn.clone();
        world.inject_always(fault, move |_| {
            let (dice, number) = &mut *drawn.lock().expect("no panic while it is held");
            if index == 0 {
                *number = dice.usize(..ONE_IN * FAULTS.len());
            }
            *number == index
        });
    }
}

async fn outage(world: &World, mut dice: Rng) {
    let (lasts, is_down) = (seconds(dice.u64(60..400)), Arc::new(AtomicBool::new(true)));
    match SERVICES.get(dice.usize(..SERVICES.len() * 2)) {
        Some(service) => {
            let is_down = is_down.clone();
            world.inject_always(Fault::Unavailable, move |call| {
                call.service == *service && is_down.load(Ordering::Relaxed)
            });
        }
        None if dice.bool() => {
            let zone = known::ZONES[dice.usize(..2)];
            world.control(|ec2| ec2.set_zone_outage(Some((zone, ZoneOutage::IdsFailToo))));
        }
        None => {}
    }
    world.run_for(lasts).await;
    is_down.store(false, Ordering::Relaxed);
    world.control(|ec2| ec2.set_zone_outage(None));
}

/// A create may run out of time, and is then tried again.
async fn create(world: &World, kind: Kind, properties: Value) -> Resource {
    match world.try_create(kind, properties.clone()).await {
        Ok(resource) => resource,
        Err(_) => world.create(kind, properties).await,
    }
}

async fn create_all(world: &World) -> [Resource; 4] {
    let (arn, volume) = world.control(|ec2| {
        (ec2.add_target_group("web", &[ALLOW]), ec2.add_volume(known::ZONES[0], 10, &[ALLOW]))
    });
    let [(_, request), (_, node), (_, group)] = each_kind(json!({}));
    let subnets = [known::SUBNET_A, known::SUBNET_B];
    let node = merged(
        node,
        json!({
            "SubnetIds": subnets,
            "Volumes": [{"Device": "/dev/sdf", "VolumeSize": 50}],
            "DnsRecords": [{"HostedZoneId": HOSTED_ZONE, "Name": NAME}],
        }),
    );
    let group = merged(
        group,
        json!({"SubnetIds": subnets, "Capacity": {"Minimum": 2, "Maximum": 2}, "TargetGroupArns": [arn]}),
    );
    let request = merged(request, json!({"FulfillmentTimeout": 3000}));
    let (request, node, group) = futures::join!(
        create(world, Kind::SpotRequest, request),
        create(world, Kind::StatefulNode, node),
        create(world, Kind::SpotGroup, group)
    );
    let following =
        json!({"VolumeId": volume.expect("the zone exists"), "Device": "/dev/sdf", "Target": request.id});
    [create(world, Kind::VolumeAttachment, following).await, request, node, group]
}

async fn event(world: &World, resource: &mut Resource, number: usize, mut dice: Rng) {
    let spot = world
        .running(&*resource)
        .into_iter()
        .filter(|it| it.market() == Market::Spot && it.reclaim_at.is_none());
    match (dice.u8(..6), dice.choice(spot.collect::<Vec<_>>())) {
        (0..3, Some(victim)) => world.interrupt(&victim.id),
        (3, Some(victim)) if resource.kind != Kind::SpotRequest => {
            let set =
                |count| world.control(|ec2| ec2.set_capacity(Market::Spot, Pools::zone(&victim.zone), count));
            set(Some(0)).expect("the pools exist");
            world.interrupt(&victim.id);
            world.run_for(minutes(6)).await;
            set(None).expect("the pools exist");
        }
        // An update may fail, and so may its rollback. Neither may go unanswered.
        (choice, _) => {
            let changes = match resource.kind {
                Kind::StatefulNode if choice == 4 => json!({"RecycleToken": number}),
                Kind::SpotGroup if choice == 4 => {
                    json!({"UserData": BASE64_STANDARD.encode(format!("#!/bin/sh\necho {number}"))})
                }
                _ => json!({"Tags": {"event": number}}),
            };
            drop(world.try_update(resource, changes).await);
        }
    }
}

/// A member that the group runs On-Demand for safety returns to Spot only once the pools have been calm.
async fn await_calm_pools(world: &World, group: &Resource) {
    let history = world.history(group).await;
    let is_for_safety = |id: &str| {
        let reason = format!("{id}: On-Demand, because more Spot is too likely to be lost.");
        history.iter().any(|entry| entry["Reason"] == reason)
    };
    if world.running(group).iter().any(|member| is_for_safety(&member.id)) {
        world.fast_forward(days(2)).await;
    }
}

/// Returns each call that was made.
fn play(seed: u64, events: usize) -> Vec<String> {
    scenario_with(Config { seed, ..Config::default() }, async |world| {
        let mut dice = Rng::with_seed(seed);
        start_faults(world, &mut dice);
        let mut resources = create_all(world).await;
        let first = world.instance(&resources[2]["InstanceId"]);
        let data: Vec<_> =
            first.volume_ids.iter().filter_map(|id| world.ec2().volume(id)?.contents.lineage).collect();
        for number in 0..events {
            let resource = &mut resources[dice.usize(1..4)];
            futures::join!(event(world, resource, number, dice.fork()), outage(world, dice.fork()));
        }

        world.heal();
        world.run_for(minutes(30)).await;
        // What has fallen back may be held On-Demand for hours, unless an operator asks.
        for resource in &resources {
            world.act("Reconcile", resource).await;
        }
        world.run_for(minutes(20)).await;
        let [attachment, request, node, group] = &resources;
        await_calm_pools(world, group).await;
        world.assert_silent().await;
        let running = [request, node, group].map(|resource| world.running(resource));
        assert_eq!(running.each_ref().map(Vec::len), [1, 1, 2]);
        let markets: Vec<_> =
            world.ec2().instances().filter(|it| it.is_live()).map(|it| it.market()).collect();
        assert_eq!(markets, [Market::Spot; 4]);
        assert_eq!(world.describe(attachment).await["State"], "attached");
        let last = &running[1][0];
        let kept: Vec<_> =
            last.volume_ids.iter().filter_map(|id| world.ec2().volume(id)?.contents.lineage).collect();
        assert!(data.len() == 2 && data.iter().all(|it| kept.contains(it)), "the node has other data");
        assert_eq!(world.route53().resolve(NAME, "A"), std::slice::from_ref(&last.private_ip));

        start_faults(world, &mut dice);
        for resource in &resources {
            world.delete(resource).await;
        }
        world.heal();
        assert_eq!(world.ec2().instances().filter(|it| it.is_live()).count(), 0);
        world.calls().iter().map(ToString::to_string).collect()
    })
}

#[test]
#[ignore = "slow"]
fn the_guarantees_hold_with_a_fault_at_one_call_in_twenty_and_outages_on_top() {
    play_seeds("CHAOS_SEEDS", 0..4, |seed| drop(play(seed, EVENTS)));
}

#[test]
#[ignore = "slow"]
fn a_seed_repeats_exactly() {
    let (first, second) = (play(1, 2), play(1, 2));
    let difference = first.iter().zip(&second).find(|(first, second)| first != second);
    assert_eq!((difference, first.len()), (None, second.len()));
}
