//! The few conditions that the states come down to, in the order in which they need a person.

use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use spotkeeper_core::Time;
use spotkeeper_core::control::sweep::Summary;
use spotkeeper_core::record::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Condition {
    Trouble,
    Changing,
    Serving,
    Idle,
}

impl Condition {
    pub const ALL: [Self; 4] = [Self::Trouble, Self::Changing, Self::Serving, Self::Idle];

    pub fn of(summary: &Summary, now: Time) -> Self {
        use State::*;
        match summary.state {
            Failed | Degraded => Self::Trouble,
            _ if summary.is_stuck(now) || summary.unaccounted.is_some() => Self::Trouble,
            Pending | Holding | Moving | Scaling | Rolling | Deleting => Self::Changing,
            Running | Attached => Self::Serving,
            Stopped | Paused | Closed | Deleted => Self::Idle,
        }
    }

    /// Its name, its class, and a sign that tells it apart without colour.
    pub fn looks(self) -> (&'static str, &'static str, char) {
        match self {
            Self::Trouble => ("In trouble", "sk-trouble", '▲'),
            Self::Changing => ("Changing", "sk-changing", '◆'),
            Self::Serving => ("Serving", "sk-serving", '●'),
            Self::Idle => ("Idle", "sk-idle", '○'),
        }
    }
}

pub(crate) fn badge(summary: &Summary, now: Time) -> Markup {
    let (_, class, sign) = Condition::of(summary, now).looks();
    html! {
        span.sk-badge.(class) {
            span aria-hidden="true" { (sign) " " } (summary.state.to_string())
            @if summary.is_stuck(now) { ", stuck" }
        }
    }
}
