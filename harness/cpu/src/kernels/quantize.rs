//! Floats to bytes, bit for bit as [`Quantizer::apply`] defines it.

use icbench_graph::Rounding;
use icbench_graph::quant::Quantizer;

use super::math::abs;
use crate::simd::{Kernel, Simd};

pub struct Quantize {
    pub quantizer: Quantizer,
    pub from: *const [f32],
    pub to: *mut u8,
}

impl Kernel for Quantize {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, &Self { quantizer, from, to }: &Self) {
        let Quantizer { scale, zero_point, min, max, rounding } = quantizer;
        let [low, high] = [min, max].map(|bound| (bound - zero_point) as f32);
        // SAFETY: both have as many elements, under the kernel contract.
        each_vector!(from.len(), |at, lanes| unsafe {
            let steps = s.div(s.load_up_to(from.cast::<f32>().add(at), lanes), s.splat(scale));
            let is_number = sign_mask(s, s.int_sub(abs(s, steps), s.splat_int(f32::INFINITY.to_bits() as i32 + 1)));
            let steps = s.clamp(s.and(steps, is_number), s.splat(low), s.splat(high));
            let steps = if rounding == Rounding::Float { s.round(steps) } else { round_away(s, steps) };
            s.store_bytes_up_to(to.add(at), s.int_add(steps, s.splat_int(zero_point)), lanes);
        });
    }
}

/// -1 in each lane whose sign bit is set, else 0.
#[inline(always)]
fn sign_mask<S: Simd>(s: S, x: S::V) -> S::V {
    s.shift_right(x, s.splat_int(31))
}

/// The nearest integers, with ties away from zero: the whole halves in the size, plus one, halved.
#[inline(always)]
fn round_away<S: Simd>(s: S, x: S::V) -> S::V {
    let halves = abs(s, s.add(x, x));
    let nearest = s.round(halves);
    let whole = s.int_add(nearest, sign_mask(s, s.sub(halves, s.float(nearest))));
    let size = s.shift_right(s.int_add(whole, s.splat_int(1)), s.splat_int(1));
    s.int_sub(s.xor(size, sign_mask(s, x)), sign_mask(s, x))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::Isa;

    #[test]
    fn every_set_gives_the_reference_bytes_around_each_tie_and_at_the_extremes() {
        let ties = (-600..600).map(|half| half as f32 / 4.0).flat_map(|x| [x.next_down(), x, x.next_up()]);
        let floats: Vec<_> = ties.chain([f32::NAN, -f32::NAN, f32::INFINITY, f32::MIN, -0.0]).collect();
        for (scale, rounding) in [(0.5, Rounding::Float), (0.5, Rounding::Double), (0.3, Rounding::Double)] {
            let quantizer = Quantizer { scale, zero_point: -3, min: -128, max: 127, rounding };
            let expected: Vec<_> = floats.iter().map(|&x| quantizer.apply(x) as u8).collect();
            for isa in Isa::available() {
                let mut bytes = vec![0; floats.len()];
                // SAFETY: both are slices of one length.
                unsafe { (isa.quantize)(&Quantize { quantizer, from: &floats[..], to: bytes.as_mut_ptr() }) };
                assert_eq!(bytes, expected, "{} {rounding:?}", isa.name);
            }
        }
    }
}
