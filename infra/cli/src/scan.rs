//! `spotkeeper scan`: what the account would save on Spot. It only reads, and needs no installation.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use chrono::Utc;
use itertools::Itertools;
use serde_json::json;
use spotkeeper_aws::Scanner;
use spotkeeper_core::scan::{self, Files, Finding, Totals};
use spotkeeper_core::to_json;

use crate::account::Installation;
use crate::terminal::{self, Progress};

const NAMES_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Also write a template for each, and the commands that tag what it names, into this folder
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
}

pub async fn run(
    Installation { name, region, config }: &Installation,
    args: &Args,
    json: bool,
) -> Result<()> {
    let (progress, now) = (Progress::start("Reading instances"), Utc::now());
    let report = |activity: &str| progress.activity(activity);
    let scanner = Scanner::new(config, &report);
    let inventory = scanner.inventory(args.write.is_some()).await.context("could not read the account")?;
    let (instances, groups) = (inventory.instances.len(), inventory.groups.len());
    progress.line(&format!("Running instances in {region}: {instances}. Auto Scaling groups: {groups}."));
    let (prices, failures) = scanner.prices(&inventory, now).await;
    let mut notes =
        failures.iter().map(|error| format!("Could not read some prices: {error}")).dedup().collect_vec();
    notes.extend(match scanner.savings_plan_commitment().await {
        Ok(hourly) => (hourly > 0.0).then(|| {
            format!("Savings Plans bill ${hourly:.2} an hour whether or not they are used. What they cover saves nothing on Spot.")
        }),
        Err(error) => Some(format!("Savings Plans are not taken into account: {error}")),
    });
    drop(progress);

    let findings = scan::findings(&inventory, &prices, now);
    let files = |finding: &Finding| finding.files(name, region.as_ref()).filter(|_| args.write.is_some());
    let files = findings.iter().map(files).collect_vec();
    if let Some(folder) = &args.write {
        notes.extend(write(folder, &files.iter().flatten().collect_vec())?);
    }
    let totals = Totals::of(&findings);
    if json {
        let rows = findings.iter().zip(&files).map(|(finding, files)| {
            let mut row = json!(finding);
            row["Stack"] = json!(files.as_ref().map(|files| &files.stack));
            row
        });
        return terminal::print_json(&to_json(
            &json!({"Findings": rows.collect_vec(), "Total": totals, "Notes": notes}),
        ));
    }
    if findings.is_empty() {
        return Ok(terminal::print(format!(
            "Nothing runs in {region} outside spotkeeper. --region scans another."
        ))?);
    }
    let notes = notes.iter().map(|note| terminal::one_line(note)).join("\n");
    let parts = [table(&findings), obstacles(&findings), summary(&totals), notes];
    Ok(terminal::print(parts.iter().filter(|part| !part.is_empty()).join("\n\n"))?)
}

/// Writes nothing if any file is there with other contents, since the user may have edited it.
fn write(folder: &Path, all: &[&Files]) -> Result<Vec<String>> {
    let contents = all.iter().flat_map(|files| {
        let both = [("yaml", Some(&files.template)), ("sh", files.script.as_ref())];
        both.into_iter()
            .filter_map(|(end, text)| Some((folder.join(format!("{}.{end}", files.stack)), text?)))
    });
    let new = contents
        .filter(|(path, text)| !fs::read(path).is_ok_and(|found| found == text.as_bytes()))
        .collect_vec();
    if let Some((path, _)) = new.iter().find(|(path, _)| path.exists()) {
        bail!("{} exists and differs, so nothing was written: give --write another folder", path.display());
    }
    fs::create_dir_all(folder).with_context(|| format!("could not create {}", folder.display()))?;
    for (path, text) in new {
        // A launch configuration's user data may hold secrets.
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("could not write {}", path.display()))?;
    }

    let flag = |name: &str, arns: BTreeSet<&String>| {
        (!arns.is_empty()).then(|| format!("{name} {}", arns.iter().join(",")))
    };
    let roles = flag("--pass-role", all.iter().flat_map(|files| &files.role).collect());
    let flags = roles
        .into_iter()
        .chain(flag("--kms-key", all.iter().flat_map(|files| &files.keys).collect()))
        .join(" ");
    let written = format!("Templates in {}: {}. Each begins with its steps.", folder.display(), all.len());
    let grants = (!flags.is_empty()).then(|| {
        format!("Add these to the install's lists. Each flag of `deploy` replaces its list: {flags}")
    });
    Ok([written].into_iter().chain(grants).collect())
}

fn table(findings: &[Finding]) -> String {
    let row = |it: &Finding| {
        let dollars = |amount: Option<f64>| amount.map_or("unknown".into(), |amount| format!("{amount:.2}"));
        let counts = [(it.on_demand_count, "On-Demand"), (it.spot_count, "Spot")]
            .into_iter()
            .filter(|(count, _)| *count > 0);
        let counts = counts.map(|(count, market)| format!("{count} {market}")).join(", ");
        let kinds =
            it.obstacles.iter().map(|it| format!("{}{}", it.kind, if it.blocks { " (blocks)" } else { "" }));
        [
            it.id.clone(),
            if it.name == it.id { "(group)".into() } else { it.name.clone() },
            it.instance_types.join(" "),
            counts,
            dollars(it.monthly_cost),
            dollars(it.monthly_spot_cost),
            dollars(it.monthly_saving),
            kinds.dedup().join(", "),
        ]
    };
    let header = ["ID", "NAME", "TYPES", "RUNNING", "NOW $/MO", "ON SPOT", "SAVING", "IN THE WAY"];
    terminal::table(&header, findings.iter().map(row))
}

/// Each reason once, with what it applies to.
fn obstacles(findings: &[Finding]) -> String {
    let each =
        findings.iter().flat_map(|finding| finding.obstacles.iter().map(|it| (it, finding.id.as_str())));
    let lines = each
        .sorted()
        .chunk_by(|(obstacle, _)| *obstacle)
        .into_iter()
        .map(|(obstacle, found)| {
            let ids = found.map(|(_, id)| id).collect_vec();
            let more = ids
                .len()
                .checked_sub(NAMES_SHOWN)
                .filter(|more| *more > 0)
                .map(|more| format!(" and {more} more"));
            let ids = ids.iter().take(NAMES_SHOWN).join(", ") + &more.unwrap_or_default();
            terminal::one_line(&format!("{ids}: {}", obstacle.reason))
        })
        .collect_vec();
    lines.join("\n")
}

fn summary(&Totals { monthly_cost, monthly_saving, unpriced, .. }: &Totals) -> String {
    let share = if monthly_cost > 0.0 { 100.0 * monthly_saving / monthly_cost } else { 0.0 };
    let left_out = (unpriced > 0).then(|| format!(" Rows with an unknown price are left out: {unpriced}."));
    format!(
        "Spot would save ${monthly_saving:.2} a month of ${monthly_cost:.2}, or {share:.0}%. That is for instances alone, \
         running all month at today's list prices.{}",
        left_out.unwrap_or_default()
    )
}
