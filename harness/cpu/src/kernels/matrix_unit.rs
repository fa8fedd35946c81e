//! A [`Product`] on tile registers, from the same operands as [`super::gemm`] takes.
//!
//! A block is two tiles of rows by two vectors of columns. Its sums go to a buffer, from which the vector units finish
//! them a few rows at a time between the steps of the next block, so that both kinds of unit work at once.

mod finish;
mod rows;

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use self::finish::{Pending, Sums};
use self::rows::RowTiles;
use super::gemm::Product;
use crate::memory::ALIGNMENT;
use crate::simd::matrix_unit::{MatrixUnit, SIDE, Shape};
use crate::simd::{Kernel, Simd};

/// The fewest rows that are finished between two steps: enough to pay for setting up their loop.
const FEWEST_ROWS: usize = 8;

/// The words of the equal steps in which a segment is summed.
#[inline(always)]
pub fn step_depth(words: usize) -> usize {
    (2..SIDE + 1).rfind(|&step| words.is_multiple_of(step)).unwrap_or(1)
}

/// Computes any number of columns, for as many rows as the product has `tiles`. Rows of several lines fill them.
pub struct Blocks<U, const OPERAND: u8>(PhantomData<U>);

impl<U: MatrixUnit, const OPERAND: u8> Kernel for Blocks<U, OPERAND> {
    type Args = Product;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Product) {
        let p = *p;
        let mut tiles = RowTiles::of(&p);
        let depth = step_depth(p.depth);
        let steps = p.segments.len() * (p.depth / depth);
        let blocks = tiles.remaining().div_ceil(2) * p.columns.div_ceil(2 * S::LANES);
        let rows_per_step = (2 * tiles.height).div_ceil(steps).max(FEWEST_ROWS);
        let lines_per_step = (p.tiles * depth * p.ahead_step).div_ceil(blocks * ALIGNMENT).min(2 * SIDE);
        let mut ahead = p.ahead;
        let mut buffer = MaybeUninit::<Sums>::uninit();
        let mut pending = Pending::new(buffer.as_mut_ptr());
        // SAFETY: a set holds this kernel only for a unit and operands that it has. Each tile of `a` lies between the
        // product's first and last row, and `b` has a vector for every word and vector column.
        unsafe {
            let mut unit = U::configure(Shape { rows: tiles.height, depth, columns: S::LANES });
            while let Some(upper) = tiles.next() {
                let lower = tiles.next();
                for column in (0..p.columns).step_by(2 * S::LANES) {
                    let wide = column + S::LANES < p.columns;
                    unit.zero::<0>();
                    unit.zero::<1>();
                    unit.zero::<2>();
                    unit.zero::<3>();
                    let mut b = p.b.add(column / S::LANES * p.b_stride);
                    for &segment in &*p.segments {
                        let mut offset = segment;
                        while offset < segment + p.depth * 4 {
                            unit.load::<4>(upper.a.add(offset), p.walk.row_stride);
                            unit.stream::<6>(b.cast(), S::LANES * 4);
                            unit.multiply::<S, OPERAND, 0, 4, 6>(s);
                            if wide {
                                unit.stream::<7>(b.add(p.b_stride).cast(), S::LANES * 4);
                                unit.multiply::<S, OPERAND, 1, 4, 7>(s);
                            }
                            if let Some(lower) = lower {
                                unit.load::<5>(lower.a.add(offset), p.walk.row_stride);
                                unit.multiply::<S, OPERAND, 2, 5, 6>(s);
                                if wide {
                                    unit.multiply::<S, OPERAND, 3, 5, 7>(s);
                                }
                            }
                            offset += depth * 4;
                            b = b.add(depth * S::LANES);
                            for _ in 0..lines_per_step {
                                s.prefetch(ahead.cast());
                                ahead = ahead.wrapping_add(ALIGNMENT);
                            }
                            pending.finish::<S, OPERAND>(s, &p, rows_per_step);
                        }
                    }
                    pending.begin(column);
                    unit.store::<0>(pending.place(0, 0), Sums::STRIDE);
                    if wide {
                        unit.store::<1>(pending.place(0, S::LANES), Sums::STRIDE);
                    }
                    tiles.runs(upper, 0, &mut pending);
                    if let Some(lower) = lower {
                        unit.store::<2>(pending.place(SIDE, 0), Sums::STRIDE);
                        if wide {
                            unit.store::<3>(pending.place(SIDE, S::LANES), Sums::STRIDE);
                        }
                        tiles.runs(lower, SIDE, &mut pending);
                    }
                }
            }
            pending.finish::<S, OPERAND>(s, &p, 2 * SIDE);
        }
    }
}
