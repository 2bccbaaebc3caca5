//! The console's replies, as tables for people.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::terminal::{one_line, table};

pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).join(", "),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name}={}", text(value))).join(" ")
        }
        other => other.to_string(),
    }
}

/// CloudFormation shows a reason on one line, so the control plane parts its mistakes with bars.
pub fn mistakes(message: &Value) -> String {
    one_line(&text(message)).replace(" | ", "\nerror: ")
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn time(value: &Value, format: &str) -> String {
    let written = text(value);
    written.parse::<DateTime<Utc>>().map_or(written, |time| time.format(format).to_string())
}

/// One row per item, given each column's heading and field.
fn columns<const N: usize>(list: &[Value], columns: [(&str, &str); N]) -> String {
    let rows = list.iter().map(|item| columns.map(|(_, field)| text(&item[field])));
    table(&columns.map(|(heading, _)| heading), rows)
}

/// One row per field that has a value.
fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, &'a Value)>) -> String {
    let rows = fields.into_iter().map(|(name, value)| [name.to_owned(), text(value)]);
    table(&[], rows.filter(|[_, value]| !value.is_empty()))
}

fn object(value: &Value) -> String {
    fields(value.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value)))
}

pub fn resources(list: &[Value]) -> String {
    columns(
        list,
        [("ID", "Id"), ("KIND", "Kind"), ("NAME", "Name"), ("STATE", "State"), ("SETTLED", "Settled")],
    )
}

pub fn list(reply: &Value) -> String {
    match items(&reply["Resources"]) {
        [] => "No resources.".to_owned(),
        list => resources(list),
    }
}

pub fn kept(reply: &Value) -> String {
    let things @ [_, ..] = items(&reply["Kept"]) else { return "Nothing is kept.".to_owned() };
    let row = |thing: &Value| {
        let [id, kind, source, name, detail] =
            ["Id", "Type", "KeptFrom", "Name", "Detail"].map(|it| text(&thing[it]));
        let cost = thing["MonthlyCost"].as_f64().map_or("unknown".to_owned(), |cost| format!("{cost:.2}"));
        [id, kind, source, name, detail, cost]
    };
    let unpriced = things.iter().any(|thing| thing["MonthlyCost"].is_null());
    format!(
        "{}\n\nAbout ${:.2} a month{}.",
        table(&["ID", "TYPE", "KEPT FROM", "NAME", "DETAIL", "$/MONTH"], things.iter().map(row)),
        reply["MonthlyCost"].as_f64().unwrap_or_default(),
        if unpriced { ", and more for what has no known price" } else { "" }
    )
}

pub fn instances(list: &[Value]) -> String {
    columns(
        list,
        [
            ("INSTANCE", "InstanceId"),
            ("TYPE", "InstanceType"),
            ("ZONE", "AvailabilityZone"),
            ("MARKET", "Lifecycle"),
            ("STATE", "State"),
            ("PHASE", "Phase"),
            ("PRIVATE IP", "PrivateIp"),
            ("PUBLIC IP", "PublicIp"),
        ],
    )
}

pub fn resource(reply: &Value) -> String {
    let summary = [
        "Id",
        "Kind",
        "Name",
        "Stack",
        "State",
        "Settled",
        "Reason",
        "Failure",
        "InstanceTypes",
        "Protected",
        "Kept",
        "Unaccounted",
    ];
    let mut sections = vec![fields(summary.map(|name| (name, &reply[name]))), object(&reply["Attributes"])];
    if let list @ [_, ..] = items(&reply["Instances"]) {
        sections.push(instances(list));
    }
    if let list @ [_, ..] = items(&reply["Backups"]) {
        sections.push(columns(list, [("BACKUP", "Id"), ("TIME", "Time"), ("COMPLETE", "Complete")]));
    }
    sections.iter().filter(|section| !section.is_empty()).join("\n\n")
}

/// Oldest first, so that the latest entry ends up beside the prompt.
pub fn history(reply: &Value) -> String {
    let row = |entry: &Value| [time(&entry["Time"], "%F %T"), text(&entry["Event"]), text(&entry["Reason"])];
    table(&["TIME (UTC)", "EVENT", "REASON"], items(&reply["Entries"]).iter().rev().map(row))
}

/// An entry's detail gets a row of its own, below its reason.
pub fn history_in_detail(reply: &Value) -> String {
    let entries = items(&reply["Entries"]).iter().flat_map(|entry| {
        let detail = entry.get("Detail").map(|detail| json!({"Reason": detail}));
        detail.into_iter().chain([entry.clone()])
    });
    history(&json!({"Entries": entries.collect::<Vec<_>>()}))
}

pub fn progress_line(entry: &Value) -> String {
    format!("  {}  {:<15}  {}", time(&entry["Time"], "%T"), text(&entry["Event"]), text(&entry["Reason"]))
}

pub fn plan(reply: &Value) -> String {
    let types = reply.get("InstanceTypes").map(|types| format!("Instance types: {}\n\n", text(types)));
    let effect = format!(
        "{}Effect: {}. {}",
        types.unwrap_or_default(),
        text(&reply["Effect"]),
        text(&reply["Reason"])
    );
    match items(&reply["Changes"]) {
        [] => effect,
        changes => {
            format!(
                "{}\n\n{effect}",
                columns(changes, [("PROPERTY", "Property"), ("EFFECT", "Effect"), ("REASON", "Reason")])
            )
        }
    }
}

pub fn savings(reply: &Value) -> String {
    let row = |name: String, totals: &Value| {
        let figure =
            |field: &str, places: usize| format!("{:.places$}", totals[field].as_f64().unwrap_or_default());
        let [spot, on_demand, unpriced] =
            ["SpotHours", "OnDemandHours", "UnpricedHours"].map(|it| figure(it, 1));
        let [cost, spares, saved] = ["Cost", "SpareCost", "Saved"].map(|it| figure(it, 2));
        [
            name,
            spot,
            on_demand,
            unpriced,
            cost,
            spares,
            saved,
            figure("Interruptions", 0),
            figure("DowntimeSeconds", 0),
        ]
    };
    let resources = items(&reply["Resources"]).iter().map(|resource| row(text(&resource["Name"]), resource));
    let header = [
        "NAME",
        "SPOT H",
        "ON-DEMAND H",
        "UNPRICED H",
        "COST $",
        "OF IT SPARES $",
        "SAVED $",
        "INTERRUPTIONS",
        "DOWN S",
    ];
    format!(
        "Estimates from {} to {} UTC\n\n{}",
        time(&reply["From"], "%F %R"),
        time(&reply["To"], "%F %R"),
        table(&header, resources.chain([row("Total".to_owned(), &reply["Total"])]))
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn what_has_no_known_price_is_not_shown_as_free() {
        let things = json!([{"Id": "vol-1", "MonthlyCost": 8.0}, {"Id": "vol-2"}]);
        let shown = super::kept(&json!({"Kept": things, "MonthlyCost": 8.0}));
        let ends: Vec<_> = shown.lines().filter_map(|line| line.split_whitespace().last()).collect();
        assert_eq!(ends[1..3], ["8.00", "unknown"]);
        assert!(shown.ends_with("About $8.00 a month, and more for what has no known price."), "{shown}");
    }
}
