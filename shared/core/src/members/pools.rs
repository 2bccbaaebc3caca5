//! Asks the placement policy which pools a node or a group should launch in.

use crate::pass::{MemberCount, Pass, Wait};
use crate::placement::{
    self, Advice, Fallback, Market, MoveCost, Placement, PlacementQuery, Pool, Revert, Running,
};
use crate::record::{Ledger, Member, Purpose, Revision};
use crate::spec::{Lifecycle, Orientation, RevertToSpot, Service, Strategy};
use crate::{Time, seconds};

/// Where to launch, best first, and why.
#[derive(Clone)]
pub struct Choice {
    pub pools: Vec<Pool>,
    pub lifecycle: Lifecycle,
    pub purpose: Purpose,
    /// How the policy came to these pools.
    pub reason: String,
}

impl Choice {
    fn spot(pools: Vec<Pool>, purpose: Purpose, reason: String) -> Self {
        Self { pools, lifecycle: Lifecycle::Spot, purpose, reason }
    }

    /// Completes "because …", if the launch is for more than a missing instance.
    pub fn cause(&self) -> Option<&'static str> {
        match self.purpose {
            Purpose::Capacity => None,
            Purpose::Fallback => Some("Spot cannot be used now"),
            Purpose::Commitment => Some("a reservation or a Savings Plan pays for it"),
            Purpose::Revert => Some("Spot is worth trying again"),
            Purpose::Rebalance => Some("EC2 recommends a rebalance"),
            Purpose::Spread => Some("the loss of a pool would otherwise take too much of the group"),
        }
    }
}

pub struct PoolChooser<'a> {
    strategy: &'a Strategy,
    spot: PlacementQuery,
    on_demand: PlacementQuery,
}

impl<'a> PoolChooser<'a> {
    pub fn new(
        created: Time,
        ledger: &Ledger,
        revision: &Revision,
        service: &Service,
        strategy: &'a Strategy,
    ) -> Self {
        let orientation = match strategy.orientation {
            Orientation::Cost => placement::Orientation::Cost,
            Orientation::Balanced | Orientation::EqualDistribution => placement::Orientation::Balanced,
            Orientation::Availability => placement::Orientation::Availability,
        };
        let running =
            ledger.members.values().filter(|member| member.lifecycle == Lifecycle::Spot && member.counts());
        let spot = PlacementQuery {
            preferred_types: service.preferred_instance_types.iter().map(String::from).collect(),
            max_price: strategy.max_price.map(|price| price.0),
            downtime_weight: orientation.downtime_weight(),
            fallback_after: strategy.fallback_to_on_demand.then(|| seconds(strategy.fallback_after)),
            running: running
                .map(|member| Running { pool: member.place.pool.clone(), since: member.launched_at })
                .collect(),
            created,
            ..PlacementQuery::new(revision.pools(revision.instance_types_for(Lifecycle::Spot)))
        };
        let pools = revision.pools(revision.instance_types_for(Lifecycle::OnDemand));
        let on_demand = PlacementQuery { pools, max_price: None, running: Vec::new(), ..spot.clone() };
        Self { strategy, spot, on_demand }
    }

    pub fn moving_at(mut self, cost: MoveCost, from_zone: Option<&str>) -> Self {
        for query in [&mut self.spot, &mut self.on_demand] {
            query.move_cost = cost;
            query.zone = from_zone.map(String::from);
        }
        self
    }

    pub fn within(&self, allowed: impl Fn(&Pool) -> bool) -> Self {
        let narrowed = |query: &PlacementQuery| PlacementQuery {
            pools: query.pools.iter().filter(|pool| allowed(pool)).cloned().collect(),
            ..query.clone()
        };
        Self { strategy: self.strategy, spot: narrowed(&self.spot), on_demand: narrowed(&self.on_demand) }
    }

