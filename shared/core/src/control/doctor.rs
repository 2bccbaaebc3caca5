//! Judges whether an account could recover the resources that are declared in it.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;

use crate::Time;
use crate::cloud::{AccessNeeded, ArnPatterns, Granted, Quota};
use crate::spec::{Lifecycle, Spec};

/// Enough for the steps of 50 resources at once, and their events.
const LEAST_CONCURRENCY: u32 = 100;

/// The alarm for a silent sweep waits as long.
const SWEEP_WITHIN: TimeDelta = TimeDelta::minutes(10);
/// What each sweep logs as it ends.
pub const SWEEP_ENDED: &str = "swept";
pub const SPOT_ROLE: &str = "AWSServiceRoleForEC2Spot";
pub const CREATE_SPOT_ROLE: &str = "aws iam create-service-linked-role --aws-service-name spot.amazonaws.com";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    Quota,
    SpotRole,
    EbsKey,
    Access,
    Lambda,
    Sweep,
    Alarms,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Ok,
    /// It could not be read.
    Unknown,
    Warning,
    StopsRecovery,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Finding {
    pub check: Check,
    pub verdict: Verdict,
    pub finding: String,
    pub cure: Option<String>,
}

impl Finding {
    pub fn unknown(check: Check, why: String) -> Self {
        Self { check, verdict: Verdict::Unknown, finding: why, cure: None }
    }

    fn ok(check: Check, finding: impl Into<String>) -> Self {
        Self { check, verdict: Verdict::Ok, finding: finding.into(), cure: None }
    }

    fn new(check: Check, verdict: Verdict, finding: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { check, verdict, finding: finding.into(), cure: Some(cure.into()) }
    }
}

/// The vCPUs that resources need of one quota.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Need {
    /// To run as declared.
    pub running: u32,
    /// The largest instance, whose successor is launched before it ends.
    pub successor: u32,
    /// If every resource that may fall back did.
    pub fallback: u32,
}

/// What these resources need of each quota. Each comes with its number of units, and counts as the type that takes
/// the most vCPUs. A group that counts other than instances comes with its `Weights`.
pub fn needs(resources: &[(Spec, u32)], vcpus: &BTreeMap<String, u32>) -> BTreeMap<Quota, Need> {
    let mut needs = BTreeMap::<_, Need>::new();
    for (spec, count) in resources {
        let on_demand = match spec {
            Spec::StatefulNode(node) if node.strategy.lifecycle == Lifecycle::OnDemand => *count,
            Spec::SpotGroup(group) => group.strategy.on_demand_share(*count),
            _ => 0,
        };
        let spot = count - on_demand;
        let falls_back = spec.strategy().is_some_and(|strategy| strategy.fallback_to_on_demand);
        let most = spec.group().and_then(|group| group.strategy.max_on_demand).unwrap_or(spot);
        let fallback = if falls_back { spot.min(most) } else { 0 };
        for (lifecycle, running, fallback) in
            [(Lifecycle::Spot, spot, 0), (Lifecycle::OnDemand, on_demand, fallback)]
        {
            let mut largest = BTreeMap::<_, Need>::new();
            for name in spec.instance_types().into_iter().filter(|_| running + fallback > 0) {
                let Some((quota, &size)) = Quota::of(name.as_str(), lifecycle).zip(vcpus.get(name.as_str()))
                else {
                    continue;
                };
                let weight = spec
                    .group()
                    .and_then(|group| group.capacity.weights.get(name.as_str()))
                    .map_or(1, |it| *it);
                let most = largest.entry(quota).or_default();
                most.running = most.running.max(running.div_ceil(weight) * size);
                most.fallback = most.fallback.max(fallback.div_ceil(weight) * size);
                most.successor = most.successor.max(if running > 0 { size } else { 0 });
            }
            for (quota, most) in largest {
                let need = needs.entry(quota).or_default();
                need.running += most.running;
                need.fallback += most.fallback;
                need.successor = need.successor.max(most.successor);
            }
        }
    }
    needs
}

