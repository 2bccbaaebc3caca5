//! Brings input into the clean form that a schema describes, and notes whatever cannot be.
//!
//! CloudFormation sends numbers and booleans as text, people write enum values in any case, and a list
//! parameter often arrives as one string. A JSON Schema validator would only reject all of those.

use itertools::Itertools;
use regex_lite::Regex;
use serde_json::{Map, Value, json};

use super::scalar::{scalar_text, shown};
use super::schema::is_required;
use super::unknown::{self, folded, suggestion};
use super::{BLOCK_LIMIT, Mistake, Path, formats};
use crate::spec::UserData;

#[derive(Default)]
pub(crate) struct Conformed {
    /// Has the right shape even with mistakes: what could not be read is left out, or has a stand-in.
    pub value: Value,
    pub mistakes: Vec<Mistake>,
    pub unread: Vec<Path>,
    in_template: bool,
}

pub(crate) fn conform(value: &Value, schema: &Value, in_template: bool) -> Conformed {
    let mut conformed = Conformed { in_template, ..Conformed::default() };
    conformed.value = conformed.read(value, schema, &Path::default()).unwrap_or_else(|| stand_in(schema));
    conformed
}

impl Conformed {
    fn read(&mut self, value: &Value, schema: &Value, path: &Path) -> Option<Value> {
        let is_tags = schema["format"] == "tags";
        if let Some(script) =
            literal_script(value).filter(|_| self.in_template && schema["format"] == "user-data")
        {
            return self.read(&UserData::encode(script).as_base64().into(), schema, path);
        }
        if self.in_template && (is_intrinsic(value) || is_tags && holds_intrinsic(value)) {
            self.unread.push(path.clone());
            return None;
        }
        let read = match schema["type"].as_str() {
            _ if is_tags => formats::tags(value),
            Some("object") => self.object(value, schema, path),
            Some("array") => self.list(value, schema, path),
            Some("boolean") => boolean(value),
            Some("integer" | "number") => number(value, schema),
            Some("string") => text(value, schema),
            _ => Ok(value.clone()),
        };
        read.map_err(|message| self.reject(path.clone(), message)).ok()
    }

    fn reject(&mut self, path: Path, message: String) {
        self.unread.push(path.clone());
        self.mistakes.push(Mistake { path, message });
    }

    fn object(&mut self, value: &Value, schema: &Value, path: &Path) -> Result<Value, String> {
        let given = value
            .as_object()
            .ok_or_else(|| format!("expected a block of properties, got {}", shown(value)))?;
        if schema["additionalProperties"].is_object() {
            return self.map(given, schema, path);
        }
        let Some(known) = schema["properties"].as_object() else { return Ok(value.clone()) };
        if given.len() > BLOCK_LIMIT {
            return Err(format!("has {} properties; the limit is {BLOCK_LIMIT}", given.len()));
        }
        let mut misspelt = Vec::new();
        for name in given.keys().filter(|name| !known.contains_key(*name)) {
            let (message, meant) = unknown::explain(name, known, path.0.is_empty());
            self.mistakes.push(Mistake { path: path.key(name), message });
            self.unread.extend(meant.map(|meant| path.key(meant)));
            misspelt.extend(meant);
        }
        let mut clean = Map::new();
        for (name, property) in known {
            let (path, required) = (path.key(name), is_required(schema, name));
            let given = given.get(name).filter(|value| !value.is_null());
            if required && given.is_none() && !misspelt.contains(&name.as_str()) {
                self.reject(path.clone(), "is required".into());
            }
            let read = given.and_then(|value| self.read(value, property, &path));
            clean.extend(
                read.or_else(|| required.then(|| stand_in(property))).map(|value| (name.clone(), value)),
            );
        }
        Ok(clean.into())
    }

    /// A block whose names are the user's own.
    fn map(&mut self, given: &Map<String, Value>, schema: &Value, path: &Path) -> Result<Value, String> {
        if let Some(limit) = schema["maxProperties"].as_u64().filter(|limit| given.len() as u64 > *limit) {
            return Err(format!("has {} entries; the limit is {limit}", given.len()));
        }
        if given.keys().any(|name| !(1..=255).contains(&name.trim().chars().count())) {
            return Err("each name must have 1 to 255 characters".into());
        }
        let entry = |(name, value): (&String, &Value)| {
            let schema = &schema["additionalProperties"];
            (
                name.trim().to_owned(),
                self.read(value, schema, &path.key(name)).unwrap_or_else(|| stand_in(schema)),
            )
        };
        Ok(Value::Object(given.iter().map(entry).collect()))
    }

    fn list(&mut self, value: &Value, schema: &Value, path: &Path) -> Result<Value, String> {
        let item_schema = &schema["items"];
        let holds_ids = item_schema["pattern"].is_string();
        let items: Vec<Value> = match (value, scalar_text(value)) {
            (Value::Array(items), _) => items.clone(),
            (_, Some(text)) if holds_ids => text.split_terminator(',').map(Value::from).collect(),
            (_, Some(text)) if item_schema["type"] == "string" => vec![text.into()],
            _ => return Err(format!("expected a list, got {}", shown(value))),
        };
        if let Some(limit) = schema["maxItems"].as_u64().filter(|limit| items.len() as u64 > *limit) {
            return Err(format!("has {} entries; the limit is {limit}", items.len()));
        }
        if items.is_empty() && schema["minItems"].as_u64() > Some(0) {
            return Err("is empty; give at least one entry".into());
        }
        let clean = items.iter().enumerate().map(|(index, item)| {
            self.read(item, item_schema, &path.index(index)).unwrap_or_else(|| stand_in(item_schema))
        });
        Ok(if holds_ids { clean.unique_by(Value::to_string).collect() } else { clean.collect() })
    }
}

