//! What the functions and the command call.

pub mod changes;
pub mod cloudformation;
pub mod console;
pub mod doctor;
pub mod kept;
pub mod look;
mod parameters;
pub mod preview;
pub mod reconcile;
pub mod resend;
mod rollback;
pub mod sweep;
pub mod view;
