//! Random graphs around each pattern that a pass looks for, and around near misses, keep their answers.

mod attention;
mod copies;
mod formulas;
mod layers;

use fastrand::Rng;
use icbench_graph::passes::{optimize, to_layout};
use icbench_graph::{BinaryKind, Graph, Layout, Op, Tensor, ValueId};

use crate::batch::assert_batches;
use crate::common::{Chain, assert_equivalent, binary, floats, op_names};

const SEEDS: u64 = 200;

/// Builds a pattern with random choices. In a near miss, one of the places that ask [`Speller::slips`] goes wrong.
pub struct Speller {
    pub chain: Chain,
    pub rng: Rng,
    /// How many places are still to be right.
    until_slip: Option<usize>,
    slipped: bool,
}

impl Speller {
    pub fn start(&mut self, shape: &[usize]) -> ValueId {
        self.chain = Chain::new(shape);
        self.chain.rng = self.rng.fork();
        self.chain.last
    }

    pub fn slips(&mut self) -> bool {
        let slips = self.until_slip == Some(0);
        self.until_slip = self.until_slip.and_then(|places| places.checked_sub(1));
        self.slipped |= slips;
        slips
    }

    /// `right`, unless this is the place that goes wrong.
    pub fn or_slip<T>(&mut self, right: T, wrong: T) -> T {
        if self.slips() { wrong } else { right }
    }

    /// The chain, continued from `x`.
    pub fn at(&mut self, x: ValueId) -> &mut Chain {
        self.chain.last = x;
        &mut self.chain
    }

    pub fn shape(&self, x: ValueId) -> Vec<usize> {
        self.chain.graph.ty(x).shape.clone()
    }

    pub fn node(&mut self, op: Op, inputs: &[ValueId]) -> ValueId {
        self.chain.add(op, inputs).last
    }

    pub fn constant(&mut self, shape: &[usize]) -> ValueId {
        self.chain.graph.add_constant("constant", floats(&mut self.rng, shape)).unwrap()
    }

    /// The operands of a sum or a product come in either order.
    pub fn binary(&mut self, kind: BinaryKind, a: ValueId, b: ValueId) -> ValueId {
        let swap = matches!(kind, BinaryKind::Add | BinaryKind::Mul) && self.rng.bool();
        self.node(binary(kind), &if swap { [b, a] } else { [a, b] })
    }

    pub fn number(&mut self, like: ValueId, value: f32) -> ValueId {
        let number = Tensor::new(vec![1; self.shape(like).len()], vec![value]);
        self.chain.graph.add_constant("number", number).unwrap()
    }

    pub fn plus(&mut self, x: ValueId, value: f32) -> ValueId {
        let number = self.number(x, value);
        self.binary(BinaryKind::Add, x, number)
    }

    /// A multiplication or a division.
    pub fn times(&mut self, x: ValueId, factor: f32) -> ValueId {
        let (kind, value) = if self.rng.bool() { (BinaryKind::Mul, factor) } else { (BinaryKind::Div, factor.recip()) };
        let number = self.number(x, value);
        self.binary(kind, x, number)
    }

    pub fn slice(&mut self, x: ValueId, axis: usize, start: usize, length: usize) -> ValueId {
        let mut shape = self.shape(x);
        let mut starts = vec![0; shape.len()];
        shape[axis] = length;
        starts[axis] = start;
        self.node(Op::Slice { starts, steps: vec![1; shape.len()], shape }, &[x])
    }

    /// A linear layer on the last axis, as the readers lower it, with a bias of its own.
    pub fn linear(&mut self, x: ValueId, channels: usize) -> ValueId {
        let mut shape = self.shape(x);
        let depth = shape.pop().unwrap();
        let rows = shape.iter().product();
        shape.push(channels);
        let chain = self.at(x).reshape(&[rows, 1, 1, depth]).conv(channels, 1, Layout::Nhwc).reshape(&shape);
        chain.with_vector(BinaryKind::Add, shape.len() - 1).last
    }
}

/// Checks every pass on what `spell` builds. Unless that is a near miss, the operators that it names must be all that
/// is left in NHWC, but for reshapes.
pub fn check(spell: fn(&mut Speller) -> Vec<&'static str>) {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let until_slip = (seed % 2 == 1).then(|| rng.usize(..6));
        let mut speller = Speller { chain: Chain::new(&[1]), rng, until_slip, slipped: false };
        let mut expected = spell(&mut speller);
        let mut graph = speller.chain.finish();
        let context = format!("seed {seed}");
        let converted = assert_passes_keep_answers(&graph, &context);
        let mut left: Vec<_> = op_names(&converted).into_iter().filter(|&name| name != "Reshape").collect();
        left.sort_unstable();
        expected.sort_unstable();
        assert!(speller.slipped || left == expected, "{context}: {left:?}, not {expected:?}\n{}", converted.to_dot());

        // Something else reads a value inside the pattern.
        graph.add_probe(graph.nodes()[speller.rng.usize(..graph.nodes().len())].output);
        assert_passes_keep_answers(&graph, &format!("{context} with a probe"));
    }
}

/// Returns the graph in NHWC.
fn assert_passes_keep_answers(graph: &Graph, context: &str) -> Graph {
    assert_equivalent(&optimize(graph).unwrap(), graph, context);
    let planar = to_layout(graph, Layout::Nchw).unwrap();
    assert_equivalent(&planar, graph, context);
    assert_equivalent(&to_layout(&planar, Layout::Nhwc).unwrap(), graph, context);
    let converted = to_layout(graph, Layout::Nhwc).unwrap();
    assert_equivalent(&converted, graph, context);
    if let (Ok(batched), []) = (converted.with_batch(4), graph.probes()) {
        assert_batches(&converted, &batched, context);
    }
    converted
}
