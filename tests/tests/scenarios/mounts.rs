//! `Volumes[].MountPoint`, against the simulator's model of the guest. `make test-guest` has the real one.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use spotkeeper_simulator::known;
use spotkeeper_tests::{ADOPT, ALLOW, Fault, Kind, Resource, World, merged, minutes, scenario};

use crate::request::each_kind;

fn entry(device: &str, mount_point: &str) -> Value {
    json!({"Device": device, "VolumeSize": 10, "MountPoint": mount_point})
}

fn mounted() -> Value {
    json!({"Volumes": [entry("/dev/sdf", "/data")]})
}

async fn create_node(world: &World, changes: Value) -> Resource {
    let [_, (kind, properties), _] = each_kind(merged(mounted(), changes));
    world.create(kind, properties).await
}

/// Every value that a mount tag was given, with its volume's id left out.
fn told(world: &World) -> Vec<String> {
    let values = world.calls_to("CreateTags").into_iter().flat_map(|call| call.parameters().into_values());
    let without_id =
        |value: String| value.split(' ').filter(|it| !it.starts_with("vol-")).collect::<Vec<_>>().join(" ");
    values.filter(|value| value.starts_with('/')).map(without_id).collect()
}

fn formats(world: &World) -> usize {
    told(world).iter().filter(|value| value.contains("ext4")).count()
}

#[test]
fn a_create_succeeds_only_once_the_guest_has_mounted_and_then_nothing_may_be_formatted() {
    for instance_type in ["m5.large", "c3.2xlarge"] {
        for (kind, mut properties) in each_kind(mounted()) {
            match kind {
                Kind::SpotRequest => properties["InstanceType"] = instance_type.into(),
                _ => properties["InstanceTypes"] = json!([instance_type]),
            }
            scenario(async |world| {
                let resource = world.create(kind, properties).await;
                assert!(world.ec2().is_serving(&world.running(&resource)[0].id));
                world.assert_silent().await;
                assert!(
                    told(world).ends_with(&["/data ext4 1".into(), "/data - 1".into()]),
                    "{:?}",
                    told(world)
                );
            });
        }
    }
}

#[test]
fn a_guest_with_no_cloud_init_fails_the_create_with_that_cause() {
    for (kind, properties) in each_kind(mounted()) {
        scenario(async |world| {
            world.control(|ec2| ec2.remove_cloud_init(known::IMAGE_X86));
            let failed = world.try_create(kind, properties).await.expect_err("the create fails");
            failed.assert_mentions(&["has reported no mount", "cloud-init"]);
            world.assert_account_is_empty();
        });
    }
}

#[test]
fn what_cannot_mount_is_refused_before_any_launch() {
    scenario(async |world| {
        let template = [("LaunchTemplateName", "base"), ("LaunchTemplateData.UserData", "IyEvYmluL3No")];
        world.outside("CreateLaunchTemplate", &template);
        let mut random = fastrand::Rng::with_seed(1);
        let large = format!("#!/bin/sh\n#{}", (0..16_000).map(|_| random.alphanumeric()).collect::<String>());
        let cases = [
            (json!({"ImageId": known::IMAGE_WINDOWS}), "the image is Windows"),
            (json!({"LaunchTemplate": {"LaunchTemplateName": "base"}}), "move that into UserData"),
            (json!({"UserData": BASE64_STANDARD.encode("[settings]")}), "no format that cloud-init runs"),
            (json!({"UserData": BASE64_STANDARD.encode(large)}), "together with spotkeeper's part"),
            (json!({"Tags": {"cost centre": "1"}}), "with a MountPoint"),
        ];
        for (changes, words) in cases {
            for (kind, properties) in each_kind(merged(mounted(), changes.clone())) {
                world.try_create(kind, properties).await.expect_err(words).assert_mentions(&[words]);
            }
        }
        assert_eq!(world.ec2().instances().count(), 0);
    });
}

#[test]
fn a_node_never_offers_its_volume_for_formatting_again() {
    scenario(async |world| {
        let node = create_node(world, json!({})).await;
        world.interrupt(&node["InstanceId"]);
        let new = world.successor(&node, &node["InstanceId"]).await;
        world.settle().await;
        assert!(world.ec2().is_serving(&new.id));
        assert_eq!(formats(world), 1);
    });
}

#[test]
fn an_added_mount_needs_no_move_and_a_changed_one_does() {
    scenario(async |world| {
        let mut node = create_node(world, json!({})).await;
        let first = node["InstanceId"].clone();
        let volumes = |second| json!({"Volumes": [entry("/dev/sdf", "/data"), entry("/dev/sdg", second)]});
        assert!(!world.plan(&node, volumes("/more")).await.to_string().contains("moves"));
        world.update(&mut node, volumes("/more")).await;
        assert!(
            node["InstanceId"] == first && told(world).ends_with(&["/data - 2".into(), "/more - 2".into()])
        );

        assert!(world.plan(&node, volumes("/other")).await.to_string().contains("moves"));
        world.update(&mut node, volumes("/other")).await;
        assert!(
            node["InstanceId"] != first && told(world).ends_with(&["/data - 2".into(), "/other - 2".into()])
        );
    });
}

