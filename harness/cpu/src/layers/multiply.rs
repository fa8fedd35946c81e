//! Covers a matrix product with register tiles.

use std::fmt;
use std::ops::Range;
use std::ptr::null;

use super::UNBOUNDED;
use crate::isa::{Isa, TileKernel, Tiles};
use crate::kernels::gemm::{Product, Walk};
use crate::memory::{Matrix, Memory};
use crate::program::divide;

/// The tuner's choice of tile and blocking.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tiling {
    /// Vectors across a tile.
    pub width: usize,
    /// The most words of the sum that one pass over the rows takes, so that its weights stay in cache.
    pub depth: usize,
}

impl Tiling {
    /// What is best more often than not.
    pub fn usual(isa: &Isa) -> Self {
        Self { width: isa.tiles.widths[0], depth: 1024 }
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tile{} k{}", self.width, self.depth)
    }
}

/// One pass over the rows: a part of the sum.
pub struct Pass {
    segments: Vec<usize>,
    depth: usize,
    /// Steps of the sum before this pass.
    start: usize,
}

impl Pass {
    /// Cuts a sum over segments of `depth` words into passes of about `limit` words.
    pub fn cut(segments: &[usize], depth: usize, limit: usize) -> Vec<Self> {
        if depth <= limit {
            let parts = divide(0..segments.len(), segments.len().div_ceil(limit / depth));
            return parts
                .map(|part| Self { start: part.start * depth, segments: segments[part].to_vec(), depth })
                .collect();
        }
        let passes = segments.iter().enumerate().flat_map(|(index, &segment)| {
            divide(0..depth, depth.div_ceil(limit)).map(move |words| Self {
                segments: vec![segment + words.start * 4],
                depth: words.len(),
                start: index * depth + words.start,
            })
        });
        passes.collect()
    }
}

/// `out = clamp(a * b + biases + addend)`.
pub struct Multiply {
    pub tiles: &'static Tiles,
    pub lanes: usize,
    pub width: usize,
    pub passes: Vec<Pass>,
    /// Holds every row that `walk` and the passes reach.
    pub a: Matrix,
    pub walk: Walk,
    /// A row per vector column.
    pub b: Matrix,
    pub column_bias: Option<Matrix>,
    pub row_bias: Option<Matrix>,
    pub addend: Option<Matrix>,
    pub bounds: (f32, f32),
    /// Whether `b` holds weights that are followed by the next ones, which are then prefetched.
    pub streams_b: bool,
}

impl Multiply {
    /// Rows that are finished together when something is done to them afterwards, while they are in cache.
    const BLOCK: usize = 112;

    /// The product of plain rows of floats, with no biases and no clamp.
    pub fn plain(tiles: &'static Tiles, lanes: usize, tiling: Tiling, a: Matrix, b: Matrix) -> Self {
        Self {
            tiles,
            lanes,
            width: tiling.width,
            passes: Pass::cut(&[0], a.width(), tiling.depth),
            a,
            walk: Walk { row_stride: a.stride() * 4, line: usize::MAX, line_stride: 0 },
            b,
            column_bias: None,
            row_bias: None,
            addend: None,
            bounds: UNBOUNDED,
            streams_b: false,
        }
    }

    /// The shape of the largest block.
    pub fn block_shape(&self, rows: usize) -> (usize, usize) {
        (rows.min(Self::BLOCK), self.tiles.widest() * self.lanes)
    }

    /// Computes all of `out`.
    pub fn run(&self, memory: &Memory, out: Matrix) {
        for vectors in self.panels() {
            let columns = self.columns(&vectors, out.width());
            self.block(memory, 0..out.height(), vectors, out.height(), out.columns(columns));
        }
    }

    /// Computes a result of `rows` by `columns` a block at a time, wherever `place` puts each, and then calls `done`.
    pub fn run_in_blocks(
        &self,
        memory: &Memory,
        [rows, columns]: [usize; 2],
        place: impl Fn(Range<usize>, Range<usize>) -> Matrix,
        done: impl Fn(Range<usize>, Range<usize>, Matrix),
    ) {
        for vectors in self.panels() {
            let columns = self.columns(&vectors, columns);
            for block in divide(0..rows, rows.div_ceil(Self::BLOCK)) {
                let out = place(block.clone(), columns.clone());
                self.block(memory, block.clone(), vectors.clone(), rows, out);
                done(block, columns.clone(), out);
            }
        }
    }

