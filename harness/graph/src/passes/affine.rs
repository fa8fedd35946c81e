//! Rules for multiplying by constants and adding them: batch norms, biases, and activations spelled out in arithmetic.

use std::sync::Arc;

use super::rule::{Candidate, Context, Replacement, followed_by, near, without_residual};
use crate::{Activation, BinaryKind, Conv, DType, Dynamic, Graph, Layout, Norm, Op, Tensor, ValueId, Window};

/// The variable and the constant operand of a binary node, and whether the constant comes first.
pub fn constant_operand<'a>(graph: &'a Graph, inputs: &[ValueId]) -> Option<(ValueId, &'a Tensor, bool)> {
    match (graph.constant(inputs[0]), graph.constant(inputs[1])) {
        (None, Some(constant)) => Some((inputs[0], constant, false)),
        (Some(constant), None) => Some((inputs[1], constant, true)),
        _ => None,
    }
}

/// `activation(input * scale + shift)`, with one finite scale and shift for everything or for each index of `axis`.
pub struct Affine {
    pub input: ValueId,
    pub axis: Option<usize>,
    terms: Vec<(f32, f32)>,
    activation: Activation,
}

impl Affine {
    pub fn of(graph: &Graph, op: &Op, inputs: &[ValueId]) -> Option<Self> {
        let (input, axis, mut terms): (_, _, Vec<_>) = match op {
            Op::ScaleShift { axis, scale, shift } => {
                (inputs[0], Some(*axis), scale.iter().copied().zip(shift.iter().copied()).collect())
            }
            Op::Binary { kind, .. } => {
                let (input, constant, constant_first) = constant_operand(graph, inputs)?;
                let (values, shape) = (constant.values::<f32>()?, constant.shape());
                let axis = shape.iter().position(|&length| length > 1);
                axis.is_none_or(|axis| values.len() == shape[axis] && values.len() == graph.ty(input).shape[axis])
                    .then_some(())?;
                let term = |&value: &f32| match (kind, constant_first) {
                    (BinaryKind::Add, _) => Some((1.0, value)),
                    (BinaryKind::Sub, false) => Some((1.0, -value)),
                    (BinaryKind::Sub, true) => Some((-1.0, value)),
                    (BinaryKind::Mul, _) => Some((value, 0.0)),
                    (BinaryKind::Div, false) => Some((value.recip(), 0.0)),
                    _ => None,
                };
                (input, axis, values.iter().map(term).collect::<Option<_>>()?)
            }
            _ => return None,
        };
        terms.iter().all(|(scale, shift)| scale.is_finite() && shift.is_finite()).then_some(())?;
        let axis = axis.filter(|_| terms.iter().any(|term| *term != terms[0]));
        if axis.is_none() {
            terms.truncate(1);
        }
        Some(Self { input, axis, terms, activation: op.activation().unwrap_or(Activation::Identity) })
    }

    pub fn identity(input: ValueId) -> Self {
        Self { input, axis: None, terms: vec![(1.0, 0.0)], activation: Activation::Identity }
    }

    /// The one factor, if this does nothing but multiply by it.
    pub fn factor(&self) -> Option<f32> {
        let (scale, shift) = self.uniform()?;
        (shift == 0.0 && self.activation == Activation::Identity).then_some(scale)
    }

    /// Whether this has no activation, and treats all the pixels of an image in `layout` alike.
    fn is_linear_by_channel(&self, layout: Layout) -> bool {
        self.activation == Activation::Identity && self.axis.is_none_or(|axis| axis == layout.channel_axis())
    }

    /// This as a depthwise 1x1 convolution.
    pub fn as_convolution(&self, context: &Context, layout: Layout) -> Option<Conv> {
        let channels = layout.dims(context.shape(self.input)).filter(|_| self.is_linear_by_channel(layout))?.c;
        context.may_copy(channels.checked_mul(2 * size_of::<f32>())?)?;
        let terms = (0..channels).map(|channel| self.at(channel));
        Some(super::depthwise::convolution(terms, Window::new([1, 1], [1, 1]), layout))
    }

    fn producing(graph: &Graph, id: ValueId) -> Option<Self> {
        graph.producer(id).and_then(|node| Self::of(graph, &node.op, &node.inputs))
    }

    fn at(&self, index: usize) -> (f32, f32) {
        self.terms[index % self.terms.len()]
    }

    fn uniform(&self) -> Option<(f32, f32)> {
        self.axis.is_none().then(|| self.at(0))
    }

