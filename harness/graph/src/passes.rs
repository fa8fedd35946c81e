//! Changes that make a graph faster and keep its answers: integers exactly, floats to rounding.
//!
//! Each keeps the names and order of the inputs, outputs and probes, and takes time in proportion to the graph.

mod affine;
mod attention;
mod branches;
mod copies;
mod depthwise;
mod dynamic;
mod formulas;
mod fuse;
mod heads;
mod layout;
mod linear;
mod order;
mod polynomial;
mod reshapes;
mod rewriter;
mod rule;
mod simplifier;
mod tidy;
mod view;

pub use dynamic::dynamic_conv_in_floats;
pub use layout::{input_layout, to_layout, to_layout_with_input};
pub use rewriter::{Rewriter, prune};
pub use simplifier::optimize;
