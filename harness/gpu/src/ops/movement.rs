//! Operators that only move data.

use icbench_graph::{Node, Op, Tensor, TensorType, ValueId, eval};

use super::fill;
use crate::context::Context;
use crate::kernel::{Access, Builder, Format, Kernel, THREADS, Table};

/// A thread of a concatenation tries its inputs one by one.
const MAX_CONCAT_INPUTS: usize = 32;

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
    let in_quads = words == 1 && starts.last().is_some_and(|&last| moves_quads(&steps[..last], &steps[last..]));
    let (access, files): (_, &[_]) = match in_quads {
        true => (Access::Quad, &["each/pick_quads"]),
        false => (Access::Scalar, &["each/pick_elements", "each/elements"]),
    };
    // The words of an element are one more axis.
    starts.push(steps.len());
    steps.extend(0..words as i32);
    shape.push(words);
    let padding = eval::evaluate(&Op::Cast, &[&Tensor::new([], vec![padding])], &TensorType::new([], input.dtype()));
    fill(ctx.view(node.output), |builder| {
        builder
            .read("x", ctx.view(node.inputs[0]), access)
            .read("steps", Table::integers(steps), Access::Scalar)
            .read("fill", Table::new(Format::of(input.dtype()), padding.bytes().to_vec()), Access::Scalar)
            .counts([("RANK", shape.len()), ("WORDS", words)])
            .list("SHAPE", &shape)
            .list("STARTS", &starts)
            .files(["each/pick"])
            .files(files.iter().copied())
    })
}

/// Whether each quad of the output is one of the input, or all padding.
fn moves_quads(outer_steps: &[i32], last_steps: &[i32]) -> bool {
    let (quads, rest) = last_steps.as_chunks::<4>();
    let is_whole = |quad: &[i32; 4]| *quad == [-1; 4] || *quad == [0, 1, 2, 3].map(|lane| quad[0] / 4 * 4 + lane);
    rest.is_empty() && quads.iter().all(is_whole) && outer_steps.iter().all(|&step| step < 0 || step % 4 == 0)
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

/// As few kernels as can bind the inputs.
pub fn concat(ctx: &Context, node: &Node, axis: usize) -> Vec<Kernel> {
    let y = ctx.view(node.output);
    let rows: usize = ctx.shape(node.output)[..axis].iter().product();
    let pitch = y.length / rows;
    let most = MAX_CONCAT_INPUTS.min(ctx.caps.limits.max_storage_buffers_per_shader_stage as usize - 1);
    let mut start = 0;
    let kernel = |inputs: &[ValueId]| {
        let mut builder = Builder::new(y.format);
        let mut copies = String::new();
        let mut items = 0;
        let mut alignment = pitch | start;
        for (number, &id) in inputs.iter().enumerate() {
            let x = ctx.view(id);
            let length = x.length / rows;
            let first = items;
            items += rows * length.div_ceil(4);
            let name = format!("x{number}_part");
            let find = format!("let quad = quad_of(item - {first}u, {length}u, {start}u);");
            copies += &format!("if item < {items}u {{ {find} store(quad, {name}4(quad.source)); return; }}\n");
            builder = builder.read(&name, x, Access::for_runs(length));
            alignment |= length;
            start += length;
        }
        builder
            .write("y", y.clone(), Access::for_runs(alignment))
            .line(format_args!("fn copy(item: u32) {{ {copies} }}"))
            .counts([("PITCH", pitch)])
            .files(["each/concat"])
            .for_items(items, THREADS)
    };
    node.inputs.chunks(most).map(kernel).collect()
}
