//! Rules that recognise GELU and norms in the arithmetic that exporters spell them with.

use std::f32::consts::FRAC_1_SQRT_2;

use super::polynomial::{Polynomial, ancestors, arithmetic, operands};
use super::rule::{Candidate, Context, Replacement, near};
use super::tidy::global_pool;
use crate::{Activation, BinaryKind, Graph, Node, Norm, Op, PoolKind, ValueId};

/// The nodes other than arithmetic that `inputs` are made of.
fn sources<'a>(graph: &'a Graph, inputs: &[ValueId]) -> impl Iterator<Item = &'a Node> + use<'a> {
    operands(graph, inputs).into_iter().filter_map(|id| graph.producer(id))
}

/// GELU with `erf` or `tanh`, and `x * sigmoid(k * x)`, which is a SiLU between two factors.
pub fn recognise_gelu(context: &Context, node: &Candidate) -> Option<Replacement> {
    arithmetic(&node.op)?;
    let graph = context.graph();
    let is_curve =
        |node: &&Node| matches!(node.op, Op::Unary(Activation::Erf | Activation::Tanh | Activation::Sigmoid));
    sources(graph, &node.inputs)
        .filter(is_curve)
        .find_map(|curve| ancestors(graph, curve.inputs[0]).find_map(|x| gelu_of(context, node, curve, x)))
}

fn gelu_of(context: &Context, node: &Candidate, curve: &Node, x: ValueId) -> Option<Replacement> {
    let variables = |id| (id == x).then_some(x);
    let argument = Polynomial::of_value(context.graph(), curve.inputs[0], &variables)?;
    let whole = Polynomial::of_node(context.graph(), node, &variables)?;
    (context.output_shape(node)? == context.shape(x)).then_some(())?;
    let slope = argument.coefficient(&[(x, 1)]);
    let gated = |coefficient| Polynomial::term(coefficient, &[(x, 1), (curve.output, 1)]);
    let (activation, [linear, cubic]) = match curve.op.activation()? {
        Activation::Erf => (Activation::Gelu, [FRAC_1_SQRT_2, 0.0]),
        Activation::Tanh => (Activation::GeluTanh, Activation::GELU_TANH_TERMS),
        _ => {
            (argument.len() == 1 && slope > 1.0 && whole.is_near(&gated(1.0))).then_some(())?;
            let factor = |value| Replacement::number(value, context.shape(x).len());
            let silu = node.fed(Op::Unary(Activation::Silu), [node.binary(BinaryKind::Mul, x, factor(slope))]);
            return Some(node.binary(BinaryKind::Div, silu, factor(slope)));
        }
    };
    // Both curves are odd, and `erfc(-x)` is written as `1 - erf(-x)`.
    let sign = slope.signum();
    let wanted = Polynomial::term(sign * linear, &[(x, 1)]).plus(&Polynomial::term(sign * cubic, &[(x, 3)]));
    let fits = argument.is_near(&wanted) && whole.is_near(&Polynomial::term(0.5, &[(x, 1)]).plus(&gated(0.5 * sign)));
    fits.then(|| node.fed(Op::Unary(activation), [x.into()]))
}

/// `(x - mean) / sqrt(variance + epsilon)`, with any constant gain and offset multiplied in.
pub fn recognise_norm(context: &Context, node: &Candidate) -> Option<Replacement> {
    arithmetic(&node.op)?;
    let graph = context.graph();
    sources(graph, &node.inputs)
        .filter(|root| root.op == Op::Unary(Activation::Sqrt))
        .find_map(|root| sources(graph, &node.inputs).find_map(|mean| norm_of(context, node, root, mean)))
}

fn norm_of(context: &Context, node: &Candidate, root: &Node, mean: &Node) -> Option<Replacement> {
    let Op::Mean { axes, .. } = &mean.op else { return None };
    let graph = context.graph();
    let x = mean.inputs[0];
    let shape = context.shape(x);
    // A variance often computes the mean again.
    let is_mean = |id| graph.producer(id).is_some_and(|other| other.op == mean.op && other.inputs == [x]);
    let variables = |id| if is_mean(id) { Some(mean.output) } else { (id == x).then_some(x) };
    let centred = Polynomial::term(1.0, &[(x, 1)]).minus(&Polynomial::term(1.0, &[(mean.output, 1)]));

    let radicand = Polynomial::of_value(graph, root.inputs[0], &variables)?;
    let epsilon = radicand.coefficient(&[]);
    let variance = radicand.minus(&Polynomial::term(epsilon, &[]));
    let moment = graph.producer(variance.values().find(|&id| id != mean.output)?).filter(|node| node.op == mean.op)?;
    let squares = Polynomial::of_value(graph, moment.inputs[0], &variables)?;
    let mut wanted = Polynomial::term(1.0, &[(moment.output, 1)]);
    if squares.is_near(&Polynomial::term(1.0, &[(x, 2)])) {
        wanted = wanted.minus(&Polynomial::term(1.0, &[(mean.output, 2)]));
    } else if !squares.is_near(&centred.times(&centred)) {
        return None;
    }
    (epsilon >= 0.0 && variance.is_near(&wanted) && context.output_shape(node)? == shape).then_some(())?;

    let whole = Polynomial::of_node(graph, node, &variables)?;
    let slope = whole.factor_of(x);
    let gain = slope.times(&Polynomial::term(1.0, &[(root.output, 1)]));
    let offset = whole.minus(&slope.times(&centred));
    (gain.len() > 0 && gain.values().chain(offset.values()).all(|id| graph.constant(id).is_some())).then_some(())?;
    let standard = node.fed(standardisation(context, x, axes, epsilon)?, [x.into()]);
    let scaled = node.binary(BinaryKind::Mul, standard, gain.to_nodes(node, shape.len()));
    Some(node.binary(BinaryKind::Add, scaled, offset.to_nodes(node, shape.len())))
}

