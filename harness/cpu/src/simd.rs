//! The vector operations that kernels are written in, one implementation per instruction set.
//!
//! A value of a [`Simd`] type can only be had after the CPU was seen to support it, so holding one justifies its
//! intrinsics. Kernels are generic, always inlined, and compiled once per instruction set by [`Simd::entry`].

/// Implements trait methods as single expressions of intrinsics.
macro_rules! intrinsics {
    ($($($marker:ident)+ ($this:ident $(, $argument:ident: $type:ty)*) $(-> $output:ty)? = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        $($marker)+($this, $($argument: $type),*) $(-> $output)? {
            // SAFETY: `self` proves the instruction set; where there is a pointer, the method's caller vouches for it.
            unsafe { $body }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
pub mod amx;
#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
pub mod matrix_unit;
#[cfg(target_arch = "aarch64")]
pub mod neon;
pub mod portable;

/// The most lanes of any instruction set.
pub const MAX_LANES: usize = 16;

/// What [`Simd::dot`] finds in each 32-bit lane. None of the forms can saturate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "each architecture uses only some")]
pub enum Dot {
    /// Two `i16` in both operands.
    Pairs,
    /// Four `u8` times four `i8`.
    MixedQuads,
    /// Four `i8` in both operands.
    SignedQuads,
}

/// Code that is compiled for each instruction set.
pub trait Kernel {
    type Args;

    /// # Safety
    /// Every pointer in `args` is valid for the extent that its fields describe, and nothing else writes to those
    /// bytes, or reads the output's, meanwhile.
    unsafe fn run<S: Simd>(simd: S, args: &Self::Args);
}

/// A kernel compiled for an instruction set that this CPU has. Its contract is that of [`Kernel::run`].
pub type Entry<Args> = unsafe fn(&Args);

/// A vector of 32-bit lanes, which each operation reads as `f32` or as `i32`.
pub trait Simd: Copy + 'static {
    const LANES: usize;
    const DOT: Dot;
    /// Whether [`Simd::mul_add`] rounds once.
    const FUSED: bool = true;
    /// Whether any set of kernels on these vectors has bf16. If not, its branches are not compiled.
    const BF16: bool = false;
    type V: Copy;

    fn entry<K: Kernel>(self) -> Entry<K::Args>;

    fn splat(self, x: f32) -> Self::V;
    fn add(self, a: Self::V, b: Self::V) -> Self::V;
    fn sub(self, a: Self::V, b: Self::V) -> Self::V;
    fn mul(self, a: Self::V, b: Self::V) -> Self::V;
    fn div(self, a: Self::V, b: Self::V) -> Self::V;
    /// The smaller lane; a NaN in `b` is passed on.
    fn min(self, a: Self::V, b: Self::V) -> Self::V;
    /// The larger lane; a NaN in `b` is passed on.
    fn max(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a * b + c`
    fn mul_add(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// The even lanes of `a`, then those of `b`.
    fn evens(self, a: Self::V, b: Self::V) -> Self::V;
    /// The odd lanes of `a`, then those of `b`.
    fn odds(self, a: Self::V, b: Self::V) -> Self::V;
    fn sqrt(self, a: Self::V) -> Self::V;
    /// The sum of the float lanes, added pairwise.
    fn sum(self, a: Self::V) -> f32;
    /// The largest of the float lanes.
    fn largest(self, a: Self::V) -> f32;
    /// The nearest integers, with ties to even. The lanes must be within the range of `i32`.
    fn round(self, a: Self::V) -> Self::V;
    fn float(self, a: Self::V) -> Self::V;

    fn int_add(self, a: Self::V, b: Self::V) -> Self::V;
    fn int_sub(self, a: Self::V, b: Self::V) -> Self::V;
    fn int_mul(self, a: Self::V, b: Self::V) -> Self::V;
    fn int_min(self, a: Self::V, b: Self::V) -> Self::V;
    fn int_max(self, a: Self::V, b: Self::V) -> Self::V;
    fn and(self, a: Self::V, b: Self::V) -> Self::V;
    fn xor(self, a: Self::V, b: Self::V) -> Self::V;
    /// Each lane by its own count, from 0 to 31.
    fn shift_left(self, a: Self::V, count: Self::V) -> Self::V;
    /// Each lane by its own count, from 0 to 31, keeping the sign.
    fn shift_right(self, a: Self::V, count: Self::V) -> Self::V;
    /// `(a * b + 2^30) >> 31`, for `b` that is not negative.
    fn mul_q31(self, a: Self::V, b: Self::V) -> Self::V;
    /// Half of [`Simd::mul_q31`], rounded down: the high word of its sum, which is quicker to get on x86.
    #[inline(always)]
    fn mul_q32(self, a: Self::V, b: Self::V) -> Self::V {
        self.shift_right(self.mul_q31(a, b), self.splat_int(1))
    }
    /// Adds to each lane of `sum` the dot product of that lane of `a` and `b`, read as [`Simd::DOT`] says.
    fn dot(self, a: Self::V, b: Self::V, sum: Self::V) -> Self::V;
    /// Hints that the cache line at `p`, which need not be valid, will soon be read.
    fn prefetch(self, p: *const f32);

    /// # Safety
    /// `p` is readable for a whole vector. No load or store needs alignment.
    unsafe fn load(self, p: *const f32) -> Self::V;
    /// # Safety
    /// `p` is writable for a whole vector.
    unsafe fn store(self, p: *mut f32, a: Self::V);
    /// Zero-extends one byte into each lane.
    ///
    /// # Safety
    /// `p` is readable for a byte per lane.
    unsafe fn load_bytes(self, p: *const u8) -> Self::V;
    /// Stores the low byte of each lane.
    ///
    /// # Safety
    /// `p` is writable for a byte per lane.
    unsafe fn store_bytes(self, p: *mut u8, a: Self::V);

    /// Loads the first `count` lanes, and zeroes the rest.
    ///
    /// # Safety
    /// `p` is readable for `count` lanes, which are at most [`Simd::LANES`].
    #[inline(always)]
    unsafe fn load_first(self, p: *const f32, count: usize) -> Self::V {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: the caller vouches for `p`, and `lanes` holds a whole vector.
        unsafe {
            p.cast::<u8>().copy_to_nonoverlapping(lanes.as_mut_ptr().cast(), count * 4);
            self.load(lanes.as_ptr())
        }
    }

    /// # Safety
    /// `p` is writable for `count` lanes, which are at most [`Simd::LANES`].
    #[inline(always)]
    unsafe fn store_first(self, p: *mut f32, a: Self::V, count: usize) {
        // SAFETY: the caller vouches for `p` and `count`.
        unsafe { p.copy_from_nonoverlapping(self.lanes(a).as_ptr(), count) }
    }

    /// # Safety
    /// `p` is readable for `count` bytes, which are at most [`Simd::LANES`].
    #[inline(always)]
    unsafe fn load_first_bytes(self, p: *const u8, count: usize) -> Self::V {
        let mut bytes = [0; MAX_LANES];
        // SAFETY: the caller vouches for `p`, and `bytes` has a byte per lane.
        unsafe {
            p.copy_to_nonoverlapping(bytes.as_mut_ptr(), count);
            self.load_bytes(bytes.as_ptr())
        }
    }

    /// # Safety
    /// `p` is writable for `count` bytes, which are at most [`Simd::LANES`].
    #[inline(always)]
    unsafe fn store_first_bytes(self, p: *mut u8, a: Self::V, count: usize) {
        let mut bytes = [0; MAX_LANES];
        // SAFETY: the caller vouches for `p`, and `bytes` has a byte per lane.
        unsafe {
            self.store_bytes(bytes.as_mut_ptr(), a);
            p.copy_from_nonoverlapping(bytes.as_ptr(), count);
        }
    }

    /// Loads a whole vector if `count` reaches one, else its first lanes.
    ///
    /// # Safety
    /// `p` is readable for `count` lanes or a whole vector, whichever is less.
    #[inline(always)]
    unsafe fn load_up_to(self, p: *const f32, count: usize) -> Self::V {
        // SAFETY: the caller vouches for what each branch reads.
        unsafe { if count >= Self::LANES { self.load(p) } else { self.load_first(p, count) } }
    }

    /// # Safety
    /// `p` is writable for `count` lanes or a whole vector, whichever is less.
    #[inline(always)]
    unsafe fn store_up_to(self, p: *mut f32, a: Self::V, count: usize) {
        // SAFETY: the caller vouches for what each branch writes.
        unsafe { if count >= Self::LANES { self.store(p, a) } else { self.store_first(p, a, count) } }
    }

    /// # Safety
    /// `p` is readable for `count` bytes or one per lane, whichever is less.
    #[inline(always)]
    unsafe fn load_bytes_up_to(self, p: *const u8, count: usize) -> Self::V {
        // SAFETY: the caller vouches for what each branch reads.
        unsafe { if count >= Self::LANES { self.load_bytes(p) } else { self.load_first_bytes(p, count) } }
    }

    /// # Safety
    /// `p` is writable for `count` bytes or one per lane, whichever is less.
    #[inline(always)]
    unsafe fn store_bytes_up_to(self, p: *mut u8, a: Self::V, count: usize) {
        // SAFETY: the caller vouches for what each branch writes.
        unsafe { if count >= Self::LANES { self.store_bytes(p, a) } else { self.store_first_bytes(p, a, count) } }
    }

    /// Widens a bf16 into each of the first `count` lanes, or into all.
    ///
    /// # Safety
    /// `p` is readable for `count` elements or one per lane, whichever is less.
    #[inline(always)]
    unsafe fn load_bf16_up_to(self, p: *const u16, count: usize) -> Self::V {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: the caller vouches for `p`, and `lanes` holds a whole vector.
        unsafe {
            for (lane, value) in lanes[..count.min(Self::LANES)].iter_mut().enumerate() {
                *value = f32::from_bits(u32::from(*p.add(lane)) << 16);
            }
            self.load(lanes.as_ptr())
        }
    }

    /// Stores the nearest bf16 of each of the first `count` lanes, or of all.
    ///
    /// This and the next four methods have software twins of the instructions as their defaults.
    ///
    /// # Safety
    /// The caller's [`crate::isa::Isa`] has bf16, and `p` is writable for that many elements.
    #[inline(always)]
    unsafe fn store_bf16_up_to(self, p: *mut u16, a: Self::V, count: usize) {
        let lanes = self.lanes(rounded_to_bf16(self, a));
        for (lane, value) in lanes[..count.min(Self::LANES)].iter().enumerate() {
            // SAFETY: the caller vouches for `p`.
            unsafe { *p.add(lane) = (value.to_bits() >> 16) as u16 };
        }
    }

    /// Stores two whole vectors as bf16 in two places, which is quicker than one at a time.
    ///
    /// # Safety
    /// As for [`Simd::store_bf16_up_to`].
    #[inline(always)]
    unsafe fn store_bf16_apart(self, places: [*mut u16; 2], a: Self::V, b: Self::V) {
        // SAFETY: passed on from the caller.
        unsafe {
            self.store_bf16_up_to(places[0], a, Self::LANES);
            self.store_bf16_up_to(places[1], b, Self::LANES);
        }
    }

    /// The same, one after the other.
    ///
    /// # Safety
    /// As for [`Simd::store_bf16_up_to`].
    #[inline(always)]
    unsafe fn store_two_bf16(self, p: *mut u16, a: Self::V, b: Self::V) {
        // SAFETY: passed on from the caller.
        unsafe { self.store_bf16_apart([p, p.add(Self::LANES)], a, b) }
    }

    /// Each lane becomes a word of two bf16.
    ///
    /// # Safety
    /// The caller's [`crate::isa::Isa`] has bf16.
    #[inline(always)]
    unsafe fn pair_bf16(self, low: Self::V, high: Self::V) -> Self::V {
        let low = self.and(self.shift_right(rounded_to_bf16(self, low), self.splat_int(16)), self.splat_int(0xffff));
        self.xor(low, rounded_to_bf16(self, high))
    }

    /// Adds to each lane of `sum` the two products of the bf16 in that lane of `a` and `b`.
    ///
    /// # Safety
    /// The caller's [`crate::isa::Isa`] has bf16.
    #[inline(always)]
    unsafe fn dot_bf16(self, a: Self::V, b: Self::V, sum: Self::V) -> Self::V {
        let sum = self.mul_add(self.widen_half(a, 1), self.widen_half(b, 1), sum);
        self.mul_add(self.widen_half(a, 0), self.widen_half(b, 0), sum)
    }

    /// The first or second bf16 of each lane, as `f32`.
    #[inline(always)]
    fn widen_half(self, a: Self::V, half: usize) -> Self::V {
        if half == 0 { self.shift_left(a, self.splat_int(16)) } else { self.and(a, self.splat_int(-1 << 16)) }
    }

    #[inline(always)]
    fn splat_int(self, x: i32) -> Self::V {
        self.splat(f32::from_bits(x as u32))
    }

    #[inline(always)]
    fn clamp(self, a: Self::V, low: Self::V, high: Self::V) -> Self::V {
        self.min(high, self.max(low, a))
    }

    /// The lanes of `a`, then zeros.
    #[inline(always)]
    fn lanes(self, a: Self::V) -> [f32; MAX_LANES] {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: `lanes` holds a whole vector.
        unsafe { self.store(lanes.as_mut_ptr(), a) };
        lanes
    }

    /// Zeroes all but the first `count` lanes.
    #[inline(always)]
    fn keep_first(self, a: Self::V, count: usize) -> Self::V {
        static MASKS: [[i32; MAX_LANES]; 2] = [[-1; MAX_LANES], [0; MAX_LANES]];
        if count >= Self::LANES {
            return a;
        }
        // SAFETY: a whole vector from there lies within the masks.
        self.and(a, unsafe { self.load(MASKS.as_ptr().cast::<f32>().add(MAX_LANES - count)) })
    }
}

/// The nearest floats whose low halves are zero, with ties to even.
#[inline(always)]
fn rounded_to_bf16<S: Simd>(s: S, a: S::V) -> S::V {
    let sign = s.and(a, s.splat(-0.0));
    // Rounding up a NaN with a full mantissa would carry into the sign.
    let size = s.int_min(s.xor(a, sign), s.splat(f32::NAN));
    let odd = s.and(s.shift_right(size, s.splat_int(16)), s.splat_int(1));
    s.xor(s.and(s.int_add(size, s.int_add(odd, s.splat_int(0x7fff))), s.splat_int(-1 << 16)), sign)
}
