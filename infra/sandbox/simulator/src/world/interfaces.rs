//! The life of network interfaces, and the handing out of addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::ops::Range;

use crate::Simulator;
use crate::model::*;

/// Public addresses come from the range set aside for benchmarks, which the internet does not route.
const PUBLIC_RANGE: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);
const PUBLIC_RANGE_SIZE: u32 = 1 << 17;

/// An interface that has been checked and can be made.
#[derive(Clone, Debug)]
pub(crate) struct InterfacePlan {
    pub subnet_id: String,
    pub description: String,
    pub private_ip: Option<Ipv4Addr>,
    pub ipv6_count: u32,
    pub security_group_ids: Vec<String>,
    pub associate_public_ip: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Addressing {
    /// By subnet id.
    subnets: BTreeMap<String, Leases>,
    handed_out: u32,
}

#[derive(Clone, Default)]
struct Leases {
    used: BTreeSet<u32>,
    /// Where the search goes on from, so that a freed address is not the next one given.
    next: u32,
}

/// AWS keeps the first four addresses of a subnet, and the last.
fn usable(subnet: &Subnet) -> Range<u32> {
    let start = subnet.network.to_bits();
    start + 4..start + (1 << (32 - subnet.prefix_length)) - 1
}

impl Addressing {
    pub fn free_in(&self, subnet: &Subnet) -> usize {
        usable(subnet).len() - self.subnets.get(&subnet.id).map_or(0, |leases| leases.used.len())
    }

    pub fn is_usable(subnet: &Subnet, address: Ipv4Addr) -> bool {
        usable(subnet).contains(&address.to_bits())
    }

    pub fn is_taken(&self, subnet: &Subnet, address: Ipv4Addr) -> bool {
        self.subnets.get(&subnet.id).is_some_and(|leases| leases.used.contains(&address.to_bits()))
    }

    fn lease(&mut self, subnet: &Subnet, wanted: Option<Ipv4Addr>) -> Ipv4Addr {
        let (leases, range) = (self.subnets.entry(subnet.id.clone()).or_default(), usable(subnet));
        let address = wanted.map(Ipv4Addr::to_bits).unwrap_or_else(|| {
            let mut candidates = (leases.next.max(range.start)..range.end).chain(range);
            let free = candidates
                .find(|address| !leases.used.contains(address))
                .expect("the subnet was checked for room");
            leases.next = free + 1;
            free
        });
        leases.used.insert(address);
        address.into()
    }

    fn serial(&mut self) -> u32 {
        self.handed_out += 1;
        self.handed_out
    }

    fn public_ip(&mut self) -> String {
        Ipv4Addr::from_bits(PUBLIC_RANGE.to_bits() + self.serial() % PUBLIC_RANGE_SIZE).to_string()
    }

    fn ipv6(&mut self) -> String {
        std::net::Ipv6Addr::from_bits(0x2001_0db8 << 96 | u128::from(self.serial())).to_string()
    }
}

impl Simulator {
    pub(crate) fn create_interface(&mut self, plan: &InterfacePlan, tags: Tags) -> String {
        let id = self.new_id("eni");
        let subnet = &self.subnets[&plan.subnet_id];
        let interface = NetworkInterface {
            id,
            vpc_id: subnet.vpc_id.clone(),
            subnet_id: subnet.id.clone(),
            zone: subnet.zone.clone(),
            description: plan.description.clone(),
            private_ip: self.addressing.lease(subnet, plan.private_ip).to_string(),
            secondary_ips: Vec::new(),
            ipv6_addresses: (0..plan.ipv6_count).map(|_| self.addressing.ipv6()).collect(),
            security_group_ids: plan.security_group_ids.clone(),
            source_dest_check: true,
            associate_public_ip: plan.associate_public_ip,
            public_ip: None,
            allocation_id: None,
            attachment: None,
            tags,
        };
        self.interfaces.insert(interface, self.now)
    }

    pub(crate) fn destroy_interface(&mut self, id: &str) {
        if let Some(allocation_id) = self.interfaces[id].allocation_id.clone() {
            self.dissociate(&allocation_id);
        }
        let interface = self.interfaces.remove(id, self.now);
        let leases = self.addressing.subnets.entry(interface.subnet_id).or_default();
        let addresses = interface.secondary_ips.iter().chain([&interface.private_ip]);
        for address in addresses.filter_map(|address| address.parse::<Ipv4Addr>().ok()) {
            leases.used.remove(&address.to_bits());
        }
    }

