//! The record of every function invocation and every AWS call.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde_json::Value;
use spotkeeper_functions::Function;

use crate::clock::start_time;
use crate::faults::Fault;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Service {
    Ec2,
    LoadBalancing,
    DynamoDb,
    StepFunctions,
    Ssm,
    Route53,
    EventBridge,
    Pricing,
    CostExplorer,
    Eks,
    CloudWatch,
    Sqs,
    Iam,
    Kms,
    Lambda,
    CloudFormation,
    /// The presigned URL that takes a custom resource's reply. Its one action is `Reply`.
    ResponseUrl,
}

/// One HTTP request, so an SDK retry is a call of its own.
#[derive(Debug, Clone)]
pub struct Call {
    pub time: DateTime<Utc>,
    pub function: Function,
    /// An index into the list of invocations.
    pub invocation: usize,
    pub service: Service,
    pub action: String,
    pub url: String,
    pub body: Arc<str>,
    /// What the service answered, even if the answer was then lost. Absent if the call never arrived.
    pub reply: Option<Arc<str>>,
    /// The error code, if it was refused.
    pub error: Option<String>,
    pub fault: Option<Fault>,
}

impl Call {
    pub fn is_read(&self) -> bool {
        ["Describe", "Get", "List", "Query", "BatchGet"].iter().any(|verb| self.action.starts_with(verb))
    }

    /// Whether it tries to change the user's infrastructure, as opposed to the control plane's own state.
    pub fn is_change(&self) -> bool {
        use Service::{Ec2, LoadBalancing, Route53, Ssm};
        matches!(self.service, Ec2 | LoadBalancing | Route53 | Ssm)
            && !self.is_read()
            && !self.writes_attributes()
    }

    /// Whether it writes the SSM parameters that follow a resource's attributes.
    pub fn writes_attributes(&self) -> bool {
        ["PutParameter", "DeleteParameters"].contains(&self.action.as_str())
    }

    pub fn succeeded(&self) -> bool {
        self.reply.is_some() && self.error.is_none()
    }

    /// The parameters of an EC2 or load balancer call, by their names on the wire, such as `InstanceId.1`.
    pub fn parameters(&self) -> BTreeMap<String, String> {
        url::form_urlencoded::parse(self.body.as_bytes()).into_owned().collect()
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.parameters().remove(name)
    }

    /// The input of a call to a JSON service, or null.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// What a caller sees of a function that returned an error, crashed or timed out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FunctionError {
    pub error_type: String,
    pub message: String,
}

pub(crate) type Outcome = Result<Value, FunctionError>;

#[derive(Debug, Clone)]
pub struct Invocation {
    pub function: Function,
    pub event: Value,
    pub started: DateTime<Utc>,
    /// Absent while it runs.
    pub ended: Option<(DateTime<Utc>, Outcome)>,
}

impl Invocation {
    /// Whether the state machine made it.
    pub fn is_step(&self) -> bool {
        matches!(self.function, Function::Poll | Function::Request | Function::Update | Function::Teardown)
            && self.event["look"].is_null()
    }

    /// The resource that a step works on.
    pub fn resource(&self) -> Option<&str> {
        self.event["id"].as_str().filter(|_| self.is_step())
    }

    pub fn is_scheduled(&self) -> bool {
        self.event["detail-type"] == "Scheduled Event"
    }

    /// Whether it is the console being asked a question, as scenarios do all the time.
    pub fn is_query(&self) -> bool {
        let queries = ["List", "ListKept", "Describe", "History", "Plan", "Savings"];
        self.function == Function::Dashboard
            || self.function == Function::Console
                && queries.iter().any(|action| self.event["Action"] == *action)
    }

    pub fn error(&self) -> Option<&FunctionError> {
        self.ended.as_ref()?.1.as_ref().err()
    }
}

#[derive(Debug, Default, Clone)]
pub(crate) struct Log {
    pub invocations: Vec<Invocation>,
    pub calls: Vec<Call>,
}

/// Seconds since the start of the scenario.
pub(crate) fn stamp(time: DateTime<Utc>) -> String {
    format!("{:9.3}", (time - start_time()).as_seconds_f64())
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}     #{} {}", stamp(self.time), self.invocation, self.action)?;
        if let Some(fault) = self.fault {
            write!(f, " <<< {fault:?}")?;
        }
        if let Some(error) = &self.error {
            write!(f, " -> {error}")?;
        }
        if self.is_change() || self.service == Service::ResponseUrl {
            write!(f, " {:.200}", self.body)?;
        }
        Ok(())
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let event = match (self.event["detail-type"].as_str(), self.event["RequestType"].as_str()) {
            (Some(kind), _) => format!("{kind} {}", self.event["detail"]),
            (_, Some(kind)) => format!("{kind} {}", self.event["LogicalResourceId"]),
            _ => self.event.to_string(),
        };
        let outcome = match &self.ended {
            Some((_, Ok(result))) => result.to_string(),
            Some((_, Err(error))) => format!("{}: {}", error.error_type, error.message),
            None => "still running".to_owned(),
        };
        write!(f, "{} {:?} {event:.140} => {outcome:.240}", stamp(self.started), self.function)
    }
}
