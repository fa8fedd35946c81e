//! icbench's result file. Whatever a point can do without is optional, and unknown fields are passed over.

use std::path::Path;

use chrono::{DateTime, Utc};
use icbench_bench::internal::record::{Status, Verdict};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Content, Detail};
use crate::facts::Facts;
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
    timing: Option<Timing>,
    verification: Option<Verification>,
    accuracy: Option<Accuracy>,
    profile: Option<Profile>,
    peak_memory_bytes: Option<u64>,
    warnings: Option<Vec<Warning>>,
}

/// Most of a file, and so read only when it is wanted.
#[derive(Deserialize)]
struct Predictions {
    predictions: Option<Vec<Prediction>>,
}

#[derive(Default, Deserialize)]
struct Timing {
    setup_ms: Option<f64>,
    tuning_ms: Option<f64>,
    first_predict_ms: Option<f64>,
    images_per_second: Option<f64>,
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
struct Warning {
    code: String,
}

#[derive(Deserialize)]
struct Prediction {
    image: String,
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
    let mut document: Document = match serde_json::from_str(text) {
        Ok(document) => document,
        Err(cause) => return explain(text, &cause).map_or(Ok(None), Err),
    };
    let Some(version) = document.schema_version else { return Ok(None) };
    if let Some(cause) = unknown_version(version) {
        return Err(cause);
    }
    let fault = document.fault()?;
    let left_out = |key, (fault, reason)| Content::LeftOut(LeftOut { path: path.to_owned(), key, fault, reason });
    let mut timing = document.timing.take().unwrap_or_default();
    Ok(Some(match (fault, timing.predict.take()) {
        (Some(fault), _) => left_out(document.key, fault),
        (None, None) => left_out(document.key, (Fault::Unfinished, "it timed no batch".into())),
        (None, Some(predict)) => {
            let predictions = if detail == Detail::Predictions { best_classes(text)? } else { Vec::new() };
            Content::Run(Box::new(Run { predictions, ..document.into_run(path, &timing, &predict, detail)? }))
        }
    }))
}

fn best_classes(text: &str) -> Result<Vec<(String, u32)>, String> {
    let Predictions { predictions } = serde_json::from_str(text).map_err(|cause| damaged(&cause))?;
    let best = |Prediction { image, top5 }| Some((image, top5.first()?.class));
    Ok(predictions.into_iter().flatten().filter_map(best).collect())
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

    fn into_run(self, path: &Path, timing: &Timing, predict: &Predict, detail: Detail) -> Result<Run, String> {
        let is_verified = self.verdict() == Some(Verdict::Passed);
        let whole = |fields: &Fields, name: &str| fields.as_ref()?.get(name)?.as_u64();
        let (macs, batch_size) = (whole(&self.model, "macs"), whole(&self.config, "batch_size"));
        let is_load_cached =
            self.dataset.as_ref().and_then(|dataset| dataset.get("cached")) == Some(&Value::Bool(true));
        let only = |fields: Fields, names: &[&str]| {
            fields.map(|fields| fields.into_iter().filter(|(name, _)| names.contains(&name.as_str())).collect())
        };
        let sections = [
            ("tool", self.tool),
            ("tags", self.tags),
            ("host", self.host),
            ("device", self.device),
            ("config", self.config),
            ("model", only(self.model, &["name", "sha256", "weights"])),
            ("dataset", only(self.dataset, &["fingerprint"])),
        ];
        let mut facts = Facts::default();
        sections.into_iter().for_each(|(section, fields)| facts.add(section, fields.unwrap_or_default()));
        let has_charts = detail == Detail::Charts;
        let layers = self.profile.filter(|_| has_charts).map(|profile| profile.layers).unwrap_or_default();
        Ok(Run {
            path: path.to_owned(),
            key: self.key.ok_or("it has no key")?,
            started_at: self.started_at,
            facts,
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
            images_per_second: timing.images_per_second,
            peak_memory_bytes: self.peak_memory_bytes,
            is_verified,
            accuracy: self.accuracy,
            warnings: self.warnings.into_iter().flatten().map(|warning| warning.code).collect(),
            shape: has_charts.then(|| Shape::of(&predict.samples_ms)).flatten(),
            layers: layers.into_iter().map(run::Layer::from).collect(),
            predictions: Vec::new(),
        })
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
