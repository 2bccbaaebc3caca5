//! The scenario harness. Internal to spotkeeper: no stable API.
//!
//! The real handlers, SDK clients and state machine run in process, on a virtual clock, against the EC2
//! simulator and small stand-ins for the other services. A test hands [`scenario`] an async closure, which
//! gets a [`World`]. Handing it to [`sweep`] instead also runs it with each [`Fault`] at each AWS call.

mod account;
mod clock;
mod cloud;
mod cloudformation;
mod console;
pub mod demands;
mod deployment;
mod faults;
mod guarantees;
mod lambda;
mod log;
mod network;
pub mod replay;
mod routing;
mod run;
pub mod samples;
mod seeds;
pub mod services;
mod states;
mod sweep;
mod template;
mod trace;
pub mod traffic;
mod world;

pub use account::{ADOPT, ALLOW, HOSTED_ZONE, INSTALL};
pub use clock::{between, days, hours, minutes, seconds, start_time};
pub use cloudformation::{CloudFormation, Exchange, Failed, Kind, Phase, Reply, Resource, merged};
pub use faults::Fault;
pub use log::{Call, FunctionError, Invocation, Service};
pub use network::environment_over;
pub use routing::action_of;
pub use run::{scenario, scenario_with, scenario_with_servers};
pub use seeds::play_seeds;
pub use spotkeeper_functions::Function;
pub use sweep::sweep;
pub use template::deployed_template;
pub use world::{Goal, World};
