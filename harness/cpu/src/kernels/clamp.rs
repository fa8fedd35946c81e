//! The clamp at the end of a kernel.

use crate::simd::Simd;

/// An infinite bound is skipped, since on many cores a comparison takes the place of a multiply-add.
#[inline(always)]
pub fn clamp_all<S: Simd, const ROWS: usize, const VECTORS: usize>(
    s: S,
    sums: &mut [[S::V; VECTORS]; ROWS],
    (low, high): (f32, f32),
) {
    if low.to_bits() != f32::NEG_INFINITY.to_bits() {
        for r in 0..ROWS {
            for v in 0..VECTORS {
                sums[r][v] = s.max(s.splat(low), sums[r][v]);
            }
        }
    }
    if high.to_bits() != f32::INFINITY.to_bits() {
        for r in 0..ROWS {
            for v in 0..VECTORS {
                sums[r][v] = s.min(s.splat(high), sums[r][v]);
            }
        }
    }
}
