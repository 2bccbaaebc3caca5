//! Which volumes a guest formats, where it mounts them, and what it reports.

use std::process::Command;

use serde_json::json;
use spotkeeper_simulator::known;
use spotkeeper_tests::{ALLOW, Kind, minutes, scenario};

use crate::guest::{Disks, Guest};
use crate::user_data;
use crate::volumes::{Volumes, run};

#[test]
fn only_new_empty_volumes_are_formatted_and_a_failed_mount_fails_the_stack() {
    let volumes = Volumes::new();
    scenario(async |world| {
        let source = world.control(|ec2| ec2.add_volume(known::ZONES[0], 1, &[])).expect("a volume");
        let snapshot =
            world.outside("CreateSnapshot", &[("VolumeId", &source)]).text("snapshotId").expect("an id");
        world.outside(
            "CreateTags",
            &[("ResourceId.1", &snapshot), ("Tag.1.Key", ALLOW.0), ("Tag.1.Value", ALLOW.1)],
        );
        world.run_for(minutes(3)).await;
        let properties = json!({
            "ImageId": known::IMAGE_DEBIAN,
            "InstanceType": "m5.large",
            "SubnetId": known::SUBNET_A,
            "UserData": user_data("#!/bin/sh\ntouch /root/ran\n"),
            "Volumes": [
                {"Device": "/dev/sdf", "VolumeSize": 2, "MountPoint": "/data/inner"},
                {"Device": "/dev/sdg", "VolumeSize": 3, "MountPoint": "/data", "FileSystem": "xfs"},
                {"Device": "/dev/sdh", "SnapshotId": snapshot, "MountPoint": "/restored"},
                {"Device": "/dev/sdi", "VolumeSize": 1, "MountPoint": "/signed"},
            ],
        });
        let boot = async {
            let id = Guest::next_boot(world, |_| true).await;
            let volume = |device| world.ec2().volume_at(&id, device).expect("a volume").clone();
            run(Command::new("/usr/sbin/mkswap").arg(volumes.file(&volume("/dev/sdi"))));
            let restored = volume("/dev/sdh").id;
            let mut guest = Guest::start(world, &volumes, id.clone(), Disks::BeforeRoot, &["/dev/sdf"]);
            guest.await_console(&format!(
                "failure={restored} cannot be mounted at /restored: it has no file system"
            ));

            let disks = guest
                .run("lsblk --nodeps --noheadings --raw --output SIZE,MOUNTPOINT --sort SIZE | grep -v ^8G");
            assert_eq!(disks, "1G \n1G \n2G /data/inner\n3G /data");
            assert_eq!(guest.run("blkid -c /dev/null -s TYPE -o value | sort"), "ext4\next4\nswap\nxfs");
            assert_eq!(
                guest.run("findmnt -no FSTYPE /data; findmnt -no SOURCE /data/inner"),
                "xfs\n/dev/vda"
            );
            assert!(!guest.succeeds("touch /restored/file || touch /signed/file || test -e /root/ran"));

            // The script tries again every second, so each state of the first failing mount shows on the console.
            guest.run("flock /run/spotkeeper/lock sh -c 'chattr -i /restored; rmdir /restored; ln -s /mnt /restored'");
            guest.await_console("it is a link, so give /mnt instead");
            guest.run(
                "flock /run/spotkeeper/lock sh -c 'rm /restored; mkdir -p /restored/a; mount -t tmpfs none /restored/a'",
            );
            guest.await_console("something is mounted beneath it");
            guest.run("cd /restored; sleep 999 > /dev/null 2>&1 & umount /restored/a; echo $! > /run/holder");
            guest.await_console("is using it. Make its unit wait");
            let unfinished = volumes.folder().join("unfinished");
            std::fs::create_dir_all(unfinished.join(".spotkeeper-filling")).expect("space");
            run(Command::new("/usr/sbin/mkfs.ext4")
                .arg("-d")
                .arg(unfinished)
                .arg(volumes.file(&volume("/dev/sdh"))));
            guest.run("echo 3 > /proc/sys/vm/drop_caches; kill $(cat /run/holder)");
            guest.await_console("it holds an unfinished copy");
        };
        let (created, ()) = tokio::join!(world.try_create(Kind::SpotRequest, properties), boot);
        created.expect_err("the create fails").assert_mentions(&["/restored", "it holds an unfinished copy"]);
    });
}
