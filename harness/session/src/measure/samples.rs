//! What the loop keeps of its batches, in bounded memory however long it runs.

use std::time::Duration;

use super::Sample;
use super::reservoir::Reservoir;
use icbench_record::stats::{Distribution, Tally};

/// One of the times of a batch.
#[derive(Debug, Clone, Copy)]
pub enum Time {
    Load,
    Predict,
    Device,
    Upload,
    Compute,
    Readback,
}

impl Time {
    const ALL: [Self; 6] = [Self::Load, Self::Predict, Self::Device, Self::Upload, Self::Compute, Self::Readback];

    fn of(self, sample: &Sample) -> Option<Duration> {
        match self {
            Self::Load => Some(sample.load),
            Self::Predict => Some(sample.predict),
            Self::Device => Some(sample.device?.total),
            Self::Upload => sample.device?.upload,
            Self::Compute => Some(sample.device?.compute),
            Self::Readback => sample.device?.readback,
        }
    }
}

/// Tallies of every batch that counts, and a uniform random subset of all batches.
#[derive(Debug)]
pub struct Samples {
    /// A batch with fewer images stays out of the distributions.
    least_images: usize,
    images: usize,
    /// The batches that count, and their images.
    counted: usize,
    counted_images: usize,
    /// Of each stream's first inference.
    cold: [Tally; Time::ALL.len()],
    warm: [Tally; Time::ALL.len()],
    reservoir: Reservoir<Sample>,
}

impl Samples {
    pub fn new(least_images: usize) -> Self {
        let (cold, warm) = Default::default();
        Self { least_images, images: 0, counted: 0, counted_images: 0, cold, warm, reservoir: Reservoir::default() }
    }

    pub fn add(&mut self, sample: Sample) {
        if sample.images >= self.least_images {
            let tallies = if sample.cold { &mut self.cold } else { &mut self.warm };
            for (tally, time) in tallies.iter_mut().zip(Time::ALL) {
                time.of(&sample).into_iter().for_each(|time| tally.add(time));
            }
            self.counted += 1;
            self.counted_images += sample.images;
        }
        self.reservoir.add(sample);
        self.images += sample.images;
    }

    /// How many batches there were, short ones too.
    pub fn count(&self) -> usize {
        self.reservoir.seen()
    }

    /// How many images they held.
    pub fn images(&self) -> usize {
        self.images
    }

    /// The mean number of images in the batches that count.
    pub fn images_per_batch(&self) -> f64 {
        self.counted_images as f64 / self.counted.max(1) as f64
    }

    /// The batches that were kept, in the order they were taken.
    pub fn kept(&self) -> Vec<Sample> {
        self.reservoir.kept()
    }

    /// Of the warm batches that count, or of the cold ones if there is nothing else.
    pub fn distribution(&self, time: Time) -> Option<Distribution> {
        let kept = self.kept();
        let has_warm = kept.iter().any(|sample| !sample.cold);
        let is_steady = |sample: &&Sample| sample.images >= self.least_images && sample.cold != has_warm;
        let tallies = if has_warm { &self.warm } else { &self.cold };
        tallies[time as usize].distribution(kept.iter().filter(is_steady).filter_map(|sample| time.of(sample)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::reservoir::KEPT;
    use icbench_record::stats::{PERCENTILE_ERROR, median};

    #[test]
    fn a_long_run_keeps_exact_totals_close_percentiles_and_its_drift() {
        let mut random = fastrand::Rng::with_seed(1);
        let slowing = (0..300_000).map(|batch| Duration::from_nanos(20_000 + batch / 30 + random.u64(..5_000)));
        let times: Vec<Duration> = slowing.collect();
        let mut samples = Samples::new(1);
        for &predict in &times {
            let (predict_start, load) = Default::default();
            samples.add(Sample {
                stream: 0,
                images: 1,
                cold: false,
                predict_start,
                load,
                prefetch: None,
                predict,
                device: None,
            });
        }
        let exact = Distribution::of(times).unwrap();
        let kept = samples.distribution(Time::Predict).unwrap();
        assert_eq!(
            (kept.count, kept.total_ms, kept.min_ms, kept.max_ms),
            (300_000, exact.total_ms, exact.min_ms, exact.max_ms)
        );
        for (kept, exact) in
            [(kept.median_ms, exact.median_ms), (kept.p90_ms, exact.p90_ms), (kept.p99_ms, exact.p99_ms)]
        {
            assert!((kept / exact - 1.0).abs() <= PERCENTILE_ERROR, "{kept} for {exact}");
        }
        assert!(kept.median_ci95_ms[0] <= exact.median_ms && exact.median_ms <= kept.median_ci95_ms[1]);
        assert_eq!(kept.samples_ms.len(), KEPT);
        let last_third = |times: &[f64]| median(&times[times.len() * 2 / 3..]);
        assert!((last_third(&kept.samples_ms) / last_third(&exact.samples_ms) - 1.0).abs() < 0.01);
        assert_eq!(samples.distribution(Time::Load).unwrap().median_ms, 0.0);
    }
}
