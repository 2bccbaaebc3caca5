use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const MINUTE: TimeDelta = TimeDelta::minutes(1);
const CPU: Proportional =
    Proportional { value: 50.0, period: MINUTE, warmup: TimeDelta::minutes(2), ceiling: 95.0 };

fn minute(count: i32) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + TimeDelta::days(20_000) + MINUTE * count
}

/// The units that served from each of these minutes on.
fn served(changes: &[(i32, u32)]) -> Served {
    let mut served = Served::default();
    changes.iter().for_each(|(at, units)| served.record(*units, TimeDelta::hours(1), minute(*at)));
    served
}

/// One point a minute, of which the last ends at minute 0.
fn points(values: &[f64]) -> Vec<Point> {
    let starts = (-(values.len() as i32)..0).map(minute);
    starts.zip(values).map(|(start, &value)| Point { start, value }).collect()
}

/// The target after each of these minutes' needs.
fn targets(mut target: u32, needs: impl IntoIterator<Item = Need>) -> Vec<u32> {
    let mut low = None;
    let step = |(at, need)| {
        Decision { target, low } = decide(&[need], target, &(0..=100), low, minute(at));
        target
    };
    (0..).zip(needs).map(step).collect()
}

#[test]
fn the_need_is_the_load_over_the_value() {
    let need = CPU.need(&points(&[75.0; 3]), &served(&[(-30, 8)]), minute(0));
    assert_eq!(need, Need::exactly(12.0));
}

#[test]
fn members_that_began_to_serve_after_the_point_are_not_multiplied_by_it() {
    let grown = served(&[(-30, 8), (-1, 12)]);
    assert_eq!(CPU.need(&points(&[75.0; 3]), &grown, minute(0)).at_least, 12.0);
}

#[test]
fn the_load_that_lost_members_left_to_the_others_asks_for_no_more_than_before() {
    let halved = served(&[(-30, 8), (-1, 4)]);
    assert_eq!(CPU.need(&points(&[45.0, 45.0, 90.0]), &halved, minute(0)).at_least, 7.2);
}

#[test]
fn a_metric_at_its_ceiling_at_least_doubles_the_group() {
    let tight = Proportional { value: 90.0, ..CPU };
    assert_eq!(tight.need(&points(&[100.0]), &served(&[(-30, 5)]), minute(0)).at_least, 10.0);
}

#[test]
fn a_metric_at_its_ceiling_or_with_nothing_serving_allows_no_shrink() {
    for (values, units) in [([100.0; 3], 5), ([70.0; 3], 0)] {
        let need = CPU.need(&points(&values), &served(&[(-30, units)]), minute(0));
        assert_eq!(targets(20, [need; 15]), [20; 15]);
    }
}

#[test]
fn missing_late_unfinished_and_broken_data_allow_no_shrink() {
    let (idle, eight) = (points(&[5.0; 4]), served(&[(-30, 8)]));
    assert_eq!(CPU.need(&idle, &eight, minute(0)).at_most, Some(0.8));
    for (points, now) in [
        (Vec::new(), 0),
        (idle.clone(), 5),
        (idle.clone(), -2),
        ([&idle[..2], &idle[3..]].concat(), 0),
        (points(&[5.0, 5.0, f64::NAN, 5.0]), 0),
    ] {
        assert_eq!(CPU.need(&points, &eight, minute(now)).at_most, None, "{points:?} at {now}");
    }
}

#[test]
fn a_group_grows_at_once_and_shrinks_after_ten_minutes_to_what_they_needed_at_most() {
    let needs = [20.0, 4.0, 9.0].into_iter().chain([4.0; 9]).map(Need::exactly);
    assert_eq!(targets(10, needs), [[20; 11].as_slice(), &[10]].concat());
}

#[test]
fn one_unknown_need_starts_the_wait_again_and_stops_no_growth() {
    let idle = [Need::exactly(0.0); 10];
    let needs = idle.into_iter().chain([Need::UNKNOWN]).chain(idle);
    assert_eq!(targets(5, needs), [5; 21]);
    assert_eq!(decide(&[Need::UNKNOWN, Need::exactly(7.0)], 5, &(0..=6), None, minute(0)).target, 6);
}

#[test]
fn time_that_nobody_observed_and_a_target_that_someone_changed_do_not_count() {
    let ask = |target, low, at| decide(&[Need::exactly(0.0)], target, &(0..=100), low, minute(at));
    let low = ask(5, ask(5, None, 0).low, 5).low;
    assert_eq!([ask(5, low, 10), ask(5, low, 30), ask(8, low, 10)].map(|it| it.target), [0, 5, 8]);
}

#[test]
fn a_steady_load_with_noise_turns_the_target_at_most_once() {
    for seed in 0..100 {
        let mut random = StdRng::seed_from_u64(seed);
        let (load, start) = (1.0 + 80.0 * random.random::<f64>(), random.random_range(0..=100));
        let needs = (0..600).map(|_| Need::exactly(load * (0.96 + 0.08 * random.random::<f64>())));
        let all = targets(start, needs);
        let directions = all.iter().dedup().tuple_windows().map(|(before, after)| after > before);
        assert!(directions.dedup().count() <= 1, "seed {seed}: {:?}", all.iter().dedup().collect_vec());
        assert!((0.96 * load..=1.04 * load / 0.9 + 1.0).contains(&f64::from(all[599])), "seed {seed}");
    }
}

#[test]
fn what_served_is_kept_for_as_long_as_asked_and_one_change_longer() {
    let mut all = served(&[(0, 3), (10, 9), (20, 5)]);
    assert_eq!(
        [(1, 5), (5, 15), (21, 30)].map(|(a, b)| all.between(minute(a), minute(b))),
        [(3, 3), (3, 9), (5, 5)]
    );
    all.record(5, TimeDelta::minutes(10), minute(100));
    assert_eq!(
        (all.between(minute(90), minute(100)), crate::to_json(&all).as_array().map(Vec::len)),
        ((5, 5), Some(1))
    );
}
