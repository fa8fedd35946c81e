//! Layers with weights or windows, and resizing.

use std::sync::Arc;

use icbench_graph::{Activation, Conv, DType, Layout, Op, Pool, PoolKind, Quantization, Tensor, Window};

use super::{Call, ROUNDING, unknown};
use crate::Fault;
use crate::armnn::schema::{convolution, fully_connected, layer, pooling, resize, resize_bilinear};
use crate::armnn::tensor;
use crate::lower::{Alignment, Emitter, Lowered, PoolEdges, zero_bias};

/// The weights or the bias: in field `id` of the layer if it has them, else on input `index`.
///
/// The file's version flag for this is not to be trusted: release 21.08 sets it and keeps them in the layer.
fn parameter(emit: &Emitter, call: &Call, id: usize, index: usize) -> Result<Tensor, Fault> {
    if call.layer.table.has(id) {
        return tensor::constant(call.layer.table.table(id)?);
    }
    emit.known(call.input(index)?, "the weights and the bias").map(Arc::unwrap_or_clone)
}

/// The bias, if the descriptor's flag `id` enables it.
fn bias(emit: &Emitter, call: &Call, id: usize) -> Result<Option<Arc<Tensor>>, Fault> {
    let bias = call.descriptor.flag(id)?.then(|| parameter(emit, call, layer::BIASES, 2)).transpose()?;
    Ok(bias.map(|bias| {
        let count = bias.ty().count();
        Arc::new(bias.reshaped([count]))
    }))
}

/// `weights` with their axes reordered, and as floats if the layer computes in floats.
fn arranged(weights: Tensor, perm: &[usize], call: &Call) -> Result<Tensor, Fault> {
    weights.ty().check().map_err(Fault::Damaged)?;
    if weights.shape().len() != perm.len() || weights.ty().count() == 0 {
        return Err(Fault::damaged(format!("its weights cannot have the shape {:?}", weights.shape())));
    }
    let weights = if perm.is_sorted() { weights } else { weights.transposed(perm) };
    let widen = call.element.dtype == DType::F32 && weights.ty().element.quant.is_some();
    Ok(if widen { Tensor::new(weights.shape(), weights.to_real()) } else { weights })
}

/// Depthwise weights of `[multiplier, channels, rows, columns]` in the newer order, whose last axis is the output's.
fn modernised(weights: Tensor) -> Tensor {
    let &[multiplier, channels, rows, columns] = weights.shape() else { return weights };
    let quant = weights.ty().element.quant.clone().map(|quant| Quantization { axis: 3, ..quant });
    let moved = weights.with_quant(None).transposed(&[2, 3, 1, 0]);
    moved.reshaped([1, rows, columns, channels * multiplier]).with_quant(quant)
}

pub fn convolution(emit: &mut Emitter, call: &Call, depthwise: bool) -> Lowered {
    let x = call.input(0)?;
    let layout = call.layout(convolution::LAYOUT, Layout::Nchw)?;
    let stored = parameter(emit, call, layer::WEIGHTS, 1)?;
    let weights = match (depthwise, layout) {
        (true, _) if call.old_depthwise_order => arranged(modernised(stored), &[3, 1, 2, 0], call)?,
        (true, _) => arranged(stored, &[3, 1, 2, 0], call)?,
        (false, Layout::Nhwc) => arranged(stored, &[0, 1, 2, 3], call)?,
        (false, Layout::Nchw) => arranged(stored, &[0, 2, 3, 1], call)?,
    };
    let dilation = |id| call.descriptor.get_or(id, 1u32).map(|step| step as usize);
    let kernel = [weights.shape()[1], weights.shape()[2]];
    let conv = Conv {
        bias: bias(emit, call, convolution::BIAS_ENABLED)?.unwrap_or_else(|| zero_bias(&weights)),
        weights: Arc::new(weights),
        window: Window {
            dilation: [dilation(convolution::DILATION_Y)?, dilation(convolution::DILATION_X)?],
            pad_before: call.pair(convolution::PAD_TOP, convolution::PAD_LEFT)?,
            pad_after: call.pair(convolution::PAD_BOTTOM, convolution::PAD_RIGHT)?,
            ..Window::new(kernel, call.pair(convolution::STRIDE_Y, convolution::STRIDE_X)?)
        },
        groups: if depthwise { emit.dims(x, layout)?.c } else { 1 },
        layout,
        activation: Activation::Identity,
        rounding: ROUNDING,
    };
    emit.add_as(Op::Conv(conv), &[x], call.element.clone())
}

