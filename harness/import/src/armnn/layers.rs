//! How each Arm NN layer is lowered. The numbers are the enum values of its descriptor.

mod arithmetic;
mod movement;
mod windowed;

use icbench_graph::{Activation, BinaryKind, DType, Element, Layout, Op, Rounding, ValueId};

use super::decode::Layer;
use super::schema::{arg_min_max, layer, mean, permute, reduce, reshape, slice, stack};
use crate::Fault;
use crate::flatbuffer::Table;
use crate::lower::{self, Emitter, Lowered, Rule};
use arithmetic::binary;

/// Arm NN's reference back end computes quantized layers in float, which no integer rounding matches exactly. This one
/// gives a file that was converted from TFLite the answers of its source.
const ROUNDING: Rounding = Rounding::Double;

/// The rule for the layer that the schema names so.
pub fn rule<'a>(kind: &str) -> Option<Rule<Call<'a>>> {
    let lower: fn(&mut Emitter, &Call) -> Lowered = match kind {
        "Convolution2d" => |e, c| windowed::convolution(e, c, false),
        "DepthwiseConvolution2d" => |e, c| windowed::convolution(e, c, true),
        "FullyConnected" => windowed::fully_connected,
        "Pooling2d" => windowed::pool,
        "Resize" => windowed::resize,
        "ResizeBilinear" => windowed::resize_bilinear,

        "Activation" => arithmetic::activation,
        "Addition" => |e, c| binary(e, c, BinaryKind::Add),
        "Subtraction" => |e, c| binary(e, c, BinaryKind::Sub),
        "Multiplication" => |e, c| binary(e, c, BinaryKind::Mul),
        "Division" => |e, c| binary(e, c, BinaryKind::Div),
        "Minimum" => |e, c| binary(e, c, BinaryKind::Min),
        "Maximum" => |e, c| binary(e, c, BinaryKind::Max),
        "Prelu" => |e, c| binary(e, c, BinaryKind::PRelu),
        "ElementwiseBinary" => arithmetic::elementwise_binary,
        "ElementwiseUnary" => arithmetic::elementwise_unary,
        "Abs" => |e, c| c.unary(e, Activation::Abs),
        "Floor" => |e, c| c.unary(e, Activation::Floor),
        "Rsqrt" => |e, c| c.in_float(e, |e, x| e.reciprocal_root(x)),
        "BatchNormalization" => arithmetic::batch_normalization,
        "Normalization" => arithmetic::local_response_normalization,
        "L2Normalization" => arithmetic::l2_normalization,
        "Softmax" => arithmetic::softmax,
        "Mean" => |e, c| arithmetic::reduce(e, c, arithmetic::MEAN, mean::AXIS, mean::KEEP_DIMS),
        "Reduce" => {
            |e, c| arithmetic::reduce(e, c, c.descriptor.get(reduce::OPERATION)?, reduce::AXIS, reduce::KEEP_DIMS)
        }
        "ArgMinMax" => |e, c| {
            let x = c.input(0)?;
            let axis = lower::axis(c.descriptor.get::<i32>(arg_min_max::AXIS)?.into(), e.rank(x))?;
            e.index_of_extreme(x, axis, !c.descriptor.flag(arg_min_max::FUNCTION)?, c.element.dtype)
        },
        "BatchMatMul" => arithmetic::matrix_product,
        "Quantize" | "Dequantize" => |e, c| e.convert(c.input(0)?, &c.element, ROUNDING),
        "Cast" => |e, c| match (e.element(c.input(0)?).dtype, c.element.dtype) {
            (DType::F32, target) if target != DType::F32 => {
                Err(Fault::unsupported("a cast from float is not supported"))
            }
            (_, target) => e.add_as(Op::Cast, &[c.input(0)?], target.into()),
        },

        "Reshape" => |e, c| e.add(Op::Reshape { shape: c.descriptor.sizes(reshape::TARGET_SHAPE)? }, &[c.input(0)?]),
        "Transpose" => |e, c| e.add(Op::Transpose { perm: c.descriptor.sizes(permute::DIM_MAPPINGS)? }, &[c.input(0)?]),
        "Permute" => movement::permute,
        "Pad" => movement::pad,
        "Concat" | "Merger" => movement::concatenate,
        "Stack" => |e, c| {
            let parts = c.converted_inputs(e)?;
            e.stack(&parts, c.size(stack::AXIS)? as i64)
        },
        "Slice" => |e, c| {
            movement::window(e, c.input(0)?, &c.descriptor.sizes(slice::BEGIN)?, &c.descriptor.sizes(slice::SIZE)?)
        },
        "StridedSlice" => movement::strided_slice,
        "Gather" => movement::gather,
        "ChannelShuffle" => movement::shuffle_channels,
        "SpaceToDepth" => |e, c| movement::blocks(e, c, |e, x, block| e.space_to_depth(x, block)),
        "DepthToSpace" => |e, c| movement::blocks(e, c, |e, x, block| e.depth_to_space(x, block)),
        "Splitter" => return Some(Rule::Several(movement::split)),
        _ => return None,
    };
    Some(Rule::One(lower))
}

