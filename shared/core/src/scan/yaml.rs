//! YAML in which all text stays text. CloudFormation reads YAML 1.1, where `no` and `12:30` are not strings, and it
//! replaces what is not ASCII.

use itertools::Itertools;
use serde_json::Value;

/// In double quotes, with escapes for all but printable ASCII.
pub(super) fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        ' '..='~' => character.into(),
        _ => format!("\\U{:08x}", u32::from(character)),
    });
    format!("\"{}\"", escaped.format(""))
}

fn scalar(value: &Value) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let Some(text) = value.as_str() else { return value.to_string() };
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it))
        && !WORDS.contains(&text.to_ascii_lowercase().as_str());
    if is_plain { text.into() } else { quoted(text) }
}

fn flow(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(flow).format(", ")),
        Value::Object(members) => {
            let member =
                |(key, value): (&String, _)| format!("{}: {}", scalar(&key.as_str().into()), flow(value));
            format!("{{{}}}", members.iter().map(member).format(", "))
        }
        _ => scalar(value),
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.values().all(is_empty),
        _ => value.is_null(),
    }
}

/// The members of a map, a line or more for each that is not empty.
pub(super) fn block(map: &Value, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let members = map.as_object().into_iter().flatten().filter(|(_, value)| !is_empty(value));
    let lines = members.map(|(key, value)| {
        let content = match value {
            Value::Object(_) => format!("\n{}", block(value, depth + 1)),
            Value::Array(items) if items.iter().any(Value::is_object) => {
                format!("\n{}", items.iter().map(|item| format!("{indent}  - {}\n", flow(item))).format(""))
            }
            _ => format!(" {}\n", flow(value)),
        };
        format!("{indent}{}:{content}", scalar(&key.as_str().into()))
    });
    lines.collect()
}
