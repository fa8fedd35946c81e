//! Quantized addition, subtraction and multiplication.

use super::{Multiplier, Output, affine};
use crate::{Activation, BinaryKind, Element, Rounding};

/// Fraction bits that the operands of a sum are given.
const HEADROOM: i32 = 20;

/// Prepares one operand: `(stored - zero_point) * factor`, and then `rescale` if there is one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Operand {
    pub zero_point: i32,
    /// At most 2^20; 1 in a product.
    pub factor: i32,
    /// Present in sums and differences, except under [`Rounding::Float`]. At most one half.
    pub rescale: Option<Multiplier>,
}

impl Operand {
    #[inline]
    pub fn apply(self, stored: i32) -> i32 {
        let widened = (stored - self.zero_point) * self.factor;
        self.rescale.map_or(widened, |rescale| rescale.apply(widened))
    }
}

/// `output.store(multiplier.apply(a.apply(x) ∘ b.apply(y)))`, where `∘` is `kind`. Nothing in it overflows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BinaryParams {
    /// `Add`, `Sub` or `Mul`.
    pub kind: BinaryKind,
    pub a: Operand,
    pub b: Operand,
    pub multiplier: Multiplier,
    pub output: Output,
}

impl BinaryParams {
    pub fn new(
        kind: BinaryKind,
        activation: Activation,
        rounding: Rounding,
        inputs: [&Element; 2],
        output: &Element,
    ) -> Self {
        let (inputs, (output_scale, _)) = (inputs.map(affine), affine(output));
        let [(a_scale, _), (b_scale, _)] = inputs;
        let (largest, unit) = (f64::from(a_scale.max(b_scale)), f64::from(1 << HEADROOM));
        let [a, b] = inputs.map(|(scale, zero_point)| {
            let share = f64::from(scale) / largest;
            let (factor, rescale) = match (kind, rounding) {
                (BinaryKind::Mul, _) => (1, None),
                (_, Rounding::Float) => ((share * unit).round() as i32, None),
                _ => (1 << HEADROOM, Some(Multiplier::new(share / 2.0, rounding))),
            };
            Operand { zero_point, factor, rescale }
        });
        let real = match (kind, rounding) {
            (BinaryKind::Mul, _) => f64::from(a_scale * b_scale / output_scale),
            (_, Rounding::Float) => largest / (unit * f64::from(output_scale)),
            _ => 2.0 * largest / (unit * f64::from(output_scale)),
        };
        let output = Output::new(output, activation, rounding);
        Self { kind, a, b, multiplier: Multiplier::new(real, rounding), output }
    }

    #[inline]
    pub fn apply(&self, a: i32, b: i32) -> i32 {
        let (a, b) = (self.a.apply(a), self.b.apply(b));
        let combined = match self.kind {
            BinaryKind::Mul => a * b,
            BinaryKind::Sub => a - b,
            _ => a + b,
        };
        self.output.store(self.multiplier.apply(combined))
    }
}
