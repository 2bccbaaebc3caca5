//! The group's side of a pass, and the questions that several steps ask of it.

use super::units::Units;
use crate::autoscaler;
use crate::ids::TemplateId;
use crate::members::health;
use crate::members::pools::{Choice, PoolChooser};
use crate::pass::Pass;
use crate::placement::{MoveCost, Pool};
use crate::record::{Departure, GroupState, Member, Phase, Purpose, Revision};
use crate::spec::{GroupSpec, Lifecycle, Orientation, RevertToSpot};

pub struct Group<'a> {
    pub revision: &'a Revision,
    pub spec: &'a GroupSpec,
    pub state: &'a mut GroupState,
    launch_digests: Vec<String>,
    /// `None` while the launch template is being made.
    pub source: Option<LaunchSource>,
    /// Where the autoscaler needs this pass's launches to go.
    pub useful_pools: Option<Vec<Pool>>,
    /// Sentences for the status, on why more is not being done.
    pub remarks: Vec<String>,
}

/// The members that have not begun to leave.
pub struct StayOrGo {
    /// No more than its size, but for protected members and a part of one.
    pub staying: Vec<Member>,
    /// Most urgent first.
    pub going: Vec<(Member, Departure)>,
}

impl<'a> Group<'a> {
    pub fn new(
        revision: &'a Revision,
        spec: &'a GroupSpec,
        state: &'a mut GroupState,
        source: Option<LaunchSource>,
    ) -> Self {
        let launch_digests = revision.launch_digests();
        Self { revision, spec, state, launch_digests, source, useful_pools: None, remarks: Vec::new() }
    }

    pub fn target(&self) -> Units {
        Units(self.state.target(self.spec))
    }

    /// The target and the spares.
    pub fn size(&self) -> Units {
        self.target() + Units(self.state.spares)
    }

    /// How much may be replaced at a time.
    pub fn batch(&self) -> Units {
        Units((self.target().0 * self.spec.roll.batch_size_percentage).div_ceil(100))
    }

