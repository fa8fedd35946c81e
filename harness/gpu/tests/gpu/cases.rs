//! Cases for the kernels that need `f16` inputs or a fusion, which the suite's single operators do not reach.

use std::sync::Arc;

use icbench_conformance::Case;
use icbench_graph::{
    Activation, Attention, BinaryKind, Conv, DType, Element, Graph, Heads, Layout, Norm, Op, Padding, Rounding, Tensor,
    TensorType, ValueId, Window,
};

struct Net {
    graph: Graph,
    rng: fastrand::Rng,
}

impl Net {
    fn add(&mut self, op: Op, inputs: &[ValueId]) -> ValueId {
        self.graph.add(&format!("node{}", self.graph.nodes().len()), op, inputs).unwrap()
    }

    fn floats(&mut self, count: usize, reach: f32) -> Vec<f32> {
        (0..count).map(|_| reach * (2.0 * self.rng.f32() - 1.0)).collect()
    }

    fn shape(&self, x: ValueId) -> [usize; 4] {
        self.graph.ty(x).shape[..].try_into().unwrap()
    }

    fn conv(&mut self, inputs: &[ValueId], filters: usize, window: Window, activation: Activation) -> ValueId {
        self.grouped(inputs, filters, 1, window, activation)
    }

    fn grouped(
        &mut self,
        inputs: &[ValueId],
        filters: usize,
        groups: usize,
        window: Window,
        activation: Activation,
    ) -> ValueId {
        let [_, h, w, all_channels] = self.shape(inputs[0]);
        let channels = all_channels / groups;
        let depth = window.taps() * channels;
        let weights = self.floats(filters * depth, (3.0 / depth as f32).sqrt());
        let conv = Conv {
            weights: Arc::new(Tensor::new([filters, window.size[0], window.size[1], channels], weights)),
            bias: Arc::new(Tensor::new([filters], self.floats(filters, 0.5))),
            window: window.padded(Padding::SameUpper, [h, w]),
            groups,
            layout: Layout::Nhwc,
            activation,
            rounding: Rounding::Double,
        };
        self.add(Op::Conv(conv), inputs)
    }

    fn linear(&mut self, inputs: &[ValueId], filters: usize, activation: Activation) -> ValueId {
        self.conv(inputs, filters, Window::new([1, 1], [1, 1]), activation)
    }

    fn layer_norm(&mut self, x: ValueId) -> ValueId {
        let channels = self.shape(x)[3];
        let norm =
            Norm { axis: 3, scale: self.floats(channels, 1.5), shift: self.floats(channels, 1.0), epsilon: 1e-5 };
        self.add(Op::LayerNorm(norm), &[x])
    }
}

/// `build` gets a copy of the input, which is stored in the precision under test.
fn case(name: &str, shape: [usize; 4], build: impl FnOnce(&mut Net, ValueId) -> ValueId) -> Case {
    let mut net = Net { graph: Graph::default(), rng: fastrand::Rng::with_seed(1) };
    let input = net.graph.add_input("input", TensorType::new(shape, DType::F32)).unwrap();
    let x = net.add(Op::Unary(Activation::Identity), &[input]);
    let y = build(&mut net, x);
    net.graph.add_output(y);
    Case::new(format!("{name} of {shape:?}"), net.graph)
}

fn dense_windows(net: &mut Net, x: ValueId) -> ValueId {
    let channels = net.shape(x)[3];
    let y = net.conv(&[x, x], channels, Window::new([3, 3], [1, 1]), Activation::RELU);
    net.conv(&[y], 20, Window { dilation: [1, 2], ..Window::new([2, 3], [2, 1]) }, Activation::Identity)
}

/// Groups of eight channels are joined, and those of 32 are not.
fn grouped_windows(net: &mut Net, x: ValueId) -> ValueId {
    let channels = net.shape(x)[3];
    let y = net.grouped(&[x, x], channels, channels / 8, Window::new([3, 3], [1, 1]), Activation::RELU);
    net.grouped(&[y], channels / 32 * 40, channels / 32, Window::new([1, 1], [1, 1]), Activation::Identity)
}

/// Each group has several cache lines of a pixel.
fn wide_groups(net: &mut Net, x: ValueId) -> ValueId {
    net.grouped(&[x], 72, 2, Window::new([3, 3], [2, 2]), Activation::Identity)
}

/// More inputs than one kernel takes.
fn dense_block(net: &mut Net, x: ValueId) -> ValueId {
    let other = net.add(Op::Unary(Activation::RELU), &[x]);
    net.add(Op::Concat { axis: 3 }, &[x, other, other].repeat(12))
}

/// The shortcut comes first and has the stride, as in a built-in ResNet.
fn projected_block(net: &mut Net, x: ValueId) -> ValueId {
    let shortcut = net.conv(&[x], 40, Window::new([1, 1], [2, 2]), Activation::Identity);
    let narrow = net.conv(&[x], 16, Window::new([3, 3], [2, 2]), Activation::RELU);
    net.linear(&[narrow, shortcut], 40, Activation::RELU)
}

/// The shortcut comes last and takes the residual, as in an exported ResNet.
fn projected_block_in_other_order(net: &mut Net, x: ValueId) -> ValueId {
    let narrow = net.conv(&[x], 16, Window::new([1, 1], [2, 2]), Activation::RELU);
    let wide = net.linear(&[narrow], 64, Activation::Identity);
    net.conv(&[x, wide], 64, Window::new([1, 1], [2, 2]), Activation::RELU)
}

