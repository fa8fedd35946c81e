//! Recognises a normalisation at the start of a graph, which shows the range of the pixels that it takes.
//!
//! Only numbers that belong to a range of pixels count, so that learned factors and Inception's `transform_input`,
//! which turns one normalisation into another, say nothing.

use icbench_graph::quant::activation_table;
use icbench_graph::{Activation, BinaryKind, DType, Graph, Node, Op, Rounding, ValueId};

use super::{ChannelOrder, Normalization, Stated};

const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const COLOURS: usize = 3;

/// Constants may be rounded, or quantized to 8 bits; and 256 and 128 stand in for 255 and 127.5.
const TOLERANCE: f32 = 0.025;

/// No normalisation takes more nodes than this.
const MAX_NODES: usize = 32;

pub fn stated_by(graph: &Graph) -> Stated {
    let steps = steps(graph);
    let Some(net) = steps.last() else { return Stated::default() };
    let Normalization { mean, std } = net.mapping;
    let unit_order = imagenet_order(mean);
    let raw_order = imagenet_order(mean.map(|mean| mean / 255.0));
    let is_symmetric = all_near(mean, 0.5) && all_near(std, 0.5);
    let (normalization, top, channel_order) =
        if is_symmetric || (unit_order.is_some() && all_within(std, 1.0 / 256.0, 1.05)) {
            (Normalization::UNIT, 1.0, unit_order)
        } else if takes_raw_pixels(&steps, net.mapping) || (raw_order.is_some() && all_near(std, 1.0)) {
            (Normalization::RAW, 255.0, raw_order)
        } else {
            return Stated::default();
        };
    // A model that was calibrated on a narrower range would saturate.
    if steps.iter().find_map(|step| step.span(graph)).is_some_and(|span| span < top / 2.0) {
        return Stated::default();
    }
    Stated { normalization: Some(normalization), channel_order, ..Stated::default() }
}

fn takes_raw_pixels(steps: &[Step], Normalization { mean, std }: Normalization) -> bool {
    let divides_by_range = |step: &Step| {
        let Normalization { mean, std } = step.mapping;
        (all_near(std, 255.0) || all_near(std, 127.5)) && all_within(mean, -1.0, 140.0)
    };
    // The mean and deviation of some set of photographs, which are alike in all channels.
    let is_alike = |values: [f32; 3]| all_within(values, values[0] / 1.5, values[0] * 1.5);
    let standardizes = all_within(mean, 20.0, 235.0) && all_within(std, 20.0, 130.0) && is_alike(mean) && is_alike(std);
    // A batch norm may follow the division, but nothing that undoes it.
    standardizes || (steps.iter().any(divides_by_range) && std.iter().all(|std| std.abs() > 8.0))
}

/// The order in which `mean`, in units of 0 to 1, is ImageNet's.
fn imagenet_order(mean: [f32; 3]) -> Option<ChannelOrder> {
    let is_imagenet = |mean: [f32; 3]| mean.into_iter().zip(IMAGENET_MEAN).all(|(found, known)| is_near(found, known));
    let rgb = is_imagenet(mean).then_some(ChannelOrder::Rgb);
    rgb.or(is_imagenet([mean[2], mean[1], mean[0]]).then_some(ChannelOrder::Bgr))
}

fn is_near(value: f32, target: f32) -> bool {
    (value / target - 1.0).abs() <= TOLERANCE
}

fn all_near(values: [f32; 3], target: f32) -> bool {
    values.into_iter().all(|value| is_near(value, target))
}

fn all_within(values: [f32; 3], low: f32, high: f32) -> bool {
    values.iter().all(|value| (low..=high).contains(value))
}

/// A value that is `(input - mean) / std`, with the channels of `mapping` in the input's order.
#[derive(Clone, Copy)]
struct Step {
    value: ValueId,
    mapping: Normalization,
    /// The value has the input's channels in reverse.
    is_reversed: bool,
}

/// The first input, and each value after it for as long as it is an affine function of the input alone.
fn steps(graph: &Graph) -> Vec<Step> {
    let uses = graph.use_counts();
    let input = graph.inputs().first().map(|&value| Step { value, mapping: Normalization::RAW, is_reversed: false });
    let next = |step: &Step| {
        let reader = graph.nodes().iter().find(|node| node.inputs.contains(&step.value))?;
        step.through(reader, graph).filter(|_| uses[step.value.index()] == 1)
    };
    std::iter::successors(input, next).take(MAX_NODES).collect()
}

impl Step {
    /// How wide a range of the input the value can hold, if it is quantized.
    fn span(&self, graph: &Graph) -> Option<f32> {
        let (scale, _) = graph.ty(self.value).element.per_tensor()?;
        Some(255.0 * scale * self.mapping.std[0].abs())
    }

    fn through(mut self, node: &Node, graph: &Graph) -> Option<Self> {
        let from = graph.ty(self.value);
        let to = graph.ty(node.output);
        let is_colours = |axis: usize| from.shape[axis] == COLOURS;
        let is_affine = match &node.op {
            Op::Binary { kind, activation: Activation::Identity, .. } => {
                self.mapping = self.combined(*kind, node, graph)?;
                to.dtype() == DType::F32 || to.element.quant.is_some()
            }
            Op::Transpose { .. } | Op::Quantize { .. } | Op::Dequantize | Op::Interpolate { .. } => true,
            Op::Reshape { .. } => from.element == to.element,
            Op::Cast => from.element.quant.is_none() && to.dtype() == DType::F32,
            Op::Lookup { table } => {
                let requantizes =
                    |rounding| *table == activation_table(Activation::Identity, &from.element, &to.element, rounding);
                let is_quantized = from.element.per_tensor().is_some() && to.element.per_tensor().is_some();
                is_quantized && [Rounding::Double, Rounding::Float].into_iter().any(requantizes)
            }
            Op::Gather { axis, indices } if is_colours(*axis) => {
                self.is_reversed ^= true;
                *indices == [2, 1, 0]
            }
            Op::Gather { .. } => true,
            Op::Slice { steps, shape, .. } => {
                let mut colour_axes = (0..shape.len()).filter(|&axis| is_colours(axis));
                self.is_reversed ^= colour_axes.clone().any(|axis| steps[axis] < 0);
                colour_axes.all(|axis| shape[axis] == COLOURS)
            }
            _ => false,
        };
        is_affine.then_some(Self { value: node.output, ..self })
    }

    /// The mapping after arithmetic with a constant for all channels, or one for each.
    fn combined(&self, kind: BinaryKind, node: &Node, graph: &Graph) -> Option<Normalization> {
        let is_first = node.inputs[0] == self.value;
        let constant = graph.constant(node.inputs[usize::from(is_first)])?;
        let mut operands = match constant.ty().count() {
            1 => vec![constant.to_real()[0]; COLOURS],
            COLOURS => constant.to_real(),
            _ => return None,
        };
        if self.is_reversed {
            operands.reverse();
        }
        let Normalization { mut mean, mut std } = self.mapping;
        for (channel, operand) in operands.into_iter().enumerate() {
            match kind {
                BinaryKind::Add => mean[channel] -= operand * std[channel],
                BinaryKind::Sub if is_first => mean[channel] += operand * std[channel],
                BinaryKind::Mul => std[channel] /= operand,
                BinaryKind::Div if is_first => std[channel] *= operand,
                _ => return None,
            }
        }
        Some(Normalization { mean, std })
    }
}
