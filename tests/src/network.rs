//! The in-memory HTTP client under the real SDK clients. It logs each request and applies its fault.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_async::time::TimeSource;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use serde_json::json;
use spotkeeper_functions::{Environment, Function, Settings};
use spotkeeper_simulator::known;
use tokio::time::sleep;

use crate::account::{self, INSTALL};
use crate::clock::{Clock, seconds};
use crate::faults::{Fault, STALL, Trap};
use crate::lambda::{CURRENT, InjectedPanic, Process};
use crate::log::{Call, Service};
use crate::routing::{self, Answer};

/// What one instance of a function keeps between invocations, its retry quotas included.
pub(crate) fn environment(clock: Clock) -> Arc<Environment> {
    Arc::new(environment_over(SharedHttpConnector::new(Network), clock))
}

pub(crate) fn config_over(connector: SharedHttpConnector, clock: impl TimeSource + 'static) -> SdkConfig {
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::from_static(known::REGION))
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
            "test", "test", None, None, "test",
        )))
        .identity_cache(IdentityCache::no_cache())
        .retry_config(RetryConfig::standard())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .time_source(clock)
        .sleep_impl(TokioSleep::new())
        .http_client(http_client_fn(move |_, _| connector.clone()))
        .build()
}

/// The functions' environment, with all its traffic going to one connector.
pub fn environment_over(connector: SharedHttpConnector, clock: impl TimeSource + 'static) -> Environment {
    let (replies, config) = (connector.clone(), config_over(connector, clock));
    let settings = Settings {
        name: INSTALL.into(),
        table: INSTALL.into(),
        state_machine: account::state_machine(),
        metrics: false,
        granted: account::granted(),
        print: |_| {},
    };
    Environment::new(&config, settings, move || replies.clone())
}

#[derive(Debug)]
struct Network;

impl HttpConnector for Network {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(CURRENT.get().send(request))
    }
}

/// The time that a request, and again its reply, spends on the way.
fn travel_time(service: Service) -> Duration {
    Duration::from_millis(if service == Service::DynamoDb { 3 } else { 50 })
}

impl Process {
    async fn send(self: Arc<Self>, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        if *self.stalled.read() {
            return pending().await;
        }
        let (index, call) = self.record(&request);
        match call.fault {
            Some(Fault::Crash) => {
                self.killed.notify_one();
                return pending().await;
            }
            Some(Fault::Panic) => std::panic::resume_unwind(Box::new(InjectedPanic)),
            Some(Fault::Hang) => return pending().await,
            Some(Fault::Stall) => {
                *self.stalled.write() = true;
                let process = self.clone();
                self.cloud.spawn(async move {
                    sleep(STALL).await;
                    process.deliver(index, &call, &request);
                });
                return pending().await;
            }
            Some(Fault::Throttle) => self.throttled_actions.write().push(call.action.clone()),
            Some(Fault::RunTwice) => self.run_again().await,
            Some(Fault::Wake) => self.wake_resource().await,
            Some(Fault::LoseReply | Fault::StaleRead | Fault::Deny | Fault::Unavailable) | None => {}
        }
        sleep(travel_time(call.service)).await;
        let answer = self.deliver(index, &call, &request);
        sleep(travel_time(call.service)).await;
        if call.fault == Some(Fault::LoseReply) {
            return Err(ConnectorError::io("connection reset".into()));
        }
        Ok(answer.into_response(&request))
    }

    /// Logs a request, with the fault that is to strike it.
    fn record(&self, request: &HttpRequest) -> (usize, Call) {
        let (service, action) = routing::identify(request);
        let mut call = Call {
            time: self.cloud.clock.now(),
            function: self.function,
            invocation: self.index,
            service,
            action,
            url: request.uri().to_owned(),
            body: routing::body_of(request).into(),
            reply: None,
            error: None,
            fault: None,
        };
        let is_query = self.cloud.log.read().invocations[self.index].is_query();
        match if is_query { None } else { self.cloud.traps.write().spring(&call) } {
            Some(Trap::Once(fault) | Trap::Always(fault)) => call.fault = Some(fault),
            Some(Trap::Meddle(meddle)) => self.cloud.with_ec2(meddle),
            None => {}
        }
        let calls = &mut self.cloud.log.write().calls;
        calls.push(call.clone());
        (calls.len() - 1, call)
    }

    fn deliver(&self, index: usize, call: &Call, request: &HttpRequest) -> Answer {
        let answer = if self.throttled_actions.read().contains(&call.action) {
            Answer::throttled(call.service)
        } else if call.fault == Some(Fault::Deny) {
            Answer::denied(call.service)
        } else if call.fault == Some(Fault::Unavailable) {
            Answer::unavailable(call.service)
        } else if *self.cloud.is_trial.read() {
            routing::serve(&self.cloud, call, request)
        } else {
            crate::demands::record(&self.cloud, call);
            let answer = routing::serve(&self.cloud, call, request);
            crate::samples::record(call, &answer);
            answer
        };
        let logged = &mut self.cloud.log.write().calls[index];
        (logged.reply, logged.error) = (Some(answer.body.as_str().into()), answer.error.clone());
        answer
    }

    async fn run_again(&self) {
        let event = self.cloud.log.read().invocations[self.index].event.clone();
        // The log keeps the outcome. Only the first invocation's goes back to the caller.
        drop(self.cloud.start_function(self.function, event).await);
    }

    async fn wake_resource(&self) {
        let event =
            json!({"Action": "Reconcile", "Id": self.cloud.log.read().invocations[self.index].resource()});
        // The console may refuse, say for a resource that is already deleted.
        drop(self.cloud.start_function(Function::Console, event).await);
        sleep(seconds(1)).await;
    }
}
