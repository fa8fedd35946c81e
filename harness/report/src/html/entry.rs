//! What the page is told of one point. A `usize` that stands for text is an index into [`Strings`].

use std::collections::HashSet;

use serde::Serialize;

use super::Strings;
use super::errors::ErrorTables;
use super::load::{ScenarioEntry, SensorEntry};
use super::thumbnails::Thumbnails;
use crate::point::Point;
use crate::run::{Accuracy, Run};
use crate::stats::{Shape, rounded};

/// A kernel's name, its variant, its milliseconds, and its percentages of the two limits.
type LayerRow = (usize, usize, f32, Option<u32>, Option<u32>);

/// A warning's code, its message, and how many of the point's runs have that code.
type WarningRow = (usize, usize, usize);

/// One point. Times are in milliseconds.
#[derive(Serialize)]
pub struct Entry<'a> {
    name: &'a str,
    key_length: usize,
    /// What the page calls the model.
    model: Option<usize>,
    /// Names and values.
    facts: Vec<[usize; 2]>,
    runs: usize,
    batch: Option<u32>,
    macs: Option<u64>,
    setup: Option<f32>,
    /// Of the runs that decoded their images, if any did.
    load: Option<f32>,
    load_cached: bool,
    predict: f32,
    p90: Option<f32>,
    /// Images a second: over the predict time, and over the wall time.
    rate: Option<f32>,
    wall_rate: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scenario: Option<ScenarioEntry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sensors: Option<SensorEntry>,
    accuracy: Option<Accuracy>,
    verified: bool,
    no_accuracy: Option<usize>,
    errors: Option<ErrorTables>,
    /// Each convention's name, value and source.
    input: Vec<[usize; 3]>,
    warnings: Vec<WarningRow>,
    shape: Option<&'a Shape>,
    layers: Vec<LayerRow>,
    /// Each dated run's Unix time, predict time and build.
    history: Vec<(i64, f32, usize)>,
}

impl<'a> Entry<'a> {
    pub fn new(point: &'a Point, model: Option<&str>, strings: &mut Strings, thumbnails: &Thumbnails) -> Self {
        let newest = point.newest();
        let median = |figure: fn(&Run) -> Option<f64>| point.median(figure).map(rounded);
        let percent = |share: Option<f32>| share.map(|share| (share * 100.0).round() as u32);
        let profiled = point.runs().rfind(|run| !run.layers.is_empty());
        let layers = profiled.iter().flat_map(|run| &run.layers).map(|layer| {
            let name = strings.index(&layer.name);
            let kernel = strings.index(&layer.kernel);
            (name, kernel, rounded(layer.median_ms.into()), percent(layer.fma_share), percent(layer.memory_share))
        });
        let layers = layers.collect();
        let dated = |run: &'a Run| {
            let build = run.facts.get("tool.commit").or(run.facts.get("tool.version")).unwrap_or_default();
            Some((run.started_at?.timestamp(), rounded(run.predict_ms), strings.index(build)))
        };
        Self {
            history: point.history.iter().filter_map(dated).collect(),
            name: &point.name,
            key_length: newest.key.encode_utf16().count(),
            facts: newest.facts.iter().map(|(name, value)| [name, value].map(|text| strings.index(text))).collect(),
            model: model.map(|model| strings.index(model)),
            runs: point.runs().count(),
            batch: newest.batch_size,
            macs: newest.macs,
            setup: median(|run| run.setup_ms),
            load: median(|run| run.load_ms.filter(|_| !run.is_load_cached)).or_else(|| median(|run| run.load_ms)),
            load_cached: point.runs().all(|run| run.is_load_cached),
            predict: rounded(point.predict_ms()),
            p90: median(|run| run.p90_ms),
            rate: median(|run| run.images_per_second),
            wall_rate: median(|run| run.wall_images_per_second),
            scenario: ScenarioEntry::of(point),
            sensors: SensorEntry::of(point, strings),
            accuracy: newest.accuracy,
            verified: point.runs().all(|run| run.is_verified),
            no_accuracy: newest.no_accuracy.as_deref().map(|cause| strings.index(cause)),
            errors: ErrorTables::of(newest, strings, thumbnails),
            input: input(newest, strings),
            warnings: warnings(point, strings),
            shape: newest.shape.as_ref(),
            layers,
        }
    }
}

fn input(run: &Run, strings: &mut Strings) -> Vec<[usize; 3]> {
    let rows = run.notes.input.iter().map(|(name, part)| [name, part.value.as_str(), part.source.name()]);
    rows.map(|row| row.map(|text| strings.index(text))).collect()
}

/// Each code's messages are those of the newest run that has it.
fn warnings(point: &Point, strings: &mut Strings) -> Vec<WarningRow> {
    let mut rows = Vec::new();
    let mut told = HashSet::new();
    for run in point.runs().rev() {
        for warning in run.notes.warnings.iter().filter(|warning| !told.contains(&warning.code)) {
            let runs = point.runs().filter(|run| run.warnings.contains(&warning.code)).count();
            rows.push((strings.index(&warning.code), strings.index(&warning.message), runs));
        }
        told.extend(&run.warnings);
    }
    rows
}
