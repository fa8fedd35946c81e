//! Bytes from floats and back under dynamic scales, and products of 8-bit matrices.

use std::ops::Range;

use icbench_graph::quant::{ProductParams, Quantizer};
use icbench_graph::{DType, Dynamic, Rounding};

use super::product::{MACS_PER_ELEMENT, Packed};
use super::{Operand, PlacedNode, Walk, strides};
use crate::footprint::Footprint;
use crate::kernels::dynamic::{Dequantize, PairPanels};
use crate::kernels::operand::{Convert, Form};
use crate::kernels::quantize::Quantize;
use crate::layers::{Multiply, Pass, Rescale, Scales, panel_space, unsigned};
use crate::memory::{Matrix, Memory};
use crate::program::{Task, by_block};

pub fn tasks(node: &PlacedNode, op: &Dynamic) -> Vec<Task> {
    let isa = node.isa;
    match op {
        // SAFETY: `by_run` gives parts of one length that its checked footprint has.
        Dynamic::Quantize => by_run(node, move |memory, quantizer, [from, to]| unsafe {
            (isa.quantize)(&Quantize { quantizer, from: memory.span(from), to: memory.at(to) });
        }),
        // SAFETY: as above.
        Dynamic::Dequantize => by_run(node, move |memory, quantizer, [from, to]| unsafe {
            (isa.dynamic.dequantize)(&Dequantize { quantizer, from: memory.span(from), to: memory.at(to) });
        }),
        Dynamic::MatMul => dynamic_product(node),
        Dynamic::Range { .. } | Dynamic::Conv { .. } => unreachable!("the planner handles these"),
    }
}

/// Calls `convert` on matching parts of the input and the output, each of which has one scale.
fn by_run(
    node: &PlacedNode,
    convert: impl Fn(&Memory, Quantizer, [Matrix; 2]) + Copy + Send + Sync + 'static,
) -> Vec<Task> {
    let both = [node.input().data, node.output.data];
    let count = node.output.ty.count();
    let scales = Scales::new(node.inputs[1].data, count);
    Task::share(count, count, node.threads, &|part, task| {
        let [from, to] = both.map(|whole| whole.columns(part.clone()));
        task.push(Footprint::writing(to).reading([from, scales.data]), move |memory| {
            for run in scales.runs(part.clone()) {
                // SAFETY: the checked footprint.
                let quantizer = unsafe { scales.at(memory, run.start) };
                convert(memory, quantizer, both.map(|whole| whole.columns(run.clone())));
            }
        });
    })
}

/// An operand of a product.
#[derive(Clone, Copy)]
struct Side<'a> {
    operand: &'a Operand,
    zero: Zero,
}

/// What turns an operand's bytes into steps.
#[derive(Clone, Copy)]
enum Zero {
    /// The bit that makes them unsigned, and the zero point after that.
    Fixed(u8, u8),
    /// By element.
    Dynamic(Scales),
}

impl Zero {
    fn reads(self) -> Option<Matrix> {
        if let Self::Dynamic(scales) = self { Some(scales.data) } else { None }
    }

    /// # Safety
    /// The caller's checked footprint has what [`Zero::reads`] gives.
    unsafe fn at(self, memory: &Memory, element: usize) -> (u8, u8) {
        match self {
            Self::Fixed(flip, zero) => (flip, zero),
            // SAFETY: the caller vouches for it.
            Self::Dynamic(scales) => (0, unsafe { scales.at(memory, element) }.zero_point as u8),
        }
    }
}

pub fn quantized_product(node: &PlacedNode, rounding: Rounding) -> Vec<Task> {
    let sides = [&node.inputs[0], &node.inputs[1]].map(|operand| {
        let (flip, zero) = unsigned(&operand.ty.element);
        Side { operand, zero: Zero::Fixed(flip, zero) }
    });
    let params = ProductParams::new(rounding, sides.map(|side| &side.operand.ty.element), &node.output.ty.element);
    let columns = node.output.ty.shape[node.output.ty.shape.len() - 1];
    let rescale = Rescale::uniform(node.isa, params.multiplier, params.output, columns);
    product(node, sides, &|multiply, _, out, task| {
        let (rows, columns) = multiply.block_shape(out.height());
        let sums = task.scratch.take(rows, columns, 4);
        let rescale = rescale.clone();
        task.push(multiply.footprint(out, sums), move |memory| {
            multiply.run_blocks(memory, out, Some(sums), |_, sums, place| rescale.run(memory, sums, false, 0, place));
        });
    })
}

