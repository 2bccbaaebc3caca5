//! Asks an independent IAM policy evaluator, `@cloud-copilot/iam-simulate`, which runs under Node.js.

use std::io::{Seek, Write};
use std::process::Command;

use serde_json::{Value, json};
use spotkeeper_simulator::known::ACCOUNT;
use spotkeeper_tests::demands::Demand;
use spotkeeper_tests::{HOSTED_ZONE, deployed_template};

const PROGRAM: &str = r#"
    const { runSimulation } = require("@cloud-copilot/iam-simulate");
    const run = (simulation) => runSimulation(simulation, {}).then((it) => it.overallResult ?? JSON.stringify(it.errors));
    Promise.all(JSON.parse(fs.readFileSync(0)).map(run)).then((verdicts) => console.log(verdicts.join("\n")));
"#;

pub struct Roles(Value);

impl Roles {
    /// The roles of an install that has been given hosted zones and a key, so that they hold every statement.
    pub fn deployed() -> Self {
        let key = format!("arn:aws:kms:us-east-1:{ACCOUNT}:key/some-id");
        // The template spells the ARNs after the first differently.
        let zones = format!("ZFIRST,{HOSTED_ZONE}");
        Self(deployed_template(&[("HostedZoneIds", &zones), ("KmsKeyArns", &key)])["Resources"].take())
    }

    pub fn policy(&self, function: &str) -> &Value {
        let policies =
            self.0[format!("{function}Role")]["Properties"]["Policies"].as_array().expect("a role");
        assert_eq!(policies.len(), 1, "{function} has one policy");
        &policies[0]["PolicyDocument"]
    }

    /// `Allowed`, `ImplicitlyDenied`, `ExplicitlyDenied` or the evaluator's complaint, for each demand.
    pub fn verdicts(&self, demands: &[Demand]) -> Vec<String> {
        let simulations: Value = demands.iter().map(|demand| self.simulation(demand)).collect();
        // The evaluator wants an account in every SSM ARN, so AWS's own get one, in policies and requests alike.
        let simulations = simulations.to_string().replace(":ssm:us-east-1::", ":ssm:us-east-1:000000000000:");
        let mut input = tempfile::tempfile().expect("a temporary file");
        input.write_all(simulations.as_bytes()).and_then(|()| input.rewind()).expect("it is writable");
        let output = Command::new("node")
            .args(["--eval", PROGRAM])
            .stdin(input)
            .output()
            .expect("Node.js is installed");
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success(),
            "`make test-all` installs the evaluator and sets NODE_PATH: {complaint}"
        );
        let verdicts: Vec<_> = String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect();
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
        json!({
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
