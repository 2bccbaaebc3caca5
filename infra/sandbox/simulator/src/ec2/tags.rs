//! Tags, on every kind of resource.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::query::{Field, MAX_IDS, Nothing, Query};
use crate::table::{Resource, Table};
use crate::wire::{Outcome, Request, Xml, input, xml};
use crate::{ApiError, Simulator, Tags, Time};

const MAX_TAGS: usize = 50;
const RESERVED_PREFIX: &str = "aws:";

input! {
    pub(crate) struct Tag {
        pub key: String,
        pub value: Option<String>,
    }

    pub(crate) struct TagSpecification {
        pub resource_type: String,
        #[serde(default)]
        pub tag: Vec<Tag>,
    }

    pub(super) struct ChangeTags {
        resource_id: Vec<String>,
        tag: Option<Vec<Tag>>,
    }
}

fn is_reserved(key: &str) -> bool {
    key.to_ascii_lowercase().starts_with(RESERVED_PREFIX)
}

fn check_count<'a>(keys: impl Iterator<Item = &'a String>) -> Outcome<()> {
    if keys.filter(|key| !is_reserved(key)).unique().count() > MAX_TAGS {
        return Err(ApiError::client(
            "TagLimitExceeded",
            "The maximum number of Tags for a resource has been reached.",
        ));
    }
    Ok(())
}

pub(crate) fn checked_tags(list: &[Tag]) -> Outcome<Tags> {
    let mut tags = Tags::new();
    for Tag { key, value } in list {
        let value = value.clone().unwrap_or_default();
        let problem = if is_reserved(key) {
            "Tag keys starting with 'aws:' are reserved for internal use"
        } else if !(1..=128).contains(&key.chars().count()) {
            "A tag key must be 1 to 128 characters long"
        } else if value.chars().count() > 256 {
            "Tag value exceeds the maximum length of 256 characters"
        } else if tags.insert(key.clone(), value).is_some() {
            "Duplicate tag key specified"
        } else {
            continue;
        };
        return Err(ApiError::invalid(format!("{problem}: '{key}'")));
    }
    check_count(tags.keys())?;
    Ok(tags)
}

pub(crate) fn tags_by_type(
    specifications: &[TagSpecification],
    allowed: &[&str],
) -> Outcome<BTreeMap<String, Tags>> {
    let mut by_type = BTreeMap::new();
    for TagSpecification { resource_type, tag } in specifications {
        if !allowed.contains(&resource_type.as_str()) {
            return Err(ApiError::invalid(format!(
                "'{resource_type}' is not a valid taggable resource type for this operation."
            )));
        }
        if tag.is_empty() {
            return Err(ApiError::invalid("Tag specification must have at least one tag"));
        }
        if by_type.insert(resource_type.clone(), checked_tags(tag)?).is_some() {
            return Err(ApiError::invalid(format!(
                "The resource type '{resource_type}' is specified more than once."
            )));
        }
    }
    Ok(by_type)
}

/// The tags for a call that creates one kind of resource.
pub(super) fn creation_tags(specifications: &[TagSpecification], resource_type: &str) -> Outcome<Tags> {
    Ok(tags_by_type(specifications, &[resource_type])?.remove(resource_type).unwrap_or_default())
}

/// A table, as far as tags are concerned.
trait Tagged {
    fn tags(&self, id: &str) -> Option<&Tags>;
    fn find_tags<'a>(&'a self, simulator: &Simulator, id: &str) -> Outcome<&'a Tags>;
    fn seen_tags<'a>(&'a self, simulator: &Simulator) -> Vec<(&'a str, &'a Tags)>;
    fn replace_tags(&mut self, id: &str, tags: Tags, now: Time);
}

impl<T: Resource> Tagged for Table<T> {
    fn tags(&self, id: &str) -> Option<&Tags> {
        self.get(id).map(T::tags)
    }

    fn find_tags<'a>(&'a self, simulator: &Simulator, id: &str) -> Outcome<&'a Tags> {
        simulator.find(self, id).map(T::tags)
    }

    fn seen_tags<'a>(&'a self, simulator: &Simulator) -> Vec<(&'a str, &'a Tags)> {
        let seen = self.scan("", simulator.seen_time()).filter(|resource| !simulator.overlooks(*resource));
        seen.map(|resource| (resource.id(), resource.tags())).collect()
    }

    fn replace_tags(&mut self, id: &str, tags: Tags, now: Time) {
        for (key, value) in &tags {
            if self[id].tags().get(key) != Some(value) {
                self.note_key(id, value);
            }
        }
        *self.edit(id, now).tags_mut() = tags;
    }
}

