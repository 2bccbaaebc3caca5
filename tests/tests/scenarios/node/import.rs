//! Adopting an instance that is already running.

use std::collections::BTreeMap;

use serde_json::json;
use spotkeeper_simulator::{CpuCredits, Service, VolumeType};
use spotkeeper_tests::{Fault, Function, days, minutes, scenario, start_time};

use super::*;

/// An On-Demand instance whose plain gp2 disks would go with it.
async fn running_server(world: &World, changes: &[(&str, &str)]) -> Instance {
    let mut parameters = BTreeMap::from([
        ("ImageId", known::IMAGE_X86),
        ("InstanceType", "m5.large"),
        ("SubnetId", known::SUBNET_A),
        ("KeyName", known::KEY_PAIR),
        ("UserData", USER_DATA[0]),
        ("BlockDeviceMapping.1.DeviceName", DEVICE),
        ("BlockDeviceMapping.1.Ebs.VolumeSize", "30"),
        ("BlockDeviceMapping.1.Ebs.VolumeType", "gp2"),
        ("MinCount", "1"),
        ("MaxCount", "1"),
    ]);
    parameters.extend(changes.iter().copied());
    let id = world.outside("RunInstances", &Vec::from_iter(parameters)).text("instanceId").expect("an id");
    world.run_for(minutes(2)).await;
    world.instance(&id)
}

pub async fn opted_in_server(world: &World) -> Instance {
    opted_in_server_with(world, &[]).await
}

pub async fn opted_in_server_with(world: &World, changes: &[(&str, &str)]) -> Instance {
    let server = running_server(world, changes).await;
    itertools::chain!([&server.id], &server.volume_ids, &server.interface_ids)
        .for_each(|id| opt_in(world, id));
    server
}

/// Declares only what it must.
pub fn importing(server: &Instance, changes: Value) -> Value {
    merged(json!({"ImportFrom": server.id, "ImageId": null, "Volumes": null}), changes)
}

#[test]
fn an_import_restarts_nothing_and_the_first_move_brings_disks_address_and_settings_to_spot() {
    scenario(async |world| {
        let server = opted_in_server(world).await;
        let node = create(world, importing(&server, json!({"Persistence": {"PrivateIp": true}}))).await;
        let data = Data::of(world, &node);
        assert_eq!((&node["InstanceId"], boots(world).len()), (&server.id, 1));

        // Its disks are safe even from a termination that spotkeeper has no part in.
        world.outside("TerminateInstances", &[("InstanceId.1", &server.id)]);
        let new = moved(world, &node).await;
        data.assert_on(world, &new);
        assert_eq!([&new["Lifecycle"], &new["PrivateIp"]], ["spot", &server.private_ip]);
        assert_eq!(instance(world, &new).options.key_name, server.options.key_name);
        assert_eq!((user_data_runs(world).len(), world.calls_to("RegisterImage").len()), (1, 0));
    });
}

#[test]
fn an_import_keeps_its_cpu_credits_for_as_long_as_its_type_is_burstable() {
    scenario(async |world| {
        let burstable = [("InstanceType", "t3.small"), ("CreditSpecification.CpuCredits", "standard")];
        let server = opted_in_server_with(world, &burstable).await;
        let declared = importing(&server, json!({"InstanceTypes": ["t3.small"]}));
        let contrary = merged(declared.clone(), json!({"CreditSpecification": {"CPUCredits": "unlimited"}}));
        fail_to_create(world, contrary).await.assert_mentions(&["CPUCredits", "standard"]);

        let node = create(world, declared).await;
        let mut node = after(world, "Recycle", &node).await;
        assert_ne!(node["InstanceId"], server.id);
        assert_eq!(instance(world, &node).options.cpu_credits, Some(CpuCredits::Standard));

        world.update(&mut node, json!({"InstanceTypes": ["m5.large"]})).await;
        assert_eq!(instance(world, &node).instance_type, "m5.large");
    });
}

