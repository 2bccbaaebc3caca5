mod groups;

use chrono::{DateTime, TimeDelta, Utc};

use super::*;

fn minute(count: i64) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + TimeDelta::days(20_000) + TimeDelta::minutes(count)
}

fn pool(zone: &str) -> Pool {
    Pool::new("m5.large", zone)
}

fn query(zones: &[&str]) -> PlacementQuery {
    PlacementQuery::new(zones.iter().map(|zone| pool(zone)).collect())
}

fn priced(prices: &[(&str, f64)]) -> Market {
    Market {
        spot_prices: prices.iter().map(|(zone, price)| (pool(zone), *price)).collect(),
        on_demand_prices: [("m5.large".to_owned(), 0.1)].into(),
        ..Market::default()
    }
}

fn see(market: &mut Market, zone: &str, at: i64, seen: Seen) {
    market.record(&Sighting { pool: pool(zone), at: minute(at), seen });
}

fn reclaimed_after(minutes: i64) -> Seen {
    Seen::Interrupted { ran_seconds: minutes * 60 }
}

fn launch(market: &Market, query: &PlacementQuery, at: i64) -> Placement {
    where_to_launch(market, query, minute(at), minute(at)).choice
}

fn spot(zones: &[&str]) -> Placement {
    Placement::Spot(query(zones).pools)
}

/// The first minute, from `since`, at which an On-Demand instance is told to try Spot.
fn first_try(market: &Market, query: &PlacementQuery, since: i64) -> i64 {
    let mut now = minute(since);
    while let Revert::AskAgainAt(later) = when_to_revert(market, query, &pool("a"), minute(since), now).choice
    {
        assert!(later > now && later < minute(since + 10_000));
        now = later;
    }
    (now - minute(0)).num_minutes()
}

/// Runs of half an hour in `zone`, hourly, ending at minute 0.
fn churn(market: &mut Market, zone: &str) {
    (0..10).for_each(|hour| see(market, zone, -60 * hour, reclaimed_after(30)));
}

/// Three runs of three minutes, ending at minute 9.
fn storm() -> Market {
    let mut market = Market::default();
    [3, 6, 9].into_iter().for_each(|at| see(&mut market, "a", at, reclaimed_after(3)));
    market
}

#[test]
fn a_market_with_no_prices_still_launches() {
    let advice = where_to_launch(&Market::default(), &query(&["b", "a"]), minute(0), minute(0));
    assert_eq!(advice.choice, spot(&["b", "a"]));
    assert!(advice.reason.contains("price unknown"), "{}", advice.reason);
}

#[test]
fn the_cheapest_pool_comes_first_and_the_reason_has_its_numbers() {
    let advice =
        where_to_launch(&priced(&[("a", 0.04), ("b", 0.03)]), &query(&["a", "b"]), minute(0), minute(0));
    assert_eq!(advice.choice, spot(&["b", "a"]));
    assert_eq!(
        advice.reason,
        "The best of 2 open Spot pools is m5.large in b \
         ($0.0300 an hour, expected to last 5.0 h, 50% likely to launch)."
    );
}

#[test]
fn orientation_decides_between_a_cheap_pool_and_a_calm_one() {
    let mut market = priced(&[("a", 0.025), ("b", 0.04)]);
    churn(&mut market, "a");
    see(&mut market, "b", 0, Seen::Left { ran_seconds: 86_400 });
    let oriented =
        |to: Orientation| PlacementQuery { downtime_weight: to.downtime_weight(), ..query(&["a", "b"]) };
    assert_eq!(launch(&market, &oriented(Orientation::Cost), 60), spot(&["a", "b"]));
    assert_eq!(launch(&market, &oriented(Orientation::Availability), 60), spot(&["b", "a"]));
}

#[test]
fn a_fleet_is_not_offered_a_pool_that_is_shaken_or_churns() {
    let (query, mut market) = (query(&["a", "b", "c", "d"]), priced(&[("a", 0.02), ("b", 0.06)]));
    let offered =
        |market: &Market| Placement::Spot(shortlist(market, &query, query.pools.clone(), minute(60)));
    assert_eq!(offered(&market), spot(&["a", "b", "c", "d"]));
    ["a", "b", "d"]
        .into_iter()
        .for_each(|zone| see(&mut market, zone, 0, Seen::Left { ran_seconds: 86_400 }));
    churn(&mut market, "c");
    see(&mut market, "d", 55, Seen::RebalanceHint);
    assert_eq!(offered(&market), spot(&["a", "b"]));
}

#[test]
fn interruptions_fade_with_age() {
    let mut market = priced(&[("a", 0.03), ("b", 0.033)]);
    churn(&mut market, "a");
    assert_eq!(launch(&market, &query(&["a", "b"]), 60), spot(&["b", "a"]));
    assert_eq!(launch(&market, &query(&["a", "b"]), 30 * 24 * 60), spot(&["a", "b"]));
}

