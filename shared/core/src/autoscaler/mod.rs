//! Sizes a group to the pods of a Kubernetes cluster, and drains its nodes.
//!
//! [`decide`] lays the cluster's pods out on the group's members, counting those still on their way. It grows
//! the group by what finds no place, and otherwise shrinks it by what can be emptied. [`drain`] and
//! [`health`] answer for one member.
//!
//! # Guarantees
//!
//! - An unreachable cluster changes nothing, and never reads as empty or unhealthy.
//! - A pod is launched for once. If the scheduler still refuses it, that is reported instead.
//! - A node is removed only if every pod on it can be shown to fit elsewhere, with headroom kept.

mod cluster;
mod credentials;
mod decide;
mod drain;
mod group;
mod grow;
mod headroom;
mod layout;
mod memory;
mod offer;
mod resources;
mod rules;
mod settings;
mod shrink;
#[cfg(test)]
mod tests;
mod topology;

pub use cluster::{Budget, Cluster, Cordon, DaemonSet, Node, Pin, Pod, PodId, Snapshot};
pub use credentials::{Credentials, Purpose};
pub use decide::{Decision, decide};
pub use drain::{ClusterAction, Drain, Health, drain, health, remove_node, uncordon};
pub use group::{Group, MachineType, Member, Standing};
pub use memory::Memory;
pub use resources::Resources;
pub use rules::{Labels, Operator, Relation, Requirement, Rules, Term, Toleration, Topology};
pub use settings::{Access, AutoScaler, ClusterSettings, Down, Headroom, Label, Taint, TaintEffect};
pub use shrink::Removal;
pub use topology::ZONE_LABEL;

/// "1 pod", "2 pods".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
