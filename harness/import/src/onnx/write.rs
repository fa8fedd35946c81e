//! Writes a float graph as ONNX, in the forms that PyTorch exports and runtimes therefore fuse best.

use std::collections::HashSet;

use icbench_graph::{
    Activation, BinaryKind, Conv, DType, Graph, Layout, Node, Op, Pool, PoolKind, Tensor, TensorType, ValueId, Window,
};

use super::schema::{
    attribute, attribute_type, data_type, dimension, entry, graph, model, node, opset, shape, tensor, tensor_type,
    value_info, value_type,
};
use super::wire::Writer;
use crate::Fault;
use crate::stated::{Stated, own};

/// Old enough for every runtime in use, and new enough for `HardSwish`.
const OPSET: i64 = 17;
const IR_VERSION: i64 = 8;

/// The `.onnx` file of a built-in network, optimized or not. Shapes are static, and `stated` is in its metadata.
///
/// Build the network in NCHW: ONNX has no other convolution, so each NHWC one is written between two transposes.
pub fn write(source: &Graph, name: &str, stated: &Stated) -> Result<Vec<u8>, Fault> {
    let mut export = Export::new(source);
    for node in source.nodes() {
        let refusal = |reason| format!("{} ({}) cannot be written as ONNX: {reason}", node.name, node.op.name());
        export.node(node).map_err(|reason| Fault::unsupported(refusal(reason)))?;
    }
    let ports = |ids: &[ValueId]| ids.iter().map(|&id| port(&export.name(id), source.ty(id))).collect::<Vec<_>>();
    let (inputs, outputs) = (ports(source.inputs()), ports(source.outputs()));
    let body = Writer::default()
        .repeated(graph::NODE, export.nodes)
        .bytes(graph::NAME, name)
        .repeated(graph::INITIALIZER, export.initializers)
        .repeated(graph::INPUT, inputs)
        .repeated(graph::OUTPUT, outputs);
    let property = Writer::default().bytes(entry::KEY, own::KEY).bytes(entry::VALUE, own::encode(stated)?);
    let file = Writer::default()
        .int(model::IR_VERSION, IR_VERSION)
        .bytes(model::PRODUCER_NAME, "icbench")
        .bytes(model::PRODUCER_VERSION, env!("CARGO_PKG_VERSION"))
        .bytes(model::GRAPH, body)
        .bytes(model::OPSET_IMPORT, Writer::default().bytes(opset::DOMAIN, "").int(opset::VERSION, OPSET))
        .bytes(model::METADATA_PROPS, property);
    Ok(file.into_bytes())
}

/// A node whose output has no name yet, so that the last of several can take the name of the graph's value.
struct Step {
    op_type: &'static str,
    inputs: Vec<String>,
    attributes: Vec<Writer>,
}

impl Step {
    fn new(op_type: &'static str, inputs: impl Into<Vec<String>>) -> Self {
        Self { op_type, inputs: inputs.into(), attributes: Vec::new() }
    }

    fn with(mut self, name: &str, kind: i64, value: Writer) -> Self {
        self.attributes.push(value.bytes(attribute::NAME, name).int(attribute::TYPE, kind));
        self
    }

    fn int(self, name: &str, value: usize) -> Self {
        self.with(name, attribute_type::INT, Writer::default().int(attribute::I, value as i64))
    }

    fn ints(self, name: &str, values: &[usize]) -> Self {
        self.with(name, attribute_type::INTS, Writer::default().ints(attribute::INTS, signed(values)))
    }

    fn float(self, name: &str, value: f32) -> Self {
        self.with(name, attribute_type::FLOAT, Writer::default().float(attribute::F, value))
    }

    fn window(self, window: &Window) -> Self {
        let step = self.ints("kernel_shape", &window.size).ints("strides", &window.stride);
        let step = step.ints("pads", [window.pad_before, window.pad_after].as_flattened());
        if window.dilation == [1, 1] { step } else { step.ints("dilations", &window.dilation) }
    }
}

struct Export<'a> {
    source: &'a Graph,
    /// The name in the file of each value that has been written.
    names: Vec<Option<String>>,
    taken: HashSet<String>,
    /// The name of the node being written, which its parts' names start with.
    stem: &'a str,
    nodes: Vec<Writer>,
    initializers: Vec<Writer>,
}

impl<'a> Export<'a> {
    fn new(source: &'a Graph) -> Self {
        let names = vec![None; source.value_count()];
        let mut export = Self { source, names, taken: HashSet::new(), stem: "", nodes: vec![], initializers: vec![] };
        for &id in source.inputs().iter().chain(source.outputs()) {
            export.value(id);
        }
        export
    }

    fn name(&self, id: ValueId) -> String {
        self.names[id.index()].clone().unwrap_or_default()
    }

