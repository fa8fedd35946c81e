//! Rules that remove or merge nodes which only move data.

use std::sync::Arc;

use super::rule::{Candidate, Context, Replacement};
use crate::{Activation, Conv, DType, Layout, Op, Pool, PoolKind, Rounding, Tensor, ValueId, Window};

/// A node that changes nothing becomes its input, and one that changes only the type becomes a reshape.
pub fn remove_identity(context: &Context, node: &Candidate) -> Option<Replacement> {
    let input = context.graph().ty(node.inputs[0]);
    let counts_up = |indices: &[usize], length: usize| indices.iter().copied().eq(0..length);
    let keeps_bytes = match &node.op {
        Op::Reshape { shape } => {
            let same = *shape == input.shape && node.element == input.element;
            return same.then_some(Replacement::Value(node.inputs[0]));
        }
        Op::Transpose { perm } if perm.iter().filter(|&&axis| input.shape[axis] > 1).is_sorted() => {
            let shape = perm.iter().map(|&axis| input.shape[axis]).collect();
            return Some(Replacement::Node(node.replaced(Op::Reshape { shape }, &node.inputs)));
        }
        Op::Unary(activation) => *activation == Activation::Identity,
        Op::Pad { before, after, .. } => before.iter().chain(after).all(|&cells| cells == 0),
        Op::Concat { .. } => node.inputs.len() == 1,
        Op::Slice { steps, shape, .. } => *shape == input.shape && steps.iter().all(|&step| step == 1),
        Op::Gather { axis, indices } => counts_up(indices, input.shape[*axis]),
        Op::Pool(pool) => {
            pool.window == Window::new([1, 1], [1, 1])
                && pool.kind != PoolKind::L2
                && pool.activation == Activation::Identity
        }
        Op::Lookup { table } => table.iter().copied().eq(0..=255),
        Op::Cast => true,
        _ => false,
    };
    let reshape = || node.replaced(Op::Reshape { shape: input.shape.clone() }, &node.inputs);
    (keeps_bytes && input.dtype() == node.element.dtype).then(|| Replacement::Node(reshape()))
}

/// Two reshapes, transposes or lookups in a row are one, and so are a dequantization and the quantization after it.
pub fn merge_moves(context: &Context, node: &Candidate) -> Option<Replacement> {
    let producer = context.graph().producer(node.inputs[0])?;
    let source = &context.graph().ty(producer.inputs[0]).element;
    let op = match (&producer.op, &node.op) {
        (Op::Reshape { .. }, Op::Reshape { .. }) => node.op.clone(),
        (Op::Transpose { perm: first }, Op::Transpose { perm: second }) => {
            Op::Transpose { perm: second.iter().map(|&axis| first[axis]).collect() }
        }
        (Op::Lookup { table: first }, Op::Lookup { table: second }) => {
            Op::Lookup { table: Box::new(first.map(|byte| second[usize::from(byte)])) }
        }
        (Op::Dequantize, &Op::Quantize { rounding }) => {
            let ((scale, zero_point), _) = (source.per_tensor()?, node.element.per_tensor()?);
            let quantizer = crate::quant::Quantizer::of(&node.element, 0, rounding);
            let both = |stored| quantizer.apply(crate::quant::dequantize(stored, scale, zero_point));
            Op::Lookup { table: crate::quant::table_of(source.dtype, both) }
        }
        _ => return None,
    };
    Some(Replacement::Node(node.replaced(op, &producer.inputs)))
}

/// A float mean over rows and columns is a global pool. A quantized one rounds differently, so it stays.
pub fn pool_for_mean(context: &Context, node: &Candidate) -> Option<Replacement> {
    let (Op::Mean { axes, rounding }, DType::F32) = (&node.op, node.element.dtype) else { return None };
    let pool = global_pool(PoolKind::Average, context.shape(node.inputs[0]), axes)?;
    Some(Replacement::Node(node.replaced(Op::Pool(Pool { rounding: *rounding, ..pool }), &node.inputs)))
}

/// The pool over all of `axes`, if they are the rows and columns of an image of that shape.
pub fn global_pool(kind: PoolKind, shape: &[usize], axes: &[usize]) -> Option<Pool> {
    let layout = [Layout::Nhwc, Layout::Nchw].into_iter().find(|layout| layout.spatial_axes() == axes)?;
    let dims = layout.dims(shape)?;
    let window = Window::new([dims.h, dims.w], [1, 1]);
    window.output(window.size).ok()?;
    Some(Pool { kind, window, layout, activation: Activation::Identity, rounding: Rounding::Float })
}

