//! Quantized average pooling, means and softmax.

use super::{Multiplier, Output, affine};
use crate::{Activation, Element, Rounding};

/// The stored average of `count` cells whose stored values add up to `sum`; the zero point if there are none.
///
/// Under [`Rounding::Float`], ties go to an even distance from the zero point. Otherwise they go away from stored
/// zero. A pool then clamps to [`Output::min`] and [`Output::max`], as max pooling does.
#[inline]
pub fn average(sum: i32, count: i32, zero_point: i32, rounding: Rounding) -> i32 {
    if count == 0 {
        return zero_point;
    }
    let (sum, count) = (i64::from(sum), i64::from(count));
    if rounding != Rounding::Float {
        return ((sum + sum.signum() * (count / 2)) / count) as i32;
    }
    let (floor, twice_rest) = (sum.div_euclid(count) as i32, 2 * sum.rem_euclid(count));
    floor + i32::from(twice_rest > count || (twice_rest == count && (floor ^ zero_point) & 1 == 1))
}

/// A quantized mean, which divides and rescales in one multiplication.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MeanParams {
    /// The input zero point times the number of elements in each mean.
    pub offset: i32,
    pub multiplier: Multiplier,
    pub output: Output,
}

impl MeanParams {
    pub fn new(count: usize, rounding: Rounding, input: &Element, output: &Element) -> Self {
        let ((input_scale, zero_point), (output_scale, _)) = (affine(input), affine(output));
        let ratio = f64::from(input_scale) / f64::from(output_scale);
        let mut multiplier = Multiplier::new(ratio, rounding);
        // LiteRT divides the mantissa that it has already rounded, and truncates.
        let shift = (count.ilog2() as i32).min(32).min(31 + multiplier.shift);
        multiplier.mantissa = ((i64::from(multiplier.mantissa) << shift) / count as i64) as i32;
        multiplier.shift -= shift;
        multiplier.real = Multiplier::new(ratio / count as f64, rounding).real;
        let output = Output::new(output, Activation::Identity, rounding);
        Self { offset: zero_point.wrapping_mul(count as i32), multiplier, output }
    }

    /// The stored mean of elements whose stored values add up to `sum`.
    #[inline]
    pub fn apply(&self, sum: i32) -> i32 {
        self.output.store(self.multiplier.apply(sum.wrapping_sub(self.offset)))
    }
}

/// A quantized softmax in unsigned 32-bit arithmetic. Both tables are indexed by the row's largest stored value
/// minus the element's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SoftmaxParams {
    /// Exponentials, scaled so that the sum of a row is at most 2^31.
    pub terms: [u32; 256],
    /// The same over the output scale and `2^shift`. Each is below 2^31.
    pub numerators: [u32; 256],
    pub shift: u32,
    pub output: Output,
}

impl SoftmaxParams {
    /// For rows of `length` elements.
    pub fn new(length: usize, beta: f32, input: &Element, output: &Element) -> Self {
        let step = f64::from(affine(input).0) * f64::from(beta);
        let one = (f64::from(1u32 << 31) / length as f64).floor().max(1.0);
        let top = one / f64::from(affine(output).0);
        let shift = (top.log2() - 30.0).ceil().clamp(0.0, 31.0) as u32;
        let table = |top: f64| {
            std::array::from_fn(|below| ((-step * below as f64).exp() * top).round().min(f64::from(i32::MAX)) as u32)
        };
        let mut terms: [u32; 256] = table(one);
        terms[0] = terms[0].max(1);
        let output = Output::new(output, Activation::Identity, Rounding::Float);
        Self { terms, numerators: table(top / f64::from(1u32 << shift)), shift, output }
    }

    /// The stored result of an element `below` the largest of a row whose `terms` add up to `sum`.
    #[inline]
    pub fn apply(&self, below: usize, sum: u32) -> i32 {
        let divisor = (sum >> self.shift).max(1);
        self.output.store(((self.numerators[below] + divisor / 2) / divisor).min(255) as i32)
    }
}
