//! Benchmark an image classifier, and check its answers.
//!
//! [`run`] does what the program `icbench run` does. [`Settings`] takes that program's flags by name, and the
//! [`RunResult`] serializes to the JSON of its result file.
//!
//! ```
//! use icbench_bench::{Settings, run};
//!
//! let mut settings = Settings::default();
//! settings.set("multiplier", "0.25")?.set("resolution", "128")?;
//! settings.set("batch-count", "10")?.set("tuning", "none")?;
//!
//! let result = run(&settings)?;
//! assert!(result.is_verified());
//! println!("{}: {:?} ms a batch", result.key(), result.median_predict_ms());
//! # Ok::<(), icbench_bench::Error>(())
//! ```

#![forbid(unsafe_code)]

mod armnn;
mod backend;
pub mod driver;
mod error;
mod feed;
mod host;
mod identity;
mod interface;
mod model;
mod monitor;
mod output;
mod plan;
mod pool;
mod profile;
mod record;
mod run;
mod runtime;
mod scoring;
mod session;
mod settings;
mod source;
mod stats;
mod timing;
mod trace;
mod verify;

pub use error::Error;
pub use settings::Settings;

/// Runs one benchmark. It prints nothing, and writes a result file only if the `output` setting is given.
///
/// Wrong answers are a result and not an error: see [`RunResult::is_verified`].
///
/// # Errors
/// If the settings do not fit together, a file cannot be read or written, or the device fails. Unless the settings
/// are at fault, `output` then gets a `failed` result.
pub fn run(settings: &Settings) -> Result<RunResult, Error> {
    let destination = settings.output.is_some().then(|| run::destination(settings)).transpose()?;
    let started_at = chrono::Utc::now();
    let outcome = run::execute(settings, &monitor::Monitor::default()).inspect_err(|error| {
        if let (Error::Failed(cause), Some(destination)) = (error, &destination) {
            let tool = record::Tool { version: env!("CARGO_PKG_VERSION").into(), commit: None };
            // The run's own error says more than one from saving it would.
            let _ = destination.save_failure(started_at, tool, cause);
        }
    })?;
    if let Some(destination) = destination {
        destination.save(&outcome.record)?;
    }
    Ok(RunResult(outcome.record))
}

/// What a benchmark measured. Serializing it gives every field of the result file.
#[derive(Debug, Clone, serde::Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct RunResult(record::Record);

impl RunResult {
    /// A readable name for the configuration, the same for every run of it.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// Whether the answers were checked and found right. Times mean little otherwise.
    pub fn is_verified(&self) -> bool {
        self.0.verification.status == record::Verdict::Passed
    }

    /// The median time of one batch, from input in host memory to scores in host memory.
    pub fn median_predict_ms(&self) -> Option<f64> {
        self.0.timing.predict.as_ref().map(|predict| predict.median_ms)
    }

    /// The share of labelled images whose best class is their label. `None` without labels or trained weights.
    pub fn top1(&self) -> Option<f64> {
        self.0.accuracy.as_ref().map(|accuracy| accuracy.top1)
    }
}

/// The parts that icbench's own programs are built from. They change without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::backend::{Ready, open_backend, open_delegate, open_gpu_else_cpu, prepare};
    pub use crate::feed::Classifier;
    pub use crate::host::{available_memory, usable_cores};
    pub use crate::identity::{Identity, named_inputs, trace_path};
    pub use crate::model::{Model, Origin};
    pub use crate::monitor::{Event, Monitor, Stage};
    pub use crate::output::{Destination, check_writable, is_named_by_time, refuse_overwrite, spared_by, write_file};
    pub use crate::plan::Plan;
    pub use crate::pool::run_in_order;
    pub use crate::run::{Outcome, destination, execute};
    pub use crate::runtime::export;
    pub use crate::scoring::top_five;
    pub use crate::session::{Batch, BatchSource, Clock, Length, Measurements, Sample, Session};
    pub use crate::settings::flags::{FLAGS, Flag};
    pub use crate::settings::values::without_home;
    pub use crate::settings::{default_tuning_file, pin_commit};
    pub use crate::stats::{Distribution, milliseconds, quantile, sorted};
    pub use crate::verify::{Check, verify};

    /// Refuses settings that contradict each other.
    pub fn check(settings: &crate::Settings) -> Result<(), crate::Error> {
        settings.check()
    }

    pub mod armnn {
        pub use crate::armnn::*;
    }

    pub mod record {
        pub use crate::record::*;
    }
}
