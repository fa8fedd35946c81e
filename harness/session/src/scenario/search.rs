//! The search for the highest rate that keeps a latency bound: bisection between nothing and the capacity.
//! The capacity is only an estimate, so the search goes on past it until a rate has failed.
//!
//! One stall of the machine can spoil a trial, and would then cap the whole search. So a rate is given up only when it
//! has failed twice in a row.

use icbench_record::{Condition, RateTrial, ScenarioResult};

use crate::measure::{Measurements, Time};

/// The search ends when the lowest rate that failed is within this share of the highest that was valid.
const PRECISION: f64 = 0.05;
/// Below this share of the capacity hardly a request waits, and a trial would take very long.
const LOWEST_LOAD: f64 = 1.0 / 40.0;

pub struct Search {
    bound_ms: f64,
    /// The highest rate that was valid.
    held: Option<f64>,
    /// The lowest rate that was given up.
    missed: Option<f64>,
    /// The highest that has been seen.
    capacity: f64,
    /// A rate that has failed once.
    retry: Option<f64>,
    /// Whether a request takes longer than the bound even without a wait.
    is_hopeless: bool,
    trials: Vec<RateTrial>,
}

impl Search {
    /// `capacity` is the images a second that the streams classify without a pause.
    pub fn new(capacity: f64, bound_ms: f64) -> Self {
        Self { bound_ms, held: None, missed: None, capacity, retry: None, is_hopeless: false, trials: Vec::new() }
    }

    /// The rate to try first.
    pub fn first_rate(&self) -> f64 {
        three_digits(self.ceiling() / 2.0)
    }

    fn ceiling(&self) -> f64 {
        self.missed.unwrap_or(self.capacity)
    }

    /// The rate to try after those that were added, if any.
    pub fn next_rate(&self) -> Option<f64> {
        let ceiling = self.ceiling();
        self.retry.or(match self.held {
            Some(held) if ceiling > held * (1.0 + PRECISION) => Some(three_digits(held.midpoint(ceiling))),
            Some(held) => self.missed.is_none().then(|| three_digits(held * (1.0 + PRECISION))),
            None => Some(self.first_rate()).filter(|&rate| rate >= self.capacity * LOWEST_LOAD && !self.is_hopeless),
        })
    }

    /// Takes in the run at `rate`. Says whether it is the best so far: the fastest valid one, or else the slowest.
    pub fn add(&mut self, rate: f64, result: &ScenarioResult, measured: &Measurements) -> bool {
        let latency = measured.queries.latency.distribution().unwrap_or_default();
        let is_retry = self.retry.take().is_some();
        self.trials.truncate(self.trials.len() - usize::from(is_retry));
        self.trials.push(RateTrial {
            rate,
            queries: result.queries,
            median_ms: latency.median_ms,
            p90_ms: latency.p90_ms,
            p99_ms: latency.p99_ms,
            valid: result.valid,
            overloaded: result.is_overloaded(),
        });
        let median_ms = |time| measured.samples.distribution(time).map_or(0.0, |times| times.median_ms);
        self.is_hopeless = median_ms(Time::Load) + median_ms(Time::Predict) > self.bound_ms;
        self.capacity = self.capacity.max(result.capacity.unwrap_or(0.0));
        match (result.valid, is_retry) {
            (true, _) => self.held = Some(rate),
            (false, false) => self.retry = Some(rate),
            (false, true) => self.missed = Some(rate),
        }
        result.valid || self.held.is_none()
    }

    /// Adds the rates that were tried before a stop. They show nothing about the highest.
    pub fn abandon(self, result: &mut ScenarioResult) {
        result.require(Condition::new("search_ended", false, "the search was interrupted"));
        result.trials = self.trials;
    }

    /// Adds what was found to the result of the best run.
    pub fn conclude(self, result: &mut ScenarioResult) {
        let bound = format!("keeps p99 within {} ms", self.bound_ms);
        let detail = match self.held {
            Some(rate) => format!("{rate} requests a second is the highest rate that {bound}"),
            None if self.is_hopeless => format!("no rate {bound}: one batch takes longer than that"),
            None => format!("no rate down to {} a second {bound}", result.rate.unwrap_or_default()),
        };
        result.require(Condition::new(Condition::RATE_FOUND, self.held.is_some(), detail));
        result.highest_rate = self.held;
        result.trials = self.trials;
    }
}

/// A rate that can be typed.
fn three_digits(rate: f64) -> f64 {
    let decimals = 2 - rate.log10().floor() as i32;
    let scale = 10_f64.powi(decimals.abs());
    if decimals > 0 { (rate * scale).round() / scale } else { (rate / scale).round() * scale }
}
