//! Convolution and pooling, over one or two spatial axes.

use std::sync::Arc;

use icbench_graph::{
    Activation, BinaryKind, Conv, Layout, Op, Padding, Pool, PoolKind, Rounding, Tensor, ValueId, Window,
};

use super::{Call, missing, unsupported};
use crate::Fault;
use crate::lower::{Lowered, PoolEdges, sizes, zero_bias};

/// `x` with two spatial axes: a single one becomes a single row.
fn as_image(call: &mut Call<'_, '_>, x: ValueId) -> Lowered {
    match call.emit.shape(x)[..] {
        [n, c, w] => call.emit.reshape(x, &[n, c, 1, w]),
        [_, _, _, _] => Ok(x),
        ref shape => unsupported(format!("the shape {shape:?}, with neither one nor two spatial axes,")),
    }
}

/// Undoes [`as_image`] on a result.
pub fn like_input(call: &mut Call<'_, '_>, y: ValueId) -> Lowered {
    match (call.emit.rank(call.input(0)?), &call.emit.shape(y)[..]) {
        (3, &[n, c, _, w]) => call.emit.reshape(y, &[n, c, w]),
        _ => Ok(y),
    }
}

/// The node's window over `image`, and whether a partial last position counts. Weights imply a `size`.
fn window(call: &Call<'_, '_>, image: ValueId, size: Option<[usize; 2]>) -> Result<(Window, bool), Fault> {
    let axes = call.emit.rank(call.input(0)?) - 2;
    let pair = |values: &[i64], name: &str, neutral| match sizes(values, name)?[..] {
        [columns] if axes == 1 => Ok([neutral, columns]),
        [rows, columns] if axes == 2 => Ok([rows, columns]),
        _ => Err(Fault::damaged(format!("its {name} do not fit {axes} spatial axes"))),
    };
    let steps = |name| call.node.ints(name)?.map(|values| pair(&values, name, 1)).transpose();
    let size = steps("kernel_shape")?.or(size).ok_or_else(|| missing("kernel_shape"))?;
    let mut window = Window::new(size, steps("strides")?.unwrap_or([1, 1]));
    window.dilation = steps("dilations")?.unwrap_or([1, 1]);
    let (shape, ceil) = (call.emit.shape(image), call.node.flag("ceil_mode", false)?);
    match call.node.string("auto_pad")?.unwrap_or_default() {
        "" | "NOTSET" => {
            if let Some(pads) = call.node.ints("pads")? {
                let (before, after) = pads.split_at(pads.len() / 2);
                (window.pad_before, window.pad_after) = (pair(before, "pads", 0)?, pair(after, "pads", 0)?);
            }
            Ok((window, ceil))
        }
        "VALID" => Ok((window, ceil)),
        "SAME_UPPER" => Ok((window.padded(Padding::SameUpper, [shape[2], shape[3]]), false)),
        "SAME_LOWER" => Ok((window.padded(Padding::SameLower, [shape[2], shape[3]]), false)),
        other => unsupported(format!("auto_pad {other:?}")),
    }
}

pub fn conv(call: &mut Call<'_, '_>) -> Lowered {
    let (x, conv) = convolution(call, call.optional_constant(2)?)?;
    let y = call.emit.add(Op::Conv(conv), &[x])?;
    call.integers.note_weights(call.emit.graph, y, call.input(1)?, 0);
    like_input(call, y)
}

/// The node's input as an image, and the convolution that its weights and attributes describe.
pub fn convolution(call: &mut Call<'_, '_>, bias: Option<Arc<Tensor>>) -> Result<(ValueId, Conv), Fault> {
    let (x, weights) = (as_image(call, call.input(0)?)?, call.input(1)?);
    call.known(weights)?;
    let filters = as_image(call, weights)?;
    let filters = call.emit.step(Op::Transpose { perm: vec![0, 2, 3, 1] }, &[filters], None)?;
    let filters = call.known(filters)?;
    let conv = Conv {
        window: window(call, x, Some([filters.shape()[1], filters.shape()[2]]))?.0,
        bias: bias.unwrap_or_else(|| zero_bias(&filters)),
        weights: filters,
        groups: sizes(&[call.node.int("group")?.unwrap_or(1)], "group")?[0],
        layout: Layout::Nchw,
        activation: Activation::Identity,
        rounding: Rounding::Float,
    };
    Ok((x, conv))
}

pub fn pool(call: &mut Call<'_, '_>, kind: PoolKind) -> Lowered {
    let x = as_image(call, call.input(0)?)?;
    let (window, ceil) = window(call, x, None)?;
    let count_padding = kind == PoolKind::L2 || call.node.flag("count_include_pad", false)?;
    let pool = Pool { kind, window, layout: Layout::Nchw, activation: Activation::Identity, rounding: Rounding::Float };
    let y = call.emit.pool(x, pool, PoolEdges { ceil, count_padding })?;
    like_input(call, y)
}

pub fn require_p2(call: &Call<'_, '_>) -> Result<(), Fault> {
    match call.node.int("p")? {
        None | Some(2) => Ok(()),
        Some(p) => unsupported(format!("the norm p = {p}")),
    }
}

/// ONNX takes the root of the sum of squares, and the IR the root of their mean.
pub fn lp_pool(call: &mut Call<'_, '_>) -> Lowered {
    require_p2(call)?;
    if call.node.flag("ceil_mode", false)? {
        return unsupported("ceil_mode");
    }
    let root_mean_square = pool(call, PoolKind::L2)?;
    let taps: f32 = call.node.ints("kernel_shape")?.unwrap_or_default().iter().map(|&size| size as f32).product();
    call.emit.with_scalar(BinaryKind::Mul, root_mean_square, taps.sqrt())
}
