//! Every operator but convolution and float pooling. Each makes the tasks of one step.

mod attention;
mod axis;
mod binary;
mod convert;
mod dynamic;
mod movement;
mod norm;
mod product;
mod reduce;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use icbench_graph::{DType, Op, TensorType};

pub use self::movement::copy;
use crate::footprint::Footprint;
use crate::isa::Isa;
use crate::layers::Tiling;
use crate::memory::Matrix;
use crate::program::Task;

type RowWork = dyn Fn(Range<usize>, &[u8], &mut [u8]) + Send + Sync;

/// A tensor and where it lives, as one row.
#[derive(Clone)]
pub struct Operand {
    pub ty: TensorType,
    pub data: Matrix,
}

/// A node with its tensors placed, and the threads that may share it.
#[derive(Clone)]
pub struct PlacedNode {
    pub isa: &'static Isa,
    pub inputs: Vec<Operand>,
    pub output: Operand,
    pub threads: usize,
    pub tiling: Tiling,
    /// The clamp that follows a float [`Op::ScaleShift`] in its group.
    pub bounds: (f32, f32),
}

pub fn tasks(op: &Op, node: &PlacedNode) -> Vec<Task> {
    match op {
        Op::Pool(pool) => reduce::byte_pool(node, pool),
        Op::Mean { axes, rounding } => reduce::mean(node, axes, *rounding),
        Op::MatMul => product::matrix_product(node),
        Op::QuantizedMatMul { rounding } => dynamic::quantized_product(node, *rounding),
        Op::Dynamic(op) => dynamic::tasks(node, op),
        Op::Attention(attention) => attention::tasks(node, attention),
        Op::LayerNorm(norm) => norm::layer_norm(node, norm.clone()),
        Op::GroupNorm { groups, norm } => norm::group_norm(node, *groups, norm.clone()),
        Op::Binary { kind, activation, rounding } => binary::arithmetic(node, *kind, *activation, *rounding),
        Op::Unary(activation) => convert::unary(node, *activation),
        Op::ScaleShift { axis, scale, shift } if node.input().ty.dtype() == DType::F32 => {
            norm::scale_shift(node, *axis, scale.clone(), shift.clone())
        }
        Op::ScaleShift { axis, scale, shift } => convert::scale_bytes(node, *axis, scale.clone(), shift.clone()),
        Op::Cast => convert::cast(node),
        Op::Quantize { rounding } => convert::quantize(node, *rounding),
        Op::Dequantize => convert::dequantize(node),
        Op::Lookup { table } => convert::lookup(node, **table),
        &Op::Lrn { axis, before, after, alpha, beta, bias } => {
            axis::lrn(node, axis, [before, after], alpha, beta, bias)
        }
        Op::L2Normalize { axis, epsilon } => axis::l2_normalize(node, *axis, *epsilon),
        Op::Softmax { axis, beta } => axis::softmax(node, *axis, *beta),
        Op::ArgMax { axis, last_on_tie } => axis::arg_max(node, *axis, *last_on_tie),
        Op::Interpolate { axis, taps } => axis::interpolate(node, *axis, taps.clone()),
        Op::Pad { before, value, .. } => movement::pad(node, before, *value),
        Op::Concat { axis } => movement::concat(node, *axis),
        Op::Slice { starts, steps, .. } => movement::slice(node, starts, steps),
        Op::Gather { axis, indices } => movement::gather(node, *axis, indices.clone()),
        Op::Transpose { perm } => movement::transpose(node, perm),
        Op::Conv(_) | Op::Reshape { .. } => unreachable!("the planner handles {}", op.name()),
    }
}

impl PlacedNode {
    fn input(&self) -> &Operand {
        &self.inputs[0]
    }

