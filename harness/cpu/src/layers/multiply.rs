//! Covers a matrix product with register tiles.

use std::ops::Range;
use std::ptr::null;

use icbench_graph::Activation;

use super::quantized::Rescale;
use super::{activate, narrow};
use crate::footprint::{Area, Footprint};
use crate::isa::{Isa, TileKernel, Tiles};
use crate::kernels::gemm::{Product, Walk};
use crate::memory::{ALIGNMENT, Matrix, Memory};
use crate::program::{Task, chunks, divide};

/// The tuner's choice of tile and blocking.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tiling {
    /// Vectors across a tile.
    pub width: usize,
    /// The most words of the sum that one pass over the rows takes, so that its weights stay in cache.
    pub depth: usize,
    /// Whether to take [`Tiles::widening`].
    pub widens: bool,
}

impl Tiling {
    /// What is best more often than not.
    pub fn usual(tiles: &Tiles) -> Self {
        Self { width: tiles.widths[0], depth: if tiles.cuts_sums() { 1024 } else { usize::MAX }, widens: false }
    }

    /// Those tiles, or their widening ones.
    pub fn pick(self, tiles: &Tiles) -> &Tiles {
        tiles.widening.as_deref().filter(|_| self.widens).unwrap_or(tiles)
    }

    /// The depth of a pass for those tiles, which need not be the ones that this was chosen for.
    pub fn depth_for(self, tiles: &Tiles) -> usize {
        if tiles.cuts_sums() { self.depth } else { usize::MAX }
    }

    /// As tuning files and profiles hold it.
    pub fn name(self) -> String {
        match self {
            Self { width, widens: true, .. } => format!("tile{width} widened"),
            Self { width, depth: usize::MAX, .. } => format!("tile{width}"),
            Self { width, depth, .. } => format!("tile{width} k{depth}"),
        }
    }
}

/// Weights to prefetch, and how many bytes of them with each step of a tile.
struct Ahead {
    next: *const u8,
    step: usize,
}

/// How the sum of one output is laid out.
#[derive(Clone, Copy)]
pub struct Segments {
    /// The separate parts of a window's row: one, unless dilation or groups leave gaps between its cells.
    pub per_row: usize,
    pub count: usize,
    /// Elements in each.
    pub length: usize,
    /// The words that hold them. The weights of a last word's spare places are zero.
    pub depth: usize,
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
            let pass =
                |part: Range<usize>| Self { start: part.start * depth, segments: segments[part].to_vec(), depth };
            return chunks(0..segments.len(), limit / depth).map(pass).collect();
        }
        let passes = segments.iter().enumerate().flat_map(|(index, &segment)| {
            chunks(0..depth, limit).map(move |words| Self {
                segments: vec![segment + words.start * 4],
                depth: words.len(),
                start: index * depth + words.start,
            })
        });
        passes.collect()
    }
}

/// `out = activation(a * b + biases + addend)`.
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
    /// The kernels ignore one that they do not [apply](Tiles::applies).
    pub activation: Activation,
    /// A rescaling that has an epilogue, and its channel for the first column.
    pub rescale: Option<(Rescale, usize)>,
}

impl Multiply {
    /// Rows that are finished together when something is done to them afterwards, while they are in cache.
    const BLOCK: usize = 112;

    /// The most bytes of a panel for the matrix unit, which reads it for each block of rows while the next is fetched.
    const PANEL_BYTES: usize = 256 << 10;

    /// The product of plain rows in the plan's float type, with no biases and no activation.
    pub fn plain(isa: &'static Isa, tiling: Tiling, a: Matrix, b: Matrix) -> Self {
        let tiles = tiling.pick(isa.float_tiles());
        Self {
            tiles,
            lanes: isa.lanes,
            width: tiling.width,
            passes: Pass::cut(&[0], a.row(0).bytes().div_ceil(4), tiling.depth_for(tiles)),
            a,
            walk: Walk::rows_of(a),
            b,
            column_bias: None,
            row_bias: None,
            addend: None,
            activation: Activation::Identity,
            rescale: None,
        }
    }

