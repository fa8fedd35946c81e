//! The integer forms of average pools and means.

use std::sync::Arc;

use icbench_graph::{Activation, Conv, DType, Element, Layout, Op, Pool, PoolKind, Tensor, TensorType, Window};

use super::ROUNDING;

/// The most weights that are made up for one pool, so that a small file cannot ask for much memory.
const MAX_WEIGHTS: usize = 1 << 15;

/// A pool or mean of `input` as a pool, unless it is a mean over other axes than rows and columns.
pub fn as_pool(op: &Op, input: &TensorType) -> Option<Pool> {
    match op {
        Op::Pool(pool) => Some(pool.clone()),
        Op::Mean { axes, .. } => {
            let layout = [Layout::Nchw, Layout::Nhwc].into_iter().find(|layout| layout.spatial_axes() == axes[..])?;
            let dims = layout.dims(&input.shape)?;
            let window = Window::new([dims.h, dims.w], [1, 1]);
            window.output(window.size).ok()?;
            Some(Pool { kind: PoolKind::Average, window, layout, activation: Activation::Identity, rounding: ROUNDING })
        }
        _ => None,
    }
}

/// A pool or mean of `input` as an operator whose output may have any scale. `None` if padding makes windows unequal.
pub fn rescaling(op: &Op, input: &TensorType) -> Option<Op> {
    let Op::Pool(Pool { window, layout, .. }) = *op else { return Some(op.clone()) };
    let dims = layout.dims(&input.shape)?;
    if window == Window::new([dims.h, dims.w], window.stride) {
        return Some(Op::Mean { axes: layout.spatial_axes().into(), rounding: ROUNDING });
    }
    let is_padded = window.pad_before != [0, 0] || window.pad_after != [0, 0];
    if is_padded || dims.c.saturating_mul(window.taps()) > MAX_WEIGHTS {
        return None;
    }
    let share = Element::quantized(DType::I8, 1.0 / window.taps() as f32, 0);
    let filters = TensorType::new([dims.c, window.size[0], window.size[1], 1], share);
    Some(Op::Conv(Conv {
        weights: Arc::new(Tensor::from_integers(&filters, std::iter::repeat_n(1, filters.count()))),
        bias: Arc::new(Tensor::zeros(TensorType::new([dims.c], DType::I32))),
        window,
        groups: dims.c,
        layout,
        activation: Activation::Identity,
        rounding: ROUNDING,
    }))
}
