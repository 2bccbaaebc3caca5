//! What differs between the four kinds. Each kind's folder offers the functions that apply to it, under the same
//! names, and this file picks among them.

mod attachment;
mod change;
mod commitment;
mod group;
mod node;
mod request;

mod view;

pub(crate) use change::Accepted;
pub use change::{Command, GroupCommand, NodeCommand};
pub use commitment::commitment_wanted;
pub use group::Reader;
pub(crate) use node::pin_mapped_volumes;
pub(crate) use request::is_replaced_by;

pub(crate) use view::{Change, Effect, text};

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::cloud::{Instance, Metric};
use crate::ids::Kind;
use crate::members::sync::Ended;
use crate::observed::{Observed, Reads, Selection};
use crate::pass::{MemberCount, MemberRules, Pass};
use crate::record::{Attributes, Goal, KindState, Phase, Record, Release, Revision};
use crate::spec::Spec;
use crate::{Time, members};

/// Scripts beyond this many are not asked after, and get their whole drain time.
const SCRIPTS_WATCHED: usize = 25;
/// Each console takes a call. A larger group's members take turns.
const CONSOLES_READ: usize = 50;

pub(crate) fn rules(kind: Kind) -> MemberRules {
    match kind {
        Kind::SpotRequest => request::RULES,
        Kind::StatefulNode => node::RULES,
        Kind::SpotGroup => group::RULES,
        Kind::VolumeAttachment => attachment::RULES,
    }
}

/// Enough to describe the resource.
pub fn instance_reads(record: &Record) -> Reads {
    let (ledger, members) = (&record.ledger, rules(record.kind).members);
    let instances = ledger.members.keys().chain(&record.status.host).cloned().collect();
    Reads {
        ownership: record.install.ownership(&record.id),
        instances: Selection { tagged: members != MemberCount::None, ids: instances },
        spot_requests: Selection {
            tagged: members == MemberCount::One,
            ids: ledger.requests.keys().cloned().collect(),
        },
        zones: ledger.members.values().map(|it| (it.id.clone(), it.place.pool.zone.clone())).collect(),
        ..Reads::default()
    }
}

/// What a pass must read.
pub fn reads(record: &Record) -> Reads {
    let (ledger, spec) = (&record.ledger, record.revision.as_ref().map(|revision| &revision.spec));
    let scripts = ledger.members.values().filter_map(|member| match &member.phase {
        Phase::Draining(drain) => Some((member.id.clone(), drain.command.clone()?)),
        _ => match member.release()? {
            Release::Sent { command } => Some((member.id.clone(), command.clone())),
            _ => None,
        },
    });
    let is_stateful = rules(record.kind).is_stateful;
    let with_mounts =
        ledger.members.values().filter(|member| !member.is_leaving() && record.goal == Goal::Keep);
    let consoles = with_mounts.filter_map(|member| {
        let mounts = member.mounts.as_ref().filter(|mounts| is_stateful || mounts.awaited_since.is_some())?;
        Some((mounts.read_at, &member.id))
    });
    let mut reads = Reads {
        checks: spec.is_some_and(|spec| spec.service().is_some()),
        balancers: ledger.balancers.clone(),
        scripts: scripts.take(SCRIPTS_WATCHED).collect(),
        consoles: consoles.k_smallest(CONSOLES_READ).map(|(_, id)| id.clone()).collect(),
        ..instance_reads(record)
    };
    // A group has thousands of volumes and interfaces, so they are read only to be tagged or deleted.
    let retags = record.revision.as_ref().is_some_and(|revision| !ledger.has_labels_of(revision));
    reads.volumes.tagged = (retags || record.goal != Goal::Keep) && reads.instances.tagged;
    reads.interfaces.tagged = reads.volumes.tagged;
    match &record.kind_state {
        KindState::Request(state) => request::reads(state, &mut reads),
        KindState::Node(state) => node::reads(state, ledger, &mut reads),
        KindState::Group(_) => group::reads(&mut reads),
        KindState::Attachment(state) => attachment::reads(state, spec, &mut reads),
    }
    reads
}

/// The metrics to read now, if any.
pub fn metric_reads(record: &Record, reader: Reader, now: Time) -> Option<BTreeSet<Metric>> {
    let (revision, KindState::Group(state)) = (record.revision.as_ref()?, &record.kind_state) else {
        return None;
    };
    let tracked = group::Tracked { revision, spec: revision.spec.group()?, state, ledger: &record.ledger };
    tracked.reads(reader, now).filter(|_| record.goal == Goal::Keep)
}

/// Whether it follows something that only a [look](crate::control::look) can see.
pub(crate) fn is_watched(record: &Record) -> bool {
    record
        .revision
        .as_ref()
        .and_then(|revision| revision.spec.group())
        .is_some_and(|spec| spec.is_autoscaled())
}

pub(crate) fn finds_work(pass: &mut Pass, state: &mut KindState) -> bool {
    match (pass.given.revision.and_then(|it| Some((it, it.spec.group()?))), state) {
        (Some((revision, spec)), KindState::Group(state)) => group::finds_work(pass, revision, spec, state),
        _ => false,
    }
}

/// Makes the next pass read the metrics, however recently the last did.
pub(crate) fn forget_last_reading(state: &mut KindState) {
    if let KindState::Group(state) = state {
        state.tracking.read_at = None;
    }
}

