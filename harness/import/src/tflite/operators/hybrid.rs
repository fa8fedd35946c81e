//! The layers of dynamic-range models: 8-bit weights, and float inputs that are quantized as the model runs.
//!
//! What shares a scale, and whether it has a zero point, follows LiteRT's built-in kernels.

use std::sync::Arc;

use icbench_graph::{Conv, DType, Dynamic, Op, Quantization, Tensor, ValueId};

use super::Call;
use crate::lower::{Emitter, Lowered, divided, pointwise};

/// Whether a layer with these `weights` is such a layer.
pub fn is_hybrid(call: &Call, weights: &Tensor) -> bool {
    call.element().dtype == DType::F32 && weights.ty().element.quant.is_some()
}

/// The weights as the kernels read them: signed and symmetric, even in old files that declare them uint8.
pub fn signed(weights: &Tensor) -> Tensor {
    let quant = weights.ty().element.quant.clone();
    let symmetric = quant.map(|quant| Quantization { zero_points: vec![0; quant.scales.len()], ..quant });
    Tensor::new(weights.shape(), bytemuck::cast_slice::<u8, i8>(weights.bytes()).to_vec()).with_quant(symmetric)
}

/// Each image has its own scale. Only a plain convolution whose filters share one scale has no zero point.
pub fn convolution(emit: &mut Emitter, x: ValueId, conv: Conv, depthwise: bool) -> Lowered {
    let shares_scale = |quant: &Quantization| quant.scales.iter().all(|&scale| scale == quant.scales[0]);
    let symmetric = !depthwise && conv.groups == 1 && conv.weights.ty().element.quant.iter().all(shares_scale);
    let bytes = emit.quantize_by_range(x, emit.shape(x)[0], symmetric)?;
    emit.dynamic_conv(bytes, conv, DType::F32)
}

/// As [`Emitter::fully_connected`]. Each row has its own scale.
pub fn fully_connected(
    emit: &mut Emitter,
    call: &Call,
    x: ValueId,
    weights: Tensor,
    bias: Option<Arc<Tensor>>,
) -> Lowered {
    let plain = pointwise(weights)?;
    let conv = Conv { bias: bias.unwrap_or(plain.bias), activation: call.options.fused_activation()?, ..plain };
    let outputs = conv.weights.shape()[0];
    let depth = conv.weights.shape()[3];
    let rows = divided(emit.graph.ty(x).count(), depth)?;
    let pixels = emit.reshape(x, &[rows, 1, 1, depth])?;
    let bytes = emit.quantize_by_range(pixels, rows, !call.options.asymmetric_inputs)?;
    let product = emit.dynamic_conv(bytes, conv, DType::F32)?;
    emit.reshape(product, &[rows, outputs])
}

/// The floats `x` with each row rounded to its own steps, for a product with a stack of 8-bit matrices.
pub fn rounded_rows(emit: &mut Emitter, call: &Call, x: ValueId) -> Lowered {
    let shape = emit.shape(x);
    let depth = shape.last().copied().unwrap_or(1);
    let rows = divided(emit.graph.ty(x).count(), depth)?;
    let flat = emit.reshape(x, &[rows, depth])?;
    let bytes = emit.quantize_by_range(flat, rows, !call.options.asymmetric_inputs)?;
    let rounded = emit.step(Op::Dynamic(Dynamic::Dequantize), &bytes, None)?;
    emit.reshape(rounded, &shape)
}
