//! Layers that move data without changing it.

use icbench_graph::{Layout, Op, ValueId};

use super::{Call, unknown};
use crate::Fault;
use crate::armnn::schema::*;
use crate::flatbuffer::Table;
use crate::lower::{self, Emitter, Lowered, PadMode, SliceMasks, Span, divided};

/// A transpose that says where each axis goes, not where it comes from.
pub fn permute(emit: &mut Emitter, call: &Call) -> Lowered {
    let (x, targets) = (call.input(0)?, call.descriptor.sizes(permute::DIM_MAPPINGS)?);
    let perm: Option<_> = (0..emit.rank(x)).map(|axis| targets.iter().position(|&target| target == axis)).collect();
    let perm = perm.ok_or_else(|| Fault::damaged("its mapping is not a permutation of its input's axes"))?;
    emit.add(Op::Transpose { perm }, &[x])
}

pub fn pad(emit: &mut Emitter, call: &Call) -> Lowered {
    let margins = call.descriptor.sizes(pad::LIST)?;
    let (before, after): (Vec<_>, Vec<_>) =
        margins.as_chunks().0.iter().map(|&[before, after]| (before, after)).unzip();
    let mode = match call.descriptor.get(pad::MODE)? {
        0 => PadMode::Constant(call.descriptor.get(pad::VALUE)?),
        1 => PadMode::Reflect,
        2 => PadMode::Symmetric,
        code => return Err(unknown("padding mode", code)),
    };
    emit.pad(call.input(0)?, &before, &after, mode)
}

/// A field that lists one vector for each view.
fn views(table: Table, id: usize) -> Result<Vec<Vec<usize>>, Fault> {
    table.tables(id)?.into_iter().map(|view| view.sizes(vector::DATA)).collect()
}

/// The origins of the views say where the inputs go. Old files leave the descriptor's axis unset.
pub fn concatenate(emit: &mut Emitter, call: &Call) -> Lowered {
    let origins = views(call.descriptor, origins::VIEW_ORIGINS)?;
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
    let x = call.input(0)?;
    let origins = views(call.descriptor.table(views::ORIGINS)?, origins::VIEW_ORIGINS)?;
    let shapes = views(call.descriptor, views::VIEW_SIZES)?;
    origins.iter().zip(&shapes).map(|(origin, shape)| window(emit, x, origin, shape)).collect()
}

pub fn strided_slice(emit: &mut Emitter, call: &Call) -> Lowered {
    let t = call.descriptor;
    let masks = SliceMasks {
        begin: t.get(strided_slice::BEGIN_MASK)?,
        end: t.get(strided_slice::END_MASK)?,
        shrink: t.get(strided_slice::SHRINK_MASK)?,
        ellipsis: t.get(strided_slice::ELLIPSIS_MASK)?,
        new_axis: t.get(strided_slice::NEW_AXIS_MASK)?,
    };
    let [begin, end, stride] =
        [strided_slice::BEGIN, strided_slice::END, strided_slice::STRIDE].map(|id| t.integers::<i32>(id));
    emit.strided_slice(call.input(0)?, [&begin?, &end?, &stride?], masks)
}

pub fn gather(emit: &mut Emitter, call: &Call) -> Lowered {
    let (x, picks) = (call.input(0)?, emit.known(call.input(1)?, "the indices")?);
    let indices = lower::integers(&picks).ok_or_else(|| Fault::damaged("its indices must be integers"))?;
    emit.gather(
        x,
        lower::axis(call.descriptor.get::<i32>(gather::AXIS)?.into(), emit.rank(x))?,
        &indices,
        picks.shape(),
    )
}

pub fn shuffle_channels(emit: &mut Emitter, call: &Call) -> Lowered {
    let (x, groups) = (call.input(0)?, call.size(channel_shuffle::NUM_GROUPS)?);
    let shape = emit.shape(x);
    let axis = lower::axis(call.size(channel_shuffle::AXIS)? as i64, shape.len())?;
    let [outer, inner] = [&shape[..axis], &shape[axis + 1..]].map(|lengths| lengths.iter().product());
    emit.shuffle(x, &[outer, groups, divided(shape[axis], groups)?, inner], &[0, 2, 1, 3], &shape)
}

/// Moves blocks between space and depth with `compute`, which takes an NHWC image and the size of a block.
pub fn blocks(emit: &mut Emitter, call: &Call, compute: fn(&mut Emitter, ValueId, usize) -> Lowered) -> Lowered {
    let block = call.size(space_to_depth::BLOCK_SIZE)?;
    if call.layout(space_to_depth::LAYOUT, Layout::Nhwc)? == Layout::Nhwc {
        return compute(emit, call.input(0)?, block);
    }
    let pixels = emit.step(Op::Transpose { perm: vec![0, 2, 3, 1] }, &[call.input(0)?], None)?;
    let result = compute(emit, pixels, block)?;
    emit.step(Op::Transpose { perm: vec![0, 3, 1, 2] }, &[result], None)
}
