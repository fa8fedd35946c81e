//! Changes that make a graph faster and keep its answers: integers exactly, floats to rounding.
//!
//! Each keeps the names and order of the inputs, outputs and probes, and takes time in proportion to the graph.

mod affine;
mod fuse;
mod layout;
mod order;
mod rewriter;
mod rule;
mod simplifier;
mod tidy;

pub use layout::{input_layout, to_layout, to_layout_with_input};
pub use rewriter::{Rewriter, prune};
pub use simplifier::optimize;
