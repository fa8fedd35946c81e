//! Windows of any shape over NHWC rows, one pixel at a time: pooling, and unusual depthwise convolutions.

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

impl<const FOLD: u8> Kernel for AnyWindow<FOLD> {
    type Args = Sweep;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Sweep) {
        let (window, low, high) = (p.window, s.splat(p.bounds.0), s.splat(p.bounds.1));
        // SAFETY: the kernel contract covers the lines.
        for (y, line) in unsafe { &*p.lines }.iter().enumerate() {
            for x in 0..p.out_width {
                let (start, pad, dilation) = (x * window.stride[1], window.pad_before[1], window.dilation[1]);
                let first = pad.saturating_sub(start).div_ceil(dilation);
                let end = (p.in_width + pad).saturating_sub(start).div_ceil(dilation).min(window.size[1]);
                let cells = line.sources.len() * end.saturating_sub(first);
                let empty = s.splat(if FOLD == fold::MAX && cells > 0 { f32::NEG_INFINITY } else { 0.0 });
                let share = s.splat(if FOLD >= fold::MEAN { (cells.max(1) as f32).recip() } else { 1.0 });
                for channel in (0..p.channels).step_by(S::LANES) {
                    let (lanes, weights) =
                        (p.channels - channel, p.weights.wrapping_add(channel * (1 + window.taps())));
                    // SAFETY: taps `first..end` are inside the input, and only a weighted sum reads weights.
                    unsafe {
                        let mut total = if FOLD == fold::WEIGHTED { s.load(weights) } else { empty };
                        for source in &line.sources {
                            for tap in first..end {
                                let at = source.offset + (start + tap * dilation - pad) * p.in_stride + channel;
                                let weight = weights.wrapping_add((1 + source.tap * window.size[1] + tap) * S::LANES);
                                let weight = if FOLD == fold::WEIGHTED { s.load(weight) } else { empty };
                                total = combine::<S, FOLD>(s, total, s.load_up_to(p.input.add(at), lanes), weight);
                            }
                        }
                        let out = p.out.add((y * p.out_width + x) * p.out_stride + channel);
                        s.store_up_to(out, s.clamp(s.mul(total, share), low, high), lanes);
                    }
                }
            }
        }
    }
}
