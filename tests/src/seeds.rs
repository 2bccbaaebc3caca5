//! Plays a seeded scenario for many seeds, on every core.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use itertools::Itertools;

/// A thousand seeds can take an hour, so a run prints its progress.
const REPORT_EVERY: u64 = 50;

/// `variable` names the environment variable that picks other seeds than `default`, as `7` or `0..1000`.
#[track_caller]
pub fn play_seeds(variable: &str, default: Range<u64>, play: impl Fn(u64) + Sync) {
    let number =
        |text: &str| text.trim().parse::<u64>().unwrap_or_else(|_| panic!("{variable} is like 7 or 0..1000"));
    let seeds = std::env::var(variable).map_or(default, |text| match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    });
    let (total, played) = (seeds.end.saturating_sub(seeds.start), AtomicU64::new(0));
    let (seeds, failures) = (Mutex::new(seeds), Mutex::new(BTreeMap::new()));
    let next_seed = || seeds.lock().expect("no panic while it is held").next();
    std::thread::scope(|threads| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            threads.spawn(|| {
                while let Some(seed) = next_seed() {
                    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| play(seed))) {
                        let failure = format!("{variable}={seed}: {}", cause_of(&*panic));
                        println!("{failure}");
                        failures.lock().expect("no panic while it is held").insert(seed, failure);
                    }
                    let played = played.fetch_add(1, Ordering::Relaxed) + 1;
                    if played % REPORT_EVERY == 0 {
                        println!("{variable}: played {played} of {total}");
                    }
                }
            });
        }
    });
    let failures = failures.into_inner().expect("no panic while it is held");
    assert!(failures.is_empty(), "these seeds failed:\n{}", failures.values().join("\n"));
}

/// The first line of why a scenario failed, without its story.
fn cause_of(panic: &(dyn Any + Send)) -> &str {
    let message = panic.downcast_ref::<String>().map_or("a panic", String::as_str);
    message.rsplit("\n\n").next().and_then(|cause| cause.lines().next()).unwrap_or_default()
}
