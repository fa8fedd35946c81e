//! Fully connected layers, pooling and reductions.

use std::sync::Arc;

use icbench_graph::{Activation, BinaryKind, Conv, DType, Element, Layout, Op, Pool, PoolKind, Rounding};
use icbench_graph::{Tensor, TensorType, ValueId, Window};

use super::{Emitter, Lowered, PadMode, without_axes};
use crate::Fault;

/// How a pooling treats the edges of its input.
#[derive(Debug, Clone, Copy, Default)]
pub struct PoolEdges {
    /// The output's size is rounded up, as long as the last window starts before the input's end.
    pub ceil: bool,
    /// An average counts the window's padding, as zeros.
    pub count_padding: bool,
}

/// The bias of a layer that has none. The first axis of `weights` is the output channel.
pub fn zero_bias(weights: &Tensor) -> Arc<Tensor> {
    let dtype = if weights.ty().dtype() == DType::F32 { DType::F32 } else { DType::I32 };
    let channels = weights.shape().first().copied().unwrap_or(0).min(weights.ty().count());
    Arc::new(Tensor::zeros(TensorType::new([channels], dtype)))
}

impl Emitter<'_> {
    /// `x`, taken as rows of `k`, times `weights` of `[n, k]`. The result is `[rows, n]`.
    pub fn fully_connected(
        &mut self,
        x: ValueId,
        (weights, bias): (Tensor, Option<Arc<Tensor>>),
        activation: Activation,
        rounding: Rounding,
        element: Element,
    ) -> Lowered {
        let count = self.graph.ty(x).count();
        let (n, k) = match *weights.shape() {
            [n, k] if k > 0 && count.is_multiple_of(k) => (n, k),
            _ => return Err(Fault::damaged(format!("weights {:?} do not fit {:?}", weights.shape(), self.shape(x)))),
        };
        let conv = Conv {
            bias: bias.unwrap_or_else(|| zero_bias(&weights)),
            weights: Arc::new(weights.reshaped([n, 1, 1, k])),
            window: Window::new([1, 1], [1, 1]),
            groups: 1,
            layout: Layout::Nhwc,
            activation,
            rounding,
        };
        let rows = self.reshape(x, &[count / k, 1, 1, k])?;
        let product = self.add_as(Op::Conv(conv), &[rows], element)?;
        self.reshape(product, &[count / k, n])
    }

    /// Pooling, with the treatments of edges that [`Pool`] lacks.
    pub fn pool(&mut self, mut x: ValueId, mut pool: Pool, edges: PoolEdges) -> Lowered {
        let shape = self.shape(x);
        let dims = pool.layout.dims(&shape).ok_or_else(|| Fault::damaged(format!("{shape:?} is not an image")))?;
        let overhang = if edges.ceil { ceiling_overhang(&pool.window, [dims.h, dims.w])? } else { [0, 0] };
        let window = &mut pool.window;
        if edges.count_padding && pool.kind != PoolKind::Max {
            let spatial = |[h, w]: [usize; 2]| pool.layout.shape(icbench_graph::Dims { n: 0, h, w, c: 0 });
            let zero = self.element(x).per_tensor().map_or(0.0, |(_, zero)| zero as f32);
            x = self.pad(x, &spatial(window.pad_before), &spatial(window.pad_after), PadMode::Constant(zero))?;
            (window.pad_before, window.pad_after) = ([0, 0], [0, 0]);
        }
        window.pad_after = [0, 1].map(|axis| window.pad_after[axis].saturating_add(overhang[axis]));
        self.add(Op::Pool(pool), &[x])
    }

    /// The sum of floats over `axes` (ascending), which stay with length 1.
    pub fn sum(&mut self, x: ValueId, axes: &[usize]) -> Lowered {
        let mean = self.add(Op::Mean { axes: axes.to_vec(), rounding: Rounding::Float }, &[x])?;
        let terms = self.graph.ty(x).count() / self.graph.ty(mean).count();
        self.with_scalar(BinaryKind::Mul, mean, terms as f32)
    }

    /// The logarithm of a softmax over `axes`, without forming probabilities, which may underflow.
    pub fn log_softmax(&mut self, x: ValueId, axes: &[usize]) -> Lowered {
        let largest = self.maximum(x, axes)?;
        let shifted = self.binary(BinaryKind::Sub, x, largest)?;
        let powers = self.activate(shifted, Activation::Exp)?;
        // The largest power is 1, beside which tiny ones would vanish. So the sum leaves it out.
        let ones = self.activate(powers, Activation::Floor)?;
        let fractions = self.binary(BinaryKind::Sub, powers, ones)?;
        let [ones, fractions] = [self.sum(ones, axes)?, self.sum(fractions, axes)?];
        let ties = self.with_scalar(BinaryKind::Sub, ones, 1.0)?;
        let rest = self.binary(BinaryKind::Add, ties, fractions)?;
        let logarithm = self.activate(rest, Activation::Ln1p)?;
        self.binary(BinaryKind::Sub, shifted, logarithm)
    }

    /// The maximum of floats or bytes over `axes` (ascending and in range), which stay with length 1.
    pub fn maximum(&mut self, mut x: ValueId, axes: &[usize]) -> Lowered {
        for run in axes.chunk_by(|a, b| a + 1 == *b) {
            let mut shape = self.shape(x);
            let (first, end) = (run[0], run[0] + run.len());
            let [outer, length, inner] =
                [&shape[..first], &shape[first..end], &shape[end..]].map(|dims| dims.iter().product());
            let pool = Pool {
                kind: PoolKind::Max,
                window: Window::new([length, 1], [1, 1]),
                layout: Layout::Nhwc,
                activation: Activation::Identity,
                rounding: Rounding::Float,
            };
            let column = self.reshape(x, &[outer, length, 1, inner])?;
            let largest = self.add(Op::Pool(pool), &[column])?;
            shape[first..end].fill(1);
            x = self.reshape(largest, &shape)?;
        }
        Ok(x)
    }

    /// The minimum of floats over `axes` (ascending and in range), which stay with length 1.
    pub fn minimum(&mut self, x: ValueId, axes: &[usize]) -> Lowered {
        let negated = self.with_scalar(BinaryKind::Mul, x, -1.0)?;
        let largest = self.maximum(negated, axes)?;
        self.with_scalar(BinaryKind::Mul, largest, -1.0)
    }

    /// The first index of the largest or smallest element along `axis`, which goes.
    pub fn index_of_extreme(&mut self, mut x: ValueId, axis: usize, smallest: bool, dtype: DType) -> Lowered {
        if smallest {
            let real = self.float(x)?;
            x = self.with_scalar(BinaryKind::Mul, real, -1.0)?;
        }
        let index = self.add_as(Op::ArgMax { axis, last_on_tie: false }, &[x], dtype.into())?;
        self.reduced(index, &[axis], false)
    }

    /// The result of a reduction, less its `axes` unless they are to be kept.
    pub fn reduced(&mut self, x: ValueId, axes: &[usize], keep: bool) -> Lowered {
        if keep { Ok(x) } else { self.reshape(x, &without_axes(&self.shape(x), axes)) }
    }
}

/// The padding to add after the input so that a last, partial window gives an output.
fn ceiling_overhang(window: &Window, input: [usize; 2]) -> Result<[usize; 2], Fault> {
    let roomy = Window {
        pad_after: [0, 1].map(|a| window.pad_after[a].saturating_add(window.stride[a].max(1) - 1)),
        ..*window
    };
    let output = roomy.output(input).map_err(Fault::Damaged)?;
    Ok([0, 1].map(|axis| {
        let (start, end) = ((output[axis] - 1) * window.stride[axis], window.pad_before[axis] + input[axis]);
        if start >= end { 0 } else { (start + window.span(axis)).saturating_sub(end + window.pad_after[axis]) }
    }))
}
