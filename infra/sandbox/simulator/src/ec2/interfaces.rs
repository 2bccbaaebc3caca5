//! The calls that change network interfaces.

use std::net::Ipv4Addr;

use super::query::Described;
use super::tags::creation_tags;
use super::volumes::check_has_slot;
use super::{Attribute, TagSpecification, check_one_attribute};
use crate::launch::InterfaceSpec;
use crate::model::*;
use crate::wire::{Outcome, Request, Xml, input, xml};
use crate::world::Timer;
use crate::{ApiError, Simulator};

input! {
    struct CreateInterface {
        subnet_id: String,
        description: Option<String>,
        private_ip_address: Option<Ipv4Addr>,
        ipv6_address_count: Option<u32>,
        #[serde(default)]
        security_group_id: Vec<String>,
        #[serde(default)]
        tag_specification: Vec<TagSpecification>,
    }

    pub(super) struct DeleteInterface {
        network_interface_id: String,
    }

    pub(super) struct AttachInterface {
        network_interface_id: String,
        instance_id: String,
        device_index: u32,
    }

    pub(super) struct DetachInterface {
        attachment_id: String,
        force: Option<bool>,
    }

    struct ModifyInterface {
        network_interface_id: String,
        description: Option<Attribute<String>>,
        source_dest_check: Option<Attribute<bool>>,
        security_group_id: Option<Vec<String>>,
        associate_public_ip_address: Option<bool>,
        attachment: Option<AttachmentChange>,
    }

    struct AttachmentChange {
        attachment_id: String,
        delete_on_termination: bool,
    }
}

fn check_free(interface: &NetworkInterface) -> Outcome<()> {
    match interface.attachment {
        Some(_) => Err(ApiError::client(
            "InvalidNetworkInterface.InUse",
            format!("Interface: [{}] in use.", interface.id),
        )),
        None => Ok(()),
    }
}

fn no_attachment(id: &str) -> ApiError {
    ApiError::client(
        "InvalidAttachmentID.NotFound",
        format!("The interface attachment '{id}' does not exist"),
    )
}

impl Simulator {
    pub(super) fn create_network_interface(&mut self, request: &Request) -> Outcome<Xml> {
        let CreateInterface {
            subnet_id,
            description,
            private_ip_address,
            ipv6_address_count,
            security_group_id,
            tag_specification,
        } = request.input()?;
        if let Some(earlier) = self.recall(request, "")? {
            return Ok(Xml::verbatim(earlier));
        }
        let spec = InterfaceSpec {
            description,
            private_ip_address,
            ipv6_address_count,
            security_group_id,
            ..InterfaceSpec::default()
        };
        let plan = self.plan_interface(self.find(&self.subnets, &subnet_id)?, &spec)?;
        let id = self.create_interface(&plan, creation_tags(&tag_specification, "network-interface")?);
        let reply = xml! { "networkInterface" => self.interfaces[&id].render(self), "clientToken" => request.client_token };
        Ok(self.remember_reply(request, reply))
    }

    pub(super) fn delete_network_interface(&mut self, input: DeleteInterface) -> Outcome<Xml> {
        check_free(self.find(&self.interfaces, &input.network_interface_id)?)?;
        self.destroy_interface(&input.network_interface_id);
        Ok(Xml::done())
    }

    pub(super) fn attach_network_interface(&mut self, input: AttachInterface) -> Outcome<Xml> {
        let AttachInterface { network_interface_id: id, instance_id, device_index } = input;
        let (interface, instance) =
            (self.find(&self.interfaces, &id)?, self.find(&self.instances, &instance_id)?);
        check_free(interface)?;
        check_has_slot(instance)?;
        if interface.zone != instance.zone {
            let message = "You may not attach a network interface to an instance if they are not in the same availability zone";
            return Err(ApiError::combination(message));
        }
        let mut attached =
            instance.interface_ids.iter().filter_map(|id| self.interfaces[id].attachment.as_ref());
        if attached.any(|attachment| attachment.device_index == device_index) {
            let message = format!(
                "Instance '{instance_id}' already has an interface attached at device index '{device_index}'."
            );
            return Err(ApiError::invalid(message));
        }
        let attachment_id = self.plug_interface(&id, &instance_id, device_index, false);
        self.after(self.config.delays.attach, Timer::InterfaceAttachment(id, AttachmentState::Attaching));
        Ok(xml! { "attachmentId" => attachment_id })
    }

    pub(super) fn detach_network_interface(
        &mut self,
        DetachInterface { attachment_id, .. }: DetachInterface,
    ) -> Outcome<Xml> {
        let found = self
            .interfaces
            .iter()
            .find_map(|it| Some((&it.id, it.attachment.as_ref().filter(|it| it.id == attachment_id)?)));
        let (id, attachment) = found.ok_or_else(|| no_attachment(&attachment_id))?;
        if attachment.device_index == 0 {
            let message = "The network interface at device index 0 cannot be detached.";
            return Err(ApiError::client("OperationNotPermitted", message));
        }
        let id = id.clone();
        if let Some(attachment) = &mut self.interfaces.edit(&id, self.now).attachment {
            attachment.state = AttachmentState::Detaching;
        }
        self.after(self.config.delays.detach, Timer::InterfaceAttachment(id, AttachmentState::Detaching));
        Ok(Xml::done())
    }

    pub(super) fn modify_network_interface_attribute(&mut self, request: &Request) -> Outcome<Xml> {
        let input: ModifyInterface = request.input()?;
        check_one_attribute(request)?;
        let id = &input.network_interface_id;
        let vpc_id = &self.find(&self.interfaces, id)?.vpc_id;
        let groups = input.security_group_id.map(|ids| self.checked_groups(&ids, vpc_id)).transpose()?;
        let interface = self.interfaces.edit(id, self.now);
        if let Some(change) = input.attachment {
            let attachment =
                interface.attachment.as_mut().filter(|attachment| attachment.id == change.attachment_id);
            attachment.ok_or_else(|| no_attachment(&change.attachment_id))?.delete_on_termination =
                change.delete_on_termination;
        } else if let Some(groups) = groups {
            interface.security_group_ids = groups;
        } else if let Some(description) = input.description {
            interface.description = description.value;
        } else if let Some(check) = input.source_dest_check {
            interface.source_dest_check = check.value;
        } else if let Some(associate) = input.associate_public_ip_address {
            interface.associate_public_ip = associate;
            self.refresh_public_ip(id);
        }
        Ok(Xml::done())
    }
}
