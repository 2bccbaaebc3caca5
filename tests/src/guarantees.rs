//! The guarantees of docs/architecture.md, checked from outside: from EC2, the replies, the history and the log.
//!
//! Replies are held to the fourth as they arrive, and waits that run out speak for the fifth.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::Value;
use spotkeeper_simulator::{DataFaultKind, InstanceState, Simulator, Tags, VolumeState};

use crate::World;
use crate::account::{INTENT_TAG, RESOURCE_TAG};
use crate::clock::minutes;
use crate::cloudformation::{Reply, SIGNATURE};
use crate::faults::Fault;
use crate::log::{Call, Log};

/// Calls that make something that costs money, and the element of the reply that names it.
const CREATIONS: [(&str, &str); 8] = [
    ("RunInstances", "<instanceId>"),
    ("CreateFleet", "<fleetId>"),
    ("CreateVolume", "<volumeId>"),
    ("CreateNetworkInterface", "<networkInterfaceId>"),
    ("CreateSnapshot", "<snapshotId>"),
    ("CreateSnapshots", "<snapshotId>"),
    ("CreateImage", "<imageId>"),
    ("RegisterImage", "<imageId>"),
];

impl World {
    /// Asserts the guarantees that hold at any moment. Every scenario ends with this.
    pub async fn assert_guarantees(&self) {
        let mut histories = BTreeMap::new();
        for id in self.resources_worked_on() {
            // A scenario may have lost the table.
            if let Ok(history) = self.try_history(&id).await {
                histories.insert(id, history);
            }
        }
        {
            let (ec2, log) = (self.ec2(), self.cloud.log.read());
            let deleted = self.deleted_by_stacks();
            let broken = itertools::chain!(
                repeated_creations(&log),
                deleted.iter().flat_map(|id| leftovers(&ec2, id)),
                lost_data(&ec2),
                rival_writers(&log),
                unexplained_changes(&log, &histories),
                leaked_secrets(&log, &histories),
            );
            self.cloud.problems.write().extend(broken);
        }
        self.assert_no_problems();
    }

    /// Asserts that once things have settled, another pass over every resource and a sweep change nothing.
    pub async fn assert_silent(&self) {
        self.settle().await;
        let since = self.now();
        for resource in self.list().await.iter().filter(|resource| resource["State"] != "deleted") {
            self.act("Reconcile", resource["Id"].as_str().unwrap_or_default()).await;
        }
        self.run_for(minutes(1)).await;
        self.settle().await;
        // A resource that an earlier release stored writes its attributes for the first time on its next pass.
        let written =
            |call: &Call| self.calls_where(|earlier| earlier.time < since && earlier.body == call.body);
        let mut changes = self.calls_where(|call| call.time >= since && call.writes_attributes());
        changes.retain(|call| !written(call).is_empty());
        changes.extend(self.changes_since(since));
        assert!(
            changes.is_empty(),
            "guarantee 5: it had settled, and then called\n{}",
            changes.iter().join("\n")
        );
    }

    /// Asserts that EC2 holds nothing at all that costs money or could launch, whoever's tags it has.
    #[track_caller]
    pub fn assert_account_is_empty(&self) {
        let left = things(&self.ec2()).map(|(id, _)| id.clone()).collect_vec();
        assert!(left.is_empty(), "guarantee 2: the account still holds {left:?}");
    }

    pub(crate) fn resources_worked_on(&self) -> BTreeSet<String> {
        self.cloud
            .log
            .read()
            .invocations
            .iter()
            .filter_map(|step| Some(step.resource()?.to_owned()))
            .collect()
    }

    /// Resources whose Delete succeeded for the stack that made them.
    fn deleted_by_stacks(&self) -> Vec<String> {
        let exchanges = self.cloud.exchanges.read();
        let deletes = exchanges.iter().filter(|it| it.request["RequestType"] == "Delete" && !it.hands_back());
        let successes =
            deletes.filter_map(|exchange| exchange.replies.first().filter(|reply| reply.succeeded()));
        successes.map(|reply| reply.physical_resource_id.clone()).collect()
    }
}

