//! A group that reads the sandbox's CloudWatch and SQS, and the commands that go with it.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use aws_sdk_cloudwatch::types::MetricDatum;
use serde_json::{Value, json};
use spotkeeper_simulator::known;

use crate::support::{Account, IMAGE, eventually, text};

fn group(target: Value) -> Value {
    json!({
        "ImageId": IMAGE,
        "InstanceRequirements": {"VCpuCount": {"Max": 2}, "AllowedInstanceTypes": ["c7i.*", "c7a.large"]},
        "SubnetIds": known::SUBNETS,
        "Capacity": {"Minimum": 1, "Maximum": 3},
        "Scaling": {"Targets": [target], "Warmup": 0},
    })
}

async fn until_full_then_delete(account: &Account, id: &str) -> Result<()> {
    eventually("three members", async || Ok((account.live_instances(id).await?.len() == 3).then_some(())))
        .await?;
    account.run(&["delete", id, "--wait"]).await?;
    assert_eq!(account.leftovers(id).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn types_previews_what_a_group_pins_and_a_queue_grows_that_group() -> Result<()> {
    let account = Account::shared().await?;
    let sqs = aws_sdk_sqs::Client::new(&account.config);
    let url = sqs.create_queue().queue_name("jobs").send().await?.queue_url;
    let properties = group(json!({"Metric": "queue-backlog", "QueueName": "jobs", "Value": 1}));
    let file = tempfile::NamedTempFile::new()?;
    serde_json::to_writer(&file, &properties)?;
    let preview = account.json(&["types", &file.path().to_string_lossy()]).await?;
    let names = [0, 1].map(|index| &preview["Types"][index]["InstanceType"]);
    assert!(names == ["c7a.large", "c7i.large"] && preview["Types"][0]["SpotPrice"].is_f64(), "{preview}");

    let workers = account.apply("group", "workers", &properties).await?;
    let (id, member) = (text(&workers["Id"]), text(&workers["Instances"][0]["InstanceId"]));
    assert_eq!(workers["InstanceTypes"], json!(names));
    assert_eq!(account.json(&["protect", id, member]).await?["Protected"], json!([member]));
    for _ in 0..3 {
        sqs.send_message().set_queue_url(url.clone()).message_body("job").send().await?;
    }
    until_full_then_delete(&account, id).await
}

#[tokio::test]
async fn a_custom_metric_grows_a_group() -> Result<()> {
    let account = Account::shared().await?;
    let properties = group(json!({"Metric": "custom", "Namespace": "App", "MetricName": "Load", "Value": 1}));
    let tier = account.apply("group", "loaded", &properties).await?;
    let cloudwatch = aws_sdk_cloudwatch::Client::new(&account.config);
    // The first point that counts is of a period in which the member served throughout.
    for minutes in 0..3 {
        let at = SystemTime::now() + Duration::from_secs(60 * minutes);
        let point = MetricDatum::builder().metric_name("Load").value(3.0).timestamp(at.into()).build();
        cloudwatch.put_metric_data().namespace("App").metric_data(point).send().await?;
    }
    until_full_then_delete(&account, text(&tier["Id"])).await
}
