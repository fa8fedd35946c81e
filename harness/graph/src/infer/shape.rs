//! Output shapes.

use super::require;
use crate::{Attention, Conv, Dims, Heads, Layout, Norm, Op, TensorType, Window};

type Shape = Result<Vec<usize>, String>;

pub fn infer(op: &Op, inputs: &[&TensorType]) -> Shape {
    let x = &inputs[0].shape[..];
    match op {
        Op::Conv(conv) => convolution(conv, inputs),
        Op::Pool(pool) => Ok(pool.layout.shape(windowed(x, pool.layout, &pool.window)?)),
        Op::MatMul | Op::QuantizedMatMul { .. } => matrix_product(x, &inputs[1].shape),
        Op::Dynamic(_) => unreachable!("dynamic quantization has its own rules"),
        Op::Mean { axes, .. } => {
            require!(axes.is_sorted_by(|a, b| a < b), "axes {axes:?} are not ascending");
            axes.iter().try_fold(x.to_vec(), |shape, &axis| with_length(&shape, axis, 1))
        }
        Op::Binary { .. } => broadcast(x, &inputs[1].shape),
        Op::Attention(attention) => attended(attention, inputs),
        Op::ScaleShift { axis, scale, shift } | Op::LayerNorm(Norm { axis, scale, shift, .. }) => {
            scaled(x, *axis, scale, shift)
        }
        Op::GroupNorm { groups, norm } => {
            let fits = norm.axis > 0 && length(x, norm.axis)?.is_multiple_of(*groups);
            require!(fits, "axis {} of {x:?} does not hold {groups} groups of channels", norm.axis);
            scaled(x, norm.axis, &norm.scale, &norm.shift)
        }
        Op::Lrn { axis, .. } | Op::L2Normalize { axis, .. } | Op::Softmax { axis, .. } => {
            length(x, *axis).map(|_| x.to_vec())
        }
        Op::ArgMax { axis, .. } => with_length(x, *axis, 1),
        Op::Pad { before, after, .. } => {
            require!(before.len() == x.len() && after.len() == x.len(), "the padding does not match shape {x:?}");
            Ok((0..x.len()).map(|axis| x[axis].saturating_add(before[axis]).saturating_add(after[axis])).collect())
        }
        Op::Concat { axis } => concatenation(inputs, *axis),
        Op::Slice { starts, steps, shape } => slice(x, starts, steps, shape),
        Op::Gather { axis, indices } => {
            let length = length(x, *axis)?;
            require!(indices.iter().all(|&index| index < length), "an index is outside axis {axis} of {x:?}");
            with_length(x, *axis, indices.len())
        }
        Op::Interpolate { axis, taps } => {
            let length = length(x, *axis)?;
            require!(taps.iter().all(|tap| tap.low.max(tap.high) < length), "a tap is outside axis {axis} of {x:?}");
            with_length(x, *axis, taps.len())
        }
        Op::Transpose { perm } => {
            let complete = perm.len() == x.len() && (0..x.len()).all(|axis| perm.contains(&axis));
            require!(complete, "{perm:?} is not a permutation of the axes of {x:?}");
            Ok(perm.iter().map(|&axis| x[axis]).collect())
        }
        Op::Reshape { shape } => {
            let count = shape.iter().try_fold(1usize, |count, &dim| count.checked_mul(dim));
            require!(count == Some(inputs[0].count()), "{x:?} cannot be reshaped to {shape:?}");
            Ok(shape.clone())
        }
        Op::Unary(_) | Op::Cast | Op::Quantize { .. } | Op::Dequantize | Op::Lookup { .. } => Ok(x.to_vec()),
    }
}

fn length(shape: &[usize], axis: usize) -> Result<usize, String> {
    shape.get(axis).copied().ok_or_else(|| format!("shape {shape:?} has no axis {axis}"))
}

fn with_length(shape: &[usize], axis: usize, new_length: usize) -> Shape {
    length(shape, axis)?;
    let mut shape = shape.to_vec();
    shape[axis] = new_length;
    Ok(shape)
}

fn scaled(x: &[usize], axis: usize, scale: &[f32], shift: &[f32]) -> Shape {
    let length = length(x, axis)?;
    require!(
        scale.len() == length && shift.len() == length,
        "{} scales and {} shifts do not fit axis {axis} of {x:?}",
        scale.len(),
        shift.len()
    );
    Ok(x.to_vec())
}

