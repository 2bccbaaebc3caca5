//! `Custom::SpotGroup`.

mod faults;
mod healing;
mod interruptions;
mod markets;
mod properties;
mod rolls;
mod scaling;
mod sizing;
mod spread;
mod types;
mod units;
mod week;

use serde_json::{Value, json};
use spotkeeper_simulator::{Config, Delays, Health, Instance, Market, Pools, TargetState, known};
use spotkeeper_tests::{ALLOW, Kind, Resource, World, merged, scenario_with, seconds};

/// A scenario in which EC2 takes seconds and not minutes, so that fewer passes only wait.
#[track_caller]
fn quickly(play: impl AsyncFnOnce(&World)) {
    scenario_with(Config { delays: Delays::quick(), ..Config::default() }, play);
}

/// The least that a group of this size needs, with these changes.
fn properties(target: u32, changes: Value) -> Value {
    let least = json!({
        "ImageId": known::IMAGE_X86_OLDER,
        "InstanceTypes": ["m5.large", "m6i.large"],
        "SubnetIds": known::SUBNETS,
        "Capacity": {"Minimum": 0, "Maximum": 1000, "Target": target},
    });
    merged(least, changes)
}

async fn create(world: &World, target: u32, changes: Value) -> Resource {
    world.create(Kind::SpotGroup, properties(target, changes)).await
}

/// A group behind a new target group.
async fn create_tier(world: &World, target: u32, changes: Value) -> Resource {
    let arn = world.control(|ec2| ec2.add_target_group("web", &[ALLOW]));
    create(world, target, merged(json!({"TargetGroupArns": [arn]}), changes)).await
}

/// Verdicts in seconds, for scenarios that wait for several.
fn impatient() -> Value {
    json!({"HealthCheck": {"GracePeriod": 10, "UnhealthyDuration": 10}})
}

fn new_image() -> Value {
    json!({"ImageId": known::IMAGE_X86})
}

/// An image that boots, and whose application never answers.
fn bad_image(world: &World) -> Value {
    world
        .control(|ec2| ec2.set_image_health(known::IMAGE_X86, Health::NotServing))
        .expect("the image exists");
    new_image()
}

fn set_capacity(world: &World, market: Market, pools: Pools, count: Option<u32>) {
    world.control(|ec2| ec2.set_capacity(market, pools, count)).expect("the pools exist");
}

fn set_spot(world: &World, count: Option<u32>) {
    set_capacity(world, Market::Spot, Pools::ALL, count);
}

fn set_health(world: &World, instance: &str, health: Health) {
    world.control(|ec2| ec2.set_health(instance, health)).expect("the instance exists");
}

async fn scale(world: &World, group: &Resource, target: u32) {
    world.console(json!({"Action": "Scale", "Id": group.id, "Target": target})).await;
}

/// The instances that are neither shutting down nor terminated, oldest first.
fn live(world: &World) -> Vec<Instance> {
    world.ec2().instances().filter(|instance| instance.is_live()).cloned().collect()
}

fn ids(world: &World) -> Vec<String> {
    live(world).into_iter().map(|instance| instance.id).collect()
}

fn launches(world: &World) -> usize {
    world.ec2().instances().count()
}

/// How many live instances are Spot, and how many On-Demand.
fn mix(world: &World) -> (usize, usize) {
    let live = live(world);
    let spot = live.iter().filter(|instance| instance.market() == Market::Spot).count();
    (spot, live.len() - spot)
}

fn by_zone(world: &World) -> [usize; 3] {
    known::ZONES.map(|zone| live(world).iter().filter(|instance| instance.zone == zone).count())
}

/// How many targets the balancers are sending traffic to.
fn healthy(world: &World) -> usize {
    world.control(|ec2| {
        let targets = ec2.target_groups().flat_map(|group| ec2.target_states(&group.arn));
        targets.filter(|(_, state)| *state == TargetState::Healthy).count()
    })
}

/// Waits for the group to notice something and deal with it.
async fn until_replaced(world: &World, instance: &str) {
    world.run_until(&format!("{instance} has ended"), || !world.instance(instance).is_live()).await;
    world.settle().await;
}

async fn until_state(world: &World, group: &Resource, state: &str) -> String {
    for _ in 0..60 {
        let described = world.describe(group).await;
        if described["State"] == state {
            return described["Reason"].as_str().unwrap_or_default().to_owned();
        }
        world.run_for(seconds(60)).await;
    }
    panic!("the group is not {state} within an hour");
}

/// The extremes that the account went through.
#[derive(Debug, PartialEq, Eq)]
struct Extremes {
    fewest_healthy: usize,
    most_live: usize,
}

/// Looks every second while the control plane is at work, which it is long before any member is let go.
async fn watch(world: &World, work: impl Future) -> Extremes {
    let mut seen = Extremes { fewest_healthy: usize::MAX, most_live: 0 };
    let looking = async {
        loop {
            seen.fewest_healthy = seen.fewest_healthy.min(healthy(world));
            seen.most_live = seen.most_live.max(world.ec2().instances().filter(|it| it.is_live()).count());
            world.run_for(seconds(if world.running_executions() > 0 { 1 } else { 30 })).await;
        }
    };
    tokio::select! {
        biased;
        () = looking => {}
        _ = work => {}
    }
    seen
}
