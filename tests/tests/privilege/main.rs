//! Least privilege: each function's policy in the template, against the calls it makes across the scenarios.

mod evaluator;
mod reference;
mod shapes;
mod statements;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use itertools::{Itertools, iproduct};
use spotkeeper_simulator::known::{ACCOUNT, REGION};
use spotkeeper_tests::demands::{Demand, RECORD_DEMANDS, ec2_arn};

use crate::evaluator::Roles;
use crate::statements::one_or_many;

const FUNCTIONS: [&str; 8] =
    ["Provider", "Events", "Console", "Dashboard", "Poll", "Request", "Update", "Teardown"];

/// Granted actions that AWS uses on a function's behalf: the functions, a prefix of the action, and why it is needed.
const UNSEEN: [(&[&str], &str, &str); 4] = [
    (&FUNCTIONS, "logs:", "Lambda writes a function's log under its role"),
    (&["Events"], "sqs:SendMessage", "Lambda sends failed events to the queue under the function's role"),
    (&["Provider"], "sqs:", "Lambda fills and reads the retry queue under the function's role"),
    (&["Request", "Update"], "kms:", "EBS uses a customer key in the caller's name"),
];

struct Recording {
    demands: Vec<Demand>,
    /// Calls with their replies, as lines of JSON.
    samples: String,
}

/// If the variable names a file that the scenarios have written, as in `make test-all`, they are not run again.
static RECORDING: LazyLock<Recording> = LazyLock::new(|| {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let file = std::env::var_os(RECORD_DEMANDS).map_or(folder.path().join("demands"), PathBuf::from);
    if !file.exists() {
        record(&file, &["scenarios"]);
    }
    record(&file, &["kubernetes", "a_scale_down_that_a_budget_blocks"]);
    let read = |file: &Path| std::fs::read_to_string(file).expect("the scenarios record their calls");
    let lines = read(&file);
    let recorded = lines.lines().map(|line| serde_json::from_str(line).expect("a demand"));
    let samples = read(&file.with_extension(spotkeeper_tests::samples::EXTENSION));
    Recording { demands: recorded.chain([draining_through_eks()]).collect(), samples }
});

fn record(file: &Path, arguments: &[&str]) {
    let mut tests = Command::new(std::env::var_os("CARGO").expect("run this through cargo"));
    // Build scripts watch the variables that cargo gives a test, and would all run again.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        tests.env_remove(name);
    }
    tests.args(["test", "--quiet", "--workspace", "--test"]).args(arguments).env(RECORD_DEMANDS, file);
    let output = tests.current_dir("..").output().expect("cargo runs");
    assert!(output.status.success(), "{arguments:?} fail:\n{}", String::from_utf8_lossy(&output.stderr));
}

/// No test can drain a node through EKS, since the local API server takes no IAM token.
fn draining_through_eks() -> Demand {
    Demand::new("Teardown", "eks:DescribeCluster", &format!("arn:aws:eks:{REGION}:{ACCOUNT}:cluster/main"))
}

fn reading(function: &str, parameter: &str) -> Demand {
    let arn = format!("arn:aws:ssm:{REGION}:{ACCOUNT}:parameter/spotkeeper/{parameter}");
    Demand::new(function, "ssm:GetParameter", &arn)
}

#[track_caller]
fn assert_verdict(expected: &str, demands: &[Demand]) {
    let judged = demands.iter().zip(Roles::deployed().verdicts(demands));
    let wrong = judged.filter(|(_, verdict)| !verdict.ends_with(expected));
    let wrong = wrong.map(|(demand, verdict)| format!("{verdict}: {demand:?}")).join("\n");
    assert!(wrong.is_empty(), "these should be {expected}:\n{wrong}");
}

#[test]
fn every_call_is_allowed_but_one_to_a_zone_that_was_not_opted_in() {
    let (refused, others): (Vec<_>, Vec<_>) =
        RECORDING.demands.iter().cloned().partition(|it| it.resource.ends_with("hostedzone/ZOTHER"));
    assert_verdict("Allowed", &others);
    assert_verdict("Denied", &refused);
}

#[test]
fn no_granted_action_is_unused() {
    let roles = Roles::deployed();
    let grants = FUNCTIONS.iter().flat_map(|function| iproduct!([function], roles.granted_actions(function)));
    let unused = grants
        .filter(|(function, action)| {
            !RECORDING.demands.iter().any(|it| it.function == **function && it.action == *action)
        })
        .filter(|(function, action)| {
            !UNSEEN.iter().any(|(who, what, _)| who.contains(function) && action.starts_with(what))
        })
        .map(|(function, action)| format!("{function} {action}"))
        .join("\n");
    assert!(unused.is_empty(), "granted and never used:\n{unused}");
}