/// Guarantee 4: what is untrue in a SUCCESS at the moment that it arrives.
pub(crate) fn untruths(ec2: &Simulator, request: &Value, reply: &Reply) -> Vec<String> {
    if request["RequestType"] == "Delete" {
        return leftovers(ec2, &reply.physical_resource_id);
    }
    let waits = request["ResourceProperties"]["WaitForFulfillment"] != "false";
    let named = reply.data.as_ref().and_then(|data| data.get("InstanceId")).filter(|id| !id.is_empty());
    let has_run = |id: &&String| ec2.boots().iter().any(|boot| boot.instance_id == **id);
    let early = named.filter(|id| waits && request["RequestType"] == "Create" && !has_run(id));
    early.map(|id| format!("guarantee 4: a create succeeded before {id} ran")).into_iter().collect()
}

/// Everything in EC2 that costs money or could launch, with its tags.
fn things(ec2: &Simulator) -> impl Iterator<Item = (&String, &Tags)> {
    itertools::chain!(
        ec2.instances().filter(|it| it.state != InstanceState::Terminated).map(|it| (&it.id, &it.tags)),
        ec2.spot_requests().filter(|it| it.is_live()).map(|it| (&it.id, &it.tags)),
        ec2.volumes().filter(|it| it.state != VolumeState::Deleting).map(|it| (&it.id, &it.tags)),
        ec2.network_interfaces().map(|it| (&it.id, &it.tags)),
        ec2.snapshots().map(|it| (&it.id, &it.tags)),
        ec2.images().map(|it| (&it.id, &it.tags)),
        ec2.launch_templates().map(|it| (&it.id, &it.tags)),
    )
}

/// Guarantee 2. What a delete keeps is disowned, so nothing may still carry the resource's tag, and nor may
/// the request of an instance that EC2 relaunched without tags.
fn leftovers(ec2: &Simulator, resource: &str) -> Vec<String> {
    let is_owned = |tags: &Tags| tags.get(RESOURCE_TAG).is_some_and(|id| id == resource);
    let owned_request = |id: &str| {
        let instance = ec2.instance(id).filter(|instance| instance.tags.is_empty())?;
        ec2.spot_request(instance.spot_request_id.as_ref()?).filter(|request| is_owned(&request.tags))
    };
    let left = things(ec2).filter(|(id, tags)| is_owned(tags) || owned_request(id).is_some());
    left.map(|(id, _)| format!("guarantee 2: {id} outlives the deletion of {resource}")).collect()
}

/// Guarantees 1 and 2: each thing is tagged as it is created, and no intent creates two of a kind.
fn repeated_creations(log: &Log) -> Vec<String> {
    let mut broken = Vec::new();
    let mut made: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    for call in log.calls.iter().filter(|call| call.is_change() && call.succeeded()) {
        let Some((_, element)) = CREATIONS.iter().find(|(action, _)| *action == call.action) else {
            continue;
        };
        let id = call.reply.as_deref().and_then(|reply| reply.split_once(element)?.1.split('<').next());
        // With no client token, nothing can stop a request that arrives after its repeat. Its result must not leak.
        let has_no_token = call.action.starts_with("CreateSnapshot") || call.action == "RegisterImage";
        let id = id.filter(|_| !(has_no_token && call.fault == Some(Fault::Stall)));
        match tag_given(call, RESOURCE_TAG).zip(tag_given(call, INTENT_TAG)) {
            Some(tags) => made.entry((&call.action, tags)).or_default().extend(id),
            None => {
                broken.push(format!("guarantee 2: {} made {id:?} without its owner and intent", call.action))
            }
        }
    }
    for ((action, (_, intent)), ids) in made.into_iter().filter(|(_, ids)| ids.len() > 1) {
        broken.push(format!("guarantee 1: {action} made {ids:?} for the one intent {intent}"));
    }
    broken
}

