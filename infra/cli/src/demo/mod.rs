//! `demo`: a guided run of the real control plane in a throwaway sandbox.
//!
//! The narration says what is done to the account. Everything else on the screen comes from the control
//! plane, and each claim is checked before it is made.

mod stage;

use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use spotkeeper_aws::Store;
use spotkeeper_aws::market::Markets;
use spotkeeper_core::placement::{Pool, Seen, Sighting};
use spotkeeper_simulator::known;
use spotkeeper_stack::{Control, Folder, INSTALLATION, Sandbox};

use crate::account::Installation;
use crate::console::Console;
use crate::console::show::{items, text};
use crate::terminal;
use stage::Stage;

/// EC2 gives two minutes.
const NOTICE: Duration = Duration::from_secs(5);

pub async fn run() -> Result<()> {
    terminal::print(
        "This runs spotkeeper's real template, state machine and functions against a local AWS.\n\
         EC2 is simulated and sped up. Nothing touches an AWS account.",
    )?;
    let folder = tempfile::Builder::new().prefix("spotkeeper-demo-").tempdir()?;
    let sandbox = crate::sandbox::start(&Folder::new(folder.path())?).await?;

    request(&sandbox).await?;
    node(&sandbox).await?;
    handover(&sandbox).await?;
    group(&sandbox).await?;

    let savings = Console::new(&Installation::in_sandbox(sandbox.endpoints())?);
    let savings = savings.call(json!({"Action": "Savings"})).await?;
    let [cost, listed] = ["Cost", "OnDemandCost"].map(|it| savings["Total"][it].as_f64().unwrap_or_default());
    ensure!(0.0 < cost && cost < listed, "the savings are not priced: {savings}");
    terminal::print(format!(
        "\nAt simulated prices, these minutes cost ${cost:.4}, and would have cost ${listed:.4} On-Demand: {:.0}% saved.",
        100.0 * (1.0 - cost / listed)
    ))?;

    let running = sandbox.inspect(|ec2| ec2.instances().filter(|instance| instance.is_live()).count());
    ensure!(running == 0, "{running} instances were left running");
    Ok(terminal::print("\nNo instance is left running. To try it yourself: spotkeeper sandbox up")?)
}

async fn request(sandbox: &Sandbox) -> Result<()> {
    let mut stage =
        Stage::open(sandbox, "A Spot instance that comes back", "Worker", include_str!("request.yaml"))?;
    stage.say("CloudFormation creates the stack.")?;
    let first = stage.deploy(&[]).await?;

    stage.say("EC2 reclaims the instance.")?;
    interrupt(&mut stage, &first).await?;
    stage.close().await
}

async fn node(sandbox: &Sandbox) -> Result<()> {
    let title = "A machine that keeps its disks and address";
    let mut stage = Stage::open(sandbox, title, "Database", include_str!("node.yaml"))?;
    stage
        .say("Spot has been calm in these pools for days, and the demo adds that to the install's memory.")?;
    remember_calm_market(sandbox, &["m6i.large", "m5.large"]).await?;

    stage.say("CloudFormation creates the stack.")?;
    let first = stage.deploy(&[("Subnet", known::SUBNET_A)]).await?;

    stage.say("EC2 reclaims the instance.")?;
    let second = interrupt(&mut stage, &first).await?;
    confirm_kept(&first, &second)?;

    stage.say("Spot runs dry, and EC2 reclaims this one too.")?;
    sandbox.control(spot_capacity(Some(0))).await?;
    let third = interrupt(&mut stage, &second).await?;
    ensure!(third["Attributes"]["Lifecycle"] == "on-demand", "the node did not fall back to On-Demand");
    confirm_kept(&first, &third)?;

    stage.say("Spot is back. The node tries it again by itself, in a minute or two.")?;
    sandbox.control(spot_capacity(None)).await?;
    let fourth = stage.settle(|node| node["Attributes"]["Lifecycle"] == "spot").await?;
    confirm_kept(&first, &fourth)?;
    stage.close().await
}

