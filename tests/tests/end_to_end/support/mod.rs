//! An account with the control plane in it, and the ways a user reaches it.

mod front_ends;
mod replies;
mod stack;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use aws_config::SdkConfig;
use aws_sdk_ec2::types::{Filter, Instance, InstanceStateName};
use serde_json::{Value, json};
use spotkeeper_stack::{Folder, INSTALLATION, Sandbox};
use tokio::process::Command;
use tokio::runtime::Runtime;

pub use front_ends::{git_repository, page_block, unpacked_front_ends};
pub use stack::Stack;

pub const IMAGE: &str = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";

/// `make test-live` sets this to the name of the installation that it has deployed.
const LIVE_INSTALLATION: &str = "SPOTKEEPER_LIVE_INSTALLATION";

/// Outlives each test's own runtime, as a shared sandbox must.
static BACKGROUND: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime"));

pub struct Account {
    pub installation: String,
    pub config: SdkConfig,
    pub ec2: aws_sdk_ec2::Client,
    sandbox: Option<(Arc<Sandbox>, Folder)>,
}

/// The binaries are beside the folder of this test's own.
pub fn spotkeeper() -> Result<Command> {
    let path = env::current_exe()?.ancestors().nth(2).context("a target folder")?.join("spotkeeper");
    ensure!(path.exists(), "{} is missing: run `make build`", path.display());
    let mut command = Command::new(path);
    command.stdin(Stdio::null()).kill_on_drop(true);
    Ok(command)
}

pub fn repository() -> Result<PathBuf> {
    Ok(Path::new(&env::var("CARGO_MANIFEST_DIR")?).join(".."))
}

/// Kept after the run, for its log.
pub fn new_folder() -> Result<Folder> {
    let tests = env::current_exe()?.with_file_name("../../tmp");
    std::fs::create_dir_all(&tests)?;
    Folder::new(&tempfile::Builder::new().prefix("sandbox-").tempdir_in(tests)?.keep())
}

/// Standard output, or an error that holds all that it printed.
pub async fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().await?;
    let [printed, said] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "{}: {said}{printed}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Looks until there is something to see. The limit only keeps a broken product from hanging the run.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    let limit = Duration::from_secs(if env::var_os(LIVE_INSTALLATION).is_some() { 1800 } else { 300 });
    let (start, mut pause) = (Instant::now(), Duration::from_millis(200));
    loop {
        if let Some(found) = look().await? {
            return Ok(found);
        }
        ensure!(start.elapsed() < limit, "gave up waiting for {what}");
        tokio::time::sleep(pause).await;
        pause = pause.max(start.elapsed() / 30);
    }
}

/// Prints the verdict on something that the code relies on and AWS does not document.
pub fn confirm(fact: &str, holds: bool) -> Result<()> {
    println!("fact: {fact}: {}", if holds { "confirmed" } else { "REFUTED" });
    ensure!(holds, "refuted: {fact}");
    Ok(())
}

