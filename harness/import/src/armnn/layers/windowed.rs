//! Layers with weights or windows, and resizing.

use std::sync::Arc;

use icbench_graph::{Activation, Conv, DType, Layout, Op, Pool, PoolKind, Quantization, Tensor, Window};

use super::{Call, ROUNDING, unknown};
use crate::Fault;
use crate::armnn::tensor;
use crate::lower::{Alignment, Emitter, Lowered, PoolEdges, zero_bias};

/// The weights (1) or the bias (2): in the layer if it has them, else on that input.
///
/// The file's version flag for this is not to be trusted: release 21.08 sets it and keeps them in the layer.
fn parameter(emit: &Emitter, call: &Call, index: usize) -> Result<Tensor, Fault> {
    if call.layer.table.has(index + 1) {
        return tensor::constant(call.layer.table.table(index + 1)?);
    }
    emit.known(call.input(index)?, "the weights and the bias").map(Arc::unwrap_or_clone)
}

/// The bias, if the descriptor's flag `id` enables it.
fn bias(emit: &Emitter, call: &Call, id: usize) -> Result<Option<Arc<Tensor>>, Fault> {
    let bias = call.descriptor.flag(id)?.then(|| parameter(emit, call, 2)).transpose()?;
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

/// A window whose padding is in the four fields from `pads` on (left, right, top, bottom), with its strides
/// (columns, rows) in the two from `strides` on.
fn window(call: &Call, size: [usize; 2], pads: usize, strides: usize) -> Result<Window, Fault> {
    Ok(Window {
        pad_before: [call.size(pads + 2)?, call.size(pads)?],
        pad_after: [call.size(pads + 3)?, call.size(pads + 1)?],
        ..Window::new(size, [call.size(strides + 1)?, call.size(strides)?])
    })
}

pub fn convolution(emit: &mut Emitter, call: &Call, depthwise: bool) -> Lowered {
    let (x, layout, stored) = (call.input(0)?, call.layout(9, Layout::Nchw)?, parameter(emit, call, 1)?);
    let weights = match (depthwise, layout) {
        (true, _) if call.old_depthwise_order => arranged(modernised(stored), &[3, 1, 2, 0], call)?,
        (true, _) => arranged(stored, &[3, 1, 2, 0], call)?,
        (false, Layout::Nhwc) => arranged(stored, &[0, 1, 2, 3], call)?,
        (false, Layout::Nchw) => arranged(stored, &[0, 2, 3, 1], call)?,
    };
    let dilation = |id| call.descriptor.get_or(id, 1u32).map(|step| step as usize);
    let kernel = [weights.shape()[1], weights.shape()[2]];
    let conv = Conv {
        bias: bias(emit, call, 8)?.unwrap_or_else(|| zero_bias(&weights)),
        weights: Arc::new(weights),
        window: Window { dilation: [dilation(7)?, dilation(6)?], ..window(call, kernel, 0, 4)? },
        groups: if depthwise { emit.dims(x, layout)?.c } else { 1 },
        layout,
        activation: Activation::Identity,
        rounding: ROUNDING,
    };
    emit.add_as(Op::Conv(conv), &[x], call.element.clone())
}

pub fn fully_connected(emit: &mut Emitter, call: &Call) -> Lowered {
    let perm = if call.descriptor.flag(1)? { [0, 1] } else { [1, 0] };
    let parameters = (arranged(parameter(emit, call, 1)?, &perm, call)?, bias(emit, call, 0)?);
    emit.fully_connected(call.input(0)?, parameters, Activation::Identity, ROUNDING, call.element.clone())
}

pub fn pool(emit: &mut Emitter, call: &Call) -> Lowered {
    let (x, layout) = (call.input(0)?, call.layout(11, Layout::Nhwc)?);
    let kind = match call.descriptor.get(0)? {
        0 => PoolKind::Max,
        1 => PoolKind::Average,
        2 => PoolKind::L2,
        code => return Err(unknown("pooling algorithm", code)),
    };
    let mut window = window(call, [call.size(6)?, call.size(5)?], 1, 7)?;
    let mut edges = PoolEdges { ceil: call.descriptor.flag(9)?, count_padding: !call.descriptor.flag(10)? };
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

/// `size` is the ids of the height and width, and `layout` that of the layout, which the two alignment flags follow.
pub fn resize(emit: &mut Emitter, call: &Call, size: [usize; 2], linear: bool, layout: usize) -> Lowered {
    let alignment =
        Alignment { corners: call.descriptor.flag(layout + 1)?, half_pixel: call.descriptor.flag(layout + 2)? };
    let (size, layout) = ([call.size(size[0])?, call.size(size[1])?], call.layout(layout, Layout::Nhwc)?);
    call.in_float(emit, |emit, x| emit.resize_image(x, layout, size, linear, alignment))
}
