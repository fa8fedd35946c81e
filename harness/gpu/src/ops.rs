//! From nodes to kernels.

mod attention;
mod bottleneck;
mod depthwise;
mod dynamic;
mod elementwise;
mod fusion;
mod layer;
mod movement;
mod pool;
mod product;
mod rows;
mod squeeze;
mod stem;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use icbench_graph::{Node, Op, ValueId};

pub use self::dynamic::with_float_convolutions;
pub use self::fusion::{Segment, segments};
use self::layer::Layer;
pub use self::layer::Packing;
use crate::context::Context;
use crate::kernel::{Access, Builder, Kernel, THREADS, View};
use crate::task::Task;

/// Some nodes and the way to compute them.
#[derive(Clone)]
pub struct Stage<'a> {
    pub nodes: Vec<&'a Node>,
    pub work: Work<'a>,
}

#[derive(Clone)]
pub enum Work<'a> {
    Fixed(Vec<Kernel>),
    Tuned(Rc<dyn Task + 'a>),
}

impl<'a> Stage<'a> {
    pub fn task(&self) -> Option<&(dyn Task + 'a)> {
        if let Work::Tuned(task) = &self.work { Some(task.as_ref()) } else { None }
    }

    pub fn kind(&self) -> String {
        self.task().map_or_else(|| self.nodes[0].op.name().to_lowercase(), |task| task.kind().into())
    }

    pub fn output(&self) -> ValueId {
        self.nodes[self.nodes.len() - 1].output
    }

    fn tuned(nodes: &[&'a Node], task: impl Task + 'a) -> Self {
        Self { nodes: nodes.to_vec(), work: Work::Tuned(Rc::new(task)) }
    }

    fn convolution(layer: &Rc<Layer<'a>>) -> Self {
        match layer::is_depthwise(&layer.conv) {
            true => Self::tuned(&layer.nodes(), depthwise::Depthwise(layer.clone())),
            false => Self::tuned(&layer.nodes(), product::convolution(layer)),
        }
    }

    /// One node on its own.
    fn of(ctx: &'a Context<'a>, node: &'a Node) -> Self {
        if let Some(squeeze) = squeeze::Squeeze::alone(ctx, node) {
            return Self::tuned(&[node], squeeze);
        }
        let fixed = |kernels| Self { nodes: vec![node], work: Work::Fixed(kernels) };
        let kernel = match &node.op {
            Op::Conv(conv) => return Self::convolution(&Rc::new(Layer::new(ctx, node, conv, None))),
            Op::MatMul => return Self::tuned(&[node], product::matmul(ctx, node)),
            Op::Attention(attention) => return Self::tuned(&[node], attention::Attend { ctx, node, attention }),
            Op::Reshape { .. } => return fixed(Vec::new()),
            Op::Concat { axis } => return fixed(movement::concat(ctx, node, *axis)),
            Op::Pool(pool) => pool::pool(ctx, node, pool),
            Op::Mean { axes, rounding } => rows::mean(ctx, node, axes, *rounding),
            Op::Softmax { axis, beta } => rows::softmax(ctx, node, *axis, *beta),
            Op::LayerNorm(norm) => rows::norm(ctx, node, norm, None),
            Op::GroupNorm { groups, norm } => rows::norm(ctx, node, norm, Some(*groups)),
            Op::L2Normalize { axis, epsilon } => rows::l2_normalize(ctx, node, *axis, *epsilon),
            Op::Binary { kind, activation, rounding } => elementwise::binary(ctx, node, *kind, *activation, *rounding),
            Op::Unary(activation) => elementwise::unary(ctx, node, *activation),
            Op::ScaleShift { axis, scale, shift } => elementwise::scale_shift(ctx, node, *axis, scale, shift),
            Op::Lrn { axis, before, after, alpha, beta, bias } => {
                elementwise::lrn(ctx, node, *axis, [*before, *after], [*alpha, *beta, *bias])
            }
            Op::ArgMax { axis, last_on_tie } => elementwise::arg_max(ctx, node, *axis, *last_on_tie),
            Op::Interpolate { axis, taps } => elementwise::interpolate(ctx, node, *axis, taps),
            Op::Cast => elementwise::cast(ctx, node),
            Op::Quantize { rounding } => elementwise::quantize(ctx, node, *rounding),
            Op::Dequantize => elementwise::dequantize(ctx, node),
            Op::Dynamic(op) => dynamic::kernel(ctx, node, op),
            Op::QuantizedMatMul { rounding } => dynamic::quantized_product(ctx, node, *rounding),
            Op::Lookup { table } => elementwise::lookup(ctx, node, table),
            Op::Pad { before, value, .. } => movement::pad(ctx, node, before, *value),
            Op::Slice { starts, steps, .. } => movement::slice(ctx, node, starts, steps),
            Op::Gather { axis, indices } => movement::gather(ctx, node, *axis, indices),
            Op::Transpose { perm } => movement::transpose(ctx, node, perm),
        };
        fixed(vec![kernel])
    }
}

/// A kernel that fills `y` from the function `quad`, which `describe` must bring in.
fn fill(y: View, describe: impl FnOnce(Builder) -> Builder) -> Kernel {
    let count = y.length;
    describe(Builder::new(y.format))
        .write("y", y, Access::Quad)
        .counts([("COUNT", count)])
        .files(["each/quads"])
        .for_groups(count.div_ceil(4 * THREADS), THREADS)
}

/// The `LENGTH` of an axis and its stride, `INNER`.
fn along(shape: &[usize], axis: usize) -> [(&'static str, usize); 2] {
    [("LENGTH", shape.get(axis).copied().unwrap_or(1)), ("INNER", shape.iter().skip(axis + 1).product())]
}

/// One axis of a dense tensor, and its stride in each of two others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Axis {
    length: usize,
    strides: [usize; 2],
}

/// The axes of `shape`, with the strides of two operands that are broadcast to it. `unit` is their last stride.
fn broadcast_axes(shape: &[usize], operands: [&[usize]; 2], unit: [usize; 2]) -> Vec<Axis> {
    let stride = |side: usize, axis: usize| match operands[side][axis] {
        1 => 0,
        _ => operands[side][axis + 1..].iter().product::<usize>() * unit[side],
    };
    merged((0..shape.len()).map(|axis| Axis { length: shape[axis], strides: [stride(0, axis), stride(1, axis)] }))
}

/// The fewest axes that give the same offsets, and at least one.
fn merged(axes: impl IntoIterator<Item = Axis>) -> Vec<Axis> {
    let mut result = vec![Axis { length: 1, strides: [0, 0] }];
    for axis in axes.into_iter().filter(|axis| axis.length > 1) {
        match result.last_mut() {
            Some(last) if last.length == 1 || last.strides == axis.strides.map(|stride| stride * axis.length) => {
                *last = Axis { length: last.length * axis.length, ..axis };
            }
            _ => result.push(axis),
        }
    }
    result
}

/// Brings in the function `offsets`.
fn with_offsets(builder: Builder, axes: &[Axis]) -> Builder {
    let list = |pick: fn(&Axis) -> usize| axes.iter().map(pick).collect::<Vec<_>>();
    builder
        .files(["lib/broadcast"])
        .counts([("RANK", axes.len())])
        .list("SHAPE", &list(|axis| axis.length))
        .list("A_STRIDES", &list(|axis| axis.strides[0]))
        .list("B_STRIDES", &list(|axis| axis.strides[1]))
}