    /// The input's elements before, along and after `axis`.
    fn around(&self, axis: usize) -> [usize; 3] {
        let shape = &self.input().ty.shape;
        [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
    }

    /// Cuts the output into `rows`, and calls `work` with the numbers of some, the whole input, and those rows to fill.
    fn fill_rows<T: Pod, U: Pod>(
        &self,
        rows: usize,
        elements: usize,
        work: impl Fn(Range<usize>, &[T], &mut [U]) + Send + Sync + 'static,
    ) -> Vec<Task> {
        self.fill_bytes(rows, elements, Arc::new(move |rows, x, y| work(rows, cast_slice(x), cast_slice_mut(y))))
    }

    /// The part of [`Self::fill_rows`] that is compiled once. `elements` is the amount of work, for [`Task::share`].
    fn fill_bytes(&self, rows: usize, elements: usize, work: Arc<RowWork>) -> Vec<Task> {
        let input = self.input().data;
        let output = self.output.data.in_rows_of(self.output.data.count() / rows);
        Task::share(rows, elements, self.threads, &|rows, task| {
            let output = output.rows(rows.clone());
            let work = Arc::clone(&work);
            task.push(Footprint::writing(output).reading([input]), move |memory| {
                // SAFETY: the checked footprint.
                unsafe { work(rows.clone(), &*memory.span(input), &mut *memory.span(output)) }
            });
        })
    }

    /// As [`Self::fill_rows`], a row at a time.
    fn fill_each_row<T: Pod, U: Pod>(
        &self,
        rows: usize,
        work: impl Fn(usize, &[T], &mut [U]) + Send + Sync + 'static,
    ) -> Vec<Task> {
        self.fill_rows(rows, self.input().ty.count().max(self.output.ty.count()), move |rows, x, y: &mut [U]| {
            y.chunks_mut(y.len() / rows.len()).zip(rows).for_each(|(y, row)| work(row, x, y));
        })
    }

    /// Cuts input and output into `rows` each, and calls `work` on matching ones.
    fn map_rows<T: Pod, U: Pod>(
        &self,
        rows: usize,
        work: impl Fn(&[T], &mut [U]) + Send + Sync + 'static,
    ) -> Vec<Task> {
        let length = self.input().ty.count() / rows;
        self.fill_each_row(rows, move |row, x: &[T], y| work(&x[row * length..][..length], y))
    }
}

/// A walk over the indices of a shape in memory order, with the strides of `N` tensors.
#[derive(Clone)]
struct Walk<const N: usize> {
    axes: Vec<(usize, [isize; N])>,
}

impl<const N: usize> Walk<N> {
    /// Drops axes of length one, and joins neighbours that every tensor crosses as one.
    fn new(axes: impl IntoIterator<Item = (usize, [isize; N])>) -> Self {
        let mut joined: Vec<(usize, [isize; N])> = Vec::new();
        for (length, strides) in axes.into_iter().filter(|(length, _)| *length > 1) {
            match joined.last_mut() {
                Some(outer) if outer.1 == strides.map(|stride| stride * length as isize) => {
                    *outer = (outer.0 * length, strides);
                }
                _ => joined.push((length, strides)),
            }
        }
        Self { axes: joined }
    }

    /// Takes off the innermost axis; one of length one if none is left.
    fn pop(&mut self) -> (usize, [isize; N]) {
        self.axes.pop().unwrap_or((1, [1; N]))
    }

    fn count(&self) -> usize {
        self.axes.iter().map(|(length, _)| length).product()
    }

    /// Each tensor's offset at the `index`th position.
    fn at(&self, mut index: usize) -> [isize; N] {
        let mut offsets = [0; N];
        for (length, strides) in self.axes.iter().rev() {
            offsets.iter_mut().zip(strides).for_each(|(offset, stride)| *offset += (index % length) as isize * stride);
            index /= length;
        }
        offsets
    }
}

/// A tensor's strides, with 0 along axes of length one so that they broadcast.
fn strides(ty: &TensorType) -> Vec<isize> {
    ty.strides().iter().zip(&ty.shape).map(|(&stride, &length)| if length == 1 { 0 } else { stride as isize }).collect()
}

/// Evaluates `$body` with `$name` standing for the Rust type of a [`icbench_graph::DType`].
macro_rules! with_type {
    ($dtype:expr, $name:ident => $body:expr) => {
        $crate::ops::with_type!(@ $dtype, $name, $body, F32 f32, U8 u8, I8 i8, I32 i32, I64 i64)
    };
    (@ $dtype:expr, $name:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $(icbench_graph::DType::$variant => {
                type $name = $type;
                $body
            })*
        }
    };
}
use with_type;

/// The stored value of a byte of an 8-bit tensor.
#[inline]
fn stored(byte: u8, signed: bool) -> i32 {
    if signed { i32::from(byte as i8) } else { i32::from(byte) }
}
