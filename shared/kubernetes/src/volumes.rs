//! Where each bound claim's persistent volume can be used.

use std::collections::HashMap;

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use spotkeeper_core::autoscaler::{Term, ZONE_LABEL};

use crate::rules;

/// A node gets these only once it runs, and each then equals the standard label.
const OTHER_ZONE_LABELS: [&str; 2] =
    ["topology.ebs.csi.aws.com/zone", "failure-domain.beta.kubernetes.io/zone"];
const OLD_REGION_LABEL: &str = "failure-domain.beta.kubernetes.io/region";

#[derive(Default)]
pub(crate) struct Volumes {
    /// By the namespace and the name of the claim.
    affinities: HashMap<(String, String), Vec<Term>>,
    /// The role may not list them.
    pub is_forbidden: bool,
}

impl Volumes {
    pub fn add(&mut self, volume: api::PersistentVolume) {
        let spec = volume.spec.unwrap_or_default();
        let claim = spec.claim_ref.and_then(|claim| claim.namespace.zip(claim.name));
        let is_released =
            volume.status.and_then(|status| status.phase).is_some_and(|phase| phase == "Released");
        let Some((claim, nodes)) =
            claim.zip(spec.node_affinity.and_then(|it| it.required)).filter(|_| !is_released)
        else {
            return;
        };
        let mut terms: Vec<_> = nodes.node_selector_terms.iter().map(rules::term).collect();
        for term in &mut terms {
            term.labels.retain(|wanted| wanted.key != OLD_REGION_LABEL);
            let zones =
                term.labels.iter_mut().filter(|wanted| OTHER_ZONE_LABELS.contains(&wanted.key.as_str()));
            zones.for_each(|wanted| wanted.key = ZONE_LABEL.into());
        }
        self.affinities.insert(claim, terms);
    }

    /// A claim that is not bound yet gets its volume where the pod goes.
    pub fn affinities_of(&self, metadata: &ObjectMeta, spec: &api::PodSpec) -> Vec<Vec<Term>> {
        let affinity = |volume: &api::Volume| {
            let own = volume
                .ephemeral
                .as_ref()
                .and_then(|_| Some(format!("{}-{}", metadata.name.as_ref()?, volume.name)));
            let claim = volume.persistent_volume_claim.as_ref().map(|it| it.claim_name.clone()).or(own)?;
            self.affinities.get(&(metadata.namespace.clone()?, claim)).cloned()
        };
        spec.volumes.iter().flatten().filter_map(affinity).collect()
    }
}
