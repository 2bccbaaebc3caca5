//! How long a resource has been short of instances, and whether replacing them works.

use serde::{Deserialize, Serialize};

use super::{Member, Phase};
use crate::{Time, seconds};

/// After this many rounds of replacements that never became healthy, the settings are taken to be at fault.
const FAILED_STARTS_LIMIT: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outage {
    /// Since when the resource has been trying to launch an instance.
    short_since: Option<Time>,
    /// When the instance that is being replaced stopped serving. For several, the mean of those times.
    down_since: Option<Time>,
    /// How many vacancies of a group keep it below its target.
    outages: u32,
    /// Lost members that no new member has replaced yet.
    vacancies: u32,
    /// Rounds of new members in a row that never became healthy.
    failed_starts: u32,
}

impl Outage {
    /// Returns when the shortage began.
    pub(crate) fn start_shortage(&mut self, now: Time) -> Time {
        *self.short_since.get_or_insert(now)
    }

    /// Returns when the shortage began, if there was one.
    pub(crate) fn end_shortage(&mut self) -> Option<Time> {
        self.short_since.take()
    }

    pub fn down_since(&self) -> Option<Time> {
        self.down_since
    }

    pub(crate) fn stopped_serving(&mut self, now: Time) {
        self.down_since.get_or_insert(now);
    }

    /// Counts a vacancy, if the member was serving.
    pub(crate) fn lost(&mut self, member: &Member) {
        self.vacancies += u32::from(member.phase == Phase::Serving);
    }

    /// A new member serves. Returns whether it fills a vacancy.
    pub(crate) fn serving(&mut self) -> bool {
        self.outages = self.outages.saturating_sub(1);
        self.down_since.take_if(|_| self.outages == 0);
        let fills_vacancy = self.vacancies > 0;
        self.vacancies = self.vacancies.saturating_sub(1);
        fills_vacancy
    }

    pub(crate) fn paused(&mut self) {
        (self.short_since, self.down_since, self.vacancies) = (None, None, 0);
    }

    pub(crate) fn group_is_full(&mut self) {
        self.vacancies = 0;
    }

    /// Downtime is summed over members, and the mean of the start times gives the same sum as a list of them.
    pub(crate) fn group_is_short(&mut self, members: u32, now: Time) {
        let (before, outages) = (self.outages, self.vacancies.min(members));
        let lasted = self.down_since.map_or(seconds(0), |since| now - since);
        self.down_since = (outages > 0).then(|| now - lasted * before.min(outages) as i32 / outages as i32);
        self.outages = outages;
    }

    pub(crate) fn start_failed(&mut self) {
        self.failed_starts += 1;
    }

    pub(crate) fn stop_replacing(&mut self) {
        self.failed_starts += FAILED_STARTS_LIMIT;
    }

    pub(crate) fn has_stopped_replacing(&self) -> bool {
        self.failed_starts >= FAILED_STARTS_LIMIT
    }

    pub(crate) fn forget_failed_starts(&mut self) {
        self.failed_starts = 0;
    }
}
