//! Asks an independent IAM policy evaluator, `@cloud-copilot/iam-simulate`, which runs under Node.js.

use std::io::{Seek, Write};
use std::process::Command;

use itertools::Itertools;
use serde_json::{Value, json};
use spotkeeper_simulator::known::ACCOUNT;
use spotkeeper_tests::demands::Demand;
use spotkeeper_tests::{HOSTED_ZONE, deployed_template};

use crate::reference::Reference;
use crate::statements::one_or_many;

const PROGRAM: &str = r#"
    const { runSimulation } = require("@cloud-copilot/iam-simulate");
    const run = (simulation) => runSimulation(simulation, {}).then((it) => it.overallResult ?? JSON.stringify(it.errors));
    Promise.all(JSON.parse(fs.readFileSync(0)).map(run)).then((verdicts) => console.log(verdicts.join("\n")));
"#;

pub fn run_node(program: &str, input: &str) -> String {
    let mut file = tempfile::tempfile().expect("a temporary file");
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).expect("it is writable");
    let output =
        Command::new("node").args(["--eval", program]).stdin(file).output().expect("Node.js is installed");
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "`make test-all` installs the evaluator and sets NODE_PATH: {complaint}"
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub struct Roles(Value);

impl Roles {
    /// The roles of an install that has been given hosted zones and a key, so that they hold every statement.
    pub fn deployed() -> Self {
        let key = format!("arn:aws:kms:us-east-1:{ACCOUNT}:key/some-id");
        // The template spells the ARNs after the first differently.
        let zones = format!("ZFIRST,{HOSTED_ZONE}");
        Self::given(&[("HostedZoneIds", &zones), ("DefaultKmsKeyArns", &key)])
    }

    pub fn given(parameters: &[(&str, &str)]) -> Self {
        Self(deployed_template(parameters)["Resources"].take())
    }

    pub fn policy(&self, function: &str) -> &Value {
        let policies =
            self.0[format!("{function}Role")]["Properties"]["Policies"].as_array().expect("a role");
        assert_eq!(policies.len(), 1, "{function} has one policy");
        &policies[0]["PolicyDocument"]
    }

    pub fn grants(&self, function: &str) -> Vec<&Value> {
        let statements = self.policy(function)["Statement"].as_array().into_iter().flatten();
        statements.filter(|statement| statement["Effect"] == "Allow").collect()
    }

    pub fn granted_actions(&self, function: &str) -> Vec<&str> {
        self.grants(function).into_iter().flat_map(|grant| one_or_many(&grant["Action"])).unique().collect()
    }

    /// `Allowed`, `ImplicitlyDenied`, `ExplicitlyDenied` or the evaluator's complaint, for each demand.
    /// The evaluator gets only the condition keys that AWS would supply.
    pub fn verdicts(&self, demands: &[Demand]) -> Vec<String> {
        let reference = Reference::of(demands.iter().map(|demand| demand.action.as_str()));
        let strict = demands.iter().map(|demand| reference.without_unsupplied_keys(demand.clone()));
        let simulations: Value = strict.map(|demand| self.simulation(&demand)).collect();
        // The evaluator wants an account in every SSM ARN, so AWS's own get one, in policies and requests alike.
        let simulations = simulations.to_string().replace(":ssm:us-east-1::", ":ssm:us-east-1:000000000000:");
        let verdicts: Vec<_> = run_node(PROGRAM, &simulations).lines().map(str::to_owned).collect();
        assert_eq!(verdicts.len(), demands.len());
        verdicts
    }

    fn simulation(&self, demand: &Demand) -> Value {
        let is_set =
            |key: &str| ["aws:TagKeys", "events:source"].contains(&key) || key.ends_with("RecordTypes");
        let context = demand
            .context
            .iter()
            .map(|(key, values)| (key, if is_set(key) { json!(values) } else { json!(values[0]) }));
        // A key's own policy must let the account's policies decide, as the default one does.
        let key_policy = demand.action.starts_with("kms:").then(|| {
            let root = format!("arn:aws:iam::{ACCOUNT}:root");
            let statement =
                json!({"Effect": "Allow", "Principal": {"AWS": root}, "Action": "kms:*", "Resource": "*"});
            json!({"Version": "2012-10-17", "Statement": [statement]})
        });
        json!({
            "resourcePolicy": key_policy,
            "identityPolicies": [{"name": "inline", "policy": self.policy(&demand.function)}],
            "serviceControlPolicies": [],
            "resourceControlPolicies": [],
            "request": {
                "principal": format!("arn:aws:iam::{ACCOUNT}:role/{}", demand.function),
                "action": demand.action,
                "resource": {"resource": demand.resource, "accountId": ACCOUNT},
                "contextVariables": context.collect::<Value>(),
            },
        })
    }
}
