//! Resolves and checks what requests, nodes and groups launch from.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::findings::Findings;
use super::{snapshots, template};
use crate::cloud::{Existing, ImageFacts, Subnet, TemplateFacts};
use crate::ids::{InstanceType, SecurityGroupId, SubnetId};
use crate::input::{Sources, unlaunchable};
use crate::record::{Pins, Revision};
use crate::spec::{Balancer, DataVolume, ImageQuery, Launch, RequestSpec, Spec};
use crate::{Time, seconds};

pub fn pin(findings: &mut Findings, spec: &Spec, mut imported: Option<Box<Launch>>) -> Pins {
    let (lookup, current) = (findings.lookup, findings.record.revision.as_ref());
    let declared = spec.launch().cloned().unwrap_or_default();
    // Once volumes have been listed, an empty list means none, and no longer those that were imported.
    if let Some(imported) = imported.as_mut().filter(|_| !declared.volumes.is_empty()) {
        imported.volumes.clear();
    }
    let launch = spec.launch_over(imported.as_deref());
    let unchanged = current.filter(|current| current.launch().launch_template == launch.launch_template);
    let template = unchanged.map_or_else(|| lookup.template.clone(), |current| current.pins.template.clone());
    match &template {
        Some(template) => template::check(findings, spec, &launch, template),
        None if launch.launch_template.is_some() => {
            findings.missing("LaunchTemplate", "that template and version")
        }
        None => {}
    }
    if let (Spec::SpotRequest(_), Some(Existing { instance, .. })) = (spec, &lookup.existing) {
        findings.opted_in("ImportFrom", format!("its instance {}", instance.id), Some(&instance.tags));
    }
    let image = image(findings, spec, &launch);
    let mut subnets = subnets(findings, spec);
    check_offerings(findings, spec, &mut subnets);
    let security_groups = security_groups(findings, spec, &launch, template.as_ref(), subnets.first());
    check_types(findings, spec, &declared, &image);
    let snapshot_sizes = snapshots::pin(findings, &launch, unchanged.is_none());
    let size_of = |volume: &DataVolume| {
        let existing = volume.volume_id.as_ref().and_then(|id| lookup.named.volumes.get(id)?.ebs.volume_size);
        existing.or_else(|| snapshot_sizes.get(volume.snapshot_id.as_ref()?).copied())
    };
    let sources = Sources {
        imported: imported.is_some(),
        root_size: image
            .root_size
            .max(lookup.other_image.as_ref().and_then(|other| other.root_size))
            .max(imported.as_ref().and_then(|imported| imported.root_volume.volume_size)),
        sizes: declared.volumes.iter().filter_map(|volume| Some((volume, size_of(volume)?))).collect(),
    };
    findings.mistakes.0.extend(unlaunchable(spec, &sources));
    let known = current
        .and_then(|current| current.spec.service())
        .map(|service| service.balancers())
        .unwrap_or_default();
    for balancer in spec
        .service()
        .iter()
        .flat_map(|service| service.balancers())
        .filter(|balancer| !known.contains(balancer))
    {
        let path =
            if matches!(balancer, Balancer::Classic(_)) { "LoadBalancerNames" } else { "TargetGroupArns" };
        findings.opted_in(path, format!("the {balancer}"), lookup.balancers.get(&balancer));
    }
    for (balancer, zones) in &lookup.balancer_zones {
        for Subnet { id, zone, .. } in subnets.iter().filter(|subnet| !zones.contains(&subnet.zone)) {
            let cure = format!("give it a subnet there, or drop {id}");
            findings
                .refuse("LoadBalancerNames", format!("the {balancer} sends no traffic to {zone}; {cure}"));
        }
    }
    let root_epoch = current.map_or(0, |current| current.pins.root_epoch);
    let launch_stamp = kept_stamp(current, spec, &image, template.as_ref());
    Pins {
        image,
        template,
        subnets,
        security_groups,
        types: lookup.types.clone(),
        snapshot_sizes,
        imported,
        root_epoch,
        launch_stamp,
        ..Pins::default()
    }
}

/// The stamp of a request's instance, if it can stay. What references resolve to counts, and how they are written does not.
fn kept_stamp(
    current: Option<&Revision>,
    spec: &Spec,
    image: &ImageFacts,
    template: Option<&TemplateFacts>,
) -> Option<String> {
    let (current, Spec::SpotRequest(new)) = (current?, spec) else { return None };
    let Spec::SpotRequest(old) = &current.spec else { return None };
    let fixed = |spec: &RequestSpec, image: &ImageFacts, template: Option<&TemplateFacts>| {
        let mut fixed = spec.fixed_part();
        (fixed.launch.image_id, fixed.launch.launch_template) = (None, None);
        (fixed, image.id.clone(), template.map(|template| (template.id.clone(), template.version)))
    };
    (fixed(old, &current.pins.image, current.pins.template.as_ref()) == fixed(new, image, template))
        .then(|| current.launch_digest())
}

