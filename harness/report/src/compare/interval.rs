//! Yuen's interval (Biometrika 61, 1974) for the ratio of two sets of times.
//!
//! It is Welch's on trimmed means, so the sides may be unequally noisy, and one disturbed process in five is ignored.
//! It works on logarithms, since noise scales with the time.

use std::f64::consts::FRAC_PI_2;

use icbench_record::stats::sorted;

/// One run in this many is trimmed from each end.
const TRIM: usize = 5;
const INTEGRATION_STEPS: usize = 4096;

/// The times of one side, one from each process.
pub struct Sample {
    /// The trimmed mean of the logarithms.
    mean: f64,
    /// That mean's squared standard error.
    variance: f64,
    freedom: f64,
    /// The least and the greatest logarithm that trimming leaves.
    kept: [f64; 2],
}

impl Sample {
    /// The base for a sample that holds ratios already. Against it, the interval is Tukey and McLaughlin's.
    pub const ONE: Self = Self { mean: 0.0, variance: 0.0, freedom: 1.0, kept: [0.0; 2] };

    /// Of at least one positive time.
    pub fn new(times: impl Iterator<Item = f64>) -> Self {
        let logs = sorted(&times.map(f64::ln).collect::<Vec<_>>());
        let kept = &logs[logs.len() / TRIM..logs.len() - logs.len() / TRIM];
        let winsorized: Vec<_> = logs.iter().map(|log| log.clamp(kept[0], kept[kept.len() - 1])).collect();
        let (middle, count) = (mean(&winsorized), kept.len() as f64);
        let squares: f64 = winsorized.iter().map(|log| (log - middle).powi(2)).sum();
        let variance = squares / (count * (count - 1.0));
        Self { mean: mean(kept), variance, freedom: count - 1.0, kept: [kept[0], kept[kept.len() - 1]] }
    }

    /// The typical time.
    pub fn centre(&self) -> f64 {
        self.mean.exp()
    }

    /// This side's fastest time over `other`'s slowest, after trimming.
    pub fn least_ratio(&self, other: &Self) -> f64 {
        (self.kept[0] - other.kept[1]).exp()
    }

    /// Bounds on this side's time over `base`'s, which miss with probability `risk`. Each side needs three times.
    pub fn ratio_interval(&self, base: &Self, risk: f64) -> [f64; 2] {
        let variance = self.variance + base.variance;
        let freedom =
            variance.powi(2) / [self, base].map(|side| side.variance.powi(2) / side.freedom).iter().sum::<f64>();
        let reach = if variance > 0.0 { student_t(freedom, risk) * variance.sqrt() } else { 0.0 };
        [-reach, reach].map(|offset| (self.mean - base.mean + offset).exp().min(f64::from(f32::MAX)))
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The value that Student's |t| exceeds with probability `risk`.
///
/// With t = √freedom / tan(angle), the density is proportional to sin(angle)^(freedom - 1) on a finite range.
fn student_t(freedom: f64, risk: f64) -> f64 {
    let step = FRAC_PI_2 / INTEGRATION_STEPS as f64;
    let density = |index: usize| ((index as f64 + 0.5) * step).sin().powf(freedom - 1.0);
    let masses: Vec<_> = (0..INTEGRATION_STEPS).map(density).collect();
    let (mut tail, mut angle) = (risk * masses.iter().sum::<f64>(), 0.0);
    for mass in masses {
        if mass >= tail {
            angle += step * tail / mass;
            break;
        }
        tail -= mass;
        angle += step;
    }
    freedom.sqrt() / angle.tan()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_tables() {
        for (freedom, risk, expected) in
            [(2.0, 0.05, 4.303), (4.0, 0.001, 8.610), (10.0, 0.01, 3.169), (1e3, 0.05, 1.962)]
        {
            assert!((student_t(freedom, risk) - expected).abs() < 1e-3, "{freedom} degrees, risk {risk}");
        }
    }

    /// The bounds are those of SciPy's `ttest_ind(..., equal_var=False, trim=0.2)` on the logarithms.
    #[test]
    fn the_interval_matches_scipy() {
        let base = Sample::new([10.0, 10.2, 9.9, 10.1, 14.0].into_iter());
        let new = Sample::new([11.0, 11.4, 10.9, 11.1, 11.3, 10.7].into_iter());
        let [low, high] = new.ratio_interval(&base, 0.05);
        assert!((low - 1.059335).abs() < 1e-5 && (high - 1.134913).abs() < 1e-5, "{low} to {high}");
    }

    #[test]
    fn ratios_have_the_interval_of_one_trimmed_mean() {
        let ratios = Sample::new([-9.0, 0.1, 0.2, 0.3, 9.0].into_iter().map(f64::exp));
        // Winsorized, the squares sum to 0.04. Three values are kept, so t has two degrees of freedom.
        let reach = 4.303 * (0.04_f64 / 6.0).sqrt();
        let [low, high] = ratios.ratio_interval(&Sample::ONE, 0.05).map(f64::ln);
        assert!((low - 0.2 + reach).abs() < 1e-4 && (high - 0.2 - reach).abs() < 1e-4, "{low} to {high}");
    }

    #[test]
    fn intervals_cover_the_true_ratio_about_as_often_as_they_claim() {
        let mut random = fastrand::Rng::with_seed(1);
        for runs in [3, 5, 10] {
            let mut side = |time: f64, noise: f64| {
                Sample::new((0..runs).map(|_| time * (noise * (0..12).map(|_| random.f64() - 0.5).sum::<f64>()).exp()))
            };
            let intervals = (0..1000).map(|_| side(11.0, 0.04).ratio_interval(&side(10.0, 0.02), 0.05));
            let covered = intervals.filter(|[low, high]| (*low..*high).contains(&1.1)).count();
            assert!((925..=985).contains(&covered), "{covered} of 1000 with {runs} runs");
        }
    }
}
