//! NEON: four lanes, thirty-two registers, and on most cores since 2018 a four-byte dot product.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::{Dot, Entry, Kernel, Simd};

#[derive(Clone, Copy)]
pub struct Neon<const DOT: bool>(());

impl<const DOT: bool> Neon<DOT> {
    pub fn detect() -> Option<Self> {
        (is_aarch64_feature_detected!("neon") && (!DOT || is_aarch64_feature_detected!("dotprod"))).then_some(Self(()))
    }

    intrinsics! {
        fn int(self, a: V) -> int32x4_t = vreinterpretq_s32_f32(a);
        fn bits(self, a: int32x4_t) -> V = vreinterpretq_f32_s32(a);
    }
}

type V = float32x4_t;

#[target_feature(enable = "neon")]
unsafe fn enter<K: Kernel>(args: &K::Args) {
    // SAFETY: an entry has the kernel's own contract.
    unsafe { K::run(Neon::<false>(()), args) }
}

#[target_feature(enable = "neon,dotprod")]
unsafe fn enter_with_dot<K: Kernel>(args: &K::Args) {
    // SAFETY: an entry has the kernel's own contract.
    unsafe { K::run(Neon::<true>(()), args) }
}

/// `vdotq_s32`, which stable Rust lacks.
#[inline]
#[target_feature(enable = "neon,dotprod")]
fn signed_dot(a: V, b: V, mut sum: V) -> V {
    // SAFETY: the instruction touches only its three registers, and its feature is enabled here.
    unsafe {
        asm!(
            "sdot {sum:v}.4s, {a:v}.16b, {b:v}.16b",
            sum = inout(vreg) sum, a = in(vreg) a, b = in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sum
}

impl<const DOT: bool> Simd for Neon<DOT> {
    const LANES: usize = 4;
    const DOT: Dot = if DOT { Dot::SignedQuads } else { Dot::Pairs };
    type V = V;

    fn entry<K: Kernel>(self) -> Entry<K::Args> {
        if DOT { enter_with_dot::<K> } else { enter::<K> }
    }

    intrinsics! {
        fn splat(self, x: f32) -> V = vdupq_n_f32(x);
        fn add(self, a: V, b: V) -> V = vaddq_f32(a, b);
        fn sub(self, a: V, b: V) -> V = vsubq_f32(a, b);
        fn mul(self, a: V, b: V) -> V = vmulq_f32(a, b);
        fn div(self, a: V, b: V) -> V = vdivq_f32(a, b);
        fn min(self, a: V, b: V) -> V = vminq_f32(a, b);
        fn max(self, a: V, b: V) -> V = vmaxq_f32(a, b);
        fn mul_add(self, a: V, b: V, c: V) -> V = vfmaq_f32(c, a, b);
        fn evens(self, a: V, b: V) -> V = vuzp1q_f32(a, b);
        fn odds(self, a: V, b: V) -> V = vuzp2q_f32(a, b);
        fn sqrt(self, a: V) -> V = vsqrtq_f32(a);
        fn sum(self, a: V) -> f32 = vaddvq_f32(a);
        fn largest(self, a: V) -> f32 = vmaxvq_f32(a);
        fn round(self, a: V) -> V = self.bits(vcvtnq_s32_f32(a));
        fn float(self, a: V) -> V = vcvtq_f32_s32(self.int(a));
        fn int_add(self, a: V, b: V) -> V = self.bits(vaddq_s32(self.int(a), self.int(b)));
        fn int_sub(self, a: V, b: V) -> V = self.bits(vsubq_s32(self.int(a), self.int(b)));
        fn int_mul(self, a: V, b: V) -> V = self.bits(vmulq_s32(self.int(a), self.int(b)));
        fn int_min(self, a: V, b: V) -> V = self.bits(vminq_s32(self.int(a), self.int(b)));
        fn int_max(self, a: V, b: V) -> V = self.bits(vmaxq_s32(self.int(a), self.int(b)));
        fn and(self, a: V, b: V) -> V = self.bits(vandq_s32(self.int(a), self.int(b)));
        fn xor(self, a: V, b: V) -> V = self.bits(veorq_s32(self.int(a), self.int(b)));
        fn shift_left(self, a: V, count: V) -> V = self.bits(vshlq_s32(self.int(a), self.int(count)));
        fn shift_right(self, a: V, count: V) -> V = self.bits(vshlq_s32(self.int(a), vnegq_s32(self.int(count))));
        fn mul_q31(self, a: V, b: V) -> V = self.bits(vqrdmulhq_s32(self.int(a), self.int(b)));
        fn dot(self, a: V, b: V, sum: V) -> V = if DOT {
            signed_dot(a, b, sum)
        } else {
            let (a, b) = (vreinterpretq_s16_f32(a), vreinterpretq_s16_f32(b));
            let pairs = vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
            self.int_add(sum, self.bits(pairs))
        };
        fn prefetch(self, p: *const f32) = asm!("prfm pldl2keep, [{p}]", p = in(reg) p, options(readonly, nostack, preserves_flags));
        unsafe fn load(self, p: *const f32) -> V = p.cast::<V>().read_unaligned();
        unsafe fn store(self, p: *mut f32, a: V) = p.cast::<V>().write_unaligned(a);
        unsafe fn load_bytes(self, p: *const u8) -> V = {
            let bytes = vreinterpret_u8_u32(vdup_n_u32(p.cast::<u32>().read_unaligned()));
            vreinterpretq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(bytes))))
        };
        unsafe fn store_bytes(self, p: *mut u8, a: V) = {
            let halves = vmovn_u32(vreinterpretq_u32_f32(a));
            let bytes = vmovn_u16(vcombine_u16(halves, halves));
            p.cast::<u32>().write_unaligned(vget_lane_u32::<0>(vreinterpret_u32_u8(bytes)));
        };
    }
}
