//! The lengths of SQS queues.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use spotkeeper_simulator::known::{ACCOUNT, REGION};

use super::{Refusal, parse};

#[derive(Default)]
pub struct Sqs {
    pub queues: BTreeMap<String, Queue>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Queue {
    pub waiting: u32,
    pub in_flight: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct GetUrl {
    queue_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct GetAttributes {
    queue_url: String,
    attribute_names: Vec<String>,
}

fn url_of(name: &str) -> String {
    format!("https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{name}")
}

impl Sqs {
    pub(crate) fn handle(&self, action: &str, body: &str) -> Result<Value, Refusal> {
        let missing = || Refusal::new("QueueDoesNotExist", "The specified queue does not exist.");
        match action {
            "GetQueueUrl" => {
                let GetUrl { queue_name } = parse(body)?;
                self.queues
                    .get(&queue_name)
                    .map(|_| json!({"QueueUrl": url_of(&queue_name)}))
                    .ok_or_else(missing)
            }
            "GetQueueAttributes" => {
                let input: GetAttributes = parse(body)?;
                let (_, queue) = self
                    .queues
                    .iter()
                    .find(|(name, _)| url_of(name) == input.queue_url)
                    .ok_or_else(missing)?;
                let attribute = |name: String| match name.as_str() {
                    "ApproximateNumberOfMessages" => Ok((name, queue.waiting.to_string())),
                    "ApproximateNumberOfMessagesNotVisible" => Ok((name, queue.in_flight.to_string())),
                    _ => Err(Refusal::unmodelled(name)),
                };
                Ok(
                    json!({"Attributes": input.attribute_names.into_iter().map(attribute).collect::<Result<Value, _>>()?}),
                )
            }
            _ => Err(Refusal::unmodelled(action)),
        }
    }
}