    fn unique(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while name.is_empty() || !self.taken.insert(name.clone()) {
            name = format!("{name}_{}", self.taken.len());
        }
        name
    }

    /// The name of a value of the graph. A constant is written when it is first asked for.
    fn value(&mut self, id: ValueId) -> String {
        if self.names[id.index()].is_none() {
            let value = self.source.value(id);
            let name = self.unique(&value.name);
            self.initializers.extend(value.constant.iter().map(|constant| initializer(&name, constant)));
            self.names[id.index()] = Some(name);
        }
        self.name(id)
    }

    fn constant(&mut self, role: &str, tensor: &Tensor) -> String {
        let name = self.unique(&format!("{}/{role}", self.stem));
        self.initializers.push(initializer(&name, tensor));
        name
    }

    fn scalar(&mut self, role: &str, value: f32) -> String {
        self.constant(role, &Tensor::new([], vec![value]))
    }

    fn list(&mut self, role: &str, values: &[usize]) -> String {
        self.constant(role, &Tensor::new([values.len()], signed(values)))
    }

    fn emit_as(&mut self, step: Step, output: &str) {
        let message = Writer::default().repeated(node::INPUT, step.inputs).bytes(node::OUTPUT, output);
        let message = message.bytes(node::NAME, output).bytes(node::OP_TYPE, step.op_type);
        self.nodes.push(message.repeated(node::ATTRIBUTE, step.attributes));
    }

    fn emit(&mut self, step: Step) -> String {
        if step.op_type == "Identity" {
            return step.inputs.concat();
        }
        let output = self.unique(&format!("{}/{}", self.stem, step.op_type));
        self.emit_as(step, &output);
        output
    }

