//! The calls that change volumes and snapshots.

use std::time::Duration;

use super::TagSpecification;
use super::describe::{render_attachment, render_modification};
use super::instances::wrong_state;
use super::query::Described;
use super::tags::creation_tags;
use crate::launch::{EbsSpec, check_device_name};
use crate::model::*;
use crate::wire::items;
use crate::wire::{Outcome, Request, Xml, input, xml};
use crate::world::Timer;
use crate::{ApiError, Simulator, known};

/// A Nitro instance shares this many attachments between its volumes and its interfaces.
const MAX_ATTACHMENTS: usize = 28;
const SNAPSHOT_SPACING: Duration = Duration::from_secs(15);
const MAX_EXCLUDED: usize = 40;
const MODIFICATIONS_PER_DAY: usize = 4;
const DAY: Duration = Duration::from_secs(24 * 3600);

input! {
    struct CreateVolume {
        availability_zone: String,
        size: Option<u32>,
        snapshot_id: Option<String>,
        volume_type: Option<VolumeType>,
        iops: Option<u32>,
        throughput: Option<u32>,
        encrypted: Option<bool>,
        kms_key_id: Option<String>,
        #[serde(default)]
        tag_specification: Vec<TagSpecification>,
    }

    pub(super) struct DeleteVolume {
        volume_id: String,
    }

    pub(super) struct AttachVolume {
        volume_id: String,
        instance_id: String,
        device: String,
    }

    pub(super) struct DetachVolume {
        volume_id: String,
        instance_id: Option<String>,
        device: Option<String>,
        #[serde(default)]
        force: bool,
    }

    pub(super) struct ModifyVolume {
        volume_id: String,
        size: Option<u32>,
        volume_type: Option<VolumeType>,
        iops: Option<u32>,
        throughput: Option<u32>,
    }

    pub(super) struct CreateSnapshot {
        volume_id: String,
        description: Option<String>,
        #[serde(default)]
        tag_specification: Vec<TagSpecification>,
    }

    pub(super) struct CreateSnapshots {
        instance_specification: Volumes,
        description: Option<String>,
        #[serde(default)]
        tag_specification: Vec<TagSpecification>,
    }

    struct Volumes {
        instance_id: String,
        #[serde(default)]
        exclude_boot_volume: bool,
        #[serde(default)]
        exclude_data_volume_id: Vec<String>,
    }

    pub(super) struct DescribeAttribute {
        volume_id: Option<String>,
        snapshot_id: Option<String>,
        attribute: String,
    }

    pub(super) struct DeleteSnapshot {
        snapshot_id: String,
    }
}

fn incorrect_state(volume: &Volume) -> ApiError {
    ApiError::client("IncorrectState", format!("Volume '{}' is in the '{}' state.", volume.id, volume.state))
}

fn check_available(volume: &Volume) -> Outcome<()> {
    match (&volume.attachment, volume.state) {
        (Some(attachment), _) => {
            let message = format!("Volume {} is currently attached to {}", volume.id, attachment.instance_id);
            Err(ApiError::client("VolumeInUse", message))
        }
        (None, VolumeState::Available) => Ok(()),
        (None, _) => Err(incorrect_state(volume)),
    }
}

/// Whether a volume is free to join an instance.
pub(super) fn check_attachable(volume: &Volume, instance: &Instance) -> Outcome<()> {
    if volume.zone != instance.zone {
        let message = format!(
            "The volume '{}' is not in the same availability zone as instance '{}'",
            volume.id, instance.id
        );
        return Err(ApiError::client("InvalidVolume.ZoneMismatch", message));
    }
    check_available(volume)
}

/// Whether an instance can take one more volume or interface.
pub(super) fn check_has_slot(instance: &Instance) -> Outcome<()> {
    if !matches!(instance.state, InstanceState::Running | InstanceState::Stopped) {
        return Err(wrong_state(instance));
    }
    if instance.volume_ids.len() + instance.interface_ids.len() >= MAX_ATTACHMENTS {
        return Err(ApiError::client(
            "AttachmentLimitExceeded",
            format!("{} has no attachment left.", instance.id),
        ));
    }
    Ok(())
}

