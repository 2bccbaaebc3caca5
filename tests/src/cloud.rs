//! The simulated account: every service's state, and the tasks that run in the background.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError, TryLockResult};
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};
use spotkeeper_functions::Environment;
use spotkeeper_functions::Function;
use spotkeeper_simulator::{Config, Simulator, known};
use tokio::sync::{Notify, Semaphore};
use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::account::{self, INSTALL};
use crate::clock::{Clock, hours, seconds};
use crate::cloudformation::{CloudFormation, Exchange};
use crate::deployment::deployment;
use crate::faults::Traps;
use crate::log::{Log, stamp};
use crate::services::Refusal;
use crate::services::cloudwatch::CloudWatch;
use crate::services::dynamodb::Table;
use crate::services::event_bus::{self, EventBus};
use crate::services::iam::Iam;
use crate::services::route53::Route53;
use crate::services::sqs::Sqs;
use crate::services::ssm::Ssm;
use crate::services::step_functions::{Status, StepFunctions};

/// From an event being sent to its function being invoked.
pub(crate) const DELIVERY_TIME: Duration = Duration::from_millis(500);

pub(crate) type Fixture = Box<dyn FnMut(&Value, DateTime<Utc>) -> Result<Value, Refusal> + Send + Sync>;
pub(crate) type EventFilter = Box<dyn Fn(&Value) -> bool + Send + Sync>;

/// State that tasks share. They all run on one thread, so waiting for the lock could only hang: it panics.
#[derive(Default)]
pub(crate) struct Shared<T>(RwLock<T>);

impl<T> Shared<T> {
    fn new(value: T) -> Self {
        Self(RwLock::new(value))
    }

    #[track_caller]
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        unlocked(self.0.try_read())
    }

    #[track_caller]
    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        unlocked(self.0.try_write())
    }
}

#[track_caller]
fn unlocked<Guard>(attempt: TryLockResult<Guard>) -> Guard {
    match attempt {
        Ok(guard) => guard,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => panic!("a view of the world is still held: drop it before going on"),
    }
}

pub(crate) struct Cloud {
    pub clock: Clock,
    /// The instances of functions that are warm and idle.
    pub environments: Shared<Vec<(Function, Arc<Environment>)>>,
    pub ec2: Shared<Simulator>,
    ec2_touched: Notify,
    pub table: Shared<Table>,
    pub step_functions: Shared<StepFunctions>,
    pub ssm: Shared<Ssm>,
    pub cloudwatch: Shared<CloudWatch>,
    pub sqs: Shared<Sqs>,
    pub iam: Shared<Iam>,
    pub route53: Shared<Route53>,
    pub event_bus: Shared<EventBus>,
    /// Answers for Pricing, Cost Explorer and EKS, by action.
    pub fixtures: Shared<BTreeMap<String, Fixture>>,
    pub cloudformation: Shared<CloudFormation>,
    pub exchanges: Shared<Vec<Exchange>>,
    /// Asynchronous invocations that failed every attempt.
    pub failure_queue: Shared<Vec<Value>>,

    /// Limits how many messages of the retry queue are handled at once.
    pub retry_turns: OnceLock<Semaphore>,
    pub traps: Shared<Traps>,
    pub lost_events: Shared<Option<EventFilter>>,
    /// The sweep is skipped until then, but for once an hour.
    pub hurry_until: Shared<DateTime<Utc>>,
    /// Invocations, deliveries and stalled requests that have not ended.
    in_flight: Shared<usize>,
    /// Work that may be waiting for a real server.
    pub real_work: Shared<usize>,
    /// It is one trial of a fault sweep. Only the clean run is recorded for the least-privilege test.
    pub is_trial: Shared<bool>,
    pub log: Shared<Log>,
    /// Broken guarantees and misused services, which fail the scenario.
    pub problems: Shared<Vec<String>>,
}

impl Cloud {
    pub fn start(config: Config) -> Arc<Self> {
        let clock = Clock::start();
        let parameters = known::IMAGE_PARAMETERS.map(|(name, image)| (name.to_owned(), image.to_owned()));
        let cloud = Arc::new(Self {
            clock,
            environments: Shared::default(),
            ec2: Shared::new(Simulator::new(config, clock.now())),
            ec2_touched: Notify::new(),
            table: Shared::new(Table::new(INSTALL)),
            step_functions: Shared::default(),
            ssm: Shared::new(Ssm::new(parameters.into())),
            cloudwatch: Shared::default(),
            sqs: Shared::default(),
            iam: Shared::default(),
            route53: Shared::default(),
            event_bus: Shared::default(),
            fixtures: Shared::default(),
            cloudformation: Shared::default(),
            exchanges: Shared::default(),
            failure_queue: Shared::default(),
            retry_turns: OnceLock::new(),
            traps: Shared::default(),
            lost_events: Shared::default(),
            hurry_until: Shared::default(),
            in_flight: Shared::default(),
            real_work: Shared::default(),
            is_trial: Shared::default(),
            log: Shared::default(),
            problems: Shared::default(),
        });
        spawn_local(cloud.clone().drive_ec2());
        spawn_local(cloud.clone().drive_schedule());
        cloud
    }

