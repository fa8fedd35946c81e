//! Rescaling in floats, which is short enough for a kernel to apply while its sums are still in registers.

use icbench_graph::Rounding;
use icbench_graph::quant::{Multiplier, Output};

use super::line::{BASE, FRACTION_BITS, Line};
use super::{ROUNDER, shifted_range};
use crate::simd::{MAX_LANES, Simd};

/// The terms of each channel's [`Line`], in columns that vectors can load. [`Rounding::Float`] has only slopes.
pub struct Lines {
    /// The shifts, slopes, fine slopes and offsets, each with a spare vector.
    columns: [Vec<f32>; 4],
    fitted: bool,
    output: Output,
}

impl Lines {
    /// If every channel has one. `sums` gives a channel's least and greatest, and `fused` says whether the kernels'
    /// multiply-add rounds once.
    pub fn new(multipliers: &[Multiplier], sums: &[[i32; 2]], output: Output, fused: bool) -> Option<Self> {
        let fitted = multipliers[0].rounding != Rounding::Float;
        let range = [output.min, output.max].map(|bound| bound - output.zero_point);
        let mut lines = Vec::new();
        for same in multipliers.chunk_by(|a, b| a == b) {
            let sums =
                sums[lines.len()..][..same.len()].iter().copied().reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
            let line = match fitted {
                true => Line::fit(same[0], sums.filter(|_| fused)?, range)?,
                false => Line { slope: same[0].real, ..Line::default() },
            };
            lines.resize(lines.len() + same.len(), line);
        }
        let terms: [fn(&Line) -> f32; 4] = [|it| it.shift, |it| it.slope, |it| it.fine_slope, |it| it.offset];
        Some(Self {
            columns: terms.map(|term| lines.iter().map(term).chain([0.0; MAX_LANES]).collect()),
            fitted,
            output,
        })
    }

    /// For the channels from `first` on. It points into `self`.
    pub fn epilogue(&self, first: usize) -> Epilogue {
        let Output { zero_point, min, max } = self.output;
        let columns = self.columns.each_ref().map(|column| column[first..].as_ptr());
        if self.fitted {
            let bounds = [BASE, BASE + (max - min) as f32];
            return Epilogue { columns, fitted: true, bounds, zero: BASE + (zero_point - min) as f32, byte: min };
        }
        Epilogue { columns, fitted: false, bounds: shifted_range(self.output), zero: ROUNDER, byte: zero_point }
    }
}

#[derive(Clone, Copy)]
pub struct Epilogue {
    columns: [*const f32; 4],
    fitted: bool,
    /// What the lowest and the highest output come to.
    bounds: [f32; 2],
    /// What real zero comes to.
    zero: f32,
    /// The stored value for a result whose low byte is zero.
    byte: i32,
}

impl Epilogue {
    /// Turns `f32` sums of one vector of channels into lanes whose low byte is the stored value, or without `BYTES`
    /// into `f32` steps from the zero point.
    ///
    /// # Safety
    /// `column` is one of the channels that the epilogue was made for.
    #[inline(always)]
    pub unsafe fn apply<S: Simd, const N: usize, const BYTES: bool>(self, s: S, sums: &mut [S::V; N], column: usize) {
        let mut terms = [s.splat(0.0); 4];
        for term in 0..4 {
            // SAFETY: the caller names one of its channels, and the columns have a spare vector.
            terms[term] = unsafe { s.load(self.columns[term].add(column)) };
        }
        let [shift, slope, fine_slope, offset] = terms;
        if self.fitted {
            for sum in sums {
                let shifted = s.add(*sum, shift);
                let level = self.clamp(s, s.mul_add(shifted, slope, s.mul_add(shifted, fine_slope, offset)));
                *sum = match BYTES {
                    true => s.int_add(s.shift_right(level, s.splat_int(FRACTION_BITS)), s.splat_int(self.byte)),
                    false => s.sub(s.and(level, s.splat_int(-1 << FRACTION_BITS)), s.splat(self.zero)),
                };
            }
        } else {
            for sum in sums {
                let level = self.clamp(s, s.add(s.mul(*sum, slope), s.splat(ROUNDER)));
                *sum = if BYTES { s.int_add(level, s.splat_int(self.byte)) } else { s.sub(level, s.splat(self.zero)) };
            }
        }
    }

    /// The bounds are positive, so comparing bits orders any float against them, and spares the float adders.
    #[inline(always)]
    fn clamp<S: Simd>(self, s: S, level: S::V) -> S::V {
        s.int_min(s.int_max(level, s.splat(self.bounds[0])), s.splat(self.bounds[1]))
    }
}
