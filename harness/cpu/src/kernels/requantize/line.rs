//! Replaces a fixed-point multiplier by one float multiply-add that gives the same result for every sum.
//!
//! Both never fall as the sum rises, so they agree everywhere if they agree on both sides of each of the output's
//! steps. A line that does so usually exists for an output that is not negative, unless the multiplier is tiny.

use icbench_graph::quant::Multiplier;

/// How far from the multiplier a slope is looked for, in units of its last place.
const NUDGES: [i32; 9] = [0, 1, -1, 2, -2, 3, -3, 4, -4];

/// `sum * slope + offset`, to be rounded with ties to even.
#[derive(Debug, Clone, Copy)]
pub struct Line {
    pub slope: f32,
    pub offset: f32,
}

impl Line {
    /// `fused` says whether the multiply-add rounds once.
    fn at(self, sum: i32, fused: bool) -> f32 {
        let sum = sum as f32;
        if fused { sum.mul_add(self.slope, self.offset) } else { sum * self.slope + self.offset }.round_ties_even()
    }

    /// The line that equals `multiplier` once both are clamped between `low` and `high`, if one is found.
    pub fn fit(multiplier: Multiplier, [low, high]: [i32; 2], fused: bool) -> Option<Self> {
        // A shift to the left can wrap around, and beyond this one a float cannot tell the steps' sums apart.
        if !(-16..=0).contains(&multiplier.shift) || multiplier.mantissa == 0 {
            return None;
        }
        let real = f64::from(multiplier.mantissa) * 2f64.powi(multiplier.shift - 31);
        let steps: Vec<_> = (low + 1..=high).map(|step| (step, first_sum(multiplier, real, step))).collect();
        let with_slope = |slope: f32| {
            // The offsets that put each step's first sum right on the rounding boundary.
            let offsets = steps.iter().map(|&(step, sum)| f64::from(step) - 0.5 - f64::from(sum) * f64::from(slope));
            let least = offsets.clone().reduce(f64::max).unwrap_or(0.0);
            let greatest = offsets.reduce(f64::min).unwrap_or(0.0) + f64::from(slope);
            Self { slope, offset: least.midpoint(greatest) as f32 }
        };
        let agrees = |line: &Self| {
            steps.iter().all(|&(step, sum)| line.at(sum - 1, fused) < step as f32 && line.at(sum, fused) >= step as f32)
        };
        let slopes = NUDGES.map(|nudge| f32::from_bits((real as f32).to_bits().wrapping_add_signed(nudge)));
        slopes.into_iter().map(with_slope).find(agrees)
    }
}

/// The least sum that `multiplier`, which is about `real`, brings to `step` or beyond.
fn first_sum(multiplier: Multiplier, real: f64, step: i32) -> i32 {
    let mut sum = ((f64::from(step) - 0.5) / real) as i32;
    while multiplier.apply(sum) >= step {
        sum -= 1;
    }
    while multiplier.apply(sum) < step {
        sum += 1;
    }
    sum
}

#[cfg(test)]
mod tests {
    use icbench_graph::Rounding;

    use super::*;

    #[test]
    fn a_line_agrees_with_its_multiplier_on_every_sum_and_most_multipliers_have_one() {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut found = 0;
        for turn in 0..60 {
            let real = 2f64.powf(-1.0 - 8.0 * rng.f64());
            let multiplier = Multiplier::new(real, Rounding::Double);
            let fused = turn % 2 == 0;
            let Some(line) = Line::fit(multiplier, [0, 255], fused) else { continue };
            found += 1;
            for sum in (-300..(260.0 / real) as i32).chain([i32::MIN, -1 << 25, 1 << 25, i32::MAX]) {
                assert_eq!(line.at(sum, fused).clamp(0.0, 255.0) as i32, multiplier.apply(sum).clamp(0, 255), "{real}");
            }
        }
        assert!(found > 50, "{found}");
    }
}
