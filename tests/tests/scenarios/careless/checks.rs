//! The four invariants. They are judged from EC2 and the console, never from the table.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};
use spotkeeper_simulator::{Lineage, Simulator, SpotRequest, SpotRequestType, Volume};
use spotkeeper_tests::{Kind, minutes};

use super::User;
use super::declared::{Declared, Difference, OWNER, Stack};
use super::templates::USER_DATA;

/// How many sweeps spotkeeper gets to hear of something and act on it.
const MINUTES_TO_NOTICE: u32 = 3;
const MINUTES_TO_REMOVE: u32 = 15;

impl User<'_> {
    pub async fn check(&mut self) {
        self.check_no_write_is_lost().await;
        for index in 0..self.resources.len() {
            self.check_resource(index).await;
        }
        self.check_nothing_leaks().await;
    }

    /// Adds what the guests of the user's resources have begun to write.
    pub fn track_data(&mut self) {
        let ec2 = self.world.ec2();
        let lineages: BTreeMap<_, _> = every_volume(&ec2).map(|it| (&it.id, it.contents.lineage)).collect();
        for Declared { resource, disks, updated_at, .. } in &mut self.resources {
            let is_own = |id| ec2.instance(id).is_some_and(|it| it.tags.get(OWNER) == Some(&resource.id));
            for boot in ec2.boots().iter().filter(|boot| is_own(&boot.instance_id)) {
                // The roots of requests, of groups and of stand-ins are declared to go with their instances.
                // A node's fresh root is its own once it has had the node's disks, or has been seen serving.
                let is_kept = resource.kind == Kind::StatefulNode
                    && !boot.data_volume_ids.is_empty()
                    && boot.ran_user_data.as_deref().is_some_and(|it| USER_DATA.contains(&it));
                if is_kept && boot.started_at >= *updated_at {
                    disks.learn_root(&ec2, boot.root_lineage, &resource.properties);
                }
                let written = boot.data_volume_ids.iter().filter_map(|id| lineages[id]);
                for data in written.chain(is_kept.then_some(boot.root_lineage)).chain(disks.data()) {
                    self.data.entry(data).or_insert_with(|| resource.id.clone());
                }
            }
        }
    }

    async fn check_no_write_is_lost(&mut self) {
        self.track_data();
        let broken = {
            let ec2 = self.world.ec2();
            let is_lost = |data: &Lineage| !self.given_up.contains(data) && !ec2.is_intact(*data);
            let lost = self.data.iter().find(|(data, _)| is_lost(data)).map(|(data, owner)| {
                let volumes = every_volume(&ec2).filter(|it| it.contents.lineage == Some(*data));
                (
                    owner.clone(),
                    format!("invariant 1: writes to {} are lost", volumes.map(|it| &it.id).join(", ")),
                )
            });
            let mut faults = ec2.data_faults().iter();
            lost.or(faults
                .find_map(|it| Some((self.data.get(&it.lineage)?.clone(), format!("invariant 2: {it:?}")))))
        };
        if let Some((owner, what)) = broken {
            self.fail(&owner, what).await;
        }
    }

    async fn check_resource(&mut self, index: usize) {
        let id = self.resources[index].resource.id.clone();
        for minute in 0..=MINUTES_TO_NOTICE {
            let described = self.world.describe(&id).await;
            self.check_disks(index, &described).await;
            let claims_to_be_met = described["Settled"] == true
                && ["running", "attached", "paused", "deleted"]
                    .iter()
                    .any(|state| described["State"] == *state);
            let Some(difference) = self.difference(&self.resources[index]).await.filter(|_| claims_to_be_met)
            else {
                return;
            };
            if minute == MINUTES_TO_NOTICE {
                self.fail(&id, format!("invariant 4: it is settled, but {difference}")).await;
            }
            self.world.run_for(minutes(1)).await;
        }
    }

    pub async fn check_disks(&mut self, index: usize, described: &Value) {
        let node = &mut self.resources[index];
        // After a rollback that failed, the node may still serve from what the update gave it.
        let is_returning = node.stack == Stack::RollbackFailed && described["Settled"] != true;
        if node.resource.kind != Kind::StatefulNode || is_returning {
            return;
        }
        let members = described["Instances"].as_array().into_iter().flatten();
        let serving =
            members.filter(|it| it["Phase"] == "serving").filter_map(|it| it["InstanceId"].as_str());
        let mut compared =
            serving.map(|id| node.disks.compare(&self.world.ec2(), id, &node.resource.properties));
        if let Some(what) = compared.find_map(|difference| difference) {
            let id = node.resource.id.clone();
            self.fail(&id, format!("invariant 2: {what}")).await;
        }
    }

    pub async fn difference(&self, declared: &Declared) -> Option<String> {
        match self.world.control(|ec2| declared.difference(ec2, &self.resources))? {
            Difference::Surplus(count) => {
                let allowed = declared.allowed_surplus(&self.world.describe(&declared.resource).await);
                (count > allowed).then(|| format!("it has {} instances too many", count - allowed))
            }
            Difference::Other(what) => Some(what),
        }
    }

    /// To be called as a SUCCESS arrives.
    pub async fn check_success(&self, declared: &Declared) {
        if let Some(difference) = self.difference(declared).await {
            self.fail(&declared.resource.id, format!("invariant 4: it answered SUCCESS, but {difference}"))
                .await;
        }
    }

    async fn check_nothing_leaks(&mut self) {
        for minute in 0..=MINUTES_TO_REMOVE {
            if self.ownerless().is_some() {
                self.read_what_is_kept().await;
            }
            let Some((id, owner)) = self.ownerless() else { return };
            if minute == MINUTES_TO_REMOVE {
                self.fail(&owner, format!("invariant 3: {id} runs, and is nobody's")).await;
            }
            self.world.run_for(minutes(1)).await;
        }
    }

    /// An instance or a Spot request that nothing accounts for, and the resource that its tags name.
    fn ownerless(&self) -> Option<(String, String)> {
        let ec2 = self.world.ec2();
        let instances =
            ec2.instances().filter(|it| it.is_live()).map(|it| (&it.id, &it.tags, &it.spot_request_id));
        // A one-time request that has its instance launches nothing more.
        let can_launch = |it: &&SpotRequest| {
            it.is_live() && (it.request_type == SpotRequestType::Persistent || it.instance_id.is_none())
        };
        let requests = ec2.spot_requests().filter(can_launch).map(|it| (&it.id, &it.tags, &it.instance_id));
        instances.chain(requests).find_map(|(id, tags, partner)| {
            let owner = tags.get(OWNER).cloned().unwrap_or_default();
            let is_accounted_for = self.resources.iter().any(|it| it.resource.id == owner)
                || std::iter::once(id).chain(partner).any(|id| self.unmanaged.contains(id));
            (!is_accounted_for).then(|| (id.clone(), owner))
        })
    }

    async fn read_what_is_kept(&mut self) {
        let worked_on = self
            .world
            .invocations()
            .iter()
            .filter_map(|it| Some(it.resource()?.to_owned()))
            .unique()
            .collect_vec();
        for id in worked_on {
            // The record of a resource expires some time after its delete.
            let described =
                self.world.try_console(json!({"Action": "Describe", "Id": id})).await.unwrap_or_default();
            let kept = described["Kept"].as_array().into_iter().flatten();
            self.unmanaged.extend(kept.filter_map(|id| Some(id.as_str()?.to_owned())));
        }
    }

    pub async fn fail(&self, resource: &str, what: String) {
        let page = json!({"Action": "History", "Id": resource, "Limit": 60});
        let page = self.world.try_console(page).await.unwrap_or_default();
        let entries = page["Entries"].as_array().into_iter().flatten().rev();
        let second = |time: &Value| {
            Some(
                (time.as_str()?.parse::<chrono::DateTime<chrono::Utc>>().ok()?
                    - spotkeeper_tests::start_time())
                .num_seconds(),
            )
        };
        let history = entries.map(|it| {
            format!("{:9} {} {}", second(&it["Time"]).unwrap_or_default(), it["Event"], it["Reason"])
        });
        panic!("{what} ({resource})\n{}", { history }.join("\n"));
    }
}

pub fn every_volume(ec2: &Simulator) -> impl Iterator<Item = &Volume> {
    ec2.volumes().chain(ec2.deleted_volumes().iter().map(|(_, volume)| volume))
}
