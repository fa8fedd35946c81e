//! How each TFLite operator is lowered. Quantized ones follow LiteRT's reference kernels.

mod arithmetic;
mod hybrid;
mod layers;
mod movement;

use icbench_graph::{Activation, BinaryKind, DType, Element, Op, PoolKind, Rounding, ValueId};

use super::Options;
use crate::Fault;
use crate::lower::{self, Emitter, Lowered, Rule};
use arithmetic::{Reduction, activation, binary, extreme, reduce};

const ROUNDING: Rounding = Rounding::Double;

/// The rule for the operator that the schema names so.
pub fn rule<'a>(kind: &str) -> Option<Rule<Call<'a>>> {
    let lower: fn(&mut Emitter, &Call) -> Lowered = match kind {
        "CONV_2D" => |e, c| layers::convolution(e, c, false),
        "DEPTHWISE_CONV_2D" => |e, c| layers::convolution(e, c, true),
        "FULLY_CONNECTED" => layers::fully_connected,
        "BATCH_MATMUL" => layers::matrix_product,
        "MAX_POOL_2D" => |e, c| layers::pool(e, c, PoolKind::Max),
        "AVERAGE_POOL_2D" => |e, c| layers::pool(e, c, PoolKind::Average),
        "L2_POOL_2D" => |e, c| layers::pool(e, c, PoolKind::L2),
        "SOFTMAX" => layers::softmax,
        "LOG_SOFTMAX" => |e, c| c.in_float(e, |e, x| e.log_softmax(x, &[lower::axis(-1, e.rank(x))?])),
        "L2_NORMALIZATION" => layers::l2_normalization,
        "LOCAL_RESPONSE_NORMALIZATION" => layers::local_response_normalization,
        "RESIZE_BILINEAR" => |e, c| layers::resize(e, c, true),
        "RESIZE_NEAREST_NEIGHBOR" => |e, c| layers::resize(e, c, false),

        "ADD" => |e, c| binary(e, c, BinaryKind::Add),
        "SUB" => |e, c| binary(e, c, BinaryKind::Sub),
        "MUL" => |e, c| binary(e, c, BinaryKind::Mul),
        "DIV" => |e, c| binary(e, c, BinaryKind::Div),
        "MINIMUM" => |e, c| extreme(e, c, BinaryKind::Min),
        "MAXIMUM" => |e, c| extreme(e, c, BinaryKind::Max),
        "PRELU" => arithmetic::prelu,
        "ADD_N" => arithmetic::add_all,
        "SQUARED_DIFFERENCE" => arithmetic::squared_difference,
        "RELU" => |e, c| activation(e, c, Activation::RELU),
        "RELU6" => |e, c| activation(e, c, Activation::RELU6),
        "RELU_N1_TO_1" => |e, c| activation(e, c, Activation::Clamp { min: -1.0, max: 1.0 }),
        "RELU_0_TO_1" => |e, c| activation(e, c, Activation::Clamp { min: 0.0, max: 1.0 }),
        "LEAKY_RELU" => |e, c| activation(e, c, Activation::LeakyRelu { alpha: c.options.alpha }),
        "ELU" => |e, c| activation(e, c, Activation::Elu { alpha: 1.0 }),
        "LOGISTIC" => |e, c| activation(e, c, Activation::Sigmoid),
        "TANH" => |e, c| activation(e, c, Activation::Tanh),
        "HARD_SWISH" => |e, c| activation(e, c, Activation::HardSwish),
        "FLOOR" => |e, c| activation(e, c, Activation::Floor),
        "ABS" => |e, c| activation(e, c, Activation::Abs),
        "SQRT" => |e, c| activation(e, c, Activation::Sqrt),
        "EXP" => |e, c| activation(e, c, Activation::Exp),
        "LOG" => |e, c| activation(e, c, Activation::Ln),
        "NEG" => |e, c| c.in_float(e, |e, x| e.with_scalar(BinaryKind::Mul, x, -1.0)),
        "SQUARE" => |e, c| c.in_float(e, |e, x| e.binary(BinaryKind::Mul, x, x)),
        "RSQRT" => |e, c| c.in_float(e, |e, x| e.reciprocal_root(x)),
        "POW" => |e, c| c.in_float(e, |e, x| e.power(x, e.known(c.input(1)?, "the exponent")?.as_ref())),
        "GELU" => arithmetic::gelu,
        "MEAN" => |e, c| reduce(e, c, Reduction::Mean),
        "SUM" => |e, c| reduce(e, c, Reduction::Sum),
        "REDUCE_MAX" => |e, c| reduce(e, c, Reduction::Max),
        "REDUCE_MIN" => |e, c| reduce(e, c, Reduction::Min),
        "REDUCE_PROD" => arithmetic::product_of_lengths,
        "ARG_MAX" => |e, c| arithmetic::index_of_extreme(e, c, false),
        "ARG_MIN" => |e, c| arithmetic::index_of_extreme(e, c, true),
        "QUANTIZE" => |e, c| e.convert(c.real(e, 0)?, c.element(), ROUNDING),
        "DEQUANTIZE" => |e, c| e.float(c.input(0)?),
        "CAST" => |e, c| e.add_as(Op::Cast, &[c.input(0)?], c.element().dtype.into()),

        "RESHAPE" => movement::reshape,
        "SQUEEZE" => movement::squeeze,
        "EXPAND_DIMS" => |e, c| e.stack(&[c.input(0)?], c.integer(e, 1)?),
        "SHAPE" => movement::shape,
        "TRANSPOSE" => movement::transpose,
        "PAD" | "PADV2" => movement::pad,
        "MIRROR_PAD" => movement::mirror_pad,
        "CONCATENATION" => movement::concatenate,
        "PACK" => |e, c| e.stack(&c.all_inputs()?, c.options.axis.into()),
        "SLICE" => movement::slice,
        "STRIDED_SLICE" => movement::strided_slice,
        "REVERSE_V2" => movement::reverse,
        "GATHER" => movement::gather,
        "TILE" => movement::tile,
        "BROADCAST_TO" => |e, c| movement::broadcast(e, c.input(0)?, &c.sizes(e, 1)?),
        "FILL" => |e, c| movement::broadcast(e, c.input(1)?, &c.sizes(e, 0)?),
        "SPACE_TO_DEPTH" => |e, c| e.space_to_depth(c.input(0)?, size(c.options.block_size, "a block size")?),
        "DEPTH_TO_SPACE" => |e, c| e.depth_to_space(c.input(0)?, size(c.options.block_size, "a block size")?),
        "SPACE_TO_BATCH_ND" => movement::space_to_batch,
        "BATCH_TO_SPACE_ND" => movement::batch_to_space,
        "SPLIT" => return Some(Rule::Several(movement::split_evenly)),
        "SPLIT_V" => return Some(Rule::Several(movement::split)),
        "UNPACK" => return Some(Rule::Several(movement::unpack)),
        _ => return None,
    };
    Some(Rule::One(lower))
}

