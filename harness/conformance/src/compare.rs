//! How far a back end's results may be from the reference's.

use icbench_graph::eval::Results;
use icbench_graph::{BinaryKind, DType, Dynamic, Graph, Node, Op, Tensor, ValueId};

use icbench_engine::Precision;

use crate::net::cut_to_bf16;

/// The most that a whole network's `f32` results may be off, relative to the largest of them.
pub const F32_BOUND: f32 = 1e-4;

/// The same with `f16` storage: what 200 layers add up to if each errs independently by 3 roundings of 2^-11.
pub const F16_BOUND: f32 = 2e-2;

/// The same for bf16, whose roundings are eight times as large.
pub const BF16_BOUND: f32 = 8.0 * F16_BOUND;

/// Whether a node multiplies something that bf16 does not hold exactly. It does hold the inputs of a case.
fn rounds_to_bf16(graph: &Graph, node: &Node) -> bool {
    let computed = |id: &ValueId| !graph.inputs().contains(id);
    match &node.op {
        Op::Conv(conv) => conv.weights.values::<f32>().is_some_and(|weights| {
            computed(&node.inputs[0]) || weights.iter().any(|&weight| weight != cut_to_bf16(weight))
        }),
        Op::MatMul => node.inputs.iter().any(computed),
        Op::Attention(_) => true,
        _ => false,
    }
}

/// The error that a node may add, in units of `f32::EPSILON` times the size of the values.
fn roundings(graph: &Graph, node: &Node) -> f32 {
    // Sums in any order: their rounding errors add up as a random walk does.
    let sum = |terms: usize| 4.0 + 4.0 * (terms as f32).sqrt();
    // Vulkan allows this much for exponentials, logarithms and powers.
    const LIBRARY: f32 = 64.0;
    let (input, output) = (graph.ty(node.inputs[0]), graph.ty(node.output));
    let own = match &node.op {
        _ if output.dtype() != DType::F32 => 0.0,
        Op::Conv(_) | Op::MatMul | Op::Dynamic(Dynamic::Conv { .. } | Dynamic::MatMul) => {
            sum(graph.node_macs(node) as usize / output.count())
        }
        Op::Pool(pool) => sum(pool.window.taps()),
        Op::Mean { .. } => sum(input.count() / output.count()),
        Op::Softmax { axis, .. } | Op::Lrn { axis, .. } | Op::L2Normalize { axis, .. } => {
            LIBRARY + sum(input.shape[*axis])
        }
        Op::LayerNorm(norm) => LIBRARY + sum(norm.scale.len()),
        Op::GroupNorm { groups, .. } => LIBRARY + sum(input.count() / input.shape[0] / groups),
        // The error of a score, which is below 8 in most cases, is the relative error of its weight.
        Op::Attention(attention) => LIBRARY + 8.0 * sum(attention.depth) + sum(graph.ty(node.inputs[1]).shape[1]),
        Op::Binary { kind: BinaryKind::Div, .. } => 8.0,
        Op::Binary { .. } | Op::ScaleShift { .. } | Op::Interpolate { .. } => 4.0,
        _ => 0.0,
    };
    own + if node.op.activation().is_some_and(|activation| activation.bounds().is_none()) { LIBRARY } else { 0.0 }
}

/// The allowed error, relative to the size of the values. A graph that only moves `f32` data must be exact.
fn relative_bound(graph: &Graph, precision: Precision) -> f32 {
    let walk = 3.0 * (graph.nodes().len() as f32 + 1.0).sqrt();
    match precision {
        Precision::F16 => (walk / 2048.0).min(F16_BOUND),
        Precision::Bf16 if graph.nodes().iter().any(|node| rounds_to_bf16(graph, node)) => {
            (walk / 256.0).min(BF16_BOUND)
        }
        Precision::F32 | Precision::Bf16 => {
            (graph.nodes().iter().map(|node| roundings(graph, node)).sum::<f32>() * f32::EPSILON).min(F32_BOUND)
        }
    }
}

pub fn results(graph: &Graph, precision: Precision, expected: &Results, actual: &Results) -> Result<(), String> {
    let bound = relative_bound(graph, precision);
    let lists = [
        ("output", graph.outputs(), &expected.outputs, &actual.outputs),
        ("probe", graph.probes(), &expected.probes, &actual.probes),
    ];
    for (kind, ids, expected, actual) in lists {
        for (index, &id) in ids.iter().enumerate() {
            let tolerance = bound * magnitude(graph, id, &expected[index]);
            tensors(&expected[index], &actual[index], tolerance).map_err(|fault| format!("{kind} {index}: {fault}"))?;
        }
    }
    Ok(())
}

/// The size that errors scale with. Operands are near 1 even where they cancel, and a probability errs by itself
/// times the error of its logit, which is below 8.
fn magnitude(graph: &Graph, id: ValueId, expected: &Tensor) -> f32 {
    let largest = expected.to_real().into_iter().map(f32::abs).filter(|x| x.is_finite()).fold(0.0, f32::max);
    let probabilities = graph.producer(id).is_some_and(|node| matches!(node.op, Op::Softmax { .. }));
    if probabilities { (8.0 * largest).min(1.0) } else { largest.max(1.0) }
}

fn tensors(expected: &Tensor, actual: &Tensor, tolerance: f32) -> Result<(), String> {
    let ty = expected.ty();
    if (actual.shape(), actual.ty().dtype()) != (expected.shape(), ty.dtype()) {
        return Err(format!("it is {}, not {ty}", actual.ty()));
    }
    let (wrong, first) = match (expected.values::<f32>(), actual.values::<f32>()) {
        (Some(expected), Some(actual)) => mismatches(expected, actual, |a, b| a == b || (a - b).abs() <= tolerance),
        _ => mismatches(&expected.to_integers(), &actual.to_integers(), |a, b| a == b),
    };
    let Some((offset, values)) = first else { return Ok(()) };
    let position: Vec<_> =
        ty.strides().iter().zip(&ty.shape).map(|(stride, length)| offset / stride % length).collect();
    let allowed = if ty.dtype() == DType::F32 { tolerance } else { 0.0 };
    Err(format!("{wrong} elements of {ty} are off by more than {allowed:e}; the first, at {position:?}, is {values}"))
}

/// How many elements disagree, and the offset and values of the first.
fn mismatches<T: Copy + std::fmt::Display>(
    expected: &[T],
    actual: &[T],
    agree: impl Fn(T, T) -> bool,
) -> (usize, Option<(usize, String)>) {
    let wrong = || (0..expected.len()).filter(|&index| !agree(expected[index], actual[index]));
    (wrong().count(), wrong().next().map(|index| (index, format!("{} instead of {}", actual[index], expected[index]))))
}
