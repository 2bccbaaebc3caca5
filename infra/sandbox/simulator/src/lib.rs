//! A simulator of EC2 and its load balancers. Internal to spotkeeper: no stable API.
//!
//! It has no clock and does no I/O. [`Simulator::call`] answers one request in AWS's Query protocol, and
//! [`Simulator::advance`] lets time pass. Controls, such as [`Simulator::interrupt`], and views, such as
//! [`Simulator::instances`], act at the latest time given to either. The same seed and the same calls give
//! the same replies.
//!
//! ```
//! use spotkeeper_simulator::{Config, InstanceState, Simulator, Time, known};
//!
//! let start = Time::default();
//! let mut aws = Simulator::new(Config::default(), start);
//! let form = format!("Action=RunInstances&Version=2016-11-15&MinCount=1&MaxCount=1&ImageId={}\
//!     &InstanceType=m5.large", known::IMAGE_X86);
//! let id = aws.call(start, &form).text("instanceId").unwrap();
//!
//! aws.advance(start + aws.delays().launch);
//! assert_eq!(aws.instance(&id).unwrap().state, InstanceState::Running);
//! ```

mod account;
mod balancers;
mod catalog;
mod config;
mod controls;
mod ec2;
mod events;
mod gateway;
pub mod known;
mod launch;
mod model;
mod pricing;
mod simulator;
mod table;
mod views;
mod wire;
mod world;

pub use catalog::{Accelerators, InstanceType, instance_type, instance_types};
pub use config::{Config, Delays};
pub use controls::{ControlError, NOTICE, Pools, ProfileDelay, ZoneOutage};
pub use gateway::{Call, Service};
pub use model::*;
pub use pricing::get_products;
pub use simulator::Simulator;
pub use wire::{ApiError, Reply};
