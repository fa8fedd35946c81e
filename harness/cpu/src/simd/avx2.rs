//! AVX2 with FMA: eight lanes, sixteen registers.

use std::arch::x86_64::*;

use super::{Dot, Entry, Kernel, Simd};

/// With `QUADS`, its dot product is a software twin of VNNI's.
#[derive(Clone, Copy)]
pub struct Avx2<const QUADS: bool>(());

impl<const QUADS: bool> Avx2<QUADS> {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    intrinsics! {
        fn int(self, a: V) -> __m256i = _mm256_castps_si256(a);
        fn bits(self, a: __m256i) -> V = _mm256_castsi256_ps(a);
        fn first(self, count: usize) -> __m256i =
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        fn dot_quads(self, a: __m256i, b: __m256i) -> __m256i = {
            let even_weights = _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(b));
            let even = _mm256_madd_epi16(_mm256_and_si256(a, _mm256_set1_epi16(0xff)), even_weights);
            _mm256_add_epi32(even, _mm256_madd_epi16(_mm256_srli_epi16::<8>(a), _mm256_srai_epi16::<8>(b)))
        };
        fn odd_lanes(self, a: V) -> __m256i = _mm256_shuffle_epi32::<0xf5>(self.int(a));
        fn rounded_product(self, a: __m256i, b: __m256i) -> __m256i =
            _mm256_add_epi64(_mm256_mul_epi32(a, b), _mm256_set1_epi64x(1 << 30));
    }
}

type V = __m256;

#[target_feature(enable = "avx2,fma")]
unsafe fn enter<K: Kernel, const QUADS: bool>(args: &K::Args) {
    // SAFETY: an entry has the kernel's own contract.
    unsafe { K::run(Avx2::<QUADS>(()), args) }
}

impl<const QUADS: bool> Simd for Avx2<QUADS> {
    const LANES: usize = 8;
    const DOT: Dot = if QUADS { Dot::MixedQuads } else { Dot::Pairs };
    const BF16: bool = true;
    type V = V;

    fn entry<K: Kernel>(self) -> Entry<K::Args> {
        enter::<K, QUADS>
    }

    intrinsics! {
        fn splat(self, x: f32) -> V = _mm256_set1_ps(x);
        fn add(self, a: V, b: V) -> V = _mm256_add_ps(a, b);
        fn sub(self, a: V, b: V) -> V = _mm256_sub_ps(a, b);
        fn mul(self, a: V, b: V) -> V = _mm256_mul_ps(a, b);
        fn div(self, a: V, b: V) -> V = _mm256_div_ps(a, b);
        fn min(self, a: V, b: V) -> V = _mm256_min_ps(a, b);
        fn max(self, a: V, b: V) -> V = _mm256_max_ps(a, b);
        fn mul_add(self, a: V, b: V, c: V) -> V = _mm256_fmadd_ps(a, b, c);
        fn evens(self, a: V, b: V) -> V =
            self.bits(_mm256_permute4x64_epi64::<0xd8>(self.int(_mm256_shuffle_ps::<0x88>(a, b))));
        fn odds(self, a: V, b: V) -> V =
            self.bits(_mm256_permute4x64_epi64::<0xd8>(self.int(_mm256_shuffle_ps::<0xdd>(a, b))));
        fn sqrt(self, a: V) -> V = _mm256_sqrt_ps(a);
        fn sum(self, a: V) -> f32 = {
            let four = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps::<1>(a));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        };
        fn largest(self, a: V) -> f32 = {
            let four = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps::<1>(a));
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        };
        fn round(self, a: V) -> V = self.bits(_mm256_cvtps_epi32(a));
        fn float(self, a: V) -> V = _mm256_cvtepi32_ps(self.int(a));
        fn int_add(self, a: V, b: V) -> V = self.bits(_mm256_add_epi32(self.int(a), self.int(b)));
        fn int_sub(self, a: V, b: V) -> V = self.bits(_mm256_sub_epi32(self.int(a), self.int(b)));
        fn int_mul(self, a: V, b: V) -> V = self.bits(_mm256_mullo_epi32(self.int(a), self.int(b)));
        fn int_min(self, a: V, b: V) -> V = self.bits(_mm256_min_epi32(self.int(a), self.int(b)));
        fn int_max(self, a: V, b: V) -> V = self.bits(_mm256_max_epi32(self.int(a), self.int(b)));
        fn and(self, a: V, b: V) -> V = _mm256_and_ps(a, b);
        fn xor(self, a: V, b: V) -> V = _mm256_xor_ps(a, b);
        fn shift_left(self, a: V, count: V) -> V = self.bits(_mm256_sllv_epi32(self.int(a), self.int(count)));
        fn shift_right(self, a: V, count: V) -> V = self.bits(_mm256_srav_epi32(self.int(a), self.int(count)));
        fn mul_q31(self, a: V, b: V) -> V = {
            let even = _mm256_srli_epi64::<31>(self.rounded_product(self.int(a), self.int(b)));
            let odd = self.rounded_product(self.odd_lanes(a), self.odd_lanes(b));
            self.bits(_mm256_blend_epi32::<0xaa>(even, _mm256_add_epi64(odd, odd)))
        };
        fn mul_q32(self, a: V, b: V) -> V = {
            let even = _mm256_shuffle_epi32::<0xf5>(self.rounded_product(self.int(a), self.int(b)));
            self.bits(_mm256_blend_epi32::<0xaa>(even, self.rounded_product(self.odd_lanes(a), self.odd_lanes(b))))
        };
        fn dot(self, a: V, b: V, sum: V) -> V = match QUADS {
            true => self.int_add(sum, self.bits(self.dot_quads(self.int(a), self.int(b)))),
            false => self.int_add(sum, self.bits(_mm256_madd_epi16(self.int(a), self.int(b)))),
        };
        fn prefetch(self, p: *const f32) = _mm_prefetch::<_MM_HINT_T1>(p.cast());
        unsafe fn load(self, p: *const f32) -> V = _mm256_loadu_ps(p);
        unsafe fn store(self, p: *mut f32, a: V) = _mm256_storeu_ps(p, a);
        unsafe fn load_first(self, p: *const f32, count: usize) -> V = _mm256_maskload_ps(p, self.first(count));
        // In halves, because the masked store is very slow on AMD's cores.
        unsafe fn store_first(self, p: *mut f32, a: V, count: usize) = {
            let (mut p, mut half) = (p, _mm256_castps256_ps128(a));
            if count >= 4 {
                _mm_storeu_ps(p, half);
                (p, half) = (p.add(4), _mm256_extractf128_ps::<1>(a));
            }
            if count == 8 {
                _mm_storeu_ps(p, half);
            }
            if count & 2 != 0 {
                _mm_storeu_si64(p.cast(), _mm_castps_si128(half));
                (p, half) = (p.add(2), _mm_movehl_ps(half, half));
            }
            if count & 1 != 0 {
                p.write_unaligned(_mm_cvtss_f32(half));
            }
        };
        unsafe fn load_bytes(self, p: *const u8) -> V = self.bits(_mm256_cvtepu8_epi32(_mm_loadu_si64(p)));
        unsafe fn store_bytes(self, p: *mut u8, a: V) = {
            let low_bytes = _mm256_shuffle_epi8(self.int(a), _mm256_set1_epi32(0x0c08_0400));
            let joined = _mm_unpacklo_epi32(_mm256_castsi256_si128(low_bytes), _mm256_extracti128_si256::<1>(low_bytes));
            _mm_storeu_si64(p, joined);
        };
    }
}