fn attended(attention: &Attention, inputs: &[&TensorType]) -> Shape {
    let &Attention { heads, key_heads, depth, value_depth, .. } = attention;
    require!(heads > 0 && heads.is_multiple_of(key_heads), "{heads} heads cannot share {key_heads} key heads");
    let [batch, queries] = tokens(&inputs[0].shape, attention.query, heads, depth)?;
    let [key_batch, keys] = tokens(&inputs[1].shape, attention.key, key_heads, depth)?;
    let values = tokens(&inputs[2].shape, attention.value, key_heads, value_depth)?;
    require!(key_batch == batch && values == [batch, keys], "its operands differ in their batches or tokens");
    if let Some(bias) = inputs.get(3) {
        let fits = matches!(bias.shape[..], [windows, bias_heads, rows, columns]
            if batch.is_multiple_of(windows) && [1, heads].contains(&bias_heads) && [rows, columns] == [queries, keys]);
        require!(fits, "bias {:?} does not fit scores {:?}", bias.shape, [batch, heads, queries, keys]);
    }
    Ok(vec![batch, queries, heads.saturating_mul(value_depth)])
}

/// The batch and the number of tokens of an operand that must hold `count` heads of `depth` channels.
fn tokens(shape: &[usize], heads: Heads, count: usize, depth: usize) -> Result<[usize; 2], String> {
    let &[batch, tokens, channels] = shape else {
        return Err(format!("an operand must have three dimensions, but is {shape:?}"));
    };
    let end = heads.stride.saturating_mul(count - 1).saturating_add(heads.offset).saturating_add(depth);
    let fits = depth > 0 && end <= channels && heads.stride <= channels;
    require!(fits, "{count} heads of depth {depth} at {heads:?} do not fit {shape:?}");
    Ok([batch, tokens])
}

fn windowed(shape: &[usize], layout: Layout, window: &Window) -> Result<Dims, String> {
    let dims = layout.dims(shape).ok_or_else(|| format!("the input must have four dimensions, but is {shape:?}"))?;
    let [h, w] = window.output([dims.h, dims.w])?;
    Ok(Dims { h, w, ..dims })
}

pub fn convolution(conv: &Conv, inputs: &[&TensorType]) -> Shape {
    let dims = windowed(&inputs[0].shape, conv.layout, &conv.window)?;
    let (weights, groups) = (conv.weights.shape(), conv.groups);
    let &[channels, rows, columns, depth] = weights else {
        return Err(format!("the weights must have four dimensions, but are {weights:?}"));
    };
    require!([rows, columns] == conv.window.size, "weights {weights:?} do not fit a {:?} window", conv.window.size);
    require!(
        depth.checked_mul(groups) == Some(dims.c) && channels.is_multiple_of(groups),
        "weights {weights:?} in {groups} groups do not fit {} input channels",
        dims.c
    );
    require!(conv.bias.shape() == [channels], "bias {:?} does not fit {channels} channels", conv.bias.shape());
    let shape = conv.layout.shape(Dims { c: channels, ..dims });
    if let Some(residual) = inputs.get(1) {
        require!(residual.shape == shape, "residual {:?} differs from the output {shape:?}", residual.shape);
    }
    Ok(shape)
}

fn broadcast(a: &[usize], b: &[usize]) -> Shape {
    let fits = a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a == 1 || b == 1);
    require!(fits, "shapes {a:?} and {b:?} do not broadcast");
    Ok(a.iter().zip(b).map(|(&a, &b)| a.max(b)).collect())
}

pub fn matrix_product(a: &[usize], b: &[usize]) -> Shape {
    match (a, b) {
        ([a_batch @ .., m, k], [b_batch @ .., depth, n]) if k == depth => {
            Ok([broadcast(a_batch, b_batch)?, vec![*m, *n]].concat())
        }
        _ => Err(format!("matrices {a:?} and {b:?} cannot be multiplied")),
    }
}

fn concatenation(inputs: &[&TensorType], axis: usize) -> Shape {
    let rest = with_length(&inputs[0].shape, axis, 0)?;
    let mut total = 0usize;
    for TensorType { shape, .. } in inputs {
        require!(
            with_length(shape, axis, 0)? == rest,
            "{:?} and {shape:?} differ outside axis {axis}",
            inputs[0].shape
        );
        total = total.saturating_add(shape[axis]);
    }
    with_length(&rest, axis, total)
}

fn slice(x: &[usize], starts: &[usize], steps: &[isize], shape: &[usize]) -> Shape {
    require!([starts.len(), steps.len(), shape.len()] == [x.len(); 3], "the slice does not match shape {x:?}");
    for axis in 0..x.len() {
        let reach = isize::try_from(shape[axis].saturating_sub(1)).ok().and_then(|last| last.checked_mul(steps[axis]));
        let last = reach.and_then(|reach| starts[axis].checked_add_signed(reach));
        let inside = starts[axis] < x[axis] && last.is_some_and(|last| last < x[axis]);
        require!(inside && steps[axis].unsigned_abs() <= x[axis], "the slice leaves axis {axis} of {x:?}");
    }
    Ok(shape.to_vec())
}
