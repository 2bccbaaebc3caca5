//! Reads Auto Scaling groups, and puts their settings in spotkeeper's terms.

use aws_config::SdkConfig;
use aws_sdk_autoscaling::types as sdk;
use itertools::Itertools;
use spotkeeper_core::scan::AutoScalingGroup;
use spotkeeper_core::spec::{
    Balancer, Capacity, CapacitySchedule, CapacityUnit, DataVolume, Ebs, Launch, MetadataOptions, MetricKind,
    ScalingTarget, ScheduledCapacity, TemplateReference, UserData, When,
};

use crate::Error;
use crate::ec2::{count, paged, text, time, understood};

const PAGE: i32 = 100;

pub(super) async fn groups(config: &SdkConfig) -> Result<Vec<AutoScalingGroup>, Error> {
    let client = aws_sdk_autoscaling::Client::new(config);
    let found = paged!(client.describe_auto_scaling_groups().max_records(PAGE));
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let policies = paged!(client.describe_policies().max_records(PAGE));
    let actions = paged!(client.describe_scheduled_actions().max_records(PAGE));
    let configurations = match found.iter().any(|group| group.launch_configuration_name.is_some()) {
        true => paged!(client.describe_launch_configurations().max_records(PAGE)),
        false => Vec::new(),
    };

    let convert = |found: &sdk::AutoScalingGroup| {
        let (mut group, name) = (group(found), &found.auto_scaling_group_name);
        let is_own =
            |it: &&sdk::LaunchConfiguration| it.launch_configuration_name == found.launch_configuration_name;
        if let Some(configuration) = configurations.iter().find(is_own) {
            group.launch = configured_launch(configuration);
            group.instance_types.extend(text(configuration.instance_type()));
        }
        group.launch.placement_group_name = text(found.placement_group());
        for policy in
            policies.iter().filter(|it| it.auto_scaling_group_name == *name && it.enabled != Some(false))
        {
            group.warmup = count(policy.estimated_instance_warmup).or(group.warmup);
            match policy.target_tracking_configuration().and_then(scaling_target) {
                Some(target) => group.targets.push(target),
                None => {
                    group.unsupported.push(format!("the policy {}", policy.policy_name().unwrap_or_default()))
                }
            }
        }
        for action in actions.iter().filter(|action| action.auto_scaling_group_name == *name) {
            match schedule(action, found) {
                Some(schedule) => group.schedules.push(schedule),
                None => {
                    let name = action.scheduled_action_name().unwrap_or_default();
                    group.unsupported.push(format!("the scheduled action {name}, which has an end"));
                }
            }
        }
        group
    };
    Ok(found.iter().map(convert).collect())
}

/// A size in spotkeeper's units, which count memory in GiB.
fn units(size: Option<i32>, group: &sdk::AutoScalingGroup) -> Option<u32> {
    Some(count(size)?.div_ceil(if group.desired_capacity_type() == Some("memory-mib") { 1024 } else { 1 }))
}

