//! What the next instance boots.
//!
//! A Spot instance cannot be stopped to change its root. So it boots a stand-in, and `root_swap` puts the kept
//! volume in. Where EC2 refuses that, or changed user data must run, it boots an image of the root instead.

use super::context::Node;
use super::copy;
use crate::cloud::{Action, ImageFacts, Machine, Mapping, Progress};
use crate::guest::{Additions, Moved, RunAgain};
use crate::ids::{Device, ImageId};
use crate::members::tags::TagSet;
use crate::pass::{Pass, Wait};
use crate::record::{Boot, Event, Licence, Revision, Root, Swap};
use crate::spec::{Ebs, Lifecycle, Product, UserData};
use crate::tags::made_under;
use crate::{Time, digest, members, seconds};

pub fn user_data_digest(revision: &Revision) -> Option<String> {
    revision.launch().own_user_data().map(digest)
}

pub fn billed_alike(one: &ImageFacts, other: &ImageFacts) -> bool {
    one.platform == other.platform && one.product_codes == other.product_codes
}

/// Whether the launch says what is to be at this device, or that nothing is.
fn decides_device(machine: &Machine, device: &Device) -> bool {
    let mut mapped = machine.volumes.iter().map(|it| &it.device).chain(&machine.unmapped);
    mapped.any(|other| other.slot() == device.slot())
}

fn has_new_user_data(node: &Node, root: &Root) -> bool {
    user_data_digest(node.revision).is_some_and(|declared| root.user_data != Some(declared))
}

/// The user data for a root that has run before. `changed` is the user's own, if that is to run.
fn user_data_of_move(
    node: &Node,
    pass: &Pass,
    stand_in_gib: Option<u32>,
    changed: Option<&UserData>,
) -> Option<UserData> {
    let (revision, launch) = (node.revision, node.revision.launch());
    let origin = node.state.root.as_ref().map_or(&revision.pins.image, |root| &root.origin);
    let may_have_cloud_init = Product::of_platform(&origin.platform) != Product::Windows
        && !launch.own_user_data().is_some_and(Additions::would_break);
    // Until the node has served, what cloud-init has on record may be from the making of the image.
    let run_again = match pass.ledger.has_served || pass.given.is_imported {
        true => RunAgain::for_changes(changed, node.state.new_key_after.is_some()),
        false => RunAgain::Everything,
    };
    let moved = may_have_cloud_init.then_some(Moved { stand_in_gib, run_again });
    let overrides_template = revision.pins.template.as_ref().is_some_and(|facts| facts.has_user_data);
    revision.user_data(moved, changed).or(overrides_template.then(UserData::blank))
}

/// The guest knows a stand-in by the size of its root, so that is one that the kept root cannot have.
fn stand_in_size(node: &Node, image: &ImageFacts) -> Option<u32> {
    let kept = node.state.root.iter().map(|root| &root.disk).flat_map(|disk| {
        let growing = disk.reshaping.iter().map(|(ebs, _)| ebs);
        disk.shape
            .iter()
            .chain(growing)
            .map(|ebs| ebs.volume_size)
            .chain([node.declared_root(disk).volume_size])
    });
    let taken: Vec<_> = kept.flatten().collect();
    // The size of an imported instance's image is not known, and its root is at least as large.
    (image.root_size.or(taken.iter().copied().max())? + 1..).find(|size| !taken.contains(size))
}

/// EC2 swaps in only a volume that matches the instance's boot mode and billing.
fn stand_in_image<'a>(node: &'a Node) -> Option<&'a ImageFacts> {
    let declared = &node.revision.pins.image;
    let origin = node.state.root.as_ref().map_or(declared, |root| &root.origin);
    [origin, declared].into_iter().find(|image| {
        let alike = billed_alike(image, origin) && image.boot_mode == origin.boot_mode;
        alike && !node.state.withdrawn_images.contains(&image.id)
    })
}

/// Until when the root cannot be swapped into an instance of this market.
fn no_swap_until(node: &Node, pass: &Pass, market: Lifecycle) -> Option<Time> {
    let refused = node.state.no_swap_until.get(&market).copied().max(node.state.swap_denied_until);
    let refused = refused.filter(|until| pass.now < *until);
    refused.or(stand_in_image(node).is_none().then(|| pass.now + seconds(3600)))
}

pub fn needs_image(node: &Node, pass: &Pass, market: Lifecycle) -> bool {
    let root = node.state.root.as_ref().filter(|root| root.may_be_copied());
    root.is_some_and(|root| no_swap_until(node, pass, market).is_some() || has_new_user_data(node, root))
}

/// Why, and until when, the root has no way into an instance of this market.
pub fn root_cannot_boot_in(node: &Node, pass: &Pass, market: Lifecycle) -> Option<Wait> {
    let obstacle = node.state.root.as_ref()?.obstacle_to_copy()?;
    let reason = format!("The root cannot be swapped into {market} instances, and {obstacle}.");
    Some(Wait { reason, until: no_swap_until(node, pass, market)? })
}

