//! The one-minute sweep: wakes what is due or has drifted, and reports what nothing accounts for.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::OptionFuture;
use futures::{StreamExt, stream};
use itertools::Itertools;
use spotkeeper_core::control::doctor::SWEEP_ENDED;
use spotkeeper_core::control::sweep::{self, AccountScan, Summary};
use spotkeeper_core::ids::ResourceId;
use spotkeeper_core::observed::Reads;

use super::tell_owner;
use crate::look::Look;
use crate::{Environment, Failure, metrics};

const RESOURCES_AT_ONCE: usize = 16;
const STACKS_FIRST_FOR: Duration = Duration::from_secs(3);
const IDS_LOGGED: usize = 20;
const BALANCERS_WITHIN: Duration = Duration::from_secs(15);

pub(super) async fn sweep(environment: &Environment) -> Result<(), Failure> {
    let summaries: BTreeMap<_, _> = environment.store.summaries("").await?.into_iter().collect();
    let unconfirmed = summaries.iter().filter(|(_, summary)| summary.unconfirmed).map(|(id, _)| id);
    // Stacks are asked before deadlines are enforced, but a slow CloudFormation must not delay a recovery.
    let mut confirming = Box::pin(environment.confirm(unconfirmed));
    let is_confirmed = tokio::time::timeout(STACKS_FIRST_FOR, &mut confirming).await.is_ok();
    let rest = OptionFuture::from((!is_confirmed).then_some(confirming));
    let looks = Box::pin(ask_for_looks(environment, &summaries));
    futures::join!(rest, looks, Box::pin(wake_and_count(environment, &summaries))).2
}

/// Only `poll` may read a cluster. A group that Lambda cannot be asked about gets a whole pass instead.
async fn ask_for_looks(environment: &Environment, summaries: &BTreeMap<ResourceId, Summary>) {
    let (now, poll) = (environment.now(), format!("{}-poll", environment.settings.name));
    let ask = async |(id, _): (&ResourceId, _)| {
        if environment.invocations().start(&poll, &Look { look: id.clone() }).await.is_err()
            && let Err(error) = environment.wake(id).await
        {
            tracing::error!(resource = %id, %error, "the sweep could not attend to it");
        }
    };
    let watched = summaries.iter().filter(|(_, summary)| summary.wants_look && !summary.is_due(now));
    stream::iter(watched).map(ask).buffer_unordered(RESOURCES_AT_ONCE).count().await;
}

async fn wake_and_count(
    environment: &Environment,
    summaries: &BTreeMap<ResourceId, Summary>,
) -> Result<(), Failure> {
    let now = environment.now();
    // Timers and deadlines come before EC2, so that they hold while EC2 cannot be read.
    let due = summaries.iter().filter(|(_, summary)| summary.is_due(now)).map(|(id, _)| id);
    visit(environment, due, None).await;

    let with_volumes = summaries.values().any(|summary| summary.volume.is_some());
    let (install, troubled) =
        (environment.install().await?, environment.observer.troubled_instances().await?);
    let mut scan = match environment.observer.scan(&install, troubled.clone(), with_volumes).await {
        Ok(scan) => scan,
        // EC2 lists no instances while a zone is down, and that is when status checks fail.
        Err(error) => {
            let owners = stream::iter(&troubled).map(|id| tell_owner(environment, id.as_str(), None, now));
            owners.buffer_unordered(RESOURCES_AT_ONCE).count().await;
            return Err(error.into());
        }
    };
    _ = tokio::time::timeout(BALANCERS_WITHIN, add_targets(environment, summaries, &mut scan)).await;
    let drifted =
        summaries.iter().filter(|(id, summary)| !summary.is_due(now) && scan.has_drifted(id, summary));
    let unlisted = scan.owners().filter(|id| !summaries.contains_key(*id)).sorted();
    let unknown = visit(environment, drifted.map(|(id, _)| id).chain(unlisted), Some(&scan)).await;

    let with_strays = summaries.iter().filter_map(|(id, summary)| Some((id, summary.unaccounted?.get())));
    let (with_strays, strays): (Vec<_>, Vec<_>) = with_strays.unzip();
    let unaccounted = unknown.len() + scan.orphans.len() + strays.iter().sum::<usize>();
    if unaccounted > 0 {
        let (resources, instances) = (
            unknown.iter().chain(&with_strays).take(IDS_LOGGED).join(" "),
            scan.orphans.iter().take(IDS_LOGGED).join(" "),
        );
        tracing::warn!(
            unaccounted,
            resources,
            instances,
            "these carry the install's tags, are unknown to its table, and are left alone"
        );
    }
    let count =
        |wanted: &dyn Fn(&Summary) -> bool| summaries.values().filter(|summary| wanted(summary)).count();
    let counts = [
        (metrics::HEARTBEAT, 1),
        ("Resources", summaries.len()),
        ("Unsettled", count(&|summary| summary.unsettled_since.is_some())),
        (metrics::STUCK, count(&|summary| summary.is_stuck(now))),
        ("SpotInstances", scan.spot_instances),
        ("OnDemandInstances", scan.on_demand_instances),
        (metrics::UNACCOUNTED, unaccounted),
    ];
    metrics::emit(environment, counts);
    tracing::info!("{SWEEP_ENDED}");
    Ok(())
}

/// Returns the ids that have no record. One resource's failure is left to the next sweep.
async fn visit<'a>(
    environment: &Environment,
    ids: impl Iterator<Item = &'a ResourceId>,
    scan: Option<&AccountScan>,
) -> Vec<&'a ResourceId> {
    let visit = async |id| match environment
        .amend(id, None, |record| sweep::sweep(record, scan, environment.now()))
        .await
    {
        Ok(found) => found.is_none().then_some(id),
        Err(error) => {
            tracing::error!(resource = %id, %error, "the sweep could not attend to it");
            None
        }
    };
    let unknown: Vec<_> = stream::iter(ids).map(visit).buffer_unordered(RESOURCES_AT_ONCE).collect().await;
    unknown.into_iter().flatten().collect()
}

/// Balancers send no events. One that cannot be read makes its resource look drifted, and so wakes it.
async fn add_targets(
    environment: &Environment,
    summaries: &BTreeMap<ResourceId, Summary>,
    scan: &mut AccountScan,
) {
    let balanced = summaries.iter().filter(|(_, summary)| summary.balanced && summary.fingerprint.is_some());
    let look = async |(id, _)| {
        let record = environment.store.load(id).await.ok()??;
        let reads = Reads { balancers: record.ledger.balancers.clone(), ..Reads::default() };
        Some((Box::pin(environment.observer.observe_optional(&reads)).await.targets, record))
    };
    let mut looks = stream::iter(balanced).map(look).buffer_unordered(RESOURCES_AT_ONCE);
    while let Some(look) = looks.next().await {
        look.inspect(|(targets, record)| scan.add_targets(record, targets));
    }
}
