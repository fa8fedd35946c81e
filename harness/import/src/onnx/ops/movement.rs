//! Operators that only move data.

use icbench_graph::{Op, Tensor, TensorType, ValueId};

use super::{Call, missing, unsupported};
use crate::Fault;
use crate::lower::{self, Emitter, Lowered, PadMode, Span, check_table_length, resolve_shape, sizes};

pub fn dropout(call: &mut Call<'_, '_>) -> Lowered {
    let is_nonzero = |index| call.optional_constant(index).map(|value| value.map(|value| value.to_real() != [0.0]));
    if is_nonzero(2)? == Some(true) && is_nonzero(1)? != Some(false) {
        return unsupported("training mode");
    }
    call.input(0)
}

pub fn reshape(call: &mut Call<'_, '_>) -> Lowered {
    let (x, mut target) = (call.input(0)?, call.list("shape", 1)?);
    if !call.node.flag("allowzero", false)? {
        let kept = target.iter_mut().zip(call.emit.shape(x)).filter(|(wanted, _)| **wanted == 0);
        kept.for_each(|(wanted, length)| *wanted = length as i64);
    }
    let shape = resolve_shape(&target, call.emit.graph.ty(x).count())?;
    call.emit.reshape(x, &shape)
}

pub fn flatten(call: &mut Call<'_, '_>) -> Lowered {
    let x = call.input(0)?;
    let shape = call.emit.shape(x);
    let is_end = call.node.int("axis")?.unwrap_or(1) == shape.len() as i64;
    let (rows, columns) = shape.split_at(if is_end { shape.len() } else { call.axis(x, 1)? });
    call.emit.reshape(x, &[rows.iter().product(), columns.iter().product()])
}

pub fn squeeze(call: &mut Call<'_, '_>) -> Lowered {
    let x = call.input(0)?;
    let shape = call.emit.shape(x);
    let axes = match call.optional_list("axes", 1)?.filter(|axes| !axes.is_empty()) {
        Some(axes) => lower::axes(&axes, shape.len())?,
        None => (0..shape.len()).filter(|&axis| shape[axis] == 1).collect(),
    };
    call.emit.reduced(x, &axes, false)
}

pub fn unsqueeze(call: &mut Call<'_, '_>) -> Lowered {
    let (x, axes) = (call.input(0)?, call.list("axes", 1)?);
    let (mut shape, count) = (call.emit.shape(x), axes.len());
    let axes = lower::axes(&axes, shape.len() + count)?;
    if axes.len() != count {
        return Err(Fault::damaged("it names an axis twice"));
    }
    axes.into_iter().for_each(|axis| shape.insert(axis, 1));
    call.emit.reshape(x, &shape)
}

pub fn transpose(call: &mut Call<'_, '_>) -> Lowered {
    let x = call.input(0)?;
    let perm = call.node.ints("perm")?.map(|perm| sizes(&perm, "an axis")).transpose()?;
    call.emit.add(Op::Transpose { perm: perm.unwrap_or_else(|| (0..call.emit.rank(x)).rev().collect()) }, &[x])
}

pub fn concat(call: &mut Call<'_, '_>) -> Lowered {
    let first = call.input(0)?;
    let mut parts = (0..call.inputs.len()).map(|index| call.input(index)).collect::<Result<Vec<_>, _>>()?;
    if parts.iter().any(|&part| call.emit.element(part) != call.emit.element(first)) {
        parts = parts.into_iter().map(|part| call.plain(part)).collect::<Result<_, _>>()?;
    }
    let axis = lower::axis(call.node.int("axis")?.ok_or_else(|| missing("axis"))?, call.emit.rank(first))?;
    call.emit.concat(&parts, axis)
}

