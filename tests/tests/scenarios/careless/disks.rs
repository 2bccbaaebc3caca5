//! Which data a node should have at each device.

use std::collections::BTreeMap;

use serde_json::Value;
use spotkeeper_simulator::{Lineage, Simulator};

use super::checks::every_volume;
use super::templates::devices;

const ROOT: &str = "/dev/xvda";

/// A device is absent until the node has been seen serving with it.
#[derive(Clone, Default)]
pub struct Disks(BTreeMap<String, Lineage>);

impl Disks {
    /// What a completed update leaves, given what it has to bring back.
    pub fn after_update(&self, from: &Value, to: &Value, restored: Option<&Self>) -> Self {
        let replaces_root =
            from["ImageId"] != to["ImageId"] && to["Persistence"]["OnImageChange"] == "replace-root";
        let kept = self.0.iter().filter(|(device, _)| match device.as_str() {
            ROOT => !replaces_root,
            device => devices(to).contains(&device),
        });
        let all = restored.into_iter().flat_map(|disks| &disks.0).chain(kept);
        Self(all.map(|(device, data)| (device.clone(), *data)).collect())
    }

    /// Learns the data that is new, and says where a serving instance has other data than it should.
    pub fn compare(&mut self, ec2: &Simulator, instance: &str, properties: &Value) -> Option<String> {
        let mut present = devices(properties).into_iter().chain([ROOT]).filter_map(|device| {
            let volume = ec2.volume_at(instance, device)?;
            Some((device, &volume.id, volume.contents.lineage?))
        });
        present.find_map(|(device, volume, data)| {
            let expected = *self.0.entry(device.to_owned()).or_insert(data);
            (expected != data)
                .then(|| format!("{instance} has {volume} at {device}, with {data:?} and not {expected:?}"))
        })
    }

    /// A root that boots from the declared image is the node's, even if a pause or a rollback comes before it is seen serving.
    pub fn learn_root(&mut self, ec2: &Simulator, data: Lineage, properties: &Value) {
        let copies = every_volume(ec2).filter(|it| it.contents.lineage == Some(data));
        let mut systems = copies.filter_map(|it| it.contents.system.as_ref());
        if systems.any(|system| properties["ImageId"] == system.image_id) {
            self.0.entry(ROOT.to_owned()).or_insert(data);
        }
    }

    pub fn data(&self) -> impl Iterator<Item = Lineage> + '_ {
        self.0.values().copied()
    }

    pub fn forget(&mut self, data: Lineage) {
        self.0.retain(|_, other| *other != data);
    }
}