/// Sets the machine up to boot the right root. `None` while an image of it is being made.
pub fn prepare(node: &mut Node, pass: &mut Pass, machine: &mut Machine, market: Lifecycle) -> Option<Boot> {
    let user_data = user_data_digest(node.revision);
    let Some(root) = node.state.root.clone() else {
        machine.root.ebs.delete_on_termination = Some(!node.spec.persistence.root_volume);
        map_image_volumes(node, machine);
        return Some(Boot::Fresh {
            image: Box::new(node.revision.pins.image.clone()),
            user_data,
            root_recorded: false,
        });
    };
    if !needs_image(node, pass, market) {
        let image = boot_throwaway(node, pass, machine, stand_in_image(node)?);
        return Some(Boot::StandIn { image, token: pass.token(), swap: Swap::NotStarted });
    }
    let (image, size) = image_of_root(node, pass)?;
    let ebs = root.disk.shaped(&node.declared_root(&root.disk), Some(size));
    machine.image = image;
    machine.root.device = root.origin.root_device.clone();
    machine.root.ebs = Ebs { delete_on_termination: Some(false), ..ebs };
    machine.root.unlisted_type.clone_from(&root.disk.unlisted_type);
    let launch = node.revision.launch();
    let changed = launch.own_user_data().filter(|_| has_new_user_data(node, &root));
    machine.user_data = user_data_of_move(node, pass, None, changed);
    Some(Boot::RootCopy { user_data, root_recorded: false })
}

/// What the image maps is made by the launch, with spotkeeper's defaults, and becomes the node's.
fn map_image_volumes(node: &Node, machine: &mut Machine) {
    let pins = &node.revision.pins;
    let of_template = |device| pins.template.as_ref().is_some_and(|it| it.volumes.contains_key(device));
    for (device, ebs) in
        pins.mapped_volumes.iter().filter(|(device, _)| pins.image.volumes.contains_key(device))
    {
        if !decides_device(machine, device) && !of_template(device) {
            machine.volumes.push(Mapping {
                device: device.clone(),
                ebs: ebs.settled(None),
                ..Mapping::default()
            });
        }
    }
}

/// A probe never gets the root, so any image of the same architecture will do.
pub fn boot_probe(node: &Node, pass: &Pass, machine: &mut Machine) -> Option<Boot> {
    let public = pass.observed.probe_image.as_ref();
    let public = public.filter(|image| !node.state.withdrawn_images.contains(&image.id));
    Some(Boot::Probe { image: boot_throwaway(node, pass, machine, stand_in_image(node).or(public)?) })
}

/// Sets the machine up to boot a root that is thrown away.
fn boot_throwaway(node: &Node, pass: &Pass, machine: &mut Machine, image: &ImageFacts) -> ImageId {
    // EC2 does not replace an encrypted root with a plain one.
    let kept = node.state.root.as_ref().and_then(|root| root.disk.shape.as_ref());
    let encrypted = kept.unwrap_or(&machine.root.ebs).encrypted;
    machine.image = image.id.clone();
    let volume_size = stand_in_size(node, image);
    machine.user_data = user_data_of_move(node, pass, volume_size, None);
    machine.root.device = image.root_device.clone();
    machine.root.ebs = Ebs { encrypted, volume_size, ..Ebs::default() }.settled(None);
    let unwanted: Vec<_> =
        image.volumes.keys().filter(|device| !decides_device(machine, device)).cloned().collect();
    machine.unmapped.extend(unwanted);
    image.id.clone()
}

/// An image that has the root's last write and its licence, and the size of that root.
pub fn image_of_root(node: &mut Node, pass: &mut Pass) -> Option<(ImageId, u32)> {
    let must_run_user_data = has_new_user_data(node, node.state.root.as_ref()?);
    let (root, copies) = (node.state.root.as_mut()?, &mut node.state.copies);
    let snapshot = copy::snapshot(&mut root.disk, pass, copies)?;
    let token = root.image.get_or_insert_with(|| pass.token()).clone();
    let Some(image) = pass.observed.images.values().find(|image| made_under(&image.tags, &token)) else {
        if copies.was_seen(&token) {
            pass.wait_briefly("Waiting for EC2 to show the image of the root.");
            return None;
        }
        let (like, tags) =
            (Box::new(root.origin.clone()), members::tags::at_creation(pass, &token, TagSet::Instance));
        let action = Action::RegisterImage { token, snapshot: snapshot.id.clone(), like, tags };
        pass.act(action, format!("Making an image of the root from {}.", snapshot.id));
        return None;
    };
    let id = &image.facts.id;
    match image.progress {
        Progress::Pending => pass.wait_briefly(format!("Waiting for {id} to be available.")),
        Progress::Complete if billed_alike(&image.facts, &root.origin) => {
            root.licence = Licence::Travels;
            return Some((id.clone(), snapshot.size));
        }
        Progress::Complete => {
            root.licence = Licence::Stays;
            copies.discard(root.image.take());
            let (own, left) = (&root.origin.platform, &image.facts.platform);
            let reason = format!("A copy of the root would be billed as {left} and lose its {own} licence");
            pass.note(Event::Refused, format!("{reason}, so the root stays in its zone."));
            if must_run_user_data {
                pass.fail(format!("UserData: it can run only on a copy of the root. {reason}."));
            }
            pass.wait(format!("{reason}."), pass.now);
        }
        Progress::Failed => {
            copies.discard(root.image.take());
            pass.wait(format!("{id} failed. Another will be made."), pass.now + seconds(15));
        }
    }
    None
}
