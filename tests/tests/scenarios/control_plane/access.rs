//! A role or a key that the install may not use is refused, while the instance that needs it still runs.

use serde_json::{Value, json};
use spotkeeper_simulator::{Instance, known};
use spotkeeper_tests::{Fault, Kind, Service, World, merged, minutes, scenario};

use super::properties_of;
use crate::node::import::{importing, opted_in_server_with};
use crate::node::opt_in;

const NODE: Kind = Kind::StatefulNode;
const ROLE: &str = "arn:aws:iam::123456789012:role/unlisted";
const KEY: &str = "arn:aws:kms:us-east-1:123456789012:key/unlisted";
const LISTED_KEY: &str = "arn:aws:kms:us-east-1:123456789012:key/555";
const FOREIGN_KEY: &str = "arn:aws:kms:us-east-1:999999999999:key/shared";

fn add_profile(world: &World, name: &str, role: &str) {
    world.control(|ec2| ec2.add_instance_profile(name));
    world.iam().roles.insert(name.into(), role.into());
}

async fn server(world: &World, role: &str, key: Option<&str>) -> Instance {
    add_profile(world, "web", role);
    let settings = [("IamInstanceProfile.Name", "web"), ("BlockDeviceMapping.1.Ebs.Encrypted", "true")];
    let key = key.map(|key| ("BlockDeviceMapping.1.Ebs.KmsKeyId", key));
    opted_in_server_with(world, &Vec::from_iter(settings.into_iter().chain(key))).await
}

fn import_of(server: &Instance) -> Value {
    merged(properties_of(NODE), importing(server, json!({})))
}

#[test]
fn an_import_whose_first_move_would_be_denied_is_refused_with_both_cures() {
    for key in [KEY, FOREIGN_KEY] {
        scenario(async |world| {
            let (server, since) = (server(world, "unlisted", Some(key)).await, world.now());
            let failed = world.try_create(NODE, import_of(&server)).await.expect_err("it is refused");
            failed.assert_mentions(&[ROLE, "--pass-role", key, "--kms-key"]);
            assert_eq!(world.changes_since(since).len(), 0);
        });
    }
}

#[test]
fn an_import_is_accepted_with_a_granted_role_and_a_listed_key_or_awss_own() {
    for (role, key) in [("listed", Some(LISTED_KEY)), ("spotkeeper/team/web", None)] {
        scenario(async |world| {
            let server = server(world, role, key).await;
            assert_eq!(world.create(NODE, import_of(&server)).await["InstanceId"], server.id);
        });
    }
}

#[test]
fn awss_own_key_is_not_taken_for_a_customers_where_no_key_may_be_described() {
    scenario(async |world| {
        let server = server(world, "listed", None).await;
        world.inject_always(Fault::Deny, |call| call.service == Service::Kms);
        assert_eq!(world.create(NODE, import_of(&server)).await["InstanceId"], server.id);
    });
}

#[test]
fn a_role_is_refused_while_kms_is_down() {
    scenario(async |world| {
        add_profile(world, "web", "unlisted");
        world.inject_always(Fault::Unavailable, |call| call.service == Service::Kms);
        let settings = json!({"IamInstanceProfile": "web", "RootVolume": {"KmsKeyId": LISTED_KEY}});
        let failed = world.try_create(NODE, merged(properties_of(NODE), settings)).await;
        failed.expect_err("it is refused").assert_mentions(&[ROLE]);
    });
}

#[test]
fn an_import_waits_for_iam_and_kms_where_a_create_does_not() {
    for service in [Service::Iam, Service::Kms] {
        scenario(async |world| {
            let server = server(world, "unlisted", Some(KEY)).await;
            world.inject_always(Fault::Unavailable, move |call| call.service == service);
            let settings = json!({"IamInstanceProfile": known::INSTANCE_PROFILE, "RootVolume": {"KmsKeyId": LISTED_KEY}});
            world.create(NODE, merged(properties_of(NODE), settings)).await;

            let recovers = async {
                world.run_for(minutes(5)).await;
                world.heal();
            };
            let (result, ()) = futures::join!(world.try_create(NODE, import_of(&server)), recovers);
            result.expect_err("it is refused").assert_mentions(&[ROLE, KEY]);
        });
    }
}

#[test]
fn an_update_to_an_unlisted_role_or_key_leaves_the_instances_alone() {
    let volume = |key| json!({"Volumes": [{"Device": "/dev/sdf", "VolumeSize": 10, "KmsKeyId": key}]});
    let template = json!({"LaunchTemplate": {"LaunchTemplateName": "base"}});
    let updates = [
        (json!({"IamInstanceProfile": "web"}), vec![ROLE]),
        (json!({"IamInstanceProfile": "arn:aws:iam::123456789012:instance-profile/web"}), vec![ROLE]),
        (volume(KEY), vec![KEY]),
        (volume("alias/unlisted"), vec![KEY]),
        (template, vec![ROLE, KEY]),
    ];
    for kind in [NODE, Kind::SpotGroup, Kind::SpotRequest] {
        scenario(async |world| {
            add_profile(world, "web", "unlisted");
            let template = [
                ("LaunchTemplateName", "base"),
                ("LaunchTemplateData.IamInstanceProfile.Name", "web"),
                ("LaunchTemplateData.BlockDeviceMapping.1.DeviceName", "/dev/xvda"),
                ("LaunchTemplateData.BlockDeviceMapping.1.Ebs.Encrypted", "true"),
                ("LaunchTemplateData.BlockDeviceMapping.1.Ebs.KmsKeyId", KEY),
            ];
            world.outside("CreateLaunchTemplate", &template);
            let mut resource = world.create(kind, properties_of(kind)).await;
            world.settle().await;
            let since = world.now();
            for (changes, named) in &updates {
                let failed =
                    world.try_update(&mut resource, changes.clone()).await.expect_err("it is refused");
                failed.assert_mentions(named);
            }
            assert_eq!(world.changes_since(since).len(), 0);
        });
    }
}

#[test]
fn an_update_that_keeps_its_role_is_not_refused_for_it() {
    scenario(async |world| {
        add_profile(world, "web", "listed");
        let mut node =
            world.create(NODE, merged(properties_of(NODE), json!({"IamInstanceProfile": "web"}))).await;
        world.iam().roles.insert("web".into(), "unlisted".into());
        world.update(&mut node, json!({"Name": "renamed"})).await;
        assert_eq!(world.calls_to("GetInstanceProfile").len(), 1);
    });
}

#[test]
fn an_existing_volume_with_an_unlisted_key_is_refused_to_a_node_and_an_attachment() {
    scenario(async |world| {
        let host = opted_in_server_with(world, &[]).await;
        let volume =
            [("AvailabilityZone", known::ZONES[0]), ("Size", "10"), ("Encrypted", "true"), ("KmsKeyId", KEY)];
        let volume = world.outside("CreateVolume", &volume).text("volumeId").expect("an id");
        opt_in(world, &volume);
        let entry = json!({"Device": "/dev/sdg", "VolumeId": volume});
        let node = merged(properties_of(NODE), json!({"Volumes": [entry]}));
        for (kind, properties) in
            [(NODE, node), (Kind::VolumeAttachment, merged(entry, json!({"InstanceId": host.id})))]
        {
            world.try_create(kind, properties).await.expect_err("it is refused").assert_mentions(&[KEY]);
        }
    });
}
