//! What IAM would be asked about each call. The least-privilege test has the scenarios record this.

mod ec2;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use spotkeeper_simulator::known::{ACCOUNT, REGION};
use spotkeeper_simulator::{Simulator, Tags};

use crate::cloud::Cloud;
use crate::log::{Call, Service};

/// Names a file. Scenarios then append their demands to it as JSON lines.
pub const RECORD_DEMANDS: &str = "SCENARIO_DEMANDS";

/// One question for IAM. A call may raise several, and needs a yes to all.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Demand {
    /// Such as `Poll`.
    pub function: String,
    pub action: String,
    pub resource: String,
    /// Condition keys and their values.
    pub context: BTreeMap<String, Vec<String>>,
}

impl Demand {
    pub fn new(function: &str, action: &str, resource: &str) -> Self {
        Self {
            function: function.into(),
            action: action.into(),
            resource: resource.into(),
            context: BTreeMap::new(),
        }
    }

    pub fn given(mut self, key: &str, value: &str) -> Self {
        self.context.entry(key.to_owned()).or_default().push(value.to_owned());
        self
    }

    /// Adds the tags that policies may look at, as in `aws:ResourceTag/<key>`.
    fn tagged(self, prefix: &str, tags: &Tags) -> Self {
        let deciding =
            tags.iter().filter(|(key, _)| ["spotkeeper:install", "spotkeeper:allow"].contains(&key.as_str()));
        deciding.fold(self, |demand, (key, value)| demand.given(&format!("{prefix}/{key}"), value))
    }
}

pub(crate) fn file() -> Option<&'static PathBuf> {
    static FILE: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::var_os(RECORD_DEMANDS).map(PathBuf::from));
    FILE.as_ref()
}

/// Called as the request arrives, since the answer depends on the tags of that moment.
pub(crate) fn record(cloud: &Cloud, call: &Call) {
    static SEEN: Mutex<BTreeSet<Demand>> = Mutex::new(BTreeSet::new());
    let Some(path) = file() else { return };
    for demand in demands(cloud, call) {
        let mut seen = SEEN.lock().expect("no panic while it is held");
        if seen.insert(demand.clone()) {
            let mut file =
                std::fs::File::options().create(true).append(true).open(path).expect(RECORD_DEMANDS);
            writeln!(file, "{}", serde_json::json!(demand)).expect(RECORD_DEMANDS);
        }
    }
}

