//! `spotkeeper scan`, in an account that has no install.

mod auto_scaling;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use auto_scaling::AutoScaling;
use aws_sdk_ec2::types::RequestLaunchTemplateData;
use itertools::Itertools;
use serde_json::{Value, json};
use spotkeeper_simulator::{Service, Simulator, known};
use spotkeeper_stack::Control;

use crate::support::{Account, Stack, eventually, output_of, text};

const AWKWARD: [(&str, &str); 4] = [
    ("Name", "dé\u{9b}2J 🙂 $(id)\n# x"),
    ("on", "no"),
    ("Ref", "12:30"),
    ("note", "{{resolve:ssm:secret}}"),
];

fn ec2(account: &Account, action: &str, parameters: &[(&str, &str)]) -> Result<()> {
    let outcome = account.sandbox()?.inspect(|ec2| ec2.direct(Service::Ec2, action, parameters));
    outcome.map(drop).map_err(|error| anyhow::anyhow!("{action}: {error:?}"))
}

/// Past EC2's rate limit. Gives the ids of all instances of that type.
fn launch(account: &Account, kind: &str, count: u32, subnet: &str) -> Result<Vec<String>> {
    let count = count.to_string();
    let place = [("ImageId", known::IMAGE_X86), ("InstanceType", kind), ("SubnetId", subnet)];
    ec2(account, "RunInstances", &[&place[..], &[("MinCount", &count), ("MaxCount", &count)]].concat())?;
    let of_kind = |ec2: &mut Simulator| {
        ec2.instances().filter(|it| it.instance_type == kind).map(|it| it.id.clone()).collect()
    };
    Ok(account.sandbox()?.inspect(of_kind))
}

async fn tag(account: &Account, id: &str, tags: &[(&str, &str)]) -> Result<()> {
    let tags = tags.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    account.sandbox()?.control(Control::ServiceTags { id: id.into(), tags }).await
}

async fn all_running(account: &Account) -> Result<()> {
    let look = async || {
        Ok(account.instances_where("instance-state-name", "pending").await?.is_empty().then_some(()))
    };
    eventually("the instances to run", look).await
}

async fn launch_template(account: &Account) -> Result<String> {
    let data =
        RequestLaunchTemplateData::builder().image_id(known::IMAGE_X86).instance_type("m5.large".into());
    let call =
        account.ec2.create_launch_template().launch_template_name("web").launch_template_data(data.build());
    call.send().await?.launch_template.and_then(|it| it.launch_template_id).context("a template")
}

fn group(name: &str, rest: &str) -> String {
    format!(
        "<AutoScalingGroupName>{name}</AutoScalingGroupName><MinSize>1</MinSize><MaxSize>10</MaxSize>\
         <DesiredCapacity>2</DesiredCapacity><VPCZoneIdentifier>{}</VPCZoneIdentifier>{rest}",
        known::SUBNETS.join(",")
    )
}

async fn scan(account: &Account, auto_scaling: &str, arguments: &[&str]) -> Result<String> {
    let mut command = account.command(&[&["scan"], arguments].concat())?;
    output_of(command.env("AWS_ENDPOINT_URL_AUTO_SCALING", auto_scaling)).await
}

