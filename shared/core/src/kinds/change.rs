//! The two ways that users change a resource: a command, and a new spec.

use std::fmt;

use crate::Time;
use crate::ids::{InstanceId, ResourceId};
use crate::observed::Lookup;
use crate::record::{Ledger, Revision};

/// An operator's action on a running resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Reconcile,
    Node(NodeCommand),
    Group(GroupCommand),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeCommand {
    /// Terminates the instance, and keeps the rest.
    Pause,
    /// Ends a pause.
    Resume,
    /// Moves to a new instance. `from_backup` is `latest`, or the id of a backup.
    Recycle { from_backup: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupCommand {
    Roll,
    Scale { target: u32 },
    Protect { instance: InstanceId, is_on: bool },
}

impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reconcile => formatter.write_str("Reconcile"),
            Self::Node(NodeCommand::Pause) => formatter.write_str("Pause"),
            Self::Node(NodeCommand::Resume) => formatter.write_str("Resume"),
            Self::Node(NodeCommand::Recycle { from_backup: None }) => formatter.write_str("Recycle"),
            Self::Node(NodeCommand::Recycle { from_backup: Some(id) }) => {
                write!(formatter, "Recycle from backup {id}")
            }
            Self::Group(GroupCommand::Roll) => formatter.write_str("Roll"),
            Self::Group(GroupCommand::Scale { target }) => write!(formatter, "Scale to {target}"),
            Self::Group(GroupCommand::Protect { instance, is_on }) => {
                write!(formatter, "{} {instance}", if *is_on { "Protect" } else { "Stop protecting" })
            }
        }
    }
}

/// What a kind is told when its spec is accepted.
pub struct Accepted<'a> {
    pub id: &'a ResourceId,
    pub revision: &'a Revision,
    pub replaced: Option<&'a Revision>,
    pub lookup: &'a Lookup,
    pub ledger: &'a mut Ledger,
    pub now: Time,
}
