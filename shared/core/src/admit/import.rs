//! `ImportFrom`: what is adopted must be opted in, and the properties must not contradict it.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use super::findings::Findings;
use crate::cloud::{Existing, Instance, profile_name};
use crate::guest::{Additions, MountTag};
use crate::spec::{ImageQuery, Launch, Lifecycle, NodeSpec, RequestSpec, RequestType, Spec};

/// Returns the settings that the resource inherits from the instance.
pub fn check(findings: &mut Findings, spec: &Spec) -> Option<Box<Launch>> {
    let (record, lookup) = (findings.record, findings.lookup);
    let Some(id) = record.to_import(spec) else {
        let current = record.revision.as_ref()?;
        if spec.import_from().is_some_and(|id| current.spec.import_from() != Some(id))
            && !record.had_before(spec)
        {
            findings.refuse("ImportFrom", "can only be given when the resource is created");
        }
        return current.pins.imported.clone();
    };
    if let Spec::SpotRequest(spec) = spec {
        check_request(findings, spec, id);
    }
    let Some(existing) = lookup.existing.as_ref().filter(|existing| !existing.instance.state.is_ending())
    else {
        match spec {
            Spec::StatefulNode(_) => findings.missing("ImportFrom", id),
            _ if findings.mistakes.0.is_empty() => findings.refuse(
                "ImportFrom",
                format!("{id} has no instance to adopt; cancel it and drop ImportFrom"),
            ),
            _ => {}
        }
        return None;
    };
    if let Spec::StatefulNode(spec) = spec {
        check_node(findings, spec, &existing.instance);
        check_addresses(findings, spec, &existing.instance);
    }
    let user_data = existing.launch.user_data.as_ref().and_then(Additions::taken_from);
    let existing = Existing { launch: Launch { user_data, ..existing.launch.clone() }, ..existing.clone() };
    if let Some(launch) = spec.launch() {
        check_launch(findings, launch, &existing);
        check_mounts(findings, launch, &existing.instance);
    }
    Some(Box::new(existing.launch))
}

fn agree<T: PartialEq + fmt::Debug>(findings: &mut Findings, path: &str, given: Option<T>, found: Option<T>) {
    if given.is_some() && given != found {
        let found = found.map_or("none".into(), |value| format!("{value:?}"));
        let message = format!("contradicts what is imported, which has {found}; correct it or leave it out");
        findings.refuse(path, message);
    }
}