impl Simulator {
    pub(super) fn create_volume(&mut self, request: &Request) -> Outcome<Xml> {
        let input: CreateVolume = request.input()?;
        if let Some(earlier) = self.recall(request, "")? {
            if self.deleted_volumes.iter().any(|(_, volume)| earlier.contains(&volume.id)) {
                let message = "The client token you have provided is associated with a resource that is already deleted.";
                return Err(ApiError::client("IdempotentParameterMismatch", message));
            }
            return Ok(Xml::verbatim(earlier));
        }
        let CreateVolume {
            availability_zone: zone,
            size,
            snapshot_id,
            volume_type,
            iops,
            throughput,
            encrypted,
            kms_key_id,
            ..
        } = input;
        if !known::ZONES.contains(&zone.as_str()) {
            return Err(ApiError::client(
                "InvalidZone.NotFound",
                format!("The zone '{zone}' does not exist."),
            ));
        }
        let ebs = EbsSpec {
            volume_size: size,
            snapshot_id,
            volume_type,
            iops,
            throughput,
            encrypted,
            kms_key_id,
            delete_on_termination: None,
        };
        let (plan, tags) = (self.plan_volume(&ebs)?, creation_tags(&input.tag_specification, "volume")?);
        let volume = self.new_volume(&zone, plan, tags, VolumeState::Creating);
        let reply = volume.render(self);
        let id = self.volumes.insert(volume, self.now);
        self.after(self.config.delays.create_volume, Timer::Volume(id));
        Ok(self.remember_reply(request, reply))
    }

    pub(super) fn delete_volume(&mut self, DeleteVolume { volume_id }: DeleteVolume) -> Outcome<Xml> {
        check_available(self.find(&self.volumes, &volume_id)?)?;
        self.volumes.edit(&volume_id, self.now).state = VolumeState::Deleting;
        self.after(self.config.delays.delete_volume, Timer::Volume(volume_id));
        Ok(Xml::done())
    }

    pub(super) fn attach_volume(
        &mut self,
        AttachVolume { volume_id, instance_id, device }: AttachVolume,
    ) -> Outcome<Xml> {
        let (volume, instance) =
            (self.find(&self.volumes, &volume_id)?, self.find(&self.instances, &instance_id)?);
        check_device_name(&device)?;
        check_has_slot(instance)?;
        check_attachable(volume, instance)?;
        if volume.contents.product_code.is_some() && instance.state != InstanceState::Stopped {
            let message = format!(
                "Cannot attach volume '{volume_id}' with Marketplace codes as the instance is not stopped."
            );
            return Err(ApiError::client("IncorrectInstanceState", message));
        }
        if self.volume_at(&instance_id, &device).is_some() {
            let message = format!(
                "Invalid value '{device}' for unixDevice. Attachment point {device} is already in use"
            );
            return Err(ApiError::invalid(message));
        }
        self.plug_volume(&volume_id, &instance_id, &device, false);
        self.nudge_attachment(&volume_id);
        Ok(render_attachment(&self.volumes[&volume_id]).unwrap_or_default())
    }

