//! The life cycle that all instances share: launch, boot, register, serve, drain, terminate. It knows no kind.

pub mod balancers;
pub mod delete;
pub mod drain;
pub mod failures;
pub mod health;
pub mod launch;
pub mod mounts;
pub mod parameters;
pub mod pools;
pub mod settings;
mod shutdowns;
pub mod spot_requests;
pub mod sync;
pub mod tags;
pub mod unread;
