//! A model of the script that mounts a guest's volumes. `make test-guest` runs the real one.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::GzDecoder;
use itertools::Itertools;

use crate::Simulator;
use crate::model::*;

const RELEASE: &str = "/etc/spotkeeper/mounts.sh release";

struct Mount<'a> {
    point: &'a str,
    /// Present once the volume is attached.
    volume: Option<&'a Volume>,
    may_format: bool,
}

impl Mount<'_> {
    fn mounted(&self) -> Option<&String> {
        self.volume
            .filter(|volume| volume.contents.has_file_system || self.may_format)
            .map(|volume| &volume.id)
    }
}

impl Simulator {
    /// Runs an SSM command in a guest, and returns whether it exits with 0.
    pub fn run_command(&mut self, instance_id: &str, script: &str) -> bool {
        if self.guests.boot_of(instance_id).is_none() {
            return false;
        }
        if !script.ends_with(RELEASE) || self.faults.consoles.contains_key(instance_id) {
            return true;
        }
        let (mounted, now) = (self.mounted(instance_id), self.now);
        let Some(boot) = self.guests.boot_of_mut(instance_id).filter(|boot| boot.mounts) else {
            return false;
        };
        boot.ended_at.get_or_insert(now);
        if mounted.iter().any(|id| self.faults.busy_volumes.contains(id)) {
            return false;
        }
        self.release_mounts(instance_id);
        true
    }

    /// Makes the guest stop writing to the volumes that it has mounted.
    pub fn release_mounts(&mut self, instance_id: &str) {
        self.mounted(instance_id).iter().for_each(|id| self.stop_writing(id));
        self.guests.boot_of_mut(instance_id).into_iter().for_each(|boot| boot.has_released = true);
    }

    pub(crate) fn would_mount(&self, instance_id: &str) -> bool {
        let system = self.root_volume(instance_id).and_then(|root| root.contents.system.as_ref());
        let has_cloud_init = system.is_some_and(|it| !self.faults.no_cloud_init.contains(&it.image_id));
        let user_data = self.instances[instance_id].options.user_data.as_ref();
        let packed = user_data.and_then(|text| STANDARD.decode(text).ok()).unwrap_or_default();
        let mut text = String::new();
        has_cloud_init
            && GzDecoder::new(&packed[..]).read_to_string(&mut text).is_ok()
            && text.contains("spotkeeper-mounts.target")
    }

    pub(crate) fn has_its_mounts(&self, instance_id: &str) -> bool {
        let Some(boot) = self.guests.boot_of(instance_id).filter(|boot| boot.mounts) else { return true };
        let mounts = self.mounts(instance_id);
        boot.ended_at.is_none() && !mounts.is_empty() && mounts.iter().all(|mount| mount.mounted().is_some())
    }

    pub(crate) fn mounted(&self, instance_id: &str) -> Vec<String> {
        self.mounts(instance_id).iter().filter_map(Mount::mounted).cloned().collect()
    }

    /// What the guest has formatted stays formatted once the tag no longer allows it.
    pub(crate) fn console_output(&mut self, instance_id: &str) -> String {
        for id in self.mounted(instance_id) {
            if !self.volumes[&id].contents.has_file_system {
                self.volumes.edit(&id, self.now).contents.has_file_system = true;
            }
        }
        if let Some(text) = self.faults.consoles.get(instance_id) {
            return text.clone();
        }
        if !self.guests.boot_of(instance_id).is_some_and(|boot| boot.mounts && boot.ready_at <= self.now) {
            return String::new();
        }
        let mounts = self.mounts(instance_id);
        let mut failures = mounts.iter().filter(|mount| mount.mounted().is_none()).filter_map(|mount| {
            Some(format!("{} cannot be mounted at {}: it has no file system", mount.volume?.id, mount.point))
        });
        let (mounted, failure) = (self.mounted(instance_id).join(","), failures.next().unwrap_or_default());
        format!("login: \r\nspotkeeper-mounts: mounted={mounted} failure={failure} .\r\n")
    }

    /// Those that a booted guest can read from its tags.
    fn mounts(&self, instance_id: &str) -> Vec<Mount<'_>> {
        let instance = &self.instances[instance_id];
        let boot = self.guests.boot_of(instance_id);
        let is_up = boot.is_some_and(|boot| boot.mounts && !boot.has_released && boot.ready_at <= self.now);
        let can_read = is_up && instance.options.metadata.instance_tags == Switch::Enabled;
        let tags = instance.tags.iter().filter(|(key, _)| can_read && key.starts_with("spotkeeper:mount:"));
        let is_attached = |volume: &&Volume| {
            let attachment = volume.attachment.as_ref();
            attachment
                .is_some_and(|it| it.instance_id == instance_id && it.state == AttachmentState::Attached)
        };
        tags.filter_map(|(_, value)| value.split(' ').collect_tuple())
            .map(|(point, volume, format, _)| Mount {
                point,
                volume: self.volumes.get(volume).filter(is_attached),
                may_format: format != "-",
            })
            .collect()
    }
}
