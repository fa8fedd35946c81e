//! The matrix product behind every dense convolution, float or integer.
//!
//! A tile of `ROWS` by `VECTORS` sums lives in registers. Each step loads one row of `b` and broadcasts one 32-bit
//! word of each row of `a`: a float, or the two or four integers of [`Simd::dot`]. `a` is read where it lies. `b` is
//! packed by vector column, so one packing serves every tile shape and every split between threads.

use super::clamp::clamp_all;
use super::requantize::Epilogue;
use crate::simd::{Kernel, Simd};

/// `out = clamp(a * b + biases + addend)` for a run of tiles. Integer sums are stored without the clamp.
pub struct Product {
    /// The start of the line that holds the first row. Rows of `a` are the pixels of an image, line after line.
    pub a: *const u8,
    pub walk: Walk,
    /// The first row's place in its line.
    pub x: usize,
    /// A row of `a` is made of segments of `depth` words, at these byte offsets: one per row of a window.
    pub segments: *const [usize],
    pub depth: usize,
    pub b: *const f32,
    /// Words between the vector columns of `b`.
    pub b_stride: usize,
    /// Whole vectors, or null.
    pub column_bias: *const f32,
    /// One word per row, or null.
    pub row_bias: *const f32,
    /// Of the output's shape, or null. It may be the output itself.
    pub addend: *const f32,
    pub addend_stride: usize,
    pub out: *mut f32,
    pub out_stride: usize,
    pub tiles: usize,
    /// The columns to store. They reach into the last vector.
    pub columns: usize,
    pub bounds: (f32, f32),
    /// Turns integer sums into `f32` steps.
    pub epilogue: Option<Epilogue>,
    /// Weights that will be needed next, and the bytes of them to fetch with each step.
    pub ahead: *const u8,
    pub ahead_step: usize,
}

/// Where the rows of `a` lie.
#[derive(Debug, Clone, Copy)]
pub struct Walk {
    /// Bytes between rows of one line.
    pub row_stride: usize,
    /// Rows in a line.
    pub line: usize,
    /// Bytes between lines.
    pub line_stride: usize,
}

pub struct Tile<const ROWS: usize, const VECTORS: usize, const INTEGER: bool>;

impl<const ROWS: usize, const VECTORS: usize, const INTEGER: bool> Kernel for Tile<ROWS, VECTORS, INTEGER> {
    type Args = Product;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Product) {
        let (mut line, mut x, mut ahead) = (p.a, p.x, p.ahead);
        for tile in 0..p.tiles {
            let mut rows = [line; ROWS];
            if x + ROWS < p.walk.line {
                for r in 0..ROWS {
                    rows[r] = line.wrapping_add((x + r) * p.walk.row_stride);
                }
                x += ROWS;
            } else {
                for r in 0..ROWS {
                    rows[r] = line.wrapping_add(x * p.walk.row_stride);
                    x += 1;
                    if x == p.walk.line {
                        (line, x) = (line.wrapping_add(p.walk.line_stride), 0);
                    }
                }
            }
            // SAFETY: the tile is one of those that `p` describes, under the kernel contract.
            unsafe {
                let mut sums = Self::start(s, p, tile * ROWS);
                let mut b = p.b;
                for &segment in &*p.segments {
                    for step in 0..p.depth {
                        // The narrowest tile has no load slot to spare.
                        if VECTORS > 1 {
                            s.prefetch(ahead.cast());
                        }
                        Self::step(s, &mut sums, &rows, segment + step * 4, b, p.b_stride);
                        (b, ahead) = (b.add(S::LANES), ahead.wrapping_add(p.ahead_step));
                    }
                }
                Self::finish(s, p, tile * ROWS, sums);
            }
        }
    }
}

impl<const ROWS: usize, const VECTORS: usize, const INTEGER: bool> Tile<ROWS, VECTORS, INTEGER> {
    #[inline(always)]
    fn add<S: Simd>(s: S, a: S::V, b: S::V) -> S::V {
        if INTEGER { s.int_add(a, b) } else { s.add(a, b) }
    }

