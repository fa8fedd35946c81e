//! Writes float networks in the operators that LiteRT hands to XNNPACK, with activations fused where TFLite can.

mod file;

use std::borrow::Cow;

use icbench_graph::{Activation, BinaryKind, Conv, DType, Graph, Layout, Node, Op, Padding, Pool, PoolKind};
use icbench_graph::{Tensor, ValueId, Window, passes};

use super::schema::{arithmetic, conv, depthwise, pool, reducer, softmax, tag, window};
use crate::Fault;
use crate::flatbuffer::NewTable;
use crate::stated::{Stated, own};
use file::{Index, NewFile};

/// The `.tflite` file of a float graph, such as a built-in network's. It computes in NHWC and takes NHWC images, and
/// `stated` is in its metadata.
pub fn write(graph: &Graph, stated: &Stated) -> Result<Vec<u8>, Fault> {
    let graph = &match passes::input_layout(graph) {
        Some(layout) => passes::to_layout_with_input(graph, Layout::Nhwc, layout)?,
        None => passes::to_layout(graph, Layout::Nhwc)?,
    };
    let mut writer = Writer { graph, file: NewFile::default(), tensors: vec![None; graph.value_count()] };
    let inputs = graph.inputs().iter().map(|&id| writer.tensor(id)).collect::<Result<_, _>>()?;
    for node in graph.nodes() {
        let refusal = |reason| Fault::unsupported(format!("{} ({}): {reason}", node.name, node.op.name()));
        let output = writer.node(node).map_err(refusal)?;
        writer.file.rename(output, &graph.value(node.output).name);
        writer.tensors[node.output.index()] = Some(output);
    }
    let outputs = graph.outputs().iter().map(|&id| writer.tensor(id)).collect::<Result<_, _>>()?;
    writer.file.finish(inputs, outputs, own::encode(stated)?)
}

fn unwritable<T>(what: &str) -> Result<T, Fault> {
    Err(Fault::unsupported(format!("{what} cannot be written to a .tflite file")))
}

struct Writer<'a> {
    graph: &'a Graph,
    file: NewFile<'a>,
    /// The tensor of each value that has been written.
    tensors: Vec<Option<Index>>,
}

impl<'a> Writer<'a> {
    fn tensor(&mut self, id: ValueId) -> Result<Index, Fault> {
        let value = self.graph.value(id);
        if value.ty.dtype() != DType::F32 {
            return unwritable(&format!("the {} tensor {:?}", value.ty.dtype(), value.name));
        }
        Ok(*self.tensors[id.index()].get_or_insert_with(|| {
            let index = match self.graph.constant(id) {
                Some(tensor) => self.file.constant(Cow::Borrowed(tensor)),
                None => self.file.variable(&value.ty.shape),
            };
            self.file.rename(index, &value.name);
            index
        }))
    }

    fn node(&mut self, node: &'a Node) -> Result<Index, Fault> {
        let inputs = node.inputs.iter().map(|&id| self.tensor(id)).collect::<Result<Vec<_>, _>>()?;
        let (x, ty) = (inputs[0], self.graph.ty(node.output));
        let shape = &ty.shape[..];
        match &node.op {
            _ if ty.dtype() != DType::F32 => unwritable("a result that is not float"),
            Op::Conv(conv) if conv.layout == Layout::Nhwc => self.convolution(conv, &inputs, shape),
            Op::Pool(pool) if pool.layout == Layout::Nhwc => self.pool(pool, node, x),
            Op::Binary { kind, activation, .. } => self.binary(*kind, [x, inputs[1]], *activation, shape),
            Op::Unary(activation) => self.activation(x, *activation),
            Op::ScaleShift { axis, scale, shift } => {
                let along: Vec<_> = (0..shape.len()).map(|a| if a == *axis { shape[a] } else { 1 }).collect();
                let [scale, shift] =
                    [scale, shift].map(|v| self.file.constant(Cow::Owned(Tensor::new(&*along, v.clone()))));
                let scaled = self.binary(BinaryKind::Mul, [x, scale], Activation::Identity, shape)?;
                self.binary(BinaryKind::Add, [scaled, shift], Activation::Identity, shape)
            }
            Op::Mean { axes, .. } => Ok(self.mean(x, axes, shape)),
            Op::Softmax { axis, beta } if axis + 1 == shape.len() => {
                let options = NewTable::default().number(softmax::BETA, *beta);
                Ok(self.file.operator("SOFTMAX", &[x], Some((tag::SOFTMAX, options)), shape))
            }
            Op::Reshape { .. } => {
                let target = self.file.integers(&[shape.len()], shape);
                Ok(self.file.operator("RESHAPE", &[x, target], None, shape))
            }
            Op::Transpose { perm } => {
                let perm = self.file.integers(&[perm.len()], perm);
                Ok(self.file.operator("TRANSPOSE", &[x, perm], None, shape))
            }
            Op::Pad { before, after, value } => Ok(self.pad(x, before, after, *value)),
            _ => unwritable("this operator"),
        }
    }

