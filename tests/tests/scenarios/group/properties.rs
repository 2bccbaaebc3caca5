//! Each property takes effect, changes only what it must, and can be taken back.

use itertools::Itertools;
use serde_json::{Value, json};
use spotkeeper_core::input;
use spotkeeper_simulator::{TargetState, known};
use spotkeeper_tests::{ALLOW, scenario};

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    Rolls,
    InPlace,
    /// It matters only when something else happens.
    Dormant,
}

fn optional_properties(world: &World) -> Vec<(Effect, Value)> {
    use Effect::{Dormant, InPlace, Rolls};
    let target_group = world.control(|ec2| ec2.add_target_group("web", &[ALLOW]));
    world.control(|ec2| ec2.add_classic_balancer("classic", &[ALLOW]));
    let base = [("LaunchTemplateName", "base"), ("LaunchTemplateData.KeyName", known::KEY_PAIR)];
    world.outside("CreateLaunchTemplate", &base);
    vec![
        (Rolls, json!({"LaunchTemplate": {"LaunchTemplateName": "base"}})),
        (Rolls, json!({"KeyName": known::KEY_PAIR})),
        (Rolls, json!({"SecurityGroupIds": [known::SECURITY_GROUP_WEB]})),
        (Rolls, json!({"IamInstanceProfile": known::INSTANCE_PROFILE})),
        (Rolls, json!({"UserData": "IyEvYmluL3NoCg=="})),
        (Rolls, json!({"Monitoring": true})),
        (Rolls, json!({"EbsOptimized": true})),
        (Rolls, json!({"Tenancy": "dedicated"})),
        (Rolls, json!({"PlacementGroupName": known::PLACEMENT_GROUP})),
        (Rolls, json!({"AssociatePublicIpAddress": false})),
        (Rolls, json!({"Ipv6AddressCount": 1})),
        (Rolls, json!({"MetadataOptions": {"HttpTokens": "optional"}})),
        (Rolls, json!({"CreditSpecification": {"CPUCredits": "standard"}})),
        (Rolls, json!({"RootVolume": {"VolumeSize": 40}})),
        (Rolls, json!({"Volumes": [{"Device": "/dev/sdf", "VolumeSize": 10}]})),
        (Rolls, json!({"Strategy": {"SpotPercentage": 0}})),
        (InPlace, json!({"Name": "web"})),
        (InPlace, json!({"Tags": {"team": "a"}})),
        (InPlace, json!({"VolumeTags": {"backup": "daily"}})),
        (InPlace, json!({"SourceDestCheck": false})),
        (InPlace, json!({"TargetGroupArns": [target_group]})),
        (InPlace, json!({"LoadBalancerNames": ["classic"]})),
        (Dormant, json!({"Description": "The shop."})),
        (Dormant, json!({"PreferredInstanceTypes": ["t3.large"]})),
        (Dormant, json!({"OnDemandInstanceType": "t3.xlarge"})),
        (Dormant, json!({"Product": "SUSE"})),
        (Dormant, json!({"HealthCheck": {"GracePeriod": 30}})),
        (Dormant, json!({"ShutdownScript": "sync"})),
        (Dormant, json!({"Roll": {"BatchSizePercentage": 50}})),
    ]
}

/// All that EC2 and the balancers hold for a group of one, without ids and tokens.
fn footprint(world: &World) -> String {
    let instance = live(world).into_iter().exactly_one().expect("one member");
    let ec2 = world.ec2();
    let tags =
        |id: &str| ec2.tags(id).into_iter().flatten().filter(|(key, _)| !key.contains(':')).collect_vec();
    let interface = ec2.primary_interface(&instance.id).expect("an interface");
    let network = (
        &interface.security_group_ids,
        (interface.source_dest_check, interface.public_ip.is_some(), interface.ipv6_addresses.len()),
        tags(&interface.id),
    );
    let volumes =
        instance.volume_ids.iter().map(|id| (ec2.volume(id).map(|it| it.shape), tags(id))).collect_vec();
    let targets = ec2.target_groups().flat_map(|group| ec2.target_states(&group.arn));
    let balanced = (
        targets.filter(|(_, state)| *state != TargetState::Draining).count(),
        ec2.classic_balancer("classic").map(|classic| classic.instances.len()),
    );
    let templates = ec2.launch_templates().map(|template| tags(&template.id)).collect_vec();
    format!(
        "{:#?}",
        (instance.market(), &instance.options, tags(&instance.id), network, volumes, balanced, templates)
    )
}

