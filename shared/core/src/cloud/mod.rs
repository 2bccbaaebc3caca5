//! AWS as plain data: what it describes, what can be asked of it, and what it answers.

mod access;
mod action;
mod catalog;
mod compute;
mod launch;
mod metrics;
mod network;
mod outcome;
mod quota;
mod stack;
mod storage;

pub use access::*;
pub use action::*;
pub use catalog::*;
pub use compute::*;
pub use launch::*;
pub use metrics::*;
pub use network::*;
pub use outcome::*;
pub use quota::*;
pub use stack::*;
pub use storage::*;
