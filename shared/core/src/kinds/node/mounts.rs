//! The mounts of a node's instances.

use chrono::TimeDelta;

use super::context::Node;
use crate::members::mounts::{self, Found};
use crate::pass::Pass;
use crate::record::Member;
use crate::seconds;

/// A reboot can lose a mount, and EC2 announces neither.
const READ_EVERY: TimeDelta = seconds(900);

/// Whether the member's user data has the script that mounts.
pub fn can_mount(node: &Node, member: &Member) -> bool {
    member.mounts.is_some() || node.spec.launch.has_mounts() && member.launch == node.revision.launch_digest()
}

pub fn tell(node: &mut Node, pass: &mut Pass, member: &Member) {
    if !can_mount(node, member) {
        return;
    }
    mounts::tell(pass, member, &node.revision.launch().volumes, |entry, id| {
        match node.state.disks.get(entry.device.slot()) {
            // A volume that is not kept belongs to the entry that it was launched for.
            None if member.launch != node.revision.launch_digest() => Found::Foreign,
            None => mounts::found_at_launch(node.revision, entry),
            Some(disk) if disk.volume_id() != Some(id) => Found::Foreign,
            Some(disk) if disk.is_blank => Found::Blank,
            Some(_) => Found::Used,
        }
    });
    let known = pass.ledger.members.get(&member.id).and_then(|member| member.mounts.as_ref());
    for disk in node.state.disks.values_mut() {
        disk.is_blank &= !known.zip(disk.volume_id()).is_some_and(|(it, id)| it.ever_mounted.contains(id));
    }
    pass.plan.remind(pass.now + READ_EVERY);
}
