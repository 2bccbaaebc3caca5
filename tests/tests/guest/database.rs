//! The database example takes writes through three moves and a power cut.

use std::path::PathBuf;

use serde_json::{Value, json};
use serde_yaml_ng::Value as Yaml;
use spotkeeper_simulator::{Market, Pools, known};
use spotkeeper_tests::{HOSTED_ZONE, Kind, scenario, seconds};

use crate::guest::{Disks, Guest};
use crate::qemu::wait;
use crate::user_data;
use crate::volumes::Volumes;

const PSQL: &str =
    "setpriv --reuid postgres --regid postgres --init-groups /usr/lib/postgresql/15/bin/psql -qAt";

fn example() -> Value {
    let tests = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").expect("run this through cargo"));
    let text = std::fs::read_to_string(tests.join("../infra/examples/database.yaml")).expect("the example");
    let parameters = [
        ("!Ref SubnetIds", json!(known::SUBNETS)),
        ("!Ref SecurityGroupIds", json!([known::SECURITY_GROUP_WEB])),
        ("!Ref HostedZoneId", json!(HOSTED_ZONE)),
        ("!Ref DnsName", json!("db.example.com")),
    ];
    let fill = |text: String, (name, value): (&str, Value)| text.replace(name, &value.to_string());
    let template: Yaml =
        serde_yaml_ng::from_str(&parameters.into_iter().fold(text.replace("!Base64", ""), fill))
            .expect("YAML");
    let mut properties =
        template["Resources"]["Database"]["Properties"].as_mapping().expect("properties").clone();
    properties.remove("ServiceToken");
    let mut properties = json!(properties);
    properties["UserData"] = user_data(properties["UserData"].as_str().expect("user data")).into();
    properties
}

/// Each row is announced on the console after its commit, so the test learns of it whatever happens to the disk.
fn start_writing(guest: &mut Guest, first: u32) {
    let insert =
        "s/.*/insert into rows values (&); select concat('committed ', &, '.') from pg_sleep(0.05);/";
    guest.run(&format!(
        "cd /; (seq {first} 999999 | sed \"{insert}\" | {PSQL} -v ON_ERROR_STOP=1) > /dev/console 2>&1 &"
    ));
    guest.await_console(&format!("committed {}.", first + 20));
}

fn last_committed(guest: &Guest) -> u32 {
    let console = guest.qemu.console();
    let rows = console.split("committed ").skip(1).filter_map(|rest| rest.split_once('.')?.0.parse().ok());
    rows.max().expect("a row")
}

#[test]
fn postgresql_loses_no_committed_row() {
    let volumes = Volumes::new();
    scenario(async |world| {
        let first_boot = async {
            let id = Guest::next_boot(world, |_| true).await;
            let mut guest = Guest::start(world, &volumes, id, Disks::AfterRoot, &[]);
            guest.await_cloud_init();
            guest
        };
        let (node, mut guest) = tokio::join!(world.create(Kind::StatefulNode, example()), first_boot);
        guest.run(&format!("cd /; {PSQL} -c 'create table rows (id integer)'"));
        assert_eq!(guest.run(&format!("cd /; {PSQL} -c 'show listen_addresses'")), "*");
        let (root, mut next_row) = (world.ec2().boots()[0].root_lineage, 1);

        for (number, disks) in
            [Disks::BeforeRoot, Disks::Late, Disks::AfterRoot, Disks::BeforeRoot].into_iter().enumerate()
        {
            start_writing(&mut guest, next_row);
            if number == 2 {
                let zone = world.instance(&guest.id).zone;
                for market in [Market::Spot, Market::OnDemand] {
                    world
                        .control(|ec2| ec2.set_capacity(market, Pools::zone(&zone), Some(0)))
                        .expect("a zone");
                }
            }
            if number == 3 {
                guest.qemu.cut_power();
                world.outside("TerminateInstances", &[("InstanceId.1", &guest.id)]);
            } else {
                world.act("Recycle", &node).await;
                guest.qemu.shut_down();
            }
            let committed = last_committed(&guest);

            let id = Guest::next_boot(world, |boot| boot.root_lineage == root).await;
            guest = Guest::start(world, &volumes, id, disks, &[]);
            if disks == Disks::Late {
                guest.await_console("spotkeeper-mounts: mounted= failure= .");
                let waiting = guest.run("systemctl list-jobs --no-legend 'postgresql@*'");
                assert!(waiting.ends_with("start waiting"), "{waiting}");
                assert!(!guest.succeeds("touch /var/lib/postgresql/stray"));
                guest.follow_instance();
            }
            guest.await_cloud_init();
            let count =
                format!("cd /; {PSQL} -c 'select count(distinct id) from rows where id <= {committed}'");
            wait("PostgreSQL answers", || guest.succeeds(&count));
            assert_eq!(guest.run(&count), committed.to_string(), "after move {number}");
            assert_eq!(guest.run("find /var/lib/postgresql -maxdepth 0 -printf %u"), "postgres");
            println!("Move {number}: all {committed} committed rows are there.");
            next_row = committed + 1;
            world.run_for(seconds(150)).await;
            assert_eq!(world.describe(&node).await["State"], "running");
        }
    });
}
