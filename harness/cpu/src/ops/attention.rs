//! Attention by blocks of queries, each of which goes through both products while its scores are in cache.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use icbench_graph::{Activation, Attention, Heads};

use super::product::{MACS_PER_ELEMENT, Packed};
use super::{Operand, PlacedNode};
use crate::footprint::Footprint;
use crate::isa::Isa;
use crate::kernels::reduce::Softmax;
use crate::layers::{Operands, SmallProduct, narrow, narrow_space, pack_panels, pack_rows, pack_transposed};
use crate::memory::Matrix;
use crate::program::{Task, by_block, chunks};

/// The scores that exist at once, unless that leaves too few queries to fill some tiles.
const BLOCK_SCORES: usize = 6 << 10;
const FEWEST_QUERIES: usize = 24;

/// The same for the matrix unit.
const FEWEST_UNIT_QUERIES: usize = 32;

/// A smaller weight than `e` to this changes no sum, and its products could be subnormal, which is slow.
const LEAST_SCORE: f32 = -50.0;

/// Some channels of every token, for one row of the batch.
fn channels(operand: &Operand, row: usize, channels: Range<usize>) -> Matrix {
    let shape = &operand.ty.shape;
    operand.data.in_rows_of(shape[2]).rows(row * shape[1]..(row + 1) * shape[1]).columns(channels)
}

pub fn tasks(node: &PlacedNode, attention: &Attention) -> Vec<Task> {
    let PlacedNode { isa, tiling, .. } = *node;
    let Attention { heads, depth, value_depth, scale, .. } = *attention;
    let [batch, queries] = [0, 1].map(|axis| node.output.ty.shape[axis]);
    let keys = node.inputs[1].ty.shape[1];
    let operand = |index: usize, row: usize, heads: Heads, head: usize, depth: usize| {
        channels(&node.inputs[index], row, heads.start(head)..heads.start(head) + depth)
    };
    // Heads read short pieces of many rows, which no prefetcher follows. So each fetches a part of the next window.
    let window_bytes = node.inputs[1].data.bytes() / batch;
    let query_bytes = if batch > 1 { window_bytes.div_ceil(heads * queries) } else { 0 };
    let tiles = tiling.pick(isa.float_tiles());
    let block = (BLOCK_SCORES / keys).max(if tiles.on_matrix_unit { FEWEST_UNIT_QUERIES } else { FEWEST_QUERIES });
    let units = batch * heads * queries;
    let work = (units * keys).saturating_mul(depth + value_depth) / MACS_PER_ELEMENT;
    Task::share(units, work, node.threads, &|part, task| {
        let mut packed = Packed::default();
        let mut by_height = HashMap::new();
        for (index, own) in by_block(part, queries) {
            let row = index / heads;
            let head = index % heads;
            let query = operand(0, row, attention.query, head, depth);
            let key = operand(1, row, attention.key, attention.key_head(head), depth);
            let value = operand(2, row, attention.value, attention.key_head(head), value_depth);
            let out = channels(&node.output, row, head * value_depth..(head + 1) * value_depth);
            let bias = node.inputs.get(3).map(|bias| {
                let matrix = row % bias.ty.shape[0] * bias.ty.shape[1] + head % bias.ty.shape[1];
                bias.data.in_rows_of(keys).rows(matrix * queries..(matrix + 1) * queries)
            });
            let pack = |task: &mut Task| [pack_transposed(isa, key, scale, task), pack_panels(isa, value, task)];
            let [key, value] = packed.get([key, value], task, pack);
            let mark = task.scratch.mark();
            for rows in chunks(own, block) {
                let scores = task.scratch.take(rows.len(), keys.next_multiple_of(isa.lanes), 4).columns(0..keys);
                let addend = bias.map(|bias| bias.rows(rows.clone()));
                let query = pack_rows(isa, query.rows(rows.clone()), task);
                let weights = narrow_space(isa, scores, task).unwrap_or(scores);
                let operands = [
                    Operands { a: query, b: key, addend, out: scores },
                    Operands { a: weights, b: value, addend: None, out: out.rows(rows.clone()) },
                ];
                let products = by_height.entry(rows.len()).or_insert_with(|| {
                    let bytes = [rows.len() * query_bytes, addend.map_or(0, Matrix::bytes)];
                    Arc::new([0, 1].map(|index| SmallProduct::new(isa, tiles, tiling, operands[index], bytes[index])))
                });
                let next_window = (row + 1) * window_bytes + (head * queries + rows.start) * query_bytes;
                let next_bias = addend.map_or((scores, 0), |addend| (addend, addend.bytes()));
                let ahead = [(node.inputs[1].data, next_window), next_bias];
                emit_block(isa, Arc::clone(products), operands, ahead, task);
                task.scratch.release(mark);
            }
        }
    })
}

/// Adds the call that scores some queries and weighs the values.
///
/// Each product prefetches from some bytes after a matrix's start.
fn emit_block(
    isa: &'static Isa,
    products: Arc<[SmallProduct; 2]>,
    [scoring, weighing]: [Operands; 2],
    ahead: [(Matrix, usize); 2],
    task: &mut Task,
) {
    let scores = scoring.out;
    let footprint = Footprint::writing(weighing.out).and_writing(scores).and_writing(weighing.a);
    task.push(footprint.reading([scoring.a, scoring.b, weighing.b]).reading(scoring.addend), move |memory| {
        let ahead = ahead.map(|(matrix, bytes)| memory.at::<u8>(matrix).wrapping_add(bytes));
        let softmax = Softmax {
            input: memory.at(scores),
            out: memory.at(scores),
            rows: scores.height(),
            columns: scores.width(),
            stride: scores.stride(),
            beta: 1.0,
            least_exponent: LEAST_SCORE,
        };
        // SAFETY: the checked footprint, and the products were made for blocks of this height.
        unsafe {
            products[0].run(memory, &scoring, [0; 3], ahead[0]);
            (isa.softmax)(&softmax);
            if weighing.a != scores {
                narrow(isa, Activation::Identity, scores, weighing.a, memory);
            }
            products[1].run(memory, &weighing, [0; 3], ahead[1]);
        }
    });
}
