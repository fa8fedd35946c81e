//! Operators that move data without changing it.

use icbench_graph::{Activation, Op, Tensor, TensorType, ValueId, quant};

use super::{Call, ROUNDING};
use crate::Fault;
use crate::lower::{self, Emitter, Lowered, PadMode, Span, divided};

pub fn reshape(emit: &mut Emitter, call: &Call) -> Lowered {
    let x = call.input(0)?;
    let target = match call.optional(1) {
        Some(shape) if emit.rank(shape) == 1 => call.integers(emit, 1)?,
        // Old converters wrote a scalar's shape so.
        _ if call.options.dims == [0] => Vec::new(),
        _ => call.options.dims.clone(),
    };
    emit.reshape(x, &lower::resolve_shape(&target, emit.graph.ty(x).count())?)
}

pub fn squeeze(emit: &mut Emitter, call: &Call) -> Lowered {
    let x = call.input(0)?;
    let shape = emit.shape(x);
    let axes = match &call.options.dims[..] {
        [] => (0..shape.len()).filter(|&axis| shape[axis] == 1).collect(),
        listed => lower::axes(listed, shape.len())?,
    };
    emit.reduced(x, &axes, false)
}

pub fn shape(emit: &mut Emitter, call: &Call) -> Lowered {
    let shape = emit.shape(call.input(0)?);
    let ty = TensorType::new([shape.len()], call.element().dtype);
    emit.constant(Tensor::from_integers(&ty, shape.into_iter().map(|length| length as i64)))
}

pub fn transpose(emit: &mut Emitter, call: &Call) -> Lowered {
    let x = call.input(0)?;
    let perm = call.integers(emit, 1)?.into_iter().map(|axis| lower::axis(axis, emit.rank(x)));
    emit.add(Op::Transpose { perm: perm.collect::<Result<_, _>>()? }, &[x])
}

/// The amounts before and after each axis, from an input that lists them in pairs.
fn margins(emit: &Emitter, call: &Call, index: usize) -> Result<(Vec<usize>, Vec<usize>), Fault> {
    Ok(call.sizes(emit, index)?.as_chunks().0.iter().map(|&[before, after]| (before, after)).unzip())
}

/// Pads with the output's real zero.
fn zero_padding(call: &Call) -> PadMode {
    PadMode::Constant(call.element().per_tensor().map_or(0.0, |(_, zero)| zero as f32))
}

pub fn pad(emit: &mut Emitter, call: &Call) -> Lowered {
    let (before, after) = margins(emit, call, 1)?;
    let mode = match call.optional(2) {
        None => zero_padding(call),
        Some(value) => match Tensor::clone(&*emit.known(value, "the padding value")?).with_quant(None).to_real()[..] {
            [stored] => PadMode::Constant(stored),
            _ => return Err(Fault::damaged("the padding value must be a single number")),
        },
    };
    emit.pad(call.input(0)?, &before, &after, mode)
}

pub fn mirror_pad(emit: &mut Emitter, call: &Call) -> Lowered {
    let (before, after) = margins(emit, call, 1)?;
    emit.pad(
        call.input(0)?,
        &before,
        &after,
        if call.options.symmetric { PadMode::Symmetric } else { PadMode::Reflect },
    )
}

pub fn concatenate(emit: &mut Emitter, call: &Call) -> Lowered {
    let parts = call.all_inputs()?.into_iter().map(|part| rescaled(emit, part, call)).collect::<Result<Vec<_>, _>>()?;
    let joined = emit.concat(&parts, lower::axis(call.options.axis.into(), emit.rank(parts[0]))?)?;
    match call.options.fused_activation()? {
        Activation::Identity => Ok(joined),
        activation => emit.unary(joined, activation, call.element(), ROUNDING),
    }
}

/// A part of a concatenation on the output's scale, by the float arithmetic of LiteRT's kernel.
fn rescaled(emit: &mut Emitter, part: ValueId, call: &Call) -> Lowered {
    let (input, output) = (emit.element(part), call.element());
    let (Some((scale, zero)), Some((output_scale, _))) = (input.per_tensor(), output.per_tensor()) else {
        return Ok(part);
    };
    if input == *output {
        return Ok(part);
    }
    let (ratio, range) = (scale * output_scale.recip(), quant::Output::new(output, Activation::Identity, ROUNDING));
    let offset = -zero as f32 * ratio;
    let table = quant::table_of(input.dtype, |stored| range.store((stored as f32 * ratio + offset).round() as i32));
    emit.step(Op::Lookup { table }, &[part], Some(output.clone()))
}

pub fn slice(emit: &mut Emitter, call: &Call) -> Lowered {
    let x = call.input(0)?;
    let (shape, begin, lengths) = (emit.shape(x), call.sizes(emit, 1)?, call.integers(emit, 2)?);
    if begin.len() != shape.len() || lengths.len() != shape.len() {
        return Err(Fault::damaged(format!("the slice does not match shape {shape:?}")));
    }
    let span = |axis: usize| match lengths[axis] {
        -1 => Ok(Span::run(begin[axis], shape[axis].saturating_sub(begin[axis]))),
        length => Ok(Span::run(begin[axis], lower::sizes(&[length], "a slice's length")?[0])),
    };
    emit.slice(x, &(0..shape.len()).map(span).collect::<Result<Vec<_>, Fault>>()?)
}

