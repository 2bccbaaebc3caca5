//! What users declare. Doc comments on properties are written for users: they become the JSON Schema and
//! the property reference, and [`crate::input`] checks input against that schema.

mod attachment;
mod group;
mod labels;
mod launch;
mod node;
mod request;
mod requirements;
mod scaling;
mod schedule;
mod service;
mod text;
mod volume;

use std::collections::BTreeSet;

pub use attachment::*;
pub use group::*;
pub use labels::*;
pub use launch::*;
pub use node::*;
pub use request::*;
pub use requirements::*;
pub use scaling::*;
pub use schedule::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use service::*;
pub use text::*;
pub use volume::*;

use crate::ids::Kind;

/// Declares a block of properties.
macro_rules! properties {
    ($item:item) => {
        #[derive(
            Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
        )]
        #[serde(rename_all = "PascalCase")]
        $item
    };
}

/// Declares a block whose `Default` is what an empty block reads as, so that each default is stated once.
macro_rules! defaulted {
    (pub struct $name:ident $fields:tt) => {
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "PascalCase")]
        pub struct $name $fields

        impl Default for $name {
            fn default() -> Self {
                serde_json::from_str("{}").expect("every property of the block has a default")
            }
        }
    };
}

/// Declares a property with a fixed set of values.
macro_rules! choices {
    ($item:item) => {
        #[derive(
            Clone,
            Copy,
            Debug,
            PartialEq,
            Eq,
            PartialOrd,
            Ord,
            strum::Display,
            serde::Serialize,
            serde::Deserialize,
            schemars::JsonSchema,
        )]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        $item
    };
}
use {choices, defaulted, properties};

fn yes() -> bool {
    true
}

