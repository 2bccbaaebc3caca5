//! What users are shown of a resource.

use itertools::Itertools;
use serde_json::{Value, json};

use super::sweep::Summary;
use crate::Time;
use crate::cloud::Instance;
use crate::ids::{Kind, ResourceId};
use crate::kinds::{self, text};
use crate::observed::Observed;
use crate::record::{Attributes, KindState, Ledger, Member, Note, Record, State};
use crate::spec::Spec;

/// More would not fit in a Lambda response.
const INSTANCES_SHOWN: usize = 5000;

/// The names that `Fn::GetAtt` can ask for.
pub fn attribute_names(kind: Kind) -> Vec<&'static str> {
    let blank = Record::new(Default::default(), kind, Default::default(), None, Time::default());
    attributes(&blank, &Observed::default(), Time::default()).into_keys().collect()
}

/// Every attribute of the kind, empty where it has no value, because a `GetAtt` of a missing one fails.
pub fn attributes(record: &Record, observed: &Observed, now: Time) -> Attributes {
    let mut attributes = kinds::attributes(record, observed, now);
    attributes.insert("ParameterPath", record.install.parameter_path(&record.id));
    attributes
}

/// The answer to `Describe`.
pub fn describe(record: &Record, observed: &Observed, now: Time) -> Value {
    let spec = record.revision.as_ref().map(|it| &it.spec).or(record.proposal.as_ref().map(|it| &it.spec));
    let mut desired = spec.map_or(json!({}), Spec::properties);
    if let Some(user_data) = spec.and_then(|spec| spec.launch()?.user_data.as_ref()) {
        desired["UserData"] = format!("{user_data:?}").into();
    }
    let members = record.ledger.members.values().take(INSTANCES_SHOWN);
    let instances: Vec<_> =
        members.map(|member| describe_member(member, observed.instances.get(&member.id))).collect();
    let group = if let KindState::Group(group) = &record.kind_state { Some(group) } else { None };
    let chosen_types = record.revision.as_ref().map(|revision| &revision.pins.chosen_types);
    let node = if let KindState::Node(node) = &record.kind_state { Some(node) } else { None };
    let backups = node.iter().flat_map(|node| node.backups.iter().rev());
    let backups =
        backups.map(|it| json!({ "Id": it.id, "Time": it.at, "Complete": it.complete })).collect_vec();
    let removed = node.iter().flat_map(|node| &node.removed_disks);
    let removed = removed.filter_map(|it| it.item.disk().volume_id().map(String::from));
    let kept: Vec<_> = record.ledger.kept.iter().cloned().chain(removed).unique().collect();
    crate::to_json(&json!({
        "Id": record.id,
        "Kind": record.kind,
        "Name": record.name,
        "Stack": record.stack.as_ref().map(|stack| stack.stack_name()),
        "State": record.status.state,
        "Settled": record.is_settled(),
        "Reason": record.status.reason,
        "Failure": record.status.failure,
        "Desired": desired,
        "Attributes": attributes(record, observed, now),
        "InstanceTypes": chosen_types.filter(|types| !types.is_empty()),
        "Weights": group.map(|group| &group.weights).filter(|weights| !weights.is_empty()),
        "Protected": group.map(|group| &group.protected).filter(|ids| !ids.is_empty()),
        "Spares": group.map(|group| group.spares).filter(|units| *units > 0),
        "Instances": instances,
        "Backups": (!backups.is_empty()).then_some(backups),
        "Kept": (!kept.is_empty()).then_some(kept),
        "Unaccounted": (!record.ledger.unaccounted.is_empty()).then_some(&record.ledger.unaccounted),
    }))
}

fn describe_member(member: &Member, instance: Option<&Instance>) -> Value {
    let devices = instance.iter().flat_map(|instance| &instance.devices).map(|device| {
        json!({ "Device": device.device, "VolumeId": device.volume, "DeleteOnTermination": device.delete_on_termination })
    });
    json!({
        "InstanceId": member.id,
        "InstanceType": member.place.pool.instance_type,
        "AvailabilityZone": member.place.pool.zone,
        "Lifecycle": member.lifecycle,
        "LaunchTime": member.launched_at,
        "State": instance.map_or("unknown".into(), |instance| instance.state.to_string()),
        "Phase": member.phase.to_string(),
        "ReclaimTime": member.reclaim_at,
        "PrivateIp": text(instance.and_then(|instance| instance.addresses.private_ip.as_ref())),
        "PublicIp": text(instance.and_then(|instance| instance.addresses.public_ip.as_ref())),
        "BlockDevices": devices.collect_vec(),
    })
}

/// A row of `List`. A deleted resource has none.
pub fn list_row(id: &ResourceId, summary: &Summary) -> Option<Value> {
    let Summary { name, state, unsettled_since, .. } = summary;
    (*state != State::Deleted).then(|| {
        json!({ "Id": id, "Kind": id.kind(), "Name": name, "State": state, "Settled": unsettled_since.is_none() })
    })
}

/// The detail type and detail of the EventBridge event for a note, if it is a life-cycle event.
pub fn published(record: &Record, note: &Note) -> Option<(&'static str, Value)> {
    let detail = json!({
        "Id": record.id,
        "Kind": record.kind,
        "Name": record.name,
        "Install": record.install.name,
        "Reason": note.reason,
        "Instances": note.instances,
    });
    Some((note.published()?.into(), detail))
}

pub(crate) fn deletion_note(ledger: &Ledger) -> String {
    match ledger.kept.len() {
        0 => "Nothing is left.".into(),
        _ => format!("Kept, and no longer managed: {}.", ledger.kept.iter().join(", ")),
    }
}
