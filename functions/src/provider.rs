//! `provider`: takes CloudFormation's requests. It validates, records and wakes, and the record answers.

use std::collections::BTreeSet;
use std::time::Duration;

use aws_lambda_events::cloudformation::CloudFormationCustomResourceRequest as Event;
use futures::future::try_join_all;
use itertools::Itertools;
use serde_json::Value;
use spotkeeper_aws::Replies;
use spotkeeper_core::creates::Creates;
use spotkeeper_core::ids::ResourceId;
use spotkeeper_core::record::{Caller, Reply, ResponseUrl, Verb};
use spotkeeper_core::spec::Kind;
use spotkeeper_core::stack_request::{Sequel, StackRequest};
use spotkeeper_core::{Time, seconds};

use crate::failure::{self, caught};
use crate::{Environment, Failure};

/// Together they leave time to answer within the function's timeout of 30 seconds.
const TAKE_WITHIN: Duration = Duration::from_secs(13);
const LOOK_WITHIN: Duration = Duration::from_secs(4);

pub async fn provider(environment: &Environment, event: Value) -> Result<Value, Failure> {
    let request = read(failure::parse(event)?, environment.now())?;
    if !environment.replies.accepts(&request.caller.url) {
        return Err(Failure::refused("The ResponseURL is not CloudFormation's, so nothing was done."));
    }
    let answer = match within(TAKE_WITHIN, take(environment, &request)).await {
        Ok(answer) => answer,
        Err(failure) if failure.is_transient() && request.can_wait_for_retry() => return Err(failure),
        Err(failure) => give_up(environment, &request, &failure).await,
    };
    if let Some(answer) = answer {
        environment.replies.send(&answer).await?;
    }
    Ok(Value::Null)
}

fn read(event: Event, now: Time) -> Result<StackRequest, Failure> {
    // The three kinds of request have these fields in common, and no common type.
    macro_rules! request {
        ($verb:expr, $event:expr, $physical_id:expr) => {{
            let url = ResponseUrl($event.response_url);
            StackRequest {
                verb: $verb,
                resource_type: $event.resource_type,
                properties: $event.resource_properties,
                age: Replies::signed_at(&url).map_or(seconds(0), |signed| (now - signed).max(seconds(0))),
                now,
                caller: Caller {
                    url,
                    physical_id: $physical_id,
                    stack_id: $event.stack_id,
                    logical_id: $event.logical_resource_id,
                    request_id: $event.request_id,
                },
            }
        }};
    }
    Ok(match event {
        Event::Create(event) => {
            let mut request = request!(Verb::Create, event, "none".into());
            request.new_id().inspect(|id| request.caller.physical_id = id.to_string());
            request
        }
        Event::Update(event) => request!(Verb::Update, event, event.physical_resource_id),
        Event::Delete(event) => request!(Verb::Delete, event, event.physical_resource_id),
        _ => return Err(Failure::refused("The RequestType is unknown.")),
    })
}

/// Returns the answer, unless a record has taken on the duty of giving it.
#[tracing::instrument(skip_all, fields(resource = request.caller.physical_id, verb = %request.verb))]
async fn take(environment: &Environment, request: &StackRequest) -> Result<Option<Reply>, Failure> {
    let Some(id) = subject(environment, request).await? else { return Ok(Some(request.answer_unknown())) };
    if request.verb == Verb::Update && id.kind() == Some(Kind::SpotRequest) {
        // A duplicate of a replacement is the new resource's business, whatever has become of the old.
        if let Some(successor) = request.new_id()
            && environment.amend(&successor, None, |_| ()).await?.is_some()
        {
            return Ok(None);
        }
        let old = environment.store.load(&id).await?;
        if let Some(successor) = old.as_ref().and_then(|old| request.cancelled_replacement(old)) {
            environment.amend(successor, None, |record| record.forsake(request.now)).await?;
        }
    }
    // A Delete that overtakes its Create leaves a tombstone to stop it.
    let blank = match request.verb {
        Verb::Create if !is_still_wanted(environment, request, &id).await? => None,
        Verb::Create | Verb::Delete => request.blank(&id, environment.install().await?),
        Verb::Update => None,
    };
    let Some(amended) = environment.amend(&id, blank.as_ref(), |record| request.apply_to(record)).await?
    else {
        return Ok(Some(request.answer_unknown()));
    };
    match amended.result {
        Sequel::Nothing => Ok(None),
        Sequel::Answer(answer) => Ok(Some(answer)),
        Sequel::Replace(spec) => {
            let successor = request.new_id().and_then(|id| request.blank(&id, amended.record.install));
            let Some(successor) = successor else { return Ok(Some(request.answer_unknown())) };
            environment
                .amend(&successor.id, Some(&successor), |record| record.propose(&spec, &request.asking()))
                .await?;
            Ok(None)
        }
    }
}

async fn subject(environment: &Environment, request: &StackRequest) -> Result<Option<ResourceId>, Failure> {
    match ResourceId::parse(&request.caller.physical_id) {
        None if request.verb == Verb::Delete => cancelled_create(environment, request).await,
        id => Ok(id),
    }
}

async fn is_still_wanted(
    environment: &Environment,
    request: &StackRequest,
    id: &ResourceId,
) -> Result<bool, Failure> {
    let Some(slot) = request.slot() else { return Ok(false) };
    Ok(environment
        .store
        .amend_creates(&slot, request.now, |creates| creates.admit(id, request.sent_at()))
        .await?)
}

/// A stack that stopped waiting for a Create deletes it under an id of its own making.
async fn cancelled_create(
    environment: &Environment,
    request: &StackRequest,
) -> Result<Option<ResourceId>, Failure> {
    let Some(slot) = request.slot() else { return Ok(None) };
    let store = &environment.store;
    let cancel = |creates: &mut Creates| {
        creates.cancel_until(request.sent_at());
        creates.clone()
    };
    let creates = store.amend_creates(&slot, request.now, cancel).await?;
    let indexed = store.summaries(&slot).await?.into_iter().map(|(id, _)| id);
    let mut records = Vec::new();
    for id in indexed.chain(creates.last_sent_by(request.sent_at()).cloned()).collect::<BTreeSet<_>>() {
        records.extend(store.load(&id).await?);
    }
    Ok(request.cancelled_create(&creates, &records))
}

/// Fails the request, unless it was recorded after all and so will get its verdict from there.
async fn give_up(environment: &Environment, request: &StackRequest, failure: &Failure) -> Option<Reply> {
    tracing::error!(resource = request.caller.physical_id, error = %failure, "the request cannot be taken");
    let look = async {
        let ids = [subject(environment, request).await?, request.new_id()];
        Ok(try_join_all(ids.iter().flatten().dedup().map(|id| environment.store.load(id))).await?)
    };
    let records = within(LOOK_WITHIN, look).await.unwrap_or_default();
    let is_recorded = records.iter().flatten().any(|record| record.knows(&request.caller.request_id));
    (!is_recorded).then(|| request.failure(&format!("spotkeeper could not record the request: {failure}")))
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let late = |_| spotkeeper_aws::Error::Unknown(format!("AWS did not answer within {limit:?}"));
    tokio::time::timeout(limit, caught(work)).await.map_err(late)?
}
