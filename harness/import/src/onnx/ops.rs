//! The supported operators, and what their lowerings share.

mod arithmetic;
mod attention;
mod constants;
mod dynamic;
mod einsum;
mod folded;
mod fused;
mod linear;
mod movement;
mod normalization;
mod quantized;
mod reduce;
mod resize;
mod window;

use std::sync::Arc;

use icbench_graph::{Activation, BinaryKind, PoolKind, Tensor, ValueId};

use super::allowance::Allowance;
use super::integer::{Integers, relabel};
use super::node::Node;
use super::tensor::TensorReader;
use crate::Fault;
use crate::lower::{self, Emitter, Lowered};
use reduce::Reduction;

/// Adds a node's work to the graph, and returns its first output.
pub type Lowering = fn(&mut Call<'_, '_>) -> Lowered;

pub fn lowering(node: &Node<'_>) -> Result<Lowering, Fault> {
    let lowering = match node.domain {
        "" => standard(node.op_type),
        "com.microsoft" => microsoft(node.op_type),
        _ => None,
    };
    lowering.map_or_else(|| unsupported("this operator"), Ok)
}

fn standard(op_type: &str) -> Option<Lowering> {
    Some(match op_type {
        "Conv" => window::conv,
        "MaxPool" => |call| window::pool(call, PoolKind::Max),
        "AveragePool" => |call| window::pool(call, PoolKind::Average),
        "LpPool" => window::lp_pool,
        "Gemm" => linear::gemm,
        "MatMul" => linear::mat_mul,
        "Einsum" => einsum::einsum,
        "Attention" => attention::attention,

        "Add" => |call| arithmetic::binary(call, BinaryKind::Add),
        "Sub" => |call| arithmetic::binary(call, BinaryKind::Sub),
        "Mul" => arithmetic::mul,
        "Div" => |call| arithmetic::binary(call, BinaryKind::Div),
        "PRelu" => |call| arithmetic::binary(call, BinaryKind::PRelu),
        "Sum" => |call| arithmetic::variadic(call, BinaryKind::Add),
        "Min" => |call| arithmetic::variadic(call, BinaryKind::Min),
        "Max" => |call| arithmetic::variadic(call, BinaryKind::Max),
        "Mean" => arithmetic::mean,
        "Pow" => arithmetic::pow,
        "Neg" => arithmetic::neg,
        "Ceil" => arithmetic::ceil,
        "Reciprocal" => arithmetic::reciprocal,
        "Cast" => arithmetic::cast,
        "Clip" => arithmetic::clip,
        "Gelu" => arithmetic::gelu,
        "Mish" => arithmetic::mish,
        "Swish" => arithmetic::swish,
        "LeakyRelu" => arithmetic::leaky_relu,
        "Elu" => |call| call.unary(Activation::Elu { alpha: call.float("alpha", 1.0)? }),
        "HardSigmoid" => |call| {
            call.unary(Activation::HardSigmoid { alpha: call.float("alpha", 0.2)?, beta: call.float("beta", 0.5)? })
        },
        "Relu" => |call| call.unary(Activation::RELU),
        "Sigmoid" => |call| call.unary(Activation::Sigmoid),
        "Tanh" => |call| call.unary(Activation::Tanh),
        "HardSwish" => |call| call.unary(Activation::HardSwish),
        "Softplus" => |call| call.unary(Activation::Softplus),
        "Floor" => |call| call.unary(Activation::Floor),
        "Abs" => |call| call.unary(Activation::Abs),
        "Sqrt" => |call| call.unary(Activation::Sqrt),
        "Exp" => |call| call.unary(Activation::Exp),
        "Log" => |call| call.unary(Activation::Ln),
        "Erf" => |call| call.unary(Activation::Erf),

        "BatchNormalization" => normalization::batch,
        "InstanceNormalization" => normalization::instance,
        "GroupNormalization" => normalization::group,
        "LayerNormalization" => normalization::layer,
        "LRN" => normalization::local_response,
        "LpNormalization" => normalization::lp,
        "Softmax" => normalization::softmax,
        "LogSoftmax" => normalization::log_softmax,

        "GlobalAveragePool" => |call| reduce::global(call, Reduction::Mean),
        "GlobalMaxPool" => |call| reduce::global(call, Reduction::Max),
        "GlobalLpPool" => |call| window::require_p2(call).and_then(|()| reduce::global(call, Reduction::L2)),
        "ReduceMean" => |call| reduce::along_axes(call, Reduction::Mean),
        "ReduceSum" => |call| reduce::along_axes(call, Reduction::Sum),
        "ReduceMax" => |call| reduce::along_axes(call, Reduction::Max),
        "ReduceMin" => |call| reduce::along_axes(call, Reduction::Min),
        "ReduceSumSquare" => |call| reduce::along_axes(call, Reduction::SumSquare),
        "ReduceL2" => |call| reduce::along_axes(call, Reduction::L2),
        "ArgMax" => reduce::arg_max,

        "Identity" => |call| call.input(0),
        "Dropout" => movement::dropout,
        "Reshape" => movement::reshape,
        "Flatten" => movement::flatten,
        "Squeeze" => movement::squeeze,
        "Unsqueeze" => movement::unsqueeze,
        "Transpose" => movement::transpose,
        "Concat" => movement::concat,
        "Split" => movement::split,
        "Slice" => movement::slice,
        "Gather" => movement::gather,
        "GatherND" => movement::gather_nd,
        "Pad" => movement::pad,
        "Expand" => movement::expand,
        "Tile" => movement::tile,
        "Resize" | "Upsample" => resize::resize,

        "Constant" => constants::constant,
        "ConstantOfShape" => constants::constant_of_shape,
        "Shape" => constants::shape,
        "Size" => |call| call.emit.constant(Tensor::new([], vec![call.emit.graph.ty(call.input(0)?).count() as i64])),
        "Range" => constants::range,
        "ReduceProd" => constants::product,
        "Mod" => constants::modulo,
        "Equal" => |call| constants::compare(call, |a, b| a == b),
        "Less" => |call| constants::compare(call, |a, b| a < b),
        "LessOrEqual" => |call| constants::compare(call, |a, b| a <= b),
        "Greater" => |call| constants::compare(call, |a, b| a > b),
        "GreaterOrEqual" => |call| constants::compare(call, |a, b| a >= b),
        "And" => |call| constants::compare(call, |a, b| a != 0.0 && b != 0.0),
        "Or" => |call| constants::compare(call, |a, b| a != 0.0 || b != 0.0),
        "Xor" => |call| constants::compare(call, |a, b| (a != 0.0) != (b != 0.0)),
        "Not" => |call| folded::test(call, |x| x == 0.0),
        "IsNaN" => |call| folded::test(call, f64::is_nan),
        "Sin" => |call| folded::map(call, f64::sin),
        "Cos" => |call| folded::map(call, f64::cos),
        "Tan" => |call| folded::map(call, f64::tan),
        "Asin" => |call| folded::map(call, f64::asin),
        "Acos" => |call| folded::map(call, f64::acos),
        "Atan" => |call| folded::map(call, f64::atan),
        "Sinh" => |call| folded::map(call, f64::sinh),
        "Cosh" => |call| folded::map(call, f64::cosh),
        "Asinh" => |call| folded::map(call, f64::asinh),
        "Acosh" => |call| folded::map(call, f64::acosh),
        "Atanh" => |call| folded::map(call, f64::atanh),
        "Round" => |call| folded::map(call, f64::round_ties_even),
        "Sign" => |call| folded::map(call, |x| if x == 0.0 { 0.0 } else { x.signum() }),
        "CumSum" => folded::cumulative_sum,
        "Trilu" => folded::triangle,
        "GatherElements" => folded::gather_elements,
        "ScatterND" => folded::scatter_nd,
        "Where" => constants::select,

        "QuantizeLinear" => quantized::quantize,
        "DequantizeLinear" => quantized::dequantize,
        "QLinearConv" => quantized::conv,
        "QLinearMatMul" => quantized::mat_mul,
        "DynamicQuantizeLinear" => dynamic::quantize,
        "ConvInteger" => dynamic::conv_integer,
        "MatMulInteger" => dynamic::mat_mul_integer,
        _ => return None,
    })
}