/// Runs the script, with a stand-in for the AWS CLI that prints its arguments, and makes those calls.
async fn run_tag_commands(account: &Account, script: &Path) -> Result<()> {
    let mut shell = account.program("sh", Path::new("/"))?;
    let printed = output_of(shell.args(["-c", r#"aws() { echo "$@"; }; . "$0""#]).arg(script)).await?;
    for line in printed.lines() {
        let words = line.split(' ').collect_vec();
        let after = |flag| {
            words.iter().skip_while(move |it| **it != flag).skip(1).take_while(|it| !it.starts_with("--"))
        };
        let tags = after("--tags").filter_map(|it| it.strip_prefix("Key=")?.split_once(",Value="));
        for (id, (key, value)) in itertools::iproduct!(after(words[2]), tags) {
            let (service, action, names) = match words[..3] {
                ["ec2", "create-tags", "--resources"] => {
                    (Service::Ec2, "CreateTags", ["ResourceId.1", "Tag.1.Key", "Tag.1.Value"])
                }
                ["elbv2", "add-tags", "--resource-arns"] => (
                    Service::Elbv2,
                    "AddTags",
                    ["ResourceArns.member.1", "Tags.member.1.Key", "Tags.member.1.Value"],
                ),
                _ => panic!("an unknown command: {line}"),
            };
            let parameters = names.into_iter().zip([*id, key, value]).collect_vec();
            assert!(
                account.sandbox()?.inspect(|ec2| ec2.direct(service, action, &parameters)).is_ok(),
                "{line}"
            );
        }
    }
    Ok(())
}

fn two_groups(template: &str, target_group: &str) -> AutoScaling {
    let mixed = format!(
        "<MixedInstancesPolicy><LaunchTemplate><LaunchTemplateSpecification><LaunchTemplateId>{template}</LaunchTemplateId>\
         <LaunchTemplateName>web</LaunchTemplateName><Version>$Latest</Version></LaunchTemplateSpecification>\
         <Overrides><member><InstanceType>m5.large</InstanceType></member></Overrides></LaunchTemplate>\
         <InstancesDistribution><OnDemandBaseCapacity>1</OnDemandBaseCapacity></InstancesDistribution></MixedInstancesPolicy>\
         <TargetGroupARNs><member>{target_group}</member></TargetGroupARNs><HealthCheckType>ELB</HealthCheckType>\
         <Tags><member><Key>tier</Key><Value>web</Value><PropagateAtLaunch>true</PropagateAtLaunch></member></Tags>"
    );
    let of_web = |rest: &str| format!("<AutoScalingGroupName>web</AutoScalingGroupName>{rest}");
    let tracking = "<TargetTrackingConfiguration><TargetValue>60.0</TargetValue><PredefinedMetricSpecification>\
        <PredefinedMetricType>ASGAverageCPUUtilization</PredefinedMetricType></PredefinedMetricSpecification>\
        </TargetTrackingConfiguration>";
    let configuration = format!(
        "<LaunchConfigurationName>old</LaunchConfigurationName><ImageId>{}</ImageId><InstanceType>c5.large</InstanceType>\
         <KeyName></KeyName><UserData>IyEvYmluL3NoCg==</UserData><BlockDeviceMappings><member><DeviceName>/dev/xvda</DeviceName>\
         <Ebs><VolumeSize>30</VolumeSize></Ebs></member></BlockDeviceMappings>",
        known::IMAGE_X86
    );
    AutoScaling {
        groups: vec![
            group("web", &mixed),
            group("old jobs", "<LaunchConfigurationName>old</LaunchConfigurationName>"),
        ],
        policies: vec![
            of_web(tracking),
            of_web("<PolicyName>steps</PolicyName><PolicyType>StepScaling</PolicyType>"),
        ],
        actions: vec![of_web(
            "<Recurrence>0 8 1 1 *</Recurrence><TimeZone>Europe/Berlin</TimeZone><MinSize>2</MinSize>",
        )],
        configurations: vec![configuration],
        ..AutoScaling::default()
    }
}

#[tokio::test]
async fn what_a_scan_writes_validates_deploys_and_restarts_nothing() -> Result<()> {
    let account = Account::empty().await?;
    assert!(account.run(&["scan"]).await?.starts_with("Nothing runs in us-east-1"));
    let sandbox = account.sandbox()?;
    let [own_group, web_group] =
        ["server", "web"].map(|name| sandbox.inspect(|ec2| ec2.add_target_group(name, &[])));
    let server = launch(&account, "m6i.large", 1, known::SUBNET_A)?.remove(0);
    let scratch = launch(&account, "m5d.large", 1, known::SUBNET_B)?.remove(0);
    let reserved = launch(&account, "t3.large", 1, known::SUBNET_B)?.remove(0);
    for member in launch(&account, "m5.large", 3, known::SUBNET_C)? {
        tag(&account, &member, &[("aws:autoscaling:groupName", "web")]).await?;
    }
    all_running(&account).await?;
    tag(&account, &server, &AWKWARD).await?;
    let (address, volume) = sandbox.inspect(|ec2| {
        ec2.add_reserved_instances("t3.large", 1, None, spotkeeper_tests::days(365));
        let target = [("TargetGroupArn", own_group.as_str()), ("Targets.member.1.Id", &server)];
        assert!(ec2.direct(Service::Elbv2, "RegisterTargets", &target).is_ok());
        (ec2.add_address(&[]), ec2.add_volume(known::ZONES[0], 20, &[]))
    });
    ec2(&account, "AssociateAddress", &[("AllocationId", &address), ("InstanceId", &server)])?;
    ec2(
        &account,
        "AttachVolume",
        &[("VolumeId", &volume?), ("InstanceId", &server), ("Device", "/dev/sdf")],
    )?;
    let groups = Arc::new(two_groups(&launch_template(&account).await?, &web_group)).serve().await?;

    let folder = tempfile::tempdir()?;
    let write = ["--write", &folder.path().to_string_lossy(), "--json"].map(String::from);
    let write = write.each_ref().map(String::as_str);
    let before = sandbox.inspect(|ec2| ec2.calls().len());
    let report: Value = serde_json::from_str(&scan(&account, &groups, &write).await?)?;
    let table = scan(&account, &groups, &[]).await?;
    assert!(table.contains("instance-store") && table.contains("\\u009b2J"), "{table}");
    assert!(
        sandbox.inspect(|ec2| ec2.calls()[before..].iter().all(|call| call.action.starts_with("Describe")))
    );

    let findings = report["Findings"].as_array().context("findings")?;
    let of = |id: &str| findings.iter().find(|finding| finding["Id"] == id).cloned().unwrap_or_default();
    let dollars = |id: &str, field: &str| of(id)[field].as_f64().unwrap_or(f64::NAN);
    let kinds =
        |id: &str| of(id)["Obstacles"].as_array().into_iter().flatten().map(|it| text(&it["Kind"])).join(" ");
    let difference = |id| dollars(id, "MonthlyCost") - dollars(id, "MonthlySpotCost");
    assert_eq!(
        (findings.len(), dollars(&server, "MonthlyCost"), dollars(&reserved, "MonthlySaving")),
        (5, 70.08, 0.0)
    );
    assert!(
        (dollars(&server, "MonthlySaving") - difference(&server)).abs() < 0.02 && difference(&server) > 20.0
    );
    assert!(
        (dollars("web", "MonthlySaving") - difference("web") * 2.0 / 3.0).abs() < 0.02,
        "one stays On-Demand"
    );
    assert_eq!(
        [&server, &scratch, &reserved, "web"].map(kinds),
        ["setting", "instance-store network", "reservation network", "setting"]
    );

    account.run(&["deploy"]).await?;
    let deploy = async |id: &str| {
        let path = folder.path().join(text(&of(id)["Stack"]));
        let (template, script) = (path.with_extension("yaml"), path.with_extension("sh"));
        assert_eq!(fs::metadata(&template)?.permissions().mode() & 0o777, 0o600);
        account.run(&["validate", &template.to_string_lossy()]).await?;
        if script.exists() {
            run_tag_commands(&account, &script).await?;
        }
        let mut stack =
            Stack::begin_named(&account, text(&of(id)["Stack"]), &fs::read_to_string(template)?, &[]).await?;
        stack.rest("CREATE_COMPLETE").await?;
        account.json(&["status", &stack.output("Id"), "--wait"]).await
    };
    let ids = [&server, &scratch, &reserved, "web", "old jobs"];
    let deployed = futures::future::try_join_all(ids.map(deploy)).await?;
    for (id, node) in ids.into_iter().zip(&deployed[..3]) {
        assert_eq!(node["Attributes"]["InstanceId"], id);
    }
    let restarts = ["StopInstances", "RebootInstances", "TerminateInstances"];
    assert!(sandbox.inspect(|ec2| ec2.calls().iter().all(|call| !restarts.contains(&call.action.as_str()))));
    let [node, web, jobs] = [0, 3, 4].map(|index| &deployed[index]["Desired"]);
    assert_eq!(node["Tags"], json!({"Name": AWKWARD[0].1, "on": "no", "Ref": "12:30"}));
    assert_eq!(
        (&node["ElasticIpAllocationId"], &node["TargetGroupArns"]),
        (&json!(address), &json!([own_group]))
    );
    assert_eq!(node["InstanceTypes"].as_array().map(Vec::len), Some(8));
    assert_eq!(deployed[2]["Desired"]["CreditSpecification"]["CPUCredits"], "unlimited");
    assert_eq!(web["Scaling"]["Targets"], json!([{"Metric": "cpu", "Value": 60.0}]));
    assert_eq!(
        web["Schedules"],
        json!([{"Cron": "0 8 1 1 *", "TimeZone": "Europe/Berlin", "Capacity": {"Minimum": 2}}])
    );
    assert_eq!((&web["Strategy"]["OnDemandCount"], &web["Tags"]), (&json!(1), &json!({"tier": "web"})));
    assert_eq!(
        (&jobs["RootVolume"]["VolumeSize"], &jobs["InstanceTypes"][0]),
        (&json!(30), &json!("c5.large"))
    );

    let edited = folder.path().join(text(&of("web")["Stack"])).with_extension("yaml");
    fs::write(&edited, "mine")?;
    let refusal = scan(&account, &groups, &write).await.err().context("a refusal")?;
    assert!(
        refusal.to_string().contains("exists and differs") && fs::read_to_string(edited)? == "mine",
        "{refusal}"
    );
    Ok(())
}

#[tokio::test]
async fn five_thousand_instances_take_under_a_hundred_calls() -> Result<()> {
    let account = Account::empty().await?;
    let mut ids = Vec::new();
    for (subnet, kind) in
        known::SUBNETS.into_iter().cycle().zip(["m5.large", "c5.large", "r5.large", "m6i.large", "t3.small"])
    {
        ids.extend(launch(&account, kind, 1000, subnet)?);
    }
    for (index, id) in ids.iter().step_by(2).enumerate() {
        tag(&account, id, &[("aws:autoscaling:groupName", &format!("group-{}", index / 10))]).await?;
    }
    all_running(&account).await?;
    let template = launch_template(&account).await?;
    let template = format!(
        "<LaunchTemplate><LaunchTemplateId>{template}</LaunchTemplateId><Version>1</Version></LaunchTemplate>"
    );
    let groups = (0..250).map(|number| group(&format!("group-{number}"), &template)).collect();
    let auto_scaling = Arc::new(AutoScaling { groups, ..AutoScaling::default() });
    let address = auto_scaling.clone().serve().await?;

    let (folder, before) = (tempfile::tempdir()?, account.sandbox()?.inspect(|ec2| ec2.calls().len()));
    let report = scan(&account, &address, &["--json", "--write", &folder.path().to_string_lossy()]).await?;
    let report: Value = serde_json::from_str(&report)?;
    assert_eq!(report["Findings"].as_array().map(Vec::len), Some(2750));
    assert_eq!(
        ["Instances", "Unpriced", "Blocked"].map(|name| report["Total"][name].as_u64()),
        [5000, 0, 0].map(Some)
    );
    let to_ec2 = account
        .sandbox()?
        .inspect(|ec2| ec2.calls()[before..].iter().filter(|it| !it.action.contains("Price")).count());
    // IAM and Savings Plans get one call each.
    let calls = to_ec2 + auto_scaling.calls.load(Ordering::Relaxed) + 2;
    println!("{calls} calls");
    assert!(calls < 100, "{calls} calls");
    Ok(())
}