    /// What the tiles touch to compute `out`, if they store their `sums` there or, block by block, elsewhere.
    pub fn footprint(&self, out: Matrix, sums: Matrix) -> Footprint {
        let rows = out.height();
        let steps = self.passes.iter().map(|pass| pass.start + pass.segments.len() * pass.depth).fold(0, usize::max);
        Footprint::writing(sums)
            .and_writing(out)
            .reading(self.passes.iter().map(|pass| Area::walked(self.a, self.walk, rows, &pass.segments, pass.depth)))
            .reading([Area::of::<f32>(self.b, self.b.height(), steps * self.lanes)])
            .reading(self.column_bias.map(|bias| Area::of::<f32>(bias, 1, self.b.height() * self.lanes)))
            .reading(self.row_bias.map(|bias| Area::of::<f32>(bias, 1, rows)))
            .reading(self.addend.map(|addend| Area::new(addend, rows, out.width(), addend.size())))
    }

    /// The shape of the largest block.
    pub fn block_shape(&self, rows: usize) -> (usize, usize) {
        let tallest = self.blocks(rows).next().map_or(0, |block| block.len());
        (tallest, self.panels().map(|vectors| vectors.len()).fold(0, usize::max) * self.lanes)
    }

    /// The tallest comes first.
    fn blocks(&self, rows: usize) -> impl Iterator<Item = Range<usize>> + Clone + use<> {
        let unit = if self.tiles.on_matrix_unit && rows > self.walk.line { self.walk.line } else { 1 };
        chunks(0..rows / unit, Self::BLOCK.div_ceil(unit)).map(move |units| units.start * unit..units.end * unit)
    }

    /// Computes all of `out` when `a` holds the weights: as many rows at a time as stay in cache.
    pub fn run_by_rows(&self, memory: &Memory, out: Matrix) {
        // 24 rows suit every tile.
        let height = ((96 << 10) / self.walk.row_stride).next_multiple_of(24).max(24);
        let tallest = self.tiles.of_width(self.width.min(self.b.height()).min(self.tiles.widest()))[0].rows;
        let step = (tallest * 4).div_ceil(self.panels().count());
        for rows in (0..out.height()).step_by(height).map(|row| row..out.height().min(row + height)) {
            let mut ahead = Ahead { next: memory.at::<u8>(self.a).wrapping_add(rows.end * self.walk.row_stride), step };
            for vectors in self.panels() {
                let columns = self.columns(&vectors, out.width());
                self.block(memory, rows.clone(), vectors, &mut ahead, out.rows(rows.clone()).columns(columns));
            }
        }
    }

    /// Adds the call that computes all of `out` when `b` holds the weights: a panel at a time.
    pub fn emit(self, out: Matrix, task: &mut Task) {
        task.push(self.footprint(out, out), move |memory| {
            for vectors in self.panels() {
                let columns = self.columns(&vectors, out.width());
                let mut ahead = self.next_panel(memory, &vectors, out.height());
                self.block(memory, 0..out.height(), vectors, &mut ahead, out.columns(columns));
            }
        });
    }

    /// As [`Multiply::emit`], for any activation of floats.
    pub fn emit_activated(self, isa: &'static Isa, out: Matrix, task: &mut Task) {
        if self.tiles.applies(self.activation) {
            return self.emit(out, task);
        }
        let (rows, columns) = self.block_shape(out.height());
        let sums = (out.size() < 4).then(|| task.scratch.take(rows, columns, 4));
        task.push(self.footprint(out, sums.unwrap_or(out)), move |memory| {
            self.run_blocks(memory, out, sums, |_, sums, place| match place.size() {
                4 => activate(isa, self.activation, place, memory),
                _ => narrow(isa, self.activation, sums, place, memory),
            });
        });
    }

    /// Computes `out` a block at a time, in `sums` if given, and calls `done` with each block's column, sums and place.
    pub fn run_blocks(&self, memory: &Memory, out: Matrix, sums: Option<Matrix>, done: impl Fn(usize, Matrix, Matrix)) {
        let blocks = self.blocks(out.height());
        for vectors in self.panels() {
            let columns = self.columns(&vectors, out.width());
            let mut ahead = self.next_panel(memory, &vectors, out.height());
            for rows in blocks.clone() {
                let place = out.rows(rows.clone()).columns(columns.clone());
                let sums = sums.map_or(place, |sums| sums.rows(0..rows.len()).columns(0..columns.len()));
                self.block(memory, rows, vectors.clone(), &mut ahead, sums);
                done(columns.start, sums, place);
            }
        }
    }

    fn panels(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let fitting = (Self::PANEL_BYTES / self.b.row(0).bytes() / 2).max(1) * 2;
        let width = if self.tiles.on_matrix_unit { self.width.min(fitting) } else { self.width };
        panels(self.tiles, width, self.b.height())
    }