    fn node(&mut self, node: &'a Node) -> Result<(), &'static str> {
        self.stem = &node.name;
        let (input, output) = (self.source.ty(node.inputs[0]), self.source.ty(node.output));
        if input.dtype() != DType::F32 || output.dtype() != DType::F32 {
            return Err("it does not compute in floats");
        }
        let inputs: Vec<_> = node.inputs.iter().map(|&id| self.value(id)).collect();
        let x = inputs[0].clone();
        let step = match &node.op {
            Op::Conv(conv) => {
                let mut step = self.in_nchw(conv.layout, x, |export, x| export.convolution(conv, x));
                if let Some(residual) = inputs.get(1) {
                    step = Step::new("Add", [self.emit(step), residual.clone()]);
                }
                self.activate(step, conv.activation)
            }
            Op::Pool(Pool { kind: kind @ (PoolKind::Max | PoolKind::Average), window, layout, activation, .. })
                if window.dilation == [1, 1] =>
            {
                let op_type = if *kind == PoolKind::Max { "MaxPool" } else { "AveragePool" };
                let step = self.in_nchw(*layout, x, |_, x| Step::new(op_type, [x]).window(window));
                self.activate(step, *activation)
            }
            Op::Mean { axes, .. } if *axes == [2, 3] && input.shape.len() == 4 => Step::new("GlobalAveragePool", [x]),
            Op::Mean { axes, .. } if !axes.is_empty() => Step::new("ReduceMean", [x]).ints("axes", axes),
            Op::Binary { kind, activation, .. } if *kind != BinaryKind::PRelu => {
                self.activate(Step::new(node.op.name(), inputs), *activation)
            }
            Op::Unary(activation) => self.activate(Step::new("Identity", [x]), *activation),
            Op::ScaleShift { axis, scale, shift } => {
                let shape = [vec![scale.len()], vec![1; input.shape.len() - axis - 1]].concat();
                let scale = self.constant("scale", &Tensor::new(shape.clone(), scale.clone()));
                let scaled = self.emit(Step::new("Mul", [x, scale]));
                Step::new("Add", [scaled, self.constant("shift", &Tensor::new(shape, shift.clone()))])
            }
            Op::Softmax { axis, beta: 1.0 } => Step::new("Softmax", [x]).int("axis", *axis),
            Op::Pad { before, after, value } => {
                Step::new("Pad", [x, self.list("pads", &[&before[..], after].concat()), self.scalar("value", *value)])
            }
            Op::Concat { axis } => Step::new("Concat", inputs).int("axis", *axis),
            Op::Transpose { perm } => Step::new("Transpose", [x]).ints("perm", perm),
            Op::Reshape { shape } if shape.len() == 2 && input.shape.first() == shape.first() => {
                Step::new("Flatten", [x])
            }
            Op::Reshape { shape } => Step::new("Reshape", [x, self.list("shape", shape)]),
            _ => return Err("no built-in network has it"),
        };
        let output = self.value(node.output);
        self.emit_as(step, &output);
        Ok(())
    }

    fn in_nchw(&mut self, layout: Layout, x: String, body: impl FnOnce(&mut Self, String) -> Step) -> Step {
        if layout == Layout::Nchw {
            return body(self, x);
        }
        let planar = self.emit(Step::new("Transpose", [x]).ints("perm", &[0, 3, 1, 2]));
        let step = body(self, planar);
        Step::new("Transpose", [self.emit(step)]).ints("perm", &[0, 2, 3, 1])
    }

    fn convolution(&mut self, conv: &Conv, x: String) -> Step {
        let weights = self.constant("weights", &conv.weights.transposed(&[0, 3, 1, 2]));
        let bias = self.constant("bias", &conv.bias);
        Step::new("Conv", [x, weights, bias]).window(&conv.window).int("group", conv.groups)
    }

    /// As PyTorch spells it before opset 20.
    fn gelu(&mut self, x: String, activation: Activation) -> Step {
        let mut with = |op_type, x: &String, value: f32| {
            let step = Step::new(op_type, [x.clone(), self.scalar("term", value)]);
            self.emit(step)
        };
        let curve = if activation == Activation::Gelu {
            Step::new("Erf", [with("Div", &x, std::f32::consts::SQRT_2)])
        } else {
            let [linear, cubic] = Activation::GELU_TANH_TERMS;
            let cube = with("Pow", &x, 3.0);
            let sum = Step::new("Add", [with("Mul", &x, linear), with("Mul", &cube, cubic)]);
            Step::new("Tanh", [self.emit(sum)])
        };
        let gate = Step::new("Add", [self.emit(curve), self.scalar("one", 1.0)]);
        let product = Step::new("Mul", [x, self.emit(gate)]);
        Step::new("Mul", [self.emit(product), self.scalar("half", 0.5)])
    }

    fn activate(&mut self, step: Step, activation: Activation) -> Step {
        if activation == Activation::Identity {
            return step;
        }
        let x = self.emit(step);
        let plain = |op_type| Step::new(op_type, [x.clone()]);
        match activation {
            Activation::Identity => plain("Identity"),
            Activation::RELU => plain("Relu"),
            Activation::Clamp { min, max } => Step::new("Clip", [x, self.scalar("min", min), self.scalar("max", max)]),
            Activation::LeakyRelu { alpha } => plain("LeakyRelu").float("alpha", alpha),
            Activation::Elu { alpha } => plain("Elu").float("alpha", alpha),
            Activation::HardSigmoid { alpha, beta } => plain("HardSigmoid").float("alpha", alpha).float("beta", beta),
            Activation::Silu => Step::new("Mul", [x.clone(), self.emit(plain("Sigmoid"))]),
            Activation::Sigmoid => plain("Sigmoid"),
            Activation::Tanh => plain("Tanh"),
            Activation::HardSwish => plain("HardSwish"),
            Activation::Softplus => plain("Softplus"),
            Activation::Floor => plain("Floor"),
            Activation::Abs => plain("Abs"),
            Activation::Sqrt => plain("Sqrt"),
            Activation::Ln => plain("Log"),
            Activation::Ln1p => {
                let sum = Step::new("Add", [x, self.scalar("one", 1.0)]);
                Step::new("Log", [self.emit(sum)])
            }
            Activation::Exp => plain("Exp"),
            Activation::Erf => plain("Erf"),
            Activation::Gelu | Activation::GeluTanh => self.gelu(x, activation),
        }
    }
}

fn signed(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}

fn type_code(dtype: DType) -> i64 {
    match dtype {
        DType::F32 => data_type::FLOAT,
        DType::U8 => data_type::UINT8,
        DType::I8 => data_type::INT8,
        DType::I32 => data_type::INT32,
        DType::I64 => data_type::INT64,
    }
}

fn initializer(name: &str, values: &Tensor) -> Writer {
    let header = Writer::default().ints(tensor::DIMS, signed(values.shape()));
    let header = header.int(tensor::DATA_TYPE, type_code(values.ty().dtype()));
    header.bytes(tensor::NAME, name).bytes(tensor::RAW_DATA, values.bytes())
}

fn port(name: &str, ty: &TensorType) -> Writer {
    let dims = ty.shape.iter().map(|&length| Writer::default().int(dimension::DIM_VALUE, length as i64));
    let elements = Writer::default().int(tensor_type::ELEM_TYPE, type_code(ty.dtype()));
    let elements = elements.bytes(tensor_type::SHAPE, Writer::default().repeated(shape::DIM, dims));
    let ty = Writer::default().bytes(value_type::TENSOR_TYPE, elements);
    Writer::default().bytes(value_info::NAME, name).bytes(value_info::TYPE, ty)
}
