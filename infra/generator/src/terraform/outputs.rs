//! `outputs.tf`.

use itertools::Itertools;
use spotkeeper_core::ids::Kind;

use super::hcl::quoted;
use super::names;
use crate::attributes::{Form, attributes};

pub fn file(kind: Kind) -> String {
    let output = |name: &str, description: &str, value: &str| {
        format!("output \"{name}\" {{\ndescription = {}\nvalue = {value}\n}}\n", quoted(description))
    };
    let own = [
        output("id", "Its id in spotkeeper, for the command and for an attachment's `target`.", "local.id"),
        output(
            "stack_name",
            "The name of its stack, for the tag `spotkeeper:adopt`.",
            "aws_cloudformation_stack.this.name",
        ),
    ];
    let live = attributes(kind).into_iter().flat_map(|(attribute, form, description)| {
        let value = match form {
            Form::Text => format!(r#"lookup(local.attributes, "{attribute}", "")"#),
            Form::Number => format!(r#"tonumber(lookup(local.attributes, "{attribute}", "0"))"#),
            Form::List => format!(r#"compact(split(",", lookup(local.attributes, "{attribute}", "")))"#),
        };
        names::outputs(kind, attribute).into_iter().map(move |name| output(&name, description, &value))
    });
    own.into_iter().chain(live).join("\n")
}
