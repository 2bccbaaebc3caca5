//! A guest that stands for one boot of a simulated instance.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use spotkeeper_simulator::{AttachmentState, Boot, Switch};
use spotkeeper_tests::{World, seconds};

use crate::qemu::{Drive, Qemu, wait};
use crate::volumes::Volumes;

pub struct Guest<'a> {
    pub id: String,
    pub qemu: Qemu,
    world: &'a World,
    volumes: &'a Volumes,
    plugged: BTreeSet<String>,
    /// Devices that get Xen's name.
    xen_devices: &'a [&'a str],
}

/// The data volumes that are there at power-on.
#[derive(Clone, Copy, PartialEq)]
pub enum Disks {
    AfterRoot,
    BeforeRoot,
    Late,
}

impl<'a> Guest<'a> {
    /// Waits for the simulator's next such boot, and gives the product a moment to attach and tag.
    pub async fn next_boot(world: &World, is_wanted: impl Fn(&Boot) -> bool) -> String {
        let earlier = world.ec2().boots().len();
        let found = || {
            world.ec2().boots()[earlier..].iter().find(|it| is_wanted(it)).map(|it| it.instance_id.clone())
        };
        let id = world.run_until("a guest boots", found).await;
        world.control(|ec2| ec2.set_console_output(&id, ""));
        world.run_for(seconds(20)).await;
        id
    }

    pub fn start(
        world: &'a World,
        volumes: &'a Volumes,
        id: String,
        disks: Disks,
        xen_devices: &'a [&'a str],
    ) -> Self {
        let root = world.ec2().root_volume(&id).expect("a root").id.clone();
        let mut drives = drives(world, volumes, &id, xen_devices);
        drives.retain(|drive| disks != Disks::Late || drive.id == root);
        drives.sort_by_key(|drive| drive.id != root);
        if disks == Disks::BeforeRoot {
            drives.reverse();
        }
        let (qemu, plugged) =
            (Qemu::start(&drives, volumes.folder()), drives.into_iter().map(|it| it.id).collect());
        let mut guest = Self { id, qemu, world, volumes, plugged, xen_devices };
        guest.send_metadata();
        guest
    }

    /// Gives the guest the instance's present tags and volumes.
    pub fn follow_instance(&mut self) {
        self.send_metadata();
        for drive in drives(self.world, self.volumes, &self.id, self.xen_devices) {
            if self.plugged.insert(drive.id.clone()) {
                self.qemu.plug(&drive);
            }
        }
    }

    /// Waits for the guest to print this, and lets the product read the console.
    #[track_caller]
    pub fn await_console(&mut self, text: &str) {
        wait(text, || self.qemu.console().contains(text));
        self.world.control(|ec2| ec2.set_console_output(&self.id, &self.qemu.console()));
    }

    pub fn await_cloud_init(&mut self) {
        self.await_console("finished at");
        let result = self.run(
            "until [ -e /run/cloud-init/result.json ]; do sleep 1; done; cat /run/cloud-init/result.json",
        );
        assert!(result.contains(r#""errors": []"#), "{result}");
    }

    pub fn succeeds(&mut self, script: &str) -> bool {
        self.qemu.ask(&json!({"run": script}))["succeeded"] == true
    }

    #[track_caller]
    pub fn run(&mut self, script: &str) -> String {
        let reply = self.qemu.ask(&json!({"run": format!("set -e\n{script}")}));
        let output = reply["output"].as_str().unwrap_or_default().trim();
        assert!(reply["succeeded"] == true, "{script}\n{output}");
        output.into()
    }

    pub fn mac(&self) -> String {
        let address: std::net::Ipv4Addr =
            self.world.instance(&self.id).private_ip.parse().expect("an address");
        address.octets().iter().fold("0e:00".into(), |mac, octet| format!("{mac}:{octet:02x}"))
    }

    fn send_metadata(&mut self) {
        let (instance, mac) = (self.world.instance(&self.id), self.mac());
        let interface = format!("network/interfaces/macs/{mac}");
        let plain = [
            ("instance-id".into(), instance.id),
            ("local-hostname".into(), format!("ip-{}.ec2.internal", instance.private_ip.replace('.', "-"))),
            ("local-ipv4".into(), instance.private_ip.clone()),
            ("placement/availability-zone".into(), instance.zone),
            (format!("{interface}/device-number"), "0".into()),
            (format!("{interface}/local-ipv4s"), instance.private_ip),
            ("mac".into(), mac),
        ];
        let key = instance.options.key_name.map(|name| {
            (
                "public-keys/0/openssh-key".into(),
                format!("ssh-ed25519 {} {name}", BASE64_STANDARD.encode(&name)),
            )
        });
        let shows_tags = instance.options.metadata.instance_tags == Switch::Enabled;
        let tags = instance
            .tags
            .into_iter()
            .filter(|_| shows_tags)
            .map(|(key, it)| (format!("tags/instance/{key}"), it));
        let documents: BTreeMap<_, _> = itertools::chain!(plain, key, tags)
            .map(|(path, text)| (format!("meta-data/{path}"), BASE64_STANDARD.encode(text)))
            .chain(instance.options.user_data.map(|data| ("user-data".into(), data)))
            .collect();
        self.qemu.ask(&json!({"documents": documents}));
    }
}

fn drives(world: &World, volumes: &Volumes, id: &str, xen_devices: &[&str]) -> Vec<Drive> {
    let (instance, ec2) = (world.instance(id), world.ec2());
    let drive = |volume_id: &String| {
        let volume = ec2.volume(volume_id)?;
        let device = &volume.attachment.as_ref().filter(|it| it.state == AttachmentState::Attached)?.device;
        let xen_name = xen_devices.contains(&device.as_str()).then(|| device.replace("/dev/sd", "xvd"));
        Some(Drive { id: volume_id.clone(), file: volumes.file(volume), xen_name })
    };
    instance.volume_ids.iter().filter_map(drive).collect()
}
