//! Rules that recognise attention, and let it read its heads where they were computed.

use super::affine::{Affine, constant_operand};
use super::order::natural;
use super::polynomial::arithmetic;
use super::rule::{Candidate, Context, Replacement};
use super::view::{View, stride_of};
use crate::{Attention, BinaryKind, Graph, Heads, Node, Op, Tensor, TensorType, ValueId, eval};

/// The most nodes between the product of queries and keys and its softmax, or between a projection and its heads.
const MAX_STEPS: usize = 12;

/// What a softmax is given: `scale * product + biases`.
struct Scores<'a> {
    product: &'a Node,
    scale: f32,
    biases: Vec<Bias<'a>>,
}

/// `factor * values`, broadcast to `shape`, which is a shape that the scores had.
struct Bias<'a> {
    values: &'a Tensor,
    factor: f32,
    shape: &'a [usize],
}

impl Bias<'_> {
    /// The axes of `shape` within which the bias does not repeat.
    fn period(&self) -> &[usize] {
        let matrix = self.shape.len() - 2;
        &self.shape[self.values.shape()[..matrix].iter().position(|&length| length > 1).unwrap_or(matrix)..]
    }
}

/// Follows `weights` back through a softmax over its last axis to a matrix product.
fn scores<'a>(context: &'a Context, weights: ValueId) -> Option<Scores<'a>> {
    let graph = context.graph();
    let matrix = context.shape(weights).last_chunk::<2>()?;
    let softmax = context.sole_producer_before_reshape(weights)?;
    let Op::Softmax { axis, beta: mut scale } = softmax.op else { return None };
    let mut id = softmax.inputs[0];
    (axis + 1 == context.shape(id).len()).then_some(())?;
    let mut biases = Vec::new();
    for _ in 0..MAX_STEPS {
        let shape = context.shape(id);
        let node = context.sole_producer(id).filter(|_| shape.ends_with(matrix))?;
        id = match &node.op {
            Op::MatMul => return scale.is_finite().then_some(Scores { product: node, scale, biases }),
            Op::Reshape { .. } => node.inputs[0],
            op => {
                let kind = arithmetic(op)?;
                let (input, values, constant_first) = constant_operand(graph, &node.inputs)?;
                match (kind, values.values::<f32>()?, constant_first) {
                    _ if context.shape(input) != shape => return None,
                    (BinaryKind::Add, ..) => biases.push(Bias { values, factor: scale, shape }),
                    (BinaryKind::Sub, _, false) => biases.push(Bias { values, factor: -scale, shape }),
                    (BinaryKind::Mul, &[factor], _) => scale *= factor,
                    (BinaryKind::Div, &[divisor], false) => scale /= divisor,
                    _ => return None,
                }
                input
            }
        };
    }
    None
}

/// The sum of `biases` for scores of `[batch, heads, queries, keys]`, with as few windows and heads as will do.
fn summed(context: &Context, biases: &[Bias], [batch, heads, queries, keys]: [usize; 4]) -> Option<Tensor> {
    let periods: Vec<usize> = biases.iter().map(|bias| bias.period().iter().product()).collect();
    let holds_all = |shape: &[usize; 4]| periods.iter().all(|&period| shape.iter().product::<usize>() % period == 0);
    let longest = periods.iter().max()?.div_ceil(heads * queries * keys);
    let shape = [[1, 1], [longest, heads], [batch, heads]]
        .map(|[windows, heads]| [windows, heads, queries, keys])
        .into_iter()
        .find(|shape| batch.is_multiple_of(shape[0]) && holds_all(shape))?;
    let count: usize = shape.iter().product();
    context.may_copy(count.checked_mul(size_of::<f32>())?)?;
    let mut sum = vec![0.0; count];
    for bias in biases {
        let repeats = bias.shape.len() - bias.period().len();
        let period = eval::broadcast(bias.values, &[&vec![1; repeats], bias.period()].concat());
        sum.iter_mut().zip(period.values::<f32>()?.iter().cycle()).for_each(|(sum, term)| *sum += bias.factor * term);
    }
    Some(Tensor::new(shape, sum))
}

