//! A Terraform module for each kind. Each holds one CloudFormation stack, which waits, rolls back and cleans up.

mod hcl;
mod names;
mod outputs;
mod properties;
mod validations;
mod variables;

use heck::ToKebabCase;
use itertools::Itertools;
use spotkeeper_core::ids::Kind;

use crate::NOTICE;

pub fn files(kind: Kind) -> [(String, String); 4] {
    let files = [
        ("main", main(kind)),
        ("variables", variables::file(kind)),
        ("properties", properties::file(kind)),
        ("outputs", outputs::file(kind)),
    ];
    files.map(|(name, text)| {
        let path = format!("infra/terraform/{}/{name}.tf", kind.to_string().to_kebab_case());
        (path, format!("# {NOTICE}\n\n{}", hcl::formatted(&text)))
    })
}

fn main(kind: Kind) -> String {
    let preconditions =
        rules(kind).into_iter().map(|(condition, message)| hcl::check("precondition", condition, message));
    include_str!("main.tf.in")
        .replace("@KIND@", &kind.to_string())
        .replace("@PRECONDITIONS@\n", &preconditions.format("").to_string())
}

/// The rules that relate one variable to another, where a plan can tell. spotkeeper checks the rest at apply.
fn rules(kind: Kind) -> Vec<(&'static str, &'static str)> {
    let user_data = (
        "var.user_data == null || var.user_data_base64 == null",
        "Give user_data or user_data_base64, not both.",
    );
    let types = (
        "(var.instance_types == null) != (var.instance_requirements == null)",
        "Give one of instance_types and instance_requirements.",
    );
    match kind {
        Kind::SpotRequest => vec![
            user_data,
            (
                r#"var.spot_type != "one-time" || coalesce(var.instance_interruption_behavior, "terminate") == "terminate""#,
                "To stop or hibernate, spot_type must be persistent.",
            ),
        ],
        Kind::StatefulNode => vec![
            user_data,
            types,
            (
                "var.private_ip == null || try(var.persistence.private_ip, null) == true",
                "private_ip needs persistence.private_ip.",
            ),
        ],
        Kind::SpotGroup => {
            vec![
                user_data,
                types,
                (
                    "var.capacity.minimum <= var.capacity.maximum",
                    "capacity.minimum is above capacity.maximum.",
                ),
            ]
        }
        Kind::VolumeAttachment => vec![
            ("(var.instance_id == null) != (var.target == null)", "Give one of instance_id and target."),
            (
                "var.on_delete == null || !(var.force_detach || var.skip_destroy)",
                "Give on_delete, or force_detach and skip_destroy.",
            ),
        ],
    }
}
