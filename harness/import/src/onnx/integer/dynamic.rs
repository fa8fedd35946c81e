//! Joins a product of integers, the cast of its sums and their scaling into one node.

use icbench_graph::{BinaryKind, DType, Dynamic, Graph, Node, Op, ValueId};

use super::Integers;
use crate::Fault;
use crate::lower::Emitter;

/// The columns of a tensor of scales.
pub const SCALE: usize = 0;
pub const ZERO_POINT: usize = 1;

/// The node that computes `id`, looking through reshapes.
fn before_reshapes(graph: &Graph, id: ValueId) -> Option<&Node> {
    let producers = std::iter::successors(graph.producer(id), |node| graph.producer(node.inputs[0]));
    producers.take(super::MAX_DEPTH).find(|node| !matches!(node.op, Op::Reshape { .. }))
}

/// The scales that a range gave, if `id` is their entry in `column`.
pub fn scales_behind(graph: &Graph, id: ValueId, column: usize) -> Option<ValueId> {
    let mut node = before_reshapes(graph, id)?;
    if node.op == Op::Cast && column == ZERO_POINT && graph.ty(id).dtype() == DType::U8 {
        node = before_reshapes(graph, node.inputs[0])?;
    }
    let range = graph.producer(node.inputs[0])?;
    let is_entry = matches!(&node.op, Op::Slice { starts, .. } if *starts == [0, column]);
    (is_entry && matches!(range.op, Op::Dynamic(Dynamic::Range { .. }))).then_some(range.output)
}

impl Integers {
    /// `sums * scale` as one node, if `sums` are a product's, cast to floats, and `scale` is its operands' scales.
    pub fn scaled_sums(
        &mut self,
        emit: &mut Emitter<'_>,
        sums: ValueId,
        scale: ValueId,
    ) -> Result<Option<ValueId>, Fault> {
        let Some((product, op)) = scaled_product(emit.graph, sums, scale) else { return Ok(None) };
        let real = self.replace(emit.graph, &product, Op::Dynamic(op), &product.inputs, &DType::F32.into())?;
        emit.reshape(real, &emit.shape(sums)).map(Some)
    }
}

/// The product behind `sums`, and the operator that scales it too.
fn scaled_product(graph: &Graph, sums: ValueId, scale: ValueId) -> Option<(Node, Dynamic)> {
    let cast = graph.producer(sums).filter(|cast| cast.op == Op::Cast && graph.ty(sums).dtype() == DType::F32)?;
    let product = before_reshapes(graph, cast.inputs[0]).filter(|node| graph.ty(node.output).dtype() == DType::I32)?;
    let Op::Dynamic(op) = &product.op else { return None };
    let (sums, scales) = (graph.ty(sums), graph.ty(scale));
    let both = graph.producer(scale).filter(|_| scales.shape.len() <= sums.shape.len())?;
    let (Op::Binary { kind: BinaryKind::Mul, .. }, &[a, b]) = (&both.op, &both.inputs[..]) else { return None };
    let is_scale_of = |id: ValueId, position: usize| scales_behind(graph, id, SCALE) == Some(product.inputs[position]);
    let (_, other) = [(a, b), (b, a)].into_iter().find(|&(first, _)| is_scale_of(first, 1))?;
    let Dynamic::Conv { conv, factors } = op else {
        return is_scale_of(other, 3).then(|| (product.clone(), op.clone()));
    };
    let values = graph.constant(other)?.values::<f32>()?;
    // Only a constant that runs along the output channels belongs to the weights.
    let channel_stride = graph.ty(product.output).strides()[conv.layout.channel_axis()];
    let mut axes = scales.shape.iter().rev().zip(sums.shape.iter().zip(sums.strides()).rev());
    let is_by_channel = axes.any(|(&length, (&extent, stride))| {
        [length, extent, values.len()] == [factors.len(); 3] && stride == channel_stride
    });
    (values.len() == 1 || is_by_channel).then_some(())?;
    let factors = values.iter().copied().cycle().take(factors.len()).collect();
    Some((product.clone(), Dynamic::Conv { conv: conv.clone(), factors }))
}
