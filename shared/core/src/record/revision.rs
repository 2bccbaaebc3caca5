//! A spec together with what it resolved to when it was accepted.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Member;
use crate::cloud::{ImageFacts, Place, Subnet, TemplateFacts, TypeFacts};
use crate::ids::{Device, InstanceType, SecurityGroupId, SnapshotId};
use crate::placement::Pool;
use crate::spec::{DataVolume, Disposal, Ebs, Launch, Lifecycle, Product, Spec};
use crate::{Time, digest};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub spec: Spec,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub spec: Spec,
    pub pins: Pins,
    pub accepted_at: Time,
    /// CloudFormation is undoing the revision before it.
    pub rolls_back: bool,
    /// When the resource was first as it declares.
    pub achieved_at: Option<Time>,
}

/// Empty for an attachment, which launches nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pins {
    pub image: ImageFacts,
    pub template: Option<TemplateFacts>,
    pub subnets: Vec<Subnet>,
    pub security_groups: BTreeSet<SecurityGroupId>,
    pub types: BTreeMap<InstanceType, TypeFacts>,
    pub snapshot_sizes: BTreeMap<SnapshotId, u32>,
    /// The settings of an imported instance, for whatever the spec leaves out.
    pub imported: Option<Box<Launch>>,
    /// Changes when a node is to boot a fresh root in place of its kept one.
    pub root_epoch: u64,
    /// The launch digest that a request keeps through changes that need no new instance.
    pub launch_stamp: Option<String>,
    /// The volumes that the image or the launch template maps. They count as entries of `Volumes`.
    pub mapped_volumes: BTreeMap<Device, Ebs>,
    /// GiB, of a root that holds the image and the memory.
    pub hibernation_size: Option<u32>,
    /// What `InstanceRequirements` resolved to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chosen_types: Vec<InstanceType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_image: Option<OtherImage>,
    /// The URL of each queue that the group scales on, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub queues: BTreeMap<String, String>,
}

/// What stands in for `image` and `mapped_volumes` in a group's members of the other architecture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherImage {
    pub image: ImageFacts,
    pub mapped_volumes: BTreeMap<Device, Ebs>,
}

impl Revision {
    pub fn launch(&self) -> Launch {
        let mut launch = self.spec.launch_over(self.pins.imported.as_deref());
        for (device, ebs) in &self.pins.mapped_volumes {
            if launch.volumes.iter().all(|entry| entry.device.slot() != device.slot()) {
                launch.volumes.push(DataVolume {
                    device: device.clone(),
                    ebs: ebs.clone(),
                    ..DataVolume::default()
                });
            }
        }
        launch
    }

    /// Stamped on each instance. One with another stamp came from other settings.
    pub fn launch_digest(&self) -> String {
        if let Some(stamp) = &self.pins.launch_stamp {
            return stamp.clone();
        }
        let mut identity = self.spec.launch_identity();
        let (image, template) = (&self.pins.image.id, self.pins.template.as_ref());
        let keeps_root = matches!(&self.spec, Spec::StatefulNode(node) if node.persistence.root_volume);
        // What a reference resolved to matters, and how it was written does not.
        identity["launch"]["ImageId"] = json!((!keeps_root).then_some(image));
        identity["launch"]["LaunchTemplate"] = json!(template.map(|facts| (&facts.id, facts.version)));
        if let Some(volumes) = identity["launch"]["Volumes"].as_array_mut() {
            volumes.sort_by_key(|volume| volume["Device"].to_string());
        }
        digest(&(identity, self.pins.root_epoch))
    }

    /// The revision as it applies to the members of the other architecture.
    pub fn with_other_image(&self) -> Option<Self> {
        let OtherImage { image, mapped_volumes } = self.pins.other_image.clone()?;
        Some(Self {
            pins: Pins { image, mapped_volumes, other_image: None, ..self.pins.clone() },
            ..self.clone()
        })
    }