fn image(findings: &mut Findings, spec: &Spec, launch: &Launch) -> ImageFacts {
    let (record, lookup) = (findings.record, findings.lookup);
    let current = record.revision.as_ref().map(|current| &current.pins.image);
    let sourceless = launch.image_id.is_none() && launch.launch_template.is_none();
    let existing = lookup.existing.as_ref().map(|existing| &existing.instance.image);
    let pinned = current.filter(|_| !record.needs_image(spec) || sourceless);
    // The image of an imported instance may have been deregistered. The instance itself says enough.
    if let Some(image) = pinned
        .or(lookup.image.as_ref().filter(|image| existing.is_none_or(|existing| existing.id == image.id)))
        .or(existing)
    {
        if image.root_size.is_none() && pinned.is_none() && existing.is_none() {
            findings
                .refuse("ImageId", format!("{} does not boot from EBS; use an image that does", image.id));
        }
        return image.clone();
    }
    let prefix = format!("/{}/", record.install.name);
    match launch.image_id.as_ref().map(|reference| (reference, reference.query())) {
        Some((_, ImageQuery::Parameter(name))) if !record.install.may_read_parameter(&name) => {
            let advice =
                "for another, use a stack parameter of type AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>";
            let message = format!("spotkeeper may read SSM only under /aws/service/ and {prefix}; {advice}");
            findings.refuse("ImageId", message);
        }
        Some((reference, _)) => findings.missing("ImageId", format!("the image {reference}")),
        None if lookup.template.is_some() => {
            findings.refuse("ImageId", "is required, since the launch template names no image that exists")
        }
        None if record.to_import(spec).is_some() || launch.launch_template.is_some() => {}
        None => findings.refuse("ImageId", "is required"),
    }
    ImageFacts::default()
}

fn subnets(findings: &mut Findings, spec: &Spec) -> Vec<Subnet> {
    let lookup = findings.lookup;
    let (path, named): (_, Vec<&SubnetId>) = match spec {
        Spec::SpotRequest(spec) => ("SubnetId", spec.subnet_id.iter().collect()),
        _ => ("SubnetIds", spec.service().iter().flat_map(|service| &service.subnet_ids).collect()),
    };
    let mut subnets = Vec::new();
    for id in &named {
        match lookup.subnets.iter().find(|subnet| subnet.id == **id) {
            Some(subnet) => subnets.push(subnet.clone()),
            None => findings.missing(path, id),
        }
    }
    if let Spec::SpotRequest(spec) = spec {
        let current = findings.record.revision.as_ref().filter(|current| current.pins.imported.is_some());
        if named.is_empty() {
            subnets = current.map_or_else(
                || lookup.subnets.iter().cloned().sorted_by(|a, b| a.zone.cmp(&b.zone)).collect(),
                |current| current.pins.subnets.clone(),
            );
        }
        let found = !subnets.is_empty();
        subnets.retain(|subnet| spec.availability_zone.as_ref().is_none_or(|zone| *zone == subnet.zone));
        match (subnets.first(), named.first(), spec.private_ip_address) {
            (None, Some(id), _) if found => findings
                .refuse("AvailabilityZone", format!("{id} is in another zone; give only one of the two")),
            (None, None, _) if spec.import_from.is_none() => {
                findings.refuse(path, "is required, since there is no default subnet to launch in")
            }
            (Some(subnet), _, Some(address)) if !subnet.holds(address) => {
                findings
                    .refuse("PrivateIpAddress", format!("is not in {}, which is {}", subnet.id, subnet.cidr));
            }
            _ => {}
        }
    }
    if !subnets.iter().map(|subnet| &subnet.vpc).all_equal() {
        findings.refuse(path, "the subnets are in different VPCs");
    }
    if let Some(zone) = subnets.iter().map(|subnet| &subnet.zone).duplicates().next() {
        findings.refuse(path, format!("two of the subnets are in {zone}; give one for each zone"));
    }
    subnets
}

