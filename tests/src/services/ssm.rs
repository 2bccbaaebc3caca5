//! Systems Manager: parameters, and commands sent to instances.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};
use spotkeeper_simulator::{InstanceState, Simulator};

use super::{Refusal, parse, require};
use crate::clock::seconds;

#[derive(Debug)]
pub struct Ssm {
    pub parameters: BTreeMap<String, String>,
    pub commands: Vec<Command>,
    /// How long a command runs.
    pub command_duration: Duration,
    /// How a command ends, such as `Success` or `Failed`.
    pub command_status: &'static str,
    /// Whether instances are registered with SSM.
    pub has_agents: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Command {
    #[serde(skip)]
    pub id: String,
    #[serde(skip)]
    pub sent: DateTime<Utc>,
    pub instance_ids: Vec<String>,
    pub document_name: String,
    pub parameters: BTreeMap<String, Vec<String>>,
    pub comment: Option<String>,
    pub timeout_seconds: Option<u32>,
    /// Overrides [`Ssm::command_status`].
    #[serde(skip)]
    pub status: Option<&'static str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct GetParameter {
    name: String,
    #[serde(rename = "WithDecryption")]
    _with_decryption: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct PutParameter {
    name: String,
    value: String,
    r#type: String,
    tier: String,
    #[serde(default)]
    overwrite: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct DeleteParameters {
    names: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct GetCommandInvocation {
    command_id: String,
    instance_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct ListCommands {
    instance_id: String,
}

impl Ssm {
    pub(crate) fn new(parameters: BTreeMap<String, String>) -> Self {
        Self {
            parameters,
            commands: Vec::new(),
            command_duration: seconds(5),
            command_status: "Success",
            has_agents: true,
        }
    }

    pub(crate) fn handle(
        &mut self,
        action: &str,
        body: &str,
        now: DateTime<Utc>,
        ec2: &mut Simulator,
    ) -> Result<Value, Refusal> {
        match action {
            "GetParameter" => self.get_parameter(&parse(body)?),
            "PutParameter" => self.put_parameter(parse(body)?),
            "DeleteParameters" => self.delete_parameters(parse(body)?),
            "SendCommand" => self.send_command(parse(body)?, now, ec2),
            "ListCommands" => Ok(self.list_commands(&parse(body)?)),
            "GetCommandInvocation" => self.get_command_invocation(&parse(body)?, now),
            _ => Err(Refusal::unmodelled("this action")),
        }
    }

    fn get_parameter(&self, GetParameter { name, .. }: &GetParameter) -> Result<Value, Refusal> {
        let value = self.parameters.get(name).ok_or_else(|| Refusal::new("ParameterNotFound", ""))?;
        Ok(json!({"Parameter": {"Name": name, "Type": "String", "Value": value, "Version": 1}}))
    }

    fn put_parameter(
        &mut self,
        PutParameter { name, value, r#type, tier, overwrite }: PutParameter,
    ) -> Result<Value, Refusal> {
        if (r#type.as_str(), tier.as_str()) != ("String", "Standard") {
            return Err(Refusal::unmodelled("this type or tier"));
        }
        require((1..=4096).contains(&value.len()), "Value takes 1 to 4096 bytes")?;
        let is_plain =
            name.chars().all(|character| character.is_ascii_alphanumeric() || "_.-/".contains(character));
        require(is_plain && name.starts_with('/') && !name.contains("//"), "Name is not a path")?;
        if !overwrite && self.parameters.contains_key(&name) {
            return Err(Refusal::new("ParameterAlreadyExists", "The parameter already exists."));
        }
        self.parameters.insert(name, value);
        Ok(json!({"Version": 1, "Tier": tier}))
    }

    fn delete_parameters(&mut self, DeleteParameters { names }: DeleteParameters) -> Result<Value, Refusal> {
        require((1..=10).contains(&names.len()), "Names takes 1 to 10 names")?;
        let (deleted, unknown): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| self.parameters.remove(name).is_some());
        Ok(json!({"DeletedParameters": deleted, "InvalidParameters": unknown}))
    }

    fn send_command(
        &mut self,
        command: Command,
        now: DateTime<Utc>,
        ec2: &mut Simulator,
    ) -> Result<Value, Refusal> {
        require((1..=50).contains(&command.instance_ids.len()), "InstanceIds takes 1 to 50 ids")?;
        require(
            command.timeout_seconds.is_none_or(|timeout| timeout >= 30),
            "TimeoutSeconds is at least 30",
        )?;
        require(command.comment.as_ref().is_none_or(|text| text.len() <= 100), "Comment is too long")?;
        if !["AWS-RunShellScript", "AWS-RunPowerShellScript"].contains(&command.document_name.as_str()) {
            return Err(Refusal::unmodelled(format!("the document {}", command.document_name)));
        }
        let is_running = |id: &String| ec2.instance(id).is_some_and(|it| it.state == InstanceState::Running);
        if !self.has_agents || !command.instance_ids.iter().all(is_running) {
            return Err(Refusal::new("InvalidInstanceId", "Instances not in a valid state for account"));
        }
        let id = format!("00000000-0000-4000-8000-{:012}", self.commands.len());
        let reply = json!({"Command": {"CommandId": id, "Status": "Pending"}});
        let script = command.parameters.get("commands").map(|lines| lines.join("\n")).unwrap_or_default();
        let failures = command.instance_ids.iter().filter(|id| !ec2.run_command(id, &script)).count();
        self.commands.push(Command { id, sent: now, status: (failures > 0).then_some("Failed"), ..command });
        Ok(reply)
    }

    fn list_commands(&self, wanted: &ListCommands) -> Value {
        let sent = self.commands.iter().filter(|command| command.instance_ids.contains(&wanted.instance_id));
        let listed = sent.map(|command| json!({"CommandId": command.id, "Comment": command.comment}));
        json!({"Commands": listed.collect::<Value>()})
    }

    /// A new command takes a second to become visible.
    fn get_command_invocation(
        &self,
        wanted: &GetCommandInvocation,
        now: DateTime<Utc>,
    ) -> Result<Value, Refusal> {
        let command = self
            .commands
            .iter()
            .find(|command| {
                command.id == wanted.command_id && command.instance_ids.contains(&wanted.instance_id)
            })
            .filter(|command| command.sent + seconds(1) <= now)
            .ok_or_else(|| Refusal::new("InvocationDoesNotExist", ""))?;
        let status = if now < command.sent + self.command_duration {
            "InProgress"
        } else {
            command.status.unwrap_or(self.command_status)
        };
        Ok(json!({"CommandId": command.id, "InstanceId": wanted.instance_id, "Status": status}))
    }
}
