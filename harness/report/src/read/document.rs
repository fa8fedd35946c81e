//! icbench's result file. Whatever a point can do without is optional, and unknown fields are passed over.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{DateTime, Utc};
use icbench_bench::internal::record::{Status, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Content, Detail};
use crate::facts::Facts;
use crate::notes::{ByClass, Convention, Errors, Notes, Warning};
use crate::run::{self, Accuracy, Fault, LeftOut, Run};
use crate::stats::Shape;

const SCHEMA_VERSION: u64 = 1;

type Fields = Option<Map<String, Value>>;

#[derive(Deserialize)]
struct Document {
    schema_version: Option<u64>,
    started_at: Option<DateTime<Utc>>,
    status: Option<Status>,
    error: Option<String>,
    key: Option<String>,
    tool: Fields,
    tags: Fields,
    host: Fields,
    device: Fields,
    model: Fields,
    config: Fields,
    dataset: Fields,
    input: Option<BTreeMap<String, Option<Convention>>>,
    timing: Option<Timing>,
    verification: Option<Verification>,
    accuracy: Option<Accuracy>,
    no_accuracy: Option<String>,
    profile: Option<Profile>,
    peak_memory_bytes: Option<u64>,
    warnings: Option<Vec<Warning>>,
}

/// Most of a file, and so read only when it is wanted.
#[derive(Deserialize)]
struct Predictions {
    predictions: Option<Vec<Prediction>>,
    accuracy: Option<ByClass>,
}

#[derive(Default, Deserialize)]
struct Timing {
    setup_ms: Option<f64>,
    tuning_ms: Option<f64>,
    first_predict_ms: Option<f64>,
    loop_ms: Option<f64>,
    images_per_second: Option<f64>,
    wall_images_per_second: Option<f64>,
    load: Option<Load>,
    predict: Option<Predict>,
}

#[derive(Deserialize)]
struct Load {
    median_ms: f64,
}

#[derive(Deserialize)]
struct Predict {
    median_ms: f64,
    count: Option<u64>,
    p90_ms: Option<f64>,
    p99_ms: Option<f64>,
    median_ci95_ms: Option<[f64; 2]>,
    #[serde(default)]
    samples_ms: Vec<f64>,
}

#[derive(Deserialize)]
struct Verification {
    status: Verdict,
}

#[derive(Deserialize)]
struct Prediction {
    image: String,
    label: Option<u32>,
    top5: Vec<Class>,
}

#[derive(Deserialize)]
struct Class {
    class: u32,
}

#[derive(Deserialize)]
struct Profile {
    layers: Vec<Layer>,
}

#[derive(Deserialize)]
struct Layer {
    nodes: Vec<String>,
    kernel: String,
    median_ms: f32,
    fma_share: Option<f32>,
    memory_share: Option<f32>,
}

/// `None` for JSON that does not claim to be a result.
pub fn parse(path: &Path, text: &str, detail: Detail) -> Result<Option<Content>, String> {
    match serde_json::from_str::<Document>(text) {
        Ok(document) => document.into_content(path, detail, || serde_json::from_str(text)),
        Err(cause) => explain(text, &cause).map_or(Ok(None), Err),
    }
}

/// As [`parse`], for a result that is in memory.
pub fn convert(path: &Path, result: impl Serialize, detail: Detail) -> Result<Content, String> {
    let value = serde_json::to_value(result).map_err(|cause| damaged(&cause))?;
    let document = Document::deserialize(&value).map_err(|cause| damaged(&cause))?;
    let content = document.into_content(path, detail, || Predictions::deserialize(&value))?;
    content.ok_or_else(|| "it is not a result".into())
}

fn field<'a>(fields: &'a Fields, name: &str) -> Option<&'a Value> {
    fields.as_ref()?.get(name)
}

fn whole(fields: &Fields, name: &str) -> Option<u64> {
    field(fields, name)?.as_u64()
}

fn damaged(cause: &serde_json::Error) -> String {
    format!("it is a damaged result: {cause}")
}

