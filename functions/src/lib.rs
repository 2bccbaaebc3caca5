//! The Lambda functions of spotkeeper. They read, ask `core` what to do, and do it.
//!
//! `provider`, `events` and `console` record and wake. `poll` observes and plans. `request`, `update` and
//! `teardown` carry the plan out. `dashboard` only reads.
//!
//! Internal to spotkeeper: no stable API.

mod after_save;
mod cluster;
mod console;
mod dashboard;
mod environment;
mod events;
mod failure;
mod kept;
mod look;
mod metrics;
mod ownership;
mod payload;
mod poll;
mod provider;
mod runtime;
mod start_check;
mod steps;

pub use console::console;
pub use dashboard::dashboard;
pub use environment::{Environment, Settings};
pub use events::events;
pub use failure::Failure;
pub use poll::poll;
pub use provider::provider;
pub use runtime::serve;
use serde_json::Value;
pub use steps::{request, teardown, update};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Request,
    Poll,
    Update,
    Teardown,
    Provider,
    Events,
    Console,
    Dashboard,
}

/// Runs any of the functions in this process. A binary names its own handler instead, and links no other.
pub async fn invoke(function: Function, environment: &Environment, event: Value) -> Result<Value, Failure> {
    match function {
        Function::Request => failure::caught(start_check::or_else(request, environment, event)).await,
        Function::Poll => failure::caught(start_check::or_else(poll, environment, event)).await,
        Function::Update => failure::caught(start_check::or_else(update, environment, event)).await,
        Function::Teardown => failure::caught(start_check::or_else(teardown, environment, event)).await,
        Function::Provider => failure::caught(start_check::or_else(provider, environment, event)).await,
        Function::Events => failure::caught(start_check::or_else(events, environment, event)).await,
        Function::Console => failure::caught(start_check::or_else(console, environment, event)).await,
        Function::Dashboard => failure::caught(start_check::or_else(dashboard, environment, event)).await,
    }
}
