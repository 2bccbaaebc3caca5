//! When one resource ran on Spot, ran On-Demand and was down, and why.

use chrono::TimeDelta;
use itertools::Itertools;
use maud::{Markup, html};
use spotkeeper_core::Time;
use spotkeeper_core::record::{Event, Note};
use spotkeeper_core::savings::Lifetime;

use crate::Context;
use crate::format::{self, count, duration, percent};

/// The period is drawn in this many steps, so that a short downtime shows and a large group stays small.
const STEPS: usize = 400;
const DOWNTIMES_SHOWN: usize = 10;
/// A warning comes two minutes before the loss, and a drain may take an hour.
const CAUSE_WITHIN: TimeDelta = TimeDelta::minutes(65);

/// With no end, it goes on.
type Span = (Time, Option<Time>);

pub(crate) struct Timeline<'a> {
    /// A group goes on serving while a member is down.
    pub is_group: bool,
    pub lifetimes: &'a [Lifetime],
    /// Since when it has been waiting for a replacement, if it is now.
    pub down_since: Option<Time>,
    /// Newest first.
    pub history: &'a [Note],
}

impl Timeline<'_> {
    pub fn render(&self, context: &Context) -> Markup {
        let on = |spot: bool| {
            let instances = self.lifetimes.iter().filter(move |it| it.spot == spot && !it.is_spares);
            instances.map(|it| (it.launched, it.ended)).collect_vec()
        };
        let downtimes = self.downtimes(context);
        let rows = html! {
            @for &(since, until) in downtimes.iter().take(DOWNTIMES_SHOWN) {
                tr {
                    td { (context.time(since, "%b %-d, %T")) }
                    td.sk-figure {
                        (duration((until.unwrap_or(context.now) - since).num_seconds()))
                        @if until.is_none() { " so far" }
                    }
                    td.sk-text.sk-wide { (self.cause(since).map_or("Not in the latest history.", |it| &it.reason)) }
                }
            }
        };
        html! {
            div.sk-lanes {
                (lane(context, "Spot", "sk-spot", &on(true)))
                (lane(context, "On-Demand", "sk-on-demand", &on(false)))
                (lane(context, if self.is_group { "Members down" } else { "Down" }, "sk-down", &downtimes))
                span { "Events" } (self.events(context))
                span {} (axis(context))
            }
            @if !downtimes.is_empty() { (format::table("Downtime", &["Down since", ">For", "Reason"], rows)) }
            @if downtimes.len() > DOWNTIMES_SHOWN {
                p.sk-muted { "The latest " (DOWNTIMES_SHOWN) " of " (count(downtimes.len())) "." }
            }
        }
    }

    /// Newest first.
    fn downtimes(&self, context: &Context) -> Vec<Span> {
        let past = self.lifetimes.iter().filter_map(|it| Some((it.down_since?, Some(it.serving?))));
        let all = past.chain(self.down_since.map(|since| (since, None)));
        let shown =
            all.filter(|(since, until)| *since < context.to && until.is_none_or(|it| it > context.from));
        shown.sorted().rev().collect()
    }

    fn cause(&self, since: Time) -> Option<&Note> {
        let causes = [Event::Interrupted, Event::Unhealthy, Event::Draining, Event::Ended].map(<&str>::from);
        let before = self.history.iter().filter(|note| (since - CAUSE_WITHIN..=since).contains(&note.time));
        let latest = before.filter(|note| causes.contains(&note.event.as_str())).collect_vec();
        let instances = &latest.first()?.instances;
        // What first went wrong with that instance says more than that it ended.
        latest.into_iter().rfind(|note| note.instances == *instances)
    }

    fn events(&self, context: &Context) -> Markup {
        let shown = self.history.iter().filter(|note| (context.from..=context.to).contains(&note.time));
        html! {
            svg width="100%" height="22" role="img" aria-label="Events, which the history lists" {
                @for note in shown.filter(|note| note.published().is_some()) {
                    circle.sk-event cx=(percent(context.share(note.time))) cy="11" r="5" {
                        title { (context.time(note.time, "%b %-d, %T")) " " (note.event) ": " (note.reason) }
                    }
                }
            }
        }
    }
}

/// For each step, the most spans that were under way at once.
fn levels(context: &Context, spans: &[Span]) -> Vec<usize> {
    let step = |time| ((context.share(time) * STEPS as f64) as usize).min(STEPS - 1);
    let clipped = spans
        .iter()
        .map(|(start, end)| (context.from.max(*start), context.to.min(end.unwrap_or(context.to))));
    let changes = clipped.filter(|(start, end)| start < end).flat_map(|(start, end)| [(start, 1), (end, -1)]);
    let (mut levels, mut level) = (vec![0; STEPS], 0_usize);
    for ((time, change), (next, _)) in changes.sorted().tuple_windows() {
        level = level.saturating_add_signed(change);
        if time < next {
            levels[step(time)..=step(next)].iter_mut().for_each(|most| *most = level.max(*most));
        }
    }
    levels
}

fn lane(context: &Context, name: &str, class: &str, spans: &[Span]) -> Markup {
    let levels = levels(context, spans);
    let most = levels.iter().copied().max().unwrap_or(0);
    let runs = levels.into_iter().dedup_with_count().scan(0, |next, (length, level)| {
        *next += length;
        Some((*next - length, length, level))
    });
    let share = |steps: usize| percent(steps as f64 / STEPS as f64);
    html! {
        span { (name) @if most > 1 { span.sk-muted { " up to " (count(most)) } } }
        svg.sk-lane width="100%" height="26" role="img" aria-label=(format!("{name}: at most {most} at once")) {
            @for (start, length, level) in runs.filter(|(.., level)| *level > 0) {
                @let height = (level as f64 / most as f64).max(0.08);
                rect.(class) x=(share(start)) width=(share(length)) y=(percent(1.0 - height)) height=(percent(height)) {
                    title { (name) ": " (count(level)) }
                }
            }
        }
    }
}

pub(crate) fn axis(context: &Context) -> Markup {
    let length = context.to - context.from;
    let format = if length > TimeDelta::hours(20) { "%b %-d, %R" } else { "%R" };
    html! { div.sk-axis { @for part in 0..=4 { span { (context.time(context.from + length * part / 4, format)) } } } }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Endpoints;

    #[test]
    fn a_level_is_what_ran_at_once_and_one_second_still_shows() {
        let at = |second| Time::UNIX_EPOCH + TimeDelta::seconds(second);
        let event = json!({"widgetContext": {"timeRange": {"start": 0, "end": 400_000_000}}});
        let endpoints = Endpoints { dashboard: String::new(), console: String::new() };
        let context = Context::new(&event, endpoints, at(400_000));
        let spans = [
            (at(-5), Some(at(1500))),
            (at(1500), Some(at(2500))),
            (at(2200), Some(at(2300))),
            (at(4500), Some(at(4501))),
            (at(399_500), None),
        ];
        let levels = levels(&context, &spans);
        assert_eq!(levels[..6], [1, 1, 2, 0, 1, 0]);
        assert_eq!(levels[398..], [0, 1]);
    }
}
