//! Refuses mounts that the guest could not make, and user data that spotkeeper's part does not fit beside.

use super::findings::Findings;
use crate::guest::Additions;
use crate::input::longest_additions;
use crate::record::{KindState, Pins};
use crate::spec::{Launch, Product, Spec};

pub fn check(findings: &mut Findings, spec: &Spec, pins: &Pins) {
    let (record, Some(declared)) = (findings.record, spec.launch()) else { return };
    let launch = spec.launch_over(pins.imported.as_deref());
    let kept_root = match &record.kind_state {
        KindState::Node(node) => node.root.as_ref().filter(|root| root.epoch == pins.root_epoch),
        _ => None,
    };
    let is_windows = Product::of_platform(&kept_root.map_or(&pins.image, |root| &root.origin).platform)
        == Product::Windows;
    let before = record.revision.as_ref().map(|current| current.launch());
    // With no mounts, only user data that runs on a kept root is joined with anything.
    let runs_on_kept_root = kept_root.is_some()
        && !is_windows
        && before.as_ref().and_then(Launch::own_user_data) != launch.own_user_data()
        && launch.own_user_data().is_some_and(Additions::can_join);
    let is_imported_beside_mounts = launch.has_mounts() && declared.user_data.is_none();
    if (is_imported_beside_mounts || runs_on_kept_root && !launch.has_mounts())
        && let Err(message) = longest_additions(spec).with(launch.own_user_data())
    {
        findings.refuse("UserData", message);
    }

    let Some(index) = declared.volumes.iter().position(|volume| volume.mount_point.is_some()) else { return };
    let path = format!("Volumes[{index}].MountPoint");
    if is_windows {
        findings.refuse(path, "needs Linux with cloud-init and systemd, and the image is Windows");
    } else if launch.own_user_data().is_none() && pins.template.as_ref().is_some_and(|it| it.has_user_data) {
        findings.refuse(
            "LaunchTemplate",
            "a MountPoint would override its user data; move that into UserData here",
        );
    }
}
