//! Reads instances, Spot requests, status checks and networking.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{self as sdk, Filter, InstanceAttributeName, SummaryStatus};
use itertools::Itertools;
use spotkeeper_core::cloud::{
    Address, Addresses, Association, AttachedInterface, BlockDevice, CheckStatus, Checks, ImageFacts,
    Instance, Interface, SpotRequest,
};
use spotkeeper_core::ids::InstanceId;
use spotkeeper_core::placement::Pool;
use spotkeeper_core::spec::{CreditSpecification, Launch, Lifecycle, MetadataOptions, UserData};

use super::{PAGE, count, filter, paged, read_tags, text, time, understood};
use crate::clients::Clients;
use crate::errors::{Error, unless};

const IDS_PER_STATUS_CALL: usize = 100;
/// Beyond this many instances, paging through the whole Region takes fewer calls than naming them.
const STATUSES_BY_ID: usize = 300;
const RETIREMENTS: [&str; 2] = ["instance-retirement", "instance-stop"];

impl Clients {
    /// Converts page by page, because the SDK's own form of an instance is several times larger.
    pub(crate) async fn each_instance(
        &self,
        filters: Vec<Filter>,
        mut visit: impl FnMut(Instance),
    ) -> Result<(), Error> {
        let call = self.ec2().describe_instances().set_filters(Some(filters)).max_results(PAGE);
        let mut launches = call.into_paginator().items().send();
        while let Some(launch) = launches.try_next().await? {
            launch.instances().iter().filter_map(instance).for_each(&mut visit);
        }
        Ok(())
    }

    pub(crate) async fn instances(&self, filters: Vec<Filter>) -> Result<Vec<Instance>, Error> {
        let mut found = Vec::new();
        self.each_instance(filters, |instance| found.push(instance)).await?;
        Ok(found)
    }

