//! The calls that stop, start, terminate and modify instances.

use itertools::Itertools;

use super::describe::render_state;
use super::query::MAX_IDS;
use super::{Attribute, check_one_attribute};
use crate::launch::{check_user_data, known_type};
use crate::model::InstanceState::*;
use crate::model::*;
use crate::wire::{Outcome, Request, Xml, input, items, xml};
use crate::world::{SPOT_STOP, USER_SHUTDOWN};
use crate::{ApiError, Simulator};

input! {
    pub(super) struct Instances {
        instance_id: Vec<String>,
    }

    pub(super) struct StopInstances {
        instance_id: Vec<String>,
        #[serde(default)]
        hibernate: bool,
    }

    struct ModifyInstance {
        instance_id: String,
        source_dest_check: Option<Attribute<bool>>,
        group_id: Option<Vec<String>>,
        block_device_mapping: Option<Vec<MappingChange>>,
        disable_api_termination: Option<Attribute<bool>>,
        instance_initiated_shutdown_behavior: Option<Attribute<ShutdownBehavior>>,
        user_data: Option<Attribute<String>>,
        instance_type: Option<Attribute<String>>,
    }

    struct MappingChange {
        device_name: String,
        ebs: EbsChange,
    }

    struct EbsChange {
        volume_id: Option<String>,
        delete_on_termination: bool,
    }
}

pub(super) fn wrong_state(instance: &Instance) -> ApiError {
    let message = format!(
        "The instance '{}' is not in a valid state for this operation: it is {}.",
        instance.id, instance.state
    );
    ApiError::client("IncorrectInstanceState", message)
}

fn unsupported(message: String) -> ApiError {
    ApiError::client("UnsupportedOperation", message)
}

impl Simulator {
    pub(super) fn terminate_instances(&mut self, input: Instances) -> Outcome<Xml> {
        let check = |_: &Self, instance: &Instance| {
            if instance.options.termination_protection {
                let message = format!(
                    "The instance '{}' may not be terminated. Modify its 'disableApiTermination' attribute.",
                    instance.id
                );
                return Err(ApiError::client("OperationNotPermitted", message));
            }
            Ok(instance.is_live())
        };
        let change = |simulator: &mut Self, id: &str| simulator.shut_down(id, ShuttingDown, USER_SHUTDOWN);
        self.change_states(&input.instance_id, ("instances terminated", 20), check, change)
    }

    pub(super) fn stop_instances(&mut self, input: StopInstances) -> Outcome<Xml> {
        let check = |simulator: &Self, instance: &Instance| match instance.state {
            Pending | ShuttingDown | Terminated => Err(wrong_state(instance)),
            Stopping | Stopped => Ok(false),
            Running if !simulator.can_be_stopped(instance) => Err(unsupported(format!(
                "You can't stop the Spot Instance '{}' because it is not associated with a live, persistent Spot request.",
                instance.id
            ))),
            Running if input.hibernate && !instance.options.hibernation => Err(ApiError::client(
                "UnsupportedHibernationConfiguration",
                "The instance is not enabled for hibernation.",
            )),
            Running => Ok(true),
        };
        let change = |simulator: &mut Self, id: &str| simulator.shut_down(id, Stopping, USER_SHUTDOWN);
        self.change_states(&input.instance_id, ("instances stopped", 20), check, change)
    }

    pub(super) fn start_instances(&mut self, input: Instances) -> Outcome<Xml> {
        self.change_states(
            &input.instance_id,
            ("instances started", 2),
            Self::check_start,
            Self::start_instance,
        )
    }

    fn check_start(&self, instance: &Instance) -> Outcome<bool> {
        match instance.state {
            Pending | Running => return Ok(false),
            Stopping | ShuttingDown | Terminated => return Err(wrong_state(instance)),
            Stopped => {}
        }
        let (id, pool) = (&instance.id, self.pool_of(instance));
        if let Some(request) = instance.spot_request_id.as_ref().map(|id| &self.spot_requests[id]) {
            if request.state != SpotRequestState::Disabled
                || instance.state_reason.as_deref() == Some(SPOT_STOP)
            {
                let message = format!(
                    "You can't start the Spot Instance '{id}' because the associated Spot Instance request is not in an \
                     appropriate state to support start."
                );
                return Err(ApiError::client("IncorrectSpotRequestState", message));
            }
            self.markets.check_price(pool, instance.platform, request.max_price)?;
        }
        if !self.has_root(id) {
            let message =
                format!("Instance '{id}' does not have a volume attached at root ({})", instance.root_device);
            return Err(ApiError::invalid(message));
        }
        self.markets.check_capacity(instance.market(), pool, 1).map(|()| true)
    }