    /// Gives an interface one more private address, and returns it. `None` if there is no such interface, or no room.
    pub fn add_secondary_ip(&mut self, interface_id: &str) -> Option<String> {
        let subnet = &self.subnets[&self.interfaces.get(interface_id)?.subnet_id];
        let has_room = self.addressing.free_in(subnet) > 0;
        let address = has_room.then(|| self.addressing.lease(subnet, None).to_string())?;
        self.interfaces.edit(interface_id, self.now).secondary_ips.push(address.clone());
        Some(address)
    }

    /// Leaves the interface `attaching`, and returns the attachment's id.
    pub(crate) fn plug_interface(
        &mut self,
        id: &str,
        instance_id: &str,
        device_index: u32,
        delete_on_termination: bool,
    ) -> String {
        let attachment_id = self.new_id("eni-attach");
        self.interfaces.edit(id, self.now).attachment = Some(InterfaceAttachment {
            id: attachment_id.clone(),
            instance_id: instance_id.into(),
            device_index,
            state: AttachmentState::Attaching,
            delete_on_termination,
            attached_at: self.now,
        });
        self.interfaces.note_key(id, instance_id);
        self.instances.edit(instance_id, self.now).interface_ids.push(id.into());
        attachment_id
    }

    pub(super) fn unplug_interface(&mut self, id: &str) -> Option<InterfaceAttachment> {
        let attachment = self.interfaces.edit(id, self.now).attachment.take()?;
        self.instances.edit(&attachment.instance_id, self.now).interface_ids.retain(|other| other != id);
        self.refresh_public_ip(id);
        Some(attachment)
    }

    pub(super) fn finish_interface_attachment(&mut self, id: &str, state: AttachmentState) {
        if self.interfaces.get(id).and_then(|it| it.attachment.as_ref()).is_none_or(|it| it.state != state) {
            return;
        }
        if state == AttachmentState::Detaching {
            self.unplug_interface(id);
        } else if let Some(attachment) = &mut self.interfaces.edit(id, self.now).attachment {
            attachment.state = AttachmentState::Attached;
        }
    }

    /// Gives or takes the automatic public address, which only the primary interface of a running instance has.
    pub(crate) fn refresh_public_ip(&mut self, id: &str) {
        let interface = &self.interfaces[id];
        let is_due = interface.associate_public_ip
            && interface.attachment.as_ref().is_some_and(|attachment| {
                attachment.device_index == 0
                    && self.instances[&attachment.instance_id].state == InstanceState::Running
            });
        if interface.allocation_id.is_none() && is_due != interface.public_ip.is_some() {
            self.interfaces.edit(id, self.now).public_ip = is_due.then(|| self.addressing.public_ip());
        }
    }

    pub(crate) fn new_address(&mut self, tags: Tags) -> Address {
        Address {
            id: self.new_id("eipalloc"),
            public_ip: self.addressing.public_ip(),
            association: None,
            tags,
        }
    }

    /// Takes the address from wherever it is, displaces any other, and returns the association's id.
    pub(crate) fn associate(&mut self, allocation_id: &str, interface_id: &str) -> String {
        self.dissociate(allocation_id);
        if let Some(displaced) = self.interfaces[interface_id].allocation_id.clone() {
            self.dissociate(&displaced);
        }
        let id = self.new_id("eipassoc");
        let address = self.addresses.edit(allocation_id, self.now);
        address.association = Some(AddressAssociation { id: id.clone(), interface_id: interface_id.into() });
        let interface = self.interfaces.edit(interface_id, self.now);
        (interface.allocation_id, interface.public_ip) =
            (Some(allocation_id.into()), Some(address.public_ip.clone()));
        id
    }

    pub(crate) fn dissociate(&mut self, allocation_id: &str) {
        if let Some(association) = self.addresses.edit(allocation_id, self.now).association.take() {
            let interface = self.interfaces.edit(&association.interface_id, self.now);
            (interface.allocation_id, interface.public_ip) = (None, None);
            self.refresh_public_ip(&association.interface_id);
        }
    }
}