/// The norm that gives `x` a mean of zero and a variance of one over `axes`.
fn standardisation(context: &Context, x: ValueId, axes: &[usize], epsilon: f32) -> Option<Op> {
    let shape = context.shape(x);
    let norm = |axis: usize| {
        context.may_copy(shape[axis].saturating_mul(2 * size_of::<f32>()))?;
        Some(Norm { axis, scale: vec![1.0; shape[axis]], shift: vec![0.0; shape[axis]], epsilon })
    };
    let (reduced, kept): (Vec<_>, Vec<_>) =
        (0..shape.len()).filter(|&axis| shape[axis] > 1).partition(|axis| axes.contains(axis));
    // Groups of an image's channels, as `[batch, groups, rest]`, are no tokens: their last axis is not the image's.
    let is_grouped_image = context.graph().producer(x).is_some_and(|node| {
        let image = context.shape(node.inputs[0]);
        matches!((&node.op, image, shape), (Op::Reshape { .. }, [n, c, h, w], [batch, groups, _])
            if n == batch && c.is_multiple_of(*groups) && h * w > 1 && *w != shape[2] && axes == [2])
    });
    match (&reduced[..], kept.strip_prefix(&[0]).unwrap_or(&kept)) {
        _ if is_grouped_image => Some(Op::GroupNorm { groups: shape[1], norm: norm(1)? }),
        (&[axis], _) => Some(Op::LayerNorm(norm(axis)?)),
        ([] | [0, ..], _) => None,
        (_, []) => Some(Op::GroupNorm { groups: 1, norm: norm(shape.len() - 1)? }),
        (_, &[axis]) => Some(Op::GroupNorm { groups: shape[axis], norm: norm(axis)? }),
        _ => None,
    }
}

/// The `x`, axes and factor of a `radicand` that is `factor * mean(x * x)`.
fn mean_square(graph: &Graph, radicand: ValueId) -> Option<(ValueId, &[usize], f32)> {
    let sum = Polynomial::of_value(graph, radicand, &|_| None).filter(|sum| sum.len() == 1)?;
    let mean = graph.producer(sum.values().next()?)?;
    let square = graph.producer(mean.inputs[0]).filter(|node| arithmetic(&node.op) == Some(BinaryKind::Mul))?;
    let (Op::Mean { axes, .. }, &[x, same]) = (&mean.op, &square.inputs[..]) else { return None };
    let factor = sum.coefficient(&[(mean.output, 1)]);
    let abs = graph.producer(x).filter(|node| node.op == Op::Unary(Activation::Abs));
    let fits = x == same && factor > 0.0 && graph.ty(radicand) == graph.ty(mean.output);
    fits.then(|| (abs.map_or(x, |abs| abs.inputs[0]), &axes[..], factor))
}

/// The root of a sum of squares over rows and columns.
pub fn recognise_l2_pool(context: &Context, node: &Candidate) -> Option<Replacement> {
    (node.op == Op::Unary(Activation::Sqrt)).then_some(())?;
    let (x, axes, factor) = mean_square(context.graph(), node.inputs[0])?;
    let pool = node.fed(Op::Pool(global_pool(PoolKind::L2, context.shape(x), axes)?), [x.into()]);
    Some(node.binary(BinaryKind::Mul, pool, Replacement::number(factor.sqrt(), 4)))
}

/// `x / max(norm(x), epsilon)` along one axis.
pub fn recognise_l2_normalize(context: &Context, node: &Candidate) -> Option<Replacement> {
    (arithmetic(&node.op)? == BinaryKind::Div).then_some(())?;
    let graph = context.graph();
    let clamp = graph.producer(node.inputs[1])?;
    let Op::Unary(Activation::Clamp { min: epsilon, max: f32::INFINITY }) = clamp.op else { return None };
    let root = graph.producer(clamp.inputs[0]).filter(|root| root.op == Op::Unary(Activation::Sqrt))?;
    let (x, &[axis], factor) = mean_square(graph, root.inputs[0])? else { return None };
    let fits = x == node.inputs[0] && epsilon > 0.0 && near(factor, context.shape(x)[axis] as f32);
    fits.then(|| node.fed(Op::L2Normalize { axis, epsilon }, [x.into()]))
}

/// `x + a * (x * b) + c` is `x * (1 + a * b) + c`, which is less work if only `x` is large: global response norm.
pub fn factor_out_operand(context: &Context, node: &Candidate) -> Option<Replacement> {
    (arithmetic(&node.op)? == BinaryKind::Add).then_some(())?;
    let graph = context.graph();
    let shape = context.output_shape(node)?;
    node.inputs.iter().filter(|&&x| context.shape(x) == shape).find_map(|&x| {
        let variables = |id| (id == x || context.shape(id) != shape).then_some(id);
        let whole = Polynomial::of_node(graph, node, &variables)?;
        let factor = whole.factor_of(x);
        let rest = whole.minus(&factor.times(&Polynomial::term(1.0, &[(x, 1)])));
        let all_lack = |axis: usize| factor.values().chain(rest.values()).all(|id| context.shape(id)[axis] == 1);
        (factor.len() > 1 && (0..shape.len()).any(|axis| shape[axis] > 1 && all_lack(axis))).then_some(())?;
        let product = node.binary(BinaryKind::Mul, x, factor.to_nodes(node, shape.len()));
        Some(node.binary(BinaryKind::Add, product, rest.to_nodes(node, shape.len())))
    })
}
