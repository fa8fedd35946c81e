//! What the loop keeps of its batches, in bounded memory however long it runs.

use std::time::Duration;

use super::Sample;
use icbench_record::stats::{Distribution, Tally};

/// So many batches are kept whole.
pub const KEPT: usize = 10_000;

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

/// Tallies of every full batch, and a uniform random subset of all batches.
#[derive(Debug)]
pub struct Samples {
    batch_size: usize,
    batches: usize,
    images: usize,
    /// Of each stream's first inference.
    cold: [Tally; Time::ALL.len()],
    warm: [Tally; Time::ALL.len()],
    /// A reservoir: each with its number, in no order.
    kept: Vec<(usize, Sample)>,
    random: fastrand::Rng,
}

impl Samples {
    pub fn new(batch_size: usize) -> Self {
        let (cold, warm) = Default::default();
        Self { batch_size, batches: 0, images: 0, cold, warm, kept: Vec::new(), random: fastrand::Rng::with_seed(0) }
    }

    pub fn add(&mut self, sample: Sample) {
        if sample.images == self.batch_size {
            let tallies = if sample.cold { &mut self.cold } else { &mut self.warm };
            for (tally, time) in tallies.iter_mut().zip(Time::ALL) {
                time.of(&sample).into_iter().for_each(|time| tally.add(time));
            }
        }
        if self.batches < KEPT {
            self.kept.push((self.batches, sample));
        } else if let Some(place) = self.kept.get_mut(self.random.usize(..=self.batches)) {
            *place = (self.batches, sample);
        }
        self.batches += 1;
        self.images += sample.images;
    }

    /// How many batches there were, short ones too.
    pub fn count(&self) -> usize {
        self.batches
    }

    /// How many images they held.
    pub fn images(&self) -> usize {
        self.images
    }

    /// The batches that were kept, in the order they were taken.
    pub fn kept(&self) -> Vec<Sample> {
        let mut kept = self.kept.clone();
        kept.sort_unstable_by_key(|&(number, _)| number);
        kept.into_iter().map(|(_, sample)| sample).collect()
    }

    /// Of the full, warm batches, or of the cold ones if there is nothing else.
    pub fn distribution(&self, time: Time) -> Option<Distribution> {
        let has_warm = self.kept.iter().any(|(_, sample)| !sample.cold);
        let is_steady = |sample: &&Sample| sample.images == self.batch_size && sample.cold != has_warm;
        let tallies = if has_warm { &self.warm } else { &self.cold };
        tallies[time as usize].distribution(self.kept().iter().filter(is_steady).filter_map(|sample| time.of(sample)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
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
