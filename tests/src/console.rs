//! An operator at the console function.

use serde_json::{Value, json};
use spotkeeper_functions::Function;
use tokio::time::sleep;

use crate::World;
use crate::clock::seconds;

impl World {
    /// Sends an event that must be accepted.
    pub async fn console(&self, event: Value) -> Value {
        self.try_console(event.clone())
            .await
            .unwrap_or_else(|message| panic!("{event} was refused: {message}"))
    }

    /// Gives the reply or the message of the refusal. After an injected fault it tries again, as a person would.
    pub async fn try_console(&self, event: Value) -> Result<Value, String> {
        let first_call = self.cloud.log.read().calls.len();
        let mut outcome = self.cloud.start_function(Function::Console, event.clone()).await;
        let struck = |call: &crate::Call| call.function == Function::Console && call.fault.is_some();
        if outcome.is_err() && self.cloud.log.read().calls[first_call..].iter().any(struck) {
            sleep(seconds(1)).await;
            outcome = self.cloud.start_function(Function::Console, event).await;
        }
        outcome.map_err(|error| error.message)
    }

    /// What the dashboard function answers.
    pub async fn widget(&self, event: Value) -> Result<Value, String> {
        self.cloud.start_function(Function::Dashboard, event).await.map_err(|error| error.message)
    }

    /// An action that takes only an `Id`, such as `Pause`, which must be accepted.
    pub async fn act(&self, action: &str, resource: impl AsRef<str>) -> Value {
        self.console(json!({"Action": action, "Id": resource.as_ref()})).await
    }

    pub async fn describe(&self, resource: impl AsRef<str>) -> Value {
        self.act("Describe", resource).await
    }

    /// What `Plan` says of these changes.
    pub async fn plan(&self, resource: &crate::Resource, changes: Value) -> Value {
        self.console(json!({"Action": "Plan", "Id": resource.id, "Properties": resource.with(changes)})).await
    }

    /// Every page of `List`.
    pub async fn list(&self) -> Vec<Value> {
        self.pages(json!({"Action": "List"}), "Resources").await.expect("List is accepted")
    }

    /// Every entry of a resource's history, oldest first.
    pub async fn history(&self, resource: impl AsRef<str>) -> Vec<Value> {
        self.try_history(resource.as_ref()).await.expect("History is accepted")
    }

    /// Asserts that some entry of the history has all these words in it.
    pub async fn assert_history_mentions(&self, resource: impl AsRef<str>, words: &[&str]) {
        let entries = self.history(resource).await;
        let mentions = |entry: String| words.iter().all(|word| entry.contains(word));
        assert!(entries.iter().map(Value::to_string).any(mentions), "no history entry mentions {words:?}");
    }

    pub(crate) async fn try_history(&self, id: &str) -> Result<Vec<Value>, String> {
        let newest_first = self.pages(json!({"Action": "History", "Id": id}), "Entries").await?;
        Ok(newest_first.into_iter().rev().collect())
    }

    async fn pages(&self, mut event: Value, list: &str) -> Result<Vec<Value>, String> {
        let mut all = Vec::new();
        loop {
            let mut page = self.try_console(event.clone()).await?;
            all.append(page[list].as_array_mut().expect("a page has its list"));
            if page["NextToken"].is_null() {
                return Ok(all);
            }
            event["NextToken"] = page["NextToken"].take();
        }
    }
}
