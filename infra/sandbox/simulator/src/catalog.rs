//! The instance types on offer.

use std::sync::LazyLock;

use itertools::Itertools;

use crate::{Architecture, Platform};

/// The facts of one instance type.
#[derive(Clone, Debug, PartialEq)]
pub struct InstanceType {
    pub name: String,
    pub architecture: Architecture,
    /// As `CpuManufacturers` spells it.
    pub cpu_manufacturer: &'static str,
    pub vcpus: u32,
    pub memory_mib: u32,
    pub gpus: u32,
    pub accelerators: Option<Accelerators>,
    pub instance_store_disks: u32,
    /// Of all those disks.
    pub instance_store_gb: Option<u32>,
    /// How many interfaces it takes, and how many IPv4 addresses on each.
    pub network_limits: (u32, u32),
    pub network_gbps: f64,
    pub ebs_mbps: u32,
    flags: &'static str,
    /// Dollars an hour for Linux.
    pub on_demand_price: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accelerators {
    /// As `AcceleratorTypes` spells it.
    pub kind: &'static str,
    pub count: u32,
    pub memory_mib: u32,
}

impl InstanceType {
    pub fn is_burstable(&self) -> bool {
        self.flags.contains('b')
    }

    pub fn is_bare_metal(&self) -> bool {
        self.flags.contains('m')
    }

    pub fn is_current_generation(&self) -> bool {
        !self.flags.contains('p')
    }

    /// False for Xen types, which cannot boot UEFI.
    pub fn is_nitro(&self) -> bool {
        !self.flags.contains('x')
    }

    pub fn can_hibernate(&self) -> bool {
        self.flags.contains('h')
    }

    /// GPU types are missing from us-east-1c, so that offerings differ between zones.
    pub fn is_offered_in(&self, zone: &str) -> bool {
        self.gpus == 0 || zone != "us-east-1c"
    }

    /// Dollars an hour that the operating system adds, on Spot and On-Demand alike.
    pub fn licence_price(&self, platform: Platform) -> f64 {
        let per_vcpu = match platform {
            Platform::Linux => 0.0,
            Platform::Windows => 0.046,
            Platform::RedHat => 0.0144,
            Platform::Suse => 0.028,
            Platform::UbuntuPro => 0.00175,
        };
        per_vcpu * f64::from(self.vcpus)
    }
}

/// Every instance type the simulator offers.
pub fn instance_types() -> &'static [InstanceType] {
    &CATALOG
}

pub fn instance_type(name: &str) -> Option<&'static InstanceType> {
    CATALOG.binary_search_by_key(&name, |kind| &kind.name).ok().map(|index| &CATALOG[index])
}

static CATALOG: LazyLock<Vec<InstanceType>> = LazyLock::new(|| {
    let rows = include_str!("instance_types.txt").lines().filter(|line| !line.starts_with('#'));
    rows.map(|row| read(row).expect("the catalogue is well formed")).collect()
});

fn read(row: &'static str) -> Option<InstanceType> {
    let [
        name,
        maker,
        vcpus,
        mib,
        disks,
        gb,
        interfaces,
        addresses,
        gbps,
        mbps,
        kind,
        count,
        accelerator_mib,
        flags,
    ] = row.split(' ').collect_array()?;
    let number = |text: &str| text.parse::<u32>().ok();
    let accelerators =
        Some(Accelerators { kind, count: number(count)?, memory_mib: number(accelerator_mib)? });
    let mut found = InstanceType {
        name: name.into(),
        architecture: if maker == "amazon-web-services" { Architecture::Arm64 } else { Architecture::X86_64 },
        cpu_manufacturer: maker,
        vcpus: number(vcpus)?,
        memory_mib: number(mib)?,
        gpus: if kind == "gpu" { number(count)? } else { 0 },
        accelerators: accelerators.filter(|_| kind != "-"),
        instance_store_disks: number(disks)?,
        instance_store_gb: number(gb).filter(|gb| *gb > 0),
        network_limits: (number(interfaces)?, number(addresses)?),
        network_gbps: gbps.parse().ok()?,
        ebs_mbps: number(mbps)?,
        flags,
        on_demand_price: 0.0,
    };
    found.on_demand_price = (price(&found) * 1e6).round() / 1e6;
    Some(found)
}

/// Dollars for each GiB-hour, of the families whose list price in us-east-1 is known.
const LISTED_PRICES: [(&str, f64); 12] = [
    ("c3", 0.42 / 15.0),
    ("c5", 0.085 / 4.0),
    ("c6i", 0.085 / 4.0),
    ("m5", 0.096 / 8.0),
    ("m5d", 0.113 / 8.0),
    ("m6a", 0.0864 / 8.0),
    ("m6g", 0.077 / 8.0),
    ("m6i", 0.096 / 8.0),
    ("p3", 3.06 / 61.0),
    ("r6i", 0.126 / 16.0),
    ("t3", 0.0104),
    ("t4g", 0.0084),
];

/// Any other family's price is an estimate from its parts, which gives the right price for c6i and m6i.
fn price(kind: &InstanceType) -> f64 {
    let gib = f64::from(kind.memory_mib) / 1024.0;
    let listed = LISTED_PRICES.iter().find(|(family, _)| kind.name.split('.').next() == Some(family));
    let by_maker = match kind.cpu_manufacturer {
        "intel" => 1.0,
        "amd" => 0.9,
        _ => 0.8,
    };
    let extras = 0.000_23 * f64::from(kind.instance_store_gb.unwrap_or(0))
        + 0.305 * kind.accelerators.map_or(0.0, |it| it.count.max(1).into());
    listed.map_or((0.037 * f64::from(kind.vcpus) + 0.002_75 * gib) * by_maker + extras, |(_, price)| {
        price * gib
    })
}