#[test]
fn no_function_can_terminate_retag_or_attach_what_is_a_strangers() {
    let acts = [
        ("ec2:TerminateInstances", "instance"),
        ("ec2:CancelSpotInstanceRequests", "spot-instances-request"),
        ("ec2:ModifyInstanceAttribute", "instance"),
        ("ec2:CreateReplaceRootVolumeTask", "instance"),
        ("ec2:ModifyInstanceMetadataOptions", "instance"),
        ("ec2:AssociateIamInstanceProfile", "instance"),
        ("ec2:CreateTags", "instance"),
        ("ec2:CreateTags", "volume"),
        ("ec2:DeleteTags", "instance"),
        ("ec2:AttachVolume", "instance"),
        ("ec2:AttachVolume", "volume"),
        ("ec2:DetachVolume", "volume"),
        ("ec2:CreateSnapshot", "volume"),
        ("ec2:DeleteVolume", "volume"),
        ("ec2:DeleteSnapshot", "snapshot"),
        ("ec2:DeregisterImage", "image"),
        ("ec2:DeleteNetworkInterface", "network-interface"),
        ("ec2:AssociateAddress", "elastic-ip"),
        ("ssm:SendCommand", "instance"),
    ];
    // Untagged, another install's, and opted in to another install.
    let owners =
        [("Name", "db"), ("spotkeeper:install", "spotkeeper-two/1"), ("spotkeeper:allow", "spotkeeper-two")];
    let attempt = |(function, (action, kind), (key, value)): (&str, (&str, &str), (&str, &str))| {
        Demand::new(function, action, &ec2_arn(kind))
            .given(&format!("aws:ResourceTag/{key}"), value)
            .given(&format!("ssm:resourceTag/{key}"), value)
            .given("ec2:InstanceMarketType", "spot")
    };
    let attempts = iproduct!(FUNCTIONS, acts, owners).map(attempt).collect_vec();
    let claims =
        attempts.iter().filter(|it| it.action == "ec2:CreateTags").cloned().map(claiming).collect_vec();
    assert_verdict("Denied", &[attempts, claims].concat());
}

fn claiming(demand: Demand) -> Demand {
    demand
        .given("aws:RequestTag/spotkeeper:install", "spotkeeper/1")
        .given("aws:TagKeys", "spotkeeper:install")
}

#[test]
fn only_teardown_can_read_the_token_that_drains_nodes() {
    let others = FUNCTIONS.into_iter().filter(|function| *function != "Teardown");
    assert_verdict("Denied", &others.map(|function| reading(function, "prod-token/drain")).collect_vec());
}

#[test]
fn a_snapshot_of_this_account_must_be_ours_or_opted_in() {
    let restores = |key, value, owner| {
        ["ec2:RunInstances", "ec2:CreateVolume"].map(|action| {
            let demand = Demand::new("Request", action, &ec2_arn("snapshot")).given("ec2:Owner", owner);
            claiming(demand.given(&format!("aws:ResourceTag/{key}"), value))
        })
    };
    let refused = [restores("Name", "db", ACCOUNT), restores("spotkeeper:allow", "spotkeeper-two", ACCOUNT)];
    assert_verdict("Denied", &refused.concat());
    let allowed = [
        restores("spotkeeper:allow", "spotkeeper", ACCOUNT),
        restores("spotkeeper:install", "spotkeeper/1", ACCOUNT),
        restores("Name", "public", "amazon"),
    ];
    assert_verdict("Allowed", &allowed.concat());
}

#[test]
fn listed_and_default_keys_are_granted_alone_or_together() {
    for (listed, default) in [("a,b", ""), ("", "c,d"), ("a,b", "c,d")] {
        let roles = Roles::given(&[("KmsKeyArns", listed), ("DefaultKmsKeyArns", default)]);
        let keys = listed.split_terminator(',').chain(default.split_terminator(',')).collect_vec();
        for function in ["Request", "Update"] {
            let grant = roles.grants(function).into_iter().find(|grant| grant["Sid"] == "CustomerKeys");
            assert_eq!(grant.map(|grant| one_or_many(&grant["Resource"])).as_ref(), Some(&keys));
        }
    }
}

#[test]
fn admission_is_told_of_just_the_roles_and_keys_that_launches_are_granted() {
    let lists = [("PassRoleArns", "a,b"), ("KmsKeyArns", "c,d"), ("DefaultKmsKeyArns", "e")];
    for given in lists.into_iter().powerset() {
        let (roles, template) = (Roles::given(&given), spotkeeper_tests::deployed_template(&given));
        for (variable, action) in
            [("SPOTKEEPER_ROLES", "iam:PassRole"), ("SPOTKEEPER_KEYS", "kms:CreateGrant")]
        {
            let grants =
                roles.grants("Request").into_iter().filter(|it| one_or_many(&it["Action"]).contains(&action));
            let told =
                template["Globals"]["Function"]["Environment"]["Variables"][variable].as_str().expect("text");
            assert_eq!(
                told.split(',').filter(|arn| !arn.is_empty()).collect_vec(),
                grants.flat_map(|grant| one_or_many(&grant["Resource"])).collect_vec(),
            );
        }
    }
}

#[test]
fn a_launch_needs_the_ownership_tag_and_a_role_that_was_opted_in() {
    let untagged = Demand::new("Request", "ec2:RunInstances", &ec2_arn("instance"));
    let administrator =
        Demand::new("Request", "iam:PassRole", "arn:aws:iam::123456789012:role/Administrator");
    assert_verdict("Denied", &[untagged, administrator.given("iam:PassedToService", "ec2.amazonaws.com")]);
}

#[test]
fn only_request_update_and_teardown_can_change_ec2() {
    let roles = Roles::deployed();
    for function in ["Provider", "Events", "Console", "Dashboard", "Poll"] {
        let mut ec2 = roles.granted_actions(function).into_iter().filter_map(|it| it.strip_prefix("ec2:"));
        assert_eq!(
            ec2.find(|action| !action.starts_with("Describe") && !action.starts_with("Get")),
            None,
            "{function}"
        );
    }
}

#[test]
fn whoever_may_only_invoke_the_dashboard_can_change_nothing() {
    let roles = Roles::deployed();
    let granted = roles.granted_actions("Dashboard").into_iter().filter(|it| !it.starts_with("logs:"));
    assert_eq!(
        granted.sorted().collect_vec(),
        ["dynamodb:GetItem", "dynamodb:Query", "ec2:DescribeInstances", "ec2:DescribeSpotInstanceRequests"]
    );
}
