//! The result file, field by field. `results/result.schema.json` says what each means.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Accuracy, Distribution, Energy, Heat, Input, Prediction, Resolution, ScenarioResult};

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub schema_version: u32,
    pub started_at: DateTime<Utc>,
    pub tool: Tool,
    pub status: Status,
    pub error: Option<String>,
    pub key: String,
    pub tags: BTreeMap<String, String>,
    pub host: Host,
    pub device: Device,
    pub model: Model,
    pub config: Config,
    pub input: Option<Input>,
    pub dataset: Dataset,
    pub tuning: Tuning,
    pub timing: Timing,
    /// Null for the closed loop.
    pub scenario: Option<ScenarioResult>,
    /// Of the device that ran the model.
    pub energy: Option<Energy>,
    /// Why there is no `energy`.
    pub no_energy: Option<String>,
    /// Of other parts of the machine, or of more of it. These may overlap with `energy`, and with each other.
    pub other_energy: Vec<Energy>,
    pub heat: Heat,
    pub verification: Verification,
    pub accuracy: Option<Accuracy>,
    /// Why labelled images give no accuracy.
    pub no_accuracy: Option<String>,
    pub profile: Option<Profile>,
    pub peak_memory_bytes: Option<u64>,
    pub warnings: Vec<Warning>,
    pub predictions: Vec<Prediction>,
    /// The flags of its point, in a sweep. `config` does not say which values were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep_flags: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tool {
    pub version: String,
    pub commit: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Complete,
    #[default]
    Incomplete,
    Failed,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub cpu: String,
    pub arch: String,
    pub isa: Option<String>,
    pub cores: usize,
    pub usable_cores: usize,
    /// The logical CPUs that the run had, such as `4-7`.
    pub cpus: Option<String>,
    /// Their types, if the machine has other types too.
    pub core_types: Option<String>,
    pub cpu_quota: Option<f64>,
    pub throttled_ms: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub os: String,
    pub kernel: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Device {
    pub backend: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub driver: Option<String>,
    /// What another runtime says it computes in, where it can be asked.
    pub precision: Option<String>,
    /// Only where `--backend` is a list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<Partition>,
}

/// Consecutive layers that one back end of a list ran.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Partition {
    pub backend: String,
    pub name: String,
    pub precision: String,
    pub nodes: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Model {
    pub name: String,
    pub sha256: String,
    /// Of its external data and configuration files, if it has any.
    pub companions_sha256: Option<String>,
    /// The commit on the hub that the weights came from.
    pub commit: Option<String>,
    pub weights: WeightsKind,
    pub input_shape: Vec<usize>,
    pub input_type: String,
    pub macs: u64,
    /// Those of them that multiply 8-bit integers.
    pub integer_macs: Option<u64>,
    pub classes: usize,
    pub label_offset: usize,
    pub zeroed_weights: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WeightsKind {
    #[default]
    Trained,
    Seeded,
}

/// Every setting as it was resolved, under its flag's name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    pub model: String,
    pub multiplier: Option<f64>,
    pub resolution: Option<Resolution>,
    pub weights: Option<String>,
    pub layout: String,
    pub backend: String,
    pub device: Option<String>,
    pub provider: Option<String>,
    pub runtime_option: Option<BTreeMap<String, String>>,
    pub precision: String,
    pub fast_math: bool,
    pub threads: usize,
    pub cpus: Option<String>,
    pub streams: usize,
    pub tuning: String,
    pub tuning_file: Option<String>,
    pub dataset: String,
    pub labels: Option<String>,
    pub label_mapping: Option<String>,
    pub class_names: Option<String>,
    pub classes: Option<String>,
    pub scores: Option<String>,
    pub preprocess: String,
    pub crop: Option<f64>,
    pub interpolation: Option<String>,
    pub exact_size: Option<String>,
    pub channel_order: String,
    pub exif: String,
    pub normalize: String,
    pub mean: Option<String>,
    pub std: Option<String>,
    pub normalize_in: String,
    pub batch_size: usize,
    pub batch_count: Option<usize>,
    pub skip_images: usize,
    pub duration: f64,
    pub scenario: Option<String>,
    pub rate: Option<f64>,
    pub latency_bound: Option<f64>,
    pub batch_delay: Option<f64>,
    pub with_load: bool,
    pub until_valid: bool,
    pub seed: Option<u64>,
    pub sensors: Option<String>,
    pub on_bad_image: String,
    pub image_cache: Option<String>,
    pub prefetch: bool,
    pub profile: bool,
    pub trace: Option<String>,
    pub output: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Dataset {
    pub size: usize,
    pub fingerprint: String,
    pub content_sha256: Option<String>,
    /// The subfolder that was chosen, of a folder with several splits.
    pub split: Option<String>,
    pub labels: Option<String>,
    pub cached: bool,
    pub skipped: Vec<SkippedFile>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SkippedFile {
    pub image: String,
    pub error: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tuning {
    pub cache: TuningCache,
    pub tuned: usize,
    pub reused: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TuningCache {
    /// Every choice came from the tuning file.
    Hit,
    /// Something had to be tuned.
    Miss,
    /// Nothing was tuned or looked up.
    #[default]
    Unused,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Timing {
    pub setup_ms: f64,
    pub tuning_ms: f64,
    pub first_predict_ms: f64,
    pub warmup_ms: f64,
    pub loop_ms: f64,
    /// Over the predict time with one stream, and over the wall time with several.
    pub images_per_second: Option<f64>,
    /// All images over the loop's wall time, load included.
    pub wall_images_per_second: Option<f64>,
    /// Null, like the other distributions, if the run was interrupted before a full batch.
    pub load: Option<Distribution>,
    pub predict: Option<Distribution>,
    pub device: Option<Distribution>,
    pub upload: Option<Distribution>,
    pub compute: Option<Distribution>,
    pub readback: Option<Distribution>,
    /// Of a scenario's queries, from their issue or scheduled arrival to their last scores.
    pub latency: Option<Distribution>,
    /// The part of a server's latency that a request spent waiting for a stream, and for its batch to fill.
    pub queue: Option<Distribution>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Verification {
    pub status: Verdict,
    /// Null if nothing was compared, or if an answer was not a number.
    pub max_error: Option<f64>,
    pub tolerance: Option<f64>,
    /// Where the reference went on from the back end's integers: how far the floats before them could be off.
    pub rounding_tolerance: Option<f64>,
    pub images: usize,
    /// The model file's types whose arithmetic ran in a wider one: `float16` or `int8`.
    pub widened: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Failed,
    #[default]
    Unverified,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub runs: usize,
    /// For the type of most of the multiplications.
    pub peak_macs_per_second: Option<f64>,
    pub peak_bytes_per_second: Option<f64>,
    pub layers: Vec<Layer>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Layer {
    pub nodes: Vec<String>,
    pub kernel: String,
    pub median_ms: f64,
    pub macs: u64,
    /// The type of those multiplications, whose peak rate `fma_share` is a share of.
    pub operand: Option<String>,
    pub bytes: u64,
    pub fma_share: Option<f64>,
    pub memory_share: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Warning {
    pub code: String,
    pub message: String,
}

impl Warning {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }

    /// Whether it only says how a GPU scheduled its work. That belongs in a result, but calls for no attention.
    pub fn is_fact(&self) -> bool {
        matches!(self.code.as_str(), "encoded_ahead" | "upload_overlapped")
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
