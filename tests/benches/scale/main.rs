//! Scale and cost, with the real handlers against simulated AWS. Prints each figure beside its target, and
//! exits non-zero on a miss. Arguments pick benchmarks by name.

mod bill;
mod cold_start;
mod isolated;
mod quiet;
mod week;

use std::process::ExitCode;

use futures::StreamExt;
use itertools::Itertools;
use serde_json::{Value, json};
use spotkeeper_simulator::{Config, known};
use spotkeeper_tests::{
    Call, Function, Invocation, Kind, Resource, Service, World, between, hours, merged, minutes,
    scenario_with,
};

use crate::bill::Usage;
use crate::isolated::{Footprint, Recording};

struct Figure {
    name: &'static str,
    value: f64,
    at_most: f64,
}

fn figure(name: &'static str, value: f64, at_most: f64) -> Figure {
    Figure { name, value, at_most }
}

type Benchmark = fn() -> Vec<Figure>;

const BENCHMARKS: [(&str, Benchmark); 7] = [
    ("cold-start", cold_start),
    ("storm", storm),
    ("recovery", recovery),
    ("month", month),
    ("week", week::week),
    ("sweep", sweep),
    ("group", group),
];

fn main() -> ExitCode {
    if isolated::serve_if_child() {
        return ExitCode::SUCCESS;
    }
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = BENCHMARKS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("There is no benchmark {unknown:?}. Choose from {}.", names.join(", "));
        return ExitCode::FAILURE;
    }
    let chosen =
        BENCHMARKS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name));
    let mut outcome = ExitCode::SUCCESS;
    for Figure { name, value, at_most } in chosen.flat_map(|(_, benchmark)| benchmark()) {
        let met = value <= at_most;
        println!("{name:<68} {value:>10.4}   at most {at_most:<7} {}", if met { "met" } else { "MISSED" });
        if !met {
            outcome = ExitCode::FAILURE;
        }
    }
    outcome
}

fn properties(changes: Value) -> Value {
    let common = json!({"ImageId": known::IMAGE_X86, "InstanceTypes": ["m5.large", "m6i.large"], "SubnetIds": [known::SUBNET_A]});
    merged(common, changes)
}

/// Settled nodes, each with a kept root and a data volume.
async fn nodes(world: &World, count: usize) -> Vec<Resource> {
    let node = |_| {
        world.create(
            Kind::StatefulNode,
            properties(json!({"Volumes": [{"Device": "/dev/sdf", "VolumeSize": 10}]})),
        )
    };
    let nodes = futures::stream::iter(0..count).map(node).buffer_unordered(50).collect().await;
    world.settle().await;
    world.run_for(minutes(10)).await;
    nodes
}

/// One pass over a settled node, in a new process.
fn cold_start() -> Vec<Figure> {
    let (pass, calls) = scenario_with(Config::default(), async |world| {
        let node = nodes(world, 1).await.remove(0);
        // The first pass refreshes the prices, and the second is the usual one.
        world.act("Reconcile", &node).await;
        world.settle().await;
        pass_after_a_wake_up(world, &node).await
    });
    let cold_start::ColdStarts { rust, python } = cold_start::measure(&pass, &calls);
    for (name, Footprint { seconds, peak_mib }) in [("poll", &rust), ("boto3", &python)] {
        println!(
            "Cold start of {name}, with {} calls: {:.0} ms, {peak_mib:.1} MiB",
            calls.len(),
            seconds * 1000.0
        );
    }
    vec![
        figure("Cold start of poll: time, over that of boto3", rust.seconds / python.seconds, 0.05),
        figure("Cold start of poll: peak MiB", rust.peak_mib, 28.0),
    ]
}

async fn pass_after_a_wake_up(world: &World, resource: &Resource) -> (Invocation, Vec<Call>) {
    let since = world.now();
    world.act("Reconcile", resource).await;
    world.settle().await;
    isolated::first_invocation(world, |it| it.started >= since && it.function == Function::Poll)
}

/// The retries' jitter decides who launches last, so one seed says little.
fn storm() -> Vec<Figure> {
    let storms: Vec<_> = (0..10).map(storm_with).collect();
    println!("Storms, by seed: {:.3}", storms.iter().map(|storm| storm.lateness).format(", "));
    let worst = storms.iter().map(|storm| storm.lateness).fold(0.0, f64::max);
    let lost: usize = storms.iter().map(|storm| storm.lost).sum();
    vec![
        figure("200 nodes interrupted: worst last launch, over the rate limit's", worst, 1.2),
        figure("200 nodes interrupted: nodes and volumes lost", lost as f64, 0.0),
    ]
}

struct Storm {
    /// The time to the last launch, over the least that the rate limit allows.
    lateness: f64,
    lost: usize,
}

