//! `poll`: one pass. It observes, plans, stores the plan and names the next state. It cannot change EC2.

use futures::future::try_join_all;
use futures::try_join;
use serde::Deserialize;
use serde_json::Value;
use spotkeeper_aws::unread;
use spotkeeper_core::commitments::Claim;
use spotkeeper_core::control::{reconcile, resend};
use spotkeeper_core::ids::ResourceId;
use spotkeeper_core::observed::{Inbox, Observed, ReadLimits, Reads, Unread};
use spotkeeper_core::pass::SharedFacts;
use spotkeeper_core::placement::Market;
use spotkeeper_core::record::{Next, Record, Source};
use spotkeeper_core::{admit, kinds};
use tokio::time::Instant;

use crate::look::{self, Look};
use crate::payload::{Caught, Payload};
use crate::{Environment, Failure, cluster, failure};

/// A pass and its step add about twelve events to an execution's history, which ends at 25,000.
const PASSES_PER_EXECUTION: u32 = 500;

pub async fn poll(environment: &Environment, event: Value) -> Result<Value, Failure> {
    if let Ok(Look { look: id }) = Look::deserialize(&event) {
        // An error would only have Lambda repeat it, and the next sweep asks again sooner.
        if let Err(error) = Box::pin(look::look(environment, &id)).await {
            tracing::warn!(resource = %id, %error, "the look failed");
        }
        return Ok(Value::Null);
    }
    let mut payload: Payload = failure::parse(event)?;
    let next = match payload.failure.take() {
        Some(caught) => abandon(environment, &payload, &caught).await?,
        None => pass(environment, &payload).await?,
    };
    payload.passes += 1;
    Ok(payload.then(next))
}

async fn abandon(environment: &Environment, payload: &Payload, caught: &Caught) -> Result<Next, Failure> {
    let error = caught.describe().unwrap_or_default();
    let abandon =
        |record: &mut Record| record.abandon(&payload.execution, &error, caught.fault(), environment.now());
    environment.amend(&payload.id, None, abandon).await?;
    Ok(Next::Done)
}

#[tracing::instrument(skip_all, fields(resource = %payload.id))]
async fn pass(environment: &Environment, payload: &Payload) -> Result<Next, Failure> {
    let (store, execution) = (&environment.store, payload.execution.as_str());
    let Some(mut record) = store.load(&payload.id).await? else { return Ok(Next::Done) };
    if !record.is_driven_by(execution) {
        // This may be the retry of a pass that stored its last version and then crashed.
        environment.follow_up(&record, &[]).await?;
        return Ok(Next::Done);
    }
    let (watched, before) = (record.watched_ids(), record.status.clone());
    let (now, mut inbox) = (environment.now(), Inbox::default());
    let next = if payload.passes >= PASSES_PER_EXECUTION {
        record.start_execution(now);
        Next::Done
    } else if let Err(lease_end) = record.release_work(now) {
        record.wait_for_lease(execution, lease_end, now)
    } else {
        match Box::pin(admit_and_observe(environment, &mut record)).await {
            Ok(observed) => {
                let (next, shared) = reconcile::plan(&mut record, &observed, execution, environment.now());
                Box::pin(share(environment, &record.id, shared)).await?;
                inbox = observed.inbox;
                next
            }
            Err(failure) if failure.is_transient() => {
                resend::resend_launches(&mut record, execution, environment.now()).ok_or(failure)?
            }
            Err(failure) => return Err(failure),
        }
    };
    let watching = record.watched_ids();
    store.watch(&record.id, watching.difference(&watched)).await?;
    let Some(notes) = store.save(&mut record, now).await? else { return Ok(Next::Poll) };

    // The plan stands, and failing now would only delay it. The sweep makes up for what is missed here.
    let has_news = (&record.status.host, record.status.state) != (&before.host, before.state);
    let followers = inbox.followers.iter().filter(|_| has_news);
    let (followed_up, woken, unwatched) = futures::join!(
        environment.follow_up(&record, &notes),
        try_join_all(followers.map(|follower| environment.wake(&follower.attachment))),
        Box::pin(store.unwatch(watched.difference(&watching))),
    );
    if let Err(error) = followed_up.and(woken).and(unwatched.map_err(Failure::from)) {
        tracing::warn!(%error, "the pass is stored, and its follow-up failed");
    }
    Ok(next)
}

