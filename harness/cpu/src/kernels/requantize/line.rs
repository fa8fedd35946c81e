//! Replaces a fixed-point multiplier by float multiply-adds that give the same result for every sum.
//!
//! Both never fall as the sum rises, so they agree everywhere if they agree on both sides of each of the output's
//! steps. A line that does so nearly always exists for an output that is not negative, unless the multiplier is tiny.

use icbench_graph::quant::Multiplier;

/// A line gives this for the lowest output. All 256 outputs then have one exponent, and so are rounded alike.
pub const BASE: f32 = 256.0;

/// The bits of those floats that lie below their whole part.
pub const FRACTION_BITS: i32 = 15;

/// `(sum + shift) * (slope + fine_slope) + offset`, whose whole part counts.
///
/// The shift is a whole number that leaves the offset small, and so precise.
#[derive(Debug, Clone, Copy, Default)]
pub struct Line {
    pub shift: f32,
    pub slope: f32,
    pub fine_slope: f32,
    pub offset: f32,
}

impl Line {
    /// As the kernels compute it, if their multiply-add rounds once.
    fn at(self, sum: i32) -> f32 {
        let shifted = sum as f32 + self.shift;
        shifted.mul_add(self.slope, shifted.mul_add(self.fine_slope, self.offset))
    }

    /// The line that equals `multiplier` on all `sums` once both are clamped between `low` and `high`, if there is one.
    pub fn fit(multiplier: Multiplier, sums: [i32; 2], [low, high]: [i32; 2]) -> Option<Self> {
        // A shift to the left can wrap around.
        if multiplier.shift > 0 {
            return None;
        }
        let level = |step: i32| BASE + (step - low) as f32;
        let [least, greatest] = sums.map(|sum| multiplier.apply(sum).clamp(low, high));
        if least == greatest {
            return Some(Self { offset: level(least), ..Self::default() });
        }
        // Beyond this, a float cannot tell neighbouring sums apart.
        if multiplier.shift < -FRACTION_BITS {
            return None;
        }
        let real = f64::from(multiplier.mantissa) * 2f64.powi(multiplier.shift - 31);
        let steps: Vec<_> =
            (least + 1..=greatest).map(|step| (level(step), first_sum(multiplier, real, step))).collect();
        // The offsets with which each step's first sum would only just be rounded up to it.
        let half_place = 0.5f64.powi(FRACTION_BITS + 1);
        let offsets = steps.iter().map(|&(level, sum)| f64::from(level) - half_place - f64::from(sum) * real);
        let offset = offsets.clone().reduce(f64::max)?.midpoint(offsets.reduce(f64::min)? + real);
        let shift = (offset / real).round() as f32;
        let slope = real as f32;
        let fine_slope = (real - f64::from(slope)) as f32;
        let line = Self { shift, slope, fine_slope, offset: (offset - f64::from(shift) * real) as f32 };
        let steps_agree = steps.iter().all(|&(level, sum)| line.at(sum - 1) < level && line.at(sum) >= level);
        let ends_agree = sums.map(|sum| line.at(sum).clamp(BASE, level(high)).floor()) == [least, greatest].map(level);
        (steps_agree && ends_agree).then_some(line)
    }
}

/// The least sum that `multiplier`, which is `real`, brings to `step` or beyond.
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

    fn assert_agrees(line: Line, multiplier: Multiplier, sums: impl Iterator<Item = i32>) {
        for sum in sums {
            let stored = (line.at(sum).clamp(BASE, BASE + 255.0) as i32) - BASE as i32;
            assert_eq!(stored, multiplier.apply(sum).clamp(0, 255), "{multiplier:?} on {sum}");
        }
    }

    #[test]
    fn a_usual_multiplier_has_a_line_that_agrees_with_it_on_every_sum() {
        let mut rng = fastrand::Rng::with_seed(0);
        for real in (0..40).map(|_| 2f64.powf(-13.0 * rng.f64())).chain([0.5, 0.375, 1.0 / 1024.0]) {
            let multiplier = Multiplier::new(real, Rounding::Double);
            let line = Line::fit(multiplier, [i32::MIN, i32::MAX], [0, 255]).unwrap();
            assert_agrees(
                line,
                multiplier,
                (-300..(260.0 / real) as i32).chain([i32::MIN, -1 << 25, 1 << 25, i32::MAX]),
            );
        }
    }

    #[test]
    fn a_line_for_some_sums_agrees_up_to_their_ends() {
        for (real, sums) in [(1e-8, [1_200_000_000, 1_200_100_000]), (0.003, [7_000, 30_000]), (0.01, [-900, 160])] {
            let multiplier = Multiplier::new(real, Rounding::Double);
            assert_agrees(Line::fit(multiplier, sums, [0, 255]).unwrap(), multiplier, sums[0]..=sums[1]);
        }
    }

    #[test]
    fn ties_away_from_zero_have_no_line_through_negative_outputs() {
        assert!(Line::fit(Multiplier::new(0.003, Rounding::Double), [i32::MIN, i32::MAX], [-128, 127]).is_none());
    }
}
