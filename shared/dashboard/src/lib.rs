//! The widgets of the CloudWatch dashboard: HTML, CSS and SVG, with no script and no I/O.
//!
//! CloudWatch invokes a function with the credentials of whoever is looking. Links call the `dashboard` function,
//! which can only read, and buttons call `console`. So IAM decides who may act.
//!
//! Internal to spotkeeper: no stable API.

mod calls;
mod condition;
mod context;
mod format;
mod list;
mod request;
mod resource;
mod savings;
mod timeline;

pub use context::{Context, Endpoints};
pub use list::{Listing, Row};
use maud::{Markup, PreEscaped, html};
pub use request::{DOCUMENTATION, Request, Selection, View, action_of_button};
pub use resource::Resource;
pub use savings::savings;

/// The console has no style sheet of ours, so each reply carries it.
fn widget(context: &Context, content: Markup) -> String {
    let style = PreEscaped(include_str!("widget.css"));
    html! { div.sk.cwdb-no-default-styles.sk-dark[context.is_dark] { style { (style) } (content) } }
        .into_string()
}

/// What the console function says to a button.
pub fn outcome(context: &Context, outcome: Result<&str, &str>) -> String {
    let content = match outcome {
        Ok(name) => {
            html! { h2 { "Accepted" } p { "The work on " b { bdi { (name) } } " has begun. Its history shows each step." } }
        }
        Err(reason) => html! { h2 { "Not done" } p.sk-failure role="alert" { (reason) } },
    };
    widget(context, content)
}

/// For a link to a resource whose record has expired.
pub fn missing(context: &Context) -> String {
    widget(context, html! { (calls::back(context)) p.sk-empty { "That resource no longer exists." } })
}
