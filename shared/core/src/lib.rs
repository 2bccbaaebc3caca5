//! Every decision that spotkeeper makes, with no I/O and no clock. Internal to spotkeeper: no stable API.
//!
//! A module imports only those that are listed before it. `docs/architecture.md` describes the layers.

/// Identifiers, and the four kinds.
pub mod ids;

/// The tags that spotkeeper reads and writes.
pub mod tags;

/// Which pool to launch in.
pub mod placement;

/// Which resource gets which reservation or Savings Plan.
pub mod commitments;

/// What Spot has saved.
pub mod savings;

/// The placement policy, scored on recorded markets.
pub mod replay;

/// How many nodes a Kubernetes cluster needs.
pub mod autoscaler;

/// How much capacity a group's metrics ask for.
pub mod scaling;

/// What users declare.
pub mod spec;

/// The scripts that a Linux guest runs, and its reports.
pub mod guest;

/// The parser of users' properties.
pub mod input;

/// AWS as plain data.
pub mod cloud;

/// All that is stored about a resource.
pub mod record;

/// What one pass reads.
pub mod observed;

/// One pass, and the plan that it makes.
pub mod pass;

/// The life cycle that all instances share.
mod members;

/// The planner of each kind.
pub mod kinds;

/// The check of a new spec against the account.
pub mod admit;

/// What the functions call.
pub mod control;

/// What an account's own instances and Auto Scaling groups would save on Spot.
pub mod scan;

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub type Time = DateTime<Utc>;

pub const fn seconds(count: u32) -> TimeDelta {
    TimeDelta::seconds(count as i64)
}

/// JSON with sorted keys and no null members, so that adding an optional field changes no stored form.
///
/// # Panics
/// If `value` holds a map whose keys are not text. No type in this crate does.
pub fn to_json(value: &impl Serialize) -> Value {
    fn drop_nulls(value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.retain(|_, member| !member.is_null());
                members.values_mut().for_each(drop_nulls);
            }
            Value::Array(items) => items.iter_mut().for_each(drop_nulls),
            _ => {}
        }
    }
    let mut json = serde_json::to_value(value).expect("map keys are text");
    drop_nulls(&mut json);
    json
}

/// Twenty hexadecimal digits that stay the same from release to release.
pub fn digest(value: &impl Serialize) -> String {
    hex::encode(&Sha256::digest(to_json(value).to_string())[..10])
}

/// At most `limit` characters of `text`.
pub fn clip(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

const IDS_SHOWN: usize = 10;

/// "i-1, i-2 and 30 more".
pub(crate) fn listed<Item: std::fmt::Display>(items: impl IntoIterator<Item = Item>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(IDS_SHOWN).join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
