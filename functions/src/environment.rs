//! What a function keeps between invocations: its settings and its clients, and no state.

use std::sync::OnceLock;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::timeout::TimeoutConfig;
use spotkeeper_aws::market::Markets;
use spotkeeper_aws::{
    EventBus, Executions, Executor, Invocations, Observer, Replies, SharedHttpConnector, Stacks, Store,
};
use spotkeeper_core::Time;
use spotkeeper_core::cloud::Granted;
use spotkeeper_core::tags::Install;

use crate::Failure;

/// The SDK would otherwise wait on a silent connection until Lambda ends the function.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub struct Settings {
    pub name: String,
    pub table: String,
    pub state_machine: String,
    pub metrics: bool,
    pub granted: Granted,
    /// Writes one line of metrics where CloudWatch reads it.
    pub print: fn(&serde_json::Value),
}

impl Settings {
    /// The functions are in the state machine's account and Region.
    pub(crate) fn function_arn(&self, function: &str) -> String {
        let (place, _) = self.state_machine.split_once(":stateMachine:").unwrap_or_default();
        format!("{}:function:{}-{function}", place.replacen(":states:", ":lambda:", 1), self.name)
    }
}

pub struct Environment {
    pub(crate) settings: Settings,
    pub(crate) config: SdkConfig,
    pub(crate) store: Store,
    pub(crate) observer: Observer,
    pub(crate) executor: Executor,
    pub(crate) replies: Replies,
    markets: OnceLock<Markets>,
    executions: OnceLock<Executions>,
    event_bus: OnceLock<EventBus>,
    invocations: OnceLock<Invocations>,
    stacks: OnceLock<Stacks>,
}

impl Environment {
    /// `reply_connector` is called when CloudFormation is first answered.
    pub fn new(
        config: &SdkConfig,
        settings: Settings,
        reply_connector: impl Fn() -> SharedHttpConnector + Send + Sync + 'static,
    ) -> Self {
        let timeouts = config.timeout_config().map(TimeoutConfig::to_builder).unwrap_or_default();
        let config = config
            .to_builder()
            .timeout_config(timeouts.operation_attempt_timeout(ATTEMPT_TIMEOUT).build())
            .build();
        Self {
            store: Store::new(&config, &settings.table),
            observer: Observer::new(&config),
            executor: Executor::new(&config),
            replies: Replies::new(&config, reply_connector),
            markets: OnceLock::new(),
            executions: OnceLock::new(),
            event_bus: OnceLock::new(),
            invocations: OnceLock::new(),
            stacks: OnceLock::new(),
            settings,
            config,
        }
    }

    pub(crate) fn now(&self) -> Time {
        self.config.time_source().unwrap_or_default().now().into()
    }

    pub(crate) async fn install(&self) -> Result<Install, Failure> {
        Ok(self.store.install(&self.settings.name, self.now()).await?)
    }

    pub(crate) fn markets(&self) -> &Markets {
        self.markets.get_or_init(|| Markets::new(&self.config, &self.store))
    }

    pub(crate) fn executions(&self) -> &Executions {
        self.executions.get_or_init(|| Executions::new(&self.config, &self.settings.state_machine))
    }

    pub(crate) fn invocations(&self) -> &Invocations {
        self.invocations.get_or_init(|| Invocations::new(&self.config))
    }

    pub(crate) fn stacks(&self) -> &Stacks {
        self.stacks.get_or_init(|| Stacks::new(&self.config))
    }

    pub(crate) fn event_bus(&self) -> &EventBus {
        self.event_bus.get_or_init(|| EventBus::new(&self.config))
    }
}
