//! Attention.

use icbench_graph::BinaryKind::{Add, Mul};
use icbench_graph::Layout::Nchw;
use icbench_graph::{Activation, Op, ValueId};

use super::{Speller, check};

const TOKENS: usize = 6;

/// The form of [`projections`] that convolves a channels-first image.
const PLANAR: u8 = 2;

fn swapped(s: &mut Speller, x: ValueId) -> ValueId {
    let rank = s.shape(x).len();
    let perm: Vec<_> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
    s.at(x).transpose(&perm).last
}

/// Queries, keys and values as `[batch, heads, tokens, depth]`, and the number of layers that make them.
fn projections(s: &mut Speller, x: ValueId, form: u8, heads: usize, depth: usize) -> ([ValueId; 3], usize) {
    let &[batch, _, channels] = &s.shape(x)[..] else { unreachable!() };
    match form {
        0 => {
            let packed = s.linear(x, 3 * heads * depth);
            let parts = s.at(packed).reshape(&[batch, TOKENS, 3, heads, depth]).transpose(&[2, 0, 3, 1, 4]).last;
            let part = |index| {
                s.at(parts)
                    .then(Op::Gather { axis: 0, indices: vec![index] })
                    .reshape(&[batch, heads, TOKENS, depth])
                    .last
            };
            ([0, 1, 2].map(part), 1)
        }
        1 => {
            let packed = s.linear(x, heads * 4 * depth);
            let parts = s.at(packed).reshape(&[batch, TOKENS, heads, 4 * depth]).last;
            let part = |(start, length)| {
                let part = s.slice(parts, 3, start * depth, length * depth);
                s.at(part).transpose(&[0, 2, 1, 3]).last
            };
            ([(0, 1), (1, 1), (2, 2)].map(part), 1)
        }
        PLANAR => {
            let image = s.at(x).transpose(&[0, 2, 1]).reshape(&[batch, channels, 2, TOKENS / 2]);
            let parts = image.conv(heads * 3 * depth, 1, Nchw).reshape(&[batch, heads, 3 * depth, TOKENS]).last;
            let part = |index| {
                let part = s.slice(parts, 2, index * depth, depth);
                swapped(s, part)
            };
            ([0, 1, 2].map(part), 1)
        }
        _ => {
            let key_heads = if s.rng.bool() { heads } else { 1 };
            let part = |heads: usize| {
                let layer = s.linear(x, heads * depth);
                s.at(layer).reshape(&[batch, TOKENS, heads, depth]).transpose(&[0, 2, 1, 3]).last
            };
            ([heads, key_heads, key_heads].map(part), 3)
        }
    }
}

/// Adds a bias for each head, or a mask for each window, or both or neither.
fn biased(s: &mut Speller, mut scores: ValueId, windows: usize) -> ValueId {
    let shape = s.shape(scores);
    let &[batch, heads, queries, keys] = &shape[..] else { return scores };
    if s.rng.bool() {
        let rows = if s.rng.bool() { queries } else { 1 };
        let bias = s.constant(&[1, heads, rows, keys]);
        let kind = s.or_slip(Add, Mul);
        scores = s.binary(kind, scores, bias);
    }
    if s.rng.bool() {
        let mask = s.constant(&[1, windows, 1, queries, keys]);
        scores = s
            .at(scores)
            .reshape(&[batch / windows, windows, heads, queries, keys])
            .with(Add, mask)
            .reshape(&shape)
            .last;
    }
    scores
}

#[test]
fn attention_reads_its_projections_in_place() {
    check(|s| {
        let windows = s.rng.usize(1..3);
        let batch = windows * s.rng.usize(1..3);
        let heads = s.rng.usize(2..4);
        let depth = s.rng.usize(2..4);
        let x = s.start(&[batch, TOKENS, 4]);
        let form = s.rng.u8(..4);
        let (mut operands, layers) = projections(s, x, form, heads, depth);
        for operand in &mut operands[..2] {
            if s.rng.bool() {
                *operand = s.times(*operand, 0.7);
            }
        }
        if s.slips() {
            let position = s.rng.usize(..3);
            operands[position] = s.plus(operands[position], 0.3);
        }
        if s.slips() {
            operands[2] = s.times(operands[2], 2.0);
        }
        if form != PLANAR && s.shape(operands[1])[1] == heads && s.rng.u8(..4) == 0 {
            operands = operands.map(|operand| {
                let shape = s.shape(operand);
                s.at(operand).reshape(&[batch * heads, shape[2], shape[3]]).last
            });
        }
        let [query, key, value] = operands;
        let keys_first = s.rng.bool();
        let [left, right] = if keys_first { [key, query] } else { [query, key] };
        let right = swapped(s, right);
        let mut scores = s.node(Op::MatMul, &[left, right]);
        if keys_first != s.slips() {
            scores = swapped(s, scores);
        }
        scores = s.times(scores, 0.6);
        scores = biased(s, scores, windows);
        let last = s.shape(scores).len() - 1;
        let axis = s.or_slip(last, last - 1);
        let mut weights = s.node(Op::Softmax { axis, beta: 0.8 }, &[scores]);
        if s.slips() {
            weights = s.node(Op::Unary(Activation::Tanh), &[weights]);
        }
        let mixed = if s.rng.bool() {
            s.node(Op::MatMul, &[weights, value])
        } else {
            let operands = [value, weights].map(|operand| swapped(s, operand));
            let product = s.node(Op::MatMul, &operands);
            swapped(s, product)
        };
        let value_depth = s.shape(mixed)[last];
        let by_token = s.at(mixed).reshape(&[batch, heads, TOKENS, value_depth]).transpose(&[0, 2, 1, 3]);
        let joined = by_token.reshape(&[batch, TOKENS, heads * value_depth]).last;
        let projected = s.linear(joined, 4);
        s.binary(Add, x, projected);
        [vec!["Attention", "Conv"], vec!["Conv"; layers]].concat()
    });
}

#[test]
fn a_scale_for_each_head_goes_to_the_queries() {
    check(|s| {
        let x = s.start(&[2, TOKENS, 3, 4]);
        let heads = s.at(x).transpose(&[0, 2, 1, 3]).last;
        let key = swapped(s, heads);
        let scores = s.node(Op::MatMul, &[heads, key]);
        let shape = s.or_slip([1, 3, 1, 1], [1, 3, 1, TOKENS]);
        let factors = s.constant(&shape);
        let scaled = s.binary(Mul, scores, factors);
        let weights = s.node(Op::Softmax { axis: 3, beta: 1.0 }, &[scaled]);
        s.chain.add(Op::MatMul, &[weights, heads]).transpose(&[0, 2, 1, 3]);
        vec!["Mul", "Attention"]
    });
}
