//! A subgraph as plain data, whether it came from a file or from a running interpreter.

use icbench_graph::{Activation, Padding};

use super::{TensorInfo, names};
use crate::Fault;
use crate::lower::{Alignment, SliceMasks};

/// Tensors, and operators in execution order. Nothing in it has been checked.
#[derive(Debug, Clone, Default)]
pub struct Subgraph<'a> {
    pub tensors: Vec<TensorInfo<'a>>,
    /// Indices into `tensors`, as are the outputs.
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    pub operators: Vec<Operator>,
    /// The size of the file, or of all the constants, which bounds the memory that lowering may take.
    pub stored_bytes: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Operator {
    /// The schema's `BuiltinOperator`.
    pub code: i32,
    /// The name of a custom operator, else empty.
    pub custom_name: String,
    /// Tensor indices, with -1 for an optional input that is left out.
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    pub options: Options,
}

impl Operator {
    /// The schema's name for the operator, with a custom operator's own after it.
    pub fn kind(&self) -> String {
        match names::operator(self.code) {
            Some("CUSTOM") => format!("CUSTOM {}", self.custom_name),
            Some(name) => name.into(),
            None => format!("operator {}", self.code),
        }
    }
}

/// The builtin options of all operators, each of which uses a few. Pairs are rows, then columns.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The schema's `ActivationFunctionType`.
    pub activation: i8,
    /// `None` is `VALID`.
    pub padding: Option<Padding>,
    pub stride: [i32; 2],
    pub dilation: [i32; 2],
    /// A pooling's window.
    pub filter: [i32; 2],
    pub axis: i32,
    /// Also `keep_num_dims` of a fully connected layer.
    pub keep_dims: bool,
    /// A fully connected layer's weights are in a kernel's own order.
    pub shuffled_weights: bool,
    /// A dynamic-range product quantizes its input with a zero point.
    pub asymmetric_inputs: bool,
    pub radius: i32,
    pub bias: f32,
    pub alpha: f32,
    pub beta: f32,
    /// A reshape's new shape, or the axes of a squeeze.
    pub dims: Vec<i64>,
    pub block_size: i32,
    pub batch_dims: i32,
    pub alignment: Alignment,
    pub masks: SliceMasks,
    /// A strided slice's ends count from its begins.
    pub relative_end: bool,
    /// Mirror padding repeats the edge.
    pub symmetric: bool,
    /// Which operands of a matrix product are transposed.
    pub adjoint: [bool; 2],
    /// GELU is approximated with tanh.
    pub approximate: bool,
}

impl Options {
    pub(super) fn fused_activation(&self) -> Result<Activation, Fault> {
        match self.activation {
            0 => Ok(Activation::Identity),
            1 => Ok(Activation::RELU),
            2 => Ok(Activation::Clamp { min: -1.0, max: 1.0 }),
            3 => Ok(Activation::RELU6),
            code => Err(Fault::unsupported(format!("fused activation {code} is not supported"))),
        }
    }
}
