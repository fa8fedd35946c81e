//! Values, nodes and the graph that holds them in execution order.

use std::borrow::Cow;
use std::sync::Arc;

use crate::{Dynamic, Element, GraphError, Op, Tensor, TensorType, eval, infer};

/// The most nodes a graph may have.
pub const MAX_NODES: usize = 400_000;

/// Folding may spend this many bytes and steps, and [`FOLDING_FACTOR`] more for each byte of given constants.
const FOLDING_ALLOWANCE: u64 = 1 << 24;
const FOLDING_FACTOR: u64 = 32;

/// A value of one graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(usize);

impl ValueId {
    /// A dense index below [`Graph::value_count`].
    pub fn index(self) -> usize {
        self.0
    }
}

/// A graph input, a constant or the output of a node.
#[derive(Debug, Clone)]
pub struct Value {
    pub name: String,
    pub ty: TensorType,
    pub constant: Option<Arc<Tensor>>,
}

#[derive(Debug, Clone)]
pub struct Node {
    pub name: String,
    pub op: Op,
    pub inputs: Vec<ValueId>,
    pub output: ValueId,
}

/// A network. Nodes are in execution order, and only constants may be empty.
#[derive(Debug, Clone, Default)]
pub struct Graph {
    values: Vec<Value>,
    nodes: Vec<Node>,
    inputs: Vec<ValueId>,
    outputs: Vec<ValueId>,
    probes: Vec<ValueId>,
    constant_bytes: u64,
    folding_spent: u64,
}

impl Graph {
    pub fn add_input(&mut self, name: &str, ty: TensorType) -> Result<ValueId, GraphError> {
        if ty.shape.contains(&0) {
            return Err(GraphError::invalid(name, format!("an input cannot be empty, but it is {ty}")));
        }
        let id = self.push(name, ty, None)?;
        self.inputs.push(id);
        Ok(id)
    }

    pub fn add_constant(&mut self, name: &str, tensor: impl Into<Arc<Tensor>>) -> Result<ValueId, GraphError> {
        let tensor = tensor.into();
        self.constant_bytes += tensor.bytes().len() as u64;
        self.carry_constant(name, tensor)
    }

    /// Adds a node whose element type follows from its inputs. Its output takes its name.
    pub fn add(&mut self, name: &str, op: Op, inputs: &[ValueId]) -> Result<ValueId, GraphError> {
        self.add_node(name, op, inputs, None)
    }

    /// Adds a node that is told its element type, as quantized operators, casts and lookups must be.
    pub fn add_as(&mut self, name: &str, op: Op, inputs: &[ValueId], element: Element) -> Result<ValueId, GraphError> {
        self.add_node(name, op, inputs, Some(element))
    }

    /// Adds a node as [`Graph::add`] does, or as [`Graph::add_as`] with an `element`; but if all its inputs are
    /// constants, computes it now and adds the result as a constant.
    ///
    /// The memory and time that folding may take are in proportion to the graph's constants, so that a small file
    /// cannot ask for much. Beyond that the node is added unfolded.
    pub fn add_folded(
        &mut self,
        name: &str,
        op: Op,
        inputs: &[ValueId],
        element: Option<Element>,
    ) -> Result<ValueId, GraphError> {
        let id = self.add_node(name, op, inputs, element)?;
        let constants: Option<Vec<&Tensor>> = inputs.iter().map(|&input| self.constant(input)).collect();
        let (Some(constants), Some(node)) = (constants, self.nodes.last()) else { return Ok(id) };
        let spent = self.folding_spent.saturating_add(self.folding_cost(node));
        if spent <= FOLDING_ALLOWANCE + FOLDING_FACTOR * self.constant_bytes {
            self.values[id.0].constant = Some(Arc::new(eval::evaluate(&node.op, &constants, self.ty(id))));
            self.folding_spent = spent;
            self.nodes.pop();
        }
        Ok(id)
    }

