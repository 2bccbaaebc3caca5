//! Recorded markets: one file a zone, all sampled together.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Deserialize;

use super::Place;

const GAP_SECONDS: std::ops::RangeInclusive<f64> = 1.0..=86_400.0;
const PRICES: std::ops::RangeInclusive<f64> = 1e-6..=1e6;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TraceError {
    #[error("there are no traces")]
    Empty,
    #[error("{file}: {fault}")]
    Malformed { file: String, fault: String },
    #[error("{file} does not line up with {other}: {fault}")]
    Misaligned { file: String, other: String, fault: String },
}

#[derive(Deserialize)]
#[serde(expecting = "an object with metadata and data")]
struct TraceFile {
    metadata: Metadata,
    data: Vec<Number>,
    prices: Option<Vec<Number>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with gap_seconds")]
struct Metadata {
    gap_seconds: Number,
    start_time: Option<serde_json::Value>,
}

/// It may be quoted, as the prices in EC2's own history are.
#[derive(Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Number(f64);

impl TryFrom<serde_json::Value> for Number {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        number.map(Self).ok_or_else(|| format!("{} is not a number", crate::clip(&value.to_string(), 40)))
    }
}

/// One zone's record. It has at least one sample, and a price for each.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    file: String,
    zone: String,
    gap: TimeDelta,
    start_time: Option<serde_json::Value>,
    counts: Vec<u32>,
    available: Vec<bool>,
    prices: Vec<f64>,
}

impl Trace {
    /// Reads the text of `<zone>_<type>.json`. `flat_price` stands in if the file has no prices.
    pub fn parse(file: &str, text: &str, flat_price: Option<f64>) -> Result<Self, TraceError> {
        let malformed = |fault: String| TraceError::Malformed { file: file.to_owned(), fault };
        let Some((zone, _)) = file.split_once('_').filter(|(zone, _)| !["", "on-demand"].contains(zone))
        else {
            return Err(malformed("the name must be <zone>_<type>.json".into()));
        };
        let TraceFile { metadata: Metadata { gap_seconds: Number(gap_seconds), start_time }, data, prices } =
            serde_json::from_str(text).map_err(|error| malformed(format!("not a trace in JSON: {error}")))?;
        let plain = |numbers: Vec<Number>| numbers.into_iter().map(|number| number.0).collect_vec();
        let (data, prices) = (plain(data), prices.map(plain));

        if !GAP_SECONDS.contains(&gap_seconds) {
            return Err(malformed(format!(
                "metadata.gap_seconds is {gap_seconds}, and must be from 1 to 86400"
            )));
        }
        if data.is_empty() {
            return Err(malformed("data has no samples".into()));
        }
        if let Some((index, count)) = data.iter().find_position(|count| **count < 0.0 || count.fract() != 0.0)
        {
            return Err(malformed(format!("data[{index}] is {count}, which is not a number of instances")));
        }
        let Some(prices) = prices.or_else(|| Some(vec![flat_price?; data.len()])) else {
            return Err(malformed("it has no prices; give --spot-ratio to price it".into()));
        };
        if prices.len() != data.len() {
            return Err(malformed(format!("it has {} prices for {} samples", prices.len(), data.len())));
        }
        if let Some((index, price)) = prices.iter().find_position(|price| !PRICES.contains(price)) {
            return Err(malformed(format!(
                "prices[{index}] is {price}, which is not a price in dollars an hour"
            )));
        }

        Ok(Self {
            file: file.to_owned(),
            zone: zone.to_owned(),
            gap: TimeDelta::milliseconds((gap_seconds * 1000.0).round() as i64),
            start_time,
            counts: data.iter().map(|count| *count as u32).collect(),
            available: data.iter().map(|count| *count > 0.0).collect(),
            prices,
        })
    }

    /// The same trace at one price throughout.
    pub fn priced_at(self, price: f64) -> Self {
        Self { prices: vec![price; self.prices.len()], ..self }
    }

    pub fn zone(&self) -> &str {
        &self.zone
    }

    /// Whether Spot could be had, at each sample.
    pub fn available(&self) -> &[bool] {
        &self.available
    }

    /// Dollars an hour, at each sample.
    pub fn prices(&self) -> &[f64] {
        &self.prices
    }

    fn misalignment(&self, other: &Self) -> Option<String> {
        if self.zone == other.zone {
            return Some(format!("both record {}; choose one instance type with --zones", self.zone));
        }
        if self.gap != other.gap {
            let (own, others) = (self.gap.as_seconds_f64(), other.gap.as_seconds_f64());
            return Some(format!("it is sampled every {own} s, not every {others} s"));
        }
        if let (Some(own), Some(others)) = (&self.start_time, &other.start_time)
            && own != others
        {
            return Some(format!("it starts at {own}, not at {others}"));
        }
        let (own, others) = (self.available.len(), other.available.len());
        (own != others).then(|| format!("it has {own} samples, not {others}"))
    }
}

/// The traces of one or more zones, known to line up.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    traces: Vec<Trace>,
    highest_count: u32,
}

impl Recording {
    pub fn new(traces: Vec<Trace>) -> Result<Self, TraceError> {
        if traces.is_empty() {
            return Err(TraceError::Empty);
        }
        for (index, trace) in traces.iter().enumerate() {
            for other in &traces[..index] {
                if let Some(fault) = trace.misalignment(other) {
                    return Err(TraceError::Misaligned {
                        file: trace.file.clone(),
                        other: other.file.clone(),
                        fault,
                    });
                }
            }
        }
        let highest_count = traces.iter().flat_map(|trace| &trace.counts).copied().max().unwrap_or(0);
        Ok(Self { traces, highest_count })
    }

    pub fn traces(&self) -> &[Trace] {
        &self.traces
    }

    /// The time from one sample to the next.
    pub fn gap(&self) -> TimeDelta {
        self.traces[0].gap
    }

    pub fn samples(&self) -> usize {
        self.traces[0].available.len()
    }

    pub fn hours(&self) -> f64 {
        self.sample_hours() * self.samples() as f64
    }

    /// The zone's name, or `on-demand`.
    pub fn name_of(&self, place: Place) -> &str {
        match place {
            Place::Spot(zone) => self.traces[zone].zone(),
            Place::OnDemand => "on-demand",
        }
    }

    pub(super) fn sample_hours(&self) -> f64 {
        self.gap().as_seconds_f64() / 3600.0
    }

    pub fn places(&self) -> impl Iterator<Item = Place> + Clone {
        (0..self.traces.len()).map(Place::Spot).chain([Place::OnDemand])
    }

    /// How many instances a zone can hold. The recorder asked for no more than the highest count, so that is no limit.
    pub fn room(&self, zone: usize, sample: usize) -> u32 {
        match self.traces[zone].counts[sample] {
            count if count > 0 && count == self.highest_count => u32::MAX,
            count => count,
        }
    }

    pub fn has_room(&self, place: Place, sample: usize) -> bool {
        match place {
            Place::Spot(zone) => self.traces[zone].available[sample],
            Place::OnDemand => true,
        }
    }
}
