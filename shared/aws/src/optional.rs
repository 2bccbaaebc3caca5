//! Reads what a pass can do without. A failure is reported in place of the answer, and fails nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::join_all;
use itertools::Itertools;
use spotkeeper_core::Time;
use spotkeeper_core::cloud::{Instance, Metric, TargetState};
use spotkeeper_core::guest::MountReport;
use spotkeeper_core::ids::InstanceId;
use spotkeeper_core::observed::{Observed, ReadLimits, Readings, Reads, Unread};
use spotkeeper_core::record::Source;
use tokio::time::Instant;

use crate::errors::within;
use crate::{Error, Observer};

/// A failure that takes longer is not worth waiting for at every pass of a recovery.
const SLOW: Duration = Duration::from_secs(1);
const IDS_PER_CALL: usize = 500;

/// Why something could not be read, given when the read began.
pub fn unread(cause: impl ToString, began: Instant) -> Unread {
    if began.elapsed() > SLOW { Unread::Slow(cause.to_string()) } else { Unread::Failed(cause.to_string()) }
}

/// Looks each key up at the same time. Returns what was found, and why the rest is unread.
async fn each<'a, Key: 'a, Found>(
    (source, limits): (Source, &ReadLimits),
    keys: impl IntoIterator<Item = &'a Key>,
    look_up: impl AsyncFn(&'a Key) -> Result<Option<Found>, Error>,
) -> (Vec<(&'a Key, Found)>, Option<(Source, Unread)>) {
    let (mut keys, look_up, began) = (keys.into_iter(), &look_up, Instant::now());
    if limits.skipped.contains(&source) {
        return (Vec::new(), keys.next().map(|_| (source, Unread::Skipped)));
    }
    let looks = keys.map(async |key| Ok(within(limits.limit, look_up(key)).await?.map(|found| (key, found))));
    let (found, errors): (Vec<_>, Vec<Error>) = join_all(looks).await.into_iter().partition_result();
    (found.into_iter().flatten().collect(), errors.first().map(|error| (source, unread(error, began))))
}

impl Observer {
    /// Balancers, DNS records, SSM and consoles.
    pub async fn observe_optional(&self, reads: &Reads) -> Observed {
        let (aws, limits) = (&self.impatient, &reads.limits);
        let has_ended = async |(id, command): &(InstanceId, String)| aws.command_end(id, command).await;
        let report = async |id| Ok(Some(MountReport::latest_in(&aws.console_output(id).await?)));
        let (balancers, records, scripts, consoles, images) = futures::join!(
            each((Source::Balancers, limits), &reads.balancers, async |balancer| aws.targets(balancer).await),
            each((Source::Route53, limits), &reads.dns, async |name| aws.record_set(name).await),
            each((Source::Ssm, limits), &reads.scripts, has_ended),
            Box::pin(each((Source::Console, limits), &reads.consoles, report)),
            each((Source::Ssm, limits), &reads.probe_image, async |architecture| aws
                .public_image(architecture)
                .await),
        );
        let mut seen = Observed {
            dns: records.0.into_iter().map(|(name, set)| (name.clone(), set)).collect(),
            ended_commands: scripts.0.into_iter().map(|((id, _), end)| (id.clone(), end)).collect(),
            mount_reports: consoles.0.into_iter().map(|(id, report)| (id.clone(), report)).collect(),
            probe_image: images.0.into_iter().next().map(|(_, image)| image.facts),
            unread: [balancers.1, records.1, scripts.1, consoles.1, images.1].into_iter().flatten().collect(),
            ..Observed::default()
        };
        for (balancer, registrations) in balancers.0 {
            let states = seen.targets.entry(balancer.clone()).or_default();
            for (id, port, state) in registrations {
                states.entry(id.clone()).and_modify(|worst| *worst = state.min(*worst)).or_insert(state);
                if let Some(port) = port.filter(|_| state != TargetState::Draining) {
                    seen.target_ports.entry((balancer.clone(), id)).or_default().insert(port);
                }
            }
        }
        seen
    }

    pub async fn metrics(
        &self,
        metrics: &BTreeSet<Metric>,
        limits: &ReadLimits,
        now: Time,
    ) -> (Readings, Option<Unread>) {
        let points = async |metric| self.impatient.points(metric, now).await.map(Some);
        let (found, unread) = each((Source::Metrics, limits), metrics, points).await;
        (
            found.into_iter().map(|(metric, points)| (metric.clone(), points)).collect(),
            unread.map(|(_, unread)| unread),
        )
    }

    /// The instances of each zone that answers. One whose zone is not known is asked after alone.
    pub(crate) async fn instances_by_zone(
        &self,
        reads: &Reads,
        ids: &BTreeSet<InstanceId>,
    ) -> BTreeMap<InstanceId, Instance> {
        let mut zones = BTreeMap::<&str, Vec<_>>::new();
        ids.iter().for_each(|id| {
            zones.entry(reads.zones.get(id).map_or(id.as_str(), String::as_str)).or_default().push(id)
        });
        let batches = zones.values().flat_map(|ids| ids.chunks(IDS_PER_CALL));
        let reads =
            batches.map(|ids| within(reads.limits.limit, self.impatient.instances_named(ids.to_vec())));
        join_all(reads)
            .await
            .into_iter()
            .flatten()
            .flatten()
            .map(|instance| (instance.id.clone(), instance))
            .collect()
    }
}
