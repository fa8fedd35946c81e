//! The one definition of integer arithmetic. Every back end's kernels give the same bits as these functions.
//!
//! [`Rounding::Double`] and [`Rounding::Single`] follow LiteRT's reference kernels. Nothing here needs a float
//! division or a multiply followed by an add at run time, since GPUs round neither of them predictably.
//!
//! The kind of rounding matters: 7984 times 1583594044 / 2^40 is 11.4991, which is 12 when rounded twice and 11
//! otherwise, and such single steps grow from layer to layer.
//!
//! Stored values travel as `i32`. The constructors take the types of a node of a [`crate::Graph`], and panic on
//! types that the graph would have refused.

mod binary;
mod dynamic;
mod lookup;
mod reduce;

pub use binary::{BinaryParams, Operand};
pub use dynamic::Range;
pub use lookup::{activation_table, requantize_table, table_of};
pub use reduce::{MeanParams, SoftmaxParams, average};

use crate::{Activation, Conv, DType, Element, Rounding};

/// Multiplies a 32-bit sum by a positive real number, and rounds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Multiplier {
    pub rounding: Rounding,
    /// The number is `mantissa * 2^(shift - 31)`, with `0 <= mantissa < 2^31`. Unused under [`Rounding::Float`].
    pub mantissa: i32,
    /// From -31 to 30.
    pub shift: i32,
    /// The number itself, finite. Used only under [`Rounding::Float`].
    pub real: f32,
}

impl Multiplier {
    pub fn new(real: f64, rounding: Rounding) -> Self {
        let (fraction, exponent) = libm::frexp(real.min(f64::from(f32::MAX)));
        let (mantissa, shift) = match (fraction * f64::from(1u32 << 31)).round() as i64 {
            0x8000_0000 => (1 << 30, exponent + 1),
            mantissa => (mantissa as i32, exponent),
        };
        let (mantissa, shift) = match shift {
            ..-31 => (0, 0),
            31.. => (i32::MAX, 30),
            _ => (mantissa, shift),
        };
        Self { rounding, mantissa, shift, real: (real as f32).min(f32::MAX) }
    }

    /// Under [`Rounding::Double`] the left shift wraps; the other results saturate.
    #[inline]
    pub fn apply(self, sum: i32) -> i32 {
        match self.rounding {
            Rounding::Double => {
                let product = i64::from(sum << self.shift.max(0)) * i64::from(self.mantissa);
                shift_right_away((product + (1 << 30)) >> 31, (-self.shift).max(0)) as i32
            }
            Rounding::Single => {
                let shift = 31 - self.shift;
                let scaled = (i64::from(sum) * i64::from(self.mantissa) + (1 << (shift - 1))) >> shift;
                scaled.clamp(i32::MIN.into(), i32::MAX.into()) as i32
            }
            Rounding::Float => (sum as f32 * self.real).round_ties_even() as i32,
        }
    }
}

/// `x / 2^shift`, with ties away from zero.
#[inline]
fn shift_right_away(x: i64, shift: i32) -> i64 {
    if shift == 0 { x } else { (x + (1 << (shift - 1)) - i64::from(x < 0)) >> shift }
}

/// The last step of a quantized operator: add the zero point, and clamp to the type and the activation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Output {
    pub zero_point: i32,
    pub min: i32,
    /// Never below `min`.
    pub max: i32,
}

impl Output {
    /// A byte tensor without quantization counts as scale 1 and zero point 0.
    pub fn new(element: &Element, activation: Activation, rounding: Rounding) -> Self {
        let quantizer = Quantizer::of(element, 0, rounding);
        let (min, max) = activation.bounds().expect("quantized operators only clamp");
        let (min, max) = (quantizer.apply(min), quantizer.apply(max));
        Self { zero_point: quantizer.zero_point, min: min.min(max), max }
    }

    #[inline]
    pub fn store(self, scaled: i32) -> i32 {
        scaled.saturating_add(self.zero_point).max(self.min).min(self.max)
    }
}

/// A quantized convolution. Its sum is `bias + Σ (x - input_zero_point) * (w - weight_zero_point)` over the real
/// cells, wrapping in 32 bits.
#[derive(Debug, Clone, PartialEq)]
pub struct ConvParams {
    pub input_zero_point: i32,
    /// One for each output channel.
    pub weight_zero_points: Vec<i32>,
    /// One for each output channel.
    pub multipliers: Vec<Multiplier>,
    pub output: Output,
}