#[test]
fn an_import_is_not_failed_by_a_read_from_before_its_opt_in() {
    for stale_read in 1..=4 {
        scenario(async |world| {
            let (server, mut reads) = (opted_in_server(world).await, 0);
            world.inject(Fault::StaleRead, move |call| {
                reads += usize::from(call.action == "DescribeInstances" && call.function == Function::Poll);
                reads == stale_read
            });
            assert_eq!(create(world, importing(&server, json!({}))).await["InstanceId"], server.id);
            assert_eq!(world.calls_where(|call| call.fault.is_some()).len(), 1);
        });
    }
}

#[test]
#[ignore = "slow"]
fn imported_disks_stay_the_nodes_through_a_change_of_zone_and_the_removal_of_import_from() {
    scenario(async |world| {
        let server = opted_in_server(world).await;
        let mut node = create(world, importing(&server, json!({}))).await;
        let data = Data::of(world, &node);
        world.update(&mut node, json!({"SubnetIds": [known::SUBNET_B]})).await;
        world.settle().await;

        let since = world.now();
        world.update(&mut node, json!({"ImportFrom": null})).await;
        assert_eq!(world.changes_since(since).len(), 0);
        data.assert_on(world, &node);
        assert_eq!(volume(world, &node["VolumeIds"]).shape.volume_type, VolumeType::Gp2);
        assert!(
            server.volume_ids.iter().all(|id| volume(world, id).zone == ZONE_A && !is_managed(world, id))
        );

        let another = json!({"Volumes": [{"Device": "/dev/sdg", "VolumeSize": 5}]});
        assert_refused(world, &mut node, another, &[DEVICE, "left behind"]).await;
    });
}

#[test]
fn what_is_not_opted_in_or_contradicts_the_instance_is_refused_and_nothing_changes() {
    scenario(async |world| {
        let server = running_server(world, &[]).await;
        let failed = fail_to_create(world, importing(&server, json!({}))).await;
        failed.assert_mentions(&[
            &server.id,
            &server.volume_ids[0],
            &server.volume_ids[1],
            "spotkeeper:allow",
        ]);

        let server = opted_in_server(world).await;
        let contrary = json!({
            "InstanceTypes": ["c5.large"],
            "SubnetIds": [known::SUBNET_B],
            "UserData": USER_DATA[1],
            "Volumes": [{"Device": "/dev/sdg", "VolumeSize": 5}],
        });
        let failed = fail_to_create(world, importing(&server, contrary)).await;
        failed.assert_mentions(&["m5.large", known::SUBNET_A, "UserData", "left behind"]);
        assert_eq!(world.changes_since(start_time()).len(), 0);
    });
}

#[test]
fn deleting_an_imported_node_leaves_the_instance_running_and_unmanaged() {
    scenario(async |world| {
        let server = opted_in_server(world).await;
        let node = create(world, importing(&server, json!({"Persistence": {"PrivateIp": true}}))).await;
        let data = Data::of(world, &node);
        world.delete(&node).await;
        world.run_for(minutes(10)).await;
        data.assert_on(world, &node);
        assert!(world.ec2().is_serving(&server.id) && !is_managed(world, &server.id));
    });
}

#[test]
#[ignore = "slow"]
fn an_import_that_fails_terminates_nothing_whatever_on_delete_says() {
    scenario(async |world| {
        let server = opted_in_server(world).await;
        let unused = world.control(|ec2| ec2.add_unused_target_group("web", &[ALLOW]));
        let on_delete = merged(delete_everything(), json!({"Instance": "delete"}));
        let changes = json!({"TargetGroupArns": [unused], "OnDelete": on_delete});
        fail_to_create(world, importing(&server, changes)).await.assert_mentions(&["DependsOn"]);
        assert!(world.ec2().is_serving(&server.id));
        assert_eq!(world.instance(&server.id).volume_ids, server.volume_ids);
    });
}

