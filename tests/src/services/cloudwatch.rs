//! CloudWatch's GetMetricStatistics, over the samples that a scenario has put. The SDK speaks CBOR to it.

use std::collections::BTreeMap;

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use ciborium::Value as Cbor;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Refusal, parse, require};

/// CBOR's tag for a time in seconds.
const EPOCH_TIME: u64 = 1;
const MOST_POINTS: i64 = 1440;

/// A namespace, a name and dimensions. Only the exact set of dimensions finds a metric.
type Identity = (String, String, BTreeMap<String, String>);

#[derive(Default)]
pub struct CloudWatch {
    /// By the time that each is stamped with.
    samples: BTreeMap<Identity, BTreeMap<DateTime<Utc>, Sample>>,
}

struct Sample {
    value: f64,
    visible_at: DateTime<Utc>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct GetStatistics {
    namespace: String,
    metric_name: String,
    dimensions: Vec<Dimension>,
    statistics: Vec<String>,
    period: i64,
    start_time: f64,
    end_time: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Dimension {
    name: String,
    value: String,
}

impl CloudWatch {
    /// `metric` is a namespace, a name and one dimension with its value.
    pub fn put(&mut self, metric: [&str; 4], at: DateTime<Utc>, value: f64, visible_at: DateTime<Utc>) {
        let [namespace, name, dimension, of] = metric.map(String::from);
        let series = self.samples.entry((namespace, name, [(dimension, of)].into())).or_default();
        series.insert(at, Sample { value, visible_at });
    }

    pub(crate) fn handle(&self, action: &str, body: &str, now: DateTime<Utc>) -> Result<Value, Refusal> {
        if action != "GetMetricStatistics" {
            return Err(Refusal::unmodelled(action));
        }
        let input: GetStatistics = parse(body)?;
        require(input.period > 0 && input.period % 60 == 0, "The period must be a multiple of 60")?;
        require(input.start_time < input.end_time, "StartTime must be before EndTime")?;
        require(
            (input.end_time - input.start_time) as i64 / input.period <= MOST_POINTS,
            "Too many data points",
        )?;
        let time = |seconds: f64| DateTime::from_timestamp_secs(seconds as i64).unwrap_or_default();
        let start = time(input.start_time).duration_trunc(TimeDelta::minutes(1)).expect("a time in range");
        let dimensions = input.dimensions.into_iter().map(|it| (it.name, it.value)).collect();
        let series = self.samples.get(&(input.namespace, input.metric_name.clone(), dimensions));
        let samples = series.into_iter().flat_map(|series| series.range(start..time(input.end_time)));
        let periods = (samples.filter(|(_, sample)| sample.visible_at <= now))
            .map(|(at, sample)| ((*at - start).num_seconds() / input.period, sample.value))
            .into_group_map();
        // CloudWatch gives them in no order.
        let points =
            periods.into_iter().sorted_by_key(|(index, _)| (index % 2, -index)).map(|(index, values)| {
                let (sum, count) = (values.iter().sum::<f64>(), values.len() as f64);
                let all = json!({
                    "Sum": sum, "Average": sum / count, "SampleCount": count,
                    "Minimum": values.iter().copied().fold(f64::MAX, f64::min),
                    "Maximum": values.iter().copied().fold(f64::MIN, f64::max),
                });
                let mut point =
                    json!({"Timestamp": start.timestamp() + index * input.period, "Unit": "None"});
                input.statistics.iter().for_each(|name| point[name] = all[name].clone());
                point
            });
        Ok(json!({"Label": input.metric_name, "Datapoints": points.collect_vec()}))
    }
}

/// The log and the stand-in read JSON.
pub(crate) fn json_of(cbor: &[u8]) -> String {
    fn plain(value: &Cbor) -> Value {
        match value {
            Cbor::Tag(_, inner) => plain(inner),
            Cbor::Array(items) => items.iter().map(plain).collect(),
            Cbor::Map(entries) => {
                entries.iter().map(|(key, it)| (key.as_text().unwrap_or_default(), plain(it))).collect()
            }
            scalar => json!(scalar),
        }
    }
    plain(&ciborium::from_reader(cbor).expect("a request in CBOR")).to_string()
}

pub(crate) fn cbor_of(json: &str) -> Vec<u8> {
    fn tagged(name: &str, value: &Value) -> Cbor {
        match value {
            Value::Array(items) => Cbor::Array(items.iter().map(|item| tagged("", item)).collect()),
            Value::Object(fields) => {
                Cbor::Map(fields.iter().map(|(name, it)| (name.as_str().into(), tagged(name, it))).collect())
            }
            _ if name == "Timestamp" => Cbor::Tag(EPOCH_TIME, Box::new(tagged("", value))),
            scalar => Cbor::serialized(scalar).expect("a scalar"),
        }
    }
    let mut bytes = Vec::new();
    ciborium::into_writer(&tagged("", &serde_json::from_str(json).expect("JSON")), &mut bytes)
        .expect("memory");
    bytes
}
