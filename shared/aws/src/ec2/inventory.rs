//! Reads the whole Region for a scan, in the largest pages that each call allows.

use std::collections::BTreeMap;

use aws_sdk_ec2::types as sdk;
use spotkeeper_core::commitments::Reservation;
use spotkeeper_core::scan::{GroupTemplate, Running, TypeProfile};
use spotkeeper_core::spec::TemplateReference;

use super::catalog::{template_facts, template_profile, template_snapshots, type_facts};
use super::compute::{instance, launch_settings};
use super::{PAGE, filter, paged, text};
use crate::clients::Clients;
use crate::errors::Error;
use crate::market::reservation;

const TYPES_PAGE: i32 = 100;
const VERSIONS_PAGE: i32 = 200;

/// By the template's id, and by each way to name the version: its number, `$Latest` or `$Default`.
pub(crate) type TemplateVersions = BTreeMap<(String, String), GroupTemplate>;

impl Clients {
    /// Tells `progress` how many it has after each page.
    pub(crate) async fn running_instances(&self, progress: impl Fn(usize)) -> Result<Vec<Running>, Error> {
        let call = self.ec2().describe_instances().filters(filter("instance-state-name", ["running"]));
        let (mut pages, mut found) = (call.max_results(PAGE).into_paginator().send(), Vec::new());
        while let Some(page) = pages.try_next().await? {
            found
                .extend(page.reservations().iter().flat_map(|launch| launch.instances()).filter_map(running));
            progress(found.len());
        }
        Ok(found)
    }

    pub(crate) async fn type_profiles(&self) -> Result<BTreeMap<String, TypeProfile>, Error> {
        let types = paged!(self.ec2().describe_instance_types().max_results(TYPES_PAGE));
        let mut profiles: BTreeMap<_, _> = types.iter().filter_map(type_profile).collect();
        let call =
            self.ec2().describe_instance_type_offerings().location_type(sdk::LocationType::AvailabilityZone);
        for offering in paged!(call.max_results(PAGE)) {
            if let Some(profile) = offering.instance_type.and_then(|name| profiles.get_mut(name.as_str())) {
                profile.zones.extend(offering.location);
            }
        }
        Ok(profiles)
    }

    pub(crate) async fn active_reservations(&self) -> Result<Vec<Reservation>, Error> {
        let reply =
            self.ec2().describe_reserved_instances().filters(filter("state", ["active"])).send().await?;
        Ok(reply.reserved_instances().iter().filter_map(reservation).collect())
    }

    /// Of every launch template. EC2 gives no other versions in bulk.
    pub(crate) async fn latest_and_default_versions(&self) -> Result<TemplateVersions, Error> {
        let mut found = TemplateVersions::new();
        for name in ["$Latest", "$Default"] {
            let call =
                self.ec2().describe_launch_template_versions().versions(name).max_results(VERSIONS_PAGE);
            for template in paged!(call).iter().filter_map(group_template) {
                let id = template.facts.id.to_string();
                found.insert((id.clone(), template.facts.version.to_string()), template.clone());
                found.insert((id, name.into()), template);
            }
        }
        Ok(found)
    }

    pub(crate) async fn template_version(
        &self,
        reference: &TemplateReference,
    ) -> Result<Option<GroupTemplate>, Error> {
        Ok(self.describe_template(reference).await?.as_ref().and_then(group_template))
    }
}

fn running(found: &sdk::Instance) -> Option<Running> {
    let tenancy = found.placement().and_then(|placement| placement.tenancy());
    Some(Running {
        instance: instance(found)?,
        launch: launch_settings(found),
        tenancy: tenancy.map_or("default", |tenancy| tenancy.as_str()).into(),
        operation: found.usage_operation().unwrap_or("RunInstances").into(),
        boot_mode: found.current_instance_boot_mode().map(ToString::to_string),
        capacity_reservation: text(found.capacity_reservation_id()),
    })
}

fn type_profile(found: &sdk::InstanceTypeInfo) -> Option<(String, TypeProfile)> {
    let (facts, store) = (type_facts(found)?, found.instance_storage_info());
    let accelerators = [
        found.gpu_info.is_some(),
        found.fpga_info.is_some(),
        found.inference_accelerator_info.is_some(),
        found.media_accelerator_info.is_some(),
        found.neuron_info.is_some(),
    ];
    let profile = TypeProfile {
        architectures: facts.architectures,
        vcpus: facts.vcpus,
        memory_mib: facts.memory_mib,
        instance_store_gb: store.and_then(|store| store.total_size_in_gb?.try_into().ok()).unwrap_or(0),
        is_burstable: facts.burstable,
        has_accelerator: accelerators.contains(&true),
        hypervisor: found.hypervisor().map(ToString::to_string),
        needs_ena: found.network_info().and_then(|it| it.ena_support()) == Some(&sdk::EnaSupport::Required),
        boot_modes: found.supported_boot_modes().iter().map(ToString::to_string).collect(),
        zones: Default::default(),
    };
    Some((found.instance_type()?.as_str().into(), profile))
}

fn group_template(found: &sdk::LaunchTemplateVersion) -> Option<GroupTemplate> {
    let data = found.launch_template_data()?;
    Some(GroupTemplate {
        facts: template_facts(found)?,
        instance_type: data.instance_type().map(ToString::to_string),
        instance_profile: template_profile(data),
        snapshots: template_snapshots(data).into_values().collect(),
        has_requirements: data.instance_requirements.is_some(),
        has_termination_protection: data.disable_api_termination == Some(true),
    })
}
