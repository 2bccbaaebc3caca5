//! Turns properties, as users type them, into a [`Spec`] or a list of every mistake in them.

mod capacity;
mod conform;
mod formats;
mod guest;
mod launchable;
mod mistake;
mod requirements;
mod rules;
mod scalar;
mod schema;
mod unknown;

pub(crate) use conform::conform;
pub(crate) use launchable::{Sources, longest_additions, unlaunchable};
pub use mistake::{Mistake, Mistakes, Path, Segment};
pub(crate) use schema::schema_of;
pub use schema::{is_required, published_schema, schema};
use serde_json::Value;
pub(crate) use unknown::suggestion;

use crate::ids::{Kind, ResourceId};
use crate::spec::Spec;

/// Bytes of JSON. The largest user data and shutdown script together are well under it.
pub const SIZE_LIMIT: usize = 64 * 1024;
pub const NESTING_LIMIT: usize = 16;
/// Properties in one block, or tags in one property.
pub const BLOCK_LIMIT: usize = 100;
/// These are for CloudFormation, which passes them on.
const CLOUDFORMATION_PROPERTIES: [&str; 2] = ["ServiceToken", "ServiceTimeout"];

/// `imported` says that the resource already has the settings of an instance that it adopted.
pub fn parse(kind: Kind, properties: &Value, imported: bool) -> Result<Spec, Mistakes> {
    read(kind, properties, imported, false)
}

/// Checks properties straight from a template, where an intrinsic function may stand for any value.
pub fn check_template_properties(kind: Kind, properties: &Value) -> Vec<Mistake> {
    read(kind, properties, false, true).err().map(|mistakes| mistakes.0).unwrap_or_default()
}

/// The resource that `ImportFrom` names, if it names one of ours. That says who owns it, and is no part of its spec.
pub fn imported_resource(kind: Kind, properties: &Value) -> Option<ResourceId> {
    let schema = &schema(kind)["properties"]["ImportFrom"];
    ResourceId::parse(conform(properties.get("ImportFrom")?, schema, false).value.as_str()?)
}

fn read(kind: Kind, properties: &Value, imported: bool, in_template: bool) -> Result<Spec, Mistakes> {
    within_limits(properties)?;
    let mut properties = properties.clone();
    if let Some(members) = properties.as_object_mut() {
        members.retain(|name, _| !CLOUDFORMATION_PROPERTIES.contains(&name.as_str()));
    }
    let mut conformed = conform(&properties, schema(kind), in_template);
    let takes_over = imported_resource(kind, &properties).is_some();
    if let Some(members) = conformed.value.as_object_mut().filter(|_| takes_over) {
        members.remove("ImportFrom");
    }
    let imported = imported || takes_over && in_template;
    let mut mistakes = conformed.mistakes;
    let spec = Spec::from_properties(kind, conformed.value);
    match &spec {
        Ok(spec) => {
            // A rule that read a stand-in for an unreadable value would report a mistake that is not there.
            let unread = |path: &Path| conformed.unread.iter().any(|unread| unread.overlaps(path));
            let at_launch =
                if in_template { launchable::check(spec, &Sources::default()) } else { Vec::new() };
            let broken = rules::check(spec, imported).into_iter().chain(at_launch);
            mistakes.extend(broken.filter(|rule| !rule.reads.iter().any(unread)).map(|rule| rule.mistake));
        }
        Err(error) if conformed.unread.is_empty() => mistakes.push(Mistake::new("", error.to_string())),
        Err(_) => {}
    }
    spec.ok().filter(|_| mistakes.is_empty()).ok_or(Mistakes(mistakes))
}

pub(crate) fn within_limits(value: &Value) -> Result<(), Mistakes> {
    fn deeper_than(value: &Value, depth: usize) -> bool {
        match value {
            Value::Object(members) => {
                depth == 0 || members.values().any(|member| deeper_than(member, depth - 1))
            }
            Value::Array(items) => depth == 0 || items.iter().any(|item| deeper_than(item, depth - 1)),
            _ => false,
        }
    }
    if deeper_than(value, NESTING_LIMIT) {
        return Err(Mistake::new("", format!("the input nests deeper than {NESTING_LIMIT} levels")).into());
    }
    match value.to_string().len() {
        size if size > SIZE_LIMIT => {
            Err(Mistake::new("", format!("the input is {size} bytes; the limit is {SIZE_LIMIT}")).into())
        }
        _ => Ok(()),
    }
}
