//! How a function fails. The state machine's retry rules match on these names.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use serde::de::DeserializeOwned;
use serde_json::Value;

const TRANSIENT: &str = "Transient";

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub error_type: &'static str,
    pub message: String,
}

impl Failure {
    /// The caller asked for something that cannot be done.
    pub(crate) fn refused(message: impl ToString) -> Self {
        Self { error_type: "Refused", message: message.to_string() }
    }

    pub(crate) fn is_transient(&self) -> bool {
        self.error_type == TRANSIENT
    }
}

impl From<spotkeeper_aws::Error> for Failure {
    fn from(error: spotkeeper_aws::Error) -> Self {
        Self {
            error_type: if error.is_transient() { TRANSIENT } else { "Internal" },
            message: error.to_string(),
        }
    }
}

pub(crate) fn parse<Event: DeserializeOwned>(event: Value) -> Result<Event, Failure> {
    serde_json::from_value(event)
        .map_err(|error| Failure::refused(format!("The event is not for this function: {error}.")))
}

#[cfg(not(panic = "unwind"))]
compile_error!("Build with `panic = \"unwind\"`. A function that aborts leaves its stack waiting.");

/// Turns a panic into a failure, so that whoever is waiting still gets an answer.
pub(crate) fn caught<T>(
    work: impl Future<Output = Result<T, Failure>>,
) -> impl Future<Output = Result<T, Failure>> {
    AssertUnwindSafe(Box::pin(work)).catch_unwind().map(|outcome| {
        outcome.unwrap_or_else(|panic| {
            let text =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let message = format!("spotkeeper has a bug: {}", text.unwrap_or("it panicked"));
            Err(Failure { error_type: "Panic", message })
        })
    })
}
