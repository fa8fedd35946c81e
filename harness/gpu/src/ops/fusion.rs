//! Finds runs of nodes that one kernel can compute, and lists the ways to fuse each.

use std::rc::Rc;

use icbench_graph::{Activation, BinaryKind, DType, Layout, Node, Op, ValueId};

use super::bottleneck::Bottleneck;
use super::layer::{Geometry, Layer, MAX_UNROLLED_TAPS, Prologue, is_depthwise};
use super::squeeze::{Squeeze, is_squeeze};
use super::stem::Stem;
use super::{Stage, product};
use crate::context::Context;
use crate::task::Task;

/// With more images than this, a classifier's workgroups would each repeat too much of the mean.
const MAX_HEAD_IMAGES: usize = 4;

/// Each workgroup that makes gates reads all weights of the first layer, which must not be more than this.
const MAX_EXCITATION_WEIGHTS: usize = 1 << 18;

/// Neighbouring nodes, and the fusion plans that can compute them.
pub struct Segment<'a> {
    /// The first plan is unfused, with a stage for each layer. The others must give its output.
    pub plans: Vec<Vec<Stage<'a>>>,
}

impl<'a> Segment<'a> {
    /// Keeps the plans whose kernels fit the device.
    fn new(mut plans: Vec<Vec<Stage<'a>>>) -> Self {
        let fits = |task: &dyn Task| !task.ranked(task.presets()).is_empty();
        plans.retain(|plan| plan.iter().filter_map(Stage::task).all(fits));
        Self { plans }
    }
}

/// The whole graph, in order. Reshapes are in no segment, since they move nothing.
pub fn segments<'a>(ctx: &'a Context<'a>) -> Vec<Segment<'a>> {
    let mut nodes: Vec<_> = ctx.graph.nodes().iter().filter(|node| !matches!(node.op, Op::Reshape { .. })).collect();
    // A shortcut may be computed anywhere before its only reader.
    for reader in 0..nodes.len() {
        if let Some(place) = nodes[..reader].iter().position(|node| is_shortcut(ctx, node, nodes[reader])) {
            nodes[place..reader].rotate_left(1);
        }
    }
    let mut rest = &nodes[..];
    let mut segments = Vec::new();
    while let Some(first) = rest.first() {
        let plans = [stem, shortcut, bottleneck, separable, excitation, gated, normalised, head]
            .iter()
            .find_map(|pattern| pattern(ctx, rest));
        let plans = plans.unwrap_or_else(|| vec![vec![Stage::of(ctx, first)]]);
        rest = &rest[plans[0].iter().map(|stage| stage.nodes.len()).sum::<usize>()..];
        segments.push(Segment::new(plans));
    }
    segments
}

type Plans<'a> = Option<Vec<Vec<Stage<'a>>>>;

/// Whether `second` is all that reads `first`, and reads it in the same shape.
fn feeds(ctx: &Context, first: &Node, second: &Node) -> bool {
    ctx.root(second.inputs[0]) == first.output
        && ctx.is_private(first.output)
        && ctx.shape(first.output) == ctx.shape(second.inputs[0])
}

/// The channels in and out of a float NHWC convolution that takes whole quads.
fn channels(ctx: &Context, node: &Node) -> Option<[usize; 2]> {
    let Op::Conv(conv) = &node.op else { return None };
    let channels = [node.inputs[0], node.output].map(|id| ctx.shape(id)[3]);
    let is_float = conv.weights.ty().dtype() == DType::F32;
    (is_float && conv.layout == Layout::Nhwc && channels[0].is_multiple_of(4)).then_some(channels)
}

fn is_pointwise(ctx: &Context, node: &Node) -> bool {
    let Op::Conv(conv) = &node.op else { return false };
    let geometry = Geometry::of(ctx, node, conv.layout, conv.window);
    channels(ctx, node).is_some() && conv.groups == 1 && geometry.is_pointwise()
}

/// Whether `node` has one small filter for each channel, and no residual.
fn is_plain_depthwise(ctx: &Context, node: &Node) -> bool {
    let Op::Conv(conv) = &node.op else { return false };
    let keeps_channels = channels(ctx, node).is_some_and(|[from, to]| from == to);
    is_depthwise(conv) && keeps_channels && conv.window.taps() <= MAX_UNROLLED_TAPS && node.inputs.len() == 1
}

fn layer<'a>(ctx: &'a Context<'a>, node: &'a Node) -> Rc<Layer<'a>> {
    layer_after(ctx, node, None)
}

fn layer_after<'a>(ctx: &'a Context<'a>, node: &'a Node, prologue: Option<Prologue<'a>>) -> Rc<Layer<'a>> {
    let Op::Conv(conv) = &node.op else { unreachable!("the pattern has matched a convolution") };
    Rc::new(Layer::new(ctx, node, conv, prologue))
}

