//! An Auto Scaling group, as a Spot group to run beside it.

use itertools::Itertools;
use serde_json::json;

use super::finding::{Finding, Subject};
use super::inventory::{AutoScalingGroup, GroupTemplate, Inventory, Prices};
use super::member::Member;
use super::obstacle::{self, Cause, Obstacle};
use super::template::{Template, add_balancers, carried_tags, label};
use super::types;
use crate::cloud::{Subnet, profile_name};
use crate::ids::Kind;
use crate::spec::{GroupStrategy, ImageQuery, ImageReference, Launch, Lifecycle};
use crate::to_json;

pub(super) fn judge(
    inventory: &Inventory,
    prices: &Prices,
    group: &AutoScalingGroup,
    members: &[Member],
) -> Finding {
    // Those that stay On-Demand come first: the reserved ones, and then the others.
    let order = |it: &&Member| (it.instance().lifecycle == Lifecycle::Spot, it.reserved == 0.0);
    let members = members.iter().sorted_by_key(order).collect_vec();
    let mut obstacles = members.iter().flat_map(|member| member.obstacles(inventory)).collect_vec();
    obstacles.extend(own_obstacles(group, &members));
    let subnets = subnets(inventory, group, &members, &mut obstacles);

    let guest = members.first().map(|member| member.running);
    let listed = group.instance_types.iter().chain(group.template.iter().flat_map(|it| &it.instance_type));
    let running = members.iter().map(|member| &member.instance().pool.instance_type);
    let own = match listed.take(group.instance_types.len().max(1)).map(String::as_str).collect_vec() {
        none if none.is_empty() => running.map(String::as_str).unique().collect(),
        listed => listed,
    };
    let zones = subnets.iter().map(|subnet| subnet.zone.as_str()).collect_vec();
    let has_weights = !group.capacity.weights.is_empty();
    let instance_types =
        if has_weights { own } else { types::choose(inventory, prices, &own, guest, &zones) };

    // spotkeeper would otherwise require IMDSv2, which the guest may not speak.
    let sets_tokens = group.template.as_ref().is_some_and(|it| it.facts.sets_http_tokens);
    let observed = guest.and_then(|guest| guest.launch.metadata_options.clone()).filter(|_| !sets_tokens);
    let launch = Launch {
        metadata_options: observed.or(group.launch.metadata_options.clone()),
        ..group.launch.clone()
    };
    let mut properties = to_json(&launch);
    let scaling = json!({"Targets": group.targets, "Warmup": group.warmup});
    for (name, value) in [
        ("Name", json!(label(&group.name))),
        ("Capacity", json!(group.capacity)),
        ("InstanceTypes", json!(instance_types)),
        ("SubnetIds", subnets.iter().map(|subnet| subnet.id.as_str()).collect()),
        ("Scaling", json!((!group.targets.is_empty()).then_some(scaling))),
        ("Schedules", json!(group.schedules)),
        ("Tags", carried_tags(&group.instance_tags, &mut obstacles)),
    ] {
        properties[name] = value;
    }
    properties["HealthCheck"] =
        json!({"Type": (!group.heals_by_balancer).then_some("ec2"), "GracePeriod": group.grace_period});
    properties["Strategy"] = json!({
        "SpotPercentage": group.spot_percentage,
        "OnDemandCount": (group.on_demand_base > 0).then_some(group.on_demand_base),
        "UtilizeReservedInstances": members.iter().any(|it| it.has_reserved_instance()).then_some(true),
    });
    add_balancers(&mut properties, &group.balancers);

    let of_template = group.template.iter();
    let profile = launch
        .iam_instance_profile
        .iter()
        .chain(of_template.clone().flat_map(|it| &it.instance_profile))
        .next();
    let snapshots =
        launch.volumes.iter().flat_map(|it| &it.snapshot_id).chain(of_template.flat_map(|it| &it.snapshots));
    let volumes =
        members.iter().flat_map(|it| inventory.dependencies.volumes_of(it.instance())).map(|it| &it.ebs);
    let volumes = volumes.chain(group.template.iter().flat_map(|it| it.facts.volumes.values()));
    let template = Template {
        kind: Kind::SpotGroup,
        properties: to_json(&properties),
        adopted: Vec::new(),
        lent: snapshots.map(String::from).collect(),
        balancers: group.balancers.clone(),
        role: profile.and_then(|profile| inventory.dependencies.roles.get(profile_name(profile))).cloned(),
        keys: volumes
            .filter_map(|ebs| ebs.kms_key_id.clone())
            .filter(|key| key.starts_with("arn:"))
            .collect(),
    };
    let staying = staying(inventory, group, &members);
    Finding::new(
        (Subject::AutoScalingGroup, &group.name, &group.name),
        &members,
        staying,
        obstacles,
        template,
    )
}

