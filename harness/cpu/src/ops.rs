//! Every operator but convolution and float pooling. Each makes the tasks of one step, and none is tuned.

mod axis;
mod binary;
mod convert;
mod movement;
mod reduce;

use std::sync::Arc;

use bytemuck::Pod;
use icbench_graph::{Op, TensorType};

pub use self::movement::copy;
use crate::isa::Isa;
use crate::memory::{Matrix, Memory};
use crate::program::Task;

/// A tensor and where it lives, as one row.
#[derive(Clone)]
pub struct Operand {
    pub ty: TensorType,
    pub data: Matrix,
}

/// A node, placed.
#[derive(Clone)]
pub struct Site {
    pub isa: &'static Isa,
    pub inputs: Vec<Operand>,
    pub output: Operand,
    pub threads: usize,
}

pub fn tasks(op: &Op, site: &Site) -> Vec<Task> {
    match op {
        Op::Pool(pool) => reduce::byte_pool(site, pool),
        Op::Mean { axes, rounding } => reduce::mean(site, axes, *rounding),
        Op::MatMul => binary::matrix_product(site),
        Op::Binary { kind, activation, rounding } => binary::arithmetic(site, *kind, *activation, *rounding),
        Op::Unary(activation) => convert::unary(site, *activation),
        Op::ScaleShift { axis, scale, shift } => convert::scale_shift(site, *axis, scale.clone(), shift.clone()),
        Op::Cast => convert::cast(site),
        Op::Quantize { rounding } => convert::quantize(site, *rounding),
        Op::Dequantize => convert::dequantize(site),
        Op::Lookup { table } => convert::lookup(site, **table),
        &Op::Lrn { axis, before, after, alpha, beta, bias } => {
            axis::lrn(site, axis, [before, after], alpha, beta, bias)
        }
        Op::L2Normalize { axis, epsilon } => axis::l2_normalize(site, *axis, *epsilon),
        Op::Softmax { axis, beta } => axis::softmax(site, *axis, *beta),
        Op::ArgMax { axis, last_on_tie } => axis::arg_max(site, *axis, *last_on_tie),
        Op::Interpolate { axis, taps } => axis::interpolate(site, *axis, taps.clone()),
        Op::Pad { before, value, .. } => movement::pad(site, before, *value),
        Op::Concat { axis } => movement::concat(site, *axis),
        Op::Slice { starts, steps, .. } => movement::slice(site, starts, steps),
        Op::Gather { axis, indices } => movement::gather(site, *axis, indices.clone()),
        Op::Transpose { perm } => movement::transpose(site, perm),
        Op::Conv(_) | Op::Reshape { .. } => unreachable!("the planner handles {}", op.name()),
    }
}

impl Site {
    fn input(&self) -> &Operand {
        &self.inputs[0]
    }

    /// The input's elements before, along and after `axis`.
    fn around(&self, axis: usize) -> [usize; 3] {
        let shape = &self.input().ty.shape;
        [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
    }

    /// Cuts input and output into `units` equal parts, and calls `work` on runs of matching parts.
    fn map_runs<T: Pod, U: Pod>(
        &self,
        units: usize,
        work: impl Fn(&[T], &mut [U]) + Send + Sync + 'static,
    ) -> Vec<Task> {
        let [input, output] = [self.input(), &self.output].map(|side| side.data.in_rows_of(side.data.count() / units));
        let work = Arc::new(work);
        Task::share(units, input.count().max(output.count()), self.threads, |units, task| {
            let (input, output, work) = (input.rows(units.clone()), output.rows(units), Arc::clone(&work));
            // SAFETY: the plan; an operator's output never overlaps its input.
            task.push(move |memory| unsafe { work(&*memory.span(input), &mut *memory.span(output)) });
        })
    }

    /// As [`Site::map_runs`], a part at a time.
    fn map_units<T: Pod, U: Pod>(
        &self,
        units: usize,
        work: impl Fn(&[T], &mut [U]) + Send + Sync + 'static,
    ) -> Vec<Task> {
        let [from, to] = [self.input().data.bytes() / size_of::<T>(), self.output.data.bytes() / size_of::<U>()];
        self.map_runs(units, move |x: &[T], y: &mut [U]| {
            x.chunks(from / units).zip(y.chunks_mut(to / units)).for_each(|(x, y)| work(x, y));
        })
    }
}

/// Reads a dense matrix that the plan gives the caller.
fn read<'a, T: Pod>(memory: &'a Memory, matrix: Matrix) -> &'a [T] {
    // SAFETY: the plan; nothing writes an operator's input while it runs.
    unsafe { &*memory.span(matrix) }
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
