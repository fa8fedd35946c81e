//! Windows of any shape over NHWC rows, one pixel at a time: pooling, and unusual depthwise convolutions.

use std::ops::Range;

use icbench_graph::Window;

use super::requantize::Epilogue;
use crate::simd::{Kernel, Simd};

/// An input row under one row of a window.
pub struct Source {
    /// Floats from [`Sweep::input`].
    pub offset: usize,
    /// The window's row.
    pub tap: usize,
}

/// The input rows of one output row. Rows of padding are left out.
pub struct Line {
    pub sources: Box<[Source]>,
}

/// A window over some rows and channels of an NHWC image. Strides are the floats between pixels.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub input: *const f32,
    pub in_stride: usize,
    pub in_width: usize,
    pub lines: *const [Line],
    pub window: Window,
    pub channels: usize,
    /// For each vector of channels, its bias and then its taps. Pooling has none.
    pub weights: *const f32,
    pub out: *mut f32,
    pub out_stride: usize,
    pub out_width: usize,
    pub bounds: (f32, f32),
    /// Makes `out` bytes. Only for the sliding kernels, and for whole vectors of channels.
    pub epilogue: Option<Epilogue>,
    /// Makes `out` bf16, under the same conditions.
    pub narrow: bool,
}

/// How a window's cells are combined. A const generic parameter cannot be an enum.
pub mod fold {
    pub const WEIGHTED: u8 = 0;
    pub const MAX: u8 = 1;
    pub const MEAN: u8 = 2;
    pub const MEAN_SQUARE: u8 = 3;
}

/// Adds `cell` to `total`. `weight` matters only to a weighted sum.
#[inline(always)]
pub fn combine<S: Simd, const FOLD: u8>(s: S, total: S::V, cell: S::V, weight: S::V) -> S::V {
    match FOLD {
        fold::WEIGHTED => s.mul_add(cell, weight, total),
        fold::MAX => s.max(cell, total),
        fold::MEAN => s.add(total, cell),
        _ => s.mul_add(cell, cell, total),
    }
}

pub struct AnyWindow<const FOLD: u8>;

/// Vectors of channels that are combined side by side, so that none waits for its last result.
const CHAINS: usize = 4;

/// One output pixel.
struct Pixel<'a> {
    sources: &'a [Source],
    /// The columns of the window that are inside the input.
    taps: Range<usize>,
    /// The window's first column, in the padded input.
    start: usize,
    out: *mut f32,
}

impl<const FOLD: u8> Kernel for AnyWindow<FOLD> {
    type Args = Sweep;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Sweep) {
        let p = *p;
        let pad = p.window.pad_before[1];
        let dilation = p.window.dilation[1];
        let taps_in = |cells: usize| if dilation == 1 { cells } else { cells.div_ceil(dilation) };
        let blocked = p.channels - p.channels % (CHAINS * S::LANES);
        // SAFETY: the kernel contract covers the lines, and each pixel's taps are inside the input.
        unsafe {
            for (y, line) in (*p.lines).iter().enumerate() {
                for x in 0..p.out_width {
                    let start = x * p.window.stride[1];
                    let end = taps_in((p.in_width + pad).saturating_sub(start)).min(p.window.size[1]);
                    let out = p.out.add((y * p.out_width + x) * p.out_stride);
                    let pixel =
                        Pixel { sources: &line.sources, taps: taps_in(pad.saturating_sub(start))..end, start, out };
                    for channel in (0..blocked).step_by(CHAINS * S::LANES) {
                        Self::vectors::<S, CHAINS>(s, &p, &pixel, channel, S::LANES);
                    }
                    for channel in (blocked..p.channels).step_by(S::LANES) {
                        Self::vectors::<S, 1>(s, &p, &pixel, channel, p.channels - channel);
                    }
                }
            }
        }
    }
}

impl<const FOLD: u8> AnyWindow<FOLD> {
    /// Computes `COUNT` vectors of `lanes` channels, from `channel` on.
    #[inline(always)]
    unsafe fn vectors<S: Simd, const COUNT: usize>(s: S, p: &Sweep, pixel: &Pixel, channel: usize, lanes: usize) {
        let window = &p.window;
        let cells = pixel.sources.len() * pixel.taps.len();
        let empty = s.splat(if FOLD == fold::MAX && cells > 0 { f32::NEG_INFINITY } else { 0.0 });
        let share = s.splat(if FOLD >= fold::MEAN { (cells.max(1) as f32).recip() } else { 1.0 });
        let weights = |vector: usize| p.weights.wrapping_add((channel + vector * S::LANES) * (1 + window.taps()));
        // SAFETY: the pixel's taps are inside the input, and only a weighted sum reads weights.
        unsafe {
            let mut totals = [empty; COUNT];
            if FOLD == fold::WEIGHTED {
                for v in 0..COUNT {
                    totals[v] = s.load(weights(v));
                }
            }
            for source in pixel.sources {
                for tap in pixel.taps.clone() {
                    let column = pixel.start + tap * window.dilation[1] - window.pad_before[1];
                    let cell = p.input.add(source.offset + column * p.in_stride + channel);
                    for v in 0..COUNT {
                        let weight = weights(v).wrapping_add((1 + source.tap * window.size[1] + tap) * S::LANES);
                        let weight = if FOLD == fold::WEIGHTED { s.load(weight) } else { empty };
                        totals[v] =
                            combine::<S, FOLD>(s, totals[v], s.load_up_to(cell.add(v * S::LANES), lanes), weight);
                    }
                }
            }
            for v in 0..COUNT {
                let result = s.clamp(s.mul(totals[v], share), s.splat(p.bounds.0), s.splat(p.bounds.1));
                s.store_up_to(pixel.out.add(channel + v * S::LANES), result, lanes);
            }
        }
    }
}
