//! A throwaway Kubernetes control plane on loopback.

use std::cell::Cell;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::{Node, Pod, Secret};
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams,
};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};
use spotkeeper_core::autoscaler::Credentials;
use tempfile::TempDir;

const INSTALL: &str = "these tests need etcd, kube-apiserver, kube-scheduler and kube-controller-manager on \
    PATH; get them with `micromamba create -p DIR -c conda-forge kubernetes-server etcd` and add DIR/bin";
const PATIENCE: Duration = Duration::from_secs(180);
/// Stands for an IAM role whose EKS access entry is in the group `spotkeeper`.
pub const GROUP_TOKEN: &str = "in-the-group";
/// The same, in `spotkeeper-read`.
pub const READ_GROUP_TOKEN: &str = "in-the-read-group";
/// Known to the cluster, and granted nothing.
pub const STRANGER_TOKEN: &str = "in-no-group";

pub struct ControlPlane {
    /// Those of the shipped service account that drains.
    pub credentials: Credentials,
    pub read_token: String,
    /// While false, new pods never become ready.
    pub pods_start: Cell<bool>,
    admin: Client,
    programs: Programs,
}

struct Programs {
    running: Vec<Child>,
    folder: TempDir,
}

impl ControlPlane {
    pub async fn start() -> Result<Self> {
        let mut programs = Programs { running: Vec::new(), folder: TempDir::new()? };
        let endpoint = programs.start_api_server()?;
        let certificate = programs.path("apiserver.crt");
        until("the API server's key", async || Ok(programs.path("apiserver.key").exists().then_some(())))
            .await?;
        let certificate_authority_data = BASE64_STANDARD.encode(fs::read(certificate)?);

        let kubeconfig = json!({
            "current-context": "admin",
            "contexts": [{"name": "admin", "context": {"cluster": "test", "user": "admin"}}],
            "clusters": [{"name": "test", "cluster": {
                "server": endpoint, "certificate-authority-data": certificate_authority_data,
            }}],
            "users": [{"name": "admin", "user": {"token": "admin"}}],
        });
        fs::write(programs.path("kubeconfig"), kubeconfig.to_string())?;
        let kubeconfig = Kubeconfig::deserialize(kubeconfig)?;
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        let admin = Client::try_from(config)?;
        until("the API server", async || {
            Ok(admin.request_text(http::Request::get("/readyz").body(Vec::new())?).await.ok())
        })
        .await
        .with_context(|| fs::read_to_string(programs.path("kube-apiserver.log")).unwrap_or_default())?;
        programs.start_controllers()?;

        let credentials = Credentials { endpoint, certificate_authority_data, token: String::new() };
        let mut plane =
            Self { credentials, read_token: String::new(), pods_start: true.into(), admin, programs };
        plane.install_roles().await?;
        plane.credentials.token = plane.token_of("spotkeeper").await?;
        plane.read_token = plane.token_of("spotkeeper-read").await?;
        Ok(plane)
    }

    /// Does as the docs tell a user to.
    async fn install_roles(&self) -> Result<()> {
        let shipped = PathBuf::from(std::env::var("CARGO_MANIFEST_DIR")?).join("../infra/kubernetes");
        for file in ["role.yaml", "token.yaml"] {
            let text = fs::read_to_string(shipped.join(file))?;
            let objects: Vec<_> =
                serde_yaml_ng::Deserializer::from_str(&text).map(Value::deserialize).collect();
            for object in objects {
                self.apply(object?).await?;
            }
        }
        Ok(())
    }

    async fn token_of(&self, account: &str) -> Result<String> {
        let secrets = Api::<Secret>::namespaced(self.admin.clone(), "kube-system");
        let token = until("the token", async || {
            Ok(secrets.get(account).await?.data.and_then(|mut data| data.remove("token")))
        });
        Ok(String::from_utf8(token.await?.0)?)
    }

    pub async fn apply(&self, object: Value) -> Result<()> {
        let parsed = DynamicObject::deserialize(&object)?;
        let kind =
            ApiResource::from_gvk(&GroupVersionKind::try_from(parsed.types.as_ref().context("no kind")?)?);
        let api = match parsed.namespace() {
            Some(namespace) => Api::<DynamicObject>::namespaced_with(self.admin.clone(), &namespace, &kind),
            None => Api::all_with(self.admin.clone(), &kind),
        };
        api.patch(&parsed.name_any(), &PatchParams::apply("test").force(), &Patch::Apply(object)).await?;
        Ok(())
    }

