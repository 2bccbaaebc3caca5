//! Judges the instances and Auto Scaling groups that an account runs without spotkeeper, and writes a template for each.

mod finding;
mod group;
mod instance;
mod inventory;
mod member;
mod obstacle;
mod template;
#[cfg(test)]
mod tests;
mod types;
mod yaml;

use itertools::Itertools;

pub use finding::{Finding, Totals};
pub use inventory::{
    AutoScalingGroup, Billing, Dependencies, GroupTemplate, Inventory, Prices, Running, TypeProfile,
};
use member::Member;
pub use obstacle::Obstacle;
pub use template::Files;
pub use types::spot_prices_needed;

use crate::Time;
use crate::commitments::Idle;
use crate::tags;

const GROUP_TAG: &str = "aws:autoscaling:groupName";

/// One for each group, and for each instance outside a group, the largest saving first. What spotkeeper manages is
/// left out.
pub fn findings(inventory: &Inventory, prices: &Prices, now: Time) -> Vec<Finding> {
    let mut idle = Idle::new(&inventory.reservations, now);
    // AWS spends a reservation on the smallest size first.
    let size = |it: &&Running| inventory.types.get(&it.instance.pool.instance_type).map(|it| it.memory_mib);
    let members = inventory.instances.iter().sorted_by_key(size).map(|it| Member::new(it, prices, &mut idle));
    let unmanaged = members.filter(|member| !member.instance().tags.contains_key(tags::INSTALL));
    let mut by_group = unmanaged.into_group_map_by(|member| member.instance().tags.get(GROUP_TAG).cloned());

    let mut findings = Vec::new();
    for group in &inventory.groups {
        let members = by_group.remove(&Some(group.name.clone())).unwrap_or_default();
        findings.push(group::judge(inventory, prices, group, &members));
    }
    findings.extend(by_group.values().flatten().map(|member| instance::judge(inventory, prices, member)));
    let saving = |finding: &Finding| finding.monthly_saving.unwrap_or(0.0);
    findings.sort_by(|one, other| saving(other).total_cmp(&saving(one)).then(one.id.cmp(&other.id)));
    findings
}
