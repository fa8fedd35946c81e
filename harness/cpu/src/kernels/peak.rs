//! Loops that do nothing but multiply-add, or read memory: the limits that a profile is compared with.

use std::hint::black_box;
use std::marker::PhantomData;

use super::gemm::{multiply_add, operand};
use crate::simd::matrix_unit::{MatrixUnit, SIDE, Shape};
use crate::simd::{Kernel, MAX_LANES, Simd};

/// Independent sums: enough to hide the latency on two to four pipes, and few enough for sixteen registers.
pub const CHAINS: usize = 12;

/// Does as many multiply-adds as its argument says on each of [`CHAINS`] vectors.
pub struct MultiplyAdds<const OPERAND: u8>;

impl<const OPERAND: u8> Kernel for MultiplyAdds<OPERAND> {
    type Args = usize;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, &rounds: &usize) {
        let [factor, term] = black_box([s.splat(0.5), s.splat(0.25)]);
        let mut sums = black_box([term; CHAINS]);
        for _ in 0..rounds {
            for sum in &mut sums {
                // A dot product adds to its destination.
                let term = if matches!(OPERAND, operand::INTEGER | operand::BF16) { *sum } else { term };
                // SAFETY: a set holds this kernel only for operands that it has.
                *sum = unsafe { multiply_add::<S, OPERAND>(s, *sum, factor, term) };
            }
        }
        black_box(sums);
    }
}

/// The vector multiply-adds that one round of [`TileProducts`] stands for.
pub const TILE_ROUND: usize = 4 * SIDE * SIDE;

/// Does as many products as its argument says into each of four whole tile registers.
pub struct TileProducts<U, const OPERAND: u8>(PhantomData<U>);

impl<U: MatrixUnit, const OPERAND: u8> Kernel for TileProducts<U, OPERAND> {
    type Args = usize;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, &rounds: &usize) {
        let row = [0.3f32; MAX_LANES];
        // SAFETY: a set holds this kernel only for a unit and operands that it has. Every row is loaded from `row`.
        unsafe {
            let mut unit = U::configure(Shape { rows: SIDE, depth: SIDE, columns: S::LANES });
            unit.load::<4>(row.as_ptr().cast(), 0);
            unit.load::<6>(row.as_ptr().cast(), 0);
            unit.zero::<0>();
            unit.zero::<1>();
            unit.zero::<2>();
            unit.zero::<3>();
            for _ in 0..rounds {
                unit.multiply::<S, OPERAND, 0, 4, 6>(s);
                unit.multiply::<S, OPERAND, 1, 4, 6>(s);
                unit.multiply::<S, OPERAND, 2, 4, 6>(s);
                unit.multiply::<S, OPERAND, 3, 4, 6>(s);
            }
            black_box(unit);
        }
    }
}

/// Reads a buffer once.
pub struct Read {
    pub data: *const [f32],
}

impl Kernel for Read {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let mut seen = s.splat(0.0);
        // SAFETY: the kernel contract; each chunk is a whole vector.
        unsafe {
            for chunk in (&*p.data).chunks_exact(S::LANES) {
                seen = s.xor(seen, s.load(chunk.as_ptr()));
            }
        }
        black_box(seen);
    }
}