impl ConvParams {
    pub fn new(conv: &Conv, input: &Element, output: &Element) -> Self {
        let ((input_scale, input_zero_point), (output_scale, _)) = (affine(input), affine(output));
        let weights = conv.weights.ty().element.quant.as_ref().expect("quantized weights");
        let real = |weight_scale: f32| match conv.rounding {
            Rounding::Float => f64::from(input_scale * weight_scale / output_scale),
            // LiteRT's uint8 kernels form this product in single precision, and its int8 kernels in double.
            _ if conv.weights.ty().dtype() == DType::U8 => {
                f64::from(input_scale * weight_scale) / f64::from(output_scale)
            }
            _ => f64::from(input_scale) * f64::from(weight_scale) / f64::from(output_scale),
        };
        let channels = (0..conv.weights.shape()[0]).map(|channel| weights.at(channel));
        let (multipliers, weight_zero_points) =
            channels.map(|(scale, zero)| (Multiplier::new(real(scale), conv.rounding), zero)).unzip();
        let output = Output::new(output, conv.activation, conv.rounding);
        Self { input_zero_point, weight_zero_points, multipliers, output }
    }

    /// The stored result of `sum`, which includes the bias.
    #[inline]
    pub fn requantize(&self, channel: usize, sum: i32) -> i32 {
        self.output.store(self.multipliers[channel].apply(sum))
    }
}

/// A quantized matrix product. Its sum is `Σ (a - zero_points[0]) * (b - zero_points[1])`, wrapping in 32 bits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ProductParams {
    pub zero_points: [i32; 2],
    pub multiplier: Multiplier,
    pub output: Output,
}

impl ProductParams {
    pub fn new(rounding: Rounding, inputs: [&Element; 2], output: &Element) -> Self {
        let [(left_scale, left_zero), (right_scale, right_zero)] = inputs.map(affine);
        let (output_scale, _) = affine(output);
        let real = match rounding {
            Rounding::Float => f64::from(left_scale * right_scale / output_scale),
            _ => f64::from(left_scale * right_scale) / f64::from(output_scale),
        };
        Self {
            zero_points: [left_zero, right_zero],
            multiplier: Multiplier::new(real, rounding),
            output: Output::new(output, Activation::Identity, rounding),
        }
    }

    /// The stored result of `sum`.
    #[inline]
    pub fn requantize(self, sum: i32) -> i32 {
        self.output.store(self.multiplier.apply(sum))
    }
}

/// Turns real numbers into stored 8-bit values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quantizer {
    pub scale: f32,
    pub zero_point: i32,
    pub min: i32,
    pub max: i32,
    pub rounding: Rounding,
}

impl Quantizer {
    /// The quantizer at `index` along the quantized axis; any index serves for a per-tensor quantization.
    pub fn of(element: &Element, index: usize, rounding: Rounding) -> Self {
        let (scale, zero_point) = element.quant.as_ref().map_or((1.0, 0), |quant| quant.at(index));
        let (min, max) = element.dtype.byte_range().expect("an 8-bit type");
        Self { scale, zero_point, min, max, rounding }
    }

    /// NaN gives the zero point.
    #[inline]
    pub fn apply(self, x: f32) -> i32 {
        let steps = x / self.scale;
        let steps = if self.rounding == Rounding::Float { steps.round_ties_even() } else { steps.round() };
        (steps as i32).saturating_add(self.zero_point).max(self.min).min(self.max)
    }

    /// Entry `i` is the least `x` that gives `min + i` or more; entry 0 is minus infinity.
    ///
    /// A device whose division is inexact compares with these to correct its estimate.
    pub fn thresholds(self) -> [f32; 256] {
        // Floats in ascending order, as integers. The mapping is its own inverse.
        let ordered = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
        let float = |rank: i64| f32::from_bits(ordered(rank as i32) as u32);
        std::array::from_fn(|index| {
            let [mut low, mut high] = [f32::NEG_INFINITY, f32::INFINITY].map(|x| ordered(x.to_bits() as i32).into());
            while low < high {
                let middle: i64 = (low + high) >> 1;
                if self.apply(float(middle)) >= self.min + index as i32 {
                    high = middle;
                } else {
                    low = middle + 1;
                }
            }
            float(low)
        })
    }
}

/// The real number that `stored` stands for.
#[inline]
pub fn dequantize(stored: i32, scale: f32, zero_point: i32) -> f32 {
    stored.wrapping_sub(zero_point) as f32 * scale
}

/// The scale and zero point; 1 and 0 for plain bytes.
fn affine(element: &Element) -> (f32, i32) {
    element.per_tensor().unwrap_or((1.0, 0))
}
