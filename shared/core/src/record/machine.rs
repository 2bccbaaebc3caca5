//! The launch settings that a revision resolves to.

use super::Revision;
use crate::cloud::{Base, Machine, Mapping};
use crate::guest::{Additions, Moved};
use crate::ids::Device;
use crate::spec::{HttpTokens, Launch, Switch, UserData};

impl Revision {
    /// The user's own goes alone if it cannot be joined. Admission allows that only where there are no mounts.
    pub(crate) fn user_data(&self, moved: Option<Moved>, own: Option<&UserData>) -> Option<UserData> {
        Additions { moved, services: self.spec.mount_services() }.with(own).unwrap_or_else(|_| own.cloned())
    }

    /// For one instance type, or for all of a fleet's. EC2 ignores instance-store mappings that a type lacks.
    pub fn machine(&self, instance_type: Option<&str>) -> Machine {
        let (launch, pins) = (self.launch(), &self.pins);
        let (user_data, has_mounts) = (self.user_data(None, launch.own_user_data()), launch.has_mounts());
        let Launch {
            key_name,
            iam_instance_profile,
            monitoring,
            ebs_optimized,
            tenancy,
            placement_group_name,
            associate_public_ip_address,
            ipv6_address_count,
            metadata_options,
            credit_specification,
            volumes,
            // These come from the pins.
            image_id: _,
            launch_template: _,
            security_group_ids: _,
            root_volume: _,
            // This is joined with the mounts.
            user_data: _,
            // No launch call takes it.
            source_dest_check: _,
        } = launch;
        let template = pins.template.as_ref();
        let types =
            pins.types.iter().filter(|(name, _)| instance_type.is_none_or(|chosen| chosen == name.as_str()));
        let types: Vec<_> = types.map(|(_, facts)| facts).collect();
        let mut metadata = metadata_options.unwrap_or_default();
        if !template.is_some_and(|template| template.sets_http_tokens) {
            metadata.http_tokens.get_or_insert(HttpTokens::Required);
        }
        if has_mounts {
            (metadata.http_endpoint, metadata.instance_metadata_tags) =
                (Some(Switch::Enabled), Some(Switch::Enabled));
        }
        let volumes: Vec<_> = (volumes.iter())
            .map(|volume| Mapping {
                device: volume.device.clone(),
                snapshot: volume.snapshot_id.clone(),
                ebs: self.data_ebs(volume),
                unlisted_type: None,
            })
            .collect();
        let disks = types.iter().map(|facts| facts.disks_to_map).max().unwrap_or(0);
        let free_devices = ('b'..='z')
            .map(|letter| Device::from(format!("/dev/sd{letter}").as_str()))
            .filter(|device| volumes.iter().all(|volume| volume.device.slot() != device.slot()));
        let credits = credit_specification.and_then(|credits| credits.cpu_credits);
        Machine {
            image: pins.image.id.clone(),
            base: template.map(|facts| Base {
                id: facts.id.clone(),
                version: facts.version,
                has_interfaces: facts.has_interfaces,
            }),
            key_name,
            profile: iam_instance_profile,
            user_data,
            monitoring,
            ebs_optimized,
            tenancy,
            placement_group: placement_group_name,
            security_groups: pins.security_groups.clone(),
            public_ip: associate_public_ip_address,
            ipv6_addresses: ipv6_address_count,
            metadata,
            cpu_credits: credits.filter(|_| types.iter().any(|facts| facts.burstable)),
            hibernates: pins.hibernation_size.is_some(),
            root: Mapping {
                device: pins.image.root_device.clone(),
                ebs: self.root_ebs(),
                ..Mapping::default()
            },
            instance_store: free_devices.take(disks as usize).collect(),
            unmapped: Vec::new(),
            volumes,
        }
    }
}
