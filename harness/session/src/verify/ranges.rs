//! The scales of dynamic quantization, which the reference checks and then takes from the back end.
//!
//! Two right ranges differ in their last bits, and now and then in their zero points, which moves every byte.

use icbench_graph::quant::Range;
use icbench_graph::{Graph, Node, Op, Tensor, ValueId};

/// For each float value so far, the size that its rounding errors are relative to.
///
/// That is its largest element, or that of what an activation made it from: what a ReLU lets through may be far
/// smaller than the terms that it is the difference of, and no fixed scale says how large those were.
///
/// Only dynamic quantization needs them, so no other graph pays for the pass over each result.
pub struct Magnitudes(Option<Vec<f32>>);

impl Magnitudes {
    pub fn new(graph: &Graph) -> Self {
        let is_dynamic = graph.nodes().iter().any(|node| matches!(node.op, Op::Dynamic(_)));
        Self(is_dynamic.then(|| vec![0.0; graph.value_count()]))
    }

    pub fn of(&self, id: ValueId) -> f32 {
        self.0.as_ref().map_or(0.0, |sizes| sizes[id.index()])
    }

    pub fn note(&mut self, node: &Node, result: &Tensor) {
        let Some(sizes) = &mut self.0 else { return };
        let earlier = match &node.op {
            Op::Unary(_) | Op::Pool(_) | Op::Reshape { .. } | Op::Transpose { .. } => sizes[node.inputs[0].index()],
            op => op.conv().map_or(0.0, |conv| largest(&conv.bias)),
        };
        sizes[node.output.index()] = largest(result).max(earlier);
    }
}

/// The size of the largest finite float; 0 for integers.
pub fn largest(tensor: &Tensor) -> f32 {
    let sizes = tensor.values::<f32>().unwrap_or_default().iter().map(|value| value.abs());
    sizes.filter(|size| size.is_finite()).fold(0.0, f32::max)
}

/// Whether `scales` can have come from floats that are each within `error` of `floats`.
pub fn allows(floats: &Tensor, scales: &Tensor, symmetric: bool, error: f32) -> bool {
    let floats = floats.values::<f32>().unwrap_or_default();
    let (scales, _) = scales.values::<f32>().unwrap_or_default().as_chunks();
    let mut runs = floats.chunks(floats.len() / scales.len()).zip(scales);
    runs.all(|(run, &scales)| Range::of(run).allows(scales, symmetric, error))
}
