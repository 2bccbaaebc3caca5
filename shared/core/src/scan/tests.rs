use serde_json::json;

use super::obstacle::Cause;
use super::*;
use crate::cloud::{
    Addresses, AttachedInterface, BlockDevice, ImageFacts, Instance, InstanceState, Subnet, Volume,
    VolumeState,
};
use crate::commitments::Reservation;
use crate::placement::Pool;
use crate::spec::{Capacity, Launch, Lifecycle, TemplateReference};

const ZONE: &str = "us-east-1a";

/// Each with its vCPUs, GiB, On-Demand price and Spot price.
const TYPES: [(&str, u32, u64, f64, f64); 10] = [
    ("m6i.large", 2, 8, 0.10, 0.04),
    ("m6i.xlarge", 4, 16, 0.20, 0.08),
    ("m5.large", 2, 8, 0.10, 0.03),
    ("r6i.large", 2, 16, 0.13, 0.05),
    ("m7i.large", 2, 8, 0.12, 0.11),
    ("c6i.large", 2, 4, 0.08, 0.02),
    ("m4.large", 2, 8, 0.10, 0.01),
    ("m6g.large", 2, 8, 0.08, 0.01),
    ("t3.large", 2, 8, 0.08, 0.01),
    ("m6id.large", 2, 8, 0.12, 0.06),
];

fn running(number: u32, instance_type: &str) -> Running {
    let device = BlockDevice {
        device: "/dev/xvda".into(),
        volume: format!("vol-{number:08x}").as_str().into(),
        delete_on_termination: true,
        attached: true,
    };
    let interface = format!("eni-{number:08x}").as_str().into();
    let instance = Instance {
        id: format!("i-{number:08x}").as_str().into(),
        state: InstanceState::Running,
        state_reason: None,
        pool: Pool::new(instance_type, ZONE),
        subnet: Some("subnet-0000000a".into()),
        lifecycle: Lifecycle::OnDemand,
        spot_request: None,
        launched_at: Time::UNIX_EPOCH,
        image: ImageFacts {
            root_device: device.device.clone(),
            platform: "Linux/UNIX".into(),
            ..Default::default()
        },
        devices: vec![device],
        interfaces: vec![AttachedInterface {
            id: interface,
            attachment: String::new(),
            delete_on_termination: true,
        }],
        addresses: Addresses::default(),
        security_groups: Default::default(),
        source_dest_check: true,
        tags: Default::default(),
    };
    let (tenancy, operation) = ("default".into(), "RunInstances".into());
    Running {
        instance,
        launch: Launch::default(),
        tenancy,
        operation,
        boot_mode: None,
        capacity_reservation: None,
    }
}

fn scan(mut inventory: Inventory) -> Vec<Finding> {
    let mut prices = Prices::default();
    for (name, vcpus, gib, on_demand, spot) in TYPES {
        let profile = TypeProfile {
            architectures: vec![if name.contains("g.") { "arm64" } else { "x86_64" }.into()],
            vcpus,
            memory_mib: gib * 1024,
            instance_store_gb: if name.contains("d.") { 118 } else { 0 },
            is_burstable: name.starts_with('t'),
            hypervisor: Some(if name.starts_with("m4") { "xen" } else { "nitro" }.into()),
            zones: [ZONE.into()].into(),
            ..TypeProfile::default()
        };
        inventory.types.insert(name.into(), profile);
        prices.on_demand.insert(running(0, name).billing(), on_demand);
        prices.spot.entry("Linux/UNIX").or_default().insert(Pool::new(name, ZONE), spot);
    }
    findings(&inventory, &prices, Time::UNIX_EPOCH)
}

fn scan_one(change: impl FnOnce(&mut Running)) -> Finding {
    let mut instance = running(1, "m6i.large");
    change(&mut instance);
    scan(Inventory { instances: vec![instance], ..Inventory::default() }).remove(0)
}

fn template(finding: &Finding) -> String {
    finding.files("spotkeeper", "us-east-1").unwrap().template
}

#[test]
fn an_instance_is_priced_and_given_the_types_that_fit_and_cost_less() {
    let finding = scan_one(|_| {});
    let figures = [finding.monthly_cost, finding.monthly_spot_cost, finding.monthly_saving];
    assert_eq!((figures, finding.obstacles.len()), ([Some(73.0), Some(29.2), Some(43.8)], 0));
    let template = template(&finding);
    assert!(template.contains("InstanceTypes: [m6i.large, m5.large, r6i.large, m6id.large]\n"), "{template}");
}

#[test]
fn each_obstacle_is_named_and_one_that_blocks_saves_nothing() {
    type Change = fn(&mut Running);
    let cases: [(Change, Cause, bool); 9] = [
        (|it| it.instance.image.platform = "Windows with SQL Server Standard".into(), Cause::Licence, true),
        (|it| it.instance.image.platform = "Red Hat BYOL Linux".into(), Cause::Licence, false),
        (|it| it.instance.image.product_codes = vec!["abc".into()], Cause::Licence, false),
        (|it| it.tenancy = "host".into(), Cause::Tenancy, true),
        (|it| it.instance.devices.clear(), Cause::InstanceStore, true),
        (|it| it.instance.interfaces.push(it.instance.interfaces[0].clone()), Cause::Network, true),
        (|it| it.instance.addresses.public_ip = Some("203.0.113.7".into()), Cause::Network, false),
        (
            |it| it.instance.tags = [("kubernetes.io/cluster/main".into(), "owned".into())].into(),
            Cause::Managed,
            true,
        ),
        (
            |it| it.instance.tags = (0..50).map(|key| (key.to_string(), String::new())).collect(),
            Cause::Setting,
            true,
        ),
    ];
    for (change, kind, blocks) in cases {
        let finding = scan_one(change);
        assert_eq!(finding.obstacles.iter().map(|it| (it.kind, it.blocks)).collect_vec(), [(kind, blocks)]);
        assert_eq!(finding.monthly_saving, Some(if blocks { 0.0 } else { 43.8 }), "{kind}");
        assert_eq!(finding.files("spotkeeper", "us-east-1").is_none(), blocks, "{kind}");
    }
}

