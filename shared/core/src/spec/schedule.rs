//! Times at which things may or must happen.

use std::str::FromStr;

use chrono::{Datelike, NaiveTime, TimeDelta, Timelike, Weekday};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{choices, properties};
use crate::Time;

choices! {
    #[derive(Default)]
    pub enum ScheduledAction { #[default] Pause, Resume, Recycle }
}

properties! {
    pub struct Schedule {
        /// Done as if an operator had asked for it.
        pub action: ScheduledAction,
        #[serde(flatten)]
        pub when: When,
    }
}

properties! {
    pub struct When {
        /// Five fields: minute, hour, day of month, month, day of week. Give this or `At`.
        #[schemars(extend("format" = "cron"))]
        pub cron: Option<String>,
        /// One time. Give this or `Cron`.
        pub at: Option<Time>,
        /// For `Cron`: a name such as `Europe/Berlin`. Defaults to UTC.
        #[schemars(extend("format" = "time-zone"))]
        pub time_zone: Option<String>,
    }
}

impl When {
    /// The first time that it fires after `time`.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        let Some(cron) = &self.cron else { return self.at.filter(|at| *at > time) };
        let zone = self.time_zone.as_deref().unwrap_or("UTC");
        let local = Timestamp::from_second(time.timestamp()).ok()?.in_tz(zone).ok()?;
        let next = parse_cron(cron).ok()?.find_next_occurrence(&local, false).ok()?;
        Time::from_timestamp_secs(next.timestamp().as_second())
    }
}

/// Firings that were missed for longer than this are not made up for.
const CATCH_UP: TimeDelta = TimeDelta::days(8);

/// The last firing of each schedule since `read`, oldest first.
pub(crate) fn due_schedules<T>(
    schedules: &[T],
    when: fn(&T) -> &When,
    read: Option<Time>,
    now: Time,
) -> Vec<(Time, &T)> {
    let read = read.unwrap_or(now).max(now - CATCH_UP);
    let mut fired = Vec::new();
    for schedule in schedules {
        let firings =
            std::iter::successors(when(schedule).next_after(read), |at| when(schedule).next_after(*at));
        fired.extend(firings.take_while(|at| *at <= now).last().map(|at| (at, schedule)));
    }
    fired.sort_by_key(|(at, _)| *at);
    fired
}

pub(crate) fn parse_cron(text: &str) -> Result<croner::Cron, String> {
    let fields = text.split_whitespace().count();
    if fields != 5 {
        return Err(format!("has {fields} fields; write five, as in \"0 19 * * MON-FRI\""));
    }
    croner::Cron::from_str(text).map_err(|error| format!("is not a cron expression: {error}"))
}

/// The zone's name as the time zone database spells it.
pub(crate) fn parse_time_zone(text: &str) -> Result<String, String> {
    let known = TimeZone::get(text).ok().and_then(|zone| zone.iana_name().map(String::from));
    known.ok_or_else(|| "is not a time zone; use a name such as Europe/Berlin".into())
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("format" = "window"))]
pub struct Window(String);

const WEEK_MINUTES: i64 = 7 * 24 * 60;

fn minute_of_week(day: Weekday, time: impl Timelike) -> i64 {
    i64::from((day.num_days_from_monday() * 24 + time.hour()) * 60 + time.minute())
}

impl Window {
    /// Its start and end, in minutes since Monday 00:00.
    pub(crate) fn bounds(text: &str) -> Option<(i64, i64)> {
        let minute = |text: &str| {
            let (day, time) = text.trim().split_once(':')?;
            Some(minute_of_week(day.parse().ok()?, NaiveTime::parse_from_str(time, "%H:%M").ok()?))
        };
        let (start, end) = text.split_once('-')?;
        Some((minute(start)?, minute(end)?)).filter(|(start, end)| start != end)
    }

    /// `now` while it is open, else when it next opens.
    pub fn next_open(&self, now: Time) -> Option<Time> {
        let (start, end) = Self::bounds(&self.0)?;
        let since_start = (minute_of_week(now.weekday(), now) - start).rem_euclid(WEEK_MINUTES);
        if since_start < (end - start).rem_euclid(WEEK_MINUTES) {
            return Some(now);
        }
        Some(now.with_second(0)? + TimeDelta::minutes(WEEK_MINUTES - since_start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Time {
        text.parse().unwrap()
    }

    #[test]
    fn a_window_may_span_the_end_of_the_week() {
        let window = Window("Sun:23:00-mon:01:00".into());
        let monday = at("2026-11-02T00:30:00Z");
        assert_eq!(window.next_open(monday), Some(monday));
        assert_eq!(window.next_open(at("2026-11-02T01:00:20Z")), Some(at("2026-11-08T23:00:00Z")));
    }

    #[test]
    fn cron_follows_its_time_zone_across_daylight_saving() {
        let (cron, time_zone) = (Some("0 19 * * *".into()), Some("Europe/Berlin".into()));
        let schedule = When { cron, time_zone, at: None };
        assert_eq!(schedule.next_after(at("2026-10-24T12:00:00Z")), Some(at("2026-10-24T17:00:00Z")));
        assert_eq!(schedule.next_after(at("2026-10-24T17:00:00.5Z")), Some(at("2026-10-25T18:00:00Z")));
    }
}
