//! What a scenario holds: the passing of time, views of every service, and ways to break things.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::{Value, json};
use spotkeeper_simulator::{Instance, InstanceState, NOTICE, Simulator};
use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::account::RESOURCE_TAG;
use crate::clock::{hours, minutes};
use crate::cloud::Cloud;
use crate::faults::{Fault, Trap};
use crate::log::{Call, Invocation};
use crate::services::Refusal;
use crate::services::cloudwatch::CloudWatch;
use crate::services::dynamodb::Table;
use crate::services::event_bus::Published;
use crate::services::iam::Iam;
use crate::services::route53::Route53;
use crate::services::sqs::Sqs;
use crate::services::ssm::Ssm;
use crate::services::step_functions::{Execution, Status};
use crate::{Exchange, account, states};

/// How often a condition is looked at.
const GLANCE: Duration = Duration::from_millis(500);

/// An account with the control plane installed. Nothing happens in it but while the scenario awaits.
///
/// Views such as [`World::ec2`] must be dropped before the next `await`.
pub struct World {
    pub(crate) cloud: Arc<Cloud>,
}

/// What [`World::run_until`] waits for: `true`, or a `Some`, whose content it returns.
pub trait Goal {
    type Reached;
    fn reached(self) -> Option<Self::Reached>;
}

impl Goal for bool {
    type Reached = ();
    fn reached(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Goal for Option<T> {
    type Reached = T;
    fn reached(self) -> Self {
        self
    }
}

/// Time.
impl World {
    pub fn now(&self) -> DateTime<Utc> {
        self.cloud.clock.now()
    }

    pub async fn run_for(&self, duration: Duration) {
        sleep(duration).await;
    }

    /// Lets days pass cheaply: the sweep fires once an hour, not once a minute.
    pub async fn fast_forward(&self, duration: Duration) {
        *self.cloud.hurry_until.write() = self.now() + duration;
        sleep(duration).await;
    }

    /// Fails the scenario if the goal is not reached within an hour.
    pub async fn run_until<G: Goal>(&self, what: &str, goal: impl FnMut() -> G) -> G::Reached {
        self.run_until_within(hours(1), what, goal).await
    }

    pub async fn run_until_within<G: Goal>(
        &self,
        limit: Duration,
        what: &str,
        mut goal: impl FnMut() -> G,
    ) -> G::Reached {
        let deadline = self.now() + limit;
        loop {
            self.cloud.ec2.write().advance(self.now());
            if let Some(reached) = goal().reached() {
                return reached;
            }
            self.assert_no_problems();
            assert!(self.now() < deadline, "not within {limit:?}: {what}");
            sleep(GLANCE).await;
        }
    }

    /// Runs until nothing is in flight and the console calls every resource settled.
    ///
    /// It does not wait for news that has yet to reach the control plane, such as drift: wait for that first.
    pub async fn settle(&self) {
        let deadline = self.now() + hours(2);
        loop {
            // Long enough for the index to catch up, and for an event that is due to be sent.
            let lag = self.table().lag;
            sleep(lag).await;
            self.run_until_within(hours(2), "guarantee 5: the control plane is idle", || {
                self.cloud.is_idle()
            })
            .await;
            let unsettled: Vec<_> =
                self.list().await.into_iter().filter(|it| it["Settled"] != true).collect();
            if unsettled.is_empty() && self.cloud.is_idle() {
                return;
            }
            assert!(self.now() < deadline, "guarantee 5: these never settle: {unsettled:?}");
            sleep(minutes(1) / 6).await;
        }
    }

    #[track_caller]
    pub(crate) fn assert_no_problems(&self) {
        let problems = self.cloud.problems.read();
        assert!(problems.is_empty(), "{}", problems.join("\n"));
    }
}

/// EC2 and the other services.
impl World {
    /// The truth about EC2.
    pub fn ec2(&self) -> impl Deref<Target = Simulator> + '_ {
        self.cloud.ec2.read()
    }

    /// Uses the simulator's controls, as in `world.control(|ec2| ec2.set_read_lag(lag))`.
    pub fn control<T>(&self, act: impl FnOnce(&mut Simulator) -> T) -> T {
        self.cloud.with_ec2(act)
    }

    /// Gives a Spot instance its two-minute warning.
    #[track_caller]
    pub fn interrupt(&self, instance_id: &str) {
        self.control(|ec2| ec2.interrupt(instance_id, NOTICE)).expect("a running Spot instance");
    }

    /// Makes an EC2 call as somebody else in the account, which must succeed.
    #[track_caller]
    pub fn outside(&self, action: &str, parameters: &[(&str, &str)]) -> spotkeeper_simulator::Reply {
        self.control(|ec2| ec2.direct(spotkeeper_simulator::Service::Ec2, action, parameters)).expect(action)
    }

    #[track_caller]
    pub fn instance(&self, id: &str) -> Instance {
        self.ec2().instance(id).expect("an instance that exists").clone()
    }

    /// Every instance that was ever tagged as this resource's, and still is, oldest first.
    pub fn instances(&self, resource: impl AsRef<str>) -> Vec<Instance> {
        let is_owned = |it: &&Instance| it.tags.get(RESOURCE_TAG).is_some_and(|id| id == resource.as_ref());
        self.ec2().instances().filter(is_owned).cloned().collect()
    }

    /// The resource's instances that are running and not under notice.
    pub fn running(&self, resource: impl AsRef<str>) -> Vec<Instance> {
        let mut instances = self.instances(resource);
        instances.retain(|it| it.state == InstanceState::Running && it.reclaim_at.is_none());
        instances
    }

    /// Waits until the resource has a running instance other than `old`, and returns it.
    pub async fn successor(&self, resource: impl AsRef<str>, old: &str) -> Instance {
        let found = || self.running(resource.as_ref()).into_iter().find(|instance| instance.id != old);
        self.run_until(&format!("guarantee 5: {old} has a successor"), found).await
    }

    /// Does `work` while every guest of an image shuts down soon after it boots.
    pub async fn powering_off<T>(&self, image_id: &str, work: impl Future<Output = T>) -> T {
        let guests = async {
            loop {
                self.run_for(Duration::from_secs(5)).await;
                self.control(|ec2| {
                    let booted = ec2.instances().filter(|it| it.state == InstanceState::Running);
                    let ids: Vec<_> =
                        booted.filter(|it| it.image_id == image_id).map(|it| it.id.clone()).collect();
                    ids.iter().for_each(|id| ec2.power_off(id).expect("it runs"));
                });
            }
        };
        tokio::select! {
            biased;
            done = work => done,
            never = guests => never,
        }
    }

    pub fn table(&self) -> impl DerefMut<Target = Table> + '_ {
        self.cloud.table.write()
    }

