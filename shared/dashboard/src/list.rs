//! Every resource, trouble first.

use itertools::Itertools;
use maud::{Markup, html};
use spotkeeper_core::clip;
use spotkeeper_core::control::sweep::Summary;
use spotkeeper_core::ids::{Kind, ResourceId};
use spotkeeper_core::record::{Record, State};
use spotkeeper_core::spec::Lifecycle;

use crate::calls::{Page, form, shows};
use crate::condition::{Condition, badge};
use crate::format::{self, count};
use crate::{Context, Selection, View, widget};

const REASON_SHOWN: usize = 220;

/// The summaries, filtered and ordered. Only the records of one page are then read.
pub struct Listing {
    selection: Selection,
    is_empty: bool,
    /// Of those that pass the filter.
    conditions: Vec<Condition>,
    selected: Vec<ResourceId>,
}

/// What the list needs of a record, which for a large group is megabytes.
pub struct Row {
    id: ResourceId,
    kind: Kind,
    summary: Summary,
    stack: Option<String>,
    reason: String,
    spot: usize,
    on_demand: usize,
}

impl Row {
    pub fn of(record: &Record) -> Option<Self> {
        let members =
            |lifecycle| record.ledger.members.values().filter(|it| it.lifecycle == lifecycle).count();
        let reason = match record.ledger.unaccounted.len() {
            0 => record.status.failure.as_ref().unwrap_or(&record.status.reason).clone(),
            number => format!("It does not manage {number} of the instances that have its tags."),
        };
        Some(Self {
            id: record.id.clone(),
            kind: record.kind,
            summary: Summary::of(record)?,
            stack: record.stack.as_ref().map(|stack| stack.stack_name().into()),
            reason: clip(&reason, REASON_SHOWN),
            spot: members(Lifecycle::Spot),
            on_demand: members(Lifecycle::OnDemand),
        })
    }

    fn render(&self, context: &Context) -> Markup {
        let figure = |number| html! { td.sk-figure { @if number > 0 { (count(number)) } @else { span.sk-muted { "–" } } } };
        html! {
            tr {
                td.sk-name {
                    button.sk-link type="button" { bdi { (self.summary.name) } }
                    (shows(context, &View::Resource { id: self.id.clone(), page: 0 }))
                }
                td { (badge(&self.summary, context.now)) }
                td { (format::kind(self.kind)) }
                (figure(self.spot)) (figure(self.on_demand))
                td.sk-text.sk-muted { (self.stack.as_deref().unwrap_or("–")) }
                td.sk-text.sk-wide { (self.reason) }
            }
        }
    }
}

impl Listing {
    pub fn new(context: &Context, mut summaries: Vec<(ResourceId, Summary)>, selection: Selection) -> Self {
        summaries.retain(|(_, summary)| summary.state != State::Deleted);
        let (is_empty, filter) = (summaries.is_empty(), selection.filter.to_lowercase());
        let found = summaries
            .into_iter()
            .map(|(id, summary)| (Condition::of(&summary, context.now), summary.name.to_lowercase(), id))
            .filter(|(_, name, id)| name.contains(&filter) || id.as_str() == filter)
            .sorted()
            .collect_vec();
        let conditions = found.iter().map(|(condition, ..)| *condition).collect();
        let selected =
            found.into_iter().filter(|(it, ..)| selection.condition.is_none_or(|only| only == *it));
        Self { is_empty, conditions, selected: selected.map(|(.., id)| id).collect(), selection }
    }

    fn page(&self) -> Page {
        Page::new(self.selection.page, self.selected.len())
    }

    pub fn ids(&self) -> &[ResourceId] {
        &self.selected[self.page().range()]
    }

    pub fn render(&self, context: &Context, rows: &[Row]) -> String {
        if self.is_empty {
            return widget(
                context,
                html! {
                    div.sk-empty {
                        h2 { "No resources yet" }
                        p { "Declare one in CloudFormation, Terraform or the CDK, and it will appear here." }
                        p { code { "spotkeeper scan" } " shows what your instances would save on Spot." }
                    }
                },
            );
        }
        let view = |condition, page| View::Resources(Selection { condition, page, ..Selection::default() });
        let tab = |condition: Option<Condition>| {
            let number =
                self.conditions.iter().filter(|it| condition.is_none_or(|only| only == **it)).count();
            let (name, class, _) = condition.map_or(("All", "", ' '), Condition::looks);
            html! {
                button.sk-tab type="button" aria-pressed=(condition == self.selection.condition) {
                    b class=[(number > 0).then_some(class)] { (count(number)) } " " (name)
                }
                (shows(context, &view(condition, 0)))
            }
        };
        let headings = ["Name", "State", "Kind", ">Spot", ">On-Demand", "Stack", "Reason"];
        widget(
            context,
            html! {
                div.sk-bar {
                    (tab(None))
                    @for condition in Condition::ALL { (tab(Some(condition))) }
                    (form(html! {
                        input type="text" name="filter" value=(self.selection.filter) placeholder="Name or id" aria-label="Name or id";
                        button.sk-button type="button" { "Filter" } (shows(context, &view(self.selection.condition, 0)))
                    }))
                }
                @if rows.is_empty() {
                    p.sk-empty { "No resource matches." }
                } @else {
                    (format::table("Resources", &headings, html! { @for row in rows { (row.render(context)) } }))
                }
                (self.page().links(context, |page| view(self.selection.condition, page)))
            },
        )
    }
}
