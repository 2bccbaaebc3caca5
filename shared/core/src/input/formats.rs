//! Readers for the schema's `format`s.

use std::net::Ipv4Addr;

use chrono::{DateTime, Datelike};
use itertools::Itertools;
use serde_json::{Value, json};

use super::BLOCK_LIMIT;
use super::scalar::{scalar_text, shown};
use crate::spec::{UserData, When, Window, parse_cron, parse_time_zone};
use crate::tags::{ADOPT, PREFIX, Tags};

pub(super) fn read(format: &str, text: &str) -> Result<Value, String> {
    let expected = |what: &str| format!("expected {what}, got {}", shown(&text.into()));
    match format {
        "cron" => cron(text).map(Value::from),
        "date-time" => DateTime::parse_from_rfc3339(text)
            .ok()
            .map(|time| time.to_utc())
            .filter(|time| (1970..=9999).contains(&time.year()))
            .map(|time| json!(time))
            .ok_or_else(|| expected("a time with its offset, such as 2027-01-31T18:00:00Z")),
        "hostname" => {
            hostname(text).map(Value::from).ok_or_else(|| expected("a name such as db.example.com"))
        }
        "ipv4" => text.parse::<Ipv4Addr>().map(|_| text.into()).map_err(|_| expected("an IPv4 address")),
        "mount-point" => super::guest::mount_point(text).map(Value::from),
        "time-zone" => parse_time_zone(text).map(Value::from),
        "user-data" => UserData::parse(text).map(|data| data.as_base64().into()),
        "window" => Window::bounds(text)
            .map(|_| text.into())
            .ok_or_else(|| expected("a period such as Sun:02:00-Sun:04:00")),
        _ => Ok(text.into()),
    }
}

fn cron(text: &str) -> Result<String, String> {
    parse_cron(text)?;
    let text = text.split_whitespace().join(" ");
    let schedule = When { cron: Some(text.clone()), ..When::default() };
    let first = schedule.next_after(DateTime::UNIX_EPOCH);
    first.map(|_| text).ok_or_else(|| "names a day that never comes; check the day and the month".into())
}

fn hostname(text: &str) -> Option<String> {
    let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    (name.len() <= 253 && name.strip_prefix("*.").unwrap_or(&name).split('.').all(is_label)).then_some(name)
}

pub(super) fn tags(value: &Value) -> Result<Value, String> {
    let pairs: Vec<(String, &Value)> = match value {
        Value::Object(members) => members.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => items.iter().map(listed_tag).try_collect()?,
        _ => return Err(format!("expected a map, or a list of Key and Value, got {}", shown(value))),
    };
    if pairs.len() > BLOCK_LIMIT {
        return Err(format!("has {} tags, and EC2 takes 50 in all", pairs.len()));
    }
    let mut tags = Tags::new();
    let mut faults = Vec::new();
    for (key, value) in pairs {
        let value = if value.is_null() { Some(String::new()) } else { scalar_text(value) };
        let fault = match value {
            _ if key.is_empty() || key.chars().count() > 128 => "needs a key of 1 to 128 characters",
            _ if key != ADOPT
                && [PREFIX, "aws:"].iter().any(|prefix| key.to_lowercase().starts_with(prefix)) =>
            {
                "uses a reserved prefix; rename it"
            }
            None => "needs text as its value",
            Some(value) if value.chars().count() > 256 => "has a value longer than 256 characters",
            Some(value) if tags.get(&key).is_some_and(|earlier| *earlier != value) => "is given two values",
            Some(value) => {
                tags.insert(key, value);
                continue;
            }
        };
        faults.push(format!("the tag {} {fault}", shown(&key.into())));
    }
    if faults.is_empty() { Ok(json!(tags)) } else { Err(faults.join("; ")) }
}

fn listed_tag(item: &Value) -> Result<(String, &Value), String> {
    let members =
        item.as_object().filter(|members| members.keys().all(|name| name == "Key" || name == "Value"));
    let key = members.and_then(|members| scalar_text(members.get("Key")?));
    Ok((key.ok_or("each entry of the list takes Key and Value, and nothing else")?, &item["Value"]))
}
