//! A plan on its way from `poll` to a step, and the step's results on their way back.
//!
//! A record's version stops a stale write to the table, but not a stale call to EC2. So a step claims its plan under a lease that outlasts its
//! function's timeout, and nobody plans again until the results are in or the lease is over.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{Attempt, Attempted, Event, Next, Phase, Record, Release};
use crate::cloud::{Action, Cause, LaunchResult, Outcome, Step};
use crate::{Time, digest, seconds};

pub const LEASE: TimeDelta = seconds(35);
/// The step may report long before its lease ends.
const LEASE_CHECKED_EVERY: TimeDelta = seconds(6);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub actions: Vec<Action>,
    pub claimed_until: Option<Time>,
}

impl Record {
    /// Takes the plan, if it is for this step of this execution and nobody has it.
    pub fn claim(&mut self, execution: &str, step: Step, now: Time) -> Option<Work> {
        let mine = self.is_driven_by(execution);
        let work = self.work.as_mut().filter(|work| mine && work.claimed_until.is_none())?;
        work.actions.iter().all(|action| action.step() == step).then(|| {
            work.claimed_until = Some(now + LEASE);
            work.clone()
        })
    }

    /// Stores one outcome for each action. Results that come after the lease was broken are dropped.
    pub fn finish(&mut self, claimed: &Work, outcomes: &[Outcome], now: Time) {
        if self.work.take_if(|work| work == claimed).is_some() {
            for (action, outcome) in claimed.actions.iter().zip(outcomes) {
                self.learn(action, outcome, now);
            }
        }
    }

    /// Drops the stored plan so that a new one can be made, or returns when its lease ends.
    pub fn release_work(&mut self, now: Time) -> Result<(), Time> {
        match self.work.clone() {
            Some(Work { claimed_until: Some(until), .. }) if now < until => return Err(until),
            Some(work @ Work { claimed_until: Some(_), .. }) => {
                let silence =
                    vec![Outcome::Unknown("its step did not report back".into()); work.actions.len()];
                self.finish(&work, &silence, now);
            }
            _ => self.work = None,
        }
        Ok(())
    }

    /// Sleeps while another execution's step holds the lease. Any wake-up so far is answered by the next pass.
    pub fn wait_for_lease(&mut self, execution: &str, lease_end: Time, now: Time) -> Next {
        self.execution.woken = false;
        self.rest(execution, Some(lease_end.min(now + LEASE_CHECKED_EVERY)), None, now)
    }

    fn learn(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        let result = match outcome {
            Outcome::NotTried => return,
            Outcome::Done | Outcome::Launched(_) | Outcome::ScriptSent { .. } => Attempted::Done,
            Outcome::Refused(refusal) => Attempted::Refused(refusal.clone()),
            Outcome::Unknown(_) => Attempted::Unknown,
        };
        if let Some(token) = action.creates().filter(|_| !matches!(result, Attempted::Refused(_))) {
            self.ledger.expected.insert(token.clone(), now);
        }
        if let (Action::RunScript { instances }, Outcome::ScriptSent { command }) = (action, outcome) {
            for id in instances {
                if let Some(Phase::Draining(drain)) =
                    self.ledger.members.get_mut(id).map(|member| &mut member.phase)
                {
                    drain.command = Some(command.clone());
                }
            }
        }
        if let (Action::ReleaseVolumes { instance }, Outcome::ScriptSent { command }) = (action, outcome)
            && let Some(member) = self.ledger.members.get_mut(instance)
        {
            member.set_release(Some(Release::Sent { command: command.clone() }));
        }
        if self.answer_intent(action, outcome, now) {
            return;
        }
        let key = digest(action);
        let earlier = self.ledger.attempts.get(&key).filter(|earlier| earlier.result.is_like(&result));
        let count = earlier.map_or(1, |earlier| earlier.count + 1);
        match outcome {
            Outcome::Refused(refusal) if count == 1 && refusal.cause != Cause::Throttled => {
                self.note(now, Event::Refused, format!("{} was refused: {refusal}.", action.name()));
            }
            Outcome::Unknown(why) if count == 1 => {
                let reason = format!("{} may or may not have happened: {why}.", action.name());
                self.note(now, Event::Uncertain, reason);
            }
            _ => {}
        }
        let again_at = now + pause(action, &result, count, &key);
        self.ledger.attempts.insert(key, Attempt { at: now, again_at, count, result });
    }

    /// Whether this outcome settles a launch.
    fn answer_intent(&mut self, action: &Action, outcome: &Outcome, now: Time) -> bool {
        let Action::Launch { token } = action else { return false };
        let Some(intent) = self.ledger.intents.get_mut(token) else { return true };
        let result = match outcome {
            Outcome::Launched(result) => result.clone(),
            Outcome::Refused(refusal) if refusal.cause == Cause::Spent => LaunchResult::default(),
            // Refusing a repeat says nothing about the attempt before it.
            Outcome::Refused(refusal)
                if intent.unanswered_at.is_none() && refusal.cause != Cause::Throttled =>
            {
                LaunchResult { refusal: Some(refusal.clone()), ..LaunchResult::default() }
            }
            Outcome::Unknown(_) => {
                intent.unanswered_at = Some(now);
                return false;
            }
            _ => return false,
        };
        intent.answer = Some((now, result));
        true
    }
}

impl Attempted {
    /// Messages are left out: some differ on every call.
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Refused(own), Self::Refused(other)) => own.code == other.code,
            _ => self == other,
        }
    }
}

/// How long before the same action may be sent again.
fn pause(action: &Action, result: &Attempted, count: u32, key: &str) -> TimeDelta {
    let doubling = |first: u32, most: u32| seconds((first << (count - 1).min(10)).min(most));
    // A snapshot takes no client token, so only its tag, once visible, prevents a second one.
    let untokened = matches!(action, Action::CreateSnapshot { .. } | Action::CreateSnapshots { .. });
    match result {
        Attempted::Done if untokened => super::ABSENCE,
        Attempted::Unknown if untokened => doubling(60, 300),
        Attempted::Done => doubling(10, 300),
        Attempted::Unknown => doubling(1, 60),
        // Resources that were throttled together must not all come back together.
        Attempted::Refused(refusal) if refusal.cause == Cause::Throttled => {
            doubling(1, 4) + seconds(key.bytes().map(u32::from).sum::<u32>() % count.min(5))
        }
        Attempted::Refused(refusal) if refusal.cause.is_lasting() => doubling(2, 900),
        Attempted::Refused(_) => doubling(2, if count < 20 { 15 } else { 300 }),
    }
}
