//! Instances and their attributes.

use itertools::Itertools;

use super::network::{Setting, private_dns_name, public_dns_name};
use crate::ZoneOutage;
use crate::ec2::query::{Described, Field, Nothing, Query};
use crate::model::*;
use crate::table::Table;
use crate::wire::{Content, Outcome, Request, Xml, input, items, tag_set, xml};
use crate::{ApiError, Simulator, known};

input! {
    pub(in crate::ec2) struct DescribeAttribute {
        instance_id: String,
        attribute: String,
    }
}

pub(in crate::ec2) fn render_state(state: InstanceState) -> Xml {
    let code = match state {
        InstanceState::Pending => 0,
        InstanceState::Running => 16,
        InstanceState::ShuttingDown => 32,
        InstanceState::Terminated => 48,
        InstanceState::Stopping => 64,
        InstanceState::Stopped => 80,
    };
    xml! { "code" => code, "name" => state }
}

impl Described for Instance {
    const IDS: &str = "InstanceId";
    const LIST: &str = "reservationSet";
    const ID_FILTER: Option<&str> = Some("instance-id");
    const FILTERS: &[Field<Self>] = &[
        ("instance-state-name", |_, it, values| values.has(it.state)),
        ("instance-type", |_, it, values| values.has(&it.instance_type)),
        ("instance-lifecycle", |_, it, values| it.market() == Market::Spot && values.has(Market::Spot)),
        ("client-token", |_, it, values| values.any(&it.client_token)),
        ("spot-instance-request-id", |_, it, values| values.any(&it.spot_request_id)),
        ("image-id", |_, it, values| values.has(&it.image_id)),
        ("availability-zone", |_, it, values| values.has(&it.zone)),
        ("subnet-id", |_, it, values| it.terminated_at.is_none() && values.has(&it.subnet_id)),
        ("private-ip-address", |_, it, values| it.terminated_at.is_none() && values.has(&it.private_ip)),
        ("block-device-mapping.volume-id", |_, it, values| values.any(&it.volume_ids)),
        ("network-interface.network-interface-id", |_, it, values| values.any(&it.interface_ids)),
        ("platform-details", |_, it, values| values.has(it.platform)),
        ("tenancy", |_, it, values| values.has(it.options.tenancy)),
    ];

    fn table(simulator: &Simulator) -> &Table<Self> {
        &simulator.instances
    }

    fn render(&self, simulator: &Simulator) -> Xml {
        simulator.render_reservation(&[self], simulator.seen_time())
    }
}

impl Simulator {
    /// Instances that were launched together share a reservation.
    pub(in crate::ec2) fn describe_instances(&self, request: &Request) -> Outcome<Xml> {
        let (query, Nothing {}) = Query::of::<Instance, _>(request)?;
        if let Some((zone, outage)) = &self.faults.zone_outage {
            let is_in_zone =
                |id: &String| self.instances.get(id).is_some_and(|instance| instance.zone == *zone);
            if query.ids.is_empty() || *outage == ZoneOutage::IdsFailToo && query.ids.iter().any(is_in_zone) {
                return Err(ApiError::internal());
            }
        }
        let page = self.select(&query, Instance::FILTERS, |_| true)?;
        let together = page.items.into_iter().sorted_by_key(|it| &it.reservation_id).collect_vec();
        let reservations = together.chunk_by(|a, b| a.reservation_id == b.reservation_id);
        Ok(xml! {
            Instance::LIST => items(reservations.map(|instances| self.render_reservation(instances, self.seen_time()))),
            "nextToken" => page.next_token,
        })
    }

    pub(in crate::ec2) fn render_reservation(&self, instances: &[&Instance], time: Time) -> Xml {
        xml! {
            "reservationId" => instances.first().map(|instance| &instance.reservation_id),
            "ownerId" => known::ACCOUNT,
            "groupSet" => "",
            "instancesSet" => items(instances.iter().map(|instance| self.render_instance(instance, time))),
        }
    }

