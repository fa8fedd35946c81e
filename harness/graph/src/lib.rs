//! Internal to icbench: the graph IR, its passes and the built-in networks.
//!
//! A [`Graph`] has static shapes and is valid by construction: every node is checked as it is added, so a back end
//! may rely on each shape and index in it. The operator set is small on purpose. Readers lower what files contain
//! (fully connected layers, splits, resizes, quantized activations) into it.

mod batch;
mod classifier;
mod dot;
mod error;
pub mod eval;
mod graph;
mod infer;
pub mod networks;
mod op;
pub mod passes;
pub mod quant;
mod tensor;
mod window;

pub use error::GraphError;
pub use graph::{Graph, MAX_NODES, Node, Value, ValueId};
pub use op::{Activation, Attention, BinaryKind, Conv, Dynamic, Heads, Norm, Op, Pool, PoolKind, Rounding, Tap};
pub use tensor::{DType, Data, Element, MAX_RANK, Quantization, Scalar, Tensor, TensorType};
pub use window::{Dims, Layout, Padding, Window};
