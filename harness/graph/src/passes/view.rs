//! Where the result of reshapes, transposes and slices lies in the tensor that they started from.

use crate::{Op, TensorType};

/// Equally spaced positions.
#[derive(Clone, Copy, PartialEq)]
pub struct Run {
    pub length: usize,
    pub stride: usize,
}

/// In row-major order, the elements are those that nested `runs` visit from `offset`.
pub struct View {
    pub shape: Vec<usize>,
    pub offset: usize,
    /// Outermost first. None has length 1, and none continues the next.
    pub runs: Vec<Run>,
}

impl View {
    pub fn of(ty: &TensorType) -> Self {
        Self::new(ty.shape.clone(), 0, [Run { length: ty.count(), stride: 1 }])
    }

    fn new(shape: Vec<usize>, offset: usize, parts: impl IntoIterator<Item = Run>) -> Self {
        let mut runs: Vec<Run> = Vec::new();
        for run in parts.into_iter().filter(|run| run.length > 1) {
            match runs.last_mut() {
                Some(outer) if outer.stride == run.length * run.stride => {
                    *outer = Run { length: outer.length * run.length, stride: run.stride };
                }
                _ => runs.push(run),
            }
        }
        Self { shape, offset, runs }
    }

    /// The runs of each axis, unless an axis ends in the middle of one.
    pub fn axes(&self) -> Option<Vec<Vec<Run>>> {
        let mut left: Vec<Run> = self.runs.iter().rev().copied().collect();
        let axis = |&length: &usize| {
            let mut runs = Vec::new();
            let mut missing = length;
            while missing > 1 {
                let mut run = left.pop()?;
                if !missing.is_multiple_of(run.length) {
                    run.length.is_multiple_of(missing).then_some(())?;
                    let inner = Run { length: run.length / missing, stride: run.stride };
                    run = Run { length: missing, stride: inner.length * inner.stride };
                    left.push(inner);
                }
                missing /= run.length;
                runs.push(run);
            }
            Some(runs)
        };
        self.shape.iter().map(axis).collect()
    }

    /// The view of what `op` makes of this, if it only picks equally spaced elements.
    pub fn after(self, op: &Op) -> Option<Self> {
        match op {
            Op::Reshape { shape } => Some(Self { shape: shape.clone(), ..self }),
            Op::Transpose { perm } => {
                let axes = self.axes()?;
                let shape = perm.iter().map(|&axis| self.shape[axis]).collect();
                Some(Self::new(shape, self.offset, perm.iter().flat_map(|&axis| axes[axis].clone())))
            }
            Op::Slice { starts, steps, shape } => (0..shape.len()).try_fold(self, |view, axis| {
                view.narrowed(axis, starts[axis], Run { length: shape[axis], stride: steps[axis].try_into().ok()? })
            }),
            Op::Gather { axis, indices } => {
                let stride = indices.get(1).map_or(Some(1), |second| second.checked_sub(indices[0]))?;
                indices.windows(2).all(|pair| pair[1] == pair[0] + stride).then_some(())?;
                self.narrowed(*axis, indices[0], Run { length: indices.len(), stride })
            }
            _ => None,
        }
    }

    /// Keeps the indices of `axis` that `picked` visits from `start`.
    fn narrowed(mut self, axis: usize, start: usize, picked: Run) -> Option<Self> {
        if picked == (Run { length: self.shape[axis], stride: 1 }) {
            return Some(self);
        }
        let mut axes = self.axes()?;
        let stride = stride_of(&axes[axis])?;
        axes[axis] = vec![Run { length: picked.length, stride: picked.stride * stride }];
        self.shape[axis] = picked.length;
        Some(Self::new(self.shape, self.offset + start * stride, axes.concat()))
    }
}

/// The one stride of an axis with these runs. That of a single position is 0.
pub fn stride_of(runs: &[Run]) -> Option<usize> {
    match runs {
        [] => Some(0),
        [run] => Some(run.stride),
        _ => None,
    }
}
