//! `MountPoint`, `Services` and the user data that goes with them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use spotkeeper_core::guest::{Additions, Moved, RunAgain};
use spotkeeper_core::ids::Kind;
use spotkeeper_core::input::parse;
use spotkeeper_core::spec::UserData;

use super::least;

fn node(mount_point: &str, mut changes: Value) -> Result<Value, String> {
    changes["Volumes"] = json!([{"Device": "/dev/sdf", "VolumeSize": 1, "MountPoint": mount_point}]);
    let parsed = parse(Kind::StatefulNode, &least(Kind::StatefulNode, changes), false);
    parsed.map(|spec| spec.properties()).map_err(|mistakes| mistakes.to_string())
}

#[test]
fn a_mount_point_reads_the_same_with_stray_slashes_and_spaces() {
    for typed in ["/var/lib/data/", " /var//lib/data\r\n"] {
        assert_eq!(node(typed, json!({})).unwrap(), node("/var/lib/data", json!({})).unwrap());
    }
}

#[test]
fn what_no_guest_could_mount_is_refused_with_its_cause() {
    let cases = [
        ("data", json!({}), "absolute path"),
        ("/data/../etc", json!({}), "absolute path"),
        ("/my data", json!({}), "letters, digits"),
        ("/a;reboot", json!({}), "letters, digits"),
        ("/", json!({}), "the system is using /"),
        ("/var/", json!({}), "the system is using /var"),
        ("/etc/app", json!({}), "the system is using"),
        ("/home/ec2-user", json!({}), "the system is using"),
        ("/data", json!({"Services": ["a b"]}), "systemd unit"),
        ("/data", json!({"Services": ["docker.socket"]}), "name its service"),
        ("/data", json!({"MetadataOptions": {"InstanceMetadataTags": "disabled"}}), "reads its mounts"),
        ("/data", json!({"Persistence": {"Handover": "live"}}), "RootVolume: false"),
    ];
    for (mount_point, changes, words) in cases {
        let message = node(mount_point, changes).unwrap_err();
        assert!(message.contains(words), "{mount_point}: {message}");
    }
    assert!(node("/home/ec2-user/work", json!({})).is_ok() && node("/etcd", json!({})).is_ok());
}

#[test]
fn the_users_part_comes_back_whole_and_spotkeepers_takes_under_5_kib() {
    let moved = Moved { stand_in_gib: Some(9), run_again: RunAgain::Everything };
    let additions = Additions { moved: Some(moved), services: Some(["postgresql.service".into()].into()) };
    let alone = additions.with(None).unwrap().unwrap();
    assert!(BASE64_STANDARD.decode(alone.as_base64()).unwrap().len() < 5 * 1024);
    assert_eq!(Additions::taken_from(&alone), None);

    let mime =
        "Content-Type: multipart/mixed; boundary=\"a\"\nMIME-Version: 1.0\n\n--a\n\n#!/bin/sh\n--a--\n";
    for text in ["#!/bin/sh\r\necho größer", "#cloud-config\n{}\n", mime] {
        let own = UserData::parse(&BASE64_STANDARD.encode(text)).unwrap();
        let joined = additions.with(Some(&own)).unwrap().unwrap();
        assert_eq!(
            [Additions::taken_from(&joined), Additions::taken_from(&own)],
            [Some(own.clone()), Some(own)]
        );
    }
}
