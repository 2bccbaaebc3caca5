//! Which members the group can do without.

use itertools::Itertools;

use super::cluster::{Node, Pod};
use super::counted;
use super::group::Standing;
use super::headroom::Reserve;
use super::layout::{Host, Layout};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Removal {
    pub instance_id: String,
    pub units: u32,
    pub reason: String,
}

/// A serving member that is under half used, and that nothing on it holds in place.
pub(super) struct Idle<'a> {
    pub instance_id: &'a str,
    pub is_empty: bool,
    units: u32,
    node: &'a Node,
    host: usize,
    percent_used: u64,
}

/// The idle members, emptiest first, and a note on those that would be but for what they run.
pub(super) fn idle<'a>(layout: &Layout<'a>) -> (Vec<Idle<'a>>, Option<String>) {
    let (mut idle, mut held) = (Vec::new(), Vec::new());
    for (index, host) in layout.hosts.iter().enumerate() {
        let (Some(member), Some(node)) = (host.member, host.node) else { continue };
        let percent_used = host.percent_used();
        if member.standing != Standing::Serving || host.awaited || percent_used >= 50 {
            continue;
        }
        match hold(node, &host.pods) {
            Some(cause) => held.push((node, cause)),
            None => idle.push(Idle {
                instance_id: &member.instance_id,
                is_empty: host.pods.is_empty(),
                units: member.units,
                node,
                host: index,
                percent_used,
            }),
        }
    }
    idle.sort_by_key(|idle| (!idle.is_empty, idle.percent_used));
    let note = held.first().map(|(node, cause)| {
        format!("Keeping {} under half used: on {}, {cause}", counted(held.len(), "node"), node.name)
    });
    (idle, note)
}

fn hold(node: &Node, pods: &[&Pod]) -> Option<String> {
    if node.scale_down_disabled {
        return Some("scale-down is disabled".to_owned());
    }
    pods.iter().find_map(|pod| {
        let cause = (pod.pin.map(|pin| pin.to_string()))
            .or_else(|| pod.rules.unevaluated.map(|rule| format!("has {rule}")))
            .or_else(|| pod.budget_objection())?;
        Some(format!("{} {cause}", pod.id))
    })
}

/// Removes up to `limit` of the candidates, worth up to `units`, each only if its pods and the reserve fit on what then remains.
pub(super) fn remove(
    layout: &mut Layout,
    candidates: &[Idle],
    reserve: Reserve,
    limit: usize,
    mut units: u32,
) -> Vec<Removal> {
    // A member that has not joined yet is no reason to remove a node that has.
    let keeps_reserve = |layout: &Layout| {
        reserve.less(layout.members().filter(|host| host.node.is_some()).map(Host::free)).is_none()
    };
    let removal = |idle: &Idle| Removal {
        instance_id: idle.instance_id.to_owned(),
        units: idle.units,
        reason: if idle.is_empty {
            format!("Node {} is empty", idle.node.name)
        } else {
            format!("Node {} is {}% used and its pods fit elsewhere", idle.node.name, idle.percent_used)
        },
    };
    let can_go = |idle: &&Idle| {
        let goes = idle.units <= units && layout.vacate(idle.host, keeps_reserve);
        units -= if goes { idle.units } else { 0 };
        goes
    };
    candidates.iter().filter(can_go).take(limit).map(removal).collect_vec()
}