    pub fn ssm(&self) -> impl DerefMut<Target = Ssm> + '_ {
        self.cloud.ssm.write()
    }

    pub fn cloudwatch(&self) -> impl DerefMut<Target = CloudWatch> + '_ {
        self.cloud.cloudwatch.write()
    }

    pub fn iam(&self) -> impl DerefMut<Target = Iam> + '_ {
        self.cloud.iam.write()
    }

    pub fn sqs(&self) -> impl DerefMut<Target = Sqs> + '_ {
        self.cloud.sqs.write()
    }

    pub fn route53(&self) -> impl DerefMut<Target = Route53> + '_ {
        self.cloud.route53.write()
    }

    /// Answers an action of Pricing, Cost Explorer or EKS from its JSON input and the time.
    /// Without a fixture, `GetProducts` quotes the simulator's prices and the others deny access.
    pub fn serve(
        &self,
        action: &str,
        fixture: impl FnMut(&Value, DateTime<Utc>) -> Result<Value, Refusal> + Send + Sync + 'static,
    ) {
        self.cloud.fixtures.write().insert(action.to_owned(), Box::new(fixture));
    }

    /// Delivers an EventBridge event through the template's rules.
    pub fn deliver(&self, event: Value) {
        self.cloud.publish(event);
    }
}

/// What the control plane has done.
impl World {
    pub fn calls(&self) -> Vec<Call> {
        self.calls_where(|_| true)
    }

    pub fn calls_to(&self, action: &str) -> Vec<Call> {
        self.calls_where(|call| call.action == action)
    }

