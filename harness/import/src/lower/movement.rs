//! Operators that only move data: reshaping, padding, slicing and joining.

use icbench_graph::{MAX_NODES, Op, Tensor, TensorType, ValueId};

use super::{Emitter, Lowered, check_table_length};
use crate::Fault;

/// What fills the cells around `1 2 3`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PadMode {
    /// This stored value.
    Constant(f32),
    /// `3 2 | 1 2 3 | 2 1`
    Reflect,
    /// `2 1 | 1 2 3 | 3 2`
    Symmetric,
    /// `1 1 | 1 2 3 | 3 3`
    Edge,
    /// `2 3 | 1 2 3 | 1 2`
    Wrap,
}

/// The positions that a slice takes from one axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub step: isize,
    pub length: usize,
}

impl Span {
    /// `length` neighbouring positions from `start`.
    pub fn run(start: usize, length: usize) -> Self {
        Self { start, step: 1, length }
    }

    /// Python's `start:stop:step` on an axis of `extent` positions: bounds may count from the end, and are clamped.
    pub fn strided(start: Option<i64>, stop: Option<i64>, step: i64, extent: usize) -> Result<Self, Fault> {
        if step == 0 {
            return Err(Fault::damaged("a slice cannot have a step of 0"));
        }
        let extent = extent as i64;
        let (low, high) = if step > 0 { (0, extent) } else { (-1, extent - 1) };
        let clamped = |bound: i64| (if bound < 0 { bound + extent } else { bound }).clamp(low, high);
        let start = start.map_or(if step > 0 { low } else { high }, clamped);
        let stop = stop.map_or(if step > 0 { high } else { low }, clamped);
        let length = ((stop - start) * step.signum()).max(0).unsigned_abs().div_ceil(step.unsigned_abs()) as usize;
        Ok(Self { start: start.max(0) as usize, step: if length > 1 { step as isize } else { 1 }, length })
    }
}

/// The shape of `count` elements that `target` describes, in which one length may be -1.
pub fn resolve_shape(target: &[i64], count: usize) -> Result<Vec<usize>, Fault> {
    let misfit = || Fault::damaged(format!("{count} elements cannot take the shape {target:?}"));
    let open = target.iter().position(|&length| length == -1);
    let length = |(axis, &length): (usize, &i64)| if Some(axis) == open { Some(1) } else { length.try_into().ok() };
    let mut shape: Vec<usize> = target.iter().enumerate().map(length).collect::<Option<_>>().ok_or_else(misfit)?;
    let known = shape.iter().try_fold(1usize, |product, &length| product.checked_mul(length)).ok_or_else(misfit)?;
    match open {
        Some(axis) if known > 0 && count.is_multiple_of(known) => shape[axis] = count / known,
        None if known == count => {}
        _ => return Err(misfit()),
    }
    Ok(shape)
}

