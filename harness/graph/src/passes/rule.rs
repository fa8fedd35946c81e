//! What a rule is given, and what it answers.
//!
//! A rule sees a node that is about to be added, and may add others instead. It never edits a node: one whose
//! result is no longer read is pruned afterwards. So counting readers decides only what is worthwhile, not what is right.

use super::rewriter::Rewriter;
use crate::{Activation, Element, Graph, GraphError, Node, Op, ValueId};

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

    /// A changed `producer`, under its own name, that gives this node's result.
    pub fn merged_into(&self, producer: &Node, op: Op) -> Self {
        Self { name: producer.name.clone(), ..self.replaced(op, &producer.inputs) }
    }
}

/// What a rule puts in the place of a node.
#[expect(clippy::large_enum_variant, reason = "it is taken apart as soon as it is made")]
pub enum Replacement {
    Value(ValueId),
    Node(Candidate),
    /// Two nodes. The first one's result becomes the second one's first input.
    Chain(Candidate, Candidate),
}

/// `node`, and then `activation` as a node of its own, which the next rule may fuse.
pub fn followed_by(node: Candidate, activation: Activation) -> Replacement {
    let second = node.replaced(Op::Unary(activation), &[]);
    Replacement::Chain(node, second)
}

/// Equal but for the rounding of a constant such as one sixth.
pub fn near(a: f32, b: f32) -> bool {
    (a - b).abs() <= 1e-6 * b.abs()
}

/// The new graph so far, in one round of the rules.
pub struct Context<'a> {
    pub rewriter: Rewriter<'a>,
    /// How many readers each new value has, or more. A value beyond the end has one.
    pub readers: Vec<usize>,
    pub changed: bool,
    spare_bytes: std::cell::Cell<usize>,
}

impl<'a> Context<'a> {
    pub fn new(old: &'a Graph) -> Result<Self, GraphError> {
        let spare_bytes = (SPARE_BYTES + WEIGHT_COPIES * old.weight_bytes()).into();
        Ok(Self { rewriter: Rewriter::with_same_inputs(old)?, readers: Vec::new(), changed: false, spare_bytes })
    }

    pub fn graph(&self) -> &Graph {
        &self.rewriter.new
    }

    /// The node that computes `id`, if nothing else reads its result.
    pub fn sole_producer(&self, id: ValueId) -> Option<&Node> {
        self.graph().producer(id).filter(|_| self.readers.get(id.index()).is_none_or(|&readers| readers == 1))
    }

    /// Grants leave to allocate that many bytes for changed weights or indices.
    pub fn may_copy(&self, bytes: usize) -> Option<()> {
        self.spare_bytes.get().checked_sub(bytes).map(|rest| self.spare_bytes.set(rest))
    }
}
