//! Properties that are text with a syntax of their own.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::ImageId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend(
    "pattern" = "^(ami-[0-9a-f]{8,17}|resolve:ssm:\\S+|(amazon|self|aws-marketplace|[0-9]{12})/.+)$",
    "maxLength" = 1024,
    "x-expects" = "an image id (ami-…), resolve:ssm:<parameter> or <owner>/<name pattern>"
))]
pub struct ImageReference(String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImageQuery {
    Id(ImageId),
    Parameter(String),
    Newest { owner: String, name_pattern: String },
}

impl ImageReference {
    pub fn query(&self) -> ImageQuery {
        match (self.0.strip_prefix("resolve:ssm:"), self.0.split_once('/')) {
            (Some(name), _) => ImageQuery::Parameter(name.into()),
            (None, Some((owner, name))) => {
                ImageQuery::Newest { owner: owner.into(), name_pattern: name.into() }
            }
            (None, None) => ImageQuery::Id(self.0.as_str().into()),
        }
    }
}

impl fmt::Display for ImageReference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[schemars(extend(
    "pattern" = "^[A-Za-z0-9][A-Za-z0-9:_.@-]{0,127}$",
    "x-expects" = "the name of a systemd unit, such as postgresql or backup.timer"
))]
pub struct UnitName(String);

impl UnitName {
    /// Whether systemd starts it before any service, and so before the one that mounts.
    pub(crate) fn is_early(&self) -> bool {
        self.0.ends_with(".socket") || self.0.ends_with(".path")
    }

    /// With its type, which is `service` if none is given.
    pub fn in_full(&self) -> String {
        match self.0.rsplit_once('.') {
            Some((_, "service" | "target" | "timer")) => self.0.clone(),
            _ => format!("{}.service", self.0),
        }
    }
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("format" = "user-data"))]
pub struct UserData(String);

impl UserData {
    pub(crate) const LIMIT: usize = 16 * 1024;

    /// Takes base64 as tools write it: wrapped or not, padded or not.
    pub fn parse(text: &str) -> Result<Self, String> {
        let bytes = decode(text).ok_or("is not base64; wrap the script in Fn::Base64")?;
        if bytes.len() > Self::LIMIT {
            return Err(format!("is {} bytes, and EC2 takes at most {}", bytes.len(), Self::LIMIT));
        }
        Ok(Self(STANDARD.encode(bytes)))
    }

    pub(crate) fn encode(bytes: impl AsRef<[u8]>) -> Self {
        Self(STANDARD.encode(bytes))
    }

    pub(crate) fn bytes(&self) -> Option<Vec<u8>> {
        decode(&self.0)
    }

    /// Why a guest would not run it. The text is not mended, since that would change what instances were stamped with.
    pub(crate) fn fault(&self) -> Option<&'static str> {
        let bytes = self.bytes()?;
        let text = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes);
        let layers = std::iter::successors(Some(text.to_vec()), |layer| {
            decode(std::str::from_utf8(layer).ok()?).filter(|inner| !inner.is_empty())
        });
        if bytes.starts_with(b"\xFF\xFE#\0") || bytes.starts_with(b"\xFE\xFF\0#") {
            Some("is in UTF-16, which the guest cannot run; save it as UTF-8")
        } else if text.len() < bytes.len() && text.trim_ascii_start().starts_with(b"#") {
            Some("starts with a byte order mark, so the guest would not run it; save it as UTF-8 without one")
        } else if !text.starts_with(b"#!") && text.trim_ascii_start().starts_with(b"#!") {
            Some(
                "has spaces or a blank line before #!, so the guest cannot run it; make #! its first characters",
            )
        } else if layers.skip(1).any(|inner| is_user_data(&inner)) {
            Some(
                "is base64 twice over, so the guest would ignore it; encode it once, with Fn::Base64 or by hand",
            )
        } else {
            None
        }
    }

    /// Does nothing, and stands in for a launch template's user data where that must not run.
    pub fn blank() -> Self {
        Self(STANDARD.encode("\n"))
    }

    pub fn as_base64(&self) -> &str {
        &self.0
    }
}

fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD_PAD_INDIFFERENT.decode(text.split_ascii_whitespace().collect::<String>()).ok()
}

/// Whether these bytes are in a format that guests act on. Other base64 may be a key that the user's own agent reads.
fn is_user_data(bytes: &[u8]) -> bool {
    const STARTS: [&str; 10] = [
        "#",
        "<powershell",
        "<script",
        "<persist",
        "content-type:",
        "mime-version:",
        "version:",
        "[settings",
        "{",
        "---",
    ];
    let text = std::str::from_utf8(bytes).unwrap_or_default().trim_start_matches('\u{feff}').trim_start();
    bytes.starts_with(b"\x1F\x8B\x08")
        || STARTS.iter().any(|start| text.to_ascii_lowercase().starts_with(start))
}

/// User data often holds secrets, so only its digest is ever shown.
impl fmt::Debug for UserData {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "(hidden, digest {})", crate::digest(&self.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("exclusiveMinimum" = 0.001, "maximum" = 1000))]
pub struct Price(pub f64);