    pub fn takes_other_image(&self, instance_type: &str) -> bool {
        let other = self.pins.other_image.as_ref().zip(self.pins.types.get(&instance_type.into()));
        other.is_some_and(|(other, facts)| facts.architectures.contains(&other.image.architecture))
    }

    pub fn for_type(&self, instance_type: &str) -> Cow<'_, Self> {
        let other = self.takes_other_image(instance_type).then(|| self.with_other_image()).flatten();
        other.map_or(Cow::Borrowed(self), Cow::Owned)
    }

    /// The stamp of each architecture.
    pub fn launch_digests(&self) -> Vec<String> {
        std::iter::once(self).chain(&self.with_other_image()).map(Self::launch_digest).collect()
    }

    pub fn root_ebs(&self) -> Ebs {
        let declared = self.launch().root_volume;
        let mut mapped = self.pins.template.iter().flat_map(|template| &template.volumes);
        let inherited = mapped.find(|(device, _)| device.slot() == self.pins.image.root_device.slot());
        let ebs = inherited.filter(|_| declared == Ebs::default()).map_or(&declared, |(_, ebs)| ebs);
        let ebs = ebs.settled(self.pins.image.root_size);
        Ebs { volume_size: ebs.volume_size.max(self.pins.hibernation_size), ..ebs }
    }

    pub fn data_ebs(&self, volume: &DataVolume) -> Ebs {
        volume
            .ebs
            .settled(volume.snapshot_id.as_ref().and_then(|id| self.pins.snapshot_sizes.get(id)).copied())
    }

    pub fn product(&self) -> Product {
        let declared = self.spec.service().and_then(|service| service.product);
        declared.unwrap_or_else(|| Product::of_platform(&self.pins.image.platform))
    }

    /// Every pairing of these types with the subnets.
    pub fn pools<'a>(&self, types: impl IntoIterator<Item = &'a InstanceType>) -> Vec<Pool> {
        let pairs =
            types.into_iter().flat_map(|name| self.pins.subnets.iter().map(move |subnet| (name, subnet)));
        pairs.map(|(name, subnet)| Pool::new(name, &subnet.zone)).collect()
    }

    pub fn place(&self, pool: &Pool) -> Option<Place> {
        let subnet = self.pins.subnets.iter().find(|subnet| subnet.zone == pool.zone)?;
        Some(Place { pool: pool.clone(), subnet: subnet.id.clone() })
    }

    /// What was imported stays unless the user says otherwise, so a migration that rolls back ends nothing.
    pub fn disposal(&self, declared: Option<Disposal>) -> Disposal {
        declared.unwrap_or(if self.pins.imported.is_some() { Disposal::Keep } else { Disposal::Delete })
    }

    /// Every type that the resource may launch, in either market.
    pub fn instance_types(&self) -> Vec<&InstanceType> {
        let named =
            self.spec.instance_types().into_iter().filter(|name| !self.pins.chosen_types.contains(name));
        named.chain(&self.pins.chosen_types).collect()
    }

    /// Its `InstanceTypes`, or what stands in for them.
    pub fn listed_types(&self) -> &[InstanceType] {
        let named =
            self.spec.service().map(|service| &service.instance_types).filter(|types| !types.is_empty());
        named.unwrap_or(&self.pins.chosen_types)
    }

    pub(crate) fn instance_types_for(&self, lifecycle: Lifecycle) -> Vec<&InstanceType> {
        let Some(service) = self.spec.service() else { return self.instance_types() };
        match &service.on_demand_instance_type {
            Some(only) if lifecycle == Lifecycle::OnDemand => vec![only],
            _ => self.listed_types().iter().collect(),
        }
    }

    /// Whether the member's type and subnet are still allowed.
    pub(crate) fn allows(&self, member: &Member) -> bool {
        self.spec.service().is_none_or(|service| member.is_listed_in(service, self.listed_types()))
    }
}