    /// The calls that tried to change the user's infrastructure, from a time on.
    pub fn changes_since(&self, time: DateTime<Utc>) -> Vec<Call> {
        self.calls_where(|call| call.time >= time && call.is_change())
    }

    pub fn calls_where(&self, wanted: impl Fn(&Call) -> bool) -> Vec<Call> {
        self.cloud.log.read().calls.iter().filter(|call| wanted(call)).cloned().collect()
    }

    /// Drops the bodies of the calls so far that changed nothing in EC2, which would fill the memory in a long run.
    pub fn forget_bodies(&self) {
        let mut log = self.cloud.log.write();
        let reads = log.calls.iter_mut().rev().filter(|call| !call.is_change() && call.reply.is_some());
        reads
            .take_while(|call| !call.url.is_empty())
            .for_each(|call| (call.url, call.body, call.reply) = (String::new(), "".into(), Some("".into())));
    }

    pub fn invocations(&self) -> Vec<Invocation> {
        self.cloud.log.read().invocations.clone()
    }

    pub fn executions(&self) -> Vec<Execution> {
        self.cloud.step_functions.read().executions.clone()
    }

    pub fn running_executions(&self) -> usize {
        self.cloud.step_functions.read().running
    }

    /// The life-cycle events that it has put on the bus.
    pub fn published(&self) -> Vec<Published> {
        self.cloud.event_bus.read().published.clone()
    }

    /// The events of asynchronous invocations that failed every attempt.
    pub fn failure_queue(&self) -> Vec<Value> {
        self.cloud.failure_queue.read().clone()
    }
}

/// Faults. None strikes a console query.
impl World {
    /// Strikes the next call that matches.
    pub fn inject(&self, fault: Fault, at: impl FnMut(&Call) -> bool + Send + Sync + 'static) {
        self.cloud.traps.write().0.push((Box::new(at), Trap::Once(fault)));
    }

    /// Strikes every call that matches, until [`World::heal`].
    pub fn inject_always(&self, fault: Fault, at: impl FnMut(&Call) -> bool + Send + Sync + 'static) {
        self.cloud.traps.write().0.push((Box::new(at), Trap::Always(fault)));
    }

    /// Changes EC2 just before the next call of an action arrives, to stage a race.
    pub fn before(&self, action: &'static str, meddle: impl FnOnce(&mut Simulator) + Send + Sync + 'static) {
        self.cloud
            .traps
            .write()
            .0
            .push((Box::new(move |call| call.action == action), Trap::Meddle(Box::new(meddle))));
    }

    /// Loses every event that matches, until [`World::heal`]. The sweep's is a `Scheduled Event`.
    pub fn lose_events(&self, is_lost: impl Fn(&Value) -> bool + Send + Sync + 'static) {
        *self.cloud.lost_events.write() = Some(Box::new(is_lost));
    }

    /// Ends [`World::inject_always`] and [`World::lose_events`].
    pub fn heal(&self) {
        self.cloud.traps.write().0.retain(|(_, trap)| !matches!(trap, Trap::Always(_)));
        *self.cloud.lost_events.write() = None;
    }

    /// Stops every running execution, as an operator can.
    pub fn abort_executions(&self) {
        let count = self.cloud.step_functions.read().executions.len();
        (0..count).for_each(|index| self.cloud.end_execution(index, Status::Aborted, None));
    }

    /// Runs an execution that was started before this world was, from its first state.
    pub fn resume_execution(&self, name: &str, input: &str) {
        let body = json!({"stateMachineArn": account::state_machine(), "name": name, "input": input});
        let run = |index| drop(spawn_local(states::execute(self.cloud.clone(), index)));
        let started =
            self.cloud.step_functions.write().handle("StartExecution", &body.to_string(), self.now(), run);
        assert!(started.is_ok(), "{name} cannot be started");
    }

    /// Takes replies to a request that was delivered before this world was started.
    pub fn expect_reply(&self, request: &Value) {
        let exchange = Exchange {
            request: request.clone(),
            sent: self.now(),
            phase: crate::Phase::Whole,
            replies: Vec::new(),
        };
        self.cloud.exchanges.write().push(exchange);
    }

    /// Drops whatever the functions hold in memory.
    pub fn cold_start(&self) {
        self.cloud.environments.write().clear();
    }
}
