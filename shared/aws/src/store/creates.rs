//! One item for each logical resource, through which a Create and the Delete that cancels it find each other.

use spotkeeper_core::Time;
use spotkeeper_core::creates::{CANCELLED_WITHIN, Creates};

use super::Store;
use crate::Error;
use crate::table::Key;

impl Store {
    pub async fn amend_creates<T>(
        &self,
        slot: &str,
        now: Time,
        change: impl Fn(&mut Creates) -> T,
    ) -> Result<T, Error> {
        let amend = |stored: Option<Creates>| {
            let mut creates = stored.unwrap_or_default();
            let result = change(&mut creates);
            (Some((creates, Some(now + CANCELLED_WITHIN))), result)
        };
        self.table.update(Key::new(format!("slot#{slot}"), "creates"), amend).await
    }
}
