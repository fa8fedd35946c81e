//! Lets attention read its heads where they were computed.

use super::affine::Affine;
use super::rule::{Candidate, Context, Replacement};
use super::view::{View, stride_of};
use crate::{Attention, Graph, Heads, Node, Op, TensorType, ValueId};

/// The most nodes between a projection and its heads.
const MAX_STEPS: usize = 12;

/// A value as `factor` times a view of `source`.
pub struct Origin {
    source: ValueId,
    pub view: View,
    factor: f32,
}

/// The earlier values that `id` is a multiple of a view of, farthest first. Those that it only reshapes are left out.
pub fn origins(graph: &Graph, id: ValueId) -> impl Iterator<Item = Origin> {
    // Each node on the way, nearest first, with its variable input and its factor if it multiplies.
    let mut steps: Vec<(&Node, ValueId, Option<f32>)> = Vec::new();
    while let Some(node) = graph.producer(steps.last().map_or(id, |step| step.1)).filter(|_| steps.len() < MAX_STEPS) {
        steps.push(match (&node.op, Affine::of(graph, &node.op, &node.inputs)) {
            (Op::Reshape { .. } | Op::Transpose { .. } | Op::Slice { .. } | Op::Gather { .. }, _) => {
                (node, node.inputs[0], None)
            }
            (Op::Binary { .. }, Some(affine)) if affine.factor().is_some() => (node, affine.input, affine.factor()),
            _ => break,
        });
    }
    let reshapes = steps.iter().take_while(|(node, ..)| matches!(node.op, Op::Reshape { .. })).count();
    (reshapes..steps.len()).rev().filter_map(move |last| {
        let source = steps[last].1;
        let mut moves = steps[..=last].iter().rev().filter(|(.., factor)| factor.is_none());
        let view = moves.try_fold(View::of(graph.ty(source)), |view, (node, ..)| view.after(&node.op))?;
        Some(Origin { source, view, factor: steps[..=last].iter().filter_map(|step| step.2).product() })
    })
}

/// The channels of `source` taken as tokens, and where the heads of `view`, `[batch, tokens, heads, depth]`, lie in them.
fn heads_in(source: &TensorType, view: &View) -> Option<(usize, Heads)> {
    let &[batch, tokens, heads, depth] = &view.shape[..] else { return None };
    let strides: Vec<usize> = view.axes()?.iter().map(|runs| stride_of(runs)).collect::<Option<_>>()?;
    let channels = source.count() / (batch * tokens);
    let found = Heads { offset: view.offset, stride: if heads == 1 { depth } else { strides[2] } };
    let wanted = [tokens * channels, channels, found.stride, 1];
    let fits = (0..4).all(|axis| view.shape[axis] == 1 || strides[axis] == wanted[axis])
        && batch * tokens * channels == source.count()
        && found.start(heads - 1) + depth <= channels;
    fits.then_some((channels, found))
}

/// Attention reads past the slices, transposes and factors that prepare an operand.
pub fn read_in_place(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Attention(mut attention) = node.op else { return None };
    let Attention { heads, key_heads, depth, value_depth, .. } = attention;
    let graph = context.graph();
    let mut inputs: Vec<Replacement> = node.inputs.iter().map(|&id| id.into()).collect();
    let mut changed = false;
    let operands = [
        (&mut attention.query, heads, depth),
        (&mut attention.key, key_heads, depth),
        (&mut attention.value, key_heads, value_depth),
    ];
    for (position, (place, count, depth)) in operands.into_iter().enumerate() {
        let &[batch, tokens, channels] = context.shape(node.inputs[position]) else { return None };
        if *place != (Heads { offset: 0, stride: depth }) || channels != count * depth {
            continue;
        }
        let is_value = position == 2;
        let found = origins(graph, node.inputs[position])
            .filter(
                |origin| if is_value { origin.factor == 1.0 } else { (attention.scale * origin.factor).is_finite() },
            )
            .find_map(|Origin { source, view, factor }| {
                let view = View { shape: vec![batch, tokens, count, depth], ..view };
                Some((source, factor, heads_in(graph.ty(source), &view)?))
            });
        if let Some((source, factor, (channels, heads))) = found {
            inputs[position] = node.reshape(source, &[batch, tokens, channels]);
            *place = heads;
            attention.scale *= factor;
            changed = true;
        }
    }
    changed.then(|| node.fed(Op::Attention(attention), inputs))
}
