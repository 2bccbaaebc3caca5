//! What EC2, or the guest, would refuse or ignore at a launch.
//!
//! `validate` and admission apply these rules, and the parser does not. So a stored spec that breaks one can still
//! be sent again, as a rollback does.

use std::ops::RangeInclusive;

use super::rules::Broken;
use super::{Mistake, Path};
use crate::guest::{Additions, Moved, RunAgain};
use crate::spec::{DataVolume, Ebs, InterruptionBehavior, Spec, Switch, UserData, VolumeType};

/// What only the account can say. The default knows nothing.
#[derive(Default)]
pub(crate) struct Sources<'a> {
    /// The resource has the volumes of an instance that it adopted, of whatever type they are.
    pub imported: bool,
    /// GiB, of the image's root.
    pub root_size: Option<u32>,
    /// GiB, of the snapshot or the existing volume that each entry names.
    pub sizes: Vec<(&'a DataVolume, u32)>,
}

pub(crate) fn unlaunchable(spec: &Spec, sources: &Sources) -> Vec<Mistake> {
    check(spec, sources).into_iter().map(|broken| broken.mistake).collect()
}

pub(super) fn check(spec: &Spec, sources: &Sources) -> Vec<Broken> {
    let imported = sources.imported || spec.import_from().is_some();
    let mut broken = Vec::new();
    let mut refuse = |path: &str, message: String, reads: &[&str]| {
        let reads = reads.iter().chain([&path]).map(Path::from).collect();
        broken.push(Broken { mistake: Mistake::new(path, message), reads });
    };
    let attached =
        if let Spec::VolumeAttachment(spec) = spec { Some(("Device".into(), &spec.device)) } else { None };
    let entries = spec.launch().into_iter().flat_map(|launch| launch.volumes.iter().enumerate());
    for (path, device) in
        entries.map(|(index, it)| (format!("Volumes[{index}].Device"), &it.device)).chain(attached)
    {
        if !is_ebs_device(device.as_str()) {
            refuse(
                &path,
                format!(
                    "EC2 has no {device} for HVM instances; use /dev/sd[b-z], or /dev/xvd[b-z] to /dev/xvddx"
                ),
                &[],
            );
        }
    }
    let (Some(launch), Some(labels)) = (spec.launch(), spec.labels()) else { return broken };
    if let Some(message) = launch.user_data.as_ref().and_then(UserData::fault) {
        refuse("UserData", message.into(), &[]);
    } else if let Some(Err(message)) =
        launch.has_mounts().then(|| longest_additions(spec).with(launch.own_user_data()))
    {
        refuse("UserData", format!("beside a MountPoint, it {message}"), &["Volumes"]);
    }
    let shows_tags =
        launch.metadata_options.as_ref().is_some_and(|it| it.instance_metadata_tags == Some(Switch::Enabled));
    if shows_tags || launch.has_mounts() {
        for key in labels.tags.keys().filter(|key| !is_metadata_key(key)) {
            let cause = if shows_tags { "InstanceMetadataTags" } else { "a MountPoint" };
            let rule = format!("with {cause}, EC2 takes keys of letters, digits and + - = . , _ : @ only");
            refuse("Tags", format!("{rule}; rename {key:?}"), &[]);
        }
    }
    let hibernates = matches!(spec, Spec::SpotRequest(spec) if spec.interruption_behavior == InterruptionBehavior::Hibernate);
    let root = match launch.root_volume.volume_type {
        Some(kind @ (VolumeType::St1 | VolumeType::Sc1)) => {
            Err(format!("EC2 cannot boot from {kind}; use gp3"))
        }
        Some(VolumeType::Standard) if hibernates => Err("hibernation needs an SSD root; use gp3".into()),
        _ => Ok(("RootVolume".to_owned(), &launch.root_volume, sources.root_size, imported)),
    };
    let root = root.map_err(|message| refuse("RootVolume.VolumeType", message, &[])).ok();
    let data = launch.volumes.iter().enumerate().map(|(index, volume)| {
        let source = sources.sizes.iter().find(|(entry, _)| *entry == volume).map(|(_, size)| *size);
        (format!("Volumes[{index}]"), &volume.ebs, source, imported || volume.volume_id.is_some())
    });
    for (block, ebs, source_size, exists) in root.into_iter().chain(data) {
        let Some(kind) = ebs.volume_type.or((!exists).then_some(VolumeType::Gp3)) else { continue };
        let sizes = [ebs.volume_size, ebs.volume_size.max(source_size)];
        if let Some((name, message)) = sizes.into_iter().find_map(|size| volume_fault(ebs, kind, size)) {
            let [path, kind, size, iops] =
                [name, "VolumeType", "VolumeSize", "Iops"].map(|name| format!("{block}.{name}"));
            let reads: &[&str] = match name {
                "VolumeSize" => &[&kind],
                "Iops" => &[&kind, &size],
                _ => &[&kind, &iops],
            };
            refuse(&path, message, reads);
        }
    }
    broken
}