async fn handover(sandbox: &Sandbox) -> Result<()> {
    let title = "A volume that moves to a machine that has already booted";
    let mut stage = Stage::open(sandbox, title, "Cache", include_str!("handover.yaml"))?;
    stage.say("CloudFormation creates the stack.")?;
    let first = stage.deploy(&[("Subnet", known::SUBNET_A)]).await?;

    stage.say("EC2 reclaims the instance, with its full two minutes of warning.")?;
    let second = interrupt_with(&mut stage, &first, spotkeeper_simulator::NOTICE).await?;
    let [old, volume] = ["InstanceId", "VolumeIds"].map(|name| text(&first["Attributes"][name]));
    let has_released =
        sandbox.inspect(|ec2| ec2.boots().iter().any(|it| it.instance_id == old && it.has_released));
    ensure!(has_released && second["Attributes"]["VolumeIds"] == volume, "{old} did not hand {volume} over");
    terminal::print(format!("  {old} unmounted {volume} while it ran, and its successor mounted it."))?;
    stage.close().await
}

async fn group(sandbox: &Sandbox) -> Result<()> {
    let mut stage =
        Stage::open(sandbox, "A fleet that survives a bad release", "Web", include_str!("group.yaml"))?;
    let (subnets, target_group) = (known::SUBNETS.join(","), &sandbox.endpoints().target_group);
    let release =
        |image| [("Image", image), ("Subnets", subnets.as_str()), ("TargetGroup", target_group.as_str())];
    stage.say("CloudFormation creates the stack.")?;
    let first = stage.deploy(&release(known::IMAGE_X86_OLDER)).await?;

    stage.say("EC2 reclaims a member.")?;
    let healed = interrupt(&mut stage, &first).await?;

    stage.say("The stack is updated to an image that fails its health checks.")?;
    sandbox.control(Control::Health { id: known::IMAGE_X86.to_owned(), healthy: false }).await?;
    let rolled_back = stage.deploy_and_fail(&release(known::IMAGE_X86)).await?;
    ensure!(instance_ids(&rolled_back) == instance_ids(&healed), "the failed roll replaced a healthy member");
    terminal::print("  The stack rolled back, and the same members are still serving.")?;
    stage.close().await
}

/// With no history, two interruptions in a minute make a node wait an hour or so before it leaves On-Demand.
async fn remember_calm_market(sandbox: &Sandbox, instance_types: &[&str]) -> Result<()> {
    let config = sandbox.endpoints().sdk_config();
    let seen = Seen::Left { ran_seconds: TimeDelta::days(3).num_seconds() };
    let sighting = |name: &&str| Sighting { pool: Pool::new(*name, known::ZONES[0]), at: Utc::now(), seen };
    let sightings: Vec<_> = instance_types.iter().map(sighting).collect();
    Ok(Markets::new(&config, &Store::new(&config, INSTALLATION)).record(&sightings).await?)
}

fn spot_capacity(count: Option<u32>) -> Control {
    Control::Capacity { spot: true, count, zone: None, instance_type: None }
}

fn instance_ids(resource: &Value) -> Vec<String> {
    let mut ids: Vec<_> = items(&resource["Instances"]).iter().map(|it| text(&it["InstanceId"])).collect();
    ids.sort();
    ids
}

/// Reclaims one of a resource's instances, and waits until another has taken its place.
async fn interrupt(stage: &mut Stage<'_>, resource: &Value) -> Result<Value> {
    interrupt_with(stage, resource, NOTICE).await
}

async fn interrupt_with(stage: &mut Stage<'_>, resource: &Value, notice: Duration) -> Result<Value> {
    let before = instance_ids(resource);
    let instance = before.first().cloned().unwrap_or_default();
    stage.sandbox.control(Control::Interrupt { instance: instance.clone(), notice, silent: false }).await?;
    let replaced = |resource: &Value| {
        let now = instance_ids(resource);
        now.len() == before.len() && !now.contains(&instance)
    };
    stage.settle(replaced).await
}

fn confirm_kept(before: &Value, after: &Value) -> Result<()> {
    let kept =
        |node: &Value| ["RootVolumeId", "VolumeIds", "PrivateIp"].map(|name| text(&node["Attributes"][name]));
    ensure!(kept(before) == kept(after), "the node had {:?} and now has {:?}", kept(before), kept(after));
    let [root, data, address] = kept(after);
    Ok(terminal::print(format!("  The same root {root}, data {data} and address {address}."))?)
}
