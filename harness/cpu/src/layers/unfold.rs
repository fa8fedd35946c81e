//! Copies each window of a convolution to a row of its own, where the matrix unit gains by that.
//!
//! A tile's rows are evenly spaced, so the short lines of a strided layer would each leave most of a tile empty.

use super::multiply::{Multiply, Pass};
use crate::footprint::{Area, Footprint};
use crate::kernels::gemm::Walk;
use crate::program::Task;
use crate::simd::matrix_unit::SIDE;

/// Whether to unfold a strided layer's `rows`. A tile product takes about as long as copying one row of a tile.
pub fn pays(multiply: &Multiply, rows: usize) -> bool {
    let line = multiply.walk.line;
    let saved_tiles = (rows / line * line.div_ceil(SIDE)).saturating_sub(rows.div_ceil(SIDE));
    multiply.tiles.on_matrix_unit && saved_tiles * multiply.b.height() >= rows
}

/// Adds the call that joins the `segments` of each of so many rows, and makes the product read the copy.
pub fn emit(multiply: &mut Multiply, segments: Vec<usize>, depth: usize, rows: usize, task: &mut Task) {
    let Multiply { a, walk, .. } = *multiply;
    let words = segments.len() * depth;
    let copy = task.scratch.take(rows, words.next_multiple_of(SIDE), 4).columns(0..words);
    task.push(Footprint::writing(copy).reading([Area::walked(a, walk, rows, &segments, depth)]), move |memory| {
        for row in 0..rows {
            let window = row / walk.line * walk.line_stride + row % walk.line * walk.row_stride;
            for (index, segment) in segments.iter().enumerate() {
                // SAFETY: the checked footprint has `depth` words of each segment, in both.
                unsafe {
                    let to = memory.at::<f32>(copy.row(row)).add(index * depth);
                    to.cast::<u8>().copy_from_nonoverlapping(memory.at::<u8>(a).add(window + segment), depth * 4);
                }
            }
        }
    });
    multiply.a = copy;
    multiply.walk = Walk::rows_of(copy);
    multiply.passes = Pass::cut(&[0], words, words);
}