#[test]
fn setting_any_optional_property_and_removing_it_equals_a_fresh_create() {
    quickly(async |world| {
        let optional = optional_properties(world);
        let mut group = create(world, 1, json!({"InstanceTypes": ["t3.large"]})).await;
        let (fresh, desired) = (footprint(world), world.describe(&group).await["Desired"].take());
        for (effect, changes) in &optional {
            let name = changes.as_object().and_then(|changes| changes.keys().next()).unwrap();
            let before = launches(world);
            world.update(&mut group, changes.clone()).await;
            let changed = footprint(world) != fresh;
            world.update(&mut group, json!({name: null})).await;

            let seen = match (launches(world) - before, changed) {
                (2, true) => Effect::Rolls,
                (0, true) => Effect::InPlace,
                (0, false) => Effect::Dormant,
                other => panic!("{name}: {other:?}"),
            };
            assert_eq!(seen, *effect, "{name}");
            assert_eq!(footprint(world), fresh, "{name}");
            assert_eq!(world.describe(&group).await["Desired"], desired, "{name}");
        }

        let schema = input::schema(spotkeeper_core::ids::Kind::SpotGroup);
        let is_tried = |name: &str| {
            !group.properties[name].is_null() || optional.iter().any(|(_, changes)| !changes[name].is_null())
        };
        let untried = schema["properties"].as_object().unwrap().keys().filter(|name| !is_tried(name));
        assert_eq!(
            untried.collect_vec(),
            ["AutoScaler", "Images", "ImportFrom", "InstanceRequirements", "Scaling", "Schedules"],
            "other tests set and remove these"
        );
    });
}

#[test]
fn the_same_spec_again_changes_nothing_however_it_is_written() {
    quickly(async |world| {
        let mut group = create_tier(world, 3, json!({"Tags": {"team": "a"}})).await;
        world.settle().await;
        let since = world.now();
        for respelt in [
            json!({"ServiceTimeout": 900}),
            json!({"Tags": [{"Key": "team", "Value": "a"}]}),
            json!({"Strategy": {"Orientation": "BALANCED", "SpotPercentage": 100}, "Roll": {"Wait": true}}),
            json!({"InstanceTypes": ["m6i.large", "m5.large"]}),
            json!({"ImageId": "amazon/al2023-ami-2023.8*-x86_64"}),
        ] {
            world.update(&mut group, respelt).await;
        }
        world.settle().await;
        assert_eq!(world.changes_since(since).iter().join("\n"), "");
    });
}

#[test]
fn members_move_between_target_groups_in_place_and_strangers_are_left_alone() {
    scenario(async |world| {
        let mut group = create_tier(world, 2, json!({})).await;
        let old = group.properties["TargetGroupArns"][0].as_str().unwrap().to_owned();
        create(world, 1, json!({"TargetGroupArns": [old]})).await;
        let new = world.control(|ec2| ec2.add_target_group("next", &[ALLOW]));
        world.update(&mut group, json!({"TargetGroupArns": [new]})).await;

        let states = |arn| world.ec2().target_states(arn).into_iter().map(|(_, state)| state).collect_vec();
        assert_eq!(states(&old), [TargetState::Draining, TargetState::Draining, TargetState::Healthy]);
        assert_eq!((states(&new), launches(world)), (vec![TargetState::Healthy; 2], 3));
    });
}

#[test]
fn volumes_that_are_to_outlive_their_members_are_kept_and_listed_by_the_delete() {
    quickly(async |world| {
        let volume = json!({"Device": "/dev/sdf", "VolumeSize": 10, "DeleteOnTermination": false});
        let group = create(world, 2, json!({"Volumes": [volume]})).await;
        scale(world, &group, 1).await;
        world.settle().await;
        world.delete(&group).await;
        let kept = world.ec2().volumes().map(|volume| volume.id.clone()).sorted().collect_vec();
        assert_eq!((kept.len(), json!(kept)), (2, world.describe(&group).await["Kept"].take()));
    });
}

#[test]
fn an_eks_cluster_that_cannot_be_described_fails_the_create() {
    quickly(async |world| {
        let properties =
            properties(1, json!({"AutoScaler": {"Cluster": {"Name": "main"}}, "ServiceTimeout": 300}));
        world.try_create(Kind::SpotGroup, properties).await.unwrap_err().assert_mentions(&["main"]);
        assert!(!world.calls_to("DescribeCluster").is_empty());
        world.assert_account_is_empty();
    });
}
