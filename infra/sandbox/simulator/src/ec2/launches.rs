//! RunInstances, and the calls that make and cancel Spot requests.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::TagSpecification;
use super::query::Described;
use super::tags::creation_tags;
use crate::launch::{LaunchSpec, TemplateReference, overlay};
use crate::model::*;
use crate::wire::{Outcome, Request, Xml, input, items, xml};
use crate::world::SpotTerms;
use crate::{ApiError, Simulator};

/// The size and refill of the bucket that each instance launched by RunInstances or a fleet draws on.
pub(super) const LAUNCH_RATE: (u32, u32) = (1000, 2);
const ONE_TIME_VALIDITY: Duration = Duration::from_secs(7 * 24 * 3600);

input! {
    struct RequestSpotInstances {
        launch_specification: LaunchSpec,
        instance_count: Option<u16>,
        spot_price: Option<f64>,
        r#type: Option<SpotRequestType>,
        instance_interruption_behavior: Option<InterruptionBehavior>,
        valid_from: Option<Time>,
        valid_until: Option<Time>,
        #[serde(default)]
        tag_specification: Vec<TagSpecification>,
    }

    pub(super) struct CancelRequests {
        spot_instance_request_id: Vec<String>,
    }
}

impl Simulator {
    pub(super) fn run_instances(&mut self, request: &Request) -> Outcome<Xml> {
        let mut own = request.form.clone();
        let minimum: u32 = own.take_as("MinCount")?.ok_or_else(|| ApiError::missing("MinCount"))?;
        let maximum: u32 = own.take_as("MaxCount")?.ok_or_else(|| ApiError::missing("MaxCount"))?;
        if minimum == 0 || maximum < minimum {
            return Err(ApiError::invalid("MinCount must be at least 1, and no more than MaxCount."));
        }
        let reference: Option<TemplateReference> = own.take_as("LaunchTemplate")?;
        let template = reference.map(|reference| self.template_version(&reference)).transpose()?;
        if let Some(template) = &template {
            let mut merged = template.data.clone();
            overlay(&mut merged, &own);
            own = merged;
        }
        let spec: Arc<LaunchSpec> = Arc::new(own.read()?);

        let scope = self.token_scope(&spec);
        if let Some(earlier) = self.recall(request, &scope)? {
            let instances = earlier.split(',').map(|id| &self.instances[id]).collect_vec();
            if instances.iter().any(|instance| instance.state == InstanceState::Terminated) {
                let message = "The client token you have provided is associated with a terminated instance.";
                return Err(ApiError::client("IdempotentInstanceTerminated", message));
            }
            return Ok(self.render_reservation(&instances, self.now));
        }

        let spot = self.market_terms(&spec)?;
        let mut plan = self.plan_launch(&spec)?;
        if spot.is_none() && plan.tags.contains_key("spot-instances-request") {
            return Err(ApiError::invalid(
                "You cannot specify tags for a Spot request unless the launch makes one.",
            ));
        }
        let count = self.room_for(&plan, spot.as_ref(), minimum)?.min(maximum);
        self.spend("instances launched", count as usize, LAUNCH_RATE)?;
        plan.client_token = request.client_token.clone();
        template.inspect(|template| template.stamp(&mut plan));

        let reservation_id = self.new_id("r");
        let ids = (0..count).map(|_| self.launch_now(&plan, &spec, spot, &reservation_id)).collect_vec();
        self.remember(request, &scope, &ids.join(","));
        Ok(self.render_reservation(&ids.iter().map(|id| &self.instances[id]).collect_vec(), self.now))
    }

    /// A client token holds within the zone that a launch names, or else in the Region.
    fn token_scope(&self, spec: &LaunchSpec) -> String {
        let subnets =
            spec.network_interface.iter().map(|interface| &interface.subnet_id).chain([&spec.subnet_id]);
        let subnet_zone = subnets.flatten().find_map(|id| self.subnets.get(id)).map(|subnet| &subnet.zone);
        subnet_zone.or(spec.placement.availability_zone.as_ref()).cloned().unwrap_or_default()
    }

    pub(super) fn request_spot_instances(&mut self, request: &Request) -> Outcome<Xml> {
        let ids = match self.recall(request, "")? {
            Some(ids) => ids,
            // EC2 takes an empty value here for none. Terraform sends `SpotPrice` and `AvailabilityZone` so.
            None => self.open_requests(request.form.without_empty_values().read()?)?.join(","),
        };
        self.remember(request, "", &ids);
        let requests = ids.split(',').map(|id| self.spot_requests[id].render(self));
        Ok(xml! { "spotInstanceRequestSet" => items(requests) })
    }

    fn open_requests(&mut self, input: RequestSpotInstances) -> Outcome<Vec<String>> {
        let request_type = input.r#type.unwrap_or(SpotRequestType::OneTime);
        let lapses = (request_type == SpotRequestType::OneTime).then(|| self.now + ONE_TIME_VALIDITY);
        let terms = SpotTerms {
            request_type,
            interruption_behavior: input
                .instance_interruption_behavior
                .unwrap_or(InterruptionBehavior::Terminate),
            max_price: input.spot_price,
            valid_from: input.valid_from,
            valid_until: input.valid_until.or(lapses),
        };
        self.check_terms(&terms)?;
        let count = input.instance_count.unwrap_or(1);
        if count == 0 {
            return Err(ApiError::invalid("InstanceCount must be at least 1."));
        }
        let tags = creation_tags(&input.tag_specification, "spot-instances-request")?;
        let launch = Arc::new(input.launch_specification);
        self.plan_launch(&launch)?;
        let ids = (0..count).map(|_| self.open_request(terms, launch.clone(), tags.clone())).collect_vec();
        ids.iter().for_each(|id| self.evaluate_soon(id));
        Ok(ids)
    }

    pub(super) fn cancel_spot_instance_requests(&mut self, input: CancelRequests) -> Outcome<Xml> {
        let ids = input.spot_instance_request_id;
        ids.iter().try_for_each(|id| self.find(&self.spot_requests, id).map(drop))?;
        let cancelled = ids.iter().map(|id| {
            self.cancel_request(id, "canceled-before-fulfillment");
            xml! { "spotInstanceRequestId" => id, "state" => self.spot_requests[id].state }
        });
        Ok(xml! { "spotInstanceRequestSet" => items(cancelled.collect_vec()) })
    }
}
