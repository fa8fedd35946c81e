//! Covers the rows of a product with tiles, whose own rows must be evenly spaced.
//!
//! A band is a run of evenly spaced rows: all of them if they lie in one line, and else each line. Short lines that lie
//! a whole number of rows apart make one band too, whose rows between the lines are computed and dropped.

use super::finish::{Pending, Run};
use crate::kernels::gemm::{Product, Walk};
use crate::simd::matrix_unit::SIDE;

pub struct RowTiles {
    /// The rows of every tile. The last of a band overlaps the one before.
    pub height: usize,
    a: *const u8,
    walk: Walk,
    bands: usize,
    /// The rows of a band.
    length: usize,
    /// The rows from one line to the next, in a band of several lines.
    pitch: Option<usize>,
    /// The next tile's band, and the first row there that no tile has had.
    next: [usize; 2],
}

#[derive(Clone, Copy)]
pub struct RowTile {
    pub a: *const u8,
    band: usize,
    /// Its first row in the band.
    start: usize,
    /// Its first row that no earlier tile has.
    fresh: usize,
}

impl RowTiles {
    #[inline(always)]
    pub fn of(p: &Product) -> Self {
        let Walk { row_stride, line, line_stride } = p.walk;
        let (bands, length, pitch) = if p.x + p.tiles <= line {
            (1, p.tiles, None)
        } else {
            assert!(p.x == 0 && p.tiles.is_multiple_of(line), "the matrix unit takes whole lines");
            let lines = p.tiles / line;
            let pitch = line_stride / row_stride;
            let joined = (lines - 1) * pitch + line;
            let even = pitch * row_stride == line_stride && pitch >= line;
            match even && joined.div_ceil(SIDE) < lines * line.div_ceil(SIDE) {
                true => (1, joined, Some(pitch)),
                false => (lines, line, None),
            }
        };
        let height = length.div_ceil(length.div_ceil(SIDE));
        Self { height, a: p.a.wrapping_add(p.x * row_stride), walk: p.walk, bands, length, pitch, next: [0; 2] }
    }

    #[inline(always)]
    pub fn remaining(&self) -> usize {
        self.bands * self.length.div_ceil(SIDE)
    }

    #[inline(always)]
    pub fn next(&mut self) -> Option<RowTile> {
        let [band, fresh] = self.next;
        if band == self.bands {
            return None;
        }
        self.next = if fresh + self.height < self.length { [band, fresh + self.height] } else { [band + 1, 0] };
        let start = fresh.min(self.length - self.height);
        let a = self.a.wrapping_add(band * self.walk.line_stride + start * self.walk.row_stride);
        Some(RowTile { a, band, start, fresh })
    }

    /// Adds the product's rows that are new in `tile`, whose sums begin at row `slot` of the buffer.
    #[inline(always)]
    pub fn runs(&self, tile: RowTile, slot: usize, pending: &mut Pending) {
        let RowTile { band, start, fresh, .. } = tile;
        let end = start + self.height;
        let Some(pitch) = self.pitch else {
            return pending.push(Run {
                slot: slot + fresh - start,
                row: band * self.length + fresh,
                rows: end - fresh,
            });
        };
        let mut line = fresh / pitch;
        while line * pitch < end {
            let first = fresh.max(line * pitch);
            let last = end.min(line * pitch + self.walk.line);
            if first < last {
                let row = line * self.walk.line + first - line * pitch;
                pending.push(Run { slot: slot + first - start, row, rows: last - first });
            }
            line += 1;
        }
    }
}
