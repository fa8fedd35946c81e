//! Merges parallel linear branches, as RepVGG and MobileOne have them before they are reparameterized.

use std::sync::Arc;

use super::affine::Affine;
use super::rule::{Candidate, Context, Replacement};
use crate::{Activation, Conv, Op, ValueId};

/// A convolution whose residual is its own input, a batch norm of that or another convolution of it.
pub fn merge(context: &Context, node: &Candidate) -> Option<Replacement> {
    let (Op::Conv(conv), &[x, residual]) = (&node.op, &node.inputs[..]) else { return None };
    let other = branch(context, x, residual, conv)?;
    let sum = sum(context, conv, &other).or_else(|| sum(context, &other, conv))?;
    Some(node.fed(Op::Conv(Conv { activation: conv.activation, ..sum }), [x.into()]))
}

/// The linear convolution, in the layout of `like`, that makes `y` of `x`.
fn branch(context: &Context, x: ValueId, y: ValueId, like: &Conv) -> Option<Conv> {
    if x == y {
        return Affine::identity(x).as_convolution(context, like.layout);
    }
    let producer = context.sole_producer(y)?;
    match &producer.op {
        Op::Conv(conv) if producer.inputs == [x] => {
            (conv.layout == like.layout && conv.activation == Activation::Identity).then(|| conv.clone())
        }
        op => Affine::of(context.graph(), op, &producer.inputs)
            .filter(|affine| affine.input == x)?
            .as_convolution(context, like.layout),
    }
}

/// `outer` with the weights and bias of `inner` added, if it has all the taps and channels that `inner` reads.
fn sum(context: &Context, outer: &Conv, inner: &Conv) -> Option<Conv> {
    let margin = |axis: usize| {
        let margin = outer.window.pad_before[axis].checked_sub(inner.window.pad_before[axis])?;
        (margin + inner.window.size[axis] <= outer.window.size[axis]).then_some(margin)
    };
    let [top, left] = [margin(0)?, margin(1)?];
    let undilated = [outer, inner].iter().all(|conv| conv.window.dilation == [1, 1]);
    (undilated && outer.window.stride == inner.window.stride && inner.groups.is_multiple_of(outer.groups))
        .then_some(())?;
    context.may_copy(outer.weights.ty().bytes())?;
    let mut sum = outer.clone();
    let &[filters, rows, columns, depth] = inner.weights.shape() else { return None };
    let first_channel = |conv: &Conv, filter: usize| filter / (filters / conv.groups) * conv.weights.shape()[3];
    let strides = outer.weights.ty().strides();
    let weights = Arc::make_mut(&mut sum.weights).values_mut::<f32>()?;
    let taps = ndarray::indices((filters, rows, columns)).into_iter();
    for ((filter, row, column), terms) in taps.zip(inner.weights.values::<f32>()?.chunks(depth)) {
        let channel = first_channel(inner, filter) - first_channel(outer, filter);
        let start = filter * strides[0] + (top + row) * strides[1] + (left + column) * strides[2] + channel;
        weights[start..].iter_mut().zip(terms).for_each(|(weight, term)| *weight += term);
    }
    let biases = Arc::make_mut(&mut sum.bias).values_mut::<f32>()?;
    biases.iter_mut().zip(inner.bias.values::<f32>()?).for_each(|(bias, term)| *bias += term);
    Some(sum)
}
