//! What changes in place, what moves the node, what is refused, and how each rolls back.

use serde_json::json;
use spotkeeper_simulator::{Health, HttpTokens, InstanceOptions, NewImage, Switch, Tenancy, VolumeType};
use spotkeeper_tests::{hours, minutes, scenario};

use super::*;

fn replace_root(image: &str) -> Value {
    json!({"ImageId": image, "Persistence": {"OnImageChange": "replace-root"}})
}

#[test]
fn tags_groups_health_and_schedules_change_in_place() {
    scenario(async |world| {
        let mut node = create(world, json!({"Tags": {"team": "a"}})).await;
        let changes = json!({
            "Name": "db",
            "Tags": {"team": null, "owner": "b"},
            "SecurityGroupIds": [known::SECURITY_GROUP_SSH],
            "SourceDestCheck": false,
            "HealthCheck": {"GracePeriod": 600},
            "Schedules": [{"Action": "pause", "Cron": "0 19 * * *"}],
            "InstanceTypes": ["m5.large", "m6i.large", "c5.large"],
            "Strategy": {"Orientation": "availability"},
        });
        world.update(&mut node, changes).await;

        assert_eq!(boots(world).len(), 1);
        for name in ["InstanceId", "RootVolumeId", "VolumeIds", "NetworkInterfaceId"] {
            let tags = ["Name", "team", "owner"].map(|key| tag(world, &node[name], key));
            assert_eq!(tags, [Some("db".into()), None, Some("b".into())], "{name}");
        }
        let interface = world.ec2().primary_interface(&node["InstanceId"]).unwrap().clone();
        assert_eq!(
            (interface.security_group_ids, interface.source_dest_check),
            (vec![known::SECURITY_GROUP_SSH.into()], false)
        );
    });
}

#[test]
fn every_launch_property_survives_a_move_and_a_fallback_and_can_be_removed() {
    scenario(async |world| {
        let settings = |node: &Resource| {
            let interface = world.ec2().primary_interface(&node["InstanceId"]).unwrap().clone();
            let network =
                (interface.security_group_ids, interface.source_dest_check, interface.public_ip.is_some());
            let root = volume(world, &node["RootVolumeId"]).shape;
            // spotkeeper's own part of the user data depends on the move.
            let options = InstanceOptions { user_data: None, ..instance(world, node).options };
            (options, network, interface.ipv6_addresses.len(), root.volume_type)
        };
        let mut node = create(world, json!({})).await;
        let (data, plain) = (Data::of(world, &node), settings(&node));
        let changes = json!({
            "KeyName": known::KEY_PAIR,
            "IamInstanceProfile": known::INSTANCE_PROFILE,
            "PlacementGroupName": known::PLACEMENT_GROUP,
            "Monitoring": true,
            "EbsOptimized": true,
            "Tenancy": "dedicated",
            "SecurityGroupIds": [known::SECURITY_GROUP_WEB],
            "SourceDestCheck": false,
            "AssociatePublicIpAddress": false,
            "Ipv6AddressCount": 1,
            "MetadataOptions": {"HttpTokens": "optional", "HttpPutResponseHopLimit": 3, "InstanceMetadataTags": "enabled"},
            "RootVolume": {"VolumeType": "gp2"},
        });
        world.update(&mut node, changes.clone()).await;
        let set = settings(&node);
        let (options, metadata) = (&set.0, set.0.metadata);
        assert!(
            options.key_name.is_some()
                && options.instance_profile.is_some()
                && options.placement_group.is_some()
        );
        assert!(options.monitoring && options.ebs_optimized && options.tenancy == Tenancy::Dedicated);
        assert_eq!(
            (metadata.http_tokens, metadata.hop_limit, metadata.instance_tags),
            (HttpTokens::Optional, 3, Switch::Enabled)
        );
        assert_eq!(
            (&set.1, set.2, set.3),
            (&(vec![known::SECURITY_GROUP_WEB.into()], false, false), 1, VolumeType::Gp2)
        );

        set_capacity(world, Market::Spot, Pools::ALL, Some(0));
        assert_eq!(settings(&interrupted(world, &node).await), set);

        let mut removals: Value =
            changes.as_object().unwrap().keys().map(|name| (name.clone(), Value::Null)).collect();
        removals["Description"] = "not a rollback".into();
        world.update(&mut node, removals).await;
        assert_eq!(settings(&node), plain);
        data.assert_on(world, &node);
    });
}

#[test]
fn launch_changes_can_wait_for_the_next_launch() {
    scenario(async |world| {
        let mut node = create(world, json!({"ApplyChanges": "next-launch"})).await;
        world.update(&mut node, json!({"InstanceTypes": ["c5.large"], "KeyName": known::KEY_PAIR})).await;
        assert_eq!(boots(world).len(), 1);
        let new = instance(world, &interrupted(world, &node).await);
        assert_eq!(
            (&*new.instance_type, new.options.key_name.as_deref()),
            ("c5.large", Some(known::KEY_PAIR))
        );
    });
}

