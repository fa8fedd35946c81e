//! Plain Rust on four lanes, for any CPU. The compiler vectorizes what it can.

use std::array::from_fn;

use super::{Dot, Entry, Kernel, Simd};

#[derive(Clone, Copy)]
pub struct Portable;

type V = [f32; 4];

#[inline(always)]
fn floats(a: V, b: V, f: impl Fn(f32, f32) -> f32) -> V {
    [f(a[0], b[0]), f(a[1], b[1]), f(a[2], b[2]), f(a[3], b[3])]
}

#[inline(always)]
fn ints(a: V, b: V, f: impl Fn(i32, i32) -> i32) -> V {
    floats(a, b, |a, b| f32::from_bits(f(a.to_bits() as i32, b.to_bits() as i32) as u32))
}

#[inline(always)]
fn dot_pair(a: i32, b: i32) -> i32 {
    (i32::from(a as i16) * i32::from(b as i16)).wrapping_add((a >> 16) * (b >> 16))
}

unsafe fn enter<K: Kernel>(args: &K::Args) {
    // SAFETY: an entry has the kernel's own contract.
    unsafe { K::run(Portable, args) }
}

impl Simd for Portable {
    const LANES: usize = 4;
    const DOT: Dot = Dot::Pairs;
    const FUSED: bool = false;
    type V = V;

    fn entry<K: Kernel>(self) -> Entry<K::Args> {
        enter::<K>
    }

    intrinsics! {
        fn splat(self, x: f32) -> V = [x; 4];
        fn add(self, a: V, b: V) -> V = floats(a, b, |a, b| a + b);
        fn sub(self, a: V, b: V) -> V = floats(a, b, |a, b| a - b);
        fn mul(self, a: V, b: V) -> V = floats(a, b, |a, b| a * b);
        fn div(self, a: V, b: V) -> V = floats(a, b, |a, b| a / b);
        fn min(self, a: V, b: V) -> V = floats(a, b, |a, b| if a < b { a } else { b });
        fn max(self, a: V, b: V) -> V = floats(a, b, |a, b| if a > b { a } else { b });
        fn mul_add(self, a: V, b: V, c: V) -> V = self.add(self.mul(a, b), c);
        fn evens(self, a: V, b: V) -> V = [a[0], a[2], b[0], b[2]];
        fn odds(self, a: V, b: V) -> V = [a[1], a[3], b[1], b[3]];
        fn sqrt(self, a: V) -> V = a.map(f32::sqrt);
        fn sum(self, a: V) -> f32 = (a[0] + a[2]) + (a[1] + a[3]);
        fn largest(self, a: V) -> f32 = a[0].max(a[2]).max(a[1].max(a[3]));
        fn round(self, a: V) -> V = a.map(|a| f32::from_bits(a.round_ties_even() as i32 as u32));
        fn float(self, a: V) -> V = a.map(|a| a.to_bits() as i32 as f32);
        fn int_add(self, a: V, b: V) -> V = ints(a, b, i32::wrapping_add);
        fn int_sub(self, a: V, b: V) -> V = ints(a, b, i32::wrapping_sub);
        fn int_mul(self, a: V, b: V) -> V = ints(a, b, i32::wrapping_mul);
        fn int_min(self, a: V, b: V) -> V = ints(a, b, i32::min);
        fn int_max(self, a: V, b: V) -> V = ints(a, b, i32::max);
        fn and(self, a: V, b: V) -> V = ints(a, b, |a, b| a & b);
        fn xor(self, a: V, b: V) -> V = ints(a, b, |a, b| a ^ b);
        fn shift_left(self, a: V, count: V) -> V = ints(a, count, |a, count| a.wrapping_shl(count as u32));
        fn shift_right(self, a: V, count: V) -> V = ints(a, count, |a, count| a.wrapping_shr(count as u32));
        fn mul_q31(self, a: V, b: V) -> V = ints(a, b, |a, b| ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32);
        fn dot(self, a: V, b: V, sum: V) -> V = self.int_add(sum, ints(a, b, dot_pair));
        fn prefetch(self, _p: *const f32) = {};
        unsafe fn load(self, p: *const f32) -> V = p.cast::<V>().read_unaligned();
        unsafe fn store(self, p: *mut f32, a: V) = p.cast::<V>().write_unaligned(a);
        unsafe fn load_bytes(self, p: *const u8) -> V = from_fn(|lane| f32::from_bits(p.add(lane).read().into()));
        unsafe fn store_bytes(self, p: *mut u8, a: V) = p.cast::<[u8; 4]>().write(a.map(|a| a.to_bits() as u8));
    }
}
