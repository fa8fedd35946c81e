//! Output element types, and which types each operator takes.

use super::require;
use crate::{Activation, BinaryKind, Conv, DType, Element, Op, PoolKind, TensorType};

/// The families of element types that arithmetic operators tell apart.
#[derive(Clone, Copy, PartialEq)]
enum Family {
    Float,
    /// 8 bits with one scale and zero point.
    Quantized,
    /// Integers without a scale.
    Integer,
    /// Quantized per axis, or in 32 bits.
    Other,
}

fn family(element: &Element) -> Family {
    match (element.dtype, &element.quant) {
        (DType::F32, _) => Family::Float,
        (_, None) => Family::Integer,
        _ if element.per_tensor().is_some() => Family::Quantized,
        _ => Family::Other,
    }
}

pub fn infer(op: &Op, inputs: &[&TensorType], asked: Option<Element>) -> Result<Element, String> {
    use Family::{Float, Integer, Other, Quantized};
    let x = &inputs[0].element;
    let y = asked.unwrap_or_else(|| match op {
        Op::ScaleShift { .. } | Op::Dequantize => DType::F32.into(),
        Op::ArgMax { .. } => DType::I32.into(),
        _ => x.clone(),
    });
    let all = |wanted: Family| family(&y) == wanted && inputs.iter().all(|input| family(&input.element) == wanted);
    let kept = || family(x) != Other && inputs.iter().all(|input| input.element == y);
    let clamps = |activation: &Activation| activation.bounds().is_some();
    let is_byte = |element: &Element| element.dtype.byte_range().is_some() && family(element) != Other;
    let fits = match op {
        Op::Conv(conv) => {
            check_parameters(conv, family(x))?;
            all(Float) || (all(Quantized) && inputs.len() == 1 && clamps(&conv.activation))
        }
        Op::Pool(pool) => {
            let defined = match pool.kind {
                PoolKind::Max => all(Float) || is_byte(x),
                PoolKind::Average => all(Float) || all(Quantized),
                PoolKind::L2 => all(Float),
            };
            defined && kept() && clamps(&pool.activation)
        }
        Op::Mean { .. } => all(Float) || all(Quantized),
        Op::Softmax { beta, .. } => beta.is_finite() && (all(Float) || (all(Quantized) && *beta > 0.0)),
        Op::Binary { kind, activation, .. } => {
            let scalable = matches!(kind, BinaryKind::Add | BinaryKind::Sub | BinaryKind::Mul);
            all(Float)
                || (all(Quantized) && scalable && clamps(activation))
                || (all(Integer) && kept() && *activation == Activation::Identity)
        }
        Op::MatMul | Op::Unary(_) | Op::Lrn { .. } | Op::L2Normalize { .. } | Op::Interpolate { .. } => all(Float),
        Op::QuantizedMatMul { .. } => all(Quantized),
        Op::Dynamic(_) => unreachable!("dynamic quantization has its own rules"),
        Op::Attention(attention) => attention.scale.is_finite() && all(Float),
        Op::LayerNorm(norm) | Op::GroupNorm { norm, .. } => norm.epsilon >= 0.0 && all(Float),
        Op::ScaleShift { .. } => family(&y) == Float && (family(x) == Float || *x == DType::U8.into()),
        Op::ArgMax { .. } => family(x) != Other && family(&y) == Integer && y.dtype.size() >= 4,
        Op::Pad { .. } | Op::Concat { .. } | Op::Slice { .. } | Op::Gather { .. } | Op::Transpose { .. } => kept(),
        Op::Reshape { .. } => x.dtype == y.dtype,
        Op::Cast => y.quant.is_none(),
        Op::Quantize { .. } => family(x) == Float && y.quant.is_some() && y.dtype.byte_range().is_some(),
        Op::Dequantize => x.quant.is_some() && family(&y) == Float,
        Op::Lookup { .. } => is_byte(x) && is_byte(&y),
    };
    let given = || inputs.iter().map(|input| describe(&input.element)).collect::<Vec<_>>().join(" and ");
    require!(fits, "with these settings it is not defined from {} to {}", given(), describe(&y));
    Ok(y)
}

fn check_parameters(conv: &Conv, input: Family) -> Result<(), String> {
    let (weights, bias) = (conv.weights.ty(), conv.bias.ty());
    weights.check()?;
    let fits = if input == Family::Float {
        weights.dtype() == DType::F32 && bias.dtype() == DType::F32
    } else {
        has_byte_weights(conv)? && bias.dtype() == DType::I32
    };
    require!(fits, "{} weights and a {} bias do not suit its input", describe(&weights.element), bias.dtype());
    Ok(())
}

/// Whether the weights are 8-bit, and quantized whole or by output channel.
pub fn has_byte_weights(conv: &Conv) -> Result<bool, String> {
    let weights = conv.weights.ty();
    weights.check()?;
    let by_channel = weights.element.quant.as_ref().is_some_and(|quant| quant.is_per_tensor() || quant.axis == 0);
    Ok(by_channel && weights.dtype().byte_range().is_some())
}

fn describe(element: &Element) -> String {
    match (element.per_tensor(), &element.quant) {
        (Some((scale, zero)), _) => format!("{} (scale {scale}, zero point {zero})", element.dtype),
        (None, Some(_)) => format!("{} (quantized per axis)", element.dtype),
        (None, None) => element.dtype.to_string(),
    }
}
