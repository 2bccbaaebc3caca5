//! One adapter per AWS service. SDK types and error codes stop here.
//!
//! [`Observer`] only reads and [`Executor`] only changes, so a function holds what its role allows.
//!
//! Internal to spotkeeper: no stable API.

mod access;
mod balancers;
mod clients;
pub mod cluster_access;
mod dns;
mod ec2;
mod errors;
mod event_bus;
mod executions;
mod executor;
pub mod https;
mod invocations;
mod kept;
mod lookup;
pub mod market;
mod metrics;
mod observer;
mod optional;
mod parameters;
mod replies;
mod scan;
mod scripts;
mod stacks;
mod store;
mod table;

pub use aws_smithy_runtime_api::client::http::SharedHttpConnector;
pub use errors::Error;
pub use event_bus::EventBus;
pub use executions::Executions;
pub use executor::Executor;
pub use invocations::Invocations;
pub use observer::Observer;
pub use optional::unread;
pub use replies::Replies;
pub use scan::Scanner;
pub use stacks::Stacks;
pub use store::{Amended, Store};
