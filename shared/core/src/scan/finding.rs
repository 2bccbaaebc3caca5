//! The verdict on one instance or group.

use itertools::Itertools;
use serde::Serialize;

use super::member::Member;
use super::obstacle::Obstacle;
use super::template::{Files, Template};
use crate::spec::Lifecycle;

const HOURS_A_MONTH: f64 = 730.0;

/// Its costs are dollars a month at list prices, and `None` where a price is unknown.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Finding {
    /// An instance's id, or a group's name.
    pub id: String,
    pub kind: Subject,
    pub name: String,
    pub instance_types: Vec<String>,
    pub on_demand_count: usize,
    pub spot_count: usize,
    pub monthly_cost: Option<f64>,
    pub monthly_spot_cost: Option<f64>,
    /// Less than the difference where a reservation pays, or an obstacle blocks.
    pub monthly_saving: Option<f64>,
    pub obstacles: Vec<Obstacle>,
    #[serde(skip)]
    template: Option<Template>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    Instance,
    AutoScalingGroup,
}

fn monthly(hourly: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    // Adding zero turns the empty sum's negative zero into a positive one.
    hourly.sum::<Option<f64>>().map(|sum| (sum * HOURS_A_MONTH * 100.0).round() / 100.0 + 0.0)
}

impl Finding {
    /// `staying` are those of the members that the template keeps On-Demand.
    pub(super) fn new(
        (kind, id, name): (Subject, &str, &str),
        members: &[&Member],
        staying: usize,
        mut obstacles: Vec<Obstacle>,
        template: Template,
    ) -> Self {
        if obstacles.iter().all(|obstacle| !obstacle.blocks) {
            obstacles.extend(template.obstacles());
        }
        let obstacles =
            obstacles.into_iter().sorted_by_key(|it| (!it.blocks, it.clone())).dedup().collect_vec();
        let is_blocked = obstacles.iter().any(|obstacle| obstacle.blocks);
        let spot_count = members.iter().filter(|it| it.instance().lifecycle == Lifecycle::Spot).count();
        let savings = members.iter().skip(staying).map(|member| member.saving());
        Self {
            id: id.into(),
            kind,
            name: name.into(),
            instance_types: members
                .iter()
                .map(|it| it.instance().pool.instance_type.clone())
                .sorted()
                .dedup()
                .collect(),
            on_demand_count: members.len() - spot_count,
            spot_count,
            monthly_cost: monthly(members.iter().map(|member| member.cost)),
            monthly_spot_cost: monthly(members.iter().map(|member| member.spot_price)),
            monthly_saving: if is_blocked { Some(0.0) } else { monthly(savings) },
            obstacles,
            template: (!is_blocked).then_some(template),
        }
    }

    pub fn is_blocked(&self) -> bool {
        self.template.is_none()
    }

    pub fn files(&self, install: &str, region: &str) -> Option<Files> {
        Some(self.template.as_ref()?.files(&self.id, &self.name, &self.obstacles, install, region))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Totals {
    pub instances: usize,
    pub monthly_cost: f64,
    pub monthly_saving: f64,
    /// The findings that the totals leave out, wholly or in part, for lack of a price.
    pub unpriced: usize,
    pub blocked: usize,
}

impl Totals {
    pub fn of(findings: &[Finding]) -> Self {
        let sum = |figure: fn(&Finding) -> Option<f64>| {
            (findings.iter().filter_map(figure).sum::<f64>() * 100.0).round() / 100.0 + 0.0
        };
        Self {
            instances: findings.iter().map(|it| it.on_demand_count + it.spot_count).sum(),
            monthly_cost: sum(|it| it.monthly_cost),
            monthly_saving: sum(|it| it.monthly_saving),
            unpriced: findings.iter().filter(|it| it.monthly_cost.zip(it.monthly_saving).is_none()).count(),
            blocked: findings.iter().filter(|it| it.is_blocked()).count(),
        }
    }
}