fn dynamic_product(node: &PlacedNode) -> Vec<Task> {
    let scales = [0, 2].map(|side| Scales::new(node.inputs[side + 1].data, node.inputs[side].ty.count()));
    let sides = [0, 1].map(|side| Side { operand: &node.inputs[2 * side], zero: Zero::Dynamic(scales[side]) });
    let depth = node.input().ty.shape[node.input().ty.shape.len() - 1];
    product(node, sides, &|multiply, starts, out, task| {
        multiply.emit(out, task);
        if node.output.ty.dtype() == DType::I32 {
            return;
        }
        task.push(Footprint::writing(out).reading(scales.map(|scales| scales.data)), move |memory| {
            for row in 0..out.height() {
                // SAFETY: the checked footprint.
                unsafe {
                    let left = scales[0].at(memory, starts[0] + row * depth).scale;
                    let scale = left * scales[1].at(memory, starts[1]).scale;
                    for word in &mut *memory.span::<f32>(out.row(row)) {
                        *word = word.to_bits() as i32 as f32 * scale;
                    }
                }
            }
        });
    })
}

/// Adds the calls of a product that is ready to run: it, the first element of each operand, and its output.
type Finish<'a> = dyn Fn(Multiply, [usize; 2], Matrix, &mut Task) + 'a;

/// Threads share the rows. Both operands become `i16` steps, so the sums need no correction.
fn product(node: &PlacedNode, [a, b]: [Side; 2], finish: &Finish) -> Vec<Task> {
    let PlacedNode { isa, tiling, .. } = *node;
    let &[ref stack @ .., rows, columns] = &node.output.ty.shape[..] else { unreachable!("a product has matrices") };
    let depth = b.operand.ty.shape[stack.len()];
    let steps = [a, b].map(|side| strides(&side.operand.ty));
    let outer = Walk::new(stack.iter().enumerate().map(|(axis, &length)| (length, [steps[0][axis], steps[1][axis]])));
    let work = node.output.ty.count().saturating_mul(depth) / MACS_PER_ELEMENT;
    Task::share(outer.count() * rows, work, node.threads, &|part, task| {
        let mut packed = Packed::default();
        for (matrix, own) in by_block(part, rows) {
            let [a_start, b_start] = outer.at(matrix).map(|offset| offset as usize);
            let a_start = a_start + own.start * depth;
            let right = b_start..b_start + depth * columns;
            let source = b.operand.data.columns(right.clone());
            let [panels] = packed.get([source], task, |task| [pack_right(node, b, right.clone(), columns, task)]);
            let mark = task.scratch.mark();
            let left = widen_left(node, a, a_start..a_start + own.len() * depth, depth, task);
            let passes = Pass::cut(&[0], left.width(), tiling.depth);
            let multiply = Multiply { tiles: &isa.pairs.tiles, passes, ..Multiply::plain(isa, tiling, left, panels) };
            let out = node.output.data.in_rows_of(columns).rows(matrix * rows + own.start..matrix * rows + own.end);
            finish(multiply, [a_start, b_start], out, task);
            task.scratch.release(mark);
        }
    })
}

/// Adds the call that turns some `elements` of the left operand into rows of words, and returns where they will be.
fn widen_left(node: &PlacedNode, side: Side, elements: Range<usize>, depth: usize, task: &mut Task) -> Matrix {
    let isa = node.isa;
    let Side { operand, zero } = side;
    let from = operand.data.columns(elements.clone()).in_rows_of(depth);
    let to = task.scratch.take(from.height(), depth.div_ceil(2), 4);
    task.push(Footprint::writing(to).reading([from]).reading(zero.reads()), move |memory| {
        for row in 0..from.height() {
            // SAFETY: the checked footprint, in which a row has half a word for each byte.
            unsafe {
                let (flip, zero) = zero.at(memory, elements.start + row * depth);
                let form = Form::Short { flip, zero };
                (isa.convert)(&Convert { form, from: memory.span(from.row(row)), to: memory.at(to.row(row)) });
            }
        }
    });
    to
}

/// Adds the call that packs the matrix at some `elements` of the right operand, and returns where it will be.
fn pack_right(node: &PlacedNode, side: Side, elements: Range<usize>, columns: usize, task: &mut Task) -> Matrix {
    let isa = node.isa;
    let Side { operand, zero } = side;
    let from = operand.data.columns(elements.clone());
    let rows = elements.len() / columns;
    let (panels, written) = panel_space(isa, rows.div_ceil(2), columns, task);
    task.push(Footprint::writing(written).reading([from]).reading(zero.reads()), move |memory| {
        // SAFETY: the checked footprint has a vector for each pair of rows and each vector column of `from`.
        unsafe {
            let (flip, zero) = zero.at(memory, elements.start);
            let to = memory.at(panels);
            let to_stride = panels.stride();
            (isa.dynamic.pair_panels)(&PairPanels { from: memory.at(from), rows, columns, flip, zero, to, to_stride });
        }
    });
    panels
}