#[test]
#[ignore = "slow"]
fn an_imported_spot_instance_loses_its_persistent_request_and_gets_one_successor() {
    scenario(async |world| {
        let (request, id) = crate::request::import::terraform_request(world, "terminate").await;
        let server = world.instance(&id);
        itertools::chain!([&request, &id], &server.volume_ids).for_each(|id| opt_in(world, id));
        let node = create(world, importing(&server, json!({}))).await;
        let new = interrupted(world, &node).await;
        world.run_for(minutes(5)).await;
        assert_eq!((&new["RootVolumeId"], world.ec2().instances().count()), (&server.volume_ids[0], 2));
    });
}

#[test]
fn an_import_that_fails_its_health_checks_is_not_healed() {
    scenario(async |world| {
        let server = opted_in_server(world).await;
        let group = world.control(|ec2| ec2.add_misconfigured_target_group("web", &[ALLOW]));
        let changes = json!({"TargetGroupArns": [group], "Persistence": {"PrivateIp": true}});
        fail_to_create(world, importing(&server, changes)).await.assert_mentions(&["health checks"]);
        assert!(world.ec2().is_serving(&server.id));
        assert_eq!(world.ec2().instances().count(), 1);
    });
}

#[test]
fn a_healthy_import_that_fails_for_another_reason_ends_nothing() {
    scenario(async |world| {
        let server = opted_in_server(world).await;
        let changes = json!({
            "DnsRecords": dns_record(json!({})),
            "OnDelete": merged(delete_everything(), json!({"Instance": "delete"})),
        });
        super::addresses::point_elsewhere(world);
        fail_to_create(world, importing(&server, changes)).await.assert_mentions(&[NAME]);
        assert!(world.ec2().is_serving(&server.id));
        assert_eq!(world.instance(&server.id).volume_ids, server.volume_ids);
    });
}

#[test]
fn an_imported_disk_that_was_listed_can_be_removed() {
    scenario(async |world| {
        let server = opted_in_server(world).await;
        let listed = json!({"Volumes": [{"Device": DEVICE, "VolumeSize": 30}]});
        let mut node = create(world, importing(&server, listed)).await;
        let disk = node["VolumeIds"].clone();
        world.update(&mut node, json!({"Volumes": null})).await;
        assert_eq!(volume(world, &disk).attachment, None);
    });
}

#[test]
fn plan_says_that_an_existing_node_cannot_import() {
    scenario(async |world| {
        let node = create(world, json!({})).await;
        let plan = world.plan(&node, json!({"ImportFrom": "i-0123456789abcdef0"})).await;
        assert_eq!(plan["Effect"], "refused");
    });
}

#[test]
fn an_imported_on_demand_instance_waits_for_its_first_move_and_later_fallbacks_do_not() {
    scenario(async |world| {
        let server = opted_in_server(world).await;
        let node = create(world, importing(&server, json!({}))).await;
        world.fast_forward(days(1)).await;
        assert_eq!(after(world, "Reconcile", &node).await["InstanceId"], server.id);

        set_capacity(world, Market::Spot, Pools::ALL, Some(0));
        let node = after(world, "Recycle", &node).await;
        assert_eq!(node["Lifecycle"], "on-demand");
        set_capacity(world, Market::Spot, Pools::ALL, None);
        world.fast_forward(days(1)).await;
        assert_eq!(settled(world, &node).await["Lifecycle"], "spot");
    });
}

fn protect(world: &World, instance: &str, protected: &str) {
    world.outside(
        "ModifyInstanceAttribute",
        &[("InstanceId", instance), ("DisableApiTermination.Value", protected)],
    );
}

#[test]
fn termination_protection_is_refused_at_the_import() {
    scenario(async |world| {
        let server = opted_in_server(world).await;
        protect(world, &server.id, "true");
        let failed = fail_to_create(world, importing(&server, json!({}))).await;
        failed.assert_mentions(&["ImportFrom", &server.id, "termination protection"]);
        assert_eq!(world.changes_since(start_time()).len(), 0);
    });
}

