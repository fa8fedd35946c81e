//! What the machine's sensors read during the loop.

use serde::{Deserialize, Serialize};

/// What one meter counted over the loop, whoever used it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Energy {
    /// `nvml`, `powercap` or `hwmon`.
    pub source: String,
    /// The parts of the machine that the meter measures.
    pub covers: String,
    pub joules: f64,
    /// Idle power is not subtracted.
    pub joules_per_image: f64,
    pub mean_watts: f64,
    /// Before the model was prepared.
    pub idle_watts: Option<f64>,
    /// Why there is no `idle_watts`.
    pub no_idle_watts: Option<String>,
}

/// The temperature and the clock of the device that ran the model. Each that is null has a reason.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heat {
    pub temperature_celsius: Option<Series>,
    pub no_temperature: Option<String>,
    pub clock_mhz: Option<Series>,
    pub no_clock: Option<String>,
}

/// One sensor's readings over the loop.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Series {
    /// `nvml`, `hwmon`, `thermal` or `cpufreq`.
    pub source: String,
    pub covers: String,
    /// When each value was read, from the start of the loop.
    pub seconds: Vec<f64>,
    pub values: Vec<f64>,
}

impl Energy {
    /// Whether both are of the same parts of a machine, and so can be compared.
    pub fn has_meter_of(&self, other: &Self) -> bool {
        self.source == other.source && self.covers == other.covers
    }
}

impl Series {
    /// The lowest and the highest value.
    pub fn range(&self) -> Option<[f64; 2]> {
        let values = self.values.iter().copied();
        Some([values.clone().reduce(f64::min)?, values.reduce(f64::max)?])
    }
}
