//! What a node keeps: its disks, the copies that are made of them, and its interface.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::ABSENCE;
use crate::cloud::{ImageFacts, Instance, Place, UnlistedType, Volume};
use crate::ids::{Device, InterfaceId, SnapshotId, Token, VolumeId};
use crate::spec::{DataVolume, Ebs};
use crate::{Time, tags};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Root {
    pub disk: Disk,
    /// See [`crate::record::Pins::root_epoch`].
    pub epoch: u64,
    /// The image that it first came from.
    pub origin: ImageFacts,
    /// The digest of the user data that it last ran.
    pub user_data: Option<String>,
    /// The image of `disk.copy`.
    pub image: Option<Token>,
    pub licence: Licence,
    /// The user put it in with EC2's own tools, and has not opted it in. IAM allows no snapshot of it.
    #[serde(default)]
    pub unclaimed: bool,
}

/// Whether a copy of the root is billed as the root is. Only an image of it can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Licence {
    Untested,
    Travels,
    Stays,
}

impl Root {
    pub(crate) fn new(disk: Disk, epoch: u64, origin: ImageFacts) -> Self {
        let unlicensed = origin.platform == "Linux/UNIX" && origin.product_codes.is_empty();
        let licence = if unlicensed { Licence::Travels } else { Licence::Untested };
        Self { disk, epoch, origin, user_data: None, image: None, licence, unclaimed: false }
    }

    /// The zone that it cannot leave, because it cannot be copied.
    pub(crate) fn bound_to(&self) -> Option<&str> {
        let volume = self.disk.volume.as_ref().filter(|_| !self.may_be_copied())?;
        Some(&volume.zone)
    }

    pub(crate) fn may_be_copied(&self) -> bool {
        self.obstacle_to_copy().is_none()
    }

