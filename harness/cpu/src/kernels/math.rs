//! Activations and transcendental functions of every lane. Each passes a NaN on.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LOG2_E};

use icbench_graph::Activation;

use crate::simd::Simd;

/// The exponents whose powers are normal numbers.
pub const LEAST_EXPONENT: f32 = -86.0;
const GREATEST_EXPONENT: f32 = 87.0;

/// The value at `x` of the polynomial with these coefficients, the constant first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(s: S, x: S::V, coefficients: [f32; N]) -> S::V {
    let mut value = s.splat(coefficients[N - 1]);
    for power in 1..N {
        value = s.mul_add(value, x, s.splat(coefficients[N - 1 - power]));
    }
    value
}

/// `e^x` as two factors, for `x` between the least and the greatest exponent: a number near 1, and a power of two.
#[inline(always)]
fn exp_factors<S: Simd>(s: S, x: S::V) -> [S::V; 2] {
    // Adding this rounds to an integer, and leaves that in the low bits with the bias of a float's exponent.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    // Minimax for a relative error of 1e-7 within ln(2) / 2 of zero.
    const SERIES: [f32; 6] = [1.0, 0.999_999_7, 0.499_991_5, 0.166_676_52, 0.041_897_822, 0.008_289_291];
    let biased = s.mul_add(x, s.splat(LOG2_E), s.splat(ROUNDER));
    let rest = s.mul_add(s.sub(biased, s.splat(ROUNDER)), s.splat(-LN_2), x);
    [polynomial(s, rest, SERIES), s.shift_left(biased, s.splat_int(23))]
}

/// `e^x`, for `x` between the least and the greatest exponent.
#[inline(always)]
pub fn exp_in_range<S: Simd>(s: S, x: S::V) -> S::V {
    let [mantissa, power] = exp_factors(s, x);
    s.mul(mantissa, power)
}

/// `e^x` for any `x`. As the square of `e^(x / 2)` it overflows and vanishes where it should.
#[inline(always)]
pub fn exp<S: Simd>(s: S, x: S::V) -> S::V {
    let half = s.clamp(s.mul(x, s.splat(0.5)), s.splat(LEAST_EXPONENT), s.splat(GREATEST_EXPONENT));
    let root = exp_in_range(s, half);
    s.mul(root, root)
}

/// `numerator / (1 + e^x)`
#[inline(always)]
fn over_one_plus_exp<S: Simd>(s: S, numerator: S::V, x: S::V) -> S::V {
    let [mantissa, power] = exp_factors(s, s.clamp(x, s.splat(LEAST_EXPONENT), s.splat(GREATEST_EXPONENT)));
    s.div(numerator, s.mul_add(mantissa, power, s.splat(1.0)))
}

#[inline(always)]
pub fn sigmoid<S: Simd>(s: S, x: S::V) -> S::V {
    over_one_plus_exp(s, s.splat(1.0), s.xor(x, s.splat(-0.0)))
}

#[inline(always)]
pub fn silu<S: Simd>(s: S, x: S::V) -> S::V {
    over_one_plus_exp(s, x, s.xor(x, s.splat(-0.0)))
}

#[inline(always)]
pub fn abs<S: Simd>(s: S, x: S::V) -> S::V {
    s.and(x, s.splat_int(i32::MAX))
}

/// `x * p(x^2) / q(x^2)`, for an odd function that is flat beyond `limit`.
#[inline(always)]
fn odd_rational<S: Simd, const P: usize, const Q: usize>(s: S, x: S::V, limit: f32, p: [f32; P], q: [f32; Q]) -> S::V {
    let x = s.clamp(x, s.splat(-limit), s.splat(limit));
    let square = s.mul(x, x);
    s.div(s.mul(x, polynomial(s, square, p)), polynomial(s, square, q))
}

#[inline(always)]
pub fn tanh<S: Simd>(s: S, x: S::V) -> S::V {
    const P: [f32; 7] = [
        4.893_524_6e-3,
        6.372_619_5e-4,
        1.485_722_35e-5,
        5.122_297_3e-8,
        -8.604_672e-11,
        2.000_188e-13,
        -2.760_768_4e-16,
    ];
    const Q: [f32; 4] = [4.893_525e-3, 2.268_434_7e-3, 1.185_347_1e-4, 1.198_258_4e-6];
    odd_rational(s, x, 7.905_311, P, Q)
}

#[inline(always)]
pub fn erf<S: Simd>(s: S, x: S::V) -> S::V {
    const P: [f32; 7] =
        [1.609_603_3e-2, 2.954_6e-3, 7.349_906e-4, 5.692_506_2e-5, 2.101_024e-6, -2.770_681_5e-8, 2.726_142_4e-10];
    const Q: [f32; 5] = [1.426_473_9e-2, 7.373_329e-3, 1.682_827e-3, 2.133_740_6e-4, 1.456_607_2e-5];
    odd_rational(s, x, 4.0, P, Q)
}

