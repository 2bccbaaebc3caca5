//! `deploy` and `destroy`.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use anyhow::Result;
use serde_json::json;

use crate::support::{Account, IMAGE, Stack, eventually, spotkeeper, text};

const ROLE: &str = "arn:aws:iam::123456789012:role/worker";

/// The same functions as a new version: a small one is known by its content, and a large one by its path.
fn next_release() -> Result<tempfile::TempDir> {
    let release = tempfile::tempdir()?;
    let command = spotkeeper()?.as_std().get_program().to_string_lossy().into_owned();
    for function in ["request", "update", "teardown", "provider", "events", "console"] {
        symlink(format!("{command}-{function}"), release.path().join(format!("spotkeeper-{function}")))?;
    }
    let poll = release.path().join("spotkeeper-poll");
    fs::copy(format!("{command}-poll"), &poll)?;
    fs::File::options().append(true).open(poll)?.write_all(b"\0")?;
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

    let release = next_release()?;
    let upgraded = account.json(&["deploy", "--functions", &release.path().to_string_lossy()]).await?;
    assert!(upgraded["Changes"].to_string().contains("\"PollFunction\""));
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

    account.run(&["deploy"]).await?;
    assert_eq!(account.json(&["history", id]).await?, history);

    account.run(&["destroy", "--delete-table"]).await?;
    assert!(
        aws_sdk_dynamodb::Client::new(&account.config).list_tables().send().await?.table_names().is_empty()
    );
    Ok(())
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
