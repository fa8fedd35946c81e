//! Arithmetic between two quantized tensors.

use icbench_graph::quant::{BinaryParams, Operand};
use icbench_graph::{BinaryKind, Rounding};

use super::{Factors, Limits, round_twice};
use crate::kernels::elementwise::{Pairing, Side};
use crate::simd::{Kernel, Simd};

/// A quantized sum, difference or product, under any rounding but [`Rounding::Single`].
#[derive(Clone, Copy)]
pub struct QuantizedArithmetic {
    pub params: BinaryParams,
    pub pairing: Pairing,
    /// Whether each side is `i8`.
    pub signed: [bool; 2],
}

impl Kernel for QuantizedArithmetic {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let (Pairing { sides, out, rows, columns }, params) = (p.pairing, p.params);
        let repeats = sides[0].repeats || sides[1].repeats;
        if S::FUSED && params.multiplier.rounding == Rounding::Float && params.kind == BinaryKind::Add && !repeats {
            // SAFETY: the kernel contract, passed on.
            return unsafe { p.add_in_floats(s) };
        }
        let a = Widening::new(s, sides[0], params.a, p.signed[0]);
        let b = Widening::new(s, sides[1], params.b, p.signed[1]);
        let (factors, limits) = (Factors::of(params.multiplier).splat(s), Limits::of(s, params.output));
        for row in 0..rows {
            for column in (0..columns).step_by(S::LANES) {
                let lanes = columns - column;
                // SAFETY: only the `columns` of a row are read.
                let (x, y) = unsafe { (a.fetch(s, row, column, lanes), b.fetch(s, row, column, lanes)) };
                let combined = match params.kind {
                    BinaryKind::Mul => s.int_mul(x, y),
                    BinaryKind::Sub => s.int_sub(x, y),
                    _ => s.int_add(x, y),
                };
                let steps = match params.multiplier.rounding {
                    Rounding::Float => limits.round_float(s, s.mul(s.float(combined), factors.real)),
                    _ => limits.clamp_int(s, round_twice(s, combined, factors)),
                };
                let stored = s.int_add(steps, limits.zero_point);
                // SAFETY: only the `columns` of a row are written.
                unsafe { s.store_bytes_up_to(out.add(row * columns + column), stored, lanes) };
            }
        }
    }
}

impl QuantizedArithmetic {
    /// The larger factor is a power of two, so its product is exact, and a fused multiply-add rounds the sum just as
    /// converting it from an integer would.
    #[inline(always)]
    unsafe fn add_in_floats<S: Simd>(self, s: S) {
        let Self { params, pairing: Pairing { sides, out, rows, columns }, signed } = self;
        let a = Term::new(sides[0], params.a, signed[0]);
        let b = Term::new(sides[1], params.b, signed[1]);
        let [larger, other] = if a.factor >= b.factor { [a, b] } else { [b, a] };
        let limits = Limits::of(s, params.output);
        for row in 0..rows {
            // SAFETY: only the `columns` of a row are touched.
            each_vector!(columns, |column, lanes| unsafe {
                let x = larger.fetch(s, row, column, lanes);
                let x = s.mul_add(x, s.splat(larger.factor), s.splat(-larger.zero * larger.factor));
                let y = s.sub(other.fetch(s, row, column, lanes), s.splat(other.zero));
                let sum = s.mul_add(y, s.splat(other.factor), x);
                let steps = limits.round_float(s, s.mul(sum, s.splat(params.multiplier.real)));
                s.store_bytes_up_to(out.add(row * columns + column), s.int_add(steps, limits.zero_point), lanes);
            });
        }
    }
}

/// One side of a sum, as floats that are its bytes, made unsigned, plus [`Term::BASE`].
struct Term {
    side: Side,
    flip: i32,
    /// What the zero point comes to.
    zero: f32,
    factor: f32,
}

impl Term {
    /// A byte that is put into the low bits of this float is added to it.
    const BASE: f32 = 8_388_608.0;

    #[inline(always)]
    fn new(side: Side, operand: Operand, signed: bool) -> Self {
        let flip = if signed { 128 } else { 0 };
        Self { side, flip, zero: Self::BASE + (operand.zero_point + flip) as f32, factor: operand.factor as f32 }
    }

    #[inline(always)]
    unsafe fn fetch<S: Simd>(&self, s: S, row: usize, column: usize, lanes: usize) -> S::V {
        // SAFETY: the caller names a place within the side's rows.
        let bytes = unsafe { s.load_bytes_up_to(self.side.data.add(row * self.side.row_stride + column), lanes) };
        s.xor(bytes, s.splat_int(Self::BASE.to_bits() as i32 | self.flip))
    }
}

/// [`Operand::apply`] on the bytes of one side.
struct Widening<V> {
    side: Side,
    flip: V,
    offset: V,
    factor: V,
    rescale: Option<Factors<V>>,
}

impl<V: Copy> Widening<V> {
    #[inline(always)]
    #[allow(clippy::manual_map, reason = "a closure would lose the instruction set")]
    fn new<S: Simd<V = V>>(s: S, side: Side, operand: Operand, signed: bool) -> Self {
        let flip = if signed { 128 } else { 0 };
        let rescale = match operand.rescale {
            Some(multiplier) => Some(Factors::of(multiplier).splat(s)),
            None => None,
        };
        let offset = s.splat_int(-flip - operand.zero_point);
        Self { side, flip: s.splat_int(flip), offset, factor: s.splat_int(operand.factor), rescale }
    }

    #[inline(always)]
    unsafe fn fetch<S: Simd<V = V>>(&self, s: S, row: usize, column: usize, lanes: usize) -> V {
        // SAFETY: the caller names a place within the side's rows.
        let bytes = unsafe {
            let row = self.side.data.add(row * self.side.row_stride);
            if self.side.repeats { s.splat_int((*row).into()) } else { s.load_bytes_up_to(row.add(column), lanes) }
        };
        let widened = s.int_mul(s.int_add(s.xor(bytes, self.flip), self.offset), self.factor);
        match self.rescale {
            Some(factors) => round_twice(s, widened, factors),
            None => widened,
        }
    }
}
