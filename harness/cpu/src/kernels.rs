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

pub mod clamp;
pub mod depthwise;
pub mod elementwise;
pub mod gemm;
pub mod math;
pub mod movement;
pub mod operand;
pub mod peak;
pub mod planar;
pub mod reduce;
pub mod requantize;
pub mod window;
pub mod winograd;
