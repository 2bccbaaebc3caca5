//! Types by requirement, capacity in other units than instances, and two architectures in one group.

use itertools::Itertools;
use serde_json::json;
use spotkeeper_simulator::{Architecture, InstanceType, Market, Pools, instance_type, known};
use spotkeeper_tests::{Kind, start_time};

use super::*;

fn requiring(requirements: Value) -> Value {
    json!({"InstanceTypes": null, "InstanceRequirements": requirements})
}

fn facts(name: &str) -> &'static InstanceType {
    instance_type(name).expect("a type of the catalogue")
}

fn listed(reply: &Value) -> Vec<&'static InstanceType> {
    reply["InstanceTypes"].as_array().expect("a list").iter().filter_map(Value::as_str).map(facts).collect()
}

fn vcpus(world: &World) -> Vec<u32> {
    live(world).iter().map(|it| facts(&it.instance_type).vcpus).sorted().collect()
}

fn healthy_vcpus(world: &World) -> u32 {
    world.control(|ec2| {
        let targets = ec2.target_groups().flat_map(|group| ec2.target_states(&group.arn));
        let healthy = targets.filter(|(_, state)| *state == TargetState::Healthy);
        healthy.filter_map(|(id, _)| Some(facts(&ec2.instance(id)?.instance_type).vcpus)).sum()
    })
}

/// The fewest vCPUs that were healthy while `work` went on.
async fn fewest_vcpus(world: &World, work: impl Future) -> u32 {
    let mut fewest = u32::MAX;
    let looking = async {
        loop {
            fewest = fewest.min(healthy_vcpus(world));
            world.run_for(seconds(1)).await;
        }
    };
    tokio::select! {
        biased;
        () = looking => {}
        _ = work => {}
    }
    fewest
}

#[test]
fn requirements_resolve_to_at_most_50_types_that_meet_them_and_new_prices_replace_nobody() {
    quickly(async |world| {
        let wanted = json!({"VCpuCount": {"Min": 2, "Max": 16}, "MemoryGiBPerVCpu": {"Min": 4}, "ExcludedInstanceTypes": ["m5*"]});
        let changes = merged(requiring(wanted), json!({"Capacity": {"Unit": "vcpu"}}));
        let mut group = create(world, 24, changes).await;
        let types = listed(&world.describe(&group).await);
        assert_eq!(types.len(), 50);
        for kind in types {
            let is_met =
                kind.vcpus <= 16 && kind.memory_mib >= 4096 * kind.vcpus && !kind.name.starts_with("m5");
            assert!(
                is_met && kind.architecture == Architecture::X86_64 && kind.gpus == 0 && !kind.is_burstable(),
                "{kind:?}"
            );
        }

        let members = ids(world);
        for member in live(world) {
            let price = facts(&member.instance_type).on_demand_price * 0.99;
            world.control(|ec2| ec2.set_spot_price(Pools::of_type(&member.instance_type), price)).unwrap();
        }
        world.update(&mut group, json!({"Tags": {"team": "a"}})).await;
        assert_eq!(ids(world), members);

        let narrower = json!({"InstanceRequirements": {"CpuManufacturers": ["intel"], "VCpuCount": {"Min": 8, "Max": 8}}});
        let plan = world.plan(&group, narrower.clone()).await;
        assert_eq!(plan["Effect"], "roll");
        world.update(&mut group, narrower).await;
        assert_eq!((listed(&plan), vcpus(world)), (listed(&world.describe(&group).await), vec![8; 3]));
    });
}

#[test]
fn requirements_that_nothing_meets_name_the_one_that_left_no_type() {
    quickly(async |world| {
        for (requirements, culprit) in [
            (json!({"VCpuCount": {"Max": 2}, "MemoryMiB": {"Min": 500_000}}), "VCpuCount"),
            (
                json!({"CpuManufacturers": ["amazon-web-services"], "VCpuCount": {"Min": 2}}),
                "CpuManufacturers",
            ),
            (json!({"AllowedInstanceTypes": ["t3.*"]}), "BurstablePerformance"),
        ] {
            let failed = world.try_create(Kind::SpotGroup, properties(1, requiring(requirements))).await;
            failed.expect_err("no type is left").assert_mentions(&["InstanceRequirements", culprit]);
        }
        assert!(world.changes_since(start_time()).is_empty());
    });
}

#[test]
fn every_requirement_reaches_ec2() {
    quickly(async |world| {
        let range = |min: f64| json!({"Min": min, "Max": 100_000});
        let every = json!({
            "VCpuCount": range(4.0), "MemoryMiB": range(16_384.0), "MemoryGiBPerVCpu": range(3.5),
            "CpuManufacturers": ["intel"], "InstanceGenerations": ["current"], "AllowedInstanceTypes": ["g4*"],
            "BareMetal": "included", "BurstablePerformance": "included", "LocalStorage": "required",
            "TotalLocalStorageGB": range(200.0), "NetworkInterfaceCount": range(3.0), "NetworkBandwidthGbps": range(5.0),
            "BaselineEbsBandwidthMbps": range(900.0), "AcceleratorTypes": ["gpu"], "AcceleratorCount": range(1.0),
            "AcceleratorTotalMemoryMiB": range(16_000.0), "SpotMaxPricePercentageOverLowestPrice": 0,
        });
        let group = create(world, 0, requiring(every)).await;
        assert_eq!(world.describe(&group).await["InstanceTypes"], json!(["g4dn.2xlarge"]));
    });
}