#[test]
fn a_preferred_type_leads_until_it_is_reclaimed() {
    let (dear, cheap) = (Pool::new("c5.large", "a"), pool("a"));
    let mut market = priced(&[("a", 0.03)]);
    market.spot_prices.insert(dear.clone(), 0.06);
    let query = PlacementQuery {
        preferred_types: vec!["c5.large".into()],
        ..PlacementQuery::new(vec![cheap.clone(), dear.clone()])
    };
    assert_eq!(launch(&market, &query, 0), Placement::Spot(vec![dear.clone(), cheap.clone()]));
    market.record(&Sighting { pool: dear.clone(), at: minute(0), seen: reclaimed_after(600) });
    assert_eq!(launch(&market, &query, 0), Placement::Spot(vec![cheap, dear]));
}

#[test]
fn disks_keep_a_resource_in_their_zone_while_it_has_room() {
    let move_cost = MoveCost { within_zone: TimeDelta::minutes(2), across_zones: TimeDelta::minutes(15) };
    let query = PlacementQuery { zone: Some("a".into()), move_cost, ..query(&["b", "a"]) };
    let mut market = priced(&[("a", 0.05), ("b", 0.02)]);
    assert_eq!(launch(&market, &query, 0), spot(&["a", "b"]));
    assert_eq!(on_demand_pools(&market, &query, minute(0)), [pool("a"), pool("b")]);
    see(&mut market, "a", 0, Seen::Refused);
    assert_eq!(launch(&market, &query, 0), spot(&["b"]));
}

#[test]
fn a_zone_that_lacks_the_type_is_left_out_unless_all_do() {
    let market =
        Market { offerings: [("m5.large".to_owned(), ["b".to_owned()].into())].into(), ..Market::default() };
    assert_eq!(launch(&market, &query(&["a", "b"]), 0), spot(&["b"]));
    assert_eq!(launch(&market, &query(&["a", "c"]), 0), spot(&["a", "c"]));
}

#[test]
fn a_long_list_is_exhausted_though_its_first_refusal_has_lapsed() {
    let mut market = Market::default();
    see(&mut market, "a", 0, Seen::Refused);
    see(&mut market, "b", 5, Seen::Refused);
    let advice = where_to_launch(&market, &query(&["a", "b"]), minute(0), minute(5));
    assert_eq!(advice.choice, Placement::OnDemand(Fallback::AllRefused));
}

#[test]
fn an_earlier_refusal_puts_a_pool_last_but_is_no_reason_to_fall_back() {
    let mut market = Market::default();
    see(&mut market, "a", 0, Seen::Refused);
    let later = minute(0) + TimeDelta::seconds(30);
    assert_eq!(where_to_launch(&market, &query(&["a", "b"]), later, later).choice, spot(&["b", "a"]));
}

#[test]
fn a_later_launch_lifts_a_refusal_and_a_partial_launch_does_not() {
    let mut market = Market::default();
    let since_start = |market: &Market| where_to_launch(market, &query(&["a"]), minute(0), minute(2)).choice;
    see(&mut market, "a", 0, Seen::Refused);
    see(&mut market, "a", 0, Seen::Launched);
    assert_eq!(since_start(&market), Placement::OnDemand(Fallback::AllRefused));
    see(&mut market, "a", 1, Seen::Launched);
    assert_eq!(since_start(&market), spot(&["a"]));
}

#[test]
fn a_refusal_for_price_stops_only_those_who_would_pay_no_more() {
    let mut market = Market::default();
    see(&mut market, "a", 0, Seen::priced_out(Some(0.02)));
    let capped = |max_price| launch(&market, &PlacementQuery { max_price, ..query(&["a"]) }, 0);
    assert_eq!([capped(None), capped(Some(0.021))], [spot(&["a"]), spot(&["a"])]);
    assert_eq!(capped(Some(0.02)), Placement::OnDemand(Fallback::AllRefused));
}

#[test]
fn spot_is_retried_until_the_fallback_is_due() {
    let query = PlacementQuery { fallback_after: Some(TimeDelta::minutes(5)), ..query(&["a"]) };
    let mut market = Market::default();
    see(&mut market, "a", 0, Seen::Refused);
    let at = |now| where_to_launch(&market, &query, minute(0), minute(now)).choice;
    assert_eq!(at(0), Placement::WaitUntil(minute(1)));
    assert_eq!(at(3), spot(&["a"]));
    assert_eq!(at(5), Placement::OnDemand(Fallback::AllRefused));
}

#[test]
fn on_demand_is_never_chosen_when_it_is_ruled_out() {
    let query = PlacementQuery { fallback_after: None, ..query(&["a"]) };
    let mut market = storm();
    assert_eq!(launch(&market, &query, 9), spot(&["a"]));
    see(&mut market, "a", 9, Seen::Refused);
    assert_eq!(launch(&market, &query, 9), Placement::WaitUntil(minute(10)));
}

#[test]
fn an_on_demand_refusal_rests_that_pool_for_a_minute() {
    let mut market = Market::default();
    see(&mut market, "a", 0, Seen::OnDemandRefused);
    assert_eq!(on_demand_pools(&market, &query(&["a", "b"]), minute(0)), [pool("b")]);
    assert_eq!(on_demand_pools(&market, &query(&["a", "b"]), minute(1)).len(), 2);
    assert_eq!(launch(&market, &query(&["a"]), 0), spot(&["a"]));
}

