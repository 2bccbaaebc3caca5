//! The console function's requests.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Time;
use crate::ids::{InstanceId, Kind};
use crate::input::{self, Mistake, Mistakes};
use crate::kinds::{Command, GroupCommand, NodeCommand};
use crate::spec::{NAME_LIMIT, UNIT_LIMIT};

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// With a message on what was not understood, if anything was sent.
    Help(Option<String>),
    /// Every resource's name and state.
    List(Page),
    /// What deletes and updates have left in the account.
    ListKept(Page),
    /// One resource in full.
    Describe { id: String },
    /// Newest first.
    History { id: String, page: Page },
    /// Creates or updates a resource that no stack owns.
    Apply { kind: Kind, name: String, properties: Value },
    /// Only for a resource that no stack owns. With `keep`, it only stops managing it.
    Delete { id: String, keep: bool },
    /// What an update to these properties would do.
    Plan { id: String, properties: Value },
    /// Pause, scale and the like.
    Command { id: String, command: Command },
    /// Of one resource, or of all.
    Savings { id: Option<String>, from: Option<Time>, to: Option<Time> },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    pub limit: usize,
    pub token: Option<String>,
}

/// Every field that any action takes.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct Fields {
    #[schemars(length(min = 1, max = NAME_LIMIT))]
    id: Option<String>,
    #[schemars(length(max = 64))]
    kind: Option<String>,
    #[schemars(length(min = 1, max = NAME_LIMIT))]
    name: Option<String>,
    properties: Option<serde_json::Map<String, Value>>,
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
    #[schemars(length(min = 1, max = 256))]
    next_token: Option<String>,
    #[schemars(length(min = 1, max = 64))]
    from_backup: Option<String>,
    #[schemars(range(max = UNIT_LIMIT))]
    target: Option<u32>,
    from: Option<Time>,
    to: Option<Time>,
    keep: Option<bool>,
    instance_id: Option<InstanceId>,
    off: Option<bool>,
}

/// Each action, with the fields that it needs and those that it may have.
const ACTIONS: [(&str, &[&str], &[&str]); 15] = [
    ("List", &[], &["Limit", "NextToken"]),
    ("ListKept", &[], &["Limit", "NextToken"]),
    ("Describe", &["Id"], &[]),
    ("History", &["Id"], &["Limit", "NextToken"]),
    ("Apply", &["Kind", "Name", "Properties"], &[]),
    ("Delete", &["Id"], &["Keep"]),
    ("Plan", &["Id", "Properties"], &[]),
    ("Reconcile", &["Id"], &[]),
    ("Pause", &["Id"], &[]),
    ("Resume", &["Id"], &[]),
    ("Recycle", &["Id"], &["FromBackup"]),
    ("Roll", &["Id"], &[]),
    ("Scale", &["Id", "Target"], &[]),
    ("Protect", &["Id", "InstanceId"], &["Off"]),
    ("Savings", &[], &["Id", "From", "To"]),
];

impl Request {
    pub fn parse(event: &Value) -> Result<Self, Mistakes> {
        input::within_limits(event)?;
        let mut fields = event.as_object().cloned().unwrap_or_default();
        let Some(Value::String(given)) = fields.remove("Action") else { return Ok(Self::Help(None)) };
        let given = given.trim();
        let Some((action, needed, optional)) =
            ACTIONS.into_iter().find(|(name, ..)| name.eq_ignore_ascii_case(given))
        else {
            let meant = input::suggestion(given, ACTIONS.iter().map(|(name, ..)| *name))
                .map(|name| format!(" Did you mean {name}?"));
            let complaint =
                format!("There is no action {:?}.{}", crate::clip(given, 60), meant.unwrap_or_default());
            return Ok(Self::Help((!given.eq_ignore_ascii_case("help")).then_some(complaint)));
        };
        let mut schema = input::schema_of::<Fields>();
        schema["required"] = json!(needed);
        if let Some(known) = schema["properties"].as_object_mut() {
            known.retain(|name, _| needed.contains(&name.as_str()) || optional.contains(&name.as_str()));
        }
        let conformed = input::conform(&fields.into(), &schema, false);
        if !conformed.mistakes.is_empty() {
            return Err(Mistakes(conformed.mistakes));
        }
        let fields: Fields =
            serde_json::from_value(conformed.value).map_err(|error| Mistake::new("", error.to_string()))?;
        Self::new(action, fields)
    }

    fn new(action: &str, fields: Fields) -> Result<Self, Mistakes> {
        let id = fields.id.clone().unwrap_or_default();
        let page = Page { limit: fields.limit.unwrap_or(100), token: fields.next_token };
        let properties = Value::Object(fields.properties.unwrap_or_default());
        let command = |command| Self::Command { id: id.clone(), command };
        Ok(match action {
            "List" => Self::List(page),
            "ListKept" => Self::ListKept(page),
            "Describe" => Self::Describe { id },
            "History" => Self::History { id, page },
            "Apply" => {
                let kind = fields.kind.as_deref().and_then(Kind::parse);
                let kind = kind.ok_or_else(|| {
                    Mistake::new("Kind", format!("use one of {}", Kind::ALL.iter().join(", ")))
                })?;
                Self::Apply { kind, name: fields.name.unwrap_or_default(), properties }
            }
            "Delete" => Self::Delete { id, keep: fields.keep.unwrap_or(false) },
            "Plan" => Self::Plan { id, properties },
            "Pause" => command(Command::Node(NodeCommand::Pause)),
            "Resume" => command(Command::Node(NodeCommand::Resume)),
            "Recycle" => command(Command::Node(NodeCommand::Recycle { from_backup: fields.from_backup })),
            "Roll" => command(Command::Group(GroupCommand::Roll)),
            "Scale" => {
                command(Command::Group(GroupCommand::Scale { target: fields.target.unwrap_or_default() }))
            }
            "Protect" => {
                let (instance, is_on) = (fields.instance_id.unwrap_or_default(), fields.off != Some(true));
                command(Command::Group(GroupCommand::Protect { instance, is_on }))
            }
            "Savings" => Self::Savings { id: fields.id, from: fields.from, to: fields.to },
            _ => command(Command::Reconcile),
        })
    }
}

/// One event to paste for each action.
pub fn help(complaint: Option<String>) -> Value {
    let example = |field: &str| match field {
        "Kind" => json!("SpotRequest"),
        "Properties" => json!({
            "ImageId": "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64",
            "InstanceType": "t3.micro",
        }),
        "Target" => json!(3),
        "InstanceId" => json!("i-0123456789abcdef0"),
        _ => json!("my-resource"),
    };
    let events = ACTIONS.iter().map(|(action, needed, _)| {
        let fields = needed.iter().map(|field| ((*field).into(), example(field)));
        Value::Object(fields.chain([("Action".into(), json!(action))]).collect())
    });
    let optional = ACTIONS
        .iter()
        .filter(|(.., optional)| !optional.is_empty())
        .map(|(action, _, optional)| ((*action).into(), json!(optional)));
    crate::to_json(&json!({
        "Error": complaint,
        "Help": "Send one of these events. Id is a resource's id, or a name that only one resource has.",
        "Events": events.collect::<Vec<_>>(),
        "OptionalFields": Value::Object(optional.collect()),
    }))
}
