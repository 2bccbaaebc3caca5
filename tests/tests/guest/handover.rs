//! A node's volumes grow, are added, and pass to a guest that has already booted.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::json;
use spotkeeper_tests::{Kind, scenario, seconds};

use crate::guest::{Disks, Guest};
use crate::qemu::wait;
use crate::volumes::Volumes;
use crate::{node, user_data};

const MULTIPART: &str = "\
Content-Type: multipart/mixed; boundary=part
MIME-Version: 1.0

--part
Content-Type: text/cloud-config

write_files:
  - path: /etc/systemd/system/app.service
    content: |
      [Service]
      RemainAfterExit=yes
      ExecStart=/bin/sh -c 'echo start >> /data/log'
      ExecStop=/bin/sh -c 'sleep 3; echo stop >> /data/log'
--part
Content-Type: text/x-shellscript

#!/bin/sh
systemctl start app
--part--
";
/// QEMU can grow only a virtio disk while the guest runs.
const XEN: &[&str] = &["/dev/sdf"];

#[test]
fn volumes_grow_and_are_added_in_place_and_are_handed_over_live() {
    let volumes = Volumes::new();
    scenario(async |world| {
        let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(MULTIPART.as_bytes()).expect("memory");
        let entry = |device, size, point| json!({"Device": device, "VolumeSize": size, "MountPoint": point});
        let properties = node(json!({
            "UserData": user_data(packed.finish().expect("memory")),
            "Volumes": [entry("/dev/sdf", 1, "/data")],
            "Services": ["app"],
            "Persistence": {"RootVolume": false},
        }));
        let start =
            async |disks| Guest::start(world, &volumes, Guest::next_boot(world, |_| true).await, disks, XEN);
        let first_boot = async {
            let mut guest = start(Disks::AfterRoot).await;
            guest.await_cloud_init();
            guest
        };
        let (mut node, mut old) = tokio::join!(world.create(Kind::StatefulNode, properties), first_boot);
        let data = node["VolumeIds"].clone();

        let changes = json!({"Volumes": [entry("/dev/sdf", 2, "/data"), entry("/dev/sdg", 1, "/more")]});
        let follow = async {
            world.run_for(seconds(45)).await;
            old.follow_instance();
            old.qemu.monitor(&format!("block_resize file-{data} 2G"));
            old.await_console(&format!("mounted={data},vol-"));
            wait("/data has grown", || old.succeeds("[ $(df --output=size -m /data | tail -n 1) -gt 1900 ]"));
        };
        tokio::join!(world.update(&mut node, changes), follow);
        assert_eq!(node["InstanceId"], old.id);
        old.run("echo kept > /more/file");

        let release = "/bin/sh /etc/spotkeeper/mounts.sh release";
        world.interrupt(&old.id);
        let mut new = start(Disks::AfterRoot).await;
        new.await_console("spotkeeper-mounts: mounted= failure= .");
        assert!(old.succeeds("systemctl is-active app") && !new.succeeds("touch /data/log"));
        let command = world.run_until("the command is sent", || world.ssm().commands.pop()).await;
        assert_eq!(
            (&command.instance_ids[..], &command.parameters["commands"][..]),
            (&[old.id.clone()][..], &[release.into()][..])
        );
        // The guest does not confirm while a container still has a volume mounted.
        old.run("unshare --mount sleep 9999 > /dev/null 2>&1 & echo $! > /run/holder; sleep 3");
        assert!(!old.succeeds(release));
        old.run("kill $(cat /run/holder); sleep 3");
        old.run(release);
        assert!(!old.succeeds(
            "systemctl start spotkeeper-refresh; findmnt /data || findmnt /more || touch /data/log"
        ));
        world.control(|ec2| ec2.release_mounts(&old.id));
        world.ssm().commands.push(command);

        world.run_until("the volumes have moved", || world.instance(&new.id).volume_ids.len() == 3).await;
        world.run_for(seconds(8)).await;
        // With no shutdown, all that reaches the disks is what the release wrote.
        old.qemu.cut_power();
        new.follow_instance();
        new.await_cloud_init();
        assert_eq!(new.run("cat /data/log /more/file"), "start\nstop\nstart\nkept");
        world.settle().await;
        assert_eq!(world.describe(&node).await["State"], "running");
        assert_eq!(world.calls_to("DetachVolume").len(), 2);
    });
}
