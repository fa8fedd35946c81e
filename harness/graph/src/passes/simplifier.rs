//! Applies the rules to each node in turn.
//!
//! A rule sees a node that is about to be added, and may add others instead. It never edits a node: one whose
//! result is no longer read is pruned afterwards. So counting readers decides only what is worthwhile, not what is right.

use super::{Rewriter, affine, fuse, tidy};
use crate::{Element, Graph, GraphError, Node, Op, ValueId};

/// How many rules may follow from one node in one round.
const MAX_DEPTH: usize = 8;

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

type Rule = fn(&Simplifier, &Candidate) -> Option<Replacement>;

const RULES: &[Rule] = &[
    tidy::remove_identity,
    tidy::merge_moves,
    tidy::gather_for_shuffle,
    tidy::gather_less,
    tidy::pool_for_mean,
    tidy::absorb_padding,
    tidy::absorb_flattening,
    fuse::recognise_gated_activation,
    fuse::clamp_for_min_max,
    affine::recognise_hard_activation,
    affine::fold_into_producer,
    fuse::fuse_activation,
    fuse::fuse_clamping_table,
    fuse::fuse_residual,
    fuse::move_before_reshape,
];

pub struct Simplifier<'a> {
    rewriter: Rewriter<'a>,
    /// How many readers each new value has, or more. A value beyond the end has one.
    readers: Vec<usize>,
    spare_bytes: std::cell::Cell<usize>,
    changed: bool,
}

/// One round. The result may have dead nodes. The flag says whether anything changed.
pub fn simplify(graph: &Graph) -> Result<(Graph, bool), GraphError> {
    let (rewriter, uses) = (Rewriter::with_same_inputs(graph)?, graph.use_counts());
    let spare_bytes = (SPARE_BYTES + WEIGHT_COPIES * graph.weight_bytes()).into();
    let mut simplifier = Simplifier { rewriter, readers: Vec::new(), spare_bytes, changed: false };
    for node in graph.nodes() {
        let (inputs, element) = (simplifier.rewriter.inputs_of(node)?, graph.ty(node.output).element.clone());
        let first_new = simplifier.graph().value_count();
        let new = simplifier.add(Candidate { name: node.name.clone(), op: node.op.clone(), inputs, element }, 0)?;
        simplifier.readers.resize(simplifier.graph().value_count(), 1);
        simplifier.readers[new.index()] += uses[node.output.index()] - 1;
        if new.index() >= first_new {
            simplifier.rewriter.new.rename(new, &graph.value(node.output).name);
        }
        simplifier.rewriter.set(node.output, new);
    }
    Ok((simplifier.rewriter.finish()?, simplifier.changed))
}

impl Simplifier<'_> {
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

    fn add(&mut self, node: Candidate, depth: usize) -> Result<ValueId, GraphError> {
        let variable = node.inputs.iter().any(|&id| self.graph().constant(id).is_none());
        let rules = if variable && depth < MAX_DEPTH { RULES } else { &[] };
        let Some(replacement) = rules.iter().find_map(|rule| rule(self, &node)) else {
            return self.rewriter.new.add_folded(&node.name, node.op, &node.inputs, Some(node.element));
        };
        self.changed = true;
        match replacement {
            Replacement::Value(id) => Ok(id),
            Replacement::Node(node) => self.add(node, depth + 1),
            Replacement::Chain(first, mut second) => {
                second.inputs.insert(0, self.add(first, depth + 1)?);
                self.add(second, depth + 1)
            }
        }
    }
}