#[test]
fn a_node_takes_requirements_and_moves_among_their_types() {
    quickly(async |world| {
        let launch = json!({"ImageId": known::IMAGE_X86, "SubnetIds": [known::SUBNET_A]});
        let wanted = requiring(json!({"VCpuCount": {"Min": 4}, "InstanceGenerations": ["current"]}));
        let node = world.create(Kind::StatefulNode, merged(launch, wanted)).await;
        let old = world.instance(&node["InstanceId"]);
        set_capacity(world, Market::Spot, Pools::of_type(&old.instance_type), Some(0));
        world.interrupt(&old.id);
        let new = world.successor(&node, &old.id).await;
        assert!(new.instance_type != old.instance_type && new.market() == Market::Spot);
        assert!(
            listed(&world.describe(&node).await).iter().all(|kind| (4..=8).contains(&kind.vcpus)),
            "price protection"
        );
    });
}

#[test]
fn scaling_shares_fallback_and_rolls_count_vcpus_and_overshoot_by_less_than_a_member() {
    quickly(async |world| {
        let changes = json!({
            "InstanceTypes": ["m5.large", "m5.xlarge", "m5.2xlarge"],
            "Capacity": {"Unit": "vcpu"},
            "Strategy": {"SpotPercentage": 75},
        });
        world.control(|ec2| ec2.set_spot_price(Pools::of_type("m5.2xlarge"), 0.1)).unwrap();
        let mut group = create_tier(world, 32, changes).await;
        assert!(vcpus(world).contains(&8), "the dearest instance has the cheapest vCPU: {:?}", vcpus(world));
        let assert_sized = |target: u32| {
            let (sizes, on_demand) =
                (vcpus(world), live(world).into_iter().filter(|it| it.market() == Market::OnDemand));
            assert!(
                (target..target + sizes[sizes.len() - 1]).contains(&sizes.iter().sum()),
                "{target}: {sizes:?}"
            );
            assert!(on_demand.map(|it| facts(&it.instance_type).vcpus).sum::<u32>() >= target.div_ceil(4));
        };
        for target in [32, 45, 13, 21] {
            scale(world, &group, target).await;
            world.assert_silent().await;
            assert_sized(target);
        }
        assert!(world.describe(&group).await["Reason"].to_string().contains("21 of 21 vCPUs are healthy"));

        let other_sizes = json!({"InstanceTypes": ["c5.xlarge"], "ImageId": known::IMAGE_X86});
        assert!(fewest_vcpus(world, world.update(&mut group, other_sizes)).await >= 21);
        assert_eq!(vcpus(world), [4; 6]);

        set_spot(world, Some(0));
        scale(world, &group, 40).await;
        world.settle().await;
        assert_eq!(mix(world), (4, 6));
    });
}

#[test]
fn weights_and_memory_are_units_too_and_a_change_of_unit_keeps_a_scaled_size() {
    quickly(async |world| {
        let weights = json!({"InstanceTypes": ["m5.xlarge"], "Capacity": {"Weights": {"m5.xlarge": 3}}});
        let mut group = create(world, 7, weights).await;
        assert_eq!(live(world).len(), 3);
        scale(world, &group, 12).await;
        world.settle().await;
        world.update(&mut group, json!({"Capacity": {"Weights": null, "Unit": "memory-gib"}})).await;
        assert_eq!((live(world).len(), launches(world), &group["Target"]), (4, 4, &"64".to_owned()));

        let too_many = properties(1, json!({"Capacity": {"Unit": "vcpu", "Maximum": 10_002}}));
        let failed = world.try_create(Kind::SpotGroup, too_many).await.expect_err("it is refused");
        failed.assert_mentions(&["Capacity.Maximum", "lower it to 10000"]);
    });
}

#[test]
fn each_architecture_launches_from_its_own_image_and_rolls_alone() {
    quickly(async |world| {
        let both = json!({"InstanceTypes": ["m5.large", "m6g.large"], "SubnetIds": [known::SUBNET_A]});
        let failed = world.try_create(Kind::SpotGroup, properties(4, both.clone())).await;
        failed.expect_err("Arm has no image").assert_mentions(&["m6g.large is arm64", "Images"]);
        let wrong = merged(both.clone(), json!({"Images": {"arm64": known::IMAGE_X86}}));
        let failed = world.try_create(Kind::SpotGroup, properties(4, wrong)).await;
        failed.expect_err("it is not Arm").assert_mentions(&["Images.arm64", "is x86_64"]);

        let mut group =
            create_tier(world, 4, merged(both, json!({"Images": {"arm64": known::IMAGE_ARM64}}))).await;
        let on = |image: &str| {
            live(world).into_iter().filter(|it| it.image_id == image).map(|it| it.id).collect_vec()
        };
        let arm = on(known::IMAGE_ARM64);
        assert_eq!((arm.len(), on(known::IMAGE_X86_OLDER).len()), (2, 2));

        world.update(&mut group, new_image()).await;
        assert!(arm.iter().all(|id| ids(world).contains(id)) && on(known::IMAGE_X86_OLDER).is_empty());
        world.update(&mut group, json!({"Images": null, "InstanceTypes": ["m5.large"]})).await;
        world.settle().await;
        assert_eq!((on(known::IMAGE_X86).len(), world.ec2().launch_templates().count()), (4, 1));
        world.delete(&group).await;
        world.assert_account_is_empty();
    });
}
