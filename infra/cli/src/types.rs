//! `spotkeeper types`: what `InstanceRequirements` would resolve to. It needs no installation.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use chrono::Utc;
use itertools::Itertools;
use serde_json::{Value, json};
use spotkeeper_aws::market::Markets;
use spotkeeper_aws::{Observer, Store};
use spotkeeper_core::ids::{Kind, ResourceId};
use spotkeeper_core::record::Record;
use spotkeeper_core::tags::Install;
use spotkeeper_core::{admit, input, to_json};

use crate::account::Installation;
use crate::console::show::{self, items, text};
use crate::document::Document;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// A node's or a group's properties in YAML or JSON, or - for standard input
    file: PathBuf,
}

pub async fn run(Installation { name, config, .. }: &Installation, args: &Args, json: bool) -> Result<()> {
    let (properties, now) = (Document::read(&args.file)?.value, Utc::now());
    let kind = if properties.get("Capacity").is_some() { Kind::SpotGroup } else { Kind::StatefulNode };
    let refused = |mistakes: input::Mistakes| anyhow!(show::mistakes(&mistakes.to_string().into()));
    let spec = input::parse(kind, &properties, false).map_err(refused)?;
    let install = Install { name: name.clone(), ..Install::default() };
    let record = Record::new(ResourceId::named(kind, "preview"), kind, install, None, now);
    let lookup =
        Observer::new(config).lookup(&record, &spec, now).await.context("could not read the account")?;
    let revision = admit::preview(&record, &lookup, spec, now).map_err(refused)?;

    let names = revision.instance_types().into_iter().map(String::from).sorted().collect_vec();
    let market = Markets::new(config, &Store::new(config, name))
        .quote(names.clone(), revision.product().platform(), now)
        .await;
    let row = |name: &String| {
        let facts = revision.pins.types.get(&name.as_str().into())?;
        let pools = revision.pools([&name.as_str().into()]);
        let prices = pools.iter().filter_map(|pool| market.spot_prices.get(pool).copied()).collect_vec();
        Some(json!({
            "InstanceType": name,
            "Architecture": revision.for_type(name).pins.image.architecture,
            "VCpus": facts.vcpus,
            "MemoryGiB": facts.memory_mib as f64 / 1024.0,
            "Zones": prices.len(),
            "SpotPrice": prices.into_iter().min_by(f64::total_cmp),
            "OnDemandPrice": market.on_demand_prices.get(name),
        }))
    };
    let reply = to_json(&json!({"Types": names.iter().filter_map(row).collect_vec()}));
    if json { terminal::print_json(&reply) } else { Ok(terminal::print(table(&reply))?) }
}

fn table(reply: &Value) -> String {
    let row = |found: &Value| {
        let dollars =
            |field: &str| found[field].as_f64().map_or("unknown".into(), |price| format!("{price:.4}"));
        let [name, architecture, vcpus, memory, zones] =
            ["InstanceType", "Architecture", "VCpus", "MemoryGiB", "Zones"].map(|field| text(&found[field]));
        [name, architecture, vcpus, memory, zones, dollars("SpotPrice"), dollars("OnDemandPrice")]
    };
    let header = ["TYPE", "ARCHITECTURE", "VCPUS", "GIB", "ZONES", "LOWEST SPOT $/H", "ON-DEMAND $/H"];
    terminal::table(&header, items(&reply["Types"]).iter().map(row))
}
