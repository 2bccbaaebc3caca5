//! `deploy` and `destroy`: the life cycle of the control plane.

mod artifacts;
mod default_key;
pub mod doctor;
mod package;
mod settings;
mod snapshots;
mod spot_role;
mod table;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use aws_sdk_cloudformation::types::Stack;
use itertools::Itertools;
use serde::Serialize;
use spotkeeper_core::control::doctor::Finding;

use crate::account::Installation;
use crate::console::{Console, show};
use crate::stacks::{self, Change, StackDriver, Template};
use crate::terminal::{self, Progress};
use artifacts::Bucket;
use package::Binary;
use table::Table;

#[derive(clap::Args, Default)]
pub struct DeployArgs {
    /// Folder with the function binaries [default: beside this command, or ../functions]
    #[arg(long, value_name = "DIR")]
    functions: Option<PathBuf>,
    /// Upload and show the change set, but do not execute it
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    settings: settings::Settings,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Deployment {
    changes: Vec<Change>,
    outputs: BTreeMap<String, String>,
    findings: Vec<Finding>,
}

pub async fn deploy(installation: &Installation, args: &DeployArgs, json: bool) -> Result<()> {
    let Installation { name, region, config } = installation;
    let driver = StackDriver::new(config, name);
    let deployed = control_plane(installation, &driver).await?;
    // The parameter came with the roles that need snapshots to be opted in.
    let has_keys = |stack: &Stack| {
        stack.parameters().iter().any(|it| it.parameter_key() == Some(default_key::PARAMETER))
    };
    if deployed.as_ref().is_some_and(|stack| !has_keys(stack)) {
        snapshots::check_opted_in(installation).await?;
    }
    let keys = default_key::add_to(installation, setting(deployed.as_ref(), default_key::PARAMETER)).await;
    let change_set = propose(installation, &driver, deployed.as_ref(), args, keys).await?;
    if !args.dry_run {
        spot_role::ensure(installation).await;
    }
    match &change_set {
        None => terminal::note(format!("{name} in {region} is up to date.")),
        Some(change_set) => {
            let rows =
                change_set.changes.iter().map(|it| [&it.action, &it.resource, &it.r#type].map(String::clone));
            terminal::note(format!("{}\n", terminal::table(&["CHANGE", "RESOURCE", "TYPE"], rows)));
            if args.dry_run {
                driver.discard(change_set).await?;
                terminal::note("This was a dry run, and the stack is as it was.");
            } else {
                let executed = driver.execute(change_set, &Progress::start("Executing the change set")).await;
                executed.map_err(|error| explain_start_checks(name, error))?;
                terminal::note(format!("\nDeployed {name} in {region}."));
            }
        }
    }
    let stack = driver.current().await?;
    if !args.dry_run {
        let table = Table::find(installation).await?;
        table.with_context(|| format!("the table {name} is gone: restore it as docs/operations.md shows, or destroy and deploy again"))?.protect().await?;
    }
    let findings = match stack.as_ref().filter(|_| !args.dry_run) {
        Some(stack) => doctor::examine(installation, stack).await,
        None => Vec::new(),
    };
    let deployment = Deployment {
        changes: change_set.map(|change_set| change_set.changes).unwrap_or_default(),
        outputs: stack.as_ref().map(stacks::outputs).unwrap_or_default(),
        findings,
    };
    if json {
        return terminal::print_json(&deployment);
    }
    if !args.dry_run {
        terminal::print(terminal::table(&[], deployment.outputs.into_iter().map(<[_; 2]>::from)))?;
        terminal::note(format!("\n{}", doctor::report(&deployment.findings)));
    }
    Ok(())
}

/// The value of one of the stack's parameters, or nothing.
fn setting<'a>(stack: Option<&'a Stack>, key: &str) -> &'a str {
    let mut parameters = stack.map(Stack::parameters).unwrap_or_default().iter();
    parameters
        .find(|it| it.parameter_key() == Some(key))
        .and_then(|it| it.parameter_value())
        .unwrap_or_default()
}

/// All that CloudFormation knows of a function that cannot start is that it did not answer.
fn explain_start_checks(name: &str, error: Error) -> Error {
    let said = error.to_string();
    let silent = said.lines().filter(|line| !line.contains("cancelled"));
    let silent = silent.filter_map(|line| Some(line.split_once("StartCheck:")?.0.trim().to_lowercase()));
    let advice = silent.map(|function| {
        format!("\nThe {function} function did not start, or could not reach AWS. Its log is /aws/lambda/{name}-{function}.")
    });
    anyhow!("{error:#}{}", advice.unique().join(""))
}

/// Deploys into an empty account, with the default settings and no report, as a sandbox needs.
pub async fn deploy_quietly(installation: &Installation) -> Result<()> {
    let driver = StackDriver::new(&installation.config, &installation.name);
    spot_role::create(installation).await?;
    match propose(installation, &driver, None, &DeployArgs::default(), None).await? {
        Some(change_set) => {
            driver.execute(&change_set, &Progress::quiet("Deploying the control plane")).await
        }
        None => Ok(()),
    }
}

async fn propose(
    installation: &Installation,
    driver: &StackDriver,
    deployed: Option<&Stack>,
    args: &DeployArgs,
    default_keys: Option<String>,
) -> Result<Option<stacks::ChangeSet>> {
    let progress = Progress::start("Packaging the functions");
    let binaries = package::find_functions(args.functions.as_deref())?;
    let architecture = package::architecture(&binaries)?;
    let package = if installation.is_local() { Binary::for_sandbox } else { Binary::for_lambda };
    let bootstraps = binaries.iter().map(package).try_collect()?;

    // Only a first deployment asks: a stack that made its table must go on owning it.
    let existing_table = match deployed {
        Some(_) => None,
        None => Some(Table::find(installation).await?.is_some().to_string()),
    };
    let derived = [
        ("Name", Some(installation.name.clone())),
        ("Architecture", Some(architecture.to_owned())),
        ("ExistingTable", existing_table),
        (default_key::PARAMETER, default_keys),
    ];
    let earlier = deployed.map(Stack::parameters).unwrap_or_default();
    let values = derived.into_iter().chain(args.settings.values()).collect_vec();
    settings::check_grants(&values, earlier)?;
    let parameters = settings::parameters(values, earlier);

    progress.activity("Uploading the functions");
    let template = Bucket::of(installation).await?.publish(bootstraps).await?;
    progress.activity("Creating a change set");
    driver.propose(Template::Url(template), parameters).await
}

pub async fn destroy(installation: &Installation, delete_table: bool) -> Result<()> {
    let Installation { name, region, config } = installation;
    let driver = StackDriver::new(config, name);
    let deployed = control_plane(installation, &driver).await?.is_some();
    let table = if deployed || delete_table { Table::find(installation).await? } else { None };
    if let Some(table) = &table {
        refuse_while_managing(installation, table).await?;
    }
    if deployed {
        driver.delete(&Progress::start("Deleting the stack")).await?;
        terminal::note(format!("\nRemoved {name} from {region}."));
    } else {
        terminal::note(format!("{name} is not deployed in {region}."));
    }
    match table {
        Some(table) if delete_table => {
            table.delete().await?;
            terminal::note("Its table is deleted.");
        }
        Some(_) => terminal::note("Its table is kept, and a reinstall reuses it."),
        None => {}
    }
    Bucket::of(installation).await?.remove().await
}

/// Without a control plane, instances would run on unwatched and their stacks could not be deleted.
async fn refuse_while_managing(installation: &Installation, table: &Table) -> Result<()> {
    let console = Console::new(installation);
    if !console.exists().await? {
        let managed = table.resources().await?;
        ensure!(
            managed.is_empty(),
            "the table still holds these resources. Run `spotkeeper deploy` to manage them again, and delete \
             them first:\n  {}",
            managed.join("\n  ")
        );
        return Ok(());
    }
    let list = console.list().await?;
    let managed = show::items(&list["Resources"]).iter().filter(|resource| resource["State"] != "deleted");
    let managed = managed.cloned().collect_vec();
    ensure!(
        managed.is_empty(),
        "{} still manages these resources. Delete their stacks, or run `spotkeeper delete ID`:\n{}",
        installation.name,
        show::resources(&managed)
    );
    Ok(())
}

/// The stack with the installation's name, which must be a control plane if it exists.
async fn control_plane(installation: &Installation, driver: &StackDriver) -> Result<Option<Stack>> {
    let Some(stack) = driver.current().await? else { return Ok(None) };
    let keys = stack.parameters().iter().filter_map(|parameter| parameter.parameter_key()).collect_vec();
    if !["Name", "PassRoleArns", "ExistingTable"].iter().all(|key| keys.contains(key)) {
        bail!("the stack {} is not a spotkeeper control plane: choose another --name", installation.name);
    }
    Ok(Some(stack))
}
