//! A group launches in the zone, the size and the architecture that its pending pods need.

use itertools::Itertools;
use serde_json::json;
use spotkeeper_simulator::{Instance, Pools, known};
use spotkeeper_tests::minutes;

use crate::objects::{replicas, volume_and_claim, with_pods};
use crate::stage::{Stage, on_stage};

/// The instance under each of the app's pods, once that many run.
async fn hosts(stage: &Stage<'_>, app: &str, count: usize) -> Vec<Instance> {
    stage.until(&format!("{count} of {app} run"), |view| view.running(app).len() == count).await;
    stage.view().await.running(app).into_iter().map(|id| stage.world.instance(id)).collect()
}

#[test]
fn a_pod_gets_a_node_in_the_zone_of_its_volume_and_again_after_an_interruption() {
    on_stage(async |stage| {
        let zone = known::ZONES[2];
        stage
            .world
            .control(|ec2| ec2.set_spot_price(Pools { zone: Some(zone), instance_type: None }, 0.08))
            .unwrap();
        stage.create(json!({"SubnetIds": known::SUBNETS, "Capacity": {"Minimum": 1}})).await;
        for object in volume_and_claim("data", zone) {
            stage.apply(object).await;
        }
        let mounts = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
        stage.apply(with_pods(replicas("db", 1, "500m"), mounts)).await;
        let first = hosts(stage, "db", 1).await.remove(0);
        assert_eq!((first.zone.as_str(), stage.launches()), (zone, 2));

        stage.world.interrupt(&first.id);
        stage
            .until("the pod has moved", |view| view.running("db").first().is_some_and(|id| *id != first.id))
            .await;
        assert_eq!((hosts(stage, "db", 1).await[0].zone.as_str(), stage.launches()), (zone, 3));
    });
}

#[test]
fn pods_that_must_spread_get_a_node_in_each_zone() {
    on_stage(async |stage| {
        stage.create(json!({"SubnetIds": known::SUBNETS})).await;
        let spread = json!({"topologySpreadConstraints": [{
            "topologyKey": "topology.kubernetes.io/zone", "maxSkew": 1, "minDomains": 3,
            "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}},
        }]});
        stage.apply(with_pods(replicas("web", 6, "200m"), spread)).await;
        let zones = hosts(stage, "web", 6).await.into_iter().counts_by(|host| host.zone);
        assert_eq!((zones.into_values().collect_vec(), stage.launches()), (vec![2; 3], 3));

        stage.world.run_for(minutes(8)).await;
        assert_eq!((stage.instances().len(), stage.launches()), (3, 3), "no node is taken for idle");
    });
}

#[test]
fn each_pod_gets_its_size_and_architecture_and_then_the_group_starts_no_execution() {
    on_stage(async |stage| {
        let mixed = json!({
            "InstanceTypes": ["m5.large", "m5.2xlarge", "m6g.large"],
            "Images": {"arm64": known::IMAGE_ARM64},
            "Capacity": {"Unit": "vcpu", "Maximum": 40},
            "AutoScaler": {"Headroom": {"NumOfUnits": 0}},
        });
        stage.create(mixed).await;
        let on = |architecture| json!({"nodeSelector": {"kubernetes.io/arch": architecture}});
        stage.apply(with_pods(replicas("small", 1, "1500m"), on("arm64"))).await;
        stage.apply(with_pods(replicas("large", 1, "7"), on("amd64"))).await;
        let (small, large) =
            (hosts(stage, "small", 1).await.remove(0), hosts(stage, "large", 1).await.remove(0));
        assert_eq!([&small.instance_type, &small.image_id], ["m6g.large", known::IMAGE_ARM64]);
        assert_eq!((large.instance_type.as_str(), stage.launches()), ("m5.2xlarge", 2));

        stage.world.run_for(minutes(5)).await;
        let executions = stage.world.executions().len();
        stage.world.run_for(minutes(5)).await;
        assert_eq!(stage.world.executions().len(), executions);
        stage.apply(with_pods(replicas("small", 2, "1500m"), on("arm64"))).await;
        assert!(hosts(stage, "small", 2).await.iter().all(|host| host.instance_type == "m6g.large"));
    });
}
