//! The scales of dynamic quantization.

use super::Quantizer;
use crate::Rounding;

/// The least and the greatest of some floats and zero.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Range {
    pub min: f32,
    pub max: f32,
}

impl Range {
    pub fn of(values: &[f32]) -> Self {
        values.iter().fold(Self::default(), |range, &x| Self { min: range.min.min(x), max: range.max.max(x) })
    }

    /// The scale and zero point with which bytes cover the range. That of zeros has the scale 1.
    ///
    /// These are `DynamicQuantizeLinear`'s, and TFLite's asymmetric ones with 128 added to each byte.
    /// If `symmetric`, they are TFLite's with 127 steps on each side of zero.
    pub fn scales(self, symmetric: bool) -> [f32; 2] {
        let scale = if symmetric { self.max.max(-self.min) / 127.0 } else { (self.max - self.min) / 255.0 };
        let scale = if scale < f32::MIN_POSITIVE { 1.0 } else { scale };
        let zero_point = if symmetric { 128 } else { (-self.min / scale).round_ties_even() as u8 };
        [scale, zero_point.into()]
    }

    /// Whether `scales` can be those of floats that are each within `error` of the ones that have this range.
    pub fn allows(self, scales: [f32; 2], symmetric: bool, error: f32) -> bool {
        let moved = |min: f32, max: f32| Self::of(&[(self.min + min).min(0.0), (self.max + max).max(0.0)]);
        let narrowest = moved(error, -error);
        let may_be_zeros = narrowest == Self::default();
        if may_be_zeros && scales == narrowest.scales(symmetric) {
            return true;
        }
        let least_scale = if may_be_zeros { 0.0 } else { narrowest.scales(symmetric)[0] };
        let [greatest_scale, _] = moved(-error, error).scales(symmetric);
        let [_, least_zero] = moved(error, error).scales(symmetric);
        let [_, greatest_zero] = moved(-error, -error).scales(symmetric);
        (least_scale..=greatest_scale).contains(&scales[0]) && (least_zero..=greatest_zero).contains(&scales[1])
    }
}

impl Quantizer {
    /// The quantizer of one run, from its entry in a tensor of scales.
    #[inline]
    pub fn dynamic([scale, zero_point]: [f32; 2]) -> Self {
        Self { scale, zero_point: (zero_point as u8).into(), min: 0, max: 255, rounding: Rounding::Float }
    }
}
