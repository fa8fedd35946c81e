//! Matrix products between two computed tensors, and attention.

use std::ops::Range;

use icbench_graph::{Attention, Heads};

use super::{PlacedNode, Walk, strides};
use crate::footprint::{Area, Footprint};
use crate::isa::Isa;
use crate::kernels::movement::{Move, TransposedPanels};
use crate::kernels::reduce::Softmax;
use crate::layers::{Multiply, pack_panels, panel_space};
use crate::memory::Matrix;
use crate::program::{Task, by_block, chunks};

/// The multiply-adds that take as long as one element of a plain operator.
const MACS_PER_ELEMENT: usize = 16;

/// The queries whose scores exist at once. It suits every tile's height.
const QUERY_BLOCK: usize = 48;

/// A smaller weight than `e` to this changes no sum, and its products could be subnormal, which is slow.
const LEAST_SCORE: f32 = -50.0;

/// Threads share the rows of `a`, or the columns of `b` if those are more, so that little is packed twice.
pub fn matrix_product(node: &PlacedNode) -> Vec<Task> {
    let PlacedNode { isa, tiling, .. } = *node;
    let [a, b] = [&node.inputs[0], &node.inputs[1]];
    let &[ref batches @ .., rows, columns] = &node.output.ty.shape[..] else { unreachable!("a product has matrices") };
    let depth = b.ty.shape[batches.len()];
    let steps = [a, b].map(|side| strides(&side.ty));
    let outer = Walk::new(batches.iter().enumerate().map(|(axis, &length)| (length, [steps[0][axis], steps[1][axis]])));
    let by_column = columns > rows;
    let units = if by_column { columns.div_ceil(isa.lanes) } else { rows };
    let work = node.output.ty.count().saturating_mul(depth) / MACS_PER_ELEMENT;
    Task::share(outer.count() * units, work, node.threads, &|part, task| {
        let mut packed = Packed::default();
        for (block, own) in by_block(part, units) {
            let own_rows = if by_column { 0..rows } else { own.clone() };
            let own_columns =
                if by_column { own.start * isa.lanes..columns.min(own.end * isa.lanes) } else { 0..columns };
            let [a_start, b_start] = outer.at(block).map(|offset| offset as usize);
            let a = a.data.columns(a_start..a_start + rows * depth).in_rows_of(depth).rows(own_rows.clone());
            let b = b.data.columns(b_start..b_start + depth * columns).in_rows_of(columns).columns(own_columns.clone());
            let [b] = packed.get([b], task, |task| [pack_panels(isa, b, task)]);
            let out = node.output.data.in_rows_of(columns).rows(block * rows..(block + 1) * rows);
            Multiply::plain(isa, tiling, a, b).emit(out.rows(own_rows).columns(own_columns), task);
        }
    })
}

/// Each block of queries goes through both products while its scores are in cache.
pub fn attention(node: &PlacedNode, attention: &Attention) -> Vec<Task> {
    let PlacedNode { isa, tiling, .. } = *node;
    let Attention { heads, depth, value_depth, .. } = *attention;
    let [batch, queries] = [0, 1].map(|axis| node.output.ty.shape[axis]);
    let keys = node.inputs[1].ty.shape[1];
    let head_of = |data: Matrix, shape: &[usize], row: usize, channels: Range<usize>| {
        data.in_rows_of(shape[2]).rows(row * shape[1]..(row + 1) * shape[1]).columns(channels)
    };
    let operand = |index: usize, row: usize, heads: Heads, head: usize, depth: usize| {
        let input = &node.inputs[index];
        head_of(input.data, &input.ty.shape, row, heads.start(head)..heads.start(head) + depth)
    };
    let units = batch * heads * queries;
    let work = (units * keys).saturating_mul(depth + value_depth) / MACS_PER_ELEMENT;
    Task::share(units, work, node.threads, &|part, task| {
        let mut packed = Packed::default();
        for (index, own) in by_block(part, queries) {
            let row = index / heads;
            let head = index % heads;
            let query = operand(0, row, attention.query, head, depth);
            let key = operand(1, row, attention.key, attention.key_head(head), depth);
            let value = operand(2, row, attention.value, attention.key_head(head), value_depth);
            let out =
                head_of(node.output.data, &node.output.ty.shape, row, head * value_depth..(head + 1) * value_depth);
            let bias = node.inputs.get(3).map(|bias| {
                let matrix = row % bias.ty.shape[0] * bias.ty.shape[1] + head % bias.ty.shape[1];
                bias.data.in_rows_of(keys).rows(matrix * queries..(matrix + 1) * queries)
            });
            let pack =
                |task: &mut Task| [pack_transposed(isa, key, attention.scale, task), pack_panels(isa, value, task)];
            let [key, value] = packed.get([key, value], task, pack);
            let mark = task.scratch.mark();
            for rows in chunks(own, QUERY_BLOCK) {
                let scores = task.scratch.take(rows.len(), keys.next_multiple_of(isa.lanes), 4).columns(0..keys);
                let addend = bias.map(|bias| bias.rows(rows.clone()));
                Multiply { addend, ..Multiply::plain(isa, tiling, query.rows(rows.clone()), key) }.emit(scores, task);
                softmax(isa, scores, task);
                Multiply::plain(isa, tiling, scores, value).emit(out.rows(rows), task);
                task.scratch.release(mark);
            }
        }
    })
}

/// The matrices that were packed last, and their panels, which are all of a task's scratch between its products.
#[derive(Default)]
struct Packed<const N: usize>(Option<([Matrix; N], [Matrix; N])>);

impl<const N: usize> Packed<N> {
    fn get(&mut self, sources: [Matrix; N], task: &mut Task, pack: impl Fn(&mut Task) -> [Matrix; N]) -> [Matrix; N] {
        self.0.take_if(|(packed, _)| *packed != sources);
        let repack = || {
            task.scratch.release(0);
            (sources, pack(task))
        };
        self.0.get_or_insert_with(repack).1
    }
}

/// Adds the call that packs the transpose of `from`, times `scale`, as the `b` of a product.
fn pack_transposed(isa: &'static Isa, from: Matrix, scale: f32, task: &mut Task) -> Matrix {
    let panels = panel_space(isa, from.width(), from.height(), task);
    let written = Area::of::<f32>(panels, from.height().div_ceil(isa.lanes), from.width() * isa.lanes);
    task.push(Footprint::writing(written).reading([from]), move |memory| {
        // SAFETY: the checked footprint has a vector for each column and vector of rows of `from`.
        unsafe { (isa.transposed_panels)(&TransposedPanels { matrix: Move::between(memory, from, panels), scale }) }
    });
    panels
}

fn softmax(isa: &'static Isa, scores: Matrix, task: &mut Task) {
    task.push(Footprint::writing(scores), move |memory| {
        let args = Softmax {
            input: memory.at(scores),
            out: memory.at(scores),
            rows: scores.height(),
            columns: scores.width(),
            stride: scores.stride(),
            beta: 1.0,
            least_exponent: LEAST_SCORE,
        };
        // SAFETY: the checked footprint.
        unsafe { (isa.softmax)(&args) }
    });
}
