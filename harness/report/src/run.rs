//! What is kept of one result file.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use icbench_record::{Energy, Shortfall};
use serde::{Deserialize, Serialize};

use crate::facts::Facts;
use crate::notes::Notes;
use crate::scenario::{Measure, Scenario};
use crate::stats::Shape;

/// One process's measurements, complete and not known to be wrong.
#[derive(Debug, Default)]
pub struct Run {
    pub path: PathBuf,
    pub key: String,
    pub started_at: Option<DateTime<Utc>>,
    pub facts: Facts,
    /// The model, weights, dataset and labels, as they were typed.
    pub inputs: [Option<String>; 4],
    pub batch_size: Option<u32>,
    pub macs: Option<u64>,
    pub setup_ms: Option<f64>,
    pub tuning_ms: Option<f64>,
    pub first_predict_ms: Option<f64>,
    pub load_ms: Option<f64>,
    /// Whether load read decoded images from a cache, or from memory.
    pub is_load_cached: bool,
    /// A batch's median time, or its mean in a CK file. Always positive.
    pub predict_ms: f64,
    pub predict_ci95_ms: Option<[f64; 2]>,
    pub p90_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    pub batches: Option<u64>,
    /// Images over their predict time. Several streams overlap, and so have none.
    pub images_per_second: Option<f64>,
    /// All images over the loop's wall time, which includes load.
    pub wall_images_per_second: Option<f64>,
    /// `None` for the closed loop.
    pub scenario: Option<Scenario>,
    pub energy: Option<Energy>,
    /// Why there is no energy.
    pub no_energy: Option<String>,
    pub highest_celsius: Option<f64>,
    pub lowest_clock_mhz: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
    pub is_verified: bool,
    pub accuracy: Option<Accuracy>,
    /// Why there is no accuracy.
    pub no_accuracy: Option<String>,
    /// The codes of its warnings.
    pub warnings: Vec<String>,
    /// Kept for [`crate::Detail::Charts`].
    pub shape: Option<Shape>,
    /// Kept for [`crate::Detail::Charts`].
    pub layers: Vec<Layer>,
    /// Kept for [`crate::Detail::Charts`].
    pub notes: Notes,
    /// Kept for [`crate::Detail::Predictions`].
    pub predictions: Vec<Prediction>,
}

impl Run {
    pub fn measure(&self) -> Measure {
        self.scenario.as_ref().map_or(Measure::Predict, |scenario| scenario.measure)
    }

    /// The time that it is compared by.
    pub fn time_ms(&self) -> f64 {
        self.scenario.as_ref().map_or(self.predict_ms, |scenario| scenario.time_ms)
    }

    /// The time of such a search is only that of the rate at which it gave up.
    pub fn found_no_rate(&self) -> bool {
        self.scenario.as_ref().is_some_and(|own| own.measure == Measure::RequestInterval && own.highest_rate.is_none())
    }

    /// Why its scenario is not valid.
    pub fn shortfall(&self) -> Option<(Shortfall, &str)> {
        self.scenario.as_ref()?.shortfall.as_ref().map(|(shortfall, detail)| (*shortfall, detail.as_str()))
    }
}

#[derive(Debug)]
pub struct Prediction {
    pub image: String,
    pub label: Option<u32>,
    /// `None` if no score was a number.
    pub best: Option<u32>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Accuracy {
    pub images: Option<usize>,
    pub top1: f64,
    pub top5: Option<f64>,
    pub top1_ci95: Option<[f64; 2]>,
}

/// One kernel of a profile.
#[derive(Debug)]
pub struct Layer {
    pub name: Box<str>,
    pub kernel: Box<str>,
    pub median_ms: f32,
    pub fma_share: Option<f32>,
    pub memory_share: Option<f32>,
}

/// A run whose times must not be used.
#[derive(Debug)]
pub struct LeftOut {
    pub path: PathBuf,
    /// A run that fails early may not know it.
    pub key: Option<String>,
    pub started_at: Option<DateTime<Utc>>,
    pub facts: Facts,
    pub fault: Fault,
    pub reason: String,
}

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    WrongAnswers,
    Failed,
    /// Interrupted, or too short to have a time.
    Unfinished,
}
