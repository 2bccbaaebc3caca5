//! The property reference, written from the schemas.

use itertools::Itertools;
use serde_json::Value;
use spotkeeper_core::ids::Kind;
use spotkeeper_core::input::{is_required, schema};

/// Markdown: a table for each kind, after tables of the properties that kinds share.
pub fn reference() -> String {
    let sections = [
        ("Request, node and group".into(), vec![Kind::SpotRequest, Kind::StatefulNode, Kind::SpotGroup]),
        ("Node and group".into(), vec![Kind::StatefulNode, Kind::SpotGroup]),
    ];
    let own = Kind::ALL.map(|kind| (format!("Custom::{kind}"), vec![kind]));
    let mut unlisted = Kind::ALL.map(|kind| rows(schema(kind), ""));
    let tables = sections.into_iter().chain(own).map(|(title, kinds): (String, Vec<Kind>)| {
        let is_shared = |row: &&String| kinds.iter().all(|kind| unlisted[*kind as usize].contains(row));
        let shared = unlisted[kinds[0] as usize].iter().filter(is_shared).cloned().collect_vec();
        for kind in kinds {
            unlisted[kind as usize].retain(|row| !shared.contains(row));
        }
        format!(
            "## {title}\n\n| Property | Takes | Default | Meaning |\n|---|---|---|---|\n{}\n",
            shared.join("\n")
        )
    });
    tables.collect_vec().join("\n")
}

fn rows(block: &Value, prefix: &str) -> Vec<String> {
    let properties = block["properties"].as_object().into_iter().flatten();
    let described = properties.flat_map(|(name, property)| {
        let default = match &property["default"] {
            _ if is_required(block, name) => "required".into(),
            Value::String(text) if !text.is_empty() => format!("`{text}`"),
            scalar @ (Value::Bool(_) | Value::Number(_)) => scalar.to_string(),
            _ => String::new(),
        };
        let meaning = property["description"].as_str().unwrap_or_default().replace('|', "\\|");
        itertools::chain!(
            [format!("| `{prefix}{name}` | {} | {default} | {meaning} |", takes(property))],
            rows(property, &format!("{prefix}{name}.")),
            rows(&property["items"], &format!("{prefix}{name}[].")),
        )
    });
    described.collect()
}

fn takes(property: &Value) -> String {
    if let Some(values) = property["enum"].as_array() {
        return values.iter().filter_map(Value::as_str).map(|value| format!("`{value}`")).join(", ");
    }
    match (property["type"].as_str().unwrap_or_default(), property["format"].as_str()) {
        (_, Some("tags")) => "tags".into(),
        (_, Some("date-time")) => "time".into(),
        ("array", _) if property["maxItems"].is_number() => format!("list of up to {}", property["maxItems"]),
        ("array", _) => "list".into(),
        ("integer", _) if property["maximum"].is_number() => {
            format!("{} to {}", property["minimum"], property["maximum"])
        }
        ("integer" | "number", _) => "number".into(),
        ("boolean", _) => "boolean".into(),
        ("object", _) if property["additionalProperties"].is_object() => "map".into(),
        ("object", _) => "block".into(),
        _ if property["maxLength"].is_number() => format!("text, up to {}", property["maxLength"]),
        _ => "text".into(),
    }
}
