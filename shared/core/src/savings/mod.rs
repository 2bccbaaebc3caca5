//! What Spot has saved, estimated from the recorded lifetimes of instances.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::placement::Pool;

/// One instance, from launch to end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lifetime {
    pub resource: String,
    pub name: String,
    pub instance_id: String,
    pub pool: Pool,
    pub spot: bool,
    pub launched: DateTime<Utc>,
    pub serving: Option<DateTime<Utc>>,
    /// When the instance that this one replaces stopped serving.
    pub down_since: Option<DateTime<Utc>>,
    pub ended: Option<DateTime<Utc>>,
    pub interrupted: bool,
    /// The pool's Spot price, in dollars an hour. It is not used for an On-Demand instance.
    pub price: Option<f64>,
    pub on_demand_price: Option<f64>,
    /// It stands for a group's spares over this time, and not for an instance. Their instances have entries too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_spares: bool,
}

impl Lifetime {
    /// Whether it ran, or was awaited, at some time in the period.
    pub fn overlaps(&self, from: DateTime<Utc>, to: DateTime<Utc>) -> bool {
        self.down_since.unwrap_or(self.launched).min(self.launched) < to
            && self.ended.is_none_or(|end| end > from)
    }

    /// Adds what a later look has learned. Times and prices that are known already stand.
    pub fn merge(self, later: &Self) -> Self {
        Self {
            name: later.name.clone(),
            serving: self.serving.or(later.serving),
            down_since: self.down_since.or(later.down_since),
            ended: self.ended.or(later.ended),
            interrupted: self.interrupted || later.interrupted,
            price: self.price.or(later.price),
            on_demand_price: self.on_demand_price.or(later.on_demand_price),
            ..self
        }
    }
}

