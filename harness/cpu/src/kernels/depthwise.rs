//! Depthwise convolution in NHWC that slides along a row, so that each input is loaded once per row of taps.

use super::clamp::clamp_all;
use super::window::{Line, Sweep};
use crate::simd::{Kernel, Simd};

/// `PIXELS` outputs at a time, for an undilated window `SIZE` wide with at most `SIZE / 2` cells of padding a side.
/// The output must be at least `PIXELS` wide: the last tile overlaps the one before.
pub struct Slide<const SIZE: usize, const STRIDE: usize, const PIXELS: usize>;

impl<const SIZE: usize, const STRIDE: usize, const PIXELS: usize> Kernel for Slide<SIZE, STRIDE, PIXELS> {
    type Args = Sweep;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Sweep) {
        let p = *p;
        let whole = p.channels / S::LANES;
        // SAFETY: every tile lies within the lines, width and channels of `p`, under the kernel contract.
        unsafe {
            let mut first = 0;
            while first < p.channels.div_ceil(S::LANES) {
                let end = whole.min(first + Self::BLOCK);
                let mut x = 0;
                while x < p.out_width {
                    x = x.min(p.out_width - PIXELS);
                    for (y, line) in (&*p.lines).iter().enumerate() {
                        for vector in first..end {
                            Self::tile(s, &p, line, [y, x], vector, S::LANES);
                        }
                        if end < first + Self::BLOCK && whole * S::LANES < p.channels {
                            Self::tile(s, &p, line, [y, x], whole, p.channels % S::LANES);
                        }
                    }
                    x += PIXELS;
                }
                first += Self::BLOCK;
            }
        }
    }
}

impl<const SIZE: usize, const STRIDE: usize, const PIXELS: usize> Slide<SIZE, STRIDE, PIXELS> {
    /// Channel vectors that are finished together. Their weights and a window's rows stay in the first-level cache.
    const BLOCK: usize = match SIZE {
        ..=3 => 8,
        4..=5 => 4,
        6.. => 2,
    };

    #[inline(always)]
    unsafe fn tile<S: Simd>(s: S, p: &Sweep, line: &Line, [y, x]: [usize; 2], vector: usize, lanes: usize) {
        // Wraps below zero in the left padding, which the test against the width then also catches.
        let left = (x * STRIDE).wrapping_sub(p.window.pad_before[1]);
        let input = p.input.wrapping_add(left.wrapping_mul(p.in_stride).wrapping_add(vector * S::LANES));
        // SAFETY: the weights hold a bias and every tap of this vector; columns that may be padding are tested.
        unsafe {
            let weights = p.weights.add(vector * (1 + p.window.size[0] * SIZE) * S::LANES);
            let mut sums = [s.load(weights); PIXELS];
            for source in &*line.sources {
                let mut taps = [s.splat(0.0); SIZE];
                for tap in 0..SIZE {
                    taps[tap] = s.load(weights.add((1 + source.tap * SIZE + tap) * S::LANES));
                }
                let mut at = input.wrapping_add(source.offset);
                // A macro, because the compiler will not unroll this loop whole, and the sums would leave registers.
                macro_rules! columns {
                    ($($column:literal)*) => {$(
                        Self::column::<S, $column>(s, &mut sums, &taps, at, left, p.in_width, lanes);
                        at = at.wrapping_add(p.in_stride);
                    )*};
                }
                columns!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18);
                let _ = at;
            }
            let first = (y * p.out_width + x) * p.out_stride + vector * S::LANES;
            if let Some(epilogue) = p.epilogue.filter(|_| lanes == S::LANES) {
                epilogue.apply::<S, PIXELS, true>(s, &mut sums, vector * S::LANES);
                for pixel in 0..PIXELS {
                    s.store_bytes(p.out.cast::<u8>().add(first + pixel * p.out_stride), sums[pixel]);
                }
                return;
            }
            let mut sums = [sums];
            clamp_all(s, &mut sums, p.bounds);
            if S::BF16 && p.narrow && lanes == S::LANES {
                let mut out = p.out.cast::<u16>().add(first);
                for pair in 0..PIXELS / 2 {
                    s.store_bf16_apart([out, out.add(p.out_stride)], sums[0][2 * pair], sums[0][2 * pair + 1]);
                    out = out.wrapping_add(2 * p.out_stride);
                }
                if PIXELS % 2 == 1 {
                    s.store_bf16_up_to(out, sums[0][PIXELS - 1], S::LANES);
                }
                return;
            }
            let mut out = p.out.add(first);
            for pixel in 0..PIXELS {
                s.store_up_to(out, sums[0][pixel], lanes);
                out = out.wrapping_add(p.out_stride);
            }
        }
    }

    /// Adds one input column of the tile to each output that it reaches.
    #[inline(always)]
    unsafe fn column<S: Simd, const COLUMN: usize>(
        s: S,
        sums: &mut [S::V; PIXELS],
        taps: &[S::V; SIZE],
        at: *const f32,
        left: usize,
        width: usize,
        lanes: usize,
    ) {
        let span = const { (PIXELS - 1) * STRIDE + SIZE };
        const { assert!((PIXELS - 1) * STRIDE + SIZE <= 19, "the tile is wider than its unrolled columns") };
        if COLUMN >= span {
            return;
        }
        let at_edge = COLUMN < SIZE / 2 || COLUMN >= span - SIZE / 2;
        if at_edge && left.wrapping_add(COLUMN) >= width {
            return;
        }
        // SAFETY: the column is inside the input, by the test above or by the bound on padding.
        let value = unsafe { s.load_up_to(at, lanes) };
        for tap in 0..SIZE {
            let start = COLUMN.wrapping_sub(tap);
            if start.is_multiple_of(STRIDE) && start / STRIDE < PIXELS {
                sums[start / STRIDE] = s.mul_add(value, taps[tap], sums[start / STRIDE]);
            }
        }
    }
}
