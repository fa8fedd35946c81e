//! AVX-512: sixteen lanes, thirty-two registers, and with extensions dot products of bytes and of bf16.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{Dot, Entry, Kernel, Simd};

#[derive(Clone, Copy)]
pub struct Avx512<const VNNI: bool>(());

impl<const VNNI: bool> Avx512<VNNI> {
    pub fn detect() -> Option<Self> {
        let base = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        (base && (!VNNI || is_x86_feature_detected!("avx512vnni"))).then_some(Self(()))
    }

    intrinsics! {
        fn int(self, a: V) -> __m512i = _mm512_castps_si512(a);
        fn bits(self, a: __m512i) -> V = _mm512_castsi512_ps(a);
        fn first(self, count: usize) -> __mmask16 = (1u32.wrapping_shl(count as u32).wrapping_sub(1)) as __mmask16;
        fn widen(self, a: __m256i) -> V = self.bits(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(a)));
        fn odd_lanes(self, a: V) -> __m512i = _mm512_shuffle_epi32::<0xf5>(self.int(a));
        fn rounded_product(self, a: __m512i, b: __m512i) -> __m512i =
            _mm512_add_epi64(_mm512_mul_epi32(a, b), _mm512_set1_epi64(1 << 30));
    }
}

type V = __m512;

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
unsafe fn enter<K: Kernel>(args: &K::Args) {
    // SAFETY: an entry has the kernel's own contract.
    unsafe { K::run(Avx512::<false>(()), args) }
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
unsafe fn enter_with_vnni<K: Kernel>(args: &K::Args) {
    // SAFETY: an entry has the kernel's own contract.
    unsafe { K::run(Avx512::<true>(()), args) }
}

// The bf16 instructions are in assembly, because their intrinsics would need every kernel that may store bf16 to be
// compiled once more with that feature. Each needs a CPU with AVX-512 bf16.

#[inline]
#[target_feature(enable = "avx512f,avx512vl")]
unsafe fn narrow(a: V) -> __m256i {
    let halves;
    // SAFETY: the caller vouches for the instruction, which touches only its registers.
    unsafe {
        asm!(
            "vcvtneps2bf16 {}, {}", lateout(ymm_reg) halves, in(zmm_reg) a,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    halves
}

#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn narrow_two(first: V, second: V) -> __m512i {
    let halves;
    // SAFETY: the caller vouches for the instruction, which touches only its registers.
    unsafe {
        asm!(
            "vcvtne2ps2bf16 {}, {}, {}", lateout(zmm_reg) halves, in(zmm_reg) second, in(zmm_reg) first,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    halves
}

#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn dot_pairs(a: V, b: V, mut sum: V) -> V {
    // SAFETY: the caller vouches for the instruction, which touches only its registers.
    unsafe {
        asm!(
            "vdpbf16ps {}, {}, {}", inout(zmm_reg) sum, in(zmm_reg) a, in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sum
}

impl<const VNNI: bool> Simd for Avx512<VNNI> {
    const LANES: usize = 16;
    const DOT: Dot = if VNNI { Dot::MixedQuads } else { Dot::Pairs };
    const BF16: bool = true;
    type V = V;

    fn entry<K: Kernel>(self) -> Entry<K::Args> {
        if VNNI { enter_with_vnni::<K> } else { enter::<K> }
    }

    intrinsics! {
        fn splat(self, x: f32) -> V = _mm512_set1_ps(x);
        fn add(self, a: V, b: V) -> V = _mm512_add_ps(a, b);
        fn sub(self, a: V, b: V) -> V = _mm512_sub_ps(a, b);
        fn mul(self, a: V, b: V) -> V = _mm512_mul_ps(a, b);
        fn div(self, a: V, b: V) -> V = _mm512_div_ps(a, b);
        fn min(self, a: V, b: V) -> V = _mm512_min_ps(a, b);
        fn max(self, a: V, b: V) -> V = _mm512_max_ps(a, b);
        fn mul_add(self, a: V, b: V, c: V) -> V = _mm512_fmadd_ps(a, b, c);
        fn evens(self, a: V, b: V) -> V = {
            let lanes = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            _mm512_permutex2var_ps(a, lanes, b)
        };
        fn odds(self, a: V, b: V) -> V = {
            let lanes = _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
            _mm512_permutex2var_ps(a, lanes, b)
        };
        fn sqrt(self, a: V) -> V = _mm512_sqrt_ps(a);
        fn sum(self, a: V) -> f32 = _mm512_reduce_add_ps(a);
        fn largest(self, a: V) -> f32 = _mm512_reduce_max_ps(a);
        fn round(self, a: V) -> V = self.bits(_mm512_cvtps_epi32(a));
        fn float(self, a: V) -> V = _mm512_cvtepi32_ps(self.int(a));
        fn int_add(self, a: V, b: V) -> V = self.bits(_mm512_add_epi32(self.int(a), self.int(b)));
        fn int_sub(self, a: V, b: V) -> V = self.bits(_mm512_sub_epi32(self.int(a), self.int(b)));
        fn int_mul(self, a: V, b: V) -> V = self.bits(_mm512_mullo_epi32(self.int(a), self.int(b)));
        fn int_min(self, a: V, b: V) -> V = self.bits(_mm512_min_epi32(self.int(a), self.int(b)));
        fn int_max(self, a: V, b: V) -> V = self.bits(_mm512_max_epi32(self.int(a), self.int(b)));
        fn and(self, a: V, b: V) -> V = _mm512_and_ps(a, b);
        fn xor(self, a: V, b: V) -> V = _mm512_xor_ps(a, b);
        fn shift_left(self, a: V, count: V) -> V = self.bits(_mm512_sllv_epi32(self.int(a), self.int(count)));
        fn shift_right(self, a: V, count: V) -> V = self.bits(_mm512_srav_epi32(self.int(a), self.int(count)));
        fn mul_q31(self, a: V, b: V) -> V = {
            let even = _mm512_srli_epi64::<31>(self.rounded_product(self.int(a), self.int(b)));
            let odd = self.rounded_product(self.odd_lanes(a), self.odd_lanes(b));
            self.bits(_mm512_mask_add_epi32(even, 0xaaaa, _mm512_add_epi64(odd, odd), _mm512_setzero_si512()))
        };
        fn mul_q32(self, a: V, b: V) -> V = {
            let odd = self.rounded_product(self.odd_lanes(a), self.odd_lanes(b));
            self.bits(_mm512_mask_shuffle_epi32::<0xf5>(odd, 0x5555, self.rounded_product(self.int(a), self.int(b))))
        };
        fn dot(self, a: V, b: V, sum: V) -> V = if VNNI {
            self.bits(_mm512_dpbusd_epi32(self.int(sum), self.int(a), self.int(b)))
        } else {
            self.int_add(sum, self.bits(_mm512_madd_epi16(self.int(a), self.int(b))))
        };
        fn prefetch(self, p: *const f32) = _mm_prefetch::<_MM_HINT_T1>(p.cast());
        unsafe fn load(self, p: *const f32) -> V = _mm512_loadu_ps(p);
        unsafe fn store(self, p: *mut f32, a: V) = _mm512_storeu_ps(p, a);
        unsafe fn load_first(self, p: *const f32, count: usize) -> V = _mm512_maskz_loadu_ps(self.first(count), p);
        unsafe fn store_first(self, p: *mut f32, a: V, count: usize) = _mm512_mask_storeu_ps(p, self.first(count), a);
        unsafe fn load_bytes(self, p: *const u8) -> V = self.bits(_mm512_cvtepu8_epi32(_mm_loadu_si128(p.cast())));
        unsafe fn store_bytes(self, p: *mut u8, a: V) = _mm_storeu_si128(p.cast(), _mm512_cvtepi32_epi8(self.int(a)));
        unsafe fn load_first_bytes(self, p: *const u8, count: usize) -> V =
            self.bits(_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(self.first(count), p.cast())));
        unsafe fn store_first_bytes(self, p: *mut u8, a: V, count: usize) =
            _mm_mask_storeu_epi8(p.cast(), self.first(count), _mm512_cvtepi32_epi8(self.int(a)));
        unsafe fn load_bf16_up_to(self, p: *const u16, count: usize) -> V = match count {
            16.. => self.widen(_mm256_loadu_si256(p.cast())),
            _ => self.widen(_mm256_maskz_loadu_epi16(self.first(count), p.cast())),
        };
        unsafe fn store_bf16_up_to(self, p: *mut u16, a: V, count: usize) = match count {
            16.. => _mm256_storeu_si256(p.cast(), narrow(a)),
            _ => _mm256_mask_storeu_epi16(p.cast(), self.first(count), narrow(a)),
        };
        unsafe fn store_bf16_apart(self, places: [*mut u16; 2], a: V, b: V) = {
            let both = narrow_two(a, b);
            _mm256_storeu_si256(places[0].cast(), _mm512_castsi512_si256(both));
            _mm256_storeu_si256(places[1].cast(), _mm512_extracti64x4_epi64::<1>(both));
        };
        unsafe fn store_two_bf16(self, p: *mut u16, a: V, b: V) = _mm512_storeu_si512(p.cast(), narrow_two(a, b));
        unsafe fn pair_bf16(self, low: V, high: V) -> V = {
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            let seconds = _mm512_slli_epi32::<16>(_mm512_add_epi32(lanes, _mm512_set1_epi32(16)));
            self.bits(_mm512_permutexvar_epi16(_mm512_or_si512(lanes, seconds), narrow_two(low, high)))
        };
        unsafe fn dot_bf16(self, a: V, b: V, sum: V) -> V = dot_pairs(a, b, sum);
    }
}
