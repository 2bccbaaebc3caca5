//! Rules for how a node or a group names its instance types.

use itertools::Itertools;

use super::guest::BrokenRules;
use crate::spec::Service;

pub(super) fn broken_rules(service: &Service) -> BrokenRules {
    let rule = |paths: &[&str], message: &str| {
        (paths.iter().map(|path| (*path).to_owned()).collect(), message.to_owned())
    };
    let Some(requirements) = &service.instance_requirements else {
        let unlisted =
            service.preferred_instance_types.iter().filter(|name| !service.instance_types.contains(name));
        return match unlisted.format(", ").to_string() {
            _ if service.instance_types.is_empty() => {
                vec![rule(
                    &["InstanceTypes", "InstanceRequirements"],
                    "is required, unless InstanceRequirements is given",
                )]
            }
            unlisted if unlisted.is_empty() => Vec::new(),
            unlisted => {
                vec![rule(
                    &["PreferredInstanceTypes", "InstanceTypes"],
                    &format!("{unlisted} must also be in InstanceTypes"),
                )]
            }
        };
    };
    let mut broken = Vec::new();
    if !service.instance_types.is_empty() {
        broken.push(rule(&["InstanceRequirements", "InstanceTypes"], "give this or InstanceTypes, not both"));
    }
    if requirements.allowed_instance_types.is_some() && requirements.excluded_instance_types.is_some() {
        broken.push(rule(
            &["InstanceRequirements.AllowedInstanceTypes"],
            "give this or ExcludedInstanceTypes, not both",
        ));
    }
    for (name, range) in crate::to_json(requirements).as_object().into_iter().flatten() {
        if range["Min"].as_f64().zip(range["Max"].as_f64()).is_some_and(|(min, max)| min > max) {
            broken.push(rule(&[&format!("InstanceRequirements.{name}.Min")], "is above Max"));
        }
    }
    broken
}
