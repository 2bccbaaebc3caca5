//! One resource as the user believes it to be, and how EC2 differs from that.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde_json::Value;
use spotkeeper_simulator::{AttachmentState, Instance, Simulator};
use spotkeeper_tests::{Kind, Resource, seconds, start_time};

use super::disks::Disks;
use super::templates::{ATTACHMENT_DEVICE, devices};

pub const OWNER: &str = "spotkeeper:resource";

#[derive(Clone)]
pub struct Declared {
    pub resource: Resource,
    pub stack: Stack,
    /// What the last update replaced, if that update completed.
    pub previous: Option<Previous>,
    /// `None` after a rollback of `DesiredState`, which may or may not have overridden a command.
    pub paused: Option<bool>,
    pub disks: Disks,
    /// When an update last completed.
    pub updated_at: DateTime<Utc>,
}

#[derive(Clone)]
pub struct Previous {
    pub properties: Value,
    pub disks: Disks,
    pub until: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stack {
    Complete,
    RollbackFailed,
    /// The resource was retained.
    Gone,
}

#[derive(Debug)]
pub enum Difference {
    /// It runs this many instances beyond those that are declared.
    Surplus(usize),
    Other(String),
}

impl Declared {
    pub fn new(resource: Resource) -> Self {
        Self {
            resource,
            stack: Stack::Complete,
            previous: None,
            paused: Some(false),
            disks: Disks::default(),
            updated_at: start_time(),
        }
    }

    /// Its instances whose guests are up, or were until a moment ago: a verdict takes time to arrive.
    pub fn instances<'a>(&self, ec2: &'a Simulator) -> Vec<&'a Instance> {
        let up = ec2.boots().iter().filter(|boot| boot.ended_at.is_none_or(|at| ec2.now() < at + seconds(3)));
        let instances = up.filter_map(|boot| ec2.instance(&boot.instance_id)).unique_by(|it| &it.id);
        instances.filter(|it| it.tags.get(OWNER) == Some(&self.resource.id)).collect()
    }

    /// How EC2 differs from the declaration, if it does. `others` has an attachment's target.
    pub fn difference(&self, ec2: &Simulator, others: &[Self]) -> Option<Difference> {
        let (properties, instances) = (&self.resource.properties, self.instances(ec2));
        let wanted = match self.resource.kind {
            Kind::VolumeAttachment => return self.attachment_difference(ec2, others).map(Difference::Other),
            Kind::SpotGroup => properties["Capacity"]["Target"].as_u64().expect("a target") as usize,
            _ if self.paused.is_none() && instances.is_empty() => 0,
            _ => usize::from(self.paused != Some(true)),
        };
        let (right, wrong): (Vec<_>, Vec<_>) =
            instances.iter().partition(|it| self.instance_difference(ec2, it).is_none());
        // One that is leaving, or that EC2 is taking back, may be there beside those that are wanted.
        let stays = |it: &&&Instance| it.is_live() && it.reclaim_at.is_none();
        let staying = instances.iter().filter(stays).count();
        let first_wrong = wrong.iter().find(|it| stays(it) || right.len() < wanted);
        match first_wrong {
            Some(it) => {
                Some(Difference::Other(format!("{} has {}", it.id, self.instance_difference(ec2, it)?)))
            }
            None if right.len() < wanted => {
                Some(Difference::Other(format!("it has {} instances, not {wanted}", instances.len())))
            }
            None if staying > wanted && !self.is_moving_by_choice(&instances) => {
                Some(Difference::Surplus(staying - wanted))
            }
            None => None,
        }
    }

    /// What a group may run beyond its target: the spares that it reports, within their limits, or else the one
    /// member at a time that starts in place of another.
    pub fn allowed_surplus(&self, described: &Value) -> usize {
        let capacity = |name| self.resource.properties["Capacity"][name].as_u64().unwrap_or(0) as usize;
        let (target, maximum) = (capacity("Target"), capacity("Maximum"));
        let spares = described["Spares"].as_u64().unwrap_or(0) as usize;
        let mut members = described["Instances"].as_array().into_iter().flatten();
        let is_moving = members.any(|it| it["Phase"] == "starting" && it["State"] == "running");
        spares.min(maximum - target).max(usize::from(is_moving)).min(target)
    }

    /// A return to Spot launches the new instance first.
    fn is_moving_by_choice(&self, instances: &[&Instance]) -> bool {
        instances.iter().map(|it| it.market()).unique_by(|market| market.to_string()).count() > 1
    }

    fn instance_difference(&self, ec2: &Simulator, instance: &Instance) -> Option<String> {
        let properties = &self.resource.properties;
        let is_node = self.resource.kind == Kind::StatefulNode;
        let allows = |names: &[&str], value: &str| {
            names.iter().all(|name| match &properties[name] {
                Value::Null => true,
                Value::Array(listed) => listed.iter().any(|it| it == value),
                declared => declared == value,
            })
        };
        let has = |device| is_attached(ec2, &instance.id, device);
        let groups = ec2.primary_interface(&instance.id).map(|it| it.security_group_ids.clone());
        let system = ec2.root_volume(&instance.id).and_then(|root| root.contents.system.as_ref());
        let keeps_root = properties["Persistence"]["OnImageChange"] == "keep-root";
        let user_data = instance.options.user_data.as_deref().unwrap_or_default();
        let release = instance.tags.get("release").map(String::as_str);
        let rules = [
            (allows(&["InstanceType", "InstanceTypes"], &instance.instance_type), "another type"),
            (allows(&["SubnetId", "SubnetIds"], &instance.subnet_id), "another subnet"),
            (groups.iter().flatten().all(|id| allows(&["SecurityGroupIds"], id)), "other security groups"),
            (keeps_root || system.is_none_or(|it| allows(&["ImageId"], &it.image_id)), "another image"),
            // A node's user data runs once, and its next instance has none.
            (is_node || allows(&["UserData"], user_data), "other user data"),
            (
                properties["Monitoring"].as_bool().is_none_or(|on| on == instance.options.monitoring),
                "other monitoring",
            ),
            (release == properties["Tags"]["release"].as_str(), "other tags"),
            (devices(properties).into_iter().all(has), "too few volumes"),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, difference)| difference.to_owned())
    }

    fn attachment_difference(&self, ec2: &Simulator, others: &[Self]) -> Option<String> {
        let properties = &self.resource.properties;
        // A target that is gone or paused has nowhere to put the volume.
        let target = others.iter().find(|other| properties["Target"] == other.resource.id);
        let instances = target.filter(|target| target.paused == Some(false))?.instances(ec2);
        let has_it = |instance: &&Instance| {
            is_attached(ec2, &instance.id, ATTACHMENT_DEVICE)
                && ec2
                    .volume_at(&instance.id, ATTACHMENT_DEVICE)
                    .is_some_and(|it| properties["VolumeId"] == it.id)
        };
        (!instances.iter().any(has_it)).then(|| "its volume is not on its target".to_owned())
    }
}

fn is_attached(ec2: &Simulator, instance: &str, device: &str) -> bool {
    let attachment = ec2.volume_at(instance, device).and_then(|volume| volume.attachment.as_ref());
    attachment.is_some_and(|it| it.state == AttachmentState::Attached)
}
