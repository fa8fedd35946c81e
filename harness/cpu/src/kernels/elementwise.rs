//! Float activations, scaling by channel, and arithmetic between two tensors.

use icbench_graph::{Activation, BinaryKind};

use super::math;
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
        by_activation!(s, p.activation, map)
    }
}

/// `out = clamp((input - centre) * scale + shift)` for dense rows, with terms for each column or for each row.
#[derive(Clone, Copy)]
pub struct Affine {
    pub input: *const f32,
    pub out: *mut f32,
    pub rows: usize,
    pub columns: usize,
    /// Null for zeros.
    pub centre: *const f32,
    pub scale: *const f32,
    pub shift: *const f32,
    pub by_row: bool,
    pub bounds: (f32, f32),
}

impl Kernel for Affine {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let p = *p;
        let low = s.splat(p.bounds.0);
        let high = s.splat(p.bounds.1);
        for row in 0..p.rows {
            // SAFETY: only the `columns` of a row are touched, and the terms of those or of the row.
            each_vector!(p.columns, |column, lanes| unsafe {
                macro_rules! term {
                    ($terms:expr) => {
                        if p.by_row { s.splat(*$terms.add(row)) } else { s.load_up_to($terms.add(column), lanes) }
                    };
                }
                let at = row * p.columns + column;
                let x = s.load_up_to(p.input.add(at), lanes);
                let x = if p.centre.is_null() { x } else { s.sub(x, term!(p.centre)) };
                s.store_up_to(p.out.add(at), s.clamp(s.mul_add(x, term!(p.scale), term!(p.shift)), low, high), lanes);
            });
        }
    }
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
                    // SAFETY: only the `columns` of a row are touched.
                    each_vector!(columns, |column, lanes| unsafe {
                        let ($x, $y) = (fetch(s, a, row, column, lanes), fetch(s, b, row, column, lanes));
                        s.store_up_to(out.cast::<f32>().add(row * columns + column), s.clamp($z, low, high), lanes);
                    });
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
            BinaryKind::PRelu => map!(x, y => math::leaky(s, x, y)),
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
