//! Installs and runs ministack, the emulator for everything but EC2 and load balancers.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use sha2::{Digest, Sha256};
use spotkeeper_simulator::known;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::{Endpoints, Folder, folder, remote};

const REQUIREMENTS: &str = include_str!("../ministack/requirements.txt");
const LAUNCHER: &str = include_str!("../ministack/launch.py");
const RESOURCES: &str = include_str!("../ministack/resources.py");
const START_LIMIT: Duration = Duration::from_secs(120);

/// Gives a Python that has the pinned packages, and installs them on first use.
pub async fn install() -> Result<PathBuf> {
    let cache = folder::cache()?;
    let home = cache.join(format!("ministack-{}", hex::encode(&Sha256::digest(REQUIREMENTS)[..6])));
    let (python, finished) = (home.join("bin/python"), home.join("installed"));

    // Sandboxes that start together take turns, and all but the first find the work done.
    fs::create_dir_all(&cache).with_context(|| format!("could not create {}", cache.display()))?;
    let lock = File::create(home.with_extension("lock"))?;
    let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;

    if !(finished.exists() && python.exists()) {
        let requirements = home.join("requirements.txt");
        let steps = async {
            run(tokio::process::Command::new("python3").args(["-m", "venv", "--clear"]).arg(&home)).await?;
            fs::write(&requirements, REQUIREMENTS)?;
            run(tokio::process::Command::new(&python)
                .args(["-m", "pip", "install", "-qr"])
                .arg(&requirements))
            .await
        };
        steps
            .await
            .context("could not install ministack, which needs Python 3.10 or later with venv and pip")?;
        File::create(finished)?;
    }
    Ok(python)
}

async fn run(command: &mut tokio::process::Command) -> Result<()> {
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    Ok(())
}

pub struct Ministack {
    process: Child,
    log: PathBuf,
    _scratch: TempDir,
}

impl Ministack {
    pub async fn start(python: &Path, folder: &Folder, endpoints: &Endpoints) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("scratch-").tempdir_in(folder.path())?;
        let log = File::create(folder.log())?;
        // The launcher imports it from its working folder.
        fs::write(scratch.path().join("resources.py"), RESOURCES)?;
        // Functions inherit this whole environment, so none of the user's may be in it.
        let process = Command::new(python)
            .args(["-c", LAUNCHER])
            .env_clear()
            .envs(endpoints.environment())
            .envs(["HOME", "TMPDIR", "SANDBOX_SCRATCH"].map(|name| (name, scratch.path())))
            .env("SANDBOX_IMAGE_PARAMETERS", serde_json::to_string(&BTreeMap::from(known::IMAGE_PARAMETERS))?)
            .env("GATEWAY_PORT", endpoints.ministack_port.to_string())
            .env("MINISTACK_ACCOUNT_ID", known::ACCOUNT)
            .env("AUTH", "true")
            // The planners' waits are sized for EC2's delays, which are far shorter here.
            .env("SFN_WAIT_SCALE", "0.1")
            // By default it listens on every interface, opens more ports and manages Docker containers.
            .envs([("BIND_HOST", "127.0.0.1"), ("MINISTACK_HOST", "127.0.0.1")])
            .envs([("IOT_MTLS_ENABLED", "0"), ("SFTP_ENABLED", "0"), ("LAMBDA_EXECUTOR", "local")])
            .env("DOCKER_HOST", format!("unix://{}/no-docker", scratch.path().display()))
            .current_dir(scratch.path())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("could not run {}", python.display()))?;

        let mut ministack = Self { process, log: folder.log(), _scratch: scratch };
        tokio::select! {
            failure = ministack.failure() => return Err(failure),
            ready = timeout(START_LIMIT, until_healthy(endpoints)) => match ready {
                Ok(ready) => ready?,
                Err(_) => bail!("ministack did not start: see {}", folder.log().display()),
            },
        }
        Ok(ministack)
    }

    /// Waits for the process to end, which it never does of its own accord.
    pub async fn failure(&mut self) -> anyhow::Error {
        while let Ok(None) = self.process.try_wait() {
            sleep(Duration::from_millis(200)).await;
        }
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        anyhow!("ministack ended: {} (see {})", log.lines().last().unwrap_or_default(), self.log.display())
    }
}

async fn until_healthy(endpoints: &Endpoints) -> Result<()> {
    let (http, health) = (remote::http_client()?, format!("{}/_ministack/health", endpoints.ministack()));
    while !http.get(&health).send().await.is_ok_and(|reply| reply.status().is_success()) {
        sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

impl Drop for Ministack {
    fn drop(&mut self) {
        // Both fail only if the processes have already ended.
        let _ = killpg(Pid::from_raw(self.process.id().cast_signed()), Signal::SIGKILL);
        let _ = self.process.wait();
    }
}