fn group(found: &sdk::AutoScalingGroup) -> AutoScalingGroup {
    let mixed = found.mixed_instances_policy();
    let of_mixed = mixed.and_then(|policy| policy.launch_template());
    let template = found.launch_template().or(of_mixed.and_then(|it| it.launch_template_specification()));
    let (overrides, with_own_source): (Vec<_>, Vec<_>) = (of_mixed.iter().flat_map(|it| it.overrides()))
        .partition(|it| it.launch_template_specification.is_none() && it.image_id.is_none());
    let weights = overrides
        .iter()
        .filter_map(|it| Some((text(it.instance_type())?, it.weighted_capacity()?.parse().ok()?)));
    let tags = |only_propagated: bool| {
        let tags =
            found.tags().iter().filter(|tag| !only_propagated || tag.propagate_at_launch == Some(true));
        tags.filter_map(|tag| Some((text(tag.key())?, tag.value.clone().unwrap_or_default()))).collect()
    };
    let distribution = mixed.and_then(|policy| policy.instances_distribution());
    let on_demand_base = units(distribution.and_then(|it| it.on_demand_base_capacity), found).unwrap_or(0);
    // 100 is Auto Scaling's default, and says nothing of what the user wants.
    let percentage = count(distribution.and_then(|it| it.on_demand_percentage_above_base_capacity))
        .filter(|it| (1..100).contains(it));
    let unsupported = [
        (percentage.is_some() && on_demand_base > 0, "an On-Demand percentage above a base"),
        (distribution.is_some_and(|it| text(it.spot_max_price()).is_some()), "SpotMaxPrice"),
        (found.termination_policies().iter().any(|it| it != "Default"), "TerminationPolicies"),
        (!with_own_source.is_empty(), "a launch template or image for each type"),
        (found.warm_pool_configuration.is_some(), "a warm pool"),
        (found.max_instance_lifetime > Some(0), "MaxInstanceLifetime"),
        (found.new_instances_protected_from_scale_in == Some(true), "NewInstancesProtectedFromScaleIn"),
        (!found.suspended_processes().is_empty(), "suspended processes"),
        (
            found.traffic_sources().iter().any(|it| it.r#type() == Some("vpc-lattice")),
            "a VPC Lattice target group",
        ),
    ];

    AutoScalingGroup {
        name: found.auto_scaling_group_name.clone().unwrap_or_default(),
        capacity: Capacity {
            minimum: units(found.min_size, found).unwrap_or(0),
            maximum: units(found.max_size, found).unwrap_or(0),
            target: units(found.desired_capacity, found),
            unit: match found.desired_capacity_type() {
                Some("vcpu") => Some(CapacityUnit::Vcpu),
                Some("memory-mib") => Some(CapacityUnit::MemoryGib),
                _ => None,
            },
            weights: weights.collect(),
        },
        on_demand_base,
        spot_percentage: percentage.filter(|_| on_demand_base == 0).map(|on_demand| 100 - on_demand),
        launch: Launch { launch_template: template.map(template_reference), ..Launch::default() },
        template: None,
        instance_types: overrides.iter().filter_map(|it| text(it.instance_type())).collect(),
        subnets: found
            .vpc_zone_identifier()
            .into_iter()
            .flat_map(|ids| ids.split_terminator(','))
            .map(|id| id.trim().into())
            .collect_vec(),
        balancers: itertools::chain!(
            found.target_group_arns().iter().map(|arn| Balancer::TargetGroup(arn.as_str().into())),
            found.load_balancer_names().iter().map(|name| Balancer::Classic(name.as_str().into())),
        )
        .collect(),
        heals_by_balancer: found.health_check_type().is_some_and(|types| types.contains("ELB")),
        // Auto Scaling's default is 0, which its lifecycle hooks may make up for.
        grace_period: count(found.health_check_grace_period).filter(|seconds| *seconds > 0),
        warmup: count(found.default_instance_warmup),
        targets: Vec::new(),
        schedules: Vec::new(),
        tags: tags(false),
        instance_tags: tags(true),
        unsupported: unsupported.into_iter().filter(|(has, _)| *has).map(|(_, name)| name.into()).collect(),
    }
}

fn template_reference(found: &sdk::LaunchTemplateSpecification) -> TemplateReference {
    let id = found.launch_template_id().map(Into::into);
    let launch_template_name = text(found.launch_template_name()).filter(|_| id.is_none());
    TemplateReference { launch_template_id: id, launch_template_name, version: text(found.version()) }
}

fn configured_launch(found: &sdk::LaunchConfiguration) -> Launch {
    let volumes = found.block_device_mappings().iter().filter_map(|mapping| {
        let ebs = mapping.ebs()?;
        let volume_type = understood(ebs.volume_type().or(Some("gp2")));
        let settings = Ebs {
            volume_size: count(ebs.volume_size),
            volume_type,
            iops: count(ebs.iops).filter(|_| matches!(ebs.volume_type(), Some("gp3" | "io1" | "io2"))),
            throughput: count(ebs.throughput),
            encrypted: ebs.encrypted,
            kms_key_id: None,
            delete_on_termination: ebs.delete_on_termination,
        };
        let (device, snapshot_id) = (mapping.device_name()?.into(), ebs.snapshot_id().map(Into::into));
        Some(DataVolume { device, snapshot_id, ebs: settings, ..DataVolume::default() })
    });
    let (root, volumes): (Vec<_>, Vec<_>) = volumes.partition(|volume| volume.device.slot() == "a");
    let groups = found.security_groups();
    Launch {
        image_id: understood(found.image_id()),
        key_name: text(found.key_name()),
        security_group_ids: (!groups.is_empty())
            .then(|| groups.iter().map(|id| id.as_str().into()).collect()),
        iam_instance_profile: text(found.iam_instance_profile()),
        user_data: text(found.user_data()).and_then(|data| UserData::parse(&data).ok()),
        monitoring: found.instance_monitoring().and_then(|it| it.enabled),
        ebs_optimized: found.ebs_optimized.filter(|optimized| *optimized),
        tenancy: understood(found.placement_tenancy()),
        associate_public_ip_address: found.associate_public_ip_address,
        metadata_options: found.metadata_options().map(|options| MetadataOptions {
            http_tokens: understood(options.http_tokens()),
            http_endpoint: understood(options.http_endpoint()),
            http_put_response_hop_limit: count(options.http_put_response_hop_limit),
            ..MetadataOptions::default()
        }),
        root_volume: root.into_iter().next().map(|root| root.ebs).unwrap_or_default(),
        volumes,
        ..Launch::default()
    }
}

fn scaling_target(found: &sdk::TargetTrackingConfiguration) -> Option<ScalingTarget> {
    let value = found.target_value.filter(|_| found.disable_scale_in != Some(true))?;
    let Some(custom) = found.customized_metric_specification() else {
        let metric = match found.predefined_metric_specification()?.predefined_metric_type()? {
            sdk::MetricType::AsgAverageCpuUtilization => MetricKind::Cpu,
            sdk::MetricType::AlbRequestCountPerTarget => MetricKind::RequestsPerTarget,
            _ => return None,
        };
        return Some(ScalingTarget { metric, value, ..ScalingTarget::default() });
    };
    // A metric of the old group says nothing of the new one.
    if custom.dimensions().iter().any(|it| it.name() == Some("AutoScalingGroupName")) {
        return None;
    }
    Some(ScalingTarget {
        metric: MetricKind::Custom,
        value,
        queue_name: None,
        namespace: Some(text(custom.namespace())?),
        metric_name: Some(text(custom.metric_name())?),
        dimensions: custom
            .dimensions()
            .iter()
            .filter_map(|it| text(it.name()).zip(text(it.value())))
            .collect(),
        statistic: understood(custom.statistic()),
        period: None,
    })
}

fn schedule(
    found: &sdk::ScheduledUpdateGroupAction,
    group: &sdk::AutoScalingGroup,
) -> Option<CapacitySchedule> {
    let when = match text(found.recurrence()) {
        Some(_) if found.end_time.is_some() => return None,
        Some(cron) => When { cron: Some(cron), at: None, time_zone: text(found.time_zone()) },
        None => When { at: found.start_time().and_then(time), ..When::default() },
    };
    let [minimum, maximum, target] =
        [found.min_size, found.max_size, found.desired_capacity].map(|size| units(size, group));
    Some(CapacitySchedule { capacity: ScheduledCapacity { minimum, maximum, target }, when })
}
