//! Rules that depend on where other pods are: spread constraints, and affinity to or from other pods.
//!
//! Each is turned into requirements on a node's labels, which the rest of the autoscaler can check.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::cluster::{Cluster, Pod};
use super::offer::Offer;
use super::rules::{Operator, Relation, Requirement, Rules, Topology};

pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// How many matching pods each domain has.
type Counts = BTreeMap<String, u32>;

impl Topology {
    fn selects(&self, pod: &Pod) -> bool {
        self.selector.iter().all(|wanted| wanted.holds_in(&pod.labels))
    }

    /// As the scheduler does, a spread counts only the nodes that the pod's own node rules allow.
    fn count(&self, cluster: &Cluster, pod: &Pod) -> Counts {
        let mut counts = Counts::new();
        for node in &cluster.nodes {
            let is_eligible =
                !matches!(self.relation, Relation::Spread { .. }) || pod.rules.select(node.traits());
            if let Some(domain) = node.labels.get(&self.key).filter(|_| is_eligible) {
                let peers =
                    node.lasting_pods().filter(|it| it.id.namespace == pod.id.namespace && self.selects(it));
                *counts.entry(domain.clone()).or_default() += peers.count() as u32;
            }
        }
        counts
    }

    fn requirement(&self, counts: &Counts, pod: &Pod) -> Option<Requirement> {
        let those = |operator, wanted: &dyn Fn(u32) -> bool| {
            let values = counts.iter().filter(|(_, count)| wanted(**count)).map(|(domain, _)| domain.clone());
            Some(Requirement { key: self.key.clone(), operator, values: values.collect() })
        };
        match self.relation {
            Relation::Spread { max_skew, min_domains } => {
                let least =
                    counts.values().min().filter(|_| counts.len() >= min_domains as usize).unwrap_or(&0);
                those(Operator::NotIn, &|count| count + u32::from(self.selects(pod)) > least + max_skew)
            }
            Relation::Apart => those(Operator::NotIn, &|count| count > 0),
            // The first of pods that want each other may go anywhere.
            Relation::Near if self.selects(pod) && counts.values().all(|count| *count == 0) => None,
            Relation::Near => those(Operator::In, &|count| count > 0),
        }
    }
}

/// The pending pods, each with the node requirements that its topology rules come to now.
///
/// A pod with a rule about zones is given one zone, and counted there for the pods after it.
pub(super) fn localize(cluster: &Cluster, offers: &[Offer], refusing_zones: &[String]) -> Vec<Pod> {
    let mut counted: HashMap<(&str, &Topology), Counts> = HashMap::new();
    let mut shared: HashMap<Rules, Arc<Rules>> = HashMap::new();
    let mut localized = Vec::new();
    for pod in &cluster.unschedulable {
        if pod.rules.topology.is_empty() {
            localized.push(pod.clone());
            continue;
        }
        let (mut rules, namespace) = (Rules::clone(&pod.rules), pod.id.namespace.as_str());
        for rule in &pod.rules.topology {
            let counts = counted.entry((namespace, rule)).or_insert_with(|| rule.count(cluster, pod));
            rules.selector.extend(rule.requirement(counts, pod));
        }
        let by_zone = || pod.rules.topology.iter().filter(|rule| rule.key == ZONE_LABEL);
        let peers_in =
            |zone: &&String| by_zone().filter_map(|rule| counted[&(namespace, rule)].get(*zone)).sum::<u32>();
        let zones =
            offers.iter().filter(|offer| offer.room.covers(pod.requests) && rules.allow(offer.traits()));
        let best = zones
            .map(|offer| &offer.pool.zone)
            .min_by_key(|zone| (refusing_zones.contains(zone), peers_in(zone)));
        if let Some(zone) = by_zone().next().and(best) {
            rules.selector.retain(|wanted| wanted.key != ZONE_LABEL);
            rules.selector.push(Requirement::equals(ZONE_LABEL, zone));
            for rule in by_zone().filter(|rule| rule.selects(pod)) {
                *counted.entry((namespace, rule)).or_default().entry(zone.clone()).or_default() += 1;
            }
        }
        let rules = shared.entry(rules).or_insert_with_key(|rules| Arc::new(rules.clone())).clone();
        localized.push(Pod { rules, ..pod.clone() });
    }
    localized
}
