//! `variables.tf`. What is left out is null, so that spotkeeper's own default applies.

use itertools::Itertools;
use spotkeeper_core::ids::Kind;

use super::hcl::{check, quoted};
use super::{names, validations};
use crate::property::{Property, Shape, properties};

const COMMON: &str = r#"variable "name" {
description = "The name of its CloudFormation stack, unique in the Region, and its label. A later change affects only the label."
type = string
nullable = false

validation {
condition = can(regex("^[A-Za-z][A-Za-z0-9-]{0,127}$", var.name))
error_message = "name must start with a letter, and have at most 128 letters, digits and hyphens."
}
}

variable "installation" {
description = "The name that spotkeeper was deployed under."
type = string
default = "spotkeeper"
nullable = false

validation {
condition = can(regex("^[a-z][a-z0-9-]{2,23}$", var.installation))
error_message = "installation must start with a letter, and have 3 to 24 lower-case letters, digits and hyphens."
}
}
"#;

const OF_LAUNCH: &str = r#"variable "user_data" {
description = "Plain text, in place of `user_data_base64`."
type = string
default = null

validation {
condition = var.user_data == null ? true : length(base64encode(var.user_data)) <= 21848
error_message = "user_data must be at most 16 KiB."
}
}
"#;

const OF_ATTACHMENT: &str = r#"variable "force_detach" {
description = "The same as `on_delete = \"force\"`."
type = bool
default = false
nullable = false
}

variable "skip_destroy" {
description = "The same as `on_delete = \"keep\"`. It wins over `force_detach`."
type = bool
default = false
nullable = false
}
"#;

pub fn file(kind: Kind) -> String {
    let own = properties(kind).iter().filter(|it| it.name != "Name").map(|it| variable(kind, it)).join("\n");
    let others = if kind == Kind::VolumeAttachment { OF_ATTACHMENT } else { OF_LAUNCH };
    [COMMON, &own, others].join("\n")
}

fn description(kind: Kind, property: &Property) -> String {
    property.description(kind, |name| names::variable(kind, name))
}

fn variable(kind: Kind, property: &Property) -> String {
    let name = names::variable(kind, property.name);
    let (description, declared) = (quoted(&description(kind, property)), type_of(kind, &property.shape));
    let presence = if property.is_required { "nullable = false" } else { "default = null" };
    let checks = validations::of(property, &name).into_iter();
    let checks = checks.map(|(condition, message)| check("validation", &condition, &message)).join("");
    format!(
        "variable \"{name}\" {{\ndescription = {description}\ntype = {declared}\n{presence}\n{checks}}}\n"
    )
}

fn type_of(kind: Kind, shape: &Shape) -> String {
    match shape {
        Shape::Text | Shape::Time | Shape::Choice(_) => "string".into(),
        Shape::Boolean => "bool".into(),
        Shape::Number | Shape::Seconds => "number".into(),
        Shape::Tags => "map(string)".into(),
        Shape::Map(item) => format!("map({})", type_of(kind, item)),
        Shape::List(item) => format!("list({})", type_of(kind, item)),
        Shape::Block(members) => {
            let member = |member: &Property| {
                let declared = type_of(kind, &member.shape);
                let declared = if member.is_required { declared } else { format!("optional({declared})") };
                format!("# {}\n{} = {declared}\n", description(kind, member), names::member(member.name))
            };
            format!("object({{\n{}}})", members.iter().map(member).join(""))
        }
    }
}