#[test]
fn nothing_moves_an_instance_store_by_itself() {
    let finding = scan_one(|it| it.instance.pool.instance_type = "m6id.large".into());
    assert_eq!(finding.obstacles[0].kind, Cause::InstanceStore);
    let template = template(&finding);
    assert!(
        template.contains("AutoHealing: false") && template.contains("Types: [m6id.large]"),
        "{template}"
    );
}

#[test]
fn a_volume_on_two_instances_blocks_both() {
    let mut instances = vec![running(1, "m6i.large"), running(2, "m6i.large"), running(3, "m6i.large")];
    let shared = BlockDevice { device: "/dev/sdf".into(), ..running(9, "").instance.devices.remove(0) };
    instances[1..].iter_mut().for_each(|it| it.instance.devices.push(shared.clone()));
    let findings = scan(Inventory { instances, ..Inventory::default() });
    assert_eq!(findings.iter().map(Finding::is_blocked).collect_vec(), [false, true, true]);
}

#[test]
fn what_a_reservation_pays_for_is_no_saving() {
    let reservation = Reservation {
        instance_type: "m6i.large".into(),
        zone: None,
        platform: "Linux/UNIX".into(),
        tenancy: "default".into(),
        count: 2,
        ends: Time::MAX_UTC,
    };
    let instances = vec![running(1, "m6i.xlarge"), running(2, "m6i.large"), running(3, "m5.large")];
    let findings = scan(Inventory { instances, reservations: vec![reservation], ..Inventory::default() });
    let savings = findings.iter().map(|it| json!([it.id, it.monthly_saving])).collect_vec();
    assert_eq!(json!(savings), json!([["i-00000003", 51.1], ["i-00000001", 14.6], ["i-00000002", 0.0]]));
    assert!(findings[1].obstacles[0].reason.contains("50%"));
    assert!(template(&findings[2]).contains("UtilizeReservedInstances: true"));
}

#[test]
fn what_spotkeeper_manages_is_left_out() {
    let mut instance = running(1, "m6i.large");
    instance.instance.tags.insert(tags::INSTALL.into(), "spotkeeper/1".into());
    assert!(scan(Inventory { instances: vec![instance], ..Inventory::default() }).is_empty());
}

#[test]
fn a_tag_that_a_volume_has_with_another_value_is_not_overwritten() {
    let tags = |backup: &str| [("Backup".into(), backup.into()), ("Team".into(), "data".into())].into();
    let mut server = running(1, "m6i.large");
    server.instance.tags = tags("none");
    let id = server.instance.devices[0].volume.clone();
    let (state, zone, ebs) = (VolumeState::InUse, ZONE.into(), Default::default());
    let volume = Volume {
        id: id.clone(),
        state,
        zone,
        ebs,
        unlisted_type: None,
        attachment: None,
        tags: tags("hourly"),
    };
    let dependencies = Dependencies { volumes: [(id, volume)].into(), ..Dependencies::default() };
    let template =
        template(&scan(Inventory { instances: vec![server], dependencies, ..Inventory::default() })[0]);
    assert!(template.contains("{Key: Team") && !template.contains("{Key: Backup"), "{template}");
    assert!(template.contains("# Note: The tag Backup is left out"), "{template}");
}

#[test]
fn a_groups_on_demand_share_stays_and_a_template_that_spot_refuses_blocks() {
    for has_termination_protection in [false, true] {
        let mut instances = (1..=4).map(|number| running(number, "m6i.large")).collect_vec();
        instances.iter_mut().for_each(|it| it.instance.tags = [(GROUP_TAG.into(), "web".into())].into());
        let reference =
            TemplateReference { launch_template_id: Some("lt-00000001".into()), ..Default::default() };
        let group = AutoScalingGroup {
            name: "web".into(),
            capacity: Capacity { minimum: 1, maximum: 8, target: Some(4), ..Capacity::default() },
            spot_percentage: Some(25),
            launch: Launch { launch_template: Some(reference), ..Launch::default() },
            template: Some(GroupTemplate { has_termination_protection, ..GroupTemplate::default() }),
            ..AutoScalingGroup::default()
        };
        let subnets = vec![Subnet {
            id: "subnet-0000000a".into(),
            zone: ZONE.into(),
            vpc: String::new(),
            cidr: String::new(),
        }];
        let finding =
            scan(Inventory { instances, groups: vec![group], subnets, ..Inventory::default() }).remove(0);
        assert_eq!(finding.monthly_saving, Some(if has_termination_protection { 0.0 } else { 43.8 }));
        assert!(has_termination_protection || template(&finding).contains("SpotPercentage: 25"));
    }
}
