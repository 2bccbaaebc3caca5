//! Things that a user would already have in the account. Each is ready at once.
//! For anything else, such as an instance to import, use [`Simulator::direct`].

use std::time::Duration;

use super::ControlError;
use crate::model::*;
use crate::table::EVER;
use crate::{Simulator, known};

fn owned(tags: &[(&str, &str)]) -> Tags {
    tags.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn known_zone(zone: &str) -> Result<String, ControlError> {
    known::ZONES.contains(&zone).then(|| zone.into()).ok_or_else(|| ControlError::unknown("zone", zone))
}

impl Simulator {
    /// Adds a stock image, newer than all before it, and returns its id.
    pub fn add_image(&mut self, image: NewImage) -> String {
        let id = self.new_id("ami");
        let newest = self.images.iter().map(|image| image.created_at + Duration::from_secs(1)).max();
        self.stock_image(&id, image, newest.unwrap_or(self.now).max(self.now));
        id
    }

    /// Adds a private subnet to the default VPC and returns its id. The prefix length is held to 20..=28.
    pub fn add_subnet(&mut self, zone: &str, prefix_length: u8) -> Result<String, ControlError> {
        let id = self.new_id("subnet");
        let subnet = Subnet {
            id: id.clone(),
            vpc_id: known::VPC.into(),
            zone: known_zone(zone)?,
            network: crate::account::subnet_network(self.subnets.iter().count())
                .ok_or(ControlError::VpcFull)?,
            prefix_length: prefix_length.clamp(20, 28),
            default_for_zone: false,
            map_public_ip: false,
            tags: Tags::new(),
        };
        self.subnets.insert(subnet, EVER);
        Ok(id)
    }

    pub fn add_security_group(&mut self, name: &str) -> String {
        let id = self.new_id("sg");
        self.security_groups.insert(
            SecurityGroup { id: id.clone(), vpc_id: known::VPC.into(), name: name.into(), tags: Tags::new() },
            EVER,
        );
        id
    }

    pub fn add_key_pair(&mut self, name: &str) {
        self.key_pairs.push(name.into());
    }

    pub fn add_instance_profile(&mut self, name: &str) {
        self.instance_profiles.push(name.into());
    }

    /// Adds a blank, unencrypted gp3 volume and returns its id.
    pub fn add_volume(
        &mut self,
        zone: &str,
        size_gib: u32,
        tags: &[(&str, &str)],
    ) -> Result<String, ControlError> {
        let plan =
            crate::world::VolumePlan { shape: VolumeShape::gp3(size_gib), kms_key: None, snapshot_id: None };
        let volume = self.new_volume(&known_zone(zone)?, plan, owned(tags), VolumeState::Available);
        Ok(self.volumes.insert(volume, EVER))
    }

    /// Changes blocks of a volume that exists, which its next snapshot must copy.
    pub fn write(&mut self, volume_id: &str, gib: u32) {
        self.volumes.edit(volume_id, self.now).contents.written_gib += gib;
    }

    /// Makes a volume that exists one from a Marketplace image.
    pub fn set_product_code(&mut self, volume_id: &str, code: &str) {
        self.volumes.edit(volume_id, self.now).contents.product_code = Some(code.into());
    }

    /// Adds an Elastic IP and returns its allocation id.
    pub fn add_address(&mut self, tags: &[(&str, &str)]) -> String {
        let address = self.new_address(owned(tags));
        self.addresses.insert(address, EVER)
    }

    /// Adds an HTTP target group on port 80, behind a balancer that spans every zone, and returns its ARN.
    pub fn add_target_group(&mut self, name: &str, tags: &[(&str, &str)]) -> String {
        let arn = self.add_unused_target_group(name, tags);
        self.add_listener(&arn);
        arn
    }

    /// Adds a target group whose health check no guest passes.
    pub fn add_misconfigured_target_group(&mut self, name: &str, tags: &[(&str, &str)]) -> String {
        let arn = self.add_target_group(name, tags);
        self.target_groups.values_mut().filter(|it| it.arn == arn).for_each(|it| it.checks_amiss = true);
        arn
    }

    /// Adds a target group that no listener uses, so that its targets stay `unused`.
    pub fn add_unused_target_group(&mut self, name: &str, tags: &[(&str, &str)]) -> String {
        self.make_target_group(name, known::VPC, "HTTP", 80, owned(tags))
    }

    /// Puts a target group behind a new balancer that spans every zone.
    pub fn add_listener(&mut self, target_group_arn: &str) {
        let name = format!("balancer-{}", self.load_balancers.len() + 1);
        let subnets = known::SUBNETS.map(String::from).into();
        let balancer = self.make_load_balancer(&name, "application", subnets, Tags::new());
        self.make_listener(&balancer, 80, vec![target_group_arn.into()]);
    }

    /// Adds a classic balancer that spans every zone.
    pub fn add_classic_balancer(&mut self, name: &str, tags: &[(&str, &str)]) {
        self.make_classic_balancer(name, known::SUBNETS.map(String::from).into(), owned(tags));
    }

    /// Buys Linux, default-tenancy Reserved Instances that start now: zonal with a zone, else regional.
    pub fn add_reserved_instances(
        &mut self,
        instance_type: &str,
        count: u32,
        zone: Option<&str>,
        term: Duration,
    ) -> String {
        let reserved = ReservedInstances {
            id: self.new_uuid(),
            instance_type: instance_type.into(),
            count,
            zone: zone.map(String::from),
            platform: Platform::Linux,
            tenancy: Tenancy::Default,
            start: self.now,
            term,
            tags: Tags::new(),
        };
        self.reserved_instances.insert(reserved, EVER)
    }
}