    pub fn spot_within(&self, allowed: impl Fn(&Pool) -> bool) -> Self {
        Self { on_demand: self.on_demand.clone(), ..self.within(allowed) }
    }

    pub fn on_demand_within(&self, allowed: impl Fn(&Pool) -> bool) -> Self {
        Self { spot: self.spot.clone(), ..self.within(allowed) }
    }

    /// Whether every pool that it may launch in has just refused.
    pub fn is_refused(&self, market: &Market, now: Time) -> bool {
        let falls_back = self.spot.fallback_after.is_some() && !self.on_demand_pools(market, now).is_empty();
        !falls_back && self.any_spot(market, now).is_none()
    }

    pub fn falling_back(mut self, is_allowed: bool) -> Self {
        self.spot.fallback_after.take_if(|_| !is_allowed);
        self
    }

    pub fn spot_query(&self) -> &PlacementQuery {
        &self.spot
    }

    /// Spot if the policy thinks it worth trying, else On-Demand if allowed. The error says why neither can be used now.
    pub fn spot_first(&self, pass: &mut Pass) -> Result<Choice, Wait> {
        let since = pass.ledger.outage.start_shortage(pass.now);
        // A settled node on Spot claims no commitment. It asks for one on the next pass.
        let unclaimed = pass.observed.claim.as_ref().is_some_and(|claim| claim.pools.is_empty());
        if unclaimed && pass.rules.is_stateful && pass.given.status.unsettled_since.is_none() {
            return Err(Wait {
                reason: "Looking for On-Demand that is already paid for.".into(),
                until: pass.now,
            });
        }
        let Advice { choice, reason } = placement::where_to_launch(&pass.market, &self.spot, since, pass.now);
        match choice {
            Placement::Spot(pools) => Ok(Choice::spot(pools, Purpose::Capacity, reason)),
            Placement::OnDemand(cause) => match self.on_demand(pass, Purpose::Fallback, &reason) {
                Ok(choice) if cause == Fallback::AllRefused && pass.rules.members == MemberCount::One => {
                    Ok(self.with_next_try_of_spot(pass, choice))
                }
                Ok(choice) => Ok(choice),
                Err(shortage) => self.any_spot(&pass.market, pass.now).ok_or(shortage),
            },
            Placement::WaitUntil(until) => Err(Wait { reason: explained(pass, &reason), until }),
        }
    }

    /// Adds to a fallback's reason how long it will last, since waiting leaves no entry in the history.
    fn with_next_try_of_spot(&self, pass: &Pass, mut choice: Choice) -> Choice {
        let reverts = self.strategy.revert_to_spot != Some(RevertToSpot::Never);
        let next_try = match choice.pools.first().filter(|_| reverts) {
            None => "RevertToSpot is never, so it stays there.".into(),
            Some(pool) => {
                placement::when_to_revert(&pass.market, &self.spot, pool, pass.now, pass.now).reason
            }
        };
        choice.reason = format!("{} {next_try}", choice.reason);
        choice
    }

    /// The Spot pools that have not just refused, storm or not.
    fn any_spot(&self, market: &Market, now: Time) -> Option<Choice> {
        let query = PlacementQuery { fallback_after: None, ..self.spot.clone() };
        let advice = placement::where_to_launch(market, &query, now, now);
        let Placement::Spot(pools) = advice.choice else { return None };
        Some(Choice::spot(pools, Purpose::Capacity, advice.reason))
    }

    pub fn on_demand_pools(&self, market: &Market, now: Time) -> Vec<Pool> {
        placement::on_demand_pools(market, &self.on_demand, now)
    }

    pub fn on_demand(&self, pass: &Pass, purpose: Purpose, reason: &str) -> Result<Choice, Wait> {
        let pools = self.on_demand_pools(&pass.market, pass.now);
        if pools.is_empty() {
            return Err(Wait {
                reason: explained(pass, "No pool has On-Demand capacity."),
                until: pass.now + seconds(60),
            });
        }
        Ok(Choice { pools, lifecycle: Lifecycle::OnDemand, purpose, reason: reason.into() })
    }

