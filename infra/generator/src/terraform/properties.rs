//! `properties.tf`: the variables, under the names that a template has for them.

use itertools::Itertools;
use spotkeeper_core::ids::Kind;

use super::names;
use crate::property::{Property, Shape, properties};

pub fn file(kind: Kind) -> String {
    let line = |property: &Property| {
        let variable = format!("var.{}", names::variable(kind, property.name));
        let value = match property.name {
            "Tags" => tags(&format!("merge(data.aws_default_tags.this.tags, {variable})")),
            "UserData" => format!("var.user_data == null ? {variable} : base64encode(var.user_data)"),
            "OnDelete" if kind == Kind::VolumeAttachment => {
                format!(r#"var.skip_destroy ? "keep" : var.force_detach ? "force" : {variable}"#)
            }
            _ => converted(&property.shape, &variable),
        };
        format!("{} = {value}\n", property.name)
    };
    let data = if kind == Kind::VolumeAttachment { "" } else { "data \"aws_default_tags\" \"this\" {}\n\n" };
    format!("{data}locals {{\nproperties = {{\n{}}}\n}}\n", properties(kind).iter().map(line).join(""))
}

/// As a list, so that CloudFormation takes no key for an intrinsic function.
fn tags(map: &str) -> String {
    format!("[for key, value in {map} : {{ Key = key, Value = value }} if value != null]")
}

/// CloudFormation refuses a null, so a block leaves those out.
fn converted(shape: &Shape, value: &str) -> String {
    let block = |value: &str| {
        let line = |it: &Property| {
            format!(
                "{} = {}\n",
                it.name,
                converted(&it.shape, &format!("{value}.{}", names::member(it.name)))
            )
        };
        format!(
            "{{ for name, value in {{\n{}}} : name => value if value != null }}",
            shape.members().iter().map(line).join("")
        )
    };
    let present = match shape {
        Shape::Tags => tags(value),
        Shape::Block(_) => block(value),
        Shape::List(_) if !shape.members().is_empty() => format!("[for item in {value} : {}]", block("item")),
        _ => return value.into(),
    };
    format!("{value} == null ? null : {present}")
}