    #[inline(always)]
    unsafe fn start<S: Simd>(s: S, p: &Product, first_row: usize) -> [[S::V; VECTORS]; ROWS] {
        let mut bias = [s.splat(0.0); VECTORS];
        if !p.column_bias.is_null() {
            for v in 0..VECTORS {
                // SAFETY: the bias has whole vectors.
                bias[v] = unsafe { s.load(p.column_bias.add(v * S::LANES)) };
            }
        }
        let mut sums = [bias; ROWS];
        if !p.row_bias.is_null() {
            for r in 0..ROWS {
                // SAFETY: the bias has a word for each row.
                let term = s.splat(unsafe { *p.row_bias.add(first_row + r) });
                for v in 0..VECTORS {
                    sums[r][v] = Self::add(s, bias[v], term);
                }
            }
        }
        sums
    }

    #[inline(always)]
    unsafe fn step<S: Simd>(
        s: S,
        sums: &mut [[S::V; VECTORS]; ROWS],
        rows: &[*const u8; ROWS],
        offset: usize,
        b: *const f32,
        b_stride: usize,
    ) {
        let mut weights = [s.splat(0.0); VECTORS];
        for v in 0..VECTORS {
            // SAFETY: each vector column of `b` has a vector for every step.
            weights[v] = unsafe { s.load(b.add(v * b_stride)) };
        }
        for r in 0..ROWS {
            // SAFETY: `offset` lies in a segment of the row.
            let a = s.splat(unsafe { rows[r].add(offset).cast::<f32>().read_unaligned() });
            for v in 0..VECTORS {
                sums[r][v] =
                    if INTEGER { s.dot(a, weights[v], sums[r][v]) } else { s.mul_add(a, weights[v], sums[r][v]) };
            }
        }
    }

    #[inline(always)]
    unsafe fn finish<S: Simd>(s: S, p: &Product, first_row: usize, sums: [[S::V; VECTORS]; ROWS]) {
        // SAFETY: passed on from the caller.
        unsafe {
            match p.columns - (VECTORS - 1) * S::LANES {
                last if last == S::LANES => Self::store(s, p, first_row, sums, S::LANES),
                last => Self::store(s, p, first_row, sums, last),
            }
        }
    }

    /// `last` is the number of lanes of the last vector.
    #[inline(always)]
    unsafe fn store<S: Simd>(s: S, p: &Product, first_row: usize, mut sums: [[S::V; VECTORS]; ROWS], last: usize) {
        let (out, out_stride) = (p.out, p.out_stride);
        let lanes = |v: usize| if v + 1 == VECTORS { last } else { S::LANES };
        if !p.addend.is_null() {
            for r in 0..ROWS {
                for v in 0..VECTORS {
                    let at = (first_row + r) * p.addend_stride + v * S::LANES;
                    // SAFETY: only the `columns` of a row of the addend are read.
                    sums[r][v] = Self::add(s, sums[r][v], unsafe { s.load_up_to(p.addend.add(at), lanes(v)) });
                }
            }
        }
        if INTEGER && let Some(epilogue) = p.epilogue {
            for v in 0..VECTORS {
                let mut column = [s.splat(0.0); ROWS];
                for r in 0..ROWS {
                    column[r] = s.float(sums[r][v]);
                }
                // SAFETY: each vector begins at one of the product's columns.
                unsafe { epilogue.apply::<S, ROWS, false>(s, &mut column, v * S::LANES) };
                for r in 0..ROWS {
                    sums[r][v] = column[r];
                }
            }
        }
        if !INTEGER {
            clamp_all(s, &mut sums, p.bounds);
        }
        for r in 0..ROWS {
            for v in 0..VECTORS {
                // SAFETY: only the `columns` of a row of the output are written.
                unsafe { s.store_up_to(out.add((first_row + r) * out_stride + v * S::LANES), sums[r][v], lanes(v)) };
            }
        }
    }
}