#[test]
fn a_launch_that_ec2_refuses_fails_the_update_and_leaves_the_instance_serving() {
    scenario(async |world| {
        let mut node = create(world, json!({})).await;
        let failed = world.try_update(&mut node, json!({"KeyName": "missing"})).await.unwrap_err();
        failed.assert_mentions(&["missing"]);
        assert_eq!((boots(world).len(), &*node["State"]), (1, "running"));
    });
}

#[test]
#[ignore = "slow"]
fn with_a_kept_address_the_rollback_of_a_refused_launch_brings_the_node_back() {
    scenario(async |world| {
        let mut node = create(world, json!({"Persistence": {"PrivateIp": true}})).await;
        let (data, address) = (Data::of(world, &node), node["PrivateIp"].clone());
        world.try_update(&mut node, json!({"KeyName": "missing"})).await.unwrap_err();
        data.assert_on(world, &node);
        assert_eq!(node["PrivateIp"], address);
    });
}

#[test]
#[ignore = "slow"]
fn a_rollback_succeeds_if_the_node_had_no_capacity_before_the_update_either() {
    scenario(async |world| {
        let mut node =
            create(world, json!({"Strategy": {"FallbackToOnDemand": false}, "ServiceTimeout": 600})).await;
        let (data, before) = (Data::of(world, &node), node.clone());
        set_capacity(world, Market::Spot, Pools::ALL, Some(0));
        world.interrupt(&node["InstanceId"]);
        world.run_for(minutes(3)).await;
        let failed = world.try_update(&mut node, json!({"Description": "edited"})).await.unwrap_err();
        failed.assert_mentions(&["capacity-not-available"]);
        assert_eq!(node["State"], "holding");

        set_capacity(world, Market::Spot, Pools::ALL, None);
        data.assert_on(world, &moved(world, &before).await);
    });
}

#[test]
fn a_rollback_succeeds_even_while_the_node_lacks_what_only_the_user_can_give_it() {
    scenario(async |world| {
        let mut node = create(world, json!({"ServiceTimeout": 600})).await;
        after(world, "Pause", &node).await;
        let other = stranger(world).await;
        let parameters = [("InstanceId", &*other), ("VolumeId", &node["VolumeIds"]), ("Device", DEVICE)];
        world.outside("AttachVolume", &parameters);
        world.act("Resume", &node).await;
        world
            .try_update(&mut node, json!({"Description": "edited"}))
            .await
            .unwrap_err()
            .assert_mentions(&[&other]);

        world.run_for(minutes(1)).await;
        assert_eq!(world.describe(&node).await["State"], "failed");
    });
}

#[test]
fn updates_that_cannot_keep_the_data_are_refused_before_anything_changes() {
    scenario(async |world| {
        let mut node = create(world, json!({})).await;
        let snapshot =
            world.outside("CreateSnapshot", &[("VolumeId", &node["VolumeIds"])]).text("snapshotId");
        let arm = json!({
            "ImageId": known::IMAGE_ARM64,
            "InstanceTypes": ["m6g.large"],
            "Persistence": {"OnImageChange": "keep-root"},
        });
        let refusals = [
            (json!({"ImageId": known::IMAGE_X86_OLDER}), ["ImageId", "OnImageChange"]),
            (arm, ["x86_64", "arm64"]),
            (json!({"RootVolume": {"Encrypted": false}}), ["RootVolume", "Encrypted"]),
            (
                json!({"Volumes": [{"Device": DEVICE, "SnapshotId": snapshot}]}),
                ["Volumes[0].SnapshotId", "discard"],
            ),
            (
                json!({"Volumes": [{"Device": "/dev/sdg", "VolumeId": node["VolumeIds"]}]}),
                ["VolumeId", DEVICE],
            ),
            (
                json!({"Volumes": [{"Device": "/dev/nvme1n1", "VolumeSize": 1}]}),
                ["Volumes[0].Device", "NVMe"],
            ),
        ];
        for (changes, words) in refusals {
            assert_refused(world, &mut node, changes, &words).await;
        }
    });
}

#[test]
#[ignore = "slow"]
fn keep_root_accepts_a_new_image_and_restarts_nothing() {
    scenario(async |world| {
        let mut node = create(world, json!({"Persistence": {"OnImageChange": "keep-root"}})).await;
        let data = Data::of(world, &node);
        world.update(&mut node, json!({"ImageId": known::IMAGE_X86_OLDER})).await;
        assert_eq!(boots(world).len(), 1);
        data.assert_on(world, &interrupted(world, &node).await);
    });
}

