use std::sync::Arc;

use fastrand::Rng;
use icbench_graph::{
    Activation, BinaryKind, Conv, DType, Element, Graph, Layout, Op, Pool, PoolKind, Rounding, Tensor, TensorType,
    ValueId, Window, eval,
};

pub fn random(rng: &mut Rng, ty: &TensorType) -> Tensor {
    match ty.dtype() {
        DType::F32 => Tensor::new(ty.shape.clone(), (0..ty.count()).map(|_| 2.0 * rng.f32() - 1.0).collect()),
        _ => Tensor::from_integers(ty, (0..ty.count()).map(|_| rng.i64(-128..128))),
    }
}

pub fn floats(rng: &mut Rng, shape: &[usize]) -> Tensor {
    random(rng, &TensorType::new(shape, DType::F32))
}

pub fn inputs(graph: &Graph, seed: u64) -> Vec<Tensor> {
    let mut rng = Rng::with_seed(seed);
    graph.inputs().iter().map(|&id| random(&mut rng, graph.ty(id))).collect()
}

pub fn conv(weights: Tensor, bias: Tensor, window: Window, groups: usize, layout: Layout) -> Conv {
    let (weights, bias) = (Arc::new(weights), Arc::new(bias));
    Conv { weights, bias, window, groups, layout, activation: Activation::Identity, rounding: Rounding::Double }
}

pub fn random_conv(rng: &mut Rng, [from, to]: [usize; 2], window: Window, layout: Layout) -> Op {
    Op::Conv(conv(floats(rng, &[to, window.size[0], window.size[1], from]), floats(rng, &[to]), window, 1, layout))
}

pub fn pool(kind: PoolKind, window: Window, layout: Layout) -> Op {
    Op::Pool(Pool { kind, window, layout, activation: Activation::Identity, rounding: Rounding::Double })
}

pub fn binary(kind: BinaryKind) -> Op {
    Op::Binary { kind, activation: Activation::Identity, rounding: Rounding::Double }
}

/// Runs one node. Its element type is `element`, or what follows from its inputs.
pub fn apply_as(op: Op, inputs: &[&Tensor], element: Option<Element>) -> Tensor {
    let mut graph = Graph::default();
    let ids: Vec<_> = inputs.iter().map(|&input| graph.add_constant("x", input.clone()).unwrap()).collect();
    let y = graph.add_folded("y", op, &ids, element).unwrap();
    graph.constant(y).unwrap().clone()
}

pub fn apply(op: Op, inputs: &[&Tensor]) -> Vec<f32> {
    apply_as(op, inputs, None).to_real()
}

/// The largest difference, relative to the largest expected value or to 1.
pub fn difference(actual: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(actual.len(), expected.len());
    assert!(actual.iter().chain(expected).all(|value| value.is_finite()), "{actual:?} against {expected:?}");
    let largest = expected.iter().fold(1.0_f32, |largest, value| largest.max(value.abs()));
    actual.iter().zip(expected).map(|(a, b)| (a - b).abs() / largest).fold(0.0, f32::max)
}

#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f32]) {
    assert!(difference(actual, expected) < 1e-5, "{actual:?} instead of {expected:?}");
}

/// Checks that the graphs have the same interface and give the same answers.
#[track_caller]
pub fn assert_equivalent(actual: &Graph, expected: &Graph, context: &str) {
    let interface = |graph: &Graph| -> Vec<_> {
        let ids = graph.inputs().iter().chain(graph.outputs()).chain(graph.probes());
        ids.map(|&id| (graph.value(id).name.clone(), graph.ty(id).clone())).collect()
    };
    assert_eq!(interface(actual), interface(expected), "{context}");
    let [a, b] = [actual, expected].map(|graph| eval::run(graph, &inputs(expected, 1)));
    for (a, b) in a.outputs.iter().chain(&a.probes).zip(b.outputs.iter().chain(&b.probes)) {
        let same = if a.ty().dtype() == DType::F32 { difference(&a.to_real(), &b.to_real()) < 1e-4 } else { a == b };
        assert!(same, "{context}: the answers differ\n{}\n{}", expected.to_dot(), actual.to_dot());
    }
}

pub fn op_names(graph: &Graph) -> Vec<&'static str> {
    graph.nodes().iter().map(|node| node.op.name()).collect()
}

/// A graph of one float input, grown from its last value.
pub struct Chain {
    pub graph: Graph,
    pub last: ValueId,
    pub rng: Rng,
}

impl Chain {
    pub fn new(shape: &[usize]) -> Self {
        let mut graph = Graph::default();
        let last = graph.add_input("x", TensorType::new(shape, DType::F32)).unwrap();
        Self { graph, last, rng: Rng::with_seed(7) }
    }

    pub fn shape(&self) -> Vec<usize> {
        self.graph.ty(self.last).shape.clone()
    }

    pub fn add(&mut self, op: Op, inputs: &[ValueId]) -> &mut Self {
        self.last = self.graph.add(&format!("n{}", self.graph.nodes().len()), op, inputs).unwrap();
        self
    }

    pub fn then(&mut self, op: Op) -> &mut Self {
        self.add(op, &[self.last])
    }

    pub fn then_as(&mut self, op: Op, element: Element) -> &mut Self {
        self.last = self.graph.add_as(&format!("n{}", self.graph.nodes().len()), op, &[self.last], element).unwrap();
        self
    }

    pub fn with(&mut self, kind: BinaryKind, other: ValueId) -> &mut Self {
        self.add(binary(kind), &[self.last, other])
    }

    pub fn with_number(&mut self, kind: BinaryKind, value: f32) -> &mut Self {
        let constant =
            self.graph.add_constant("number", Tensor::new(vec![1; self.shape().len()], vec![value])).unwrap();
        self.with(kind, constant)
    }

    /// With a random constant along `axis`.
    pub fn with_vector(&mut self, kind: BinaryKind, axis: usize) -> &mut Self {
        let mut shape = vec![1; self.shape().len()];
        shape[axis] = self.shape()[axis];
        let constant = self.graph.add_constant("vector", floats(&mut self.rng, &shape)).unwrap();
        self.with(kind, constant)
    }

    pub fn conv(&mut self, channels: usize, size: usize, layout: Layout) -> &mut Self {
        let (from, window) = (self.shape()[layout.channel_axis()], Window::new([size; 2], [1, 1]));
        let op = random_conv(&mut self.rng, [from, channels], window, layout);
        self.then(op)
    }

    pub fn reshape(&mut self, shape: &[usize]) -> &mut Self {
        self.then(Op::Reshape { shape: shape.to_vec() })
    }

    pub fn transpose(&mut self, perm: &[usize]) -> &mut Self {
        self.then(Op::Transpose { perm: perm.to_vec() })
    }

    pub fn finish(&self) -> Graph {
        let mut graph = self.graph.clone();
        graph.add_output(self.last);
        graph
    }
}
