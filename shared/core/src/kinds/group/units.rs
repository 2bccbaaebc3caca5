//! The measure of a group's capacity.

use std::collections::BTreeSet;
use std::fmt;

use crate::record::{GroupState, Ledger, Revision};
use crate::spec::Capacity;

/// Capacity, as opposed to a number of instances. Subtraction stops at zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Units(pub u32);

impl Units {
    pub const ZERO: Self = Self(0);
    /// As a limit, none.
    pub const ANY: Self = Self(u32::MAX);
}

/// Notes what each listed type counts for. A type that is no longer listed keeps its weight while it has members.
pub fn keep_weights(state: &mut GroupState, revision: &Revision, ledger: &Ledger) {
    let Some(capacity) = revision.spec.group().map(|spec| &spec.capacity).filter(|it| it.is_weighted())
    else {
        return;
    };
    let ordered = ledger.intents.values().flat_map(|intent| intent.order.method.places());
    let used: BTreeSet<_> =
        ledger.members.values().map(|it| &it.place).chain(ordered).map(|it| &it.pool.instance_type).collect();
    state.weights.retain(|name, _| used.contains(name));
    state.weights.extend(weights(capacity, revision));
}

pub fn weights(capacity: &Capacity, revision: &Revision) -> impl Iterator<Item = (String, u32)> {
    let types = revision.pins.types.iter();
    types.map(|(name, it)| (name.into(), capacity.weight(name.as_str(), it.vcpus, it.memory_mib)))
}

impl std::ops::Add for Units {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl std::ops::Sub for Units {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl fmt::Display for Units {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
