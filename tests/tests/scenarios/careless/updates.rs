//! A stack update, each way that it can end, and what the user may then expect.

use chrono::{DateTime, Utc};
use fastrand::Rng;
use itertools::Itertools;
use serde_json::Value;
use spotkeeper_simulator::{Instance, Lineage};
use spotkeeper_tests::{Phase, Resource, hours, seconds};

use super::User;
use super::checks::every_volume;
use super::declared::{Declared, Previous, Stack};
use super::templates::patch;

/// Going back within twelve hours restores what an update took out of use. This leaves time for the operation.
const RESTORES_WITHIN: std::time::Duration = hours(11);

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    /// As the resource answers.
    Own,
    /// Another resource of the stack fails, after this one has answered.
    RolledBack,
    Cancelled,
    /// Cancelled while Lambda holds the request back. It is delivered after the rollback.
    Overtaken,
}

impl Ending {
    pub fn random(dice: &mut Rng) -> Self {
        match dice.u8(..10) {
            0..5 => Self::Own,
            5..8 => Self::RolledBack,
            8 => Self::Cancelled,
            _ => Self::Overtaken,
        }
    }
}

impl User<'_> {
    pub async fn update(&mut self, index: usize, wanted: Value, ending: Ending) {
        if self.resources[index].stack == Stack::RollbackFailed {
            return self.continue_rollback(index).await;
        }
        let before = self.resources[index].clone();
        let (mut resource, changes) = (before.resource.clone(), patch(&before.resource.properties, &wanted));
        if wanted == resource.properties {
            return;
        }
        self.note(format!("  update {}: {changes}", resource.id));
        let described = self.world.describe(&resource).await;
        self.check_disks(index, &described).await;
        // A rollback may succeed with a resource that is no worse off than it was, so only one that was well is judged.
        let was_well = described["Settled"] == true && self.difference(&before).await.is_none();

        let (began, mut late) = (self.world.now(), None);
        let rollback = match ending {
            Ending::Own | Ending::RolledBack => match self.world.attempt_update(&mut resource, changes).await
            {
                Ok(updated) => {
                    let after = before.updated_to(updated, self.world.now());
                    self.check_success(&after).await;
                    if matches!(ending, Ending::Own) {
                        return self.complete(index, after).await;
                    }
                    self.world.run_for(seconds(self.dice.u64(..400))).await;
                    self.world
                        .roll_back(&mut resource, &after.resource)
                        .await
                        .err()
                        .map(|failed| failed.reason)
                }
                Err(failed) => {
                    self.note(format!("  it failed: {}", failed.reason));
                    failed.rollback
                }
            },
            Ending::Cancelled | Ending::Overtaken => {
                let (after, delivered) = (seconds(self.dice.u64(..200)), matches!(ending, Ending::Cancelled));
                let (request, rollback) =
                    self.world.cancelled_update(&mut resource, changes, after, delivered).await;
                late = Some(request);
                rollback.err().map(|failed| failed.reason)
            }
        };

        self.note(format!("  its rollback: {}", rollback.as_deref().unwrap_or("succeeded")));
        let declared = &mut self.resources[index];
        declared.stack = if rollback.is_some() { Stack::RollbackFailed } else { Stack::Complete };
        declared.previous = None;
        if wanted["DesiredState"] != resource.properties["DesiredState"] {
            declared.paused = None;
        }
        if rollback.is_none() && was_well && !self.was_interrupted_since(began) {
            self.check_success(&self.resources[index]).await;
        }
        self.note_deletions(index, [&resource.properties, &wanted]);
        if let Some(request) = late {
            self.deliver_late(&request).await;
        }
    }

    /// An interruption that spoils a refused update's rollback is no doing of that update.
    fn was_interrupted_since(&self, time: DateTime<Utc>) -> bool {
        let is_reclaimed = |it: &&Instance| {
            it.reclaim_at.is_some() || it.state_reason.as_deref() == Some("Server.SpotInstanceTermination")
        };
        self.world
            .ec2()
            .instances()
            .filter(is_reclaimed)
            .any(|it| it.terminated_at.is_none_or(|at| at >= time))
    }

    /// The stack deletes what the update replaced, and completes.
    async fn complete(&mut self, index: usize, after: Declared) {
        self.track_data();
        let old = std::mem::replace(&mut self.resources[index], after).resource;
        let new = self.resources[index].resource.clone();
        self.note(format!("  it completes as {}", new.id));
        if new.id != old.id {
            let request = old.delete_request();
            self.world.send_in(Phase::CleanUp, &request);
            self.world.reply_to(&request).await;
        }
        self.world.set_stack_status(&new.stack_id, "UPDATE_COMPLETE");
        self.note_deletions(index, [&old.properties, &new.properties]);
    }

    async fn continue_rollback(&mut self, index: usize) {
        let outcome = self.world.continue_update_rollback(&mut self.resources[index].resource).await;
        self.note(format!("  continue the rollback of {}: {outcome:?}", self.resources[index].resource.id));
        if outcome.is_ok() {
            self.resources[index].stack = Stack::Complete;
        }
    }

    /// With `OnDelete.Volumes: delete` on either side of an update, the user has asked for removed volumes to go.
    fn note_deletions(&mut self, index: usize, sides: [&Value; 2]) {
        if sides.iter().any(|properties| properties["OnDelete"]["Volumes"] == "delete") {
            self.track_data();
            let in_use = self.resources[index].disks.data().collect_vec();
            self.give_up_removed_data(index, &in_use);
        }
    }

    /// Roots are left out, since one that was replaced is always kept.
    pub fn give_up_removed_data(&mut self, index: usize, in_use: &[Lineage]) {
        let (id, ec2) = (&self.resources[index].resource.id, self.world.ec2());
        let data =
            every_volume(&ec2).filter(|it| it.contents.system.is_none()).filter_map(|it| it.contents.lineage);
        self.given_up.extend(data.filter(|data| self.data.get(data) == Some(id) && !in_use.contains(data)));
    }
}

impl Declared {
    fn updated_to(&self, resource: Resource, now: DateTime<Utc>) -> Self {
        let (from, to) = (&self.resource.properties, &resource.properties);
        let goes_back = |previous: &&Previous| previous.properties == *to && now < previous.until;
        let restored = self.previous.as_ref().filter(goes_back).map(|previous| &previous.disks);
        let is_reordered = from["DesiredState"] != to["DesiredState"];
        Self {
            stack: Stack::Complete,
            previous: Some(Previous {
                properties: from.clone(),
                disks: self.disks.clone(),
                until: now + RESTORES_WITHIN,
            }),
            paused: if is_reordered { Some(to["DesiredState"] == "paused") } else { self.paused },
            disks: self.disks.after_update(from, to, restored),
            updated_at: now,
            resource,
        }
    }
}