pub fn judge_quota(quota: Quota, need: Need, limit: u32) -> Finding {
    let Need { running, successor, fallback } = need;
    let wanted = running + successor + fallback;
    let (verdict, shortfall) = match limit {
        _ if limit >= wanted => {
            return Finding::ok(Check::Quota, format!("{quota} is {limit} vCPUs, and {wanted} are enough."));
        }
        _ if limit < running => (Verdict::StopsRecovery, format!("what is declared needs up to {running}")),
        _ if limit < running + successor => {
            (Verdict::Warning, "a successor cannot start until its old instance has ended".into())
        }
        _ => (Verdict::Warning, "not every resource could fall back to On-Demand".into()),
    };
    let cure = format!(
        "aws service-quotas request-service-quota-increase --service-code ec2 --quota-code {} --desired-value {wanted}",
        quota.code
    );
    Finding::new(Check::Quota, verdict, format!("{quota} is {limit} vCPUs: {shortfall}."), cure)
}

pub fn judge_concurrency(unreserved: u32) -> Finding {
    let finding =
        format!("Lambda can run {unreserved} functions at once, beside those that have a reservation.");
    let cure = "aws service-quotas request-service-quota-increase --service-code lambda --quota-code L-B99A9384 --desired-value 1000";
    match unreserved {
        0 => Finding::new(Check::Lambda, Verdict::StopsRecovery, finding, cure),
        1..LEAST_CONCURRENCY => Finding::new(
            Check::Lambda,
            Verdict::Warning,
            format!("{finding} Many interruptions at once will queue."),
            cure,
        ),
        _ => Finding::ok(Check::Lambda, finding),
    }
}

pub fn judge_spot_role(exists: bool) -> Finding {
    if exists {
        return Finding::ok(Check::SpotRole, format!("{SPOT_ROLE} exists."));
    }
    let finding = format!("EC2 refuses Spot launches without {SPOT_ROLE}.");
    Finding::new(Check::SpotRole, Verdict::StopsRecovery, finding, CREATE_SPOT_ROLE)
}

/// AWS's own key lets in every role of the account.
pub fn is_aws_managed(key: &str) -> bool {
    key.ends_with("alias/aws/ebs")
}

pub fn judge_default_key(key: Option<&str>, granted: &ArnPatterns) -> Finding {
    let Some(key) = key.filter(|key| !is_aws_managed(key)) else {
        return Finding::ok(Check::EbsKey, "The default key for EBS is AWS's own.");
    };
    let finding = format!("The default key for EBS is {key}");
    if granted.includes(key) {
        Finding::ok(Check::EbsKey, format!("{finding}, and the functions may use it."))
    } else if key.contains(":key/") {
        let finding = format!("{finding}, and the functions may not use it.");
        Finding::new(Check::EbsKey, Verdict::StopsRecovery, finding, "spotkeeper deploy")
    } else {
        let finding = format!("{finding}. The functions need the ARN of the key that has this alias.");
        Finding::new(Check::EbsKey, Verdict::Warning, finding, "spotkeeper deploy --kms-key ARN")
    }
}

/// `roles` and `keys` are the lists that the install was deployed with, and `default_keys` those that `deploy` found.
pub fn judge_access(install: &str, [roles, keys, default_keys]: [&str; 3], needed: &AccessNeeded) -> Finding {
    let granted = Granted {
        roles: ArnPatterns::new(&format!("arn:*:iam::*:role/{install}/*,{roles}")),
        keys: ArnPatterns::new(&format!("{keys},{default_keys}")),
    };
    let (more_roles, more_keys) = granted.lacks(needed);
    let lacking = more_roles.iter().chain(&more_keys).join(", ");
    if lacking.is_empty() {
        return Finding::ok(
            Check::Access,
            "The functions may use the role of each instance and the key of each volume.",
        );
    }
    // Each flag replaces its list.
    let flags = [("--pass-role", roles, more_roles), ("--kms-key", keys, more_keys)];
    let flags = flags.into_iter().filter(|(_, _, more)| !more.is_empty()).map(|(flag, listed, more)| {
        let list = listed.split_terminator(',').chain(more.into_iter().map(String::as_str)).join(",");
        format!("{flag} {}", shlex::try_quote(&list).unwrap_or_default())
    });
    let finding = format!("Instances or volumes have {lacking}, which the functions may not use.");
    let cure = format!("spotkeeper deploy --name {install} {}", flags.format(" "));
    Finding::new(Check::Access, Verdict::StopsRecovery, finding, cure)
}