/// Always by id and never empty, so that removing the property gives the default group back.
fn security_groups(
    findings: &mut Findings,
    spec: &Spec,
    launch: &Launch,
    template: Option<&TemplateFacts>,
    subnet: Option<&Subnet>,
) -> BTreeSet<SecurityGroupId> {
    let Some(vpc) = subnet.map(|subnet| &subnet.vpc) else { return BTreeSet::new() };
    let known = &findings.lookup.security_groups;
    let mut groups = launch.security_group_ids.clone().unwrap_or_default();
    for id in &groups {
        match known.iter().find(|group| group.id == *id) {
            Some(group) if group.vpc != *vpc => {
                findings.refuse("SecurityGroupIds", format!("{id} is not in the subnet's VPC, {vpc}"))
            }
            Some(_) => {}
            None => findings.missing("SecurityGroupIds", id),
        }
    }
    let by_name = |name: &str| {
        known.iter().find(|group| group.name == name && group.vpc == *vpc).map(|group| group.id.clone())
    };
    for name in spec.security_group_names() {
        match by_name(name) {
            Some(id) => drop(groups.insert(id)),
            None => findings.missing("SecurityGroups", format!("a group named {name:?} in {vpc}")),
        }
    }
    if groups.is_empty() {
        groups = template.map(|template| template.security_groups.clone()).unwrap_or_default();
    }
    if groups.is_empty() {
        groups.extend(by_name("default"));
    }
    groups
}

fn check_types(findings: &mut Findings, spec: &Spec, declared: &Launch, image: &ImageFacts) {
    let lookup = findings.lookup;
    let path = if spec.service().is_some() { "InstanceTypes" } else { "InstanceType" };
    let types: Vec<&InstanceType> = spec.instance_types();
    let other = spec.group().and_then(|group| group.other_image()).map(|(architecture, _)| architecture);
    let runs = |architecture: &String| *architecture == image.architecture || other == Some(architecture);
    let cure = if spec.group().is_some() { "; give Images one for it" } else { "" };
    for name in &types {
        match lookup.types.get(*name) {
            None => findings.refuse(path, format!("{name} is not an instance type in this Region")),
            Some(facts) if !image.architecture.is_empty() && !facts.architectures.iter().any(runs) => {
                let own = facts.architectures.join(" or ");
                findings
                    .refuse(path, format!("{name} is {own}, but the image is {}{cure}", image.architecture));
            }
            Some(_) => {}
        }
    }
    let credits = declared.credit_specification.as_ref().is_some_and(|credits| credits.cpu_credits.is_some());
    if credits && !lookup.types.is_empty() && lookup.types.values().all(|facts| !facts.burstable) {
        findings.refuse("CreditSpecification", "applies only to burstable types, such as t3");
    }
}

/// A list may hold types that its zones lack, as long as one can be launched. A request keeps only such subnets.
fn check_offerings(findings: &mut Findings, spec: &Spec, subnets: &mut Vec<Subnet>) {
    let offerings = &findings.lookup.offerings;
    let offers = |subnet: &Subnet, types: &[InstanceType]| {
        types.iter().any(|name| offerings.get(name).is_none_or(|zones| zones.contains(&subnet.zone)))
    };
    let lists = match (spec, spec.service()) {
        (Spec::SpotRequest(spec), _) => vec![("InstanceType", std::slice::from_ref(&spec.instance_type))],
        (_, Some(service)) => vec![
            ("InstanceTypes", service.instance_types.as_slice()),
            ("OnDemandInstanceType", service.on_demand_instance_type.as_slice()),
        ],
        (_, None) => Vec::new(),
    };
    for (path, types) in lists.into_iter().filter(|(_, types)| !types.is_empty()) {
        if subnets.iter().any(|subnet| offers(subnet, types)) {
            subnets.retain(|subnet| spec.service().is_some() || offers(subnet, types));
        } else if !subnets.is_empty() {
            let (names, zones) = (types.iter().join(" or "), subnets.iter().map(|it| &it.zone).join(" or "));
            let others =
                types.iter().filter_map(|name| offerings.get(name)).flatten().sorted().dedup().join(" or ");
            findings.refuse(
                path,
                format!("EC2 does not offer {names} in {zones}; use another type, or a subnet in {others}"),
            );
        }
    }
}

pub fn check_times(findings: &mut Findings, spec: &RequestSpec, now: Time) {
    let current = findings.record.revision.as_ref().map(|current| &current.spec);
    let stands = matches!(current, Some(Spec::SpotRequest(old)) if old.valid_until == spec.valid_until);
    if !stands && spec.valid_until.is_some_and(|until| until <= now) {
        findings.refuse("ValidUntil", "is in the past");
    }
    if current.is_some() || spec.import_from.is_some() {
        return;
    }
    if spec.wait_for_fulfillment
        && spec.valid_from.is_some_and(|from| from >= now + seconds(spec.fulfillment_timeout))
    {
        findings.refuse("ValidFrom", "is later than the stack would wait; set WaitForFulfillment: false");
    }
}