pub fn fully_connected(emit: &mut Emitter, call: &Call) -> Lowered {
    let perm = if call.descriptor.flag(fully_connected::TRANSPOSE_WEIGHTS)? { [0, 1] } else { [1, 0] };
    let weights = arranged(parameter(emit, call, layer::WEIGHTS, 1)?, &perm, call)?;
    let parameters = (weights, bias(emit, call, fully_connected::BIAS_ENABLED)?);
    emit.fully_connected(call.input(0)?, parameters, Activation::Identity, ROUNDING, call.element.clone())
}

pub fn pool(emit: &mut Emitter, call: &Call) -> Lowered {
    let (x, layout) = (call.input(0)?, call.layout(pooling::LAYOUT, Layout::Nhwc)?);
    let kind = match call.descriptor.get(pooling::POOL_TYPE)? {
        0 => PoolKind::Max,
        1 => PoolKind::Average,
        2 => PoolKind::L2,
        code => return Err(unknown("pooling algorithm", code)),
    };
    let mut window = Window {
        pad_before: call.pair(pooling::PAD_TOP, pooling::PAD_LEFT)?,
        pad_after: call.pair(pooling::PAD_BOTTOM, pooling::PAD_RIGHT)?,
        ..Window::new(call.pair(pooling::HEIGHT, pooling::WIDTH)?, call.pair(pooling::STRIDE_Y, pooling::STRIDE_X)?)
    };
    let mut edges = PoolEdges {
        ceil: call.descriptor.flag(pooling::SHAPE_ROUNDING)?,
        count_padding: !call.descriptor.flag(pooling::PADDING_METHOD)?,
    };
    if window.stride == [0, 0] {
        // Global pooling: a stride that leaves room for one position.
        let dims = emit.dims(x, layout)?;
        window.stride = [0, 1].map(|axis| window.pad_before[axis] + [dims.h, dims.w][axis] + window.pad_after[axis]);
        edges.ceil = false;
    }
    let pool = Pool { kind, window, layout, activation: Activation::Identity, rounding: ROUNDING };
    if emit.element(x) == call.element && kind != PoolKind::L2 {
        return emit.pool(x, pool, edges);
    }
    call.in_float(emit, |emit, x| emit.pool(x, pool, edges))
}

pub fn resize(emit: &mut Emitter, call: &Call) -> Lowered {
    let corners = call.descriptor.flag(resize::ALIGN_CORNERS)?;
    let half_pixel = call.descriptor.flag(resize::HALF_PIXEL_CENTERS)?;
    let size = call.pair(resize::HEIGHT, resize::WIDTH)?;
    let layout = call.layout(resize::LAYOUT, Layout::Nhwc)?;
    let linear = call.descriptor.flag(resize::METHOD)?;
    call.in_float(emit, |emit, x| emit.resize_image(x, layout, size, linear, Alignment { corners, half_pixel }))
}

pub fn resize_bilinear(emit: &mut Emitter, call: &Call) -> Lowered {
    let corners = call.descriptor.flag(resize_bilinear::ALIGN_CORNERS)?;
    let half_pixel = call.descriptor.flag(resize_bilinear::HALF_PIXEL_CENTERS)?;
    let size = call.pair(resize_bilinear::HEIGHT, resize_bilinear::WIDTH)?;
    let layout = call.layout(resize_bilinear::LAYOUT, Layout::Nhwc)?;
    call.in_float(emit, |emit, x| emit.resize_image(x, layout, size, true, Alignment { corners, half_pixel }))
}
