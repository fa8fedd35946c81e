//! Adapts the two ends of a classifier, and its rounding.

use crate::passes::{Rewriter, optimize};
use crate::{DType, Graph, GraphError, Layout, Op, Rounding, TensorType, ValueId};

impl Graph {
    /// Takes `u8` pixels in the place of the first input, a float image in `layout`, and turns channel `c` into
    /// `pixel * scale[c] + shift[c]` in a first node. The result is optimized, so that the model's own scaling joins it.
    pub fn with_pixel_input(&self, layout: Layout, scale: &[f32], shift: &[f32]) -> Result<Self, GraphError> {
        let image = |id: &&ValueId| self.ty(**id).dtype() == DType::F32 && self.ty(**id).shape.len() == 4;
        let Some(&first) = self.inputs().first().filter(image) else {
            return Err(GraphError::invalid("the graph", "its first input is not a float image"));
        };
        let mut rewriter = Rewriter::new(self);
        let pixels = rewriter.add_input(first, TensorType::new(self.ty(first).shape.clone(), DType::U8))?;
        for &id in &self.inputs()[1..] {
            rewriter.add_input(id, self.ty(id).clone())?;
        }
        let op = Op::ScaleShift { axis: layout.channel_axis(), scale: scale.to_vec(), shift: shift.to_vec() };
        let normalised = rewriter.new.add("normalize", op, &[pixels])?;
        rewriter.set(first, normalised);
        for node in self.nodes() {
            rewriter.copy(node, node.op.clone())?;
        }
        optimize(&rewriter.finish()?)
    }

    /// Lets quantized convolutions and binary operators round as [`Rounding::Float`] does, which is faster.
    pub fn with_fast_math(&self) -> Self {
        let mut graph = self.clone();
        for op in graph.ops_mut() {
            if let Op::Conv(crate::Conv { rounding, .. }) | Op::Binary { rounding, .. } = op {
                *rounding = Rounding::Float;
            }
        }
        graph
    }

    /// Where the first output is a class's index, the graph with the scores in front of it: the first other output
    /// that holds real numbers, else what the index was chosen from.
    pub fn with_scores_first(&self) -> Option<Self> {
        let holds_scores = |&id: &ValueId| self.ty(id).dtype() == DType::F32 || self.ty(id).element.quant.is_some();
        let first = self.outputs().first().filter(|&id| matches!(self.ty(*id).dtype(), DType::I32 | DType::I64))?;
        let producers = std::iter::successors(self.producer(*first), |node| {
            matches!(node.op, Op::Reshape { .. } | Op::Cast).then(|| self.producer(node.inputs[0]))?
        });
        let chosen_from =
            || producers.last().filter(|node| matches!(node.op, Op::ArgMax { .. })).map(|node| node.inputs[0]);
        let scores = self.outputs().iter().copied().find(holds_scores).or_else(chosen_from)?;
        let mut graph = self.clone();
        graph.add_output(*first);
        graph.set_output(0, scores);
        Some(graph)
    }

    /// The input of the softmax that gives the first output, looking through changes of shape and type.
    pub fn logits(&self) -> Option<ValueId> {
        let mut node = self.producer(*self.outputs().first()?)?;
        loop {
            match node.op {
                Op::Softmax { .. } => return Some(node.inputs[0]),
                Op::Reshape { .. } | Op::Transpose { .. } | Op::Slice { .. } => {}
                Op::Cast | Op::Quantize { .. } | Op::Dequantize | Op::Lookup { .. } => {}
                _ => return None,
            }
            node = self.producer(node.inputs[0])?;
        }
    }

    /// Adds [`Graph::logits`], if there are any, as the last probe.
    pub fn with_logits_probe(mut self) -> Self {
        if let Some(logits) = self.logits().filter(|logits| self.probes().last() != Some(logits)) {
            self.add_probe(logits);
        }
        self
    }

    /// Makes the first output probabilities, unless it already is: a float softmax along its longest axis after the
    /// batch axis, named `scores`.
    pub fn with_softmax(mut self) -> Result<Self, GraphError> {
        let Some(mut y) = self.outputs().first().copied().filter(|_| self.logits().is_none()) else { return Ok(self) };
        let ty = self.ty(y).clone();
        let axis = (1..ty.shape.len()).max_by_key(|&axis| ty.shape[axis]).unwrap_or(0);
        if ty.dtype() != DType::F32 {
            let op = if ty.element.quant.is_some() { Op::Dequantize } else { Op::Cast };
            y = self.add_as("logits", op, &[y], DType::F32.into())?;
        }
        y = self.add("scores", Op::Softmax { axis, beta: 1.0 }, &[y])?;
        self.set_output(0, y);
        Ok(self)
    }
}
