//! Elementwise arithmetic, activations, normalisations and reductions.

use icbench_graph::{Activation, BinaryKind, Layout, Op};

use super::{Call, ROUNDING, unknown};
use crate::Fault;
use crate::armnn::schema::*;
use crate::armnn::tensor;
use crate::lower::{self, Emitter, Lowered};

/// The `ReduceOperation` that is a mean.
pub const MEAN: i8 = 2;

pub fn activation(emit: &mut Emitter, call: &Call) -> Lowered {
    let (a, b): (f32, f32) = (call.descriptor.get(activation::A)?, call.descriptor.get(activation::B)?);
    let activation = match call.descriptor.get(activation::FUNCTION)? {
        0 => Activation::Sigmoid,
        1 if (a, b) == (1.0, 1.0) => Activation::Tanh,
        1 => {
            return call.in_float(emit, |emit, x| {
                let scaled = emit.with_scalar(BinaryKind::Mul, x, b)?;
                let bent = emit.activate(scaled, Activation::Tanh)?;
                emit.with_scalar(BinaryKind::Mul, bent, a)
            });
        }
        2 => {
            return call.in_float(emit, |emit, x| {
                let scaled = emit.with_scalar(BinaryKind::Mul, x, a)?;
                emit.with_scalar(BinaryKind::Add, scaled, b)
            });
        }
        3 => Activation::RELU,
        4 => Activation::Clamp { min: b, max: a },
        5 => Activation::Softplus,
        6 => Activation::LeakyRelu { alpha: a },
        7 => Activation::Abs,
        8 => Activation::Sqrt,
        9 => return call.in_float(emit, |emit, x| emit.binary(BinaryKind::Mul, x, x)),
        10 => Activation::Elu { alpha: a },
        11 => Activation::HardSwish,
        code => return Err(unknown("activation function", code)),
    };
    call.unary(emit, activation)
}

pub fn binary(emit: &mut Emitter, call: &Call, kind: BinaryKind) -> Lowered {
    let operands = emit.align_ranks(call.input(0)?, call.input(1)?)?;
    let op = Op::Binary { kind, activation: Activation::Identity, rounding: ROUNDING };
    if call.element.quant.is_some() && !matches!(kind, BinaryKind::Add | BinaryKind::Sub | BinaryKind::Mul) {
        return emit.in_float(operands, &call.element, ROUNDING, |emit, operands| emit.add(op, &operands));
    }
    emit.add_as(op, &operands, call.element.clone())
}

pub fn elementwise_binary(emit: &mut Emitter, call: &Call) -> Lowered {
    use BinaryKind::{Add, Div, Max, Min, Mul, Sub};
    let code: i8 = call.descriptor.get(elementwise::OPERATION)?;
    let kind = [Add, Div, Max, Min, Mul, Sub].get(code as usize).copied();
    binary(emit, call, kind.ok_or_else(|| unknown("binary operation", code))?)
}

pub fn elementwise_unary(emit: &mut Emitter, call: &Call) -> Lowered {
    match call.descriptor.get(elementwise::OPERATION)? {
        0 => call.unary(emit, Activation::Abs),
        1 => call.in_float(emit, |emit, x| emit.reciprocal_root(x)),
        2 => call.unary(emit, Activation::Sqrt),
        3 => call.unary(emit, Activation::Exp),
        4 => call.in_float(emit, |emit, x| emit.with_scalar(BinaryKind::Mul, x, -1.0)),
        code => Err(unknown("unary operation", code)),
    }
}

pub fn batch_normalization(emit: &mut Emitter, call: &Call) -> Lowered {
    let term = |id| {
        let term = tensor::constant(call.layer.table.table(id)?)?;
        term.ty().check().map_err(Fault::Damaged)?;
        Ok::<_, Fault>(term.to_real())
    };
    let mean = term(batch_normalization_layer::MEAN)?;
    let variance = term(batch_normalization_layer::VARIANCE)?;
    let beta = term(batch_normalization_layer::BETA)?;
    let gamma = term(batch_normalization_layer::GAMMA)?;
    let epsilon: f32 = call.descriptor.get(batch_normalization::EPS)?;
    let scale: Vec<_> =
        gamma.iter().zip(variance).map(|(gamma, variance)| gamma / (variance + epsilon).sqrt()).collect();
    let shift = beta.iter().zip(mean).zip(&scale).map(|((beta, mean), scale)| beta - mean * scale).collect();
    let axis = call.layout(batch_normalization::LAYOUT, Layout::Nhwc)?.channel_axis();
    call.in_float(emit, |emit, x| emit.add(Op::ScaleShift { axis, scale, shift }, &[x]))
}

