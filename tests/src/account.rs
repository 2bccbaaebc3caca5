//! Names in the simulated account, beside the simulator's own.

use spotkeeper_core::cloud::{ArnPatterns, Granted};
use spotkeeper_simulator::known::{ACCOUNT, REGION};

/// The name of the install.
pub const INSTALL: &str = "spotkeeper";
/// The tag that opts an existing thing in.
pub const ALLOW: (&str, &str) = ("spotkeeper:allow", INSTALL);
/// The tag that lets the stack `app` take an existing thing for its own.
pub const ADOPT: (&str, &str) = ("spotkeeper:adopt", "app");
/// A hosted zone for `example.com`.
pub const HOSTED_ZONE: &str = "Z0EXAMPLE";

pub(crate) const RESOURCE_TAG: &str = "spotkeeper:resource";
pub(crate) const INTENT_TAG: &str = "spotkeeper:intent";

pub(crate) fn state_machine() -> String {
    format!("arn:aws:states:{REGION}:{ACCOUNT}:stateMachine:{INSTALL}-reconcile")
}

pub(crate) fn function(name: &str) -> String {
    format!("arn:aws:lambda:{REGION}:{ACCOUNT}:function:{INSTALL}-{name}")
}

/// As if deployed with `--pass-role` for the role `listed`, and `--kms-key` for each key whose id ends in 555.
pub(crate) fn granted() -> Granted {
    let role = format!("arn:aws:iam::{ACCOUNT}:role");
    Granted {
        roles: ArnPatterns::new(&format!("{role}/{INSTALL}/*,{role}/listed")),
        keys: ArnPatterns::new(&format!("arn:aws:kms:{REGION}:{ACCOUNT}:key/*555")),
    }
}
