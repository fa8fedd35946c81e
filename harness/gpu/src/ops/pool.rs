//! Pooling.

use icbench_graph::quant::Output;
use icbench_graph::{DType, Layout, Node, Pool, PoolKind};

use super::layer::Geometry;
use super::rows;
use crate::context::Context;
use crate::kernel::{Access, Builder, Granularity, Kernel, THREADS};

/// Whether `pool` makes one float of each whole plane.
pub fn is_global(ctx: &Context, node: &Node, pool: &Pool) -> bool {
    let Geometry { from, to, window, .. } = Geometry::of(ctx, node, pool.layout, pool.window);
    let whole = window.size == [from.h, from.w] && window.dilation == [1, 1] && window.pad_before == [0, 0];
    whole && to.h * to.w == 1 && ctx.graph.ty(node.output).dtype() == DType::F32
}

pub fn pool(ctx: &Context, node: &Node, pool: &Pool) -> Kernel {
    let geometry = Geometry::of(ctx, node, pool.layout, pool.window);
    let (y, element) = (ctx.view(node.output), &ctx.graph.ty(node.output).element);
    let (file, axes, run, input) = match pool.layout {
        Layout::Nhwc => ("conv/pool_nhwc", [1, 2], geometry.to.c, Access::for_runs(geometry.to.c)),
        Layout::Nchw => ("conv/pool_nchw", [2, 3], geometry.to.w, Access::Scalar),
    };
    if pool.kind == PoolKind::Average && is_global(ctx, node, pool) {
        return rows::float_mean(ctx, node, &axes, pool.activation);
    }
    let items = y.length / run * run.div_ceil(4);
    let builder = geometry
        .describe(Builder::new(y.format))
        .read("x", ctx.view(node.inputs[0]), input)
        .write("y", y, Access::for_runs(run))
        .constant("KIND", format!("{:?}", pool.kind).to_uppercase())
        .files(["conv/pool", file]);
    let builder = match element.dtype {
        DType::F32 => builder.activation("activate", pool.activation).files(["conv/pool_float"]),
        _ => builder
            .requantizing(ctx.caps, pool.rounding, Output::new(element, pool.activation, pool.rounding))
            .files(["conv/pool_quantized"]),
    };
    builder.for_items(items, THREADS).with_granularity(Granularity::of(items / geometry.to.n, THREADS))
}
