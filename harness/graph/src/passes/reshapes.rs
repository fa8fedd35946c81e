//! Rules that move a reshape of floats past the node that reads it.
//!
//! Reshapes then meet and cancel, and a linear layer on tokens gets next to its bias, activation and residual.

use super::affine::Affine;
use super::polynomial::ancestors;
use super::rule::{Candidate, Context, Replacement, takes_residual};
use crate::{BinaryKind, Layout, Norm, Op, TensorType, ValueId, Window};

/// What `id` is a reshape of.
fn unreshaped(context: &Context, id: ValueId) -> Option<ValueId> {
    context.graph().producer(id).filter(|node| matches!(node.op, Op::Reshape { .. })).map(|node| node.inputs[0])
}

/// The axis of `other` that runs over the same elements as `axis` of `ty`.
fn same_axis(ty: &TensorType, axis: usize, other: &TensorType) -> Option<usize> {
    other.shape.iter().zip(other.strides()).rposition(|found| found == (&ty.shape[axis], ty.strides()[axis]))
}

/// An activation, a layer norm, or arithmetic with a constant along one axis.
pub fn sink_past_elementwise(context: &Context, node: &Candidate) -> Option<Replacement> {
    let graph = context.graph();
    let affine = Affine::of(graph, &node.op, &node.inputs);
    let reshaped = affine.as_ref().map_or(node.inputs[0], |affine| affine.input);
    let x = unreshaped(context, reshaped).filter(|&x| node.is_float() && graph.ty(x).element == node.element)?;
    let moved = |axis: usize| same_axis(graph.ty(reshaped), axis, graph.ty(x));
    let mut op = node.op.clone();
    match &mut op {
        Op::Unary(_) => {}
        Op::ScaleShift { axis, .. } | Op::LayerNorm(Norm { axis, .. }) => *axis = moved(*axis)?,
        Op::Binary { .. } if affine.is_some() => {}
        _ => return None,
    }
    let operand = |&id: &ValueId| {
        if id == reshaped {
            return Some(x.into());
        }
        let mut shape = vec![1; context.shape(x).len()];
        if let Some(axis) = context.shape(id).iter().position(|&length| length > 1) {
            shape[moved(axis)?] = context.shape(id)[axis];
        }
        Some(node.reshape(id, &shape))
    };
    let inputs = node.inputs.iter().map(operand).collect::<Option<Vec<_>>>()?;
    Some(node.reshape(node.fed(op, inputs), context.shape(reshaped)))
}

/// Arithmetic on a mean that has lost its reduced axes. It gets them back, as a norm is recognised by them.
pub fn sink_past_statistic(context: &Context, node: &Candidate) -> Option<Replacement> {
    let graph = context.graph();
    let x =
        node.inputs.iter().find_map(|&id| unreshaped(context, id)).filter(|_| matches!(node.op, Op::Binary { .. }))?;
    ancestors(graph, x).filter_map(|id| graph.producer(id)).find(|node| matches!(node.op, Op::Mean { .. }))?;
    sink_past_elementwise(context, node)
}

/// Arithmetic on two reshapes from one shape, or a sum that a convolution can take as its residual.
pub fn sink_past_pair(context: &Context, node: &Candidate) -> Option<Replacement> {
    let (Op::Binary { kind, .. }, &[a, b]) = (&node.op, &node.inputs[..]) else { return None };
    let is_variable = |id| context.graph().constant(id).is_none();
    (node.is_float() && context.shape(a) == context.shape(b) && is_variable(a) && is_variable(b)).then_some(())?;
    let sources = [a, b].map(|id| unreshaped(context, id));
    let fuses = |&x: &ValueId| *kind == BinaryKind::Add && context.sole_producer(x).is_some_and(takes_residual);
    let shape = context.shape(match sources {
        [Some(x), Some(y)] if context.shape(x) == context.shape(y) => x,
        _ => sources.into_iter().flatten().filter(fuses).max()?,
    });
    Some(node.reshape(node.fed(node.op.clone(), [a, b].map(|id| node.reshape(id, shape))), context.shape(a)))
}

/// A 1x1 convolution takes its pixels as they were before the reshape. Tokens become one row of an image.
pub fn sink_past_pointwise(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Conv(conv) = &node.op else { return None };
    let x = unreshaped(context, node.inputs[0]).filter(|_| node.is_float())?;
    let axis = conv.layout.channel_axis();
    let reshaped = context.shape(node.inputs[0]);
    let source = context.shape(x);
    let rows = reshaped.iter().product::<usize>() / reshaped[axis];
    let mut image = match conv.layout {
        Layout::Nchw if source.len() == 4 && source[..2] == reshaped[..2] => source.to_vec(),
        Layout::Nhwc if source.len() == 4 && source[3] == reshaped[3] => source.to_vec(),
        Layout::Nhwc if rows.is_multiple_of(*source.first()?) => vec![source[0], 1, rows / source[0], reshaped[3]],
        _ => return None,
    };
    (conv.window == Window::new([1, 1], [1, 1]) && image != reshaped).then_some(())?;
    let mut inputs = vec![node.reshape(x, &image)];
    image[axis] = conv.weights.shape()[0];
    inputs.extend(node.inputs.get(1).map(|&residual| node.reshape(residual, &image)));
    Some(node.reshape(node.fed(node.op.clone(), inputs), &context.output_shape(node)?))
}

/// A group norm that has an axis for its groups, and is then reshaped, works on the channels of the new shape.
pub fn ungroup_norm(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Reshape { shape } = &node.op else { return None };
    let producer = context.sole_producer(node.inputs[0])?;
    let &Op::GroupNorm { groups, ref norm } = &producer.op else { return None };
    let grouped = context.graph().ty(producer.output);
    (groups == norm.scale.len() && shape.len() == 4 && shape[0] == grouped.shape[0]).then_some(())?;
    let span: usize = grouped.shape[norm.axis..].iter().product();
    let axis =
        (1..4).find(|&axis| shape[axis].is_multiple_of(groups) && shape[axis..].iter().product::<usize>() == span)?;
    context.may_copy(shape[axis].saturating_mul(2 * size_of::<f32>()))?;
    let by_channel =
        |values: &[f32]| (0..shape[axis]).map(|channel| values[channel / (shape[axis] / groups)]).collect();
    let norm = Norm { axis, scale: by_channel(&norm.scale), shift: by_channel(&norm.shift), epsilon: norm.epsilon };
    let norm = Candidate { name: producer.name.clone(), ..node.replaced(Op::GroupNorm { groups, norm }, &[]) };
    Some(Replacement::Fed(vec![node.reshape(producer.inputs[0], shape)], norm))
}
