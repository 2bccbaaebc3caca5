//! `console`: operators' questions and actions. Like `provider`, it only validates, records and wakes.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use futures::future::try_join_all;
use itertools::Itertools;
use serde_json::{Value, json};
use spotkeeper_core::control::changes::{self, Requester};
use spotkeeper_core::control::console::{Page, Request, help};
use spotkeeper_core::control::{preview, view};
use spotkeeper_core::ids::{Kind, ResourceId};
use spotkeeper_core::record::{Goal, Record};
use spotkeeper_core::spec::Spec;
use spotkeeper_core::{Time, kinds, savings, to_json};

use crate::{Environment, Failure};

const SAVINGS_PERIOD: TimeDelta = TimeDelta::days(30);

pub async fn console(environment: &Environment, event: Value) -> Result<Value, Failure> {
    let action = match event.get("widgetContext") {
        Some(_) => spotkeeper_dashboard::action_of_button(&event).map_err(Failure::refused),
        None => return Box::pin(answer(environment, event)).await,
    };
    let reply = async { Box::pin(answer(environment, action?)).await }.await;
    let outcome = reply.as_ref().map(|it| it["Name"].as_str().unwrap_or_default());
    let context = crate::dashboard::context(environment, &event);
    Ok(spotkeeper_dashboard::outcome(&context, outcome.map_err(|failure| failure.message.as_str())).into())
}

async fn answer(environment: &Environment, event: Value) -> Result<Value, Failure> {
    let now = environment.now();
    match Request::parse(&event).map_err(Failure::refused)? {
        Request::Help(complaint) => Ok(help(complaint)),
        Request::List(page) => list(environment, page).await,
        Request::ListKept(page) => crate::kept::list(environment, page).await,
        Request::Describe { id } => {
            let mut record = find(environment, &id).await?;
            // A resource that is being watched while it changes must not use up CloudFormation's rate limit.
            if record.is_settled()
                && let Ok(notice_retention) = environment.retention(&record).await
            {
                notice_retention(&mut record);
            }
            describe(environment, &record).await
        }
        Request::History { id, page } => history(environment, &find(environment, &id).await?.id, page).await,
        Request::Apply { kind, name, properties } => apply(environment, kind, &name, &properties).await,
        Request::Delete { id, keep } => {
            let record = find(environment, &id).await?;
            let notice_retention = environment.retention(&record).await?;
            let delete = |record: &mut Record| {
                notice_retention(record);
                changes::check_stackless(record)
                    .map(|()| changes::delete(record, &Requester::operator(now), keep))
            };
            act(environment, &record, delete).await
        }
        Request::Command { id, command } => {
            act(environment, &find(environment, &id).await?, |record| changes::command(record, &command, now))
                .await
        }
        Request::Plan { id, properties } => {
            plan(environment, &find(environment, &id).await?, &properties).await
        }
        Request::Savings { id, from, to } => report_savings(environment, id, from, to).await,
    }
}

/// The resources that an id or a name could mean. Deleted ones count only when nothing else does.
async fn candidates(environment: &Environment, name: &str) -> Result<Vec<Record>, Failure> {
    let store = &environment.store;
    if let Some(id) = ResourceId::parse(name)
        && let Some(record) = store.load(&id).await?
    {
        return Ok(vec![record]);
    }
    let listed = store.summaries("").await?.into_iter().filter(|(_, summary)| summary.name == name);
    // The index lags, and these ids do not need it.
    let applied = Kind::ALL.map(|kind| ResourceId::named(kind, name));
    let ids: BTreeSet<_> = listed.map(|(id, _)| id).chain(applied).collect();
    let records = try_join_all(ids.iter().map(|id| store.load(id))).await?.into_iter().flatten();
    let (buried, live): (Vec<_>, Vec<_>) =
        records.partition(|record| matches!(record.goal, Goal::Removed { .. }));
    Ok(if live.is_empty() { buried } else { live })
}

async fn find(environment: &Environment, name: &str) -> Result<Record, Failure> {
    candidates(environment, name).await?.into_iter().exactly_one().map_err(|records| ambiguous(name, records))
}

fn ambiguous(name: &str, records: impl Iterator<Item = Record>) -> Failure {
    Failure::refused(match records.map(|record| record.id).join(", ") {
        ids if ids.is_empty() => format!("No resource has the id or name {name:?}. List shows them all."),
        ids => format!("Several resources are named {name:?}. Use one of the ids {ids}."),
    })
}

async fn describe(environment: &Environment, record: &Record) -> Result<Value, Failure> {
    let observed = environment.observer.observe_instances(&kinds::instance_reads(record)).await?;
    Ok(view::describe(record, &observed, environment.now()))
}

