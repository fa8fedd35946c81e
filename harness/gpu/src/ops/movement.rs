//! Operators that only move data.

use icbench_graph::{Node, Op, Tensor, TensorType, eval};

use super::fill;
use crate::context::Context;
use crate::kernel::{Access, Builder, Format, Kernel, THREADS, Table};

/// `source` maps an output axis and an index along it to an input axis and index, or to `None` in the padding.
fn pick(ctx: &Context, node: &Node, padding: f32, source: impl Fn(usize, usize) -> Option<(usize, usize)>) -> Kernel {
    let input = ctx.graph.ty(node.inputs[0]);
    let words = ctx.words(node.output);
    let strides = input.strides();
    let mut shape = ctx.shape(node.output).to_vec();
    let mut starts = Vec::new();
    let mut steps = Vec::new();
    for (axis, &length) in shape.iter().enumerate() {
        starts.push(steps.len());
        let step = |index| source(axis, index).map_or(-1, |(axis, index)| (index * strides[axis] * words) as i32);
        steps.extend((0..length).map(step));
    }
    // The words of an element are one more axis.
    starts.push(steps.len());
    steps.extend(0..words as i32);
    shape.push(words);
    let padding = eval::evaluate(&Op::Cast, &[&Tensor::new([], vec![padding])], &TensorType::new([], input.dtype()));
    fill(ctx.view(node.output), |builder| {
        builder
            .read("x", ctx.view(node.inputs[0]), Access::Scalar)
            .read("steps", Table::integers(steps), Access::Scalar)
            .read("fill", Table::new(Format::of(input.dtype()), padding.bytes().to_vec()), Access::Scalar)
            .counts([("RANK", shape.len()), ("WORDS", words)])
            .list("SHAPE", &shape)
            .list("STARTS", &starts)
            .files(["each/elements", "each/pick"])
    })
}

pub fn pad(ctx: &Context, node: &Node, before: &[usize], value: f32) -> Kernel {
    let shape = ctx.shape(node.inputs[0]);
    pick(ctx, node, value, |axis, index| Some((axis, index.checked_sub(before[axis]).filter(|&at| at < shape[axis])?)))
}

pub fn slice(ctx: &Context, node: &Node, starts: &[usize], steps: &[isize]) -> Kernel {
    pick(ctx, node, 0.0, |axis, index| Some((axis, starts[axis].checked_add_signed(index as isize * steps[axis])?)))
}

pub fn gather(ctx: &Context, node: &Node, along: usize, indices: &[usize]) -> Kernel {
    pick(ctx, node, 0.0, |axis, index| Some((axis, if axis == along { indices[index] } else { index })))
}

pub fn transpose(ctx: &Context, node: &Node, perm: &[usize]) -> Kernel {
    pick(ctx, node, 0.0, |axis, index| Some((perm[axis], index)))
}

/// One kernel for each input.
pub fn concat(ctx: &Context, node: &Node, axis: usize) -> Vec<Kernel> {
    let y = ctx.view(node.output);
    let rows: usize = ctx.shape(node.output)[..axis].iter().product();
    let pitch = y.length / rows;
    let mut start = 0;
    let part = |&id| {
        let x = ctx.view(id);
        let length = x.length / rows;
        let kernel = Builder::new(y.format)
            .read("x", x, Access::for_runs(length))
            .write("y", y.clone(), Access::for_runs(length | pitch | start))
            .counts([("LENGTH", length), ("PITCH", pitch), ("START", start)])
            .files(["each/concat"])
            .for_items(rows * length.div_ceil(4), THREADS);
        start += length;
        kernel
    };
    node.inputs.iter().map(part).collect()
}
