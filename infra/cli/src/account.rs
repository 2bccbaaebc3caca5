//! Which installation a command talks to, and how AWS's errors are worded.

use std::error::Error;

use anyhow::{Result, anyhow, ensure};
use aws_config::retry::RetryConfig;
use aws_config::{Region, SdkConfig};
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};

#[derive(clap::Args)]
#[command(next_help_heading = "Installation")]
pub struct Args {
    /// Name of the installation
    #[arg(id = "installation", long = "name", value_name = "NAME", global = true, env = "SPOTKEEPER_NAME")]
    #[arg(default_value = spotkeeper_stack::INSTALLATION, value_parser = installation_name)]
    pub name: String,
    /// AWS Region [default: from your AWS configuration]
    #[arg(long, global = true)]
    region: Option<String>,
    /// Profile in your AWS configuration
    #[arg(long, global = true)]
    profile: Option<String>,
}

/// The name goes into bucket, role and function names, so it meets the strictest of their rules.
fn installation_name(name: &str) -> Result<String> {
    let allowed = |character: char| matches!(character, 'a'..='z' | '0'..='9' | '-');
    ensure!(
        name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.chars().all(allowed)
            && (3..=24).contains(&name.len()),
        "use 3 to 24 lower-case letters, digits and hyphens, starting with a letter"
    );
    Ok(name.to_owned())
}

/// One control plane, deployed or about to be.
pub struct Installation {
    pub name: String,
    pub region: Region,
    pub config: SdkConfig,
}

impl Args {
    pub async fn connect(self) -> Result<Installation> {
        let mut loader = aws_config::from_env().retry_config(RetryConfig::standard().with_max_attempts(6));
        if let Some(region) = self.region {
            loader = loader.region(Region::new(region));
        }
        if let Some(profile) = self.profile {
            loader = loader.profile_name(profile);
        }
        Installation::new(self.name, loader.load().await)
    }
}

impl Installation {
    pub fn new(name: String, config: SdkConfig) -> Result<Self> {
        let region = config
            .region()
            .ok_or_else(|| anyhow!("no AWS Region is set: pass --region or set AWS_REGION"))?;
        Ok(Self { name, region: region.clone(), config })
    }

    pub fn in_sandbox(endpoints: &spotkeeper_stack::Endpoints) -> Result<Self> {
        Self::new(spotkeeper_stack::INSTALLATION.to_owned(), endpoints.sdk_config())
    }

    /// Whether the functions will run on this machine rather than in Lambda.
    pub fn is_local(&self) -> bool {
        self.config.endpoint_url().is_some_and(|url| url.starts_with("http://127.0.0.1:"))
    }
}

pub trait SdkResult<T> {
    /// Words a failure as "could not `action`", followed by what the service said.
    fn could_not(self, action: &str) -> Result<T>;

    /// Turns the failures that mean "there is no such thing" into `None`.
    fn unless_missing(self, is_missing: impl FnOnce(&str, &str) -> bool, action: &str) -> Result<Option<T>>;
}

impl<T, E> SdkResult<T> for Result<T, SdkError<E>>
where
    E: ProvideErrorMetadata + Error + Send + Sync + 'static,
{
    fn could_not(self, action: &str) -> Result<T> {
        self.map_err(|error| match (error.code(), error.message()) {
            (Some(code), Some(message)) => anyhow!("could not {action}: {message} ({code})"),
            _ => anyhow::Error::new(error).context(format!("could not {action}")),
        })
    }

    fn unless_missing(self, is_missing: impl FnOnce(&str, &str) -> bool, action: &str) -> Result<Option<T>> {
        match &self {
            Err(error)
                if is_missing(error.code().unwrap_or_default(), error.message().unwrap_or_default()) =>
            {
                Ok(None)
            }
            _ => self.could_not(action).map(Some),
        }
    }
}
