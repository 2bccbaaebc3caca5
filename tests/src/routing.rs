//! Takes a request to the service that it is for, and puts that service's answer on the wire.

use std::borrow::Cow;
use std::sync::Arc;

use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use serde_json::Value;
use spotkeeper_functions::Function;
use spotkeeper_simulator::ApiError;
use tokio::task::spawn_local;

use crate::cloud::{Cloud, DELIVERY_TIME};
use crate::faults::{Fault, STALENESS};
use crate::log::{Call, Service};
use crate::services::route53::{self, Route53};
use crate::services::{Refusal, cloudwatch, kms};
use crate::{INSTALL, cloudformation, states};

const PROTOCOL_HEADER: &str = "smithy-protocol";
const CBOR: &str = "rpc-v2-cbor";

pub(crate) struct Answer {
    pub status: u16,
    pub body: String,
    pub error: Option<String>,
}

impl Answer {
    pub fn throttled(service: Service) -> Self {
        let code = match service {
            Service::Ec2 => "RequestLimitExceeded",
            Service::LoadBalancing | Service::Route53 | Service::CloudFormation | Service::Iam => {
                "Throttling"
            }
            Service::ResponseUrl => "SlowDown",
            _ => "ThrottlingException",
        };
        Self::refused(service, &Refusal::new(code, "Rate exceeded"))
    }

    pub fn unavailable(service: Service) -> Self {
        Self {
            status: 503,
            ..Self::refused(service, &Refusal::new("ServiceUnavailable", "The service is unavailable"))
        }
    }

    pub fn denied(service: Service) -> Self {
        Self {
            status: 403,
            ..Self::refused(service, &Refusal::new("AccessDenied", "The role is not authorized"))
        }
    }

    fn refused(service: Service, refusal: &Refusal) -> Self {
        let Refusal { code, message, .. } = refusal;
        let error = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
        let (status, body) = match service {
            Service::Ec2 => (503, format!("<Response><Errors>{error}</Errors></Response>")),
            Service::ResponseUrl => (503, error),
            Service::LoadBalancing | Service::Route53 | Service::CloudFormation | Service::Iam => {
                (400, route53::error_body(refusal))
            }
            _ => (400, refusal.to_json().to_string()),
        };
        Self { status, body, error: Some(code.clone()) }
    }
}

pub(crate) fn body_of(request: &HttpRequest) -> Cow<'_, str> {
    let bytes = request.body().bytes().unwrap_or_default();
    match request.headers().get(PROTOCOL_HEADER) {
        Some(CBOR) => cloudwatch::json_of(bytes).into(),
        _ => std::str::from_utf8(bytes).expect("a request in UTF-8").into(),
    }
}

impl Answer {
    /// In the protocol of its request.
    pub fn into_response(self, request: &HttpRequest) -> HttpResponse {
        let status = self.status.try_into().expect("an HTTP status");
        if request.headers().get(PROTOCOL_HEADER) != Some(CBOR) {
            return HttpResponse::new(status, self.body.into());
        }
        let mut response = HttpResponse::new(status, cloudwatch::cbor_of(&self.body).into());
        response.headers_mut().insert(PROTOCOL_HEADER, CBOR);
        response
    }
}

/// The action that a request to any modelled service asks for.
pub fn action_of(request: &HttpRequest) -> String {
    identify(request).1
}

pub(crate) fn identify(request: &HttpRequest) -> (Service, String) {
    let (host, path) = request.uri().trim_start_matches("https://").split_once('/').unwrap_or_default();
    let service = match host.trim_start_matches("api.").split('.').next().unwrap_or_default() {
        "ec2" => Service::Ec2,
        "elasticloadbalancing" => Service::LoadBalancing,
        "dynamodb" => Service::DynamoDb,
        "states" => Service::StepFunctions,
        "ssm" => Service::Ssm,
        "route53" => Service::Route53,
        "events" => Service::EventBridge,
        "pricing" => Service::Pricing,
        "eks" => Service::Eks,
        "monitoring" => Service::CloudWatch,
        "sqs" => Service::Sqs,
        "iam" => Service::Iam,
        "kms" => Service::Kms,
        "lambda" => Service::Lambda,
        "ce" => Service::CostExplorer,
        "cloudformation" => Service::CloudFormation,
        _ if host == cloudformation::REPLY_HOST => Service::ResponseUrl,
        _ => panic!("no service is modelled at {}", request.uri()),
    };
    let body = body_of(request);
    let action = match service {
        Service::Ec2 | Service::LoadBalancing | Service::CloudFormation | Service::Iam => {
            body.split('&').find_map(|pair| pair.strip_prefix("Action="))
        }
        Service::Route53 => {
            path.split('?').next().map(|path| Route53::action(request.method(), &format!("/{path}")))
        }
        Service::Eks => path.starts_with("clusters/").then_some("DescribeCluster"),
        Service::CloudWatch => path.rsplit('/').next(),
        Service::Lambda => path.ends_with("/invocations").then_some("Invoke"),
        Service::ResponseUrl => Some("Reply"),
        _ => request.headers().get("x-amz-target").and_then(|target| target.rsplit('.').next()),
    };
    (service, action.expect("every request names its action").to_owned())
}

