//! A node keeps its identity through moves, and its stand-in runs nothing.

use serde_json::json;
use spotkeeper_simulator::Boot;
use spotkeeper_tests::{Kind, scenario};

use crate::guest::{Disks, Guest};
use crate::qemu::wait;
use crate::volumes::Volumes;
use crate::{node, user_data};

const FIRST_BOOT: &str = "#cloud-config\nruncmd: ['echo first >> /root/runs']\n";
/// What an owner does to a machine, and cloud-init would undo on a new one.
const CUSTOMIZE: &str = "\
hostnamectl set-hostname chosen
echo debian:secret | chpasswd --crypt-method SHA512
useradd added
echo 'ssh-ed25519 QUFBQQ== own' > /home/debian/.ssh/authorized_keys
echo 'tmpfs /mnt tmpfs nofail,comment=cloudconfig 0 0' >> /etc/fstab
echo 'apt: {preserve_sources_list: false}' > /etc/cloud/cloud.cfg.d/60-sources.cfg
install -d -o added -m 750 /srv/data
echo before > /srv/data/file";
const IDENTITY: &str = "hostname; cd /etc; \
    cat hostname hosts machine-id ssh/ssh_host_*_key.pub passwd shadow fstab apt/sources.list";
const KEYS: &str = "cut -d ' ' -f 3 /home/debian/.ssh/authorized_keys";

#[test]
fn a_move_is_a_reboot_and_the_stand_in_is_inert() {
    let volumes = Volumes::new();
    scenario(async |world| {
        let start = async |is_wanted: &dyn Fn(&Boot) -> bool| {
            Guest::start(world, &volumes, Guest::next_boot(world, is_wanted).await, Disks::AfterRoot, &[])
        };
        let properties = node(json!({"KeyName": "sandbox", "UserData": user_data(FIRST_BOOT)}));
        let (mut node, mut first) =
            tokio::join!(world.create(Kind::StatefulNode, properties), start(&|_| true));
        first.await_cloud_init();
        assert_eq!(first.run(KEYS), "sandbox");
        first.run(CUSTOMIZE);
        let identity = first.run(IDENTITY);
        first.qemu.shut_down();
        let root = world.ec2().boots()[0].root_lineage;
        let on_kept_root = |boot: &Boot| boot.root_lineage == root;

        world.interrupt(&first.id);
        let mut stand_in = start(&|_| true).await;
        // A press of the power button is lost until logind listens.
        let is_idle = "systemctl is-active spotkeeper-stand-in.target && systemctl is-active systemd-logind";
        wait("the stand-in is idle", || stand_in.succeeds(is_idle));
        let started = stand_in.run("journalctl --boot --output cat _PID=1; systemctl list-jobs");
        for unit in
            ["ssh.service", "cloud-config.service", "cloud-final.service", "multi-user.target", ".timer"]
        {
            let has_started = |line: &str| line.contains(unit) && !line.starts_with("Stop");
            assert!(!started.lines().any(has_started), "{unit}:\n{started}");
        }
        stand_in.qemu.shut_down();

        let mut moved = start(&on_kept_root).await;
        moved.await_cloud_init();
        assert_eq!(
            [moved.run(IDENTITY), moved.run(KEYS), moved.run("cat /root/runs")],
            [&identity, "own", "first"]
        );
        assert_ne!(moved.mac(), first.mac());
        let network = moved.run("cat /etc/systemd/network/*cloud-init*");
        assert!(network.contains(&moved.mac()) && !network.contains(&first.mac()), "{network}");
        moved.qemu.shut_down();
        world.settle().await;

        // A changed script runs once, with a volume that starts as a copy of its mount point.
        let changes = json!({
            "UserData": user_data("#!/bin/sh\necho \"größer $(findmnt -no FSTYPE /srv/data)\" >> /root/runs\n"),
            "Volumes": [{"Device": "/dev/sdf", "VolumeSize": 1, "MountPoint": "/srv/data"}],
        });
        let with_mount = async {
            let mut guest = start(&on_kept_root).await;
            guest.await_cloud_init();
            assert_eq!([guest.run(IDENTITY), guest.run(KEYS)], [&identity, "own"]);
            assert_eq!(guest.run("cat /root/runs"), "first\ngrößer ext4");
            assert_eq!(guest.run("cat /srv/data/*; stat -c '%U %a' /srv/data"), "before\nadded 750");
            guest.run("echo after > /srv/data/file");
            guest.qemu.shut_down();
        };
        tokio::join!(world.update(&mut node, changes), with_mount);

        // A new key pair is added, and a mount that is no longer declared leaves nothing behind.
        world.control(|ec2| ec2.add_key_pair("second"));
        let changes = json!({"KeyName": "second", "Volumes": [{"Device": "/dev/sdf", "VolumeSize": 1}]});
        let ((), mut last) = tokio::join!(world.update(&mut node, changes), start(&on_kept_root));
        last.await_cloud_init();
        assert_eq!([last.run(IDENTITY), last.run(KEYS)], [&identity, "own\nsecond"]);
        assert_eq!(last.run("cat /root/runs /srv/data/file"), "first\ngrößer ext4\nbefore");
        last.run("touch /srv/data/new; test ! -e /etc/spotkeeper; test -z \"$(systemctl list-units --state active --no-legend 'spotkeeper*')\"");
    });
}
