use itertools::{Itertools, iproduct};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

/// A group in a market where every launch succeeds and nothing changes.
struct Still {
    market: Market,
    query: PlacementQuery,
    group: GroupQuery,
    open: Vec<Supply>,
}

impl Still {
    /// Pools of Spot at 30% of On-Demand, with no spares and no On-Demand.
    fn new(zones: &[&str], target: u32) -> Self {
        let group = GroupQuery {
            target,
            batch: target.div_ceil(5),
            boot: TimeDelta::minutes(2),
            gap: TimeDelta::seconds(30),
            ..GroupQuery::default()
        };
        let market = priced(&zones.iter().map(|zone| (*zone, 0.03)).collect_vec());
        Self {
            market,
            query: query(zones),
            group,
            open: zones.iter().map(|it| Supply::Spot(pool(it))).collect(),
        }
    }

    fn random(random: &mut StdRng) -> Self {
        let mut still = Self::new(&[], 2_f64.powf(random.random_range(0.0..8.0)) as u32);
        for (zone, size) in iproduct!(0..random.random_range(1..4), 0..random.random_range(1..4)) {
            let pool = Pool::new(format!("size-{size}"), format!("zone-{zone}"));
            let weight = *still
                .group
                .weights
                .entry(pool.instance_type.clone())
                .or_insert(1 << random.random_range(0..3));
            still.market.on_demand_prices.insert(pool.instance_type.clone(), f64::from(weight));
            still.market.spot_prices.insert(pool.clone(), f64::from(weight) * random.random_range(0.2..0.7));
            let at = minute(-random.random_range(16..2000));
            still.market.record(&Sighting { pool: pool.clone(), at, seen: reclaimed_after(30) });
            still.open.extend([Supply::Spot(pool.clone()), Supply::OnDemand(pool.clone())]);
            still.query.pools.push(pool);
        }
        still.query.downtime_weight = [2.0, 10.0, 50.0][random.random_range(0..3)];
        still.group.gap = TimeDelta::seconds(random.random_range(20..600));
        still.group.most_spares = random.random_range(0..=still.group.target);
        still.group.on_demand_room = if random.random() { u32::MAX } else { 0 };
        still
    }

    fn apply(&mut self, MixChange { launch, release }: MixChange) {
        let changes = launch.into_iter().map(|(supply, count)| (supply, count as i32));
        for (supply, change) in
            changes.chain(release.into_iter().map(|(supply, count)| (supply, -(count as i32))))
        {
            let held = self.group.held.entry(supply).or_default();
            held.count = held.count.checked_add_signed(change).expect("it releases only what it holds");
            held.movable = held.count;
        }
    }

    fn hold(&mut self, supply: Supply, count: u32) {
        self.apply(MixChange { launch: vec![(supply, count)], release: Vec::new() });
    }

    fn fill(&mut self) {
        let missing = self.group.target.saturating_sub(self.units());
        self.apply(spread(&self.market, &self.query, &self.group, &self.open, missing, minute(0)).choice);
    }

    /// Follows the advice until there is none, and returns how many instances that launched.
    fn settle(&mut self) -> Result<u32, String> {
        let (mut seen, mut launches) = (Vec::new(), 0);
        while let Some(Advice { choice, .. }) =
            adjust(&self.market, &self.query, &self.group, &self.open, minute(0))
        {
            launches += choice.launch.iter().map(|(_, count)| count).sum::<u32>();
            self.apply(choice);
            if seen.contains(&self.group.held) || self.units() < self.group.target {
                return Err(format!("{:?} after {seen:?}", self.group));
            }
            seen.push(self.group.held.clone());
        }
        Ok(launches)
    }

    fn units(&self) -> u32 {
        self.group.held.iter().map(|(supply, held)| held.count * self.group.weight(supply.pool())).sum()
    }

    fn counts(&self) -> Vec<u32> {
        self.open.iter().map(|supply| self.group.held.get(supply).map_or(0, |held| held.count)).collect()
    }
}

