//! Elementwise arithmetic, activations and reductions.

use icbench_graph::{Activation, BinaryKind, Conv, DType, Element, Layout, Op, Quantization, Tensor, TensorType};
use icbench_graph::{ValueId, Window};

use super::{Call, ROUNDING};
use crate::Fault;
use crate::lower::{self, Emitter, Lowered};

pub fn activation(emit: &mut Emitter, call: &Call, activation: Activation) -> Lowered {
    emit.unary(call.real(emit, 0)?, activation, call.element(), ROUNDING)
}

pub fn binary(emit: &mut Emitter, call: &Call, kind: BinaryKind) -> Lowered {
    let (element, activation) = (call.element(), call.options.fused_activation()?);
    let operands = emit.align_ranks(call.input(0)?, call.input(1)?)?;
    let op = Op::Binary { kind, activation, rounding: ROUNDING };
    match (element.dtype, &element.quant) {
        (_, Some(_)) if kind == BinaryKind::Div => emit.in_float(operands, element, ROUNDING, |e, x| e.add(op, &x)),
        (DType::I32 | DType::I64, _) if activation != Activation::Identity => {
            Err(Fault::unsupported("a fused activation is not supported on plain integers"))
        }
        _ => emit.add_as(op, &operands, element.clone()),
    }
}

/// The minimum or maximum, which compares stored values whatever their scales.
pub fn extreme(emit: &mut Emitter, call: &Call, kind: BinaryKind) -> Lowered {
    let plain = call.element().dtype.into();
    let (a, b) = (emit.relabel(call.input(0)?, &plain)?, emit.relabel(call.input(1)?, &plain)?);
    emit.binary(kind, a, b)
}

pub fn prelu(emit: &mut Emitter, call: &Call) -> Lowered {
    let [x, slope] = emit.align_ranks(call.real(emit, 0)?, call.real(emit, 1)?)?;
    let element = call.element();
    if element.quant.is_none() {
        return emit.binary(BinaryKind::PRelu, x, slope);
    }
    // Each side is rescaled as LiteRT does it. One of them is always zero, so their sum is exact.
    let op = |kind| Op::Binary { kind, activation: Activation::Identity, rounding: ROUNDING };
    let above = emit.unary(x, Activation::RELU, element, ROUNDING)?;
    let below = emit.unary(x, Activation::Clamp { min: f32::NEG_INFINITY, max: 0.0 }, &emit.element(x), ROUNDING)?;
    let sloped = emit.step(op(BinaryKind::Mul), &[below, slope], Some(element.clone()))?;
    emit.add(op(BinaryKind::Add), &[above, sloped])
}

pub fn add_all(emit: &mut Emitter, call: &Call) -> Lowered {
    if call.element().quant.is_some() {
        return Err(Fault::unsupported("it is not supported on quantized tensors"));
    }
    let terms = call.all_inputs()?;
    terms[1..].iter().try_fold(terms[0], |sum, &term| emit.binary(BinaryKind::Add, sum, term))
}

pub fn squared_difference(emit: &mut Emitter, call: &Call) -> Lowered {
    emit.in_float([call.real(emit, 0)?, call.real(emit, 1)?], call.element(), ROUNDING, |emit, [a, b]| {
        let difference = emit.binary(BinaryKind::Sub, a, b)?;
        emit.binary(BinaryKind::Mul, difference, difference)
    })
}

pub fn gelu(emit: &mut Emitter, call: &Call) -> Lowered {
    activation(emit, call, if call.options.approximate { Activation::GeluTanh } else { Activation::Gelu })
}

#[derive(Clone, Copy)]
pub enum Reduction {
    Mean,
    Sum,
    Max,
    Min,
}

pub fn reduce(emit: &mut Emitter, call: &Call, reduction: Reduction) -> Lowered {
    let x = call.real(emit, 0)?;
    let axes = lower::axes(&call.integers(emit, 1)?, emit.rank(x))?;
    let kept = match reduction {
        Reduction::Mean => {
            emit.add_as(Op::Mean { axes: axes.clone(), rounding: ROUNDING }, &[x], call.element().clone())?
        }
        Reduction::Sum if call.element().quant.is_some() => quantized_sum(emit, x, &axes, call.element())?,
        Reduction::Sum => emit.sum(x, &axes)?,
        Reduction::Max => emit.maximum(x, &axes)?,
        Reduction::Min => call.in_float(emit, |emit, x| emit.minimum(x, &axes))?,
    };
    emit.reduced(kept, &axes, call.options.keep_dims)
}

/// The sum over `axes`, which stay with length 1, as a depthwise convolution with ones: it rounds as LiteRT does.
fn quantized_sum(emit: &mut Emitter, mut x: ValueId, axes: &[usize], element: &Element) -> Lowered {
    const MAX_TERMS: usize = 1 << 24;
    let shape = emit.shape(x);
    let first = axes.first().copied().unwrap_or(0);
    let mut perm: Vec<_> = (0..shape.len()).collect();
    perm[first..].sort_by_key(|axis| !axes.contains(axis));
    if !perm.is_sorted() {
        x = emit.step(Op::Transpose { perm: perm.clone() }, &[x], None)?;
    }
    let (outer, rest) = perm.split_at(first);
    let (summed, inner) = rest.split_at(axes.len());
    let [outer, terms, inner]: [usize; 3] = [outer, summed, inner].map(|axes| axes.iter().map(|&a| shape[a]).product());
    if terms * inner > MAX_TERMS {
        return Err(Fault::unsupported(format!("a quantized sum of over {MAX_TERMS} elements is not supported")));
    }
    let ones = Tensor::new([inner, terms, 1, 1], vec![1i8; terms * inner]);
    let conv = Conv {
        bias: lower::zero_bias(&ones),
        weights: ones.with_quant(Some(Quantization::per_tensor(1.0, 0))).into(),
        window: Window::new([terms, 1], [1, 1]),
        groups: inner,
        layout: Layout::Nhwc,
        activation: Activation::Identity,
        rounding: ROUNDING,
    };
    let columns = emit.reshape(x, &[outer, terms, 1, inner])?;
    let sums = emit.add_as(Op::Conv(conv), &[columns], element.clone())?;
    let kept = |axis: usize| if axes.contains(&axis) { 1 } else { shape[axis] };
    emit.reshape(sums, &(0..shape.len()).map(kept).collect::<Vec<_>>())
}

/// `REDUCE_PROD` as shape arithmetic uses it: of a list of integers that is known at load.
pub fn product_of_lengths(emit: &mut Emitter, call: &Call) -> Lowered {
    let x = call.input(0)?;
    let factors = emit.graph.constant(x).filter(|list| list.shape().len() == 1).and_then(lower::integers);
    let factors = factors.ok_or_else(|| Fault::unsupported("it is supported only on the lengths of a shape"))?;
    if lower::axes(&call.integers(emit, 1)?, 1)?.is_empty() {
        return Ok(x);
    }
    let ty = TensorType::new(vec![1; usize::from(call.options.keep_dims)], emit.element(x));
    emit.constant(Tensor::from_integers(&ty, [factors.into_iter().fold(1, i64::wrapping_mul)]))
}

pub fn index_of_extreme(emit: &mut Emitter, call: &Call, smallest: bool) -> Lowered {
    let x = call.input(0)?;
    let axis = lower::axis(call.integer(emit, 1)?, emit.rank(x))?;
    emit.index_of_extreme(x, axis, smallest, call.element().dtype)
}
