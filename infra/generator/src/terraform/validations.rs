//! The schema's limits, as conditions that fail at plan.

use itertools::Itertools;
use serde_json::Value;

use super::hcl::quoted;
use super::names;
use crate::property::{Property, Shape};

/// Each condition, with its message.
pub fn of(property: &Property, name: &str) -> Vec<(String, String)> {
    within(&property.shape, property.schema, &format!("var.{name}"), name, 0)
}

/// `value` is the expression for what `path` names. `depth` counts the lists around it.
fn within(shape: &Shape, schema: &Value, value: &str, path: &str, depth: usize) -> Vec<(String, String)> {
    let item = if depth == 0 { "item".into() } else { format!("item{}", depth + 1) };
    let for_each = |shape, schema| {
        let inner = within(shape, schema, &item, &format!("{path}[*]"), depth + 1).into_iter();
        inner
            .map(|(condition, message)| (format!("alltrue([for {item} in {value} : {condition}])"), message))
            .collect_vec()
    };
    let inner = match shape {
        Shape::List(shape) => for_each(shape, &schema["items"]),
        Shape::Map(shape) => for_each(shape, &schema["additionalProperties"]),
        Shape::Block(members) => {
            let of_member = |member: &Property| {
                let name = names::member(member.name);
                within(
                    &member.shape,
                    member.schema,
                    &format!("{value}.{name}"),
                    &format!("{path}.{name}"),
                    depth,
                )
            };
            members.iter().flat_map(of_member).collect()
        }
        _ => Vec::new(),
    };
    let own = limits(shape, schema, value)
        .into_iter()
        .map(|(condition, need)| (condition, format!("{path} must {need}.")));
    own.chain(inner)
        .map(|(condition, message)| (format!("{value} == null ? true : {condition}"), message))
        .collect()
}

fn limits(shape: &Shape, schema: &Value, value: &str) -> Vec<(String, String)> {
    let matches = |pattern: &str| format!("can(regex({}, {value}))", quoted(pattern));
    let length = format!("length({value})");
    let found = match shape {
        Shape::Choice(values) => {
            let list = values.iter().map(|it| quoted(it)).join(", ");
            vec![Some((format!("contains([{list}], {value})"), format!("be one of: {}", values.join(", "))))]
        }
        Shape::Time => {
            vec![Some((
                format!("can(timeadd({value}, \"0s\"))"),
                "be a time such as 2027-01-31T18:00:00Z".into(),
            ))]
        }
        Shape::Text => {
            let pattern = schema["pattern"].as_str().zip(schema["x-expects"].as_str()).or(format(schema));
            vec![
                pattern.map(|(pattern, expected)| (matches(pattern), format!("be {expected}"))),
                bounds(schema, &length, ["minLength", "maxLength"])
                    .map(|(it, range)| (it, format!("have {range} characters"))),
            ]
        }
        Shape::Number | Shape::Seconds => vec![
            (schema["type"] == "integer")
                .then(|| (format!("floor({value}) == {value}"), "be a whole number".into())),
            schema
                .get("exclusiveMinimum")
                .map(|least| (format!("{value} > {least}"), format!("be above {least}"))),
            bounds(schema, value, ["minimum", "maximum"]).map(|(it, range)| (it, format!("be {range}"))),
        ],
        Shape::List(_) | Shape::Map(_) => [["minItems", "maxItems"], ["minProperties", "maxProperties"]]
            .map(|keys| {
                bounds(schema, &length, keys).map(|(it, range)| (it, format!("have {range} entries")))
            })
            .into(),
        Shape::Boolean | Shape::Tags | Shape::Block(_) => Vec::new(),
    };
    found.into_iter().flatten().collect()
}

/// As much of a `format` as a pattern can tell, and what it expects.
fn format(schema: &Value) -> Option<(&'static str, &'static str)> {
    match schema["format"].as_str()? {
        "cron" => Some((r"^\s*(\S+\s+){4}\S+\s*$", "a cron expression of five fields")),
        "ipv4" => Some((r"^([0-9]{1,3}\.){3}[0-9]{1,3}$", "an IPv4 address")),
        "mount-point" => Some(("^/.", "an absolute path")),
        "user-data" => Some((r"^[A-Za-z0-9+/=\s]*$", "base64; give plain text as user_data")),
        "window" => {
            Some((r"^[A-Za-z]+:\d+:\d+\s*-\s*[A-Za-z]+:\d+:\d+$", "a period such as Sun:02:00-Sun:04:00"))
        }
        _ => None,
    }
}

/// The condition that `value` is within the two keywords, and the range in words.
fn bounds(schema: &Value, value: &str, keywords: [&str; 2]) -> Option<(String, String)> {
    match keywords.map(|keyword| schema[keyword].as_f64()) {
        [Some(least), Some(most)] => {
            Some((format!("{value} >= {least} && {value} <= {most}"), format!("{least} to {most}")))
        }
        [Some(least), None] => Some((format!("{value} >= {least}"), format!("at least {least}"))),
        [None, Some(most)] => Some((format!("{value} <= {most}"), format!("at most {most}"))),
        [None, None] => None,
    }
}
