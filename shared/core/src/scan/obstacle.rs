//! What stands between an instance or a group and Spot.

use serde::Serialize;

use crate::tags::Tags;

/// How the tags begin by which other services mark the instances and groups that they replace and scale.
const MANAGERS: [(&str, &str); 12] = [
    ("AWSBatchServiceTag", "AWS Batch"),
    ("AmazonECSManaged", "ECS"),
    ("aws:cloud9:environment", "Cloud9"),
    ("aws:ec2spot:fleet-request-id", "a Spot Fleet"),
    ("aws:elasticmapreduce:job-flow-id", "EMR"),
    ("eks:eks-cluster-name", "EKS"),
    ("eks:nodegroup-name", "EKS"),
    ("elasticbeanstalk:environment-id", "Elastic Beanstalk"),
    ("k8s.io/cluster-autoscaler/enabled", "Cluster Autoscaler"),
    ("karpenter.sh/nodepool", "Karpenter"),
    ("kubernetes.io/cluster/", "Kubernetes"),
    ("spotinst:aws:ec2:group:id", "Spot.io"),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Obstacle {
    pub kind: Cause,
    /// Whether it rules a move out, and with it the saving and the template.
    pub blocks: bool,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    Managed,
    Licence,
    Tenancy,
    Reservation,
    InstanceStore,
    Volume,
    Network,
    NoSpot,
    Stack,
    Setting,
}

impl Cause {
    pub(super) fn blocks(self, reason: impl Into<String>) -> Obstacle {
        Obstacle { kind: self, blocks: true, reason: reason.into() }
    }

    pub(super) fn warns(self, reason: impl Into<String>) -> Obstacle {
        Obstacle { kind: self, blocks: false, reason: reason.into() }
    }
}

pub(super) fn manager(tags: &Tags) -> Option<Obstacle> {
    let marked = |(start, name)| Some((tags.keys().find(|key| key.starts_with(start))?, name));
    let (tag, name) = MANAGERS.into_iter().find_map(marked)?;
    Some(Cause::Managed.blocks(format!("Its tag {tag} says that {name} manages it.")))
}
