//! How many more instances the pending pods and the headroom need, and of which pools.

use std::cmp::Reverse;

use itertools::Itertools;

use super::cluster::Pod;
use super::counted;
use super::headroom::Reserve;
use super::layout::{Host, Layout};
use super::offer::Offer;
use super::settings::Headroom;

/// The instances to add to the members that the group has.
pub(super) struct Growth<'a> {
    /// The pools that suit everything these instances are for.
    pub offers: Vec<&'a Offer>,
    /// The pods they are for.
    pub pods: Vec<&'a Pod>,
    /// In the group's units.
    pub for_pods: u32,
    pub for_headroom: u32,
    pub instances: u32,
    pub reserve: Reserve,
    /// More is needed than the limit allows.
    pub capped: bool,
    pub notes: Vec<String>,
}

impl<'a> Growth<'a> {
    /// Places what it can of `pending` in the layout, and sizes instances for the rest, until they reach `limit` units.
    ///
    /// Placement chooses among the pools, so the count assumes the type that takes the fewest units. If less room
    /// comes, the next pass adds more; assuming the least would pay for instances that nothing needs.
    pub fn plan(
        layout: &mut Layout<'a>,
        pending: &'a [Pod],
        offers: &'a [Offer],
        headroom: Option<Headroom>,
        limit: u32,
    ) -> Self {
        let mut growth = Self {
            offers: offers.iter().collect(),
            pods: Vec::new(),
            for_pods: 0,
            for_headroom: 0,
            instances: 0,
            reserve: Reserve::NONE,
            capped: false,
            notes: Vec::new(),
        };
        let unseated = growth.seat(layout, pending);
        growth.choose_pools(&unseated, offers);
        let added = growth.pack(limit);
        if growth.pods.is_empty() {
            // Their replacement is launched before they are pending.
            for pod in layout.displaced.iter().dedup_by(|a, b| a.requests == b.requests && a.rules == b.rules)
            {
                growth.narrow(|offer| offer.holds(pod));
            }
        }

        let hosts = || layout.members().chain(&added);
        growth.reserve = Reserve::new(headroom, hosts().map(|host| host.used).sum());
        if let Some(missing) = growth.reserve.less(hosts().map(Host::free)) {
            growth.add_headroom(missing, offers, limit);
        }
        growth
    }

    pub fn units(&self) -> u32 {
        self.for_pods + self.for_headroom
    }

    /// Returns the pods that no member has room for, largest first.
    fn seat(&mut self, layout: &mut Layout<'a>, pending: &'a [Pod]) -> Vec<&'a Pod> {
        let (mut unseated, mut refused) = (Vec::new(), Vec::new());
        for pod in pending.iter().sorted_by_key(|pod| Reverse(pod.requests.size())) {
            match layout.seat(pod) {
                Some(host) => refused.extend(host.node.map(|node| (pod, node))),
                None => unseated.push(pod),
            }
        }
        if let Some((pod, node)) = refused.first() {
            let cause = match (pod.rules.objection(node.traits()), pod.rules.unevaluated) {
                (Some(objection), _) => format!("{objection} there; check Labels and Taints"),
                (None, Some(rule)) => format!("also has {rule}"),
                (None, None) => "is waiting for the scheduler".to_owned(),
            };
            self.notes.push(format!(
                "Not launching for {} that the group has room for: {} should fit on {}, but {cause}",
                counted(refused.len(), "pending pod"),
                pod.id,
                node.name,
            ));
        }
        unseated
    }

    /// Narrows the pools pod by pod. A pod that needs none of those left has its turn on a later pass.
    fn choose_pools(&mut self, unseated: &[&'a Pod], all: &[Offer]) {
        let mut unfit = Vec::new();
        for alike in unseated.chunk_by(|a, b| a.requests == b.requests && a.rules == b.rules) {
            if self.narrow(|offer| offer.holds(alike[0])) {
                self.pods.extend(alike);
            } else if !all.iter().any(|offer| offer.holds(alike[0])) {
                unfit.extend_from_slice(alike);
            }
        }
        if let Some(pod) = unfit.first() {
            let count = counted(unfit.len(), "pending pod");
            self.notes.push(format!("No listed type can hold {count}: {} {}", pod.id, why_unfit(pod, all)));
        }
    }

    /// Keeps the pools that suit, unless none does.
    fn narrow(&mut self, suits: impl Fn(&Offer) -> bool) -> bool {
        let any = self.offers.iter().any(|offer| suits(offer));
        if any {
            self.offers.retain(|offer| suits(offer));
        }
        any
    }

    /// The roomiest offer of each weight, the heaviest first.
    fn roomiest(&self) -> Vec<&'a Offer> {
        let offers = self.offers.iter().copied().sorted_by_key(|offer| (offer.units, offer.room.size()));
        offers.rev().unique_by(|offer| offer.units).collect()
    }

    fn pack(&mut self, limit: u32) -> Vec<Host<'a>> {
        let packings =
            self.roomiest().into_iter().map(|offer| (offer.units, first_fit(&self.pods, offer, limit)));
        let best = packings.min_by_key(|(units, (added, left_out))| (*left_out, units * added.len() as u32));
        let Some((units, (added, left_out))) = best else { return Vec::new() };
        self.instances = added.len() as u32;
        (self.for_pods, self.capped) = (units * self.instances, left_out > 0);
        added
    }

    fn add_headroom(&mut self, missing: Reserve, all: &[Offer], limit: u32) {
        if !all.iter().any(|offer| missing.is_helped_by(offer.room)) {
            self.notes.push(format!("No listed type can hold the headroom of {}", self.reserve));
            self.reserve = Reserve::NONE;
        } else if self.narrow(|offer| missing.is_helped_by(offer.room))
            && let Some(offer) = self.roomiest().pop()
        {
            let mut missing = Some(missing);
            while let Some(rest) = missing
                && self.units() < limit
            {
                missing = rest.less([offer.room].into_iter());
                self.for_headroom += offer.units;
                self.instances += 1;
            }
            self.capped |= missing.is_some();
        }
    }
}

/// The instances of one offer that hold these pods, largest pod first, and how many pods the limit leaves out.
fn first_fit<'a>(pods: &[&'a Pod], offer: &'a Offer, limit: u32) -> (Vec<Host<'a>>, usize) {
    let (mut added, mut left_out): (Vec<Host>, _) = (Vec::new(), 0);
    for &pod in pods {
        if let Some(host) = added.iter_mut().find(|host| host.has_promised_room(pod)) {
            host.add(pod);
        } else if added.len() as u32 * offer.units < limit {
            let mut host = Host::to_launch(offer);
            host.add(pod);
            added.push(host);
        } else {
            left_out += 1;
        }
    }
    (added, left_out)
}

fn why_unfit(pod: &Pod, offers: &[Offer]) -> String {
    let allowed = offers.iter().filter(|offer| pod.rules.allow(offer.traits()));
    match allowed.max_by_key(|offer| offer.room.size()) {
        Some(Offer { room, .. }) if room.storage_bytes < pod.requests.storage_bytes => {
            "requests more ephemeral storage than a node has".to_owned()
        }
        Some(Offer { pool, room, .. }) => {
            format!("requests {}, and {} has room for {room}", pod.requests, pool.instance_type)
        }
        None => {
            let objection = offers.iter().find_map(|offer| pod.rules.objection(offer.traits()));
            objection.map_or("has no type to run on".to_owned(), |objection| objection.to_string())
        }
    }
}