#[test]
fn a_volume_that_was_there_before_its_mount_or_is_adopted_is_not_formatted() {
    scenario(async |world| {
        let raw = json!({"Device": "/dev/sdg", "VolumeSize": 10});
        let node = create_node(world, json!({"Volumes": [entry("/dev/sdf", "/data"), raw]})).await;
        let (first, zone) = (node["InstanceId"].clone(), node["AvailabilityZone"].clone());
        let adopted = world.control(|ec2| ec2.add_volume(&zone, 5, &[ALLOW, ADOPT])).unwrap();
        let adopted = json!({"Device": "/dev/sdh", "VolumeId": adopted, "MountPoint": "/adopted"});

        let changes = json!({"Volumes": [entry("/dev/sdf", "/data"), entry("/dev/sdg", "/raw"), adopted]});
        let request = node.update_request(&node.with(changes));
        world.send(&request);
        assert!(world.reply_to(&request).await.reason.unwrap().contains("it has no file system"));
        // In a stack that does not roll back, the node serves on with the mounts that it has.
        world.run_for(minutes(20)).await;
        let status = world.describe(&node).await;
        assert!(status["State"] == "degraded" && status["Attributes"]["InstanceId"] == first, "{status}");
        assert_eq!(formats(world), 1);
    });
}

#[test]
fn a_node_that_loses_a_mount_is_unhealthy_and_says_why() {
    scenario(async |world| {
        let node = create_node(world, json!({"HealthCheck": {"AutoHealing": false}})).await;
        world.settle().await;
        for (has_file_system, state, words) in
            [(false, "degraded", "no file system"), (true, "running", "serving")]
        {
            world.control(|ec2| ec2.set_file_system(&node["VolumeIds"], has_file_system));
            world.run_for(minutes(20)).await;
            let status = world.describe(&node).await;
            assert!(status["State"] == state && status["Reason"].to_string().contains(words), "{status}");
        }
        world.assert_history_mentions(&node, &["failing its health checks"]).await;
    });
}

#[test]
fn a_console_that_cannot_be_read_makes_no_instance_healthy_or_unhealthy() {
    scenario(async |world| {
        let node = create_node(world, json!({})).await;
        world.inject_always(Fault::Throttle, |call| call.action == "GetConsoleOutput");
        world.interrupt(&node["InstanceId"]);
        world.run_for(minutes(30)).await;
        let status = world.describe(&node).await;
        assert!(status["Settled"] == false && status["Reason"].to_string().contains("console"), "{status}");
        world.heal();
        world.settle().await;
        assert_eq!(world.instances(&node).len(), 2);
    });
}

#[test]
fn a_group_larger_than_one_pass_reads_gets_all_its_mounts() {
    scenario(async |world| {
        let [.., (kind, properties)] = each_kind(mounted());
        let group =
            world.create(kind, merged(properties, json!({"Capacity": {"Minimum": 70, "Maximum": 70}}))).await;
        let members = world.instances(&group);
        assert!(members.len() == 70 && members.iter().all(|it| world.ec2().is_serving(&it.id)));
    });
}

#[test]
fn a_volume_that_a_guest_has_had_with_no_mount_is_never_offered_for_formatting() {
    scenario(async |world| {
        let raw = json!({"Device": "/dev/sdg", "VolumeSize": 10});
        let changes = json!({
            "Volumes": [entry("/dev/sdf", "/data"), raw],
            "Persistence": {"DataVolumes": "none"},
            "ApplyChanges": "next-launch",
        });
        let mut node = create_node(world, changes).await;
        world
            .update(&mut node, json!({"Volumes": [entry("/dev/sdf", "/data"), entry("/dev/sdg", "/raw")]}))
            .await;
        assert_eq!(formats(world), 1);
    });
    scenario(async |world| {
        let mut node = create_node(world, json!({"Volumes": [], "ApplyChanges": "next-launch"})).await;
        world.update(&mut node, mounted()).await;
        assert_eq!(world.calls_to("AttachVolume").len(), 0);
        world.interrupt(&node["InstanceId"]);
        let new = world.successor(&node, &node["InstanceId"]).await;
        world.settle().await;
        assert!(world.ec2().is_serving(&new.id) && formats(world) == 1);
    });
}

#[test]
fn the_rollback_of_a_mount_that_never_worked_restarts_nothing() {
    scenario(async |world| {
        let raw = json!({"Device": "/dev/sdg", "VolumeSize": 10});
        let mut node = create_node(world, json!({"Volumes": [entry("/dev/sdf", "/data"), raw]})).await;
        let changes = json!({"Volumes": [entry("/dev/sdf", "/data"), entry("/dev/sdg", "/raw")]});
        let failed = world.try_update(&mut node, changes).await.expect_err("the update fails");
        assert_eq!((failed.rollback, world.instances(&node).len()), (None, 1));
        assert!(world.ec2().is_serving(&node["InstanceId"]));
        world.assert_silent().await;
    });
}

#[test]
fn a_kept_instance_is_imported_only_with_the_mounts_that_it_has() {
    scenario(async |world| {
        let script = json!({"UserData": BASE64_STANDARD.encode("#!/bin/sh\necho größer\n")});
        let first =
            create_node(world, merged(script.clone(), json!({"OnDelete": {"Instance": "keep"}}))).await;
        world.delete(&first).await;
        for id in [&first["InstanceId"], &first["RootVolumeId"], &first["VolumeIds"]] {
            crate::node::opt_in(world, id);
        }
        let import = merged(script, json!({"ImportFrom": first["InstanceId"]}));
        let [_, (kind, unmounted), _] = each_kind(import.clone());
        let failed = world.try_create(kind, unmounted).await.expect_err("the import is refused");
        failed.assert_mentions(&["mounts /dev/sdf at /data"]);

        let second = create_node(world, import).await;
        world.run_for(minutes(20)).await;
        assert!(second["InstanceId"] == first["InstanceId"] && world.ec2().is_serving(&first["InstanceId"]));
    });
}
