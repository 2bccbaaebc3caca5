//! A working model of the cluster, on which pods are placed and moved.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, TimeDelta, Utc};

use super::cluster::{Cluster, Node, Pod};
use super::group::{Member, Standing};
use super::offer::Offer;
use super::resources::Resources;
use super::rules::Rules;

/// How long a new node may take to shed its start-up taints and report its devices.
const SETTLING: TimeDelta = TimeDelta::minutes(5);

/// A place for pods: a node, a member that is yet to become one, or an instance that is yet to be launched.
#[derive(Clone, Default)]
pub(super) struct Host<'a> {
    pub member: Option<&'a Member>,
    /// The node, if it takes pods now.
    pub node: Option<&'a Node>,
    /// What the member should offer, while it is on its way, new, empty or mislabelled. A pod that fits the
    /// promise is not launched for again, so wrong `Labels` or a broken image cannot run the group up to its
    /// maximum.
    promise: Option<&'a Offer>,
    node_room: Resources,
    /// No pod is sure of a place here.
    closed: bool,
    claims: Vec<&'a str>,
    pub pods: Vec<&'a Pod>,
    pub used: Resources,
    /// A pod with no node is counted on this one.
    pub awaited: bool,
}

impl<'a> Host<'a> {
    pub fn to_launch(offer: &'a Offer) -> Self {
        Self { promise: Some(offer), ..Self::default() }
    }

    fn of_node(node: &'a Node) -> Self {
        let mut host = Self {
            node: (node.ready && node.cordon.is_none()).then_some(node),
            node_room: node.room(),
            closed: node.pods.iter().any(|pod| pod.rules.repels),
            claims: node.daemons.iter().flat_map(|pod| &pod.rules.claims).map(String::as_str).collect(),
            ..Self::default()
        };
        node.lasting_pods().for_each(|pod| host.add(pod));
        host
    }

    fn of_member(
        member: &'a Member,
        node: Option<&'a Node>,
        offers: &'a [Offer],
        now: DateTime<Utc>,
    ) -> Self {
        let offer = offers.iter().find(|offer| offer.pool == member.pool);
        let is_promising = |node: &Node| {
            let under_pressure = node.taints.iter().any(|taint| taint.key.ends_with("-pressure"));
            let unproven = !node.ready || node.pods.is_empty() || now - node.created < SETTLING;
            let mislabelled = !member.outdated && offer.is_some_and(|offer| offer.is_belied_by(node));
            (unproven || mislabelled) && !under_pressure && node.cordon.is_none()
        };
        Self {
            member: Some(member),
            promise: offer.filter(|_| node.is_none_or(is_promising)),
            ..node.map(Self::of_node).unwrap_or_default()
        }
    }

    pub fn add(&mut self, pod: &'a Pod) {
        self.used = self.used + pod.requests;
        self.claims.extend(pod.rules.claims.iter().map(String::as_str));
        self.pods.push(pod);
    }

    /// Takes back the last [`Self::add`].
    fn undo(&mut self) {
        if let Some(pod) = self.pods.pop() {
            self.used = self.used - pod.requests;
            self.claims.truncate(self.claims.len() - pod.rules.claims.len());
        }
    }

    /// The room that counts as headroom.
    pub fn free(&self) -> Resources {
        let room = self.promise.map(|offer| offer.room).or(self.node.map(|_| self.node_room));
        room.unwrap_or_default() - self.used
    }

    pub fn percent_used(&self) -> u64 {
        self.used.percent_of(self.node_room)
    }

    pub fn has_room_now(&self, pod: &Pod) -> bool {
        self.node.is_some() && self.fits(pod, self.node_room)
    }

    pub fn has_promised_room(&self, pod: &Pod) -> bool {
        self.promise.is_some_and(|offer| self.fits(pod, offer.room))
    }

    fn fits(&self, pod: &Pod, room: Resources) -> bool {
        (room - self.used).covers(pod.requests)
            && !self.closed
            && !pod.rules.claims.iter().any(|claim| self.claims.contains(&claim.as_str()))
    }
}

/// Whether some rules allow a host.
#[derive(Clone, Copy)]
struct Allowed {
    now: bool,
    as_promised: bool,
}

