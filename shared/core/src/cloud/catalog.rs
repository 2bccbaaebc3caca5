//! Instance types and launch templates, as EC2 describes them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::ids::{Device, InstanceType, SecurityGroupId, SubnetId, TemplateId};
use crate::placement::Pool;
use crate::spec::{Ebs, ImageReference};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeFacts {
    pub architectures: Vec<String>,
    pub vcpus: u32,
    pub memory_mib: u64,
    pub gpus: u32,
    pub interfaces: u32,
    pub addresses_per_interface: u32,
    /// Instance-store disks that appear only when mapped. NVMe ones always appear.
    pub disks_to_map: u32,
    pub burstable: bool,
    #[serde(default)]
    pub cannot_hibernate: bool,
}

/// What EC2 says of a spec's `InstanceRequirements`.
#[derive(Clone, Debug)]
pub enum Candidates {
    Found {
        facts: BTreeMap<InstanceType, TypeFacts>,
        spot_prices: BTreeMap<Pool, f64>,
    },
    /// The first requirement after which no type is left.
    NoneWith(String),
}

/// Those of the candidates that a resource will use, or why there are none.
pub type ChosenTypes = Result<BTreeMap<InstanceType, TypeFacts>, String>;

/// The parts of a user's launch template that spotkeeper's own settings must respect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TemplateFacts {
    pub id: TemplateId,
    pub version: i64,
    pub image: Option<ImageReference>,
    pub subnet: Option<SubnetId>,
    pub security_groups: BTreeSet<SecurityGroupId>,
    pub volumes: BTreeMap<Device, Ebs>,
    pub has_interfaces: bool,
    pub has_user_data: bool,
    pub sets_http_tokens: bool,
    pub sets_market: bool,
    /// The resource types that it has tags for.
    #[serde(default)]
    pub tagged: BTreeSet<String>,
}
