//! Operators in which several threads reduce a row together.

use icbench_graph::quant::{MeanParams, SoftmaxParams};
use icbench_graph::{Activation, DType, Node, Norm, Rounding};

use super::{Axis, along, merged, with_offsets};
use crate::context::Context;
use crate::kernel::{Access, Builder, Format, Granularity, Kernel, Table};

const THREADS: usize = 256;

/// The threads for a long row that has a workgroup to itself, where the adapter allows as many.
const MAX_THREADS: usize = 1024;

/// Brings in `across_lanes`, for `lanes` threads that lie `stride` apart.
pub fn with_lanes(ctx: &Context, builder: Builder, lanes: usize, stride: usize) -> Builder {
    let builder = builder.counts([("LANES", lanes), ("LANE_STRIDE", stride)]);
    match ctx.caps.subgroup_lanes.filter(|_| stride == 1) {
        Some(subgroup) => builder.counts([("SUBGROUP", subgroup as usize)]).files(["rows/lanes_shuffled"]),
        None => builder.files(["rows/lanes"]),
    }
}

/// `inner` is how far apart a row's elements lie. Threads that are neighbours read neighbouring elements.
fn reduce(
    ctx: &Context,
    node: &Node,
    length: usize,
    inner: usize,
    describe: impl FnOnce(Builder) -> Builder,
) -> Kernel {
    let x = ctx.view(node.inputs[0]);
    let rows = x.length / length;
    let lanes = length.div_ceil(4).next_power_of_two().min(THREADS / inner.next_power_of_two().min(32));
    let lane_stride = if inner == 1 { 1 } else { THREADS / lanes };
    with_lanes(ctx, describe(Builder::new(x.format)), lanes, lane_stride)
        .read("x", x, Access::Scalar)
        .write("y", ctx.view(node.output), Access::Scalar)
        .counts([("ROWS", rows), ("LENGTH", length), ("INNER", inner)])
        .files(["rows/rows"])
        .for_groups(rows.div_ceil(THREADS / lanes), THREADS)
}

fn mean_with(ctx: &Context, node: &Node, axes: &[usize], describe: impl FnOnce(Builder, usize) -> Builder) -> Kernel {
    let ty = ctx.graph.ty(node.inputs[0]);
    let strides = ty.strides();
    let kept = (0..strides.len()).filter(|axis| !axes.contains(axis));
    let order =
        axes.iter().copied().chain(kept).map(|axis| Axis { length: ty.shape[axis], strides: [strides[axis], 0] });
    let length = axes.iter().map(|&axis| ty.shape[axis]).product();
    let inner = axes.last().map_or(1, |&axis| strides[axis]);
    reduce(ctx, node, length, inner, |builder| {
        describe(with_offsets(builder, &merged(order)), length).files(["rows/mean"])
    })
}

pub fn float_mean(ctx: &Context, node: &Node, axes: &[usize], activation: Activation) -> Kernel {
    mean_with(ctx, node, axes, |builder, _| builder.activation("activate", activation).files(["rows/mean_float"]))
}

pub fn mean(ctx: &Context, node: &Node, axes: &[usize], rounding: Rounding) -> Kernel {
    let [input, output] = [node.inputs[0], node.output].map(|id| &ctx.graph.ty(id).element);
    if input.dtype == DType::F32 {
        return float_mean(ctx, node, axes, Activation::Identity);
    }
    mean_with(ctx, node, axes, |builder, length| {
        let params = MeanParams::new(length, rounding, input, output);
        let builder = builder.requantizing(ctx.caps, rounding, params.output).multiplier(params.multiplier);
        builder.integer("OFFSET", params.offset).files(["rows/mean_quantized"])
    })
}

pub fn softmax(ctx: &Context, node: &Node, axis: usize, beta: f32) -> Kernel {
    let [input, output] = [node.inputs[0], node.output].map(|id| &ctx.graph.ty(id).element);
    let [(_, length), (_, inner)] = along(ctx.shape(node.output), axis);
    reduce(ctx, node, length, inner, |builder| {
        if input.dtype == DType::F32 {
            return builder.float("BETA", beta).files(["rows/softmax", "rows/softmax_float"]);
        }
        let params = SoftmaxParams::new(length, beta, input, output);
        let tables = Table::integers(params.terms.into_iter().chain(params.numerators).map(|entry| entry as i32));
        builder
            .read("tables", tables, Access::Scalar)
            .requantizing(ctx.caps, Rounding::Float, params.output)
            .counts([("SHIFT", params.shift as usize)])
            .files(["rows/softmax", "rows/softmax_quantized"])
    })
}

/// A group norm, or without `groups` a layer norm.
pub fn norm(ctx: &Context, node: &Node, norm: &Norm, groups: Option<usize>) -> Kernel {
    let x = ctx.view(node.inputs[0]);
    let shape = ctx.shape(node.output);
    let [(_, channels), (_, stride)] = along(shape, norm.axis);
    // The elements of a row, how many of them lie together, and how many rows take turns.
    let (elements, run, inner) = match groups {
        Some(groups) => (x.length / shape[0] / groups, channels / groups * stride, groups),
        None if stride == 1 => (channels, channels, 1),
        None => (channels, 1, stride),
    };
    let in_quads = run.is_multiple_of(4) && (stride == 1 || stride.is_multiple_of(4));
    let width = if in_quads { 4 } else { 1 };
    let access = Access::for_runs(width);
    let length = elements / width;
    let rows = x.length / elements;
    let threads = if length > 8 * MAX_THREADS && ctx.allows(MAX_THREADS, 0) { MAX_THREADS } else { THREADS };
    let neighbours = if run == 1 { inner.next_power_of_two().min(32) } else { 1 };
    let lanes = length.div_ceil(3).next_power_of_two().min(threads / neighbours);
    let mut kernel =
        with_lanes(ctx, Builder::new(Format::F32), lanes, if neighbours == 1 { 1 } else { threads / lanes })
            .read("x", x, access)
            .read("scale", Table::floats(&norm.scale), access)
            .read("shift", Table::floats(&norm.shift), access)
            .write("y", ctx.view(node.output), access)
            .counts([("ROWS", rows), ("LENGTH", length), ("WIDTH", width), ("RUN", run), ("INNER", inner)])
            .counts([("CHANNELS", channels), ("CHANNEL_STRIDE", stride)])
            .float("EPSILON", norm.epsilon)
            .files(["rows/rows", "rows/norm"])
            .for_groups(rows.div_ceil(threads / lanes), threads);
    kernel.granularity = (norm.axis > 0).then(|| Granularity::of(rows / shape[0], threads / lanes));
    kernel
}

pub fn l2_normalize(ctx: &Context, node: &Node, axis: usize, epsilon: f32) -> Kernel {
    let [(_, length), (_, inner)] = along(ctx.shape(node.output), axis);
    reduce(ctx, node, length, inner, |builder| builder.float("EPSILON", epsilon).files(["rows/l2_normalize"]))
}
