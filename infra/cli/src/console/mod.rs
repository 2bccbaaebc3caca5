//! One subcommand for each action of the console function.

mod client;
pub mod show;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use serde::Serialize;
use serde_json::{Value, json};

use crate::document::Document;
use crate::terminal::{self, Progress};
pub use client::{Console, Seen};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the managed resources
    List {
        /// List what deletes and updates have left in the account instead, with its monthly cost
        #[arg(long)]
        kept: bool,
    },
    /// Show a resource's state, attributes and instances
    #[command(visible_alias = "describe")]
    Status(Target),
    /// Show what happened to a resource, and why
    History {
        /// The resource's id, or a name that only it has
        id: String,
        /// How many of the latest entries to show
        #[arg(long, default_value_t = 100)]
        limit: usize,
        /// Also show each entry's detail, such as how a launch ranked the pools
        #[arg(long)]
        verbose: bool,
    },
    /// Create or update a resource that no stack owns
    Apply {
        #[arg(ignore_case = true)]
        kind: Kind,
        /// The resource's name
        #[arg(value_name = "NAME")]
        resource: String,
        /// Its properties in YAML or JSON, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        wait: Wait,
    },
    /// Say what an update would do, and change nothing
    Plan {
        /// The resource's id, or a name that only it has
        id: String,
        /// All its new properties in YAML or JSON, or - for standard input
        file: PathBuf,
    },
    /// Delete a resource that no stack owns
    Delete {
        /// Only stop managing it, and leave everything running
        #[arg(long)]
        keep: bool,
        #[command(flatten)]
        target: Target,
    },
    /// End a node's instance, and keep its disks and addresses
    Pause(Target),
    /// Give a paused node an instance again
    Resume(Target),
    /// Move a node to a new instance
    Recycle {
        /// Restore a backup, by its id or `latest`. The volumes it replaces are kept
        #[arg(long, value_name = "BACKUP")]
        from_backup: Option<String>,
        #[command(flatten)]
        target: Target,
    },
    /// Replace a group's members, batch by batch
    Roll(Target),
    /// Set a group's target capacity
    Scale {
        #[command(flatten)]
        target: Target,
        /// In the group's units, which are instances by default
        capacity: u32,
    },
    /// Keep a group's member from a scale-in, a roll and a return to Spot
    Protect {
        #[command(flatten)]
        target: Target,
        /// The member's instance id
        instance: String,
        /// End its protection
        #[arg(long)]
        off: bool,
    },
    /// Look at a resource now, and retry whatever is on hold
    Reconcile(Target),
    /// Estimate what Spot has saved against On-Demand
    Savings {
        /// One resource's id or name [default: all]
        id: Option<String>,
        /// The start of the period: a UTC date, or an RFC 3339 time
        #[arg(long, value_name = "TIME", value_parser = time)]
        from: Option<DateTime<Utc>>,
        /// Its end [default: now]
        #[arg(long, value_name = "TIME", value_parser = time)]
        to: Option<DateTime<Utc>>,
    },
}

fn time(text: &str) -> Result<DateTime<Utc>> {
    let midnight = text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN).and_utc());
    midnight.or_else(|_| text.parse()).context("write it as 2026-03-31 or 2026-03-31T14:00:00Z")
}

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[value(rename_all = "PascalCase")]
pub enum Kind {
    #[value(aliases = ["request", "Custom::SpotRequest"])]
    SpotRequest,
    #[value(aliases = ["node", "Custom::StatefulNode"])]
    StatefulNode,
    #[value(aliases = ["group", "Custom::SpotGroup"])]
    SpotGroup,
    #[value(aliases = ["attachment", "Custom::VolumeAttachment"])]
    VolumeAttachment,
}

#[derive(clap::Args)]
pub struct Target {
    /// The resource's id, or a name that only it has
    id: String,
    #[command(flatten)]
    wait: Wait,
}

#[derive(clap::Args)]
pub struct Wait {
    /// Show progress until the resource settles, and fail if it failed
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long, with exit code 3. The work goes on
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, requires = "wait")]
    timeout: u32,
}

/// `--timeout` ran out, which says nothing of how the work will end.
#[derive(Debug, thiserror::Error)]
#[error("{id} has not settled yet; the work goes on: follow it with `spotkeeper status {id} --wait`")]
pub struct StillWorking {
    id: String,
}

pub async fn run(console: &Console, command: Command, json: bool) -> Result<()> {
    let report = |reply: &Value, show: fn(&Value) -> String| match json {
        true => terminal::print_json(reply),
        false => Ok(terminal::print(show(reply))?),
    };
    let about = |action: &str, target: Target| (json!({"Action": action, "Id": target.id}), target);
    let with = |(mut action, target): (Value, Target), field: &str, value: Value| {
        action[field] = value;
        (action, target)
    };

    let (action, Target { id, wait }) = match command {
        Command::List { kept: true } => return report(&console.kept().await?, show::kept),
        Command::List { kept: false } => return report(&console.list().await?, show::list),
        Command::History { id, limit, verbose } => {
            return report(
                &console.history(&id, limit).await?,
                if verbose { show::history_in_detail } else { show::history },
            );
        }
        Command::Plan { id, file } => {
            let action = json!({"Action": "Plan", "Id": id, "Properties": Document::read(&file)?.value});
            return report(&console.call(action).await?, show::plan);
        }
        Command::Savings { id, from, to } => {
            let action = json!({"Action": "Savings", "Id": id, "From": from, "To": to});
            return report(&console.call(action).await?, show::savings);
        }
        Command::Apply { kind, resource, file, wait } => {
            let properties = Document::read(&file)?.value;
            let action = json!({"Action": "Apply", "Kind": kind, "Name": resource, "Properties": properties});
            (action, Target { id: resource, wait })
        }
        Command::Status(target) => about("Describe", target),
        Command::Delete { target, keep } => with(about("Delete", target), "Keep", json!(keep)),
        Command::Pause(target) => about("Pause", target),
        Command::Resume(target) => about("Resume", target),
        Command::Roll(target) => about("Roll", target),
        Command::Reconcile(target) => about("Reconcile", target),
        Command::Recycle { target, from_backup } => {
            with(about("Recycle", target), "FromBackup", json!(from_backup))
        }
        Command::Scale { target, capacity } => with(about("Scale", target), "Target", json!(capacity)),
        Command::Protect { target, instance, off } => {
            with(with(about("Protect", target), "InstanceId", json!(instance)), "Off", json!(off))
        }
    };
    if !wait.wait {
        return report(&console.call(action).await?, show::resource);
    }

    let mut seen = console.seen_so_far(&id).await;
    let id = show::text(&console.call(action).await?["Id"]);
    let progress = Progress::start("Waiting");
    let settled = console.follow(&id, &mut seen, &progress, is_over);
    let resource = tokio::time::timeout(Duration::from_secs(wait.timeout.into()), settled).await;
    drop(progress);

    let resource = resource.map_err(|_| StillWorking { id })??;
    report(&resource, show::resource)?;
    match &resource["Failure"] {
        Value::Null => Ok(()),
        failure => bail!(show::mistakes(failure)),
    }
}

/// After a failure the control plane may go on trying, so the resource need not settle.
fn is_over(resource: &Value) -> bool {
    resource["Settled"] == true || !resource["Failure"].is_null()
}