pub fn strided_slice(emit: &mut Emitter, call: &Call) -> Lowered {
    let (begin, mut end, strides) = (call.integers(emit, 1)?, call.integers(emit, 2)?, call.integers(emit, 3)?);
    if call.options.relative_end {
        end.iter_mut().zip(&begin).for_each(|(end, &begin)| *end = end.saturating_add(begin));
    }
    emit.strided_slice(call.input(0)?, [&begin, &end, &strides], call.options.masks)
}

pub fn reverse(emit: &mut Emitter, call: &Call) -> Lowered {
    let x = call.input(0)?;
    let axes = lower::axes(&call.integers(emit, 1)?, emit.rank(x))?;
    let span = |(axis, length)| Span::strided(None, None, if axes.contains(&axis) { -1 } else { 1 }, length);
    emit.slice(x, &emit.shape(x).into_iter().enumerate().map(span).collect::<Result<Vec<_>, _>>()?)
}

pub fn gather(emit: &mut Emitter, call: &Call) -> Lowered {
    if call.options.batch_dims != 0 {
        return Err(Fault::unsupported("batch dimensions are not supported"));
    }
    let x = call.input(0)?;
    let axis = lower::axis(call.options.axis.into(), emit.rank(x))?;
    emit.gather(x, axis, &call.integers(emit, 1)?, &emit.shape(call.input(1)?))
}

pub fn tile(emit: &mut Emitter, call: &Call) -> Lowered {
    repeat(emit, call.input(0)?, &call.sizes(emit, 1)?)
}

pub fn broadcast(emit: &mut Emitter, x: ValueId, shape: &[usize]) -> Lowered {
    let x = emit.with_rank(x, shape.len())?;
    let copies: Vec<_> = emit.shape(x).iter().zip(shape).map(|(&from, &to)| if from == 1 { to } else { 1 }).collect();
    let result = repeat(emit, x, &copies)?;
    if emit.shape(result) != shape {
        return Err(Fault::damaged(format!("{:?} does not broadcast to {shape:?}", emit.shape(x))));
    }
    Ok(result)
}

fn repeat(emit: &mut Emitter, x: ValueId, copies: &[usize]) -> Lowered {
    if copies.contains(&0) {
        return Err(Fault::unsupported("an empty result is not supported"));
    }
    let extra: Vec<_> = emit.shape(x).iter().zip(copies).map(|(length, n)| length.saturating_mul(n - 1)).collect();
    emit.pad(x, &vec![0; copies.len()], &extra, PadMode::Wrap)
}

/// The block of a move between space and batch, and the margins before and after all four axes.
fn blocks(emit: &Emitter, call: &Call) -> Result<([usize; 2], [[usize; 4]; 2]), Fault> {
    let (before, after) = margins(emit, call, 2)?;
    match (&call.sizes(emit, 1)?[..], &before[..], &after[..]) {
        (&[rows, columns], &[top, left], &[bottom, right]) => {
            Ok(([rows, columns], [[0, top, left, 0], [0, bottom, right, 0]]))
        }
        _ => Err(Fault::unsupported("only blocks of two dimensions are supported")),
    }
}

pub fn space_to_batch(emit: &mut Emitter, call: &Call) -> Lowered {
    let (block, [before, after]) = blocks(emit, call)?;
    let padded = emit.pad(call.input(0)?, &before, &after, zero_padding(call))?;
    emit.space_to_batch(padded, block)
}

pub fn batch_to_space(emit: &mut Emitter, call: &Call) -> Lowered {
    let (block, [before, after]) = blocks(emit, call)?;
    let spread = emit.batch_to_space(call.input(0)?, block)?;
    let shape = emit.shape(spread);
    let span =
        |axis: usize| Span::run(before[axis], shape[axis].saturating_sub(before[axis]).saturating_sub(after[axis]));
    emit.slice(spread, &[0, 1, 2, 3].map(span))
}

pub fn split_evenly(emit: &mut Emitter, call: &Call) -> Result<Vec<ValueId>, Fault> {
    let (x, parts) = (call.input(1)?, call.outputs.len());
    let axis = lower::axis(call.integer(emit, 0)?, emit.rank(x))?;
    emit.split(x, axis, &vec![divided(emit.shape(x)[axis], parts)?; parts])
}

pub fn split(emit: &mut Emitter, call: &Call) -> Result<Vec<ValueId>, Fault> {
    let x = call.input(0)?;
    let axis = lower::axis(call.integer(emit, 2)?, emit.rank(x))?;
    let mut lengths = call.integers(emit, 1)?;
    if let Some(open) = lengths.iter().position(|&length| length == -1) {
        lengths[open] = 0;
        lengths[open] = lengths.iter().fold(emit.shape(x)[axis] as i64, |rest, &length| rest.saturating_sub(length));
    }
    emit.split(x, axis, &lower::sizes(&lengths, "a part's length")?)
}

pub fn unpack(emit: &mut Emitter, call: &Call) -> Result<Vec<ValueId>, Fault> {
    let x = call.input(0)?;
    let axis = lower::axis(call.options.axis.into(), emit.rank(x))?;
    let parts = emit.split(x, axis, &vec![1; call.outputs.len()])?;
    parts.into_iter().map(|part| emit.reduced(part, &[axis], false)).collect()
}