/// Zeros around the rows and columns become the padding of a convolution, or of a max pool over values that are
/// never negative.
pub fn absorb_padding(context: &Context, node: &Candidate) -> Option<Replacement> {
    let pad = context.graph().producer(node.inputs[0])?;
    let Op::Pad { before, after, value } = &pad.op else { return None };
    let (source, mut op) = (context.graph().ty(pad.inputs[0]), node.op.clone());
    let (window, layout) = match &mut op {
        Op::Conv(conv) => (&mut conv.window, conv.layout),
        Op::Pool(pool) if pool.kind == PoolKind::Max && never_negative(context, pad.inputs[0]) => {
            (&mut pool.window, pool.layout)
        }
        _ => return None,
    };
    let zero = source.element.per_tensor().map_or(0, |(_, zero_point)| zero_point);
    if *value != zero as f32 || [0, layout.channel_axis()].iter().any(|&axis| before[axis] + after[axis] > 0) {
        return None;
    }
    let axes = layout.spatial_axes();
    for (side, axis) in axes.into_iter().enumerate() {
        window.pad_before[side] += before[axis];
        window.pad_after[side] += after[axis];
    }
    window.output(axes.map(|axis| source.shape[axis])).ok()?;
    Some(Replacement::Node(node.replaced(op, &[&pad.inputs, &node.inputs[1..]].concat())))
}

fn never_negative(context: &Context, id: ValueId) -> bool {
    let element = &context.graph().ty(id).element;
    let lowest = element.per_tensor().zip(element.dtype.byte_range()).is_some_and(|((_, zero), (min, _))| zero == min);
    let bounds = context.graph().producer(id).and_then(|producer| producer.op.activation()?.bounds());
    lowest || bounds.is_some_and(|(min, max)| min.min(max) >= 0.0)
}

/// A fully connected layer on a transposed and flattened image reads the image as it was, with reordered weights.
pub fn absorb_flattening(context: &Context, node: &Candidate) -> Option<Replacement> {
    let (Op::Conv(conv), graph) = (&node.op, context.graph()) else { return None };
    let reshape = context.sole_producer(node.inputs[0])?;
    let transpose = context.sole_producer(reshape.inputs[0])?;
    let (Op::Reshape { shape }, Op::Transpose { perm }) = (&reshape.op, &transpose.op) else { return None };
    let (image, &[filters, 1, 1, depth]) = (&graph.ty(transpose.output).shape, conv.weights.shape()) else {
        return None;
    };
    if perm[0] != 0 || image[0] != shape[0] || image[1..].iter().product::<usize>() != depth {
        return None;
    }
    context.may_copy(conv.weights.ty().bytes())?;
    let as_images = Arc::unwrap_or_clone(conv.weights.clone()).reshaped([&[filters], &image[1..]].concat());
    let weights = as_images.transposed(&super::order::inverse(perm)).reshaped(conv.weights.shape());
    let flatten = Candidate {
        element: graph.ty(reshape.output).element.clone(),
        name: reshape.name.clone(),
        op: reshape.op.clone(),
        inputs: transpose.inputs.clone(),
    };
    let conv = Conv { weights: Arc::new(weights), ..conv.clone() };
    Some(Replacement::chain(flatten, node.replaced(Op::Conv(conv), &node.inputs[1..])))
}

/// Splitting an axis, transposing the parts and joining them again, as ShuffleNet does, reorders that axis alone.
pub fn gather_for_shuffle(context: &Context, node: &Candidate) -> Option<Replacement> {
    let (Op::Reshape { shape }, graph) = (&node.op, context.graph()) else { return None };
    let transpose = graph.producer(node.inputs[0])?;
    let split = graph.producer(transpose.inputs[0])?;
    let (Op::Reshape { shape: parts }, Op::Transpose { perm }) = (&split.op, &transpose.op) else { return None };
    let source = graph.ty(split.inputs[0]);
    if source.shape != *shape || source.element != node.element || !node.element.quant.iter().all(|q| q.is_per_tensor())
    {
        return None;
    }
    let moved = |axis: &usize| perm[*axis] != *axis;
    let (first, last) = ((0..perm.len()).find(moved)?, (0..perm.len()).rfind(moved)?);
    let (length, stride) = (parts[first..=last].iter().product::<usize>(), graph.ty(split.output).strides()[last]);
    let axis = shape.iter().zip(source.strides()).position(|found| found == (&length, stride))?;
    context.may_copy(length * size_of::<usize>())?;
    let positions = Tensor::new(&parts[first..=last], (0..length as i64).collect());
    let shuffled = positions.transposed(&perm[first..=last].iter().map(|axis| axis - first).collect::<Vec<_>>());
    let indices = shuffled.to_integers().into_iter().map(|index| index as usize).collect();
    Some(Replacement::Node(node.replaced(Op::Gather { axis, indices }, &split.inputs)))
}

/// A slice of what was gathered gathers only its own part.
pub fn gather_less(context: &Context, node: &Candidate) -> Option<Replacement> {
    let gather = context.graph().producer(node.inputs[0])?;
    let (&Op::Gather { axis, ref indices }, Op::Slice { starts, steps, shape }) = (&gather.op, &node.op) else {
        return None;
    };
    let whole = &context.graph().ty(gather.output).shape;
    (0..shape.len()).all(|other| steps[other] == 1 && (other == axis || shape[other] == whole[other])).then_some(())?;
    context.may_copy(shape[axis] * size_of::<usize>())?;
    let indices = indices[starts[axis]..][..shape[axis]].to_vec();
    Some(Replacement::Node(node.replaced(Op::Gather { axis, indices }, &gather.inputs)))
}
