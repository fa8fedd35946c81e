//! Kernels for NCHW, whose vectors run along a row of one channel.

use super::window::{combine, fold};
use crate::simd::{Kernel, Simd};

/// Copies every `step`th float of some rows of some planes to contiguous rows.
#[derive(Clone, Copy)]
pub struct Pick {
    pub from: *const f32,
    /// Floats between planes, and between rows.
    pub from_strides: [usize; 2],
    pub step: usize,
    pub to: *mut f32,
    pub to_strides: [usize; 2],
    pub planes: usize,
    pub rows: usize,
    /// Floats written to each row.
    pub columns: usize,
}

impl Kernel for Pick {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let p = *p;
        // The last vector of a row has from one to all of its lanes.
        let last = (p.columns - 1) / S::LANES * S::LANES;
        let lanes = p.columns - last;
        let halves = [(2 * lanes - 1).min(S::LANES), (2 * lanes - 1).saturating_sub(S::LANES)];
        macro_rules! rows {
            (|$from:ident, $to:ident| $copy:block) => {
                for plane in 0..p.planes {
                    for row in 0..p.rows {
                        // SAFETY: nothing is read past a row's last picked float, nor written past its `columns`.
                        unsafe {
                            let $from = p.from.add(plane * p.from_strides[0] + row * p.from_strides[1]);
                            let $to = p.to.add(plane * p.to_strides[0] + row * p.to_strides[1]);
                            $copy
                        }
                    }
                }
            };
        }
        match p.step {
            1 => rows!(|from, to| {
                for x in (0..last).step_by(S::LANES) {
                    s.store(to.add(x), s.load(from.add(x)));
                }
                s.store_first(to.add(last), s.load_first(from.add(last), lanes), lanes);
            }),
            2 => rows!(|from, to| {
                for x in (0..last).step_by(S::LANES) {
                    s.store(to.add(x), s.evens(s.load(from.add(2 * x)), s.load(from.add(2 * x + S::LANES))));
                }
                let second = s.load_first(from.add(2 * last + halves[0]), halves[1]);
                s.store_first(to.add(last), s.evens(s.load_first(from.add(2 * last), halves[0]), second), lanes);
            }),
            step => rows!(|from, to| { (0..p.columns).for_each(|x| *to.add(x) = *from.add(x * step)) }),
        }
    }
}

/// A window over padded planes whose columns are sorted by stride phase, so that every tap is a plain load.
#[derive(Clone, Copy)]
pub struct Plane {
    /// Readable for whole vectors past each row's end.
    pub input: *const f32,
    pub planes: usize,
    /// Floats between the inputs of two planes, and between their factors.
    pub plane_steps: [usize; 2],
    /// Floats between the inputs of two output rows.
    pub row_step: usize,
    /// Each tap's offset in floats.
    pub taps: *const [usize],
    /// A weighted sum has a bias and then one weight per tap. A pool has a factor for each output instead.
    pub factors: *const f32,
    pub out: *mut f32,
    pub height: usize,
    pub width: usize,
    pub bounds: (f32, f32),
}

pub struct PlaneWindow<const FOLD: u8>;

impl<const FOLD: u8> Kernel for PlaneWindow<FOLD> {
    type Args = Plane;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Plane) {
        // SAFETY: the kernel contract, with enough rows for the tile.
        unsafe {
            let mut p = *p;
            for _ in 0..p.planes {
                match p.height {
                    7.. => Self::tiles::<S, 7>(s, &p),
                    4.. => Self::tiles::<S, 4>(s, &p),
                    _ => Self::tiles::<S, 1>(s, &p),
                }
                (p.input, p.factors) = (p.input.add(p.plane_steps[0]), p.factors.add(p.plane_steps[1]));
                p.out = p.out.add(p.height * p.width);
            }
        }
    }
}

impl<const FOLD: u8> PlaneWindow<FOLD> {
    /// The last tile of rows overlaps the one before.
    #[inline(always)]
    unsafe fn tiles<S: Simd, const ROWS: usize>(s: S, p: &Plane) {
        let p = *p;
        let (low, high) = (s.splat(p.bounds.0), s.splat(p.bounds.1));
        for y in (0..p.height).step_by(ROWS) {
            let y = y.min(p.height - ROWS);
            for x in (0..p.width).step_by(S::LANES) {
                // SAFETY: rows `y..y + ROWS` exist, and only `width` floats of each are stored.
                unsafe {
                    let mut totals = [s.splat(match FOLD {
                        fold::WEIGHTED => *p.factors,
                        fold::MAX => f32::MIN,
                        _ => 0.0,
                    }); ROWS];
                    for (tap, &offset) in (&*p.taps).iter().enumerate() {
                        let weight = s.splat(if FOLD == fold::WEIGHTED { *p.factors.add(1 + tap) } else { 0.0 });
                        for r in 0..ROWS {
                            let cell = s.load(p.input.add((y + r) * p.row_step + x + offset));
                            totals[r] = combine::<S, FOLD>(s, totals[r], cell, weight);
                        }
                    }
                    for r in 0..ROWS {
                        let (at, lanes) = ((y + r) * p.width + x, p.width - x);
                        if FOLD != fold::WEIGHTED {
                            totals[r] = s.mul(totals[r], s.load_up_to(p.factors.add(at), lanes));
                        }
                        s.store_up_to(p.out.add(at), s.clamp(totals[r], low, high), lanes);
                    }
                }
            }
        }
    }
}

/// The mean of each contiguous row: global average pooling in NCHW.
pub struct RowMeans {
    pub input: *const f32,
    pub rows: usize,
    pub columns: usize,
    pub out: *mut f32,
    pub bounds: (f32, f32),
}

impl Kernel for RowMeans {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        for row in 0..p.rows {
            let mut total = s.splat(0.0);
            for column in (0..p.columns).step_by(S::LANES) {
                // SAFETY: the load stays within the row.
                total =
                    s.add(total, unsafe { s.load_up_to(p.input.add(row * p.columns + column), p.columns - column) });
            }
            // SAFETY: the output has a float for each row.
            unsafe { *p.out.add(row) = (s.sum(total) / p.columns as f32).max(p.bounds.0).min(p.bounds.1) };
        }
    }
}
