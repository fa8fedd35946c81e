//! Changes a graph's batch size.

use crate::passes::Rewriter;
use crate::{Dynamic, Graph, GraphError, Node, Norm, Op, TensorType, ValueId};

impl Graph {
    /// The length of the first input's first axis.
    pub fn batch(&self) -> Option<usize> {
        self.ty(*self.inputs().first()?).shape.first().copied()
    }

    /// The graph for `batch` images, which gives each image what this graph gives it. Weights are shared.
    ///
    /// Fails, naming the node and the reason, unless every node keeps the images apart along axis 0.
    pub fn with_batch(&self, batch: usize) -> Result<Self, GraphError> {
        let old = self.batch().ok_or_else(|| GraphError::invalid("the graph", "it has no input with a batch axis"))?;
        if batch == old {
            return Ok(self.clone());
        }
        let refuse = |name: &str, reason: &str| {
            GraphError::invalid(name, format!("the batch size cannot change from {old} to {batch}, because {reason}"))
        };
        // In a value that depends on an input, each image has an equal, unbroken share of axis 0.
        let resized = |shape: &[usize]| [&[(shape[0] / old).saturating_mul(batch)], &shape[1..]].concat();
        let mut batched = vec![false; self.value_count()];
        let mut rewriter = Rewriter::new(self);
        for &id in self.inputs() {
            let ty = self.ty(id);
            if ty.shape.first() != Some(&old) {
                return Err(refuse(&self.value(id).name, &format!("this input is {ty}")));
            }
            rewriter.add_input(id, TensorType::new(resized(&ty.shape), ty.element.clone()))?;
            batched[id.index()] = true;
        }
        for node in self.nodes() {
            let mut op = node.op.clone();
            if node.inputs.iter().any(|id| batched[id.index()]) {
                if let Some(reason) = self.mixes_images(node, old, &batched) {
                    return Err(refuse(&format!("{} ({})", node.name, op.name()), reason));
                }
                if let Op::Reshape { shape } | Op::Slice { shape, .. } = &mut op {
                    *shape = resized(shape);
                }
                if let Op::Dynamic(Dynamic::Range { runs, .. }) = &mut op {
                    *runs = resized(&[*runs])[0];
                }
                batched[node.output.index()] = true;
            }
            let mut inputs = rewriter.inputs_of(node)?;
            if matches!(op, Op::Concat { .. }) && batched[node.output.index()] {
                for (&id, new) in node.inputs.iter().zip(&mut inputs).filter(|(id, _)| !batched[id.index()]) {
                    let share = self.ty(id).shape[0] / old;
                    let repeat = Op::Gather { axis: 0, indices: (0..share).cycle().take(share * batch).collect() };
                    *new = rewriter.new.add_folded(&self.value(id).name, repeat, &[*new], None)?;
                }
            }
            rewriter.copy_with(node, op, &inputs)?;
        }
        let per_image = |id: &&ValueId| batched[id.index()] && self.ty(**id).shape[0] == old;
        let unbatched_probe = self.probes().iter().find(|id| !batched[id.index()]);
        if let Some(&id) = self.outputs().iter().find(|id| !per_image(id)).or(unbatched_probe) {
            return Err(refuse(&self.value(id).name, "this output does not have one row for each image"));
        }
        rewriter.finish()
    }

    /// Why `node` does not treat the images alike and apart, if it does not.
    fn mixes_images(&self, node: &Node, batch: usize, batched: &[bool]) -> Option<&'static str> {
        let (input, output) = (&self.ty(node.inputs[0]).shape, &self.ty(node.output).shape);
        let mut operands = node.inputs.clone();
        if let Op::Dynamic(_) = node.op {
            operands = node.inputs.iter().copied().step_by(2).collect();
            // Scales are those of their own images, or one constant for all.
            let fits = |pair: &[ValueId; 2]| match pair.map(|id| batched[id.index()]) {
                [has_images, true] => has_images,
                [_, false] => self.ty(pair[1]).shape[0] == 1,
            };
            if !node.inputs.as_chunks().0.iter().all(fits) {
                return Some("its scales are made for that batch");
            }
        }
        let multiplies = matches!(node.op, Op::MatMul | Op::QuantizedMatMul { .. } | Op::Dynamic(Dynamic::MatMul));
        let works_along_batch = match &node.op {
            Op::Reshape { shape } => {
                let keeps = shape.first().is_some_and(|rows| rows.is_multiple_of(batch));
                return (!keeps).then_some("it merges the images");
            }
            _ if multiplies && input.len() == 2 => {
                return batched[operands[1].index()].then_some("it sums over the batch axis");
            }
            Op::Dynamic(Dynamic::Range { runs, .. }) => {
                return (!runs.is_multiple_of(batch)).then_some("the images share one range");
            }
            Op::Transpose { perm } => return (perm[0] != 0).then_some("it moves the batch axis"),
            // Its bias repeats along the batch, so a constant one serves any number of images if it serves one.
            Op::Attention(_) => {
                let fits = |(position, id): (usize, &ValueId)| match (position, batched[id.index()]) {
                    (3, false) => (output[0] / batch).is_multiple_of(self.ty(*id).shape[0]),
                    (_, varies) => varies && self.ty(*id).shape[0] == output[0],
                };
                return (!node.inputs.iter().enumerate().all(fits))
                    .then_some("one of its inputs is made for that batch");
            }
            Op::GroupNorm { .. } => false,
            Op::Mean { axes, .. } => axes.contains(&0),
            Op::Pad { before, after, .. } => before[0] + after[0] > 0,
            Op::Slice { starts, steps, shape } => starts[0] > 0 || shape[0] != input[0] || steps[0] != 1,
            Op::ScaleShift { axis, .. }
            | Op::LayerNorm(Norm { axis, .. })
            | Op::Lrn { axis, .. }
            | Op::L2Normalize { axis, .. }
            | Op::Softmax { axis, .. }
            | Op::ArgMax { axis, .. }
            | Op::Concat { axis }
            | Op::Gather { axis, .. }
            | Op::Interpolate { axis, .. } => *axis == 0,
            Op::Conv(_) | Op::Pool(_) | Op::MatMul | Op::Binary { .. } | Op::Unary(_) => false,
            Op::QuantizedMatMul { .. } | Op::Dynamic(_) => false,
            Op::Cast | Op::Quantize { .. } | Op::Dequantize | Op::Lookup { .. } => false,
        };
        if works_along_batch {
            return Some("it works along the batch axis");
        }
        // Such as a class token, which every image gets.
        let is_same_for_all = |id: ValueId| {
            let Some(constant) = self.constant(id) else { return false };
            let share = constant.bytes().len() / batch;
            constant.bytes().chunks(share).all(|part| *part == constant.bytes()[..share])
        };
        let broadcasts = multiplies || matches!(node.op, Op::Binary { .. });
        operands.iter().find_map(|&id| match (batched[id.index()], self.ty(id).shape[0]) {
            (true, rows) if rows != output[0] => Some("it repeats the images along the batch axis"),
            (false, _) if matches!(node.op, Op::Concat { .. }) && is_same_for_all(id) => None,
            (false, rows) if rows > 1 || !broadcasts => Some("one of its inputs is a constant made for that batch"),
            _ => None,
        })
    }
}
