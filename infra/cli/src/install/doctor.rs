//! `doctor`: reads the account, and says what would stop a recovery.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use aws_sdk_cloudformation::types::Stack;
use aws_sdk_ec2::types::InstanceType;
use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use serde_json::{Value, json};
use spotkeeper_aws::Observer;
use spotkeeper_core::cloud::{ArnPatterns, Quota};
use spotkeeper_core::control::doctor::{self, Check, Finding, Verdict};
use spotkeeper_core::ids::Kind;
use spotkeeper_core::spec::Spec;

use super::settings::GRANTS;
use super::{control_plane, default_key, setting, spot_role};
use crate::account::{Installation, SdkResult};
use crate::console::Console;
use crate::stacks::{self, StackDriver};
use crate::terminal::{self, Progress};

/// DescribeInstanceTypes takes no more.
const TYPES_AT_ONCE: usize = 100;

pub async fn run(installation: &Installation, json: bool) -> Result<()> {
    let Installation { name, region, config } = installation;
    let stack = control_plane(installation, &StackDriver::new(config, name)).await?.with_context(|| {
        format!("{name} is not deployed in {region}: check --name and --region, or run `spotkeeper deploy`")
    })?;
    let findings = examine(installation, &stack).await;
    if json {
        terminal::print_json(&json!({"Findings": findings}))?;
    } else {
        terminal::print(report(&findings))?;
    }
    let stopping = findings.iter().filter(|it| it.verdict == Verdict::StopsRecovery);
    let stopping = stopping.map(|it| it.check).unique().join(", ");
    ensure!(stopping.is_empty(), "these checks found something that would stop a recovery: {stopping}");
    Ok(())
}

pub(super) async fn examine(installation: &Installation, stack: &Stack) -> Vec<Finding> {
    let _progress = Progress::quiet("Checking the account");
    let (quotas, role, key, access, lambda, sweep, alarms) = tokio::join!(
        quotas(installation),
        spot_role::exists(installation),
        default_key::read(installation),
        access(installation, stack),
        concurrency(installation),
        sweep(installation, stack),
        subscribers(installation, stack),
    );
    let granted = [default_key::PARAMETER, "KmsKeyArns"].map(|name| setting(Some(stack), name));
    let granted = ArnPatterns::new(&granted.join(","));
    let single = [
        (Check::SpotRole, role.map(doctor::judge_spot_role)),
        (Check::EbsKey, key.map(|key| doctor::judge_default_key(key.as_deref(), &granted))),
        (Check::Access, access),
        (Check::Lambda, lambda),
        (Check::Sweep, sweep),
        (Check::Alarms, alarms),
    ];
    let quotas = quotas.unwrap_or_else(|error| vec![unknown(Check::Quota, &error)]);
    let single = single.map(|(check, found)| found.unwrap_or_else(|error| unknown(check, &error)));
    quotas.into_iter().chain(single).collect()
}

fn unknown(check: Check, error: &anyhow::Error) -> Finding {
    Finding::unknown(check, format!("{error:#}"))
}

/// Cures stand below the table, where they are not wrapped and can be copied.
pub(super) fn report(findings: &[Finding]) -> String {
    let rows = findings.iter().map(|it| [it.check.to_string(), it.verdict.to_string(), it.finding.clone()]);
    let cures = findings.iter().filter_map(|it| {
        Some(format!("\n\nTo cure {}:\n  {}", it.check, terminal::one_line(it.cure.as_ref()?)))
    });
    terminal::table(&["CHECK", "VERDICT", "FINDING"], rows) + &cures.collect::<String>()
}

async fn quotas(installation: &Installation) -> Result<Vec<Finding>> {
    let described = Console::new(installation).describe_all().await?;
    let resources: Vec<_> = described.iter().map(declared).try_collect()?;
    let needs = doctor::needs(&resources, &vcpus(installation, &resources).await?);
    let mut findings = Vec::new();
    for (quota, need) in needs {
        findings.push(match limit(installation, quota).await {
            Ok(limit) => doctor::judge_quota(quota, need, limit),
            Err(error) => unknown(Check::Quota, &error),
        });
    }
    Ok(findings)
}

/// A resource's spec, as if it listed its types and their weights, and how many units it should have.
fn declared(described: &Value) -> Result<(Spec, u32)> {
    let (id, mut properties) = (&described["Id"], described["Desired"].clone());
    let kind = described["Kind"].as_str().and_then(Kind::parse);
    let kind = kind.with_context(|| format!("{id} is of a kind that this command does not know"))?;
    // The console gives only a digest of it.
    properties.as_object_mut().map(|properties| properties.remove("UserData"));
    let spec = spotkeeper_core::input::parse(kind, &properties, properties.get("ImportFrom").is_some())
        .with_context(|| format!("could not read the properties of {id}"))?;
    let mut spec = match serde_json::from_value::<Vec<_>>(described["InstanceTypes"].clone()) {
        Ok(chosen) => spec.with_types(&chosen),
        Err(_) => spec,
    };
    if let Spec::SpotGroup(group) = &mut spec {
        group.capacity.weights = serde_json::from_value(described["Weights"].clone()).unwrap_or_default();
    }
    let count = match kind {
        Kind::SpotGroup => {
            described["Attributes"]["Target"].as_str().and_then(|it| it.parse().ok()).unwrap_or(0)
        }
        Kind::VolumeAttachment => 0,
        Kind::SpotRequest | Kind::StatefulNode => u32::from(described["State"] != "closed"),
    };
    Ok((spec, count))
}

