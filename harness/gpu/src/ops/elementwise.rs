//! Operators in which a thread computes four elements on its own.

use icbench_graph::quant::{BinaryParams, Quantizer};
use icbench_graph::{Activation, BinaryKind, DType, Node, Rounding, Tap, TensorType, ValueId};

use super::{along, broadcast_axes, fill, with_offsets};
use crate::context::Context;
use crate::kernel::{Access, Builder, Format, Kernel, Table};

/// A kernel that reads `x` anywhere, and whose file defines `element`.
fn by_element(ctx: &Context, node: &Node, file: &'static str, describe: impl FnOnce(Builder) -> Builder) -> Kernel {
    fill(ctx.view(node.output), |builder| {
        describe(builder.read("x", ctx.view(node.inputs[0]), Access::Scalar).files(["each/elements", file]))
    })
}

/// A kernel with an integer output, whose file defines a 64-bit `result`.
fn by_long(ctx: &Context, node: &Node, file: &'static str, describe: impl FnOnce(Builder) -> Builder) -> Kernel {
    fill(ctx.view(node.output), |builder| {
        let words = [("Y_WORDS", ctx.words(node.output))];
        describe(builder.counts(words).files(["lib/long", "each/elements", "each/words", file]))
    })
}

/// Binds an integer tensor, and defines `name_long`.
fn read_long(builder: Builder, ctx: &Context, name: &str, id: ValueId) -> Builder {
    let value = match ctx.words(id) {
        1 => format!("long({name}(i))"),
        _ => format!("bitcast<Long>(vec2i({name}(2u * i), {name}(2u * i + 1u)))"),
    };
    builder
        .read(name, ctx.view(id), Access::Scalar)
        .files(["lib/long"])
        .line(format_args!("fn {name}_long(i: u32) -> Long {{ return {value}; }}"))
}

pub fn unary(ctx: &Context, node: &Node, activation: Activation) -> Kernel {
    fill(ctx.view(node.output), |builder| {
        builder
            .read("x", ctx.view(node.inputs[0]), Access::Quad)
            .activation("activate", activation)
            .files(["each/unary"])
    })
}

pub fn binary(ctx: &Context, node: &Node, kind: BinaryKind, activation: Activation, rounding: Rounding) -> Kernel {
    let [a, b] = [node.inputs[0], node.inputs[1]];
    let ty = ctx.graph.ty(node.output);
    let axes = broadcast_axes(&ty.shape, [ctx.shape(a), ctx.shape(b)], [1, 1]);
    let common = |builder| {
        with_offsets(builder, &axes).files(["each/kinds"]).constant("KIND", format!("{kind:?}").to_uppercase())
    };
    if ty.dtype() != DType::F32 && ty.element.quant.is_none() {
        let operands = |builder| read_long(read_long(common(builder), ctx, "a", a), ctx, "b", b);
        return by_long(ctx, node, "each/binary_integer", operands);
    }
    let last = axes[axes.len() - 1];
    let whole_quads = last.length.is_multiple_of(4);
    let access = |side: usize| if whole_quads && last.strides[side] == 1 { Access::Quad } else { Access::Scalar };
    fill(ctx.view(node.output), |builder| {
        let builder = common(builder)
            .read("a", ctx.view(a), access(0))
            .read("b", ctx.view(b), access(1))
            .constant("WHOLE_QUADS", whole_quads)
            .files(["each/binary"]);
        if ty.dtype() == DType::F32 {
            return builder.activation("activate", activation).files(["each/binary_float"]);
        }
        let inputs = [a, b].map(|id| &ctx.graph.ty(id).element);
        let params = BinaryParams::new(kind, activation, rounding, inputs, &ty.element);
        let prepared = [params.a, params.b].into_iter().zip(inputs).flat_map(|(operand, element)| {
            let signed = element.dtype == DType::I8;
            (0..=255u8).map(move |byte| operand.apply(if signed { (byte as i8).into() } else { byte.into() }))
        });
        builder
            .read("operands", Table::integers(prepared), Access::Scalar)
            .requantizing(ctx.caps, rounding, params.output)
            .multiplier(params.multiplier)
            .files(["each/binary_quantized"])
    })
}

pub fn scale_shift(ctx: &Context, node: &Node, axis: usize, scale: &[f32], shift: &[f32]) -> Kernel {
    let factors: Vec<f32> = scale.iter().zip(shift).flat_map(|(&scale, &shift)| [scale, shift]).collect();
    by_element(ctx, node, "each/scale_shift", |builder| {
        builder.read("factors", Table::floats(&factors), Access::Scalar).counts(along(ctx.shape(node.output), axis))
    })
}

