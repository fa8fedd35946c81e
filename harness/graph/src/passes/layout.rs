//! Converts a graph to one layout.
//!
//! Transposes are put off: each old value is a new one with its axes in another order, and most operators work in
//! any order. Data moves only where a convolution, a pool, a product or an output needs it, or where a reshape joins
//! axes that lie apart.

use std::collections::HashMap;

use super::order::{Order, after_reshape, inverse, natural, permuted};
use super::rewriter::Rewriter;
use super::simplifier::{optimize, optimize_laid_out};
use crate::{Conv, Dynamic, Element, Graph, GraphError, Layout, Node, Norm, Op, Pool, TensorType, ValueId};

/// The optimized graph with every convolution and pool in `layout`. Inputs and outputs keep their types.
pub fn to_layout(graph: &Graph, layout: Layout) -> Result<Graph, GraphError> {
    convert(graph, layout, None)
}

/// As [`to_layout`], but the first input, an image in the layout `input`, is to be given in `layout` too.
pub fn to_layout_with_input(graph: &Graph, layout: Layout, input: Layout) -> Result<Graph, GraphError> {
    convert(graph, layout, Some(input.permutation_to(layout).to_vec()))
}

/// The layout of the first input, as the first convolution or pool that it reaches reads it. Never a guess from sizes.
pub fn input_layout(graph: &Graph) -> Option<Layout> {
    let input = *graph.inputs().first().filter(|&&id| graph.ty(id).shape.len() == 4)?;
    // For each value that is still the image, which axis of the input each of its axes is.
    let mut origins = HashMap::from([(input, natural(4))]);
    for node in graph.nodes() {
        let Some((id, origin)) = node.inputs.iter().find_map(|&id| Some((id, origins.get(&id)?))) else { continue };
        let origin = match &node.op {
            Op::Dynamic(Dynamic::Range { .. }) => continue,
            Op::Conv(Conv { layout, .. })
            | Op::Dynamic(Dynamic::Conv { conv: Conv { layout, .. }, .. })
            | Op::Pool(Pool { layout, .. }) => {
                let axes = |layout: Layout| (layout.channel_axis(), layout.spatial_axes());
                let read = (origin[layout.channel_axis()], layout.spatial_axes().map(|axis| origin[axis]));
                return [Layout::Nhwc, Layout::Nchw].into_iter().find(|&candidate| axes(candidate) == read);
            }
            Op::Transpose { perm } => permuted(origin, perm),
            Op::Reshape { shape } if *shape != graph.ty(id).shape => {
                // With one channel, a reshape does what a transpose between the layouts does.
                let from = &graph.ty(id).shape;
                let moves = [(Layout::Nhwc, Layout::Nchw), (Layout::Nchw, Layout::Nhwc)];
                let found = moves
                    .into_iter()
                    .find(|&(a, b)| a.dims(from).is_some_and(|dims| dims.c == 1 && b.shape(dims) == *shape));
                let Some((a, b)) = found else { continue };
                permuted(origin, &a.permutation_to(b))
            }
            _ => origin.clone(),
        };
        origins.insert(node.output, origin);
    }
    None
}

fn convert(graph: &Graph, layout: Layout, input_order: Option<Order>) -> Result<Graph, GraphError> {
    let graph = &optimize(graph)?;
    let mut converter = Converter { rewriter: Rewriter::new(graph), stored: HashMap::new(), moved: HashMap::new() };
    for (position, &id) in graph.inputs().iter().enumerate() {
        let (name, ty) = (&graph.value(id).name, graph.ty(id));
        let order = match &input_order {
            Some(order) if position == 0 && ty.shape.len() == 4 && !is_per_axis(&ty.element) => order.clone(),
            Some(_) if position == 0 => return Err(GraphError::invalid(name, format!("{ty} is not an image"))),
            _ => natural(ty.shape.len()),
        };
        let new = converter.rewriter.add_input(id, TensorType::new(permuted(&ty.shape, &order), ty.element.clone()))?;
        converter.stored.insert(id, (new, order));
    }
    for node in graph.nodes() {
        let stored = converter.convert(node, layout)?;
        converter.stored.insert(node.output, stored);
    }
    for &id in graph.outputs().iter().chain(graph.probes()) {
        let new = converter.in_order(id, &natural(graph.ty(id).shape.len()))?;
        converter.rewriter.set(id, new);
    }
    optimize_laid_out(&converter.rewriter.finish()?, layout)
}

