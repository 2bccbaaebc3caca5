//! What the template and the state machine definition say about how the functions run.

use std::sync::LazyLock;
use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;
use spotkeeper_functions::Function;

use crate::clock::{minutes, seconds};
use crate::states::Machine;
use crate::template::{deployed_template, read_infra};

const FUNCTIONS: [Function; 8] = [
    Function::Provider,
    Function::Events,
    Function::Console,
    Function::Dashboard,
    Function::Poll,
    Function::Request,
    Function::Update,
    Function::Teardown,
];

pub(crate) struct Deployment {
    functions: Vec<Settings>,
    pub rules: Vec<Rule>,
    pub schedule: Schedule,
    pub machine: Machine,
}

pub(crate) struct Settings {
    function: Function,
    arn: String,
    pub timeout: Duration,
    /// Of an asynchronous invocation.
    pub retries: usize,
    pub retry_queue: Option<RetryQueue>,
}

/// A queue that takes a function's failed invocations, and invokes it with them again.
pub(crate) struct RetryQueue {
    pub visibility_timeout: Duration,
    /// After this many, a message goes to the failure queue.
    pub receives: u64,
    pub concurrency: usize,
}

pub(crate) struct Rule {
    pub pattern: Value,
    pub target: Function,
}

pub(crate) struct Schedule {
    pub period: Duration,
    pub target: Function,
}

pub(crate) fn deployment() -> &'static Deployment {
    static DEPLOYMENT: LazyLock<Deployment> = LazyLock::new(Deployment::read);
    &DEPLOYMENT
}

impl Deployment {
    pub fn settings(&self, function: Function) -> &Settings {
        self.functions
            .iter()
            .find(|settings| settings.function == function)
            .expect("every function is deployed")
    }

    pub fn function_at(&self, arn: &str) -> Function {
        self.functions
            .iter()
            .find(|settings| settings.arn == arn)
            .unwrap_or_else(|| panic!("no function {arn}"))
            .function
    }

    fn read() -> Self {
        let template = deployed_template(&[]);
        let (mut rules, mut schedule) = (Vec::new(), None);
        for target in FUNCTIONS {
            for (_, source) in entries(&properties(&template, target)["Events"]) {
                let trigger = &source["Properties"];
                match source["Type"].as_str() {
                    Some("EventBridgeRule") => {
                        rules.push(Rule { pattern: trigger["Pattern"].clone(), target })
                    }
                    Some("Schedule") => {
                        schedule = Some(Schedule { period: rate(&trigger["Schedule"]), target })
                    }
                    other => panic!("the event source {other:?} is not modelled"),
                }
            }
        }
        let mut definition = read_infra("reconcile.asl.json");
        for (name, value) in
            entries(&template["Resources"]["Reconcile"]["Properties"]["DefinitionSubstitutions"])
        {
            definition = definition.replace(&format!("${{{name}}}"), value.as_str().unwrap_or_default());
        }
        Self {
            functions: FUNCTIONS.map(|function| Settings::read(&template, function)).into(),
            rules,
            schedule: schedule.expect("the sweep is scheduled"),
            machine: serde_json::from_str(&definition).expect("the state machine uses only what is modelled"),
        }
    }
}

impl Settings {
    fn read(template: &Value, function: Function) -> Self {
        let own = properties(template, function);
        let arn = crate::account::function(&format!("{function:?}").to_lowercase());
        let timeout = own["Timeout"].as_u64().or(template["Globals"]["Function"]["Timeout"].as_u64());
        let of_function = entries(&template["Resources"])
            .map(|(_, resource)| &resource["Properties"])
            .filter(|config| config["FunctionName"] == arn)
            .collect_vec();
        let retries = of_function.iter().find_map(|config| config["MaximumRetryAttempts"].as_u64());
        let destination =
            of_function.iter().find_map(|it| it["DestinationConfig"]["OnFailure"]["Destination"].as_str());
        let mapping =
            of_function.iter().find(|it| destination.is_some_and(|queue| it["EventSourceArn"] == queue));
        let retry_queue = destination.zip(mapping).map(|(queue, mapping)| {
            let queue = &template["Resources"][queue]["Properties"];
            RetryQueue {
                visibility_timeout: seconds(queue["VisibilityTimeout"].as_u64().unwrap_or(30)),
                receives: queue["RedrivePolicy"]["maxReceiveCount"].as_u64().expect("a redrive policy"),
                concurrency: mapping["ScalingConfig"]["MaximumConcurrency"].as_u64().unwrap_or(1000) as usize,
            }
        });
        // The fallbacks are Lambda's defaults.
        let (timeout, retries) = (seconds(timeout.unwrap_or(3)), retries.unwrap_or(2) as usize);
        Self { function, arn, timeout, retries, retry_queue }
    }
}

fn properties(template: &Value, function: Function) -> &Value {
    &template["Resources"][format!("{function:?}Function")]["Properties"]
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn rate(expression: &Value) -> Duration {
    let count = || expression.as_str()?.strip_prefix("rate(")?.split_once(" minute")?.0.parse().ok();
    minutes(count().unwrap_or_else(|| panic!("the schedule {expression} is not modelled")))
}
