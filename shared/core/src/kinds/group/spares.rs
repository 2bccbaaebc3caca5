//! The capacity that a group holds beyond its target, and what that costs.

use super::context::Group;
use super::units::Units;
use crate::members;
use crate::pass::Pass;
use crate::record::{GroupState, Member, SparePeriod};
use crate::savings::Lifetime;
use crate::spec::Lifecycle;

/// A loss uses up spares first. They are never launched for, until the policy asks for them again.
pub fn use_up(group: &mut Group, pass: &Pass) {
    let members =
        pass.ledger.members.values().filter(|member| member.counts()).map(|member| &member.place.pool);
    let spare = group.spare_in(members.chain(members::launch::arriving(pass).map(|(_, pool)| pool)));
    let room = Units(*group.state.bounds(group.spec).end()) - group.target();
    group.state.spares = spare.min(room).min(group.target()).0.min(group.state.spares);
}

/// Spares are priced at the mean of the group's Spot members.
pub fn report(group: &mut Group, pass: &mut Pass, staying: &[Member]) {
    let units = group.state.spares;
    share(group.state, pass, units);
    if units > 0 && group.state.spare_period.is_none() {
        let spot = || staying.iter().filter(|member| member.lifecycle == Lifecycle::Spot);
        let mean = |price: &dyn Fn(&Member) -> Option<f64>| {
            let sum: f64 = spot().map(price).sum::<Option<f64>>()?;
            Some(sum * f64::from(units) / f64::from(group.units(spot()).0)).filter(|price| price.is_finite())
        };
        let price = mean(&|member| pass.market.spot_prices.get(&member.place.pool).copied());
        let on_demand_price =
            mean(&|member| pass.market.on_demand_prices.get(&member.place.pool.instance_type).copied());
        group.state.spare_period =
            Some(SparePeriod { units, since: pass.now, price, on_demand_price, is_shared: false });
    }
    if let Some(period) = &group.state.spare_period {
        let cost = period.price.map(|price| format!(", for ${price:.4} an hour")).unwrap_or_default();
        group.remarks.push(format!("It holds {units} more as spares{cost}."));
    }
}

/// Tells the savings report of the stored period, and ends that if the group now has other than `units` spare.
/// Only a stored period is told, since a pass that is not stored could never end its own.
pub fn share(state: &mut GroupState, pass: &mut Pass, units: u32) {
    let Some(period) = state.spare_period.as_mut().filter(|it| !it.is_shared || it.units != units) else {
        return;
    };
    period.is_shared = true;
    pass.plan.shared.lifetimes.push(Lifetime {
        instance_id: format!("spares-{}", period.since.timestamp_millis()),
        launched: period.since,
        ended: (period.units != units).then_some(pass.now),
        price: period.price,
        on_demand_price: period.on_demand_price,
        is_spares: true,
        ..pass.lifetime(&Member::default())
    });
    state.spare_period.take_if(|period| period.units != units);
}
