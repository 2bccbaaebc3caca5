//! An instance outside any group, as a node that imports it.

use serde_json::json;

use super::finding::{Finding, Subject};
use super::inventory::{Inventory, Prices};
use super::member::Member;
use super::obstacle::{self, Cause, Obstacle};
use super::template::{Template, add_balancers, carried_tags, label};
use super::types;
use crate::cloud::{Address, Instance, Volume, profile_name};
use crate::ids::{Kind, VolumeId};
use crate::tags::Tags;

pub(super) fn judge(inventory: &Inventory, prices: &Prices, member: &Member) -> Finding {
    let (instance, dependencies) = (member.instance(), &inventory.dependencies);
    let name = instance.tags.get("Name").map_or("", String::as_str);
    let elastic = inventory.addresses.iter().find(|address| {
        let association = address.association.as_ref();
        association.is_some_and(|it| {
            it.instance.as_ref() == Some(&instance.id) && it.private_ip == instance.addresses.private_ip
        })
    });
    let mut obstacles = member.obstacles(inventory);
    obstacles.extend(own_obstacles(inventory, member, elastic));

    let registrations = dependencies.registrations.get(&instance.id).into_iter().flatten();
    obstacles.extend(registrations.clone().filter_map(|(balancer, port)| {
        let port = (*port)?;
        Some(
            Cause::Network.blocks(format!(
                "It is in the {balancer} on port {port}, and a node registers on the default."
            )),
        )
    }));
    let balancers = registrations.map(|(balancer, _)| balancer.clone()).collect();
    let (own_type, zone) = (instance.pool.instance_type.as_str(), instance.pool.zone.as_str());
    let mut properties = json!({
        "ImportFrom": instance.id,
        "Name": label(name),
        "InstanceTypes": types::choose(inventory, prices, &[own_type], Some(member.running), &[zone]),
        "SubnetIds": Vec::from_iter(&instance.subnet),
        // Whatever knows the instance by its address goes on finding it.
        "Persistence": {"PrivateIp": true},
        "ElasticIpAllocationId": elastic.map(|address| &address.id),
        "Tags": carried_tags(&undisputed_tags(inventory, instance, &mut obstacles), &mut obstacles),
        "CreditSpecification": {"CPUCredits": dependencies.cpu_credits.get(&instance.id)},
        "Strategy": {"UtilizeReservedInstances": member.has_reserved_instance().then_some(true)},
    });
    add_balancers(&mut properties, &balancers);
    properties["HealthCheck"] = json!({
        // A target that is unhealthy today would be recycled just after the import.
        "Type": (!balancers.is_empty()).then_some("ec2"),
        "AutoHealing": (member.instance_store_gb(inventory) > 0).then_some(false),
    });

    let volumes = instance.devices.iter().map(|device| &device.volume);
    let requests = inventory.spot_requests.iter().filter(|it| instance.spot_request.as_ref() == Some(&it.id));
    let profile = member.running.launch.iam_instance_profile.as_deref();
    let template = Template {
        kind: Kind::StatefulNode,
        properties: crate::to_json(&properties),
        adopted: [instance.id.to_string()].into_iter().chain(volumes.map(String::from)).collect(),
        lent: itertools::chain!(
            instance.interfaces.iter().map(|interface| interface.id.to_string()),
            elastic.map(|address| address.id.to_string()),
            requests.filter(|request| request.may_launch()).map(|request| request.id.to_string()),
        )
        .collect(),
        balancers,
        role: profile.and_then(|profile| dependencies.roles.get(profile_name(profile))).cloned(),
        keys: dependencies.volumes_of(instance).filter_map(|it| it.ebs.kms_key_id.clone()).collect(),
    };
    Finding::new((Subject::Instance, instance.id.as_str(), name), &[member], 0, obstacles, template)
}

/// A node's tags go on its volumes too, where a backup plan may rely on another value.
fn undisputed_tags(inventory: &Inventory, instance: &Instance, obstacles: &mut Vec<Obstacle>) -> Tags {
    let mut tags = instance.tags.clone();
    for Volume { id, tags: own, .. } in inventory.dependencies.volumes_of(instance) {
        for (key, value) in own.iter().filter(|(key, _)| !key.starts_with("aws:")) {
            let of_instance = instance.tags.get(key);
            if key == "Name" && of_instance != Some(value) {
                obstacles.push(Cause::Volume.warns(format!("The Name tag of {id} becomes the node's.")));
            } else if of_instance.is_some_and(|it| it != value) {
                tags.remove(key);
                obstacles.push(
                    Cause::Setting.warns(format!("The tag {key} is left out, since {id} has another value.")),
                );
            }
        }
    }
    tags
}

/// Those that a group's members do not have, since nothing of theirs is kept.
fn own_obstacles(inventory: &Inventory, member: &Member, elastic: Option<&Address>) -> Vec<Obstacle> {
    let instance = member.instance();
    let tag = |key: &str| instance.tags.get(key);
    let found = [
        obstacle::manager(&instance.tags),
        tag("aws:autoscaling:groupName")
            .map(|name| Cause::Managed.blocks(format!("It is in the group {name}."))),
        tag("aws:ec2:fleet-id").map(|id| {
            Cause::Managed.warns(format!("Unless {id} is an instant fleet, it will launch another."))
        }),
        tag("aws:cloudformation:stack-name").map(|stack| {
            Cause::Stack.warns(format!(
                "The stack {stack} can still terminate it. Remove it there, with DeletionPolicy: Retain."
            ))
        }),
        instance.root().is_none().then(|| Cause::InstanceStore.blocks("Its root is not on EBS.")),
        shared_volume(inventory, instance)
            .map(|id| Cause::Volume.blocks(format!("Another instance also has {id}."))),
        instance
            .image
            .tpm
            .as_ref()
            .map(|_| Cause::Volume.warns("What is sealed to its NitroTPM cannot be read after a move.")),
        instance.interfaces.get(1).map(|second| {
            Cause::Network
                .blocks(format!("It also has the interface {}, and a node moves only one.", second.id))
        }),
        instance.addresses.public_ip.as_ref().filter(|_| elastic.is_none()).map(|address| {
            Cause::Network
                .warns(format!("Its public address {address} changes at each move. An Elastic IP would not."))
        }),
        member.has_reserved_instance().then(|| {
            Cause::Reservation
                .warns(format!("A Reserved Instance already pays for {:.0}% of it.", member.reserved * 100.0))
        }),
    ];
    found.into_iter().flatten().collect()
}

fn shared_volume<'a>(inventory: &Inventory, instance: &'a Instance) -> Option<&'a VolumeId> {
    let root = instance.root();
    let mut data =
        instance.devices.iter().filter(|device| Some(*device) != root).map(|device| &device.volume);
    let others = || {
        inventory
            .instances
            .iter()
            .map(|it| &it.instance)
            .filter(|it| it.pool.zone == instance.pool.zone && it.id != instance.id)
    };
    data.find(|id| others().any(|other| other.devices.iter().any(|device| device.volume == **id)))
}
