//! Float activations, arithmetic between two tensors, and softmax.

use std::f32::consts::LOG2_E;

use icbench_graph::{Activation, BinaryKind};

use crate::simd::{Kernel, Simd};

/// Applies an activation to rows of floats, in place if both pointers are the same.
#[derive(Clone, Copy)]
pub struct Activate {
    pub activation: Activation,
    pub input: *const f32,
    pub out: *mut f32,
    pub rows: usize,
    pub columns: usize,
    /// Floats between rows, in both.
    pub stride: usize,
}

impl Kernel for Activate {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let p = *p;
        let (zero, one) = (s.splat(0.0), s.splat(1.0));
        macro_rules! map {
            ($x:ident => $y:expr) => {
                for row in 0..p.rows {
                    for column in (0..p.columns).step_by(S::LANES) {
                        let (at, lanes) = (row * p.stride + column, p.columns - column);
                        // SAFETY: only the `columns` of a row are touched.
                        unsafe {
                            let $x = s.load_up_to(p.input.add(at), lanes);
                            s.store_up_to(p.out.add(at), $y, lanes);
                        }
                    }
                }
            };
        }
        match p.activation {
            Activation::Identity => map!(x => x),
            Activation::Clamp { min, max } => map!(x => s.clamp(x, s.splat(min), s.splat(max))),
            Activation::LeakyRelu { alpha } => map!(x => leaky(s, x, s.splat(alpha))),
            Activation::HardSigmoid { alpha, beta } => {
                map!(x => s.clamp(s.mul_add(x, s.splat(alpha), s.splat(beta)), zero, one));
            }
            Activation::HardSwish => {
                map!(x => s.mul(x, s.clamp(s.mul_add(x, s.splat(1.0 / 6.0), s.splat(0.5)), zero, one)));
            }
            Activation::Sigmoid => map!(x => s.div(one, s.add(one, exp(s, s.sub(zero, x))))),
            Activation::Silu => map!(x => s.div(x, s.add(one, exp(s, s.sub(zero, x))))),
            rare => {
                for at in (0..p.rows).flat_map(|row| row * p.stride..row * p.stride + p.columns) {
                    // SAFETY: only the `columns` of a row are touched.
                    unsafe { *p.out.add(at) = rare.apply(*p.input.add(at)) };
                }
            }
        }
    }
}

#[inline(always)]
fn leaky<S: Simd>(s: S, x: S::V, slope: S::V) -> S::V {
    s.mul_add(s.min(s.splat(0.0), x), slope, s.max(s.splat(0.0), x))
}

/// `e^x` to about one part in ten million, held within the normal range of `f32`.
#[inline(always)]
fn exp<S: Simd>(s: S, x: S::V) -> S::V {
    // ln 2 in two parts, the first so short that its product with the exponent is exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = s.clamp(x, s.splat(-86.0), s.splat(87.0));
    let exponent = s.round(s.mul(x, s.splat(LOG2_E)));
    let mut rest = x;
    for part in LN_2 {
        rest = s.mul_add(s.float(exponent), s.splat(-part), rest);
    }
    let mut series = s.splat(1.0 / 5040.0);
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = s.mul_add(series, rest, s.splat(1.0 / factorial));
    }
    s.mul(series, s.shift_left(s.int_add(exponent, s.splat_int(127)), s.splat_int(23)))
}

/// One side of an operation between two tensors.
#[derive(Clone, Copy)]
pub struct Side {
    pub data: *const u8,
    /// Elements between rows; 0 repeats a row.
    pub row_stride: usize,
    /// Whether a row is one element, repeated.
    pub repeats: bool,
}

/// Two broadcast operands and a dense output.
#[derive(Clone, Copy)]
pub struct Pairing {
    pub sides: [Side; 2],
    pub out: *mut u8,
    pub rows: usize,
    pub columns: usize,
}

pub struct Arithmetic {
    pub kind: BinaryKind,
    pub pairing: Pairing,
    pub bounds: (f32, f32),
}

impl Kernel for Arithmetic {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let Pairing { sides: [a, b], out, rows, columns } = p.pairing;
        let (low, high) = (s.splat(p.bounds.0), s.splat(p.bounds.1));
        macro_rules! map {
            ($x:ident, $y:ident => $z:expr) => {
                for row in 0..rows {
                    for column in (0..columns).step_by(S::LANES) {
                        let lanes = columns - column;
                        // SAFETY: only the `columns` of a row are touched.
                        unsafe {
                            let ($x, $y) = (fetch(s, a, row, column, lanes), fetch(s, b, row, column, lanes));
                            s.store_up_to(out.cast::<f32>().add(row * columns + column), s.clamp($z, low, high), lanes);
                        }
                    }
                }
            };
        }
        match p.kind {
            BinaryKind::Add => map!(x, y => s.add(x, y)),
            BinaryKind::Sub => map!(x, y => s.sub(x, y)),
            BinaryKind::Mul => map!(x, y => s.mul(x, y)),
            BinaryKind::Div => map!(x, y => s.div(x, y)),
            BinaryKind::Min => map!(x, y => s.min(x, y)),
            BinaryKind::Max => map!(x, y => s.max(x, y)),
            BinaryKind::PRelu => map!(x, y => leaky(s, x, y)),
        }
    }
}

#[inline(always)]
unsafe fn fetch<S: Simd>(s: S, side: Side, row: usize, column: usize, lanes: usize) -> S::V {
    // SAFETY: the caller names a place within the side's rows.
    unsafe {
        let row = side.data.cast::<f32>().add(row * side.row_stride);
        if side.repeats { s.splat(*row) } else { s.load_up_to(row.add(column), lanes) }
    }
}

/// Softmax of one contiguous row, in place.
pub struct Softmax {
    pub row: *mut [f32],
    pub beta: f32,
}

impl Kernel for Softmax {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        // SAFETY: the kernel contract.
        let row = unsafe { &mut *p.row };
        let (sign, mut peaks) = (p.beta.signum(), s.splat(f32::NEG_INFINITY));
        let whole = row.chunks_exact(S::LANES);
        let rest = whole.remainder().iter().map(|x| x * sign).fold(f32::NEG_INFINITY, f32::max);
        for chunk in whole {
            // SAFETY: the chunk is a whole vector.
            peaks = s.max(peaks, s.mul(unsafe { s.load(chunk.as_ptr()) }, s.splat(sign)));
        }
        let peak = s.splat(s.lanes(peaks)[..S::LANES].iter().copied().fold(rest, f32::max) * sign);
        let mut total = s.splat(0.0);
        for chunk in row.chunks_mut(S::LANES) {
            let (at, lanes) = (chunk.as_mut_ptr(), chunk.len());
            // SAFETY: only the chunk's own lanes are touched. Loading them back leaves zeros in the others.
            unsafe {
                s.store_up_to(at, exp(s, s.mul(s.sub(s.load_up_to(at, lanes), peak), s.splat(p.beta))), lanes);
                total = s.add(total, s.load_up_to(at, lanes));
            }
        }
        let share = s.sum(total).recip();
        for x in row {
            *x *= share;
        }
    }
}
