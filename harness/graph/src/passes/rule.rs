//! What a rule is given, and what it answers.
//!
//! A rule sees a node that is about to be added, and may add others instead. It never edits a node: one whose
//! result is no longer read is pruned afterwards. So counting readers decides only what is worthwhile, not what is right.

use std::collections::{HashMap, HashSet};

use super::rewriter::Rewriter;
use crate::{
    Activation, BinaryKind, Conv, DType, Element, Graph, GraphError, Layout, Node, Op, Rounding, Tensor, ValueId, infer,
};

/// One round may copy each weight this often, so that a long chain of factors cannot exhaust the memory.
const WEIGHT_COPIES: usize = 4;

/// What one round may spend beyond that, on lists of indices.
const SPARE_BYTES: usize = 1 << 22;

/// A node that is about to be added. Its inputs are values of the new graph.
#[derive(Clone)]
pub struct Candidate {
    pub name: String,
    pub op: Op,
    pub inputs: Vec<ValueId>,
    pub element: Element,
}

impl Candidate {
    /// The same name and element type for another computation.
    pub fn replaced(&self, op: Op, inputs: &[ValueId]) -> Self {
        Self { name: self.name.clone(), op, inputs: inputs.to_vec(), element: self.element.clone() }
    }

    /// The same name and element type for a computation on values that are yet to be added.
    pub fn fed(&self, op: Op, inputs: impl Into<Vec<Replacement>>) -> Replacement {
        Replacement::Fed(inputs.into(), self.replaced(op, &[]))
    }

    pub fn reshape(&self, x: impl Into<Replacement>, shape: &[usize]) -> Replacement {
        self.fed(Op::Reshape { shape: shape.to_vec() }, [x.into()])
    }

    pub fn binary(&self, kind: BinaryKind, a: impl Into<Replacement>, b: impl Into<Replacement>) -> Replacement {
        self.fed(Op::Binary { kind, activation: Activation::Identity, rounding: Rounding::Float }, [a.into(), b.into()])
    }

    pub fn is_float(&self) -> bool {
        self.element.dtype == DType::F32
    }

    /// A changed `producer`, under its own name, that gives this node's result.
    pub fn merged_into(&self, producer: &Node, op: Op) -> Self {
        Self { name: producer.name.clone(), ..self.replaced(op, &producer.inputs) }
    }
}

/// What a rule puts in the place of a node.
pub enum Replacement {
    Value(ValueId),
    Node(Candidate),
    Constant(Tensor),
    /// A node whose first inputs are the results of other replacements.
    Fed(Vec<Replacement>, Candidate),
}

impl Replacement {
    /// Two nodes. The first one's result becomes the second one's first input.
    pub fn chain(first: Candidate, second: Candidate) -> Self {
        Self::Fed(vec![Self::Node(first)], second)
    }

    /// One number, with `rank` axes.
    pub fn number(value: f32, rank: usize) -> Self {
        Self::Constant(Tensor::new(vec![1; rank], vec![value]))
    }
}

impl From<ValueId> for Replacement {
    fn from(id: ValueId) -> Self {
        Self::Value(id)
    }
}

/// `node`, and then `activation` as a node of its own, which the next rule may fuse.
pub fn followed_by(node: Candidate, activation: Activation) -> Replacement {
    let second = node.replaced(Op::Unary(activation), &[]);
    Replacement::chain(node, second)
}

/// The convolution of `node`, if it is one and has no residual.
pub fn without_residual(node: &Node) -> Option<&Conv> {
    node.op.conv().filter(|_| node.op.residual_position() == Some(node.inputs.len()))
}

/// Whether `node` is a convolution that can take a residual, which comes before its activation.
pub fn takes_residual(node: &Node) -> bool {
    without_residual(node).is_some_and(|conv| conv.activation == Activation::Identity)
}

/// Equal but for the rounding of a constant such as one sixth.
pub fn near(a: f32, b: f32) -> bool {
    (a - b).abs() <= 1e-6 * b.abs()
}

/// The new graph so far, in one round of the rules.
pub struct Context<'a> {
    pub rewriter: Rewriter<'a>,
    /// How many readers each new value has, or more, with those of its reshapes. A value beyond the end has one.
    pub readers: Vec<usize>,
    /// The new values that nothing but slices read, and no more than once over.
    pub only_sliced: HashSet<ValueId>,
    /// The reshapes of floats so far, by their input and shape.
    reshapes: HashMap<(ValueId, Vec<usize>), ValueId>,
    pub changed: bool,
    /// The layout of every convolution and pool, once that is settled.
    pub layout: Option<Layout>,
    spare_bytes: std::cell::Cell<usize>,
}

impl<'a> Context<'a> {
    pub fn new(old: &'a Graph, layout: Option<Layout>) -> Result<Self, GraphError> {
        let spare_bytes = (SPARE_BYTES + WEIGHT_COPIES * old.weight_bytes()).into();
        Ok(Self {
            rewriter: Rewriter::with_same_inputs(old)?,
            readers: Vec::new(),
            only_sliced: HashSet::new(),
            reshapes: HashMap::new(),
            changed: false,
            layout,
            spare_bytes,
        })
    }

    pub fn graph(&self) -> &Graph {
        &self.rewriter.new
    }

    /// Adds `node` as it is, unless an equal reshape is there already.
    pub fn add(&mut self, node: Candidate) -> Result<ValueId, GraphError> {
        let key = match &node.op {
            Op::Reshape { shape } if node.is_float() => Some((node.inputs[0], shape.clone())),
            _ => None,
        };
        if let Some(&equal) = key.as_ref().and_then(|key| self.reshapes.get(key)) {
            self.readers.resize(self.graph().value_count(), 1);
            self.readers[equal.index()] += 1;
            return Ok(equal);
        }
        let new = self.rewriter.new.add_folded(&node.name, node.op, &node.inputs, Some(node.element))?;
        self.reshapes.extend(key.map(|key| (key, new)));
        Ok(new)
    }

    /// The node that computes `id`, if nothing else reads its result.
    pub fn sole_producer(&self, id: ValueId) -> Option<&Node> {
        self.graph().producer(id).filter(|_| self.readers.get(id.index()).is_none_or(|&readers| readers == 1))
    }

    pub fn shape(&self, id: ValueId) -> &[usize] {
        &self.graph().ty(id).shape
    }

    pub fn output_shape(&self, node: &Candidate) -> Option<Vec<usize>> {
        let inputs: Vec<_> = node.inputs.iter().map(|&id| self.graph().ty(id)).collect();
        infer::output_type(&node.op, &inputs, Some(node.element.clone())).ok().map(|ty| ty.shape)
    }

    /// As [`Context::sole_producer`], looking through a reshape.
    pub fn sole_producer_before_reshape(&self, id: ValueId) -> Option<&Node> {
        let producer = self.sole_producer(id)?;
        let is_plain_reshape = matches!(producer.op, Op::Reshape { .. })
            && self.graph().ty(id).element == self.graph().ty(producer.inputs[0]).element;
        if is_plain_reshape { self.sole_producer(producer.inputs[0]) } else { Some(producer) }
    }

    /// Grants leave to allocate that many bytes for changed weights or indices.
    pub fn may_copy(&self, bytes: usize) -> Option<()> {
        self.spare_bytes.get().checked_sub(bytes).map(|rest| self.spare_bytes.set(rest))
    }
}
