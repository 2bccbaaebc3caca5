//! How a proposed spec relates to the revisions that the record has.

use chrono::TimeDelta;

use super::{Member, Phase, Record, Revision, Shortfall, State};
use crate::Time;
use crate::cloud::{Existing, ImageFacts};
use crate::spec::{Launch, Spec};

impl Record {
    pub(crate) fn had_before(&self, spec: &Spec) -> bool {
        self.previous.as_ref().is_some_and(|previous| previous.spec == *spec)
    }

    /// The revision that `spec` returns to with its pins. That is never refused and needs no lookup.
    pub(crate) fn returns_to(&self, spec: &Spec, rolls_back: bool, now: Time) -> Option<&Revision> {
        let recent = self.revision.as_ref()?.achieved_at.is_none_or(|at| now < at + ROLLBACK_WITHIN);
        let previous = self.previous.as_ref().filter(|previous| previous.spec == *spec)?;
        (rolls_back || recent && previous.achieved_at.is_some()).then_some(previous)
    }

    /// Whether the proposal's image must be looked up. An unchanged reference stays pinned.
    pub fn needs_image(&self, spec: &Spec) -> bool {
        let source = |spec: &Spec| {
            spec.launch().map(|launch| {
                (launch.image_id.clone(), launch.image_id.is_none().then(|| launch.launch_template.clone()))
            })
        };
        self.revision.as_ref().is_none_or(|current| source(&current.spec) != source(spec))
    }

    /// The image for the other architecture, if the proposal leaves its reference unchanged.
    pub fn pinned_other_image(&self, spec: &Spec) -> Option<&ImageFacts> {
        let current = self.revision.as_ref()?;
        let is_same = current.spec.group()?.other_image() == spec.group()?.other_image();
        current.pins.other_image.as_ref().filter(|_| is_same).map(|other| &other.image)
    }

    /// A proposal's launch settings, with those of the instance that it imports, or that was imported before.
    pub fn proposed_launch(&self, spec: &Spec, existing: Option<&Existing>) -> Launch {
        let pinned = self.revision.as_ref().and_then(|revision| revision.pins.imported.as_deref());
        spec.launch_over(existing.map(|existing| &existing.launch).or(pinned))
    }

    /// What a proposal's `ImportFrom` names, while there is still something to import.
    pub fn to_import<'a>(&self, spec: &'a Spec) -> Option<&'a str> {
        spec.import_from().filter(|_| self.revision.is_none())
    }

    /// Remembers how the resource stands as an update begins.
    pub(crate) fn note_shortfall(&mut self, now: Time) {
        let falls_short = self.status.is_unmet || self.status.state == State::Degraded;
        self.shortfall = falls_short.then(|| Shortfall { at: now, serving: self.serving(now) });
    }

    /// Instances that serve, leaving out those launched from other properties since `since`. For an attachment, 1 or 0.
    pub(crate) fn serving(&self, since: Time) -> usize {
        let is_as_declared = self.is_as_declared();
        let members = self.ledger.members.values().filter(|it| it.counts() && it.is_healthy());
        members.filter(|it| it.launched_at <= since || is_as_declared(it)).count()
            + usize::from(self.status.state == State::Attached)
    }

    /// Whether an instance that was launched since then is still starting, or is from other properties.
    pub(crate) fn has_unfinished_launches(&self, since: Time) -> bool {
        let is_as_declared = self.is_as_declared();
        let mut launched = self.ledger.members.values().filter(|it| it.launched_at > since);
        launched.any(|it| it.phase == Phase::Starting || !is_as_declared(it))
    }

    fn is_as_declared(&self) -> impl Fn(&Member) -> bool {
        let revision = self.revision.as_ref();
        let launch = revision.map(Revision::launch_digests).unwrap_or_default();
        move |member| launch.contains(&member.launch) && revision.is_some_and(|it| it.allows(member))
    }
}

/// For this long after an update, an update back to the previous spec gets what that had pinned.
pub(crate) const ROLLBACK_WITHIN: TimeDelta = TimeDelta::hours(12);