/// Threads fetch the depthwise layer's rows in runs, and the last block is not full.
fn separable_with_residual(net: &mut Net, x: ValueId) -> ValueId {
    let channels = net.shape(x)[3];
    let filtered = net.grouped(&[x], channels, channels, Window::new([5, 5], [1, 1]), Activation::RELU);
    net.linear(&[filtered, x], channels, Activation::Identity)
}

fn perceptron(net: &mut Net, x: ValueId) -> ValueId {
    let channels = net.shape(x)[3];
    let normal = net.layer_norm(x);
    let hidden = net.linear(&[normal], 2 * channels, Activation::Gelu);
    net.linear(&[hidden, x], channels, Activation::Identity)
}

fn norm_and_linear(net: &mut Net, x: ValueId) -> ValueId {
    let normal = net.layer_norm(x);
    net.linear(&[normal], 12, Activation::Identity)
}

fn squeeze_and_excite(net: &mut Net, x: ValueId) -> ValueId {
    let channels = net.shape(x)[3];
    let mean = net.add(Op::Mean { axes: vec![1, 2], rounding: Rounding::Double }, &[x]);
    let hidden = net.linear(&[mean], 10, Activation::Silu);
    let gates = net.linear(&[hidden], channels, Activation::Sigmoid);
    let multiply = Op::Binary { kind: BinaryKind::Mul, activation: Activation::Identity, rounding: Rounding::Double };
    let gated = net.add(multiply, &[gates, x]);
    net.linear(&[gated], 24, Activation::Identity)
}

/// Two heads, whose queries, keys and values are packed in the channels.
fn attention(net: &mut Net, x: ValueId) -> ValueId {
    let [batch, h, w, channels] = net.shape(x);
    let depth = channels / 6;
    let tokens = net.add(Op::Reshape { shape: vec![batch, h * w, channels] }, &[x]);
    let [query, key, value] = [0, 1, 2].map(|index| Heads { offset: 2 * index * depth, stride: depth });
    let scale = (depth as f32).sqrt().recip();
    let attention = Attention { heads: 2, key_heads: 2, depth, value_depth: depth, scale, query, key, value };
    net.add(Op::Attention(attention), &[tokens; 3])
}

/// Both products are past the range of `f16`, as in linear attention.
fn ratio_of_products(net: &mut Net, x: ValueId) -> ValueId {
    let square = net.add(Op::MatMul, &[x, x]);
    let cube = net.add(Op::MatMul, &[x, square]);
    let divide = Op::Binary { kind: BinaryKind::Div, activation: Activation::Identity, rounding: Rounding::Double };
    net.add(divide, &[cube, square])
}

/// In `f16` too, the integers are those of the reference.
fn scaled_and_quantized(net: &mut Net, x: ValueId) -> ValueId {
    let scaled = net.add(Op::ScaleShift { axis: 3, scale: vec![1.1, 0.7, 0.9], shift: vec![0.0; 3] }, &[x]);
    let planes = net.add(Op::Transpose { perm: vec![0, 3, 1, 2] }, &[scaled]);
    let quantize = Op::Quantize { rounding: Rounding::Float };
    net.graph.add_as("quantize", quantize, &[planes], Element::quantized(DType::I8, 0.01, 3)).unwrap()
}

fn stem(shape: [usize; 4], size: usize, stride: usize) -> Case {
    let mut net = Net { graph: Graph::default(), rng: fastrand::Rng::with_seed(1) };
    let pixels = net.graph.add_input("input", TensorType::new(shape, DType::U8)).unwrap();
    let normalise = Op::ScaleShift { axis: 3, scale: vec![0.01, 0.02, 0.015], shift: vec![-1.0, -2.5, -1.5] };
    let x = net.add(normalise, &[pixels]);
    let y = net.conv(&[x], 24, Window::new([size; 2], [stride; 2]), Activation::Identity);
    net.graph.add_output(y);
    Case::new(format!("stem {size}/{stride} of {shape:?}"), net.graph)
}

pub fn cases() -> Vec<Case> {
    vec![
        case("dense windows", [2, 9, 11, 24], dense_windows),
        case("grouped windows", [2, 5, 7, 96], grouped_windows),
        case("scaled and quantized", [2, 16, 16, 3], scaled_and_quantized),
        case("dense block", [2, 3, 5, 8], dense_block),
        stem([2, 9, 7, 3], 3, 1),
        case("ratio of products", [1, 2, 20, 20], ratio_of_products).with_range(60.0..64.0),
        case("projected block", [2, 9, 7, 24], projected_block),
        case("separable with a residual", [1, 5, 4, 24], separable_with_residual),
        case("perceptron", [3, 1, 47, 40], perceptron),
        case("norm far from zero", [1, 3, 7, 264], norm_and_linear).with_range(60.0..64.0),
        case("squeeze and excite", [3, 13, 11, 40], squeeze_and_excite),
        case("packed attention", [2, 1, 197, 6 * 24], attention),
    ]
}

/// More of the same, for an adapter that compiles quickly.
pub fn large_cases() -> Vec<Case> {
    vec![
        case("dense windows", [2, 16, 16, 128], dense_windows),
        case("wide groups", [1, 7, 6, 256], wide_groups),
        stem([2, 23, 21, 3], 7, 2),
        stem([1, 32, 48, 3], 16, 16),
        case("projected block", [3, 14, 12, 64], projected_block_in_other_order),
        case("separable with a residual", [3, 5, 28, 96], separable_with_residual),
        case("perceptron", [2, 8, 16, 192], perceptron),
        case("squeeze and excite", [2, 3, 3, 1152], squeeze_and_excite),
        case("packed attention", [1, 16, 16, 6 * 64], attention),
    ]
}