fn number<const N: u32>() -> u32 {
    N
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Spec {
    SpotRequest(Box<RequestSpec>),
    StatefulNode(Box<NodeSpec>),
    SpotGroup(Box<GroupSpec>),
    VolumeAttachment(AttachmentSpec),
}

impl Spec {
    pub fn kind(&self) -> Kind {
        match self {
            Self::SpotRequest(_) => Kind::SpotRequest,
            Self::StatefulNode(_) => Kind::StatefulNode,
            Self::SpotGroup(_) => Kind::SpotGroup,
            Self::VolumeAttachment(_) => Kind::VolumeAttachment,
        }
    }

    /// As a user would write it, with defaults filled in.
    pub fn properties(&self) -> Value {
        match self {
            Self::SpotRequest(spec) => crate::to_json(spec),
            Self::StatefulNode(spec) => crate::to_json(spec),
            Self::SpotGroup(spec) => crate::to_json(spec),
            Self::VolumeAttachment(spec) => crate::to_json(spec),
        }
    }

    pub fn from_properties(kind: Kind, properties: Value) -> Result<Self, serde_json::Error> {
        match kind {
            Kind::SpotRequest => serde_json::from_value(properties).map(Self::SpotRequest),
            Kind::StatefulNode => serde_json::from_value(properties).map(Self::StatefulNode),
            Kind::SpotGroup => serde_json::from_value(properties).map(Self::SpotGroup),
            Kind::VolumeAttachment => serde_json::from_value(properties).map(Self::VolumeAttachment),
        }
    }

    pub fn labels(&self) -> Option<&Labels> {
        match self {
            Self::SpotRequest(spec) => Some(&spec.labels),
            Self::StatefulNode(spec) => Some(&spec.labels),
            Self::SpotGroup(spec) => Some(&spec.labels),
            Self::VolumeAttachment(_) => None,
        }
    }

    /// Its launch settings, with what it leaves out taken from an imported instance.
    pub fn launch_over(&self, imported: Option<&Launch>) -> Launch {
        let declared = self.launch().cloned().unwrap_or_default();
        imported.map(|imported| declared.over(imported)).unwrap_or(declared)
    }

    pub fn launch(&self) -> Option<&Launch> {
        match self {
            Self::SpotRequest(spec) => Some(&spec.launch),
            Self::StatefulNode(spec) => Some(&spec.launch),
            Self::SpotGroup(spec) => Some(&spec.launch),
            Self::VolumeAttachment(_) => None,
        }
    }

    pub fn has_mounts(&self) -> bool {
        self.launch().is_some_and(Launch::has_mounts)
    }

    /// The units that wait for the mounts. `None` if there are no mounts.
    pub fn mount_services(&self) -> Option<BTreeSet<String>> {
        match self {
            Self::StatefulNode(spec) => spec.mount_services(),
            _ => self.has_mounts().then(BTreeSet::new),
        }
    }

    pub fn service(&self) -> Option<&Service> {
        match self {
            Self::StatefulNode(spec) => Some(&spec.service),
            Self::SpotGroup(spec) => Some(&spec.service),
            Self::SpotRequest(_) | Self::VolumeAttachment(_) => None,
        }
    }

    pub fn strategy(&self) -> Option<&Strategy> {
        match self {
            Self::StatefulNode(spec) => Some(&spec.strategy.shared),
            Self::SpotGroup(spec) => Some(&spec.strategy.shared),
            Self::SpotRequest(_) | Self::VolumeAttachment(_) => None,
        }
    }

    /// The same spec, as if it listed these types.
    pub fn with_types(&self, types: &[crate::ids::InstanceType]) -> Self {
        let mut spec = self.clone();
        match &mut spec {
            Self::StatefulNode(node) => node.service.instance_types = types.into(),
            Self::SpotGroup(group) => group.service.instance_types = types.into(),
            Self::SpotRequest(_) | Self::VolumeAttachment(_) => {}
        }
        spec
    }

    pub fn requirements(&self) -> Option<&InstanceRequirements> {
        self.service()?.instance_requirements.as_ref()
    }

    pub fn group(&self) -> Option<&GroupSpec> {
        if let Self::SpotGroup(spec) = self { Some(spec) } else { None }
    }

    /// Those that it names. A revision also has those that its requirements resolved to.
    pub fn instance_types(&self) -> Vec<&crate::ids::InstanceType> {
        match self {
            Self::SpotRequest(spec) => vec![&spec.instance_type],
            _ => self.service().into_iter().flat_map(Service::all_types).collect(),
        }
    }

    pub fn security_group_names(&self) -> Vec<&str> {
        let Self::SpotRequest(spec) = self else { return Vec::new() };
        spec.security_groups.iter().flatten().map(String::as_str).collect()
    }

    /// Whether an instance that was launched for this spec cannot be made to fit `other`.
    pub fn needs_new_instance(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::SpotRequest(own), Self::SpotRequest(other)) => own.fixed_part() != other.fixed_part(),
            _ => self.launch_identity() != other.launch_identity(),
        }
    }

    /// What instances are stamped with a digest of, so it must not change from release to release.
    pub fn launch_identity(&self) -> Value {
        match self {
            Self::SpotRequest(spec) => spec.launch_identity(),
            Self::StatefulNode(spec) => spec.launch_identity(),
            Self::SpotGroup(spec) => spec.launch_identity(),
            Self::VolumeAttachment(_) => Value::Null,
        }
    }

    /// The id of the existing thing that this spec adopts.
    pub fn import_from(&self) -> Option<&str> {
        match self {
            Self::SpotRequest(spec) => spec.import_from.as_ref().map(|id| id.as_str()),
            Self::StatefulNode(spec) => spec.import_from.as_ref().map(|id| id.as_str()),
            Self::SpotGroup(_) | Self::VolumeAttachment(_) => None,
        }
    }

    pub fn max_price(&self) -> Option<Price> {
        match self {
            Self::SpotRequest(spec) => spec.spot_price,
            _ => self.strategy()?.max_price,
        }
    }
}

choices! {
    pub enum Disposal { Delete, Keep }
}
