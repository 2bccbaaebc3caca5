//! Scenarios: the real handlers against simulated AWS, on a virtual clock.
//!
//! A failure prints the call log and the history. A failed sweep also prints a `SWEEP_ONLY=…` setting for each
//! run that failed, which repeats that run alone.

mod attachment;
mod careless;
mod chaos;
mod control_plane;
mod group;
mod large_records;
mod mounts;
mod node;
mod placement;
mod readme;
mod replies;
mod request;
mod upgrade;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
