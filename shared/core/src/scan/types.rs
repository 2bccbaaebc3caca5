//! The instance types that can stand in for one.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::inventory::{Inventory, Prices, Running, TypeProfile};
use crate::placement::Pool;

const TYPES_CHOSEN: usize = 8;

/// The first digit of the family, as in `m6i`. A much older type is slower, and a much newer one needs newer drivers.
fn generation(name: &str) -> u32 {
    name.chars().find_map(|character| character.to_digit(10)).unwrap_or(0)
}

/// Types on which the same disk boots with the same drivers, and the same work fits. `guest` is one that runs it now.
fn similar<'a>(inventory: &'a Inventory, name: &str, guest: Option<&Running>) -> Vec<&'a str> {
    let Some(own) = inventory.types.get(name).filter(|own| !own.has_accelerator) else { return Vec::new() };
    let fits = |other: &TypeProfile| {
        other.vcpus == own.vcpus
            && (own.memory_mib..=2 * own.memory_mib).contains(&other.memory_mib)
            && other.architectures.iter().any(|it| it != "i386" && own.architectures.contains(it))
            && (other.is_burstable, other.has_accelerator) == (own.is_burstable, false)
            && other.hypervisor == own.hypervisor
            && other.instance_store_gb >= own.instance_store_gb
            && (own.needs_ena || !other.needs_ena)
            && match guest.and_then(|guest| guest.boot_mode.as_ref()) {
                Some(mode) => other.boot_modes.contains(mode),
                None => own.boot_modes.iter().all(|mode| other.boot_modes.contains(mode)),
            }
    };
    let found = inventory
        .types
        .iter()
        .filter(|(other, it)| fits(it) && generation(other).abs_diff(generation(name)) <= 1);
    found.map(|(other, _)| other.as_str()).collect()
}

/// The types whose Spot prices a scan needs, by product.
pub fn spot_prices_needed(inventory: &Inventory) -> BTreeMap<&'static str, BTreeSet<&str>> {
    let running = inventory
        .instances
        .iter()
        .filter_map(|it| Some((it.spot_product()?, it.instance.pool.instance_type.as_str(), Some(it))));
    let listed = inventory.groups.iter().flat_map(|group| {
        group.instance_types.iter().chain(group.template.iter().flat_map(|it| &it.instance_type))
    });
    let all = running.chain(listed.map(|name| ("Linux/UNIX", name.as_str(), None)));
    let mut needed = BTreeMap::<_, BTreeSet<_>>::new();
    for (product, name, guest) in
        all.unique_by(|(product, name, guest)| (*product, *name, guest.map(|it| &it.boot_mode)))
    {
        needed.entry(product).or_default().extend(similar(inventory, name, guest).into_iter().chain([name]));
    }
    needed
}

/// `own`, and then the cheapest on Spot in `zones` of the types that are similar to its first.
pub(super) fn choose<'a>(
    inventory: &'a Inventory,
    prices: &Prices,
    own: &[&'a str],
    guest: Option<&Running>,
    zones: &[&str],
) -> Vec<&'a str> {
    let market = guest.map_or(Some("Linux/UNIX"), Running::spot_product).and_then(|it| prices.spot.get(it));
    let on_demand = guest.and_then(|guest| prices.on_demand.get(&guest.billing()));
    let lowest = |name: &'a str| {
        let offered = zones.iter().filter(|zone| inventory.types[name].zones.contains(**zone));
        let price =
            offered.filter_map(|zone| market?.get(&Pool::new(name, *zone))).min_by(|a, b| a.total_cmp(b))?;
        on_demand.is_none_or(|limit| price < limit).then_some((name, *price))
    };
    let others = own.first().into_iter().flat_map(|name| similar(inventory, name, guest)).filter_map(lowest);
    let others = others.sorted_by(|one, other| one.1.total_cmp(&other.1)).map(|(name, _)| name);
    own.iter().copied().chain(others).unique().take(TYPES_CHOSEN.max(own.len())).collect()
}