    fn render_instance(&self, instance: &Instance, time: Time) -> Xml {
        let (options, image) = (&instance.options, self.source_image(instance));
        let metadata = options.metadata;
        let identity = xml! {
            "instanceId" => instance.id,
            "imageId" => instance.image_id,
            "instanceType" => instance.instance_type,
            "instanceState" => render_state(instance.state),
            "stateReason" => instance.state_reason.as_ref().map(|code| xml! { "code" => code, "message" => code }),
            "launchTime" => instance.launched_at,
            "clientToken" => instance.client_token.as_deref().unwrap_or_default(),
            "instanceLifecycle" => instance.spot_request_id.as_ref().map(|_| Market::Spot),
            "spotInstanceRequestId" => instance.spot_request_id,
            "placement" => xml! {
                "availabilityZone" => instance.zone,
                "availabilityZoneId" => known::zone_id(&instance.zone),
                "groupName" => options.placement_group.as_deref().unwrap_or_default(),
                "tenancy" => options.tenancy,
            },
            "architecture" => image.architecture,
            "virtualizationType" => image.virtualization,
            "enaSupport" => image.ena_support,
            "bootMode" => image.boot_mode,
            "tpmSupport" => image.tpm_support.then_some("v2.0"),
            "rootDeviceType" => "ebs",
            "rootDeviceName" => instance.root_device,
            "blockDeviceMapping" => self.render_block_devices(instance, time),
            "keyName" => options.key_name,
            "iamInstanceProfile" => options.instance_profile.as_ref().map(|arn| xml! { "arn" => arn }),
            "monitoring" => xml! { "state" => if options.monitoring { "enabled" } else { "disabled" } },
            "ebsOptimized" => options.ebs_optimized,
            "cpuOptions" => xml! { "coreCount" => options.cores, "threadsPerCore" => options.threads_per_core },
            "hibernationOptions" => xml! { "configured" => options.hibernation },
            "metadataOptions" => xml! {
                "state" => "applied",
                "httpTokens" => metadata.http_tokens,
                "httpPutResponseHopLimit" => metadata.hop_limit,
                "httpEndpoint" => metadata.http_endpoint,
                "httpProtocolIpv6" => metadata.ipv6,
                "instanceMetadataTags" => metadata.instance_tags,
            },
            "tagSet" => tag_set(&instance.tags),
        };
        identity.and(instance.platform.render()).and(self.render_networking(instance, time))
    }

    /// A terminated instance has no subnet and no addresses.
    fn render_networking(&self, instance: &Instance, time: Time) -> Xml {
        let interfaces =
            instance.interface_ids.iter().filter_map(|id| self.interfaces.as_of(id, time)).collect_vec();
        let Some(primary) = interfaces.first() else {
            return xml! { "privateDnsName" => "", "dnsName" => "", "groupSet" => "", "networkInterfaceSet" => "" };
        };
        xml! {
            "vpcId" => primary.vpc_id,
            "subnetId" => primary.subnet_id,
            "privateIpAddress" => primary.private_ip,
            "privateDnsName" => private_dns_name(&primary.private_ip),
            "ipAddress" => primary.public_ip,
            "dnsName" => primary.public_ip.as_deref().map(public_dns_name).unwrap_or_default(),
            "sourceDestCheck" => primary.source_dest_check,
            "groupSet" => self.render_groups(&primary.security_group_ids),
            "networkInterfaceSet" => items(interfaces.iter().map(|interface| self.render_interface(interface, Setting::InInstance))),
        }
    }

    /// The list is empty at the moment of a launch.
    fn render_block_devices(&self, instance: &Instance, time: Time) -> Xml {
        let is_new = instance.epoch == 1 && time == instance.launched_at;
        let volumes =
            instance.volume_ids.iter().filter(|_| !is_new).filter_map(|id| self.volumes.as_of(id, time));
        items(volumes.filter_map(|volume| {
            let attachment = volume.attachment.as_ref()?;
            let state = if attachment.state == AttachmentState::Busy {
                AttachmentState::Detaching
            } else {
                attachment.state
            };
            Some(xml! {
                "deviceName" => attachment.device,
                "ebs" => xml! {
                    "volumeId" => volume.id,
                    "status" => state,
                    "attachTime" => attachment.attached_at,
                    "deleteOnTermination" => attachment.delete_on_termination,
                },
            })
        }))
    }

    pub(in crate::ec2) fn describe_instance_attribute(&self, input: DescribeAttribute) -> Outcome<Xml> {
        let (instance, time) = (self.read(&self.instances, &input.instance_id)?, self.seen_time());
        let primary = instance.interface_ids.first().and_then(|id| self.interfaces.as_of(id, time));
        let value = |value: &dyn Content| xml! { "value" => value };
        let content = match input.attribute.as_str() {
            "userData" => value(&instance.options.user_data),
            "instanceType" => value(&instance.instance_type),
            "rootDeviceName" => value(&instance.root_device),
            "ebsOptimized" => value(&instance.options.ebs_optimized),
            "disableApiTermination" => value(&instance.options.termination_protection),
            "instanceInitiatedShutdownBehavior" => value(&instance.options.shutdown_behavior),
            "sourceDestCheck" => value(&primary.map(|interface| interface.source_dest_check)),
            "groupSet" => primary.map(|it| self.render_groups(&it.security_group_ids)).unwrap_or_default(),
            "blockDeviceMapping" => self.render_block_devices(instance, time),
            other => return Err(ApiError::not_modelled(format_args!("the instance attribute {other}"))),
        };
        Ok(xml! { "instanceId" => instance.id, &input.attribute => content })
    }

    pub(in crate::ec2) fn describe_credit_specifications(&self, request: &Request) -> Outcome<Xml> {
        let (query, Nothing {}) = Query::of::<Instance, _>(request)?;
        let is_listed =
            |it: &Instance| !query.ids.is_empty() || it.options.cpu_credits == Some(CpuCredits::Unlimited);
        Ok(self.select(&query, &[], is_listed)?.reply("instanceCreditSpecificationSet", |it| {
            xml! {
                "instanceId" => it.id, "cpuCredits" => it.options.cpu_credits.unwrap_or(CpuCredits::Standard),
            }
        }))
    }
}
