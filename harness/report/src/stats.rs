//! Summaries of samples that are small enough to keep for thousands of runs.

use icbench_record::stats::{quantile, sorted};
use serde::Serialize;

const BINS: usize = 32;
const DRIFT_STEPS: usize = 32;

pub fn median(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| quantile(&sorted(values), 0.5))
}

/// Four significant digits, which is all that a chart shows.
pub fn rounded(value: f64) -> f32 {
    format!("{value:.3e}").parse().unwrap_or(value as f32)
}

/// How a run's times are spread, and how they moved. All in milliseconds.
#[derive(Debug, Serialize)]
pub struct Shape {
    /// The minimum, the three quartiles, and the 99th percentile.
    quantiles: [f32; 5],
    /// Counts in equal bins from the minimum to the 99th percentile. Slower samples are in the last.
    histogram: [u32; BINS],
    /// The medians of equal stretches of the run, in order.
    drift: Vec<f32>,
}

impl Shape {
    pub fn of(samples: &[f64]) -> Option<Self> {
        let ordered = sorted(samples);
        let (low, high) = (*ordered.first()?, quantile(&ordered, 0.99));
        let mut histogram = [0; BINS];
        for sample in samples {
            // Where all samples are equal the share is NaN, which the cast makes bin 0.
            histogram[(((sample - low) / (high - low) * BINS as f64) as usize).min(BINS - 1)] += 1;
        }
        let steps = DRIFT_STEPS.min(samples.len());
        let stretch = |step: usize| &samples[step * samples.len() / steps..(step + 1) * samples.len() / steps];
        Some(Self {
            quantiles: [0.0, 0.25, 0.5, 0.75, 0.99].map(|share| rounded(quantile(&ordered, share))),
            histogram,
            drift: (0..steps).filter_map(|step| median(stretch(step))).map(rounded).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_counts_every_sample_and_keeps_their_order() {
        let shape = Shape::of(&(1..=101).rev().map(f64::from).collect::<Vec<_>>()).unwrap();
        assert_eq!(shape.quantiles, [1.0, 26.0, 51.0, 76.0, 100.0]);
        assert_eq!(shape.histogram.iter().sum::<u32>(), 101);
        assert_eq!((shape.drift.len(), shape.drift[0], shape.drift[31]), (32, 100.0, 2.5));
    }

    #[test]
    fn few_or_equal_samples_have_a_shape_and_none_have_none() {
        let shape = Shape::of(&[2.0; 3]).unwrap();
        assert_eq!((shape.histogram[0], shape.drift), (3, vec![2.0; 3]));
        assert!(Shape::of(&[]).is_none());
    }
}
