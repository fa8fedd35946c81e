//! The inner loops, each written once against [`crate::simd::Simd`].
//!
//! Kernels take raw pointers and check nothing: [`crate::simd::Kernel::run`] states their one contract, and
//! callers meet it by declaring what the kernel will touch to [`crate::check`]. Closures are avoided around vector
//! operations, since one that is not inlined loses the instruction set.

#![allow(clippy::needless_range_loop, reason = "indexed loops over constant bounds unroll into registers")]

/// Runs the body for each vector of `$count` floats, with its first float and its lanes, which are a constant in all
/// but the last.
macro_rules! each_vector {
    ($count:expr, |$at:ident, $lanes:ident| $body:expr) => {{
        let count: usize = $count;
        let mut $at = 0;
        while $at + S::LANES <= count {
            let $lanes = S::LANES;
            $body;
            $at += S::LANES;
        }
        if $at < count {
            let $lanes = count - $at;
            $body;
        }
    }};
}

/// Expands `$map!(x => y)`, with the expression of an activation for a vector `x`, in an arm for each activation.
macro_rules! by_activation {
    ($s:ident, $activation:expr, $map:ident) => {{
        use icbench_graph::Activation;
        use $crate::kernels::math;
        match $activation {
            Activation::Identity => $map!(x => x),
            Activation::Clamp { min, max: f32::INFINITY } => $map!(x => $s.max($s.splat(min), x)),
            Activation::Clamp { min, max } => $map!(x => $s.clamp(x, $s.splat(min), $s.splat(max))),
            Activation::LeakyRelu { alpha } => $map!(x => math::leaky($s, x, $s.splat(alpha))),
            Activation::HardSigmoid { alpha, beta } => $map!(x => math::hard_sigmoid($s, x, alpha, beta)),
            Activation::HardSwish => $map!(x => $s.mul(x, math::hard_sigmoid($s, x, 1.0 / 6.0, 0.5))),
            Activation::Sigmoid => $map!(x => math::sigmoid($s, x)),
            Activation::Silu => $map!(x => math::silu($s, x)),
            Activation::Gelu => $map!(x => math::gelu($s, x)),
            Activation::GeluTanh => $map!(x => math::gelu_tanh($s, x)),
            Activation::Tanh => $map!(x => math::tanh($s, x)),
            Activation::Erf => $map!(x => math::erf($s, x)),
            Activation::Exp => $map!(x => math::exp($s, x)),
            Activation::Abs => $map!(x => math::abs($s, x)),
            Activation::Sqrt => $map!(x => $s.sqrt(x)),
            rare => $map!(x => math::lane_by_lane($s, rare, x)),
        }
    }};
}

pub mod bf16;
pub mod clamp;
pub mod depthwise;
pub mod dynamic;
pub mod elementwise;
pub mod gemm;
pub mod math;
pub mod matrix_unit;
pub mod movement;
pub mod operand;
pub mod peak;
pub mod planar;
pub mod quantize;
pub mod reduce;
pub mod requantize;
pub mod window;
pub mod winograd;
