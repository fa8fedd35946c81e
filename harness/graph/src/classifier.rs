//! Adapts the two ends of a classifier, and its rounding.

use crate::passes::{Rewriter, optimize};
use crate::{DType, Graph, GraphError, Layout, Node, Op, Rounding, TensorType, ValueId};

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

    /// Lets quantized convolutions, products and binary operators round as [`Rounding::Float`] does, which is faster.
    pub fn with_fast_math(&self) -> Self {
        let mut graph = self.clone();
        for op in graph.ops_mut() {
            if let Op::Conv(crate::Conv { rounding, .. })
            | Op::QuantizedMatMul { rounding }
            | Op::Binary { rounding, .. } = op
            {
                *rounding = Rounding::Float;
            }
        }
        graph
    }

    /// The graph with `value` as its first output. The output that was first takes its place, or comes last.
    pub fn with_first_output(&self, value: ValueId) -> Self {
        let mut graph = self.clone();
        let first = self.outputs()[0];
        match self.outputs().iter().position(|&id| id == value) {
            Some(place) => graph.set_output(place, first),
            None => graph.add_output(first),
        }
        graph.set_output(0, value);
        graph
    }

    /// The node that computes `value`, looking through changes of shape and type.
    pub fn origin(&self, value: ValueId) -> Option<&Node> {
        let mut producers = std::iter::successors(self.producer(value), |node| self.producer(node.inputs[0]));
        producers.find(|node| {
            !matches!(
                node.op,
                Op::Reshape { .. } | Op::Transpose { .. } | Op::Cast | Op::Quantize { .. } | Op::Dequantize
            )
        })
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
