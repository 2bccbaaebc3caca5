//! `spotkeeper replay --members`: the report for a group.

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Map, Value, json};
use spotkeeper_core::replay::{GroupCosts, GroupReplay, GroupRow, Recording, Trace, replay_group};

use super::{Args, described, minutes, plot, right_aligned, write};

/// Writes the files that were asked for, and returns the text to print.
pub(super) fn report(args: &Args, recording: &Recording, costs: &GroupCosts) -> Result<String> {
    let replay = replay_group(recording, costs);
    if let Some(file) = &args.path {
        let held = |counts: &Vec<u32>| -> Map<String, Value> {
            let places = recording.places().zip(counts).filter(|(_, count)| **count > 0);
            places.map(|(place, count)| (recording.name_of(place).into(), json!(count))).collect()
        };
        write(file, &serde_json::to_string(&replay.path.iter().map(held).collect_vec())?)?;
    }
    if let Some(file) = &args.plot {
        write(file, &plot::members(recording, &replay.path, costs.members).to_string())?;
    }
    Ok(if args.json { as_json(costs, recording, &replay) } else { as_table(costs, recording, &replay) })
}

fn as_json(costs: &GroupCosts, recording: &Recording, replay: &GroupReplay) -> String {
    let report = json!({
        "zones": recording.traces().iter().map(Trace::zone).collect_vec(),
        "samples": recording.samples(),
        "gap_seconds": recording.gap().as_seconds_f64(),
        "on_demand_price": costs.on_demand_price,
        "members": costs.members,
        "move_minutes": minutes(costs.boot),
        "downtime_weight": costs.downtime_weight,
        "policies": replay.rows,
    });
    format!("{report:#}")
}

fn as_table(costs: &GroupCosts, recording: &Recording, replay: &GroupReplay) -> String {
    let row =
        |GroupRow { name, bill_share, j, minutes_below_half, launches, j_over_best_rule }: &GroupRow| {
            [
                (*name).to_owned(),
                format!("{bill_share:.3}"),
                format!("{minutes_below_half:.0}"),
                launches.to_string(),
                format!("{j:.3}"),
                format!("{j_over_best_rule:.3}"),
            ]
        };
    format!(
        "{}\n{} must serve, each {} min after its launch. A minute with none is worth {} of On-Demand.\n\n{}\n\n\
         The bill is over that of On-Demand. J adds the weight times the mean square of the share that is missing.",
        described(recording),
        costs.members,
        minutes(costs.boot),
        costs.downtime_weight,
        right_aligned(
            ["Policy", "Bill", "Minutes below half", "Launches", "J", "J / best rule"],
            replay.rows.iter().map(row)
        ),
    )
}