async fn vcpus(installation: &Installation, resources: &[(Spec, u32)]) -> Result<BTreeMap<String, u32>> {
    let ec2 = aws_sdk_ec2::Client::new(&installation.config);
    let names = resources.iter().flat_map(|(spec, _)| spec.instance_types()).map(|name| name.as_str());
    let names = names.unique().map(InstanceType::from).collect_vec();
    let mut vcpus = BTreeMap::new();
    for names in names.chunks(TYPES_AT_ONCE) {
        let pages = ec2.describe_instance_types().set_instance_types(Some(names.to_vec())).into_paginator();
        let found = pages.items().send().try_collect().await.could_not("read the instance types")?;
        vcpus.extend(found.into_iter().filter_map(|it| {
            Some((it.instance_type?.to_string(), it.v_cpu_info?.default_v_cpus?.try_into().ok()?))
        }));
    }
    Ok(vcpus)
}

async fn limit(installation: &Installation, quota: Quota) -> Result<u32> {
    let request = aws_sdk_servicequotas::Client::new(&installation.config).get_service_quota();
    let reply = request.service_code("ec2").quota_code(quota.code).send().await;
    let value = reply.could_not(&format!("read the quota {quota}"))?.quota.and_then(|quota| quota.value);
    Ok(value.with_context(|| format!("the quota {quota} has no value"))? as u32)
}

async fn access(Installation { name, config, .. }: &Installation, stack: &Stack) -> Result<Finding> {
    let observer = Observer::new(config);
    let in_use = observer.access_in_use(name).await.context("could not read the instances and volumes")?;
    let (needed, mut errors) = observer.access_needed(&in_use).await;
    let finding = doctor::judge_access(name, GRANTS.map(|list| setting(Some(stack), list)), &needed);
    match errors.pop().filter(|_| finding.verdict == Verdict::Ok) {
        Some(error) => Err(error).context("could not read every role and key"),
        None => Ok(finding),
    }
}

async fn concurrency(installation: &Installation) -> Result<Finding> {
    let reply = aws_sdk_lambda::Client::new(&installation.config).get_account_settings().send().await;
    let limit = reply.could_not("read Lambda's limits")?.account_limit;
    let unreserved =
        limit.and_then(|it| it.unreserved_concurrent_executions).context("Lambda gave no limit")?;
    Ok(doctor::judge_concurrency(unreserved.try_into()?))
}

async fn sweep(Installation { name, config, .. }: &Installation, stack: &Stack) -> Result<Finding> {
    let (now, log_group) = (Utc::now(), format!("/aws/lambda/{name}-events"));
    let request = aws_sdk_cloudwatchlogs::Client::new(config).filter_log_events().log_group_name(&log_group);
    let request = request
        .filter_pattern(doctor::SWEEP_ENDED)
        .start_time((now - TimeDelta::hours(1)).timestamp_millis());
    let pages =
        request.into_paginator().send().try_collect().await.could_not(&format!("read {log_group}"))?;
    let last = pages.iter().flat_map(|page| page.events()).filter_map(|event| event.timestamp).max();
    let deployed = stack
        .last_updated_time()
        .or(stack.creation_time())
        .and_then(|time| DateTime::from_timestamp(time.secs(), 0));
    Ok(doctor::judge_sweep(
        name,
        last.and_then(DateTime::from_timestamp_millis),
        deployed.unwrap_or_default(),
        now,
    ))
}

async fn subscribers(installation: &Installation, stack: &Stack) -> Result<Finding> {
    let sns = aws_sdk_sns::Client::new(&installation.config);
    let topics =
        [stacks::outputs(stack).remove("AlarmTopic"), Some(setting(Some(stack), "AlarmTopicArn").into())];
    let mut arns = Vec::new();
    for topic in topics.into_iter().flatten().filter(|topic| !topic.is_empty()) {
        let pages = sns.list_subscriptions_by_topic().topic_arn(&topic).into_paginator();
        let found = pages
            .items()
            .send()
            .try_collect()
            .await
            .could_not(&format!("list the subscribers of {topic}"))?;
        arns.extend(found.into_iter().filter_map(|it| it.subscription_arn));
    }
    let confirmed = arns.iter().filter(|arn| arn.starts_with("arn:")).count();
    Ok(doctor::judge_subscribers(confirmed, arns.iter().any(|arn| arn == "PendingConfirmation")))
}