    pub(super) fn detach_volume(&mut self, input: DetachVolume) -> Outcome<Xml> {
        let id = &input.volume_id;
        let volume = self.find(&self.volumes, id)?;
        let attachment = volume.attachment.clone().ok_or_else(|| incorrect_state(volume))?;
        if input.instance_id.is_some_and(|given| given != attachment.instance_id)
            || input.device.is_some_and(|given| given != attachment.device)
        {
            let message = format!("The volume {id} is not attached to that instance at that device");
            return Err(ApiError::client("InvalidAttachment.NotFound", message));
        }
        let instance = &self.instances[&attachment.instance_id];
        if attachment.device == instance.root_device && instance.state != InstanceState::Stopped {
            let message = format!("Unable to detach root volume '{id}' from instance '{}'", instance.id);
            return Err(ApiError::client("IncorrectState", message));
        }
        let is_mounted = self.mounted(&attachment.instance_id).contains(id);
        if is_mounted || input.force && self.is_being_written(id) {
            self.report(DataFaultKind::ForcedOff, id, &attachment.instance_id);
            self.stop_writing(id);
        }
        if input.force || attachment.state != AttachmentState::Busy {
            self.set_attachment_state(id, AttachmentState::Detaching);
            self.nudge_attachment(id);
        }
        Ok(render_attachment(&self.volumes[id]).unwrap_or_default())
    }

    pub(super) fn modify_volume(&mut self, input: ModifyVolume) -> Outcome<Xml> {
        let ModifyVolume { volume_id, size, volume_type, iops, throughput } = input;
        let volume = self.find(&self.volumes, &volume_id)?;
        if matches!(volume.state, VolumeState::Creating | VolumeState::Deleting) {
            return Err(incorrect_state(volume));
        }
        if let Some(last) =
            volume.modifications.last().filter(|last| last.state != ModificationState::Completed)
        {
            let message =
                format!("Volume {volume_id} cannot be modified in modification state {}", last.state);
            return Err(ApiError::client("IncorrectModificationState", message));
        }
        if volume.modifications.iter().filter(|it| self.now < it.started_at + DAY).count()
            >= MODIFICATIONS_PER_DAY
        {
            let message = "You've reached the maximum modification rate per volume limit.";
            return Err(ApiError::client("VolumeModificationRateExceeded", message));
        }
        let original = volume.shape;
        let size = size.unwrap_or(original.size_gib);
        if size < original.size_gib {
            return Err(ApiError::invalid("New size cannot be smaller than existing size"));
        }
        let target =
            EbsSpec { volume_type, iops, throughput, ..EbsSpec::default() }.over(&original).shape(size)?;
        let modification = VolumeModification {
            state: ModificationState::Modifying,
            original,
            target,
            started_at: self.now,
        };
        let reply = xml! { "volumeModification" => render_modification(&volume_id, &modification) };
        self.volumes.edit(&volume_id, self.now).modifications.push(modification);
        self.after(self.config.delays.modify_volume, Timer::VolumeModification(volume_id));
        Ok(reply)
    }

    pub(super) fn create_snapshot(&mut self, input: CreateSnapshot) -> Outcome<Xml> {
        self.check_snapshot_of(self.find(&self.volumes, &input.volume_id)?)?;
        let tags = creation_tags(&input.tag_specification, "snapshot")?;
        let id = self.start_snapshot(&input.volume_id, input.description.unwrap_or_default(), tags);
        Ok(self.snapshots[&id].render(self))
    }

    /// Takes all of an instance's volumes or none, and gives each snapshot the same tags.
    pub(super) fn create_snapshots(&mut self, input: CreateSnapshots) -> Outcome<Xml> {
        let Volumes { instance_id, exclude_boot_volume, exclude_data_volume_id: excluded } =
            input.instance_specification;
        let mut ids = self.find(&self.instances, &instance_id)?.volume_ids.clone();
        let root = self.root_volume(&instance_id).map(|root| &root.id);
        if excluded.len() > MAX_EXCLUDED || root.is_some_and(|root| excluded.contains(root)) {
            return Err(ApiError::invalid(
                "ExcludeDataVolumeIds takes at most 40 volumes, and not the root.",
            ));
        }
        ids.retain(|id| !(excluded.contains(id) || exclude_boot_volume && Some(id) == root));
        if ids.is_empty() {
            return Err(ApiError::invalid(format!("{instance_id} has no volume to take a snapshot of.")));
        }
        ids.iter().try_for_each(|id| self.check_snapshot_of(&self.volumes[id]))?;
        let tags = creation_tags(&input.tag_specification, "snapshot")?;
        let description = input.description.unwrap_or_default();
        let set: Vec<_> =
            ids.iter().map(|volume| self.start_snapshot(volume, description.clone(), tags.clone())).collect();
        set.iter().for_each(|id| self.snapshots.edit(id, self.now).set.clone_from(&set));
        let started = set.iter().zip(&ids).map(|(id, volume)| {
            xml! { "snapshotId" => id, "volumeId" => volume, "state" => SnapshotState::Pending, "startTime" => self.now }
        });
        Ok(xml! { "snapshotSet" => items(started.collect::<Vec<_>>()) })
    }

