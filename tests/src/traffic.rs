//! Requests that a balancer spreads over a group's healthy members, and the metrics that they give.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Timelike, Utc};
use spotkeeper_simulator::TargetState;

use crate::{World, seconds};

/// The requests a minute that take all of a member's CPU.
pub const FULL_CPU: f64 = 1000.0;
const STEP: Duration = Duration::from_secs(5);

/// The account at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub at: DateTime<Utc>,
    /// Requests a minute.
    pub load: f64,
    pub healthy: usize,
    /// Instances that are billed.
    pub live: usize,
}

pub struct Traffic<'a> {
    world: &'a World,
    /// From the end of a minute until CloudWatch shows it.
    pub delay: TimeDelta,
    /// Of the minute so far: the requests of each target, and of the mean target.
    requests: BTreeMap<String, f64>,
    per_target: f64,
    pub moments: Vec<Moment>,
}

impl<'a> Traffic<'a> {
    pub fn new(world: &'a World) -> Self {
        Self {
            world,
            delay: TimeDelta::zero(),
            requests: BTreeMap::new(),
            per_target: 0.0,
            moments: Vec::new(),
        }
    }

    /// Sends the load that `load` gives for each moment, to the account's one target group.
    pub async fn run(&mut self, duration: Duration, mut load: impl FnMut(DateTime<Utc>) -> f64) {
        let (world, end) = (self.world, self.world.now() + duration);
        while world.now() < end {
            let (at, load) = (world.now(), load(world.now()));
            let (arn, targets, live) = world.control(|ec2| {
                let arn = ec2.target_groups().next().expect("a target group").arn.clone();
                let healthy =
                    ec2.target_states(&arn).into_iter().filter(|(_, state)| *state == TargetState::Healthy);
                let targets: Vec<String> = healthy.map(|(id, _)| id.to_owned()).collect();
                (arn, targets, ec2.instances().filter(|it| it.is_live()).count())
            });
            self.moments.push(Moment { at, load, healthy: targets.len(), live });
            let into_minute = seconds(at.second().into()) + Duration::from_nanos(at.nanosecond().into());
            let step = STEP.min(seconds(60) - into_minute);
            let share = load * step.div_duration_f64(seconds(60)) / targets.len().max(1) as f64;
            self.per_target += if targets.is_empty() { 0.0 } else { share };
            targets.into_iter().for_each(|id| *self.requests.entry(id).or_default() += share);
            if into_minute + step >= seconds(60) {
                self.publish(&arn, at - into_minute);
            }
            world.run_for(step).await;
        }
    }

    fn publish(&mut self, arn: &str, minute: DateTime<Utc>) {
        let (mut cloudwatch, visible_at) = (self.world.cloudwatch(), minute + seconds(60) + self.delay);
        let group = arn.rsplit(':').next().unwrap_or_default();
        let per_target = std::mem::take(&mut self.per_target);
        cloudwatch.put(
            ["AWS/ApplicationELB", "RequestCountPerTarget", "TargetGroup", group],
            minute,
            per_target,
            visible_at,
        );
        for (id, requests) in std::mem::take(&mut self.requests) {
            let percent = (100.0 * requests / FULL_CPU).min(100.0);
            cloudwatch.put(["AWS/EC2", "CPUUtilization", "InstanceId", &id], minute, percent, visible_at);
        }
    }
}
