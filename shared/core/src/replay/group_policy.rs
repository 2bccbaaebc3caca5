//! Plays a recording to the production policy, as a group with default settings would.
//!
//! The policy gets a [`Market`] and nothing else. Into it go the current prices, the group's own interruptions and
//! the outcome of each launch. What a launch gives is always taken, and billed.

use chrono::{DateTime, Utc};
use itertools::Itertools;

use super::{GroupCosts, Recording};
use crate::placement::{
    self, GroupQuery, Held, Market, MixChange, MoveCost, Placement, PlacementQuery, Pool, Running, Seen,
    Sighting, Supply,
};

const INSTANCE_TYPE: &str = "recorded";
/// The default of `Roll.BatchSizePercentage`.
const BATCH_PERCENTAGE: u32 = 20;

/// What the policy holds at each sample: a count for each zone, then one for On-Demand.
pub fn group_path(recording: &Recording, costs: &GroupCosts) -> Vec<Vec<u32>> {
    let pools = recording.traces().iter().map(|trace| Pool::new(INSTANCE_TYPE, trace.zone())).collect_vec();
    let mut group = Group {
        recording,
        costs,
        market: Market {
            on_demand_prices: [(INSTANCE_TYPE.to_owned(), costs.on_demand_price)].into(),
            ..Market::default()
        },
        query: PlacementQuery {
            downtime_weight: costs.downtime_weight,
            move_cost: MoveCost::OF_A_MEMBER,
            ..PlacementQuery::new(pools)
        },
        members: Vec::new(),
        sample: 0,
    };
    let tend = |sample| {
        group.sample = sample;
        group.tend();
        (0..=recording.traces().len()).map(|zone| group.count(|it| it.place(recording) == zone)).collect()
    };
    (0..recording.samples()).map(tend).collect()
}

struct Member {
    zone: usize,
    is_spot: bool,
    launched: usize,
    is_leaving: bool,
}

impl Member {
    fn place(&self, recording: &Recording) -> usize {
        if self.is_spot { self.zone } else { recording.traces().len() }
    }
}

struct Group<'a> {
    recording: &'a Recording,
    costs: &'a GroupCosts,
    market: Market,
    query: PlacementQuery,
    /// Oldest first.
    members: Vec<Member>,
    sample: usize,
}

