//! What holds for every kind of resource, shown on the simplest.

mod access;
mod adoption;
mod cancellation;
mod console;
mod dashboard;
mod formats;
mod launch_rules;
mod outages;
mod paging;
mod protocol;
mod refusals;
mod retention;
mod rollbacks;
mod strays;
mod template;
mod throttling;
mod visibility;

use serde_json::{Value, json};
use spotkeeper_simulator::known;
use spotkeeper_tests::{Kind, merged};

/// The least that a request, a node or a group of two needs.
fn properties_of(kind: Kind) -> Value {
    match kind {
        Kind::SpotRequest => crate::request::properties(json!({})),
        Kind::SpotGroup => group_of(2),
        _ => {
            json!({"ImageId": known::IMAGE_X86, "InstanceTypes": ["m5.large"], "SubnetIds": [known::SUBNET_A]})
        }
    }
}

fn group_of(size: u32) -> Value {
    merged(properties_of(Kind::StatefulNode), json!({"Capacity": {"Minimum": size, "Maximum": size}}))
}