    pub(super) fn describe_product_codes(&self, input: DescribeAttribute) -> Outcome<Xml> {
        let (element, id, contents) = match (&input.volume_id, &input.snapshot_id, input.attribute.as_str()) {
            (Some(id), None, "productCodes") => ("volumeId", id, &self.read(&self.volumes, id)?.contents),
            (None, Some(id), "productCodes") => match self.read(&self.snapshots, id)? {
                snapshot if snapshot.owner == known::ACCOUNT => ("snapshotId", id, &snapshot.contents),
                _ => {
                    return Err(ApiError::client(
                        "AuthFailure",
                        format!("Not authorized for snapshot: {id}"),
                    ));
                }
            },
            _ => return Err(ApiError::not_modelled(format_args!("the attribute {}", input.attribute))),
        };
        let codes =
            contents.product_code.iter().map(|code| xml! { "productCode" => code, "type" => "marketplace" });
        Ok(xml! { element => id, "productCodes" => items(codes) })
    }

    fn check_snapshot_of(&self, volume: &Volume) -> Outcome<()> {
        if matches!(volume.state, VolumeState::Creating | VolumeState::Deleting) {
            return Err(incorrect_state(volume));
        }
        let earlier = self.snapshots.keyed(std::slice::from_ref(&volume.id), "", self.now);
        let earlier = earlier.iter().filter(|snapshot| snapshot.volume_id == volume.id);
        if self.config.rate_limits
            && earlier.clone().any(|snapshot| self.now < snapshot.started_at + SNAPSHOT_SPACING)
        {
            let message = "The maximum per volume CreateSnapshot request rate has been exceeded.";
            return Err(ApiError::client("SnapshotCreationPerVolumeRateExceeded", message));
        }
        let limit = if matches!(volume.shape.volume_type, VolumeType::St1 | VolumeType::Sc1) { 1 } else { 5 };
        if earlier.filter(|snapshot| snapshot.state == SnapshotState::Pending).count() >= limit {
            let message = "Maximum allowed in-progress snapshots for a single volume exceeded.";
            return Err(ApiError::client("ConcurrentSnapshotLimitExceeded", message));
        }
        Ok(())
    }

    pub(super) fn delete_snapshot(&mut self, DeleteSnapshot { snapshot_id }: DeleteSnapshot) -> Outcome<Xml> {
        if self.find(&self.snapshots, &snapshot_id)?.owner != known::ACCOUNT {
            return Err(ApiError::client(
                "AuthFailure",
                format!("Not authorized for snapshot: {snapshot_id}"),
            ));
        }
        if let Some(image) = self.image_backed_by(&snapshot_id) {
            let message = format!("The snapshot {snapshot_id} is currently in use by {}", image.id);
            return Err(ApiError::client("InvalidSnapshot.InUse", message));
        }
        self.snapshots.remove(&snapshot_id, self.now);
        Ok(Xml::done())
    }

    fn image_backed_by(&self, snapshot_id: &str) -> Option<&Image> {
        self.images
            .iter()
            .find(|image| image.mappings.iter().any(|it| it.snapshot_id.as_deref() == Some(snapshot_id)))
    }
}
