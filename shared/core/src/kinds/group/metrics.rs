//! A group that keeps metrics near their values: what to read, and what each reading asks for.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DurationRound, TimeDelta};
use itertools::Itertools;

use super::context::{Group, serves};
use super::target;
use super::units::Units;
use crate::cloud::{Metric, Series};
use crate::ids::InstanceId;
use crate::observed::Readings;
use crate::pass::Pass;
use crate::record::{Event, GroupState, Ledger, Member, Revision, Source, Tracking};
use crate::scaling::{self, Decision, Need, Point, Proportional};
use crate::spec::{GroupSpec, MetricKind, ScalingTarget, Statistic};
use crate::{Time, seconds};

/// EC2 has no CPU metric for a group, and CloudWatch bills each read. A pass reads this many members.
const CPU_SAMPLE: usize = 20;
/// A look reads one member, so it must differ by this much before a pass reads them all.
const LOOK_TOLERANCE: f64 = 0.1;
/// And a pass reads them all this often, for what stays within that tolerance.
const WHOLE_SAMPLE_EVERY: TimeDelta = seconds(3600);
/// CPU cannot show how much load there is beyond this.
const CPU_CEILING: f64 = 95.0;
/// Passes follow each other within seconds while members start.
const READ_EVERY: TimeDelta = seconds(30);
const MINUTE: TimeDelta = seconds(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Pass,
    Look,
}

/// What the stored record says of a group's metrics.
pub struct Tracked<'a> {
    pub revision: &'a Revision,
    pub spec: &'a GroupSpec,
    pub state: &'a GroupState,
    pub ledger: &'a Ledger,
}

impl<'a> Tracked<'a> {
    fn of(group: &'a Group, pass: &'a Pass) -> Self {
        Self { revision: group.revision, spec: group.spec, state: group.state, ledger: pass.ledger }
    }

    /// `None` if there is nothing to read now.
    pub fn reads(&self, reader: Reader, now: Time) -> Option<BTreeSet<Metric>> {
        let is_fresh = |at: Time| now < at + READ_EVERY && now < next_minute(at);
        if self.spec.scaling_targets().is_empty()
            || reader == Reader::Pass && self.state.tracking.read_at.is_some_and(is_fresh)
        {
            return None;
        }
        let sample = self.cpu_sample(now);
        let with_data = sample
            .iter()
            .filter(|member| self.state.tracking.cpu_offsets.contains_key(&member.id))
            .collect_vec();
        let choices = if with_data.is_empty() { sample.iter().collect() } else { with_data };
        let in_turn = choices.get((now.timestamp() / 60) as usize % choices.len().max(1));
        let sample = if reader == Reader::Look {
            in_turn.map(|member| **member).into_iter().collect()
        } else {
            sample.clone()
        };
        let of_target = |target: &ScalingTarget| match target.metric {
            MetricKind::Cpu => sample.iter().map(|member| self.cpu_of(&member.id)).collect(),
            _ => self.metrics_of(target),
        };
        Some(self.spec.scaling_targets().iter().flat_map(of_target).collect())
    }

    fn warmup(&self) -> TimeDelta {
        seconds(self.spec.scaling.as_ref().map_or(0, |scaling| scaling.warmup))
    }

    fn warm_at(&self, member: &Member) -> Time {
        member.launched_at + self.state.boot() + self.warmup()
    }

