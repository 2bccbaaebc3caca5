//! Checks a proposed spec against the account, and pins what it resolves to. A refusal changes nothing.

mod access;
mod adoption;
mod attachment;
mod findings;
mod group;
mod guest;
mod import;
mod launch;
mod node;
mod snapshots;
mod template;
mod types;
mod volumes;

pub use access::{access_query, awaits_access};
pub use types::choose_types;

use chrono::TimeDelta;

use self::findings::Findings;
use crate::input::{Mistakes, Path};
use crate::kinds::{self, Accepted};
use crate::observed::Lookup;
use crate::record::{Event, Pins, Record, Revision};
use crate::spec::{NAME_LIMIT, Service, Spec};
use crate::{Time, clip, seconds};

/// What the same stack has only just created may not be visible yet.
const VISIBLE_WITHIN: TimeDelta = seconds(6);

/// Accepts or refuses the proposal, or leaves it for the next pass.
pub fn admit(record: &mut Record, lookup: &Lookup, now: Time) {
    let Some(proposal) = record.proposal.take() else { return };
    let mut findings = Findings::new(record, lookup);
    let pins = pin(&mut findings, &proposal.spec, now);
    let Findings { mistakes, may_appear, .. } = findings;
    if mistakes.0.is_empty() {
        let revision = Revision {
            spec: proposal.spec,
            pins,
            accepted_at: now,
            rolls_back: record.operation.as_ref().is_some_and(|operation| operation.rolls_back),
            achieved_at: None,
        };
        accept(record, revision, lookup, now);
    } else if may_appear == mistakes.0.len() && now < proposal.at + VISIBLE_WITHIN {
        record.proposal = Some(proposal);
    } else {
        record.conclude(Err(mistakes.to_string()), now);
    }
}

/// What a spec would pin, or the mistakes that keep its instance types from being known.
pub fn preview(record: &Record, lookup: &Lookup, spec: Spec, now: Time) -> Result<Revision, Mistakes> {
    let mut findings = Findings::new(record, lookup);
    let pins = pin(&mut findings, &spec, now);
    // Whether a balancer or a volume is opted in has no bearing on the types.
    let decisive =
        ["ImageId", "Images", "LaunchTemplate", "SubnetIds", "InstanceTypes", "InstanceRequirements"]
            .map(Path::from);
    findings
        .mistakes
        .0
        .retain(|mistake| decisive.iter().any(|path| mistake.path.0.first() == path.0.first()));
    let revision = Revision { spec, pins, accepted_at: now, rolls_back: false, achieved_at: None };
    if findings.mistakes.0.is_empty() { Ok(revision) } else { Err(findings.mistakes) }
}

pub(crate) fn accept(record: &mut Record, revision: Revision, lookup: &Lookup, now: Time) {
    let old = record.revision.take();
    let default_name =
        record.stack.as_ref().map(|stack| format!("{}-{}", stack.stack_name(), stack.logical_id));
    let name = revision.spec.labels().and_then(|labels| labels.name.clone()).or(default_name);
    record.name = clip(name.as_ref().unwrap_or(&record.name), NAME_LIMIT);
    record
        .ledger
        .balancers
        .extend(revision.spec.service().into_iter().flat_map(|service| service.balancers()));
    let balancers = |revision: &Revision| revision.spec.service().map(Service::balancers);
    if old.as_ref().is_some_and(|old| balancers(old) != balancers(&revision)) {
        // The verdict may have been that of a balancer that is gone.
        record.ledger.members.values_mut().for_each(|member| member.failing_since = None);
    }
    let (id, ledger) = (&record.id, &mut record.ledger);
    let accepted = Accepted { id, revision: &revision, replaced: old.as_ref(), lookup, ledger, now };
    kinds::accept(&mut record.kind_state, accepted);
    let reason = match &revision.pins.image.id {
        _ if record
            .previous
            .as_ref()
            .is_some_and(|it| it.spec == revision.spec && it.pins == revision.pins) =>
        {
            "Back to the previous properties, with what they had pinned.".into()
        }
        image if image.as_str().is_empty() => "The properties are accepted.".into(),
        image => format!("The properties are accepted, with the image {image}."),
    };
    record.note(now, Event::Accepted, &reason);
    record.unsettle(&reason, now);
    // A stack rolls back to what last succeeded, however many updates have failed since.
    let last_met =
        record.previous.take().filter(|_| old.as_ref().is_some_and(|old| old.achieved_at.is_none()));
    record.previous = last_met.or(old).filter(|_| !revision.rolls_back);
    record.revision = Some(revision);
}

fn pin(findings: &mut Findings, spec: &Spec, now: Time) -> Pins {
    access::check(findings);
    if let Spec::VolumeAttachment(spec) = spec {
        attachment::check(findings, spec);
        volumes::check_movable(findings, "VolumeId");
        return Pins::default();
    }
    let (spec, chosen_types) = &types::resolve(findings, spec);
    let imported = import::check(findings, spec);
    let mut pins = Pins { chosen_types: chosen_types.clone(), ..launch::pin(findings, spec, imported) };
    match spec {
        Spec::SpotRequest(spec) => launch::check_times(findings, spec, now),
        Spec::StatefulNode(spec) => node::check(findings, spec, &mut pins),
        Spec::SpotGroup(_) | Spec::VolumeAttachment(_) => {}
    }
    guest::check(findings, spec, &pins);
    volumes::check_movable(findings, "Volumes");
    volumes::check_template(findings, spec, &pins);
    pins.mapped_volumes = volumes::mapped(findings, spec, &pins);
    pins.hibernation_size =
        spec.launch().and_then(|launch| volumes::hibernation_size(findings, spec, launch, &pins));
    spec.group().into_iter().for_each(|group| group::pin(findings, spec, group, &mut pins));
    pins
}
