//! The page over a simulated week, and at a thousand resources. The browser's calls come here over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use spotkeeper_simulator::{Market, Pools, known};
use spotkeeper_tests::{Kind, Resource, World, hours, merged, minutes, scenario};

use super::script;

/// Runs one part of `staged.mjs`. It leaves screenshots in the target folder, under `tmp/screenshots`.
async fn browse(world: &World, part: &str) -> Result<()> {
    let screenshots = std::env::current_exe()?.with_file_name("../../tmp/screenshots");
    let mut browser = Command::new("node")
        .arg(script("staged.mjs")?)
        .args([part, &world.now().to_rfc3339(), &screenshots.to_string_lossy()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (mut replies, calls) = browser.stdin.take().zip(browser.stdout.take()).context("its pipes")?;
    for call in BufReader::new(calls).lines() {
        let call: Value = serde_json::from_str(&call?)?;
        let event = merged(call["parameters"].clone(), json!({"widgetContext": call["widgetContext"]}));
        let is_button = call["endpoint"].as_str().is_some_and(|arn| arn.ends_with("-console"));
        let html = if is_button { world.try_console(event).await } else { world.widget(event).await };
        writeln!(
            replies,
            "{}",
            json!({"title": "The install spotkeeper in us-east-1", "html": html.map_err(anyhow::Error::msg)?})
        )?;
    }
    ensure!(browser.wait()?.success(), "the browser's part {part} failed");
    Ok(())
}

fn node(name: &str, types: &[&str]) -> Value {
    json!({"Name": name, "ImageId": known::IMAGE_X86, "InstanceTypes": types, "SubnetIds": known::SUBNETS})
}

fn group(name: &str, types: &[&str], size: u32) -> Value {
    merged(node(name, types), json!({"Capacity": {"Minimum": 1, "Target": size, "Maximum": 30}}))
}

fn set_spot(world: &World, instance_type: &str, count: Option<u32>) {
    let pools = Pools { zone: None, instance_type: Some(instance_type) };
    world.control(|ec2| ec2.set_capacity(Market::Spot, pools, count)).expect("the type exists");
}

fn interrupt_one(world: &World, resource: &Resource) {
    world
        .running(resource)
        .iter()
        .filter(|it| it.market() == Market::Spot)
        .take(1)
        .for_each(|it| world.interrupt(&it.id));
}

#[test]
#[ignore = "needs Chromium"]
fn a_week_is_readable_in_light_and_dark() {
    scenario(async |world| {
        browse(world, "empty").await.unwrap();
        let database = world.create(Kind::StatefulNode, node("orders-db", &["r6i.xlarge"])).await;
        let dev_box = world.create(Kind::StatefulNode, node("dev-box", &["m6i.large", "m5.large"])).await;
        let web =
            world.create(Kind::SpotGroup, group("web", &["c6i.xlarge", "c5.xlarge", "c6a.xlarge"], 6)).await;
        let spot_only = json!({"Strategy": {"FallbackToOnDemand": false}});
        let batch =
            world.create(Kind::SpotGroup, merged(group("batch", &["m6a.2xlarge"], 3), spot_only)).await;
        let request = json!({"Name": "ci-runner", "ImageId": known::IMAGE_X86, "InstanceType": "c6i.large"});
        world.create(Kind::SpotRequest, request).await;
        for day in 0..7 {
            world.console(json!({"Action": "Scale", "Id": web.id, "Target": 10})).await;
            if day == 3 {
                set_spot(world, "r6i.xlarge", Some(0));
            }
            interrupt_one(world, if day % 2 == 1 { &database } else { &web });
            world.run_for(minutes(10)).await;
            world.fast_forward(hours(11)).await;
            set_spot(world, "r6i.xlarge", None);
            world.console(json!({"Action": "Scale", "Id": web.id, "Target": 6})).await;
            world.run_for(minutes(40)).await;
            world.fast_forward(hours(12)).await;
        }
        world.act("Pause", &dev_box).await;
        set_spot(world, "m6a.2xlarge", Some(0));
        interrupt_one(world, &batch);
        world.run_for(minutes(40)).await;
        browse(world, "week").await.unwrap();
        world.run_for(minutes(10)).await;
        assert_eq!(world.describe(&web).await["Attributes"]["Target"], "8");
        set_spot(world, "m6a.2xlarge", None);
    });
}

#[test]
#[ignore = "needs Chromium"]
fn a_thousand_resources_are_paged_and_filtered_and_their_names_stay_text() {
    scenario(async |world| {
        let hostile = format!("<img src=x onerror=alert(1)>\u{202e}{}", "W".repeat(90));
        for name in (1..1000).map(|number| format!("node-{number:03}")).chain([hostile]) {
            let properties = merged(node(&name, &["m5.large"]), json!({"DesiredState": "paused"}));
            world.console(json!({"Action": "Apply", "Kind": "StatefulNode", "Name": name, "Properties": properties})).await;
        }
        world.settle().await;
        browse(world, "thousand").await.unwrap();
    });
}
