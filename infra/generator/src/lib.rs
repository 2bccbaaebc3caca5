//! Writes everything that follows from the Rust types of the properties: the JSON Schemas, the reference, the Terraform
//! modules and the CDK's types. A test fails if any file differs, and rewrites it when `REGENERATE` is set.
//!
//! Internal to spotkeeper: no stable API.

mod attributes;
mod cdk;
mod property;
mod reference;
mod terraform;

use spotkeeper_core::ids::Kind;
use spotkeeper_core::input::published_schema;

pub use reference::reference;

/// Each file's path in the repository, and its contents.
pub fn files() -> Vec<(String, String)> {
    let schemas = Kind::ALL
        .map(|kind| (format!("infra/schema/{kind}.json"), format!("{:#}\n", published_schema(kind))));
    let modules = Kind::ALL.into_iter().flat_map(terraform::files);
    schemas
        .into_iter()
        .chain(modules)
        .chain([("infra/cdk/src/properties.ts".into(), cdk::properties())])
        .collect()
}

const NOTICE: &str = "Generated from the Rust types by infra/generator. Do not edit.";