    fn convolution(&mut self, conv: &'a Conv, inputs: &[Index], shape: &[usize]) -> Result<Index, Fault> {
        let (x, options) = self.windowed(inputs[0], &conv.window, 0.0);
        let residual = inputs.get(1);
        let (fused, rest) = if residual.is_some() { (0, Activation::Identity) } else { split(conv.activation) };
        let [rows, columns] = conv.window.dilation.map(|step| step as i32);
        let bias = self.file.constant(Cow::Borrowed(&conv.bias));
        let y = if conv.groups > 1 && conv.weights.shape()[3] == 1 {
            let weights = self.file.constant(Cow::Owned(conv.weights.transposed(&[3, 1, 2, 0])));
            let multiplier = (shape[3] / conv.groups) as i32;
            let options = options
                .number(depthwise::DEPTH_MULTIPLIER, multiplier)
                .number(depthwise::ACTIVATION, fused)
                .number(depthwise::DILATION_W, columns)
                .number(depthwise::DILATION_H, rows);
            self.file.operator("DEPTHWISE_CONV_2D", &[x, weights, bias], Some((tag::DEPTHWISE, options)), shape)
        } else {
            let weights = self.file.constant(Cow::Borrowed(&conv.weights));
            let options = options
                .number(conv::ACTIVATION, fused)
                .number(conv::DILATION_W, columns)
                .number(conv::DILATION_H, rows);
            self.file.operator("CONV_2D", &[x, weights, bias], Some((tag::CONV, options)), shape)
        };
        match residual {
            Some(&residual) => self.binary(BinaryKind::Add, [y, residual], conv.activation, shape),
            None => self.activation(y, rest),
        }
    }

    fn pool(&mut self, pool: &Pool, node: &Node, x: Index) -> Result<Index, Fault> {
        let (input, shape) = (self.file.shape(x), &self.graph.ty(node.output).shape);
        let (kind, fill) = match pool.kind {
            PoolKind::Average
                if pool.window.pad_before == [0, 0] && pool.window.size == input[1..3] && shape[1..3] == [1, 1] =>
            {
                let mean = self.mean(x, &[1, 2], shape);
                return self.activation(mean, pool.activation);
            }
            _ if pool.window.dilation != [1, 1] => return unwritable("dilated pooling"),
            // XNNPACK takes a padding with zeros, but not one with another value.
            PoolKind::Max if self.is_rectified(node.inputs[0]) => ("MAX_POOL_2D", 0.0),
            PoolKind::Max => ("MAX_POOL_2D", f32::NEG_INFINITY),
            _ if padding_code(&pool.window, &input).is_none() => return unwritable("an average with this padding"),
            PoolKind::Average => ("AVERAGE_POOL_2D", 0.0),
            PoolKind::L2 => ("L2_POOL_2D", 0.0),
        };
        let ((x, options), (fused, rest)) = (self.windowed(x, &pool.window, fill), split(pool.activation));
        let [rows, columns] = pool.window.size.map(|length| length as i32);
        let options = options
            .number(pool::FILTER_WIDTH, columns)
            .number(pool::FILTER_HEIGHT, rows)
            .number(pool::ACTIVATION, fused);
        let y = self.file.operator(kind, &[x], Some((tag::POOL, options)), shape);
        self.activation(y, rest)
    }

    /// Whether `id` is known never to be negative.
    fn is_rectified(&self, id: ValueId) -> bool {
        match self.graph.producer(id).map(|node| &node.op) {
            Some(Op::Conv(Conv { activation, .. }) | Op::Unary(activation)) => {
                activation.bounds().is_some_and(|(min, max)| min.min(max) >= 0.0)
            }
            _ => false,
        }
    }

