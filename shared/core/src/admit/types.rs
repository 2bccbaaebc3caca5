//! Picks at most 50 of the types that meet a spec's `InstanceRequirements`.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::findings::Findings;
use crate::cloud::{Candidates, ChosenTypes};
use crate::ids::InstanceType;
use crate::record::Record;
use crate::spec::{Spec, TYPE_LIMIT};

/// As in EC2.
const PERCENT_OVER_LOWEST: u32 = 100;

/// The cheapest for each unit, on Spot in `zones`. The types in use come first, so that new prices replace no instance.
pub fn choose_types(
    record: &Record,
    spec: &Spec,
    imported: Option<&str>,
    zones: &BTreeSet<&str>,
    candidates: Candidates,
) -> ChosenTypes {
    let (mut facts, prices) = match candidates {
        Candidates::Found { facts, spot_prices } => (facts, spot_prices),
        Candidates::NoneWith(name) => {
            return Err(format!("no instance type that runs the image is left once {name} applies"));
        }
    };
    let service = spec.service().cloned().unwrap_or_default();
    let group = spec.group();
    let weight = |name: &InstanceType| {
        group.map_or(1, |group| {
            group.capacity.weight(name.as_str(), facts[name].vcpus, facts[name].memory_mib)
        })
    };
    // Pods fill a node of any size.
    let runs_pods = group.is_some_and(|group| group.auto_scaler.is_some() && !group.capacity.is_weighted());
    let in_zones = prices.iter().filter(|(pool, _)| zones.contains(pool.zone.as_str()));
    let lowest = in_zones
        .map(|(pool, price)| (pool.instance_type.as_str(), *price))
        .into_grouping_map()
        .min_by(|_, a, b| a.total_cmp(b));
    let priced = facts.iter().filter_map(|(name, facts)| {
        Some((
            name,
            lowest.get(name.as_str())? / f64::from(if runs_pods { facts.vcpus } else { weight(name) }),
        ))
    });
    let mut priced = priced.sorted_by(|a, b| a.1.total_cmp(&b.1)).collect_vec();
    if priced.is_empty() {
        return Err(format!(
            "{} types meet them, and none is sold as Spot in {}",
            facts.len(),
            zones.iter().join(" or ")
        ));
    }
    // A group cannot spread if one instance is most of it.
    let is_small =
        |name: &InstanceType| group.is_none_or(|group| weight(name) <= group.highest_maximum().div_ceil(2));
    if priced.iter().any(|(name, _)| is_small(name)) {
        priced.retain(|(name, _)| is_small(name));
    }
    let usual = priced.iter().find(|(name, _)| name.as_str().starts_with(['c', 'm', 'r'])).or(priced.first());
    let over = service.instance_requirements.and_then(|it| it.spot_max_price_percentage_over_lowest_price);
    let dearest = usual
        .map_or(0.0, |(_, price)| price * (1.0 + f64::from(over.unwrap_or(PERCENT_OVER_LOWEST)) / 100.0));

    let running = record.ledger.members.values().map(|member| member.place.pool.instance_type.as_str());
    let kept: BTreeSet<_> = running
        .chain(imported)
        .chain(service.preferred_instance_types.iter().map(|it| it.as_str()))
        .collect();
    let kept = facts.keys().filter(|name| kept.contains(name.as_str()));
    let affordable = priced.iter().filter(|(_, price)| *price <= dearest).map(|(name, _)| *name);
    let chosen: BTreeSet<_> = kept.chain(affordable).unique().take(TYPE_LIMIT).cloned().collect();
    facts.retain(|name, _| chosen.contains(name));
    Ok(facts)
}

/// The spec as if it listed the types that were chosen for it, and those types.
pub(super) fn resolve(findings: &mut Findings, spec: &Spec) -> (Spec, Vec<InstanceType>) {
    let chosen = match &findings.lookup.chosen_types {
        Some(Ok(chosen)) => chosen.keys().cloned().collect_vec(),
        Some(Err(cause)) => {
            findings.refuse("InstanceRequirements", cause);
            return (spec.clone(), Vec::new());
        }
        None => return (spec.clone(), Vec::new()),
    };
    let preferred = spec.service().into_iter().flat_map(|service| &service.preferred_instance_types);
    for name in preferred.filter(|name| !chosen.contains(name)) {
        findings.refuse("PreferredInstanceTypes", format!("{name} does not meet InstanceRequirements"));
    }
    (spec.with_types(&chosen), chosen)
}