    /// While a zone is down, EC2 answers only calls that name ids, and none of that zone. An unknown id fails the
    /// call too, so it is left out of the next.
    pub(crate) async fn instances_named(&self, mut ids: Vec<&InstanceId>) -> Result<Vec<Instance>, Error> {
        while !ids.is_empty() {
            let call = self
                .ec2()
                .describe_instances()
                .set_instance_ids(Some(ids.iter().map(|id| id.to_string()).collect()));
            match call.send().await.map_err(Error::from) {
                Ok(reply) => {
                    return Ok(reply
                        .reservations()
                        .iter()
                        .flat_map(|it| it.instances())
                        .filter_map(instance)
                        .collect());
                }
                Err(Error::Refused(refusal))
                    if ids.iter().any(|id| refusal.message.contains(id.as_str())) =>
                {
                    ids.retain(|id| !refusal.message.contains(id.as_str()))
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Vec::new())
    }

    /// An instance, with the settings that would launch another like it, but for its volumes.
    pub(crate) async fn instance_with_settings(
        &self,
        id: &InstanceId,
    ) -> Result<Option<(Instance, Launch)>, Error> {
        let reply = self.ec2().describe_instances().filters(filter("instance-id", [id])).send().await?;
        let Some(found) = reply.reservations().iter().flat_map(|launch| launch.instances()).next() else {
            return Ok(None);
        };
        let call = self
            .ec2()
            .describe_instance_attribute()
            .instance_id(id)
            .attribute(InstanceAttributeName::UserData);
        let user_data =
            call.send().await?.user_data.and_then(|data| UserData::parse(&text(data.value())?).ok());
        let launch = Launch { user_data, ..launch_settings(found) };
        Ok(instance(found).map(|instance| (instance, launch)))
    }

    /// EC2's documentation differs on whether a type that is not burstable gets an error or `standard`.
    pub(crate) async fn credit_specification(
        &self,
        instance: &Instance,
    ) -> Result<Option<CreditSpecification>, Error> {
        let types =
            self.instance_types(vec![filter("instance-type", [&instance.pool.instance_type])]).await?;
        if !types.iter().any(|(_, facts)| facts.burstable) {
            return Ok(None);
        }
        let reply =
            self.ec2().describe_instance_credit_specifications().instance_ids(&instance.id).send().await?;
        let found = reply.instance_credit_specifications().first();
        Ok(found.map(|found| CreditSpecification { cpu_credits: understood(found.cpu_credits()) }))
    }

    pub(crate) async fn is_protected(&self, id: &InstanceId) -> Result<bool, Error> {
        let call = self.ec2().describe_instance_attribute().instance_id(id);
        let reply = call.attribute(InstanceAttributeName::DisableApiTermination).send().await;
        let reply = unless(&["InvalidInstanceID.NotFound"], reply)?;
        Ok(reply.and_then(|reply| reply.disable_api_termination?.value).unwrap_or(false))
    }

    pub(crate) async fn spot_requests(&self, filters: Vec<Filter>) -> Result<Vec<SpotRequest>, Error> {
        let call = self.ec2().describe_spot_instance_requests().set_filters(Some(filters)).max_results(PAGE);
        let (mut requests, mut found) = (call.into_paginator().items().send(), Vec::new());
        while let Some(request) = requests.try_next().await? {
            found.extend(spot_request(&request));
        }
        Ok(found)
    }

    /// DescribeInstanceStatus has no filter for ids or tags.
    pub(crate) async fn checks(&self, ids: &[&InstanceId]) -> Result<BTreeMap<InstanceId, Checks>, Error> {
        if ids.len() > STATUSES_BY_ID {
            let mut all = self.checks_where(None).await?;
            all.retain(|id, _| ids.binary_search(&id).is_ok());
            return Ok(all);
        }
        let mut found = BTreeMap::new();
        for ids in ids.chunks(IDS_PER_STATUS_CALL) {
            let call = self
                .ec2()
                .describe_instance_status()
                .set_instance_ids(Some(ids.iter().map(|id| id.to_string()).collect()));
            let reply = unless(&["InvalidInstanceID.NotFound"], call.send().await)?;
            found.extend(reply.iter().flat_map(|reply| reply.instance_statuses()).filter_map(checks));
        }
        Ok(found)
    }

    /// Every instance in the Region that fails a status check or is to be retired.
    pub(crate) async fn troubled_instances(&self) -> Result<Vec<InstanceId>, Error> {
        let (own, host, volumes, events) = futures::try_join!(
            self.checks_where(Some(filter("instance-status.status", ["impaired"]))),
            self.checks_where(Some(filter("system-status.status", ["impaired"]))),
            self.checks_where(Some(filter("attached-ebs-status.status", ["impaired"]))),
            self.checks_where(Some(filter("event.code", RETIREMENTS))),
        )?;
        Ok(itertools::chain!(own, host, volumes, events)
            .filter(|(_, checks)| checks.is_troubled())
            .map(|(id, _)| id)
            .collect())
    }

    async fn checks_where(&self, filter: Option<Filter>) -> Result<BTreeMap<InstanceId, Checks>, Error> {
        let call = self.ec2().describe_instance_status().set_filters(filter.map(|filter| vec![filter]));
        Ok(paged!(call.max_results(PAGE)).iter().filter_map(checks).collect())
    }

    pub(crate) async fn interfaces(&self, filters: Vec<Filter>) -> Result<Vec<Interface>, Error> {
        let call = self.ec2().describe_network_interfaces().set_filters(Some(filters)).max_results(PAGE);
        let (mut interfaces, mut found) = (call.into_paginator().items().send(), Vec::new());
        while let Some(interface) = interfaces.try_next().await? {
            found.extend(interface.network_interface_id().map(|id| Interface {
                id: id.into(),
                available: interface.status == Some(sdk::NetworkInterfaceStatus::Available),
                instance:
                    interface.attachment().and_then(|attachment| attachment.instance_id()).map(Into::into),
                tags: read_tags(interface.tag_set()),
            }));
        }
        Ok(found)
    }

    pub(crate) async fn addresses(&self, filters: Vec<Filter>) -> Result<Vec<Address>, Error> {
        let reply = self.ec2().describe_addresses().set_filters(Some(filters)).send().await?;
        Ok(reply.addresses().iter().filter_map(address).collect())
    }
}

/// Without its user data and its CPU credits, which take calls of their own.
pub(super) fn launch_settings(found: &sdk::Instance) -> Launch {
    Launch {
        key_name: text(found.key_name()),
        security_group_ids: Some(
            found.security_groups().iter().filter_map(|group| group.group_id().map(Into::into)).collect(),
        ),
        iam_instance_profile: found.iam_instance_profile().and_then(|profile| text(profile.arn())),
        user_data: None,
        monitoring: Some(matches!(
            found.monitoring().and_then(|it| it.state()),
            Some(sdk::MonitoringState::Enabled | sdk::MonitoringState::Pending)
        )),
        ebs_optimized: found.ebs_optimized.filter(|optimized| *optimized),
        tenancy: understood(found.placement().and_then(|placement| placement.tenancy())),
        placement_group_name: found.placement().and_then(|placement| text(placement.group_name())),
        source_dest_check: found.source_dest_check,
        metadata_options: found.metadata_options().map(|options| MetadataOptions {
            http_tokens: understood(options.http_tokens()),
            http_endpoint: understood(options.http_endpoint()),
            http_put_response_hop_limit: count(options.http_put_response_hop_limit),
            http_protocol_ipv6: understood(options.http_protocol_ipv6()),
            instance_metadata_tags: understood(options.instance_metadata_tags()),
        }),
        // The image and the volumes are read with the instance. The rest is not carried over.
        image_id: None,
        launch_template: None,
        associate_public_ip_address: None,
        ipv6_address_count: None,
        credit_specification: None,
        root_volume: Default::default(),
        volumes: Vec::new(),
    }
}

pub(super) fn instance(found: &sdk::Instance) -> Option<Instance> {
    let interfaces = found.network_interfaces().iter();
    let interfaces = interfaces
        .sorted_by_key(|it| it.attachment().map(|it| (it.network_card_index, it.device_index)))
        .collect_vec();
    let ipv6 = interfaces.first().into_iter().flat_map(|primary| primary.ipv6_addresses());
    let devices = found.block_device_mappings().iter().filter_map(|mapping| {
        let ebs = mapping.ebs()?;
        Some(BlockDevice {
            device: mapping.device_name()?.into(),
            volume: ebs.volume_id()?.into(),
            delete_on_termination: ebs.delete_on_termination.unwrap_or(true),
            attached: ebs.status == Some(sdk::AttachmentStatus::Attached),
        })
    });
    let is_spot = found.instance_lifecycle == Some(sdk::InstanceLifecycleType::Spot);
    Some(Instance {
        id: found.instance_id()?.into(),
        state: found.state()?.name()?.as_str().parse().ok()?,
        state_reason: found
            .state_reason()
            .and_then(|reason| Some((text(reason.code())?, text(reason.message()).unwrap_or_default()))),
        pool: Pool::new(found.instance_type()?.as_str(), found.placement()?.availability_zone()?),
        subnet: found.subnet_id().map(Into::into),
        lifecycle: if is_spot { Lifecycle::Spot } else { Lifecycle::OnDemand },
        spot_request: found.spot_instance_request_id().map(Into::into),
        launched_at: time(found.launch_time()?)?,
        image: ImageFacts {
            id: found.image_id().unwrap_or_default().into(),
            architecture: found.architecture().map(ToString::to_string).unwrap_or_default(),
            root_device: found.root_device_name().unwrap_or_default().into(),
            root_size: None,
            boot_mode: found.boot_mode().map(ToString::to_string),
            ena: found.ena_support.unwrap_or(false),
            sriov: text(found.sriov_net_support()),
            imds: None,
            tpm: text(found.tpm_support()),
            platform: found.platform_details().unwrap_or_default().into(),
            product_codes: super::storage::product_codes(found.product_codes()),
            volumes: BTreeMap::new(),
        },
        devices: devices.sorted().collect(),
        interfaces: interfaces.iter().filter_map(|interface| attached_interface(interface)).collect(),
        addresses: Addresses {
            private_ip: text(found.private_ip_address()),
            public_ip: text(found.public_ip_address()),
            private_dns: text(found.private_dns_name()),
            public_dns: text(found.public_dns_name()),
            ipv6: ipv6.filter_map(|address| text(address.ipv6_address())).collect(),
            secondary: interfaces.first().map(|primary| secondary_addresses(primary)).unwrap_or_default(),
        },
        security_groups: found
            .security_groups()
            .iter()
            .filter_map(|group| group.group_id().map(Into::into))
            .collect(),
        source_dest_check: found.source_dest_check.unwrap_or(true),
        tags: read_tags(found.tags()),
    })
}

fn secondary_addresses(interface: &sdk::InstanceNetworkInterface) -> Vec<String> {
    let others = interface.private_ip_addresses().iter().filter(|address| address.primary != Some(true));
    itertools::chain!(
        others.map(|address| address.private_ip_address()),
        interface.ipv4_prefixes().iter().map(|prefix| prefix.ipv4_prefix()),
        interface.ipv6_prefixes().iter().map(|prefix| prefix.ipv6_prefix()),
    )
    .filter_map(text)
    .collect()
}

fn attached_interface(interface: &sdk::InstanceNetworkInterface) -> Option<AttachedInterface> {
    let attachment = interface.attachment()?;
    Some(AttachedInterface {
        id: interface.network_interface_id()?.into(),
        attachment: attachment.attachment_id()?.into(),
        delete_on_termination: attachment.delete_on_termination.unwrap_or(true),
    })
}

fn spot_request(found: &sdk::SpotInstanceRequest) -> Option<SpotRequest> {
    Some(SpotRequest {
        id: found.spot_instance_request_id()?.into(),
        state: found.state()?.as_str().parse().ok()?,
        status: found.status().and_then(|status| text(status.code())).unwrap_or_default(),
        status_at: found.status().and_then(|status| time(status.update_time()?)),
        persistent: found.r#type == Some(sdk::SpotInstanceType::Persistent),
        behavior: understood(found.instance_interruption_behavior()).unwrap_or_default(),
        max_price: found.spot_price().and_then(|price| price.parse().ok()),
        instance: text(found.instance_id()).as_deref().map(Into::into),
        tags: read_tags(found.tags()),
    })
}

fn checks(found: &sdk::InstanceStatus) -> Option<(InstanceId, Checks)> {
    let verdicts = [found.instance_status(), found.system_status()].map(|summary| summary?.status());
    // Only Nitro instances have the third check, so only its failure counts.
    let volumes = found.attached_ebs_status().and_then(|summary| summary.status());
    let status = match verdicts {
        _ if volumes == Some(&SummaryStatus::Impaired) => CheckStatus::Impaired,
        [Some(SummaryStatus::Impaired), _] | [_, Some(SummaryStatus::Impaired)] => CheckStatus::Impaired,
        [Some(SummaryStatus::Ok), Some(SummaryStatus::Ok)] => CheckStatus::Ok,
        _ => CheckStatus::Initializing,
    };
    let retiring = found.events().iter().any(|event| {
        // An event that is over stays listed, and says so only in its description.
        let is_over = ["[Completed]", "[Canceled]"]
            .iter()
            .any(|mark| event.description().unwrap_or_default().starts_with(mark));
        !is_over && event.code().is_some_and(|code| RETIREMENTS.contains(&code.as_str()))
    });
    Some((found.instance_id()?.into(), Checks { status, retiring }))
}

fn address(found: &sdk::Address) -> Option<Address> {
    let association =
        found.association_id().zip(found.network_interface_id()).map(|(id, interface)| Association {
            id: id.into(),
            instance: text(found.instance_id()).as_deref().map(Into::into),
            interface: interface.into(),
            private_ip: text(found.private_ip_address()),
        });
    Some(Address {
        id: found.allocation_id()?.into(),
        public_ip: found.public_ip()?.into(),
        association,
        tags: read_tags(found.tags()),
    })
}
