//! A user's stack.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::{Capability, Parameter};
use serde_json::{Value, json};

use super::{Account, BACKGROUND, eventually};

/// Deleted when dropped, so that a test that fails in a real account leaves nothing running.
pub struct Stack {
    client: Client,
    id: String,
    pub status: String,
    pub outputs: BTreeMap<String, String>,
}

impl Account {
    /// A parameter of the control plane's own stack.
    pub async fn parameter(&self, key: &str) -> Result<String> {
        let reply = Client::new(&self.config).describe_stacks().stack_name(&self.installation).send().await?;
        let parameter = reply.stacks()[0].parameters().iter().find(|it| it.parameter_key() == Some(key));
        parameter.and_then(|parameter| parameter.parameter_value.clone()).context("the parameter")
    }

    /// A template whose one resource, `It`, gives its id and the named attributes as outputs.
    pub fn template(&self, kind: &str, mut properties: Value, attributes: &[&str]) -> Value {
        properties["ServiceToken"] =
            json!({"Fn::ImportValue": format!("{}:ServiceToken", self.installation)});
        let mut outputs = json!({"Id": {"Value": {"Ref": "It"}}});
        for name in attributes {
            outputs[name] = json!({"Value": {"Fn::GetAtt": ["It", name]}});
        }
        json!({"Resources": {"It": {"Type": format!("Custom::{kind}"), "Properties": properties}}, "Outputs": outputs})
    }
}

impl Stack {
    /// Starts to create a stack. [`Self::rest`] waits for the outcome.
    pub async fn begin(
        account: &Account,
        name: &str,
        body: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Self> {
        Self::begin_named(account, &format!("{}-{name}", account.installation), body, parameters).await
    }

    pub async fn begin_named(
        account: &Account,
        name: &str,
        body: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Self> {
        let client = Client::new(&account.config);
        let mut request = client.create_stack().stack_name(name);
        for (key, value) in parameters {
            request =
                request.parameters(Parameter::builder().parameter_key(*key).parameter_value(*value).build());
        }
        let reply = request.template_body(body).capabilities(Capability::CapabilityIam).send().await?;
        Ok(Self {
            client,
            id: reply.stack_id.context("a stack id")?,
            status: String::new(),
            outputs: BTreeMap::new(),
        })
    }

    pub async fn create(account: &Account, name: &str, template: &Value) -> Result<Self> {
        let mut stack = Self::begin(account, name, &template.to_string(), &[]).await?;
        stack.rest("CREATE_COMPLETE").await?;
        Ok(stack)
    }

    pub async fn update(&mut self, template: &Value, expected: &str) -> Result<()> {
        self.client.update_stack().stack_name(&self.id).template_body(template.to_string()).send().await?;
        self.rest(expected).await
    }

    pub async fn delete(&mut self) -> Result<()> {
        self.client.delete_stack().stack_name(&self.id).send().await?;
        self.rest("DELETE_COMPLETE").await
    }

    /// Waits for the operation in progress, which must end in the `expected` status.
    pub async fn rest(&mut self, expected: &str) -> Result<()> {
        (self.status, self.outputs) = eventually(expected, async || {
            let reply = self.client.describe_stacks().stack_name(&self.id).send().await?;
            let stack = reply.stacks().first().context("the stack")?;
            let status = stack.stack_status().context("a status")?.to_string();
            let outputs =
                stack.outputs().iter().filter_map(|it| it.output_key.clone().zip(it.output_value.clone()));
            Ok((!status.ends_with("IN_PROGRESS")).then(|| (status, outputs.collect())))
        })
        .await?;
        ensure!(self.status == expected, "{} ended in {}: {}", self.id, self.status, self.failures().await?);
        Ok(())
    }

    /// The reasons that CloudFormation shows for failed resources.
    pub async fn failures(&self) -> Result<String> {
        let reply = self.client.describe_stack_events().stack_name(&self.id).send().await?;
        let failed = reply.stack_events().iter().filter(|event| {
            event.resource_status().is_some_and(|status| status.as_str().ends_with("FAILED"))
        });
        Ok(failed.filter_map(|event| event.resource_status_reason()).collect::<Vec<_>>().join("\n"))
    }

    pub fn output(&self, name: &str) -> String {
        self.outputs.get(name).cloned().unwrap_or_else(|| panic!("{} has no output {name}", self.id))
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        if self.status == "DELETE_COMPLETE" || std::env::var_os(super::LIVE_INSTALLATION).is_none() {
            return;
        }
        // The test's runtime is blocked here, and its connections with it, so this needs a client of its own.
        let delete = || {
            self.client = Client::new(&BACKGROUND.block_on(aws_config::load_from_env()));
            BACKGROUND.block_on(self.delete())
        };
        if let Ok(Err(error)) = std::thread::scope(|scope| scope.spawn(delete).join()) {
            eprintln!("Delete this stack by hand: {error:#}");
        }
    }
}