    /// Changes all the instances or none. `check` says whether one needs the change.
    fn change_states(
        &mut self,
        ids: &[String],
        (bucket, refill): (&str, u32),
        check: impl Fn(&Self, &Instance) -> Outcome<bool>,
        change: impl Fn(&mut Self, &str),
    ) -> Outcome<Xml> {
        if ids.len() > MAX_IDS {
            return Err(ApiError::invalid("A call takes at most 1000 ids"));
        }
        let checked =
            ids.iter().unique().map(|id| check(self, self.find(&self.instances, id)?).map(|due| (id, due)));
        let checked: Vec<_> = checked.try_collect()?;
        self.spend(bucket, checked.len(), (1000, refill))?;
        let changes = checked.into_iter().map(|(id, is_due)| {
            let previous = self.instances[id].state;
            if is_due {
                change(self, id);
            }
            xml! {
                "instanceId" => id,
                "currentState" => render_state(self.instances[id].state),
                "previousState" => render_state(previous),
            }
        });
        Ok(xml! { "instancesSet" => items(changes.collect_vec()) })
    }

    pub(super) fn modify_instance_attribute(&mut self, request: &Request) -> Outcome<Xml> {
        let input: ModifyInstance = request.input()?;
        check_one_attribute(request)?;
        let (id, now) = (&input.instance_id, self.now);
        let instance = self.find(&self.instances, id)?;
        let needs_stop = input.user_data.is_some() || input.instance_type.is_some();
        if !instance.is_live() || (needs_stop && instance.state != Stopped) {
            return Err(wrong_state(instance));
        }
        if instance.market() == Market::Spot
            && (input.instance_type.is_some() || input.disable_api_termination.is_some())
        {
            return Err(unsupported(format!(
                "Modifying this attribute is not supported for the Spot Instance '{id}'."
            )));
        }
        if instance.interface_ids.len() > 1 && (input.source_dest_check.is_some() || input.group_id.is_some())
        {
            let message = format!(
                "There are multiple interfaces attached to instance '{id}'. Please specify an interface ID."
            );
            return Err(ApiError::client("InvalidInstanceID", message));
        }
        let primary = instance.interface_ids[0].clone();

        if let Some(name) = input.instance_type {
            let (new, old) = (known_type(&name.value)?, self.pool_of(instance));
            if new.architecture != old.kind.architecture || !new.is_offered_in(old.zone) {
                return Err(ApiError::combination(format!(
                    "The instance '{id}' cannot become a {}.",
                    new.name
                )));
            }
            self.instances.edit(id, now).instance_type = name.value;
        } else if let Some(check) = input.source_dest_check {
            self.interfaces.edit(&primary, now).source_dest_check = check.value;
        } else if let Some(groups) = input.group_id {
            let groups = self.checked_groups(&groups, &self.interfaces[&primary].vpc_id)?;
            self.interfaces.edit(&primary, now).security_group_ids = groups;
        } else if let Some(changes) = input.block_device_mapping {
            self.change_mappings(id, &changes)?;
        } else if let Some(protection) = input.disable_api_termination {
            self.instances.edit(id, now).options.termination_protection = protection.value;
        } else if let Some(behavior) = input.instance_initiated_shutdown_behavior {
            self.instances.edit(id, now).options.shutdown_behavior = behavior.value;
        } else if let Some(data) = input.user_data {
            check_user_data(&data.value)?;
            self.instances.edit(id, now).options.user_data = Some(data.value).filter(|data| !data.is_empty());
        }
        Ok(Xml::done())
    }

    fn change_mappings(&mut self, instance_id: &str, changes: &[MappingChange]) -> Outcome<()> {
        let volume_id = |MappingChange { device_name, ebs }: &MappingChange| {
            let volume = self.volume_at(instance_id, device_name);
            let volume = volume.filter(|volume| ebs.volume_id.as_ref().is_none_or(|id| *id == volume.id));
            volume.map(|volume| volume.id.clone()).ok_or_else(|| {
                ApiError::client(
                    "InvalidInstanceAttributeValue",
                    format!("No such device is currently mapped at {device_name}"),
                )
            })
        };
        let volume_ids: Vec<_> = changes.iter().map(volume_id).try_collect()?;
        for (id, change) in volume_ids.iter().zip(changes) {
            if let Some(attachment) = &mut self.volumes.edit(id, self.now).attachment {
                attachment.delete_on_termination = change.ebs.delete_on_termination;
            }
        }
        Ok(())
    }
}