pub(crate) fn serve(cloud: &Arc<Cloud>, call: &Call, request: &HttpRequest) -> Answer {
    let (now, action, body) = (cloud.clock.now(), call.action.as_str(), &*call.body);
    let text = |value: Value| value.to_string();
    let result = match call.service {
        Service::Ec2 | Service::LoadBalancing => return simulate(cloud, call),
        Service::DynamoDb => {
            let mut table = cloud.table.write();
            let usual_lag = table.lag;
            if call.fault == Some(Fault::StaleRead) {
                table.lag = usual_lag.max(STALENESS);
            }
            let result = table.handle(action, body, now);
            table.lag = usual_lag;
            result.map(text)
        }
        Service::StepFunctions => {
            let run = |index| drop(spawn_local(states::execute(cloud.clone(), index)));
            cloud.step_functions.write().handle(action, body, now, run).map(text)
        }
        Service::Ssm => cloud.with_ec2(|ec2| cloud.ssm.write().handle(action, body, now, ec2)).map(text),
        Service::Route53 => cloud.route53.write().handle(action, &call.url.parse().expect("a URL"), body),
        Service::CloudWatch => cloud.cloudwatch.read().handle(action, body, now).map(text),
        Service::Sqs => cloud.sqs.read().handle(action, body).map(text),
        Service::Iam => cloud.iam.read().handle(action, &call.parameters()),
        Service::Kms => kms::handle(action, body).map(text),
        Service::Lambda => {
            let is_for_poll = call.url.ends_with(&format!("/functions/{INSTALL}-poll/invocations"));
            if is_for_poll && request.headers().get("x-amz-invocation-type") == Some("Event") {
                cloud.invoke_later(Function::Poll, call.json(), DELIVERY_TIME);
                return Answer { status: 202, body: String::new(), error: None };
            }
            Err(Refusal::unmodelled(&call.url))
        }
        Service::EventBridge => cloud.event_bus.write().handle(action, body).map(text),
        Service::Pricing | Service::CostExplorer | Service::Eks => {
            match cloud.fixtures.write().get_mut(action) {
                Some(fixture) => fixture(&call.json(), now).map(text),
                None if action == "GetProducts" => Ok(text(spotkeeper_simulator::get_products(&call.json()))),
                None => Err(Refusal::new("AccessDeniedException", "The scenario serves no such data")),
            }
        }
        Service::CloudFormation => {
            let mut service = cloud.cloudformation.write();
            let usual_lag = service.lag;
            if call.fault == Some(Fault::StaleRead) {
                service.lag = usual_lag.max(STALENESS);
            }
            let result = service.handle(action, call.parameters(), now);
            service.lag = usual_lag;
            result
        }
        Service::ResponseUrl => {
            cloudformation::receive_reply(cloud, request, body);
            Ok(String::new())
        }
    };
    match result {
        Ok(body) => Answer { status: 200, body, error: None },
        Err(refusal) => {
            if refusal.is_defect() {
                cloud.report(format!("{action} was refused with {}: {}", refusal.code, refusal.message));
            }
            Answer::refused(call.service, &refusal)
        }
    }
}

fn simulate(cloud: &Cloud, call: &Call) -> Answer {
    cloud.with_ec2(|ec2| {
        if call.fault == Some(Fault::StaleRead) {
            ec2.serve_next_read_stale(STALENESS);
        }
        let reply = ec2.call(cloud.clock.now(), &call.body);
        let error = ec2.calls().last().and_then(|logged| logged.error.clone());
        if error.as_deref() == Some(ApiError::NOT_MODELLED) {
            cloud.report(format!("{} is not modelled: {}", call.action, reply.body));
        }
        Answer { status: reply.status, body: reply.body, error }
    })
}
