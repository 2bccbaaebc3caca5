//! Where to run: one policy for nodes, groups and trace replay.
//!
//! A [`Market`] holds prices and what every resource has seen of each [`Pool`]. A [`PlacementQuery`] says what one
//! resource may use and what a move costs it. Each question is a pure function of the two and the time, and
//! its answer carries a sentence for the history. `docs/placement.md` gives the reasoning and the scores.

mod adjust;
mod forecast;
mod launch;
mod market;
mod memory;
mod mix;
mod pool;
mod query;
mod rebalance;
mod revert;
mod spread;
mod storm;
#[cfg(test)]
mod tests;

pub use adjust::{adjust, is_crowded, pools_to_move_to};
pub use launch::{Fallback, Placement, on_demand_pools, shortlist, where_to_launch};
pub use market::Market;
pub use memory::{PoolMemory, Seen, Sighting};
pub use mix::{GroupQuery, Held, Supply};
pub use pool::Pool;
pub use query::{MoveCost, Orientation, PlacementQuery, Running};
pub use rebalance::safer_pools;
pub use revert::{Revert, when_to_revert};
pub use spread::{MixChange, spread};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Advice<Choice> {
    pub choice: Choice,
    /// One sentence, with its numbers.
    pub reason: String,
}

/// A length of time as a sentence gives it.
fn spoken(time: chrono::TimeDelta) -> String {
    match time.as_seconds_f64() {
        seconds if seconds < 60.0 => format!("{seconds:.0} s"),
        seconds if seconds < 120.0 * 60.0 => format!("{:.0} min", seconds / 60.0),
        seconds => format!("{:.1} h", seconds / 3600.0),
    }
}