pub fn lrn(ctx: &Context, node: &Node, axis: usize, reach: [usize; 2], [alpha, beta, bias]: [f32; 3]) -> Kernel {
    let shape = ctx.shape(node.output);
    let [before, after] = reach.map(|reach| reach.min(shape[axis]));
    by_element(ctx, node, "each/lrn", |builder| {
        let builder = builder.counts(along(shape, axis)).counts([("BEFORE", before), ("AFTER", after)]);
        builder.float("ALPHA", alpha).float("BETA", beta).float("BIAS", bias)
    })
}

pub fn interpolate(ctx: &Context, node: &Node, axis: usize, taps: &[Tap]) -> Kernel {
    let rows = taps.iter().flat_map(|tap| [tap.low as i32, tap.high as i32, tap.weight.to_bits() as i32, 0]);
    by_element(ctx, node, "each/interpolate", |builder| {
        let builder = builder.read("taps", Table::integers(rows), Access::Quad);
        builder.counts(along(ctx.shape(node.inputs[0]), axis)).counts([("NEW_LENGTH", taps.len())])
    })
}

pub fn arg_max(ctx: &Context, node: &Node, axis: usize, last_on_tie: bool) -> Kernel {
    let x = node.inputs[0];
    by_long(ctx, node, "each/arg_max", |builder| {
        let builder = builder.counts(along(ctx.shape(x), axis)).constant("LAST_ON_TIE", last_on_tie);
        match ctx.view(x).format.is_float() {
            true => builder.read("x", ctx.view(x), Access::Scalar).files(["each/float_order"]),
            false => read_long(builder, ctx, "x", x),
        }
    })
}

pub fn cast(ctx: &Context, node: &Node) -> Kernel {
    let x = node.inputs[0];
    let to = ctx.graph.ty(node.output).dtype();
    match (ctx.graph.ty(x).dtype(), to) {
        (DType::F32, DType::F32) => unary(ctx, node, Activation::Identity),
        (DType::F32, _) => by_long(ctx, node, "each/cast_from_float", |builder| {
            let long = |value: i64| format!("Long({}u, {}u)", value as u32, (value >> 32) as u32);
            let (lowest, highest) = to.integer_range();
            builder
                .read("x", ctx.view(x), Access::Scalar)
                .constant("LOWEST", long(lowest))
                .constant("HIGHEST", long(highest))
        }),
        (_, DType::F32) => fill(ctx.view(node.output), |builder| {
            read_long(builder, ctx, "x", x).files(["each/elements", "each/cast_to_float"])
        }),
        _ => by_long(ctx, node, "each/cast_integer", |builder| read_long(builder, ctx, "x", x)),
    }
}

/// The axis along which a tensor's quantization changes; one of length 1 if it does not.
fn along_quantization(ty: &TensorType) -> [(&'static str, usize); 2] {
    match &ty.element.quant {
        Some(quant) if !quant.is_per_tensor() => along(&ty.shape, quant.axis),
        _ => along(&[], 0),
    }
}

pub fn quantize(ctx: &Context, node: &Node, rounding: Rounding) -> Kernel {
    let ty = ctx.graph.ty(node.output);
    let axis = along_quantization(ty);
    let thresholds = (0..axis[0].1).flat_map(|index| {
        let quantizer = Quantizer::of(&ty.element, index, rounding);
        let mut ranks = quantizer.thresholds().map(|x| x.to_bits() as i32).map(|bits| bits ^ ((bits >> 31) & i32::MAX));
        ranks[0] = quantizer.zero_point;
        ranks
    });
    by_element(ctx, node, "each/quantize", |builder| {
        let lowest = ty.dtype().integer_range().0 as i32;
        builder.read("thresholds", Table::integers(thresholds), Access::Scalar).counts(axis).integer("LOWEST", lowest)
    })
}

pub fn dequantize(ctx: &Context, node: &Node) -> Kernel {
    let ty = ctx.graph.ty(node.inputs[0]);
    let pairs = ty.element.quant.iter().flat_map(|quant| quant.scales.iter().zip(&quant.zero_points));
    let factors = Table::integers(pairs.flat_map(|(scale, &zero_point)| [scale.to_bits() as i32, zero_point]));
    by_element(ctx, node, "each/dequantize", |builder| {
        builder.read("factors", factors, Access::Scalar).counts(along_quantization(ty))
    })
}

pub fn lookup(ctx: &Context, node: &Node, table: &[u8; 256]) -> Kernel {
    let table = Table::new(Format::U8, table.to_vec());
    fill(ctx.view(node.output), |builder| {
        builder
            .read("x", ctx.view(node.inputs[0]), Access::Quad)
            .read("table", table, Access::Scalar)
            .files(["each/lookup"])
    })
}
