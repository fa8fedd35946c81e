//! Operators as TensorFlow defines them, which both TFLite and Arm NN follow.

use icbench_graph::{Dims, Layout, MAX_RANK, Op, ValueId};

use super::{Emitter, Lowered, Sampling, Span};
use crate::Fault;

/// The masks of a strided slice. Bit `i` is about entry `i` of its begin, end and stride lists.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SliceMasks {
    pub begin: i32,
    pub end: i32,
    pub ellipsis: i32,
    pub new_axis: i32,
    pub shrink: i32,
}

/// Where a resize places its samples.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Alignment {
    pub corners: bool,
    pub half_pixel: bool,
}

impl Alignment {
    /// The cells that are left out of both lengths when the scale is worked out.
    pub fn ends(self, output: usize) -> usize {
        usize::from(self.corners && output > 1)
    }
}

impl Emitter<'_> {
    /// The sizes of the image tensor `x`.
    pub fn dims(&self, x: ValueId, layout: Layout) -> Result<Dims, Fault> {
        let shape = self.shape(x);
        let dims = layout.dims(&shape).filter(|_| !shape.contains(&0));
        dims.ok_or_else(|| Fault::damaged(format!("{shape:?} is not the shape of an image")))
    }

    pub fn strided_slice(&mut self, x: ValueId, [begin, end, strides]: [&[i64]; 3], masks: SliceMasks) -> Lowered {
        let shape = self.shape(x);
        let misfit = || Fault::damaged(format!("the slice does not match shape {shape:?}"));
        if begin.len() > 2 * MAX_RANK || end.len() != begin.len() || strides.len() != begin.len() {
            return Err(misfit());
        }
        let (mut spans, mut result) = (Vec::new(), Vec::new());
        let take_whole = |spans: &mut Vec<Span>, result: &mut Vec<usize>, until: usize| {
            for &length in shape.get(spans.len()..until).unwrap_or_default() {
                spans.push(Span::run(0, length));
                result.push(length);
            }
        };
        for entry in 0..begin.len() {
            let set = |mask: i32| mask >> entry & 1 == 1;
            if set(masks.ellipsis) {
                let later = (entry + 1..begin.len()).filter(|later| masks.new_axis >> later & 1 == 0).count();
                take_whole(&mut spans, &mut result, shape.len().saturating_sub(later));
            } else if set(masks.new_axis) {
                result.push(1);
            } else {
                let extent = *shape.get(spans.len()).ok_or_else(misfit)?;
                let (start, stop) =
                    ((!set(masks.begin)).then_some(begin[entry]), (!set(masks.end)).then_some(end[entry]));
                if set(masks.shrink) {
                    spans.push(Span::run(super::axis(start.unwrap_or(0), extent).map_err(|_| misfit())?, 1));
                } else {
                    let span = Span::strided(start, stop, strides[entry], extent)?;
                    spans.push(span);
                    result.push(span.length);
                }
            }
        }
        take_whole(&mut spans, &mut result, shape.len());
        let sliced = self.slice(x, &spans)?;
        self.reshape(sliced, &result)
    }

    /// Resizes the rows and columns of an image, which must be float if `linear`.
    ///
    /// Positions are worked out in `f32`, which decides the pixel that a nearest resize takes on a boundary.
    pub fn resize_image(
        &mut self,
        mut x: ValueId,
        layout: Layout,
        size: [usize; 2],
        linear: bool,
        alignment: Alignment,
    ) -> Lowered {
        let dims = self.dims(x, layout)?;
        let rows = if layout == Layout::Nhwc { 1 } else { 2 };
        let sampling = match (linear, alignment.corners) {
            (true, _) => Sampling::Linear,
            (false, true) => Sampling::RoundUp,
            (false, false) => Sampling::Floor,
        };
        let offset = if alignment.half_pixel { 0.5 } else { 0.0 };
        for (axis, input, output) in [(rows, dims.h, size[0]), (rows + 1, dims.w, size[1])] {
            let ends = alignment.ends(output);
            let scale = (input - ends) as f32 / (output - ends) as f32;
            let source = |index: usize| f64::from((index as f32 + offset) * scale - if linear { offset } else { 0.0 });
            x = self.resize_axis(x, axis, output, sampling, source)?;
        }
        Ok(x)
    }

    /// Joins values of one shape along a new axis.
    pub fn stack(&mut self, parts: &[ValueId], axis: i64) -> Lowered {
        let mut columns = Vec::new();
        let mut position = 0;
        for &part in parts {
            let mut shape = self.shape(part);
            position = super::axis(axis, shape.len() + 1)?;
            shape.insert(position, 1);
            columns.push(self.reshape(part, &shape)?);
        }
        self.concat(&columns, position)
    }

    /// Views `x` as `split`, reorders those axes by `perm`, and gives the result the shape `joined`.
    pub fn shuffle(&mut self, x: ValueId, split: &[usize], perm: &[usize], joined: &[usize]) -> Lowered {
        let parts = self.reshape(x, split)?;
        let moved = self.add(Op::Transpose { perm: perm.to_vec() }, &[parts])?;
        self.reshape(moved, joined)
    }

    /// Moves each square of `block` pixels a side into the channels of one pixel, in NHWC.
    pub fn space_to_depth(&mut self, x: ValueId, block: usize) -> Lowered {
        let Dims { n, h, w, c } = self.dims(x, Layout::Nhwc)?;
        let [h, w] = [divided(h, block)?, divided(w, block)?];
        self.shuffle(x, &[n, h, block, w, block, c], &[0, 1, 3, 2, 4, 5], &[n, h, w, block * block * c])
    }

    /// The inverse of [`Self::space_to_depth`].
    pub fn depth_to_space(&mut self, x: ValueId, block: usize) -> Lowered {
        let Dims { n, h, w, c } = self.dims(x, Layout::Nhwc)?;
        let c = divided(divided(c, block)?, block)?;
        self.shuffle(x, &[n, h, w, block, block, c], &[0, 1, 3, 2, 4, 5], &[n, h * block, w * block, c])
    }

    /// Moves each position within a block to a batch of its own, in NHWC.
    pub fn space_to_batch(&mut self, x: ValueId, [rows, columns]: [usize; 2]) -> Lowered {
        let Dims { n, h, w, c } = self.dims(x, Layout::Nhwc)?;
        let [h, w] = [divided(h, rows)?, divided(w, columns)?];
        self.shuffle(x, &[n, h, rows, w, columns, c], &[2, 4, 0, 1, 3, 5], &[rows * columns * n, h, w, c])
    }

    /// The inverse of [`Self::space_to_batch`].
    pub fn batch_to_space(&mut self, x: ValueId, [rows, columns]: [usize; 2]) -> Lowered {
        let Dims { n, h, w, c } = self.dims(x, Layout::Nhwc)?;
        let n = divided(divided(n, rows)?, columns)?;
        self.shuffle(x, &[rows, columns, n, h, w, c], &[2, 3, 0, 4, 1, 5], &[n, h * rows, w * columns, c])
    }
}

/// `length / parts`, which must be whole.
pub fn divided(length: usize, parts: usize) -> Result<usize, Fault> {
    let whole = length.checked_div(parts).filter(|_| length.is_multiple_of(parts));
    whole.ok_or_else(|| Fault::damaged(format!("a length of {length} cannot be divided by {parts}")))
}
