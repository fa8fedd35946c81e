//! Benchmark an image classifier, and check its answers.
//!
//! [`run`] does what the program `icbench run` does. [`Settings`] has a field for each of that program's flags, and
//! also takes them by name. A [`RunResult`] has every field of the result file, and serializes to its JSON.
//!
//! ```
//! use icbench_bench::{Settings, run};
//!
//! let mut settings = Settings::default();
//! settings.set("multiplier", "0.25")?.set("resolution", "128")?;
//! settings.batch_count = Some(10);
//! settings.tuning = icbench_bench::settings::TuningLevel::None;
//!
//! let result = run(&settings)?;
//! assert!(result.is_verified());
//! println!("{}: {:?} ms a batch on {}", result.key(), result.median_predict_ms(), result.host.cpu);
//! # Ok::<(), icbench_bench::Error>(())
//! ```
//!
//! The features `gpu`, `hub` and `runtimes` are on by default. Without one, asking for it gives
//! [`ErrorKind::Unsupported`].

#![forbid(unsafe_code)]

pub use icbench_armnn::driver;
use icbench_record::{Record, Tool, Verdict};
pub use icbench_session::{Cause, Error, ErrorKind, Event, Monitor, Settings, Stage};

/// The types of the fields of [`Settings`].
pub mod settings {
    pub use icbench_session::settings::{
        Architecture, BackendChoice, ChannelOrder, ClassChoice, CpuList, DatasetChoice, ExactSize, Exif, Filter,
        LabelMapping, Layout, ModelChoice, Normalize, OnBadImage, Precision, Provider, Recipe, Resolution, Rgb,
        RuntimeKind, Scale, Scenario, SensorChoice, TuningLevel, Weights,
    };
}

/// The types of the fields of a [`RunResult`]. Later releases may add fields to them.
pub mod record {
    pub use icbench_record::{
        Accuracy, Candidate, ClassAccuracy, ClassScore, Condition, Config, Confusion, Dataset, Device, Distribution,
        Energy, Heat, Host, Input, Layer, Mistake, Model, Part, Partition, Prediction, Profile, RateTrial, Record,
        ScenarioResult, Series, Shortfall, SkippedFile, Source, Status, Timing, Tool, Tuning, TuningCache, Verdict,
        Verification, Warning, WeightsKind, WrongAnswer,
    };
}

/// Runs one benchmark. It prints nothing, and writes a result file only if the `output` setting is given.
///
/// Wrong answers are a result and not an error: see [`RunResult::is_verified`].
///
/// # Errors
/// If the settings do not fit together, a file cannot be read or written, or the device fails: see [`Error::kind`].
/// Unless the settings are at fault, `output` then gets a `failed` result.
pub fn run(settings: &Settings) -> Result<RunResult, Error> {
    run_with(settings, &Monitor::default())
}

/// As [`run`], telling `monitor` of its progress, and stopping when that says so.
///
/// ```
/// use std::sync::Arc;
/// use std::sync::atomic::{AtomicBool, Ordering};
///
/// use icbench_bench::record::Status;
/// use icbench_bench::{Event, Monitor, Settings, run_with};
///
/// let stop = Arc::new(AtomicBool::new(false));
/// let monitor = Monitor::new(stop.clone(), move |event| match event {
///     Event::Stage(stage) => println!("{}", stage.name()),
///     Event::Measured { share } => stop.store(share > 0.1, Ordering::Relaxed),
///     _ => {}
/// });
/// let mut settings = Settings::default();
/// settings.set("resolution", "32")?.set("batch-count", "100")?.set("tuning", "none")?;
/// assert_eq!(run_with(&settings, &monitor)?.status, Status::Incomplete);
/// # Ok::<(), icbench_bench::Error>(())
/// ```
///
/// # Errors
/// As for [`run`], and [`ErrorKind::Cancelled`] if it is stopped before the model is prepared.
pub fn run_with(settings: &Settings, monitor: &Monitor) -> Result<RunResult, Error> {
    let destination = settings.output.is_some().then(|| icbench_session::destination(settings)).transpose()?;
    let started_at = chrono::Utc::now();
    let outcome = icbench_session::execute(settings, monitor).inspect_err(|error| {
        if let Some(destination) = destination.as_ref().filter(|_| error.is_failure()) {
            let tool = Tool { version: env!("CARGO_PKG_VERSION").into(), commit: None };
            // The run's own error says more than one from saving it would.
            let _ = destination.save_failure(started_at, tool, &error.to_string());
        }
    })?;
    if let Some(destination) = destination {
        destination.save(&outcome.record)?;
    }
    Ok(RunResult(outcome.record))
}

/// What a benchmark measured. It has the fields of a [`Record`], and serializes to the result file.
#[derive(Debug, Clone, serde::Serialize)]
#[serde(transparent)]
pub struct RunResult(Record);

impl std::ops::Deref for RunResult {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.0
    }
}

impl RunResult {
    /// A readable name for the configuration, the same for every run of it.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// Whether the answers were checked and found right. Times mean little otherwise.
    pub fn is_verified(&self) -> bool {
        self.0.verification.status == Verdict::Passed
    }

    /// The median time of one batch, from input in host memory to scores in host memory.
    pub fn median_predict_ms(&self) -> Option<f64> {
        self.0.timing.predict.as_ref().map(|predict| predict.median_ms)
    }

    /// The 99th percentile of a scenario's latency, the wait in its queue included. `None` unless the run is valid.
    pub fn p99_latency_ms(&self) -> Option<f64> {
        let is_valid = self.0.scenario.as_ref()?.valid;
        self.0.timing.latency.as_ref().filter(|_| is_valid).map(|latency| latency.p99_ms)
    }

    /// The share of labelled images whose best class is their label. `None` without labels or trained weights.
    pub fn top1(&self) -> Option<f64> {
        self.0.accuracy.as_ref().map(|accuracy| accuracy.top1)
    }
}
