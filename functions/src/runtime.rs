//! Connects a handler to Lambda.

use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::{BehaviorVersion, Region};
use lambda_runtime::{Diagnostic, Error, LambdaEvent, service_fn};
use serde_json::Value;
use spotkeeper_aws::https;
use spotkeeper_core::cloud::{ArnPatterns, Granted};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::failure::caught;
use crate::{Environment, Failure, Settings, start_check};

fn variable(name: &str) -> Result<String, Error> {
    std::env::var(name).map_err(|error| format!("{name}: {error}").into())
}

pub fn serve(handler: impl AsyncFn(&Environment, Value) -> Result<Value, Failure>) -> Result<(), Error> {
    // Lambda's own span carries the request id. Libraries log only warnings, since their debug output can hold secrets.
    let levels = Targets::new()
        .with_default(LevelFilter::WARN)
        .with_targets([("spotkeeper", LevelFilter::INFO), ("lambda_runtime", LevelFilter::INFO)]);
    let json = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_target(false);
    tracing_subscriber::registry().with(json).with(levels).init();

    let settings = Settings {
        name: variable("SPOTKEEPER_NAME")?,
        table: variable("SPOTKEEPER_TABLE")?,
        state_machine: variable("SPOTKEEPER_STATE_MACHINE")?,
        metrics: variable("SPOTKEEPER_METRICS")? == "true",
        granted: Granted {
            roles: ArnPatterns::new(&variable("SPOTKEEPER_ROLES")?),
            keys: ArnPatterns::new(&variable("SPOTKEEPER_KEYS")?),
        },
        print: |line| println!("{line}"),
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        // Lambda always gives both in the environment, so there is nowhere else to look.
        let config = aws_config::defaults(BehaviorVersion::latest())
            .http_client(https::client())
            .region(Region::new(variable("AWS_REGION")?))
            .credentials_provider(EnvironmentVariableCredentialsProvider::new());
        let environment = Environment::new(&config.load().await, settings, https::connector);
        let (handler, environment) = (&handler, &environment);
        lambda_runtime::run(service_fn(|event: LambdaEvent<Value>| async move {
            caught(start_check::or_else(handler, environment, event.payload)).await.map_err(|failure| {
                Diagnostic { error_type: failure.error_type.into(), error_message: failure.message }
            })
        }))
        .await
    })
}
