//! The instance tags from which `mounts.sh` learns what to mount.

use std::collections::BTreeMap;

use crate::ids::VolumeId;
use crate::spec::FileSystem;
use crate::tags::{MOUNT, Tags};

const ABSENT: &str = "-";

#[derive(Clone, Debug, PartialEq)]
pub struct MountTag {
    pub mount_point: String,
    /// `None` until the volume is on the instance.
    pub volume: Option<VolumeId>,
    /// What the guest may format the volume with, if it has no signature.
    pub format: Option<FileSystem>,
}

impl MountTag {
    /// By device slot.
    pub fn read_all(tags: &Tags) -> BTreeMap<String, Self> {
        let read = |(key, value): (&String, &String)| {
            let slot = key.strip_prefix(MOUNT)?.strip_prefix("sd")?;
            let [mount_point, volume, format, _] = value.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            let volume = (volume != ABSENT).then(|| volume.into());
            let format = serde_json::from_value(format.into()).ok();
            Some((slot.to_owned(), Self { mount_point: mount_point.into(), volume, format }))
        };
        tags.iter().filter_map(read).collect()
    }

    /// Each value has the number of mounts, so that the guest never acts on a part of the list.
    pub fn write_all(mounts: &BTreeMap<String, Self>) -> Tags {
        let write = |(slot, Self { mount_point, volume, format }): (&String, &Self)| {
            let volume = volume.as_ref().map_or(ABSENT, VolumeId::as_str);
            let format = format.map_or(ABSENT.into(), |format| format.to_string());
            (format!("{MOUNT}sd{slot}"), format!("{mount_point} {volume} {format} {}", mounts.len()))
        };
        mounts.iter().map(write).collect()
    }
}