/// What `Fn::Base64` encodes, up to the first part that CloudFormation would fill in.
fn literal_script(value: &Value) -> Option<&str> {
    let (encoded, substituted) = (&value["Fn::Base64"], &value["Fn::Base64"]["Fn::Sub"]);
    let text =
        encoded.as_str().or_else(|| substituted.as_str().or(substituted[0].as_str())?.split("${").next());
    text?.split("{{resolve:").next()
}

fn is_intrinsic(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.keys().any(|key| key == "Ref" || key.starts_with("Fn::")),
        Value::String(text) => text.contains("{{resolve:"),
        _ => false,
    }
}

fn holds_intrinsic(value: &Value) -> bool {
    match value {
        Value::Object(members) => is_intrinsic(value) || members.values().any(holds_intrinsic),
        Value::Array(items) => items.iter().any(holds_intrinsic),
        _ => is_intrinsic(value),
    }
}

/// Any value of the right shape, so that the rest of the input can still be checked.
fn stand_in(schema: &Value) -> Value {
    match schema["type"].as_str() {
        Some("object") => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            let required = properties.filter(|(name, _)| is_required(schema, name));
            Value::Object(required.map(|(name, property)| (name.clone(), stand_in(property))).collect())
        }
        Some("array") => json!([]),
        Some("boolean") => json!(false),
        Some("integer" | "number") => json!(0),
        _ => schema["enum"].get(0).cloned().unwrap_or(json!("")),
    }
}

fn boolean(value: &Value) -> Result<Value, String> {
    // YAML 1.1, which CloudFormation reads, has three spellings of each.
    match scalar_text(value).unwrap_or_default().trim().to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true.into()),
        "false" | "no" | "off" => Ok(false.into()),
        _ => Err(format!("expected true or false, got {}", shown(value))),
    }
}

fn number(value: &Value, schema: &Value) -> Result<Value, String> {
    let whole = schema["type"] == "integer";
    let number = scalar_text(value)
        .and_then(|text| text.trim().parse::<f64>().ok())
        .filter(|number| number.is_finite() && (!whole || number.fract() == 0.0))
        .ok_or_else(|| {
            format!("expected a {}number, got {}", if whole { "whole " } else { "" }, shown(value))
        })?;
    if let Some(floor) = schema["exclusiveMinimum"].as_f64().filter(|floor| number <= *floor) {
        return Err(format!("must be more than {floor}"));
    }
    let least = schema["minimum"].as_f64().unwrap_or(0.0);
    let most = schema["maximum"].as_f64().unwrap_or(u32::MAX.into());
    if !(least..=most).contains(&number) {
        return Err(format!("must be from {least} to {most}, got {}", shown(value)));
    }
    Ok(if whole { json!(number as i64) } else { json!(number) })
}

fn text(value: &Value, schema: &Value) -> Result<Value, String> {
    let text = scalar_text(value).ok_or_else(|| format!("expected text, got {}", shown(value)))?;
    if let Some(limit) = schema["maxLength"].as_u64().filter(|limit| text.chars().count() as u64 > *limit) {
        return Err(format!("is longer than {limit} characters"));
    }
    if let Some(values) = schema["enum"].as_array() {
        return choice(&text, values, &schema["x-aliases"]);
    }
    if let Some(format) = schema["format"].as_str() {
        return formats::read(format, text.trim());
    }
    if let Some(pattern) = schema["pattern"].as_str() {
        let expects = schema["x-expects"].as_str().unwrap_or(pattern);
        let matches = Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text.trim()));
        return matches
            .then(|| text.trim().into())
            .ok_or_else(|| format!("expected {expects}, got {}", shown(value)));
    }
    match schema["minLength"].as_u64().filter(|least| (text.chars().count() as u64) < *least) {
        Some(1) => Err("is empty; give a value, or leave the property out with AWS::NoValue".into()),
        Some(least) => Err(format!("is shorter than {least} characters")),
        None => Ok(text.into()),
    }
}

fn choice(text: &str, values: &[Value], aliases: &Value) -> Result<Value, String> {
    let names = || values.iter().filter_map(Value::as_str);
    let aliases = aliases.as_object().into_iter().flatten().map(|(alias, value)| (alias.as_str(), value));
    let mut spellings = names().zip(values).chain(aliases);
    let found = spellings.find(|(spelling, _)| folded(spelling) == folded(text));
    found.map(|(_, value)| value.clone()).ok_or_else(|| {
        let given = shown(&text.into());
        match suggestion(text, names()) {
            Some(meant) => format!("unknown value {given}; did you mean {meant}?"),
            None => format!("unknown value {given}; use one of {}", names().join(", ")),
        }
    })
}
