//! The statistics of times and of accuracy.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The two-sided 95% point of the normal distribution.
const Z95: f64 = 1.959_963_985;

pub fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

/// Times per batch: the samples in the order they were taken, and their summary.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
        let samples_ms: Vec<f64> = samples.into_iter().map(milliseconds).collect();
        let sorted = sorted(&samples_ms);
        let (&min_ms, &max_ms) = (sorted.first()?, sorted.last()?);
        let total_ms = samples_ms.iter().sum();
        Some(Self {
            count: sorted.len(),
            total_ms,
            mean_ms: total_ms / sorted.len() as f64,
            median_ms: quantile(&sorted, 0.5),
            p90_ms: quantile(&sorted, 0.9),
            p99_ms: quantile(&sorted, 0.99),
            min_ms,
            max_ms,
            median_ci95_ms: median_interval(&sorted),
            samples_ms,
        })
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
    let rank = share * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    low + (high - low) * rank.fract()
}

/// The order statistics that enclose the median with 95% confidence, whatever the shape of the distribution.
fn median_interval(sorted: &[f64]) -> [f64; 2] {
    let count = sorted.len() as f64;
    let rank = ((count + 1.0 - Z95 * count.sqrt()) / 2.0).floor().max(1.0) as usize;
    [sorted[rank - 1], sorted[sorted.len() - rank]]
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