impl Group<'_> {
    fn tend(&mut self) {
        let prices = self.recording.traces().iter().map(|trace| trace.prices()[self.sample]);
        self.market.spot_prices = self.query.pools.iter().cloned().zip(prices).collect();
        self.lose_members();
        // A refusal closes a pool, so this ends.
        loop {
            self.release();
            let running = self.members.iter().filter(|it| it.is_spot && !it.is_leaving);
            let running = running
                .map(|it| Running { pool: self.query.pools[it.zone].clone(), since: self.time(it.launched) });
            self.query.running = running.collect();
            let Some(change) = self.next_change() else { return };
            self.apply(&change);
        }
    }

    fn lose_members(&mut self) {
        for zone in 0..self.query.pools.len() {
            let here = self.members.iter().positions(|it| it.is_spot && it.zone == zone).collect_vec();
            for index in here.into_iter().skip(self.recording.room(zone, self.sample) as usize).rev() {
                let member = self.members.remove(index);
                self.record(zone, Seen::Interrupted { ran_seconds: self.age_seconds(&member) });
            }
        }
    }

    /// Lets members go once the others can do without them. Within a place the youngest go first.
    fn release(&mut self) {
        while self.count(|it| self.serves(it)) > self.costs.members
            && let Some(index) = self.members.iter().position(|it| it.is_leaving)
        {
            let member = self.members.remove(index);
            if member.is_spot {
                self.record(member.zone, Seen::Left { ran_seconds: self.age_seconds(&member) });
            }
        }
    }

    fn next_change(&self) -> Option<MixChange> {
        let (now, target) = (self.time(self.sample), self.costs.members);
        let held = self
            .members
            .iter()
            .filter(|it| !it.is_leaving)
            .map(|it| self.supply(it))
            .sorted()
            .dedup_with_count();
        let group = GroupQuery {
            target,
            most_spares: target,
            batch: (target * BATCH_PERCENTAGE).div_ceil(100),
            on_demand_room: u32::MAX,
            boot: self.costs.boot,
            gap: self.costs.boot,
            held: held
                .map(|(count, supply)| (supply, Held { count: count as u32, movable: count as u32 }))
                .collect(),
            ..GroupQuery::default()
        };
        let with_on_demand = |spot: Vec<Pool>| {
            let on_demand = self.query.pools.iter().cloned().map(Supply::OnDemand);
            spot.into_iter().map(Supply::Spot).chain(on_demand).collect_vec()
        };
        let missing = target.saturating_sub(self.count(|it| !it.is_leaving));
        if missing > 0 {
            let open = match placement::where_to_launch(&self.market, &self.query, now, now).choice {
                Placement::Spot(pools) => with_on_demand(pools),
                Placement::OnDemand(_) | Placement::WaitUntil(_) => with_on_demand(Vec::new()),
            };
            return Some(placement::spread(&self.market, &self.query, &group, &open, missing, now).choice);
        }
        if self.members.iter().any(|it| it.is_leaving || !self.serves(it) || it.launched == self.sample) {
            return None;
        }
        let is_returning = self.members.iter().any(|it| !it.is_spot);
        let (spot, _) = placement::pools_to_move_to(&self.market, &self.query, is_returning, now);
        placement::adjust(&self.market, &self.query, &group, &with_on_demand(spot), now).map(|it| it.choice)
    }

    fn apply(&mut self, change: &MixChange) {
        let mut refused = 0;
        for (supply, wanted) in &change.launch {
            let zone = self.query.pools.iter().position(|pool| pool == supply.pool()).unwrap_or_default();
            let (is_spot, launched) = (supply.is_spot(), self.sample);
            let room = self
                .recording
                .room(zone, launched)
                .saturating_sub(self.count(|it| it.is_spot && it.zone == zone));
            let granted = if is_spot { room.min(*wanted) } else { *wanted };
            self.members.extend((0..granted).map(|_| Member { zone, is_spot, launched, is_leaving: false }));
            if is_spot && granted > 0 {
                self.record(zone, Seen::Launched);
            }
            if granted < *wanted {
                self.record(zone, Seen::Refused);
                refused += wanted - granted;
            }
        }
        for (supply, count) in &change.release {
            let kept = refused.min(*count);
            refused -= kept;
            let here = self.members.iter().positions(|it| self.supply(it) == *supply).collect_vec();
            here.into_iter()
                .rev()
                .take((count - kept) as usize)
                .for_each(|index| self.members[index].is_leaving = true);
        }
    }

    fn supply(&self, member: &Member) -> Supply {
        let pool = self.query.pools[member.zone].clone();
        if member.is_spot { Supply::Spot(pool) } else { Supply::OnDemand(pool) }
    }

    fn serves(&self, member: &Member) -> bool {
        member.launched == 0 || self.sample >= member.launched + self.costs.boot_samples(self.recording)
    }

    fn count(&self, wanted: impl Fn(&Member) -> bool) -> u32 {
        self.members.iter().filter(|member| wanted(member)).count() as u32
    }

    fn time(&self, sample: usize) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH + self.recording.gap() * sample as i32
    }

    fn age_seconds(&self, member: &Member) -> i64 {
        (self.time(self.sample) - self.time(member.launched)).num_seconds()
    }

    fn record(&mut self, zone: usize, seen: Seen) {
        let sighting = Sighting { pool: self.query.pools[zone].clone(), at: self.time(self.sample), seen };
        self.market.record(&sighting);
    }
}
