//! The template for one finding, and the script that opts in what it names.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Value, json};

use super::obstacle::{Cause, Obstacle};
use super::yaml;
use crate::ids::Kind;
use crate::spec::Balancer;
use crate::tags::{self, Tags};
use crate::{digest, input};

/// CloudFormation replaces what follows with a parameter or a secret, and has no way to escape it.
const DYNAMIC_REFERENCE: &str = "{{resolve:";
const NAME_IN_STACK: usize = 60;

#[derive(Clone, Debug)]
pub(super) struct Template {
    pub kind: Kind,
    pub properties: Value,
    /// EC2 ids that the stack takes for its own.
    pub adopted: Vec<String>,
    /// EC2 ids that it only uses.
    pub lent: Vec<String>,
    pub balancers: BTreeSet<Balancer>,
    pub role: Option<String>,
    pub keys: BTreeSet<String>,
}

pub struct Files {
    /// The name that the stack must have, since the tags name it.
    pub stack: String,
    pub template: String,
    /// `None` if nothing needs a tag.
    pub script: Option<String>,
    /// The role, if it is not under the install's path, and the keys that the install must be given.
    pub role: Option<String>,
    pub keys: BTreeSet<String>,
}

/// The tags that a template may set, as a list, so that no key is taken for an intrinsic function.
pub(super) fn carried_tags(tags: &Tags, obstacles: &mut Vec<Obstacle>) -> Value {
    let is_reserved = |key: &str| [tags::PREFIX, "aws:"].iter().any(|it| key.to_lowercase().starts_with(it));
    let own = tags.iter().filter(|(key, _)| !is_reserved(key));
    let (references, plain): (Vec<_>, Vec<_>) =
        own.partition(|(key, value)| key.contains(DYNAMIC_REFERENCE) || value.contains(DYNAMIC_REFERENCE));
    obstacles.extend(references.into_iter().map(|(key, _)| {
        Cause::Setting
            .warns(format!("The tag {key} is left out, since CloudFormation would take it for a reference."))
    }));
    plain.into_iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

/// A name as a label.
pub(super) fn label(name: &str) -> Option<String> {
    let label = crate::clip(name.trim(), crate::spec::NAME_LIMIT);
    (!label.is_empty() && !label.contains(DYNAMIC_REFERENCE)).then_some(label)
}

fn command<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<String> {
    shlex::try_join(words).ok()
}

impl Template {
    /// Whatever `spotkeeper validate` would refuse.
    pub fn obstacles(&self) -> Vec<Obstacle> {
        let mistakes = input::check_template_properties(self.kind, &self.properties).into_iter();
        let has_reference = self.properties.to_string().contains(DYNAMIC_REFERENCE);
        let reference =
            has_reference.then(|| format!("A setting has {DYNAMIC_REFERENCE}, which no template can hold."));
        let reasons = mistakes.map(|mistake| format!("In a template, {mistake}.")).chain(reference);
        reasons.map(|reason| Cause::Setting.blocks(reason)).collect()
    }

    pub fn files(&self, id: &str, name: &str, obstacles: &[Obstacle], install: &str, region: &str) -> Files {
        let words = name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let readable =
            words.flat_map(|word| word.chars().chain(['-'])).take(NAME_IN_STACK).collect::<String>();
        let stack = ["spot", readable.trim_end_matches('-'), &digest(&id)[..8]]
            .iter()
            .filter(|it| !it.is_empty())
            .join("-");
        let stack = stack.to_lowercase();
        let role = self.role.clone().filter(|arn| !arn.contains(&format!(":role/{install}/")));
        let script = self.script(&stack, install, region);

        let grants = role.iter().map(|arn| format!("--pass-role {arn}"));
        let grants = grants.chain(self.keys.iter().map(|arn| format!("--kms-key {arn}"))).join(" ");
        let steps = [
            (!grants.is_empty()).then(|| {
                format!("Run `spotkeeper deploy` with these, beside the roles and keys that it has: {grants}")
            }),
            (!self.keys.is_empty()).then(|| {
                "Let AWSServiceRoleForEC2Spot use each customer key. The key aws/ebs needs no grant.".into()
            }),
            script.as_ref().map(|_| format!("sh {stack}.sh")),
            Some(format!(
                "aws cloudformation deploy --region {region} --stack-name {stack} --template-file {stack}.yaml"
            )),
            (self.kind == Kind::SpotGroup)
                .then(|| "Lower the old group's size in steps, and then delete it.".into()),
            (self.kind == Kind::StatefulNode).then(|| {
                "Nothing has restarted. `spotkeeper recycle` moves it to Spot when you choose.".into()
            }),
        ];
        let steps = steps.into_iter().flatten().zip(1..).map(|(step, number)| format!("{number}. {step}"));
        let warnings = obstacles.iter().map(|obstacle| format!("Note: {}", obstacle.reason));
        let lines = [format!("For {id}.")].into_iter().chain(warnings).chain(steps);
        let printable = |character: char| if matches!(character, ' '..='~') { character } else { '?' };
        let header = lines.map(|line| format!("# {}\n", line.chars().map(printable).format(""))).join("");

        let (kind, properties) = (self.kind, yaml::block(&self.properties, 3));
        let logical_id = if kind == Kind::SpotGroup { "Group" } else { "Node" };
        let template = format!(
            "{header}Resources:\n  {logical_id}:\n    Type: Custom::{kind}\n    Properties:\n      \
             ServiceToken: !ImportValue {install}:ServiceToken\n{properties}\
             Outputs:\n  Id:\n    Value: !Ref {logical_id}\n"
        );
        Files { stack, template, script, role, keys: self.keys.clone() }
    }

    fn script(&self, stack: &str, install: &str, region: &str) -> Option<String> {
        let (allow, adopt) =
            (format!("Key={},Value={install}", tags::ALLOW), format!("Key={},Value={stack}", tags::ADOPT));
        let tag = |call: [&str; 3], ids: &[String], tags: &[&str]| {
            let ids = ids.iter().map(String::as_str).collect_vec();
            let words = [&["aws"][..], &call, &ids, &["--region", region, "--tags"], tags].concat();
            command(words).filter(|_| !ids.is_empty())
        };
        let in_ec2 = ["ec2", "create-tags", "--resources"];
        let balancers = self.balancers.iter().map(|balancer| match balancer {
            Balancer::TargetGroup(arn) => {
                tag(["elbv2", "add-tags", "--resource-arns"], &[arn.into()], &[&allow])
            }
            Balancer::Classic(name) => {
                tag(["elb", "add-tags", "--load-balancer-names"], &[name.into()], &[&allow])
            }
        });
        let commands = [tag(in_ec2, &self.adopted, &[&allow, &adopt]), tag(in_ec2, &self.lent, &[&allow])];
        let commands = commands.into_iter().chain(balancers).flatten().join("\n");
        (!commands.is_empty())
            .then(|| format!("#!/bin/sh\n# Opts in what {stack}.yaml names.\nset -eu\n{commands}\n"))
    }
}

/// The two properties that list balancers.
pub(super) fn add_balancers(properties: &mut Value, balancers: &BTreeSet<Balancer>) {
    let (groups, classic): (Vec<String>, Vec<String>) = balancers.iter().partition_map(|it| match it {
        Balancer::TargetGroup(arn) => itertools::Either::Left(String::from(arn)),
        Balancer::Classic(name) => itertools::Either::Right(String::from(name)),
    });
    (properties["TargetGroupArns"], properties["LoadBalancerNames"]) = (groups.into(), classic.into());
}