    /// Makes `id` the next output. It may be an input or a constant, and may be listed twice.
    pub fn add_output(&mut self, id: ValueId) {
        self.outputs.push(id);
    }

    /// Keeps `id` readable after a run without making its transfer part of the run: logits, for verification.
    pub fn add_probe(&mut self, id: ValueId) {
        self.probes.push(id);
    }

    pub fn rename(&mut self, id: ValueId, name: &str) {
        name.clone_into(&mut self.values[id.0].name);
    }

    pub fn value(&self, id: ValueId) -> &Value {
        &self.values[id.0]
    }

    pub fn ty(&self, id: ValueId) -> &TensorType {
        &self.value(id).ty
    }

    /// The data of `id`, if it is a constant.
    pub fn constant(&self, id: ValueId) -> Option<&Tensor> {
        self.value(id).constant.as_deref()
    }

    /// The node that computes `id`, unless it is an input or a constant.
    pub fn producer(&self, id: ValueId) -> Option<&Node> {
        self.nodes.binary_search_by_key(&id, |node| node.output).ok().map(|index| &self.nodes[index])
    }

    pub fn value_ids(&self) -> impl Iterator<Item = ValueId> + use<> {
        (0..self.values.len()).map(ValueId)
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn inputs(&self) -> &[ValueId] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[ValueId] {
        &self.outputs
    }

    pub fn probes(&self) -> &[ValueId] {
        &self.probes
    }

    /// For each value, how often it is read: by nodes, as an output and as a probe.
    pub fn use_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.values.len()];
        for id in self.nodes.iter().flat_map(|node| &node.inputs).chain(&self.outputs).chain(&self.probes) {
            counts[id.0] += 1;
        }
        counts
    }

    /// The multiply-adds of one node, for the whole batch.
    pub fn node_macs(&self, node: &Node) -> u64 {
        let depth: usize = match &node.op {
            Op::Conv(conv) | Op::Dynamic(Dynamic::Conv { conv, .. }) => conv.weights.shape()[1..].iter().product(),
            Op::Attention(attention) => {
                let rows = self.ty(node.output).count() / attention.value_depth;
                let scores = (rows as u64).saturating_mul(self.ty(node.inputs[1]).shape[1] as u64);
                return scores.saturating_mul((attention.depth + attention.value_depth) as u64);
            }
            Op::MatMul | Op::QuantizedMatMul { .. } | Op::Dynamic(Dynamic::MatMul) => {
                self.ty(node.inputs[0]).shape.last().copied().unwrap_or(0)
            }
            _ => 0,
        };
        (self.ty(node.output).count() as u64).saturating_mul(depth as u64)
    }

    /// The multiply-adds of the whole graph, for the whole batch.
    pub fn macs(&self) -> u64 {
        self.nodes.iter().map(|node| self.node_macs(node)).fold(0, u64::saturating_add)
    }

    /// The bytes of the convolutions' weights and biases, and of the constants.
    pub fn weight_bytes(&self) -> usize {
        let convs = self.nodes.iter().filter_map(|node| node.op.conv());
        let constants = self.values.iter().filter_map(|value| value.constant.as_ref());
        convs.flat_map(|conv| [&conv.weights, &conv.bias]).chain(constants).map(|tensor| tensor.bytes().len()).sum()
    }

    /// The most bytes that inputs and computed tensors take at once, if each is freed after its last use.
    /// Inputs are never freed, and weights are not counted.
    pub fn peak_bytes(&self) -> u64 {
        let bytes = |id: ValueId| self.ty(id).bytes() as u64;
        let mut uses = self.use_counts();
        let mut live: u64 = self.inputs.iter().map(|&id| bytes(id)).fold(0, u64::saturating_add);
        let mut peak = live;
        for node in &self.nodes {
            live = live.saturating_add(bytes(node.output));
            peak = peak.max(live);
            uses[node.output.0] += 1;
            for &id in node.inputs.iter().chain([&node.output]) {
                uses[id.0] -= 1;
                if uses[id.0] == 0 && self.producer(id).is_some() {
                    live = live.saturating_sub(bytes(id));
                }
            }
        }
        peak
    }

    /// The graph with zero for each subnormal weight and bias of its convolutions, and how many there were.
    ///
    /// Subnormal operands make some processors many times slower. Values keep their ids.
    pub fn without_subnormal_weights(&self) -> (Cow<'_, Self>, usize) {
        let subnormals = |tensor: &Tensor| {
            tensor.values::<f32>().map_or(0, |values| values.iter().filter(|value| value.is_subnormal()).count())
        };
        let (mut graph, mut total) = (Cow::Borrowed(self), 0);
        for (index, node) in self.nodes.iter().enumerate() {
            let Op::Conv(conv) = &node.op else { continue };
            let count = subnormals(&conv.weights) + subnormals(&conv.bias);
            if count > 0 {
                let mut conv = conv.clone();
                for tensor in [&mut conv.weights, &mut conv.bias] {
                    let values = Arc::make_mut(tensor).values_mut::<f32>().unwrap_or_default();
                    values.iter_mut().filter(|value| value.is_subnormal()).for_each(|value| *value = 0.0);
                }
                graph.to_mut().nodes[index].op = Op::Conv(conv);
                total += count;
            }
        }
        (graph, total)
    }

    /// An empty graph with what is left of this one's budget for folding, so that passes never renew it.
    pub(crate) fn successor(&self) -> Self {
        Self { constant_bytes: self.constant_bytes, folding_spent: self.folding_spent, ..Self::default() }
    }

    /// Adds a constant without adding to the budget for folding.
    pub(crate) fn carry_constant(&mut self, name: &str, tensor: Arc<Tensor>) -> Result<ValueId, GraphError> {
        self.push(name, tensor.ty().clone(), Some(tensor))
    }

    /// For changes that keep every type.
    pub(crate) fn ops_mut(&mut self) -> impl Iterator<Item = &mut Op> {
        self.nodes.iter_mut().map(|node| &mut node.op)
    }

    pub(crate) fn set_output(&mut self, index: usize, id: ValueId) {
        self.outputs[index] = id;
    }

    /// The bytes that evaluating `node` writes, at least four an element, plus a bound on the elements that it reads.
    fn folding_cost(&self, node: &Node) -> u64 {
        let (input, output) = (self.ty(node.inputs[0]), self.ty(node.output));
        let reads = match &node.op {
            Op::Pool(pool) => (output.count() as u64).saturating_mul(pool.window.taps() as u64),
            Op::Lrn { axis, .. } => (output.count() as u64).saturating_mul(input.shape[*axis] as u64),
            Op::Slice { .. } | Op::Gather { .. } => 0,
            _ => self.node_macs(node).max(input.count() as u64),
        };
        reads.saturating_add((output.count() * output.dtype().size().max(4)) as u64)
    }

    fn add_node(
        &mut self,
        name: &str,
        op: Op,
        inputs: &[ValueId],
        element: Option<Element>,
    ) -> Result<ValueId, GraphError> {
        if self.nodes.len() == MAX_NODES {
            return Err(GraphError::TooManyNodes);
        }
        let types: Vec<_> = inputs.iter().map(|&id| self.ty(id)).collect();
        let ty = infer::output_type(&op, &types, element)
            .map_err(|reason| GraphError::invalid(format!("{name} ({})", op.name()), reason))?;
        let output = self.push(name, ty, None)?;
        self.nodes.push(Node { name: name.to_owned(), op, inputs: inputs.to_vec(), output });
        Ok(output)
    }

    fn push(&mut self, name: &str, ty: TensorType, constant: Option<Arc<Tensor>>) -> Result<ValueId, GraphError> {
        ty.check().map_err(|reason| GraphError::invalid(name, reason))?;
        self.values.push(Value { name: name.to_owned(), ty, constant });
        Ok(ValueId(self.values.len() - 1))
    }
}
