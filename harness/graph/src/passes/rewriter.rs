//! Builds a new graph from an old one, node by node. Weights are shared, and every new node is checked.

use std::collections::HashSet;

use crate::{Graph, GraphError, Node, Op, TensorType, ValueId};

pub struct Rewriter<'a> {
    pub old: &'a Graph,
    pub new: Graph,
    images: Vec<Option<ValueId>>,
}

impl<'a> Rewriter<'a> {
    /// Starts with an empty graph. The caller adds the inputs.
    pub fn new(old: &'a Graph) -> Self {
        Self { old, new: old.successor(), images: vec![None; old.value_count()] }
    }

    pub fn with_same_inputs(old: &'a Graph) -> Result<Self, GraphError> {
        let mut rewriter = Self::new(old);
        for &id in old.inputs() {
            rewriter.add_input(id, old.ty(id).clone())?;
        }
        Ok(rewriter)
    }

    /// Adds an input of type `ty` in the place of `old`.
    pub fn add_input(&mut self, old: ValueId, ty: TensorType) -> Result<ValueId, GraphError> {
        let new = self.new.add_input(&self.old.value(old).name, ty)?;
        self.set(old, new);
        Ok(new)
    }

    pub fn set(&mut self, old: ValueId, new: ValueId) {
        self.images[old.index()] = Some(new);
    }

    /// What stands for `old` in the new graph. Constants are carried over when they are first needed.
    pub fn get(&mut self, old: ValueId) -> Result<ValueId, GraphError> {
        if let Some(new) = self.images[old.index()] {
            return Ok(new);
        }
        let value = self.old.value(old);
        let new = self.new.carry_constant(&value.name, value.constant.clone().expect("values precede their uses"))?;
        self.set(old, new);
        Ok(new)
    }

    pub fn inputs_of(&mut self, node: &Node) -> Result<Vec<ValueId>, GraphError> {
        node.inputs.iter().map(|&id| self.get(id)).collect()
    }

    /// Adds `op` in the place of `node`, with the same inputs and element type.
    pub fn copy(&mut self, node: &Node, op: Op) -> Result<ValueId, GraphError> {
        let inputs = self.inputs_of(node)?;
        self.copy_with(node, op, &inputs)
    }

    /// As [`Rewriter::copy`], with other inputs from the new graph.
    pub fn copy_with(&mut self, node: &Node, op: Op, inputs: &[ValueId]) -> Result<ValueId, GraphError> {
        let value = self.old.value(node.output);
        let new = self.new.add_as(&node.name, op, inputs, value.ty.element.clone())?;
        self.new.rename(new, &value.name);
        self.set(node.output, new);
        Ok(new)
    }

    /// Adds the outputs and probes, under their old names.
    pub fn finish(mut self) -> Result<Graph, GraphError> {
        let mut named: HashSet<ValueId> = self.new.inputs().iter().copied().collect();
        for (position, &old) in self.old.outputs().iter().chain(self.old.probes()).enumerate() {
            let (mut new, name) = (self.get(old)?, &self.old.value(old).name);
            if !named.insert(new) && self.new.value(new).name != *name {
                // A value has one name, so the second needs a value of its own.
                new = self.new.add(name, Op::Reshape { shape: self.new.ty(new).shape.clone() }, &[new])?;
                named.insert(new);
                self.set(old, new);
            }
            self.new.rename(new, name);
            if position < self.old.outputs().len() { self.new.add_output(new) } else { self.new.add_probe(new) }
        }
        Ok(self.new)
    }
}

/// Drops the nodes and constants that no output or probe depends on.
pub fn prune(graph: &Graph) -> Result<Graph, GraphError> {
    let mut needed = vec![false; graph.value_count()];
    graph.outputs().iter().chain(graph.probes()).for_each(|id| needed[id.index()] = true);
    for node in graph.nodes().iter().rev() {
        if needed[node.output.index()] {
            node.inputs.iter().for_each(|id| needed[id.index()] = true);
        }
    }
    let mut rewriter = Rewriter::with_same_inputs(graph)?;
    for node in graph.nodes().iter().filter(|node| needed[node.output.index()]) {
        rewriter.copy(node, node.op.clone())?;
    }
    rewriter.finish()
}
