//! Checks volumes, whether they are made by a launch or by themselves.

use itertools::Itertools;

use super::{EbsSpec, MappingSpec};
use crate::known::{ACCOUNT, AWS_EBS_KEY, REGION};
use crate::model::VolumeType::*;
use crate::model::*;
use crate::wire::Outcome;
use crate::world::VolumePlan;
use crate::{ApiError, Simulator};

#[derive(Clone, Debug)]
pub(crate) struct PlannedVolume {
    pub device: String,
    pub volume: VolumePlan,
    pub delete_on_termination: bool,
}

/// EC2 takes `/dev/sdf`, `/dev/xvdf` and `xvdf`, but never the NVMe name that the guest sees.
pub(crate) fn check_device_name(device: &str) -> Outcome<()> {
    let name = device.strip_prefix("/dev/").unwrap_or(device);
    let slot = name.strip_prefix("sd").or_else(|| name.strip_prefix("xvd")).unwrap_or_default();
    let last = if name.starts_with("sd") { "z" } else { "dx" };
    let is_listed = slot.bytes().all(|it| it.is_ascii_lowercase())
        && (slot.len() == 1 || slot.len() == last.len() && slot <= last);
    if is_listed || ["sda1", "sda2"].contains(&name) {
        return Ok(());
    }
    Err(ApiError::invalid(format!(
        "Value ({device}) for parameter device is invalid. {device} is not a valid EBS device name."
    )))
}

fn bad_mapping(message: impl Into<String>) -> ApiError {
    ApiError::client("InvalidBlockDeviceMapping", message)
}

impl EbsSpec {
    /// These settings over those of an existing shape, whose performance carries over only within its type.
    pub fn over(&self, base: &VolumeShape) -> Self {
        let same_type = self.volume_type.is_none_or(|kind| kind == base.volume_type);
        let provisioned = same_type && matches!(base.volume_type, Gp3 | Gp3a | Io1 | Io2);
        Self {
            volume_size: self.volume_size.or(Some(base.size_gib)),
            volume_type: self.volume_type.or(Some(base.volume_type)),
            iops: self.iops.or(base.iops.filter(|_| provisioned)),
            throughput: self.throughput.or(base.throughput.filter(|_| same_type)),
            ..self.clone()
        }
    }

    pub fn shape(&self, size_gib: u32) -> Outcome<VolumeShape> {
        let volume_type = self.volume_type.unwrap_or(Gp2);
        let (sizes, iops_range) = match volume_type {
            Standard => (1..=1024, None),
            Gp2 => (1..=16_384, None),
            Gp3 | Gp3a => (1..=65_536, Some(3000..=80_000.min(size_gib.saturating_mul(500)).max(3000))),
            Io1 => (4..=16_384, Some(100..=64_000.min(size_gib.saturating_mul(50)))),
            Io2 => (4..=65_536, Some(100..=256_000.min(size_gib.saturating_mul(1000)))),
            St1 | Sc1 => (125..=16_384, None),
        };
        if !sizes.contains(&size_gib) {
            let (least, most) = sizes.into_inner();
            return Err(ApiError::invalid(format!(
                "A {volume_type} volume must be {least} to {most} GiB, not {size_gib}."
            )));
        }
        let unsupported = |name| {
            ApiError::combination(format!("The parameter {name} is not supported for {volume_type} volumes."))
        };
        let iops = match (self.iops, iops_range) {
            (Some(_), None) => return Err(unsupported("iops")),
            (Some(iops), Some(range)) if range.contains(&iops) => Some(iops),
            (Some(iops), Some(_)) => {
                return Err(ApiError::invalid(format!("Iops of {iops} is out of range for this volume.")));
            }
            (None, _) => match volume_type {
                Io1 | Io2 => {
                    return Err(ApiError::combination(format!(
                        "The parameter iops must be specified for {volume_type} volumes."
                    )));
                }
                Gp3 | Gp3a => Some(3000),
                Gp2 => Some((size_gib * 3).clamp(100, 16_000)),
                Standard | St1 | Sc1 => None,
            },
        };
        let throughput = match (self.throughput, volume_type) {
            (None, Gp3 | Gp3a) => Some(125),
            (None, _) => None,
            (Some(rate), Gp3 | Gp3a) if (125..=2000).contains(&rate) && Some(rate * 4) <= iops => Some(rate),
            (Some(rate), Gp3 | Gp3a) => {
                return Err(ApiError::invalid(format!(
                    "Throughput of {rate} is out of range for this volume."
                )));
            }
            (Some(_), _) => return Err(unsupported("throughput")),
        };
        Ok(VolumeShape { size_gib, volume_type, iops, throughput })
    }
}