#[test]
fn a_storm_ends_on_demand_for_a_hold_that_grows() {
    let query = query(&["a", "b", "c"]);
    let (mut market, mut now, mut runs, mut holds) = (Market::default(), 0, 0, Vec::new());
    while holds.len() < 6 {
        let zone = match launch(&market, &query, now) {
            Placement::Spot(pools) => pools[0].zone.clone(),
            other => {
                assert_eq!((other, runs), (Placement::OnDemand(Fallback::Storm), 3 + holds.len()));
                holds.push(first_try(&market, &query, now) - now);
                now += holds[holds.len() - 1];
                "a".to_owned()
            }
        };
        (now, runs) = (now + 3, runs + 1);
        see(&mut market, &zone, now, reclaimed_after(3));
    }
    assert!(holds[0] >= 30 && holds[..5].is_sorted_by(|earlier, later| earlier < later), "{holds:?}");
    assert_eq!(holds[4..], [480, 480]);
}

#[test]
fn one_good_run_ends_a_storm() {
    let mut market = storm();
    see(&mut market, "a", 200, reclaimed_after(120));
    see(&mut market, "a", 203, reclaimed_after(3));
    assert_eq!(launch(&market, &query(&["a"]), 203), spot(&["a"]));
}

#[test]
fn instances_reclaimed_together_are_not_a_storm() {
    let mut market = Market::default();
    ["a", "b", "c"].into_iter().for_each(|zone| see(&mut market, zone, 5, reclaimed_after(5)));
    assert_eq!(launch(&market, &query(&["a", "b", "c"]), 5), spot(&["a", "b", "c"]));
}

#[test]
fn a_storm_spares_a_pool_with_a_survivor_and_a_resource_born_after_it() {
    let survivor = PlacementQuery {
        running: vec![Running { pool: pool("b"), since: minute(-60) }],
        ..query(&["a", "b"])
    };
    assert_eq!(launch(&storm(), &survivor, 9), spot(&["b"]));
    assert_eq!(launch(&storm(), &PlacementQuery { created: minute(10), ..query(&["a"]) }, 10), spot(&["a"]));
}

#[test]
fn the_wait_for_spot_grows_with_churn_and_with_the_cost_of_a_move() {
    let mut calm = priced(&[("a", 0.03)]);
    let mut churning = calm.clone();
    see(&mut calm, "a", 0, reclaimed_after(3000));
    churn(&mut churning, "a");
    let slow = PlacementQuery { move_cost: MoveCost::anywhere(TimeDelta::minutes(3)), ..query(&["a"]) };
    assert_eq!(first_try(&calm, &query(&["a"]), 0), 1);
    let wait = first_try(&churning, &query(&["a"]), 0);
    assert!(wait > 60 && first_try(&churning, &slow, 0) > 2 * wait, "{wait}");
}

#[test]
fn spot_that_is_over_the_cap_or_saves_nothing_is_not_returned_to() {
    let capped = PlacementQuery { max_price: Some(0.02), ..query(&["a"]) };
    for (price, query) in [(0.03, capped), (0.1, query(&["a"]))] {
        let advice = when_to_revert(&priced(&[("a", price)]), &query, &pool("a"), minute(0), minute(600));
        assert_eq!(advice.choice, Revert::AskAgainAt(minute(660)));
    }
}

#[test]
fn hints_that_follow_the_instance_cause_a_bounded_number_of_moves() {
    for (zones, expected) in [(&["a"][..], &["a"][..]), (&["a", "b", "c"], &["b", "c", "c"])] {
        let (mut market, mut zone, mut moves) = (Market::default(), "a".to_owned(), Vec::new());
        for now in 0..50 {
            see(&mut market, &zone, now, Seen::RebalanceHint);
            if let Some(next) = safer_pools(&market, &query(zones), &pool(&zone), minute(now)).choice.first()
            {
                zone = next.zone.clone();
                moves.push(zone.clone());
            }
        }
        assert_eq!(moves, expected);
    }
}

#[test]
fn memory_is_bounded_and_ignores_order_and_repeats() {
    let refusals = (1..500).map(|at| (at, Seen::Refused));
    let sightings: Vec<_> = refusals.chain([(0, reclaimed_after(5))]).collect();
    let (mut forward, mut backward) = (Market::default(), Market::default());
    sightings.iter().for_each(|(at, seen)| see(&mut forward, "a", *at, *seen));
    sightings.iter().rev().chain(&sightings).for_each(|(at, seen)| see(&mut backward, "a", *at, *seen));
    assert_eq!(forward, backward);
    assert_eq!(forward.sightings(&pool("a")).count(), 33);
    assert_eq!(forward.last(&pool("a"), Seen::is_interruption), Some(minute(0)));
    assert_eq!(serde_json::from_str::<Market>(&serde_json::to_string(&forward).unwrap()).unwrap(), forward);
}
