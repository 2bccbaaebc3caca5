//! A real Debian guest under QEMU, given the user data, tags and volumes that the product sent to the simulator.
//!
//! The simulated clock stands still while a test waits for a guest. `make test-guest` runs these.

mod database;
mod guest;
mod handover;
mod identity;
mod mounts;
mod qemu;
mod volumes;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use spotkeeper_simulator::known;
use spotkeeper_tests::merged;

fn node(changes: Value) -> Value {
    let least = json!({"ImageId": known::IMAGE_DEBIAN, "InstanceTypes": ["m5.large"], "SubnetIds": [known::SUBNET_A]});
    merged(least, changes)
}

fn user_data(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}