pub fn split(call: &mut Call<'_, '_>) -> Lowered {
    let (x, count) = (call.input(0)?, call.node.outputs.len());
    let axis = call.axis(x, 0)?;
    let lengths = match call.optional_list("split", 1)?.filter(|lengths| !lengths.is_empty()) {
        Some(lengths) => sizes(&lengths, "a part's length")?,
        None => {
            let total = call.emit.shape(x)[axis];
            let most = total.div_ceil(count);
            (0..count).map(|part| total.saturating_sub(part * most).min(most)).collect()
        }
    };
    if lengths.len() != count {
        return Err(Fault::damaged(format!("it has {count} outputs for {} parts", lengths.len())));
    }
    call.later_outputs = call.emit.split(x, axis, &lengths)?;
    Ok(call.later_outputs.remove(0))
}

/// The axes that the list `axes` or input `index` names, in its order; the first `count` if there is none.
pub fn listed_axes(call: &Call<'_, '_>, index: usize, count: usize) -> Result<Vec<usize>, Fault> {
    let rank = call.emit.rank(call.input(0)?);
    let axes = call.optional_list("axes", index)?.unwrap_or_else(|| (0..count as i64).collect());
    if axes.len() != count || lower::axes(&axes, rank)?.len() != count {
        return Err(Fault::damaged(format!("it needs {count} different axes")));
    }
    axes.iter().map(|&axis| lower::axis(axis, rank)).collect()
}

pub fn slice(call: &mut Call<'_, '_>) -> Lowered {
    let (x, starts, ends) = (call.input(0)?, call.list("starts", 1)?, call.list("ends", 2)?);
    let steps = call.optional_list("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    if ends.len() != starts.len() || steps.len() != starts.len() {
        return Err(Fault::damaged("its starts, ends and steps differ in number"));
    }
    let shape = call.emit.shape(x);
    let mut spans: Vec<_> = shape.iter().map(|&length| Span::run(0, length)).collect();
    for (index, axis) in listed_axes(call, 3, starts.len())?.into_iter().enumerate() {
        // Unlike Python, ONNX starts at the first element when a backward slice starts before it.
        let start = starts[index].max(-(shape[axis] as i64));
        spans[axis] = Span::strided(Some(start), Some(ends[index]), steps[index], shape[axis])?;
    }
    call.emit.slice(x, &spans)
}

pub fn gather(call: &mut Call<'_, '_>) -> Lowered {
    let (x, indices) = (call.input(0)?, call.list("indices", 1)?);
    call.emit.gather(x, call.axis(x, 0)?, &indices, call.constant(1)?.shape())
}

/// The last axis of input 1 holds coordinates on the first axes of input 0. This gives their positions if those axes
/// were one, and the number of axes.
pub fn flat_positions(call: &Call<'_, '_>) -> Result<(Vec<i64>, usize), Fault> {
    let shape = call.emit.shape(call.input(0)?);
    let axes = call.constant(1)?.shape().last().copied().filter(|axes| (1..=shape.len()).contains(axes));
    let axes = axes.ok_or_else(|| Fault::damaged(format!("its indices do not fit {shape:?}")))?;
    let flat = |coordinates: &[i64]| {
        let step = |flat: i64, (&index, &length)| Ok(flat * length as i64 + lower::position(index, length)? as i64);
        coordinates.iter().zip(&shape).try_fold(0, step)
    };
    Ok((call.list("indices", 1)?.chunks(axes).map(flat).collect::<Result<_, Fault>>()?, axes))
}

pub fn gather_nd(call: &mut Call<'_, '_>) -> Lowered {
    if call.node.flag("batch_dims", false)? {
        return unsupported("batch_dims");
    }
    let (positions, axes) = flat_positions(call)?;
    let x = call.input(0)?;
    let shape = call.emit.shape(x);
    let rows = call.emit.reshape(x, &[&[shape[..axes].iter().product()], &shape[axes..]].concat())?;
    let index_shape = call.emit.shape(call.input(1)?);
    call.emit.gather(rows, 0, &positions, &index_shape[..index_shape.len() - 1])
}

