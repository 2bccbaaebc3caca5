//! Shutdown scripts and the release of volumes, run through Systems Manager.

use aws_sdk_ssm::types::CommandInvocationStatus::{Cancelled, Failed, Success, TimedOut};
use spotkeeper_core::cloud::{CommandEnd, Outcome};
use spotkeeper_core::guest::RELEASE_COMMAND;
use spotkeeper_core::ids::InstanceId;
use spotkeeper_core::record::Revision;
use spotkeeper_core::spec::Product;

use crate::Error;
use crate::clients::Clients;
use crate::errors::unless;

/// The least that SSM allows for delivering a command.
const SHORTEST_TIMEOUT: u32 = 30;
const RELEASE_TIMEOUT: u32 = 120;
const SHELL: &str = "AWS-RunShellScript";
const COMMENT: &str = "spotkeeper ShutdownScript";

impl Clients {
    pub(crate) async fn run_script(
        &self,
        revision: &Revision,
        instances: &[InstanceId],
    ) -> Result<Outcome, Error> {
        let script = revision.spec.service().and_then(|service| service.script());
        let Some((script, strategy)) = script.zip(revision.spec.strategy()) else { return Ok(Outcome::Done) };
        let is_windows = Product::of_platform(&revision.pins.image.platform) == Product::Windows;
        let document = if is_windows { "AWS-RunPowerShellScript" } else { SHELL };
        self.send_command(instances, document, script, strategy.draining_timeout, COMMENT).await
    }

    /// The guest's script is safe to run twice.
    pub(crate) async fn release_volumes(&self, instance: &InstanceId) -> Result<Outcome, Error> {
        let instances = std::slice::from_ref(instance);
        self.send_command(instances, SHELL, RELEASE_COMMAND, RELEASE_TIMEOUT, "spotkeeper live handover")
            .await
    }

    async fn send_command(
        &self,
        instances: &[InstanceId],
        document: &str,
        script: &str,
        timeout: u32,
        comment: &str,
    ) -> Result<Outcome, Error> {
        let timeout = timeout.max(SHORTEST_TIMEOUT);
        let reply = (self.ssm().send_command())
            .document_name(document)
            .set_instance_ids(Some(instances.iter().map(String::from).collect()))
            .parameters("commands", script.lines().map(String::from).collect())
            .parameters("executionTimeout", vec![timeout.to_string()])
            .set_timeout_seconds(timeout.try_into().ok())
            .comment(comment)
            .send()
            .await?;
        let command = reply.command.and_then(|command| command.command_id);
        Ok(command.map_or(Outcome::Done, |command| Outcome::ScriptSent { command }))
    }

    /// SendCommand takes no token, so a call that got no answer is looked up before it is repeated.
    pub(crate) async fn run_script_unless_sent(
        &self,
        revision: &Revision,
        instances: &[InstanceId],
    ) -> Result<Outcome, Error> {
        let call = self.ssm().list_commands().set_instance_id(instances.first().map(String::from));
        let sent = call.into_paginator().items().send().try_collect().await.map_err(|error| {
            // Whatever stopped the lookup, the first call is still in doubt.
            Error::Unknown(Error::from(error).to_string())
        })?;
        match sent.into_iter().find(|command| command.comment() == Some(COMMENT)).and_then(|it| it.command_id)
        {
            Some(command) => Ok(Outcome::ScriptSent { command }),
            None => self.run_script(revision, instances).await,
        }
    }

    /// SSM does not know a command for a moment after it is sent.
    pub(crate) async fn command_end(
        &self,
        instance: &InstanceId,
        command: &str,
    ) -> Result<Option<CommandEnd>, Error> {
        let call = self.ssm().get_command_invocation().instance_id(instance).command_id(command);
        let reply = unless(&["InvocationDoesNotExist"], call.send().await)?;
        Ok(match reply.and_then(|reply| reply.status) {
            Some(Success) => Some(CommandEnd::Succeeded),
            Some(Failed | TimedOut | Cancelled) => Some(CommandEnd::Failed),
            _ => None,
        })
    }
}
