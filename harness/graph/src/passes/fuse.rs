//! Rules that make activations and residual additions part of the node before them.

use super::affine::constant_operand;
use super::rule::{Candidate, Context, Replacement, followed_by, near, takes_residual};
use crate::quant::{Output, dequantize};
use crate::{Activation, BinaryKind, Conv, DType, Op, Pool, ValueId};

/// `first` and then `second`, if one activation does that.
fn compose(first: Activation, second: Activation) -> Option<Activation> {
    match (first, second) {
        (Activation::Identity, only) | (only, Activation::Identity) => Some(only),
        (Activation::Clamp { .. }, Activation::Clamp { .. }) => {
            let [min, max] = [f32::NEG_INFINITY, f32::INFINITY].map(|end| second.apply(first.apply(end)));
            Some(Activation::Clamp { min, max })
        }
        _ => None,
    }
}

pub fn fuse_activation(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Unary(second) = node.op else { return None };
    let producer = context.sole_producer(node.inputs[0])?;
    let both = compose(producer.op.activation()?, second)?;
    if matches!(producer.op, Op::Pool(_)) && both.bounds().is_none() {
        return None;
    }
    Some(Replacement::Node(node.merged_into(producer, producer.op.clone().with_activation(both))))
}

/// The sum of a convolution and a tensor of the same shape. Of two convolutions, the later one takes the other.
pub fn fuse_residual(context: &Context, node: &Candidate) -> Option<Replacement> {
    let (Op::Binary { kind: BinaryKind::Add, activation, .. }, &[a, b]) = (&node.op, &node.inputs[..]) else {
        return None;
    };
    let graph = context.graph();
    let variable = |id| graph.constant(id).is_none();
    if node.element.dtype != DType::F32 || graph.ty(a) != graph.ty(b) || !variable(a) || !variable(b) {
        return None;
    }
    [(a.max(b), a.min(b)), (a.min(b), a.max(b))].into_iter().find_map(|(sum, residual)| {
        let producer = context.sole_producer(sum).filter(|producer| takes_residual(producer))?;
        let mut fused = node.merged_into(producer, producer.op.clone().with_activation(*activation));
        fused.inputs.push(residual);
        Some(Replacement::Node(fused))
    })
}

/// `x * sigmoid(x)` and `x * hard_sigmoid(x)`.
pub fn recognise_gated_activation(context: &Context, node: &Candidate) -> Option<Replacement> {
    let (&Op::Binary { kind: BinaryKind::Mul, activation, .. }, &[a, b]) = (&node.op, &node.inputs[..]) else {
        return None;
    };
    let gated = |x: ValueId, gate: ValueId| {
        let gate = context.graph().producer(gate).filter(|gate| gate.inputs == [x])?;
        let whole = match gate.op {
            Op::Unary(Activation::Sigmoid) => Activation::Silu,
            Op::Unary(Activation::HardSigmoid { alpha, beta }) if near(alpha, 1.0 / 6.0) && near(beta, 0.5) => {
                Activation::HardSwish
            }
            _ => return None,
        };
        Some(followed_by(node.replaced(Op::Unary(whole), &[x]), activation))
    };
    gated(a, b).or_else(|| gated(b, a))
}

/// The minimum or maximum of a tensor and one number is a clamp; a PReLU with one slope is a leaky ReLU.
pub fn clamp_for_min_max(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Binary { kind, activation, .. } = node.op else { return None };
    let (x, constant, constant_first) = constant_operand(context.graph(), &node.inputs)?;
    let function = match (kind, constant.values::<f32>()?) {
        (BinaryKind::Max, &[min]) => Activation::Clamp { min, max: f32::INFINITY },
        (BinaryKind::Min, &[max]) => Activation::Clamp { min: f32::NEG_INFINITY, max },
        (BinaryKind::PRelu, &[alpha]) if !constant_first => Activation::LeakyRelu { alpha },
        _ => return None,
    };
    Some(followed_by(node.replaced(Op::Unary(function), &[x]), activation))
}

/// A table that only clamps, after a quantized operator of the same type, becomes that operator's activation.
pub fn fuse_clamping_table(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Lookup { table } = &node.op else { return None };
    let producer = context.sole_producer(node.inputs[0])?;
    let (Op::Conv(Conv { activation, rounding, .. })
    | Op::Pool(Pool { activation, rounding, .. })
    | Op::Binary { activation, rounding, .. }) = producer.op
    else {
        return None;
    };
    let (element, (scale, zero_point)) = (&node.element, node.element.per_tensor()?);
    (context.graph().ty(producer.output).element == *element).then_some(())?;
    let looked_up = |stored: i32| match table[usize::from(stored as u8)] {
        byte if element.dtype == DType::I8 => i32::from(byte as i8),
        byte => i32::from(byte),
    };
    let before = Output::new(element, activation, rounding);
    let [min, max] = [before.min, before.max].map(|end| dequantize(looked_up(end), scale, zero_point));
    let clamp = Activation::Clamp { min, max };
    let after = Output::new(element, clamp, rounding);
    let (lowest, highest) = element.dtype.byte_range()?;
    let same = |stored: i32| looked_up(stored.clamp(before.min, before.max)) == stored.clamp(after.min, after.max);
    (lowest..=highest)
        .all(same)
        .then(|| Replacement::Node(node.merged_into(producer, producer.op.clone().with_activation(clamp))))
}