    fn columns(&self, vectors: &Range<usize>, columns: usize) -> Range<usize> {
        vectors.start * self.lanes..columns.min(vectors.end * self.lanes)
    }

    /// The weights after a panel, be they the next layer's, to be fetched evenly over all of its steps.
    fn next_panel(&self, memory: &Memory, vectors: &Range<usize>, rows: usize) -> Ahead {
        let tile_bytes = vectors.len() * self.lanes * 4 * self.tiles.of_width(vectors.len())[0].rows;
        let next = memory.at::<f32>(self.b).wrapping_add(vectors.end * self.b.stride());
        Ahead { next: next.cast(), step: tile_bytes.div_ceil(rows).min(ALIGNMENT) }
    }

    /// Computes `rows` of one panel.
    fn block(&self, memory: &Memory, rows: Range<usize>, vectors: Range<usize>, ahead: &mut Ahead, out: Matrix) {
        let (column, b) = (vectors.start * self.lanes, memory.at::<f32>(self.b.rows(vectors.clone())));
        let pointer = |matrix: Option<Matrix>, offset: usize| {
            matrix.map_or(null(), |matrix| memory.at::<f32>(matrix).wrapping_byte_add(offset * matrix.size()))
        };
        let kernels = self.tiles.of_width(vectors.len());
        let epilogue = self.rescale.as_ref().and_then(|(rescale, first)| rescale.epilogue(first + column));
        for (index, pass) in self.passes.iter().enumerate() {
            let (first, last) = (index == 0, index + 1 == self.passes.len());
            let mut row = rows.start;
            for (kernel, tiles) in cover(kernels, rows.len()) {
                let target = memory.at::<f32>(out).wrapping_byte_add((row - rows.start) * out.stride() * out.size());
                let addend_stride = if first { self.addend.map_or(0, Matrix::stride) } else { out.stride() };
                let (line, x) =
                    if row < self.walk.line { (0, row) } else { (row / self.walk.line, row % self.walk.line) };
                let product = Product {
                    a: memory.at::<u8>(self.a).wrapping_add(line * self.walk.line_stride),
                    walk: self.walk,
                    x,
                    segments: &pass.segments[..],
                    depth: pass.depth,
                    b: b.wrapping_add(pass.start * self.lanes),
                    b_stride: self.b.stride(),
                    column_bias: pointer(self.column_bias.filter(|_| first), column),
                    row_bias: pointer(self.row_bias.filter(|_| first), row),
                    addend: if first { pointer(self.addend, row * addend_stride + column) } else { target },
                    addend_stride,
                    narrow_addend: first && self.addend.is_some_and(|addend| addend.size() < 4),
                    out: target,
                    out_stride: out.stride(),
                    narrow_out: out.size() < 4,
                    tiles,
                    columns: out.width(),
                    activation: if last { self.activation } else { Activation::Identity },
                    epilogue: epilogue.filter(|_| last),
                    ahead: ahead.next,
                    ahead_step: ahead.step,
                };
                // SAFETY: the tiles cover `rows` exactly, so they keep to the product's checked footprint.
                unsafe { (kernel.entry)(&product) };
                ahead.next = ahead.next.wrapping_add(tiles * pass.segments.len() * pass.depth * ahead.step);
                row += tiles * kernel.rows;
            }
        }
    }
}

/// Panels of about equal width. A lone last vector would make a poor tile, so it joins another if it can.
pub fn panels(tiles: &Tiles, width: usize, vectors: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let width = width.min(tiles.widest());
    let unit = tiles.vector_step();
    let joins = !tiles.on_matrix_unit && width < tiles.widest() && vectors % width == 1;
    let count = if joins { vectors / width } else { vectors.div_ceil(width) };
    divide(0..vectors.div_ceil(unit), count).map(move |units| units.start * unit..vectors.min(units.end * unit))
}

/// How many tiles of each height, from the tallest, make up `rows`.
///
/// Short tiles are slow, so a remainder is spread over tiles one row shorter where there are enough of them.
pub fn cover(kernels: &[TileKernel], mut rows: usize) -> impl Iterator<Item = (&TileKernel, usize)> {
    let tallest = kernels[0].rows;
    let tiles = rows.div_ceil(tallest);
    let missing = tiles * tallest - rows;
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
