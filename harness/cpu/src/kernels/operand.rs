//! Puts quantized activations into the form that a kernel multiplies.

use std::slice;

use super::gemm::Walk;
use crate::simd::{Kernel, Simd};

/// What becomes of a byte. `flip` is 0x80 or 0, and is applied first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Stays a byte.
    Byte { flip: u8 },
    /// An `i16`, less `zero`.
    Short { flip: u8, zero: u8 },
    /// An `f32`, less `zero`.
    Float { flip: u8, zero: u8 },
}

impl Form {
    /// The bytes that each byte becomes.
    pub fn size(self) -> usize {
        match self {
            Self::Byte { .. } => 1,
            Self::Short { .. } => 2,
            Self::Float { .. } => 4,
        }
    }
}

/// Converts contiguous bytes.
pub struct Convert {
    pub form: Form,
    pub from: *const [u8],
    /// Aligned for the new type.
    pub to: *mut u8,
}

impl Kernel for Convert {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(_: S, p: &Self) {
        #[inline(always)]
        unsafe fn map<T>(p: &Convert, convert: impl Fn(u8) -> T) {
            // SAFETY: the kernel contract.
            let (from, to) = unsafe { (&*p.from, slice::from_raw_parts_mut(p.to.cast::<T>(), p.from.len())) };
            for (to, &from) in to.iter_mut().zip(from) {
                *to = convert(from);
            }
        }
        // SAFETY: the kernel contract, passed on.
        unsafe {
            match p.form {
                Form::Byte { flip } => map(p, |byte| byte ^ flip),
                Form::Short { flip, zero } => map(p, |byte| i16::from(byte ^ flip) - i16::from(zero)),
                Form::Float { flip, zero } => map(p, |byte| f32::from(byte ^ flip) - f32::from(zero)),
            }
        }
    }
}

/// The dot product of each row of a product's `a` with one row of weights, times `factor`.
///
/// With weights of 1 it makes up for a weight zero point that does not fit in the packed bytes.
#[derive(Clone, Copy)]
pub struct RowSums {
    pub a: *const u8,
    pub walk: Walk,
    pub segments: *const [usize],
    pub depth: usize,
    /// The weights of one segment, padded with zeros to whole vectors.
    pub weights: *const f32,
    pub factor: i32,
    pub out: *mut [i32],
}

impl Kernel for RowSums {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let (p, mut line, mut x) = (*p, p.a, 0);
        // SAFETY: each row is read for the `depth` words of its segments, under the kernel contract.
        unsafe {
            for out in &mut *p.out {
                let mut total = s.splat(0.0);
                for &segment in &*p.segments {
                    let row = line.add(x * p.walk.row_stride + segment).cast::<f32>();
                    for word in (0..p.depth).step_by(S::LANES) {
                        total = s.dot(s.load_up_to(row.add(word), p.depth - word), s.load(p.weights.add(word)), total);
                    }
                }
                let sum =
                    s.lanes(total)[..S::LANES].iter().fold(0i32, |sum, lane| sum.wrapping_add(lane.to_bits() as i32));
                *out = sum.wrapping_mul(p.factor);
                x += 1;
                if x == p.walk.line {
                    (line, x) = (line.wrapping_add(p.walk.line_stride), 0);
                }
            }
        }
    }
}
