//! Properties as users type them, through the one parser that every entry point uses.

mod capacity;
mod examples;
mod forms;
mod launchable;
mod limits;
mod mistakes;
mod mounts;
mod random;
mod rules;

use serde_json::{Value, json};
use spotkeeper_core::ids::Kind::{self, SpotGroup, SpotRequest, StatefulNode, VolumeAttachment};
use spotkeeper_core::input::parse;

/// The least that a kind needs, with these properties added. A null removes one.
fn least(kind: Kind, changes: Value) -> Value {
    let (image, subnets) = ("ami-0123abcd", ["subnet-0123abcd"]);
    let mut properties = match kind {
        SpotRequest => json!({"ImageId": image, "InstanceType": "m5.large"}),
        StatefulNode | SpotGroup => {
            json!({"ImageId": image, "InstanceTypes": ["m5.large"], "SubnetIds": subnets})
        }
        VolumeAttachment => {
            json!({"VolumeId": "vol-0123abcd", "Device": "/dev/sdf", "InstanceId": "i-0123abcd"})
        }
    };
    if kind == SpotGroup {
        properties["Capacity"] = json!({"Minimum": 1, "Maximum": 3});
    }
    for (name, value) in changes.as_object().expect("a block") {
        properties[name] = value.clone();
    }
    properties
}

/// The clean form of properties that must be accepted.
#[track_caller]
fn read(kind: Kind, changes: Value) -> Value {
    match parse(kind, &least(kind, changes), false) {
        Ok(spec) => spec.properties(),
        Err(mistakes) => panic!("refused: {mistakes}"),
    }
}

#[track_caller]
fn mistakes(kind: Kind, changes: Value) -> Vec<String> {
    let mistakes = parse(kind, &least(kind, changes), false).expect_err("it is refused");
    mistakes.0.iter().map(ToString::to_string).collect()
}

/// Asserts that there is one mistake, and how it begins.
#[track_caller]
fn assert_refused(kind: Kind, changes: Value, start: &str) {
    let found = mistakes(kind, changes);
    assert!(found.len() == 1 && found[0].starts_with(start), "expected `{start}…`, got {found:?}");
}

/// As CloudFormation sends it: numbers and booleans are text, at any depth.
fn stringified(value: &Value) -> Value {
    match value {
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
        Value::Array(items) => items.iter().map(stringified).collect(),
        Value::Object(members) => members.iter().map(|(name, it)| (name.clone(), stringified(it))).collect(),
        Value::Null | Value::String(_) => value.clone(),
    }
}

/// The JSON pointer of every value inside this one.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, it)| (index.to_string(), it)).collect(),
        Value::Object(members) => members.iter().map(|(name, it)| (name.clone(), it)).collect(),
        _ => Vec::new(),
    };
    let below = |(name, child): (String, &Value)| {
        let name = name.replace('~', "~0").replace('/', "~1");
        std::iter::once(String::new()).chain(pointers(child)).map(move |rest| format!("/{name}{rest}"))
    };
    children.into_iter().flat_map(below).collect()
}
