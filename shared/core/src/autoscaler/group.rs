//! The group, as the autoscaler sees it.

use crate::placement::Pool;

/// Its bounds and its target are in the units that `MachineType::units` counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group {
    pub types: Vec<MachineType>,
    pub zones: Vec<String>,
    /// Those in which every pool has just refused a launch.
    pub refusing_zones: Vec<String>,
    pub members: Vec<Member>,
    pub minimum: u32,
    pub maximum: u32,
    pub target: u32,
}

/// What EC2 says of an instance type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineType {
    pub name: String,
    pub units: u32,
    pub vcpus: u32,
    pub memory_mib: u64,
    pub gpus: u32,
    /// As EC2 spells it: `x86_64` or `arm64`.
    pub architecture: String,
    pub max_pods: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub instance_id: String,
    pub pool: Pool,
    pub units: u32,
    pub standing: Standing,
    /// It was launched from earlier settings, so its node says nothing about the next one.
    pub outdated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Arriving,
    Serving,
    /// Serving, and not to be removed however idle it is.
    Needed,
    /// Draining, or certain to go. It no longer counts toward the target.
    Leaving,
}

impl Group {
    pub(super) fn staying(&self) -> u32 {
        self.members
            .iter()
            .filter(|member| member.standing != Standing::Leaving)
            .map(|member| member.units)
            .sum()
    }
}
