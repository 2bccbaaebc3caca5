//! A week of requests with a daily wave, a tenfold spike and interruptions, beside Auto Scaling's documented rule.

use std::f64::consts::TAU;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use serde_json::json;
use spotkeeper_simulator::{Config, known};
use spotkeeper_tests::traffic::{Moment, Traffic};
use spotkeeper_tests::{ALLOW, Kind, between, hours, minutes, scenario_with, seconds, start_time};

use crate::{Figure, figure, properties};

/// Requests a minute for each member.
const VALUE: f64 = 500.0;
const MEAN_LOAD: f64 = 20.0 * VALUE;
/// The simulator's time from a launch until a balancer finds the member healthy.
const BOOT: Duration = Duration::from_secs(70);
const WARMUP: Duration = Duration::from_secs(120);

fn spike_start() -> DateTime<Utc> {
    start_time() + hours(3 * 24 + 18) + seconds(20)
}

/// The last day is steady.
fn steady_start() -> DateTime<Utc> {
    start_time() + hours(6 * 24)
}

/// Each minute is up to 3% off.
fn load(at: DateTime<Utc>) -> f64 {
    let days = (at.min(steady_start()) - start_time()).as_seconds_f64() / 86_400.0;
    let noise = 1.0 + 0.06 * (fastrand::Rng::with_seed(at.timestamp() as u64 / 60).f64() - 0.5);
    let is_spike = (spike_start()..spike_start() + hours(1)).contains(&at);
    MEAN_LOAD * (1.0 + 0.5 * (TAU * days).sin()) * if is_spike { 10.0 } else { noise }
}

fn need(load: f64) -> usize {
    (load / VALUE).ceil() as usize
}

struct Outcome {
    /// Over those of a follower that always has just what the load needs.
    unit_hours: f64,
    /// From the spike until 99% of what it needs is healthy. The wave goes on beneath it.
    seconds_to_meet: f64,
    /// Of the steady day, after its first hour.
    reversals: usize,
    percent_short: f64,
}

fn judge(name: &str, moments: &[Moment], targets: &[(DateTime<Utc>, usize)]) -> Outcome {
    let sum = |count: fn(&Moment) -> usize| moments.iter().map(count).sum::<usize>() as f64;
    let met = moments.iter().find(|it| it.at >= spike_start() && it.healthy as f64 >= 0.99 * it.load / VALUE);
    let steady =
        targets.iter().filter(|(at, _)| *at > steady_start() + hours(1)).map(|(_, target)| *target).dedup();
    let outcome = Outcome {
        unit_hours: sum(|it| it.live) / sum(|it| need(it.load)),
        seconds_to_meet: between(spike_start(), met.expect("the spike is met").at).as_secs_f64(),
        reversals: steady.tuple_windows().map(|(from, to)| from < to).dedup().count().saturating_sub(1),
        percent_short: 100.0 * sum(|it| need(it.load).saturating_sub(it.healthy)) / sum(|it| need(it.load)),
    };
    let Outcome { unit_hours, seconds_to_meet, reversals, percent_short } = outcome;
    println!(
        "{name}: {unit_hours:.3} of a perfect follower's unit-hours, {percent_short:.2}% short, \
         the spike met in {seconds_to_meet:.0} s, {reversals} reversals"
    );
    outcome
}

/// One member in five is reclaimed every five hours.
fn spotkeeper(metric: &str, value: f64, delay: TimeDelta) -> Outcome {
    scenario_with(Config::default(), async |world| {
        let changes = json!({
            "SubnetIds": known::SUBNETS,
            "TargetGroupArns": [world.control(|ec2| ec2.add_target_group("web", &[ALLOW]))],
            "Capacity": {"Minimum": 1, "Maximum": 400, "Target": 20},
            "Monitoring": true,
            "Scaling": {"Targets": [{"Metric": metric, "Value": value}]},
        });
        let (group, mut traffic) =
            (world.create(Kind::SpotGroup, properties(changes)).await, Traffic::new(world));
        traffic.delay = delay;
        for hour in 1..=7 * 24 {
            traffic.run(hours(1), load).await;
            world
                .running(&group)
                .iter()
                .step_by(5)
                .filter(|_| hour % 5 == 0)
                .for_each(|it| world.interrupt(&it.id));
            world.forget_bodies();
        }
        let scaled = |entry: &serde_json::Value| {
            let target = entry["Reason"].as_str()?.strip_prefix("The target is now ")?.split(',').next()?;
            Some((entry["Time"].as_str()?.parse().ok()?, target.parse().ok()?))
        };
        let targets = world.history(&group).await.iter().filter_map(scaled).collect_vec();
        assert!(targets.len() > 50, "the history has the changes of the target");
        judge(
            &format!("spotkeeper on {metric}, with data {} s late", delay.num_seconds()),
            &traffic.moments,
            &targets,
        )
    })
}

/// A model of target tracking, on the same load and with no interruptions or drains. It grows after three points
/// above the value, counts warming instances as already added, and shrinks after 15 points more than 10% below it.
fn auto_scaling() -> Outcome {
    let (mut launches, mut points) = (vec![start_time() - hours(1); 20], Vec::new());
    let (mut moments, mut targets, mut per_target) = (Vec::new(), Vec::new(), 0.0);
    for step in 0..7 * 24 * 60 * 12 {
        let at = start_time() + seconds(5 * step);
        let older_than = |age: Duration| launches.iter().filter(|launch| **launch + age <= at).count();
        let (healthy, warm) = (older_than(BOOT), older_than(BOOT + WARMUP));
        moments.push(Moment { at, load: load(at), healthy, live: launches.len() });
        per_target += load(at) / healthy as f64 / 12.0;
        if step % 12 < 11 {
            continue;
        }
        points.push(std::mem::take(&mut per_target) / VALUE);
        let all = |count: usize, holds: fn(f64) -> bool| {
            points.len() >= count && points.iter().tail(count).all(|it| holds(*it))
        };
        let wanted = (points[points.len() - 1] * warm as f64).ceil() as usize;
        if all(3, |ratio| ratio > 1.0) {
            launches.resize(wanted.max(launches.len()), at + seconds(5));
        } else if all(15, |ratio| ratio < 0.9) && warm == launches.len() {
            launches.truncate(wanted.max(1));
        }
        targets.push((at, launches.len()));
    }
    judge("Auto Scaling's rule on requests", &moments, &targets)
}

pub fn week() -> Vec<Figure> {
    let requests = spotkeeper("requests-per-target", VALUE, TimeDelta::zero());
    let late = spotkeeper("requests-per-target", VALUE, TimeDelta::minutes(1));
    let cpu = spotkeeper("cpu", 50.0, TimeDelta::zero());
    auto_scaling();
    let all = [&requests, &late, &cpu];
    vec![
        figure(
            "A week: seconds to meet a tenfold step in requests",
            requests.seconds_to_meet,
            (minutes(2) + BOOT).as_secs_f64(),
        ),
        figure(
            "A week: unit-hours, over a perfect follower's",
            all.iter().map(|it| it.unit_hours).fold(0.0, f64::max),
            1.15,
        ),
        figure(
            "A week: reversals on a steady load",
            all.iter().map(|it| it.reversals).sum::<usize>() as f64,
            0.0,
        ),
    ]
}
