//! Attention in the plain operators that every format has, for the writers.

use icbench_graph::passes::Rewriter;
use icbench_graph::{Activation, Attention, BinaryKind, Graph, GraphError, Heads, Node, Op, Rounding, Tensor, ValueId};

/// The graph with matrix products and a softmax for each attention of the kinds that built-in networks have.
pub fn spelled_out(graph: &Graph) -> Result<Graph, GraphError> {
    let mut rewriter = Rewriter::with_same_inputs(graph)?;
    for node in graph.nodes() {
        match &node.op {
            Op::Attention(attention) if is_plain(attention, node) => {
                let operands = rewriter.inputs_of(node)?;
                let output = Speller { graph: &mut rewriter.new, name: &node.name }.attention(attention, &operands)?;
                rewriter.set(node.output, output);
            }
            op => drop(rewriter.copy(node, op.clone())?),
        }
    }
    rewriter.finish()
}

/// No bias, one key head for all queries or for each, and each operand's heads side by side.
fn is_plain(attention: &Attention, node: &Node) -> bool {
    let Attention { heads, key_heads, depth, value_depth, query, key, value, .. } = *attention;
    let is_dense = [query.stride, key.stride, value.stride] == [depth, depth, value_depth];
    node.inputs.len() == 3 && [1, heads].contains(&key_heads) && is_dense
}

struct Speller<'a> {
    graph: &'a mut Graph,
    name: &'a str,
}

impl Speller<'_> {
    fn attention(&mut self, attention: &Attention, operands: &[ValueId]) -> Result<ValueId, GraphError> {
        let Attention { heads, key_heads, depth, value_depth, scale, .. } = *attention;
        let batch = self.graph.ty(operands[0]).shape[0];
        let queries = self.graph.ty(operands[0]).shape[1];
        let query = self.heads("query", operands[0], attention.query, heads * depth, key_heads)?;
        let key = self.heads("key", operands[1], attention.key, key_heads * depth, key_heads)?;
        let value = self.heads("value", operands[2], attention.value, key_heads * value_depth, key_heads)?;
        let query = self.transposed("query", query, [0, 2, 1, 3])?;
        let key = self.transposed("key", key, [0, 2, 3, 1])?;
        let value = self.transposed("value", value, [0, 2, 1, 3])?;

        let scale = self.graph.add_constant(&format!("{}/scale", self.name), Tensor::new([1; 4], vec![scale]))?;
        let times = Op::Binary { kind: BinaryKind::Mul, activation: Activation::Identity, rounding: Rounding::Float };
        let query = self.add("scaled", times, &[query, scale])?;
        let scores = self.add("scores", Op::MatMul, &[query, key])?;
        let weights = self.add("weights", Op::Softmax { axis: 3, beta: 1.0 }, &[scores])?;
        let mixed = self.add("mixed", Op::MatMul, &[weights, value])?;
        let mixed = self.transposed("mixed", mixed, [0, 2, 1, 3])?;
        self.graph.add(self.name, Op::Reshape { shape: vec![batch, queries, heads * value_depth] }, &[mixed])
    }

    /// `channels` channels of an operand, as `[batch, rows, key_heads, depth]`.
    ///
    /// Query heads that share one key head become further rows, so that they take one large product.
    fn heads(
        &mut self,
        role: &str,
        mut x: ValueId,
        heads: Heads,
        channels: usize,
        key_heads: usize,
    ) -> Result<ValueId, GraphError> {
        let whole = self.graph.ty(x).shape.clone();
        if whole[2] != channels {
            let shape = vec![whole[0], whole[1], channels];
            x = self.add(role, Op::Slice { starts: vec![0, 0, heads.offset], steps: vec![1; 3], shape }, &[x])?;
        }
        let rows = whole[1] * channels / (key_heads * heads.stride);
        self.add(&format!("{role}/heads"), Op::Reshape { shape: vec![whole[0], rows, key_heads, heads.stride] }, &[x])
    }

    /// A reshape if no data moves.
    fn transposed(&mut self, role: &str, x: ValueId, perm: [usize; 4]) -> Result<ValueId, GraphError> {
        let shape = &self.graph.ty(x).shape;
        let op = if perm.iter().filter(|&&axis| shape[axis] > 1).is_sorted() {
            Op::Reshape { shape: perm.map(|axis| shape[axis]).to_vec() }
        } else {
            Op::Transpose { perm: perm.to_vec() }
        };
        self.add(&format!("{role}/transposed"), op, &[x])
    }

    fn add(&mut self, role: &str, op: Op, inputs: &[ValueId]) -> Result<ValueId, GraphError> {
        self.graph.add(&format!("{}/{role}", self.name), op, inputs)
    }
}
