use super::*;

/// `i-1` runs `pod`, and `i-2` is half used.
fn beside_a_busy_node(pod: Pod) -> World {
    let mut world = World::new();
    world.serve(vec![pod]);
    world.serve(pods(1, 2000));
    world
}

#[test]
fn a_node_goes_once_it_has_been_under_half_used_for_the_evaluation_periods() {
    let mut world = beside_a_busy_node(pod(1000));
    assert!(world.removed_by(5).is_empty());
    let decision = world.decide();
    let reason = "Node node-i-1 is 25% used and its pods fit elsewhere".into();
    assert_eq!(decision.remove, [Removal { instance_id: "i-1".into(), units: 1, reason }]);
    assert_eq!(decision.target, 1);
}

#[test]
fn a_half_used_node_stays() {
    assert!(beside_a_busy_node(pod(2000)).removed_by(20).is_empty());
}

#[test]
fn a_busy_minute_restarts_the_evaluation() {
    let mut world = beside_a_busy_node(pod(1000));
    world.removed_by(4);
    world.cluster.nodes[0].pods.push(pod(1000));
    world.decide();
    world.cluster.nodes[0].pods.pop();
    assert!(world.removed_by(5).is_empty());
    assert_eq!(world.removed_by(1), ["i-1"]);
}

#[test]
fn an_unreachable_cluster_freezes_the_target_and_restarts_the_evaluation() {
    let mut world = beside_a_busy_node(pod(1000));
    world.removed_by(4);
    for _ in 0..30 {
        let decision = world.decide_on(&unreachable());
        assert_eq!((decision.target, decision.remove.len()), (2, 0));
        assert_eq!(decision.notes, ["The cluster is unreachable, so scaling and healing wait: timed out"]);
    }
    assert!(world.removed_by(5).is_empty());
    assert_eq!(world.removed_by(1), ["i-1"]);
}

#[test]
fn a_node_stays_when_its_pods_have_nowhere_to_go() {
    let spoilers: [fn(&mut Node); 5] = [
        |node| node.pods.push(pod(1500)),
        |node| node.daemons.push(pod(1500)),
        |node| node.taints.push(taint("batch")),
        |node| node.ready = false,
        |node| node.pods.push(ruled(1, Rules { repels: true, ..Rules::default() })),
    ];
    for (index, spoil) in spoilers.into_iter().enumerate() {
        let mut world = beside_a_busy_node(pod(1000));
        spoil(&mut world.cluster.nodes[1]);
        assert!(world.removed_by(20).is_empty(), "spoiler {index}");
    }
}

#[test]
fn pods_may_move_to_other_groups_nodes_which_are_never_removed() {
    let mut world = beside_a_busy_node(pod(1000));
    world.cluster.nodes[1].pods.clear();
    world.group.members.pop();
    world.group.target = 1;
    assert_eq!(world.removed_by(20), ["i-1"]);
}

#[test]
fn what_holds_a_node_in_place_is_named() {
    let pinned = |pin| Pod { pin: Some(pin), ..pod(100) };
    for (pod, why) in [
        (pinned(Pin::NoController), "has no controller"),
        (pinned(Pin::LocalStorage), "uses local storage"),
        (pinned(Pin::NotSafeToEvict), "is marked not safe to evict"),
        (ruled(100, Rules { unevaluated: Some("pod affinity"), ..Rules::default() }), "has pod affinity"),
        (budgeted(100, 0), "is held by the disruption budget shop/web"),
    ] {
        let mut world = beside_a_busy_node(pod);
        assert!(world.removed_by(20).is_empty());
        assert_eq!(world.notes(), format!("Keeping 1 node under half used: on node-i-1, shop/web-100 {why}"));
    }
    let mut world = beside_a_busy_node(pod(100));
    world.cluster.nodes[0].scale_down_disabled = true;
    assert!(world.removed_by(20).is_empty());
}

#[test]
fn daemons_neither_hold_a_node_nor_count_as_use() {
    let mut world = World::new();
    world.serve(Vec::new()).daemons = vec![Pod { pin: Some(Pin::LocalStorage), ..pod(3000) }];
    assert_eq!(world.removed_by(6), ["i-1"]);
}

#[test]
fn headroom_is_kept() {
    for (headroom, removed) in [(units(1, 1000), 1), (units(2, 1000), 0)] {
        let mut world = beside_a_busy_node(pod(1000));
        world.settings.headroom = headroom;
        assert_eq!(world.removed_by(20).len(), removed);
        assert_eq!(world.group.target as usize, 2 - removed);
    }
}

#[test]
fn removals_are_a_share_of_the_candidates_a_cooldown_apart_down_to_the_minimum() {
    let mut world = World::new();
    (0..20).for_each(|_| _ = world.serve(Vec::new()));
    world.settings.down.max_scale_down_percentage = 25;
    world.group.minimum = 10;
    assert_eq!(world.removed_by(6).len(), 5);
    assert_eq!(world.removed_by(4).len(), 0);
    assert_eq!(world.removed_by(1).len(), 3);
    assert_eq!(world.removed_by(60).len(), 2);
}

#[test]
fn nodes_removed_together_do_not_count_on_each_other_or_on_the_same_room() {
    let mut world = World::new();
    (0..4).for_each(|_| _ = world.serve(pods(1, 1500)));
    world.settings.down.max_scale_down_percentage = 100;
    assert_eq!(world.removed_by(6).len(), 2);
    assert!(world.removed_by(30).is_empty(), "the room is spoken for while they drain");
}

#[test]
fn a_node_that_could_not_go_still_takes_the_pods_of_the_next() {
    let mut world = World::new();
    let picky = selecting(500, "disk", "fast");
    world.serve(vec![pod(100), pod(600), picky]).labels.insert("disk".into(), "fast".into());
    world.serve(pods(1, 1500));
    assert_eq!(world.removed_by(6), ["i-2"]);
}

#[test]
fn launches_that_never_came_are_given_up_once_no_pod_needs_them() {
    let mut world = World::new();
    world.cluster.unschedulable = pods(6, 1000);
    world.removed_by(30);
    assert_eq!(world.group.target, 2);
    world.cluster.unschedulable.clear();
    world.removed_by(5);
    assert_eq!(world.group.target, 2);
    assert_eq!(world.decide().target, 0);
}

#[test]
fn a_scale_down_that_had_to_be_undone_is_not_tried_again_until_demand_falls() {
    let mut world = beside_a_busy_node(pod(1000));
    world.serve(pods(1, 2000));
    assert_eq!(world.removed_by(6), ["i-1"]);
    world.group.members.remove(0);
    world.cluster.unschedulable = world.cluster.nodes.remove(0).pods;
    world.cluster.nodes.iter_mut().for_each(|node| node.taints.push(taint("for-a-moment")));
    assert_eq!(world.decide().target, 3);

    world.cluster.nodes.iter_mut().for_each(|node| node.taints.clear());
    world.launch("c4", ZONES[0]);
    world.join(2).pods = std::mem::take(&mut world.cluster.unschedulable);
    assert!(world.removed_by(120).is_empty());
    world.cluster.nodes[2].pods = pods(1, 900);
    assert_eq!(world.removed_by(1), ["i-4"]);
}

#[test]
fn the_memory_of_a_large_idle_group_stays_small() {
    let mut world = World::new();
    world.group.maximum = 5000;
    (0..1500).for_each(|_| _ = world.serve(Vec::new()));
    assert!(serde_json::to_vec(&world.decide().memory).unwrap().len() < 20_000);
}