impl ImageMapping {
    /// What a launch gets that asks for `ebs` at this mapping's device.
    pub(crate) fn under(&self, ebs: &EbsSpec) -> EbsSpec {
        EbsSpec {
            snapshot_id: ebs.snapshot_id.clone().or_else(|| self.snapshot_id.clone()),
            delete_on_termination: ebs.delete_on_termination.or(Some(self.delete_on_termination)),
            encrypted: ebs.encrypted.or(self.encrypted.then_some(true)),
            ..ebs.over(&self.shape)
        }
    }
}

impl Simulator {
    pub(crate) fn plan_volume(&self, ebs: &EbsSpec) -> Outcome<VolumePlan> {
        let snapshot = ebs.snapshot_id.as_ref().map(|id| self.find(&self.snapshots, id)).transpose()?;
        let size = ebs
            .volume_size
            .or(snapshot.map(|it| it.size_gib))
            .ok_or_else(|| ApiError::missing("size or snapshotId"))?;
        if let Some(Snapshot { id, state, size_gib, .. }) = snapshot {
            if *state != SnapshotState::Completed {
                return Err(ApiError::client(
                    "IncorrectState",
                    format!("Snapshot '{id}' is {state}, not 'completed'."),
                ));
            }
            if size < *size_gib {
                let message = format!(
                    "Volume of size {size}GB is smaller than snapshot '{id}', expect size >= {size_gib}GB"
                );
                return Err(ApiError::invalid(message));
            }
        }
        let inherited = snapshot.and_then(|snapshot| snapshot.kms_key.clone());
        let key_arn = |key: &str| match key {
            _ if key.starts_with("arn:") => key.to_owned(),
            _ if key.starts_with("alias/") => format!("arn:aws:kms:{REGION}:{ACCOUNT}:{key}"),
            _ => format!("arn:aws:kms:{REGION}:{ACCOUNT}:key/{key}"),
        };
        let kms_key = match (ebs.encrypted, &ebs.kms_key_id) {
            (Some(true), Some(key)) => Some(key_arn(key)),
            (Some(true), None) => {
                inherited.or_else(|| Some(key_arn(self.default_ebs_key.as_deref().unwrap_or(AWS_EBS_KEY))))
            }
            (_, Some(_)) => {
                let message = "The parameter [KmsKeyId] requires the parameter Encrypted to be set.";
                return Err(ApiError::client("InvalidParameterDependency", message));
            }
            (Some(false), None) if inherited.is_some() => {
                return Err(ApiError::combination(
                    "A volume made from an encrypted snapshot cannot be unencrypted.",
                ));
            }
            (_, None) => inherited,
        };
        Ok(VolumePlan { shape: ebs.shape(size)?, kms_key, snapshot_id: ebs.snapshot_id.clone() })
    }

    /// The image's mappings, with the launch's own laid over them.
    pub(super) fn plan_volumes(
        &self,
        image: &Image,
        mappings: &[MappingSpec],
    ) -> Outcome<Vec<PlannedVolume>> {
        if let Some(device) = mappings.iter().map(|mapping| &mapping.device_name).duplicates().next() {
            return Err(bad_mapping(format!(
                "The device '{device}' is used in more than one block-device mapping"
            )));
        }
        let untouched =
            image.mappings.iter().filter(|it| !mappings.iter().any(|own| own.device_name == it.device));
        let mut wanted: Vec<_> = untouched.map(|it| (&it.device, it.under(&EbsSpec::default()))).collect();
        for MappingSpec { device_name: device, virtual_name, no_device, ebs } in mappings {
            check_device_name(device).map_err(|_| bad_mapping(format!("Invalid device name {device}")))?;
            let inherited = image.mappings.iter().find(|mapping| mapping.device == *device);
            let is_root = *device == image.root_device;
            match (ebs, virtual_name, no_device) {
                (Some(ebs), None, None) => {
                    let ebs = inherited.map_or_else(|| ebs.clone(), |mapping| mapping.under(ebs));
                    if is_root && Some(&ebs.snapshot_id) != inherited.map(|it| &it.snapshot_id) {
                        return Err(bad_mapping("snapshotId cannot be modified on root device"));
                    }
                    wanted.push((device, ebs));
                }
                (None, Some(_), None) | (None, None, Some(_)) if !is_root => {}
                _ => return Err(bad_mapping(format!("The mapping of {device} is not valid"))),
            }
        }
        let plan = |(device, ebs): (&String, EbsSpec)| {
            let volume = self.plan_volume(&ebs).map_err(|error| match error.code.as_str() {
                "InvalidParameterValue" => bad_mapping(error.message),
                _ => error,
            })?;
            Ok(PlannedVolume {
                device: device.clone(),
                volume,
                delete_on_termination: ebs.delete_on_termination.unwrap_or(true),
            })
        };
        wanted.into_iter().map(plan).collect()
    }
}