    pub async fn nodes(&self) -> Result<Vec<Node>> {
        Ok(Api::all(self.admin.clone()).list(&ListParams::default()).await?.items)
    }

    pub async fn pods(&self) -> Result<Vec<Pod>> {
        Ok(Api::all(self.admin.clone()).list(&ListParams::default()).await?.items)
    }

    pub async fn set_not_ready(&self, node: &str) -> Result<()> {
        let status =
            Patch::Strategic(json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
        Api::<Node>::all(self.admin.clone()).patch_status(node, &PatchParams::default(), &status).await?;
        Ok(())
    }

    /// Plays every kubelet once: bound pods become ready, and deleted ones finish.
    pub async fn run_kubelets(&self) -> Result<()> {
        let pods = Api::<Pod>::default_namespaced(self.admin.clone());
        let running =
            json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        for pod in self.pods().await?.iter().filter(|pod| node_name(pod).is_some()) {
            if pod.metadata.deletion_timestamp.is_some() {
                pods.delete(&pod.name_any(), &DeleteParams::default().grace_period(0)).await?;
            } else if !is_running(pod) && self.pods_start.get() {
                pods.patch_status(&pod.name_any(), &PatchParams::default(), &Patch::Strategic(&running))
                    .await?;
            }
        }
        Ok(())
    }

    /// Ends the programs, leaving the endpoint unreachable.
    pub fn stop(&mut self) {
        self.programs.stop();
    }
}

pub fn node_name(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

pub fn is_running(pod: &Pod) -> bool {
    pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Running"))
}

/// The controllers work on the real clock, so their results have to be waited for.
pub async fn until<T>(what: &str, mut look: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if let Some(found) = look().await? {
            return Ok(found);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    bail!("gave up waiting for {what}")
}

impl Programs {
    fn start_api_server(&mut self) -> Result<String> {
        let free_port = || TcpListener::bind("127.0.0.1:0");
        let [clients, peers, port] = [free_port()?, free_port()?, free_port()?].map(|free| free.local_addr());
        let (clients, peers, port) = (clients?, peers?, port?.port());
        let users = format!(
            "admin,admin,1,system:masters\n{GROUP_TOKEN},role,2,spotkeeper\n{STRANGER_TOKEN},other,3\n\
             {READ_GROUP_TOKEN},reader,4,spotkeeper-read\n"
        );
        fs::write(self.path("tokens.csv"), users)?;
        self.start(&format!(
            "etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://{clients} \
             --advertise-client-urls=http://{clients} --listen-peer-urls=http://{peers} \
             --initial-advertise-peer-urls=http://{peers} --initial-cluster=default=http://{peers}"
        ))?;
        // The key that the server makes for TLS signs service account tokens too.
        self.start(&format!(
            "kube-apiserver --etcd-servers=http://{clients} --bind-address=127.0.0.1 --secure-port={port} \
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=. \
             --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-key-file=apiserver.key \
             --service-account-signing-key-file=apiserver.key --service-account-issuer=https://127.0.0.1 \
             --service-cluster-ip-range=10.96.0.0/24 \
             --disable-admission-plugins=ServiceAccount,TaintNodesByCondition"
        ))?;
        Ok(format!("https://127.0.0.1:{port}"))
    }

    fn start_controllers(&mut self) -> Result<()> {
        let common = "--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false";
        self.start(&format!("kube-scheduler {common}"))?;
        self.start(&format!(
            "kube-controller-manager {common} --service-account-private-key-file=apiserver.key \
             --controllers=replicaset,daemonset,disruption,serviceaccount-token,persistentvolume-binder"
        ))
    }

    fn start(&mut self, command_line: &str) -> Result<()> {
        let mut words = command_line.split_whitespace();
        let program = words.next().context("no program")?;
        let log = File::create(self.path(&format!("{program}.log")))?;
        let child = Command::new(program).args(words).current_dir(&self.folder).stderr(log).spawn();
        self.running.push(child.with_context(|| format!("cannot start {program}: {INSTALL}"))?);
        Ok(())
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    fn stop(&mut self) {
        for mut child in self.running.drain(..) {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

impl Drop for Programs {
    fn drop(&mut self) {
        self.stop();
    }
}
