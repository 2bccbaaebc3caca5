//! `spotkeeper:allow` permits use and not deletion. To adopt something, a stack needs a tag that names the stack.

use std::fmt::Display;

use super::findings::Findings;
use crate::input::Path;
use crate::record::Record;
use crate::tags::{self, Tags};

/// CloudFormation puts it on what it creates. Nobody else can set an `aws:` tag.
const STACK_ID: &str = "aws:cloudformation:stack-id";
/// Stands for the resources that no stack owns.
const CONSOLE: &str = "console";

/// The value of `spotkeeper:adopt` that names the resource's owner.
fn owner(record: &Record) -> &str {
    match &record.stack {
        None => CONSOLE,
        Some(stack) if stack.stack_name() == CONSOLE => &stack.stack_id,
        Some(stack) => stack.stack_name(),
    }
}

fn names_owner(tags: &Tags, record: &Record) -> bool {
    let made_by_stack =
        record.stack.as_ref().is_some_and(|stack| tags.get(STACK_ID) == Some(&stack.stack_id));
    // Each Terraform module is a stack of its own, so several may attach to one target.
    let mut named = tags.get(tags::ADOPT).into_iter().flat_map(|names| names.split([' ', ',']));
    made_by_stack || named.any(|name| name.trim() == owner(record))
}

impl Findings<'_> {
    /// Requires something that the resource could later delete to be opted in, and given to its stack.
    pub fn adoptable(&mut self, path: impl Into<Path>, what: impl Display, tags: Option<&Tags>) {
        let (path, record) = (path.into(), self.record);
        self.opted_in(path.clone(), &what, tags);
        if tags.is_some_and(|tags| record.install.owner_of(tags).is_none() && !names_owner(tags, record)) {
            self.may_appear += 1;
            self.refuse(path, format!("to adopt {what}, give it the tag {}={}", tags::ADOPT, owner(record)));
        }
    }

    /// Requires an attachment's `Target` to have the same owner, or a tag that names the attachment's.
    pub fn may_attach_to(&mut self, target: &Record) {
        let (record, instances) = (self.record, &self.lookup.named.instances);
        let declared = target.revision.as_ref().and_then(|revision| revision.spec.labels());
        let host = target.status.host.as_ref().and_then(|id| instances.get(id));
        let mut tags = declared.map(|labels| &labels.tags).into_iter().chain(host.map(|host| &host.tags));
        if owner(target) != owner(record) && !tags.any(|tags| names_owner(tags, record)) {
            let (id, tag, name) = (&target.id, tags::ADOPT, owner(record));
            self.refuse("Target", format!("{id} has another owner; add {tag}={name} to its Tags"));
        }
    }
}
