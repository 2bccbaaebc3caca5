//! `deploy` and `destroy`.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use anyhow::Result;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::support::{Account, IMAGE, Stack, eventually, spotkeeper, text};

const ROLE: &str = "arn:aws:iam::123456789012:role/worker";

/// The same functions as a new version: a small one is known by its content, and a large one by its path.
/// `poll` is the ending of the binary that is deployed as that function.
fn next_release(poll: &str) -> Result<tempfile::TempDir> {
    let release = tempfile::tempdir()?;
    let command = spotkeeper()?.as_std().get_program().to_string_lossy().into_owned();
    for function in ["request", "update", "teardown", "provider", "events", "console", "dashboard"] {
        symlink(format!("{command}-{function}"), release.path().join(format!("spotkeeper-{function}")))?;
    }
    let copy = release.path().join("spotkeeper-poll");
    fs::copy(format!("{command}{poll}"), &copy)?;
    fs::File::options().append(true).open(copy)?.write_all(b"\0")?;
    Ok(release)
}

#[tokio::test]
async fn an_installation_is_upgraded_under_load_removed_and_reinstalled() -> Result<()> {
    let account = Account::empty().await?;
    assert!(account.refusal(&["list"]).await?.contains("is not deployed in us-east-1"));
    let installed = account.json(&["deploy", "--pass-role", ROLE]).await?;
    assert_eq!(account.json(&["deploy"]).await?["Changes"], json!([]));

    // One resource is settled, and another's stack is waiting for capacity.
    let settled = account
        .apply("SpotRequest", "settled", &json!({"ImageId": IMAGE, "InstanceType": "m5.large"}))
        .await?;
    let (id, instance) = (text(&settled["Id"]), text(&settled["Attributes"]["InstanceId"]));
    account.run(&["sandbox", "capacity", "spot", "0"]).await?;
    let template =
        account.template("SpotRequest", json!({"ImageId": IMAGE, "InstanceType": "m5.large"}), &[]);
    let mut waiting = Stack::begin(&account, "waiting", &template.to_string(), &[]).await?;
    eventually("a refused launch", async || {
        Ok(account.run(&["sandbox", "calls"]).await?.contains("InsufficientInstanceCapacity").then_some(()))
    })
    .await?;

    let release = next_release("-poll")?;
    let upgraded = account.json(&["deploy", "--functions", &release.path().to_string_lossy()]).await?;
    assert!(["PollFunction", "PollStartCheck"].iter().all(|it| upgraded["Changes"].to_string().contains(it)));
    assert_eq!(upgraded["Outputs"], installed["Outputs"]);
    assert_eq!(account.parameter("PassRoleArns").await?, ROLE);

    account.run(&["sandbox", "capacity", "spot", "unlimited"]).await?;
    account.run(&["reconcile", "spotkeeper-waiting-It"]).await?;
    waiting.rest("CREATE_COMPLETE").await?;
    assert_eq!(account.live_instances(&waiting.output("Id")).await?.len(), 1);
    assert_eq!(account.live_instances(id).await?, [instance]);
    waiting.delete().await?;

    let refusal = account.refusal(&["destroy"]).await?;
    assert!(refusal.contains("still manages") && refusal.contains(id), "{refusal}");
    account.run(&["delete", id, "--wait"]).await?;
    let history = account.json(&["history", id]).await?;
    account.run(&["destroy"]).await?;
    assert!(account.refusal(&["list"]).await?.contains("is not deployed"));

    let tables = aws_sdk_dynamodb::Client::new(&account.config);
    let is_protected = async || {
        let refusal = tables.delete_table().table_name(&account.installation).send().await.err();
        refusal.is_some_and(|refusal| format!("{refusal:?}").contains("protect"))
    };
    assert!(is_protected().await);

    // As an earlier release, or a restore, leaves it.
    tables.update_table().table_name(&account.installation).deletion_protection_enabled(false).send().await?;
    account.run(&["deploy"]).await?;
    assert!(is_protected().await);
    assert_eq!(account.json(&["history", id]).await?, history);

    account.run(&["destroy", "--delete-table"]).await?;
    assert!(tables.list_tables().send().await?.table_names().is_empty());
    Ok(())
}

