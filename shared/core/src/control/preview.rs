//! The answer to `Plan`: what an update would do, property by property.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::cloud::ChosenTypes;
use crate::ids::InstanceType;
use crate::input::{Segment, Sources, unlaunchable};
use crate::kinds::{self, Change, Effect};
use crate::record::{Record, Revision};
use crate::spec::Spec;

/// An image reference counts as changed when its text is. `chosen` is what the new requirements resolve to.
pub fn effect_of(
    record: &Record,
    revision: &Revision,
    proposed: &Spec,
    chosen: Option<&ChosenTypes>,
) -> Value {
    let current = &revision.spec;
    let chosen_types =
        chosen.and_then(|chosen| chosen.as_ref().ok()).map(|types| types.keys().cloned().collect::<Vec<_>>());
    let named =
        proposed.service().map(|service| service.instance_types.as_slice()).filter(|types| !types.is_empty());
    let new_types = named.or(chosen_types.as_deref()).unwrap_or(revision.listed_types());
    let (old, new) = (current.properties(), proposed.properties());
    let names: BTreeSet<_> =
        [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|members| members.keys()).collect();
    let mut changes = Vec::new();
    for name in names.into_iter().filter(|name| old[name] != new[name]) {
        let mut hybrid = old.clone();
        hybrid[name] = new[name].clone();
        let alone =
            Spec::from_properties(record.kind, crate::to_json(&hybrid)).unwrap_or_else(|_| proposed.clone());
        let is_about_types = ["InstanceTypes", "InstanceRequirements"].contains(&name.as_str());
        let types = if is_about_types { new_types } else { revision.listed_types() };
        let judged = match chosen {
            Some(Err(_)) if is_about_types => {
                (Effect::Refused, "No type meets them. `spotkeeper types` says why.")
            }
            _ => judge(record, name, current, (&alone, types), proposed),
        };
        changes.push((name, judged));
    }
    let (effect, reason) =
        changes.iter().map(|(_, judged)| *judged).max().unwrap_or((Effect::None, "Nothing differs."));
    let changes = changes
        .into_iter()
        .map(|(name, (effect, reason))| json!({ "Property": name, "Effect": effect, "Reason": reason }));
    let changes: Vec<_> = changes.collect();
    crate::to_json(
        &json!({ "Id": record.id, "Effect": effect, "Reason": reason, "Changes": changes, "InstanceTypes": chosen_types }),
    )
}

/// `alone` is the current spec with only this property changed, and the types that it would then list.
fn judge(
    record: &Record,
    name: &str,
    old: &Spec,
    (alone, types): (&Spec, &[InstanceType]),
    new: &Spec,
) -> (Effect, &'static str) {
    let mut members = record.ledger.members.values().filter(|member| member.counts());
    let displaces =
        alone.service().is_some_and(|service| members.any(|member| !member.is_listed_in(service, types)));
    let relaunches = displaces || old.needs_new_instance(alone);
    let sources = Sources { imported: record.is_imported(), ..Sources::default() };
    if unlaunchable(new, &sources)
        .iter()
        .any(|mistake| mistake.path.0.first() == Some(&Segment::Key(name.into())))
    {
        return (Effect::Refused, "EC2 or the guest would not take it. `spotkeeper validate` says why.");
    }
    kinds::effect(record, &Change { name, alone, displaces, relaunches }, old, new)
}