impl Emitter<'_> {
    /// Pads each axis, which adds no node if all the amounts are 0.
    pub fn pad(&mut self, mut x: ValueId, before: &[usize], after: &[usize], mode: PadMode) -> Lowered {
        let shape = self.shape(x);
        if before.len() != shape.len() || after.len() != shape.len() {
            return Err(Fault::damaged(format!("the padding does not match shape {shape:?}")));
        }
        for axis in (0..shape.len()).filter(|&axis| before[axis] > 0 || after[axis] > 0) {
            if let PadMode::Constant(value) = mode {
                return self.add(Op::Pad { before: before.to_vec(), after: after.to_vec(), value }, &[x]);
            }
            let padded = shape[axis].saturating_add(before[axis]).saturating_add(after[axis]);
            check_table_length(padded)?;
            let source = |index: usize| padding_source(mode, index as isize - before[axis] as isize, shape[axis]);
            x = self.add(Op::Gather { axis, indices: (0..padded).map(source).collect() }, &[x])?;
        }
        Ok(x)
    }

    /// Takes one span from each axis. Taking everything adds no node, and taking nothing gives an empty constant.
    pub fn slice(&mut self, x: ValueId, spans: &[Span]) -> Lowered {
        let shape: Vec<_> = spans.iter().map(|span| span.length).collect();
        if shape.contains(&0) {
            return self
                .constant(Tensor::from_bytes(TensorType::new(shape, self.element(x)), &[]).map_err(Fault::Damaged)?);
        }
        if spans.iter().copied().eq(self.shape(x).into_iter().map(|length| Span::run(0, length))) {
            return Ok(x);
        }
        let (starts, steps) = spans.iter().map(|span| (span.start, span.step)).unzip();
        self.add(Op::Slice { starts, steps, shape }, &[x])
    }

    /// Takes `span` from `axis`, and all of the other axes.
    pub fn slice_axis(&mut self, x: ValueId, axis: usize, span: Span) -> Lowered {
        let pick = |(index, length)| if index == axis { span } else { Span::run(0, length) };
        self.slice(x, &self.shape(x).into_iter().enumerate().map(pick).collect::<Vec<_>>())
    }

    /// Cuts `axis` into parts of these lengths.
    pub fn split(&mut self, x: ValueId, axis: usize, lengths: &[usize]) -> Result<Vec<ValueId>, Fault> {
        let total = lengths.iter().try_fold(0usize, |total, &length| total.checked_add(length));
        if lengths.len() > MAX_NODES || total.is_none() || self.shape(x).get(axis).copied() != total {
            return Err(Fault::damaged(format!("the parts do not add up to axis {axis} of {:?}", self.shape(x))));
        }
        let mut start = 0;
        let part = |&length: &usize| {
            start += length;
            self.slice_axis(x, axis, Span::run(start - length, length))
        };
        lengths.iter().map(part).collect()
    }

    /// Joins values of one element type, leaving out empty ones. A single value adds no node.
    pub fn concat(&mut self, parts: &[ValueId], axis: usize) -> Lowered {
        let filled: Vec<_> = parts.iter().copied().filter(|&part| self.graph.ty(part).count() > 0).collect();
        match (&filled[..], parts) {
            (&[only], _) | ([], &[only, ..]) => Ok(only),
            _ => self.add(Op::Concat { axis }, &filled),
        }
    }

    /// Transposes each matrix of `x`.
    pub fn swap_last_axes(&mut self, x: ValueId) -> Lowered {
        let mut perm: Vec<_> = (0..self.rank(x)).collect();
        perm[super::axis(-2, self.rank(x))?..].reverse();
        self.step(Op::Transpose { perm }, &[x], None)
    }

    /// Picks `indices`, a tensor of `index_shape` whose entries may count from the end, from `axis`.
    pub fn gather(&mut self, x: ValueId, axis: usize, indices: &[i64], index_shape: &[usize]) -> Lowered {
        let shape = self.shape(x);
        let length = *shape.get(axis).ok_or_else(|| Fault::damaged(format!("{shape:?} has no axis {axis}")))?;
        let indices = indices.iter().map(|&index| super::position(index, length)).collect::<Result<_, _>>()?;
        let picked = self.add(Op::Gather { axis, indices }, &[x])?;
        self.reshape(picked, &[&shape[..axis], index_shape, &shape[axis + 1..]].concat())
    }
}

/// The position inside an axis of `length` that fills `index`, which may lie outside it.
fn padding_source(mode: PadMode, index: isize, length: usize) -> usize {
    let length = length.max(1) as isize;
    let source = match mode {
        PadMode::Reflect => {
            let period = (2 * length - 2).max(1);
            index.rem_euclid(period).min((-index).rem_euclid(period))
        }
        PadMode::Symmetric => index.rem_euclid(2 * length).min((-1 - index).rem_euclid(2 * length)),
        PadMode::Wrap => index.rem_euclid(length),
        PadMode::Edge | PadMode::Constant(_) => index.clamp(0, length - 1),
    };
    source as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_padding_mode_reads_the_cells_that_it_documents() {
        let sources = |mode| (-2..5).map(|index| padding_source(mode, index, 3) + 1).collect::<Vec<_>>();
        assert_eq!(sources(PadMode::Reflect), [3, 2, 1, 2, 3, 2, 1]);
        assert_eq!(sources(PadMode::Symmetric), [2, 1, 1, 2, 3, 3, 2]);
        assert_eq!(sources(PadMode::Edge), [1, 1, 1, 2, 3, 3, 3]);
        assert_eq!(sources(PadMode::Wrap), [2, 3, 1, 2, 3, 1, 2]);
    }

    #[test]
    fn strided_spans_follow_python() {
        let span = |start, stop, step| Span::strided(start, stop, step, 5).unwrap();
        assert_eq!(span(Some(-4), Some(i64::MAX), 2), Span { start: 1, step: 2, length: 2 });
        assert_eq!(span(None, Some(i64::MIN), -1), Span { start: 4, step: -1, length: 5 });
        assert_eq!(span(Some(3), None, i64::MIN), Span::run(3, 1));
        assert_eq!(span(Some(3), Some(1), 1).length, 0);
    }

    #[test]
    fn one_length_of_a_shape_may_be_open() {
        assert_eq!(resolve_shape(&[2, -1], 6).unwrap(), [2, 3]);
        for target in [&[-1, -1][..], &[4, -1], &[0, -1], &[5], &[i64::MAX, i64::MAX]] {
            assert!(resolve_shape(target, 6).is_err(), "{target:?}");
        }
    }
}