/// One value for each output of the layer, of the type that it declares. Unless `shapes_hold`, shapes may differ.
pub fn apply<'a>(
    rule: Rule<Call<'a>>,
    emit: &mut Emitter,
    call: &Call<'a>,
    shapes_hold: bool,
) -> Result<Vec<ValueId>, Fault> {
    let results = rule.apply(emit, call, call.layer.outputs.len())?;
    let declared = results.into_iter().zip(&call.layer.outputs).map(|(result, info)| {
        let result = emit.relabel(result, &info.element()?)?;
        info.fixed_shape().filter(|_| shapes_hold).map_or(Ok(result), |shape| emit.reshape(result, shape))
    });
    declared.collect()
}

/// One layer's operands.
pub struct Call<'a> {
    layer: &'a Layer<'a>,
    descriptor: Table<'a>,
    inputs: Vec<ValueId>,
    /// Of the first output.
    element: Element,
    old_depthwise_order: bool,
}

impl<'a> Call<'a> {
    pub fn new(layer: &'a Layer<'a>, inputs: Vec<ValueId>, old_depthwise_order: bool) -> Result<Self, Fault> {
        let element = layer.outputs.first().ok_or_else(|| Fault::damaged("it has no output"))?.element()?;
        Ok(Self { layer, descriptor: layer.table.table(layer::DESCRIPTOR)?, inputs, element, old_depthwise_order })
    }

    fn input(&self, index: usize) -> Lowered {
        self.inputs.get(index).copied().ok_or_else(|| Fault::damaged(format!("input {index} is missing")))
    }

    /// Every input, on the output's scale.
    fn converted_inputs(&self, emit: &mut Emitter) -> Result<Vec<ValueId>, Fault> {
        self.inputs.iter().map(|&input| emit.convert(input, &self.element, ROUNDING)).collect()
    }

    fn size(&self, id: usize) -> Result<usize, Fault> {
        Ok(self.descriptor.get::<u32>(id)? as usize)
    }

    fn pair(&self, rows: usize, columns: usize) -> Result<[usize; 2], Fault> {
        Ok([self.size(rows)?, self.size(columns)?])
    }

    /// A `DataLayout` field. Descriptors differ in its default.
    fn layout(&self, id: usize, default: Layout) -> Result<Layout, Fault> {
        match self.descriptor.get_or(id, i8::from(default == Layout::Nchw))? {
            0 => Ok(Layout::Nhwc),
            1 => Ok(Layout::Nchw),
            code => Err(unknown("data layout", code)),
        }
    }

    fn unary(&self, emit: &mut Emitter, activation: Activation) -> Lowered {
        emit.unary(self.input(0)?, activation, &self.element, ROUNDING)
    }

    /// Computes on the real values of the first input, and stores the result as the output declares.
    fn in_float(&self, emit: &mut Emitter, compute: impl FnOnce(&mut Emitter, ValueId) -> Lowered) -> Lowered {
        emit.in_float([self.input(0)?], &self.element, ROUNDING, |emit, [x]| compute(emit, x))
    }
}

fn unknown(what: &str, code: i8) -> Fault {
    Fault::unsupported(format!("{what} {code} is not supported"))
}
