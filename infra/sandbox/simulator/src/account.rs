//! What a new account holds.

use std::net::Ipv4Addr;

use chrono::TimeDelta;

use crate::model::*;
use crate::table::EVER;
use crate::{Simulator, known};

/// The account that publishes Amazon's images.
pub(crate) const AMAZON: &str = "137112412989";
const DEBIAN: &str = "136693071363";

/// The start of one of the sixteen /20 blocks of the default VPC.
pub(crate) fn subnet_network(block: usize) -> Option<Ipv4Addr> {
    Some(Ipv4Addr::new(172, 31, u8::try_from(block * 16).ok()?, 0))
}

impl Simulator {
    pub(crate) fn furnish_account(&mut self) {
        let network = Ipv4Addr::new(172, 31, 0, 0);
        self.vpcs.insert(Vpc { id: known::VPC.into(), network, prefix_length: 16, tags: Tags::new() }, EVER);
        let networks = (0..).map_while(subnet_network);
        for (id, zone, network) in itertools::izip!(known::SUBNETS, known::ZONES, networks) {
            let subnet = Subnet {
                id: id.into(),
                vpc_id: known::VPC.into(),
                zone: zone.into(),
                network,
                prefix_length: 20,
                default_for_zone: true,
                map_public_ip: true,
                tags: Tags::new(),
            };
            self.subnets.insert(subnet, EVER);
        }
        for (id, name) in [
            (known::SECURITY_GROUP_DEFAULT, "default"),
            (known::SECURITY_GROUP_WEB, "web"),
            (known::SECURITY_GROUP_SSH, "ssh"),
        ] {
            self.security_groups.insert(
                SecurityGroup {
                    id: id.into(),
                    vpc_id: known::VPC.into(),
                    name: name.into(),
                    tags: Tags::new(),
                },
                EVER,
            );
        }
        self.add_key_pair(known::KEY_PAIR);
        self.add_instance_profile(known::INSTANCE_PROFILE);

        let amazon = |name| NewImage { owner: "amazon".into(), ..NewImage::named(name) };
        let arm = NewImage {
            architecture: Architecture::Arm64,
            ..amazon("al2023-ami-2023.9.20261110.0-kernel-6.1-arm64")
        };
        let windows = NewImage {
            platform: Platform::Windows,
            root_device: "/dev/sda1".into(),
            root_gib: 30,
            ..amazon("Windows_Server-2022-English-Full-Base-2026.11.12")
        };
        let debian = NewImage { owner: DEBIAN.into(), ..NewImage::named("debian-12-amd64-20261110-2290") };
        for (id, image, age_in_days) in [
            (known::IMAGE_X86, amazon("al2023-ami-2023.9.20261110.0-kernel-6.1-x86_64"), 30),
            (known::IMAGE_X86_OLDER, amazon("al2023-ami-2023.8.20260915.0-kernel-6.1-x86_64"), 86),
            (known::IMAGE_ARM64, arm, 30),
            (known::IMAGE_WINDOWS, windows, 28),
            (known::IMAGE_DEBIAN, debian, 30),
        ] {
            self.stock_image(id, image, self.now - TimeDelta::days(age_in_days));
        }
    }

    /// Adds an image whose every launch starts a new lineage.
    pub(crate) fn stock_image(&mut self, id: &str, new: NewImage, created_at: Time) {
        let NewImage { name, owner, architecture, platform, root_device, root_gib, health, data_device } =
            new;
        let owner = if owner == "amazon" { AMAZON.into() } else { owner };
        let system = System {
            image_id: id.into(),
            launched_from: Vec::new(),
            architecture,
            platform,
            seen_instances: Vec::new(),
        };
        let snapshot = Snapshot {
            id: self.new_id("snap"),
            state: SnapshotState::Completed,
            owner: owner.clone(),
            volume_id: "vol-ffffffff".into(),
            size_gib: root_gib,
            kms_key: None,
            description: format!("The root of {id}"),
            tags: Tags::new(),
            started_at: created_at,
            completes_at: created_at,
            set: Vec::new(),
            contents: Contents { system: Some(system), ..Contents::default() },
        };
        let root = ImageMapping {
            device: root_device.clone(),
            snapshot_id: Some(self.snapshots.insert(snapshot, EVER)),
            shape: VolumeShape::gp3(root_gib),
            encrypted: false,
            delete_on_termination: true,
        };
        let data = data_device.map(|device| ImageMapping {
            device,
            snapshot_id: None,
            delete_on_termination: false,
            ..root.clone()
        });
        let boot_mode = match architecture {
            Architecture::Arm64 => BootMode::Uefi,
            Architecture::X86_64 | Architecture::I386 => BootMode::UefiPreferred,
        };
        let image = Image {
            id: id.into(),
            state: ImageState::Available,
            name,
            description: None,
            owner,
            architecture,
            virtualization: Virtualization::Hvm,
            platform,
            boot_mode: Some(boot_mode),
            ena_support: true,
            sriov_support: true,
            tpm_support: false,
            imds_v2: platform == Platform::Linux,
            root_device,
            mappings: [root].into_iter().chain(data).collect(),
            tags: Tags::new(),
            created_at,
        };
        self.images.insert(image, EVER);
        if health != Health::Healthy {
            self.faults.image_health.insert(id.into(), health);
        }
    }
}
