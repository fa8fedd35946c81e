//! The inner loops, each written once against [`crate::simd::Simd`].
//!
//! Kernels take raw pointers and check nothing: [`crate::simd::Kernel::run`] states their one contract, and
//! callers meet it by declaring what the kernel will touch to [`crate::check`]. Closures are avoided around vector
//! operations, since one that is not inlined loses the instruction set.

#![allow(clippy::needless_range_loop, reason = "indexed loops over constant bounds unroll into registers")]

pub mod depthwise;
pub mod elementwise;
pub mod gemm;
pub mod operand;
pub mod peak;
pub mod planar;
pub mod requantize;
pub mod window;