pub fn filter(name: &str, value: &str) -> Filter {
    Filter::builder().name(name).values(value).build()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Account {
    /// A sandbox of the test's own, with nothing deployed.
    pub async fn empty() -> Result<Self> {
        let folder = new_folder()?;
        let start = folder.clone();
        let sandbox = BACKGROUND.spawn(async move { Sandbox::start(&start).await }).await??;
        sandbox.announce()?;
        Ok(Self::in_sandbox(Arc::new(sandbox), folder))
    }

    /// The sandbox that tests share, with one hosted zone allowed. It ends with this process.
    pub async fn shared() -> Result<Self> {
        static SHARED: tokio::sync::OnceCell<Account> = tokio::sync::OnceCell::const_new();
        let deployed = SHARED.get_or_try_init(async || {
            let account = Self::empty().await?;
            let zone =
                json!({"Type": "AWS::Route53::HostedZone", "Properties": {"Name": "example.internal"}});
            let template = json!({"Resources": {"It": zone}, "Outputs": {"Id": {"Value": {"Ref": "It"}}}});
            let zone = Stack::create(&account, "zone", &template).await?.output("Id");
            account.run(&["deploy", "--hosted-zone", &zone]).await.map(|_| account)
        });
        let (sandbox, folder) = deployed.await?.sandbox.clone().context("a sandbox")?;
        Ok(Self::in_sandbox(sandbox, folder))
    }

    /// The shared sandbox, or under `make test-live` the account of the AWS configuration.
    pub async fn any() -> Result<Self> {
        let Ok(installation) = env::var(LIVE_INSTALLATION) else { return Self::shared().await };
        let config = aws_config::load_from_env().await;
        let ec2 = aws_sdk_ec2::config::Builder::from(&config).interceptor(replies::SaveReplies).build();
        Ok(Self { installation, ec2: aws_sdk_ec2::Client::from_conf(ec2), config, sandbox: None })
    }

    fn in_sandbox(sandbox: Arc<Sandbox>, folder: Folder) -> Self {
        let config = sandbox.endpoints().sdk_config();
        let ec2 = aws_sdk_ec2::Client::new(
            &config.to_builder().endpoint_url(sandbox.endpoints().simulator()).build(),
        );
        Self { installation: INSTALLATION.to_owned(), config, ec2, sandbox: Some((sandbox, folder)) }
    }

    pub fn sandbox(&self) -> Result<&Sandbox> {
        self.sandbox
            .as_ref()
            .map(|(sandbox, _)| sandbox.as_ref())
            .ok_or_else(|| anyhow!("this is not a sandbox"))
    }

    pub fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = spotkeeper()?;
        if let Some((sandbox, folder)) = &self.sandbox {
            command
                .env_clear()
                .envs(sandbox.endpoints().environment())
                .env("SPOTKEEPER_SANDBOX_DIR", folder.path());
        }
        command.env("SPOTKEEPER_NAME", &self.installation).args(arguments);
        Ok(command)
    }

    /// Another program, with the sandbox as its only AWS.
    pub fn program(&self, name: &str, folder: &Path) -> Result<Command> {
        let mut command = Command::new(name);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AWS_")) {
            command.env_remove(name);
        }
        command.envs(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"].map(|name| (name, "/dev/null")));
        command.envs(self.sandbox()?.endpoints().environment()).current_dir(folder);
        command.stdin(Stdio::null()).kill_on_drop(true);
        Ok(command)
    }

    pub async fn run(&self, arguments: &[&str]) -> Result<String> {
        output_of(&mut self.command(arguments)?)
            .await
            .with_context(|| format!("spotkeeper {}", arguments.join(" ")))
    }

    pub async fn json(&self, arguments: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(&self.run(&[arguments, &["--json"]].concat()).await?)?)
    }

    /// What the command says when it fails, as it must.
    pub async fn refusal(&self, arguments: &[&str]) -> Result<String> {
        let output = self.command(arguments)?.output().await?;
        let said = String::from_utf8(output.stderr)?;
        ensure!(output.status.code() == Some(1), "spotkeeper {arguments:?} gave {}: {said}", output.status);
        Ok(said)
    }

    /// Runs `apply --wait`, and gives the resource's description.
    pub async fn apply(&self, kind: &str, name: &str, properties: &Value) -> Result<Value> {
        let file = tempfile::NamedTempFile::new()?;
        serde_json::to_writer(&file, properties)?;
        self.json(&["apply", kind, name, &file.path().to_string_lossy(), "--wait"]).await
    }

    /// Waits until a resource is settled on an instance other than `old`, and gives its description.
    pub async fn replacement_of(&self, id: &str, old: &str) -> Result<Value> {
        eventually("a replacement", async || {
            let resource = self.json(&["status", id]).await?;
            let current = text(&resource["Attributes"]["InstanceId"]);
            Ok((resource["Settled"] == true && !current.is_empty() && current != old).then_some(resource))
        })
        .await
    }

    pub async fn default_subnets(&self) -> Result<Vec<String>> {
        let reply = self.ec2.describe_subnets().filters(filter("default-for-az", "true")).send().await?;
        Ok(reply.subnets().iter().filter_map(|subnet| subnet.subnet_id.clone()).take(3).collect())
    }

    /// Every instance that matches, as EC2 itself tells it, ended ones included.
    pub async fn instances_where(&self, name: &str, value: &str) -> Result<Vec<Instance>> {
        let pages =
            self.ec2.describe_instances().filters(filter(name, value)).into_paginator().items().send();
        let reservations = pages.try_collect().await?;
        Ok(reservations
            .into_iter()
            .flat_map(|reservation| reservation.instances.unwrap_or_default())
            .collect())
    }

    /// The sorted ids of a resource's instances that are not on their way out.
    pub async fn live_instances(&self, id: &str) -> Result<Vec<String>> {
        let mut instances = self.instances_where("tag:spotkeeper:resource", id).await?;
        instances.retain(|instance| {
            let state = instance.state().and_then(|state| state.name());
            !matches!(state, Some(InstanceStateName::ShuttingDown | InstanceStateName::Terminated))
        });
        let mut ids: Vec<_> = instances.into_iter().filter_map(|instance| instance.instance_id).collect();
        ids.sort();
        Ok(ids)
    }

    /// Whatever of a resource could still cost money or launch something.
    pub async fn leftovers(&self, id: &str) -> Result<Vec<String>> {
        let owned = || filter("tag:spotkeeper:resource", id);
        let mut left = self.live_instances(id).await?;

        let states =
            Filter::builder().name("state").values("open").values("active").values("disabled").build();
        let requests =
            self.ec2.describe_spot_instance_requests().filters(owned()).filters(states).send().await?;
        left.extend(
            requests.spot_instance_requests().iter().filter_map(|it| it.spot_instance_request_id.clone()),
        );

        let states = Filter::builder().name("status").values("available").values("in-use").build();
        let volumes = self.ec2.describe_volumes().filters(owned()).filters(states).send().await?;
        left.extend(volumes.volumes().iter().filter_map(|volume| volume.volume_id.clone()));

        let interfaces = self.ec2.describe_network_interfaces().filters(owned()).send().await?;
        left.extend(interfaces.network_interfaces().iter().filter_map(|it| it.network_interface_id.clone()));

        let templates = self.ec2.describe_launch_templates().filters(owned()).send().await?;
        left.extend(templates.launch_templates().iter().filter_map(|it| it.launch_template_id.clone()));
        Ok(left)
    }
}