async fn act(
    environment: &Environment,
    record: &Record,
    change: impl Fn(&mut Record) -> Result<(), String>,
) -> Result<Value, Failure> {
    let amended = environment.store.amend(&record.id, Some(record), environment.now(), change).await?;
    let amended = amended.ok_or_else(|| Failure::refused("The resource is gone."))?;
    amended.result.map_err(Failure::refused)?;
    // The action is stored and will happen. An error now would invite the operator to ask for it twice.
    if let Err(error) = environment.follow_up(&amended.record, &amended.notes).await {
        tracing::warn!(resource = %record.id, %error, "left for the sweep to start");
    }
    let described = describe(environment, &amended.record).await;
    Ok(described.unwrap_or_else(|_| view::describe(&amended.record, &Default::default(), environment.now())))
}

async fn apply(
    environment: &Environment,
    kind: Kind,
    name: &str,
    properties: &Value,
) -> Result<Value, Failure> {
    let now = environment.now();
    let mut namesakes = candidates(environment, name).await?;
    namesakes.retain(|record| !matches!(record.goal, Goal::Removed { .. }));
    if namesakes.len() > 1 {
        return Err(ambiguous(name, namesakes.into_iter()));
    }
    let record = match namesakes.pop() {
        Some(record) => record,
        None => {
            let blank =
                Record::new(ResourceId::named(kind, name), kind, environment.install().await?, None, now);
            Record { name: name.into(), ..blank }
        }
    };
    let notice_retention = environment.retention(&record).await?;
    let apply = |record: &mut Record| {
        notice_retention(record);
        changes::check_applicable(record, kind).and_then(|()| changes::apply(record, properties, now))
    };
    act(environment, &record, apply).await
}

async fn plan(environment: &Environment, record: &Record, properties: &Value) -> Result<Value, Failure> {
    let Some(revision) = &record.revision else {
        return Err(Failure::refused(format!("{} is {}.", record.name, record.status.state)));
    };
    let (proposed, _) = changes::read_update(record, properties).map_err(Failure::refused)?;
    // The console reads no images, so the types can be told only for the pinned image and subnets.
    let subnets = |spec: &Spec| spec.service().map(|service| service.subnet_ids.clone());
    let is_as_pinned = !record.needs_image(&proposed) && subnets(&proposed) == subnets(&revision.spec);
    let pinned = (&revision.pins.image, if is_as_pinned { revision.pins.subnets.as_slice() } else { &[] });
    let chosen =
        Box::pin(environment.observer.choose_types(record, &proposed, pinned, None, environment.now()))
            .await?;
    Ok(preview::effect_of(record, revision, &proposed, chosen.as_ref()))
}

fn position<T>(page: &Page, read: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Failure> {
    let wrong =
        || Failure::refused("NextToken: is not one that this action gave; leave it out to start over");
    page.token.as_deref().map(|token| read(token).ok_or_else(wrong)).transpose()
}

/// Cuts off the one item that was read beyond the page, and returns the page's last if there was one.
fn last_before_more<'a, T>(items: &'a mut Vec<T>, page: &Page) -> Option<&'a T> {
    let has_more = items.len() > page.limit;
    items.truncate(page.limit);
    items.last().filter(|_| has_more)
}

async fn list(environment: &Environment, page: Page) -> Result<Value, Failure> {
    let after = position(&page, ResourceId::parse)?;
    let mut found = environment.store.summaries_after("", after.as_ref(), Some(page.limit + 1)).await?;
    let token = last_before_more(&mut found, &page).map(|(id, _)| id.clone());
    let resources = found.iter().filter_map(|(id, summary)| view::list_row(id, summary)).collect_vec();
    Ok(to_json(&json!({"Resources": resources, "NextToken": token})))
}

async fn history(environment: &Environment, id: &ResourceId, page: Page) -> Result<Value, Failure> {
    let before = position(&page, |token| {
        let (version, place) = token.split_once('-')?;
        version.parse().ok().zip(place.parse().ok())
    })?;
    let mut found = environment.store.history(id, before, page.limit + 1).await?;
    let token = last_before_more(&mut found, &page).map(|((version, place), _)| format!("{version}-{place}"));
    let entries = found.into_iter().map(|(_, note)| note).collect_vec();
    Ok(to_json(&json!({"Id": id, "Entries": entries, "NextToken": token})))
}

async fn report_savings(
    environment: &Environment,
    name: Option<String>,
    from: Option<Time>,
    to: Option<Time>,
) -> Result<Value, Failure> {
    let to = to.unwrap_or(environment.now()).min(environment.now());
    let from = from.unwrap_or(to - SAVINGS_PERIOD);
    if from >= to {
        return Err(Failure::refused("From: must be before To, and in the past"));
    }
    // Lifetimes are kept longer than deleted records, so an id needs no record.
    let id = match name {
        Some(name) if ResourceId::parse(&name).is_none() => {
            Some(find(environment, &name).await?.id.to_string())
        }
        id => id,
    };
    let lifetimes = environment.markets().lifetimes(id.as_deref()).await?;
    Ok(json!(savings::report(&lifetimes, from, to)))
}
