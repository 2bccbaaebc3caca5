//! When each member that is to go may stop serving.

use super::context::{Group, StayOrGo, serves};
use super::kubernetes;
use crate::autoscaler::Snapshot;
use crate::members::drain;
use crate::pass::Pass;
use crate::record::Departure;

/// Drains each member once the others can do without it, and an interrupted one before its reclaim.
pub fn release(group: &Group, pass: &mut Pass, StayOrGo { staying, going }: &StayOrGo) {
    kubernetes::uncordon(pass, staying);
    let needed =
        group.target() - group.units(staying.iter().filter(|member| group.is_tolerated(pass, member)));
    let serving = || pass.ledger.members.values().filter(|member| serves(pass, member));
    let (healthy, lasting) =
        (group.units(serving()), group.units(serving().filter(|member| member.counts())));
    let mut spare = healthy - needed;
    // A member that is still starting may be the only one ready in time to take over from an interrupted one.
    let starters_needed = lasting < needed && lasting < healthy;

    for (member, cause) in going {
        let (is_serving, is_failing) = (serves(pass, member), member.failing_since.is_some());
        let is_needed = match cause {
            Departure::Lost | Departure::Unhealthy => false,
            _ if is_serving => spare < group.units([member]),
            _ => starters_needed && !is_failing,
        };
        let deadline = match pass.observed.cluster {
            // Pods need the whole warning to move, and other nodes can take them.
            Some(Snapshot::Reachable(_)) => member.reclaim_at.map(|_| pass.now),
            _ => drain::last_drain_start(member),
        };
        if is_needed && deadline.is_none_or(|at| pass.now < at) {
            if let Some(at) = deadline {
                pass.wait(format!("{} serves until its replacement is healthy.", member.id), at);
            }
            continue;
        }
        spare = spare - group.units(is_serving.then_some(member));
        let can_wait = cause.can_wait() && !is_failing;
        if !can_wait || kubernetes::vacate(pass, member) {
            drain::dismiss(pass, member, *cause);
        }
    }
}
