//! What spotkeeper tells a Linux guest, and what the guest reports back.
//!
//! User data brings two shell scripts. Instance tags list the mounts, since user data cannot change while an
//! instance runs. The guest reports on its console, which needs no role and no agent.

mod mount_tag;
mod report;
mod user_data;

pub use mount_tag::MountTag;
pub use report::MountReport;
pub use user_data::{Additions, Moved, RunAgain};

/// Stops the guest's services and unmounts its volumes. It exits with 0 only if none is still in use.
pub const RELEASE_COMMAND: &str = "/bin/sh /etc/spotkeeper/mounts.sh release";
