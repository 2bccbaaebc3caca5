//! What Spot has saved over the dashboard's time range.

use std::iter::successors;

use chrono::{DurationRound, TimeDelta};
use itertools::Itertools;
use maud::{Markup, html};
use spotkeeper_core::Time;
use spotkeeper_core::savings::{Lifetime, Totals, report};

use crate::format::{self, count, dollars, duration, percent, share};
use crate::{Context, timeline, widget};

const MOST_BARS: i32 = 45;
const MOST_SAVED_SHOWN: usize = 6;
const BAR_MINUTES: [(i64, &str); 8] = [
    (1, "minute"),
    (5, "5 minutes"),
    (15, "15 minutes"),
    (60, "hour"),
    (360, "6 hours"),
    (1440, "day"),
    (10_080, "week"),
    (20_160, "2 weeks"),
];

pub fn savings(context: &Context, lifetimes: &[Lifetime]) -> String {
    let mut report = report(lifetimes, context.from, context.to);
    if report.resources.is_empty() {
        return widget(context, html! { p.sk-empty { "No instance ran from " (context.period()) "." } });
    }
    report.resources.sort_by(|one, other| other.totals.saved.total_cmp(&one.totals.saved));
    let rows = html! {
        @for it in report.resources.iter().take(MOST_SAVED_SHOWN) {
            tr {
                td.sk-text { bdi { (it.name) } }
                td.sk-figure { (dollars(it.totals.cost)) }
                td.sk-figure { (dollars(it.totals.saved)) }
            }
        }
    };
    widget(
        context,
        html! {
            (tiles(&report.total))
            div.sk-columns {
                div.sk-major { (chart(context, lifetimes)) }
                div.sk-minor { (format::table("The resources that saved most", &["Saved most", ">Cost", ">Saved"], rows)) }
            }
            p.sk-muted {
                "Estimates for instances alone, at the prices of each launch, from " (context.period()) "."
                @if report.total.unpriced_hours > 0.0 {
                    (format!(" They leave out {:.1} instance-hours with no known price.", report.total.unpriced_hours))
                }
            }
        },
    )
}

pub(crate) fn tiles(totals: &Totals) -> Markup {
    let figures = [
        ("Saved", dollars(totals.saved)),
        ("Below On-Demand", share(totals.saved, totals.on_demand_cost)),
        ("Cost", dollars(totals.cost)),
        ("Hours on Spot", share(totals.spot_hours, totals.spot_hours + totals.on_demand_hours)),
        ("Interruptions", count(totals.interruptions as usize)),
        ("Downtime", duration(totals.downtime_seconds)),
    ];
    html! { dl.sk-tiles { @for (name, figure) in figures { div { dt { (name) } dd { (figure) } } } } }
}

fn chart(context: &Context, lifetimes: &[Lifetime]) -> Markup {
    let fits =
        |(minutes, _): &(i64, _)| TimeDelta::minutes(*minutes) * MOST_BARS >= context.to - context.from;
    let (minutes, unit) = BAR_MINUTES.into_iter().find(fits).unwrap_or(BAR_MINUTES[7]);
    let step = TimeDelta::minutes(minutes);
    let first = context.from.with_timezone(&context.offset).duration_trunc(step).map(|it| it.to_utc());
    let starts = successors(first.ok(), |start| Some(*start + step)).take_while(|start| *start < context.to);
    let bar = |start: Time| {
        let (from, to) = (start.max(context.from), (start + step).min(context.to));
        (from, to, Totals::of(lifetimes, from, to))
    };
    let bars = starts.map(bar).collect_vec();
    let top = bars.iter().map(|(.., it)| it.cost.max(it.on_demand_cost)).fold(0.0001, f64::max);
    html! {
        div.sk-bar.sk-legend {
            span { i.sk-key.sk-cost {} "Cost" } span { i.sk-key.sk-saved {} "Saved" }
            span.sk-muted { "Each bar is " (if unit.contains(' ') { "" } else { "one " }) (unit) ". The highest is " (dollars(top)) "." }
        }
        svg.sk-chart width="100%" height="168" role="img" aria-label="Cost and savings over time" {
            @for (from, to, totals) in bars.iter().filter(|(.., it)| it.cost > 0.0) {
                @let (x, width) = (percent(context.share(*from)), percent((context.share(*to) - context.share(*from)) * 0.86));
                @let (cost, saved) = (totals.cost / top, totals.saved.max(0.0) / top);
                g {
                    title { (context.time(*from, "%b %-d, %R")) ": cost " (dollars(totals.cost)) ", saved " (dollars(totals.saved)) }
                    rect.sk-cost x=(x) width=(width) y=(percent(1.0 - cost)) height=(percent(cost)) {}
                    rect.sk-saved x=(x) width=(width) y=(percent((1.0 - cost - saved).max(0.0))) height=(percent(saved)) {}
                }
            }
        }
        (timeline::axis(context))
    }
}
