//! A long life of mixed events, each of which may strike while the last is still being dealt with.

use serde_json::json;
use spotkeeper_simulator::{Config, Health};
use spotkeeper_tests::play_seeds;
use spotkeeper_tests::{minutes, scenario_with, seconds};

use super::*;

const EVENTS: usize = 100;

struct Life<'a> {
    world: &'a World,
    node: Resource,
    dice: fastrand::Rng,
    size: u32,
}

impl Life<'_> {
    async fn event(&mut self, number: usize) {
        let world = self.world;
        let zone = known::ZONES[self.dice.usize(..2)];
        let victim = self.dice.choice(world.running(&self.node));
        let spot = victim.as_ref().filter(|it| it.market() == Market::Spot).map(|it| it.id.as_str());
        match (self.dice.u8(..16), &victim, spot) {
            (0..=2, _, Some(id)) => world.interrupt(id),
            (3, _, Some(id)) => {
                world
                    .control(|ec2| ec2.silence(id).and(ec2.interrupt(id, seconds(5))))
                    .expect("a Spot instance");
            }
            (4, Some(victim), _) => {
                drop(world.outside("TerminateInstances", &[("InstanceId.1", &victim.id)]))
            }
            (5, Some(victim), _) => {
                world.control(|ec2| ec2.set_health(&victim.id, Health::Unhealthy)).expect("an instance")
            }
            (6, ..) => set_capacity(world, Market::Spot, Pools::ALL, Some(0)),
            (7 | 8, ..) => {
                confine_spot(world, zone);
                self.recycle().await;
            }
            (9, ..) => {
                world.act("Pause", &self.node).await;
                world.run_for(seconds(self.dice.u64(..120))).await;
                world.act("Resume", &self.node).await;
            }
            (10, ..) => self.update(json!({"UserData": USER_DATA[number % 2], "RecycleToken": number})).await,
            (11, ..) => {
                self.size += 1;
                self.update(json!({"Volumes": [{"Device": DEVICE, "VolumeSize": self.size}]})).await;
            }
            (12, ..) => {
                let subnet = known::SUBNETS[self.dice.usize(..2)];
                let changes = json!({"SubnetIds": [subnet], "Tags": {"event": number}});
                world.update_then_roll_back(&mut self.node, changes).await;
            }
            (13, ..) if self.dice.bool() => world.control(|ec2| ec2.fail_next_snapshot()),
            (13, ..) => world.control(|ec2| ec2.fail_next_root_replacement()),
            _ => self.recycle().await,
        }
    }

    async fn recycle(&self) {
        self.world.act("Recycle", &self.node).await;
    }

    /// An update may fail, as when an earlier event's instance never gets healthy. Its rollback may not.
    async fn update(&mut self, changes: Value) {
        drop(self.world.try_update(&mut self.node, changes).await);
    }
}

fn live_through_events(seed: u64, changes: &Value) {
    scenario_with(Config { seed, ..Config::default() }, async |world| {
        let node = create(world, merged(json!({"DnsRecords": dns_record(json!({}))}), changes.clone())).await;
        let data = Data::of(world, &node);
        let mut life = Life { world, node, dice: fastrand::Rng::with_seed(seed), size: 20 };
        for number in 0..EVENTS {
            life.event(number).await;
            let gap = if life.dice.bool() { seconds(life.dice.u64(..200)) } else { minutes(8) };
            world.run_for(gap).await;
            assert_eq!(world.ec2().data_faults(), [], "seed {seed}, after event {number}");
            assert!(
                world.ec2().is_intact(data.root) && world.ec2().is_intact(data.disk),
                "seed {seed}, event {number}"
            );
        }
        world.run_for(minutes(10)).await;
        let node = settled(world, &life.node).await;
        data.assert_on(world, &node);
        assert_eq!(world.route53().resolve(NAME, "A"), [node["PrivateIp"].clone()]);
        // A return to Spot during the first wait starts a hold of its own.
        outlast_holds(world).await;
        assert_eq!((lasting_storage(world).await, world.running(&node).len()), ((2, 0, 0), 1), "seed {seed}");
        let moves = boots(world).iter().filter(|boot| boot.root_lineage == data.root).count();
        println!(
            "seed {seed}: {moves} boots of the root, {} snapshots",
            world.calls_to("CreateSnapshot").len()
        );
        assert!(moves > EVENTS / 3, "only {moves} moves");
    });
}

#[test]
fn through_a_hundred_mixed_events_no_write_is_lost_and_no_volume_has_two_writers() {
    live_through_events(1, &json!({}));
}

#[test]
#[ignore = "slow"]
fn the_same_holds_for_other_seeds_and_settings() {
    let settings = [
        json!({}),
        json!({"Strategy": {"RevertToSpot": "never"}}),
        json!({"Persistence": {"DataVolumes": "snapshot"}, "ShutdownScript": "sync"}),
    ];
    play_seeds("LIFE_SEEDS", 3..5, |seed| {
        live_through_events(seed, &settings[(seed as usize + 1) % settings.len()])
    });
}