pub fn pad(call: &mut Call<'_, '_>) -> Lowered {
    let (x, pads) = (call.input(0)?, call.list("pads", 1)?);
    let mode = match call.node.string("mode")?.unwrap_or("constant") {
        "constant" => PadMode::Constant(padding_value(call)?),
        "reflect" => PadMode::Reflect,
        "edge" => PadMode::Edge,
        "wrap" => PadMode::Wrap,
        other => return unsupported(format!("the mode {other:?}")),
    };
    let shape = call.emit.shape(x);
    let axes = listed_axes(call, 3, pads.len() / 2)?;
    if pads.len() != 2 * axes.len() || (call.optional(3).is_none() && axes.len() != shape.len()) {
        return Err(Fault::damaged(format!("{} pads do not fit shape {shape:?}", pads.len())));
    }
    // A negative amount crops.
    let mut kept: Vec<_> = shape.iter().map(|&length| Span::run(0, length)).collect();
    let (mut before, mut after) = (vec![0; shape.len()], vec![0; shape.len()]);
    for (index, &axis) in axes.iter().enumerate() {
        let amounts = [pads[index], pads[axes.len() + index]];
        [before[axis], after[axis]] = amounts.map(|amount| amount.max(0) as usize);
        let [start, end] = amounts.map(|amount| amount.min(0).unsigned_abs() as usize);
        kept[axis] = Span::run(start, shape[axis].saturating_sub(start).saturating_sub(end));
    }
    let cropped = call.emit.slice(x, &kept)?;
    call.emit.pad(cropped, &before, &after, mode)
}

fn padding_value(call: &Call<'_, '_>) -> Result<f32, Fault> {
    let Some(value) = call.optional_constant(2)? else { return call.float("value", 0.0) };
    match (value.values::<f32>(), &value.to_integers()[..]) {
        (_, []) => Ok(0.0),
        (Some(&[real]), _) => Ok(real),
        (None, &[integer]) if integer.unsigned_abs() <= 1 << f32::MANTISSA_DIGITS => Ok(integer as f32),
        _ => unsupported("this padding value"),
    }
}

/// `x` repeated so that each axis has its length in `shape`.
fn repeated(emit: &mut Emitter<'_>, mut x: ValueId, shape: &[usize]) -> Lowered {
    if shape.contains(&0) {
        let empty = Tensor::from_bytes(TensorType::new(shape, emit.element(x)), &[]);
        return emit.constant(empty.map_err(Fault::Damaged)?);
    }
    for (axis, (length, &wanted)) in emit.shape(x).into_iter().zip(shape).enumerate() {
        if wanted != length {
            check_table_length(wanted)?;
            x = emit.add(Op::Gather { axis, indices: (0..length).cycle().take(wanted).collect() }, &[x])?;
        }
    }
    Ok(x)
}

/// `x` broadcast against `shape`, either of which may have the ones.
pub fn broadcast(emit: &mut Emitter<'_>, x: ValueId, shape: &[usize]) -> Lowered {
    let x = emit.with_rank(x, shape.len())?;
    let mut result = emit.shape(x);
    for (length, &wanted) in result.iter_mut().rev().zip(shape.iter().rev()) {
        if *length == 1 {
            *length = wanted;
        } else if wanted != 1 && wanted != *length {
            return Err(Fault::damaged(format!("shapes {:?} and {shape:?} do not broadcast", emit.shape(x))));
        }
    }
    repeated(emit, x, &result)
}

pub fn expand(call: &mut Call<'_, '_>) -> Lowered {
    let (x, shape) = (call.input(0)?, sizes(&call.list("shape", 1)?, "a length")?);
    broadcast(&mut call.emit, x, &shape)
}

pub fn tile(call: &mut Call<'_, '_>) -> Lowered {
    let (x, repeats) = (call.input(0)?, sizes(&call.list("repeats", 1)?, "a number of repeats")?);
    let shape = call.emit.shape(x);
    if repeats.len() != shape.len() {
        return Err(Fault::damaged(format!("{} repeats do not fit shape {shape:?}", repeats.len())));
    }
    let tiled: Vec<_> = shape.iter().zip(repeats).map(|(length, times)| length.saturating_mul(times)).collect();
    repeated(&mut call.emit, x, &tiled)
}
