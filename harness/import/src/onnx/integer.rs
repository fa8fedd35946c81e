//! Turns "dequantize, compute in float, quantize" into integer nodes.
//!
//! QDQ files are written that way, and the QLinear operators are defined that way, so both go through here. The
//! rewriting starts at a quantizing step and works back through the float nodes before it. Where it finds no integer
//! form the float nodes stay, which is slower but gives the same answer.

mod average;
mod conv;
mod dynamic;

use std::collections::HashMap;

use icbench_graph::quant::{Quantizer, activation_table};
use icbench_graph::{Activation, BinaryKind, Element, Graph, Node, Op, Pool, PoolKind, Rounding, ValueId};

use self::conv::integer_conv;
pub use self::dynamic::{SCALE, ZERO_POINT, scales_behind};
use crate::Fault;
use crate::lower::{Emitter, Lowered};

/// How many float nodes may lie between a dequantizing and a quantizing step.
const MAX_DEPTH: usize = 12;

const ROUNDING: Rounding = Rounding::Float;

/// What is known about the integer origins of float values.
#[derive(Default)]
pub struct Integers {
    /// The quantized constant that a float constant was computed from.
    constants: HashMap<ValueId, ValueId>,
    /// The quantized type that the weights of a float convolution had, by the convolution's output.
    weights: HashMap<ValueId, Element>,
    /// Every answer so far, so that a value that is quantized twice is computed once.
    forms: HashMap<ValueId, Vec<(Target, Option<ValueId>)>>,
    /// The float value whose work an integer value does.
    originals: HashMap<ValueId, ValueId>,
}

/// A quantized type to produce, after a clamp or the identity.
#[derive(Clone, PartialEq)]
struct Target {
    element: Element,
    clamp: Activation,
}

impl Target {
    fn of(element: Element) -> Self {
        Self { element, clamp: Activation::Identity }
    }
}

/// `x` with the same stored values under another quantization, or none.
pub fn relabel(emit: &mut Emitter<'_>, x: ValueId, element: Element) -> Lowered {
    if emit.element(x) == element {
        Ok(x)
    } else {
        emit.step(Op::Reshape { shape: emit.shape(x) }, &[x], Some(element))
    }
}

impl Integers {
    pub fn original(&self, id: ValueId) -> Option<ValueId> {
        self.originals.get(&id).copied()
    }

    pub fn dequantize(&mut self, emit: &mut Emitter<'_>, x: ValueId, element: Element) -> Lowered {
        let stored = relabel(emit, x, element)?;
        let real = emit.add(Op::Dequantize, &[stored])?;
        if emit.graph.constant(real).is_some() {
            self.constants.insert(real, stored);
        }
        Ok(real)
    }

    /// Records that the convolution with output `conv` uses `weights`, whose output channels were along `axis`.
    pub fn note_weights(&mut self, graph: &Graph, conv: ValueId, weights: ValueId, axis: usize) {
        let Some(mut element) = self.constants.get(&weights).map(|&id| graph.ty(id).element.clone()) else { return };
        let Some(quant) = &mut element.quant else { return };
        if element.dtype.byte_range().is_some() && (quant.is_per_tensor() || quant.axis == axis) {
            quant.axis = 0;
            self.weights.insert(conv, element);
        }
    }

    pub fn quantize(&mut self, emit: &mut Emitter<'_>, x: ValueId, element: Element) -> Lowered {
        if element.per_tensor().is_some()
            && let Some(stored) = self.form(emit.graph, x, &Target::of(element.clone()), MAX_DEPTH)?
        {
            return Ok(stored);
        }
        emit.add_as(Op::Quantize { rounding: ROUNDING }, &[x], element)
    }

    /// The floats `x` as `target`, computed in integers alone, if they can be.
    fn form(&mut self, graph: &mut Graph, x: ValueId, target: &Target, depth: usize) -> Result<Option<ValueId>, Fault> {
        if let Some((_, known)) = self.forms.get(&x).and_then(|forms| forms.iter().find(|(key, _)| key == target)) {
            return Ok(*known);
        }
        let Some(node) = graph.producer(x).filter(|_| depth > 0).cloned() else { return Ok(None) };
        let found = self.rewrite(graph, &node, target, depth - 1)?;
        self.forms.entry(x).or_default().push((target.clone(), found));
        Ok(found)
    }

    fn rewrite(
        &mut self,
        graph: &mut Graph,
        node: &Node,
        target: &Target,
        depth: usize,
    ) -> Result<Option<ValueId>, Fault> {
        let (x, unclamped) = (node.inputs[0], target.clamp == Activation::Identity);
        let op = match &node.op {
            Op::Unary(clamp @ Activation::Clamp { .. }) if unclamped => {
                return self.form(graph, x, &Target { clamp: *clamp, ..target.clone() }, depth);
            }
            Op::Dequantize if graph.ty(x).element.per_tensor().is_some() => {
                return self.lookup(graph, node, x, target.clamp, &target.element).map(Some);
            }
            op if moves_data(op) => return self.moved(graph, node, target, depth),
            op => op,
        };
        let sources = node.inputs.iter().map(|&input| self.source(graph, input, depth));
        let Some(sources) = sources.collect::<Result<Option<Vec<_>>, _>>()? else { return Ok(None) };
        let input = graph.ty(sources[0]).element.clone();
        let op = match op {
            Op::Unary(activation) if unclamped => {
                return self.lookup(graph, node, sources[0], *activation, &target.element).map(Some);
            }
            // Quantizing keeps order, so it may follow the maximum.
            Op::Pool(Pool { kind: PoolKind::Max, .. }) => {
                let largest = self.replace(graph, node, op.clone(), &sources, &input)?;
                return self.lookup(graph, node, largest, target.clamp, &target.element).map(Some);
            }
            Op::Pool(Pool { kind: PoolKind::Average, .. }) | Op::Mean { .. } => {
                return self.average(graph, node, sources[0], target);
            }
            Op::Conv(conv) => {
                let weights = self.weights.get(&node.output);
                weights.and_then(|weights| integer_conv(conv, &input, weights, target.clamp)).map(Op::Conv)
            }
            Op::Binary { kind: kind @ (BinaryKind::Add | BinaryKind::Sub | BinaryKind::Mul), .. } => {
                Some(Op::Binary { kind: *kind, activation: target.clamp, rounding: ROUNDING })
            }
            Op::MatMul => {
                let op = Op::QuantizedMatMul { rounding: ROUNDING };
                let product = self.replace(graph, node, op, &sources, &target.element)?;
                return self.lookup(graph, node, product, target.clamp, &target.element).map(Some);
            }
            Op::Softmax { .. } if unclamped => Some(op.clone()),
            _ => None,
        };
        op.map(|op| self.replace(graph, node, op, &sources, &target.element)).transpose()
    }