    /// A convolution that gives this function of what `op` gives, taking the axis to be that of the channels.
    fn scaled_conv(&self, context: &Context, op: &Op) -> Option<Op> {
        let activation = match (op.activation()?, self.activation, self.uniform()) {
            (Activation::Identity, activation, _) => activation,
            (Activation::Clamp { min, max }, Activation::Identity, Some((scale, shift))) if scale > 0.0 => {
                Activation::Clamp { min: min * scale + shift, max: max * scale + shift }
            }
            _ => return None,
        };
        let mut op = op.clone().with_activation(activation);
        if let Op::Dynamic(Dynamic::Conv { factors, .. }) = &mut op {
            factors.iter_mut().enumerate().for_each(|(channel, factor)| *factor *= self.at(channel).0);
        } else if self.terms.iter().any(|&(scale, _)| scale != 1.0) {
            let conv = op.conv_mut()?;
            context.may_copy(conv.weights.ty().bytes())?;
            let depth = conv.weights.ty().strides()[0];
            for (channel, filter) in Arc::make_mut(&mut conv.weights).values_mut::<f32>()?.chunks_mut(depth).enumerate()
            {
                let (scale, _) = self.at(channel);
                filter.iter_mut().for_each(|weight| *weight *= scale);
            }
        }
        for (channel, bias) in Arc::make_mut(&mut op.conv_mut()?.bias).values_mut::<f32>()?.iter_mut().enumerate() {
            let (scale, shift) = self.at(channel);
            *bias = *bias * scale + shift;
        }
        Some(op)
    }
}

/// Folds an affine node into the convolution or the affine node before it.
pub fn fold_into_producer(context: &Context, node: &Candidate) -> Option<Replacement> {
    let graph = context.graph();
    let second = Affine::of(graph, &node.op, &node.inputs)?;
    let producer = context.sole_producer(second.input).filter(|_| graph.ty(second.input).dtype() == DType::F32)?;
    if let Some(conv) = without_residual(producer) {
        second.axis.is_none_or(|axis| axis == conv.layout.channel_axis()).then_some(())?;
        return Some(Replacement::Node(node.merged_into(producer, second.scaled_conv(context, &producer.op)?)));
    }
    let first = Affine::producing(graph, second.input).filter(|first| first.activation == Activation::Identity)?;
    // Two uniform steps stay apart, unless the first has an axis to lend: batches and layouts may still change.
    let lent = if let Op::ScaleShift { axis, .. } = producer.op { Some(axis) } else { None };
    let axis = first.axis.or(second.axis).or(lent).filter(|&axis| second.axis.is_none_or(|other| other == axis))?;
    let both = |index| {
        let ((scale, shift), (then_scale, then_shift)) = (first.at(index), second.at(index));
        (scale * then_scale, shift * then_scale + then_shift)
    };
    let (scale, shift) = (0..graph.ty(first.input).shape[axis]).map(both).unzip();
    let merged = node.replaced(Op::ScaleShift { axis, scale, shift }, &[first.input]);
    Some(followed_by(Candidate { name: producer.name.clone(), ..merged }, second.activation))
}

/// Multiplying floats by one and adding zero leaves only the activation.
pub fn remove_neutral(context: &Context, node: &Candidate) -> Option<Replacement> {
    let affine = Affine::of(context.graph(), &node.op, &node.inputs)?;
    let neutral = affine.uniform() == Some((1.0, 0.0)) && context.graph().ty(affine.input).dtype() == DType::F32;
    neutral.then(|| node.fed(Op::Unary(affine.activation), [affine.input.into()]))
}

/// Folds an affine node into the scale and shift of the layer norm or group norm before it.
pub fn fold_into_norm(context: &Context, node: &Candidate) -> Option<Replacement> {
    let affine = Affine::of(context.graph(), &node.op, &node.inputs)?;
    let producer = context.sole_producer(affine.input)?;
    let (Op::LayerNorm(old) | Op::GroupNorm { norm: old, .. }) = &producer.op else { return None };
    let axis = affine.axis.unwrap_or(old.axis);
    // With one group and one scale and shift, any axis may be that of the channels.
    let is_uniform = |values: &[f32]| values.iter().all(|&value| value == values[0]);
    let any_axis =
        || matches!(producer.op, Op::GroupNorm { groups: 1, .. }) && is_uniform(&old.scale) && is_uniform(&old.shift);
    (axis == old.axis || (axis > 0 && any_axis())).then_some(())?;
    let both = |index: usize| {
        let (scale, shift) = affine.at(index);
        let own = index % old.scale.len();
        (old.scale[own] * scale, old.shift[own] * scale + shift)
    };
    let (scale, shift) = (0..context.shape(affine.input)[axis]).map(both).unzip();
    let norm = Norm { axis, scale, shift, epsilon: old.epsilon };
    let op = match producer.op {
        Op::GroupNorm { groups, .. } => Op::GroupNorm { groups, norm },
        _ => Op::LayerNorm(norm),
    };
    Some(followed_by(node.merged_into(producer, op), affine.activation))
}

