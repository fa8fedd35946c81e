//! Operators between two broadcast tensors.

use std::slice;
use std::sync::Arc;

use icbench_graph::quant::BinaryParams;
use icbench_graph::{Activation, BinaryKind, DType, Rounding};

use super::{PlacedNode, Walk, stored, strides, with_type};
use crate::footprint::{Area, Footprint};
use crate::kernels::elementwise::{Activate, Arithmetic, Pairing, Side};
use crate::kernels::requantize::QuantizedArithmetic;
use crate::layers::UNBOUNDED;
use crate::program::Task;

#[allow(clippy::unnecessary_cast, reason = "one of the types is `i64`")]
pub fn arithmetic(node: &PlacedNode, kind: BinaryKind, activation: Activation, rounding: Rounding) -> Vec<Task> {
    let (isa, output) = (node.isa, &node.output.ty);
    if output.dtype() == DType::F32 {
        let work = move |pairing: Pairing| {
            let (out, columns) = (pairing.out.cast::<f32>(), pairing.rows * pairing.columns);
            // SAFETY: `pair_up` describes floats within its checked footprint.
            unsafe {
                (isa.arithmetic)(&Arithmetic { kind, pairing, bounds: activation.bounds().unwrap_or(UNBOUNDED) });
                if activation.bounds().is_none() {
                    (isa.activate)(&Activate { activation, input: out, out, rows: 1, columns, stride: 0 });
                }
            }
        };
        return pair_up(node, Arc::new(work));
    }
    if output.element.quant.is_none() {
        return with_type!(output.dtype(), T => one_by_one(node, move |a: T, b| kind.apply_integer(a as i64, b as i64) as T));
    }
    let elements = [0, 1].map(|side| &node.inputs[side].ty.element);
    let params = BinaryParams::new(kind, activation, rounding, elements, &output.element);
    let signed = elements.map(|element| element.dtype == DType::I8);
    if rounding == Rounding::Single {
        return one_by_one(node, move |a, b| params.apply(stored(a, signed[0]), stored(b, signed[1])) as u8);
    }
    // SAFETY: `pair_up` describes bytes within its checked footprint.
    let work = move |pairing| unsafe { (isa.quantized_arithmetic)(&QuantizedArithmetic { params, pairing, signed }) };
    pair_up(node, Arc::new(work))
}

/// For operands and an output that are all of type `T`.
fn one_by_one<T: Copy>(node: &PlacedNode, apply: impl Fn(T, T) -> T + Send + Sync + 'static) -> Vec<Task> {
    // SAFETY: `pair_up` describes elements within its checked footprint.
    let work = move |Pairing { sides, out, rows, columns }| unsafe {
        for (at, out) in slice::from_raw_parts_mut(out.cast::<T>(), rows * columns).iter_mut().enumerate() {
            let index = |side: Side| at / columns * side.row_stride + if side.repeats { 0 } else { at % columns };
            let [a, b] = sides.map(|side| *side.data.cast::<T>().add(index(side)));
            *out = apply(a, b);
        }
    };
    pair_up(node, Arc::new(work))
}

/// Calls `work` on blocks of the two innermost axes that remain once the operands' axes are joined.
fn pair_up(node: &PlacedNode, work: Arc<dyn Fn(Pairing) + Send + Sync>) -> Vec<Task> {
    let ([a, b], output) = ([0, 1].map(|side| strides(&node.inputs[side].ty)), node.output.data);
    let mut outer =
        Walk::new(node.output.ty.shape.iter().enumerate().map(|(axis, &length)| (length, [a[axis], b[axis]])));
    let inputs = [0, 1].map(|side| node.inputs[side].data);
    let reads = [0, 1].map(|side| Area::first(inputs[side], outer.at(outer.count() - 1)[side] as usize + 1));
    let ((columns, steps), (rows, row_strides)) = (outer.pop(), outer.pop());
    // Threads share the blocks if there are several, else the rows, else the one row's columns.
    let axis = [outer.count(), rows].iter().position(|&length| length > 1).unwrap_or(2);
    let whole = [0..outer.count(), 0..rows, 0..columns];
    Task::share(whole[axis].len(), output.count(), node.threads, &|part, task| {
        let (mut own, outer, work) = (whole.clone(), outer.clone(), work.clone());
        own[axis] = part;
        let [blocks, own_rows, own_columns] = own;
        let first = (blocks.start * rows + own_rows.start) * columns + own_columns.start;
        let length = own_rows.len() * own_columns.len();
        let written = output.columns(first..first + blocks.len() * length).in_rows_of(length);
        task.push(Footprint::writing(written).reading(reads), move |memory| {
            for block in blocks.clone() {
                let sides = [0, 1].map(|side| {
                    let (row_stride, step) = (row_strides[side] as usize, steps[side] as usize);
                    let first = outer.at(block)[side] as usize + own_rows.start * row_stride + own_columns.start * step;
                    Side { data: memory.at(inputs[side].columns(first..first + 1)), row_stride, repeats: step == 0 }
                });
                let out = memory.at(written.row(block - blocks.start));
                work(Pairing { sides, out, rows: own_rows.len(), columns: own_columns.len() });
            }
        });
    })
}
