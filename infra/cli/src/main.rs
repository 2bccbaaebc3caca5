//! The spotkeeper command.

mod account;
mod console;
mod dashboard;
mod demo;
mod document;
mod install;
mod replay;
mod sandbox;
mod scan;
mod stacks;
mod terminal;
mod types;
mod validate;

use std::io::{self, ErrorKind, Write};
use std::process::{self, ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser};
use futures::future::{AbortHandle, Abortable};
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::spawn_blocking;

use console::Console;

const FAILED: u8 = 1;
const STILL_WORKING: u8 = 3;
/// What a shell adds to the number of the signal that ended a command.
const SIGNALLED: i32 = 128;

/// Keeps workloads running on EC2 Spot capacity.
#[derive(Parser)]
#[command(name = "spotkeeper", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    installation: account::Args,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show what your instances and Auto Scaling groups would cost on Spot. It only reads, and needs no install
    Scan(scan::Args),
    /// Install or upgrade the control plane in your AWS account
    Deploy(install::DeployArgs),
    /// Remove the control plane, once it manages nothing
    Destroy {
        /// Also lift the deletion protection of its table, and delete that. A reinstall would reuse it
        #[arg(long)]
        delete_table: bool,
    },
    /// Check the account for what would stop a recovery. It changes nothing
    Doctor,
    #[command(flatten)]
    Console(console::Command),
    /// Serve the dashboard on this machine, and print its address
    Dashboard(dashboard::Args),
    /// Check templates offline
    Validate(validate::Args),
    /// Show the instance types that a node's or a group's properties would use, with their prices
    Types(types::Args),
    /// Score placement on recorded Spot markets
    Replay(replay::Args),
    /// Watch it work, in a throwaway local AWS
    Demo,
    /// Run and control a local AWS
    Sandbox(sandbox::Args),
    /// Print a completion script for your shell
    Completions { shell: clap_complete::Shell },
}

async fn run(Cli { command, json, installation }: Cli) -> Result<()> {
    match command {
        Command::Deploy(args) => install::deploy(&installation.connect().await?, &args, json).await,
        Command::Destroy { delete_table } => {
            install::destroy(&installation.connect().await?, delete_table).await
        }
        Command::Doctor => install::doctor::run(&installation.connect().await?, json).await,
        Command::Scan(args) => scan::run(&installation.connect().await?, &args, json).await,
        Command::Dashboard(args) => dashboard::run(&installation.connect().await?, &args, json).await,
        Command::Validate(args) => validate::run(&args, &installation.name, json),
        Command::Types(args) => types::run(&installation.connect().await?, &args, json).await,
        Command::Replay(args) => replay::run(&args),
        Command::Demo => demo::run().await,
        Command::Console(action) => {
            console::run(&Console::new(&installation.connect().await?), action, json).await
        }
        Command::Sandbox(args) => sandbox::run(args).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "spotkeeper", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

/// Drops the work when a signal comes, so that a sandbox is stopped and its files are removed.
async fn run_until_signalled(cli: Cli) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (abort, registration) = AbortHandle::new_pair();
    let work = spawn_blocking(|| Handle::current().block_on(Abortable::new(run(cli), registration)));
    tokio::pin!(work);
    let kind = tokio::select! {
        outcome = &mut work => return outcome??,
        _ = interrupt.recv() => SignalKind::interrupt(),
        _ = terminate.recv() => SignalKind::terminate(),
    };
    abort.abort();
    // Work that is blocked, on standard input for one, cannot be dropped and has nothing to clean up.
    let _ = tokio::time::timeout(std::time::Duration::from_secs(1), work).await;
    process::exit(SIGNALLED + kind.as_raw_value())
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run_until_signalled(Cli::parse()).await else { return ExitCode::SUCCESS };
    // The reader has had enough, as with `| head`.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    terminal::note(format!("error: {error:#}"));
    ExitCode::from(if error.is::<console::StillWorking>() { STILL_WORKING } else { FAILED })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_arguments_clash() {
        Cli::command().debug_assert();
    }
}
