//! What the page is told of a point's scenario and sensors. Times are in milliseconds.

use icbench_record::{Condition, Energy, Heat, RateTrial, Series, Shortfall};
use serde::Serialize;

use super::Strings;
use crate::point::Point;
use crate::scenario::{Percentiles, Scenario};
use crate::stats::rounded;

/// A chart of a sensor has at most about this many readings.
const READINGS: usize = 64;

#[derive(Serialize)]
pub struct ScenarioEntry<'a> {
    /// What `time` is.
    measure: &'static str,
    time: Option<f32>,
    is_latency: bool,
    /// Why it is not valid.
    invalid: Option<&'a str>,
    overloaded: bool,
    /// The newest run's.
    conditions: &'a [Condition],
    rate: Option<f64>,
    highest_rate: Option<f32>,
    /// The median, p90 and p99.
    latency: Option<[f32; 3]>,
    queue: Option<[f32; 3]>,
    /// The newest run's.
    trials: &'a [RateTrial],
}

impl<'a> ScenarioEntry<'a> {
    pub fn of(point: &'a Point) -> Option<Self> {
        let newest = point.runs().next_back()?.scenario.as_ref()?;
        let median =
            |figure: &dyn Fn(&Scenario) -> Option<f64>| point.median(|run| figure(run.scenario.as_ref()?)).map(rounded);
        let percentiles = |times: fn(&Scenario) -> Option<Percentiles>| {
            Some([
                median(&|own| Some(times(own)?.median_ms))?,
                median(&|own| Some(times(own)?.p90_ms))?,
                median(&|own| Some(times(own)?.p99_ms))?,
            ])
        };
        let shortfall = point.shortfall();
        Some(Self {
            measure: newest.measure.describe(),
            time: median(&|own| Some(own.time_ms)),
            is_latency: newest.measure.is_latency(),
            invalid: shortfall.map(|(_, detail)| detail),
            overloaded: matches!(shortfall, Some((Shortfall::Overloaded, _))),
            conditions: &newest.conditions,
            rate: newest.rate,
            highest_rate: point.highest_rate().map(rounded),
            latency: percentiles(|own| own.latency),
            queue: percentiles(|own| own.queue),
            trials: &newest.trials,
        })
    }
}

/// A `usize` is an index into [`Strings`].
#[derive(Serialize)]
pub struct SensorEntry {
    /// The meter of the device, if it gave a figure.
    #[serde(skip_serializing_if = "Option::is_none")]
    energy: Option<EnergyEntry>,
    /// The rest is the newest run's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_energy: Vec<EnergyEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<SeriesEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    clock: Option<SeriesEntry>,
    /// Why there is no energy, no temperature and no clock.
    lacks: [Option<usize>; 3],
}

#[derive(Serialize)]
struct EnergyEntry {
    meter: usize,
    joules_per_image: f32,
    watts: f32,
    idle_watts: Option<f32>,
}

#[derive(Serialize)]
struct SeriesEntry {
    sensor: usize,
    /// Seconds and values.
    readings: Vec<[f32; 2]>,
}

impl SensorEntry {
    /// `None` for results from before sensors were read.
    pub fn of(point: &Point, strings: &mut Strings) -> Option<Self> {
        let newest = point.newest();
        let Heat { temperature_celsius, no_temperature, clock_mhz, no_clock } = &newest.notes.heat;
        let energy = point.energy();
        let no_energy = newest.no_energy.as_ref().filter(|_| energy.is_none());
        (energy.is_some() || no_energy.is_some()).then(|| Self {
            energy: energy.map(|energy| EnergyEntry::of(&energy, strings)),
            other_energy: newest.notes.other_energy.iter().map(|energy| EnergyEntry::of(energy, strings)).collect(),
            temperature: temperature_celsius.as_ref().and_then(|series| SeriesEntry::of(series, strings)),
            clock: clock_mhz.as_ref().and_then(|series| SeriesEntry::of(series, strings)),
            lacks: [no_energy, no_temperature.as_ref(), no_clock.as_ref()].map(|cause| Some(strings.index(cause?))),
        })
    }
}

impl EnergyEntry {
    fn of(energy: &Energy, strings: &mut Strings) -> Self {
        Self {
            meter: strings.index(&format!("{}: {}", energy.source, energy.covers)),
            joules_per_image: rounded(energy.joules_per_image),
            watts: rounded(energy.mean_watts),
            idle_watts: energy.idle_watts.map(rounded),
        }
    }
}

impl SeriesEntry {
    fn of(series: &Series, strings: &mut Strings) -> Option<Self> {
        let all: Vec<_> =
            series.seconds.iter().zip(&series.values).map(|(&at, &value)| [at, value].map(rounded)).collect();
        let last = *all.last()?;
        let mut readings: Vec<_> = all.iter().copied().step_by(all.len().div_ceil(READINGS)).chain([last]).collect();
        readings.dedup();
        Some(Self { sensor: strings.index(&format!("{}: {}", series.source, series.covers)), readings })
    }
}
