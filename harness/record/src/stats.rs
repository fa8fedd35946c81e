//! The statistics of times and of accuracy.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The two-sided 95% point of the normal distribution.
const Z95: f64 = 1.959_963_985;

/// A histogram has two to the power of this many buckets for each doubling of the time.
const BUCKET_BITS: u32 = 9;
/// The largest relative error of a percentile that comes from a histogram: half a bucket.
pub const PERCENTILE_ERROR: f64 = 1.0 / (2 << BUCKET_BITS) as f64;

pub fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

/// Times per batch or query: their summary, and the samples that were kept, in the order they were taken.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Distribution {
    pub count: usize,
    pub total_ms: f64,
    pub mean_ms: f64,
    pub median_ms: f64,
    pub p90_ms: f64,
    pub p99_ms: f64,
    pub min_ms: f64,
    pub max_ms: f64,
    pub median_ci95_ms: [f64; 2],
    pub samples_ms: Vec<f64>,
}

impl Distribution {
    /// `None` without samples.
    pub fn of(samples: impl IntoIterator<Item = Duration>) -> Option<Self> {
        let samples: Vec<Duration> = samples.into_iter().collect();
        let mut tally = Tally::default();
        samples.iter().for_each(|&sample| tally.add(sample));
        tally.distribution(samples)
    }
}

/// The exact count, total and extremes of some times, and a histogram of them with logarithmic buckets.
#[derive(Debug, Default)]
pub struct Tally {
    count: usize,
    total: Duration,
    extremes: Option<(Duration, Duration)>,
    /// How many times fell into each bucket, by the bucket's middle in nanoseconds.
    buckets: BTreeMap<u64, usize>,
}

impl Tally {
    pub fn add(&mut self, time: Duration) {
        self.count += 1;
        self.total += time;
        self.extremes = Some(self.extremes.map_or((time, time), |(min, max)| (min.min(time), max.max(time))));
        let nanoseconds = time.as_nanos() as u64;
        let width = 1 << nanoseconds.checked_ilog2().unwrap_or(0).saturating_sub(BUCKET_BITS);
        *self.buckets.entry(nanoseconds / width * width + width / 2).or_default() += 1;
    }

    /// `kept` are the times, or some of them, in order. With all of them, the percentiles are exact.
    pub fn distribution(&self, kept: impl IntoIterator<Item = Duration>) -> Option<Distribution> {
        let (min, max) = self.extremes?;
        let samples_ms: Vec<f64> = kept.into_iter().map(milliseconds).collect();
        let sorted = sorted(&samples_ms);
        let is_exact = sorted.len() == self.count;
        let at = |rank: usize| if is_exact { sorted[rank] } else { milliseconds(self.near(rank).unwrap_or(max)) };
        let [low, high] = median_ranks(self.count).map(at);
        let doubt = if is_exact { 0.0 } else { PERCENTILE_ERROR };
        let total_ms = milliseconds(self.total);
        Some(Distribution {
            count: self.count,
            total_ms,
            mean_ms: total_ms / self.count as f64,
            median_ms: interpolated(self.count, 0.5, at),
            p90_ms: interpolated(self.count, 0.9, at),
            p99_ms: interpolated(self.count, 0.99, at),
            min_ms: milliseconds(min),
            max_ms: milliseconds(max),
            median_ci95_ms: [low * (1.0 - doubt), high * (1.0 + doubt)],
            samples_ms,
        })
    }

    /// The middle of the bucket of the time that has `rank` shorter ones.
    pub fn near(&self, rank: usize) -> Option<Duration> {
        let (min, max) = self.extremes?;
        let mut seen = 0;
        let bucket = self.buckets.iter().find(|&(_, count)| {
            seen += count;
            seen > rank
        });
        bucket.map(|(&middle, _)| Duration::from_nanos(middle).clamp(min, max))
    }
}

/// The median of at least one value.
pub fn median(values: &[f64]) -> f64 {
    quantile(&sorted(values), 0.5)
}

/// Wilson's 95% score interval for `hits` out of at least one trial.
pub fn proportion_interval(hits: usize, trials: usize) -> [f64; 2] {
    let (hits, trials) = (hits as f64, trials as f64);
    let centre = hits + Z95 * Z95 / 2.0;
    let reach = Z95 * (hits * (trials - hits) / trials + Z95 * Z95 / 4.0).sqrt();
    let [low, high] = [centre - reach, centre + reach].map(|bound| bound / (trials + Z95 * Z95));
    [low.clamp(0.0, hits / trials), high.clamp(hits / trials, 1.0)]
}

pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

/// Interpolates linearly between the two nearest ranks, as NumPy does by default.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    interpolated(sorted.len(), share, |rank| sorted[rank])
}

fn interpolated(count: usize, share: f64, at: impl Fn(usize) -> f64) -> f64 {
    let rank = share * (count - 1) as f64;
    let (low, high) = (at(rank.floor() as usize), at(rank.ceil() as usize));
    low + (high - low) * rank.fract()
}

/// The order statistics that enclose the median with 95% confidence, whatever the shape of the distribution.
fn median_ranks(count: usize) -> [usize; 2] {
    let rank = ((count as f64 + 1.0 - Z95 * (count as f64).sqrt()) / 2.0).floor().max(1.0) as usize;
    [rank - 1, count - rank]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_to_a_hundred_has_the_textbook_summary() {
        let times = Distribution::of((1..=100).rev().map(Duration::from_millis)).unwrap();
        assert_eq!((times.count, times.total_ms, times.mean_ms, times.median_ms), (100, 5050.0, 50.5, 50.5));
        assert!((times.p90_ms - 90.1).abs() < 1e-9 && (times.p99_ms - 99.01).abs() < 1e-9);
        assert_eq!((times.min_ms, times.max_ms, times.median_ci95_ms), (1.0, 100.0, [40.0, 61.0]));
        assert_eq!(times.samples_ms[0], 100.0);
    }

    #[test]
    fn one_sample_is_its_own_summary_and_none_has_none() {
        let times = Distribution::of([Duration::from_millis(7)]).unwrap();
        assert_eq!((times.median_ms, times.p99_ms, times.median_ci95_ms), (7.0, 7.0, [7.0, 7.0]));
        assert_eq!(Distribution::of([]), None);
    }

    #[test]
    fn wilson_intervals_match_known_values() {
        for (hits, trials, expected) in [(120, 200, [0.5308, 0.6654]), (0, 10, [0.0, 0.2775]), (10, 10, [0.7225, 1.0])]
        {
            let interval = proportion_interval(hits, trials);
            assert!(interval.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{interval:?}");
        }
    }
}
