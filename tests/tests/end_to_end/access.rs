//! The roles and keys that `deploy` grants are the ones that admission accepts.

use anyhow::{Context, Result};
use aws_sdk_ec2::types::{
    BlockDeviceMapping, EbsBlockDevice, IamInstanceProfileSpecification, Tag, TagSpecification,
};
use itertools::Itertools;
use serde_json::json;
use spotkeeper_simulator::known;

use crate::support::{Account, Stack, eventually, text};

/// The ARNs of a role, its profile and a key.
async fn role_and_key(account: &Account) -> Result<[String; 3]> {
    let principal = json!({"Service": "ec2.amazonaws.com"});
    let trust =
        json!({"Statement": [{"Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole"}]});
    let template = json!({
        "Resources": {
            "Role": {"Type": "AWS::IAM::Role", "Properties": {"AssumeRolePolicyDocument": trust}},
            "Profile": {"Type": "AWS::IAM::InstanceProfile", "Properties": {"Roles": [{"Ref": "Role"}]}},
            "Key": {"Type": "AWS::KMS::Key", "Properties": {}},
        },
        "Outputs": {
            "Role": {"Value": {"Fn::GetAtt": ["Role", "Arn"]}},
            "Profile": {"Value": {"Fn::GetAtt": ["Profile", "Arn"]}},
            "Key": {"Value": {"Fn::GetAtt": ["Key", "Arn"]}},
        },
    });
    let stack = Stack::create(account, "existing", &template).await?;
    Ok(["Role", "Profile", "Key"].map(|name| stack.output(name)))
}

/// Opted in. Its root has the key, and its data volume has AWS's own.
async fn server(account: &Account, profile: &str, key: &str) -> Result<String> {
    let encrypted = EbsBlockDevice::builder().volume_size(8).encrypted(true);
    let mappings = [("/dev/xvda", encrypted.clone().kms_key_id(key)), ("/dev/sdf", encrypted)]
        .map(|(device, ebs)| BlockDeviceMapping::builder().device_name(device).ebs(ebs.build()).build());
    let tags = [("spotkeeper:allow", account.installation.as_str()), ("spotkeeper:adopt", "console")]
        .map(|(key, value)| Tag::builder().key(key).value(value).build());
    let tagged = ["instance", "volume"].map(|kind| {
        TagSpecification::builder().resource_type(kind.into()).set_tags(Some(tags.to_vec())).build()
    });
    let launch = (account.ec2.run_instances().min_count(1).max_count(1))
        .image_id(known::IMAGE_X86)
        .instance_type("t3.small".into())
        .subnet_id(known::SUBNET_A)
        .iam_instance_profile(IamInstanceProfileSpecification::builder().arn(profile).build())
        .set_block_device_mappings(Some(mappings.into()))
        .set_tag_specifications(Some(tagged.into()));
    launch.send().await?;
    let running = async || Ok(account.instances_where("instance-state-name", "running").await?.pop());
    eventually("the instance to run", running).await?.instance_id.context("an id")
}

#[tokio::test]
async fn an_import_is_refused_until_deploy_grants_its_role_and_its_key() -> Result<()> {
    let account = Account::empty().await?;
    account.run(&["deploy"]).await?;
    let [role, profile, key] = role_and_key(&account).await?;
    let instance = server(&account, &profile, &key).await?;
    let node = json!({"ImportFrom": instance, "InstanceTypes": ["t3.small"], "SubnetIds": [known::SUBNET_A]});

    let refusal = format!("{:#}", account.apply("node", "web", &node).await.expect_err("it is refused"));
    assert!(refusal.contains(&role) && refusal.contains(&key), "{refusal}");
    assert!(!refusal.contains(known::AWS_EBS_KEY), "{refusal}");

    account.run(&["deploy", "--pass-role", &role, "--kms-key", &key]).await?;
    assert_eq!(account.apply("node", "web", &node).await?["Attributes"]["InstanceId"], instance);

    // The node's first move would be denied if the lists lost them again.
    let deployed = account.json(&["deploy", "--pass-role", "", "--kms-key", ""]).await?;
    let findings = deployed["Findings"].as_array().context("findings")?;
    let access = findings.iter().find(|it| it["Check"] == "access").context("the check")?;
    assert_eq!(access["Verdict"], "stops-recovery", "{access}");
    assert!(text(&access["Cure"]).ends_with(&format!("--pass-role {role} --kms-key {key}")), "{access}");

    let many = (0..100).map(|number| format!("{role}-{number}")).join(",");
    let refusal = account.refusal(&["deploy", "--pass-role", &many]).await?;
    assert!(refusal.contains("the limit is 3600"), "{refusal}");
    Ok(())
}