fn as_text(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn check_request(findings: &mut Findings, spec: &RequestSpec, id: &str) {
    let lookup = findings.lookup;
    let request = lookup.named.spot_requests.values().next();
    findings.adoptable("ImportFrom", id, request.map(|request| &request.tags));
    let (Some(request), Some(Existing { instance, .. })) = (request, &lookup.existing) else { return };
    // A request that was already cancelled, by an earlier import for one, no longer says what it was.
    if request.state.is_live() {
        let found = if request.persistent { RequestType::Persistent } else { RequestType::OneTime };
        agree(findings, "Type", Some(spec.request_type.to_string()), Some(found.to_string()));
    }
    let (declared, found) = (spec.interruption_behavior.to_string(), request.behavior.to_string());
    agree(findings, "InterruptionBehavior", Some(declared), Some(found));
    agree(findings, "SpotPrice", spec.spot_price.map(|price| price.0), request.max_price);
    agree(findings, "InstanceType", Some(spec.instance_type.as_str()), Some(&instance.pool.instance_type));
    agree(findings, "SubnetId", as_text(spec.subnet_id.as_ref()), as_text(instance.subnet.as_ref()));
    agree(findings, "AvailabilityZone", spec.availability_zone.as_ref(), Some(&instance.pool.zone));
    let address = instance.addresses.private_ip.clone();
    agree(findings, "PrivateIpAddress", as_text(spec.private_ip_address), address);
}

fn check_node(findings: &mut Findings, spec: &NodeSpec, instance: &Instance) {
    let (id, named) = (&instance.id, &findings.lookup.named);
    findings.adoptable("ImportFrom", id, Some(&instance.tags));
    if !instance.is_running() {
        findings.refuse("ImportFrom", format!("{id} is {}; start it first", instance.state));
    }
    if named.protected.contains(id) {
        let advice = "a node ends its instance at every move, so turn that off first";
        findings.refuse("ImportFrom", format!("{id} has termination protection; {advice}"));
    }
    for device in &instance.devices {
        let tags = named.volumes.get(&device.volume).map(|volume| &volume.tags);
        findings.adoptable("ImportFrom", format!("its volume {}", device.volume), tags);
    }
    if let Some(interface) = instance.interfaces.first().filter(|_| spec.persistence.private_ip) {
        let tags = named.interfaces.get(&interface.id).map(|found| &found.tags);
        findings.opted_in("ImportFrom", format!("its interface {}", interface.id), tags);
    }
    for request in named.spot_requests.values().filter(|request| request.may_launch()) {
        findings.opted_in("ImportFrom", format!("its Spot request {}", request.id), Some(&request.tags));
    }
    if spec.service.all_types().iter().all(|name| name.as_str() != instance.pool.instance_type) {
        let message = format!("must include {}, the type of {id}", instance.pool.instance_type);
        let has_requirements = spec.service.instance_requirements.is_some();
        findings.refuse(if has_requirements { "InstanceRequirements" } else { "InstanceTypes" }, message);
    }
    if let Some(subnet) = instance.subnet.as_ref().filter(|subnet| !spec.service.subnet_ids.contains(subnet))
    {
        findings.refuse("SubnetIds", format!("must include {subnet}, the subnet of {id}"));
    }
    if spec.strategy.lifecycle == Lifecycle::OnDemand && instance.lifecycle == Lifecycle::Spot {
        findings
            .refuse("Strategy.Lifecycle", format!("{id} is a Spot instance; change this after the import"));
    }
    let address = instance.addresses.private_ip.clone();
    agree(findings, "PrivateIpAddress", as_text(spec.private_ip_address), address);
    let is_root = |device: &crate::ids::Device| device.slot() == instance.image.root_device.slot();
    for attached in instance
        .devices
        .iter()
        .filter(|attached| !is_root(&attached.device) && !spec.launch.volumes.is_empty())
    {
        match spec.launch.volumes.iter().find(|volume| volume.device.slot() == attached.device.slot()) {
            Some(volume) => agree(
                findings,
                "Volumes",
                as_text(volume.volume_id.as_ref()),
                Some(attached.volume.to_string()),
            ),
            None => findings.refuse(
                "Volumes",
                format!(
                    "{id} also has {} on {}; list it, or it would be left behind",
                    attached.volume, attached.device
                ),
            ),
        }
    }
}

/// Refuses what the first move would lose. The primary private address and an automatic public one go with any
/// instance whose interface is not kept.
fn check_addresses(findings: &mut Findings, spec: &NodeSpec, instance: &Instance) {
    let (id, addresses, keeps_interface) = (&instance.id, &instance.addresses, spec.persistence.private_ip);
    for interface in instance.interfaces.iter().skip(1) {
        let advice = "a node moves only its primary one, so detach it first";
        findings.refuse("ImportFrom", format!("{id} also has the interface {}; {advice}", interface.id));
    }
    let declared_ipv6 = spec.launch.ipv6_address_count.unwrap_or(0) as usize;
    let ipv6 = addresses.ipv6.iter().filter(|_| addresses.ipv6.len() > declared_ipv6);
    let others = addresses.secondary.iter().chain(ipv6).join(", ");
    if !keeps_interface && !others.is_empty() {
        let message = format!("{id} also has {others}, which its first move would lose; set this to true");
        findings.refuse("Persistence.PrivateIp", message);
    }
    let elastic = &findings.lookup.named.addresses;
    let automatic = addresses.public_ip.as_ref().filter(|ip| elastic.values().all(|it| it.public_ip != **ip));
    let may_roll_back = findings.record.unconfirmed().is_some();
    if let Some(ip) = automatic.filter(|_| may_roll_back && spec.elastic_ip_allocation_id.is_some()) {
        let cure = "associate it yourself first, or declare it in a later update";
        let message =
            format!("would take the place of {ip} on {id}, which a rollback cannot bring back; {cure}");
        findings.refuse("ElasticIpAllocationId", message);
    }
    for address in elastic.values() {
        let Some(association) = address.association.as_ref().filter(|it| it.instance.as_ref() == Some(id))
        else {
            continue;
        };
        let stays = keeps_interface && association.private_ip != addresses.private_ip;
        if !stays && spec.elastic_ip_allocation_id.as_ref() != Some(&address.id) {
            let (ip, allocation) = (&address.public_ip, &address.id);
            let message = format!("{id} has the Elastic IP {ip}; give {allocation} here, or disassociate it");
            findings.refuse("ElasticIpAllocationId", message);
        }
    }
}

/// Only an instance that spotkeeper launched and then kept has mounts, and its next boot must have them too.
fn check_mounts(findings: &mut Findings, declared: &Launch, instance: &Instance) {
    let (id, tags) = (&instance.id, MountTag::read_all(&instance.tags));
    let found: BTreeMap<_, _> = tags.iter().map(|(slot, tag)| (slot.as_str(), &tag.mount_point)).collect();
    let entries = declared.volumes.iter().filter_map(|it| Some((it.device.slot(), it.mount_point.as_ref()?)));
    if found.is_empty() && declared.has_mounts() {
        let cure = "declare it in a later update, which brings a new instance";
        findings.refuse("Volumes", format!("{id} lacks the user data that a MountPoint needs; {cure}"));
    } else if found != entries.collect() {
        let mounts = found.iter().map(|(slot, point)| format!("/dev/sd{slot} at {point}")).join(", ");
        findings.refuse("Volumes", format!("{id} mounts {mounts}; declare just that with MountPoint"));
    }
}

fn check_launch(findings: &mut Findings, declared: &Launch, existing: &Existing) {
    let found = &existing.launch;
    let Launch {
        image_id,
        key_name,
        user_data,
        monitoring,
        ebs_optimized,
        tenancy,
        placement_group_name,
        root_volume,
        // Compared below, in another form.
        iam_instance_profile: _,
        security_group_ids: _,
        metadata_options: _,
        credit_specification: _,
        // These are not read from the instance, or are checked elsewhere, or are changed in place.
        launch_template: _,
        associate_public_ip_address: _,
        ipv6_address_count: _,
        volumes: _,
        source_dest_check: _,
    } = declared;
    // A moving reference will name a newer image by now, and says nothing of the one that is running.
    if let Some(ImageQuery::Id(id)) = image_id.as_ref().map(|reference| reference.query()) {
        agree(findings, "ImageId", Some(id.as_str()), Some(existing.instance.image.id.as_str()));
    }
    let profile = |launch: &Launch| as_text(launch.iam_instance_profile.as_deref().map(profile_name));
    let groups = |launch: &Launch| {
        launch.security_group_ids.as_ref().map(|ids| ids.iter().map(String::from).collect::<Vec<_>>())
    };
    let tokens = |launch: &Launch| as_text(launch.metadata_options.as_ref().and_then(|it| it.http_tokens));
    let credits =
        |launch: &Launch| as_text(launch.credit_specification.as_ref().and_then(|it| it.cpu_credits));
    agree(findings, "KeyName", key_name.as_ref(), found.key_name.as_ref());
    agree(findings, "IamInstanceProfile", profile(declared), profile(found));
    agree(findings, "SecurityGroupIds", groups(declared), groups(found));
    agree(findings, "UserData", user_data.as_ref(), found.user_data.as_ref());
    agree(findings, "Monitoring", *monitoring, found.monitoring);
    agree(findings, "EbsOptimized", *ebs_optimized, Some(found.ebs_optimized.unwrap_or(false)));
    agree(findings, "Tenancy", as_text(*tenancy), as_text(found.tenancy));
    agree(findings, "PlacementGroupName", placement_group_name.as_ref(), found.placement_group_name.as_ref());
    agree(findings, "MetadataOptions.HttpTokens", tokens(declared), tokens(found));
    // A list may hold burstable types beside that of an instance which has no credits.
    if credits(found).is_some() {
        agree(findings, "CreditSpecification.CPUCredits", credits(declared), credits(found));
    }
    agree(findings, "RootVolume.Encrypted", root_volume.encrypted, found.root_volume.encrypted);
}
