//! Layers with weights or windows, normalisations and resizing.

use std::sync::Arc;

use icbench_graph::{Activation, BinaryKind, Conv, DType, Element, Layout, Op, Pool, PoolKind, Rounding, Tensor};
use icbench_graph::{ValueId, Window};

use super::hybrid::{self, is_hybrid};
use super::{Call, ROUNDING, size};
use crate::Fault;
use crate::lower::{self, Alignment, Emitter, Lowered, Sampling, divided, float_zeros, zero_bias};

/// The least norm that `L2_NORMALIZATION` divides by.
const L2_EPSILON: f32 = 1e-6;

pub fn convolution(emit: &mut Emitter, call: &Call, depthwise: bool) -> Lowered {
    let x = call.real(emit, 0)?;
    let channels = emit.dims(x, Layout::Nhwc)?.c;
    let stored = weights(emit, call)?;
    let (weights, groups) = match *stored.shape() {
        [1, _, _, _] if depthwise => (Arc::new(stored.transposed(&[3, 1, 2, 0])), channels),
        [_, _, _, depth] if !depthwise => (stored, divided(channels, depth)?),
        _ => return Err(Fault::damaged(format!("its weights cannot have the shape {:?}", stored.shape()))),
    };
    let kernel = [weights.shape()[1], weights.shape()[2]];
    let is_hybrid = is_hybrid(call, &weights);
    let no_bias = || if is_hybrid { float_zeros(&weights).into() } else { zero_bias(&weights) };
    let conv = Conv {
        bias: bias(emit, call)?.unwrap_or_else(no_bias),
        weights,
        window: window(emit, call, kernel, pair(call.options.dilation, "a dilation")?)?,
        groups,
        layout: Layout::Nhwc,
        activation: call.options.fused_activation()?,
        rounding: ROUNDING,
    };
    if is_hybrid {
        return hybrid::convolution(emit, x, conv, depthwise);
    }
    emit.add_as(Op::Conv(conv), &[x], call.element().clone())
}

pub fn fully_connected(emit: &mut Emitter, call: &Call) -> Lowered {
    if call.options.shuffled_weights {
        return Err(Fault::unsupported("shuffled weights are not supported"));
    }
    let (x, activation) = (call.real(emit, 0)?, call.options.fused_activation()?);
    let product = if emit.graph.constant(call.input(1)?).is_some() {
        let rounding = if emit.element(x).dtype == DType::I8 { Rounding::Single } else { ROUNDING };
        let weights = Arc::unwrap_or_clone(weights(emit, call)?);
        let bias = bias(emit, call)?;
        match is_hybrid(call, &weights) {
            true => hybrid::fully_connected(emit, call, x, weights, bias)?,
            false => emit.fully_connected(x, (weights, bias), activation, rounding, call.element().clone())?,
        }
    } else {
        let sums = with_computed_weights(emit, call)?;
        emit.activate(sums, activation)?
    };
    if call.options.keep_dims { with_leading_axes(emit, product, x) } else { Ok(product) }
}

fn with_computed_weights(emit: &mut Emitter, call: &Call) -> Lowered {
    if call.element().dtype != DType::F32 {
        return Err(Fault::unsupported("quantized weights must be known when the model is loaded"));
    }
    let (x, weights) = (call.input(0)?, emit.float(call.input(1)?)?);
    let columns = emit.step(Op::Transpose { perm: vec![1, 0] }, &[weights], None)?;
    let depth = emit.shape(columns)[0];
    let rows = emit.reshape(x, &[divided(emit.graph.ty(x).count(), depth)?, depth])?;
    let product = emit.add(Op::MatMul, &[rows, columns])?;
    call.optional(2).map_or(Ok(product), |bias| emit.binary(BinaryKind::Add, product, bias))
}

/// `product`, which is `[rows, n]`, with the rows spread over the leading axes of `x`.
fn with_leading_axes(emit: &mut Emitter, product: ValueId, x: ValueId) -> Lowered {
    let mut shape = emit.shape(x);
    shape.pop();
    shape.push(emit.shape(product)[1]);
    emit.reshape(product, &shape)
}

pub fn matrix_product(emit: &mut Emitter, call: &Call) -> Lowered {
    let (mut a, b) = (call.real(emit, 0)?, call.input(1)?);
    if call.options.adjoint[0] {
        a = emit.swap_last_axes(a)?;
    }
    if emit.graph.constant(b).is_some() && emit.rank(b) == 2 {
        let stored = weights(emit, call)?;
        let weights = if call.options.adjoint[1] { Arc::unwrap_or_clone(stored) } else { stored.transposed(&[1, 0]) };
        let product = match is_hybrid(call, &weights) {
            true => hybrid::fully_connected(emit, call, a, weights, None)?,
            false => {
                emit.fully_connected(a, (weights, None), Activation::Identity, ROUNDING, call.element().clone())?
            }
        };
        return with_leading_axes(emit, product, a);
    }
    let has_byte_weights = call.element().dtype == DType::F32 && emit.element(b).quant.is_some();
    let is_quantized = call.element().quant.is_some() && emit.element(b).per_tensor().is_some();
    let b = if is_quantized { b } else { emit.float(b)? };
    let b = if call.options.adjoint[1] { emit.swap_last_axes(b)? } else { b };
    let [a, b] = emit.align_ranks(a, b)?;
    if is_quantized {
        return emit.add_as(Op::QuantizedMatMul { rounding: ROUNDING }, &[a, b], call.element().clone());
    }
    let a = if has_byte_weights { hybrid::rounded_rows(emit, call, a)? } else { a };
    emit.in_float([a, b], call.element(), ROUNDING, |emit, operands| emit.add(Op::MatMul, &operands))
}