    pub fn report(&self, problem: String) {
        self.problems.write().push(format!("at {} s, {problem}", stamp(self.clock.now()).trim()));
    }

    pub fn is_idle(&self) -> bool {
        *self.in_flight.read() == 0 && self.step_functions.read().running == 0
    }

    /// Runs work that outlives its caller, and keeps the cloud from being idle meanwhile.
    pub fn spawn<T: 'static>(
        self: &Arc<Self>,
        work: impl Future<Output = T> + 'static,
    ) -> tokio::task::JoinHandle<T> {
        *self.in_flight.write() += 1;
        let cloud = self.clone();
        spawn_local(async move {
            let result = work.await;
            *cloud.in_flight.write() -= 1;
            result
        })
    }

    pub async fn in_real_time<T>(&self, work: impl Future<Output = T>) -> T {
        *self.real_work.write() += 1;
        let result = work.await;
        *self.real_work.write() -= 1;
        result
    }

    pub fn with_ec2<T>(&self, act: impl FnOnce(&mut Simulator) -> T) -> T {
        let mut ec2 = self.ec2.write();
        ec2.advance(self.clock.now());
        self.ec2_touched.notify_one();
        act(&mut ec2)
    }

    /// Hands an event to the function of every rule in the template that matches it.
    pub fn publish(self: &Arc<Self>, event: Value) {
        if self.lost_events.read().as_ref().is_some_and(|is_lost| is_lost(&event)) {
            return;
        }
        for rule in deployment().rules.iter().filter(|rule| event_bus::matches(&rule.pattern, &event)) {
            self.invoke_later(rule.target, event.clone(), DELIVERY_TIME);
        }
    }

    /// Does nothing to an execution that has already ended.
    pub fn end_execution(self: &Arc<Self>, index: usize, status: Status, failure: Option<(String, String)>) {
        let mut service = self.step_functions.write();
        if service.executions[index].status != Status::Running {
            return;
        }
        service.running -= 1;
        let execution = &mut service.executions[index];
        (execution.status, execution.failure, execution.stopped) = (status, failure, Some(self.clock.now()));
        let kind = "Step Functions Execution Status Change";
        self.publish(self.event("aws.states", kind, &execution.arn(), execution.status_change()));
    }

    fn event(&self, source: &str, kind: &str, resource: &str, detail: Value) -> Value {
        json!({
            "version": "0",
            "id": uuid(),
            "detail-type": kind,
            "source": source,
            "account": known::ACCOUNT,
            "time": self.clock.now().to_rfc3339_opts(SecondsFormat::Secs, true),
            "region": known::REGION,
            "resources": [resource],
            "detail": detail,
        })
    }

    async fn drive_ec2(self: Arc<Self>) {
        loop {
            let next_change = {
                let mut ec2 = self.ec2.write();
                ec2.advance(self.clock.now());
                ec2.take_events().into_iter().for_each(|event| self.publish(event));
                ec2.next_change()
            };
            tokio::select! {
                biased;
                () = self.ec2_touched.notified() => {}
                () = self.clock.sleep_until(next_change.unwrap_or(self.clock.now() + hours(1))) => {}
            }
        }
    }

    /// Fires the sweep. Like EventBridge, it does so at some second of the minute, not at the first.
    async fn drive_schedule(self: Arc<Self>) {
        let schedule = &deployment().schedule;
        let rule =
            account::state_machine().replace(":states:", ":events:").replace(":stateMachine:", ":rule/");
        sleep(seconds(37)).await;
        for tick in 0.. {
            let hourly = tick % 60 == 0;
            if hourly {
                self.table.write().expire(self.clock.now());
            }
            if hourly || *self.hurry_until.read() <= self.clock.now() {
                let event = self.event("aws.events", "Scheduled Event", &rule, json!({}));
                if !self.lost_events.read().as_ref().is_some_and(|is_lost| is_lost(&event)) {
                    self.invoke_later(schedule.target, event, Duration::ZERO);
                }
            }
            sleep(schedule.period).await;
        }
    }
}

/// An id that looks random, and is the same in every run of a scenario.
pub(crate) fn uuid() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
