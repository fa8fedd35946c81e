//! Results in the formats of spreadsheets and dashboards.

use std::collections::BTreeSet;
use std::io;

use chrono::SecondsFormat;
use icbench_record::{CLOSED_LOOP, Shortfall};
use serde_json::{Map, Value, json};

use crate::Results;
use crate::facts::{CONTENT_HASH, TAG};
use crate::point::Point;
use crate::run::Run;
use crate::scenario::{Measure, Percentiles};
use icbench_io::text::{count, figure, one_line};

/// A column's heading, and how a run fills it.
type Column = (&'static str, fn(&Run) -> Option<Value>);

const COLUMNS: &[Column] = &[
    ("key", |run| text(&run.key)),
    ("started_at", |run| text(&run.started_at?.to_rfc3339_opts(SecondsFormat::Secs, true))),
    ("model", |run| fact(run, "model.name")),
    ("multiplier", |run| numeric_fact(run, "config.multiplier")),
    ("resolution", |run| numeric_fact(run, "config.resolution")),
    ("weights", |run| fact(run, "model.weights")),
    ("backend", |run| fact(run, "device.backend")),
    ("device", |run| fact(run, "device.name")),
    ("layout", |run| fact(run, "config.layout")),
    ("precision", |run| fact(run, "config.precision")),
    ("batch_size", |run| number(run.batch_size)),
    ("threads", |run| numeric_fact(run, "config.threads")),
    ("streams", |run| numeric_fact(run, "config.streams")),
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
    ("cores", |run| numeric_fact(run, "host.cores")),
    ("model_sha256", |run| fact(run, "model.sha256")),
    ("dataset_fingerprint", |run| fact(run, "dataset.fingerprint")),
    ("version", |run| fact(run, "tool.version")),
    ("commit", |run| fact(run, "tool.commit")),
    ("file", |run| text(&run.path.to_string_lossy())),
    ("wall_images_per_second", |run| number(run.wall_images_per_second)),
    ("dataset_content_sha256", |run| fact(run, CONTENT_HASH)),
    ("scenario", |run| fact(run, "config.scenario").or(text(CLOSED_LOOP))),
    ("valid", |run| number(Some(run.scenario.as_ref()?.shortfall.is_none()))),
    ("invalid_because", |run| text(run.shortfall()?.1)),
    ("rate", |run| numeric_fact(run, "config.rate")),
    ("latency_bound_ms", |run| numeric_fact(run, "config.latency_bound")),
    ("highest_rate", |run| number(run.scenario.as_ref()?.highest_rate)),
    ("queries", |run| number(Some(run.scenario.as_ref()?.queries))),
    ("latency_ms", |run| number(Some(latency(run)?.median_ms))),
    ("latency_p90_ms", |run| number(Some(latency(run)?.p90_ms))),
    ("latency_p99_ms", |run| number(Some(latency(run)?.p99_ms))),
    ("queue_ms", |run| number(Some(queue(run)?.median_ms))),
    ("queue_p99_ms", |run| number(Some(queue(run)?.p99_ms))),
    ("joules_per_image", |run| number(Some(run.energy.as_ref()?.joules_per_image))),
    ("mean_watts", |run| number(Some(run.energy.as_ref()?.mean_watts))),
    ("idle_watts", |run| number(run.energy.as_ref()?.idle_watts)),
    ("energy_source", |run| text(&run.energy.as_ref()?.source)),
    ("energy_covers", |run| text(&run.energy.as_ref()?.covers)),
    ("no_energy", |run| text(run.no_energy.as_ref()?)),
    ("highest_celsius", |run| number(run.highest_celsius)),
    ("lowest_clock_mhz", |run| number(run.lowest_clock_mhz)),
    ("batch_delay_ms", |run| numeric_fact(run, "config.batch_delay")),
    ("with_load", |run| number(Some(run.facts.get("config.with_load")? == "true"))),
    ("cpus", |run| fact(run, "config.cpus")),
    ("provider", |run| fact(run, "config.provider")),
];

fn latency(run: &Run) -> Option<Percentiles> {
    run.scenario.as_ref()?.latency.filter(|_| !is_overloaded(run))
}

fn queue(run: &Run) -> Option<Percentiles> {
    run.scenario.as_ref()?.queue.filter(|_| !is_overloaded(run))
}

/// Its latencies then say only how long it ran, and must not be charted as the server's.
fn is_overloaded(run: &Run) -> bool {
    matches!(run.shortfall(), Some((Shortfall::Overloaded, _)))
}

/// The headings, and a row for each run. Each tag has a column.
fn table(results: &Results) -> (Vec<&str>, Vec<Vec<Value>>) {
    let runs = || results.points.iter().flat_map(|point| &point.history);
    let tags: BTreeSet<_> =
        runs().flat_map(|run| run.facts.iter()).map(|(name, _)| name).filter(|name| name.starts_with(TAG)).collect();
    let row = |run: &Run| {
        let cells = COLUMNS.iter().map(|(_, cell)| cell(run)).chain(tags.iter().map(|tag| fact(run, tag)));
        cells.map(Option::unwrap_or_default).collect()
    };
    let headings = COLUMNS.iter().map(|(heading, _)| *heading).chain(tags.iter().copied());
    (headings.collect(), runs().map(row).collect())
}

/// The table for a spreadsheet.
pub fn csv(results: &Results) -> io::Result<String> {
    let (headings, rows) = table(results);
    // Quoting all text keeps a `;` from starting a cell where that is the separator.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    writer.write_record(headings.into_iter().map(one_line))?;
    for row in rows {
        writer.write_record(row.iter().map(csv_cell))?;
    }
    String::from_utf8(writer.into_inner().map_err(|cause| cause.into_error())?).map_err(io::Error::other)
}

/// The table for a data frame: an object for each row.
pub fn json(results: &Results) -> String {
    let (headings, rows) = table(results);
    let object = |row: Vec<Value>| headings.iter().copied().zip(row).collect::<Value>();
    format!("{:#}\n", rows.into_iter().map(object).collect::<Value>())
}

/// A cell that no spreadsheet takes for a formula.
fn csv_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => {
            let text = one_line(text);
            if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
        }
        // JSON would write a whole number with `.0`, and a small one with an exponent.
        Value::Number(real) if real.is_f64() => real.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

fn text(value: &str) -> Option<Value> {
    Some(value.into())
}

fn fact(run: &Run, name: &str) -> Option<Value> {
    text(run.facts.get(name)?)
}

/// A number, unless it is one such as the resolution `224x160`.
fn numeric_fact(run: &Run, name: &str) -> Option<Value> {
    run.facts.get(name)?.parse().map(Value::Number).ok().or_else(|| fact(run, name))
}

fn number(value: Option<impl Into<Value>>) -> Option<Value> {
    value.map(Into::into)
}

/// The Bencher Metric Format, whose latency is in nanoseconds. It has only the valid points.
pub fn bencher(results: &Results) -> String {
    let benchmark = |point: &Point| {
        let measure = point.newest().measure();
        let latency_ms = match measure {
            Measure::OfflineImage => point.predict_ms(),
            Measure::RequestInterval => point.median(|run| Some(latency(run)?.p99_ms)).unwrap_or(point.predict_ms()),
            _ => point.time_ms(),
        };
        let mut measures = json!({"latency": {"value": latency_ms * 1e6}});
        if let Some([low, high]) = point.range_ms().filter(|_| measure == Measure::Predict || measure.is_latency()) {
            measures["latency"]["lower_value"] = json!(low * 1e6);
            measures["latency"]["upper_value"] = json!(high * 1e6);
        }
        let energy = point.energy();
        let others = [
            ("throughput", point.median(|run| run.images_per_second)),
            ("wall-throughput", point.median(|run| run.wall_images_per_second)),
            ("top-1", point.median(|run| Some(run.accuracy?.top1 * 100.0))),
            ("top-5", point.median(|run| Some(run.accuracy?.top5? * 100.0))),
            ("predict", (measure != Measure::Predict).then(|| point.predict_ms() * 1e6)),
            ("highest-rate", point.highest_rate()),
            ("joules-per-image", energy.as_ref().map(|energy| energy.joules_per_image)),
            ("watts", energy.as_ref().map(|energy| energy.mean_watts)),
        ];
        for (measure, value) in others.into_iter().filter(|(_, value)| value.is_some_and(f64::is_finite)) {
            measures[measure] = json!({"value": value});
        }
        (point.name.clone(), measures)
    };
    format!("{:#}\n", Value::Object(results.valid_points().map(benchmark).collect::<Map<_, _>>()))
}

/// The input of github-action-benchmark's `customSmallerIsBetter`. It has only the valid points.
pub fn github_action(results: &Results) -> String {
    let entry = |point: &Point| {
        let measure = point.newest().measure();
        let is_closed = measure == Measure::Predict;
        let extra = [
            (!is_closed).then(|| measure.describe().into()),
            point.highest_rate().map(|rate| format!("{} requests/s", figure(rate))),
            Some(count(point.runs().count(), "run")),
            point.median(|run| run.p90_ms).filter(|_| is_closed).map(|p90| format!("p90 {} ms", figure(p90))),
            point.median(|run| Some(run.accuracy?.top1)).map(|top1| format!("top-1 {:.2}%", top1 * 100.0)),
            point.newest().facts.machine(),
        ];
        let mut entry = json!({"name": point.name, "unit": "ms", "value": point.time_ms()});
        if let Some([low, high]) = point.range_ms() {
            entry["range"] = format!("± {}", figure((high - low) / 2.0)).into();
        }
        entry["extra"] = extra.into_iter().flatten().collect::<Vec<_>>().join("\n").into();
        entry
    };
    let energy = |point: &Point| {
        let energy = point.energy()?;
        let extra = format!("{} W\n{}: {}", figure(energy.mean_watts), energy.source, energy.covers);
        let name = format!("{} energy", point.name);
        Some(json!({"name": name, "unit": "J/image", "value": energy.joules_per_image, "extra": extra}))
    };
    let entries = results.valid_points().flat_map(|point| [Some(entry(point)), energy(point)]);
    format!("{:#}\n", entries.flatten().collect::<Value>())
}
