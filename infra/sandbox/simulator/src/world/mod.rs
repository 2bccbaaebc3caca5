//! What goes on behind the API: how each kind of resource moves through its states.
//!
//! Nothing here checks a request. The handlers do that first, so that a refused call changes nothing.

mod guests;
mod instances;
mod interfaces;
mod markets;
mod mounts;
mod snapshots;
mod spot;
mod volumes;

pub(crate) use guests::Guests;
pub(crate) use instances::{SPOT_STOP, USER_SHUTDOWN};
pub(crate) use interfaces::{Addressing, InterfacePlan};
pub(crate) use markets::{Markets, Pool};
pub(crate) use spot::SpotTerms;
pub(crate) use volumes::VolumePlan;

use crate::{AttachmentState, Simulator};

/// A step that falls due later. Each holds the id of its resource, and does nothing if that has moved on.
#[derive(Clone, Debug)]
pub(crate) enum Timer {
    Instance {
        id: String,
        epoch: u32,
    },
    Reclaim(String),
    Retire(String),
    EvaluateRequest(String),
    ExpireRequest(String),
    /// Holds the instance whose state its request is to catch up with.
    SyncRequest {
        id: String,
        epoch: u32,
    },
    Volume(String),
    VolumeAttachment(String, AttachmentState),
    VolumeModification(String),
    InterfaceAttachment(String, AttachmentState),
    Snapshot(String),
    Image(String),
    RootTask(String),
    Drained(String),
}

impl Simulator {
    pub(crate) fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::Instance { id, epoch } => self.finish_transition(&id, epoch),
            Timer::Reclaim(id) => self.reclaim(&id),
            Timer::Retire(id) => self.finish_retirement(&id),
            Timer::EvaluateRequest(id) => self.evaluate_request(&id),
            Timer::ExpireRequest(id) => self.expire_request(&id),
            Timer::SyncRequest { id, epoch } => self.sync_request(&id, epoch),
            Timer::Volume(id) => self.finish_volume(&id),
            Timer::VolumeAttachment(id, state) => self.finish_volume_attachment(&id, state),
            Timer::VolumeModification(id) => self.step_modification(&id),
            Timer::InterfaceAttachment(id, state) => self.finish_interface_attachment(&id, state),
            Timer::Snapshot(id) => self.finish_snapshot(&id),
            Timer::Image(id) => self.finish_image(&id),
            Timer::RootTask(id) => self.step_root_task(&id),
            Timer::Drained(arn) => self.drop_drained_targets(&arn),
        }
    }
}
