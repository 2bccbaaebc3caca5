//! Puts spotkeeper's scripts and the user's own user data into one MIME message for cloud-init.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use itertools::Itertools;

use crate::digest;
use crate::spec::UserData;

/// Far more than 16 KiB of real user data unpacks to.
const UNPACKED_LIMIT: u64 = 1 << 20;
/// What cloud-init acts on, beside a MIME message.
const CLOUD_INIT_STARTS: [&str; 6] =
    ["#!", "#cloud-config", "#cloud-boothook", "#include", "#part-handler", "## template:"];
/// The `ssh` module may run again for a new key pair, and `/etc/hosts` has the kept host name.
const MOVED_CONFIG: &str = "#cloud-config\nssh_deletekeys: false\nmanage_etc_hosts: false\n";

const BOUNDARY: &str = "spotkeeper-";
const PLAIN_HEADERS: &str = "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: base64\n\n";

/// What spotkeeper adds to an instance's user data.
#[derive(Clone, Debug, Default)]
pub struct Additions {
    pub moved: Option<Moved>,
    /// Present if the instance has mounts, with the units that wait for them.
    pub services: Option<BTreeSet<String>>,
}

/// The instance boots a root that has run on another.
#[derive(Clone, Copy, Debug)]
pub struct Moved {
    /// The size by which the guest knows that it is still the stand-in.
    pub stand_in_gib: Option<u32>,
    pub run_again: RunAgain,
}

/// Which of cloud-init's once-per-instance modules run on a kept root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunAgain {
    /// Those that authorize the key pair, and that run the user's script.
    Only {
        ssh: bool,
        script: bool,
    },
    Everything,
}

impl RunAgain {
    /// The least that applies changed user data, or a changed key pair, or both.
    pub fn for_changes(user_data: Option<&UserData>, has_new_key: bool) -> Self {
        let is_script = |data: &UserData| unpack(data).is_some_and(|text| text.starts_with(b"#!"));
        match user_data.is_none_or(is_script) {
            true => Self::Only { ssh: has_new_key, script: user_data.is_some() },
            false => Self::Everything,
        }
    }

    fn modules(self) -> String {
        let Self::Only { ssh, script } = self else { return "all".into() };
        itertools::chain(ssh.then_some("ssh"), script.then_some("scripts_user")).join(" ")
    }
}

impl Additions {
    /// Whether cloud-init acts on this user data, so that it can be one part of several.
    pub fn can_join(own: &UserData) -> bool {
        part_of(own).is_some()
    }

    /// Whether this is the configuration of Bottlerocket or Ignition, whose guests fail on anything else.
    pub fn would_break(own: &UserData) -> bool {
        let is_other = |text: Vec<u8>| {
            let text = String::from_utf8_lossy(&text);
            text.trim_start().starts_with('{')
                || text.lines().any(|line| line.trim().starts_with("[settings"))
        };
        !Self::can_join(own) && unpack(own).is_some_and(is_other)
    }

    /// The user data to launch with. The error completes the sentence "UserData …".
    pub fn with(&self, own: Option<&UserData>) -> Result<Option<UserData>, String> {
        let mut parts = self.parts();
        if parts.is_empty() {
            return Ok(own.cloned());
        }
        if let Some(own) = own {
            let formats = "a script with #!, #cloud-config or a MIME message, plain or gzipped";
            parts.push(part_of(own).ok_or(format!("is in no format that cloud-init runs; give {formats}"))?);
        }
        let boundary = format!("{BOUNDARY}{}", digest(&parts));
        let body = parts.iter().map(|part| format!("--{boundary}\n{part}\n")).join("");
        let header = format!("Content-Type: multipart/mixed; boundary=\"{boundary}\"\nMIME-Version: 1.0\n");
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        let written = write!(encoder, "{header}\n{body}--{boundary}--\n").and_then(|()| encoder.finish());
        let packed = written.expect("writing to memory succeeds");
        match packed.len().checked_sub(UserData::LIMIT).filter(|excess| *excess > 0) {
            None => Ok(Some(UserData::encode(packed))),
            Some(excess) => Err(format!(
                "is {excess} bytes over EC2's {}, compressed together with spotkeeper's part; shorten it",
                UserData::LIMIT
            )),
        }
    }

    /// The user's own part of what an instance was launched with.
    pub fn taken_from(launched: &UserData) -> Option<UserData> {
        let text = unpack(launched).and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
        let boundary = text
            .strip_prefix("Content-Type: multipart/mixed; boundary=\"")
            .and_then(|it| it.split('"').next());
        let Some(boundary) = boundary.filter(|boundary| boundary.starts_with(BOUNDARY)) else {
            return Some(launched.clone());
        };
        let last = text.rsplit(&format!("\n--{boundary}")).nth(1)?.strip_prefix('\n')?;
        match last.strip_prefix(PLAIN_HEADERS) {
            Some(encoded) => UserData::parse(encoded).ok(),
            None => Some(UserData::encode(last)).filter(Self::can_join),
        }
    }

    /// In the order in which cloud-init runs them.
    fn parts(&self) -> Vec<String> {
        let mut parts = Vec::new();
        if let Some(Moved { stand_in_gib, run_again }) = self.moved {
            let variables = [
                ("stand_in_gib", stand_in_gib.iter().join("")),
                ("run_again", run_again.modules()),
                ("has_mounts", self.services.is_some().to_string()),
            ];
            parts.push(boothook(&variables, include_str!("moved.sh")));
            parts.push(format!("Content-Type: text/cloud-config\n\n{MOVED_CONFIG}"));
        }
        if let Some(services) = &self.services {
            let variables = [("services", services.iter().join(" "))];
            parts.push(boothook(&variables, include_str!("mounts.sh")));
        }
        parts
    }
}

/// Comments and indentation are left out, since every byte counts against the user's 16 KiB.
fn boothook(variables: &[(&str, String)], script: &str) -> String {
    let assignments =
        variables.iter().map(|(name, value)| format!("{name}='{}'", value.replace('\'', r"'\''")));
    let code = script.lines().map(str::trim_start).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let lines = assignments.chain(code.map(String::from)).join("\n");
    format!("Content-Type: text/cloud-boothook\n\n#!/bin/sh\n{lines}\n")
}

fn unpack(data: &UserData) -> Option<Vec<u8>> {
    let bytes = data.bytes()?;
    if !bytes.starts_with(b"\x1F\x8B") {
        return Some(bytes);
    }
    let mut text = Vec::new();
    let length = MultiGzDecoder::new(&bytes[..]).take(UNPACKED_LIMIT).read_to_end(&mut text).ok()?;
    ((length as u64) < UNPACKED_LIMIT).then_some(text)
}

/// A MIME message is a part as it stands. cloud-init finds the type of a `text/plain` part as it does that of
/// whole user data, and garbles bytes beyond ASCII unless they are in base64.
fn part_of(own: &UserData) -> Option<String> {
    let bytes = unpack(own)?;
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]).to_lowercase();
    if CLOUD_INIT_STARTS.iter().any(|start| head.trim_start().starts_with(start)) {
        Some(format!("{PLAIN_HEADERS}{}", STANDARD.encode(bytes)))
    } else {
        String::from_utf8(bytes).ok().filter(|_| head.contains("mime-version:"))
    }
}
