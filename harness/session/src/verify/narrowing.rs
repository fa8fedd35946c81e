//! How much error a narrow float type explains in one model.
//!
//! Networks differ a hundredfold in how they amplify rounding, so no one bound is both tight and safe. Where an answer
//! is beyond the usual bound, the reference runs again with its own weights and results rounded to the narrow type.

use std::sync::Arc;

use half::{bf16, f16};
use icbench_engine::Precision;
use icbench_graph::{Op, Tensor};

/// A back end's error may be this many times the largest of the reference's own.
const MARGIN: f64 = 4.0;
/// With a single pair of classes, a right answer exceeds the margin over this many draws once in 4,000.
const DRAWS: u64 = 8;
/// No model is allowed more: f16's usual bound, for the three bits that bf16 has less.
pub const WIDEST: f64 = 0.16;

/// One way to round every float of a model.
pub struct Narrowing {
    precision: Precision,
    /// Values are multiplied by this while they are rounded. That moves the grid, yet equal values still round alike.
    scale: f32,
}

impl Narrowing {
    /// `op` with its weights rounded, if it has any.
    pub fn weights(&self, op: &Op) -> Op {
        let mut op = op.clone();
        if let Op::Conv(conv) = &mut op {
            self.round(Arc::make_mut(&mut conv.weights));
        }
        op
    }

    pub fn round(&self, tensor: &mut Tensor) {
        let round = |value: f32| match self.precision {
            Precision::F32 => value,
            Precision::F16 => f16::from_f32(value).to_f32(),
            Precision::Bf16 => bf16::from_f32(value).to_f32(),
        };
        for value in tensor.values_mut::<f32>().unwrap_or_default() {
            *value = round(*value * self.scale) / self.scale;
        }
    }
}

/// The error that rounding to `precision` explains. `error_of` gives the reference's own under one narrowing.
///
/// It stops drawing once the bound covers the `wanted` error.
pub fn explained(precision: Precision, wanted: f64, mut error_of: impl FnMut(&Narrowing) -> f64) -> f64 {
    let mut bound = 0.0;
    for draw in 0..DRAWS {
        let error = error_of(&Narrowing { precision, scale: (-(draw as f32) / DRAWS as f32).exp2() });
        // An overflow says nothing about an answer that is finite.
        bound = f64::max(bound, if error.is_finite() { MARGIN * error } else { 0.0 });
        if bound >= wanted {
            break;
        }
    }
    bound
}
