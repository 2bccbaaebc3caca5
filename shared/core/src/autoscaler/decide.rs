//! One scaling decision.

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;

use super::cluster::{Cluster, Snapshot};
use super::counted;
use super::group::{Group, Standing};
use super::grow::Growth;
use super::layout::Layout;
use super::memory::Memory;
use super::offer::Offer;
use super::settings::AutoScaler;
use super::shrink::{self, Idle, Removal};
use super::topology;
use crate::placement::Pool;

/// To be stored as a whole: the target, the removals and the memory assume each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// Within the group's bounds, and already less the removals.
    pub target: u32,
    /// Why the target changed, if it did.
    pub reason: Option<String>,
    pub remove: Vec<Removal>,
    /// Where launches must go to be of use. `None` when any of the group's pools will do.
    pub pools: Option<Vec<Pool>>,
    /// Why more is not being done. These describe the present, and repeat while they hold.
    pub notes: Vec<String>,
    pub memory: Memory,
}

/// Safe to call at any rate: timers run on `now`, and capacity on its way is counted.
pub fn decide(
    settings: &AutoScaler,
    snapshot: &Snapshot,
    group: &Group,
    memory: &Memory,
    now: DateTime<Utc>,
) -> Decision {
    let mut decision = Decision {
        target: group.target.max(group.minimum).min(group.maximum),
        reason: None,
        remove: Vec::new(),
        pools: None,
        notes: Vec::new(),
        memory: memory.clone(),
    };
    match snapshot {
        Snapshot::Reachable(cluster) if settings.enabled => {
            Pass { settings, cluster, group, now }.run(&mut decision)
        }
        Snapshot::Reachable(_) => decision.memory.stop_timers(),
        Snapshot::Unreachable { cause } => {
            decision.memory.stop_timers();
            decision.notes.push(format!("The cluster is unreachable, so scaling and healing wait: {cause}"));
        }
    }
    decision
}

struct Pass<'a> {
    settings: &'a AutoScaler,
    cluster: &'a Cluster,
    group: &'a Group,
    now: DateTime<Utc>,
}

impl Pass<'_> {
    fn run(&self, decision: &mut Decision) {
        let &Self { settings, cluster, group, now } = self;
        let members = group.members.iter().map(|m| (m, cluster.node_of(&m.instance_id))).collect_vec();
        let nodes = members.iter().filter_map(|&(_, node)| node).collect_vec();
        decision.memory.learn_sizes(group, &members);
        let offers = Offer::all(settings, group, cluster, &nodes, &decision.memory);
        let pending = topology::localize(cluster, &offers, &group.refusing_zones);
        let mut layout = Layout::new(cluster, &members, &offers, now);

        let unlaunched = decision.target.saturating_sub(group.staying());
        let limit = group.maximum.saturating_sub(group.staying());
        let mut growth = Growth::plan(&mut layout, &pending, &offers, settings.headroom, limit);
        decision.notes.append(&mut growth.notes);
        if growth.capped {
            decision.notes.push(format!("More instances are needed than the Maximum of {}", group.maximum));
        }
        if growth.offers.len() < offers.len() {
            decision.pools = Some(growth.offers.iter().map(|offer| offer.pool.clone()).collect());
        }

        let (idle, held) = shrink::idle(&layout);
        decision.notes.extend(held);
        decision.memory.time_idle(&idle.iter().map(|idle| idle.instance_id).collect_vec(), now);
        let replacing = group.members.iter().any(|member| member.standing == Standing::Leaving);
        let unneeded = if replacing { 0 } else { unlaunched.saturating_sub(growth.units()) };
        let unneeded_for = decision.memory.time_overreach(unneeded > 0, now);

        let cooling_down = decision.memory.is_cooling_down(settings.cooldown, now);
        if growth.for_pods > unlaunched || (growth.units() > unlaunched && !cooling_down) {
            self.grow(decision, &growth, unlaunched);
        } else if cooling_down || decision.target == group.minimum {
            // Neither way is open.
        } else if unneeded_for >= self.evaluation() {
            self.lower(
                decision,
                unneeded,
                "No pod needs the instances that could not be launched".to_owned(),
            );
        } else if growth.units() == 0 && layout.displaced.is_empty() && group.staying() >= decision.target {
            self.shrink(decision, &mut layout, idle, &growth);
        }
    }

    fn grow(&self, decision: &mut Decision, growth: &Growth, unlaunched: u32) {
        let pods = growth.pods.first().map(|pod| {
            format!("{} with no room, such as {}", counted(growth.pods.len(), "pending pod"), pod.id)
        });
        let headroom = (growth.for_headroom > 0).then(|| format!("headroom of {}", growth.reserve));
        let causes = pods.into_iter().chain(headroom).join(", and for ");
        let instances = (growth.instances * (growth.units() - unlaunched)).div_ceil(growth.units());
        decision.reason = Some(format!("Adding {} for {causes}", counted(instances as usize, "instance")));
        decision.target = (self.group.staying() + growth.units()).min(self.group.maximum);
        decision.memory.grew(self.cluster.demand(), self.now);
    }

    fn shrink(
        &self,
        decision: &mut Decision,
        layout: &mut Layout,
        mut candidates: Vec<Idle>,
        growth: &Growth,
    ) {
        candidates.retain(|idle| decision.memory.idle_for(idle.instance_id, self.now) >= self.evaluation());
        if decision.memory.repacking_failed_at(self.cluster.demand(), self.now) {
            candidates.retain(|idle| idle.is_empty);
            let note = "Removing only empty nodes: the last scale-down at this demand had to be undone";
            decision.notes.push(note.to_owned());
        }
        let share = candidates.len() * self.settings.down.max_scale_down_percentage as usize / 100;
        let (staying, spare) = (self.group.staying(), self.group.staying() - self.group.minimum);
        decision.remove = shrink::remove(layout, &candidates, growth.reserve, share.max(1), spare);
        if !decision.remove.is_empty() {
            let nodes = counted(decision.remove.len(), "node");
            let minutes = counted(self.settings.down.evaluation_periods as usize, "minute");
            let reason = format!("Removing {nodes} under half used for {minutes}");
            let left = staying - decision.remove.iter().map(|removal| removal.units).sum::<u32>();
            self.lower(decision, decision.target.saturating_sub(left), reason);
        }
    }

    fn lower(&self, decision: &mut Decision, by: u32, reason: String) {
        decision.target = (decision.target - by).max(self.group.minimum);
        decision.reason = Some(reason);
        decision.memory.shrank(self.cluster.demand(), self.now);
    }

    fn evaluation(&self) -> TimeDelta {
        TimeDelta::minutes(self.settings.down.evaluation_periods.into())
    }
}
