//! Reads a cluster page by page, keeping only what decisions need.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::core::v1 as api;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::{ListParams, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use spotkeeper_core::autoscaler::{Cluster, DaemonSet, Snapshot};

use crate::budget::Budgets;
use crate::lean::LeanPod;
use crate::pod::{Place, PodReader};
use crate::requests::Requests;
use crate::volumes::Volumes;
use crate::{Connection, Error, node, rules, within};

const PAGE_SIZE: u32 = 500;
/// Leaves the function time to act on an interruption, however slow the cluster is.
pub const READ_TIME_LIMIT: Duration = Duration::from_secs(20);

impl Connection {
    /// The whole cluster, or the reason that any part of it could not be read.
    pub async fn snapshot(&self) -> Snapshot {
        match within(READ_TIME_LIMIT, self.read()).await {
            Ok(cluster) => Snapshot::Reachable(cluster),
            Err(error) => Snapshot::Unreachable { cause: error.to_string() },
        }
    }

    /// Pods are read after nodes, so a node seen as cordoned has all the pods that it will get.
    async fn read(&self) -> Result<Cluster, Error> {
        let mut cluster = Cluster::default();
        let mut nodes = BTreeMap::new();
        self.each::<_, api::Node>(ListParams::default(), |listed| {
            let node = node::read(listed);
            nodes.insert(node.name.clone(), node);
        })
        .await?;

        self.each::<_, apps::DaemonSet>(ListParams::default(), |listed: apps::DaemonSet| {
            let Some(template) = listed.spec.map(|spec| spec.template) else { return };
            let (metadata, spec) = (template.metadata.unwrap_or_default(), template.spec.unwrap_or_default());
            let Requests { counted, others } = Requests::of_pod(&spec);
            let rules = rules::read(&metadata, &spec, others);
            cluster.daemon_sets.push(DaemonSet { requests: counted, rules });
        })
        .await?;

        let mut budgets = Budgets::default();
        self.each::<_, PodDisruptionBudget>(ListParams::default(), |listed| budgets.add(listed)).await?;

        let mut volumes = Volumes::default();
        match self.each::<_, api::PersistentVolume>(ListParams::default(), |listed| volumes.add(listed)).await
        {
            // Only a pod that waits for its volume's zone goes without, and its note says why.
            Err(Error::Forbidden(_)) => volumes.is_forbidden = true,
            listed => listed?,
        }

        let mut reader = PodReader::new(budgets, volumes);
        let unfinished = ListParams::default().fields("status.phase!=Succeeded,status.phase!=Failed");
        self.each::<_, LeanPod>(unfinished, |listed| {
            let Some((place, pod)) = reader.read(listed) else { return };
            let list = match place {
                Place::Unschedulable => Some(&mut cluster.unschedulable),
                Place::On(name) => nodes.get_mut(&name).map(|node| &mut node.pods),
                Place::DaemonOn(name) => nodes.get_mut(&name).map(|node| &mut node.daemons),
            };
            if let Some(list) = list {
                list.push(pod);
            }
        })
        .await?;

        cluster.nodes = nodes.into_values().collect();
        Ok(cluster)
    }

    /// Lists every `K`, parsing each as a `Wire`.
    async fn each<K, Wire>(&self, filter: ListParams, mut take: impl FnMut(K)) -> Result<(), Error>
    where
        K: kube::Resource<DynamicType = ()> + From<Wire>,
        Wire: DeserializeOwned,
    {
        let list = Request::new(K::url_path(&(), None));
        let mut filter = filter.limit(PAGE_SIZE);
        loop {
            let request = list.list(&filter).map_err(kube::Error::BuildRequest)?;
            let page: Page<Wire> = self.client.request(request).await?;
            page.items.into_iter().flatten().map(K::from).for_each(&mut take);
            filter.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if filter.continue_token.is_none() {
                return Ok(());
            }
        }
    }
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: ListMeta,
    items: Option<Vec<T>>,
}