    /// Instance ids are random, so the first are as good as any.
    fn cpu_sample(&self, now: Time) -> Vec<&'a Member> {
        let members = self.ledger.members.values();
        members
            .filter(|it| it.counts() && it.is_healthy() && self.warm_at(it) <= now)
            .take(CPU_SAMPLE)
            .collect()
    }

    fn period(&self, target: &ScalingTarget) -> TimeDelta {
        match target.metric {
            MetricKind::Cpu => self.cpu_period(),
            _ => target.period.map_or(MINUTE, seconds),
        }
    }

    fn cpu_period(&self) -> TimeDelta {
        if self.spec.launch.monitoring == Some(true) { MINUTE } else { MINUTE * 5 }
    }

    fn cpu_of(&self, id: &InstanceId) -> Metric {
        let dimensions = [("InstanceId".into(), id.into())].into();
        let (statistic, period) = (Statistic::Average, self.cpu_period());
        Metric::CloudWatch(Series {
            namespace: "AWS/EC2".into(),
            name: "CPUUtilization".into(),
            dimensions,
            statistic,
            period,
        })
    }

    /// For a target other than `cpu`. Their values add up.
    fn metrics_of(&self, target: &ScalingTarget) -> Vec<Metric> {
        let series = |namespace: &str, name: &str, dimensions, statistic| {
            let (namespace, name, period) = (namespace.into(), name.into(), self.period(target));
            Metric::CloudWatch(Series { namespace, name, dimensions, statistic, period })
        };
        let requests = self.spec.service.target_group_arns.iter().filter_map(|arn| {
            let dimensions = [("TargetGroup".into(), arn.as_str().rsplit(':').next()?.into())].into();
            Some(series("AWS/ApplicationELB", "RequestCountPerTarget", dimensions, Statistic::Sum))
        });
        let queue = target.queue_name.as_ref().and_then(|name| self.revision.pins.queues.get(name));
        match (target.metric, &target.namespace, &target.metric_name) {
            (MetricKind::RequestsPerTarget, ..) => requests.collect(),
            (MetricKind::Custom, Some(namespace), Some(name)) => {
                vec![series(
                    namespace,
                    name,
                    target.dimensions.clone(),
                    target.statistic.unwrap_or(Statistic::Average),
                )]
            }
            _ => queue.map(|url| Metric::Queue { url: url.clone() }).into_iter().collect(),
        }
    }

    /// The points of each member that was read, from when it was warm.
    fn cpu_by_member(&self, readings: &Readings, now: Time) -> Vec<(&'a Member, Vec<Point>)> {
        let points = |member: &'a Member| {
            let points = readings.get(&self.cpu_of(&member.id))?.iter();
            Some((member, points.filter(|point| point.start >= self.warm_at(member)).copied().collect()))
        };
        self.cpu_sample(now).into_iter().filter_map(points).collect()
    }

    /// The group's CPU in each period for which most of the warm members have reported.
    fn mean_cpu(&self, members: &[(&Member, Vec<Point>)]) -> Vec<Point> {
        let mut periods = BTreeMap::<Time, Vec<(f64, f64)>>::new();
        for (member, points) in members {
            let weight = f64::from(self.state.weight(&member.place.pool));
            points
                .iter()
                .for_each(|point| periods.entry(point.start).or_default().push((point.value, weight)));
        }
        let means = periods.into_iter().filter_map(|(start, values)| {
            let warm = members.iter().filter(|(member, _)| self.warm_at(member) <= start).count();
            let (sum, weights) = values
                .iter()
                .fold((0.0, 0.0), |sums, (value, weight)| (sums.0 + value * weight, sums.1 + weight));
            (2 * values.len() > warm).then_some(Point { start, value: sum / weights })
        });
        means.collect()
    }

    fn need(&self, target: &ScalingTarget, readings: &Readings, reader: Reader, now: Time) -> Need {
        let Tracking { served, cpu_offsets, low, .. } = &self.state.tracking;
        let rule = Proportional {
            value: target.value,
            period: self.period(target),
            warmup: self.warmup(),
            ceiling: f64::MAX,
        };
        let metrics = self.metrics_of(target);
        let read: Vec<_> = metrics.iter().filter_map(|metric| readings.get(metric)).collect();
        let sums =
            read.iter().copied().flatten().map(|point| (point.start, point.value)).into_grouping_map().sum();
        let points = sums.into_iter().map(|(start, value)| Point { start, value }).collect_vec();
        match target.metric {
            MetricKind::QueueBacklog => {
                points.first().map_or(Need::UNKNOWN, |it| Need::exactly(it.value / target.value))
            }
            MetricKind::Custom => rule.need(&points, served, now),
            MetricKind::RequestsPerTarget => {
                // A balancer gives a new target its share at once.
                let need = Proportional { warmup: MINUTE, ..rule }.need(&points, served, now);
                Need { at_most: need.at_most.filter(|_| read.len() == metrics.len()), ..need }
            }
            MetricKind::Cpu => {
                let (rule, mut members) =
                    (Proportional { ceiling: CPU_CEILING, ..rule }, self.cpu_by_member(readings, now));
                if reader == Reader::Pass || cpu_offsets.len() < 2 {
                    return rule.need(&self.mean_cpu(&members), served, now);
                }
                for (member, points) in &mut members {
                    let offset = cpu_offsets.get(&member.id).copied().unwrap_or(0.0);
                    points.iter_mut().for_each(|point| point.value -= offset);
                }
                let Need { at_least, at_most } = rule.need(&self.mean_cpu(&members), served, now);
                let doubt = if low.is_some() { 1.0 - LOOK_TOLERANCE } else { 1.0 + LOOK_TOLERANCE };
                Need {
                    at_least: (at_least * (1.0 - LOOK_TOLERANCE)).max(1.0),
                    at_most: at_most.map(|units| units * doubt),
                }
            }
        }
    }

    /// Beside an autoscaler, the metrics only set a floor under what Kubernetes may shrink to.
    fn sets_a_floor(&self) -> bool {
        self.spec.auto_scaler.as_ref().is_some_and(|scaler| scaler.enabled)
    }

    fn current(&self) -> u32 {
        let floor = self.state.tracking.floor.filter(|_| self.sets_a_floor());
        floor.unwrap_or(u32::MAX).min(self.state.target(self.spec))
    }

    /// With the target that needs the most, and the names of those that lack data.
    fn decide(&self, readings: &Readings, reader: Reader, now: Time) -> (Decision, String, Vec<String>) {
        let targets = self.spec.scaling_targets();
        let needs = targets.iter().map(|target| self.need(target, readings, reader, now)).collect_vec();
        let decision = scaling::decide(
            &needs,
            self.current(),
            &self.state.bounds(self.spec),
            self.state.tracking.low,
            now,
        );
        let named = || targets.iter().map(name_of).zip(&needs);
        let largest = named().max_by(|(_, a), (_, b)| a.at_least.total_cmp(&b.at_least));
        let largest = largest.map(|(name, need)| match need.at_most {
            None if need.at_least == 1.0 => format!("{name} needs a member to be measured on"),
            _ => format!("{name} needs {:.1}", need.at_least),
        });
        let is_empty = self.ledger.members.is_empty();
        (
            decision,
            largest.unwrap_or_default(),
            named().filter(|(_, need)| need.at_most.is_none() && !is_empty).map(|(name, _)| name).collect(),
        )
    }
}

