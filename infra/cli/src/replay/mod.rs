//! `spotkeeper replay`: scores placement on recorded Spot markets.

mod group;
mod plot;
#[cfg(test)]
mod tests;

use std::fs;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::TimeDelta;
use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;
use serde_json::json;
use spotkeeper_core::placement::{MoveCost, Orientation};
use spotkeeper_core::replay::{Costs, GroupCosts, Recording, Replay, Row, Trace, replay};
use spotkeeper_core::spec::MEMBER_LIMIT;
use wildmatch::WildMatch;

/// Years of samples, and still quick to read.
const LARGEST_TRACE_BYTES: u64 = 64 << 20;

#[derive(Debug, clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// A folder of traces, each named <zone>_<type>.json
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The files to use, by name or zone: 'us-east-1*', or several with commas
    #[arg(long, value_name = "PATTERN", default_value = "*", value_delimiter = ',')]
    zones: Vec<String>,
    /// Dollars an hour
    #[arg(long, value_name = "DOLLARS", value_parser = within(0.001..=10_000.0))]
    on_demand_price: f64,
    /// Score a group of this many, instead of a node
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=i64::from(MEMBER_LIMIT)))]
    #[arg(conflicts_with = "cross_zone_minutes")]
    members: Option<u32>,
    /// The downtime of each move, or the boot of a member [default: 2, and for a node 10 across zones]
    #[arg(long, value_name = "MINUTES", value_parser = within(0.0..=1440.0))]
    move_minutes: Option<f64>,
    /// The downtime of a move to another zone, if that takes longer than --move-minutes
    #[arg(long, value_name = "MINUTES", value_parser = within(0.0..=1440.0))]
    cross_zone_minutes: Option<f64>,
    /// How many minutes of On-Demand a minute of downtime is worth
    #[arg(
        long,
        value_name = "WEIGHT",
        default_value_t = Orientation::default().downtime_weight(),
        value_parser = within(0.0..=1_000_000.0),
    )]
    downtime_weight: f64,
    /// The Spot price as a share of On-Demand, for traces that have no prices. With --members, for all
    #[arg(long, value_name = "SHARE", value_parser = within(0.001..=1.0))]
    spot_ratio: Option<f64>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Write what the policy holds at each sample, as a JSON array
    #[arg(long, value_name = "FILE")]
    path: Option<PathBuf>,
    /// Draw where the instances ran, over each zone's availability
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
}

fn within(range: RangeInclusive<f64>) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.trim().parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("expected a number from {} to {}", range.start(), range.end()))
    }
}

pub fn run(args: &Args) -> Result<()> {
    let report = report(args)?;
    Ok(writeln!(std::io::stdout(), "{report}")?)
}

/// Writes the files that were asked for, and returns the text to print.
fn report(args: &Args) -> Result<String> {
    if let Some(members) = args.members {
        let Args { on_demand_price, downtime_weight, .. } = *args;
        let boot = args.move_minutes.map_or(MoveCost::OF_A_NODE.within_zone, time);
        return group::report(
            args,
            &read(args)?,
            &GroupCosts { members, on_demand_price, boot, downtime_weight },
        );
    }
    let costs = Costs {
        on_demand_price: args.on_demand_price,
        moves: move_cost(args)?,
        downtime_weight: args.downtime_weight,
    };
    let recording = read(args)?;
    let replay = replay(&recording, &costs);

    if let Some(file) = &args.path {
        write(
            file,
            &serde_json::to_string(
                &replay.policy_path.iter().map(|place| recording.name_of(*place)).collect_vec(),
            )?,
        )?;
    }
    if let Some(file) = &args.plot {
        write(file, &plot::timeline(&recording, &replay).to_string())?;
    }
    Ok(if args.json { as_json(&costs, &recording, &replay) } else { as_table(&costs, &recording, &replay) })
}

fn time(minutes: f64) -> TimeDelta {
    TimeDelta::milliseconds((minutes * 60_000.0).round() as i64)
}

fn move_cost(args: &Args) -> Result<MoveCost> {
    let mut cost = args.move_minutes.map(time).map_or(MoveCost::OF_A_NODE, MoveCost::anywhere);
    cost.across_zones = args.cross_zone_minutes.map_or(cost.across_zones, time);
    ensure!(
        cost.within_zone <= cost.across_zones,
        "--cross-zone-minutes is less than the {} of a move within a zone; set --move-minutes too",
        minutes(cost.within_zone)
    );
    Ok(cost)
}

