//! The CDK package's `properties.ts`: an interface for each block, and a function that gives its form in a template.

use heck::ToLowerCamelCase;
use itertools::Itertools;
use serde_json::Value;
use spotkeeper_core::ids::Kind;

use crate::NOTICE;
use crate::attributes::attributes;
use crate::property::{self, Property, Shape, in_words};

pub fn properties() -> String {
    let kinds = Kind::ALL.map(|kind| {
        let blocks =
            block(kind, &format!("{kind}Properties"), &kind.to_string(), &property::properties(kind));
        format!("{blocks}\n{}", attribute_type(kind))
    });
    let imports = "import type { CfnResource, Duration } from \"aws-cdk-lib\";\n\nimport { optional, tagList } from \"./values\";";
    format!("// {NOTICE}\n\n{imports}\n\n{}", kinds.join("\n"))
}

fn member_name(name: &str) -> String {
    if name == "x86_64" { name.into() } else { in_words(name).to_lower_camel_case() }
}

/// Names follow from the path alone, so that a new property renames nothing.
fn block_name(prefix: &str, property: &Property) -> String {
    let is_list = matches!(property.shape, Shape::List(_));
    format!(
        "{prefix}{}",
        in_words(property.name.strip_suffix('s').filter(|_| is_list).unwrap_or(property.name))
    )
}

fn comment(text: &str) -> String {
    format!("  /** {} */\n", text.replace("*/", "*\\/"))
}

/// With the blocks in it, whose names start with `prefix`.
fn block(kind: Kind, name: &str, prefix: &str, members: &[Property]) -> String {
    let fields = members.iter().map(|it| {
        let (mark, declared) =
            (if it.is_required { "" } else { "?" }, type_of(&it.shape, &block_name(prefix, it)));
        let description = it.description(kind, member_name);
        format!("{}  readonly {}{mark}: {declared};\n", comment(&description), member_name(it.name))
    });
    let values = members.iter().map(|it| {
        let value = format!("block.{}", member_name(it.name));
        let converted = |value: &str| conversion(&it.shape, &block_name(prefix, it), value);
        let value = match converted("it") {
            Some(conversion) if !it.is_required => format!("optional({value}, (it) => {conversion})"),
            _ => converted(&value).unwrap_or(value),
        };
        format!("    {}: {value},\n", it.name)
    });
    let inner = members.iter().filter(|it| !it.shape.members().is_empty()).map(|it| {
        let name = block_name(prefix, it);
        block(kind, &name, &name, it.shape.members())
    });
    let export = if name == prefix { "" } else { "export " };
    let own = format!(
        "export interface {name} {{\n{}}}\n\n{export}function render{name}(block: {name}): Record<string, unknown> {{\n  \
         return {{\n{}  }};\n}}\n",
        fields.format(""),
        values.format("")
    );
    [own].into_iter().chain(inner).join("\n")
}

fn type_of(shape: &Shape, block: &str) -> String {
    match shape {
        Shape::Text => "string".into(),
        Shape::Time => "Date".into(),
        Shape::Choice(values) => values.iter().map(|value| Value::from(*value)).join(" | "),
        Shape::Boolean => "boolean".into(),
        Shape::Number => "number".into(),
        Shape::Seconds => "Duration".into(),
        Shape::Tags => "Readonly<Record<string, string>>".into(),
        Shape::Map(item) => format!("Readonly<Record<string, {}>>", type_of(item, block)),
        Shape::List(item) if matches!(**item, Shape::Choice(_)) => {
            format!("readonly ({})[]", type_of(item, block))
        }
        Shape::List(item) => format!("readonly {}[]", type_of(item, block)),
        Shape::Block(_) => block.into(),
    }
}

/// `None` if a template takes the value as it is.
fn conversion(shape: &Shape, block: &str, value: &str) -> Option<String> {
    match shape {
        Shape::Time => Some(format!("{value}.toISOString()")),
        Shape::Seconds => Some(format!("{value}.toSeconds()")),
        Shape::Tags => Some(format!("tagList({value})")),
        Shape::Block(_) => Some(format!("render{block}({value})")),
        Shape::List(item) => Some(format!("{value}.map((item) => {})", conversion(item, block, "item")?)),
        Shape::Text | Shape::Choice(_) | Shape::Boolean | Shape::Number | Shape::Map(_) => None,
    }
}

fn attribute_type(kind: Kind) -> String {
    let all = attributes(kind);
    let fields = all
        .iter()
        .map(|(name, _, text)| format!("{}  readonly {}: string;\n", comment(text), member_name(name)));
    let values = all
        .iter()
        .map(|(name, ..)| format!("    {}: resource.getAtt(\"{name}\").toString(),\n", member_name(name)));
    format!(
        "/** As of the last deployment. The SSM parameters under `parameterPath` have the live values. */\n\
         export interface {kind}Attributes {{\n{}}}\n\n\
         export function attributesOf{kind}(resource: CfnResource): {kind}Attributes {{\n  return {{\n{}  }};\n}}\n",
        fields.format(""),
        values.format("")
    )
}
