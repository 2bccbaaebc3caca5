//! One pass over one resource: what a planner is given, and how it says what it wants.

mod plan;

pub use plan::*;

use chrono::TimeDelta;

use crate::cloud::{Action, Instance};
use crate::ids::{InstanceId, ResourceId, Token};
use crate::observed::Observed;
use crate::placement::{Market, Pool, Seen, Sighting};
use crate::record::{
    Attempt, Attempted, Event, Goal, KindState, Ledger, Member, Note, Operation, Record, Revision, State,
    Status,
};
use crate::savings::Lifetime;
use crate::spec::Lifecycle;
use crate::tags::{Install, Tags};
use crate::{Time, digest, listed, seconds};

pub(crate) struct Pass<'a> {
    pub given: Given<'a>,
    pub observed: &'a Observed,
    pub now: Time,
    pub rules: MemberRules,
    pub ledger: &'a mut Ledger,
    /// The observed market, with this resource's own refusals and this pass's sightings.
    pub market: Market,
    /// The actions and waits that the planners ask for.
    pub plan: Plan,
}

/// The parts of the record that a pass may read and not change.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    pub id: &'a ResourceId,
    pub name: &'a str,
    pub install: &'a Install,
    pub created_at: Time,
    pub goal: Goal,
    pub revision: Option<&'a Revision>,
    pub previous: Option<&'a Revision>,
    pub operation: Option<&'a Operation>,
    pub status: &'a Status,
    pub is_imported: bool,
    /// See [`Record::is_import_unconfirmed`].
    pub is_import_unconfirmed: bool,
}

impl Given<'_> {
    pub fn is_removing(&self) -> bool {
        self.goal != Goal::Keep
    }
}

/// Where the members' life cycle differs between kinds.
#[derive(Clone, Copy)]
pub(crate) struct MemberRules {
    pub members: MemberCount,
    /// A change of instance interrupts the guest, and its data is kept.
    pub is_stateful: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MemberCount {
    None,
    One,
    /// Fleets launch them, and their Spot requests are not followed.
    Many,
}

/// Why something cannot be done now, and when to ask again.
pub(crate) struct Wait {
    pub reason: String,
    pub until: Time,
}

impl<'a> Pass<'a> {
    /// Returns the kind's own state beside the pass, since only that kind's planner may change it.
    pub fn new(
        record: &'a mut Record,
        rules: MemberRules,
        observed: &'a Observed,
        now: Time,
    ) -> (Self, &'a mut KindState) {
        let mut market = observed.market.clone();
        record.ledger.own_refusals.iter().for_each(|sighting| market.record(sighting));
        let given = Given {
            id: &record.id,
            name: &record.name,
            install: &record.install,
            created_at: record.created_at,
            goal: record.goal,
            revision: record.revision.as_ref(),
            previous: record.previous.as_ref(),
            operation: record.operation.as_ref(),
            status: &record.status,
            is_imported: record.is_imported(),
            is_import_unconfirmed: record.is_import_unconfirmed(),
        };
        let pass =
            Self { given, observed, now, rules, ledger: &mut record.ledger, market, plan: Plan::default() };
        (pass, &mut record.kind_state)
    }

    pub fn finish(mut self) -> (Conclusion, Vec<Note>, SharedFacts) {
        let (mut notes, shared) =
            (std::mem::take(&mut self.plan.notes), std::mem::take(&mut self.plan.shared));
        for note in notes.iter_mut().filter(|note| !note.instances.is_empty()) {
            note.reason = format!("{}: {}", listed(&note.instances), note.reason);
        }
        self.ledger.retry_now = false;
        (self.plan.conclude(&mut self.ledger.attempts, self.now), notes, shared)
    }

    pub fn act(&mut self, action: Action, reason: impl Into<String>) {
        self.plan.want(action, reason.into(), None, Blocking::Operation);
    }

    pub fn act_in_background(&mut self, action: Action, reason: impl Into<String>) {
        self.plan.want(action, reason.into(), None, Blocking::Nothing);
    }

    /// How this action went, if it was wanted by the last pass too.
    pub fn attempt(&self, action: &Action) -> Option<&Attempt> {
        self.ledger.attempts.get(&digest(action))
    }

    pub fn attempted(&self, action: &Action) -> Option<&Attempted> {
        self.attempt(action).map(|attempt| &attempt.result)
    }

    pub fn wait(&mut self, reason: impl Into<String>, look_at: Time) {
        self.plan.block(reason.into(), look_at);
    }

    /// Waits for something that sends no event. The pauses grow with the time that the resource has been unsettled.
    pub fn wait_for(&mut self, reason: impl Into<String>) {
        self.wait_since(reason, self.unsettled_since());
    }

