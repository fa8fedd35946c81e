//! Loops that do nothing but multiply-add, or read memory: the limits that a profile is compared with.

use std::hint::black_box;

use crate::simd::{Kernel, Simd};

/// Independent sums: enough to hide the latency on two to four pipes, and few enough for sixteen registers.
pub const CHAINS: usize = 12;

/// Does `rounds` multiply-adds on each of [`CHAINS`] vectors.
pub struct MultiplyAdds {
    pub rounds: usize,
}

impl Kernel for MultiplyAdds {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let [factor, term] = black_box([s.splat(0.5), s.splat(0.25)]);
        let mut sums = black_box([term; CHAINS]);
        for _ in 0..p.rounds {
            for sum in &mut sums {
                *sum = s.mul_add(*sum, factor, term);
            }
        }
        black_box(sums);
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
