use chrono::TimeDelta;
use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::*;

const COSTS: Costs = Costs { on_demand_price: 1.0, moves: MoveCost::OF_A_NODE, downtime_weight: 10.0 };

/// Whether there is Spot, and its price, at each sample.
type Zone = Vec<(bool, f64)>;

/// Spells whose lengths are spread evenly on a log scale, up to the given numbers of samples.
fn generate(random: &mut StdRng, samples: usize, longest_up: f64, longest_down: f64) -> Zone {
    let (mut zone, mut up) = (Vec::new(), random.random_bool(0.5));
    while zone.len() < samples {
        let length = if up { longest_up } else { longest_down }.powf(random.random()).round();
        zone.extend(std::iter::repeat_n((up, random.random_range(0.2..0.5)), length as usize));
        up = !up;
    }
    zone.truncate(samples);
    zone
}

fn recording(zones: &[Zone], gap_seconds: u32) -> Recording {
    let trace = |(index, zone): (usize, &Zone)| {
        let (data, prices): (Vec<u8>, Vec<f64>) =
            zone.iter().map(|(up, price)| (u8::from(*up), *price)).unzip();
        let text =
            json!({"metadata": {"gap_seconds": gap_seconds}, "data": data, "prices": prices}).to_string();
        Trace::parse(&format!("zone-{index}_type.json"), &text, None).unwrap()
    };
    Recording::new(zones.iter().enumerate().map(trace).collect()).unwrap()
}

fn drawn(zones: &[&str]) -> Recording {
    recording(
        &zones.iter().map(|zone| zone.chars().map(|mark| (mark == '#', 0.25)).collect()).collect_vec(),
        3600,
    )
}

fn is_possible(recording: &Recording, path: &[Place]) -> bool {
    path.len() == recording.samples()
        && path.iter().enumerate().all(|(at, place)| recording.has_room(*place, at))
}

#[test]
fn the_optimum_matches_brute_force() {
    for seed in 0..40 {
        let random = &mut StdRng::seed_from_u64(seed);
        let zones = [(); 2].map(|()| generate(random, 7, 4.0, 3.0));
        let recording = recording(&zones, random.random_range(600..4000));
        let every_path = (0..7).map(|_| recording.places()).multi_cartesian_product();
        let possible = every_path.filter(|path| is_possible(&recording, path));
        let least = possible.map(|path| Score::of_path(&recording, &COSTS, &path).j).fold(f64::MAX, f64::min);

        let path = optimum::path(&recording, &COSTS);
        assert!(is_possible(&recording, &path), "seed {seed}");
        assert!((Score::of_path(&recording, &COSTS, &path).j - least).abs() < 1e-12, "seed {seed}");
    }
}

#[test]
fn cutting_a_trace_short_leaves_earlier_choices_unchanged() {
    for seed in 0..20 {
        let random = &mut StdRng::seed_from_u64(seed);
        let gap_seconds = [20, 195, 600][seed as usize % 3];
        let zones = [(); 3].map(|()| generate(random, 600, 60.0, 100.0));
        let whole = policy_path(&recording(&zones, gap_seconds), &COSTS);
        assert!(is_possible(&recording(&zones, gap_seconds), &whole), "seed {seed}");

        let cut = random.random_range(1..600);
        let start = zones.map(|zone| zone[..cut].to_vec());
        assert_eq!(policy_path(&recording(&start, gap_seconds), &COSTS), whole[..cut], "seed {seed}");
    }
}

#[test]
fn the_policy_cannot_see_a_zone_it_does_not_try() {
    let (flickering, steady) = (drawn(&["########..", ".#.#..#.##"]), drawn(&["########..", "##########"]));
    assert_eq!(policy_path(&flickering, &COSTS), policy_path(&steady, &COSTS));
}

#[test]
fn no_one_timer_beats_the_policy_over_a_calm_and_a_rough_market() {
    let random = &mut StdRng::seed_from_u64(1);
    let costs = Costs { moves: MoveCost::anywhere(TimeDelta::minutes(5)), ..COSTS };
    let [calm, rough] = [(3000.0, 300.0), (30.0, 60.0)].map(|(up, down)| {
        replay(&recording(&[(); 2].map(|()| generate(random, 10_000, up, down)), 195), &costs).rows
    });
    let totals = calm.iter().zip(&rough).map(|(a, b)| (a.name.as_str(), a.j_over_optimum + b.j_over_optimum));
    let ranking = totals.sorted_by(|a, b| a.1.total_cmp(&b.1)).collect_vec();
    assert_eq!([ranking[0].0, ranking[1].0], ["optimum", "spotkeeper"], "{ranking:?}");
}

#[test]
fn scores_follow_the_definition() {
    let costs = Costs { moves: MoveCost::anywhere(TimeDelta::minutes(6)), ..COSTS };
    let rows = replay(&drawn(&["####..####"]), &costs).rows;
    let score = |name| {
        let Score { availability, bill, moves, j, .. } =
            rows.iter().find(|row| row.name == name).unwrap().score;
        format!("{availability:.3} {bill:.2} {moves} {j:.3}")
    };
    assert_eq!(score("revert at once"), "0.980 4.00 2 0.600");
    assert_eq!(score("timer 240 min"), "0.980 5.50 2 0.750");
    assert_eq!(score("pinned request"), "0.790 2.00 1 2.300");
}