struct Converter<'a> {
    rewriter: Rewriter<'a>,
    /// Where each old value that is not a constant is, and in which order.
    stored: HashMap<ValueId, (ValueId, Order)>,
    /// The transposes made so far, by their input and permutation.
    moved: HashMap<(ValueId, Vec<usize>), ValueId>,
}

impl Converter<'_> {
    fn convert(&mut self, node: &Node, target: Layout) -> Result<(ValueId, Order), GraphError> {
        let old = self.rewriter.old;
        let (input, output) = (old.ty(node.inputs[0]), old.ty(node.output));
        let per_axis = node.inputs.iter().chain([&node.output]).any(|&id| is_per_axis(&old.ty(id).element));
        let (order, op) = match &node.op {
            Op::Transpose { perm } => {
                let (new, order) = self.find(node.inputs[0])?;
                return Ok((new, permuted(&inverse(perm), &order)));
            }
            Op::Conv(conv) => {
                (conv.layout.permutation_to(target).to_vec(), Op::Conv(Conv { layout: target, ..conv.clone() }))
            }
            Op::Pool(pool) => {
                (pool.layout.permutation_to(target).to_vec(), Op::Pool(Pool { layout: target, ..pool.clone() }))
            }
            Op::Reshape { shape } if !per_axis && *shape != input.shape => {
                let (stored, order) = self.find(node.inputs[0])?;
                let (stored, order) = match after_reshape(&input.shape, &order, shape) {
                    Some(order) => (stored, order),
                    None => (self.in_order(node.inputs[0], &natural(order.len()))?, natural(shape.len())),
                };
                let op = Op::Reshape { shape: permuted(shape, &order) };
                return Ok((self.rewriter.new.add_as(&node.name, op, &[stored], output.element.clone())?, order));
            }
            Op::Dynamic(op) => return self.convert_dynamic(node, op, target),
            Op::Attention(_) => {
                let in_natural_order = |&id: &ValueId| self.in_order(id, &natural(old.ty(id).shape.len()));
                let inputs = node.inputs.iter().map(in_natural_order).collect::<Result<Vec<_>, _>>()?;
                return Ok((self.rewriter.new.add(&node.name, node.op.clone(), &inputs)?, natural(3)));
            }
            op if per_axis
                || (matches!(op, Op::GroupNorm { .. }) && self.preferred_order(node)?[0] != 0)
                || matches!(op, Op::MatMul | Op::QuantizedMatMul { .. }) =>
            {
                (natural(input.shape.len()), op.clone())
            }
            Op::LayerNorm(norm) | Op::GroupNorm { norm, .. } if target == Layout::Nhwc => {
                let mut order = self.preferred_order(node)?;
                if order.iter().rfind(|&&axis| input.shape[axis] > 1) != Some(&norm.axis) {
                    // The layers after a norm want its channels last, and can share this transpose.
                    order =
                        natural(order.len()).into_iter().filter(|&axis| axis != norm.axis).chain([norm.axis]).collect();
                }
                let op = reordered(&node.op, &order);
                (order, op)
            }
            op => {
                let order = self.preferred_order(node)?;
                let op = reordered(op, &order);
                (order, op)
            }
        };
        let inputs = node.inputs.iter().map(|&id| self.in_order(id, &order)).collect::<Result<Vec<_>, _>>()?;
        let new = self.rewriter.new.add_as(&node.name, op, &inputs, output.element.clone())?;
        Ok((new, if order.len() == output.shape.len() { order } else { natural(output.shape.len()) }))
    }

    /// Scales keep their order, and the first axis stays first, since their runs lie along it.
    fn convert_dynamic(&mut self, node: &Node, op: &Dynamic, target: Layout) -> Result<(ValueId, Order), GraphError> {
        let (_, mut order) = self.find(node.inputs[0])?;
        let mut op = op.clone();
        if let Dynamic::Conv { conv, .. } = &mut op {
            order = conv.layout.permutation_to(target).to_vec();
            conv.layout = target;
        } else if op == Dynamic::MatMul || order.first() != Some(&0) {
            order = natural(order.len());
        }
        let mut inputs = Vec::new();
        for (position, &id) in node.inputs.iter().enumerate() {
            inputs.push(self.in_order(id, if Dynamic::is_scales(position) { &[0, 1] } else { &order })?);
        }
        let order = if let Dynamic::Range { .. } = op { natural(2) } else { order };
        let element = self.rewriter.old.ty(node.output).element.clone();
        Ok((self.rewriter.new.add_as(&node.name, Op::Dynamic(op), &inputs, element)?, order))
    }

    /// The order of the largest input, so that the least data moves; among equals, that of the latest.
    fn preferred_order(&mut self, node: &Node) -> Result<Order, GraphError> {
        let old = self.rewriter.old;
        let weight = |&&id: &&ValueId| (old.constant(id).is_none(), old.ty(id).count(), id);
        Ok(self.find(*node.inputs.iter().max_by_key(weight).expect("a node has inputs"))?.1)
    }

    fn find(&mut self, id: ValueId) -> Result<(ValueId, Order), GraphError> {
        match self.stored.get(&id) {
            Some(stored) => Ok(stored.clone()),
            None => Ok((self.rewriter.get(id)?, natural(self.rewriter.old.ty(id).shape.len()))),
        }
    }

    fn in_order(&mut self, id: ValueId, wanted: &[usize]) -> Result<ValueId, GraphError> {
        let (new, order) = self.find(id)?;
        if order == wanted {
            return Ok(new);
        }
        let key = (new, permuted(&inverse(&order), wanted));
        if let Some(&moved) = self.moved.get(&key) {
            return Ok(moved);
        }
        let name = format!("{}/transposed", self.rewriter.old.value(id).name);
        let moved = self.rewriter.new.add(&name, Op::Transpose { perm: key.1.clone() }, &[new])?;
        self.moved.insert(key, moved);
        Ok(moved)
    }
}