/// 200 nodes are interrupted in the same second.
fn storm_with(seed: u64) -> Storm {
    scenario_with(Config { seed, ..Config::default() }, async |world| {
        let nodes = nodes(world, 200).await;
        let data: Vec<_> = world.ec2().volumes().filter_map(|volume| volume.contents.lineage).collect();
        let start = world.now();
        nodes.iter().for_each(|node| world.interrupt(&node["InstanceId"]));
        world.settle().await;

        let launches = world.calls_where(|call| call.action == "RunInstances" && call.succeeded());
        let took = between(start, launches.last().expect("a launch").time);
        // RunInstances has a bucket of five calls, which refills at two a second.
        let allowed = (nodes.len() - 5) as f64 / 2.0;
        let down = nodes.iter().filter(|node| world.running(node).len() != 1).count();
        let ec2 = world.ec2();
        let damaged = data.into_iter().filter(|lineage| !ec2.is_intact(*lineage)).count();
        Storm { lateness: took.as_secs_f64() / allowed, lost: down + damaged + ec2.data_faults().len() }
    })
}

fn recovery() -> Vec<Figure> {
    scenario_with(Config::default(), async |world| {
        let node = nodes(world, 1).await.remove(0);
        let before = Usage::of(world);
        world.interrupt(&node["InstanceId"]);
        world.successor(&node, &node["InstanceId"]).await;
        world.settle().await;
        vec![figure(
            "One same-zone node recovery: requests, in dollars",
            Usage::of(world).dollars_since(&before),
            0.005,
        )]
    })
}

/// Two hours are counted, and scaled to a month of 730.
fn month() -> Vec<Figure> {
    let nodes = scenario_with(Config::default(), async |world| {
        nodes(world, 1000).await;
        let before = Usage::of(world);
        world.run_for(hours(2)).await;
        let dollars = Usage::of(world).dollars_since(&before) * 365.0;
        figure("1,000 settled nodes for a month: requests, in dollars", dollars, 1.0)
    });
    std::iter::once(nodes).chain(quiet::groups()).collect()
}

fn sweep() -> Vec<Figure> {
    let (_, _, small) = sweep_of(1000);
    let (calls, executions, large) = sweep_of(10_000);
    // The sizes take turns, so that a change in the machine's speed slows both.
    let rounds: Vec<_> = (0..31).map(|_| (small.replay(), large.replay())).collect();
    let ratios = rounds.iter().map(|(small, large)| large.seconds / small.seconds);
    let ratios = ratios.sorted_by(f64::total_cmp).collect_vec();
    println!("Sweeps, 10,000 over 1,000: {:.1}", ratios.iter().format(", "));
    let peak_mib = rounds.iter().map(|(_, large)| large.peak_mib).fold(0.0, f64::max);
    vec![
        figure("Sweep of 10,000 settled requests: EC2 calls", calls as f64, 100.0),
        figure("Sweep of 10,000 settled requests: executions started", executions as f64, 0.0),
        figure("Sweep of 10,000 settled requests: peak MiB", peak_mib, 128.0),
        figure("Sweep of 10,000 settled requests: time, over that for 1,000", ratios[ratios.len() / 2], 12.0),
    ]
}

/// The most resources that CloudFormation allows in a stack.
const STACK_SIZE: usize = 500;

/// The EC2 calls, new executions and recording of one sweep.
fn sweep_of(count: usize) -> (usize, usize, Recording) {
    scenario_with(Config { rate_limits: false, ..Config::default() }, async |world| {
        for _ in 0..count / STACK_SIZE {
            let stack = Resource::declare(Kind::SpotRequest, Value::Null);
            let create = |number: usize| {
                let subnet = known::SUBNETS[number % 3];
                let properties =
                    json!({"ImageId": known::IMAGE_X86, "InstanceType": "m5.large", "SubnetId": subnet});
                world.try_create_declared(Resource {
                    logical_id: format!("Server{number}"),
                    properties,
                    ..stack.clone()
                })
            };
            futures::future::try_join_all((0..STACK_SIZE).map(create)).await.expect("the stack completes");
        }
        world.settle().await;
        world.run_for(minutes(5)).await;

        let (since, executions) = (world.now(), world.executions().len());
        world.run_for(minutes(2)).await;
        let (tick, calls) = isolated::first_invocation(world, |it| it.started >= since && it.is_scheduled());
        let is_settled = calls.iter().all(|call| call.service != Service::CloudFormation);
        assert!(is_settled, "the sweep has yet to confirm some stacks");
        let to_ec2 = calls.iter().filter(|call| call.service == Service::Ec2).count();
        (to_ec2, world.executions().len() - executions, Recording::of(&tick, &calls))
    })
}

fn group() -> Vec<Figure> {
    scenario_with(Config { rate_limits: false, ..Config::default() }, async |world| {
        let changes = json!({"SubnetIds": known::SUBNETS, "Capacity": {"Minimum": 5000, "Maximum": 5000}});
        // Each member's events would read the whole record, and the call log would keep every copy.
        world.lose_events(|event| event["source"] == "aws.ec2");
        let group = world.create(Kind::SpotGroup, properties(changes)).await;
        world.settle().await;
        assert_eq!(world.running(&group).len(), 5000);
        let (poll, calls) = pass_after_a_wake_up(world, &group).await;
        vec![figure(
            "One pass over a group of 5,000: peak MiB",
            Recording::of(&poll, &calls).replay().peak_mib,
            128.0,
        )]
    })
}
