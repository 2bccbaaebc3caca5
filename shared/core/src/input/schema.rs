//! The JSON Schema of each kind.

use std::sync::OnceLock;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::ids::Kind;
use crate::spec::{AttachmentSpec, GroupSpec, NodeSpec, RequestSpec};

/// The clean form of a kind's properties. Input is more forgiving: see [`super::conform`].
pub fn schema(kind: Kind) -> &'static Value {
    static SCHEMAS: [OnceLock<Value>; Kind::ALL.len()] = [const { OnceLock::new() }; Kind::ALL.len()];
    SCHEMAS[kind as usize].get_or_init(|| {
        let mut schema = match kind {
            Kind::SpotRequest => schema_of::<RequestSpec>(),
            Kind::StatefulNode => schema_of::<NodeSpec>(),
            Kind::SpotGroup => schema_of::<GroupSpec>(),
            Kind::VolumeAttachment => schema_of::<AttachmentSpec>(),
        };
        schema["title"] = format!("Custom::{kind}").into();
        allow_resource_id(&mut schema["properties"]["ImportFrom"], kind);
        schema
    })
}

/// Every kind's `ImportFrom` takes the id of a resource of that kind, beside what its spec can adopt from EC2.
fn allow_resource_id(import: &mut Value, kind: Kind) {
    let prefix = kind.prefix();
    let additions = [
        ("pattern", "|", format!("^{prefix}-[0-9a-f]{{20}}$")),
        ("x-expects", " or ", format!("the id of a {kind} ({prefix}-…)")),
        (
            "description",
            " ",
            format!("The id of a {kind} that no stack owns takes that over, with no restart."),
        ),
    ];
    for (key, separator, addition) in additions {
        import[key] =
            import[key].as_str().map_or(addition.clone(), |own| [own, &addition].join(separator)).into();
    }
    import["type"] = "string".into();
}

/// The schema for other tools, which also meet CloudFormation's own properties and tags as a list.
pub fn published_schema(kind: Kind) -> Value {
    let mut published = schema(kind).clone();
    let entry = json!({
        "type": "object",
        "properties": {"Key": {"type": "string"}, "Value": {"type": "string"}},
        "required": ["Key"],
        "additionalProperties": false,
    });
    let properties = published["properties"].as_object_mut().into_iter().flat_map(|all| all.values_mut());
    for tags in properties.filter(|property| property["format"] == "tags") {
        tags["type"] = json!(["object", "array"]);
        tags["items"] = entry.clone();
    }
    for name in super::CLOUDFORMATION_PROPERTIES {
        published["properties"][name] = json!({"description": "Read by CloudFormation."});
    }
    published
}

pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = crate::to_json(&settings.into_generator().into_root_schema_for::<T>());
    simplify(&mut schema);
    schema
}

/// Leaves one `type` and at most one `enum` in each schema, and closes objects to unknown properties.
fn simplify(schema: &mut Value) {
    let Some(members) = schema.as_object_mut() else { return };
    if let Some(Value::Array(options)) = members.remove("anyOf")
        && let Some(Value::Object(present)) = options.into_iter().find(|option| option["type"] != "null")
    {
        for (key, value) in present {
            members.entry(key).or_insert(value);
        }
    }
    if let Some(Value::Array(options)) = members.remove("oneOf") {
        let values = |option: &Value| {
            option["enum"].as_array().cloned().unwrap_or_else(|| vec![option["const"].clone()])
        };
        members.insert("enum".into(), options.iter().flat_map(values).collect());
        members.insert("type".into(), "string".into());
    }
    if let Some(Value::Array(types)) = members.get("type") {
        members["type"] = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
    }
    if let Some(Value::Array(values)) = members.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::String(description)) = members.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Object(properties)) = members.get_mut("properties") {
        properties.values_mut().for_each(simplify);
        members.insert("additionalProperties".into(), false.into());
    }
    members.get_mut("items").map(simplify);
}

pub fn is_required(object: &Value, name: &str) -> bool {
    object["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}