fn name_of(target: &ScalingTarget) -> String {
    match (&target.queue_name, &target.metric_name) {
        (Some(queue), _) => format!("the queue {queue}"),
        (_, Some(metric)) => format!("the metric {metric}"),
        _ => format!("the metric {}", target.metric),
    }
}

fn next_minute(after: Time) -> Time {
    after.duration_trunc(MINUTE).unwrap_or(after) + MINUTE
}

pub fn record_served(group: &mut Group, pass: &Pass) {
    let Some(scaling) = &group.spec.scaling else { return group.state.tracking = Tracking::default() };
    let units = group.units(pass.ledger.members.values().filter(|member| serves(pass, member)));
    let kept = scaling::look_back(MINUTE * 5) + seconds(scaling.warmup);
    group.state.tracking.served.record(units.0, kept, pass.now);
}

pub fn follow(group: &mut Group, pass: &mut Pass) {
    if group.spec.scaling.is_none() {
        return;
    }
    let now = pass.now;
    if let Some(readings) = &pass.observed.metrics {
        act_on(group, pass, readings);
    }
    let tracking = &group.state.tracking;
    if !tracking.lacking.is_empty() {
        let (names, cause) = (tracking.lacking.join(" or "), tracking.unread.as_deref().unwrap_or_default());
        group.remarks.push(
            format!("There is no recent data for {names}, so the group does not shrink. {cause}")
                .trim_end()
                .into(),
        );
    }
    // The period in which the load rose shows only a part of the rise.
    if tracking.grew_at.is_some_and(|at| now < at + MINUTE) {
        pass.plan.look(next_minute(now) + seconds(2));
    }
    if tracking.cpu_offsets.len() > 1 {
        pass.plan.remind(now + WHOLE_SAMPLE_EVERY);
    }
    // A growth may have fallen short by less than a look can tell.
    let tracked = Tracked::of(group, pass);
    let has_cpu = group.spec.scaling_targets().iter().any(|target| target.metric == MetricKind::Cpu);
    let measured_after = group.state.boot() + tracked.warmup() + (tracked.cpu_period() + MINUTE) * 2;
    if let Some(at) = tracking.grew_at.map(|at| at + measured_after).filter(|at| has_cpu && now < *at) {
        pass.plan.remind(at);
    }
}