/// `last` is the end of the last sweep, if that was within the hour.
pub fn judge_sweep(install: &str, last: Option<Time>, deployed: Time, now: Time) -> Finding {
    let finding = match last {
        Some(last) => format!("The last sweep ended {} s ago.", (now - last).num_seconds().max(0)),
        None if now - deployed < SWEEP_WITHIN => {
            return Finding::unknown(
                Check::Sweep,
                "It was deployed just now, and no sweep has ended yet.".into(),
            );
        }
        None => "No sweep has ended in the last hour.".into(),
    };
    if last.is_some_and(|last| now - last < SWEEP_WITHIN) {
        return Finding::ok(Check::Sweep, finding);
    }
    let cure = format!(
        "Enable the schedule of {install}-events, or find the error in the log /aws/lambda/{install}-events."
    );
    Finding::new(Check::Sweep, Verdict::StopsRecovery, finding, cure)
}

pub fn judge_subscribers(confirmed: usize, any_pending: bool) -> Finding {
    let (finding, cure) = match confirmed {
        0 if any_pending => (
            "The alarms' only subscription is not confirmed.",
            "Open the link in the mail from AWS Notifications.",
        ),
        0 => ("Nobody is subscribed to the alarms.", "spotkeeper deploy --alarm-email ADDRESS"),
        _ => {
            return Finding::ok(
                Check::Alarms,
                format!("Confirmed subscriptions to the alarms: {confirmed}."),
            );
        }
    };
    Finding::new(Check::Alarms, Verdict::Warning, finding, cure)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ids::Kind;

    #[test]
    fn a_quota_must_hold_what_is_declared_and_should_hold_a_successor_and_a_fallback() {
        let group = json!({
            "ImageId": "ami-00000000", "InstanceTypes": ["m5.large", "m5.xlarge"], "SubnetIds": ["subnet-00000000"],
            "Capacity": {"Minimum": 4, "Maximum": 4}, "Strategy": {"OnDemandCount": 1},
        });
        let spec = crate::input::parse(Kind::SpotGroup, &group, false).unwrap();
        let needs = needs(&[(spec, 4)], &[("m5.large".into(), 2), ("m5.xlarge".into(), 4)].into());
        let verdicts = |lifecycle, limits: [u32; 3]| {
            let quota = Quota::of("m5.large", lifecycle).unwrap();
            limits.map(|limit| judge_quota(quota, needs[&quota], limit).verdict)
        };
        let expected = [Verdict::StopsRecovery, Verdict::Warning, Verdict::Ok];
        assert_eq!(verdicts(Lifecycle::Spot, [11, 15, 16]), expected);
        assert_eq!(verdicts(Lifecycle::OnDemand, [3, 19, 20]), expected);
    }

    #[test]
    fn a_silent_sweep_stops_recovery_unless_the_deployment_is_new() {
        let at = |minute| Time::default() + TimeDelta::minutes(minute);
        let verdict = |last: Option<i64>, now| judge_sweep("prod", last.map(at), at(0), at(now)).verdict;
        assert_eq!(
            [verdict(None, 1), verdict(None, 90), verdict(Some(60), 90), verdict(Some(89), 90)],
            [Verdict::Unknown, Verdict::StopsRecovery, Verdict::StopsRecovery, Verdict::Ok]
        );
    }

    #[test]
    fn the_cure_for_a_role_in_use_keeps_the_roles_that_are_listed() {
        let role = |name: &str| format!("arn:aws:iam::1:role/{name}");
        let needed = AccessNeeded {
            roles: ["keeper/db", "web-1", "cache"].map(role).into(),
            customer_keys: ["default".into()].into(),
        };
        let found = judge_access("keeper", [&role("web-*"), "", "default"], &needed);
        let cure =
            format!("spotkeeper deploy --name keeper --pass-role '{},{}'", role("web-*"), role("cache"));
        assert_eq!((found.verdict, found.cure), (Verdict::StopsRecovery, Some(cure)));
        assert_eq!(judge_access("keeper", [&role("*"), "default", ""], &needed).verdict, Verdict::Ok);
    }

    #[test]
    fn a_customer_key_stops_recovery_until_it_is_granted() {
        const KEY: &str = "arn:aws:kms:us-east-1:111122223333:key/1234";
        let verdict = |key, granted| judge_default_key(Some(key), &ArnPatterns::new(granted)).verdict;
        assert_eq!(
            [verdict("alias/aws/ebs", ""), verdict(KEY, ""), verdict(KEY, KEY), verdict("alias/mine", "")],
            [Verdict::Ok, Verdict::StopsRecovery, Verdict::Ok, Verdict::Warning]
        );
    }
}