#[test]
fn a_move_costs_more_when_the_disks_change_zone() {
    let recording = drawn(&["#####", "#####"]);
    let minutes_down = |path: &[Place]| {
        ((1.0 - Score::of_path(&recording, &COSTS, path).availability) * recording.hours() * 60.0).round()
    };
    let [a, b, on_demand] = [Place::Spot(0), Place::Spot(1), Place::OnDemand];
    assert_eq!(minutes_down(&[b, on_demand, on_demand, b, b]), 4.0);
    assert_eq!(minutes_down(&[b, on_demand, on_demand, a, a]), 12.0);
    assert_eq!(minutes_down(&[on_demand, a, b, b, b]), 12.0);
}

#[test]
fn a_node_returns_to_spot_in_the_zone_of_its_disks() {
    let recording = drawn(&["............######", "######......######"]);
    assert_eq!(policy_path(&recording, &COSTS).last(), Some(&Place::Spot(1)));
}

fn parse(file: &str, trace: Value) -> Result<Trace, TraceError> {
    Trace::parse(file, &trace.to_string(), None)
}

#[test]
fn quoted_numbers_are_read() {
    let quoted = json!({"metadata": {"gap_seconds": "60"}, "data": ["1", 0], "prices": ["0.918000", "1"]});
    let plain = json!({"metadata": {"gap_seconds": 60}, "data": [1, 0], "prices": [0.918, 1]});
    assert_eq!(parse("a_t.json", quoted).unwrap(), parse("a_t.json", plain).unwrap());
}

#[test]
fn a_malformed_trace_is_refused_by_name() {
    let metadata = json!({"gap_seconds": 60});
    for (trace, fault) in [
        (json!("text"), "expected an object with metadata and data"),
        (json!({"data": [1]}), "missing field `metadata`"),
        (json!({"metadata": {"gap_seconds": 0}, "data": [1]}), "gap_seconds is 0"),
        (json!({"metadata": metadata, "data": []}), "no samples"),
        (json!({"metadata": metadata, "data": [1, -1]}), "data[1] is -1"),
        (json!({"metadata": metadata, "data": [1]}), "--spot-ratio"),
        (json!({"metadata": metadata, "data": [1], "prices": [1, 1]}), "2 prices for 1 samples"),
        (json!({"metadata": metadata, "data": [1], "prices": [-1]}), "prices[0] is -1"),
    ] {
        let message = parse("a_t.json", trace).unwrap_err().to_string();
        assert!(message.starts_with("a_t.json: ") && message.contains(fault), "{message}");
    }
}

#[test]
fn misaligned_traces_are_refused_by_name() {
    let trace = |file, gap: u32, start: &str, samples| {
        let ones = vec![1; samples];
        parse(
            file,
            json!({"metadata": {"gap_seconds": gap, "start_time": start}, "data": ones, "prices": ones}),
        )
    };
    for (other, fault) in [
        (trace("b_t.json", 30, "noon", 2), "every 30 s, not every 60 s"),
        (trace("b_t.json", 60, "dusk", 2), "starts at \"dusk\""),
        (trace("b_t.json", 60, "noon", 3), "3 samples, not 2"),
        (trace("a_u.json", 60, "noon", 2), "both record a"),
    ] {
        let traces = vec![trace("a_t.json", 60, "noon", 2).unwrap(), other.unwrap()];
        let message = Recording::new(traces).unwrap_err().to_string();
        assert!(
            message.contains(".json does not line up with a_t.json") && message.contains(fault),
            "{message}"
        );
    }
}

const GROUP: GroupCosts =
    GroupCosts { members: 12, on_demand_price: 1.0, boot: TimeDelta::minutes(5), downtime_weight: 10.0 };

fn stormy(seed: u64) -> Vec<Zone> {
    let random = &mut StdRng::seed_from_u64(seed);
    (0..3).map(|_| generate(random, 500, 150.0, 40.0)).collect()
}

#[test]
fn a_group_is_billed_from_each_launch_and_short_until_the_boot_ends() {
    let costs = GroupCosts { members: 4, boot: TimeDelta::minutes(61), ..GROUP };
    let path = [[4, 0], [1, 3], [1, 3], [1, 3]].map(Vec::from);
    let row = group::score("drawn", &drawn(&["####"]), &costs, &path);
    let bill = (4.0 * 0.25 + 3.0 * 3.25) / 16.0;
    assert_eq!((row.bill_share, row.launches, row.minutes_below_half), (bill, 7, 120.0));
    assert_eq!(row.j, bill + 10.0 * 2.0 * 0.75 * 0.75 / 4.0);
}

#[test]
fn a_group_holds_only_what_a_zone_has_room_for_and_never_less_than_its_target() {
    for seed in 0..4 {
        let recording = recording(&stormy(seed), 300);
        for (sample, held) in replay_group(&recording, &GROUP).path.iter().enumerate() {
            assert!((0..3).all(|zone| held[zone] <= recording.room(zone, sample)), "seed {seed} at {sample}");
            assert!(held.iter().sum::<u32>() >= GROUP.members, "seed {seed} at {sample}");
        }
    }
}

#[test]
fn a_group_does_not_see_the_future() {
    let (market, other) = (stormy(1), stormy(2));
    let spliced = market.iter().zip(&other).map(|(past, future)| [&past[..300], &future[300..]].concat());
    let [one, two] =
        [spliced.collect(), market].map(|zones| replay_group(&recording(&zones, 300), &GROUP).path);
    assert!(one[..300] == two[..300] && one != two);
}

#[test]
fn a_group_in_a_calm_market_launches_each_member_once() {
    let calm = vec![vec![(true, 0.3); 1000]; 3];
    let replay = replay_group(&recording(&calm, 300), &GROUP);
    assert_eq!((replay.rows[0].launches, replay.path.last()), (12, Some(&vec![4, 4, 4, 0])));
}
