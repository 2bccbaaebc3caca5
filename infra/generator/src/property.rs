//! A schema, as the tree that the front ends are written from.

use itertools::Itertools;
use serde_json::Value;
use spotkeeper_core::ids::Kind;
use spotkeeper_core::input::{is_required, schema};

/// Only a template has the choice.
const TAG_FORMS: &str = " A map, or a list of `Key` and `Value`.";

pub struct Property {
    /// As in a template.
    pub name: &'static str,
    pub is_required: bool,
    pub schema: &'static Value,
    pub shape: Shape,
}

pub enum Shape {
    Text,
    Time,
    Choice(Vec<&'static str>),
    Boolean,
    Number,
    Seconds,
    Tags,
    Map(Box<Shape>),
    List(Box<Shape>),
    Block(Vec<Property>),
}

pub fn properties(kind: Kind) -> Vec<Property> {
    members(schema(kind))
}

/// Those that are required first.
fn members(block: &'static Value) -> Vec<Property> {
    let all = block["properties"].as_object().into_iter().flatten().map(|(name, schema)| Property {
        name,
        is_required: is_required(block, name),
        schema,
        shape: shape(schema),
    });
    all.sorted_by_key(|property| !property.is_required).collect()
}

/// # Panics
/// If the front ends have no way to write it.
fn shape(schema: &'static Value) -> Shape {
    if let Some(values) = schema["enum"].as_array() {
        return Shape::Choice(values.iter().filter_map(Value::as_str).collect());
    }
    match (schema["type"].as_str(), schema["format"].as_str()) {
        (_, Some("tags")) => Shape::Tags,
        (_, Some("date-time")) => Shape::Time,
        (Some("string"), _) => Shape::Text,
        (Some("boolean"), _) => Shape::Boolean,
        (Some("integer"), _) if schema["x-unit"] == "seconds" => Shape::Seconds,
        (Some("integer" | "number"), _) => Shape::Number,
        (Some("array"), _) => Shape::List(Box::new(shape(&schema["items"]))),
        (Some("object"), _) if schema["properties"].is_object() => Shape::Block(members(schema)),
        (Some("object"), _) => Shape::Map(Box::new(shape(&schema["additionalProperties"]))),
        _ => panic!("no front end can write {schema}"),
    }
}

impl Shape {
    /// Of a block, or of the blocks in a list.
    pub fn members(&self) -> &[Property] {
        match self {
            Self::Block(members) => members,
            Self::List(item) => item.members(),
            _ => &[],
        }
    }
}

fn with_descendants(properties: &[Property]) -> Vec<&Property> {
    properties.iter().flat_map(|it| [it].into_iter().chain(with_descendants(it.shape.members()))).collect()
}

/// With each unit as one word, so that `MemoryMiB` can become `memory_mib`.
pub fn in_words(name: &str) -> String {
    name.replace("MiB", "Mib").replace("GiB", "Gib").replace("VCpu", "Vcpu")
}

impl Property {
    /// With the default, and with the properties that it mentions spelt by `spell`.
    pub fn description(&self, kind: Kind, spell: impl Fn(&str) -> String) -> String {
        let known = properties(kind);
        let known = with_descendants(&known).into_iter().map(|it| it.name).collect_vec();
        let respell = |code: &str| {
            let (path, value) = code.split_at(code.find(':').unwrap_or(code.len()));
            let is_path = path.split('.').all(|name| known.contains(&name));
            if is_path { path.split('.').map(&spell).join(".") + value } else { code.into() }
        };
        let text = self.schema["description"].as_str().unwrap_or_default().trim_end_matches(TAG_FORMS);
        let parts = text.split('`').enumerate();
        let text =
            parts.map(|(index, part)| if index % 2 == 1 { respell(part) } else { part.into() }).join("`");
        match &self.schema["default"] {
            Value::String(default) if !default.is_empty() => format!("{text} Defaults to `{default}`."),
            default @ (Value::Bool(_) | Value::Number(_)) => format!("{text} Defaults to {default}."),
            _ => text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_property_is_described_and_says_if_it_counts_seconds() {
        for kind in Kind::ALL {
            for Property { name, schema, shape, .. } in with_descendants(&properties(kind)) {
                let description = schema["description"].as_str().unwrap_or_default().to_lowercase();
                assert!(!description.is_empty(), "{kind} {name} has no doc comment");
                let counts_seconds = schema["type"] == "integer" && description.contains("seconds");
                assert_eq!(matches!(shape, Shape::Seconds), counts_seconds, "x-unit of {kind} {name}");
            }
        }
    }
}
