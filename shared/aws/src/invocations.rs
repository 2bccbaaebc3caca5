//! Invokes one of the install's own functions, without waiting for it.

use aws_config::SdkConfig;
use aws_sdk_lambda::types::InvocationType;
use serde::Serialize;
use spotkeeper_core::to_json;

use crate::Error;
use crate::clients::client;

pub struct Invocations {
    client: aws_sdk_lambda::Client,
}

impl Invocations {
    pub fn new(config: &SdkConfig) -> Self {
        Self { client: client!(aws_sdk_lambda, config) }
    }

    pub async fn start(&self, function: &str, event: &impl Serialize) -> Result<(), Error> {
        let call = self.client.invoke().function_name(function).invocation_type(InvocationType::Event);
        call.payload(to_json(event).to_string().into_bytes().into()).send().await?;
        Ok(())
    }
}
