//! A real cluster whose nodes are the simulator's instances, managed by the real handlers.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use serde_json::{Value, json};
use spotkeeper_core::autoscaler::Credentials;
use spotkeeper_simulator::known;
use spotkeeper_tests::{Kind, Resource, World, hours, merged, scenario_with_servers, seconds};

use crate::control_plane::{ControlPlane, is_running, node_name};
use crate::objects::node_on;

pub const TOKEN_PARAMETER: &str = "/spotkeeper/cluster-token";
pub const DRAIN_PARAMETER: &str = "/spotkeeper/cluster-token/drain";

pub struct Stage<'a> {
    pub world: &'a World,
    pub plane: ControlPlane,
    /// A kubelet registers its node once.
    joined: RefCell<BTreeSet<String>>,
}

/// The cluster at one moment.
pub struct View {
    nodes: Vec<Node>,
    pods: Vec<Pod>,
}

/// Runs a scenario, with a kubelet on every instance that has booted.
pub fn on_stage(play: impl AsyncFnOnce(&Stage)) {
    scenario_with_servers(async |world| {
        let plane = world.in_real_time(ControlPlane::start()).await.expect("a control plane");
        let stage = Stage { world, plane, joined: RefCell::default() };
        stage.store_tokens();
        let kubelets = async {
            loop {
                stage.real(stage.run_kubelets()).await;
                world.run_for(seconds(10)).await;
            }
        };
        tokio::select! {
            () = kubelets => {}
            () = play(&stage) => {}
        }
    });
}

impl Stage<'_> {
    pub async fn real<T>(&self, work: impl Future<Output = Result<T>>) -> T {
        self.world.in_real_time(work).await.expect("the API server answers")
    }

    async fn run_kubelets(&self) -> Result<()> {
        for id in self.instances() {
            if self.world.control(|ec2| ec2.is_serving(&id)) && self.joined.borrow_mut().insert(id.clone()) {
                self.plane.apply(node_on(&self.world.instance(&id))).await?;
            }
        }
        self.plane.run_kubelets().await?;
        // The scheduler and the controllers need real time, which passes only within this function.
        tokio::time::sleep(seconds(1)).await;
        Ok(())
    }

    /// Does as the docs tell a user to.
    pub fn store_tokens(&self) {
        self.store(TOKEN_PARAMETER, &self.plane.read_token);
        self.store(DRAIN_PARAMETER, &self.plane.credentials.token);
    }

    pub fn set_token(&self, token: &str) {
        self.store(TOKEN_PARAMETER, token);
        self.store(DRAIN_PARAMETER, token);
    }

    fn store(&self, parameter: &str, token: &str) {
        let Credentials { endpoint, certificate_authority_data, .. } = &self.plane.credentials;
        let value = json!({"Endpoint": endpoint, "CertificateAuthorityData": certificate_authority_data, "Token": token});
        self.world.ssm().parameters.insert(parameter.into(), value.to_string());
    }

    pub fn properties(&self, changes: Value) -> Value {
        let least = json!({
            "ImageId": known::IMAGE_X86_OLDER,
            "InstanceTypes": ["m5.large", "m6i.large"],
            "SubnetIds": [known::SUBNET_A],
            "Capacity": {"Minimum": 0, "Maximum": 10},
            "AutoScaler": {
                "Cluster": {"TokenParameter": TOKEN_PARAMETER},
                "Labels": [{"Key": "team", "Value": "shop"}],
                "Cooldown": 60,
                "Down": {"EvaluationPeriods": 2, "MaxScaleDownPercentage": 100},
            },
        });
        merged(least, changes)
    }

    pub async fn create(&self, changes: Value) -> Resource {
        self.world.create(Kind::SpotGroup, self.properties(changes)).await
    }

    pub async fn apply(&self, object: Value) {
        self.real(self.plane.apply(object)).await;
    }

    /// The instances that are neither shutting down nor terminated, oldest first.
    pub fn instances(&self) -> Vec<String> {
        self.world.ec2().instances().filter(|it| it.is_live()).map(|it| it.id.clone()).collect()
    }

    pub fn launches(&self) -> usize {
        self.world.ec2().instances().count()
    }

    pub async fn view(&self) -> View {
        View { nodes: self.real(self.plane.nodes()).await, pods: self.real(self.plane.pods()).await }
    }

    pub async fn until(&self, what: &str, goal: impl Fn(&View) -> bool) {
        self.eventually(what, async || goal(&self.view().await)).await;
    }

    pub async fn until_status_says(&self, group: &Resource, words: &str) {
        let says = async || self.world.describe(group).await["Reason"].to_string().contains(words);
        self.eventually(words, says).await;
    }

    async fn eventually(&self, what: &str, goal: impl AsyncFn() -> bool) {
        let deadline = self.world.now() + hours(1);
        while !goal().await {
            assert!(self.world.now() < deadline, "not within an hour: {what}");
            self.world.run_for(seconds(10)).await;
        }
    }
}

impl View {
    pub fn nodes(&self) -> BTreeSet<String> {
        self.nodes.iter().map(ResourceExt::name_any).collect()
    }

    pub fn cordoned(&self) -> Vec<String> {
        let is_cordoned =
            |node: &&Node| node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true));
        self.nodes.iter().filter(is_cordoned).map(ResourceExt::name_any).collect()
    }

    /// The node of each of the app's running pods.
    pub fn running(&self, app: &str) -> Vec<&str> {
        let of_app = self.pods.iter().filter(|pod| pod.labels().get("app").is_some_and(|name| name == app));
        let running = of_app.filter(|pod| is_running(pod) && pod.metadata.deletion_timestamp.is_none());
        running.filter_map(node_name).collect()
    }
}
