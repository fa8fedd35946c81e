//! Dynamic quantization, and products of 8-bit matrices.

use std::borrow::Cow;

use icbench_graph::passes::{Rewriter, dynamic_conv_in_floats};
use icbench_graph::quant::ProductParams;
use icbench_graph::{Conv, DType, Dynamic, Graph, GraphError, Layout, Node, Op, Rounding, ValueId};

use super::layer::Geometry;
use super::rows::with_lanes;
use super::{broadcast_axes, fill, with_offsets};
use crate::context::Context;
use crate::kernel::{Access, Builder, Format, Kernel, THREADS, Table};

/// The floats that a thread reads for a range, before another workgroup is worth having.
const RANGE_SHARE: usize = 16;

/// `graph` with its dynamically quantized convolutions on the tuned float kernels. Their inputs are still rounded.
pub fn with_float_convolutions(graph: &Graph) -> Result<Cow<'_, Graph>, GraphError> {
    let is_scaled = |node: &Node| {
        matches!(node.op, Op::Dynamic(Dynamic::Conv { .. })) && graph.ty(node.output).dtype() == DType::F32
    };
    if !graph.nodes().iter().any(is_scaled) {
        return Ok(Cow::Borrowed(graph));
    }
    let mut rewriter = Rewriter::with_same_inputs(graph)?;
    for node in graph.nodes() {
        match is_scaled(node) {
            true => dynamic_conv_in_floats(&mut rewriter, node)?,
            false => rewriter.copy(node, node.op.clone())?,
        };
    }
    rewriter.finish().map(Cow::Owned)
}

pub fn kernel(ctx: &Context, node: &Node, op: &Dynamic) -> Kernel {
    let by_element = |describe: &dyn Fn(Builder) -> Builder| {
        fill(ctx.view(node.output), |builder| {
            describe(read_scaled(builder, ctx, "x", &node.inputs).files(["each/elements"]))
        })
    };
    match op {
        Dynamic::Range { runs, symmetric } => range(ctx, node, *runs, *symmetric),
        Dynamic::Quantize => by_element(&|builder| builder.files(["dynamic/divide", "dynamic/quantize"])),
        Dynamic::Dequantize => by_element(&|builder| builder.files(["dynamic/dequantize"])),
        Dynamic::Conv { conv, .. } => by_element(&|builder| sums(builder, ctx, node, conv)),
        Dynamic::MatMul => product(ctx, node, [node.inputs[0], node.inputs[2]], |builder| {
            let scaled = "f32(sum) * (a_scale(at.x) * b_scale(at.y))";
            let result = if ctx.graph.ty(node.output).dtype() == DType::F32 { scaled } else { "sum" };
            read_scaled(read_scaled(builder, ctx, "a", &node.inputs), ctx, "b", &node.inputs[2..])
                .line(format_args!("fn finish(sum: i32, at: vec2u) -> Num {{ return {result}; }}"))
        }),
    }
}

/// Binds the first of `inputs` and its scales, and defines `name_scale` and `name_zero` for each of its elements.
fn read_scaled(builder: Builder, ctx: &Context, name: &str, inputs: &[ValueId]) -> Builder {
    let length = ctx.graph.ty(inputs[0]).count() / ctx.shape(inputs[1])[0];
    builder
        .read(name, ctx.view(inputs[0]), Access::Scalar)
        .read(&format!("{name}_scales"), ctx.view(inputs[1]), Access::Scalar)
        .line(format_args!("fn {name}_scale(i: u32) -> f32 {{ return {name}_scales(i / {length}u * 2u); }}"))
        .line(format_args!("fn {name}_zero(i: u32) -> i32 {{ return i32({name}_scales(i / {length}u * 2u + 1u)); }}"))
}

fn range(ctx: &Context, node: &Node, runs: usize, symmetric: bool) -> Kernel {
    let x = ctx.view(node.inputs[0]);
    let length = x.length / runs;
    let can_share = ctx.caps.has(wgpu::Features::MEMORY_DECORATION_COHERENT);
    let parts = if can_share { length.div_ceil(RANGE_SHARE * THREADS).min(THREADS) } else { 1 };
    let builder = with_lanes(ctx, Builder::new(Format::F32), THREADS, 1)
        .read("x", x, Access::Scalar)
        .write("y", ctx.view(node.output), Access::Scalar)
        .counts([("LENGTH", length), ("PARTS", parts)])
        .constant("SYMMETRIC", symmetric)
        .float("LEAST_SCALE", f32::MIN_POSITIVE)
        .files(["dynamic/divide", "dynamic/range"]);
    let builder = match parts {
        1 => builder.files(["dynamic/range_whole"]),
        _ => builder.exchange(runs * (2 * parts + 1)).files(["dynamic/range_parts"]),
    };
    builder.for_groups(runs * parts, THREADS)
}

/// A convolution that gives its integer sums. The others have become float ones.
fn sums(builder: Builder, ctx: &Context, node: &Node, conv: &Conv) -> Builder {
    let ty = conv.weights.ty();
    let zero_point = |index| ty.element.quant.as_ref().map_or(0, |quant| quant.at(index).1);
    let weights = conv.weights.to_integers().into_iter().zip(ty.quantization_indices());
    let strides = |id| conv.layout.permutation_to(Layout::Nhwc).map(|axis| ctx.graph.ty(id).strides()[axis]);
    Geometry::of(ctx, node, conv.layout, conv.window)
        .describe(builder)
        .read("weights", Table::integers(weights.map(|(w, index)| w as i32 - zero_point(index))), Access::Scalar)
        .list("X_STRIDES", &strides(node.inputs[0]))
        .list("Y_STRIDES", &strides(node.output))
        .counts([("GROUP_FILTERS", ty.shape[0] / conv.groups), ("DEPTH", ty.shape[3])])
        .files(["dynamic/conv_sums"])
}

pub fn quantized_product(ctx: &Context, node: &Node, rounding: Rounding) -> Kernel {
    let operands = [node.inputs[0], node.inputs[1]];
    let element = |id| &ctx.graph.ty(id).element;
    let params = ProductParams::new(rounding, operands.map(element), element(node.output));
    product(ctx, node, operands, |mut builder| {
        for ((name, id), zero) in ["a", "b"].into_iter().zip(operands).zip(params.zero_points) {
            builder = builder
                .read(name, ctx.view(id), Access::Scalar)
                .line(format_args!("fn {name}_zero(i: u32) -> i32 {{ return {zero}; }}"));
        }
        builder
            .requantizing(ctx.caps, rounding, params.output)
            .multiplier(params.multiplier)
            .line("fn finish(sum: i32, at: vec2u) -> Num { return to_stored(rescale(sum, MULTIPLIER)); }")
    })
}

fn product(ctx: &Context, node: &Node, operands: [ValueId; 2], describe: impl FnOnce(Builder) -> Builder) -> Kernel {
    let &[ref stack @ .., rows, columns] = ctx.shape(node.output) else { unreachable!("a product has matrices") };
    let depth = ctx.shape(operands[1])[stack.len()];
    let stacks = operands.map(|id| &ctx.shape(id)[..stack.len()]);
    let axes = broadcast_axes(stack, stacks, [rows * depth, depth * columns]);
    fill(ctx.view(node.output), |builder| {
        describe(with_offsets(builder, &axes))
            .counts([("ROWS", rows), ("COLUMNS", columns), ("DEPTH", depth)])
            .files(["each/elements", "dynamic/product"])
    })
}
