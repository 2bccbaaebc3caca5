//! A look: `poll` reads a group's metrics and its cluster, and starts an execution only if there is work.

use serde::{Deserialize, Serialize};
use spotkeeper_core::control::look;
use spotkeeper_core::ids::ResourceId;
use spotkeeper_core::kinds::{self, Reader};
use spotkeeper_core::observed::{Observed, ReadLimits, Readings, Unread};
use spotkeeper_core::record::Record;

use crate::{Environment, Failure, cluster};

/// The event with which the sweep asks for one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Look {
    pub look: ResourceId,
}

#[tracing::instrument(skip_all, fields(resource = %id))]
pub(crate) async fn look(environment: &Environment, id: &ResourceId) -> Result<(), Failure> {
    let Some(record) = environment.store.load(id).await?.filter(look::is_wanted) else { return Ok(()) };
    let limits = ReadLimits::default();
    let ((cluster, _), (metrics, _)) = futures::join!(
        Box::pin(cluster::observe(environment, &record, &limits)),
        Box::pin(metrics(environment, &record, Reader::Look, &limits))
    );
    if look::finds_work(record, &Observed { cluster, metrics, ..Observed::default() }, environment.now()) {
        environment.amend(id, None, |record| look::wake(record, environment.now())).await?;
    }
    Ok(())
}

/// Reads the metrics that are due. Says why if any could not be.
pub(crate) async fn metrics(
    environment: &Environment,
    record: &Record,
    reader: Reader,
    limits: &ReadLimits,
) -> (Option<Readings>, Option<Unread>) {
    let now = environment.now();
    let Some(metrics) = kinds::metric_reads(record, reader, now) else { return (None, None) };
    let (readings, unread) = environment.observer.metrics(&metrics, limits, now).await;
    (Some(readings), unread)
}