#[test]
#[ignore = "slow"]
fn replace_root_boots_the_new_image_and_keeps_the_old_root_whatever_on_delete_says() {
    scenario(async |world| {
        let mut node =
            create(world, json!({"UserData": USER_DATA[0], "OnDelete": delete_everything()})).await;
        let (before, old_root) = (Data::of(world, &node), node["RootVolumeId"].clone());
        let arm = merged(replace_root(known::IMAGE_ARM64), json!({"InstanceTypes": ["m6g.large"]}));
        world.update(&mut node, arm).await;
        let now = Data::of(world, &node);
        assert!(now.root != before.root && now.disk == before.disk);
        assert_eq!(user_data_runs(world).len(), 2);

        now.assert_on(world, &interrupted(world, &node).await);
        world.fast_forward(hours(13)).await;
        assert!(world.ec2().is_intact(before.root) && !is_managed(world, &old_root));
        world.assert_history_mentions(&node, &["Kept", &old_root]).await;
    });
}

#[test]
fn the_rollback_of_replace_root_boots_the_old_root_again() {
    scenario(async |world| {
        let mut node = create(world, json!({})).await;
        let (data, root) = (Data::of(world, &node), node["RootVolumeId"].clone());
        let between = world.update_then_roll_back(&mut node, replace_root(known::IMAGE_X86_OLDER)).await;
        assert!(between["RootVolumeId"] != root && node["RootVolumeId"] == root);
        data.assert_on(world, &node);
    });
}

#[test]
fn a_new_image_that_never_gets_healthy_fails_the_update_and_the_old_root_returns() {
    scenario(async |world| {
        let broken = world
            .control(|ec2| ec2.add_image(NewImage { health: Health::Unhealthy, ..NewImage::named("bad") }));
        let mut node = create(world, json!({"OnDelete": delete_everything()})).await;
        let data = Data::of(world, &node);
        world.try_update(&mut node, replace_root(&broken)).await.unwrap_err().assert_mentions(&["health"]);
        data.assert_on(world, &node);
        assert_eq!(lasting_storage(world).await.0, 3, "the root that failed is kept too");
    });
}

#[test]
fn a_guest_that_keeps_shutting_itself_down_fails_the_create_after_three_tries() {
    for lifecycle in ["spot", "on-demand"] {
        scenario(async |world| {
            let changes = json!({"Strategy": {"Lifecycle": lifecycle}, "Persistence": {"RootVolume": false}});
            let failed = world.powering_off(known::IMAGE_X86, fail_to_create(world, changes)).await;
            failed.assert_mentions(&["shut down before it was healthy", "user data"]);
            assert_eq!(world.ec2().instances().count(), 3, "{lifecycle}");
            world.assert_account_is_empty();
        });
    }
}

#[test]
#[ignore = "slow"]
fn a_rollback_returns_the_old_root_even_when_changes_wait_for_the_next_launch() {
    scenario(async |world| {
        let mut node = create(world, json!({"ApplyChanges": "next-launch"})).await;
        let data = Data::of(world, &node);
        let changes = merged(replace_root(known::IMAGE_X86_OLDER), json!({"RecycleToken": "1"}));
        assert_eq!(world.update_then_roll_back(&mut node, changes).await["ImageId"], known::IMAGE_X86_OLDER);
        data.assert_on(world, &node);
    });
}

#[test]
#[ignore = "slow"]
fn what_is_on_the_instance_is_kept_from_the_update_that_asks_for_it() {
    scenario(async |world| {
        let mut node =
            create(world, json!({"Persistence": {"RootVolume": false, "DataVolumes": "none"}})).await;
        let data = Data::of(world, &node);
        world.update(&mut node, json!({"Persistence": null})).await;
        data.assert_on(world, &node);
        data.assert_on(world, &interrupted(world, &node).await);
    });
}

#[test]
#[ignore = "slow"]
fn turning_persistence_off_can_be_rolled_back() {
    scenario(async |world| {
        let mut node = create(world, json!({})).await;
        let data = Data::of(world, &node);
        let off = json!({"Persistence": {"RootVolume": false, "DataVolumes": "none"}});
        assert_ne!(world.update_then_roll_back(&mut node, off).await["VolumeIds"], node["VolumeIds"]);
        data.assert_on(world, &node);
    });
}

#[test]
fn plan_says_which_changes_restart_the_node() {
    scenario(async |world| {
        let node = create(world, json!({})).await;
        for (changes, effect, words) in [
            (json!({"Volumes": [{"Device": DEVICE, "VolumeSize": 30}]}), "in-place", "not restarted"),
            (json!({"Volumes": null}), "recycle", "clean shutdown"),
            (json!({"Tags": {"team": "a"}, "UserData": USER_DATA[0]}), "recycle", "new instance"),
            (json!({"InstanceTypes": ["c5.large"]}), "recycle", "new instance"),
            (json!({"Monitoring": true, "ApplyChanges": "next-launch"}), "next-launch", "next move"),
            (json!({"ImageId": known::IMAGE_X86_OLDER}), "refused", "OnImageChange"),
        ] {
            let plan = world.plan(&node, changes).await;
            assert_eq!(plan["Effect"], effect, "{plan}");
            assert!(plan["Reason"].to_string().contains(words), "{plan}");
        }
    });
}