/// `op` for inputs and an output whose axes are in `order`.
fn reordered(op: &Op, order: &[usize]) -> Op {
    let (mut op, position) = (op.clone(), inverse(order));
    match &mut op {
        Op::ScaleShift { axis, .. }
        | Op::LayerNorm(Norm { axis, .. })
        | Op::GroupNorm { norm: Norm { axis, .. }, .. }
        | Op::Lrn { axis, .. }
        | Op::L2Normalize { axis, .. }
        | Op::Softmax { axis, .. }
        | Op::ArgMax { axis, .. }
        | Op::Concat { axis }
        | Op::Gather { axis, .. }
        | Op::Interpolate { axis, .. } => *axis = position[*axis],
        Op::Mean { axes, .. } => {
            *axes = permuted(&position, axes);
            axes.sort_unstable();
        }
        Op::Pad { before, after, .. } => (*before, *after) = (permuted(before, order), permuted(after, order)),
        Op::Slice { starts, steps, shape } => {
            (*starts, *steps, *shape) = (permuted(starts, order), permuted(steps, order), permuted(shape, order));
        }
        // Only a reshape that relabels the quantization comes here.
        Op::Reshape { shape } => *shape = permuted(shape, order),
        Op::Binary { .. } | Op::Unary(_) | Op::Cast | Op::Quantize { .. } | Op::Dequantize | Op::Lookup { .. } => {}
        Op::Conv(_)
        | Op::Pool(_)
        | Op::MatMul
        | Op::QuantizedMatMul { .. }
        | Op::Dynamic(_)
        | Op::Attention(_)
        | Op::Transpose { .. } => {
            unreachable!("{} needs one order", op.name())
        }
    }
    op
}

fn is_per_axis(element: &Element) -> bool {
    element.quant.as_ref().is_some_and(|quant| !quant.is_per_tensor())
}