/// Input 1, as the layer's kernel reads it.
fn weights(emit: &Emitter, call: &Call) -> Result<Arc<Tensor>, Fault> {
    let stored = emit.known(call.input(1)?, "the weights")?;
    Ok(if is_hybrid(call, &stored) { Arc::new(hybrid::signed(&stored)) } else { stored })
}

fn bias(emit: &Emitter, call: &Call) -> Result<Option<Arc<Tensor>>, Fault> {
    let Some(bias) = call.optional(2).map(|bias| emit.known(bias, "the bias")).transpose()? else { return Ok(None) };
    let count = bias.ty().count();
    Ok((count > 0).then(|| Arc::new(Arc::unwrap_or_clone(bias).reshaped([count]))))
}

fn pair([rows, columns]: [i32; 2], what: &str) -> Result<[usize; 2], Fault> {
    Ok([size(rows, what)?, size(columns, what)?])
}

fn window(emit: &Emitter, call: &Call, size: [usize; 2], dilation: [usize; 2]) -> Result<Window, Fault> {
    let dims = emit.dims(call.input(0)?, Layout::Nhwc)?;
    let window = Window { dilation, ..Window::new(size, pair(call.options.stride, "a stride")?) };
    Ok(call.options.padding.map_or(window, |padding| window.padded(padding, [dims.h, dims.w])))
}

pub fn pool(emit: &mut Emitter, call: &Call, kind: PoolKind) -> Lowered {
    let window = window(emit, call, pair(call.options.filter, "a window's size")?, [1, 1])?;
    let activation = call.options.fused_activation()?;
    let op = Op::Pool(Pool { kind, window, layout: Layout::Nhwc, activation, rounding: ROUNDING });
    // The kernels work on stored values, and clamp them on the output's scale.
    let x = emit.relabel(call.real(emit, 0)?, call.element())?;
    emit.add(op, &[x])
}

pub fn softmax(emit: &mut Emitter, call: &Call) -> Lowered {
    let x = call.real(emit, 0)?;
    let op = Op::Softmax { axis: lower::axis(-1, emit.rank(x))?, beta: call.options.beta };
    emit.add_as(op, &[x], call.element().clone())
}

pub fn l2_normalization(emit: &mut Emitter, call: &Call) -> Lowered {
    call.in_float(emit, |emit, x| {
        let unit = emit.add(Op::L2Normalize { axis: lower::axis(-1, emit.rank(x))?, epsilon: L2_EPSILON }, &[x])?;
        emit.activate(unit, call.options.fused_activation()?)
    })
}

pub fn local_response_normalization(emit: &mut Emitter, call: &Call) -> Lowered {
    let (radius, options) = (size(call.options.radius, "a radius")?, call.options);
    call.in_float(emit, |emit, x| {
        let (axis, alpha, beta, bias) = (lower::axis(-1, emit.rank(x))?, options.alpha, options.beta, options.bias);
        emit.add(Op::Lrn { axis, before: radius, after: radius, alpha, beta, bias }, &[x])
    })
}

pub fn resize(emit: &mut Emitter, call: &Call, linear: bool) -> Lowered {
    let size = call.sizes(emit, 1)?.try_into().map_err(|_| Fault::damaged("its size must be two numbers"))?;
    let (x, alignment, dtype) = (call.input(0)?, call.options.alignment, call.element().dtype);
    if !linear || dtype == DType::F32 {
        return emit.resize_image(x, Layout::Nhwc, size, linear, alignment);
    }
    if dtype.byte_range().is_none() {
        return Err(Fault::unsupported(format!("it is not supported on {dtype}")));
    }
    // The 8-bit kernels mix and round stored values.
    let steps = Element::quantized(dtype, 1.0, 0);
    let stored = emit.relabel(x, &steps)?;
    emit.in_float([stored], &steps, ROUNDING, |emit, [x]| match dtype {
        DType::I8 => resize_in_fixed_point(emit, x, size, alignment),
        _ => emit.resize_image(x, Layout::Nhwc, size, true, alignment),
    })
}

/// The int8 kernel's scale has ten fraction bits, which moves its samples by a visible part of a pixel.
fn resize_in_fixed_point(emit: &mut Emitter, mut x: ValueId, size: [usize; 2], alignment: Alignment) -> Lowered {
    const ONE: usize = 1 << 10;
    let dims = emit.dims(x, Layout::Nhwc)?;
    for (axis, input, output) in [(1, dims.h, size[0]), (2, dims.w, size[1])] {
        let [from, to] = [input, output.max(1)].map(|length| length - alignment.ends(output));
        let scale = (ONE * from + to / 2) / to;
        let offset = if alignment.half_pixel { (scale / 2) as f64 - (ONE / 2) as f64 } else { 0.0 };
        let source = |index: usize| (index as f64 * scale as f64 + offset) / ONE as f64;
        x = emit.resize_axis(x, axis, output, Sampling::Linear, source)?;
    }
    Ok(x)
}
