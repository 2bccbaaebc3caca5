//! Matches instances to Reserved Instances as the bill does: zonal ones first, then regional ones.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::{Usage, family};

/// Families whose regional reservations cover one size only. Listing one too many only leaves a reservation idle.
const RIGID_FAMILIES: [&str; 12] =
    ["g4ad", "g4dn", "g5", "g5g", "g6", "g6e", "g6f", "gr6", "gr6f", "hpc7a", "inf1", "inf2"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reservation {
    pub instance_type: String,
    /// `None` for a regional one.
    pub zone: Option<String>,
    pub platform: String,
    pub tenancy: String,
    pub count: u32,
    pub ends: DateTime<Utc>,
}

/// The instances that one kind of reservation can cover.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Scope {
    /// A type, or a whole family if the size is flexible.
    covers: String,
    zone: Option<String>,
    platform: String,
    tenancy: String,
}

impl Scope {
    /// The scope of an instance or a reservation, and how many of that scope's units one instance is.
    fn of(instance_type: &str, zone: Option<&str>, platform: &str, tenancy: &str) -> (Self, u64) {
        let flexes = zone.is_none()
            && platform == "Linux/UNIX"
            && tenancy == "default"
            && !RIGID_FAMILIES.contains(&family(instance_type));
        let (covers, units) = match nanos(instance_type).filter(|_| flexes) {
            Some(units) => (family(instance_type), units),
            None => (instance_type, 1),
        };
        let zone = zone.map(str::to_owned);
        (Self { covers: covers.into(), zone, platform: platform.into(), tenancy: tenancy.into() }, units)
    }

    fn zonal_then_regional(Usage { pool, platform, tenancy }: &Usage) -> [(Self, u64); 2] {
        [Some(pool.zone.as_str()), None].map(|zone| Self::of(&pool.instance_type, zone, platform, tenancy))
    }
}

/// The reserved units that nothing uses yet.
pub(crate) struct Idle(BTreeMap<Scope, u64>);

impl Idle {
    pub fn new(reservations: &[Reservation], now: DateTime<Utc>) -> Self {
        let mut idle = BTreeMap::new();
        for Reservation { instance_type, zone, platform, tenancy, count, ends } in reservations {
            if now < *ends {
                let (scope, units) = Scope::of(instance_type, zone.as_deref(), platform, tenancy);
                *idle.entry(scope).or_default() += units * u64::from(*count);
            }
        }
        Self(idle)
    }

    /// Whether one more such instance would be covered in full.
    pub fn covers(&self, usage: &Usage) -> bool {
        Scope::zonal_then_regional(usage).iter().any(|(scope, units)| self.0.get(scope) >= Some(units))
    }

    /// Uses up what the instance would, and gives the share of it that is covered.
    pub fn take(&mut self, usage: &Usage) -> f64 {
        for (scope, units) in Scope::zonal_then_regional(usage) {
            if let Some(left) = self.0.get_mut(&scope).filter(|left| **left > 0) {
                let taken = units.min(*left);
                *left -= taken;
                return taken as f64 / units as f64;
            }
        }
        0.0
    }
}

/// AWS's normalisation factor, times four so that it is whole.
fn nanos(instance_type: &str) -> Option<u64> {
    let (family, size) = instance_type.split_once('.')?;
    let extra_larges: u16 = match size {
        "nano" => return Some(1),
        "micro" => return Some(2),
        "small" => return Some(4),
        "medium" => return Some(8),
        "large" => return Some(16),
        "xlarge" => 1,
        "metal" => match family {
            "a1" => 4,
            "m5zn" | "x2iezn" | "z1d" => 12,
            "c6g" | "c6gd" | "i3" | "m6g" | "m6gd" | "r6g" | "r6gd" | "x2gd" => 16,
            "c7g" | "c7gd" | "m7g" | "m7gd" | "r7g" | "r7gd" => 16,
            "c5n" => 18,
            "c5" | "c5d" | "i3en" | "m5" | "m5d" | "m5dn" | "m5n" | "r5" | "r5b" | "r5d" | "r5dn" | "r5n" => {
                24
            }
            "c6i" | "c6id" | "m6i" | "m6id" | "r6i" | "r6id" => 32,
            "c6a" | "m6a" | "r6a" => 48,
            _ => return None,
        },
        _ => size
            .strip_suffix("xlarge")
            .or_else(|| size.strip_prefix("metal-")?.strip_suffix("xl"))?
            .parse()
            .ok()?,
    };
    Some(32 * u64::from(extra_larges))
}
