//! Writes a float graph as ONNX, in the forms that PyTorch exports and runtimes therefore fuse best.
//!
//! ONNX has convolutions only with the channels first, and layer norms and linear layers only with them last. So a
//! value stays in the order of axes that its node gave it, and is transposed where another node needs that.

mod messages;

use std::collections::{HashMap, HashSet};

use icbench_graph::{
    Activation, BinaryKind, Conv, DType, Graph, Layout, Node, Norm, Op, Pool, PoolKind, Tensor, ValueId, Window, passes,
};

use super::schema::{entry, graph, model, opset};
use super::wire::Writer;
use crate::stated::{Stated, own};
use crate::{Fault, MAX_FILE_BYTES, attention};
use messages::{Step, initializer, port, signed};

/// Axis `i` of a tensor in the file is axis `order[i]` of the graph's value.
type Order = Vec<usize>;

/// Old enough for every runtime in use, and new enough for `HardSwish` and `LayerNormalization`.
const OPSET: i64 = 17;
const IR_VERSION: i64 = 8;

/// The `.onnx` file of a built-in network, optimized or not. Shapes are static, and `stated` is in its metadata.
pub fn write(source: &Graph, name: &str, stated: &Stated) -> Result<Vec<u8>, Fault> {
    // In NCHW, tokens would keep their channels first between the attentions.
    let has_tokens = source.nodes().iter().any(|node| matches!(node.op, Op::Attention(_)));
    let respelled =
        has_tokens.then(|| attention::spelled_out(&passes::to_layout(source, Layout::Nhwc)?)).transpose()?;
    let source = respelled.as_ref().unwrap_or(source);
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
    let bytes = file.into_bytes();
    if bytes.len() as u64 >= MAX_FILE_BYTES {
        return Err(Fault::unsupported("the weights are over the 2 GiB that an .onnx file can hold"));
    }
    Ok(bytes)
}

struct Export<'a> {
    source: &'a Graph,
    /// The name in the file of each value that has been written.
    names: Vec<Option<String>>,
    orders: Vec<Order>,
    /// The transposes written so far, by their input and permutation.
    transposes: HashMap<(String, Order), String>,
    taken: HashSet<String>,
    /// The name of the node being written, which its parts' names start with.
    stem: &'a str,
    nodes: Vec<Writer>,
    initializers: Vec<Writer>,
}

