//! What every Describe call shares: ids, filters and pages.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use itertools::{Either, Itertools};
use serde::de::DeserializeOwned;
use wildmatch::WildMatch;

use crate::table::{Resource, Table};
use crate::wire::{Outcome, Request, Xml, input, items, xml};
use crate::{ApiError, Simulator, Tags};

pub(super) const MAX_IDS: usize = 1000;
const MAX_FILTER_VALUES: usize = 200;
const MAX_FILTER_VALUE_LENGTH: usize = 255;
const TOKEN_PREFIX: &str = "after:";
/// The filters whose values [`Table::keyed`] can look up, beside tags and a resource's own id.
const KEYED_FILTERS: [&str; 3] = ["client-token", "spot-instance-request-id", "attachment.instance-id"];

/// A filter's name, and whether an item has one of the given values.
pub(super) type Field<T> = (&'static str, fn(&Simulator, &T, &Values) -> bool);

/// A resource with a Describe call.
pub(super) trait Described: Resource {
    /// The parameter that lists ids.
    const IDS: &str;
    /// The element that holds the reply's list.
    const LIST: &str;
    const PAGE_SIZES: RangeInclusive<usize> = 5..=1000;
    const TAG_FILTERS: bool = true;
    /// The filter on the resource's own id.
    const ID_FILTER: Option<&str>;
    /// Every other filter.
    const FILTERS: &[Field<Self>];

    fn table(simulator: &Simulator) -> &Table<Self>;
    fn render(&self, simulator: &Simulator) -> Xml;
}

input! {
    struct Filter {
        name: String,
        value: Vec<String>,
    }

    /// For a call that has no parameters of its own.
    pub(super) struct Nothing {}
}

/// The values of one filter, of which any may match.
pub(super) struct Values {
    exact: BTreeSet<String>,
    patterns: Vec<WildMatch>,
}

impl Values {
    fn new(values: &[String]) -> Self {
        let (exact, patterns) = values.iter().partition_map(|value| match unescaped(value) {
            Some(text) => Either::Left(text),
            None => Either::Right(WildMatch::new(value)),
        });
        Self { exact, patterns }
    }

    pub fn has(&self, text: impl AsRef<str>) -> bool {
        self.exact.contains(text.as_ref())
            || self.patterns.iter().any(|pattern| pattern.matches(text.as_ref()))
    }

    pub fn any(&self, texts: impl IntoIterator<Item: AsRef<str>>) -> bool {
        texts.into_iter().any(|text| self.has(text))
    }

    pub fn is(&self, flag: bool) -> bool {
        self.has(flag.to_string())
    }
}

/// A value without its backslash escapes, unless it has a wildcard.
fn unescaped(value: &str) -> Option<String> {
    let (mut text, mut characters) = (String::new(), value.chars());
    while let Some(character) = characters.next() {
        match character {
            '*' | '?' => return None,
            '\\' => text.push(characters.next().unwrap_or('\\')),
            _ => text.push(character),
        }
    }
    Some(text)
}

pub(super) struct Query {
    pub ids: Vec<String>,
    filters: Vec<(String, Values)>,
    max_results: Option<usize>,
    /// The key of the last item of the page before.
    after: String,
}

/// The items of one page, and the token for the next.
pub(super) struct Page<T> {
    pub items: Vec<T>,
    pub next_token: Option<String>,
}

impl<T> Page<T> {
    pub fn reply(self, list: &str, render: impl FnMut(T) -> Xml) -> Xml {
        xml! { list => items(self.items.into_iter().map(render)), "nextToken" => self.next_token }
    }
}

impl Query {
    /// Splits a request into what all Describe calls take, and this call's own parameters.
    pub fn parse<Own: DeserializeOwned>(
        request: &Request,
        ids: &str,
        page_sizes: RangeInclusive<usize>,
    ) -> Outcome<(Self, Own)> {
        let mut form = request.form.clone();
        let ids: Vec<String> = form.take_as(ids)?.unwrap_or_default();
        let filters: Vec<Filter> = form.take_as("Filter")?.unwrap_or_default();
        let max_results = form.take_as::<usize>("MaxResults")?;
        let token = form.take_as::<String>("NextToken")?.filter(|token| !token.is_empty());

        let mut values = filters.iter().flat_map(|filter| &filter.value);
        if values.clone().count() > MAX_FILTER_VALUES
            || values.any(|it| it.chars().count() > MAX_FILTER_VALUE_LENGTH)
        {
            let message = "A call takes at most 200 filter values, of at most 255 characters each";
            return Err(ApiError::client("FilterLimitExceeded", message));
        }
        if ids.len() > MAX_IDS {
            return Err(ApiError::invalid("A call takes at most 1000 ids"));
        }
        if let Some(size) = max_results {
            if !page_sizes.contains(&size) {
                let (least, most) = page_sizes.into_inner();
                return Err(ApiError::invalid(format!(
                    "Value ({size}) for parameter maxResults is invalid. Expecting {least} to {most}."
                )));
            }
            if !ids.is_empty() {
                return Err(ApiError::combination(
                    "A list of ids cannot be used with the parameter maxResults",
                ));
            }
        }
        let after = match &token {
            None => "",
            Some(token) => (token.strip_prefix(TOKEN_PREFIX))
                .ok_or_else(|| ApiError::client("InvalidPaginationToken", "The token is not valid."))?,
        };
        let filters = filters.into_iter().map(|filter| (filter.name, Values::new(&filter.value))).collect();
        Ok((Self { ids, filters, max_results, after: after.into() }, form.read()?))
    }

    pub fn of<T: Described, Own: DeserializeOwned>(request: &Request) -> Outcome<(Self, Own)> {
        Self::parse(request, T::IDS, T::PAGE_SIZES)
    }

    /// Whether the list of ids has this one, or is empty.
    pub fn names(&self, id: &str) -> bool {
        self.ids.is_empty() || self.ids.iter().any(|named| named == id)
    }

    /// The values of a filter that has no wildcard. Empty for any other.
    pub fn exact_values(&self, name: &str) -> Vec<String> {
        let filter = self.filters.iter().find(|(given, values)| given == name && values.patterns.is_empty());
        filter.into_iter().flat_map(|(_, values)| values.exact.iter().cloned()).collect()
    }

    /// Whether an item passes every filter. A kind that has tags can be filtered by them too.
    pub fn matcher<'a, T>(
        &'a self,
        simulator: &'a Simulator,
        fields: &'a [Field<T>],
        tags: Option<fn(&T) -> &Tags>,
    ) -> Outcome<impl Fn(&T) -> bool + 'a> {
        type Test<'a, T> = Box<dyn Fn(&T) -> bool + 'a>;
        let compile = |(name, values): &'a (String, Values)| -> Outcome<Test<'a, T>> {
            let field = fields.iter().find(|(known, _)| known == name);
            Ok(match (field, tags, name.strip_prefix("tag:")) {
                (Some((_, test)), ..) => Box::new(move |item| test(simulator, item, values)),
                (_, Some(tags), Some(key)) => Box::new(move |item| values.any(tags(item).get(key))),
                (_, Some(tags), _) if name == "tag-key" => {
                    Box::new(move |item| values.any(tags(item).keys()))
                }
                _ => return Err(ApiError::not_modelled(format_args!("the filter '{name}' for this action"))),
            })
        };
        let tests: Vec<_> = self.filters.iter().map(compile).try_collect()?;
        Ok(move |item: &T| tests.iter().all(|test| test(item)))
    }

    /// One page of items that come in the order of their keys.
    pub fn page<T, Key: AsRef<str>>(
        &self,
        simulator: &Simulator,
        all: impl Iterator<Item = T>,
        key: impl Fn(&T) -> Key,
    ) -> Page<T> {
        let size = self.max_results.map_or(usize::MAX, |size| size.min(simulator.config.page_size).max(1));
        let mut rest = all.skip_while(|item| key(item).as_ref() <= self.after.as_str());
        let items: Vec<_> = rest.by_ref().take(size).collect();
        let last = rest.next().and(items.last());
        Page { next_token: last.map(|item| format!("{TOKEN_PREFIX}{}", key(item).as_ref())), items }
    }

    /// The exact values of the indexed filter that leaves the fewest rows, if that is well short of all.
    fn narrowest_keys<T: Described>(&self, table: &Table<T>) -> Option<Vec<String>> {
        let is_keyed = |name: &str| {
            name.starts_with("tag:") || Some(name) == T::ID_FILTER || KEYED_FILTERS.contains(&name)
        };
        let keyed = self.filters.iter().filter(|(name, values)| is_keyed(name) && values.patterns.is_empty());
        let keys = keyed.map(|(_, values)| values.exact.iter().cloned().collect_vec());
        keys.min_by_key(|keys| table.count_keyed(keys)).filter(|keys| table.count_keyed(keys) <= MAX_IDS)
    }
}

