//! Recognises attention in two matrix products around a softmax. Talking heads and linear attention stay products.

use super::affine::constant_operand;
use super::heads::origins;
use super::order::natural;
use super::polynomial::arithmetic;
use super::rule::{Candidate, Context, Replacement};
use crate::{Attention, BinaryKind, Graph, Heads, Node, Op, Tensor, ValueId, eval};

/// The most nodes between the product of queries and keys and its softmax.
const MAX_STEPS: usize = 12;

/// What a softmax is given: `scale * product + biases`.
struct Scores<'a> {
    product: &'a Node,
    /// The product is that of keys and queries, and is then transposed, as Keras has it.
    transposed: bool,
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

fn matrix_transpose(rank: usize) -> Op {
    let mut perm = natural(rank);
    perm.swap(rank - 2, rank - 1);
    Op::Transpose { perm }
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
            _ if !scale.is_finite() => return None,
            Op::MatMul => return Some(Scores { product: node, transposed: false, scale, biases }),
            op if *op == matrix_transpose(shape.len()) => {
                let product = context.sole_producer_before_reshape(node.inputs[0])?;
                let fits = product.op == Op::MatMul && context.shape(product.output).ends_with(&[matrix[1], matrix[0]]);
                return fits.then_some(Scores { product, transposed: true, scale, biases });
            }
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
    let holds_all =
        |shape: &[usize; 4]| periods.iter().all(|&period| shape.iter().product::<usize>().is_multiple_of(period));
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

/// A product times one factor for each matrix, as in Swin V2, scales its left operand instead if that is no larger.
///
/// What is left of the scores can then be recognised.
pub fn scale_operand(context: &Context, node: &Candidate) -> Option<Replacement> {
    (arithmetic(&node.op)? == BinaryKind::Mul).then_some(())?;
    let graph = context.graph();
    let (scores, factors, constant_first) = constant_operand(graph, &node.inputs)?;
    let product = context.sole_producer(scores).filter(|product| product.op == Op::MatMul)?;
    let &[left, right] = &product.inputs[..] else { return None };
    let by_matrix = factors.shape().ends_with(&[1, 1]) && factors.ty().count() > 1;
    (by_matrix && graph.ty(left).count() <= graph.ty(scores).count()).then_some(())?;
    let scaled = node.binary(BinaryKind::Mul, left, node.inputs[usize::from(!constant_first)]);
    Some(node.fed(Op::MatMul, [scaled, right.into()]))
}

/// `softmax(query * key) * value`, or its transpose, with constant factors and biases before the softmax.
pub fn recognise(context: &Context, node: &Candidate) -> Option<Replacement> {
    (node.op == Op::MatMul).then_some(())?;
    let rank = context.shape(node.inputs[0]).len();
    let flipped = context.sole_producer(node.inputs[1]).filter(|transpose| transpose.op == matrix_transpose(rank));
    let (scores, value, is_flipped) = match scores(context, node.inputs[0]) {
        Some(scores) => (scores, node.inputs[1], false),
        None => (scores(context, flipped?.inputs[0])?, node.inputs[0], true),
    };
    let query = scores.product.inputs[usize::from(scores.transposed)];
    let key = scores.product.inputs[usize::from(!scores.transposed)];
    // An operand's leading axes, tokens and depth.
    let sizes = |x: ValueId, tokens_last: bool| {
        let (stack, &[rows, columns]) = context.shape(x).split_last_chunk()?;
        Some(if tokens_last { (stack, columns, rows) } else { (stack, rows, columns) })
    };
    let (stack, queries, depth) = sizes(query, scores.transposed)?;
    let (key_stack, keys, _) = sizes(key, !scores.transposed)?;
    let (value_stack, _, value_depth) = sizes(value, is_flipped)?;
    let output = context.output_shape(node)?;
    (output[..rank - 2] == *stack && key_stack == value_stack).then_some(())?;

    let heads = head_count(context.graph(), query, scores.transposed);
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
        as_tokens(query, [heads, queries, depth], scores.transposed),
        as_tokens(key, [key_heads, keys, depth], !scores.transposed),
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
fn head_count(graph: &Graph, query: ValueId, tokens_last: bool) -> usize {
    match graph.ty(query).shape[..] {
        [.., _, heads, _, _] => heads,
        // The batch and the heads share an axis. Heads lie closer together than tokens do.
        [_, _, _] => origins(graph, query)
            .find_map(|origin| {
                let axes = origin.view.axes()?;
                axes[0]
                    .last()
                    .zip(axes[1 + usize::from(tokens_last)].last())
                    .filter(|(head, token)| head.stride < token.stride)
                    .map(|(head, _)| head.length)
            })
            .unwrap_or(1),
        _ => 1,
    }
}