pub(super) struct Layout<'a> {
    /// The members that stay, then the cluster's other nodes.
    pub hosts: Vec<Host<'a>>,
    /// The pods of leaving members that have found no other place.
    pub displaced: Vec<&'a Pod>,
    /// Per host. Labels are compared once for a workload, not once for each of its pods.
    allowed: HashMap<&'a Rules, Vec<Allowed>>,
}

impl<'a> Layout<'a> {
    /// The cluster as it will be once the leaving members' pods have moved.
    pub fn new(
        cluster: &'a Cluster,
        members: &[(&'a Member, Option<&'a Node>)],
        offers: &'a [Offer],
        now: DateTime<Utc>,
    ) -> Self {
        let (leaving, staying): (Vec<_>, Vec<_>) =
            members.iter().copied().partition(|(member, _)| member.standing == Standing::Leaving);
        let ours: HashSet<&str> =
            members.iter().filter_map(|(_, node)| Some(&*node.as_ref()?.name)).collect();
        let others = cluster.nodes.iter().filter(|node| !ours.contains(&*node.name)).map(Host::of_node);
        let staying = staying.into_iter().map(|(member, node)| Host::of_member(member, node, offers, now));

        let mut layout =
            Self { hosts: staying.chain(others).collect(), displaced: Vec::new(), allowed: HashMap::new() };
        for pod in leaving.into_iter().filter_map(|(_, node)| node).flat_map(Node::lasting_pods) {
            let placed = layout.relocate(pod).is_some() || layout.seat(pod).is_some();
            layout.displaced.extend((!placed).then_some(pod));
        }
        layout
    }

    pub fn members(&self) -> impl Iterator<Item = &Host<'a>> {
        self.hosts.iter().filter(|host| host.member.is_some())
    }

    /// Counts a pod with no node on the first member that has or will have room for it.
    pub fn seat(&mut self, pod: &'a Pod) -> Option<&Host<'a>> {
        let (_, host) =
            self.hosts_for(pod).filter(|(_, host)| host.member.is_some()).find(|(allowed, host)| {
                (allowed.now && host.has_room_now(pod))
                    || (allowed.as_promised && host.has_promised_room(pod))
            })?;
        host.add(pod);
        host.awaited = true;
        Some(host)
    }

    /// Takes a host away and moves its pods to other nodes, provided that all fit and the result is
    /// `acceptable`. Otherwise nothing changes.
    pub fn vacate(&mut self, index: usize, acceptable: impl Fn(&Self) -> bool) -> bool {
        let vacated = std::mem::take(&mut self.hosts[index]);
        let mut pods = vacated.pods.clone();
        pods.sort_by_key(|pod| std::cmp::Reverse(pod.requests.size()));
        let destinations: Vec<usize> = pods.iter().map_while(|pod| self.relocate(pod)).collect();
        if destinations.len() == pods.len() && acceptable(self) {
            return true;
        }
        destinations.into_iter().for_each(|destination| self.hosts[destination].undo());
        // Results that were cached without the host would go on refusing it.
        for (rules, allowed) in &mut self.allowed {
            allowed[index] = Allowed::of(rules, &vacated);
        }
        self.hosts[index] = vacated;
        false
    }

    /// Moves a pod to the emptiest node that takes it now, as the scheduler would. Members come first,
    /// since that is the outcome that costs headroom.
    fn relocate(&mut self, pod: &'a Pod) -> Option<usize> {
        let (index, (_, host)) = self
            .hosts_for(pod)
            .enumerate()
            .filter(|(_, (allowed, host))| allowed.now && host.has_room_now(pod))
            .min_by_key(|(_, (_, host))| (host.member.is_none(), host.percent_used()))?;
        host.add(pod);
        Some(index)
    }

    fn hosts_for(&mut self, pod: &'a Pod) -> impl Iterator<Item = (Allowed, &mut Host<'a>)> {
        let judge = || self.hosts.iter().map(|host| Allowed::of(&pod.rules, host)).collect();
        self.allowed.entry(&pod.rules).or_insert_with(judge).iter().copied().zip(&mut self.hosts)
    }
}

impl Allowed {
    fn of(rules: &Rules, host: &Host) -> Self {
        Self {
            now: host.node.is_some_and(|node| rules.allow(node.traits())),
            as_promised: host.promise.is_some_and(|offer| rules.allow(offer.traits())),
        }
    }
}