/// What is added at the launch that has the least room for the user's own user data.
pub(crate) fn longest_additions(spec: &Spec) -> Additions {
    let keeps_root = matches!(spec, Spec::StatefulNode(node) if node.persistence.root_volume);
    let moved = keeps_root.then_some(Moved {
        stand_in_gib: Some(u32::MAX),
        run_again: RunAgain::Only { ssh: true, script: true },
    });
    Additions { moved, services: spec.mount_services() }
}

/// Names with partition numbers are for paravirtual instances.
fn is_ebs_device(device: &str) -> bool {
    match device.trim_start_matches("/dev/").as_bytes() {
        [b's', b'd', b'a'..=b'z'] | [b'x', b'v', b'd', b'a'..=b'z'] | b"sda1" | b"sda2" => true,
        [b'x', b'v', b'd', first, second] => {
            matches!((first, second), (b'a'..=b'c', b'a'..=b'z') | (b'd', b'a'..=b'x'))
        }
        _ => false,
    }
}

fn is_metadata_key(key: &str) -> bool {
    let plain =
        key.chars().all(|character| character.is_ascii_alphanumeric() || "+-=.,_:@".contains(character));
    plain && ![".", "..", "_index"].contains(&key)
}

/// The sizes in GiB that a type comes in, and if its IOPS can be chosen, their range and the most for each GiB.
fn limits(kind: VolumeType) -> (RangeInclusive<u32>, Option<(RangeInclusive<u32>, u32)>) {
    match kind {
        VolumeType::Gp3 => (1..=65_536, Some((3_000..=80_000, 500))),
        VolumeType::Gp2 => (1..=16_384, None),
        VolumeType::Io1 => (4..=16_384, Some((100..=64_000, 50))),
        VolumeType::Io2 => (4..=65_536, Some((100..=256_000, 1_000))),
        VolumeType::St1 | VolumeType::Sc1 => (125..=16_384, None),
        VolumeType::Standard => (1..=1_024, None),
    }
}

/// The first property that EC2 would refuse, and why.
fn volume_fault(ebs: &Ebs, kind: VolumeType, size: Option<u32>) -> Option<(&'static str, String)> {
    let (sizes, iops_limits) = limits(kind);
    if let Some(size) = size.filter(|size| !sizes.contains(size)) {
        return Some((
            "VolumeSize",
            format!("{kind} takes {} to {} GiB, not {size}", sizes.start(), sizes.end()),
        ));
    }
    let (range, per_gib) = iops_limits?;
    let iops = ebs.iops.unwrap_or(*range.start());
    if !range.contains(&iops) {
        return Some(("Iops", format!("{kind} takes {} to {}, not {iops}", range.start(), range.end())));
    }
    if let Some(size) = size.filter(|size| iops > (size * per_gib).max(*range.start())) {
        let cure = format!("lower it, or raise VolumeSize from {size} to {}", iops.div_ceil(per_gib));
        return Some(("Iops", format!("{kind} takes at most {per_gib} for each GiB; {cure}")));
    }
    let throughput = ebs.throughput.filter(|throughput| kind == VolumeType::Gp3 && throughput * 4 > iops)?;
    let cure = format!("lower it to {}, or raise Iops to {}", iops / 4, throughput * 4);
    Some(("Throughput", format!("gp3 takes at most 1 MiB/s for every 4 IOPS; {cure}")))
}