    /// An average pool or a mean of the integers `x`.
    ///
    /// Where the scale stays, a pool divides integers, and so finds every tie. A multiplier is used only otherwise.
    fn average(
        &mut self,
        graph: &mut Graph,
        node: &Node,
        x: ValueId,
        target: &Target,
    ) -> Result<Option<ValueId>, Fault> {
        let input = graph.ty(x).clone();
        let scale = |element: &Element| element.per_tensor().map(|(scale, _)| scale);
        let keeps_scale = scale(&input.element) == scale(&target.element);
        let pool = average::as_pool(&node.op, &input).filter(|_| keeps_scale);
        let mean = if let Some(pool) = pool {
            self.replace(graph, node, Op::Pool(pool), &[x], &input.element)?
        } else if let Some(op) = average::rescaling(&node.op, &input) {
            self.replace(graph, node, op, &[x], &target.element)?
        } else {
            return Ok(None);
        };
        self.lookup(graph, node, mean, target.clamp, &target.element).map(Some)
    }

    /// Moving and quantizing commute, so the inputs are quantized instead.
    fn moved(
        &mut self,
        graph: &mut Graph,
        node: &Node,
        target: &Target,
        depth: usize,
    ) -> Result<Option<ValueId>, Fault> {
        let inputs = node.inputs.iter().map(|&input| self.form(graph, input, target, depth));
        let Some(inputs) = inputs.collect::<Result<Option<Vec<_>>, _>>()? else { return Ok(None) };
        let mut op = node.op.clone();
        if let Op::Pad { value, .. } = &mut op {
            *value = Quantizer::of(&target.element, 0, ROUNDING).apply(target.clamp.apply(*value)) as f32;
        }
        self.replace(graph, node, op, &inputs, &target.element).map(Some)
    }

    /// An 8-bit value with one scale whose real values are exactly the floats `x`.
    fn source(&mut self, graph: &mut Graph, x: ValueId, depth: usize) -> Result<Option<ValueId>, Fault> {
        let is_bytes = |id: &ValueId| graph.ty(*id).element.per_tensor().is_some();
        if let Some(&stored) = self.constants.get(&x) {
            return Ok(Some(stored).filter(is_bytes));
        }
        let keeps_values = |node: &&Node| match node.op {
            Op::Pad { value, .. } => value == 0.0,
            _ => moves_data(&node.op) && node.inputs.len() == 1,
        };
        let earlier =
            |node: &&Node| Some(node).filter(|node| keeps_values(node)).and_then(|node| graph.producer(node.inputs[0]));
        let origin =
            std::iter::successors(graph.producer(x), earlier).take(depth).find(|node| node.op == Op::Dequantize);
        let Some(stored) = origin.map(|node| node.inputs[0]).filter(is_bytes) else { return Ok(None) };
        self.form(graph, x, &Target::of(graph.ty(stored).element.clone()), depth)
    }

    /// Carries a float constant's origin over to `moved`, which is the same constant under another shape.
    pub fn note_reshaped(&mut self, emit: &mut Emitter<'_>, constant: ValueId, moved: ValueId) -> Result<(), Fault> {
        if let Some(&stored) = self.constants.get(&constant).filter(|&&id| emit.element(id).per_tensor().is_some()) {
            self.constants.insert(moved, emit.reshape(stored, &emit.shape(moved))?);
        }
        Ok(())
    }

    fn lookup(
        &mut self,
        graph: &mut Graph,
        node: &Node,
        x: ValueId,
        function: Activation,
        output: &Element,
    ) -> Lowered {
        let input = &graph.ty(x).element;
        let table = activation_table(function, input, output, ROUNDING);
        if input == output && table.iter().copied().eq(0..=u8::MAX) {
            return Ok(x);
        }
        self.replace(graph, node, Op::Lookup { table }, &[x], output)
    }

    fn replace(&mut self, graph: &mut Graph, node: &Node, op: Op, inputs: &[ValueId], element: &Element) -> Lowered {
        let id = graph.add_as(&node.name, op, inputs, element.clone())?;
        self.originals.insert(id, node.output);
        Ok(id)
    }
}

fn moves_data(op: &Op) -> bool {
    use Op::{Concat, Gather, Pad, Reshape, Slice, Transpose};
    matches!(op, Reshape { .. } | Transpose { .. } | Slice { .. } | Gather { .. } | Concat { .. } | Pad { .. })
}
