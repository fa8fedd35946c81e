//! What is kept of a run under load, and which of its figures stands for it.

use icbench_record::{Condition, RateTrial, Record, Shortfall};
use serde::Serialize;

use crate::run::Run;

/// The time that a run is compared and charted by. Less is better, and times of two kinds are never set side by side.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    #[default]
    Predict,
    SingleStreamP90,
    MultiStreamP99,
    ServerP99,
    /// The inverse of the offline rate.
    OfflineImage,
    /// The inverse of the highest rate.
    RequestInterval,
    /// Of rivals, whose turns are too short for a higher percentile.
    MedianLatency,
}

impl Measure {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Predict => "predict time",
            Self::SingleStreamP90 => "p90 latency",
            Self::MultiStreamP99 | Self::ServerP99 => "p99 latency",
            Self::OfflineImage => "wall time for an image",
            Self::RequestInterval => "time between requests at the highest rate",
            Self::MedianLatency => "median latency",
        }
    }

    pub fn is_latency(self) -> bool {
        matches!(self, Self::SingleStreamP90 | Self::MultiStreamP99 | Self::ServerP99 | Self::MedianLatency)
    }
}

#[derive(Debug)]
pub struct Scenario {
    pub measure: Measure,
    pub time_ms: f64,
    /// Why it is not valid.
    pub shortfall: Option<(Shortfall, String)>,
    pub conditions: Vec<Condition>,
    pub queries: usize,
    pub rate: Option<f64>,
    pub highest_rate: Option<f64>,
    pub latency: Option<Percentiles>,
    pub queue: Option<Percentiles>,
    pub trials: Vec<RateTrial>,
}

#[derive(Debug, Clone, Copy)]
pub struct Percentiles {
    pub median_ms: f64,
    pub p90_ms: f64,
    pub p99_ms: f64,
}

impl Scenario {
    /// `None` for the closed loop.
    pub fn of(Record { scenario, config, timing, .. }: &Record) -> Result<Option<Self>, String> {
        let Some(result) = scenario else { return Ok(None) };
        let [latency, queue] = [&timing.latency, &timing.queue].map(|times| {
            times.as_ref().map(|own| Percentiles { median_ms: own.median_ms, p90_ms: own.p90_ms, p99_ms: own.p99_ms })
        });
        let p99_ms = latency.map(|latency| latency.p99_ms);
        let interval_ms = |rate: Option<f64>| rate.map(|rate| 1e3 / rate);
        let name = config.scenario.as_deref().unwrap_or_default();
        let (measure, time_ms) = match name {
            "single-stream" => (Measure::SingleStreamP90, latency.map(|latency| latency.p90_ms)),
            "multi-stream" => (Measure::MultiStreamP99, p99_ms),
            "offline" => (Measure::OfflineImage, interval_ms(timing.wall_images_per_second)),
            "server" if config.rate.is_some() => (Measure::ServerP99, p99_ms),
            "server" => (Measure::RequestInterval, interval_ms(result.rate)),
            _ => return Err(format!("this icbench does not know its scenario, `{name}`")),
        };
        Ok(Some(Self {
            measure,
            time_ms: time_ms.ok_or_else(|| format!("it has no {}", measure.describe()))?,
            shortfall: result.shortfall().map(|(shortfall, detail)| (shortfall, detail.to_owned())),
            conditions: result.conditions.clone(),
            queries: result.queries,
            rate: result.rate,
            highest_rate: result.highest_rate,
            latency,
            queue,
            trials: result.trials.clone(),
        }))
    }
}

/// Why `runs`, oldest first, are not valid together: the newest is not, or half of them or more.
///
/// A minority stays among the runs that the figures come from, since leaving out the worst would flatter.
pub fn shortfall<'a>(runs: &[&'a Run]) -> Option<(Shortfall, &'a str)> {
    let invalid: Vec<_> = runs.iter().filter_map(|run| run.shortfall()).collect();
    runs.last()?.shortfall().or(invalid.last().copied().filter(|_| 2 * invalid.len() >= runs.len()))
}
