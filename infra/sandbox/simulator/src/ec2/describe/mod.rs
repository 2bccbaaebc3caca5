//! How EC2 reports each kind of resource, and what each can be filtered by.

mod instances;
mod markets;
mod network;
mod requests;
mod requirements;
mod status;
mod storage;

pub(super) use instances::render_state;
pub(super) use storage::{render_attachment, render_modification};

use crate::Platform;

impl Platform {
    pub(crate) fn usage_operation(self) -> &'static str {
        match self {
            Self::Linux => "RunInstances",
            Self::Windows => "RunInstances:0002",
            Self::RedHat => "RunInstances:0010",
            Self::Suse => "RunInstances:000g",
            Self::UbuntuPro => "RunInstances:0g00",
        }
    }

    /// The three elements in which instances and images tell their platform.
    fn render(self) -> crate::wire::Xml {
        crate::wire::xml! {
            "platform" => (self == Self::Windows).then_some("windows"),
            "platformDetails" => self,
            "usageOperation" => self.usage_operation(),
        }
    }
}