/// The first convolution, and the normalisation of its pixels if there is one.
fn stem<'a>(ctx: &'a Context<'a>, nodes: &[&'a Node]) -> Plans<'a> {
    let (pixels, along) = match &nodes[0].op {
        Op::ScaleShift { axis, scale, shift } => (Some(Prologue::Pixels { node: nodes[0], scale, shift }), Some(*axis)),
        _ => (None, None),
    };
    let node = *nodes.get(usize::from(pixels.is_some()))?;
    let Op::Conv(conv) = &node.op else { return None };
    let axis = conv.layout.channel_axis();
    let normalises = |along| along == axis && feeds(ctx, nodes[0], node);
    if ctx.shape(node.inputs[0])[axis] > 4 || is_depthwise(conv) || !along.is_none_or(normalises) {
        return None;
    }
    let layer = Rc::new(Layer::new(ctx, node, conv, pixels));
    let direct = Stem::new(&layer).map(|stem| vec![Stage::tuned(&layer.nodes(), stem)]);
    Some([vec![Stage::convolution(&layer)]].into_iter().chain(direct).collect())
}

fn separable<'a>(ctx: &'a Context<'a>, nodes: &[&'a Node]) -> Plans<'a> {
    let pair @ &[first, second] = nodes.first_chunk()?;
    (is_plain_depthwise(ctx, first) && is_pointwise(ctx, second) && feeds(ctx, first, second)).then(|| {
        let layers = pair.map(|node| layer(ctx, node));
        let fused = Stage::tuned(pair, product::separable(&layers[0], &layers[1]));
        vec![layers.iter().map(Stage::convolution).collect(), vec![fused]]
    })
}

fn bottleneck<'a>(ctx: &'a Context<'a>, nodes: &[&'a Node]) -> Plans<'a> {
    let triple @ &[expand, filter, project] = nodes.first_chunk()?;
    let [narrow, wide] = channels(ctx, expand)?;
    let [_, last] = channels(ctx, project)?;
    let inverted = narrow < wide && last < wide && last.is_multiple_of(4) && expand.inputs.len() == 1;
    let kinds = is_pointwise(ctx, expand) && is_plain_depthwise(ctx, filter) && is_pointwise(ctx, project);
    (inverted && kinds && feeds(ctx, expand, filter) && feeds(ctx, filter, project)).then(|| {
        let layers = triple.map(|node| layer(ctx, node));
        let unfused: Vec<_> = layers.iter().map(Stage::convolution).collect();
        let partly_fused =
            vec![unfused[0].clone(), Stage::tuned(&triple[1..], product::separable(&layers[1], &layers[2]))];
        let slides = [0, 1].iter().all(|&axis| layers[1].geometry.windows_overlap(axis));
        let whole = slides.then(|| vec![Stage::tuned(triple, Bottleneck::new(layers))]);
        [unfused, partly_fused].into_iter().chain(whole).collect()
    })
}

/// Squeeze-and-excite up to its gates: the mean over the pixels, and two fully connected layers.
fn excitation<'a>(ctx: &'a Context<'a>, nodes: &[&'a Node]) -> Plans<'a> {
    let triple @ &[mean, reduce, expand] = nodes.first_chunk()?;
    let [wide, hidden] = channels(ctx, reduce)?;
    let Op::Conv(conv) = &expand.op else { return None };
    let geometry = Geometry::of(ctx, expand, conv.layout, conv.window);
    let expands = conv.layout == Layout::Nhwc && conv.groups == 1 && geometry.is_pointwise();
    let kinds = is_squeeze(ctx, mean) && is_pointwise(ctx, reduce) && reduce.inputs.len() == 1 && expands;
    let fits = wide * hidden <= MAX_EXCITATION_WEIGHTS && geometry.to.c.is_multiple_of(4);
    (kinds && fits && feeds(ctx, mean, reduce) && feeds(ctx, reduce, expand)).then(|| {
        let layers = [reduce, expand].map(|node| layer(ctx, node));
        let squeeze = Stage::of(ctx, mean);
        vec![
            vec![squeeze.clone(), Stage::convolution(&layers[0]), Stage::convolution(&layers[1])],
            vec![squeeze, Stage::tuned(&triple[1..], Squeeze::gates(mean.output, layers.clone()))],
            vec![Stage::tuned(triple, Squeeze::gates(mean.inputs[0], layers))],
        ]
    })
}

