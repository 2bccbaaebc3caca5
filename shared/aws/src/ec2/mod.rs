//! EC2: describing it, launching in it and changing it.

mod catalog;
mod compute;
mod console_output;
mod inventory;
mod launch;
mod machine;
mod parts;
mod requirements;
mod settings;
mod storage;

use std::collections::BTreeSet;
use std::fmt::Display;

use aws_sdk_ec2::types::{Filter, ResourceType, Tag, TagSpecification};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use spotkeeper_core::Time;
use spotkeeper_core::tags::Tags;

use crate::Error;

pub(crate) use catalog::{template_facts, template_profile, template_snapshots};

const PAGE: i32 = 1000;
const VALUES_PER_FILTER: usize = 200;

/// Every item of a paged Describe call.
macro_rules! paged {
    ($call:expr) => {
        $call.into_paginator().items().send().try_collect().await?
    };
}
pub(crate) use paged;

/// Matches any of these values. `*` and `?` in them are wildcards.
pub(crate) fn pattern(name: &str, values: impl IntoIterator<Item = impl Display>) -> Filter {
    Filter::builder()
        .name(name)
        .set_values(Some(values.into_iter().map(|value| value.to_string()).collect()))
        .build()
}

/// Matches any of these values exactly.
pub(crate) fn filter(name: &str, values: impl IntoIterator<Item = impl Display>) -> Filter {
    let escaped = |text: String| text.replace('\\', "\\\\").replace('*', "\\*").replace('?', "\\?");
    pattern(name, values.into_iter().map(|value| escaped(value.to_string())))
}

pub(crate) fn tagged(tags: &Tags) -> Vec<Filter> {
    tags.iter().map(|(key, value)| filter(&format!("tag:{key}"), [value])).collect()
}

/// Looks things up through a filter. Naming ids in the call would fail it for one that is unknown, and with
/// no ids it would describe everything.
pub(crate) async fn by_id<Thing>(
    name: &str,
    ids: impl IntoIterator<Item = impl Display>,
    describe: impl AsyncFn(Vec<Filter>) -> Result<Vec<Thing>, Error>,
) -> Result<Vec<Thing>, Error> {
    let ids: BTreeSet<_> = ids.into_iter().map(|id| id.to_string()).collect();
    let mut found = Vec::new();
    for ids in ids.iter().collect_vec().chunks(VALUES_PER_FILTER) {
        found.extend(describe(vec![filter(name, ids)]).await?);
    }
    Ok(found)
}

fn read_tags(tags: &[Tag]) -> Tags {
    tags.iter().filter_map(|tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default()))).collect()
}

pub(crate) fn write_tags(tags: &Tags) -> Option<Vec<Tag>> {
    Some(tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect())
}

fn tags_for(kind: ResourceType, tags: &Tags) -> TagSpecification {
    TagSpecification::builder().resource_type(kind).set_tags(write_tags(tags)).build()
}

pub(crate) fn time(time: &aws_smithy_types::DateTime) -> Option<Time> {
    Time::from_timestamp(time.secs(), time.subsec_nanos())
}

/// EC2 sends an empty string for some things that are absent.
pub(crate) fn text(text: Option<&str>) -> Option<String> {
    text.filter(|text| !text.is_empty()).map(String::from)
}

pub(crate) fn dollars(text: &str) -> Option<f64> {
    text.parse().ok().filter(|price: &f64| price.is_finite() && *price > 0.0)
}

pub(crate) fn count(number: Option<i32>) -> Option<u32> {
    number?.try_into().ok()
}

fn signed(number: Option<u32>) -> Option<i32> {
    number?.try_into().ok()
}

/// One of EC2's enums from ours, which spell their values as EC2 does.
fn spelt<Theirs: for<'a> From<&'a str>>(ours: Option<impl Display>) -> Option<Theirs> {
    ours.map(|value| value.to_string().as_str().into())
}

/// The reverse of [`spelt`]. A value that spotkeeper does not know reads as absent.
pub(crate) fn understood<Ours: DeserializeOwned>(theirs: Option<impl AsRef<str>>) -> Option<Ours> {
    serde_json::from_value(theirs?.as_ref().into()).ok()
}
