//! The launch templates that fleets need: one for each image with the present settings, and none for earlier ones.

use super::context::LaunchSource;
use crate::cloud::{Action, LaunchMethod, Machine};
use crate::ids::{TemplateId, Token};
use crate::members::tags::TagSet;
use crate::pass::Pass;
use crate::record::{Attempted, GroupState, Revision, Template};
use crate::{digest, members, tags};

/// A template that EC2 has made this often, and still does not show, was deleted before we saw it.
const CREATIONS_UNSEEN: u32 = 4;

/// The template is made before it is needed, so that a replacement never waits for it.
pub fn keep(pass: &mut Pass, revision: &Revision, state: &mut GroupState) -> Option<LaunchSource> {
    let (own, other) = (&mut state.template, &mut state.other_template);
    let source = if revision.pins.template.is_some() {
        (*own, *other) = (None, None);
        Some(LaunchSource::UsersTemplate)
    } else {
        let template = find_or_create(pass, revision.machine(None), own);
        // The other image may name its root otherwise, so an override of the image would not do.
        let second =
            revision.with_other_image().map(|revision| find_or_create(pass, revision.machine(None), other));
        other.take_if(|_| second.is_none());
        template
            .filter(|_| second != Some(None))
            .map(|template| LaunchSource::Fleet { template, for_other_image: second.flatten() })
    };
    let current: Vec<_> = own.iter().chain(&*other).map(|template| &template.token).collect();
    delete_others(pass, &current);
    source
}

fn find_or_create(pass: &mut Pass, machine: Machine, slot: &mut Option<Template>) -> Option<TemplateId> {
    let (settings, templates) = (digest(&machine), &pass.observed.templates);
    let find = |token: &Token| templates.iter().find(|(_, tags)| tags::intent(tags).as_ref() == Some(token));
    slot.take_if(|known| known.settings != settings || known.seen && find(&known.token).is_none());
    let template = slot.get_or_insert_with(|| Template { settings, token: pass.token(), seen: false });
    if let Some((id, _)) = find(&template.token) {
        template.seen = true;
        return Some(id.clone());
    }
    let tags = members::tags::at_creation(pass, &template.token, TagSet::Instance);
    let action = Action::CreateTemplate { token: template.token.clone(), machine: Box::new(machine), tags };
    let attempt = pass.attempt(&action);
    if attempt.is_some_and(|attempt| attempt.result == Attempted::Done && attempt.count >= CREATIONS_UNSEEN) {
        *slot = None;
    }
    pass.act(action, "Creating a launch template for the group's settings.");
    None
}

fn delete_others(pass: &mut Pass, current: &[&Token]) {
    for (id, tags) in &pass.observed.templates {
        let token = tags::intent(tags);
        let mut orders = pass.ledger.intents.values().map(|intent| &intent.order.method);
        let ordered =
            orders.any(|method| matches!(method, LaunchMethod::Fleet { template, .. } if template == id));
        let issued = token.as_ref().and_then(Token::sequence) <= Some(pass.ledger.sequence);
        if token.as_ref().is_none_or(|token| !current.contains(&token)) && !ordered && issued {
            let reason = format!("Deleting {id}, which holds earlier settings.");
            pass.act_in_background(Action::DeleteTemplate { template: id.clone() }, reason);
        }
    }
}
