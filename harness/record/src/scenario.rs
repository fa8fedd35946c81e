//! What a run under load found, and whether that is valid.

use serde::{Deserialize, Serialize};

/// The name of the loop that is no scenario. Results without `config.scenario` ran it.
pub const CLOSED_LOOP: &str = "closed";

/// A run of the scenario that `config.scenario` names. After a search, it is the run at the rate that was found.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ScenarioResult {
    /// Whether every condition is met.
    pub valid: bool,
    pub conditions: Vec<Condition>,
    /// The images that the queries were drawn from.
    pub sample_set: usize,
    /// The queries that were answered.
    pub queries: usize,
    /// The percentile of the latency that the scenario is judged by.
    pub percentile: Option<u8>,
    /// That percentile's early-stopping estimate, which errs on the high side. A run with a bound has none.
    pub latency_estimate_ms: Option<f64>,
    /// The requests a second that a server was offered.
    pub rate: Option<f64>,
    /// The requests a second that full batches without a pause would serve, at this run's times.
    pub capacity: Option<f64>,
    /// The queries that took longer than `config.latency_bound`.
    pub slow_queries: Option<usize>,
    /// Of a search: the highest rate whose run was valid.
    pub highest_rate: Option<f64>,
    /// Of a search: the last run at each rate that was tried, in order.
    pub trials: Vec<RateTrial>,
}

/// One thing that a valid run must do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub name: String,
    pub met: bool,
    /// What was found, and what to do if that is not enough.
    pub detail: String,
}

/// A server's latency at one rate.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RateTrial {
    pub rate: f64,
    pub queries: usize,
    pub median_ms: f64,
    pub p90_ms: f64,
    pub p99_ms: f64,
    pub valid: bool,
    /// Its latencies then say only how long the run was.
    pub overloaded: bool,
}

/// Why a run is not valid, the gravest last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortfall {
    /// It shows too little, and a longer run may be valid.
    Unproven,
    OverBound,
    Overloaded,
}

impl Condition {
    pub const RATE_HELD: &str = "rate_held";
    pub const LATENCY_BOUND: &str = "latency_bound";
    pub const RATE_FOUND: &str = "rate_found";

    pub fn new(name: &str, met: bool, detail: impl Into<String>) -> Self {
        Self { name: name.to_owned(), met, detail: detail.into() }
    }

    fn shortfall(&self) -> Option<Shortfall> {
        (!self.met).then_some(match self.name.as_str() {
            Self::RATE_HELD => Shortfall::Overloaded,
            Self::LATENCY_BOUND | Self::RATE_FOUND => Shortfall::OverBound,
            _ => Shortfall::Unproven,
        })
    }
}

impl ScenarioResult {
    /// Adds a condition, and keeps `valid` in step.
    pub fn require(&mut self, condition: Condition) {
        self.conditions.push(condition);
        self.valid = self.conditions.iter().all(|condition| condition.met);
    }

    /// The gravest reason why it is not valid, with the detail of the last such condition.
    pub fn shortfall(&self) -> Option<(Shortfall, &str)> {
        let unmet = self.conditions.iter().filter_map(|own| Some((own.shortfall()?, own.detail.as_str())));
        let gravest = unmet.max_by_key(|&(shortfall, _)| shortfall);
        gravest.or((!self.valid).then_some((Shortfall::Unproven, "no cause is recorded")))
    }

    pub fn is_overloaded(&self) -> bool {
        matches!(self.shortfall(), Some((Shortfall::Overloaded, _)))
    }
}
