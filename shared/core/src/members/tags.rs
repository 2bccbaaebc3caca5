//! Keeps tags as declared, and puts the ownership tags on or takes them off.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use itertools::Itertools;

use crate::cloud::Action;
use crate::ids::Token;
use crate::pass::Pass;
use crate::record::{ABSENCE, Event, Member, Revision, State};
use crate::tags::{self, Tags};
use crate::{digest, listed, seconds};

const IDS_PER_CALL: usize = 200;
const KEPT_LIMIT: usize = 2000;
/// EC2's limit for one thing. Its own `aws:` tags do not count.
const TAG_LIMIT: usize = 50;
/// How long EC2's answers may lack a new instance's tags, or a change to it.
pub const CHANGE_VISIBLE_WITHIN: TimeDelta = seconds(60);

/// Which of the declared tags a thing gets.
#[derive(Clone, Copy)]
pub enum TagSet {
    /// Also for Spot requests, interfaces, images and launch templates.
    Instance,
    /// Also for snapshots.
    Volume,
}

fn declared(pass: &Pass, set: TagSet) -> Tags {
    let Some(labels) = pass.given.revision.and_then(|revision| revision.spec.labels()) else {
        return Tags::new();
    };
    match set {
        TagSet::Instance => labels.for_instances(pass.given.name),
        TagSet::Volume => labels.for_volumes(pass.given.name),
    }
}

pub fn at_creation(pass: &Pass, token: &Token, set: TagSet) -> Tags {
    let mut tags = declared(pass, set);
    tags.extend(pass.given.install.ownership(pass.given.id));
    tags.insert(tags::INTENT.into(), token.into());
    tags
}

/// Puts the ownership tags on something that was opted in. Returns whether it has them.
pub fn claim(pass: &mut Pass, id: &str, tags: &Tags) -> bool {
    if pass.owns(tags) {
        return true;
    }
    match pass.instance(&id.into()).filter(|_| !pass.given.install.may_tag(tags)) {
        // A read can be older than a launch's tags or an import's opt-in.
        // Cancelling its request ends a stopped instance, whatever its tags.
        Some(instance)
            if pass.now < instance.launched_at.max(pass.given.created_at) + CHANGE_VISIBLE_WITHIN
                || pass.given.is_removing() && instance.is_stopped() =>
        {
            pass.wait_for(format!("Waiting for {id}, which shows none of spotkeeper's tags."))
        }
        Some(instance) => {
            let volumes = instance.devices.iter().map(|device| device.volume.as_str());
            ask_for_opt_in(pass, id, &std::iter::once(id).chain(volumes).collect::<Vec<_>>());
        }
        None => {
            let tags = pass.given.install.ownership(pass.given.id);
            pass.act(
                Action::Tag { ids: vec![id.into()], tags },
                format!("Putting the ownership tags on {id}."),
            );
        }
    }
    false
}

pub fn ask_for_opt_in(pass: &mut Pass, subject: &str, ids: &[&str]) {
    let reason = format!(
        "{subject} lacks spotkeeper's tags, so IAM does not let spotkeeper change or delete it. Opt it in: \
         aws ec2 create-tags --resources {} --tags Key={},Value={}",
        ids.join(" "),
        tags::ALLOW,
        pass.given.install.name
    );
    // An operation that fails is an event of its own.
    if pass.given.operation.is_none() && !pass.given.is_removing() && pass.given.status.state != State::Failed
    {
        pass.note(Event::Failed, &reason);
    }
    pass.fail(reason);
}

/// Leaves things in the account, with a tag that says where they came from in place of the ownership tags.
pub fn disown<'a>(pass: &mut Pass, things: impl IntoIterator<Item = (&'a str, &'a Tags)>) {
    let things: Vec<_> = things.into_iter().collect();
    let room = KEPT_LIMIT.saturating_sub(pass.ledger.kept.len());
    let new: Vec<_> =
        things.iter().map(|(id, _)| *id).filter(|id| !pass.ledger.kept.contains(*id)).take(room).collect();
    for ids in new.chunks(50) {
        pass.note(Event::Kept, format!("Kept, and no longer managed: {}.", ids.join(", ")));
    }
    pass.ledger.kept.extend(new.into_iter().map(String::from));
    // IAM would deny a second call whole, once the first has taken the ownership tag off one of its ids.
    let released = pass.plan.released_ids();
    let owned = things.into_iter().filter(|(id, tags)| pass.owns(tags) && !released.contains(id));
    let owned = owned.unique_by(|(id, _)| *id).collect_vec();
    // An import that never succeeded gives the user's things back as it found them.
    let marks = pass.ledger.has_served || !pass.given.is_imported;
    let mut batches: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (id, tags) in owned {
        batches.entry(room_for_mark(tags).filter(|_| marks)).or_default().push((id, tags));
    }
    for (room, things) in batches {
        let mark: Tags = room.iter().map(|_| (tags::KEPT_FROM.into(), pass.given.id.to_string())).collect();
        let spare_keys = room.unwrap_or_default();
        for batch in things.chunks(IDS_PER_CALL) {
            let keys = batch.iter().flat_map(|(_, tags)| own_keys(tags)).cloned().collect();
            let ids: Vec<String> = batch.iter().map(|(id, _)| (*id).into()).collect();
            let reason = format!("Releasing {}.", listed(&ids));
            pass.act(
                Action::Release { ids, spare_keys: spare_keys.clone(), mark: mark.clone(), keys },
                reason,
            );
        }
    }
}

