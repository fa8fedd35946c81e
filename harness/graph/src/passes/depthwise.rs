//! Rules that turn two passes over an image into one depthwise convolution.
//!
//! Those convolutions add to the multiply-adds that a run reports.

use std::sync::Arc;

use super::affine::Affine;
use super::rule::{Candidate, Context, Replacement};
use crate::{Activation, BinaryKind, Conv, DType, Layout, Op, Pool, PoolKind, Rounding, Tensor, ValueId, Window};

/// The convolution whose filters have the scale of their channel at each tap, and its shift as their bias.
pub fn convolution(terms: impl Iterator<Item = (f32, f32)>, window: Window, layout: Layout) -> Conv {
    let (scales, shifts): (Vec<f32>, Vec<f32>) = terms.unzip();
    let groups = scales.len();
    let weights = scales.into_iter().flat_map(|scale| std::iter::repeat_n(scale, window.taps())).collect();
    Conv {
        weights: Arc::new(Tensor::new([groups, window.size[0], window.size[1], 1], weights)),
        bias: Arc::new(Tensor::new([groups], shifts)),
        window,
        groups,
        layout,
        activation: Activation::Identity,
        rounding: Rounding::Float,
    }
}

/// An average that counts padding. The convolution then takes the padding in.
pub fn for_padded_average(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Pool(Pool { kind: PoolKind::Average, window, layout, activation, .. }) = node.op else { return None };
    let Op::Pad { value: 0.0, .. } = context.sole_producer(node.inputs[0])?.op else { return None };
    (window.pad_before == [0, 0] && window.pad_after == [0, 0]).then_some(())?;
    let channels = context.shape(node.inputs[0])[layout.channel_axis()];
    context.may_copy(channels.checked_mul(window.taps())?.checked_mul(size_of::<f32>())?)?;
    let conv = convolution(std::iter::repeat_n(((window.taps() as f32).recip(), 0.0), channels), window, layout);
    Some(node.fed(Op::Conv(Conv { activation, ..conv }), [node.inputs[0].into()]))
}

/// The affine node that gives `id`, as a convolution, if its factors run along the last axis of a computed image.
fn for_affine(context: &Context, node: &Candidate, id: ValueId) -> Option<Replacement> {
    let graph = context.graph();
    let producer = context.sole_producer(id)?;
    let affine = Affine::of(graph, &producer.op, &producer.inputs).filter(|affine| affine.axis == Some(3))?;
    let Layout::Nhwc = context.layout? else { return None };
    (graph.ty(affine.input).dtype() == DType::F32 && graph.producer(affine.input).is_some()).then_some(())?;
    let conv = affine.as_convolution(context, Layout::Nhwc)?;
    let conv = Candidate { name: producer.name.clone(), ..node.replaced(Op::Conv(conv), &[affine.input]) };
    Some(Replacement::Node(conv))
}

/// A batch norm and its activation with no convolution before them, as in DenseNet.
pub fn for_activated_affine(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Unary(_) = node.op else { return None };
    Some(node.fed(node.op.clone(), [for_affine(context, node, node.inputs[0])?]))
}

/// A layer scale and its residual addition with no convolution before them, as in PoolFormer.
pub fn for_scaled_branch(context: &Context, node: &Candidate) -> Option<Replacement> {
    let (Op::Binary { kind: BinaryKind::Add, .. }, &[a, b]) = (&node.op, &node.inputs[..]) else { return None };
    let is_variable = |id| context.graph().constant(id).is_none();
    (context.shape(a) == context.shape(b) && is_variable(a) && is_variable(b)).then_some(())?;
    [(a, b), (b, a)].into_iter().find_map(|(branch, residual)| {
        Some(node.fed(node.op.clone(), [for_affine(context, node, branch)?, residual.into()]))
    })
}