#[test]
fn a_group_of_two_takes_two_zones_even_if_one_costs_three_times_as_much() {
    let mut still = Still::new(&["a", "b"], 2);
    still.market.spot_prices.insert(pool("b"), 0.09);
    still.fill();
    assert_eq!((still.counts(), still.settle()), (vec![1, 1], Ok(0)));
}

#[test]
fn a_group_in_one_pool_moves_out_by_as_few_launches_as_it_takes() {
    let mut still = Still::new(&["a", "b"], 10);
    still.hold(Supply::Spot(pool("a")), 10);
    assert!(is_crowded(&still.market, &still.query, &still.group, minute(0)));
    assert_eq!((still.settle(), still.counts()), (Ok(5), vec![5, 5]));
    assert!(!is_crowded(&still.market, &still.query, &still.group, minute(0)));
}

#[test]
fn a_lower_price_alone_moves_nobody() {
    let mut still = Still::new(&["a", "b", "c"], 12);
    still.fill();
    still.market.spot_prices.insert(pool("c"), 0.001);
    assert_eq!((still.settle(), still.counts()), (Ok(0), vec![4, 4, 4]));
}

#[test]
fn small_on_demand_members_return_to_spot_beside_a_large_spot_member() {
    let mut still = Still::new(&["a", "b"], 16);
    still.group.weights.insert("large".into(), 8);
    still.hold(Supply::Spot(Pool::new("large", "a")), 1);
    still.hold(Supply::OnDemand(pool("b")), 8);
    still.settle().unwrap();
    assert_eq!((still.counts(), still.units()), (vec![0, 8], 16));
}

#[test]
fn a_pool_share_is_a_limit_even_if_the_group_stays_short() {
    let mut still = Still::new(&["a", "b", "c"], 20);
    still.group.max_pool_share = Some(25);
    still.fill();
    assert_eq!(still.counts(), [5, 5, 5]);
}

#[test]
fn spares_are_held_only_where_a_shortfall_is_worth_them_and_only_as_many_as_allowed() {
    let units = |orientation: Orientation, most_spares| {
        let mut still = Still::new(&["a", "b", "c"], 12);
        ["a", "b", "c"].into_iter().for_each(|zone| see(&mut still.market, zone, -60, reclaimed_after(30)));
        still.query.downtime_weight = orientation.downtime_weight();
        (still.group.gap, still.group.most_spares) = (TimeDelta::minutes(2), most_spares);
        still.fill();
        still.settle().map(|_| still.units()).unwrap()
    };
    assert_eq!([units(Orientation::Cost, 12), units(Orientation::Availability, 1)], [12, 13]);
    assert!(units(Orientation::Availability, 12) > 13);
}

#[test]
fn any_group_fills_to_within_one_instance_of_its_target() {
    for seed in 0..300 {
        let mut still = Still::random(&mut StdRng::seed_from_u64(seed));
        still.fill();
        let held = still.group.held.keys().map(|supply| still.group.weight(supply.pool()));
        let target = still.group.target;
        assert!(
            (target..target + held.min().unwrap()).contains(&still.units()),
            "seed {seed}: {:?}",
            still.group
        );
    }
}

#[test]
fn any_group_comes_to_rest_without_going_short_or_returning_to_a_mix() {
    for seed in 0..300 {
        let random = &mut StdRng::seed_from_u64(seed);
        let mut still = Still::random(random);
        let drifted = still.open[random.random_range(0..still.open.len())].clone();
        let count = random.random_range(0..=still.group.target) / still.group.weight(drifted.pool());
        still.hold(drifted, count);
        still.fill();
        let launches = still.settle().unwrap_or_else(|story| panic!("seed {seed}: {story}"));
        let GroupQuery { target, most_spares, .. } = still.group;
        assert!(launches <= 2 * (target + most_spares), "seed {seed}: {launches} for {:?}", still.group);
        assert!(still.units() < target + most_spares + 4, "seed {seed}: {:?}", still.group);
    }
}
