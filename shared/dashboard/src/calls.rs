//! Links and buttons. A `cwdb-action` gives its behaviour to the element just before it.

use maud::{Markup, html};
use serde_json::json;
use spotkeeper_core::record::Record;
use spotkeeper_core::to_json;

use crate::format::count;
use crate::{Context, Selection, View};

/// Makes the element before it replace the widget with another view.
pub(crate) fn shows(context: &Context, view: &View) -> Markup {
    html! { cwdb-action action="call" display="widget" endpoint=(context.endpoints.dashboard) { (to_json(view).to_string()) } }
}

pub(crate) fn back(context: &Context) -> Markup {
    html! { button.sk-link type="button" { "← All resources" } (shows(context, &View::Resources(Selection::default()))) }
}

/// A button that asks first. `question` has `{}` for the resource.
pub(crate) fn acts(context: &Context, record: &Record, action: &str, question: &str) -> Markup {
    // AWS does not say whether it shows a confirmation as text or as HTML.
    let is_plain = record.name.chars().all(|it| it.is_alphanumeric() || " -_.".contains(it));
    let question = question.replace("{}", if is_plain { &record.name } else { record.id.as_str() });
    html! {
        button.sk-button type="button" { (action) }
        cwdb-action action="call" display="popup" endpoint=(context.endpoints.console) confirmation=(question) {
            (json!({"Action": action, "Id": record.id}).to_string())
        }
    }
}

/// CloudWatch passes on the fields of a form. A disabled submit button keeps Enter from reloading the console.
pub(crate) fn form(fields: Markup) -> Markup {
    html! { form.sk-form { button type="submit" disabled hidden {} (fields) } }
}

/// One page of a list.
#[derive(Clone, Copy)]
pub(crate) struct Page {
    number: usize,
    total: usize,
}

impl Page {
    const ROWS: usize = 25;

    /// A page past the end, as after deletions, is the last one.
    pub fn new(number: usize, total: usize) -> Self {
        Self { number: number.min(total.saturating_sub(1) / Self::ROWS), total }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.number * Self::ROWS..self.total.min((self.number + 1) * Self::ROWS)
    }

    pub fn links(self, context: &Context, view: impl Fn(usize) -> View) -> Markup {
        let range = self.range();
        let link = |label, number: Option<usize>| {
            html! {
                button.sk-button type="button" disabled[number.is_none()] { (label) }
                @if let Some(number) = number { (shows(context, &view(number))) }
            }
        };
        html! {
            @if self.total > Self::ROWS {
                div.sk-bar.sk-pages {
                    span.sk-muted { (count(range.start + 1)) " to " (count(range.end)) " of " (count(self.total)) }
                    (link("Previous", self.number.checked_sub(1)))
                    (link("Next", (range.end < self.total).then_some(self.number + 1)))
                }
            }
        }
    }
}
