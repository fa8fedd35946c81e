//! Layers that move data without changing it.

use icbench_graph::{Layout, Op, ValueId};

use super::{Call, unknown};
use crate::Fault;
use crate::flatbuffer::Table;
use crate::lower::{self, Emitter, Lowered, PadMode, SliceMasks, Span, divided};

/// A transpose that says where each axis goes, not where it comes from.
pub fn permute(emit: &mut Emitter, call: &Call) -> Lowered {
    let (x, targets) = (call.input(0)?, call.descriptor.sizes(0)?);
    let perm: Option<_> = (0..emit.rank(x)).map(|axis| targets.iter().position(|&target| target == axis)).collect();
    let perm = perm.ok_or_else(|| Fault::damaged("its mapping is not a permutation of its input's axes"))?;
    emit.add(Op::Transpose { perm }, &[x])
}

pub fn pad(emit: &mut Emitter, call: &Call) -> Lowered {
    let margins = call.descriptor.sizes(0)?;
    let (before, after): (Vec<_>, Vec<_>) =
        margins.as_chunks().0.iter().map(|&[before, after]| (before, after)).unzip();
    let mode = match call.descriptor.get(2)? {
        0 => PadMode::Constant(call.descriptor.get(1)?),
        1 => PadMode::Reflect,
        2 => PadMode::Symmetric,
        code => return Err(unknown("padding mode", code)),
    };
    emit.pad(call.input(0)?, &before, &after, mode)
}

/// A field that lists one vector for each view.
fn views(table: Table, id: usize) -> Result<Vec<Vec<usize>>, Fault> {
    table.tables(id)?.into_iter().map(|view| view.sizes(0)).collect()
}

/// The origins of the views say where the inputs go. Old files leave the descriptor's axis unset.
pub fn concatenate(emit: &mut Emitter, call: &Call) -> Lowered {
    let origins = views(call.descriptor, 3)?;
    if origins.len() != call.inputs.len() {
        return Err(Fault::damaged(format!("it has {} views for {} inputs", origins.len(), call.inputs.len())));
    }
    let axis = origins.iter().find_map(|origin| origin.iter().position(|&offset| offset > 0)).unwrap_or(0);
    if origins.iter().any(|origin| origin.iter().enumerate().any(|(other, &offset)| other != axis && offset > 0)) {
        return Err(Fault::unsupported("joining along several axes at once is not supported"));
    }
    let mut placed: Vec<_> = origins.into_iter().zip(call.converted_inputs(emit)?).collect();
    placed.sort();
    emit.concat(&placed.into_iter().map(|(_, part)| part).collect::<Vec<_>>(), axis)
}

/// The part of `x` that starts at `origin` and has `shape`.
pub fn window(emit: &mut Emitter, x: ValueId, origin: &[usize], shape: &[usize]) -> Lowered {
    emit.slice(x, &origin.iter().zip(shape).map(|(&start, &length)| Span::run(start, length)).collect::<Vec<_>>())
}

pub fn split(emit: &mut Emitter, call: &Call) -> Result<Vec<ValueId>, Fault> {
    let (x, origins, shapes) = (call.input(0)?, views(call.descriptor.table(0)?, 3)?, views(call.descriptor, 1)?);
    origins.iter().zip(&shapes).map(|(origin, shape)| window(emit, x, origin, shape)).collect()
}

pub fn strided_slice(emit: &mut Emitter, call: &Call) -> Lowered {
    let t = call.descriptor;
    let masks =
        SliceMasks { begin: t.get(3)?, end: t.get(4)?, shrink: t.get(5)?, ellipsis: t.get(6)?, new_axis: t.get(7)? };
    emit.strided_slice(call.input(0)?, [&t.integers::<i32>(0)?, &t.integers::<i32>(1)?, &t.integers::<i32>(2)?], masks)
}

pub fn gather(emit: &mut Emitter, call: &Call) -> Lowered {
    let (x, picks) = (call.input(0)?, emit.known(call.input(1)?, "the indices")?);
    let indices = lower::integers(&picks).ok_or_else(|| Fault::damaged("its indices must be integers"))?;
    emit.gather(x, lower::axis(call.descriptor.get::<i32>(0)?.into(), emit.rank(x))?, &indices, picks.shape())
}

pub fn shuffle_channels(emit: &mut Emitter, call: &Call) -> Lowered {
    let (x, groups) = (call.input(0)?, call.size(1)?);
    let (shape, axis) = (emit.shape(x), lower::axis(call.size(0)? as i64, emit.rank(x))?);
    let [outer, inner] = [&shape[..axis], &shape[axis + 1..]].map(|lengths| lengths.iter().product());
    emit.shuffle(x, &[outer, groups, divided(shape[axis], groups)?, inner], &[0, 2, 1, 3], &shape)
}

/// Runs `compute`, which is for NHWC images, on an input whose layout is in field `id`.
pub fn in_nhwc(
    emit: &mut Emitter,
    call: &Call,
    id: usize,
    compute: impl FnOnce(&mut Emitter, ValueId) -> Lowered,
) -> Lowered {
    if call.layout(id, Layout::Nhwc)? == Layout::Nhwc {
        return compute(emit, call.input(0)?);
    }
    let pixels = emit.step(Op::Transpose { perm: vec![0, 2, 3, 1] }, &[call.input(0)?], None)?;
    let result = compute(emit, pixels)?;
    emit.step(Op::Transpose { perm: vec![0, 3, 1, 2] }, &[result], None)
}