impl Simulator {
    pub(super) fn describe<T: Described>(&self, request: &Request) -> Outcome<Xml> {
        let (query, Nothing {}) = Query::of::<T, _>(request)?;
        self.describe_where(&query, |_: &T| true)
    }

    pub(super) fn describe_where<T: Described>(
        &self,
        query: &Query,
        keep: impl Fn(&T) -> bool,
    ) -> Outcome<Xml> {
        Ok(self.select(query, T::FILTERS, keep)?.reply(T::LIST, |item| item.render(self)))
    }

    /// One page of the resources that a query finds. One unknown id fails it all.
    pub(super) fn select<T: Described>(
        &self,
        query: &Query,
        fields: &[Field<T>],
        keep: impl Fn(&T) -> bool,
    ) -> Outcome<Page<&T>> {
        let (table, time) = (T::table(self), self.seen_time());
        let by_id = T::ID_FILTER.map(|name| -> Field<T> { (name, |_, item, values| values.has(item.id())) });
        let fields = fields.iter().copied().chain(by_id).collect_vec();
        let matches = query.matcher(self, &fields, T::TAG_FILTERS.then_some(T::tags))?;
        let candidates = if !query.ids.is_empty() {
            let named: Vec<_> =
                query.ids.iter().sorted().dedup().map(|id| self.read(table, id)).try_collect()?;
            Either::Left(named.into_iter())
        } else if let Some(keys) = query.narrowest_keys(table) {
            Either::Left(table.keyed(&keys, &query.after, time).into_iter())
        } else {
            Either::Right(table.scan(&query.after, time))
        };
        let found = candidates.filter(|item| matches(item) && keep(item) && !self.overlooks(*item));
        Ok(query.page(self, found, |item| (*item).id()))
    }
}