impl<'a> Export<'a> {
    fn new(source: &'a Graph) -> Self {
        let mut export = Self {
            source,
            names: vec![None; source.value_count()],
            orders: source.value_ids().map(|id| (0..source.ty(id).shape.len()).collect()).collect(),
            transposes: HashMap::new(),
            taken: HashSet::new(),
            stem: "",
            nodes: Vec::new(),
            initializers: Vec::new(),
        };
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

    /// The name of a tensor that holds a value with its axes in the order `wanted`.
    fn in_order(&mut self, id: ValueId, wanted: &[usize]) -> String {
        let perm = positions(&self.orders[id.index()], wanted);
        if perm.is_sorted() {
            return self.value(id);
        }
        if let Some(constant) = self.source.constant(id) {
            return self.constant("term", &constant.transposed(&perm));
        }
        let key = (self.value(id), perm);
        if !self.transposes.contains_key(&key) {
            let moved = self.emit(Step::new("Transpose", [key.0.clone()]).ints("perm", &key.1));
            self.transposes.insert(key.clone(), moved);
        }
        self.transposes[&key].clone()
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

    fn emit(&mut self, step: Step) -> String {
        if step.op_type == "Identity" {
            return step.inputs.concat();
        }
        let output = self.unique(&format!("{}/{}", self.stem, step.op_type));
        self.nodes.push(step.encode(&output));
        output
    }

    fn node(&mut self, node: &'a Node) -> Result<(), &'static str> {
        self.stem = &node.name;
        let (input, output) = (self.source.ty(node.inputs[0]), self.source.ty(node.output));
        if input.dtype() != DType::F32 || output.dtype() != DType::F32 {
            return Err("it does not compute in floats");
        }
        let natural: Order = (0..output.shape.len()).collect();
        let is_output = self.source.outputs().contains(&node.output);
        if let (Op::Transpose { perm }, false) = (&node.op, is_output) {
            self.names[node.output.index()] = Some(self.value(node.inputs[0]));
            self.orders[node.output.index()] = positions(perm, &self.orders[node.inputs[0].index()]);
            return Ok(());
        }
        let wanted = self.order_for(node);
        let mut step = self.step(node, &wanted)?;
        let mut order = if wanted.len() == natural.len() { wanted } else { natural.clone() };
        if let Op::Conv(conv) = &node.op {
            if let Some(&residual) = node.inputs.get(1) {
                // The sum keeps the order of the shortcut, which the next block will want again.
                let kept = self.orders[residual.index()].clone();
                let branch = self.reordered(step, &order, &kept);
                step = Step::new("Add", [self.emit(branch), self.value(residual)]);
                order = kept;
            }
            step = self.activate(step, conv.activation);
        }
        if is_output {
            step = self.reordered(step, &order, &natural);
            order = natural;
        }
        let output = self.value(node.output);
        self.nodes.push(step.encode(&output));
        self.orders[node.output.index()] = order;
        Ok(())
    }

    fn reordered(&mut self, step: Step, from: &[usize], to: &[usize]) -> Step {
        if from == to { step } else { Step::new("Transpose", [self.emit(step)]).ints("perm", &positions(from, to)) }
    }

    /// The order that `node` takes its inputs in, and gives its output in unless it changes the rank.
    fn order_for(&self, node: &Node) -> Order {
        let held = &self.orders[node.inputs[0].index()];
        let in_layout = |from: Layout, to| from.permutation_to(to).to_vec();
        match &node.op {
            Op::Conv(conv) if is_linear(conv) && *held == in_layout(conv.layout, Layout::Nhwc) => held.clone(),
            Op::Pool(Pool { kind: PoolKind::L2, .. }) | Op::Binary { .. } | Op::Unary(_) | Op::ScaleShift { .. } => {
                held.clone()
            }
            Op::Conv(Conv { layout, .. }) | Op::Pool(Pool { layout, .. }) => in_layout(*layout, Layout::Nchw),
            Op::LayerNorm(Norm { axis, .. }) => (0..held.len()).filter(|other| other != axis).chain([*axis]).collect(),
            _ => (0..held.len()).collect(),
        }
    }

    /// `node` on inputs in `order`, less a convolution's residual and activation.
    fn step(&mut self, node: &Node, order: &[usize]) -> Result<Step, &'static str> {
        let input = self.source.ty(node.inputs[0]);
        let operands = if matches!(node.op, Op::Conv(_)) { &node.inputs[..1] } else { &node.inputs };
        let inputs: Vec<_> = operands.iter().map(|&id| self.in_order(id, order)).collect();
        let x = inputs[0].clone();
        Ok(match &node.op {
            Op::Conv(conv) if order[3] == conv.layout.channel_axis() => self.linear(conv, x),
            Op::Conv(conv) => self.convolution(conv, x),
            Op::Pool(Pool { kind: kind @ (PoolKind::Max | PoolKind::Average), window, activation, .. })
                if window.dilation == [1, 1] =>
            {
                let op_type = if *kind == PoolKind::Max { "MaxPool" } else { "AveragePool" };
                self.activate(Step::new(op_type, [x]).window(window), *activation)
            }
            Op::Pool(Pool { kind: PoolKind::L2, window, layout, activation, .. })
                if *window == Window::new(layout.spatial_axes().map(|axis| input.shape[axis]), [1, 1]) =>
            {
                let norms = Step::new("ReduceL2", [x]).ints("axes", &positions(order, &layout.spatial_axes()));
                let factor = self.scalar("factor", (window.taps() as f32).sqrt().recip());
                let step = Step::new("Mul", [self.emit(norms), factor]);
                self.activate(step, *activation)
            }
            Op::LayerNorm(Norm { scale, shift, epsilon, .. }) => {
                let scale = self.constant("scale", &Tensor::new([scale.len()], scale.clone()));
                let shift = self.constant("shift", &Tensor::new([shift.len()], shift.clone()));
                Step::new("LayerNormalization", [x, scale, shift]).float("epsilon", *epsilon)
            }
            Op::MatMul => Step::new("MatMul", inputs),
            Op::Slice { starts, steps, shape } if steps.iter().all(|&step| step == 1) => {
                let ends: Vec<_> = starts.iter().zip(shape).map(|(start, length)| start + length).collect();
                Step::new("Slice", [x, self.list("starts", starts), self.list("ends", &ends)])
            }
            Op::Mean { axes, .. } if *axes == [2, 3] && input.shape.len() == 4 => Step::new("GlobalAveragePool", [x]),
            Op::Mean { axes, .. } if !axes.is_empty() => Step::new("ReduceMean", [x]).ints("axes", axes),
            Op::Binary { kind, activation, .. } if *kind != BinaryKind::PRelu => {
                self.activate(Step::new(node.op.name(), inputs), *activation)
            }
            Op::Unary(activation) => self.activate(Step::new("Identity", [x]), *activation),
            Op::ScaleShift { axis, scale, shift } => {
                let later_axes = order.iter().rev().take_while(|&other| other != axis).count();
                let shape = [vec![scale.len()], vec![1; later_axes]].concat();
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
        })
    }

    /// A 1x1 convolution with the channels last.
    fn linear(&mut self, conv: &Conv, x: String) -> Step {
        let shape = conv.weights.shape();
        let weights = self.constant("weights", &conv.weights.transposed(&[3, 1, 2, 0]).reshaped([shape[3], shape[0]]));
        let product = self.emit(Step::new("MatMul", [x, weights]));
        Step::new("Add", [product, self.constant("bias", &conv.bias)])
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

fn is_linear(conv: &Conv) -> bool {
    conv.groups == 1 && conv.window == Window::new([1, 1], [1, 1])
}

/// Where each of `axes` stands in `order`.
fn positions(order: &[usize], axes: &[usize]) -> Vec<usize> {
    axes.iter().map(|axis| order.iter().position(|other| other == axis).expect("a permutation")).collect()
}
