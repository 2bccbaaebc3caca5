//! A stateful node: one member, and the disks and addresses that pass from each instance to the next.
//!
//! A node has at most two instances. `next` may launch and boot while `current` still serves, but it gets no disk
//! or address until `current` has ended, or its guest has released the volumes. So a volume never has two
//! writers, and a snapshot that is taken for a move always follows the last write.

mod backups;
mod bases;
mod boot;
mod cleanup;
mod commands;
mod context;
mod copy;
mod delete;
mod disks;
mod dns;
mod handover;
mod import;
mod launch;
mod leave;
mod mapped;
mod mounts;
mod moves;
mod network;
mod reads;
mod removed;
mod replaced_root;
mod returning;
mod root_swap;
mod setup;
mod sync;
#[cfg(test)]
mod tests;
mod update;
mod view;

pub use commands::{command, wants_launch};
pub use import::remove_additions;
pub use mapped::pin_mapped_volumes;
pub use reads::{proposal_reads, reads};
pub use update::accept;
pub use view::{attributes, effect};

use self::context::Node;
use self::setup::Setup;
use crate::members::sync::Ended;
use crate::members::{self, drain};
use crate::pass::{MemberCount, MemberRules, Pass};
use crate::record::{NodeState, Revision};
use crate::spec::NodeSpec;

pub const RULES: MemberRules = MemberRules { members: MemberCount::One, is_stateful: true };

pub fn plan(pass: &mut Pass, revision: &Revision, spec: &NodeSpec, state: &mut NodeState, ended: &Ended) {
    let node = &mut Node { revision, spec, state };
    handover::take_answer(node, pass);
    let keep = sync::run(node, pass);
    if pass.given.is_removing() {
        return delete::run(node, pass, ended, &keep);
    }
    import::note_additions(node, pass);
    commands::follow_schedules(node, pass);
    backups::restore(node, pass);
    members::tags::retag(pass, revision);
    returning::confirm(node, pass);
    sync::claim_parts(node, pass);

    let may_pause = node.state.ordered_state.is_some() || !import::awaits_stack(pass);
    let setup = if node.state.is_paused(spec) && may_pause {
        commands::pause(node, pass);
        Setup::of(node, pass)
    } else {
        moves::advance(node, pass, ended);
        let setup = setup::advance(node, pass, &keep);
        moves::start_optional(node, pass);
        setup
    };

    disks::resize(node, pass);
    backups::advance(node, pass);
    bases::renew(node, pass);
    cleanup::retire_superseded(node, pass);
    removed::advance(node, pass);
    cleanup::delete_unneeded(node, pass, &keep);
    sync::dismiss_others(node, pass);
    drain::advance(pass, ended, &keep);
    handover::advance(node, pass, &keep);
    network::point_at(node, pass, setup.host());
}
