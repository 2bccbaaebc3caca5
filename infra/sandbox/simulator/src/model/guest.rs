//! What guests do to their disks: just enough for a test to see lost data.

use super::{Architecture, Platform, Time};

/// One body of data, wherever it is stored. A blank volume starts a lineage, as does each volume made from
/// a stock image. Snapshots, and the images and volumes made from them, carry their source's lineage on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lineage(pub(crate) usize);

/// What a volume or a snapshot holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    /// Every volume has one. The snapshots of stock images have none.
    pub lineage: Option<Lineage>,
    /// The number of the last write it holds. A lineage numbers its writes across all its volumes.
    pub writes: u64,
    /// GiB written in all, counting a block again each time. Only [`Simulator::write`](crate::Simulator::write) adds to it.
    pub written_gib: u32,
    /// Whether a guest can mount it. It counts only for guests that run spotkeeper's mounts.
    pub has_file_system: bool,
    pub product_code: Option<String>,
    /// Present when it can be booted.
    pub system: Option<System>,
}

/// An installed operating system.
#[derive(Clone, Debug, PartialEq)]
pub struct System {
    /// The stock image it descends from.
    pub image_id: String,
    /// Every image it has been launched from, that one included.
    pub launched_from: Vec<String>,
    pub architecture: Architecture,
    pub platform: Platform,
    /// The instances it has booted on. cloud-init runs user data once for each.
    pub seen_instances: Vec<String>,
}

/// One run of a guest, from power-on until it halts.
#[derive(Clone, Debug, PartialEq)]
pub struct Boot {
    pub instance_id: String,
    pub root_volume_id: String,
    pub root_lineage: Lineage,
    /// Every other volume that was attached at the start of this run or during it.
    pub data_volume_ids: Vec<String>,
    /// The user data, in base64, if cloud-init ran it.
    pub ran_user_data: Option<String>,
    /// Whether it runs spotkeeper's mounts, and so serves only once it has every one.
    pub mounts: bool,
    /// Whether it has since unmounted them for good.
    pub has_released: bool,
    pub started_at: Time,
    /// When it serves, unless it has ended by then.
    pub ready_at: Time,
    /// When it stopped serving: the start of a shutdown, or a reboot.
    pub ended_at: Option<Time>,
}

/// Something that would have lost or corrupted data.
#[derive(Clone, Debug, PartialEq)]
pub struct DataFault {
    pub kind: DataFaultKind,
    pub lineage: Lineage,
    pub volume_id: String,
    pub instance_id: String,
    pub time: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataFaultKind {
    /// A volume was put into service without its lineage's last writes.
    Behind { missing_writes: u64 },
    /// A volume was put into service while another of its lineage was being written.
    TwoWriters,
    /// A volume was forced off a guest that was writing to it, or detached while spotkeeper had it mounted.
    ForcedOff,
}