    pub(crate) fn obstacle_to_copy(&self) -> Option<String> {
        if self.licence == Licence::Stays {
            return Some(format!("a copy of the root would lose its {} licence", self.origin.platform));
        }
        let id = self.disk.volume_id().filter(|_| self.unclaimed)?;
        Some(format!("the root, {id}, cannot be copied or backed up until it has the tag {}", tags::ALLOW))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Disk {
    pub device: Device,
    /// Where the data is. `None` before it is first created, and while only `copy` has it.
    pub volume: Option<DiskVolume>,
    /// A snapshot that is as good as the volume, because nothing has written since it began.
    pub copy: Option<Token>,
    /// The volume that is being made to take over, and its zone.
    pub arriving: Option<(Token, String)>,
    /// The token of the instance that last had it.
    #[serde(rename = "user")]
    pub last_used_by: Option<Token>,
    /// The snapshot that the spec said it starts from, so that a change can be refused.
    pub seed: Option<SnapshotId>,
    /// The volumes that the user has named or imported for it. Its data may since have moved to a copy.
    pub known_as: BTreeSet<VolumeId>,
    /// Its size, type and encryption as last seen, which its copies take on.
    pub shape: Option<Ebs>,
    pub unlisted_type: Option<UnlistedType>,
    /// How many volumes in a row EC2 has failed to create for it, and when the last did.
    pub failed_creations: Option<(u32, Time)>,
    /// Snapshots that make the next one incremental, oldest first.
    #[serde(default)]
    pub bases: Vec<BaseSnapshot>,
    /// A modification that EC2 has accepted, and when.
    pub reshaping: Option<(Ebs, Time)>,
    /// A spec has declared it again, and its volume has yet to be seen as the node's.
    #[serde(default)]
    pub returning: bool,
    pub missing_since: Option<Time>,
    /// It was created empty for a mount, and no guest has reported it as mounted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_blank: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DiskVolume {
    pub id: VolumeId,
    pub zone: String,
    /// The user made it. It is released, never deleted, when a copy takes over.
    pub adopted: bool,
}

impl Disk {
    pub fn volume_id(&self) -> Option<&VolumeId> {
        self.volume.as_ref().map(|volume| &volume.id)
    }

    pub(crate) fn is_user_supplied(&self) -> bool {
        !self.known_as.is_empty()
    }

    pub(crate) fn holds_data(&self) -> bool {
        self.volume.is_some() || self.copy.is_some()
    }

    pub(crate) fn is_gone(&self, now: Time) -> bool {
        self.missing_since.is_some_and(|since| since + ABSENCE <= now)
    }

    pub(crate) fn is_on(&self, instance: &Instance) -> bool {
        instance.devices.iter().any(|attached| Some(&attached.volume) == self.volume_id())
    }

    /// A volume's snapshots are incremental to the one that it was made from.
    pub(crate) fn rebase(&mut self, now: Time) {
        self.bases = Vec::from_iter(self.copy.clone().map(|token| BaseSnapshot {
            token,
            at: now,
            seen: true,
            ahead_of: None,
        }));
    }

    /// Forgets copies that are about to go out of date.
    pub(crate) fn discard_copies(&mut self, copies: &mut Copies) {
        copies.discard(self.copy.take().into_iter().chain(self.arriving.take().map(|(token, _)| token)));
    }

    /// Settings for a volume that takes over from this disk's: as declared, and otherwise as it was.
    pub(crate) fn shaped(&self, declared: &Ebs, least_size: Option<u32>) -> Ebs {
        let ebs = self.shape.as_ref().map_or_else(|| declared.clone(), |shape| shape.reshaped(declared));
        // A copy has the encryption and the key of its source.
        let encrypted = ebs.encrypted.filter(|encrypted| *encrypted && !self.holds_data());
        Ebs {
            volume_size: ebs.volume_size.max(least_size),
            kms_key_id: ebs.kms_key_id.filter(|_| encrypted.is_some()),
            encrypted,
            delete_on_termination: None,
            ..ebs
        }
    }

    /// A spec that goes back is accepted with no lookup, so the first pass looks for its `VolumeId`.
    pub(crate) fn declared_by(entry: &DataVolume, found: Option<&Volume>) -> Self {
        let zone = found.map(|found| found.zone.clone()).unwrap_or_default();
        Self {
            device: entry.device.clone(),
            volume: entry.volume_id.clone().map(|id| DiskVolume { id, zone, adopted: true }),
            known_as: entry.volume_id.iter().cloned().collect(),
            returning: entry.volume_id.is_some() && found.is_none(),
            seed: entry.snapshot_id.clone(),
            is_blank: entry.is_to_format(),
            ..Self::default()
        }
    }

    /// Whether the entry for its device still means this disk, and not another volume to adopt.
    pub(crate) fn is_meant_by(&self, entry: &DataVolume) -> bool {
        entry.device.slot() == self.device.slot()
            && entry
                .volume_id
                .as_ref()
                .is_none_or(|id| self.known_as.contains(id) || Some(id) == self.volume_id())
    }
}

/// Its token is in `Copies::to_delete` from the start, so its snapshot is deleted once no disk lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BaseSnapshot {
    pub token: Token,
    pub at: Time,
    /// EC2 has shown its snapshot, so none is to be started again.
    pub seen: bool,
    /// The instance that it was taken ahead of the end of.
    pub ahead_of: Option<Token>,
}

/// The snapshots and images of a node, and the volumes that copies have replaced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Copies {
    /// Until the first snapshot, no pass needs to ask EC2 for any.
    pub any_made: bool,
    /// When each snapshot or image that is being made was last seen. Neither call takes a client token, so a
    /// stale read must not lead to a second one.
    pub seen: BTreeMap<Token, Time>,
    pub superseded: Vec<Superseded>,
    /// What was made under these tokens holds nothing that is not elsewhere too. Each has the time since which
    /// nothing of it has been seen.
    #[serde(rename = "litter")]
    pub to_delete: BTreeMap<Token, Option<Time>>,
}

impl Copies {
    pub fn discard(&mut self, tokens: impl IntoIterator<Item = Token>) {
        self.to_delete.extend(tokens.into_iter().map(|token| (token, None)));
    }

    pub fn was_seen(&self, token: &Token) -> bool {
        self.seen.contains_key(token)
    }
}

/// A volume that a copy has taken over from, and the snapshot that the copy was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Superseded {
    pub volume: Option<DiskVolume>,
    pub copy: Option<Token>,
    /// When its hold ends. That begins once the copy serves.
    pub until: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptInterface {
    pub id: InterfaceId,
    pub place: Place,
    pub address: Option<String>,
    pub dns_name: Option<String>,
    pub ipv6_addresses: Vec<String>,
    pub adopted: bool,
    /// Its own public address setting, once we have made one.
    pub public_ip: Option<bool>,
}

impl KeptInterface {
    /// The instance's primary interface.
    pub(crate) fn of(instance: &Instance, place: &Place, adopted: bool) -> Option<Self> {
        Some(Self {
            id: instance.interfaces.first()?.id.clone(),
            place: place.clone(),
            address: instance.addresses.private_ip.clone(),
            dns_name: instance.addresses.private_dns.clone(),
            ipv6_addresses: instance.addresses.ipv6.clone(),
            adopted,
            public_ip: None,
        })
    }
}
