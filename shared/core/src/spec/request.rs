//! `Custom::SpotRequest`.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{DataVolume, Disposal, Ebs, Labels, Launch, Price, choices, number, properties, yes};
use crate::Time;
use crate::ids::{InstanceType, SpotRequestId, SubnetId};

properties! {
    pub struct RequestSpec {
        /// The one type to launch.
        pub instance_type: InstanceType,
        /// Defaults to a default subnet.
        pub subnet_id: Option<SubnetId>,
        /// Picks the default subnet of that zone.
        #[schemars(extend("pattern" = "^[a-z]{2,4}(-[a-z0-9]+){2,5}$", "x-expects" = "a zone such as us-east-1a"))]
        pub availability_zone: Option<String>,
        /// A fixed address in `SubnetId`. A new instance then waits for the old one to end.
        pub private_ip_address: Option<Ipv4Addr>,
        /// Security groups by name.
        #[schemars(length(min = 1, max = 16), inner(length(min = 1, max = 255)))]
        pub security_groups: Option<BTreeSet<String>>,
        /// The most to pay, in dollars an hour. With no cap, interruptions are rarer. A change applies from the next launch.
        pub spot_price: Option<Price>,
        /// A persistent request gets a new instance after each loss.
        #[serde(default, rename = "Type")]
        pub request_type: RequestType,
        /// `stop` and `hibernate` need a persistent request.
        #[serde(default)]
        pub interruption_behavior: InterruptionBehavior,
        /// When false, the stack goes on at once and the request keeps trying.
        #[serde(default = "yes")]
        pub wait_for_fulfillment: bool,
        /// Seconds to wait for the first instance to run.
        #[serde(default = "number::<600>")]
        #[schemars(range(min = 1, max = 3600), extend("x-unit" = "seconds"))]
        pub fulfillment_timeout: u32,
        /// Nothing is launched before this time.
        pub valid_from: Option<Time>,
        /// Nothing is launched after this time. A running instance is left alone.
        pub valid_until: Option<Time>,
        /// An existing request to adopt, with no restart. It needs the opt-in tag.
        pub import_from: Option<SpotRequestId>,
        /// What a delete does.
        #[serde(default)]
        pub on_delete: RequestOnDelete,
        #[serde(flatten)]
        pub labels: Labels,
        #[serde(flatten)]
        pub launch: Launch,
    }
}

impl RequestSpec {
    /// The same request, less everything that changes with no new instance.
    pub(crate) fn fixed_part(&self) -> Self {
        let fixed = |ebs: &Ebs| Ebs {
            encrypted: ebs.encrypted,
            kms_key_id: ebs.kms_key_id.clone(),
            ..Ebs::default()
        };
        let volumes = self.launch.volumes.iter().map(|it| DataVolume { ebs: fixed(&it.ebs), ..it.clone() });
        let mut launch = Launch {
            security_group_ids: None,
            source_dest_check: None,
            root_volume: fixed(&self.launch.root_volume),
            volumes: volumes.sorted_by(|one, other| one.device.cmp(&other.device)).collect(),
            ..self.launch.clone()
        };
        // Taking one of these out again must restore the template's own value, which only a launch does.
        if launch.launch_template.is_none() {
            (launch.iam_instance_profile, launch.monitoring) = (None, None);
            (launch.metadata_options, launch.credit_specification) = (None, None);
        }
        Self {
            instance_type: self.instance_type.clone(),
            subnet_id: self.subnet_id.clone(),
            availability_zone: self.availability_zone.clone(),
            private_ip_address: self.private_ip_address,
            interruption_behavior: self.interruption_behavior,
            launch,
            ..Self::default()
        }
    }

    pub(super) fn launch_identity(&self) -> Value {
        let Self {
            instance_type,
            subnet_id,
            availability_zone,
            private_ip_address,
            security_groups,
            spot_price,
            request_type,
            interruption_behavior,
            valid_from,
            valid_until,
            launch,
            // No launch depends on these.
            wait_for_fulfillment: _,
            fulfillment_timeout: _,
            import_from: _,
            on_delete: _,
            labels: _,
        } = self;
        let place = (instance_type, subnet_id, availability_zone, private_ip_address, security_groups);
        let market = (spot_price, request_type, interruption_behavior, valid_from, valid_until);
        json!({ "place": place, "market": market, "launch": launch })
    }
}

choices! {
    #[derive(Default)]
    pub enum RequestType { #[default] Persistent, OneTime }
}

choices! {
    #[derive(Default)]
    pub enum InterruptionBehavior { #[default] Terminate, Stop, Hibernate }
}

properties! {
    pub struct RequestOnDelete {
        /// Defaults to `delete`, or to `keep` if imported.
        pub instance: Option<Disposal>,
    }
}