    /// Spot for a move that can wait. If there is none, sets a reminder.
    pub fn spot_only(&self, pass: &mut Pass) -> Option<Choice> {
        let choice = self.any_spot(&pass.market, pass.now);
        if choice.is_none() {
            pass.plan.remind(pass.now + seconds(300));
        }
        choice
    }

    /// On-Demand in one of these paid-for pools, unless they have all just refused.
    pub fn committed(&self, pass: &Pass, paid: &[Pool]) -> Option<Choice> {
        let reason = &pass.observed.claim.as_ref()?.reason;
        self.within(|pool| paid.contains(pool)).on_demand(pass, Purpose::Commitment, reason).ok()
    }

    /// Whether `RevertToSpot` allows a return now. If it will later, sets a reminder.
    pub fn may_revert(&self, pass: &mut Pass, default: RevertToSpot) -> bool {
        let now = pass.now;
        let opens_at = match self.strategy.revert_to_spot.unwrap_or(default) {
            RevertToSpot::Never => None,
            RevertToSpot::Always => Some(now),
            RevertToSpot::Windows => {
                self.strategy.revert_windows.iter().filter_map(|it| it.next_open(now)).min()
            }
        };
        opens_at.filter(|at| now < *at).into_iter().for_each(|at| pass.plan.remind(at));
        opens_at == Some(now)
    }

    /// The Spot pools that a full group may move to now, and when the next other one opens.
    pub fn spot_to_move_to(&self, pass: &Pass, is_returning: bool) -> (Choice, Option<Time>) {
        let by_price = (is_returning && pass.ledger.retry_now)
            .then(|| Market { memory: Default::default(), ..pass.market.clone() });
        let (pools, opens_at) = placement::pools_to_move_to(
            by_price.as_ref().unwrap_or(&pass.market),
            &self.spot,
            is_returning,
            pass.now,
        );
        (Choice::spot(pools, Purpose::Spread, String::new()), opens_at)
    }

    /// Spot pools for an On-Demand node to return to, if now is the time. Otherwise sets a reminder.
    pub fn revert(&self, pass: &mut Pass, member: &Member, default: RevertToSpot) -> Option<Choice> {
        let now = self.may_revert(pass, default).then_some(pass.now)?;
        let advice =
            placement::when_to_revert(&pass.market, &self.spot, &member.place.pool, member.launched_at, now);
        match advice.choice {
            Revert::Now(pools) => Some(Choice::spot(pools, Purpose::Revert, advice.reason)),
            Revert::AskAgainAt(_) if pass.ledger.retry_now => {
                let by_price =
                    self.any_spot(&Market { memory: Default::default(), ..pass.market.clone() }, now)?;
                let reason = "An operator asked to try Spot now.".into();
                Some(Choice::spot(by_price.pools, Purpose::Revert, reason))
            }
            Revert::AskAgainAt(at) => {
                pass.plan.remind(at);
                None
            }
        }
    }

    /// Safer pools for a member with a rebalance hint. One that was itself launched for a hint stays for
    /// an hour, so that hints do not move it again and again.
    pub fn rebalance(&self, pass: &Pass, member: &Member) -> Option<Choice> {
        let hinted_at = member.hinted_at?;
        if member.purpose == Purpose::Rebalance && hinted_at < member.launched_at + seconds(3600) {
            return None;
        }
        let advice = placement::safer_pools(&pass.market, &self.spot, &member.place.pool, pass.now);
        (!advice.choice.is_empty()).then(|| Choice::spot(advice.choice, Purpose::Rebalance, advice.reason))
    }
}

fn explained(pass: &Pass, reason: &str) -> String {
    let failures = pass.ledger.launch_failures.as_ref();
    failures.map_or_else(|| reason.into(), |failures| format!("{reason} {}", failures.explanation()))
}
