//! Float convolution and pooling in NCHW, with vectors along the rows of each channel's plane.

mod dense;
mod sweep;

use std::ops::Range;

pub use self::dense::PlanarDense;
pub use self::sweep::PlanarSweep;
use super::Geometry;
use crate::isa::Isa;
use crate::kernels::planar::Pick;
use crate::memory::{Matrix, Memory};

/// Copies each `step`th float of each `row_step`th row of `from`, starting at its first, until `to` is full.
///
/// They are parts of the first rows of `sources` and `targets`, and the same is done in all the other rows.
fn pick(
    isa: &Isa,
    memory: &Memory,
    [sources, targets]: [Matrix; 2],
    [from, to]: [Matrix; 2],
    [row_step, step]: [usize; 2],
) {
    assert!((to.height() - 1) * row_step < from.height() && (to.width() - 1) * step < from.width());
    assert_eq!(sources.height(), targets.height());
    let args = Pick {
        from: memory.at(from),
        from_strides: [sources.stride(), from.stride() * row_step],
        step,
        to: memory.at(to),
        to_strides: [targets.stride(), to.stride()],
        planes: targets.height(),
        rows: to.height(),
        columns: to.width(),
    };
    // SAFETY: the caller's checked footprint has both matrices, and the assertions keep the reads inside `sources`.
    unsafe { (isa.pick)(&args) }
}

/// The positions `i` among `positions` at which `i * stride + offset` of the padded axis is a real cell, and the
/// first of those cells.
fn real_cells(
    geometry: &Geometry,
    axis: usize,
    positions: Range<usize>,
    offset: usize,
) -> Option<(Range<usize>, usize)> {
    let (stride, pad) = (geometry.window.stride[axis], geometry.window.pad_before[axis]);
    let length = [geometry.input.h, geometry.input.w][axis];
    let start = pad.saturating_sub(offset).div_ceil(stride).max(positions.start);
    let end = (length + pad).saturating_sub(offset).div_ceil(stride).min(positions.end);
    (start < end).then(|| (start..end, start * stride + offset - pad))
}

fn fill(memory: &Memory, matrix: Matrix, value: f32) {
    // SAFETY: the caller's checked footprint writes this matrix.
    unsafe { &mut *memory.span::<f32>(matrix) }.fill(value);
}
