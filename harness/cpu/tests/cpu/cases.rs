//! Cases for the kernels that only this back end has, which the common suite's shapes do not reach.

use std::sync::Arc;

use icbench_conformance::Case;
use icbench_cpu::Cpu;
use icbench_engine::Backend;
use icbench_graph::{Activation, Conv, DType, Graph, Layout, Op, Rounding, Tensor, TensorType, ValueId, Window};

/// The real ones, and the twins.
pub fn sets_with_bf16() -> Vec<Cpu> {
    let real = Cpu::all().into_iter().filter(|cpu| matches!(cpu.device().isa, Some("avx512-bf16" | "amx")));
    real.chain(Cpu::twins()).collect()
}

/// A float convolution in NHWC.
#[derive(Debug, Clone, Copy)]
pub struct Layer {
    outputs: usize,
    groups: usize,
    window: Window,
    activation: Activation,
    residual: Residual,
}

#[derive(Debug, Clone, Copy)]
enum Residual {
    None,
    Input,
    FirstLayer,
}

/// Padded to keep the size, if the stride is 1.
pub fn layer(outputs: usize, groups: usize, size: [usize; 2], stride: usize) -> Layer {
    let half = size.map(|side| side / 2);
    let window = Window { pad_before: half, pad_after: half, ..Window::new(size, [stride; 2]) };
    Layer { outputs, groups, window, activation: Activation::Identity, residual: Residual::None }
}

impl Layer {
    fn pad(self, pad_before: [usize; 2], pad_after: [usize; 2]) -> Self {
        Self { window: Window { pad_before, pad_after, ..self.window }, ..self }
    }

    pub fn then(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    fn plus_residual(self) -> Self {
        Self { residual: Residual::Input, ..self }
    }

    fn plus_first_layer(self) -> Self {
        Self { residual: Residual::FirstLayer, ..self }
    }
}

fn input(graph: &mut Graph, shape: &[usize]) -> ValueId {
    graph.add_input(&format!("input {}", graph.inputs().len()), TensorType::new(shape, DType::F32)).unwrap()
}

fn floats(count: usize, reach: f32) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| (2.0 * rng.f32() - 1.0) * reach).collect()
}

pub fn convolutions(shape: [usize; 4], layers: &[Layer]) -> Case {
    let mut graph = Graph::default();
    let mut x = input(&mut graph, &shape);
    for &Layer { outputs, groups, window, activation, residual } in layers {
        let dims = Layout::Nhwc.dims(&graph.ty(x).shape).unwrap();
        let depth = window.taps() * dims.c / groups;
        let weights = floats(outputs * depth, (4.0 / depth as f32).sqrt());
        let weights = Arc::new(Tensor::new([outputs, window.size[0], window.size[1], dims.c / groups], weights));
        let bias = Arc::new(Tensor::new([outputs], floats(outputs, 1.0)));
        let conv = Conv { weights, bias, window, groups, layout: Layout::Nhwc, activation, rounding: Rounding::Float };
        let [h, w] = window.output([dims.h, dims.w]).unwrap();
        let mut inputs = vec![x];
        match residual {
            Residual::None => {}
            Residual::Input => inputs.push(input(&mut graph, &[dims.n, h, w, outputs])),
            Residual::FirstLayer => inputs.push(graph.nodes()[0].output),
        }
        x = graph.add("conv", Op::Conv(conv), &inputs).unwrap();
    }
    graph.add_output(x);
    Case::new(format!("{shape:?} through {layers:?}"), graph)
}

/// Both tile sizes, with ragged tiles and vectors, every padding, groups, and layers fused behind.
pub fn winograd() -> Vec<Case> {
    let dense = |outputs| layer(outputs, 1, [3, 3], 1);
    vec![
        convolutions([1, 15, 19, 35], &[dense(69).then(Activation::RELU).plus_residual()]),
        convolutions([2, 6, 6, 96], &[dense(104).then(Activation::Silu)]),
        convolutions([1, 7, 6, 90], &[dense(83).pad([0, 2], [2, 0]).plus_residual()]),
        convolutions([1, 18, 13, 32], &[dense(24).pad([0, 1], [0, 0])]),
        convolutions([1, 12, 12, 64], &[layer(48, 2, [3, 3], 1)]),
        convolutions([1, 22, 12, 16], &[dense(32).then(Activation::Gelu), layer(8, 1, [1, 1], 1)]),
        convolutions([1, 20, 12, 16], &[dense(72), layer(72, 72, [3, 3], 2)]),
    ]
}