/// Declares each taggable kind once: the prefix of its ids, its resource type and its table.
macro_rules! taggable {
    ($($prefix:literal $resource_type:literal $table:ident,)*) => {
        impl Simulator {
            fn tagged(&self, id: &str) -> Option<&dyn Tagged> {
                match id.split_once('-')?.0 {
                    $($prefix => Some(&self.$table),)*
                    _ => None,
                }
            }

            fn replace_tags(&mut self, id: &str, tags: Tags) {
                match id.split('-').next() {
                    $(Some($prefix) => self.$table.replace_tags(id, tags, self.now),)*
                    _ => {}
                }
            }

            fn all_tagged(&self) -> Vec<(&'static str, &dyn Tagged)> {
                vec![$(($resource_type, &self.$table)),*]
            }
        }
    };
}

taggable! {
    "i" "instance" instances,
    "sir" "spot-instances-request" spot_requests,
    "lt" "launch-template" launch_templates,
    "vol" "volume" volumes,
    "snap" "snapshot" snapshots,
    "ami" "image" images,
    "replacevol" "replace-root-volume-task" root_tasks,
    "vpc" "vpc" vpcs,
    "subnet" "subnet" subnets,
    "sg" "security-group" security_groups,
    "eni" "network-interface" interfaces,
    "eipalloc" "elastic-ip" addresses,
}

struct TagRow<'a> {
    resource_type: &'static str,
    id: &'a str,
    key: &'a str,
    value: &'a str,
}

impl Simulator {
    pub(crate) fn ec2_tags(&self, id: &str) -> Option<&Tags> {
        self.tagged(id)?.tags(id)
    }

    /// Adds tags as an AWS service does, which alone may use the prefix `aws:`.
    pub fn add_service_tags(&mut self, id: &str, added: &Tags) -> Result<(), ApiError> {
        self.change_tags(&[id.into()], |tags| tags.extend(added.clone())).map(drop)
    }

    pub(super) fn create_tags(&mut self, input: ChangeTags) -> Outcome<Xml> {
        let added = checked_tags(&input.tag.ok_or_else(|| ApiError::missing("tagSet"))?)?;
        self.change_tags(&input.resource_id, |tags| tags.extend(added.clone()))
    }

    /// With no tags given it deletes all. With a value given it deletes only a tag that has that value.
    pub(super) fn delete_tags(&mut self, input: ChangeTags) -> Outcome<Xml> {
        if input.tag.iter().flatten().any(|tag| is_reserved(&tag.key)) {
            return Err(ApiError::invalid("Tag keys starting with 'aws:' are reserved for internal use"));
        }
        let is_named = |key: &String, value: &String| {
            let names = |tag: &Tag| tag.key == *key && tag.value.as_ref().is_none_or(|given| given == value);
            input.tag.as_ref().is_none_or(|tags| tags.iter().any(names))
        };
        self.change_tags(&input.resource_id, |tags| {
            tags.retain(|key, value| is_reserved(key) || !is_named(key, value))
        })
    }

    fn change_tags(&mut self, ids: &[String], change: impl Fn(&mut Tags)) -> Outcome<Xml> {
        if ids.len() > MAX_IDS {
            return Err(ApiError::invalid("A call takes at most 1000 ids"));
        }
        let changed = |id: &String| {
            let table = self
                .tagged(id)
                .ok_or_else(|| ApiError::client("InvalidID", format!("The ID '{id}' is not valid")))?;
            let mut tags = table.find_tags(self, id)?.clone();
            change(&mut tags);
            check_count(tags.keys()).map(|()| tags)
        };
        let changed: Vec<_> = ids.iter().map(changed).try_collect()?;
        ids.iter().zip(changed).for_each(|(id, tags)| self.replace_tags(id, tags));
        Ok(Xml::done())
    }

    pub(super) fn describe_tags(&self, request: &Request) -> Outcome<Xml> {
        let fields: [Field<TagRow>; 4] = [
            ("resource-id", |_, row, values| values.has(row.id)),
            ("resource-type", |_, row, values| values.has(row.resource_type)),
            ("key", |_, row, values| values.has(row.key)),
            ("value", |_, row, values| values.has(row.value)),
        ];
        let (query, Nothing {}) = Query::parse(request, "", 5..=1000)?;
        let mut rows = Vec::new();
        for (resource_type, table) in self.all_tagged() {
            for (id, tags) in table.seen_tags(self) {
                rows.extend(tags.iter().map(|(key, value)| TagRow { resource_type, id, key, value }));
            }
        }
        rows.retain(query.matcher(self, &fields, None)?);
        rows.sort_by_key(|row| (row.id, row.key));
        let page = query.page(self, rows.iter(), |row| format!("{} {}", row.id, row.key));
        Ok(page.reply("tagSet", |row| xml! {
            "resourceId" => row.id, "resourceType" => row.resource_type, "key" => row.key, "value" => row.value,
        }))
    }
}
