//! Reads what a launch refers to: subnets, security groups, instance types and launch templates.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::{self as sdk, EphemeralNvmeSupport, Filter};
use spotkeeper_core::cloud::{SecurityGroup, Subnet, TemplateFacts, TypeFacts};
use spotkeeper_core::ids::{Device, InstanceType, SnapshotId, TemplateId};
use spotkeeper_core::spec::{Ebs, TemplateReference};
use spotkeeper_core::tags::Tags;

use super::{count, filter, paged, read_tags, text, understood};
use crate::clients::Clients;
use crate::errors::{Error, unless};

impl Clients {
    pub(crate) async fn subnets(&self, filters: Vec<Filter>) -> Result<Vec<Subnet>, Error> {
        let subnet = |found: sdk::Subnet| {
            let (id, cidr) = (found.subnet_id()?.into(), found.cidr_block.unwrap_or_default());
            Some(Subnet { id, zone: found.availability_zone?, vpc: found.vpc_id?, cidr })
        };
        Ok(paged!(self.ec2().describe_subnets().set_filters(Some(filters)))
            .into_iter()
            .filter_map(subnet)
            .collect())
    }

    pub(crate) async fn security_groups(&self, filters: Vec<Filter>) -> Result<Vec<SecurityGroup>, Error> {
        let group = |found: sdk::SecurityGroup| {
            Some(SecurityGroup { id: found.group_id()?.into(), name: found.group_name?, vpc: found.vpc_id? })
        };
        let call = self.ec2().describe_security_groups().set_filters(Some(filters));
        Ok(paged!(call).into_iter().filter_map(group).collect())
    }

    pub(crate) async fn instance_types(
        &self,
        filters: Vec<Filter>,
    ) -> Result<Vec<(InstanceType, TypeFacts)>, Error> {
        let types = paged!(self.ec2().describe_instance_types().set_filters(Some(filters)));
        Ok(types
            .iter()
            .filter_map(|found| Some((found.instance_type()?.as_str().into(), type_facts(found)?)))
            .collect())
    }

    /// The zones that offer each of these types.
    pub(crate) async fn offerings(
        &self,
        types: Vec<&InstanceType>,
    ) -> Result<BTreeMap<InstanceType, BTreeSet<String>>, Error> {
        if types.is_empty() {
            return Ok(BTreeMap::new());
        }
        let call =
            self.ec2().describe_instance_type_offerings().location_type(sdk::LocationType::AvailabilityZone);
        let mut zones = BTreeMap::<_, BTreeSet<_>>::new();
        for offering in paged!(call.filters(filter("instance-type", types))) {
            if let Some((name, zone)) = offering.instance_type.zip(offering.location) {
                zones.entry(name.as_str().into()).or_default().insert(zone);
            }
        }
        Ok(zones)
    }

    /// Those of the snapshots that every account may restore.
    pub(crate) async fn public_snapshots(&self, filters: Vec<Filter>) -> Result<Vec<SnapshotId>, Error> {
        let call = self.ec2().describe_snapshots().restorable_by_user_ids("all").set_filters(Some(filters));
        Ok(paged!(call).iter().filter_map(|snapshot| Some(snapshot.snapshot_id()?.into())).collect())
    }

    pub(crate) async fn templates(&self, filters: Vec<Filter>) -> Result<Vec<(TemplateId, Tags)>, Error> {
        let templates = paged!(self.ec2().describe_launch_templates().set_filters(Some(filters)));
        Ok(templates
            .iter()
            .filter_map(|it| Some((it.launch_template_id()?.into(), read_tags(it.tags()))))
            .collect())
    }

    pub(crate) async fn describe_template(
        &self,
        reference: &TemplateReference,
    ) -> Result<Option<sdk::LaunchTemplateVersion>, Error> {
        let call = (self.ec2().describe_launch_template_versions())
            .set_launch_template_id(reference.launch_template_id.as_ref().map(String::from))
            .set_launch_template_name(reference.launch_template_name.clone())
            .versions(reference.version.as_deref().unwrap_or("$Default"));
        let reply = unless(&["NotFound", "Malformed"], call.send().await)?;
        Ok(reply.and_then(|reply| reply.launch_template_versions?.pop()))
    }
}

/// By name or ARN.
pub(crate) fn template_profile(data: &sdk::ResponseLaunchTemplateData) -> Option<String> {
    let profile = data.iam_instance_profile()?;
    text(profile.arn()).or(text(profile.name()))
}

pub(crate) fn template_snapshots(data: &sdk::ResponseLaunchTemplateData) -> BTreeMap<Device, SnapshotId> {
    let mappings = data.block_device_mappings().iter();
    mappings.filter_map(|it| Some((it.device_name()?.into(), it.ebs()?.snapshot_id()?.into()))).collect()
}

pub(super) fn type_facts(found: &sdk::InstanceTypeInfo) -> Option<TypeFacts> {
    let store = found
        .instance_storage_info()
        .filter(|store| store.nvme_support != Some(EphemeralNvmeSupport::Required));
    let network = found.network_info();
    Some(TypeFacts {
        architectures: found
            .processor_info()?
            .supported_architectures()
            .iter()
            .map(ToString::to_string)
            .collect(),
        vcpus: count(found.v_cpu_info()?.default_v_cpus)?,
        memory_mib: found.memory_info()?.size_in_mib?.try_into().ok()?,
        gpus: found.gpu_info().iter().flat_map(|info| info.gpus()).filter_map(|gpu| count(gpu.count)).sum(),
        interfaces: network.and_then(|network| count(network.maximum_network_interfaces)).unwrap_or(1),
        addresses_per_interface: network
            .and_then(|network| count(network.ipv4_addresses_per_interface))
            .unwrap_or(1),
        disks_to_map: store.iter().flat_map(|store| store.disks()).filter_map(|disk| count(disk.count)).sum(),
        burstable: found.burstable_performance_supported.unwrap_or(false),
        cannot_hibernate: found.hibernation_supported == Some(false),
    })
}

pub(crate) fn template_facts(found: &sdk::LaunchTemplateVersion) -> Option<TemplateFacts> {
    let data = found.launch_template_data()?;
    let primary = data.network_interfaces().iter().find(|interface| interface.device_index.unwrap_or(0) == 0);
    let groups = data.security_group_ids().iter().chain(primary.iter().flat_map(|primary| primary.groups()));
    let volumes = data.block_device_mappings().iter().filter_map(|mapping| {
        let ebs = mapping.ebs()?;
        let ebs = Ebs {
            volume_size: count(ebs.volume_size),
            volume_type: understood(ebs.volume_type()),
            iops: count(ebs.iops),
            throughput: count(ebs.throughput),
            encrypted: ebs.encrypted,
            kms_key_id: text(ebs.kms_key_id()),
            delete_on_termination: ebs.delete_on_termination,
        };
        Some((mapping.device_name()?.into(), ebs))
    });
    Some(TemplateFacts {
        id: found.launch_template_id()?.into(),
        version: found.version_number?,
        image: understood(data.image_id()),
        subnet: primary.and_then(|primary| primary.subnet_id()).map(Into::into),
        security_groups: groups.map(|id| id.as_str().into()).collect(),
        volumes: volumes.collect(),
        has_interfaces: !data.network_interfaces().is_empty(),
        has_user_data: text(data.user_data()).is_some(),
        sets_http_tokens: data.metadata_options().is_some_and(|options| options.http_tokens.is_some()),
        sets_market: data.instance_market_options.is_some(),
        tagged: data
            .tag_specifications()
            .iter()
            .filter_map(|it| Some(it.resource_type()?.to_string()))
            .collect(),
    })
}