/// One value for each output of the call, of the element type that the output declares.
pub fn apply<'a>(rule: Rule<Call<'a>>, emit: &mut Emitter, call: &Call<'a>) -> Result<Vec<ValueId>, Fault> {
    let results = rule.apply(emit, call, call.outputs.len())?;
    results.into_iter().zip(&call.outputs).map(|(result, element)| emit.relabel(result, element)).collect()
}

/// One operator's operands.
pub struct Call<'a> {
    inputs: Vec<Option<ValueId>>,
    /// At least one.
    outputs: Vec<Element>,
    options: &'a Options,
}

impl<'a> Call<'a> {
    pub fn new(inputs: Vec<Option<ValueId>>, outputs: Vec<Element>, options: &'a Options) -> Result<Self, Fault> {
        if outputs.is_empty() {
            return Err(Fault::damaged("it has no output"));
        }
        Ok(Self { inputs, outputs, options })
    }

    /// The element type of the first output.
    pub fn element(&self) -> &Element {
        &self.outputs[0]
    }

    pub fn input(&self, index: usize) -> Lowered {
        self.optional(index).ok_or_else(|| Fault::damaged(format!("input {index} is missing")))
    }

    fn optional(&self, index: usize) -> Option<ValueId> {
        self.inputs.get(index).copied().flatten()
    }

    /// One input or more.
    fn all_inputs(&self) -> Result<Vec<ValueId>, Fault> {
        (0..self.inputs.len().max(1)).map(|index| self.input(index)).collect()
    }

    /// An input that must be float or quantized.
    fn real(&self, emit: &Emitter, index: usize) -> Lowered {
        let x = self.input(index)?;
        match emit.element(x) {
            element if element.dtype == DType::F32 || element.per_tensor().is_some() => Ok(x),
            element => Err(Fault::unsupported(format!("it is not supported on {} without a scale", element.dtype))),
        }
    }

    /// Computes on the real values of the first input, and stores the result as the output declares.
    fn in_float(&self, emit: &mut Emitter, compute: impl FnOnce(&mut Emitter, ValueId) -> Lowered) -> Lowered {
        emit.in_float([self.real(emit, 0)?], self.element(), ROUNDING, |emit, [x]| compute(emit, x))
    }

    /// An input that must be known when the model is loaded, such as a shape or a list of axes.
    fn integers(&self, emit: &Emitter, index: usize) -> Result<Vec<i64>, Fault> {
        let tensor = emit.known(self.input(index)?, &format!("input {index}"))?;
        lower::integers(&tensor).ok_or_else(|| Fault::damaged(format!("input {index} must be int32 or int64")))
    }

    fn integer(&self, emit: &Emitter, index: usize) -> Result<i64, Fault> {
        match self.integers(emit, index)?[..] {
            [only] => Ok(only),
            _ => Err(Fault::damaged(format!("input {index} must be a single number"))),
        }
    }

    fn sizes(&self, emit: &Emitter, index: usize) -> Result<Vec<usize>, Fault> {
        lower::sizes(&self.integers(emit, index)?, &format!("an entry of input {index}"))
    }
}

fn size(value: i32, what: &str) -> Result<usize, Fault> {
    Ok(lower::sizes(&[value.into()], what)?[0])
}
