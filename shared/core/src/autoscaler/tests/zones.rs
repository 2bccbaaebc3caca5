use itertools::Itertools;

use super::*;

fn related(relation: Relation) -> Pod {
    let rule =
        Topology { key: ZONE_LABEL.into(), selector: vec![Requirement::equals("app", "web")], relation };
    let labels = Arc::new([("app".into(), "web".into())].into());
    Pod { labels, ..ruled(3000, Rules { topology: vec![rule], ..Rules::default() }) }
}

/// The growth of the target, and the zones that launches may go to.
fn growth(world: &mut World, pending: Vec<Pod>) -> (u32, Vec<String>) {
    world.cluster.unschedulable = pending;
    let before = world.group.target;
    let decision = world.decide();
    (decision.target - before, decision.pools.into_iter().flatten().map(|pool| pool.zone).dedup().collect())
}

#[test]
fn a_pod_with_a_volume_gets_a_node_in_its_zone_though_another_zone_has_room() {
    let volume = |zone| vec![Term { labels: vec![Requirement::equals(ZONE_LABEL, zone)], ..Term::default() }];
    let in_zone = |zone| vec![ruled(100, Rules { volumes: vec![volume(zone)], ..Rules::default() })];
    let mut world = World::new();
    world.serve(Vec::new());
    assert_eq!(growth(&mut world, in_zone(ZONES[1])), (1, vec![ZONES[1].into()]));
    assert_eq!(growth(&mut World::new(), in_zone("us-east-1f")).0, 0, "the group has no subnet there");
}

#[test]
fn pods_that_spread_or_keep_apart_go_to_the_zone_without_one_and_pods_that_keep_near_do_not() {
    let spread = Relation::Spread { max_skew: 1, min_domains: 2 };
    for (relation, zone) in [(spread, ZONES[1]), (Relation::Apart, ZONES[1]), (Relation::Near, ZONES[0])] {
        let mut world = World::new();
        world.serve(vec![related(relation)]);
        assert_eq!(growth(&mut world, vec![related(relation)]), (1, vec![zone.into()]), "{relation:?}");
    }
}

#[test]
fn a_pod_that_two_zones_would_suit_avoids_the_one_that_refuses_launches() {
    let mut world = World::new();
    world.group.refusing_zones = vec![ZONES[0].into()];
    assert_eq!(growth(&mut world, vec![related(Relation::Apart)]), (1, vec![ZONES[1].into()]));
}

#[test]
fn pods_of_another_namespace_do_not_count() {
    let mut stranger = related(Relation::Apart);
    stranger.id.namespace = "other".into();
    let mut world = World::new();
    world.group.zones.truncate(1);
    world.serve(vec![stranger]);
    assert_eq!(growth(&mut world, vec![related(Relation::Apart)]).0, 1);
    world.cluster.nodes[0].pods = vec![related(Relation::Apart)];
    world.group.target = 1;
    assert_eq!(growth(&mut world, vec![related(Relation::Apart)]).0, 0);
}

#[test]
fn a_weighted_group_grows_by_the_fewest_units_that_hold_the_pods() {
    let units_for = |pending| {
        let mut world = World::new();
        world.group.types = [4, 16].map(|cores| MachineType { units: cores, ..machine(cores) }).into();
        growth(&mut world, pending).0
    };
    assert_eq!([pods(1, 1000), pods(1, 9000), pods(7, 2100)].map(units_for), [4, 16, 16]);
}

#[test]
fn a_pod_for_one_architecture_gets_only_types_of_it() {
    let mut world = World::new();
    world.group.types.push(MachineType { architecture: "arm64".into(), ..machine(2) });
    world.cluster.unschedulable = vec![selecting(1000, "kubernetes.io/arch", "arm64")];
    let types = world.decide().pools.unwrap().into_iter().map(|pool| pool.instance_type);
    assert_eq!(types.unique().collect_vec(), ["c2"]);
}
