//! Reading, comparing, exporting and charting made-up results. The program's own tests use real ones.

mod accuracy;
mod compare;
mod export;
mod losses;
mod page;
mod pairing;
mod read;
mod reruns;
mod rivals;
mod scenarios;

use std::fs;
use std::path::Path;

use icbench_report::compare::{Comparison, Rules};
use icbench_report::{Detail, Results};
use serde_json::{Value, json};
use tempfile::TempDir;

const RULES: Rules =
    Rules { threshold_percent: 5.0, accuracy_threshold_points: 1.0, allow_missing: false, fail_on_inconclusive: false };
const LENIENT: Rules = Rules { allow_missing: true, ..RULES };
const STEADY: [f64; 3] = [9.95, 10.0, 10.05];

/// A folder of results, removed when dropped.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Holds `0.json`, `1.json` and so on.
    fn of(results: impl IntoIterator<Item = Value>) -> Self {
        let folder = Self::new();
        results.into_iter().enumerate().for_each(|(index, result)| folder.add(&format!("{index}.json"), &result));
        folder
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn add(&self, name: &str, document: &Value) {
        self.write(name, document.to_string());
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn read(&self, detail: Detail) -> Results {
        Results::read(self.path(), detail).unwrap()
    }

    /// The points' names and milliseconds.
    fn points(&self) -> Vec<(String, f64)> {
        let entries = parse(&icbench_report::export::github_action(&self.read(Detail::Neither)));
        let point = |entry: &Value| (entry["name"].as_str().unwrap().into(), entry["value"].as_f64().unwrap());
        entries.as_array().unwrap().iter().map(point).collect()
    }

    fn warnings(&self) -> String {
        self.read(Detail::Neither).warnings().join("\n")
    }
}

fn compare_by(rules: Rules, base: &Folder, new: &Folder) -> Comparison {
    Comparison::new(&base.read(Detail::Predictions), &new.read(Detail::Predictions), rules).unwrap()
}

fn compare(base: &Folder, new: &Folder) -> Comparison {
    compare_by(RULES, base, new)
}

fn first_point(comparison: &Comparison) -> Value {
    parse(&comparison.to_json())["points"][0].clone()
}

/// Each point's verdict and name, the worst first.
fn verdicts(comparison: &Comparison) -> Vec<String> {
    let line = |point: &Value| format!("{}: {}", point["verdict"].as_str().unwrap(), point["key"].as_str().unwrap());
    parse(&comparison.to_json())["points"].as_array().unwrap().iter().map(line).collect()
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in:\n{text}"));
}

/// A good run of `model` on the CPU, whose key is `<model> cpu`.
fn result(model: &str, ms: f64) -> Value {
    json!({
        "schema_version": 1, "started_at": "2026-03-01T10:00:00Z", "status": "complete", "error": null,
        "key": format!("{model} cpu"),
        "tool": {"version": "0.1.0", "commit": "aaa"},
        "tags": {},
        "host": {"cpu": "Example", "cores": 4, "os": "Linux"},
        "device": {"backend": "cpu", "name": "Example", "type": "cpu"},
        "model": {"name": model, "sha256": "0".repeat(64), "macs": 1_000_000},
        "config": {"batch_size": 1, "threads": 1},
        "dataset": {"fingerprint": "photographs"},
        "timing": {
            "setup_ms": 20.0, "images_per_second": 1e3 / ms, "load": {"median_ms": 2.0},
            "predict": {"median_ms": ms, "median_ci95_ms": [ms - 0.5, ms + 0.5], "samples_ms": [ms * 1.1, ms, ms * 0.9]},
        },
        "verification": {"status": "passed"},
        "accuracy": null,
        "warnings": [],
        "predictions": [{"image": "a.jpg", "top5": [{"class": 1}]}, {"image": "b.jpg", "top5": [{"class": 2}]}],
    })
}

fn runs(model: &str, times: &[f64], scale: f64) -> Vec<Value> {
    times.iter().map(|ms| result(model, ms * scale)).collect()
}

/// A start time, so many seconds after that of [`result`].
fn after(seconds: usize) -> String {
    format!("2026-03-01T{}:{:02}:{:02}Z", 10 + seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn accuracy(top1: f64) -> Value {
    json!({"images": 200, "top1": top1, "top5": 0.875, "top1_ci95": [top1 - 0.05, top1 + 0.05]})
}

trait With {
    /// Sets the field at a path such as `host.cpu`.
    fn with(self, path: &str, value: impl Into<Value>) -> Self;
}

impl With for Value {
    fn with(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('.').fold(&mut self, |object, field| &mut object[field]) = value.into();
        self
    }
}

/// All that is recorded of a process that gave no result.
fn failure() -> Value {
    json!({"schema_version": 1, "status": "failed", "error": "the device was lost"})
}

/// A timer file as CK's program writes it.
fn ck_timers(predict_s: f64) -> Value {
    let state = json!({"setup_time_s": 0.5, "images_load_time_avg_s": 0.002, "prediction_time_avg_s": predict_s});
    json!({"execution_time": 0.5, "run_time_state": state})
}