/// `max(x, 0) - |x| * t(|x|)`, with the normal distribution's tail `t` as `1 / p^16` for a polynomial `p`.
///
/// That is formula 7.1.28 of Abramowitz and Stegun, which errs by 1.5e-7 and needs no exponential.
#[inline(always)]
pub fn gelu<S: Simd>(s: S, x: S::V) -> S::V {
    const P: [f32; 7] = {
        let of_erfc = [1.0, 0.070_523_078_4, 0.042_282_012_3, 0.009_270_527_2, 1.520_143e-4, 2.765_672e-4, 4.306_38e-5];
        // The sixteenth root of two, since the tail is half of erfc(x / sqrt(2)).
        let mut factor = 1.044_273_782_427_413_8;
        let mut scaled = [0.0; 7];
        let mut power = 0;
        while power < scaled.len() {
            scaled[power] = (of_erfc[power] * factor) as f32;
            factor *= std::f64::consts::FRAC_1_SQRT_2;
            power += 1;
        }
        scaled
    };
    // Further out the tail is nothing, and the power would overflow.
    let distance = s.min(s.splat(10.0), abs(s, x));
    let mut power = polynomial(s, distance, P);
    for _ in 0..4 {
        power = s.mul(power, power);
    }
    s.sub(s.max(s.splat(0.0), x), s.div(distance, power))
}

/// `(1 + tanh(u)) / 2` is the sigmoid of `2 * u`.
#[inline(always)]
pub fn gelu_tanh<S: Simd>(s: S, x: S::V) -> S::V {
    const SLOPE: f32 = -2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    over_one_plus_exp(s, x, s.mul(x, polynomial(s, s.mul(x, x), [SLOPE, SLOPE * 0.044_715])))
}

#[inline(always)]
pub fn leaky<S: Simd>(s: S, x: S::V, slope: S::V) -> S::V {
    s.mul_add(s.min(s.splat(0.0), x), slope, s.max(s.splat(0.0), x))
}

#[inline(always)]
pub fn hard_sigmoid<S: Simd>(s: S, x: S::V, alpha: f32, beta: f32) -> S::V {
    s.clamp(s.mul_add(x, s.splat(alpha), s.splat(beta)), s.splat(0.0), s.splat(1.0))
}

/// For an activation that has no vector form.
#[inline(always)]
pub fn lane_by_lane<S: Simd>(s: S, activation: Activation, x: S::V) -> S::V {
    #[inline(never)]
    fn apply(activation: Activation, lanes: &mut [f32]) {
        lanes.iter_mut().for_each(|lane| *lane = activation.apply(*lane));
    }
    let mut lanes = s.lanes(x);
    apply(activation, &mut lanes[..S::LANES]);
    // SAFETY: `lanes` holds a whole vector.
    unsafe { s.load(lanes.as_ptr()) }
}

#[cfg(test)]
mod tests {
    use icbench_graph::Activation;

    use crate::isa::Isa;
    use crate::kernels::elementwise::Activate;

    const FUNCTIONS: [Activation; 7] = {
        use Activation::{Erf, Exp, Gelu, GeluTanh, Sigmoid, Silu, Tanh};
        [Exp, Sigmoid, Silu, Tanh, Erf, Gelu, GeluTanh]
    };

    fn apply(isa: &Isa, activation: Activation, x: &[f32]) -> Vec<f32> {
        let mut y = vec![0.0; x.len()];
        let args =
            Activate { activation, input: x.as_ptr(), out: y.as_mut_ptr(), rows: 1, columns: x.len(), stride: 0 };
        // SAFETY: both are slices of one length.
        unsafe { (isa.activate)(&args) };
        y
    }

    #[test]
    fn each_function_is_near_the_reference_from_tiny_to_huge_arguments() {
        let near = (-6000..6000).map(|step| step as f32 / 500.0);
        let x: Vec<_> = near.chain([1e-20, 1e-5, 30.0, 88.0, 200.0, 1e12].into_iter().flat_map(|x| [x, -x])).collect();
        for isa in Isa::available() {
            for activation in FUNCTIONS {
                for (&x, y) in x.iter().zip(apply(isa, activation, &x)) {
                    let expected = activation.apply(x);
                    let allowed = 4e-6 * expected.abs() + 8e-7 * x.abs().min(1.0);
                    assert!(y == expected || (y - expected).abs() <= allowed, "{} {activation:?}({x}) = {y}", isa.name);
                }
            }
        }
    }

    #[test]
    fn each_function_passes_a_nan_on() {
        for isa in Isa::available() {
            assert!(
                FUNCTIONS.iter().all(|&activation| apply(isa, activation, &[f32::NAN])[0].is_nan()),
                "{}",
                isa.name
            );
        }
    }
}
