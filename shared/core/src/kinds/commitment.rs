//! What each kind could use of reservations and Savings Plans.

use crate::Time;
use crate::commitments::Want;
use crate::ids::Kind;
use crate::members::pools::PoolChooser;
use crate::placement::Market;
use crate::record::{Goal, KindState, Record};
use crate::spec::{Lifecycle, Spec, Tenancy};

/// The reservations and Savings Plans that a resource could use now, if it uses any.
pub fn commitment_wanted(record: &Record, market: &Market, now: Time) -> Option<Want> {
    let revision = record.revision.as_ref()?;
    let (service, strategy) = (revision.spec.service()?, revision.spec.strategy()?);
    let (up_to, on_demand_anyway) = match (&revision.spec, &record.kind_state) {
        _ if record.goal != Goal::Keep || rests_on_spot(record) => (0, 0),
        (Spec::StatefulNode(spec), KindState::Node(state)) if !state.is_paused(spec) => {
            (1, u32::from(spec.strategy.lifecycle == Lifecycle::OnDemand))
        }
        (Spec::SpotGroup(spec), KindState::Group(state)) => {
            // Commitments count instances, and no more are claimed than the largest type would need.
            let (target, weight) = (state.target(spec), state.weights.values().copied().max().unwrap_or(1));
            (target.div_ceil(weight), spec.strategy.on_demand_share(target) / weight)
        }
        _ => (0, 0),
    };
    let chooser = PoolChooser::new(record.created_at, &record.ledger, revision, service, strategy);
    let chooser = match &record.kind_state {
        KindState::Node(node) => {
            let zone = node.zone().or(node.interface.as_ref().map(|kept| kept.place.pool.zone.as_str()));
            chooser.within(|pool| zone.is_none_or(|zone| zone == pool.zone))
        }
        _ => chooser,
    };
    let running = record.ledger.members.values().filter(|member| member.lifecycle == Lifecycle::OnDemand);
    (strategy.utilize_reserved_instances || strategy.utilize_commitments).then(|| Want {
        resource: record.id.to_string(),
        pools: chooser.on_demand_pools(market, now),
        // A reservation must match more than the product: Windows does not cover Windows with SQL Server.
        platform: revision.pins.image.platform.clone(),
        tenancy: revision.launch().tenancy.unwrap_or(Tenancy::Default).to_string(),
        reserved_instances: strategy.utilize_reserved_instances,
        savings_plans: strategy.utilize_commitments,
        up_to: up_to as usize,
        on_demand_anyway: on_demand_anyway as usize,
        running: running.map(|member| member.place.pool.clone()).collect(),
    })
}

/// A node is not restarted to fill a commitment, so it leaves them to others until it has to move.
fn rests_on_spot(record: &Record) -> bool {
    let on_spot = record.ledger.members.values().any(|member| member.lifecycle == Lifecycle::Spot);
    record.kind == Kind::StatefulNode && record.is_settled() && on_spot
}
