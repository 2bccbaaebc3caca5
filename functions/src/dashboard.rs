//! `dashboard`: the widgets of the CloudWatch dashboard. Its role can only read.

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde_json::{Value, json};
use spotkeeper_core::control::view;
use spotkeeper_core::ids::ResourceId;
use spotkeeper_core::kinds;
use spotkeeper_core::record::Record;
use spotkeeper_dashboard::{
    Context, DOCUMENTATION, Endpoints, Listing, Request, Resource, Row, Selection, View,
};

use crate::{Environment, Failure};

/// The record of a large group is megabytes.
const RECORDS_AT_ONCE: usize = 5;
/// More than are listed, so that earlier downtimes find their reasons.
const NOTES_READ: usize = 500;

pub async fn dashboard(environment: &Environment, event: Value) -> Result<Value, Failure> {
    let context = context(environment, &event);
    let html = match Request::parse(&event).map_err(Failure::refused)? {
        Request::Documentation => DOCUMENTATION.into(),
        Request::Attributes(id) => return attributes(environment, &id).await,
        Request::View(View::Resources(selection)) => list(environment, &context, selection).await?,
        Request::View(View::Resource { id, page }) => resource(environment, &context, &id, page).await?,
        Request::View(View::Savings) => {
            spotkeeper_dashboard::savings(&context, &environment.markets().lifetimes(None).await?)
        }
    };
    Ok(html.into())
}

pub(crate) fn context(environment: &Environment, event: &Value) -> Context {
    let [dashboard, console] = ["dashboard", "console"].map(|it| environment.settings.function_arn(it));
    Context::new(event, Endpoints { dashboard, console }, environment.now())
}

async fn load(environment: &Environment, id: &ResourceId) -> Result<Option<Record>, Failure> {
    let Some(id) = ResourceId::parse(id.as_str()) else { return Ok(None) };
    Ok(environment.store.load(&id).await?)
}

/// A resource that is gone has none, and that is no error: Terraform reads them before a destroy too.
async fn attributes(environment: &Environment, id: &ResourceId) -> Result<Value, Failure> {
    let Some(record) = load(environment, id).await? else { return Ok(json!({})) };
    let observed = environment.observer.observe_instances(&kinds::instance_reads(&record)).await?;
    Ok(json!(view::attributes(&record, &observed, environment.now())))
}

async fn list(environment: &Environment, context: &Context, selection: Selection) -> Result<String, Failure> {
    let listing = Listing::new(context, environment.store.summaries("").await?, selection);
    let row = |id: ResourceId| async move { load(environment, &id).await.map(|it| Row::of(&it?)) };
    let rows: Vec<_> =
        stream::iter(listing.ids().to_vec()).map(row).buffered(RECORDS_AT_ONCE).try_collect().await?;
    Ok(listing.render(context, &rows.into_iter().flatten().collect_vec()))
}

async fn resource(
    environment: &Environment,
    context: &Context,
    id: &ResourceId,
    page: usize,
) -> Result<String, Failure> {
    let Some(record) = load(environment, id).await? else {
        return Ok(spotkeeper_dashboard::missing(context));
    };
    let reads = kinds::instance_reads(&record);
    let (observed, lifetimes, history) = futures::join!(
        environment.observer.observe_instances(&reads),
        environment.markets().lifetimes(Some(id.as_str())),
        environment.store.history(id, None, NOTES_READ),
    );
    // The page matters most while EC2 is in trouble. Its instances then show as `unknown`.
    let described = view::describe(&record, &observed.unwrap_or_default(), environment.now());
    let history = history?.into_iter().map(|(_, note)| note).collect_vec();
    Ok(Resource { record: &record, described: &described, lifetimes: &lifetimes?, history: &history }
        .render(context, page))
}
