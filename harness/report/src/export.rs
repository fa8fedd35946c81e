//! Results in the formats of spreadsheets and dashboards.

use std::collections::BTreeSet;
use std::io;

use chrono::SecondsFormat;
use serde_json::{Map, Value, json};

use crate::Results;
use crate::facts::{CONTENT_HASH, TAG};
use crate::point::Point;
use crate::run::Run;
use icbench_io::text::{count, figure, one_line};

/// A CSV column's heading, and how a run fills it.
type Column = (&'static str, fn(&Run) -> Option<String>);

const COLUMNS: &[Column] = &[
    ("key", |run| text(&run.key)),
    ("started_at", |run| Some(run.started_at?.to_rfc3339_opts(SecondsFormat::Secs, true))),
    ("model", |run| fact(run, "model.name")),
    ("multiplier", |run| fact(run, "config.multiplier")),
    ("resolution", |run| fact(run, "config.resolution")),
    ("weights", |run| fact(run, "model.weights")),
    ("backend", |run| fact(run, "device.backend")),
    ("device", |run| fact(run, "device.name")),
    ("layout", |run| fact(run, "config.layout")),
    ("precision", |run| fact(run, "config.precision")),
    ("batch_size", |run| number(run.batch_size)),
    ("threads", |run| fact(run, "config.threads")),
    ("streams", |run| fact(run, "config.streams")),
    ("predict_ms", |run| number(Some(run.predict_ms))),
    ("predict_p90_ms", |run| number(run.p90_ms)),
    ("predict_p99_ms", |run| number(run.p99_ms)),
    ("batches", |run| number(run.batches)),
    ("images_per_second", |run| number(run.images_per_second)),
    ("load_ms", |run| number(run.load_ms)),
    ("load_cached", |run| number(run.load_ms.map(|_| run.is_load_cached))),
    ("setup_ms", |run| number(run.setup_ms)),
    ("tuning_ms", |run| number(run.tuning_ms)),
    ("first_predict_ms", |run| number(run.first_predict_ms)),
    ("top1", |run| number(Some(run.accuracy?.top1))),
    ("top5", |run| number(run.accuracy?.top5)),
    ("accuracy_images", |run| number(run.accuracy?.images)),
    ("macs", |run| number(run.macs)),
    ("peak_memory_bytes", |run| number(run.peak_memory_bytes)),
    ("verification", |run| text(if run.is_verified { "passed" } else { "unverified" })),
    ("warnings", |run| text(&run.warnings.join(" "))),
    ("cpu", |run| fact(run, "host.cpu")),
    ("cores", |run| fact(run, "host.cores")),
    ("model_sha256", |run| fact(run, "model.sha256")),
    ("dataset_fingerprint", |run| fact(run, "dataset.fingerprint")),
    ("version", |run| fact(run, "tool.version")),
    ("commit", |run| fact(run, "tool.commit")),
    ("file", |run| text(&run.path.to_string_lossy())),
    ("wall_images_per_second", |run| number(run.wall_images_per_second)),
    ("dataset_content_sha256", |run| fact(run, CONTENT_HASH)),
];

/// One row for each run, with a column for each tag.
pub fn csv(results: &Results) -> io::Result<String> {
    let runs = || results.points.iter().flat_map(|point| &point.history);
    let tags: BTreeSet<_> =
        runs().flat_map(|run| run.facts.iter()).map(|(name, _)| name).filter(|name| name.starts_with(TAG)).collect();
    // Quoting all text keeps a `;` from starting a cell where that is the separator.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    writer.write_record(COLUMNS.iter().map(|(heading, _)| heading).chain(&tags).map(|heading| one_line(heading)))?;
    for run in runs() {
        let cells = COLUMNS.iter().map(|(_, cell)| cell(run)).chain(tags.iter().map(|tag| fact(run, tag)));
        writer.write_record(cells.map(Option::unwrap_or_default))?;
    }
    String::from_utf8(writer.into_inner().map_err(|cause| cause.into_error())?).map_err(io::Error::other)
}

/// A cell that no spreadsheet takes for a formula.
fn text(value: &str) -> Option<String> {
    let value = one_line(value);
    Some(if value.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{value}") } else { value })
}

fn fact(run: &Run, name: &str) -> Option<String> {
    text(run.facts.get(name)?)
}

fn number(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

/// The Bencher Metric Format, whose latency is in nanoseconds.
pub fn bencher(results: &Results) -> String {
    let benchmark = |point: &Point| {
        let mut measures = json!({"latency": {"value": point.predict_ms() * 1e6}});
        if let Some([low, high]) = point.range_ms() {
            measures["latency"]["lower_value"] = json!(low * 1e6);
            measures["latency"]["upper_value"] = json!(high * 1e6);
        }
        let others = [
            ("throughput", point.median(|run| run.images_per_second)),
            ("wall-throughput", point.median(|run| run.wall_images_per_second)),
            ("top-1", point.median(|run| Some(run.accuracy?.top1 * 100.0))),
            ("top-5", point.median(|run| Some(run.accuracy?.top5? * 100.0))),
        ];
        for (measure, value) in others.into_iter().filter(|(_, value)| value.is_some_and(f64::is_finite)) {
            measures[measure] = json!({"value": value});
        }
        (point.name.clone(), measures)
    };
    format!("{:#}\n", Value::Object(results.points.iter().map(benchmark).collect::<Map<_, _>>()))
}

/// The input of github-action-benchmark's `customSmallerIsBetter`.
pub fn github_action(results: &Results) -> String {
    let entry = |point: &Point| {
        let extra = [
            Some(count(point.runs().count(), "run")),
            point.median(|run| run.p90_ms).map(|p90| format!("p90 {} ms", figure(p90))),
            point.median(|run| Some(run.accuracy?.top1)).map(|top1| format!("top-1 {:.2}%", top1 * 100.0)),
            point.newest().facts.machine(),
        ];
        let mut entry = json!({"name": point.name, "unit": "ms", "value": point.predict_ms()});
        if let Some([low, high]) = point.range_ms() {
            entry["range"] = format!("± {}", figure((high - low) / 2.0)).into();
        }
        entry["extra"] = extra.into_iter().flatten().collect::<Vec<_>>().join("\n").into();
        entry
    };
    format!("{:#}\n", results.points.iter().map(entry).collect::<Value>())
}
