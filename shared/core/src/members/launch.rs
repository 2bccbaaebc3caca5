//! Launch intents: one token, one order, and at most one launch, however often it is sent.

use super::tags::TagSet;
use super::{failures, spot_requests};
use crate::cloud::{Action, Cause, LaunchMethod, LaunchOrder, LaunchResult, Purchase, Refusal};
use crate::ids::Token;
use crate::pass::{Blocking, Pass};
use crate::placement::{Pool, Seen};
use crate::record::{ABSENCE, Event, Intent, Member, Purpose, Revision, Source};
use crate::spec::Lifecycle;
use crate::{Time, seconds, tags};

pub struct NewLaunch {
    pub count: u32,
    pub purchase: Purchase,
    pub method: LaunchMethod,
    pub purpose: Purpose,
    pub reason: String,
    pub detail: Option<String>,
}

/// Stores the intent. It is sent in the same pass.
pub fn open(pass: &mut Pass, revision: &Revision, launch: NewLaunch) -> Token {
    let NewLaunch { count, purchase, method, purpose, reason, detail } = launch;
    let token = pass.token();
    let tags = super::tags::at_creation(pass, &token, TagSet::Instance);
    let volume_tags = super::tags::at_creation(pass, &token, TagSet::Volume);
    let mut order = LaunchOrder { count, purchase, method, tags, volume_tags };
    let instance_type = order.method.places().first().map_or("", |place| &place.pool.instance_type);
    order.tags.insert(tags::LAUNCH.into(), revision.for_type(instance_type).launch_digest());
    let intent = Intent { order, purpose, reason, detail, unanswered_at: None, answer: None };
    pass.ledger.intents.insert(token.clone(), intent);
    token
}

/// How many instances an open intent may still turn out to have launched.
fn outstanding(pass: &Pass, token: &Token, intent: &Intent) -> u32 {
    let seen = pass.ledger.members.values().filter(|member| member.token == *token).count();
    intent.order.count.saturating_sub(seen as u32)
}

/// One entry for each of those, with the pool that it is most likely to be in.
pub fn arriving<'p>(pass: &'p Pass) -> impl Iterator<Item = (Lifecycle, &'p Pool)> {
    pass.ledger.intents.iter().flat_map(|(token, intent)| {
        let LaunchOrder { purchase, method, .. } = &intent.order;
        let likeliest = method.places().first().map(|place| (purchase.lifecycle(), &place.pool));
        likeliest.into_iter().cycle().take(outstanding(pass, token, intent) as usize)
    })
}

pub fn send(pass: &mut Pass) {
    for (token, intent) in pass.ledger.intents.clone() {
        if let Some(unanswered_at) = intent.unanswered_at {
            pass.plan.look(unanswered_at + ABSENCE);
        }
        if may_send(pass, &intent) {
            pass.plan.want(Action::Launch { token }, intent.reason, intent.detail, Blocking::Operation);
        } else {
            let reason = "Waiting to learn whether a launch that got no answer made an instance.";
            pass.wait_for_about(reason, intent.unanswered_at.unwrap_or(pass.now), seconds(20));
        }
    }
}

/// A repeat could be the call that launches, so it is sent only while the instance is still wanted.
fn may_send(pass: &Pass, intent: &Intent) -> bool {
    !pass.given.is_removing() && intent.is_for(pass.given.revision)
}

/// Drops the launches that EC2 is sure not to have heard of.
pub fn withdraw_unsent(pass: &mut Pass) {
    pass.ledger.intents.retain(|_, intent| intent.unanswered_at.is_some());
}

pub fn close_unanswered(pass: &mut Pass) {
    for (token, intent) in pass.ledger.intents.clone() {
        if pass.observed.is_unread(Source::InstanceList)
            && intent.unanswered_at.is_some()
            && !may_send(pass, &intent)
        {
            // Its instance could not have been seen, so the five minutes begin again.
            pass.ledger.intents.entry(token).and_modify(|intent| intent.unanswered_at = Some(pass.now));
            continue;
        }
        let absent = intent.unanswered_at.is_some_and(|unanswered_at| pass.now >= unanswered_at + ABSENCE);
        if absent {
            let reason = format!("Launch {token} got no answer, and nothing appeared in five minutes.");
            pass.note(Event::Noticed, reason);
        }
        let void = intent.unanswered_at.is_none() && !may_send(pass, &intent);
        if absent || void || outstanding(pass, &token, &intent) == 0 {
            pass.ledger.intents.remove(&token);
        }
    }
}

pub fn take_answers(pass: &mut Pass) {
    for (token, intent) in pass.ledger.intents.clone() {
        if let Some((at, result)) = &intent.answer {
            pass.ledger.intents.remove(&token);
            take_result(pass, &token, &intent, result, *at);
        }
    }
}

fn take_result(pass: &mut Pass, token: &Token, intent: &Intent, result: &LaunchResult, at: Time) {
    let order = &intent.order;
    let lifecycle = order.purchase.lifecycle();
    let mut launched = 0;
    for batch in &result.instances {
        spot_requests::track(pass, batch.spot_request.as_ref());
        launched += batch.ids.len() as u32;
        for id in &batch.ids {
            if pass.ledger.members.contains_key(id) || pass.ledger.departed.contains(id) {
                continue;
            }
            let member = Member {
                id: id.clone(),
                token: token.clone(),
                place: batch.place.clone(),
                lifecycle,
                purpose: intent.purpose,
                launch: order.tags.get(tags::LAUNCH).cloned().unwrap_or_default(),
                launched_at: at,
                ..Member::default()
            };
            add_member(pass, member);
        }
    }
    // A fleet that falls short has tried every pool.
    if let Some(refusal) = result.refusal.clone().filter(|_| launched < order.count) {
        // What has launched shows that the settings are valid, so the error is about some pools only.
        let is_partial = launched > 0 && refusal.cause.is_lasting();
        let refusal = Refusal { cause: if is_partial { Cause::Limit } else { refusal.cause }, ..refusal };
        let cause_in = |pool: &Pool| result.other_causes.get(pool).copied().unwrap_or(refusal.cause);
        let pools =
            order.method.places().iter().map(|place| (place.pool.clone(), cause_in(&place.pool))).collect();
        failures::record_launch_failure(pass, refusal, pools, lifecycle, at);
    }
}

pub fn add_member(pass: &mut Pass, member: Member) {
    pass.note_on(
        &member.id,
        Event::Launched,
        format!("launched as {} {}.", member.lifecycle, member.place.pool),
    );
    match member.purpose {
        Purpose::Fallback => {
            pass.note_on(&member.id, Event::FellBack, "On-Demand, because Spot cannot be used now.")
        }
        Purpose::Spread if member.lifecycle == Lifecycle::OnDemand => pass.note_on(
            &member.id,
            Event::FellBack,
            "On-Demand, because more Spot is too likely to be lost.",
        ),
        _ if member.lifecycle == Lifecycle::Spot => {
            pass.record_sighting(&member.place.pool, member.launched_at, Seen::Launched)
        }
        _ => {}
    }
    pass.plan.shared.lifetimes.push(pass.lifetime(&member));
    pass.ledger.members.insert(member.id.clone(), member);
}
