//! A node's attributes, and what an update would do to it.

use itertools::Itertools;

use crate::kinds::view::{Change, Effect, of_instance, shown_instance, text};
use crate::observed::Observed;
use crate::record::{Attributes, NodeState, Record};
use crate::spec::{ApplyChanges, Lifecycle, NodeSpec, OnImageChange};

pub fn attributes(record: &Record, node: &NodeState, observed: &Observed) -> Attributes {
    let instance = shown_instance(record, observed);
    let mut attributes = of_instance(instance);
    if let Some(kept) = node.interface.as_ref().filter(|_| instance.is_none()) {
        attributes.extend([
            ("NetworkInterfaceId", kept.id.to_string()),
            ("SubnetId", kept.place.subnet.to_string()),
            ("PrivateDnsName", text(kept.dns_name.as_ref())),
            ("Ipv6Addresses", kept.ipv6_addresses.join(",")),
        ]);
        attributes.extend(["PrivateIp", "ConnectionHost"].map(|name| (name, text(kept.address.as_ref()))));
    }
    if let Some(address) = node.elastic_ip.as_ref().filter(|_| instance.is_none()) {
        attributes.extend(["PublicIp", "ConnectionHost"].map(|name| (name, address.clone())));
    }
    let root = node.root.as_ref().and_then(|root| root.disk.volume_id());
    let root = root.or(instance.and_then(|instance| Some(&instance.root()?.volume)));
    let declared = record.revision.iter().flat_map(|revision| revision.launch().volumes);
    let mut volumes = declared.filter_map(|volume| {
        let kept = node.disks.get(volume.device.slot()).and_then(|disk| disk.volume_id());
        kept.or_else(|| Some(&instance?.device(&volume.device)?.volume))
    });
    attributes.extend([
        ("AvailabilityZone", text(instance.map(|instance| instance.pool.zone.as_str()).or(node.zone()))),
        ("State", record.status.state.to_string()),
        ("Lifecycle", text(instance.map(|instance| instance.lifecycle))),
        ("RootVolumeId", text(root)),
        ("VolumeIds", volumes.join(",")),
    ]);
    attributes
}

pub fn effect(change: &Change, old: &NodeSpec, new: &NodeSpec) -> (Effect, &'static str) {
    let &Change { name, displaces, relaunches, .. } = change;
    let keeps_root = new.persistence.root_volume && name == "ImageId";
    let new_root = keeps_root && new.persistence.on_image_change == Some(OnImageChange::ReplaceRoot);
    let market = |spec: &NodeSpec| spec.strategy.lifecycle == Lifecycle::Spot;
    let gives_up_volume = name == "Volumes" && gives_up_volume(old, new);
    let moves = relaunches || new_root || gives_up_volume || name == "Strategy" && market(old) != market(new);
    match name {
        _ if keeps_root && new.persistence.on_image_change.is_none() => {
            (Effect::Refused, "The root is kept; set Persistence.OnImageChange.")
        }
        "SubnetIds" if displaces && new.persistence.private_ip => {
            (Effect::Refused, "The kept address cannot leave its subnet.")
        }
        "ImportFrom" if new.import_from.is_some() => {
            (Effect::Refused, "Only a new node can import an instance.")
        }
        "RecycleToken" if new.recycle_token.is_some() => {
            (Effect::Recycle, "The node moves to a new instance once.")
        }
        _ if gives_up_volume && new.apply_changes == ApplyChanges::Now => {
            (Effect::Recycle, "The node moves, so that a volume is given up only after a clean shutdown.")
        }
        _ if moves && new.apply_changes == ApplyChanges::Now => {
            (Effect::Recycle, "The node moves to a new instance, with what it keeps.")
        }
        _ if moves => (Effect::NextLaunch, "It waits for the node's next move, as ApplyChanges says."),
        _ => (Effect::InPlace, "The running instance is not restarted."),
    }
}

fn gives_up_volume(old: &NodeSpec, new: &NodeSpec) -> bool {
    old.launch.volumes.iter().any(|before| {
        let after = new.launch.volumes.iter().find(|after| after.device.slot() == before.device.slot());
        after.is_none_or(|after| {
            after.volume_id.is_some() && after.volume_id != before.volume_id
                || before.mount_point.is_some() && after.mount_point != before.mount_point
        })
    })
}
