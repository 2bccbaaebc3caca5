//! One resource: its state and buttons, its timeline, instances, pools and history.

use itertools::Itertools;
use maud::{Markup, html};
use serde_json::Value;
use spotkeeper_core::control::sweep::Summary;
use spotkeeper_core::ids::Kind;
use spotkeeper_core::record::{Goal, Note, Record, State};
use spotkeeper_core::savings::{Lifetime, Totals};

use crate::calls::{Page, acts, back, form, shows};
use crate::condition::badge;
use crate::format::{self, count, dollars};
use crate::timeline::Timeline;
use crate::{Context, View, savings, widget};

const POOLS_SHOWN: usize = 20;
const NOTES_SHOWN: usize = 30;

pub struct Resource<'a> {
    pub record: &'a Record,
    /// The console function's answer to `Describe`.
    pub described: &'a Value,
    pub lifetimes: &'a [Lifetime],
    /// Newest first.
    pub history: &'a [Note],
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Resource<'_> {
    pub fn render(&self, context: &Context, page: usize) -> String {
        let Self { record, lifetimes, history, .. } = *self;
        let summary = Summary::of(record).unwrap_or(Summary { state: State::Deleted, ..Summary::default() });
        let timeline = Timeline {
            is_group: record.kind == Kind::SpotGroup,
            lifetimes,
            down_since: record.ledger.outage.down_since(),
            history,
        };
        widget(
            context,
            html! {
                div.sk-bar {
                    (back(context))
                    button.sk-link type="button" { "Refresh" } (shows(context, &View::Resource { id: record.id.clone(), page }))
                }
                div.sk-bar {
                    h2.sk-text { bdi { (record.name) } }
                    (badge(&summary, context.now))
                    span.sk-muted {
                        (format::kind(record.kind)) " " code { (record.id.as_str()) }
                        @if let Some(stack) = &record.stack { " in the stack " (stack.stack_name()) }
                    }
                    @if record.goal == Goal::Keep && record.revision.is_some() { (form(self.buttons(context))) }
                }
                p.sk-text { (record.status.reason) }
                @if let Some(failure) = &record.status.failure { p.sk-failure role="alert" { "The last operation failed: " (failure) } }
                @if !record.ledger.unaccounted.is_empty() {
                    p.sk-failure { "These have its tags, and it does not manage them: " (record.ledger.unaccounted.iter().join(", ")) }
                }
                @if record.kind != Kind::VolumeAttachment {
                    h3 { "Timeline " span.sk-muted { (context.period()) } }
                    (savings::tiles(&Totals::of(lifetimes, context.from, context.to)))
                    (timeline.render(context))
                    h3 { "Instances" } (self.instances(context, page))
                    h3 { "Pools" } (self.pools(context))
                }
                h3 { "Details" } (self.details())
                h3 { "History" } (self.notes(context))
            },
        )
    }

    fn buttons(&self, context: &Context) -> Markup {
        let button = |action, question| acts(context, self.record, action, question);
        html! {
            @match (self.record.kind, self.record.status.state) {
                (Kind::StatefulNode, State::Paused) => (button("Resume", "Resume {}? It gets a new instance.")),
                (Kind::StatefulNode, _) => {
                    (button("Pause", "Pause {}? Its instance is terminated. Only the disks and addresses that it keeps remain."))
                    (button("Recycle", "Recycle {}? It is down while it moves to a new instance."))
                }
                (Kind::SpotGroup, _) => {
                    label { "Target " input type="number" name="target" min="0" value=(text(&self.described["Attributes"]["Target"])); }
                    (button("Scale", "Set the target of {} to the number in the field? Members beyond it are terminated."))
                    (button("Roll", "Roll {}? Every member is replaced, batch by batch."))
                }
                (Kind::SpotRequest | Kind::VolumeAttachment, _) => {}
            }
        }
    }

    fn instances(&self, context: &Context, page: usize) -> Markup {
        let all = self.described["Instances"].as_array().into_iter().flatten();
        let all =
            all.sorted_by_key(|it| it["Phase"] == "serving" && it["ReclaimTime"].is_null()).collect_vec();
        if all.is_empty() {
            return html! { p.sk-muted { "It has none now." } };
        }
        let page = Page::new(page, all.len());
        let headings =
            ["Instance", "Type", "Zone", "Market", "State", "Phase", "Private IP", "Public IP", "Launched"];
        let rows = html! {
            @for it in &all[page.range()] {
                tr {
                    td { code { (text(&it["InstanceId"])) } }
                    @for field in ["InstanceType", "AvailabilityZone", "Lifecycle", "State"] { td { (text(&it[field])) } }
                    td { (text(&it["Phase"])) @if !it["ReclaimTime"].is_null() { b.sk-trouble { ", interrupted" } } }
                    @for field in ["PrivateIp", "PublicIp"] { td { (text(&it[field])) } }
                    td { @if let Ok(time) = text(&it["LaunchTime"]).parse() { (context.time(time, "%b %-d, %R")) } }
                }
            }
        };
        html! {
            (format::table("Instances", &headings, rows))
            (page.links(context, |page| View::Resource { id: self.record.id.clone(), page }))
        }
    }

    /// Those that it has used first, and then those that it may use.
    fn pools(&self, context: &Context) -> Markup {
        let used = self.lifetimes.iter().filter(|it| !it.is_spares).into_group_map_by(|it| &it.pool);
        let members = self.record.ledger.members.values().counts_by(|member| &member.place.pool);
        let allowed = self.record.revision.iter().flat_map(|it| it.pools(it.instance_types())).collect_vec();
        let pools =
            itertools::chain!(used.keys().copied(), members.keys().copied(), &allowed).unique().map(|pool| {
                let lifetimes = used.get(pool).into_iter().flatten().copied();
                let totals = Totals::of(lifetimes.clone(), context.from, context.to);
                (
                    pool,
                    members.get(pool).copied().unwrap_or(0),
                    totals,
                    lifetimes.max_by_key(|it| it.launched),
                )
            });
        let hours = |totals: &Totals| totals.spot_hours + totals.on_demand_hours;
        let pools = pools
            .sorted_by(|a, b| b.1.cmp(&a.1).then(hours(&b.2).total_cmp(&hours(&a.2))).then(a.0.cmp(b.0)));
        let pools = pools.collect_vec();
        let price = |price: Option<f64>| html! { td.sk-figure { (price.map_or("–".into(), |it| format!("${it:.4}"))) } };
        let headings = [
            "Type",
            "Zone",
            ">Instances now",
            ">Hours",
            ">Interruptions",
            ">Spot, an hour",
            ">On-Demand",
            ">Saved",
        ];
        let rows = html! {
            @for (pool, members, totals, latest) in pools.iter().take(POOLS_SHOWN) {
                tr {
                    td { (pool.instance_type) } td { (pool.zone) }
                    td.sk-figure { (count(*members)) }
                    td.sk-figure { (format!("{:.1}", hours(totals))) }
                    td.sk-figure { (totals.interruptions) }
                    (price(latest.and_then(|it| it.price))) (price(latest.and_then(|it| it.on_demand_price)))
                    td.sk-figure { (dollars(totals.saved)) }
                }
            }
        };
        html! {
            (format::table("Pools", &headings, rows))
            p.sk-muted {
                "Prices are those of the latest launch in each pool."
                @if pools.len() > POOLS_SHOWN { " These are the " (POOLS_SHOWN) " most used of " (pools.len()) "." }
            }
        }
    }

    fn details(&self) -> Markup {
        let desired = &self.described["Desired"];
        let entries = |block: &'_ Value, prefix: &str| {
            let fields = block.as_object().into_iter().flatten();
            fields.map(|(name, value)| (format!("{prefix}{name}"), text(value).to_owned())).collect_vec()
        };
        let description = [("Description".to_owned(), text(&desired["Description"]).to_owned())];
        let facts = description.into_iter().chain(entries(&self.described["Attributes"], ""));
        let all = facts.filter(|(_, value)| !value.is_empty()).chain(entries(&desired["Tags"], "Tag "));
        html! { dl.sk-details { @for (name, value) in all { div { dt { (name) } dd { (value) } } } } }
    }

    fn notes(&self, context: &Context) -> Markup {
        let rows = html! {
            @for note in self.history.iter().take(NOTES_SHOWN) {
                tr { td { (context.time(note.time, "%b %-d, %T")) } td { (note.event) } td.sk-text.sk-wide { (note.reason) } }
            }
        };
        html! {
            (format::table("History", &["Time", "Event", "Reason"], rows))
            @if self.history.len() > NOTES_SHOWN {
                p.sk-muted { code { "spotkeeper history " (self.record.id.as_str()) } " shows the rest." }
            }
        }
    }
}