/// Wide depthwise windows, strips, several outputs for each channel, and narrow groups.
pub fn windows() -> Vec<Case> {
    let depthwise = |size, stride| layer(19, 19, size, stride);
    let mut cases = vec![
        convolutions([1, 9, 16, 6], &[layer(12, 6, [7, 7], 2).plus_residual()]),
        convolutions([1, 8, 8, 32], &[layer(32, 8, [3, 3], 1)]),
        convolutions([1, 5, 7, 18], &[layer(12, 6, [3, 3], 2)]),
        convolutions([1, 4, 5, 75], &[layer(75, 75, [2, 4], 1)]),
        convolutions([1, 8, 5, 19], &[depthwise([7, 7], 1)]),
    ];
    for (size, stride) in [([7, 7], 1), ([7, 7], 2), ([9, 9], 1), ([1, 11], 1), ([11, 1], 1)] {
        cases.push(convolutions([1, 6, 17, 19], &[depthwise(size, stride)]));
    }
    cases
}

/// Each way to lay the matrix unit's tiles over rows, columns and sums, and each writer and reader of bf16.
pub fn tiles() -> Vec<Case> {
    let pointwise = |outputs| layer(outputs, 1, [1, 1], 1);
    let dense = |outputs, stride| layer(outputs, 1, [3, 3], stride);
    let depthwise = |channels| layer(channels, channels, [3, 3], 1);
    let bottleneck = |width, activation| {
        let last = pointwise(width).then(activation).plus_first_layer();
        convolutions([1, 7, 7, 8], &[pointwise(width), pointwise(12), dense(12, 1), last, dense(5, 2)])
    };
    vec![
        // Lines that share tiles, lines of several tiles, and lines that lie no whole number of rows apart.
        convolutions([1, 7, 7, 32], &[dense(40, 1)]),
        convolutions([1, 3, 31, 10], &[dense(17, 1).then(Activation::HardSwish)]),
        convolutions([1, 7, 27, 10], &[dense(33, 2)]),
        convolutions([1, 9, 9, 6], &[layer(34, 2, [3, 3], 3)]),
        // Short strided lines that are unfolded.
        convolutions([1, 9, 3, 5], &[dense(90, 2)]),
        convolutions([1, 14, 5, 8], &[pointwise(32), layer(100, 1, [1, 1], 2)]),
        // Sums in short steps, and padded ones.
        convolutions([1, 7, 7, 144], &[pointwise(150).plus_residual()]),
        convolutions([1, 3, 11, 199], &[pointwise(48)]),
        bottleneck(64, Activation::RELU),
        bottleneck(43, Activation::Gelu),
        convolutions([1, 9, 14, 8], &[pointwise(32), depthwise(32).then(Activation::RELU6), pointwise(8)]),
        convolutions([1, 9, 14, 32], &[depthwise(32).then(Activation::Silu).plus_residual(), dense(8, 1)]),
        convolutions([1, 30, 9, 10], &[dense(35, 1).then(Activation::Softplus), pointwise(9)]),
    ]
}

fn operators(shape: &[usize], ops: &[Op]) -> Case {
    let mut graph = Graph::default();
    let x = input(&mut graph, shape);
    let y = ops.iter().fold(x, |x, op| graph.add(op.name(), op.clone(), &[x]).unwrap());
    graph.add_output(y);
    Case::new(format!("{shape:?} through {:?}", ops.iter().map(Op::name).collect::<Vec<_>>()), graph)
}

fn product(a: &[usize], b: &[usize]) -> Case {
    let mut graph = Graph::default();
    let inputs = [a, b].map(|shape| input(&mut graph, shape));
    let y = graph.add("product", Op::MatMul, &inputs).unwrap();
    graph.add_output(y);
    Case::new(format!("{a:?} times {b:?}"), graph)
}

/// Plain operators that are large enough for threads to share.
pub fn shared() -> Vec<Case> {
    let shape = [1, 37, 35, 41];
    let terms = |axis: usize| (floats(shape[axis], 1.5), floats(shape[axis], 0.5));
    let mut cases = vec![
        operators(&shape, &[Op::Transpose { perm: vec![0, 3, 1, 2] }]),
        operators(&shape, &[Op::Transpose { perm: vec![0, 3, 2, 1] }]),
        operators(&shape, &[Op::Transpose { perm: vec![0, 2, 1, 3] }]),
        operators(&shape, &[Op::Softmax { axis: 3, beta: -0.5 }]),
        operators(&shape, &[Op::Softmax { axis: 2, beta: 1.0 }]),
        product(&[2, 19, 150], &[2, 150, 141]),
        product(&[5, 70, 33], &[1, 33, 69]),
    ];
    for axis in [1, 3] {
        let (scale, shift) = terms(axis);
        let norm = icbench_graph::Norm { axis, scale: scale.clone(), shift: shift.clone(), epsilon: 1e-5 };
        cases.push(operators(&shape, &[Op::ScaleShift { axis, scale, shift }, Op::Unary(Activation::RELU)]));
        cases.push(operators(&shape, &[Op::L2Normalize { axis, epsilon: 1e-12 }]));
        cases.push(operators(&shape, &[Op::LayerNorm(norm.clone())]));
        cases.push(operators(&shape, &[Op::GroupNorm { groups: if axis == 1 { shape[1] } else { 1 }, norm }]));
        cases.push(operators(&shape, &[Op::Mean { axes: vec![axis], rounding: Rounding::Float }]));
    }
    cases
}