/// Admits a proposal, and observes. A proposal that cannot be checked does not keep the resource from being looked after.
async fn admit_and_observe(environment: &Environment, record: &mut Record) -> Result<Observed, Failure> {
    let inbox = environment.store.inbox(&record.id).await?;
    let (limits, began) = (ReadLimits::of(record, &inbox, environment.now()), Instant::now());
    let unread = if record.proposal.is_some() && limits.skipped.contains(&Source::Proposal) {
        Some(Unread::Skipped)
    } else {
        match Box::pin(admit(environment, record, &inbox)).await {
            Err(failure) if failure.is_transient() && record.revision.is_some() => {
                Some(unread(failure, began))
            }
            admitted => admitted.map(|()| None)?,
        }
    };
    let mut observed = Box::pin(observe(environment, record, limits)).await?;
    observed.unread.extend(unread.map(|unread| (Source::Proposal, unread)));
    Ok(Observed { inbox, ..observed })
}

async fn admit(environment: &Environment, record: &mut Record, inbox: &Inbox) -> Result<(), Failure> {
    let Some(proposal) = &record.proposal else { return Ok(()) };
    let mut lookup = environment.observer.lookup(record, &proposal.spec, environment.now()).await?;
    let target = kinds::proposal_reads(record, &proposal.spec, None).target;
    lookup.named.target = load_target(environment, target.as_ref()).await?;
    if let Some(target) = &lookup.named.target {
        let of_target = Box::pin(environment.observer.observe_all(&kinds::instance_reads(target))).await?;
        lookup.named.instances.extend(of_target.instances);
    }
    lookup.named.inbox = inbox.clone();
    let query = admit::access_query(record, &proposal.spec, &lookup);
    let (needed, errors) = Box::pin(environment.observer.access_needed(&query)).await;
    for error in errors {
        if error.is_transient() && admit::awaits_access(&lookup) {
            return Err(error.into());
        }
        tracing::warn!(%error, "a role or a key is left unchecked");
    }
    (lookup.needed, lookup.granted) = (needed, environment.settings.granted.clone());
    admit::admit(record, &lookup, environment.now());
    Ok(())
}

async fn observe(
    environment: &Environment,
    record: &Record,
    limits: ReadLimits,
) -> Result<Observed, Failure> {
    let mut reads = Reads { limits, ..kinds::reads(record) };
    let target = load_target(environment, reads.target.as_ref()).await?;
    reads.instances.ids.extend(target.iter().filter_map(|target| target.status.host.clone()));
    let cluster = async { Ok(cluster::observe(environment, record, &reads.limits).await) };
    let aws = async { Ok(environment.observer.observe(&reads).await?) };
    let metrics = async { Ok(look::metrics(environment, record, kinds::Reader::Pass, &reads.limits).await) };
    let ((market, claim), mut observed, (cluster, unread), (metrics, unread_metric)) = try_join!(
        Box::pin(market(environment, record)),
        Box::pin(aws),
        Box::pin(cluster),
        Box::pin(metrics)
    )?;
    observed.unread.extend(unread.map(|unread| (Source::Cluster, unread)));
    observed.unread.extend(unread_metric.map(|unread| (Source::Metrics, unread)));
    Ok(Observed { target, market, claim, cluster, metrics, ..observed })
}

async fn load_target(
    environment: &Environment,
    target: Option<&ResourceId>,
) -> Result<Option<Record>, Failure> {
    let Some(target) = target else { return Ok(None) };
    Ok(environment.store.load(target).await?)
}

async fn market(environment: &Environment, record: &Record) -> Result<(Market, Option<Claim>), Failure> {
    let Some(revision) = &record.revision else { return Ok(Default::default()) };
    let (markets, now) = (environment.markets(), environment.now());
    let pools = revision.pools(revision.instance_types());
    let market = markets.load(&pools, revision.product().platform(), now).await?;
    if let Some(want) = kinds::commitment_wanted(record, &market, now) {
        let claim = markets.claim(&want, &market, now).await?;
        return Ok((market, Some(claim)));
    }
    let before = record.previous.as_ref().and_then(|previous| previous.spec.strategy());
    if before.is_some_and(|strategy| strategy.utilize_reserved_instances || strategy.utilize_commitments) {
        markets.release(record.id.as_str(), now).await?;
    }
    Ok((market, None))
}

/// Runs before the record is saved. If the save fails, the next pass stores the same facts again.
async fn share(environment: &Environment, id: &ResourceId, shared: SharedFacts) -> Result<(), Failure> {
    let markets = environment.markets();
    try_join!(markets.record(&shared.sightings), markets.record_lifetimes(&shared.lifetimes))?;
    for (target, follower) in shared.following {
        let asks_for_a_move = follower.as_ref().is_some_and(|follower| follower.wants_off.is_some());
        environment.store.follow(id, &target, follower).await?;
        if asks_for_a_move {
            environment.wake(&target).await?;
        }
    }
    Ok(())
}