/// The operators that ONNX Runtime's quantizer and optimizer write.
fn microsoft(op_type: &str) -> Option<Lowering> {
    Some(match op_type {
        "QuantizeLinear" => quantized::quantize,
        "DequantizeLinear" => quantized::dequantize,
        "QLinearConv" => quantized::conv,
        "DynamicQuantizeMatMul" => dynamic::quantize_and_multiply,
        "MatMulIntegerToFloat" => dynamic::mat_mul_to_float,
        "Gelu" => |call| call.unary(Activation::Gelu),
        "BiasGelu" => fused::bias_gelu,
        "SkipLayerNormalization" => fused::skip_layer_norm,
        "FusedMatMul" => fused::mat_mul,
        "QGemm" => quantized::gemm,
        "QLinearConcat" => quantized::concat,
        "QLinearSoftmax" => quantized::softmax,
        "QLinearAdd" => |call| quantized::around(call, 2, |call| arithmetic::binary(call, BinaryKind::Add)),
        "QLinearMul" => |call| quantized::around(call, 2, |call| arithmetic::binary(call, BinaryKind::Mul)),
        "QLinearSigmoid" => |call| quantized::around(call, 1, |call| call.unary(Activation::Sigmoid)),
        "QLinearLeakyRelu" => |call| quantized::around(call, 1, arithmetic::leaky_relu),
        "QLinearAveragePool" => |call| quantized::around(call, 1, |call| window::pool(call, PoolKind::Average)),
        "QLinearGlobalAveragePool" => |call| quantized::around(call, 1, |call| reduce::global(call, Reduction::Mean)),
        _ => return None,
    })
}

