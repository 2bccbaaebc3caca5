//! `deploy` and `destroy`: the life cycle of the control plane.

mod artifacts;
mod package;
mod settings;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use aws_sdk_cloudformation::types::Stack;
use aws_sdk_dynamodb::types::GlobalSecondaryIndexDescription;
use itertools::Itertools;
use serde::Serialize;

use crate::account::{Installation, SdkResult};
use crate::console::{Console, show};
use crate::stacks::{self, Change, StackDriver, Template};
use crate::terminal::{self, Progress};
use artifacts::Bucket;
use package::Binary;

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
}

pub async fn deploy(installation: &Installation, args: &DeployArgs, json: bool) -> Result<()> {
    let Installation { name, region, config } = installation;
    let driver = StackDriver::new(config, name);
    let change_set = propose(installation, &driver, args).await?;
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
                ensure_spot_role(installation).await;
                driver.execute(change_set, &Progress::start("Executing the change set")).await?;
                terminal::note(format!("\nDeployed {name} in {region}."));
            }
        }
    }
    let deployment = Deployment {
        changes: change_set.map(|change_set| change_set.changes).unwrap_or_default(),
        outputs: driver.current().await?.as_ref().map(stacks::outputs).unwrap_or_default(),
    };
    if json {
        return terminal::print_json(&deployment);
    }
    if !args.dry_run {
        terminal::print(terminal::table(&[], deployment.outputs.into_iter().map(<[_; 2]>::from)))?;
    }
    Ok(())
}

/// Deploys with the default settings and no report, as a sandbox needs.
pub async fn deploy_quietly(installation: &Installation) -> Result<()> {
    let driver = StackDriver::new(&installation.config, &installation.name);
    match propose(installation, &driver, &DeployArgs::default()).await? {
        Some(change_set) => {
            driver.execute(&change_set, &Progress::quiet("Deploying the control plane")).await
        }
        None => Ok(()),
    }
}

async fn propose(
    installation: &Installation,
    driver: &StackDriver,
    args: &DeployArgs,
) -> Result<Option<stacks::ChangeSet>> {
    let progress = Progress::start("Packaging the functions");
    let binaries = package::find_functions(args.functions.as_deref())?;
    let architecture = package::architecture(&binaries)?;
    let package = if installation.is_local() { Binary::for_sandbox } else { Binary::for_lambda };
    let bootstraps = binaries.iter().map(package).try_collect()?;

    let deployed = control_plane(installation, driver).await?;
    // Only a first deployment asks: a stack that made its table must go on owning it.
    let existing_table = match deployed {
        Some(_) => None,
        None => Some(has_retained_table(installation).await?.to_string()),
    };
    let derived = [
        ("Name", Some(installation.name.clone())),
        ("Architecture", Some(architecture.to_owned())),
        ("ExistingTable", existing_table),
    ];
    let earlier = deployed.as_ref().map(Stack::parameters).unwrap_or_default();
    let parameters = settings::parameters(derived.into_iter().chain(args.settings.values()), earlier);

    progress.activity("Uploading the functions");
    let template = Bucket::of(installation).await?.publish(bootstraps).await?;
    progress.activity("Creating a change set");
    driver.propose(Template::Url(template), parameters).await
}

pub async fn destroy(installation: &Installation, delete_table: bool) -> Result<()> {
    let Installation { name, region, config } = installation;
    let driver = StackDriver::new(config, name);
    if control_plane(installation, &driver).await?.is_none() {
        // With no stack, nothing shows that a table of this name is spotkeeper's.
        ensure!(!delete_table, "{name} is not deployed in {region}, so no table was deleted");
        terminal::note(format!("{name} is not deployed in {region}."));
    } else {
        refuse_while_managing(installation).await?;
        driver.delete(&Progress::start("Deleting the stack")).await?;
        if delete_table {
            let request = aws_sdk_dynamodb::Client::new(config).delete_table().table_name(name);
            request.send().await.could_not("delete the table")?;
        }
        let table = if delete_table { "deleted" } else { "kept, and a reinstall reuses it" };
        terminal::note(format!("\nRemoved {name} from {region}. Its table is {table}."));
    }
    Bucket::of(installation).await?.remove().await
}

/// Without a control plane, instances would run on unwatched and their stacks could not be deleted.
async fn refuse_while_managing(installation: &Installation) -> Result<()> {
    let console = Console::new(installation);
    // An earlier attempt that failed part of the way has already passed this check.
    if !console.exists().await? {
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

async fn has_retained_table(installation: &Installation) -> Result<bool> {
    let request =
        aws_sdk_dynamodb::Client::new(&installation.config).describe_table().table_name(&installation.name);
    let is_missing = |code: &str, _: &str| code == "ResourceNotFoundException";
    let found = request.send().await.unless_missing(is_missing, "look for a retained table")?;
    let Some(table) = found.and_then(|found| found.table) else { return Ok(false) };
    let is_summaries = |index: &GlobalSecondaryIndexDescription| {
        let keys = index.key_schema().iter().map(|key| key.attribute_name()).sorted();
        index.index_name() == Some("summaries") && keys.eq(["pk", "shelf"])
    };
    ensure!(
        table.global_secondary_indexes().iter().any(is_summaries),
        "the DynamoDB table {} lacks spotkeeper's index, so it is not ours to use: choose another --name",
        installation.name
    );
    Ok(true)
}

/// EC2 refuses Spot launches until the account has this role, and the functions may not create it.
///
/// Whoever deploys may not be allowed to look at it either, so a failure is only a warning.
async fn ensure_spot_role(installation: &Installation) {
    const ROLE: &str = "AWSServiceRoleForEC2Spot";
    let iam = aws_sdk_iam::Client::new(&installation.config);
    let outcome = async {
        let role = iam.get_role().role_name(ROLE).send().await;
        if role.unless_missing(|code, _| code == "NoSuchEntity", &format!("check for {ROLE}"))?.is_none() {
            let request = iam.create_service_linked_role().aws_service_name("spot.amazonaws.com");
            request.send().await.could_not(&format!("create {ROLE}"))?;
            terminal::note(format!("Created {ROLE}, which EC2 needs for Spot launches."));
        }
        anyhow::Ok(())
    };
    if let Err(error) = outcome.await {
        terminal::note(format!(
            "warning: {error:#}\nSpot launches fail without it. An administrator can run:\n  \
             aws iam create-service-linked-role --aws-service-name spot.amazonaws.com"
        ));
    }
}
