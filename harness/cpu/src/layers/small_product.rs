//! A small float product that is done many times over, so that its tiles are worked out once.

use std::ptr::null;

use icbench_graph::Activation;

use super::Tiling;
use super::multiply::{cover, panels};
use crate::footprint::{Area, Footprint};
use crate::isa::{Isa, Tiles};
use crate::kernels::gemm::{Product, Walk};
use crate::memory::{ALIGNMENT, Matrix, Memory};
use crate::program::Task;
use crate::simd::Entry;

/// A run of tiles of one shape.
struct Run {
    entry: Entry<Product>,
    row: usize,
    tiles: usize,
    vector: usize,
    columns: usize,
}

/// `out = a * b + addend`. `b` has a row per vector column.
#[derive(Clone, Copy)]
pub struct Operands {
    pub a: Matrix,
    pub b: Matrix,
    pub addend: Option<Matrix>,
    pub out: Matrix,
}

pub struct SmallProduct {
    runs: Vec<Run>,
    lanes: usize,
    depth: usize,
    /// The bytes to prefetch with each step of a tile.
    ahead_step: usize,
}

impl SmallProduct {
    /// For operands of the same shapes as these. It prefetches up to `ahead` bytes each time.
    pub fn new(isa: &Isa, tiles: &Tiles, tiling: Tiling, Operands { a, b, out, .. }: Operands, ahead: usize) -> Self {
        let lanes = isa.lanes;
        let depth = a.width() * a.size() / 4;
        assert_eq!([b.width(), b.height(), out.height()], [depth * lanes, out.width().div_ceil(lanes), a.height()]);
        let mut runs = Vec::new();
        for vectors in panels(tiles, tiling.width, b.height()) {
            let columns = out.width().min(vectors.end * lanes) - vectors.start * lanes;
            let mut row = 0;
            for (kernel, tiles) in cover(tiles.of_width(vectors.len()), a.height()) {
                runs.push(Run { entry: kernel.entry, row, tiles, vector: vectors.start, columns });
                row += tiles * kernel.rows;
            }
        }
        let steps: usize = runs.iter().map(|run| run.tiles * depth).sum();
        Self { runs, lanes, depth, ahead_step: ahead.div_ceil(steps).min(ALIGNMENT) }
    }

    /// Multiplies the matrices that lie `shifts` floats after `a`, `b` and `out`, and prefetches from `ahead` on.
    ///
    /// # Safety
    /// The operands have the shapes that it was made for, and the caller's checked footprint has the shifted ones.
    pub unsafe fn run(&self, memory: &Memory, operands: &Operands, shifts: [usize; 3], mut ahead: *const u8) {
        let Operands { a, b, addend, out } = *operands;
        let at = |matrix: Matrix, row: usize, rest: usize| {
            memory.at::<f32>(matrix).wrapping_byte_add((row * matrix.stride() + rest) * matrix.size())
        };
        for run in &self.runs {
            let column = run.vector * self.lanes;
            let product = Product {
                a: at(a, run.row, shifts[0]).cast(),
                walk: Walk::rows_of(a),
                x: 0,
                segments: &[0],
                depth: self.depth,
                b: at(b, run.vector, shifts[1]),
                b_stride: b.stride(),
                column_bias: null(),
                row_bias: null(),
                addend: addend.map_or(null(), |addend| at(addend, run.row, column)),
                addend_stride: addend.map_or(0, Matrix::stride),
                narrow_addend: false,
                out: at(out, run.row, shifts[2] + column),
                out_stride: out.stride(),
                narrow_out: false,
                tiles: run.tiles,
                columns: run.columns,
                activation: Activation::Identity,
                epilogue: None,
                ahead,
                ahead_step: self.ahead_step,
            };
            // SAFETY: the runs cover the product exactly, and the caller vouches for its operands.
            unsafe { (run.entry)(&product) };
            ahead = ahead.wrapping_add(run.tiles * self.depth * self.ahead_step);
        }
    }
}

/// Adds the call for `count` products of dense `f32` matrices, whose `a`, `b` and `out` lie `strides` floats apart.
pub fn emit_batch(isa: &Isa, tiling: Tiling, first: Operands, count: usize, strides: [usize; 3], task: &mut Task) {
    let product = SmallProduct::new(isa, &isa.tiles, tiling, first, first.b.bytes());
    let all = |matrix: Matrix, stride: usize| Area::first(matrix, (count - 1) * stride + matrix.count());
    let reads = [all(first.a, strides[0]), all(first.b, strides[1])];
    task.push(Footprint::writing(all(first.out, strides[2])).reading(reads).reading(first.addend), move |memory| {
        for index in 0..count {
            let next_weights = memory.at::<f32>(first.b).wrapping_add((index + 1) * strides[1]);
            // SAFETY: the checked footprint.
            unsafe { product.run(memory, &first, strides.map(|stride| index * stride), next_weights.cast()) };
        }
    });
}