/// Folds an affine node into the convolution after it. A shift cannot go into one that pads.
///
/// The scaling of a graph's input stays, to join the normalisation of pixels.
pub fn fold_into_consumer(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Conv(conv) = &node.op else { return None };
    let graph = context.graph();
    context.sole_producer(node.inputs[0])?;
    let affine = Affine::producing(graph, node.inputs[0]).filter(|affine| affine.is_linear_by_channel(conv.layout))?;
    let source = graph.producer(affine.input)?;
    let may_be_input =
        matches!(source.op, Op::Transpose { .. } | Op::Cast) || Affine::producing(graph, affine.input).is_some();
    let pads = conv.window.pad_before != [0, 0] || conv.window.pad_after != [0, 0];
    let shifts = affine.terms.iter().any(|&(_, shift)| shift != 0.0);
    if may_be_input || (pads && shifts) || graph.ty(affine.input).dtype() != DType::F32 {
        return None;
    }
    context.may_copy(conv.weights.ty().bytes())?;
    let mut conv = conv.clone();
    let &[filters, _, _, depth] = conv.weights.shape() else { return None };
    let weights = Arc::make_mut(&mut conv.weights).values_mut::<f32>()?.chunks_mut(conv.window.taps() * depth);
    let biases = Arc::make_mut(&mut conv.bias).values_mut::<f32>()?;
    for (filter, (weights, bias)) in weights.zip(biases).enumerate() {
        let first_channel = filter / (filters / conv.groups) * depth;
        let mut sum = f64::from(*bias);
        for (weight, channel) in weights.iter_mut().zip((first_channel..first_channel + depth).cycle()) {
            let (scale, shift) = affine.at(channel);
            sum += f64::from(*weight) * f64::from(shift);
            *weight *= scale;
        }
        *bias = sum as f32;
    }
    Some(Replacement::Node(node.replaced(Op::Conv(conv), &[&[affine.input], &node.inputs[1..]].concat())))
}

/// `relu6(x + 3) / 6` is a hard sigmoid. Times `x`, in any order, it is a hard swish.
pub fn recognise_hard_activation(context: &Context, node: &Candidate) -> Option<Replacement> {
    let graph = context.graph();
    let float = |affine: &Affine| graph.ty(affine.input).dtype() == DType::F32;
    let sixth = |affine: &Affine| {
        float(affine) && affine.uniform().is_some_and(|(scale, shift)| near(scale, 1.0 / 6.0) && shift == 0.0)
    };
    // The `x` of `relu6(x + 3)`.
    let gate_of = |id: ValueId| {
        let gate = Affine::producing(graph, id)?;
        (gate.activation == Activation::RELU6 && gate.uniform() == Some((1.0, 3.0))).then_some(gate.input)
    };
    let factors = |op: &Op, inputs: &[ValueId]| match (op, inputs) {
        (Op::Binary { kind: BinaryKind::Mul, .. }, &[a, b]) => Some([(a, b), (b, a)]),
        _ => None,
    };
    let (function, x) = if let Some(last) = Affine::of(graph, &node.op, &node.inputs).filter(sixth) {
        if let Some(x) = gate_of(last.input) {
            (Activation::HardSigmoid { alpha: 1.0 / 6.0, beta: 0.5 }, x)
        } else {
            let product =
                graph.producer(last.input).filter(|node| node.op.activation() == Some(Activation::Identity))?;
            let (x, _) =
                factors(&product.op, &product.inputs)?.into_iter().find(|&(x, gate)| gate_of(gate) == Some(x))?;
            (Activation::HardSwish, x)
        }
    } else {
        let x = factors(&node.op, &node.inputs)?.into_iter().find_map(|(scaled, gate)| {
            let scaled = Affine::producing(graph, scaled).filter(|affine| affine.activation == Activation::Identity)?;
            gate_of(gate).filter(|&x| sixth(&scaled) && scaled.input == x)
        })?;
        (Activation::HardSwish, x)
    };
    Some(followed_by(node.replaced(Op::Unary(function), &[x]), node.op.activation().unwrap_or(Activation::Identity)))
}
