//! Refuses a role or a key that the install may not use.
//!
//! EC2 would say so only at the next launch or attachment, when the instance that ran before may be gone.

use std::collections::BTreeSet;

use super::findings::Findings;
use crate::cloud::AccessQuery;
use crate::kinds;
use crate::observed::Lookup;
use crate::record::{Record, Revision};
use crate::spec::{Launch, Spec};

/// Asks only about the profile, keys, volumes and launch template version that the spec adds, so that the rest of an
/// update is not refused for what the resource already has.
pub fn access_query(record: &Record, spec: &Spec, lookup: &Lookup) -> AccessQuery {
    if record.operation.as_ref().is_some_and(|operation| operation.rolls_back) {
        return AccessQuery::default();
    }
    let current = record.revision.as_ref().map(Revision::launch).unwrap_or_default();
    let launch = record.proposed_launch(spec, lookup.existing.as_ref());

    let is_new_template = launch.launch_template != current.launch_template;
    let profile = launch.iam_instance_profile.as_ref();
    let is_new_profile =
        profile != current.iam_instance_profile.as_ref() || profile.is_none() && is_new_template;
    let profile = profile.or(lookup.template_profile.as_ref()).filter(|_| is_new_profile);

    let mapped = lookup.template.iter().filter(|_| is_new_template).flat_map(|it| it.volumes.values());
    let known = record.revision.as_ref().map(|it| kinds::proposal_reads(record, &it.spec, None).volumes.ids);
    let known = known.unwrap_or_default();
    let adopted = lookup.named.volumes.values().filter(|volume| !known.contains(&volume.id));
    let others = mapped.chain(adopted.map(|volume| &volume.ebs)).filter_map(|ebs| ebs.kms_key_id.clone());
    AccessQuery {
        profiles: profile.into_iter().cloned().collect(),
        keys: (&keys_of(&launch) - &keys_of(&current)).into_iter().chain(others).collect(),
    }
}

/// Whether admission waits out an outage of IAM or KMS. An import launches nothing, so EC2 would not show a mistake.
pub fn awaits_access(lookup: &Lookup) -> bool {
    lookup.existing.is_some()
}

fn keys_of(launch: &Launch) -> BTreeSet<String> {
    let volumes = launch.volumes.iter().map(|volume| &volume.ebs).chain([&launch.root_volume]);
    volumes.filter_map(|ebs| ebs.kms_key_id.clone()).collect()
}

pub(super) fn check(findings: &mut Findings) {
    let (lookup, install) = (findings.lookup, &findings.record.install.name);
    let (roles, keys) = lookup.granted.lacks(&lookup.needed);
    for role in roles {
        let cure = format!(
            "add it to `spotkeeper deploy --pass-role`, or use a role under the IAM path /{install}/"
        );
        findings
            .refuse("IamInstanceProfile", format!("spotkeeper may not launch with the role {role}; {cure}"));
    }
    for key in keys {
        let cure = "add it to `spotkeeper deploy --kms-key`";
        findings
            .refuse("KmsKeyId", format!("spotkeeper may not use volumes that have the key {key}; {cure}"));
    }
}