/// `softmax(query * key) * value`, or its transpose, with constant factors and biases before the softmax.
pub fn recognise(context: &Context, node: &Candidate) -> Option<Replacement> {
    (node.op == Op::MatMul).then_some(())?;
    let rank = context.shape(node.inputs[0]).len();
    let mut perm = natural(rank);
    perm.swap(rank - 2, rank - 1);
    let swap = Op::Transpose { perm };
    let flipped = context.sole_producer(node.inputs[1]).filter(|transpose| transpose.op == swap);
    let (scores, value, is_flipped) = match scores(context, node.inputs[0]) {
        Some(scores) => (scores, node.inputs[1], false),
        None => (scores(context, flipped?.inputs[0])?, node.inputs[0], true),
    };
    let &[query, key] = &scores.product.inputs[..] else { return None };
    let (stack, &[queries, depth]) = context.shape(query).split_last_chunk()?;
    let (key_stack, &[_, keys]) = context.shape(key).split_last_chunk()?;
    let (value_stack, value_matrix) = context.shape(value).split_last_chunk::<2>()?;
    let value_depth = value_matrix[usize::from(!is_flipped)];
    let output = context.output_shape(node)?;
    (output[..rank - 2] == *stack && key_stack == value_stack).then_some(())?;

    let heads = head_count(context.graph(), query);
    let batch = stack.iter().product::<usize>() / heads;
    let key_heads = match (stack, key_stack) {
        _ if stack == key_stack => heads,
        ([outer @ .., last], [key_outer @ .., 1]) if outer == key_outer && *last == heads => 1,
        _ => return None,
    };
    let as_tokens = |x: ValueId, [heads, tokens, depth]: [usize; 3], tokens_last: bool| {
        let (shape, perm) = match tokens_last {
            true => ([batch, heads, depth, tokens], vec![0, 3, 1, 2]),
            false => ([batch, heads, tokens, depth], vec![0, 2, 1, 3]),
        };
        node.reshape(node.fed(Op::Transpose { perm }, [node.reshape(x, &shape)]), &[batch, tokens, heads * depth])
    };
    let mut inputs = vec![
        as_tokens(query, [heads, queries, depth], false),
        as_tokens(key, [key_heads, keys, depth], true),
        as_tokens(value, [key_heads, keys, value_depth], is_flipped),
    ];
    if !scores.biases.is_empty() {
        inputs.push(Replacement::Constant(summed(context, &scores.biases, [batch, heads, queries, keys])?));
    }
    let [query, key, value] = [depth, depth, value_depth].map(|stride| Heads { offset: 0, stride });
    let attention = Attention { heads, key_heads, depth, value_depth, scale: scores.scale, query, key, value };
    let by_head = node.reshape(node.fed(Op::Attention(attention), inputs), &[batch, queries, heads, value_depth]);
    let perm = if is_flipped { vec![0, 2, 3, 1] } else { vec![0, 2, 1, 3] };
    Some(node.reshape(node.fed(Op::Transpose { perm }, [by_head]), &output))
}

/// How many of the matrices of `query` are heads of one row of the batch. Any divisor would give the same answer.
fn head_count(graph: &Graph, query: ValueId) -> usize {
    match graph.ty(query).shape[..] {
        [.., _, heads, _, _] => heads,
        // The batch and the heads share an axis. Heads lie closer together than tokens do.
        [_, _, _] => origins(graph, query)
            .find_map(|origin| {
                let axes = origin.view.axes()?;
                axes[0]
                    .last()
                    .zip(axes[1].last())
                    .filter(|(head, token)| head.stride < token.stride)
                    .map(|(head, _)| head.length)
            })
            .unwrap_or(1),
        _ => 1,
    }
}

/// A value as `factor` times a view of `source`.
struct Origin {
    source: ValueId,
    view: View,
    factor: f32,
}

/// The earlier values that `id` is a multiple of a view of, farthest first. Those that it only reshapes are left out.
fn origins(graph: &Graph, id: ValueId) -> impl Iterator<Item = Origin> {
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
