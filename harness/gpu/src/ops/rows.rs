//! Operators in which several threads reduce a row together.

use icbench_graph::quant::{MeanParams, SoftmaxParams};
use icbench_graph::{Activation, DType, Node, Rounding};

use super::{Axis, along, merged, with_offsets};
use crate::context::Context;
use crate::kernel::{Access, Builder, Kernel, Table};

const THREADS: usize = 256;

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
    describe(Builder::new(x.format))
        .read("x", x, Access::Scalar)
        .write("y", ctx.view(node.output), Access::Scalar)
        .counts([("ROWS", rows), ("LENGTH", length), ("INNER", inner), ("LANES", lanes), ("LANE_STRIDE", lane_stride)])
        .files(["rows/lanes", "rows/rows"])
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
        let builder = builder.requantizing(rounding, params.output).multiplier(params.multiplier);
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
            .requantizing(Rounding::Float, params.output)
            .counts([("SHIFT", params.shift as usize)])
            .files(["rows/softmax", "rows/softmax_quantized"])
    })
}

pub fn l2_normalize(ctx: &Context, node: &Node, axis: usize, epsilon: f32) -> Kernel {
    let [(_, length), (_, inner)] = along(ctx.shape(node.output), axis);
    reduce(ctx, node, length, inner, |builder| builder.float("EPSILON", epsilon).files(["rows/l2_normalize"]))
}
