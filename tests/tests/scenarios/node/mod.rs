//! `Custom::StatefulNode`. The tests marked slow run with `make sweep`.

mod addresses;
mod backups;
mod deletion;
mod downtime;
mod endurance;
mod faults;
mod handover;
mod holding;
pub mod import;
mod import_rollback;
mod orders;
mod recovery;
mod roots;
mod snapshots;
mod strategy;
mod updates;
mod volumes;

use serde_json::{Value, json};
use spotkeeper_simulator::{Boot, Instance, InstanceState, Lineage, Market, Pools, Volume, known};
use spotkeeper_tests::{ADOPT, ALLOW, Failed, HOSTED_ZONE, Kind, Resource, World, hours, merged, minutes};

const ZONE_A: &str = known::ZONES[0];
const ZONE_B: &str = known::ZONES[1];
const DEVICE: &str = "/dev/sdf";
const NAME: &str = "db.example.com";
/// `echo one` and `echo two`.
const USER_DATA: [&str; 2] = ["ZWNobyBvbmU=", "ZWNobyB0d28="];

/// A node with one data volume. It starts in zone a, where Spot is cheapest.
fn properties(changes: Value) -> Value {
    let base = json!({
        "ImageId": known::IMAGE_X86,
        "InstanceTypes": ["m5.large", "m6i.large"],
        "SubnetIds": [known::SUBNET_A, known::SUBNET_B],
        "Volumes": [{"Device": DEVICE, "VolumeSize": 20}],
    });
    merged(base, changes)
}

async fn create(world: &World, changes: Value) -> Resource {
    world.create(Kind::StatefulNode, properties(changes)).await
}

async fn fail_to_create(world: &World, changes: Value) -> Failed {
    world.try_create(Kind::StatefulNode, properties(changes)).await.expect_err("the create fails")
}

/// An update that must be refused with these words, before anything changes.
async fn assert_refused(world: &World, node: &mut Resource, changes: Value, words: &[&str]) {
    world.settle().await;
    let since = world.now();
    world.try_update(node, changes).await.expect_err("the update is refused").assert_mentions(words);
    assert_eq!(world.changes_since(since).len(), 0);
}

fn delete_everything() -> Value {
    json!({"Volumes": "delete", "Snapshots": "delete", "Images": "delete", "BackupImages": "delete"})
}

fn dns_record(changes: Value) -> Value {
    json!([merged(json!({"HostedZoneId": HOSTED_ZONE, "Name": NAME}), changes)])
}

/// The node with its attributes as they are once it has settled.
async fn settled(world: &World, node: &Resource) -> Resource {
    world.settle().await;
    let attributes =
        serde_json::from_value(world.describe(node).await["Attributes"].take()).expect("attributes are text");
    Resource { attributes, ..node.clone() }
}

/// The node once its present instance has ended and it has settled again.
async fn moved(world: &World, node: &Resource) -> Resource {
    until_state(world, &node["InstanceId"], InstanceState::Terminated).await;
    world.successor(node, &node["InstanceId"]).await;
    settled(world, node).await
}

async fn interrupted(world: &World, node: &Resource) -> Resource {
    world.interrupt(&node["InstanceId"]);
    moved(world, node).await
}

/// The node after an operator's action.
async fn after(world: &World, action: &str, node: &Resource) -> Resource {
    world.act(action, node).await;
    settled(world, node).await
}

async fn until_state(world: &World, instance: &str, state: InstanceState) {
    world.run_until(&format!("{instance} is {state}"), || world.instance(instance).state == state).await;
}

fn set_capacity(world: &World, market: Market, pools: Pools, count: Option<u32>) {
    world.control(|ec2| ec2.set_capacity(market, pools, count)).expect("the pools exist");
}

/// Leaves Spot only in one zone.
fn confine_spot(world: &World, zone: &str) {
    set_capacity(world, Market::Spot, Pools::ALL, Some(0));
    set_capacity(world, Market::Spot, Pools::zone(zone), None);
}

fn instance(world: &World, node: &Resource) -> Instance {
    world.instance(&node["InstanceId"])
}

#[track_caller]
fn volume(world: &World, id: &str) -> Volume {
    world.ec2().volume(id).unwrap_or_else(|| panic!("{id} is gone")).clone()
}

fn boots(world: &World) -> Vec<Boot> {
    world.ec2().boots().to_vec()
}

/// The user data of every boot that ran some, but for spotkeeper's own, which is gzipped.
fn user_data_runs(world: &World) -> Vec<String> {
    boots(world)
        .into_iter()
        .filter_map(|boot| boot.ran_user_data)
        .filter(|data| !data.starts_with("H4sI"))
        .collect()
}

fn tag(world: &World, id: &str, key: &str) -> Option<String> {
    world.ec2().tags(id)?.get(key).cloned()
}

fn is_managed(world: &World, id: &str) -> bool {
    tag(world, id, "spotkeeper:resource").is_some()
}

pub fn opt_in(world: &World, id: &str) {
    for (key, value) in [ALLOW, ADOPT] {
        world.outside("CreateTags", &[("ResourceId.1", id), ("Tag.1.Key", key), ("Tag.1.Value", value)]);
    }
}

/// An instance that has nothing to do with the node.
async fn stranger(world: &World) -> String {
    let parameters = [
        ("ImageId", known::IMAGE_X86),
        ("InstanceType", "t3.micro"),
        ("SubnetId", known::SUBNET_A),
        ("MinCount", "1"),
        ("MaxCount", "1"),
    ];
    let id = world.outside("RunInstances", &parameters).text("instanceId").expect("an id");
    until_state(world, &id, InstanceState::Running).await;
    id
}

/// How many volumes, snapshots and images the account holds.
fn storage(world: &World) -> (usize, usize, usize) {
    let ec2 = world.ec2();
    let volumes = ec2.volumes().filter(|it| it.state != spotkeeper_simulator::VolumeState::Deleting);
    (volumes.count(), ec2.snapshots().count(), ec2.images().count())
}

/// The same, once the originals of copies and whatever else is held have met their fate.
async fn lasting_storage(world: &World) -> (usize, usize, usize) {
    outlast_holds(world).await;
    storage(world)
}

async fn outlast_holds(world: &World) {
    world.run_for(minutes(3)).await;
    world.fast_forward(hours(13)).await;
    world.settle().await;
}

/// The data on the node's instance, whichever volumes hold it: the root's, and that at [`DEVICE`].
#[derive(Clone, Copy, Debug, PartialEq)]
struct Data {
    root: Lineage,
    disk: Lineage,
}

impl Data {
    #[track_caller]
    fn of(world: &World, node: &Resource) -> Self {
        let (ec2, id) = (world.ec2(), &node["InstanceId"]);
        let lineage = |volume: Option<&Volume>| {
            volume.expect("an attached volume").contents.lineage.expect("a lineage")
        };
        Self { root: lineage(ec2.root_volume(id)), disk: lineage(ec2.volume_at(id, DEVICE)) }
    }

    /// Asserts that the node runs on this data, and that no write to any volume was ever lost.
    #[track_caller]
    fn assert_on(self, world: &World, node: &Resource) {
        assert_eq!(Self::of(world, node), self);
        assert_eq!(world.ec2().data_faults(), []);
    }
}