fn minutes(time: TimeDelta) -> f64 {
    time.as_seconds_f64() / 60.0
}

fn write(file: &Path, text: &str) -> Result<()> {
    fs::write(file, format!("{text}\n")).with_context(|| format!("cannot write {}", file.display()))
}

fn read(args: &Args) -> Result<Recording> {
    let folder = args.folder.display();
    let names: Vec<String> = fs::read_dir(&args.folder)
        .and_then(|entries| {
            entries.map_ok(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
        })
        .with_context(|| format!("cannot read the folder {folder}"))?;
    let is_trace = |name: &&String| name.to_lowercase().ends_with(".json") && !name.starts_with('.');
    let names = names.iter().filter(is_trace).sorted().collect_vec();
    ensure!(!names.is_empty(), "{folder} has no traces; they are named <zone>_<type>.json");

    for pattern in &args.zones {
        let found = names.iter().any(|name| matches(pattern, name));
        ensure!(
            found,
            "--zones {pattern:?} matches nothing in {folder}, which has {}",
            names.iter().join(", ")
        );
    }
    let flat_price = args.spot_ratio.map(|ratio| ratio * args.on_demand_price);
    let chosen = names.iter().filter(|name| args.zones.iter().any(|pattern| matches(pattern, name)));
    let traces = chosen.map(|name| {
        let text = read_text(&args.folder.join(name)).with_context(|| format!("cannot read {name}"))?;
        let trace = Trace::parse(name, &text, flat_price)?;
        Ok(flat_price.filter(|_| args.members.is_some()).into_iter().fold(trace, Trace::priced_at))
    });
    Ok(Recording::new(traces.collect::<Result<_>>()?)?)
}

fn read_text(file: &Path) -> Result<String> {
    ensure!(fs::metadata(file)?.len() <= LARGEST_TRACE_BYTES, "it is over {} MiB", LARGEST_TRACE_BYTES >> 20);
    let text = String::from_utf8(fs::read(file)?).context("it is not UTF-8 text: save it as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Whether the pattern fits the file's name, with or without its ending, or just its zone.
fn matches(pattern: &str, name: &str) -> bool {
    let pattern = WildMatch::new_case_insensitive(pattern.trim());
    let parts = [name.rsplit_once('.'), name.split_once('_')];
    pattern.matches(name) || parts.into_iter().flatten().any(|(start, _)| pattern.matches(start))
}

fn as_json(costs: &Costs, recording: &Recording, replay: &Replay) -> String {
    let report = json!({
        "zones": recording.traces().iter().map(Trace::zone).collect_vec(),
        "samples": recording.samples(),
        "gap_seconds": recording.gap().as_seconds_f64(),
        "on_demand_price": costs.on_demand_price,
        "move_minutes": minutes(costs.moves.within_zone),
        "cross_zone_minutes": minutes(costs.moves.across_zones),
        "downtime_weight": costs.downtime_weight,
        "policies": replay.rows,
    });
    format!("{report:#}")
}

fn as_table(costs: &Costs, recording: &Recording, replay: &Replay) -> String {
    let row = |Row { name, score, j_over_optimum }: &Row| {
        [
            name.clone(),
            format!("{:.2}%", score.availability * 100.0),
            format!("${:.2}", score.bill),
            format!("{:.1}%", score.saved * 100.0),
            score.moves.to_string(),
            format!("{:.3}", score.j),
            format!("{j_over_optimum:.3}"),
        ]
    };
    format!(
        "{}\n\
         Staying On-Demand costs ${:.2}. A move is {} min down within a zone, and {} across zones.\n\
         Each minute down is worth {} of On-Demand.\n\n\
         {}\n\n\
         J is the bill plus the worth of the downtime, over the bill of staying On-Demand.",
        described(recording),
        recording.hours() * costs.on_demand_price,
        minutes(costs.moves.within_zone),
        minutes(costs.moves.across_zones),
        costs.downtime_weight,
        right_aligned(
            ["Policy", "Availability", "Bill", "Saved", "Moves", "J", "J / optimum"],
            replay.rows.iter().map(row)
        ),
    )
}

fn described(recording: &Recording) -> String {
    let zones = recording.traces().iter().map(Trace::zone).join(", ");
    format!(
        "{zones}: {:.1} days, a sample every {} s.",
        recording.hours() / 24.0,
        recording.gap().as_seconds_f64()
    )
}

/// All but the first column.
fn right_aligned<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}