/// The existing things that a proposed spec would adopt or use. `imported` is what `ImportFrom` leads to.
pub fn proposal_reads(record: &Record, spec: &Spec, imported: Option<&Instance>) -> Reads {
    let mut reads = Reads::default();
    if let Some(instance) = imported {
        reads.volumes.ids.extend(instance.devices.iter().map(|device| device.volume.clone()));
        reads.interfaces.ids.extend(instance.interfaces.iter().map(|interface| interface.id.clone()));
        reads.spot_requests.ids.extend(instance.spot_request.clone());
    }
    match spec {
        Spec::SpotRequest(_) => reads.spot_requests.ids.extend(record.to_import(spec).map(Into::into)),
        Spec::StatefulNode(spec) => node::proposal_reads(spec, imported, &mut reads),
        Spec::SpotGroup(_) => {}
        Spec::VolumeAttachment(spec) => attachment::proposal_reads(spec, &mut reads),
    }
    reads
}

/// Changes the kind's state for a newly accepted spec, before any pass acts on it.
pub(crate) fn accept(state: &mut KindState, mut accepted: Accepted) {
    match (state, accepted.replaced.map(|old| &old.spec), &accepted.revision.spec) {
        (KindState::Request(state), None, Spec::SpotRequest(new)) => {
            request::accept(state, &mut accepted, new)
        }
        (KindState::Node(state), None, Spec::StatefulNode(new)) => {
            node::accept(state, &mut accepted, None, new)
        }
        (KindState::Node(state), Some(Spec::StatefulNode(old)), Spec::StatefulNode(new)) => {
            node::accept(state, &mut accepted, Some(old), new)
        }
        (KindState::Group(state), Some(Spec::SpotGroup(old)), Spec::SpotGroup(new)) => {
            group::accept(state, &accepted, old, new)
        }
        _ => {}
    }
}

pub(crate) fn plan(pass: &mut Pass, revision: &Revision, state: &mut KindState, ended: &Ended) {
    match (&revision.spec, state) {
        (Spec::SpotRequest(spec), KindState::Request(state)) => {
            request::plan(pass, revision, spec, state, ended)
        }
        (Spec::StatefulNode(spec), KindState::Node(state)) => node::plan(pass, revision, spec, state, ended),
        (Spec::SpotGroup(spec), KindState::Group(state)) => group::plan(pass, revision, spec, state, ended),
        (Spec::VolumeAttachment(spec), KindState::Attachment(state)) => attachment::plan(pass, spec, state),
        _ => pass.fail("The stored record is of two kinds at once."),
    }
}

/// Plans a delete that leaves everything running.
pub(crate) fn release(pass: &mut Pass, state: &mut KindState) {
    match state {
        KindState::Group(state) => group::release(pass, state),
        KindState::Attachment(state) => attachment::release(pass, state),
        KindState::Node(state) if !node::remove_additions(pass, state) => return,
        KindState::Node(_) | KindState::Request(_) => {}
    }
    members::delete::release_all(pass);
}

/// Whether the record alone shows that its stored launches are still wanted.
pub(crate) fn wants_launch(record: &Record, now: Time) -> bool {
    let stands = record.goal == Goal::Keep && record.proposal.is_none() && !record.is_halted();
    match (record.revision.as_ref().filter(|_| stands).map(|revision| &revision.spec), &record.kind_state) {
        (Some(Spec::SpotRequest(spec)), _) => request::wants_launch(spec, now),
        (Some(Spec::StatefulNode(spec)), KindState::Node(state)) => node::wants_launch(spec, state, now),
        // A group's target can depend on what is read, and its members share one call.
        _ => false,
    }
}

pub(crate) fn command(record: &mut Record, command: &Command) -> Result<(), String> {
    let (name, kind) = (&record.name, record.kind);
    let Some(revision) = record.revision.as_ref().filter(|_| record.goal == Goal::Keep) else {
        return Err(format!("{name} is {}.", record.status.state));
    };
    match (command, &revision.spec, &mut record.kind_state) {
        (Command::Reconcile, ..) => {}
        (Command::Node(command), Spec::StatefulNode(spec), KindState::Node(state)) => {
            node::command(command, revision, spec, state, &record.ledger)
                .map_err(|why| format!("{name} {why}"))?
        }
        (Command::Group(command), Spec::SpotGroup(spec), KindState::Group(state)) => {
            group::command(command, spec, state, &record.ledger).map_err(|why| format!("{name} {why}"))?
        }
        (Command::Node(_), ..) => {
            return Err(format!("{command} is for a StatefulNode, and {name} is a {kind}."));
        }
        (Command::Group(_), ..) => {
            return Err(format!("{command} is for a SpotGroup, and {name} is a {kind}."));
        }
    }
    Ok(())
}

/// The attributes that can change. Each has an SSM parameter.
pub(crate) fn attributes(record: &Record, observed: &Observed, now: Time) -> Attributes {
    match &record.kind_state {
        KindState::Request(state) => request::attributes(record, state, observed, now),
        KindState::Node(state) => node::attributes(record, state, observed),
        KindState::Group(state) => group::attributes(record, state),
        KindState::Attachment(_) => attachment::attributes(record),
    }
}

/// What a change of one property would do, and why.
pub(crate) fn effect(record: &Record, change: &Change, old: &Spec, new: &Spec) -> (Effect, &'static str) {
    let effect = match (old, new) {
        (Spec::SpotRequest(_), _) => request::effect(change, record),
        (Spec::StatefulNode(old), Spec::StatefulNode(new)) => Some(node::effect(change, old, new)),
        (_, Spec::SpotGroup(new)) => group::effect(change, record, new),
        (Spec::VolumeAttachment(_), _) => attachment::effect(change),
        _ => None,
    };
    effect.unwrap_or((Effect::InPlace, "No instance is restarted."))
}
