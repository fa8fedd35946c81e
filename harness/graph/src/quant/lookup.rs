//! Tables for [`crate::Op::Lookup`].

use super::{Multiplier, Output, Quantizer, affine, dequantize, shift_right_away};
use crate::{Activation, DType, Element, Rounding};

/// Tabulates `function`, which takes a stored value of type `input` and gives a stored value.
pub fn table_of(input: DType, function: impl Fn(i32) -> i32) -> Box<[u8; 256]> {
    let stored = |byte: usize| if input == DType::I8 { i32::from(byte as i8) } else { byte as i32 };
    Box::new(std::array::from_fn(|byte| function(stored(byte)) as u8))
}

/// Moves values to another scale, zero point or type: TFLite's `QUANTIZE` between 8-bit tensors.
pub fn requantize_table(input: &Element, output: &Element, rounding: Rounding) -> Box<[u8; 256]> {
    activation_table(Activation::Identity, input, output, rounding)
}

/// Under [`Rounding::Float`]: dequantize, apply and quantize. Otherwise what LiteRT's kernel for the activation gives.
pub fn activation_table(
    activation: Activation,
    input: &Element,
    output: &Element,
    rounding: Rounding,
) -> Box<[u8; 256]> {
    let ((scale, zero_point), quantizer) = (affine(input), Quantizer::of(output, 0, rounding));
    let real = |stored: i32| activation.apply(dequantize(stored, scale, zero_point));
    let full = Output::new(output, Activation::Identity, rounding);
    let table = |function: &dyn Fn(i32) -> i32| table_of(input.dtype, function);
    let rescaled = |ratio: f64, stored: i32| Multiplier::new(ratio, rounding).apply(stored - zero_point);
    let ratio = f64::from(scale / quantizer.scale);
    match activation {
        _ if rounding == Rounding::Float => table(&|stored| quantizer.apply(real(stored))),
        Activation::Identity => {
            table(&|stored| full.store(rescaled(f64::from(scale) / f64::from(quantizer.scale), stored)))
        }
        Activation::Clamp { .. } => {
            let clamped = Output::new(output, activation, rounding);
            table(&|stored| clamped.store(rescaled(ratio, stored)))
        }
        Activation::LeakyRelu { alpha } if alpha >= 0.0 => {
            let below = f64::from(scale * alpha / quantizer.scale);
            table(&|stored| full.store(rescaled(if stored < zero_point { below } else { ratio }, stored)))
        }
        Activation::HardSwish if ratio < 128.0 => {
            table(&|stored| full.store(hard_swish(stored - zero_point, scale, quantizer.scale)))
        }
        _ => table(&|stored| full.store((real(stored) * quantizer.scale.recip()).round() as i32)),
    }
}

/// LiteRT's hard-swish in 16-bit fixed point, from input steps to output steps.
fn hard_swish(steps: i32, input_scale: f32, output_scale: f32) -> i32 {
    const ONE: i64 = 1 << 15;
    let narrow = |real: f32| {
        let Multiplier { mantissa, shift, .. } = Multiplier::new(real.into(), Rounding::Double);
        (((i64::from(mantissa) + ONE) >> 16).min(ONE - 1), shift)
    };
    let times = |x: i64, mantissa: i64| (x * mantissa + ONE / 2) >> 15;
    let saturated = |x: i64| x.clamp(-ONE, ONE - 1);

    let (fine, fine_scale) = (i64::from(steps) * 128, input_scale / 128.0);
    // The gate is x / 3, saturated to -1..1, and then moved to 0..1.
    let third = match narrow(fine_scale / (3.0 / 32768.0)) {
        (mantissa, shift @ 1..) => saturated(times(saturated(fine << (shift - 1)), mantissa) * 2),
        (mantissa, shift) => shift_right_away(times(fine, mantissa), -shift),
    };
    let gate = (third + ONE) >> 1;
    let (mantissa, shift) = narrow(fine_scale / output_scale);
    shift_right_away(gate * times(fine, mantissa) / ONE, (-shift).max(0)) as i32
}
