//! Cases of layer norm, group norm and attention.

use icbench_graph::{Attention, Heads, Norm, Op, Tensor, ValueId};

use super::net::{Case, Flavor, Net};
use super::operators::case;

/// A group norm, or without `groups` a layer norm.
fn norm(shape: &[usize], axis: usize, groups: Option<usize>, note: &str) -> Case {
    let kind = groups.map_or("LayerNorm".into(), |groups| format!("GroupNorm in {groups}"));
    case(&format!("{kind} of {shape:?} along {axis}{note}"), Flavor::FLOAT, |net| {
        let x = net.input(shape);
        let scale = net.floats(shape[axis], -1.5..1.5);
        let shift = net.floats(shape[axis], -1.0..1.0);
        let norm = Norm { axis, scale, shift, epsilon: 1e-3 };
        match groups {
            Some(groups) => net.add(Op::GroupNorm { groups, norm }, &[x]),
            None => net.add(Op::LayerNorm(norm), &[x]),
        }
    })
}

pub fn norms() -> Vec<Case> {
    vec![
        norm(&[2, 5, 7, 40], 3, None, ""),
        norm(&[1, 19, 197], 2, None, ""),
        norm(&[3, 5], 1, None, ""),
        norm(&[2, 12, 5, 7], 1, None, ""),
        norm(&[2, 5, 7, 24], 3, Some(1), ""),
        norm(&[2, 9, 8, 40], 3, Some(8), ""),
        norm(&[1, 4, 5, 19], 3, Some(19), ""),
        norm(&[2, 12, 5, 7], 1, Some(3), ""),
        norm(&[3, 4, 6, 5], 2, Some(2), ""),
        // The mean of the squares less the square of the mean loses these variances.
        norm(&[4, 96], 1, None, " far from zero").with_range(60.0..64.0),
        norm(&[1, 12, 12, 16], 3, Some(2), " far from zero").with_range(60.0..64.0),
        norm(&[4, 33], 1, None, " near epsilon").with_range(-0.05..0.05),
    ]
}

/// How the operands of attention lie in its inputs.
#[derive(Debug, Clone, Copy)]
enum Packing {
    Apart,
    /// One input: all queries, then all keys, then all values.
    ByOperand,
    /// One input: the query, key and value of each head in turn.
    ByHead,
}

/// The operator and its first three inputs.
fn operands(net: &mut Net, packing: Packing, sizes: [usize; 7]) -> (Attention, Vec<ValueId>) {
    let [batch, queries, keys, heads, key_heads, depth, value_depth] = sizes;
    let widths = [heads * depth, key_heads * depth, key_heads * value_depth];
    let (offsets, strides) = match packing {
        Packing::Apart => ([0; 3], [depth, depth, value_depth]),
        Packing::ByOperand => ([0, widths[0], widths[0] + widths[1]], [depth, depth, value_depth]),
        Packing::ByHead => ([0, depth, 2 * depth], [2 * depth + value_depth; 3]),
    };
    let inputs = match packing {
        Packing::Apart => [queries, keys, keys].iter().zip(widths).map(|(&n, c)| net.input(&[batch, n, c])).collect(),
        _ => vec![net.input(&[batch, keys, widths.iter().sum()]); 3],
    };
    let [query, key, value] = [0, 1, 2].map(|index| Heads { offset: offsets[index], stride: strides[index] });
    let scale = (depth as f32).sqrt().recip();
    (Attention { heads, key_heads, depth, value_depth, scale, query, key, value }, inputs)
}

pub fn attention() -> Vec<Case> {
    use Packing::{Apart, ByHead, ByOperand};
    // The batch, queries, keys, heads, key heads, depth and value depth; then the windows and heads of the bias.
    let rows = [
        (ByOperand, [1, 67, 67, 3, 3, 32, 32], None),
        (ByHead, [2, 49, 49, 4, 4, 16, 32], Some([1, 4])),
        (ByOperand, [6, 9, 9, 2, 2, 8, 8], Some([3, 2])),
        (Apart, [2, 21, 5, 4, 1, 24, 24], None),
        (Apart, [2, 3, 150, 6, 2, 5, 19], Some([2, 1])),
        (Apart, [1, 1, 1, 1, 1, 1, 1], None),
        (Apart, [1, 7, 300, 1, 1, 80, 72], Some([1, 1])),
    ];
    let mut cases = Vec::new();
    for (packing, sizes, bias) in rows {
        cases.push(case(&format!("Attention {packing:?} {sizes:?} with bias {bias:?}"), Flavor::FLOAT, |net| {
            let (attention, mut inputs) = operands(net, packing, sizes);
            let element = net.element();
            inputs.extend(bias.map(|[windows, heads]| net.constant(&[windows, heads, sizes[1], sizes[2]], element)));
            net.add(Op::Attention(attention), &inputs)
        }));
    }
    cases.push(case("Attention with a computed bias", Flavor::FLOAT, |net| {
        let (attention, mut inputs) = operands(net, Apart, [2, 6, 11, 2, 2, 8, 4]);
        inputs.push(net.input(&[2, 2, 6, 11]));
        net.add(Op::Attention(attention), &inputs)
    }));
    cases.push(case("Attention with an infinite mask over the first keys", Flavor::FLOAT, |net| {
        let (attention, mut inputs) = operands(net, Apart, [1, 5, 140, 2, 2, 8, 8]);
        let mask = (0..5 * 140).map(|at| if at % 140 < at / 140 * 34 { f32::NEG_INFINITY } else { 0.0 });
        inputs.push(net.graph.add_constant("mask", Tensor::new([1, 1, 5, 140], mask.collect())).expect("a mask"));
        net.add(Op::Attention(attention), &inputs)
    }));
    let large = case("Attention with scores whose exponentials overflow", Flavor::FLOAT, |net| {
        let (attention, inputs) = operands(net, Apart, [1, 4, 20, 1, 1, 16, 16]);
        net.add(Op::Attention(attention), &inputs)
    });
    cases.push(large.with_range(4.75..5.0));
    cases
}
