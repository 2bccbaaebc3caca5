//! The tags that spotkeeper itself reads and writes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ids::{ResourceId, Token};

pub type Tags = BTreeMap<String, String>;

pub const PREFIX: &str = "spotkeeper:";
/// Ownership. IAM lets spotkeeper destroy only what carries it.
pub const INSTALL: &str = "spotkeeper:install";
pub const RESOURCE: &str = "spotkeeper:resource";
/// The token under which a thing was created.
pub const INTENT: &str = "spotkeeper:intent";
/// The digest of the launch settings that an instance came from.
pub const LAUNCH: &str = "spotkeeper:launch";
/// Set by users, on existing things that spotkeeper may use.
pub const ALLOW: &str = "spotkeeper:allow";
/// Set by users: the stacks that may take a thing for its own, or attach a volume to a resource.
pub const ADOPT: &str = "spotkeeper:adopt";
/// On what a delete or an update has left in the account: the id of the resource that it came from.
pub const KEPT_FROM: &str = "spotkeeper:kept-from";
/// Followed by a device name, on a node's instance: tells the guest which volume that is.
pub const VOLUME: &str = "spotkeeper:volume:";
/// Followed by a device name, on an instance with mounts. It stays on a kept instance, whose guest still reads it.
pub const MOUNT: &str = "spotkeeper:mount:";

/// One installation and its table. A new table gets a new id, and so owns nothing of the old one's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Install {
    pub name: String,
    pub id: String,
}

impl Install {
    pub fn tag_value(&self) -> String {
        format!("{}/{}", self.name, self.id)
    }

    pub fn ownership(&self, resource: &ResourceId) -> Tags {
        Tags::from([(INSTALL.into(), self.tag_value()), (RESOURCE.into(), resource.into())])
    }

    pub fn owner_of(&self, tags: &Tags) -> Option<ResourceId> {
        let ours = tags.get(INSTALL)?.split_once('/') == Some((&self.name, &self.id));
        tags.get(RESOURCE).filter(|_| ours).map(|id| id.as_str().into())
    }

    /// The prefix of the SSM parameters that follow a resource's attributes.
    pub fn parameter_path(&self, resource: &ResourceId) -> String {
        format!("/{}/attributes/{resource}", self.name)
    }

    /// Whether the functions' role can read this SSM parameter.
    pub fn may_read_parameter(&self, name: &str) -> bool {
        name.starts_with("/aws/service/") || name.starts_with(&format!("/{}/", self.name))
    }

    /// Whether IAM lets spotkeeper put its ownership tags on a thing that has these.
    pub fn may_tag(&self, tags: &Tags) -> bool {
        let install = tags.get(INSTALL).and_then(|value| value.split_once('/'));
        self.is_allowed(tags) || install.is_some_and(|(name, _)| name == self.name)
    }

    pub fn is_allowed(&self, tags: &Tags) -> bool {
        tags.get(ALLOW) == Some(&self.name)
    }
}

pub fn intent(tags: &Tags) -> Option<Token> {
    tags.get(INTENT).map(|token| token.as_str().into())
}

/// Whether a thing with these tags was created under the token.
pub(crate) fn made_under(tags: &Tags, token: &Token) -> bool {
    tags.get(INTENT).is_some_and(|tagged| tagged == token.as_str())
}
