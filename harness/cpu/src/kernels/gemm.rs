//! The matrix product behind every dense convolution, whatever its [`operand`] type.
//!
//! A tile of `ROWS` by `VECTORS` sums lives in registers. Each step loads one row of `b` and broadcasts one 32-bit
//! word of each row of `a`: a float, two bf16, or the two or four integers of [`Simd::dot`]. `a` is read where it
//! lies. `b` is packed by vector column, so one packing serves every tile shape, every split between threads, and
//! the [`super::matrix_unit`].

use std::sync::atomic::{Ordering, compiler_fence};

use icbench_graph::Activation;

use super::clamp::clamp_all;
use super::requantize::Epilogue;
use crate::memory::Matrix;
use crate::simd::{Kernel, Simd};

/// What the words of `a` and `b` hold. A const generic parameter cannot be an enum.
pub mod operand {
    pub const F32: u8 = 0;
    pub const INTEGER: u8 = 1;
    pub const BF16: u8 = 2;
    /// The same words, each widened to two `f32` in registers. On Intel's cores that beats the dot product.
    pub const WIDENED_BF16: u8 = 3;

    pub const fn is_bf16(operand: u8) -> bool {
        operand >= BF16
    }
}

/// Adds the products of the words in each lane of `a` and `b` to `sum`. Widened operands are `f32` by now.
///
/// # Safety
/// The caller's [`crate::isa::Isa`] has that operand.
#[inline(always)]
pub unsafe fn multiply_add<S: Simd, const OPERAND: u8>(s: S, a: S::V, b: S::V, sum: S::V) -> S::V {
    match OPERAND {
        operand::INTEGER => s.dot(a, b, sum),
        // SAFETY: passed on from the caller.
        operand::BF16 => unsafe { s.dot_bf16(a, b, sum) },
        _ => s.mul_add(a, b, sum),
    }
}

/// Adds two sums of that operand type.
#[inline(always)]
pub fn add<S: Simd, const OPERAND: u8>(s: S, a: S::V, b: S::V) -> S::V {
    if OPERAND == operand::INTEGER { s.int_add(a, b) } else { s.add(a, b) }
}

/// `out = activation(a * b + biases + addend)` for a run of tiles.
#[derive(Clone, Copy)]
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
    /// Whether the addend of a bf16 product is bf16 too. Strides are in elements.
    pub narrow_addend: bool,
    pub out: *mut f32,
    pub out_stride: usize,
    /// Whether to store bf16 from a bf16 product, or bytes from the matrix unit's `epilogue`.
    pub narrow_out: bool,
    pub tiles: usize,
    /// The columns to store. They reach into the last vector.
    pub columns: usize,
    /// Integer sums have none. Only the matrix unit applies one that is more than a clamp.
    pub activation: Activation,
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

impl Walk {
    pub fn rows_of(matrix: Matrix) -> Self {
        Self { row_stride: matrix.stride() * matrix.size(), line: usize::MAX, line_stride: 0 }
    }
}

pub struct Tile<const ROWS: usize, const VECTORS: usize, const OPERAND: u8>;

impl<const ROWS: usize, const VECTORS: usize, const OPERAND: u8> Kernel for Tile<ROWS, VECTORS, OPERAND> {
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

impl<const ROWS: usize, const VECTORS: usize, const OPERAND: u8> Tile<ROWS, VECTORS, OPERAND> {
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
                    sums[r][v] = add::<S, OPERAND>(s, bias[v], term);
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
        // Widened words go a half at a time, since the registers hold no more.
        let widens = OPERAND == operand::WIDENED_BF16;
        for half in 0..1 + usize::from(widens) {
            let mut weights = [s.splat(0.0); VECTORS];
            // SAFETY: each vector column of `b` has a vector for every step, `offset` lies in a segment of each row,
            // and a set holds only tiles of operands that it has.
            unsafe {
                for v in 0..VECTORS {
                    let words = s.load(b.add(v * b_stride));
                    weights[v] = if widens { s.widen_half(words, half) } else { words };
                }
                for r in 0..ROWS {
                    let word = s.splat(rows[r].add(offset).cast::<f32>().read_unaligned());
                    let a = if widens { s.widen_half(word, half) } else { word };
                    for v in 0..VECTORS {
                        sums[r][v] = multiply_add::<S, OPERAND>(s, a, weights[v], sums[r][v]);
                    }
                }
            }
            if widens {
                // Else the compiler keeps the words of one half for the other, and spills sums.
                compiler_fence(Ordering::SeqCst);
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
        if operand::is_bf16(OPERAND) && p.narrow_addend {
            for r in 0..ROWS {
                for v in 0..VECTORS {
                    let at = (first_row + r) * p.addend_stride + v * S::LANES;
                    // SAFETY: only the `columns` of a row of the addend are read.
                    let term = unsafe { s.load_bf16_up_to(p.addend.cast::<u16>().add(at), lanes(v)) };
                    sums[r][v] = s.add(sums[r][v], term);
                }
            }
        } else if !p.addend.is_null() {
            for r in 0..ROWS {
                for v in 0..VECTORS {
                    let at = (first_row + r) * p.addend_stride + v * S::LANES;
                    // SAFETY: only the `columns` of a row of the addend are read.
                    sums[r][v] = add::<S, OPERAND>(s, sums[r][v], unsafe { s.load_up_to(p.addend.add(at), lanes(v)) });
                }
            }
        }
        if OPERAND == operand::INTEGER
            && let Some(epilogue) = p.epilogue
        {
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
        if OPERAND != operand::INTEGER
            && let Activation::Clamp { min, max } = p.activation
        {
            clamp_all(s, &mut sums, (min, max));
        }
        if operand::is_bf16(OPERAND) && p.narrow_out {
            for r in 0..ROWS {
                // SAFETY: only the `columns` of a row of the output are written.
                unsafe { store_bf16(s, out.cast::<u16>().add((first_row + r) * out_stride), sums[r], last) };
            }
            return;
        }
        for r in 0..ROWS {
            for v in 0..VECTORS {
                // SAFETY: only the `columns` of a row of the output are written.
                unsafe { s.store_up_to(out.add((first_row + r) * out_stride + v * S::LANES), sums[r][v], lanes(v)) };
            }
        }
    }
}

/// Stores a row of vectors, of which the last has `last` lanes.
///
/// # Safety
/// As for [`Simd::store_bf16_up_to`].
#[inline(always)]
pub unsafe fn store_bf16<S: Simd, const VECTORS: usize>(s: S, out: *mut u16, row: [S::V; VECTORS], last: usize) {
    let paired = if last == S::LANES { VECTORS / 2 } else { (VECTORS - 1) / 2 };
    // SAFETY: passed on from the caller.
    unsafe {
        for v in 0..VECTORS {
            if v / 2 >= paired {
                s.store_bf16_up_to(out.add(v * S::LANES), row[v], if v + 1 == VECTORS { last } else { S::LANES });
            } else if v % 2 == 1 {
                s.store_two_bf16(out.add((v - 1) * S::LANES), row[v - 1], row[v]);
            }
        }
    }
}