    pub fn wait_since(&mut self, reason: impl Into<String>, since: Time) {
        self.wait_for_about(reason, since, seconds(0));
    }

    /// Waits for something that takes seconds, with pauses that do not grow.
    pub fn wait_briefly(&mut self, reason: impl Into<String>) {
        self.wait_since(reason, self.now);
    }

    /// The same for something with a usual duration. The pauses double until it usually ends, are short around
    /// then, and grow again the longer it is overdue.
    pub fn wait_for_about(&mut self, reason: impl Into<String>, since: Time, usual: TimeDelta) {
        let elapsed = self.now - since;
        let early = elapsed.min(usual * 3 / 4 - elapsed);
        let pause = early.max((elapsed - usual) / 8).clamp(seconds(4), seconds(300));
        self.wait(reason, self.now + pause);
    }

    /// Waits for something that EC2 announces. The look is only in case that event is lost.
    pub fn await_event(&mut self, reason: impl Into<String>, since: Time) {
        let pause = ((self.now - since) / 4).clamp(seconds(30), seconds(300));
        self.wait(reason, self.now + pause);
    }

    /// When the resource last stopped being settled: the start of a wait that has no time of its own.
    pub fn unsettled_since(&self) -> Time {
        self.given.status.unsettled_since.unwrap_or(self.now)
    }

    /// Reports what only the user can fix. A pending operation fails; the planner keeps trying, slowly.
    pub fn fail(&mut self, reason: impl Into<String>) {
        self.plan.failure.get_or_insert(reason.into());
        self.plan.remind(self.now + seconds(300));
    }

    pub fn state(&mut self, state: State, summary: impl Into<String>) {
        self.plan.state = state;
        self.plan.summary = summary.into();
    }

    pub fn note(&mut self, event: Event, reason: impl AsRef<str>) {
        self.plan.notes.push(Note::new(self.now, event.into(), reason.as_ref()));
    }

    /// Instances with the same event and reason share one entry in the history.
    pub fn note_on(&mut self, instance: &InstanceId, event: Event, reason: impl AsRef<str>) {
        let mut note = Note::new(self.now, event.into(), reason.as_ref());
        match self
            .plan
            .notes
            .iter_mut()
            .find(|other| other.event == note.event && other.reason == note.reason)
        {
            Some(same) => same.instances.push(instance.clone()),
            None => {
                note.instances.push(instance.clone());
                self.plan.notes.push(note);
            }
        }
    }

    pub fn record_sighting(&mut self, pool: &Pool, at: Time, seen: Seen) {
        let sighting = Sighting { pool: pool.clone(), at, seen };
        if !self.plan.shared.sightings.contains(&sighting) {
            self.market.record(&sighting);
            self.plan.shared.sightings.push(sighting);
        }
    }

    /// Starts an entry for the savings report, which is merged with the member's earlier ones.
    pub fn lifetime(&self, member: &Member) -> Lifetime {
        Lifetime {
            resource: self.given.id.to_string(),
            name: self.given.name.into(),
            instance_id: member.id.to_string(),
            pool: member.place.pool.clone(),
            spot: member.lifecycle == Lifecycle::Spot,
            launched: member.launched_at,
            serving: None,
            down_since: None,
            ended: None,
            interrupted: member.reclaim_at.is_some(),
            price: self.market.spot_prices.get(&member.place.pool).copied(),
            on_demand_price: self.market.on_demand_prices.get(&member.place.pool.instance_type).copied(),
            is_spares: false,
        }
    }

    pub fn token(&mut self) -> Token {
        self.ledger.token(self.given.id, self.now)
    }

    pub fn instance(&self, id: &InstanceId) -> Option<&'a Instance> {
        self.observed.instances.get(id)
    }

    pub fn owns(&self, tags: &Tags) -> bool {
        self.given.install.owner_of(tags).as_ref() == Some(self.given.id)
    }

    /// Copies, so that the caller can go on planning while it walks them.
    pub fn members(&self, wanted: impl Fn(&Member) -> bool) -> Vec<Member> {
        self.ledger.members.values().filter(|member| wanted(member)).cloned().collect()
    }

    pub fn change(&mut self, id: &InstanceId, change: impl FnOnce(&mut Member)) {
        self.ledger.members.get_mut(id).map(change);
    }

    pub fn end_lifetime(&mut self, member: &Member) {
        self.plan.shared.lifetimes.push(Lifetime { ended: Some(self.now), ..self.lifetime(member) });
    }

    /// Whether EC2 shows the instance as running.
    pub fn is_running(&self, id: &InstanceId) -> bool {
        self.instance(id).is_some_and(Instance::is_running)
    }
}
