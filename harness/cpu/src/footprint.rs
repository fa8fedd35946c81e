//! What a call reads and writes, as it declares it to the plan checker.
//!
//! A call through slices declares their matrices. One that gives a kernel pointers declares an [`Area`] made of the
//! kernel's own loop bounds, so that a kernel which reaches past its matrix is seen to.

use std::ops::Range;

use crate::kernels::gemm::Walk;
use crate::kernels::window::Line;
use crate::memory::{Matrix, Region};

/// Evenly spaced rows of bytes in a region.
#[derive(Debug, Clone, Copy)]
pub struct Area {
    pub region: Region,
    pub start: usize,
    pub alignment: usize,
    rows: usize,
    width: usize,
    /// Bytes between the starts of two rows.
    pitch: usize,
}

impl Area {
    /// `rows` by `columns` elements of `T`, from the first element of `matrix` and with its stride.
    pub fn of<T>(matrix: Matrix, rows: usize, columns: usize) -> Self {
        Self::new(matrix, rows, columns, size_of::<T>())
    }

    /// The first `count` elements from the start of `matrix`.
    pub fn first(matrix: Matrix, count: usize) -> Self {
        Self::new(matrix, 1, count, matrix.size())
    }

    /// The `rows` of a product's `a`, each made of `segments` of `depth` words, and whatever lies between them.
    pub fn walked(a: Matrix, walk: Walk, rows: usize, segments: &[usize], depth: usize) -> Self {
        let last_row = (rows - 1) / walk.line * walk.line_stride + (rows.min(walk.line) - 1) * walk.row_stride;
        let last_segment = segments.iter().max().unwrap_or(&0);
        Self::of::<u8>(a, 1, last_row + last_segment + depth * size_of::<f32>())
    }

    /// The `channels` of the input rows that a sweep's `lines` name, each `width` pixels long, and of those between.
    pub fn swept(origin: Matrix, lines: &[Line], width: usize, channels: usize) -> Option<Self> {
        let offsets = lines.iter().flat_map(|line| &line.sources).map(|source| source.offset);
        let first = offsets.clone().min()?;
        let pixels = (offsets.max()? - first).div_ceil(origin.stride()) + width;
        let area = Self::of::<f32>(origin, pixels, channels);
        Some(Self { start: area.start + first * size_of::<f32>(), ..area })
    }

    /// As [`Area::of`], for elements of `size` bytes.
    pub fn new(matrix: Matrix, rows: usize, columns: usize, size: usize) -> Self {
        let (region, start) = matrix.position();
        let area = Self { region, start, alignment: size, rows, width: columns * size, pitch: matrix.stride() * size };
        if rows > 1 && area.pitch > area.width {
            return area;
        }
        let bytes = area.bounds().len();
        Self { rows: 1, width: bytes, pitch: bytes.max(1), ..area }
    }

    /// From the first byte to past the last.
    pub fn bounds(&self) -> Range<usize> {
        let last_row = self.rows.saturating_sub(1).saturating_mul(self.pitch);
        self.start..self.start.saturating_add(last_row).saturating_add(self.width)
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = Range<usize>> {
        (0..self.rows).map(|row| self.start + row * self.pitch).map(|start| start..start + self.width)
    }

    /// Whether the two have a byte in common. Rows that merely interleave have none.
    pub fn overlaps(&self, other: &Self) -> bool {
        if self.region != other.region || !intersect(&self.bounds(), &other.bounds()) {
            return false;
        }
        if self.pitch == other.pitch {
            // Moving both by whole rows changes nothing, so the last row can stand for all.
            let extended = Self { rows: other.rows + self.rows - 1, ..*other };
            return self.rows().next_back().is_some_and(|row| extended.meets(&row));
        }
        self.rows().any(|row| other.meets(&row))
    }

    fn meets(&self, bytes: &Range<usize>) -> bool {
        let rows_before = (bytes.start + 1).saturating_sub(self.start + self.width).div_ceil(self.pitch);
        rows_before < self.rows && self.start + rows_before * self.pitch < bytes.end
    }
}

impl From<Matrix> for Area {
    fn from(matrix: Matrix) -> Self {
        Self::new(matrix, matrix.height(), matrix.width(), matrix.size())
    }
}

pub fn intersect(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// All that one call touches in the regions. What it both reads and writes, it declares as written only.
pub struct Footprint {
    pub reads: Vec<Area>,
    pub writes: Vec<Area>,
}

impl Footprint {
    pub fn writing(area: impl Into<Area>) -> Self {
        Self { reads: Vec::new(), writes: vec![area.into()] }
    }

    pub fn and_writing(mut self, area: impl Into<Area>) -> Self {
        self.writes.push(area.into());
        self
    }

    pub fn reading(mut self, areas: impl IntoIterator<Item: Into<Area>>) -> Self {
        self.reads.extend(areas.into_iter().map(Into::into));
        self
    }

    pub fn areas(&self) -> impl Iterator<Item = &Area> {
        self.reads.iter().chain(&self.writes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn areas_overlap_exactly_when_they_share_a_byte() {
        let mut areas = Vec::new();
        for start in 0..12 {
            for stride in 1..6 {
                let matrix = Matrix::new(Region::Arena, start, stride, 1);
                for (rows, columns) in (1..5).flat_map(|rows| (1..5).map(move |columns| (rows, columns))) {
                    let bytes = (0..rows).flat_map(|row| (0..columns).map(move |column| row * stride + column));
                    let bits = bytes.fold(0u64, |bits, byte| bits | (1 << (start + byte)));
                    areas.push((Area::of::<u8>(matrix, rows, columns), bits));
                }
            }
        }
        for (a, a_bits) in &areas {
            for (b, b_bits) in &areas {
                assert_eq!(a.overlaps(b), a_bits & b_bits != 0, "{a:?} and {b:?}");
            }
        }
    }
}