/// Money is in dollars, and leaves out the unpriced hours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Totals {
    pub spot_hours: f64,
    pub on_demand_hours: f64,
    /// The hours, of either kind, for which a price was missing.
    pub unpriced_hours: f64,
    pub cost: f64,
    /// The part of `cost` that a group's spares account for.
    pub spare_cost: f64,
    /// What the same hours would have cost On-Demand, where no spares would have been held.
    pub on_demand_cost: f64,
    pub saved: f64,
    pub interruptions: u32,
    /// From an instance's leaving service to its replacement's entering it, summed over instances.
    pub downtime_seconds: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ResourceSavings {
    pub id: String,
    pub name: String,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Report {
    pub from: DateTime<Utc>,
    pub to: DateTime<Utc>,
    pub resources: Vec<ResourceSavings>,
    pub total: Totals,
}

/// Sums what fell between `from` and `to`. An instance with no end runs until `to`, so `to` must not be ahead of now.
pub fn report(lifetimes: &[Lifetime], from: DateTime<Utc>, to: DateTime<Utc>) -> Report {
    let mut in_period: Vec<&Lifetime> = lifetimes.iter().filter(|it| it.overlaps(from, to)).collect();
    in_period.sort_by_key(|lifetime| lifetime.launched);

    let mut total = Totals::default();
    let mut resources = BTreeMap::<&str, (&str, Totals)>::new();
    for lifetime in in_period {
        let (name, totals) = resources.entry(&lifetime.resource).or_default();
        *name = &lifetime.name;
        totals.add(lifetime, from, to);
        total.add(lifetime, from, to);
    }
    let resources = resources
        .into_iter()
        .map(|(id, (name, totals))| ResourceSavings { id: id.to_owned(), name: name.to_owned(), totals })
        .collect();
    Report { from, to, resources, total }
}

impl Totals {
    /// As the total of a [`report`].
    pub fn of<'a>(
        lifetimes: impl IntoIterator<Item = &'a Lifetime>,
        from: DateTime<Utc>,
        to: DateTime<Utc>,
    ) -> Self {
        let mut totals = Self::default();
        lifetimes.into_iter().filter(|it| it.overlaps(from, to)).for_each(|it| totals.add(it, from, to));
        totals
    }

    fn add(&mut self, lifetime: &Lifetime, from: DateTime<Utc>, to: DateTime<Utc>) {
        let seconds = |start: DateTime<Utc>, end: Option<DateTime<Utc>>| {
            (end.map_or(to, |end| end.min(to)) - start.max(from)).num_seconds().max(0)
        };
        let hours = seconds(lifetime.launched, lifetime.ended) as f64 / 3600.0;
        if lifetime.is_spares {
            let (paid, listed) = lifetime.price.zip(lifetime.on_demand_price).unwrap_or_default();
            self.spare_cost += paid * hours;
            self.on_demand_cost -= listed * hours;
            self.saved = self.on_demand_cost - self.cost;
            return;
        }
        let (kind_hours, price) = match lifetime.spot {
            true => (&mut self.spot_hours, lifetime.price),
            false => (&mut self.on_demand_hours, lifetime.on_demand_price),
        };
        *kind_hours += hours;
        match price.zip(lifetime.on_demand_price) {
            Some((paid, listed)) => {
                self.cost += paid * hours;
                self.on_demand_cost += listed * hours;
                self.saved = self.on_demand_cost - self.cost;
            }
            None => self.unpriced_hours += hours,
        }
        self.interruptions += u32::from(lifetime.interrupted && lifetime.ended.is_some_and(|end| end <= to));
        // If a replacement never served, the next one counts the whole outage.
        if let Some(since) =
            lifetime.down_since.filter(|_| lifetime.serving.is_some() || lifetime.ended.is_none())
        {
            self.downtime_seconds += seconds(since, lifetime.serving);
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    fn hour(count: i64) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH + TimeDelta::hours(count)
    }

    fn spot(resource: &str, launched: i64, ended: Option<i64>) -> Lifetime {
        Lifetime {
            resource: resource.into(),
            name: resource.to_uppercase(),
            instance_id: format!("i-{launched}"),
            pool: Pool::new("m5.large", "a"),
            spot: true,
            launched: hour(launched),
            serving: Some(hour(launched)),
            down_since: None,
            ended: ended.map(hour),
            interrupted: ended.is_some(),
            price: Some(0.25),
            on_demand_price: Some(1.0),
            is_spares: false,
        }
    }

    #[test]
    fn only_what_falls_in_the_period_counts() {
        let fallback = Lifetime { spot: false, down_since: Some(hour(14)), ..spot("db", 15, None) };
        let lifetimes =
            [spot("old", 0, Some(9)), spot("db", 0, Some(14)), fallback, spot("web", 18, Some(30))];
        let report = report(&lifetimes, hour(10), hour(20));
        let database = Totals {
            spot_hours: 4.0,
            on_demand_hours: 5.0,
            unpriced_hours: 0.0,
            cost: 6.0,
            spare_cost: 0.0,
            on_demand_cost: 9.0,
            saved: 3.0,
            interruptions: 1,
            downtime_seconds: 3600,
        };
        assert_eq!(
            report.resources[0],
            ResourceSavings { id: "db".into(), name: "DB".into(), totals: database }
        );
        assert_eq!((report.resources.len(), report.total.saved, report.total.interruptions), (2, 4.5, 1));
    }

    #[test]
    fn a_spare_is_paid_for_and_saves_nothing() {
        let spare = Lifetime { is_spares: true, interrupted: false, ..spot("web", 2, Some(4)) };
        let total = report(&[spot("web", 0, None), spot("web", 2, None), spare], hour(0), hour(4)).total;
        assert_eq!((total.spot_hours, total.cost, total.spare_cost, total.saved), (6.0, 1.5, 0.5, 2.5));
    }

    #[test]
    fn hours_with_no_price_are_shown_and_not_guessed() {
        let total =
            report(&[Lifetime { on_demand_price: None, ..spot("db", 0, None) }], hour(0), hour(3)).total;
        assert_eq!(total, Totals { spot_hours: 3.0, unpriced_hours: 3.0, ..Totals::default() });
    }

    #[test]
    fn an_outage_counts_once_however_many_replacements_it_takes() {
        let stillborn = Lifetime { serving: None, down_since: Some(hour(0)), ..spot("db", 1, Some(2)) };
        let healthy = Lifetime { down_since: Some(hour(0)), ..spot("db", 3, None) };
        assert_eq!(report(&[stillborn, healthy], hour(0), hour(9)).total.downtime_seconds, 3 * 3600);
    }

    #[test]
    fn a_later_look_adds_the_end_and_keeps_the_price_at_launch() {
        let later = Lifetime { price: Some(0.5), on_demand_price: None, ..spot("db", 0, Some(5)) };
        assert_eq!(spot("db", 0, None).merge(&later), spot("db", 0, Some(5)));
    }
}
