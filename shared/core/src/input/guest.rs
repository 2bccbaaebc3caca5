//! The rules for mounts, and for what goes with them.

use itertools::Itertools;

use super::scalar::shown;
use crate::spec::{Handover, Spec, Switch, UnitName};

const MOUNT_POINT_LIMIT: usize = 200;
/// The system is using these, or something beneath them, before a volume can be mounted.
const SYSTEM_DIRECTORIES: [&str; 11] = [
    "/home",
    "/root",
    "/tmp",
    "/usr",
    "/usr/bin",
    "/usr/lib",
    "/usr/sbin",
    "/var",
    "/var/lib",
    "/var/log",
    "/var/tmp",
];
const SYSTEM_TREES: [&str; 12] = [
    "/bin",
    "/boot",
    "/dev",
    "/etc",
    "/lib",
    "/lib64",
    "/proc",
    "/run",
    "/sbin",
    "/sys",
    "/var/lib/cloud",
    "/var/run",
];

/// The path with no repeated or trailing slash.
pub(super) fn mount_point(text: &str) -> Result<String, String> {
    let names = text.split('/').filter(|name| !name.is_empty()).collect_vec();
    let path = format!("/{}", names.join("/"));
    let is_plain = path.chars().all(|it| it.is_ascii_alphanumeric() || "/._@+-".contains(it));
    let is_in = |tree: &&str| format!("{path}/").starts_with(&format!("{tree}/"));
    // cloud-init writes authorized keys there.
    let is_home = matches!(names[..], ["home", _]);
    if !text.starts_with('/') || names.iter().any(|name| [".", ".."].contains(name)) {
        Err(format!("expected an absolute path such as /var/lib/postgresql, got {}", shown(&text.into())))
    } else if !is_plain || path.len() > MOUNT_POINT_LIMIT {
        Err(format!(
            "takes up to {MOUNT_POINT_LIMIT} letters, digits and / . _ @ + -, got {}",
            shown(&text.into())
        ))
    } else if names.is_empty()
        || is_home
        || SYSTEM_DIRECTORIES.contains(&&*path)
        || SYSTEM_TREES.iter().any(is_in)
    {
        Err(format!("the system is using {path} before a volume can be mounted; choose another directory"))
    } else {
        Ok(path)
    }
}

/// Each with the properties that it looked at, of which the first is at fault, and its message.
pub(super) type BrokenRules = Vec<(Vec<String>, String)>;

pub(super) fn broken_rules(spec: &Spec) -> BrokenRules {
    let mut broken = Vec::new();
    let mut refuse = |is_broken: bool, paths: &[&str], message: &str| {
        broken
            .extend(is_broken.then(|| (paths.iter().map(|path| path.to_string()).collect(), message.into())));
    };
    let Some(launch) = spec.launch() else { return Vec::new() };
    for (index, volume) in launch.volumes.iter().enumerate() {
        let [point, file_system] =
            ["MountPoint", "FileSystem"].map(|name| format!("Volumes[{index}].{name}"));
        let unmounted = volume.mount_point.is_none();
        refuse(unmounted && volume.file_system.is_some(), &[&file_system, &point], "needs MountPoint");
        let is_taken = launch.volumes[..index].iter().any(|other| other.mount_point == volume.mount_point);
        refuse(is_taken && !unmounted, &[&point], "an earlier entry is mounted there; pick another");
    }
    let metadata = launch.metadata_options.clone().filter(|_| launch.has_mounts()).unwrap_or_default();
    for (name, switch) in
        [("HttpEndpoint", metadata.http_endpoint), ("InstanceMetadataTags", metadata.instance_metadata_tags)]
    {
        let message = "the guest reads its mounts from the instance's tags; leave this out";
        refuse(switch == Some(Switch::Disabled), &[&format!("MetadataOptions.{name}"), "Volumes"], message);
    }
    if let Spec::StatefulNode(node) = spec {
        let is_early = node.services.iter().flatten().any(UnitName::is_early);
        refuse(
            is_early,
            &["Services"],
            "a socket or a path unit starts before any mount; name its service instead",
        );
        let has_services = node.services.iter().flatten().next().is_some();
        refuse(
            has_services && !launch.has_mounts(),
            &["Services", "Volumes"],
            "needs a volume with a MountPoint",
        );
        if let Some(lack) =
            node.lack_for_live_handover().filter(|_| node.persistence.handover == Some(Handover::Live))
        {
            refuse(true, &["Persistence.Handover", "Persistence", "Volumes"], &format!("live needs {lack}"));
        }
    }
    broken
}