#[test]
fn a_node_whose_instance_cannot_be_ended_launches_nothing_and_goes_on_serving() {
    for (action, state) in [("Recycle", "running"), ("Pause", "paused")] {
        scenario(async |world| {
            let server = opted_in_server(world).await;
            let node = create(world, importing(&server, json!({}))).await;
            protect(world, &server.id, "true");
            let since = world.now();
            world.act(action, &node).await;
            world.run_for(minutes(10)).await;
            let status = world.describe(&node).await;
            assert!(
                status["State"] == "failed"
                    && status["Reason"].to_string().contains("termination protection")
            );
            assert!(world.ec2().is_serving(&server.id) && world.changes_since(since).is_empty());

            protect(world, &server.id, "false");
            until_state(world, &server.id, InstanceState::Terminated).await;
            assert_eq!(settled(world, &node).await["State"], state);
        });
    }
}

#[test]
fn addresses_and_interfaces_that_a_move_would_lose_are_refused_by_name() {
    scenario(async |world| {
        let server = opted_in_server(world).await;
        let address = world.control(|ec2| ec2.add_address(&[ALLOW]));
        world.outside("AssociateAddress", &[("AllocationId", &address), ("InstanceId", &server.id)]);
        let secondary = world.control(|ec2| ec2.add_secondary_ip(&server.interface_ids[0])).unwrap();
        let created = world.outside("CreateNetworkInterface", &[("SubnetId", known::SUBNET_A)]);
        let interface = created.text("networkInterfaceId").unwrap();
        let attach = [("NetworkInterfaceId", &*interface), ("InstanceId", &server.id), ("DeviceIndex", "1")];
        let attachment = world.outside("AttachNetworkInterface", &attach).text("attachmentId").unwrap();
        let failed = fail_to_create(world, importing(&server, json!({}))).await;
        failed.assert_mentions(&[
            &address,
            "ElasticIpAllocationId",
            &secondary,
            "Persistence.PrivateIp",
            &interface,
        ]);
        assert_eq!(world.changes_since(start_time()).len(), 0);

        world.outside("DetachNetworkInterface", &[("AttachmentId", &attachment)]);
        world.run_for(minutes(1)).await;
        let declared = json!({"ElasticIpAllocationId": address, "Persistence": {"PrivateIp": true}});
        let node = create(world, importing(&server, declared)).await;
        let new = after(world, "Recycle", &node).await;
        let carried = world.ec2().primary_interface(&new["InstanceId"]).unwrap().clone();
        assert_ne!(new["InstanceId"], server.id);
        assert_eq!((carried.secondary_ips, carried.allocation_id), (vec![secondary], Some(address)));
    });
}

#[test]
fn an_imported_target_keeps_its_own_port_through_a_move() {
    scenario(async |world| {
        let server = opted_in_server(world).await;
        let arn = world.control(|ec2| ec2.add_target_group("web", &[ALLOW]));
        let target = [
            ("TargetGroupArn", arn.as_str()),
            ("Targets.member.1.Id", &server.id),
            ("Targets.member.1.Port", "8080"),
        ];
        world.control(|ec2| ec2.direct(Service::Elbv2, "RegisterTargets", &target)).expect("a target");
        let node = create(world, importing(&server, json!({"TargetGroupArns": [arn]}))).await;
        let node = after(world, "Recycle", &node).await;
        world.run_for(minutes(6)).await;

        let targets = world.ec2().target_group(&arn).expect("the target group").targets.clone();
        let targets: Vec<_> = targets.iter().map(|it| (&it.instance_id, it.port)).collect();
        assert_eq!(targets, [(&node["InstanceId"], 8080)]);
        assert_ne!(node["InstanceId"], server.id);
    });
}