fn unknown_version(version: u64) -> Option<String> {
    (version != SCHEMA_VERSION)
        .then(|| format!("it has schema version {version}, and this icbench reads version {SCHEMA_VERSION}"))
}

/// Why `text` is not a [`Document`], or `None` if it is not meant as one.
fn explain(text: &str, cause: &serde_json::Error) -> Option<String> {
    match serde_json::from_str::<Value>(text) {
        Err(cause) => Some(format!("it is not valid JSON: {cause}")),
        Ok(value) => {
            let newer = value.get("schema_version")?.as_u64().and_then(unknown_version);
            newer.or_else(|| Some(damaged(cause)))
        }
    }
}

impl Document {
    fn verdict(&self) -> Option<Verdict> {
        self.verification.as_ref().map(|verification| verification.status)
    }

    fn fault(&self) -> Result<Option<(Fault, String)>, String> {
        let disagrees = self.warnings.iter().flatten().any(|warning| warning.code == "low_agreement");
        let cause = self.error.as_deref().unwrap_or("no cause is recorded");
        Ok(match self.status.ok_or("it has no status")? {
            _ if self.verdict() == Some(Verdict::Failed) => {
                Some((Fault::WrongAnswers, "its answers were wrong".into()))
            }
            _ if disagrees => Some((Fault::WrongAnswers, "its answers often disagree with the reference".into())),
            Status::Complete => None,
            Status::Incomplete => Some((Fault::Unfinished, "it is incomplete".into())),
            Status::Failed => Some((Fault::Failed, format!("it failed: {cause}"))),
        })
    }

    fn into_content(
        mut self,
        path: &Path,
        detail: Detail,
        read_predictions: impl FnOnce() -> serde_json::Result<Predictions>,
    ) -> Result<Option<Content>, String> {
        let Some(version) = self.schema_version else { return Ok(None) };
        if let Some(cause) = unknown_version(version) {
            return Err(cause);
        }
        let mut timing = self.timing.take().unwrap_or_default();
        let (fault, reason) = match (self.fault()?, timing.predict.take()) {
            (Some(fault), _) => fault,
            (None, None) => (Fault::Unfinished, "it timed no batch".into()),
            (None, Some(predict)) => {
                let mut run = self.into_run(path, &timing, &predict, detail)?;
                let has_errors = detail == Detail::Charts && run.accuracy.is_some();
                if detail == Detail::Predictions || has_errors {
                    let Predictions { predictions, accuracy } = read_predictions().map_err(|cause| damaged(&cause))?;
                    let predictions: Vec<_> = predictions.into_iter().flatten().map(run::Prediction::from).collect();
                    if has_errors {
                        run.notes.errors = Some(Errors::new(accuracy.unwrap_or_default(), &predictions));
                    } else {
                        run.predictions = predictions;
                    }
                }
                return Ok(Some(Content::Run(Box::new(run))));
            }
        };
        let facts = self.take_facts();
        let Self { key, started_at, .. } = self;
        Ok(Some(Content::LeftOut(LeftOut { path: path.to_owned(), key, started_at, facts, fault, reason })))
    }

    fn take_facts(&mut self) -> Facts {
        let only = |fields: Fields, names: &[&str]| {
            fields.map(|fields| fields.into_iter().filter(|(name, _)| names.contains(&name.as_str())).collect())
        };
        let sections = [
            ("tool", self.tool.take()),
            ("tags", self.tags.take()),
            ("host", self.host.take()),
            ("device", self.device.take()),
            ("config", self.config.take()),
            ("model", only(self.model.take(), &["name", "sha256", "weights"])),
            ("dataset", only(self.dataset.take(), &["fingerprint", "content_sha256"])),
        ];
        let mut facts = Facts::default();
        sections.into_iter().for_each(|(section, fields)| facts.add(section, fields.unwrap_or_default()));
        facts
    }

