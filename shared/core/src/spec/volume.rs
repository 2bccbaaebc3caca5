//! EBS volumes as properties.

use super::{choices, properties};
use crate::ids::{Device, SnapshotId, VolumeId};

choices! {
    pub enum VolumeType { Gp3, Gp2, Io1, Io2, St1, Sc1, Standard }
}

properties! {
    pub struct Ebs {
        /// GiB. A minimum: a larger image, snapshot or existing volume keeps its size.
        #[schemars(range(min = 1, max = 65536))]
        pub volume_size: Option<u32>,
        /// Defaults to `gp3`.
        pub volume_type: Option<VolumeType>,
        /// For `gp3`, `io1` and `io2`. The last two need it.
        #[schemars(range(min = 100, max = 256000))]
        pub iops: Option<u32>,
        /// MiB/s, for `gp3`.
        #[schemars(range(min = 125, max = 2000))]
        pub throughput: Option<u32>,
        /// Defaults to true.
        pub encrypted: Option<bool>,
        /// A customer key, which the install must list in `KmsKeyArns`.
        #[schemars(length(min = 1, max = 2048))]
        pub kms_key_id: Option<String>,
        /// Defaults to true. On a node, `Persistence` decides instead.
        pub delete_on_termination: Option<bool>,
    }
}

impl Ebs {
    /// With the type and speed that a new volume gets when they are left out.
    pub(crate) fn with_default_performance(&self) -> Self {
        let volume_type = self.volume_type.unwrap_or(VolumeType::Gp3);
        let gp3 = |baseline| (volume_type == VolumeType::Gp3).then_some(baseline);
        Self {
            volume_type: Some(volume_type),
            iops: self.iops.or(gp3(3000)),
            throughput: self.throughput.or(gp3(125)),
            ..self.clone()
        }
    }

    /// The size, type and speed of this existing volume, once it meets `declared`. It never shrinks.
    pub(crate) fn reshaped(&self, declared: &Self) -> Self {
        let volume_type = declared.volume_type.or(self.volume_type);
        let same_type = volume_type == self.volume_type;
        // EC2 reports IOPS for gp2 too, but takes none.
        let tunable = matches!(volume_type, Some(VolumeType::Gp3 | VolumeType::Io1 | VolumeType::Io2));
        Self {
            volume_size: self.volume_size.max(declared.volume_size),
            volume_type,
            iops: declared.iops.or(self.iops.filter(|_| same_type)).filter(|_| tunable),
            throughput: declared
                .throughput
                .or(self.throughput.filter(|_| same_type))
                .filter(|_| volume_type == Some(VolumeType::Gp3)),
            ..Self::default()
        }
    }

    /// With spotkeeper's defaults, and no smaller than `least_size`.
    pub fn settled(&self, least_size: Option<u32>) -> Self {
        Self {
            volume_size: self.volume_size.map(|size| size.max(least_size.unwrap_or(0))),
            volume_type: self.volume_type.or(Some(VolumeType::Gp3)),
            encrypted: self.encrypted.or(Some(true)),
            delete_on_termination: self.delete_on_termination.or(Some(true)),
            ..self.clone()
        }
    }
}

choices! {
    #[derive(Default)]
    pub enum FileSystem { #[default] Ext4, Xfs }
}

properties! {
    pub struct DataVolume {
        /// The entry's key.
        pub device: Device,
        /// The snapshot that the volume starts from.
        pub snapshot_id: Option<SnapshotId>,
        /// Nodes only: an existing volume to adopt. It needs the opt-in tag.
        pub volume_id: Option<VolumeId>,
        /// Where the guest mounts it, on Linux with cloud-init and systemd. The file system grows with the volume.
        #[schemars(extend("format" = "mount-point"))]
        pub mount_point: Option<String>,
        /// Defaults to `ext4`. Used only on a volume that is created empty, together with its `MountPoint`.
        pub file_system: Option<FileSystem>,
        #[serde(flatten)]
        pub ebs: Ebs,
    }
}

impl DataVolume {
    pub(crate) fn is_to_format(&self) -> bool {
        self.mount_point.is_some() && self.snapshot_id.is_none() && self.volume_id.is_none()
    }
}
