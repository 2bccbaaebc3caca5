//! The state of the simulated account, and the passing of time.

use std::collections::BTreeMap;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::controls::Faults;
use crate::gateway::Gateway;
use crate::model::*;
use crate::table::Table;
use crate::world::{Addressing, Guests, Markets, Timer};
use crate::{Config, Delays};

/// One account in one Region.
#[derive(Clone)]
pub struct Simulator {
    pub(crate) config: Config,
    pub(crate) now: Time,
    pub(crate) gateway: Gateway,
    pub(crate) faults: Faults,
    pub(crate) markets: Markets,
    pub(crate) guests: Guests,
    pub(crate) addressing: Addressing,
    pub(crate) events: Vec<Value>,

    pub(crate) instances: Table<Instance>,
    pub(crate) spot_requests: Table<SpotRequest>,
    pub(crate) launch_templates: Table<LaunchTemplate>,
    pub(crate) reserved_instances: Table<ReservedInstances>,
    pub(crate) volumes: Table<Volume>,
    pub(crate) deleted_volumes: Vec<(Time, Volume)>,
    pub(crate) snapshots: Table<Snapshot>,
    pub(crate) images: Table<Image>,
    pub(crate) deregistered_images: BTreeMap<String, Image>,
    pub(crate) root_tasks: Table<RootTask>,
    pub(crate) vpcs: Table<Vpc>,
    pub(crate) subnets: Table<Subnet>,
    pub(crate) security_groups: Table<SecurityGroup>,
    pub(crate) interfaces: Table<NetworkInterface>,
    pub(crate) addresses: Table<Address>,
    pub(crate) target_groups: BTreeMap<String, TargetGroup>,
    pub(crate) load_balancers: BTreeMap<String, LoadBalancer>,
    pub(crate) classic_balancers: BTreeMap<String, ClassicBalancer>,
    pub(crate) key_pairs: Vec<String>,
    pub(crate) instance_profiles: Vec<String>,
    pub(crate) default_ebs_key: Option<String>,

    /// Ordered by when each is due, then by when it was set.
    timers: BTreeMap<(Time, u64), Timer>,
    timers_set: u64,
    random: Xoshiro256PlusPlus,
}

impl Simulator {
    /// An account that holds what [`known`](crate::known) lists, with unlimited capacity.
    pub fn new(config: Config, now: Time) -> Self {
        let mut simulator = Self {
            random: Xoshiro256PlusPlus::seed_from_u64(config.seed),
            config,
            now,
            gateway: Gateway::default(),
            faults: Faults::default(),
            markets: Markets::opening_at(now),
            guests: Guests::default(),
            addressing: Addressing::default(),
            events: Vec::new(),
            instances: Table::default(),
            spot_requests: Table::default(),
            launch_templates: Table::default(),
            reserved_instances: Table::default(),
            volumes: Table::default(),
            deleted_volumes: Vec::new(),
            snapshots: Table::default(),
            images: Table::default(),
            deregistered_images: BTreeMap::new(),
            root_tasks: Table::default(),
            vpcs: Table::default(),
            subnets: Table::default(),
            security_groups: Table::default(),
            interfaces: Table::default(),
            addresses: Table::default(),
            target_groups: BTreeMap::new(),
            load_balancers: BTreeMap::new(),
            classic_balancers: BTreeMap::new(),
            key_pairs: Vec::new(),
            instance_profiles: Vec::new(),
            default_ebs_key: None,
            timers: BTreeMap::new(),
            timers_set: 0,
        };
        simulator.furnish_account();
        simulator
    }

    /// The latest time it has been given.
    pub fn now(&self) -> Time {
        self.now
    }

    pub fn delays(&self) -> &Delays {
        &self.config.delays
    }

    /// Changes the delays of the steps that start from now on.
    pub fn delays_mut(&mut self) -> &mut Delays {
        &mut self.config.delays
    }

    /// Carries out everything that is due up to `now`, in order. An earlier time than the latest does nothing.
    pub fn advance(&mut self, now: Time) {
        while let Some(first) = self.timers.first_entry().filter(|first| first.key().0 <= now) {
            let ((due, _), timer) = first.remove_entry();
            self.now = self.now.max(due);
            self.fire(timer);
        }
        self.now = self.now.max(now);
    }

    /// The earliest time at which a resource may change state, or an event be sent, with no further call.
    pub fn next_change(&self) -> Option<Time> {
        self.timers.keys().next().map(|(due, _)| *due)
    }

    /// The EventBridge events that EC2, EBS and AWS Health have sent since the last take, oldest first.
    pub fn take_events(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.events)
    }

    pub(crate) fn schedule(&mut self, due: Time, timer: Timer) {
        self.timers_set += 1;
        self.timers.insert((due, self.timers_set), timer);
    }

    pub(crate) fn after(&mut self, delay: std::time::Duration, timer: Timer) {
        self.schedule(self.now + delay, timer);
    }

    pub(crate) fn new_id(&mut self, prefix: &str) -> String {
        format!("{prefix}-0{}", self.new_hex())
    }

    pub(crate) fn new_hex(&mut self) -> String {
        format!("{:016x}", self.random.random::<u64>())
    }

    pub(crate) fn new_uuid(&mut self) -> String {
        let (high, low) = (self.new_hex(), self.new_hex());
        format!("{}-{}-{}-{}-{}", &high[..8], &high[8..12], &high[12..], &low[..4], &low[4..])
    }
}