/// The keys that spotkeeper sets on what it manages. The others under its prefix outlast a release.
fn own_keys(tags: &Tags) -> impl Iterator<Item = &String> {
    let own = [tags::INSTALL, tags::RESOURCE, tags::INTENT, tags::LAUNCH];
    tags.keys().filter(move |key| own.contains(&key.as_str()) || key.starts_with(tags::VOLUME))
}

/// The keys to take off so that one more tag fits. `None` if the user's tags leave no room.
fn room_for_mark(tags: &Tags) -> Option<BTreeSet<String>> {
    if tags.keys().filter(|key| !key.starts_with("aws:") && *key != tags::KEPT_FROM).count() < TAG_LIMIT {
        return Some(BTreeSet::new());
    }
    let spare = own_keys(tags).find(|key| *key != tags::INSTALL && *key != tags::RESOURCE)?;
    Some([spare.clone()].into())
}

/// Changes only the keys that spotkeeper set. Tags that others added stay.
pub fn retag(pass: &mut Pass, revision: &Revision) {
    let observed = pass.observed;
    for member in pass.members(Member::counts) {
        if let Some(instance) = pass.instance(&member.id) {
            claim(pass, instance.id.as_str(), &instance.tags);
        }
    }
    let wanted = [declared(pass, TagSet::Instance), declared(pass, TagSet::Volume)];
    pass.ledger.tag_keys.extend(wanted[1].keys().cloned());
    // What a leaving instance takes with it may be gone before the call, and would fail the whole batch.
    let mut skipped: BTreeSet<&str> = BTreeSet::new();
    for instance in observed.instances.values() {
        if pass.ledger.members.get(&instance.id).is_none_or(|member| !member.counts()) {
            let volumes = instance.devices.iter().filter(|it| it.delete_on_termination);
            let interfaces = instance.interfaces.iter().filter(|it| it.delete_on_termination);
            skipped.extend(volumes.map(|it| it.volume.as_str()).chain(interfaces.map(|it| it.id.as_str())));
            skipped.insert(instance.id.as_str());
        }
    }
    // A tag of the user's could not be put back, so it keeps its value while the import can be rolled back.
    let overwrites = !pass.given.is_import_unconfirmed;
    let mut additions: BTreeMap<Tags, Vec<String>> = BTreeMap::new();
    let mut removals: BTreeMap<BTreeSet<String>, Vec<String>> = BTreeMap::new();
    for thing in observed.tagged() {
        if !pass.owns(thing.tags) || skipped.contains(thing.id) || pass.ledger.kept.contains(thing.id) {
            continue;
        }
        let wanted = &wanted[usize::from(thing.holds_data)];
        let settable = || wanted.iter().filter(|(key, _)| overwrites || !thing.tags.contains_key(*key));
        if settable().any(|(key, value)| thing.tags.get(key) != Some(value)) {
            let tags = settable().map(|(key, value)| (key.clone(), value.clone())).collect();
            additions.entry(tags).or_default().push(thing.id.into());
        }
        let is_stale = |key: &&String| {
            *key == tags::KEPT_FROM || pass.ledger.tag_keys.contains(*key) && !wanted.contains_key(*key)
        };
        let stale: BTreeSet<_> = thing.tags.keys().filter(is_stale).cloned().collect();
        if !stale.is_empty() {
            removals.entry(stale).or_default().push(thing.id.into());
        }
    }
    let all_seen = pass.ledger.members.values().all(|member| member.missing_since.is_none());
    if overwrites && additions.is_empty() && removals.is_empty() && all_seen && pass.ledger.intents.is_empty()
    {
        pass.ledger.labels = digest(&revision.spec.labels());
        if pass.now > revision.accepted_at + ABSENCE {
            pass.ledger.tag_keys = wanted[1].keys().cloned().collect();
        }
    } else if !additions.is_empty() {
        pass.ledger.labels.clear();
    }
    // Removals go first, because a full set of new tags may not fit beside the old.
    for (keys, ids) in &removals {
        for ids in ids.chunks(IDS_PER_CALL) {
            let reason = format!("Removing the tags {} from {}.", listed(keys), listed(ids));
            pass.act(Action::Untag { ids: ids.to_vec(), keys: keys.clone() }, reason);
        }
    }
    for (tags, ids) in additions.into_iter().filter(|_| removals.is_empty()) {
        for ids in ids.chunks(IDS_PER_CALL) {
            let reason = format!("Bringing the tags of {} up to date.", listed(ids));
            pass.act(Action::Tag { ids: ids.to_vec(), tags: tags.clone() }, reason);
        }
    }
}
