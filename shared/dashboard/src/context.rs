//! What CloudWatch's `widgetContext` says of the viewer and the dashboard.

use chrono::{FixedOffset, Offset, TimeDelta, Utc};
use serde_json::Value;
use spotkeeper_core::Time;

const DEFAULT_PERIOD: TimeDelta = TimeDelta::days(7);
/// An instance's lifetime is kept no longer.
const LONGEST_PERIOD: TimeDelta = TimeDelta::days(400);

/// The ARNs of the two functions.
#[derive(Clone, Debug)]
pub struct Endpoints {
    pub dashboard: String,
    pub console: String,
}

#[derive(Clone, Debug)]
pub struct Context {
    pub(crate) endpoints: Endpoints,
    pub(crate) is_dark: bool,
    pub(crate) offset: FixedOffset,
    pub(crate) now: Time,
    /// Before `to`.
    pub(crate) from: Time,
    /// Not after `now`.
    pub(crate) to: Time,
}

impl Context {
    pub fn new(event: &Value, endpoints: Endpoints, now: Time) -> Self {
        let context = &event["widgetContext"];
        let range =
            context["timeRange"].get("zoom").filter(|it| it.is_object()).unwrap_or(&context["timeRange"]);
        let time = |name: &str| Time::from_timestamp_millis(range[name].as_f64()? as i64);
        let to = time("end").unwrap_or(now).clamp(now - LONGEST_PERIOD, now);
        let from = time("start")
            .unwrap_or(to - DEFAULT_PERIOD)
            .clamp(to - LONGEST_PERIOD, to - TimeDelta::minutes(1));
        let offset = context["timezone"]["offsetISO"].as_str().and_then(|text| text.parse().ok());
        Self {
            endpoints,
            is_dark: context["theme"] == "dark",
            offset: offset.unwrap_or(Utc.fix()),
            now,
            from,
            to,
        }
    }

    /// In the viewer's time zone.
    pub(crate) fn time(&self, time: Time, format: &str) -> String {
        time.with_timezone(&self.offset).format(format).to_string()
    }

    pub(crate) fn period(&self) -> String {
        let [from, to] = [self.from, self.to].map(|time| self.time(time, "%b %-d, %R"));
        format!("{from} to {to}, UTC{}", self.offset).replace("+00:00", "")
    }

    /// How far into the period a time is, from 0 to 1.
    pub(crate) fn share(&self, time: Time) -> f64 {
        ((time - self.from).as_seconds_f64() / (self.to - self.from).as_seconds_f64()).clamp(0.0, 1.0)
    }
}