/// How many of the members make up the On-Demand share.
fn staying(inventory: &Inventory, group: &AutoScalingGroup, members: &[&Member]) -> usize {
    let units = members.iter().map(|member| {
        let name = &member.instance().pool.instance_type;
        inventory.types.get(name).map_or(1, |it| group.capacity.weight(name, it.vcpus, it.memory_mib))
    });
    let before = units.scan(0, |sum, units| Some(std::mem::replace(sum, *sum + units)));
    let strategy = GroupStrategy { spot_percentage: group.spot_percentage, ..GroupStrategy::default() };
    let share = strategy.on_demand_share(group.capacity.target.unwrap_or(0)).max(group.on_demand_base);
    before.take_while(|before| *before < share).count()
}

fn own_obstacles(group: &AutoScalingGroup, members: &[&Member]) -> Vec<Obstacle> {
    let reserved = members.iter().filter(|member| member.has_reserved_instance()).count();
    let found = [
        [&group.tags]
            .into_iter()
            .chain(members.iter().map(|it| &it.instance().tags))
            .find_map(obstacle::manager),
        (reserved > 0).then(|| {
            Cause::Reservation
                .warns(format!("Reserved Instances already pay for {reserved} of its instances."))
        }),
    ];
    let unsupported =
        group.unsupported.iter().map(|it| Cause::Setting.warns(format!("The template leaves out {it}.")));
    found
        .into_iter()
        .flatten()
        .chain(unsupported)
        .chain(group.template.iter().flat_map(template_obstacles))
        .collect()
}

fn template_obstacles(template: &GroupTemplate) -> Vec<Obstacle> {
    let facts = &template.facts;
    let refused = [
        (
            facts.sets_market || facts.tagged.contains("spot-instances-request"),
            "Spot options or tags, which spotkeeper sets itself",
        ),
        (template.has_requirements, "InstanceRequirements, which RunInstances refuses"),
        (template.has_termination_protection, "termination protection, which Spot refuses"),
    ];
    let refused = refused.into_iter().filter(|(has, _)| *has);
    let refused = refused.map(|(_, what)| Cause::Setting.blocks(format!("Its launch template has {what}.")));
    let unreadable = match facts.image.as_ref().map(ImageReference::query) {
        Some(ImageQuery::Parameter(name)) if !name.starts_with("/aws/service/") => Some(
            Cause::Setting
                .warns(format!("Unless the parameter {name} is under the install's path, give ImageId.")),
        ),
        _ => None,
    };
    refused.chain(unreadable).collect()
}

/// One for each zone. A group that names only zones runs in the subnets of its members.
fn subnets<'a>(
    inventory: &'a Inventory,
    group: &AutoScalingGroup,
    members: &[&Member],
    obstacles: &mut Vec<Obstacle>,
) -> Vec<&'a Subnet> {
    let used =
        members.iter().flat_map(|member| &member.instance().subnet).filter(|_| group.subnets.is_empty());
    let all = group.subnets.iter().chain(used).unique();
    let all = all.filter_map(|id| inventory.subnets.iter().find(|subnet| subnet.id == *id)).collect_vec();
    let chosen = all.iter().copied().unique_by(|subnet| &subnet.zone).collect_vec();
    let left_out = all.iter().filter(|subnet| !chosen.contains(subnet)).map(|subnet| &subnet.id).join(", ");
    if !left_out.is_empty() {
        obstacles.push(
            Cause::Network
                .warns(format!("A group has one subnet in each zone, which leaves out {left_out}.")),
        );
    }
    chosen
}