/// One node being lowered.
pub struct Call<'c, 'file> {
    pub node: &'c Node<'file>,
    pub opset: i64,
    pub inputs: Vec<Option<ValueId>>,
    /// The outputs after the first, for an operator that has them.
    pub later_outputs: Vec<ValueId>,
    pub emit: Emitter<'c>,
    pub tensors: &'c mut TensorReader<'file>,
    pub integers: &'c mut Integers,
    pub allowance: &'c mut Allowance,
}

impl Call<'_, '_> {
    fn optional(&self, index: usize) -> Option<ValueId> {
        self.inputs.get(index).copied().flatten()
    }

    fn input(&self, index: usize) -> Lowered {
        self.optional(index).ok_or_else(|| Fault::damaged(format!("input {index} is missing")))
    }

    /// The data of a value that must be known before the model runs.
    fn known(&self, id: ValueId) -> Result<Arc<Tensor>, Fault> {
        let (graph, value) = (&*self.emit.graph, self.emit.graph.value(id));
        value.constant.clone().ok_or_else(|| {
            // A chain that starts at a constant was left unfolded only for its cost.
            let earlier =
                |&id: &ValueId| graph.producer(id).filter(|node| node.inputs.len() == 1).map(|node| node.inputs[0]);
            let cause = if std::iter::successors(Some(id), earlier).take(16).any(|id| graph.constant(id).is_some()) {
                "is too large to compute while reading"
            } else {
                "must be a constant, or follow from shapes"
            };
            Fault::unsupported(format!("{:?} {cause}", value.name))
        })
    }

    fn constant(&self, index: usize) -> Result<Arc<Tensor>, Fault> {
        self.known(self.input(index)?)
    }

    fn optional_constant(&self, index: usize) -> Result<Option<Arc<Tensor>>, Fault> {
        self.optional(index).map(|id| self.known(id)).transpose()
    }

    /// A list of integers that old opsets give as the attribute `name`, and new ones as input `index`.
    fn optional_list(&self, name: &str, index: usize) -> Result<Option<Vec<i64>>, Fault> {
        let Some(tensor) = self.optional_constant(index)? else { return self.node.ints(name) };
        lower::integers(&tensor).map(Some).ok_or_else(|| Fault::damaged(format!("its {name} must be integers")))
    }

    fn list(&self, name: &str, index: usize) -> Result<Vec<i64>, Fault> {
        self.optional_list(name, index)?.ok_or_else(|| missing(name))
    }

    fn floats(&self, index: usize) -> Result<Vec<f32>, Fault> {
        let values = self.constant(index)?.values().map(<[f32]>::to_vec);
        values.ok_or_else(|| Fault::damaged(format!("input {index} must hold floats")))
    }

    fn float(&self, name: &str, default: f32) -> Result<f32, Fault> {
        Ok(self.node.float(name)?.unwrap_or(default))
    }

    /// The attribute `axis`, as an axis of `x`.
    fn axis(&self, x: ValueId, default: i64) -> Result<usize, Fault> {
        lower::axis(self.node.int("axis")?.unwrap_or(default), self.emit.rank(x))
    }

    /// `x` without the scale that quantizing gave it: to ONNX's other operators it is just integers.
    fn plain(&mut self, x: ValueId) -> Lowered {
        let element = self.emit.element(x).dtype.into();
        relabel(&mut self.emit, x, element)
    }

    /// Adds a constant that was worked out here rather than by the graph's folding.
    fn computed(&mut self, tensor: Tensor) -> Lowered {
        self.allowance.compute(tensor.bytes().len())?;
        self.emit.constant(tensor)
    }

    fn unary(&mut self, activation: Activation) -> Lowered {
        self.emit.add(icbench_graph::Op::Unary(activation), &[self.input(0)?])
    }
}

fn missing(name: &str) -> Fault {
    Fault::damaged(format!("it has no {name}"))
}

fn unsupported<T>(what: impl std::fmt::Display) -> Result<T, Fault> {
    Err(Fault::unsupported(format!("{what} is not supported")))
}