pub fn local_response_normalization(emit: &mut Emitter, call: &Call) -> Lowered {
    let descriptor = call.descriptor;
    if descriptor.flag(normalization::CHANNEL_TYPE)? || descriptor.flag(normalization::METHOD_TYPE)? {
        return Err(Fault::unsupported("only local brightness across channels is supported"));
    }
    let axis = call.layout(normalization::LAYOUT, Layout::Nchw)?.channel_axis();
    let radius = call.size(normalization::SIZE)? / 2;
    let alpha = descriptor.get(normalization::ALPHA)?;
    let beta = descriptor.get(normalization::BETA)?;
    let bias = descriptor.get(normalization::K)?;
    call.in_float(emit, |emit, x| emit.add(Op::Lrn { axis, before: radius, after: radius, alpha, beta, bias }, &[x]))
}

pub fn l2_normalization(emit: &mut Emitter, call: &Call) -> Lowered {
    let axis = call.layout(l2_normalization::LAYOUT, Layout::Nchw)?.channel_axis();
    // Arm NN bounds the sum of squares, not the norm.
    let epsilon = call.descriptor.get_or(l2_normalization::EPS, 1e-12f32)?.sqrt();
    call.in_float(emit, |emit, x| {
        let image = emit.with_rank(x, 4)?;
        let unit = emit.add(Op::L2Normalize { axis, epsilon }, &[image])?;
        emit.reshape(unit, &emit.shape(x))
    })
}

pub fn softmax(emit: &mut Emitter, call: &Call) -> Lowered {
    let x = call.input(0)?;
    let beta = call.descriptor.get(softmax::BETA)?;
    let op =
        Op::Softmax { axis: lower::axis(call.descriptor.get_or(softmax::AXIS, -1i32)?.into(), emit.rank(x))?, beta };
    if call.element.quant.is_some() && beta > 0.0 {
        return emit.add_as(op, &[x], call.element.clone());
    }
    call.in_float(emit, |emit, x| emit.add(op, &[x]))
}

/// `axes` and `keep` are the ids of the list of axes, in which none means all, and of the flag that keeps them.
pub fn reduce(emit: &mut Emitter, call: &Call, operation: i8, axes: usize, keep: usize) -> Lowered {
    let x = call.input(0)?;
    let axes = match &call.descriptor.integers::<u32>(axes)?[..] {
        [] => (0..emit.rank(x)).collect(),
        listed => lower::axes(listed, emit.rank(x))?,
    };
    let kept = match operation {
        0 => call.in_float(emit, |emit, x| emit.sum(x, &axes))?,
        1 => call.in_float(emit, |emit, x| emit.maximum(x, &axes))?,
        MEAN => emit.add_as(Op::Mean { axes: axes.clone(), rounding: ROUNDING }, &[x], call.element.clone())?,
        3 => call.in_float(emit, |emit, x| emit.minimum(x, &axes))?,
        code => return Err(unknown("reduction", code)),
    };
    emit.reduced(kept, &axes, call.descriptor.flag(keep)?)
}

pub fn matrix_product(emit: &mut Emitter, call: &Call) -> Lowered {
    let descriptor = call.descriptor;
    let planar = call.layout(matmul::LAYOUT_X, Layout::Nchw)? == Layout::Nchw
        && call.layout(matmul::LAYOUT_Y, Layout::Nchw)? == Layout::Nchw;
    if descriptor.flag(matmul::ADJOINT_X)? || descriptor.flag(matmul::ADJOINT_Y)? || !planar {
        return Err(Fault::unsupported("adjugates, and matrices that are not the last two axes, are not supported"));
    }
    emit.in_float([call.input(0)?, call.input(1)?], &call.element, ROUNDING, |emit, [a, b]| {
        let a = if descriptor.flag(matmul::TRANSPOSE_X)? { emit.swap_last_axes(a)? } else { a };
        let b = if descriptor.flag(matmul::TRANSPOSE_Y)? { emit.swap_last_axes(b)? } else { b };
        let operands = emit.align_ranks(a, b)?;
        emit.add(Op::MatMul, &operands)
    })
}
