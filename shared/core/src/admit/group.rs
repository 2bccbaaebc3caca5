//! Pins what only a group names, and checks that its types can make up its capacity.

use std::collections::BTreeMap;

use itertools::iproduct;

use super::findings::Findings;
use super::{guest, volumes};
use crate::placement::{GroupQuery, Pool};
use crate::record::{OtherImage, Pins};
use crate::spec::{GroupSpec, MEMBER_LIMIT, Product, Spec};

pub fn pin(findings: &mut Findings, spec: &Spec, group: &GroupSpec, pins: &mut Pins) {
    check_capacity(findings, group, pins);
    pins.queues = queues(findings, group);
    let mistakes = findings.mistakes.0.len();
    pins.other_image = other_image(findings, spec, group, pins);
    // Most mistakes of the launch settings hold for both images, and are reported once.
    let (earlier, later) = findings.mistakes.0.split_at(mistakes);
    let fresh: Vec<_> = later.iter().filter(|mistake| !earlier.contains(mistake)).cloned().collect();
    findings.mistakes.0.splice(mistakes.., fresh);
}

fn check_capacity(findings: &mut Findings, group: &GroupSpec, pins: &Pins) {
    let (capacity, strategy, maximum) = (&group.capacity, &group.strategy, group.highest_maximum());
    let weights = pins
        .types
        .iter()
        .map(|(name, it)| (name.into(), capacity.weight(name.as_str(), it.vcpus, it.memory_mib)));
    let weights: BTreeMap<String, u32> = weights.collect();
    let Some((name, &least)) = weights.iter().min_by_key(|(_, weight)| **weight) else { return };
    if maximum.div_ceil(least) > MEMBER_LIMIT {
        let cure = format!("lower it to {}, or leave that type out", least * MEMBER_LIMIT);
        findings.refuse(
            "Capacity.Maximum",
            format!("could take more than {MEMBER_LIMIT} instances of {name}; {cure}"),
        );
    }
    if let Some((name, weight)) = weights.iter().find(|(_, weight)| (1..**weight).contains(&maximum)) {
        findings
            .refuse("Capacity.Maximum", format!("is less than one {name}, of {weight} {}", capacity.noun()));
    }

    let target = capacity.target.unwrap_or(0).max(capacity.minimum).min(capacity.maximum);
    let query =
        GroupQuery { target, max_pool_share: strategy.max_pool_share, weights, ..GroupQuery::default() };
    let pools =
        iproduct!(query.weights.keys(), &pins.subnets).map(|(name, subnet)| Pool::new(name, &subnet.zone));
    let fallback =
        if strategy.shared.fallback_to_on_demand { strategy.max_on_demand.unwrap_or(target) } else { 0 };
    let most = pools.map(|pool| query.room_in(&pool).saturating_mul(query.weight(&pool)));
    let most = most.fold(strategy.on_demand_share(target) + fallback, u32::saturating_add);
    if most < target && !pins.subnets.is_empty() {
        let cure = "raise it, list more types or subnets, or allow more On-Demand";
        findings.refuse(
            "Strategy.MaxPoolShare",
            format!("leaves room for {most} of the target of {target}; {cure}"),
        );
    }
}

fn queues(findings: &mut Findings, group: &GroupSpec) -> BTreeMap<String, String> {
    for (index, target) in group.scaling_targets().iter().enumerate() {
        if let Some(name) =
            target.queue_name.as_ref().filter(|name| !findings.lookup.queues.contains_key(*name))
        {
            findings.missing(format!("Scaling.Targets[{index}].QueueName"), format!("the queue {name}"));
        }
    }
    findings.lookup.queues.clone()
}

fn other_image(findings: &mut Findings, spec: &Spec, group: &GroupSpec, pins: &Pins) -> Option<OtherImage> {
    let (architecture, reference) = group.other_image()?;
    let path = format!("Images.{architecture}");
    let Some(image) =
        findings.record.pinned_other_image(spec).or(findings.lookup.other_image.as_ref()).cloned()
    else {
        findings.missing(path, format!("the image {reference}"));
        return None;
    };
    let platform = |platform: &str| Product::of_platform(platform).platform();
    let fault = match &pins.image {
        _ if image.architecture != architecture => Some(format!("{} is {}", image.id, image.architecture)),
        own if own.architecture == architecture => {
            Some(format!("ImageId is {architecture} already; remove one of the two"))
        }
        own if !own.platform.is_empty() && own.platform != image.platform => Some(format!(
            "{} is {}, and ImageId is {}",
            image.id,
            platform(&image.platform),
            platform(&own.platform)
        )),
        _ => image
            .root_size
            .is_none()
            .then(|| format!("{} does not boot from EBS; use an image that does", image.id)),
    };
    fault.into_iter().for_each(|message| findings.refuse(&path, message));
    let pins = Pins { image: image.clone(), ..pins.clone() };
    guest::check(findings, spec, &pins);
    volumes::check_template(findings, spec, &pins);
    Some(OtherImage { mapped_volumes: volumes::mapped(findings, spec, &pins), image })
}