    pub fn units<'m>(&self, members: impl IntoIterator<Item = &'m Member>) -> Units {
        self.units_in(members.into_iter().map(|member| &member.place.pool))
    }

    /// The capacity of one instance in each of these pools.
    pub fn units_in<'p>(&self, pools: impl IntoIterator<Item = &'p Pool>) -> Units {
        Units(pools.into_iter().map(|pool| self.state.weight(pool)).sum())
    }

    /// What these instances have beyond the target, unless it is only a part of one.
    pub fn spare_in<'p>(&self, pools: impl IntoIterator<Item = &'p Pool>) -> Units {
        let weights: Vec<_> = pools.into_iter().map(|pool| Units(self.state.weight(pool))).collect();
        let beyond = weights.iter().fold(Units::ZERO, |sum, weight| sum + *weight) - self.target();
        if weights.iter().any(|weight| *weight <= beyond) { beyond } else { Units::ZERO }
    }

    /// How much more may fall back, beside these On-Demand instances.
    pub fn fallback_room<'p>(&self, pass: &Pass, on_demand: impl IntoIterator<Item = &'p Pool>) -> Units {
        let fallen_back = self.units_in(on_demand) - self.wanted_on_demand(pass, self.target());
        self.spec.strategy.max_on_demand.map_or(Units::ANY, |most| Units(most) - fallen_back)
    }

    /// On-Demand in place of Spot that could be had. Only a group that falls back and returns freely may take it.
    pub fn on_demand_for_safety(&self, pass: &Pass, chooser: &PoolChooser) -> Option<Choice> {
        let strategy = &self.spec.strategy.shared;
        let returns = strategy.revert_to_spot.is_none_or(|revert| revert == RevertToSpot::Always);
        let choice = chooser.on_demand(pass, Purpose::Spread, "More Spot is too likely to be lost.").ok();
        choice.filter(|_| strategy.fallback_to_on_demand && strategy.fallback_after == 0 && returns)
    }

    /// The pools whose instances can stand in for one in `pool`. Pods need its size and its architecture.
    pub fn chooser_like(&self, pass: &Pass, pool: &Pool, keeps_zone: bool) -> PoolChooser<'a> {
        let size = |pool: &Pool| {
            let facts = self.revision.pins.types.get(&pool.instance_type.as_str().into());
            facts.map_or([0; 3], |facts| [facts.vcpus.into(), facts.memory_mib, facts.gpus.into()])
        };
        let image = |pool: &Pool| self.revision.takes_other_image(&pool.instance_type);
        self.chooser(pass).within(|other| {
            let holds_pods = size(other).into_iter().zip(size(pool)).all(|(other, own)| other >= own)
                && image(other) == image(pool);
            (other.zone == pool.zone || !keeps_zone) && (holds_pods || self.spec.auto_scaler.is_none())
        })
    }

    pub fn declared_on_demand(&self, target: Units) -> Units {
        Units(self.spec.strategy.on_demand_share(target.0))
    }

    /// The declared share, or more if more is paid for.
    pub fn wanted_on_demand(&self, pass: &Pass, target: Units) -> Units {
        self.declared_on_demand(target).max(self.units_in(paid_pools(pass))).min(target)
    }

    pub fn spreads(&self) -> bool {
        self.spec.strategy.shared.orientation == Orientation::EqualDistribution
    }

    pub fn is_outdated(&self, member: &Member) -> bool {
        !self.launch_digests.contains(&member.launch) || !self.revision.allows(member)
    }

    pub fn is_to_roll(&self, member: &Member) -> bool {
        let asked = self.state.roll_through.is_some_and(|through| member.predates(through));
        (asked || self.spec.roll.enabled && self.is_outdated(member))
            && !self.state.protected.contains(&member.id)
    }

    /// It has failed its checks for long enough, or has shut itself down without ever serving.
    pub fn is_unhealthy(&self, pass: &Pass, member: &Member) -> bool {
        health::is_unhealthy(pass, member, &self.spec.service.health_check)
            || member.phase == Phase::Starting && is_stopped(pass, member)
    }

    /// Unhealthy after having served, and left alone because `AutoHealing` is off.
    pub fn is_tolerated(&self, pass: &Pass, member: &Member) -> bool {
        let heals = self.spec.service.health_check.auto_healing;
        !heals && member.phase == Phase::Serving && self.is_unhealthy(pass, member)
    }

    pub fn chooser(&self, pass: &Pass) -> PoolChooser<'a> {
        let (service, strategy) = (&self.spec.service, &self.spec.strategy.shared);
        PoolChooser::new(pass.given.created_at, pass.ledger, self.revision, service, strategy)
            .moving_at(MoveCost::OF_A_MEMBER, None)
    }
}

/// One entry for each On-Demand instance that a commitment pays for.
pub fn paid_pools<'a>(pass: &Pass<'a>) -> &'a [Pool] {
    pass.observed.claim.as_ref().map_or(&[], |claim| &claim.pools)
}

pub fn on_demand(members: &[Member]) -> impl Iterator<Item = &Member> {
    members.iter().filter(|member| member.lifecycle == Lifecycle::OnDemand)
}

pub fn is_stopped(pass: &Pass, member: &Member) -> bool {
    pass.instance(&member.id).is_some_and(|instance| instance.is_stopped())
}

pub fn serves(pass: &Pass, member: &Member) -> bool {
    member.is_healthy() && !is_stopped(pass, member)
}

pub fn node_of<'a>(pass: &Pass<'a>, member: &Member) -> Option<&'a autoscaler::Node> {
    pass.observed.cluster.as_ref()?.node_of(member.id.as_str())
}

/// What launches start from.
#[derive(Clone)]
pub enum LaunchSource {
    Fleet {
        template: TemplateId,
        for_other_image: Option<TemplateId>,
    },
    /// A fleet takes one template, so it cannot lay our settings over the user's. RunInstances can.
    UsersTemplate,
}
