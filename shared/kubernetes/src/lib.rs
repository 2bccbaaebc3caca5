//! The Kubernetes adapter. Internal to spotkeeper: no stable API.
//!
//! It reads a cluster into the autoscaler's snapshot and carries out its actions, needing no more than the
//! roles in `infra/kubernetes`. Kubernetes types and status codes stop here. Nothing is retried: the next
//! pass looks again.

mod act;
mod budget;
mod lean;
mod node;
mod pod;
mod read;
mod requests;
mod rules;
mod volumes;

use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::json;
use spotkeeper_core::autoscaler::Credentials;

pub use read::READ_TIME_LIMIT;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// The longest silence from the API server.
const READ_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Clone)]
pub struct Connection {
    client: Client,
}

/// Written for the user, who sees it as the reason for a frozen group or a stalled drain.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the endpoint or certificate cannot be used: {0}")]
    Settings(String),
    #[error("the cluster does not accept the token; check the EKS access entry or the token in SSM")]
    Unauthorized,
    #[error("{0}; apply spotkeeper's RBAC role")]
    Forbidden(String),
    #[error("the API server answered {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("no answer from the API server: {0}")]
    Transport(String),
    #[error("the API server took more than {0:?}")]
    TooSlow(Duration),
}

impl Connection {
    /// Trusts only the given authority. Sends nothing yet.
    pub async fn new(credentials: &Credentials) -> Result<Self, Error> {
        let unusable = |error: &dyn std::error::Error| Error::Settings(root_cause(error));
        let authority: String = credentials.certificate_authority_data.split_whitespace().collect();
        let kubeconfig: Kubeconfig = serde_json::from_value(json!({
            "current-context": "only",
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
            "clusters": [{"name": "only", "cluster": {
                "server": credentials.endpoint.trim(),
                "certificate-authority-data": authority,
            }}],
            "users": [{"name": "only", "user": {"token": credentials.token.trim()}}],
        }))
        .map_err(|error| unusable(&error))?;
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
            .await
            .map_err(|error| unusable(&error))?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(READ_TIMEOUT);
        config.default_retry = false;
        // Like the AWS clients, go direct whatever HTTPS_PROXY says.
        config.proxy_url = None;
        Ok(Self { client: Client::try_from(config).map_err(|error| unusable(&error))? })
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => match status.code {
                401 => Self::Unauthorized,
                403 => Self::Forbidden(status.message),
                // A proxy in the way may answer with a whole web page.
                code => Self::Refused { code, message: status.message.chars().take(300).collect() },
            },
            other => Self::Transport(root_cause(&other)),
        }
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(limit, work).await.map_err(|_| Error::TooSlow(limit))?
}
