//! Reductions over whole axes.

use icbench_graph::{Activation, BinaryKind, DType, Op, Rounding, ValueId};

use super::Call;
use crate::lower::{self, Lowered};

#[derive(Clone, Copy)]
pub enum Reduction {
    Mean,
    Sum,
    Max,
    Min,
    SumSquare,
    L2,
}

fn reduce(call: &mut Call<'_, '_>, x: ValueId, axes: &[usize], reduction: Reduction) -> Lowered {
    let x = call.plain(x)?;
    match reduction {
        Reduction::SumSquare => {
            let squares = call.emit.binary(BinaryKind::Mul, x, x)?;
            reduce(call, squares, axes, Reduction::Sum)
        }
        Reduction::L2 => {
            let sum = reduce(call, x, axes, Reduction::SumSquare)?;
            call.emit.activate(sum, Activation::Sqrt)
        }
        _ if axes.is_empty() => Ok(x),
        Reduction::Mean => call.emit.add(Op::Mean { axes: axes.to_vec(), rounding: Rounding::Float }, &[x]),
        Reduction::Sum => call.emit.sum(x, axes),
        Reduction::Max => call.emit.maximum(x, axes),
        Reduction::Min => call.emit.minimum(x, axes),
    }
}

/// Over the spatial axes.
pub fn global(call: &mut Call<'_, '_>, reduction: Reduction) -> Lowered {
    let x = call.input(0)?;
    reduce(call, x, &(2..call.emit.rank(x)).collect::<Vec<_>>(), reduction)
}

/// The axes that a `Reduce` operator names.
pub fn named_axes(call: &Call<'_, '_>) -> Result<Vec<usize>, crate::Fault> {
    let rank = call.emit.rank(call.input(0)?);
    let axes = lower::axes(&call.optional_list("axes", 1)?.unwrap_or_default(), rank)?;
    Ok(if axes.is_empty() && !call.node.flag("noop_with_empty_axes", false)? { (0..rank).collect() } else { axes })
}

pub fn along_axes(call: &mut Call<'_, '_>, reduction: Reduction) -> Lowered {
    let axes = named_axes(call)?;
    let y = reduce(call, call.input(0)?, &axes, reduction)?;
    call.emit.reduced(y, &axes, call.node.flag("keepdims", true)?)
}

pub fn arg_max(call: &mut Call<'_, '_>) -> Lowered {
    let x = call.input(0)?;
    let (axis, last_on_tie) = (call.axis(x, 0)?, call.node.flag("select_last_index", false)?);
    let y = call.emit.add_as(Op::ArgMax { axis, last_on_tie }, &[x], DType::I64.into())?;
    call.emit.reduced(y, &[axis], call.node.flag("keepdims", true)?)
}