    /// The images of a loop on one stream, of which `batches` were full. Each pass may have ended in a short one.
    fn images_in_loop(&self, batches: u64) -> Option<u64> {
        let batch_size = whole(&self.config, "batch_size")?;
        let in_full_batches = batches.checked_mul(batch_size)?;
        if whole(&self.config, "batch_count").is_some() {
            return Some(in_full_batches);
        }
        let unreadable = field(&self.dataset, "skipped")?.as_array()?.len() as u64;
        let in_pass = whole(&self.dataset, "size")?.checked_sub(whole(&self.config, "skip_images")?)?;
        let in_pass = in_pass.checked_sub(unreadable)?;
        match in_pass.checked_div(batch_size)? {
            0 => Some(in_full_batches),
            full_in_pass => (batches / full_in_pass).checked_mul(in_pass),
        }
    }

    fn into_run(mut self, path: &Path, timing: &Timing, predict: &Predict, detail: Detail) -> Result<Run, String> {
        let is_verified = self.verdict() == Some(Verdict::Passed);
        let macs = whole(&self.model, "macs");
        let batch_size = whole(&self.config, "batch_size");
        let is_load_cached = field(&self.dataset, "cached") == Some(&Value::Bool(true));
        let typed = |name| field(&self.config, name)?.as_str().map(String::from);
        let inputs = ["model", "weights", "dataset", "labels"].map(typed);
        // With several streams, the file's `images_per_second` is a rate by the wall clock.
        let has_one_stream = whole(&self.config, "streams").is_none_or(|streams| streams == 1);
        let wall_images_per_second = timing.wall_images_per_second.or_else(|| {
            if !has_one_stream {
                return timing.images_per_second;
            }
            Some(self.images_in_loop(predict.count?)? as f64 * 1e3 / timing.loop_ms.filter(|&time| time > 0.0)?)
        });
        let split = field(&self.dataset, "split").and_then(Value::as_str).map(String::from);
        let facts = self.take_facts();
        let warnings = self.warnings.unwrap_or_default();
        let input = self.input.into_iter().flatten().filter_map(|(name, stated)| Some((name, stated?)));
        let has_charts = detail == Detail::Charts;
        let layers = self.profile.filter(|_| has_charts).map(|profile| profile.layers).unwrap_or_default();
        Ok(Run {
            path: path.to_owned(),
            key: self.key.ok_or("it has no key")?,
            started_at: self.started_at,
            facts,
            inputs,
            batch_size: batch_size.and_then(|size| size.try_into().ok()).filter(|&size| size > 0),
            macs,
            setup_ms: timing.setup_ms,
            tuning_ms: timing.tuning_ms,
            first_predict_ms: timing.first_predict_ms,
            load_ms: timing.load.as_ref().map(|load| load.median_ms),
            is_load_cached,
            predict_ms: predict.median_ms,
            predict_ci95_ms: predict.median_ci95_ms,
            p90_ms: predict.p90_ms,
            p99_ms: predict.p99_ms,
            batches: predict.count,
            images_per_second: timing.images_per_second.filter(|_| has_one_stream),
            wall_images_per_second,
            peak_memory_bytes: self.peak_memory_bytes,
            is_verified,
            accuracy: self.accuracy,
            no_accuracy: self.no_accuracy,
            warnings: warnings.iter().map(|warning| warning.code.clone()).collect(),
            notes: if has_charts {
                Notes { warnings, input: input.collect(), split, errors: None }
            } else {
                Notes::default()
            },
            shape: has_charts.then(|| Shape::of(&predict.samples_ms)).flatten(),
            layers: layers.into_iter().map(run::Layer::from).collect(),
            predictions: Vec::new(),
        })
    }
}

impl From<Prediction> for run::Prediction {
    fn from(Prediction { image, label, top5 }: Prediction) -> Self {
        Self { image, label, best: top5.first().map(|best| best.class) }
    }
}

impl From<Layer> for run::Layer {
    fn from(Layer { nodes, kernel, median_ms, fma_share, memory_share }: Layer) -> Self {
        // TensorFlow joins the names of merged layers with `;`.
        let first = nodes.first().and_then(|name| name.split(';').next()).unwrap_or_default();
        let name = if nodes.len() > 1 { format!("{first} +{}", nodes.len() - 1) } else { first.to_owned() };
        Self { name: name.into(), kernel: kernel.into(), median_ms, fma_share, memory_share }
    }
}