#[tokio::test]
async fn an_upgrade_to_a_function_that_cannot_start_is_rolled_back() -> Result<()> {
    let account = Account::empty().await?;
    account.run(&["deploy"]).await?;
    // The command is no function: it prints its help and exits.
    let broken = next_release("")?;
    let refusal = account.refusal(&["deploy", "--functions", &broken.path().to_string_lossy()]).await?;
    assert!(refusal.contains("UPDATE_ROLLBACK_COMPLETE"), "{refusal}");
    assert!(refusal.contains("The poll function did not start"), "{refusal}");
    let request = json!({"ImageId": IMAGE, "InstanceType": "m5.large"});
    let id = account.apply("SpotRequest", "after", &request).await?["Id"].take();

    // With the stack gone by other means, the table is all that knows of the instance.
    let stacks = aws_sdk_cloudformation::Client::new(&account.config);
    stacks.delete_stack().stack_name(&account.installation).send().await?;
    eventually("the stack to go", async || Ok(account.parameter("Name").await.err())).await?;
    let refusal = account.refusal(&["destroy", "--delete-table"]).await?;
    assert!(refusal.contains("still holds") && refusal.contains(text(&id)), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn deploy_subscribes_an_address_and_grants_every_key_that_has_been_the_default() -> Result<()> {
    let account = Account::empty().await?;
    let keys = ["first", "second"].map(|id| format!("arn:aws:kms:us-east-1:123456789012:key/{id}"));
    account.ec2.modify_ebs_default_kms_key_id().kms_key_id(&keys[0]).send().await?;
    let installed = account.json(&["deploy", "--alarm-email", " mailto:ops@example.com"]).await?;
    let stacks = aws_sdk_cloudformation::Client::new(&account.config);
    let made = stacks.describe_stack_resources().stack_name(&account.installation).send().await?;
    assert!(made.stack_resources().iter().any(|it| it.resource_type() == Some("AWS::SNS::Subscription")));
    assert!(text(&installed["Outputs"]["AlarmTopic"]).ends_with(":spotkeeper-alarms"));

    account.ec2.modify_ebs_default_kms_key_id().kms_key_id(&keys[1]).send().await?;
    let refusal = account.refusal(&["doctor"]).await?;
    assert!(refusal.ends_with("would stop a recovery: ebs-key\n"), "{refusal}");
    let deployed = account.json(&["deploy"]).await?;
    assert!(deployed["Findings"].to_string().contains("and the functions may use it"), "{deployed}");
    eventually("a sweep, and nothing that stops a recovery", async || {
        let findings = account.json(&["doctor"]).await?["Findings"].take();
        let is_ok = |check| {
            findings.as_array().into_iter().flatten().any(|it| it["Check"] == check && it["Verdict"] == "ok")
        };
        Ok(["spot-role", "ebs-key", "sweep"].into_iter().all(is_ok).then_some(()))
    })
    .await?;
    assert_eq!(account.parameter("AlarmEmail").await?, "ops@example.com");
    assert_eq!(account.parameter("DefaultKmsKeyArns").await?, keys.join(","));

    account.run(&["destroy"]).await?;
    account.run(&["destroy", "--delete-table"]).await?;
    let tables = aws_sdk_dynamodb::Client::new(&account.config).list_tables().send().await?;
    assert!(tables.table_names().is_empty());
    Ok(())
}

#[tokio::test]
async fn doctor_names_a_quota_that_is_too_small_and_the_command_that_raises_it() -> Result<()> {
    let account = Account::shared().await?;
    let request = json!({"ImageId": IMAGE, "InstanceType": "g4dn.xlarge", "UserData": "ZWNobyBvbmU="});
    let id = account.apply("SpotRequest", "over-quota", &request).await?["Id"].take();

    // The sandbox has no Service Quotas. This one gives every quota as 2.
    let quotas = TcpListener::bind("127.0.0.1:0").await?;
    let mut doctor = account.command(&["doctor"])?;
    doctor.env("AWS_ENDPOINT_URL_SERVICE_QUOTAS", format!("http://{}", quotas.local_addr()?));
    let server = tokio::spawn(async move {
        while let Ok((mut stream, _)) = quotas.accept().await {
            let mut request = Vec::new();
            while !request.ends_with(b"}") && stream.read_buf(&mut request).await.is_ok_and(|read| read > 0) {
            }
            _ = stream
                .write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{\"Quota\":{\"Value\":2.0}}")
                .await;
        }
    });
    let output = doctor.output().await?;
    server.abort();
    let said = String::from_utf8(output.stdout)?;
    assert!(said.contains("--quota-code L-3819A6DF --desired-value 8"), "{said}");
    assert_eq!(output.status.code(), Some(1));
    account.run(&["delete", text(&id), "--wait"]).await.map(drop)
}

#[tokio::test]
async fn a_stack_or_table_that_is_not_a_control_planes_is_left_alone() -> Result<()> {
    let account = Account::shared().await?;
    let orders = json!({
        "TableName": "orders",
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}],
        "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
    });
    let template = json!({"Resources": {"Orders": {"Type": "AWS::DynamoDB::Table", "Properties": orders}}});
    let mut stack = Stack::create(&account, "other", &template).await?;
    for command in ["deploy", "destroy"] {
        let refusal = account.refusal(&[command, "--name", "spotkeeper-other"]).await?;
        assert!(refusal.contains("not a spotkeeper control plane"), "{refusal}");
    }
    let refusal = account.refusal(&["deploy", "--name", "orders"]).await?;
    assert!(refusal.contains("table orders lacks spotkeeper's index"), "{refusal}");
    stack.rest("CREATE_COMPLETE").await
}