fn tag_given(call: &Call, key: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(call.body.as_bytes());
    let (name, _) = pairs.find(|(name, value)| name.starts_with("TagSpecification") && value == key)?;
    let wanted = name.replace(".Key", ".Value");
    pairs.find(|(name, _)| *name == wanted).map(|(_, value)| value.into_owned())
}

/// Guarantee 3. Forcing a volume off and restoring a backup are things that a user can ask for, so scenarios
/// about data check those for themselves.
fn lost_data(ec2: &Simulator) -> Vec<String> {
    let shared = ec2.data_faults().iter().filter(|fault| fault.kind == DataFaultKind::TwoWriters);
    shared.map(|fault| format!("guarantee 3: {} gave its data a second writer", fault.volume_id)).collect()
}

/// Guarantee 6: only steps change things, and the changes of two steps for one resource never interleave.
fn rival_writers(log: &Log) -> Vec<String> {
    let changes = log.calls.iter().filter(|call| call.is_change());
    let mut writers: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for call in changes {
        let writers = writers.entry(log.invocations[call.invocation].resource()).or_default();
        if writers.last() != Some(&call.invocation) {
            writers.push(call.invocation);
        }
    }
    let describe = |(resource, writers): (Option<&str>, Vec<usize>)| match resource {
        None => Some(format!("guarantee 6: invocations {writers:?} are not steps, and changed EC2")),
        Some(id) => {
            let overtaken = writers.into_iter().duplicates().next()?;
            Some(format!("guarantee 6: another step changed {id} in the middle of invocation #{overtaken}"))
        }
    };
    writers.into_iter().filter_map(describe).collect()
}

/// Guarantee 7: a step that changed something has an entry of its time, and every entry has a reason.
fn unexplained_changes(log: &Log, histories: &BTreeMap<String, Vec<Value>>) -> Vec<String> {
    let entries = histories.values().flatten();
    let blank = entries.filter(|entry| entry["Reason"].as_str().is_none_or(str::is_empty));
    let mut broken = blank.map(|entry| format!("guarantee 7: {entry} has no reason")).collect_vec();

    let time = |entry: &Value| entry["Time"].as_str()?.parse::<chrono::DateTime<chrono::Utc>>().ok();
    let times: BTreeMap<&str, BTreeSet<_>> = histories
        .iter()
        .map(|(id, entries)| (id.as_str(), entries.iter().filter_map(time).collect()))
        .collect();
    for call in log.calls.iter().filter(|call| call.is_change() && call.succeeded()) {
        let Some(times) = log.invocations[call.invocation].resource().and_then(|id| times.get(id)) else {
            continue;
        };
        // Old history expires. A reason may be recorded once for an action that is then retried.
        let is_kept = times.first().is_none_or(|oldest| *oldest <= call.time + minutes(1));
        if is_kept && times.range(call.time - minutes(15)..call.time + minutes(1)).next().is_none() {
            broken.push(format!("guarantee 7: no history explains {call}"));
        }
    }
    broken
}

/// The reply URL is a credential. Only the table may hold it.
fn leaked_secrets(log: &Log, histories: &BTreeMap<String, Vec<Value>>) -> Vec<String> {
    let payloads = log.invocations.iter().filter(|it| it.is_step()).map(|step| &step.event);
    let results = log.invocations.iter().filter_map(|it| it.ended.as_ref()?.1.as_ref().ok());
    let shown =
        itertools::chain!(payloads, results, histories.values().flatten()).filter(|it| holds_signature(it));
    let errors =
        log.invocations.iter().filter_map(|it| it.error()).filter(|it| it.message.contains(SIGNATURE));
    let leaks = shown.map(Value::to_string).chain(errors.map(|error| error.message.clone()));
    leaks.map(|text| format!("a presigned URL shows in {text}")).collect()
}

fn holds_signature(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(SIGNATURE),
        Value::Array(items) => items.iter().any(holds_signature),
        Value::Object(fields) => fields.values().any(holds_signature),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}
