//! Rules that make fully connected layers, and cut them up.

use std::sync::Arc;

use super::rule::{Candidate, Context, Replacement};
use super::view::{Run, View};
use crate::{Activation, Conv, Layout, Op, Rounding, Tensor, Window};

/// A product with one constant matrix is a 1x1 convolution, whose weights are packed and whose bias fuses.
pub fn for_constant_matrix(context: &Context, node: &Candidate) -> Option<Replacement> {
    let (Op::MatMul, &[x, matrix]) = (&node.op, &node.inputs[..]) else { return None };
    let matrix = context.graph().constant(matrix)?;
    let &[depth, filters] = matrix.shape().last_chunk()?;
    (matrix.ty().count() == depth * filters).then_some(())?;
    context.may_copy(matrix.ty().bytes())?;
    let conv = Conv {
        weights: Arc::new(matrix.clone().reshaped([depth, 1, 1, filters]).transposed(&[3, 1, 2, 0])),
        bias: Arc::new(Tensor::new([filters], vec![0f32; filters])),
        window: Window::new([1, 1], [1, 1]),
        groups: 1,
        layout: Layout::Nhwc,
        activation: Activation::Identity,
        rounding: Rounding::Float,
    };
    let batch = context.shape(x)[0];
    let tokens = node.reshape(x, &[batch, 1, context.graph().ty(x).count() / depth / batch, depth]);
    Some(node.reshape(node.fed(Op::Conv(conv), [tokens]), &context.output_shape(node)?))
}

/// A 1x1 convolution whose channels are only read in parts is one convolution for each part.
pub fn split_by_slices(context: &Context, node: &Candidate) -> Option<Replacement> {
    let (Op::Slice { .. } | Op::Gather { .. }) = node.op else { return None };
    let graph = context.graph();
    let mut layer = graph.producer(node.inputs[0])?;
    if let Op::Reshape { .. } = layer.op {
        layer = graph.producer(layer.inputs[0])?;
    }
    let (Op::Conv(conv), &[x]) = (&layer.op, &layer.inputs[..]) else { return None };
    let &[channels, 1, 1, depth] = conv.weights.shape() else { return None };
    (conv.groups == 1 && conv.layout == Layout::Nhwc && context.only_sliced.contains(&layer.output)).then_some(())?;
    let part = View::of(graph.ty(node.inputs[0])).after(&node.op)?;
    let pixels = Run { length: graph.ty(layer.output).count() / channels, stride: channels };
    let length = part.shape.iter().product::<usize>() / pixels.length;
    let wanted = [pixels, Run { length, stride: 1 }].into_iter().filter(|run| run.length > 1);
    (length > 0 && part.offset + length <= channels && part.runs.iter().copied().eq(wanted)).then_some(())?;
    context.may_copy(length * depth * size_of::<f32>())?;
    let weights = conv.weights.values::<f32>()?[part.offset * depth..][..length * depth].to_vec();
    let bias = conv.bias.values::<f32>()?[part.offset..][..length].to_vec();
    let conv = Conv {
        weights: Arc::new(Tensor::new([length, 1, 1, depth], weights)),
        bias: Arc::new(Tensor::new([length], bias)),
        ..conv.clone()
    };
    Some(node.reshape(node.fed(Op::Conv(conv), [x.into()]), &part.shape))
}
