//! Operators that work on one element at a time.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::movement::broadcast;
use crate::quant::{BinaryParams, Quantizer};
use crate::{Activation, BinaryKind, DType, Rounding, Tensor, TensorType};

impl Activation {
    /// The factors of `x` and of `x^3` inside the `tanh` of [`Activation::GeluTanh`].
    pub const GELU_TANH_TERMS: [f32; 2] = [FRAC_2_SQRT_PI * FRAC_1_SQRT_2, FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * 0.044715];

    #[inline]
    pub fn apply(self, x: f32) -> f32 {
        let sigmoid = |x: f32| 1.0 / (1.0 + (-x).exp());
        match self {
            Self::Identity => x,
            Self::Clamp { min, max } => x.max(min).min(max),
            Self::LeakyRelu { alpha } if x < 0.0 => alpha * x,
            Self::Elu { alpha } if x < 0.0 => alpha * x.exp_m1(),
            Self::LeakyRelu { .. } | Self::Elu { .. } => x,
            Self::Sigmoid => sigmoid(x),
            Self::Tanh => x.tanh(),
            Self::HardSigmoid { alpha, beta } => (alpha * x + beta).clamp(0.0, 1.0),
            Self::HardSwish => x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
            Self::Silu => x * sigmoid(x),
            Self::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Self::Floor => x.floor(),
            Self::Abs => x.abs(),
            Self::Sqrt => x.sqrt(),
            Self::Ln => x.ln(),
            Self::Ln1p => x.ln_1p(),
            Self::Exp => x.exp(),
            Self::Erf => libm::erff(x),
            Self::Gelu => 0.5 * x * libm::erfcf(-x * FRAC_1_SQRT_2),
            Self::GeluTanh => {
                let [linear, cubic] = Self::GELU_TANH_TERMS;
                x * sigmoid(2.0 * x * (linear + cubic * x * x))
            }
        }
    }
}

impl BinaryKind {
    #[inline]
    pub fn apply(self, a: f32, b: f32) -> f32 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::PRelu if a > 0.0 => a,
            Self::PRelu => a * b,
        }
    }

    /// On plain integers. The result is then cut to the width of their type.
    #[inline]
    pub fn apply_integer(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Div if b == 0 => 0,
            Self::Div => a.wrapping_div(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::PRelu if a > 0 => a,
            Self::Mul | Self::PRelu => a.wrapping_mul(b),
        }
    }
}

pub fn binary(
    kind: BinaryKind,
    activation: Activation,
    rounding: Rounding,
    inputs: [&Tensor; 2],
    ty: &TensorType,
) -> Tensor {
    let [a, b] = inputs.map(|input| broadcast(input, &ty.shape));
    if let (Some(a), Some(b)) = (a.values::<f32>(), b.values::<f32>()) {
        let values = a.iter().zip(b).map(|(&a, &b)| activation.apply(kind.apply(a, b)));
        return Tensor::new(ty.shape.clone(), values.collect());
    }
    let pairs = a.to_integers().into_iter().zip(b.to_integers());
    if ty.element.quant.is_none() {
        return Tensor::from_integers(ty, pairs.map(|(a, b)| kind.apply_integer(a, b)));
    }
    let params = BinaryParams::new(kind, activation, rounding, inputs.map(|input| &input.ty().element), &ty.element);
    Tensor::from_integers(ty, pairs.map(|(a, b)| params.apply(a as i32, b as i32).into()))
}

pub fn scale_shift(x: &Tensor, axis: usize, scale: &[f32], shift: &[f32]) -> Tensor {
    let values = x.to_real().into_iter().zip(x.ty().indices_along(axis));
    Tensor::new(x.shape(), values.map(|(x, index)| x * scale[index] + shift[index]).collect())
}

pub fn cast(x: &Tensor, ty: &TensorType) -> Tensor {
    let (min, max) = ty.dtype().integer_range();
    match (x.values::<f32>(), ty.dtype()) {
        (Some(_), DType::F32) => x.clone(),
        (Some(values), _) => Tensor::from_integers(ty, values.iter().map(|&x| (x as i64).clamp(min, max))),
        (None, _) => Tensor::from_integers(ty, x.to_integers()),
    }
}

pub fn quantize(x: &Tensor, rounding: Rounding, ty: &TensorType) -> Tensor {
    let values = x.to_real().into_iter().zip(ty.quantization_indices());
    Tensor::from_integers(ty, values.map(|(x, index)| Quantizer::of(&ty.element, index, rounding).apply(x).into()))
}
