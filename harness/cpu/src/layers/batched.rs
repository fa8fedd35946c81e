//! Many small float products of one shape, whose tiles are worked out once.

use std::ptr::null;

use super::multiply::{cover, panels};
use super::{Tiling, UNBOUNDED};
use crate::footprint::{Area, Footprint};
use crate::isa::Isa;
use crate::kernels::gemm::{Product, Walk};
use crate::memory::{ALIGNMENT, Matrix, Memory};
use crate::program::Task;
use crate::simd::Entry;

/// Dense matrices of one shape, `stride` floats apart.
#[derive(Clone, Copy)]
pub struct Batch {
    pub first: Matrix,
    pub stride: usize,
}

impl Batch {
    fn area(self, count: usize) -> Area {
        Area::first(self.first, (count - 1) * self.stride + self.first.count())
    }

    fn row(self, memory: &Memory, index: usize, row: usize) -> *mut f32 {
        memory.at::<f32>(self.first).wrapping_add(index * self.stride + row * self.first.stride())
    }
}

/// A run of tiles of one shape.
struct Run {
    entry: Entry<Product>,
    row: usize,
    tiles: usize,
    vector: usize,
    columns: usize,
    ahead_step: usize,
}

/// Adds the call for `count` products. `b` has a row per vector column, and `out` has whole vectors.
pub fn emit_products(isa: &Isa, tiling: Tiling, count: usize, [a, b]: [Batch; 2], out: Batch, task: &mut Task) {
    let lanes = isa.lanes;
    let rows = a.first.height();
    let depth = a.first.width();
    assert_eq!(
        [b.first.width(), out.first.width(), out.first.height()],
        [depth * lanes, b.first.height() * lanes, rows]
    );
    let mut runs = Vec::new();
    for vectors in panels(&isa.tiles, tiling.width, b.first.height()) {
        let columns = vectors.len() * lanes;
        let kernels = isa.tiles.of_width(vectors.len());
        let all_tiles: usize = cover(kernels, rows).map(|(_, tiles)| tiles).sum();
        let ahead_step = (columns * 4).div_ceil(all_tiles).min(ALIGNMENT);
        let mut row = 0;
        for (kernel, tiles) in cover(kernels, rows) {
            runs.push(Run { entry: kernel.entry, row, tiles, vector: vectors.start, columns, ahead_step });
            row += tiles * kernel.rows;
        }
    }
    task.push(Footprint::writing(out.area(count)).reading([a.area(count), b.area(count)]), move |memory| {
        for index in 0..count {
            // Each product fetches the weights of the next.
            let mut ahead = b.row(memory, index + 1, 0).cast::<u8>();
            for run in &runs {
                let product = Product {
                    a: a.row(memory, index, run.row).cast(),
                    walk: Walk { row_stride: depth * 4, line: usize::MAX, line_stride: 0 },
                    x: 0,
                    segments: &[0],
                    depth,
                    b: b.row(memory, index, run.vector),
                    b_stride: b.first.stride(),
                    column_bias: null(),
                    row_bias: null(),
                    addend: null(),
                    addend_stride: 0,
                    out: out.row(memory, index, run.row).wrapping_add(run.vector * lanes),
                    out_stride: out.first.stride(),
                    tiles: run.tiles,
                    columns: run.columns,
                    bounds: UNBOUNDED,
                    epilogue: None,
                    ahead,
                    ahead_step: run.ahead_step,
                };
                // SAFETY: the runs cover each product exactly, so they keep to the checked footprint.
                unsafe { (run.entry)(&product) };
                ahead = ahead.wrapping_add(run.tiles * depth * run.ahead_step);
            }
        }
    });
}
