//! The `AutoScaler` property of a group. Doc comments here are the user's reference.

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Sizes the group to the pods of a Kubernetes cluster, and drains nodes before they are terminated.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct AutoScaler {
    /// The cluster that the group's instances join.
    pub cluster: ClusterSettings,
    /// When false, the target is left alone. Nodes are still drained and health-checked.
    #[serde(default = "enabled")]
    pub enabled: bool,
    /// Seconds after any scaling before the group shrinks, or grows for headroom. Pending pods never wait.
    #[serde(default = "cooldown")]
    #[schemars(range(max = 86_400), extend("x-unit" = "seconds"))]
    pub cooldown: u32,
    /// The labels that this group's nodes have. This describes the nodes and does not label them.
    #[serde(default)]
    #[schemars(length(max = 100))]
    pub labels: Vec<Label>,
    /// The taints that this group's nodes have. This describes the nodes and does not taint them.
    #[serde(default)]
    #[schemars(length(max = 50))]
    pub taints: Vec<Taint>,
    /// Spare room to keep for new pods. When absent, 5% of what the group's pods request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub headroom: Option<Headroom>,
    /// How soon and how fast the group shrinks.
    #[serde(default)]
    pub down: Down,
}

fn enabled() -> bool {
    true
}

fn cooldown() -> u32 {
    300
}

/// Either `Name` or `TokenParameter`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct ClusterSettings {
    /// The name of an EKS cluster in this account and Region.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 100))]
    pub name: Option<String>,
    /// With `TokenParameter`: the address that the parameter must hold. Nothing is sent unless it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 2048))]
    pub endpoint: Option<String>,
    /// With `TokenParameter`: the CA certificate, in base64, that the parameter must hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 16_384))]
    pub certificate_authority_data: Option<String>,
    /// For any other cluster: the SSM parameter, under `/<install name>/`, that holds its endpoint, its CA and a token
    /// that reads. `<this name>/drain` holds the same with a token that drains.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1011))]
    pub token_parameter: Option<String>,
}

/// The two valid forms of [`ClusterSettings`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access<'a> {
    Eks { name: &'a str },
    Stored { parameter: &'a str },
}

/// A node label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Label {
    /// The label's key, with its prefix if it has one.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,
    /// The label's value.
    #[serde(default)]
    #[schemars(length(max = 63))]
    pub value: String,
}

/// A node taint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Taint {
    /// The taint's key, with its prefix if it has one.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,
    /// The taint's value.
    #[serde(default)]
    #[schemars(length(max = 63))]
    pub value: String,
    /// What the taint does to pods that do not tolerate it.
    pub effect: TaintEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::EnumString)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

/// Room for a number of pods of one size. A unit counts only where it fits whole on one node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Headroom {
    /// Millicores in one unit.
    #[serde(default)]
    #[schemars(range(max = 2_000_000))]
    pub cpu_per_unit: u32,
    /// MiB of memory in one unit.
    #[serde(default)]
    #[schemars(range(max = 33_554_432))]
    pub memory_per_unit: u32,
    /// GPUs in one unit.
    #[serde(default)]
    #[schemars(range(max = 64))]
    pub gpu_per_unit: u32,
    /// How many units to keep free. 0 keeps no headroom.
    #[schemars(range(max = 10_000))]
    pub num_of_units: u32,
}

/// How soon and how fast the group shrinks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, default)]
pub struct Down {
    /// Minutes that a node must stay under half used before it may be removed.
    #[schemars(range(min = 1, max = 1440))]
    pub evaluation_periods: u32,
    /// The share of the removal candidates that may go at once. At least one always may.
    #[schemars(range(min = 1, max = 100))]
    pub max_scale_down_percentage: u32,
}

impl Default for Down {
    fn default() -> Self {
        Self { evaluation_periods: 5, max_scale_down_percentage: 10 }
    }
}

impl AutoScaler {
    /// Mistakes that the schema cannot express, as (path below `AutoScaler`, message).
    pub fn check(&self) -> Vec<(String, String)> {
        let mut mistakes = self.cluster.check();
        let mut refuse = |path: String, message: &str| mistakes.push((path, message.to_owned()));

        let labels = self.labels.iter().map(|label| (&label.key, &label.value, None)).collect_vec();
        let taints = self.taints.iter().map(|taint| (&taint.key, &taint.value, Some(taint.effect)));
        for (list, entries) in [("Labels", labels), ("Taints", taints.collect())] {
            for (index, (key, value, effect)) in entries.iter().enumerate() {
                if !is_plain(key, "-_./") {
                    refuse(format!("{list}[{index}].Key"), "may hold only letters, digits and - _ . /");
                } else if entries[..index].iter().any(|earlier| (&earlier.0, &earlier.2) == (key, effect)) {
                    refuse(format!("{list}[{index}].Key"), "is listed twice; remove one");
                }
                if !is_plain(value, "-_.") {
                    refuse(format!("{list}[{index}].Value"), "may hold only letters, digits and - _ .");
                }
            }
        }
        if let Some(Headroom { cpu_per_unit: 0, memory_per_unit: 0, gpu_per_unit: 0, num_of_units: 1.. }) =
            self.headroom
        {
            refuse("Headroom".into(), "a unit has no size; set CpuPerUnit, MemoryPerUnit or GpuPerUnit");
        }
        mistakes
    }
}

fn is_plain(text: &str, punctuation: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

impl ClusterSettings {
    /// `None` only for settings that [`AutoScaler::check`] refuses.
    pub fn access(&self) -> Option<Access<'_>> {
        match (&self.name, &self.endpoint, &self.certificate_authority_data, &self.token_parameter) {
            (Some(name), None, None, None) => Some(Access::Eks { name }),
            (None, _, _, Some(parameter)) => Some(Access::Stored { parameter }),
            _ => None,
        }
    }

    /// The PEM text within a `CertificateAuthorityData`, which may have been wrapped over several lines.
    pub fn decode_certificate(data: &str) -> Option<Vec<u8>> {
        let pem = BASE64_STANDARD.decode(data.split_whitespace().join("")).ok()?;
        String::from_utf8_lossy(&pem).contains("-----BEGIN CERTIFICATE-----").then_some(pem)
    }

    fn check(&self) -> Vec<(String, String)> {
        let rules = [
            ("Cluster", self.access().is_none(), "give either Name alone, for EKS, or TokenParameter"),
            (
                "Cluster.Name",
                self.name.as_ref().is_some_and(|name| !is_plain(name, "-_")),
                "may hold only letters, digits, - and _; give the cluster's name, not its ARN",
            ),
            (
                "Cluster.Endpoint",
                self.endpoint.as_ref().is_some_and(|endpoint| !endpoint.starts_with("https://")),
                "must start with https://",
            ),
            (
                "Cluster.CertificateAuthorityData",
                self.certificate_authority_data
                    .as_ref()
                    .is_some_and(|d| Self::decode_certificate(d).is_none()),
                "is not a PEM certificate in base64; copy certificate-authority-data from a kubeconfig",
            ),
            (
                "Cluster.TokenParameter",
                self.token_parameter.as_ref().is_some_and(|parameter| !parameter.starts_with('/')),
                "must be the name of an SSM parameter under /<install name>/, not the token itself",
            ),
        ];
        let broken = rules.into_iter().filter(|(_, broken, _)| *broken);
        broken.map(|(path, _, message)| (path.to_owned(), message.to_owned())).collect()
    }
}
