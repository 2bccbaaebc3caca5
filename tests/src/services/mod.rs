//! Small, strict stand-ins for the services that the EC2 simulator does not cover.
//!
//! Each speaks its service's wire format and refuses what it does not model, which fails the scenario.

pub mod cloudwatch;
pub mod dynamodb;
pub mod event_bus;
pub mod iam;
pub mod kms;
pub mod route53;
pub mod sqs;
pub mod ssm;
pub mod step_functions;

use serde::Deserialize;
use serde_json::{Value, json};

const UNMODELLED: &str = "NotModelled";

/// An error reply.
#[derive(Debug, Clone)]
pub struct Refusal {
    pub code: String,
    pub message: String,
    /// Further members of the error body.
    details: Vec<(&'static str, Value)>,
}

impl Refusal {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), details: Vec::new() }
    }

    /// AWS might accept the request, but nothing here says what it would do.
    pub fn unmodelled(what: impl std::fmt::Display) -> Self {
        Self::new(UNMODELLED, what.to_string())
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new("ValidationException", message)
    }

    pub(crate) fn with(mut self, member: &'static str, value: Value) -> Self {
        self.details.push((member, value));
        self
    }

    /// Whether only a mistake in the product, or a gap in the stand-in, can cause this refusal.
    pub(crate) fn is_defect(&self) -> bool {
        [UNMODELLED, "ValidationException", "InvalidName"].contains(&self.code.as_str())
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut body = json!({"__type": self.code, "message": self.message});
        for (member, value) in &self.details {
            body[*member] = value.clone();
        }
        body
    }
}

/// Reads a JSON request. Request types deny unknown fields, so an unmodelled parameter ends here.
fn parse<'a, T: Deserialize<'a>>(body: &'a str) -> Result<T, Refusal> {
    serde_json::from_str(body).map_err(Refusal::unmodelled)
}

fn require(holds: bool, otherwise: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::invalid(otherwise)) }
}
