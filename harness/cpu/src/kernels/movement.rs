//! Copies and transpositions of floats.

use crate::memory::{Matrix, Memory};
use crate::simd::{Kernel, MAX_LANES, Simd};

/// `rows` by `columns` floats, and a place for them in other memory. Strides are the floats between rows.
#[derive(Clone, Copy)]
pub struct Move {
    pub from: *const f32,
    pub from_stride: usize,
    pub rows: usize,
    pub columns: usize,
    pub to: *mut f32,
    pub to_stride: usize,
}

impl Move {
    /// All of `from`, to the start of `to`.
    pub fn between(memory: &Memory, from: Matrix, to: Matrix) -> Self {
        Self {
            from: memory.at(from),
            from_stride: from.stride(),
            rows: from.height(),
            columns: from.width(),
            to: memory.at(to),
            to_stride: to.stride(),
        }
    }
}

pub struct CopyRows;

impl Kernel for CopyRows {
    type Args = Move;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Move) {
        let p = *p;
        for row in 0..p.rows {
            // SAFETY: only the `columns` of a row are touched.
            unsafe {
                let from = p.from.add(row * p.from_stride);
                let to = p.to.add(row * p.to_stride);
                if p.columns < S::LANES {
                    s.store_first(to, s.load_first(from, p.columns), p.columns);
                    continue;
                }
                // The last vector overlaps the one before.
                for column in (0..p.columns).step_by(S::LANES) {
                    let column = column.min(p.columns - S::LANES);
                    s.store(to.add(column), s.load(from.add(column)));
                }
            }
        }
    }
}

/// Each column becomes a row.
pub struct Transpose;

impl Kernel for Transpose {
    type Args = Move;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Move) {
        let p = *p;
        for row in (0..p.rows).step_by(S::LANES) {
            for column in (0..p.columns).step_by(S::LANES) {
                // SAFETY: a square is cut off at the last row and column, in both matrices.
                unsafe {
                    let from = p.from.add(row * p.from_stride + column);
                    let square = transposed(s, from, p.from_stride, p.rows - row, p.columns - column);
                    for line in 0..S::LANES {
                        if column + line < p.columns {
                            s.store_up_to(p.to.add((column + line) * p.to_stride + row), square[line], p.rows - row);
                        }
                    }
                }
            }
        }
    }
}

/// Packs a matrix as the `b` of a product. `to_stride` parts its vector columns.
pub struct Panels;

impl Kernel for Panels {
    type Args = Move;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Move) {
        let p = *p;
        for row in 0..p.rows {
            // SAFETY: the source has `columns` in each row, and the result whole vectors.
            each_vector!(p.columns, |column, lanes| unsafe {
                let values = s.load_up_to(p.from.add(row * p.from_stride + column), lanes);
                s.store(p.to.add(column / S::LANES * p.to_stride + row * S::LANES), values);
            });
        }
    }
}

/// As [`Panels`], for the transpose of the matrix times `scale`.
pub struct TransposedPanels {
    pub matrix: Move,
    pub scale: f32,
}

impl Kernel for TransposedPanels {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let scale = s.splat(p.scale);
        let p = p.matrix;
        for row in (0..p.rows).step_by(S::LANES) {
            for column in (0..p.columns).step_by(S::LANES) {
                // SAFETY: a square is cut off at the last row and column, and the result has whole vectors.
                unsafe {
                    let from = p.from.add(row * p.from_stride + column);
                    let square = transposed(s, from, p.from_stride, p.rows - row, p.columns - column);
                    let panel = p.to.add(row / S::LANES * p.to_stride);
                    for line in 0..S::LANES {
                        if column + line < p.columns {
                            s.store(panel.add((column + line) * S::LANES), s.mul(square[line], scale));
                        }
                    }
                }
            }
        }
    }
}

/// The columns of a square as wide as a vector. If there are fewer `rows`, the last is repeated.
#[inline(always)]
pub unsafe fn transposed<S: Simd>(
    s: S,
    from: *const f32,
    stride: usize,
    rows: usize,
    columns: usize,
) -> [S::V; MAX_LANES] {
    let mut square = [s.splat(0.0); MAX_LANES];
    for row in 0..S::LANES {
        // SAFETY: the caller vouches for these rows and columns.
        square[row] = unsafe { s.load_up_to(from.add(row.min(rows - 1) * stride), columns) };
    }
    // Each round moves the lowest bit of a float's index to the top, until row and column have changed places.
    for _ in 0..const { S::LANES.ilog2() } {
        let before = square;
        for pair in 0..S::LANES / 2 {
            square[pair] = s.evens(before[2 * pair], before[2 * pair + 1]);
            square[pair + S::LANES / 2] = s.odds(before[2 * pair], before[2 * pair + 1]);
        }
    }
    square
}