/// The multiplication by squeeze-and-excite's gates, and the pointwise layer that reads it.
fn gated<'a>(ctx: &'a Context<'a>, nodes: &[&'a Node]) -> Plans<'a> {
    let &[node, project] = nodes.first_chunk()?;
    let multiplies = matches!(node.op, Op::Binary { kind: BinaryKind::Mul, activation: Activation::Identity, .. });
    if !(multiplies && is_pointwise(ctx, project) && feeds(ctx, node, project)) {
        return None;
    }
    let shape = ctx.shape(node.output);
    let gates = |&[x, gate]: &[ValueId; 2]| ctx.shape(x) == shape && ctx.shape(gate) == [shape[0], 1, 1, shape[3]];
    let [x, gate] = [[0, 1], [1, 0]].map(|order| order.map(|side| node.inputs[side])).into_iter().find(gates)?;
    Some(with_and_without(ctx, node, layer_after(ctx, project, Some(Prologue::Gate { node, x, gate }))))
}

/// A layer norm over the channels, and the pointwise layer that reads it.
fn normalised<'a>(ctx: &'a Context<'a>, nodes: &[&'a Node]) -> Plans<'a> {
    let &[node, linear] = nodes.first_chunk()?;
    let Op::LayerNorm(norm) = &node.op else { return None };
    let [depth, _] = channels(ctx, linear)?;
    let reads = ctx.root(linear.inputs[0]) == node.output && ctx.is_private(node.output);
    let along_channels = super::along(ctx.shape(node.output), norm.axis).map(|(_, count)| count) == [depth, 1];
    (ctx.has_matrices() && is_pointwise(ctx, linear) && reads && along_channels)
        .then(|| with_and_without(ctx, node, layer_after(ctx, linear, Some(Prologue::Norm { node, norm }))))
}

/// Whether `first` only makes the residual of `second`, and cooperative matrices can take both as one product.
fn is_shortcut(ctx: &Context, first: &Node, second: &Node) -> bool {
    let reads_single_pixels = |node: &Node| {
        let Op::Conv(conv) = &node.op else { return false };
        let unpadded = conv.window.pad_before == [0, 0] && conv.window.pad_after == [0, 0];
        channels(ctx, node).is_some() && conv.groups == 1 && conv.window.size == [1, 1] && unpadded
    };
    let is_linear = matches!(&first.op, Op::Conv(conv) if conv.activation == Activation::Identity);
    let only_adds = second.inputs.get(1) == Some(&first.output) && ctx.is_private(first.output);
    let fits = is_linear && first.inputs.len() == 1 && only_adds;
    ctx.has_matrices() && fits && reads_single_pixels(first) && reads_single_pixels(second)
}

/// The two last convolutions of a residual block that changes its shape.
fn shortcut<'a>(ctx: &'a Context<'a>, nodes: &[&'a Node]) -> Plans<'a> {
    let &[node, reader] = nodes.first_chunk()?;
    let Op::Conv(conv) = &node.op else { return None };
    is_shortcut(ctx, node, reader)
        .then(|| with_and_without(ctx, node, layer_after(ctx, reader, Some(Prologue::Shortcut { node, conv }))))
}

/// The plans in which `prologue` has a kernel of its own, and in which `fused` takes it over.
fn with_and_without<'a>(ctx: &'a Context<'a>, prologue: &'a Node, fused: Rc<Layer<'a>>) -> Vec<Vec<Stage<'a>>> {
    vec![vec![Stage::of(ctx, prologue), Stage::of(ctx, fused.node)], vec![Stage::convolution(&fused)]]
}

/// The mean over the pixels, the classifier, and the softmax if there is one.
fn head<'a>(ctx: &'a Context<'a>, nodes: &[&'a Node]) -> Plans<'a> {
    let &[mean, node] = nodes.first_chunk()?;
    if !(is_squeeze(ctx, mean) && is_pointwise(ctx, node) && feeds(ctx, mean, node))
        || ctx.shape(node.output)[0] > MAX_HEAD_IMAGES
    {
        return None;
    }
    let classifier = layer(ctx, node);
    let mut plans = vec![
        vec![Stage::of(ctx, mean), Stage::convolution(&classifier)],
        vec![Stage::tuned(&nodes[..2], product::head(mean, &classifier, None))],
    ];
    if let Some(&softmax) = nodes.get(2)
        && let Op::Softmax { axis, beta } = softmax.op
        && ctx.root(softmax.inputs[0]) == node.output
        && super::along(ctx.shape(softmax.output), axis).map(|(_, count)| count) == [classifier.geometry.to.c, 1]
        && ctx.caps.has(wgpu::Features::MEMORY_DECORATION_COHERENT)
    {
        plans.iter_mut().for_each(|plan| plan.push(Stage::of(ctx, softmax)));
        plans.push(vec![Stage::tuned(&nodes[..3], product::head(mean, &classifier, Some((softmax, beta))))]);
    }
    Some(plans)
}
