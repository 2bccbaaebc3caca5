//! Guests boot, run user data, and write to every volume that is attached to them.

use std::collections::BTreeMap;

use crate::Simulator;
use crate::model::*;

#[derive(Clone, Default)]
pub(crate) struct Guests {
    pub boots: Vec<Boot>,
    pub faults: Vec<DataFault>,
    /// One for each lineage.
    ledgers: Vec<Ledger>,
    /// The index in `boots` of each guest that has not yet halted, by instance id.
    powered: BTreeMap<String, usize>,
}

#[derive(Clone, Default)]
struct Ledger {
    last_write: u64,
    /// The volumes being written, each with the time up to which its writes are counted.
    writers: BTreeMap<String, Time>,
}

impl Guests {
    pub fn new_lineage(&mut self) -> Lineage {
        self.ledgers.push(Ledger::default());
        Lineage(self.ledgers.len() - 1)
    }

    pub fn last_write(&self, lineage: Lineage) -> u64 {
        self.ledgers[lineage.0].last_write
    }

    pub fn boot_of(&self, instance_id: &str) -> Option<&Boot> {
        self.powered.get(instance_id).map(|index| &self.boots[*index])
    }

    pub fn boot_of_mut(&mut self, instance_id: &str) -> Option<&mut Boot> {
        self.powered.get(instance_id).map(|index| &mut self.boots[*index])
    }

    pub fn is_powered(&self, instance_id: &str) -> bool {
        self.powered.contains_key(instance_id)
    }
}

impl Simulator {
    pub(crate) fn boot_guest(&mut self, instance_id: &str) {
        let now = self.now;
        let Some(root_id) = self.root_volume(instance_id).map(|root| root.id.clone()) else { return };
        let instance = self.instances.edit(instance_id, now);
        instance.booted_at = Some(now);
        let (volume_ids, user_data) = (instance.volume_ids.clone(), instance.options.user_data.clone());

        let mounts = self.would_mount(instance_id);
        let system = self.volumes.edit(&root_id, now).contents.system.as_mut();
        let first_boot =
            system.filter(|system| !system.seen_instances.iter().any(|seen| seen == instance_id));
        let ran_user_data = first_boot.and_then(|system| {
            system.seen_instances.push(instance_id.into());
            user_data
        });
        self.guests.powered.insert(instance_id.into(), self.guests.boots.len());
        self.guests.boots.push(Boot {
            instance_id: instance_id.into(),
            root_lineage: self.lineage_of(&root_id),
            root_volume_id: root_id,
            data_volume_ids: Vec::new(),
            ran_user_data,
            mounts,
            has_released: false,
            started_at: now,
            ready_at: now + self.config.delays.boot,
            ended_at: None,
        });
        for id in volume_ids {
            if self.volumes[&id].attachment.as_ref().is_some_and(|it| it.state == AttachmentState::Attached) {
                self.start_writing(&id, instance_id);
            }
        }
    }

    /// The guest stops serving, and goes on writing until it halts.
    pub(crate) fn quiesce_guest(&mut self, instance_id: &str) {
        self.instances.edit(instance_id, self.now).booted_at = None;
        if let Some(boot) = self.guests.powered.get(instance_id) {
            self.guests.boots[*boot].ended_at.get_or_insert(self.now);
        }
    }

    pub(crate) fn halt_guest(&mut self, instance_id: &str) {
        self.quiesce_guest(instance_id);
        self.guests.powered.remove(instance_id);
        for id in self.instances[instance_id].volume_ids.clone() {
            self.stop_writing(&id);
            self.nudge_attachment(&id);
        }
    }

    /// Puts a volume into service, if the instance has a guest to use it.
    pub(crate) fn start_writing(&mut self, volume_id: &str, instance_id: &str) {
        let Some(boot) = self.guests.powered.get(instance_id).map(|boot| &mut self.guests.boots[*boot])
        else {
            return;
        };
        if boot.root_volume_id != volume_id {
            boot.data_volume_ids.push(volume_id.into());
        }
        let lineage = self.lineage_of(volume_id);
        let ledger = &mut self.guests.ledgers[lineage.0];
        let missing_writes = ledger.last_write - self.volumes[volume_id].contents.writes;
        let has_writer = !ledger.writers.is_empty();
        ledger.writers.insert(volume_id.into(), self.now);
        if has_writer {
            self.report(DataFaultKind::TwoWriters, volume_id, instance_id);
        } else if missing_writes > 0 {
            self.report(DataFaultKind::Behind { missing_writes }, volume_id, instance_id);
        }
        self.count_writes(volume_id);
    }

    pub(crate) fn stop_writing(&mut self, volume_id: &str) {
        self.count_writes(volume_id);
        let lineage = self.lineage_of(volume_id);
        self.guests.ledgers[lineage.0].writers.remove(volume_id);
    }

    pub(crate) fn is_being_written(&self, volume_id: &str) -> bool {
        self.guests.ledgers[self.lineage_of(volume_id).0].writers.contains_key(volume_id)
    }

    /// What a snapshot started now holds. A guest that is writing leaves it behind at once.
    pub(crate) fn capture(&mut self, volume_id: &str) -> Contents {
        self.count_writes(volume_id);
        let contents = self.volumes[volume_id].contents.clone();
        self.count_writes(volume_id);
        contents
    }

    pub(crate) fn report(&mut self, kind: DataFaultKind, volume_id: &str, instance_id: &str) {
        let lineage = self.lineage_of(volume_id);
        let (volume_id, instance_id) = (volume_id.into(), instance_id.into());
        self.guests.faults.push(DataFault { kind, lineage, volume_id, instance_id, time: self.now });
    }

    /// A guest cannot be healthy on a root with no system, or with one for another architecture.
    pub(crate) fn health_of(&self, instance: &Instance) -> Health {
        let architecture = self.pool_of(instance).kind.architecture;
        let system = self.root_volume(&instance.id).and_then(|root| root.contents.system.as_ref());
        let Some(system) = system.filter(|system| system.architecture == architecture) else {
            return Health::Unhealthy;
        };
        let mut images = system.launched_from.iter().rev().chain([&system.image_id]);
        let inherited = images.find_map(|image| self.faults.image_health.get(image).copied());
        match instance.health.or(inherited).unwrap_or(Health::Healthy) {
            Health::Healthy if !self.has_its_mounts(&instance.id) => Health::NotServing,
            health => health,
        }
    }

    /// Brings a volume's counter up to date: one write for each second, and one more.
    fn count_writes(&mut self, volume_id: &str) {
        let lineage = self.lineage_of(volume_id);
        let ledger = &mut self.guests.ledgers[lineage.0];
        let Some(counted_to) = ledger.writers.get_mut(volume_id) else { return };
        ledger.last_write += 1 + (self.now - *counted_to).num_seconds().unsigned_abs();
        *counted_to = self.now;
        self.volumes.edit(volume_id, self.now).contents.writes = ledger.last_write;
    }

    fn lineage_of(&self, volume_id: &str) -> Lineage {
        self.volumes[volume_id].contents.lineage.expect("every volume is made with a lineage")
    }
}