fn demands(cloud: &Cloud, call: &Call) -> Vec<Demand> {
    let function = format!("{:?}", call.function);
    let on = |service: &str, resource: &str| {
        Demand::new(&function, &format!("{service}:{}", call.action), resource)
    };
    let (input, ec2) = (call.json(), cloud.ec2.read());
    match call.service {
        Service::Ec2
            if call.action.starts_with("Describe")
                || ["GetEbsDefaultKmsKeyId", "GetInstanceTypesFromInstanceRequirements"]
                    .contains(&call.action.as_str()) =>
        {
            vec![on("ec2", "*")]
        }
        Service::Ec2 => ec2::demands(&ec2, &function, call),
        Service::LoadBalancing if call.is_read() => {
            lookups_by_balancer(&function, call).chain([on("elasticloadbalancing", "*")]).collect()
        }
        Service::LoadBalancing => {
            let name = call.parameter("LoadBalancerName").unwrap_or_default();
            let (balancer, tags) = match call.parameter("TargetGroupArn") {
                Some(group) => (group.clone(), tags_of(&ec2, &group)),
                None => {
                    let tags =
                        ec2.classic_balancer(&name).map(|balancer| balancer.tags.clone()).unwrap_or_default();
                    (arn("elasticloadbalancing", &format!("loadbalancer/{name}")), tags)
                }
            };
            let change = on("elasticloadbalancing", &balancer).tagged("aws:ResourceTag", &tags);
            lookups_by_balancer(&function, call).chain([change]).collect()
        }
        Service::DynamoDb => {
            let index = input["IndexName"].as_str().map(|name| format!("/index/{name}")).unwrap_or_default();
            let table = arn("dynamodb", &format!("table/{}{index}", crate::INSTALL));
            // A transaction has no permission of its own.
            let member = |member: &Value| {
                if member["Put"].is_null() { "dynamodb:DeleteItem" } else { "dynamodb:PutItem" }
            };
            match input["TransactItems"].as_array() {
                Some(members) => {
                    members.iter().map(|it| Demand::new(&function, member(it), &table)).collect()
                }
                None => vec![on("dynamodb", &table)],
            }
        }
        Service::StepFunctions => vec![on("states", text(&input["stateMachineArn"]))],
        Service::EventBridge => {
            let bus = on("events", &arn("events", "event-bus/default"));
            list(&input["Entries"])
                .map(|entry| bus.clone().given("events:source", text(&entry["Source"])))
                .collect()
        }
        Service::Ssm if call.action.contains("Parameter") => {
            let names = list(&input["Names"]).chain(input.get("Name"));
            let parameter = |name| {
                let name = text(name).trim_start_matches('/');
                let owner = if name.starts_with("aws/service/") { "" } else { ACCOUNT };
                // Policies cannot know resources' ids, so all attributes share one name.
                let name = name
                    .split_once("/attributes/")
                    .map_or(name.into(), |(install, _)| format!("{install}/attributes/some-id"));
                on("ssm", &format!("arn:aws:ssm:{REGION}:{owner}:parameter/{name}"))
            };
            names.map(parameter).collect()
        }
        Service::Ssm if call.action == "SendCommand" => {
            let document =
                on("ssm", &format!("arn:aws:ssm:{REGION}::document/{}", text(&input["DocumentName"])));
            let instance =
                |id| on("ssm", &ec2_arn("instance")).tagged("ssm:resourceTag", &tags_of(&ec2, text(id)));
            list(&input["InstanceIds"]).map(instance).chain([document]).collect()
        }
        Service::Ssm => vec![on("ssm", "*")],
        Service::Route53 => {
            let zone = call.url.split(['/', '?']).nth(5).unwrap_or_default();
            let types = call.body.split("<Type>").skip(1).filter_map(|rest| rest.split('<').next());
            let demand = on("route53", &format!("arn:aws:route53:::hostedzone/{zone}"));
            vec![types.fold(demand, |demand, kind| {
                demand.given("route53:ChangeResourceRecordSetsRecordTypes", kind)
            })]
        }
        Service::CloudWatch => vec![on("cloudwatch", "*")],
        Service::Sqs => vec![on("sqs", &arn("sqs", "some-name"))],
        Service::Iam => vec![on("iam", &format!("arn:aws:iam::{ACCOUNT}:instance-profile/some-name"))],
        Service::Kms => vec![on("kms", &arn("kms", "key/any-id"))],
        Service::Lambda => {
            let name = call.url.rsplit('/').nth(1).unwrap_or_default();
            vec![Demand::new(&function, "lambda:InvokeFunction", &arn("lambda", &format!("function:{name}")))]
        }
        Service::Pricing => vec![on("pricing", "*")],
        Service::CostExplorer => vec![on("ce", "*")],
        Service::Eks => vec![on("eks", &arn("eks", "cluster/some-name"))],
        Service::CloudFormation => vec![on("cloudformation", &arn("cloudformation", "stack/app/some-id"))],
        Service::ResponseUrl => Vec::new(),
    }
}

/// What Elastic Load Balancing's guide says that the caller must also be allowed. The authorization reference omits it.
fn lookups_by_balancer(function: &str, call: &Call) -> impl Iterator<Item = Demand> {
    let subjects: &[&str] = match call.action.as_str() {
        "RegisterTargets" => &["Instances", "InternetGateways", "Subnets", "Vpcs"],
        "RegisterInstancesWithLoadBalancer" => {
            &["AccountAttributes", "ClassicLinkInstances", "Instances", "VpcClassicLink"]
        }
        "DeregisterInstancesFromLoadBalancer" | "DescribeInstanceHealth" => {
            &["ClassicLinkInstances", "Instances"]
        }
        _ => &[],
    };
    subjects.iter().map(move |subject| Demand::new(function, &format!("ec2:Describe{subject}"), "*"))
}

/// The ARN of some EC2 resource of a type. Policies cannot know ids, so all of a type share one.
pub fn ec2_arn(resource_type: &str) -> String {
    let owner = if ["image", "snapshot"].contains(&resource_type) { "" } else { ACCOUNT };
    format!("arn:aws:ec2:{REGION}:{owner}:{resource_type}/some-id")
}

fn arn(service: &str, resource: &str) -> String {
    format!("arn:aws:{service}:{REGION}:{ACCOUNT}:{resource}")
}

fn tags_of(ec2: &Simulator, id: &str) -> Tags {
    ec2.tags(id).cloned().unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