    /// Panels of about equal width. A lone last vector would make a poor tile, so it joins another if it can.
    fn panels(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (vectors, widest) = (self.b.height(), self.tiles.widest());
        let width = self.width.min(widest);
        let joins = width < widest && vectors % width == 1;
        divide(0..vectors, if joins { vectors / width } else { vectors.div_ceil(width) })
    }

    fn columns(&self, vectors: &Range<usize>, columns: usize) -> Range<usize> {
        vectors.start * self.lanes..columns.min(vectors.end * self.lanes)
    }

    /// Computes `rows`, out of `all_rows`, of one panel.
    fn block(&self, memory: &Memory, rows: Range<usize>, vectors: Range<usize>, all_rows: usize, out: Matrix) {
        let (column, b) = (vectors.start * self.lanes, memory.at::<f32>(self.b.rows(vectors.clone())));
        let pointer = |matrix: Option<Matrix>, offset: usize| {
            matrix.map_or(null(), |matrix| memory.at::<f32>(matrix).cast_const().wrapping_add(offset))
        };
        let kernels = self.tiles.of_width(vectors.len());
        // The next panel is as large as this one, and is fetched evenly over all of this one's steps.
        let all_tiles = all_rows.div_ceil(kernels[0].rows);
        let ahead_step = if self.streams_b { (vectors.len() * self.lanes * 4).div_ceil(all_tiles).min(64) } else { 0 };
        let done_steps = rows.start / kernels[0].rows * (self.b.width() / self.lanes);
        let mut ahead =
            b.wrapping_add(vectors.len() * self.b.stride()).cast::<u8>().wrapping_add(done_steps * ahead_step);

        for (index, pass) in self.passes.iter().enumerate() {
            let (first, last) = (index == 0, index + 1 == self.passes.len());
            let mut row = rows.start;
            for (kernel, tiles) in cover(kernels, rows.len()) {
                let target = memory.at::<f32>(out).wrapping_add((row - rows.start) * out.stride());
                let addend_stride = if first { self.addend.map_or(0, Matrix::stride) } else { out.stride() };
                let product = Product {
                    a: memory.at::<u8>(self.a).wrapping_add(row / self.walk.line * self.walk.line_stride),
                    walk: self.walk,
                    x: row % self.walk.line,
                    segments: &pass.segments[..],
                    depth: pass.depth,
                    b: b.wrapping_add(pass.start * self.lanes),
                    b_stride: self.b.stride(),
                    column_bias: pointer(self.column_bias.filter(|_| first), column),
                    row_bias: pointer(self.row_bias.filter(|_| first), row),
                    addend: if first { pointer(self.addend, row * addend_stride + column) } else { target },
                    addend_stride,
                    out: target,
                    out_stride: out.stride(),
                    tiles,
                    columns: out.width(),
                    bounds: if last { self.bounds } else { UNBOUNDED },
                    ahead,
                    ahead_step,
                };
                // SAFETY: the tiles cover `rows` exactly, within matrices that the plan set aside for this product.
                unsafe { (kernel.entry)(&product) };
                ahead = ahead.wrapping_add(tiles * pass.segments.len() * pass.depth * ahead_step);
                row += tiles * kernel.rows;
            }
        }
    }
}

/// How many tiles of each height, from the tallest, make up `rows`.
///
/// Short tiles are slow, so a remainder is spread over tiles one row shorter where there are enough of them.
fn cover(kernels: &[TileKernel], mut rows: usize) -> impl Iterator<Item = (&TileKernel, usize)> {
    let tallest = kernels[0].rows;
    let (tiles, missing) = (rows.div_ceil(tallest), rows.next_multiple_of(tallest) - rows);
    let spreads = missing <= tiles && kernels.get(1).is_some_and(|next| next.rows + 1 == tallest);
    kernels.iter().filter_map(move |kernel| {
        if rows < kernel.rows {
            return None;
        }
        let count = if spreads && kernel.rows == tallest { tiles - missing } else { rows / kernel.rows };
        rows -= count * kernel.rows;
        (count > 0).then_some((kernel, count))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_cover_any_number_of_rows_exactly() {
        for tiles in Isa::available().iter().map(|isa| &isa.tiles) {
            for (width, rows) in (1..=tiles.widest()).flat_map(|width| (1..100).map(move |rows| (width, rows))) {
                let covered: usize =
                    cover(tiles.of_width(width), rows).map(|(kernel, count)| kernel.rows * count).sum();
                assert_eq!(covered, rows, "width {width}");
            }
        }
    }
}