fn act_on(group: &mut Group, pass: &mut Pass, readings: &Readings) {
    let (now, tracked) = (pass.now, Tracked::of(group, pass));
    let (Decision { target, low }, largest, lacking) = tracked.decide(readings, Reader::Pass, now);
    let members = tracked.cpu_by_member(readings, now);
    let newest = tracked.mean_cpu(&members).pop();
    let offset = |(member, points): &(&Member, Vec<Point>)| {
        let (mean, own) =
            newest.zip(points.iter().find(|point| Some(point.start) == newest.map(|it| it.start)))?;
        Some((member.id.clone(), own.value - mean.value))
    };
    let cpu_offsets = members.iter().filter_map(offset).collect();
    let (before, floor) = (group.target().0, tracked.sets_a_floor().then_some(target));

    let after = if floor.is_some() { before.max(target) } else { target };
    target::set(group.state, group.spec, Units(after));
    let tracking = &mut group.state.tracking;
    let unread = pass.observed.unread.get(&Source::Metrics).map(ToString::to_string);
    let (served, grew_at) =
        (std::mem::take(&mut tracking.served), (after > before).then_some(now).or(tracking.grew_at));
    *tracking = Tracking { served, low, floor, cpu_offsets, lacking, unread, read_at: Some(now), grew_at };
    if after != before {
        let is_capped = after == *group.state.bounds(group.spec).end();
        let reason = match (after > before, is_capped) {
            (true, true) => format!("The target is now {after}, its Maximum, because {largest}."),
            (true, false) => format!("The target is now {after}, because {largest}."),
            (false, _) => {
                format!("The target is now {after}, because no more was needed for ten minutes: {largest}.")
            }
        };
        pass.note(Event::Scaled, reason);
    }
}

/// Whether a pass on these readings would have something to do or to store.
pub fn finds_work(group: &Group, pass: &Pass) -> bool {
    let Some(readings) = &pass.observed.metrics else { return false };
    let (tracked, stored) = (Tracked::of(group, pass), &group.state.tracking);
    let (decision, _, lacking) = tracked.decide(readings, Reader::Look, pass.now);
    let is_unconfirmed = stored.low.is_some_and(|low| pass.now >= low.seen_at + scaling::CONFIRM_EVERY);
    let peak = |low: Option<scaling::LowNeed>| low.map(|low| low.peak);
    decision.target != tracked.current()
        || peak(decision.low) != peak(stored.low)
        || is_unconfirmed
        || lacking != stored.lacking
}
