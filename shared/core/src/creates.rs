//! Puts a logical resource's Creates in order with the Deletes that cancel them.
//!
//! A stack that gives up on a Create has no id to delete, so it makes one up. The two requests then share only
//! the stack and the logical id, and Lambda may deliver them in either order.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::Time;
use crate::ids::ResourceId;

/// A Create older than this is taken for one that an earlier template retained.
pub const CANCELLED_WITHIN: TimeDelta = TimeDelta::days(1);

/// Times are those at which CloudFormation sent the requests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Creates {
    admitted: BTreeMap<ResourceId, Time>,
    cancelled_until: Option<Time>,
}

impl Creates {
    /// Whether the Create of `id` may go ahead.
    pub fn admit(&mut self, id: &ResourceId, sent_at: Time) -> bool {
        let is_wanted = self.cancelled_until.is_none_or(|cancelled| cancelled < sent_at);
        if is_wanted {
            self.admitted.retain(|_, earlier| sent_at < *earlier + CANCELLED_WITHIN);
            self.admitted.entry(id.clone()).or_insert(sent_at);
        }
        is_wanted
    }

    pub fn cancel_until(&mut self, sent_at: Time) {
        self.cancelled_until = self.cancelled_until.max(Some(sent_at));
    }

    pub fn last_sent_by(&self, time: Time) -> Option<&ResourceId> {
        let earlier = self.admitted.iter().filter(|(_, sent_at)| **sent_at <= time);
        earlier.max_by_key(|(_, sent_at)| **sent_at).map(|(id, _)| id)
    }

    pub fn was_sent_after(&self, id: &ResourceId, time: Time) -> bool {
        self.admitted.get(id).is_some_and(|sent_at| *sent_at > time)
    }
}
