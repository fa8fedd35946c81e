//! What a scenario keeps of its queries, in bounded memory however long it runs.

use std::time::Duration;

use icbench_record::stats::{Distribution, Tally, median, milliseconds};

use super::Sample;
use super::reservoir::Reservoir;

/// A tally of some times, and a random subset of them.
#[derive(Debug, Default)]
pub struct Times {
    tally: Tally,
    reservoir: Reservoir<Duration>,
}

impl Times {
    pub(super) fn add(&mut self, time: Duration) {
        self.tally.add(time);
        self.reservoir.add(time);
    }

    pub fn count(&self) -> usize {
        self.reservoir.seen()
    }

    pub fn distribution(&self) -> Option<Distribution> {
        self.tally.distribution(self.reservoir.kept())
    }

    /// The median of those after the first so many.
    pub(super) fn median_ms_after(&self, skipped: usize) -> Option<f64> {
        let times = Vec::from_iter(self.reservoir.kept_after(skipped).into_iter().map(milliseconds));
        (!times.is_empty()).then(|| median(&times))
    }

    /// The time that has `rank` shorter ones.
    pub fn at_rank(&self, rank: usize) -> Option<Duration> {
        let mut kept = self.reservoir.kept();
        if kept.len() < self.count() {
            return self.tally.near(rank);
        }
        kept.sort_unstable();
        kept.get(rank).copied()
    }
}

#[derive(Debug, Default)]
pub struct Queries {
    /// From a query's issue, or a request's scheduled arrival, until its last scores are in host memory.
    pub latency: Times,
    /// From a request's scheduled arrival until a stream began to load it.
    pub wait: Times,
    /// How many took longer than the bound.
    pub slow: usize,
    /// Whether a server's queue grew for good.
    pub fell_behind: bool,
    batches: usize,
    busy: Duration,
}

impl Queries {
    pub(super) fn add_batch(&mut self, sample: &Sample) {
        self.batches += 1;
        self.busy += sample.load + sample.predict;
    }

    pub(super) fn add_latency(&mut self, latency: Duration, bound: Option<Duration>) {
        self.latency.add(latency);
        self.slow += usize::from(bound.is_some_and(|bound| latency > bound));
    }

    /// The mean time for which a batch keeps its stream.
    pub(super) fn service_time(&self) -> Duration {
        self.busy.div_f64(self.batches.max(1) as f64)
    }

    /// The requests a second that can be served, where the streams hold `slots` of them together.
    pub fn capacity(&self, slots: usize) -> Option<f64> {
        (!self.busy.is_zero()).then(|| (slots * self.batches) as f64 / self.busy.as_secs_f64())
    }
}
