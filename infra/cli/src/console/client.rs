//! Calls the console function, and follows the work that a call starts.
//!
//! Replies stay JSON, so this command still shows what a newer control plane tells it.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::show::{self, items, text};
use crate::account::{Installation, SdkResult};
use crate::terminal::Progress;

const RESOURCES_AT_ONCE: usize = 8;
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How many entries of history one look at a resource reads.
const RECENT_ENTRIES: usize = 100;

pub struct Console {
    lambda: aws_sdk_lambda::Client,
    function: String,
    not_deployed: String,
}

/// The entries of a resource's history that need no reporting.
#[derive(Default)]
pub struct Seen(HashSet<Value>);

/// The console function could not reach AWS this time.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Outage(String);

fn is_missing(code: &str, _message: &str) -> bool {
    code == "ResourceNotFoundException"
}

impl Console {
    pub fn new(installation: &Installation) -> Self {
        Self::of_function(installation, "console")
    }

    /// The dashboard function is called in the same way.
    pub fn of_function(Installation { name, region, config }: &Installation, function: &str) -> Self {
        Self {
            lambda: aws_sdk_lambda::Client::new(config),
            function: format!("{name}-{function}"),
            not_deployed: format!(
                "{name} is not deployed in {region}: check --name and --region, or run `spotkeeper deploy`"
            ),
        }
    }

    pub async fn exists(&self) -> Result<bool> {
        let request = self.lambda.get_function_configuration().function_name(&self.function);
        Ok(request.send().await.unless_missing(is_missing, "look for the console function")?.is_some())
    }

    /// Sends one action. Fields that are null are left out.
    pub async fn call(&self, mut action: Value) -> Result<Value> {
        if let Some(fields) = action.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let request =
            self.lambda.invoke().function_name(&self.function).payload(serde_json::to_vec(&action)?.into());
        let reply = request.send().await.unless_missing(is_missing, &format!("invoke {}", self.function))?;
        let reply = reply.with_context(|| self.not_deployed.clone())?;
        let body: Value = serde_json::from_slice(reply.payload().map(AsRef::as_ref).unwrap_or_default())
            .with_context(|| format!("{} did not answer in JSON", self.function))?;
        match (reply.function_error, show::mistakes(&body["errorMessage"])) {
            (None, _) => Ok(body),
            (Some(_), message) if body["errorType"] == "Transient" => bail!(Outage(message)),
            (Some(_), message) => bail!(message),
        }
    }

    /// Follows `NextToken` until `field` has given `limit` items or there are no more.
    async fn collect(&self, mut action: Value, field: &str, limit: usize) -> Result<Value> {
        let mut collected = Vec::new();
        loop {
            let mut page = self.call(action.clone()).await?;
            collected.extend_from_slice(items(&page[field]));
            let fields = page.as_object_mut().context("the reply is not an object")?;
            match fields.remove("NextToken") {
                Some(token) if token.is_string() && collected.len() < limit => action["NextToken"] = token,
                _ => {
                    collected.truncate(limit);
                    fields.insert(field.to_owned(), collected.into());
                    return Ok(page);
                }
            }
        }
    }

    pub async fn list(&self) -> Result<Value> {
        self.collect(json!({"Action": "List"}), "Resources", usize::MAX).await
    }

    pub async fn kept(&self) -> Result<Value> {
        self.collect(json!({"Action": "ListKept", "Limit": 1000}), "Kept", usize::MAX).await
    }

    pub async fn history(&self, id: &str, limit: usize) -> Result<Value> {
        self.collect(json!({"Action": "History", "Id": id}), "Entries", limit).await
    }

    pub async fn describe(&self, id: &str) -> Result<Value> {
        self.call(json!({"Action": "Describe", "Id": id})).await
    }

    pub async fn describe_all(&self) -> Result<Vec<Value>> {
        let list = self.list().await?;
        let ids: Vec<_> = items(&list["Resources"]).iter().map(|it| text(&it["Id"])).collect();
        let described = stream::iter(ids).map(|id| async move { self.describe(&id).await });
        described.buffered(RESOURCES_AT_ONCE).try_collect().await
    }

    /// The history so far. A resource that is about to be created has none.
    pub async fn seen_so_far(&self, id: &str) -> Seen {
        let history = self.history(id, RECENT_ENTRIES).await.unwrap_or_default();
        Seen(items(&history["Entries"]).iter().cloned().collect())
    }

    /// Reports new history until the resource's description meets `goal`, and gives that description.
    pub async fn follow(
        &self,
        id: &str,
        seen: &mut Seen,
        progress: &Progress,
        goal: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        loop {
            // In this order, so that the history is no older than the description that ends the wait.
            let look =
                async { anyhow::Ok((self.describe(id).await?, self.history(id, RECENT_ENTRIES).await?)) };
            let (resource, history) = match look.await {
                Err(error) if error.is::<Outage>() => {
                    progress.activity(&error.to_string());
                    tokio::time::sleep(POLL_INTERVAL).await;
                    continue;
                }
                looked => looked?,
            };
            for entry in
                items(&history["Entries"]).iter().rev().filter(|entry| seen.0.insert((*entry).clone()))
            {
                progress.line(&show::progress_line(entry));
            }
            if goal(&resource) {
                return Ok(resource);
            }
            progress.activity(&format!("{}: {}", text(&resource["State"]), text(&resource["Reason"])));
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