    /// The input of a windowed operator, padded with `fill` if TFLite has no name for the window's padding, and
    /// the options that all such operators start with.
    fn windowed(&mut self, mut x: Index, window: &Window, fill: f32) -> (Index, NewTable<'a>) {
        let code = padding_code(window, &self.file.shape(x)).unwrap_or_else(|| {
            let [before, after] = [window.pad_before, window.pad_after].map(|[rows, columns]| [0, rows, columns, 0]);
            x = self.pad(x, &before, &after, fill);
            VALID
        });
        let [rows, columns] = window.stride.map(|step| step as i32);
        let options = NewTable::default().number(window::PADDING, code);
        (x, options.number(window::STRIDE_W, columns).number(window::STRIDE_H, rows))
    }

    fn pad(&mut self, x: Index, before: &[usize], after: &[usize], value: f32) -> Index {
        let margins: Vec<_> = before.iter().zip(after).flat_map(|(&before, &after)| [before, after]).collect();
        let shape: Vec<_> = self.file.shape(x).iter().enumerate().map(|(a, n)| before[a] + n + after[a]).collect();
        let margins = self.file.integers(&[shape.len(), 2], &margins);
        if value == 0.0 {
            return self.file.operator("PAD", &[x, margins], None, &shape);
        }
        let value = self.file.scalar(value);
        self.file.operator("PADV2", &[x, margins, value], None, &shape)
    }

    fn mean(&mut self, x: Index, axes: &[usize], shape: &[usize]) -> Index {
        let axes = self.file.integers(&[axes.len()], axes);
        let keep_dims = NewTable::default().number(reducer::KEEP_DIMS, 1u8);
        self.file.operator("MEAN", &[x, axes], Some((tag::REDUCER, keep_dims)), shape)
    }

    fn binary(
        &mut self,
        kind: BinaryKind,
        operands: [Index; 2],
        activation: Activation,
        shape: &[usize],
    ) -> Result<Index, Fault> {
        let (name, tag) = match kind {
            BinaryKind::Add => ("ADD", tag::ADD),
            BinaryKind::Sub => ("SUB", tag::SUB),
            BinaryKind::Mul => ("MUL", tag::MUL),
            BinaryKind::Div => ("DIV", tag::DIV),
            _ => return unwritable("this operator"),
        };
        let (fused, rest) = split(activation);
        let options = NewTable::default().number(arithmetic::ACTIVATION, fused);
        let y = self.file.operator(name, &operands, Some((tag, options)), shape);
        self.activation(y, rest)
    }

    fn activation(&mut self, x: Index, activation: Activation) -> Result<Index, Fault> {
        let shape = self.file.shape(x);
        let name = match activation {
            Activation::Identity => return Ok(x),
            Activation::RELU => "RELU",
            Activation::RELU6 => "RELU6",
            Activation::Sigmoid => "LOGISTIC",
            Activation::Tanh => "TANH",
            Activation::HardSwish => "HARD_SWISH",
            Activation::Silu => {
                let gate = self.activation(x, Activation::Sigmoid)?;
                return self.binary(BinaryKind::Mul, [x, gate], Activation::Identity, &shape);
            }
            // As TensorFlow writes it: relu6(x + 3) / 6.
            Activation::HardSigmoid { alpha, beta } if alpha == 1.0 / 6.0 => {
                let (shift, scale) = (self.file.scalar(6.0 * beta), self.file.scalar(alpha));
                let clamped = self.binary(BinaryKind::Add, [x, shift], Activation::RELU6, &shape)?;
                return self.binary(BinaryKind::Mul, [clamped, scale], Activation::Identity, &shape);
            }
            _ => return unwritable(&format!("the activation {activation:?}")),
        };
        Ok(self.file.operator(name, &[x], None, &shape))
    }
}

const SAME: i8 = 0;
const VALID: i8 = 1;

/// TFLite's name for the padding of `window` on an image of that shape, if it has one.
fn padding_code(window: &Window, input: &[usize]) -> Option<i8> {
    // Padding that no window reaches does not matter.
    let size = [input[1], input[2]];
    let acts_as = |other: Window| other.pad_before == window.pad_before && other.output(size) == window.output(size);
    if acts_as(Window { pad_before: [0, 0], pad_after: [0, 0], ..*window }) {
        return Some(VALID);
    }
    acts_as(window.padded(Padding::SameUpper, size)).then_some(SAME)
}

/// The code of the activation to fuse, and the one to apply afterwards.
fn split(activation: Activation) -> (i8, Activation) {
    match activation {
        Activation::RELU => (1, Activation::Identity),
        Activation::RELU6 => (3, Activation::Identity),
        _ => (0, activation),
    }
}
