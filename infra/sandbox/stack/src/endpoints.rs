//! Where a sandbox listens, and how a client is pointed at it.

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use serde::{Deserialize, Serialize};
use spotkeeper_simulator::known;

use crate::server::{ABSENT_SERVICE, PRICING};

/// ministack's key for the account's root user, and its secret.
const KEY: &str = "test";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Endpoints {
    pub(crate) ministack_port: u16,
    pub(crate) simulator_port: u16,
    /// The ARN of a target group that is behind a balancer and opted in.
    pub target_group: String,
}

impl Endpoints {
    pub fn ministack(&self) -> String {
        format!("http://127.0.0.1:{}", self.ministack_port)
    }

    pub fn simulator(&self) -> String {
        format!("http://127.0.0.1:{}", self.simulator_port)
    }

    /// The variables that send every AWS client here, and keep it from looking for other credentials.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let absent = format!("{}{ABSENT_SERVICE}", self.simulator());
        vec![
            ("AWS_ENDPOINT_URL", self.ministack()),
            ("AWS_ENDPOINT_URL_EC2", self.simulator()),
            ("AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING", self.simulator()),
            ("AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2", self.simulator()),
            ("AWS_ENDPOINT_URL_PRICING", format!("{}{PRICING}", self.simulator())),
            ("AWS_ENDPOINT_URL_SAVINGSPLANS", absent.clone()),
            ("AWS_ENDPOINT_URL_SERVICE_QUOTAS", absent.clone()),
            ("AWS_ENDPOINT_URL_COST_EXPLORER", absent),
            ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false".to_owned()),
            ("AWS_REGION", known::REGION.to_owned()),
            ("AWS_DEFAULT_REGION", known::REGION.to_owned()),
            ("AWS_ACCESS_KEY_ID", KEY.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", KEY.to_owned()),
            ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
        ]
    }

    /// Reaches ministack, whatever this process's own AWS configuration says.
    pub fn sdk_config(&self) -> SdkConfig {
        SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::from_static(known::REGION))
            .endpoint_url(self.ministack())
            .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
                KEY, KEY, None, None, "sandbox",
            )))
            .build()
    }
}
