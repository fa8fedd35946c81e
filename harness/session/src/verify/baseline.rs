//! The model as it was read, which no pass has touched, and how the reference runs it.

use icbench_engine::{DeviceKind, Precision};
use icbench_graph::eval::{self, evaluate};
use icbench_graph::{DType, Dynamic, Graph, Layout, Op, Tensor, TensorType};

use super::compare::{Answer, tolerance};
use super::narrowing::{Narrowing, WIDEST};
use super::ranges::Magnitudes;
use super::rounding::{Misrounded, Rounded, adopt, rounds};
use super::tensors::rows;
use super::widening;
use crate::model::Model;
use crate::{Settings, backend};

/// Among more rows, the search for equal ones could take longer than computing them.
const MOST_ROWS: usize = 1024;

/// What a back end's answers are held against.
#[derive(Debug)]
pub struct Baseline {
    /// For one image if its nodes keep the images apart, and otherwise for its own batch.
    graph: Graph,
    /// The layouts of the back end's input and of the graph's.
    layouts: [Layout; 2],
    /// How the back end normalises, if it is given pixels.
    normalize: Option<Op>,
    /// The narrowest floats that the back end may compute in.
    pub(super) precision: Precision,
    pub(super) widened: Vec<String>,
}

/// The reference's answer.
pub struct Expected {
    pub answer: Answer,
    /// The first layer whose integers on the back end are no rounding of the reference's floats.
    pub misrounded: Option<String>,
}

impl Baseline {
    /// `classifier` is the model's graph with the scores as its first output. Its input is in the layout `own`, and
    /// the back end's in `given`.
    pub fn new(model: &Model, classifier: &Graph, settings: &Settings, given: Layout, own: Layout) -> Self {
        let mut graph = classifier.with_batch(1).unwrap_or_else(|_| classifier.clone());
        if settings.fast_math {
            graph = graph.with_fast_math();
        }
        // Runtimes round to float16 wherever the file lets them, each in its own places. So do accelerators' providers
        // in any file, or to TF32, which has as many bits.
        let may_round = settings.backend.runtime().is_some() && widening::computes_in_float16(model)
            || backend::configuration(settings).device_kind() != DeviceKind::Cpu;
        Self {
            graph: graph.with_logits_probe(),
            layouts: [given, own],
            normalize: None,
            precision: if may_round && settings.precision == Precision::F32 {
                Precision::F16
            } else {
                settings.precision
            },
            widened: widening::types(model, settings),
        }
    }

    /// Says that the back end is given `u8` pixels, and turns channel `c` into `pixel * scale[c] + shift[c]`.
    pub fn take_pixels(&mut self, scale: &[f32], shift: &[f32]) {
        let axis = self.layouts[1].channel_axis();
        self.normalize = Some(Op::ScaleShift { axis, scale: scale.to_vec(), shift: shift.to_vec() });
    }

    /// How many images [`Baseline::run`] takes.
    pub(super) fn batch_size(&self) -> usize {
        self.graph.ty(self.graph.inputs()[0]).shape[0]
    }

    /// How far a float may be off where the back end rounds it to an integer, relative to the largest.
    pub(super) fn rounding_tolerance(&self) -> f64 {
        if self.precision == Precision::Bf16 { WIDEST } else { tolerance(self.precision) }
    }

    /// Classifies `input`, stored as the back end takes it, going on from the integers that it `rounded` to.
    pub(super) fn run(&self, input: &[u8], rounded: &[Rounded<'_>], narrowing: Option<&Narrowing>) -> Expected {
        let (graph, _) = self.graph.without_subnormal_weights();
        let slack = self.rounding_tolerance();
        let mut misrounded = None;
        let mut magnitudes = Magnitudes::new(&graph);
        let narrow = |mut tensor: Tensor| {
            if let Some(narrowing) = narrowing {
                narrowing.round(&mut tensor);
            }
            tensor
        };
        let mut results = eval::run_with(&graph, &[narrow(self.own_input(input))], |node, operands| {
            let narrowed = narrowing.map(|narrowing| narrowing.weights(&node.op));
            let own = evaluate_distinct_rows(narrowed.as_ref().unwrap_or(&node.op), operands, graph.ty(node.output));
            magnitudes.note(node, &own);
            if !rounds(&graph, node) {
                return narrow(own);
            }
            match adopt(node, operands, &own, rounded, slack, magnitudes.of(node.inputs[0])) {
                Ok(theirs) => theirs.unwrap_or(own),
                Err(Misrounded) => {
                    misrounded.get_or_insert_with(|| node.name.clone());
                    own
                }
            }
        });
        let logits = graph.logits().and(results.probes.pop());
        Expected { answer: Answer { output: results.outputs.swap_remove(0), logits }, misrounded }
    }

    fn own_input(&self, bytes: &[u8]) -> Tensor {
        let ty = self.graph.ty(self.graph.inputs()[0]);
        let [given, own] = self.layouts;
        let shape = own.permutation_to(given).map(|axis| ty.shape[axis]);
        let dtype = if self.normalize.is_some() { DType::U8 } else { ty.dtype() };
        let mut input = Tensor::zeros(TensorType::new(shape, dtype));
        input.bytes_mut().copy_from_slice(bytes);
        let input = input.transposed(&given.permutation_to(own));
        match &self.normalize {
            Some(op) => evaluate(op, &[&input], ty),
            None => input.with_quant(ty.element.quant.clone()),
        }
    }
}

/// As [`evaluate`], but where `op` treats the rows of the first axis alike and apart, equal rows are computed once.
///
/// A batch that the file fixes holds only a few different images, and so costs little more than they do.
fn evaluate_distinct_rows(op: &Op, operands: &[&Tensor], ty: &TensorType) -> Tensor {
    let count = ty.shape.first().copied().unwrap_or(1);
    let works_by_row = match *op {
        Op::Conv(_) | Op::Pool(_) | Op::Binary { .. } | Op::Unary(_) => true,
        Op::Quantize { .. } | Op::Dequantize | Op::Lookup { .. } => true,
        Op::Dynamic(Dynamic::Conv { .. }) => [1, count].contains(&operands[1].shape()[0]),
        Op::ScaleShift { axis, .. } | Op::Concat { axis } => axis != 0,
        _ => false,
    };
    let is_per_tensor = |ty: &TensorType| ty.element.quant.iter().all(|quant| quant.is_per_tensor());
    let has_one_scale = is_per_tensor(ty) && operands.iter().all(|operand| is_per_tensor(operand.ty()));
    if count == 1 || count > MOST_ROWS || !works_by_row || !has_one_scale {
        return evaluate(op, operands, ty);
    }
    // An operand with one row is broadcast.
    let has_rows = |operand: &Tensor| operand.shape()[0] == count;
    let row = |index: usize| {
        let batched = operands.iter().filter(|operand| has_rows(operand)).map(|operand| operand.bytes());
        batched.map(move |bytes| &bytes[index * (bytes.len() / count)..][..bytes.len() / count])
    };
    let mut distinct: Vec<usize> = Vec::new();
    let mut places = Vec::new();
    for index in 0..count {
        let known = distinct.iter().position(|&other| row(other).eq(row(index)));
        places.push(known.unwrap_or(distinct.len()));
        distinct.extend(known.is_none().then_some(index));
    }
    let fewer =
        |operand: &&Tensor| if has_rows(operand) { rows(operand, count, &distinct) } else { (*operand).clone() };
    let operands: Vec<_> = operands.iter().map(fewer).collect();
    let ty = TensorType::new([&[distinct.len()], &ty.shape[1..]].concat(), ty.element.clone());
    rows(&evaluate(op, &operands.iter().collect::<Vec<_>>(), &ty), distinct.len(), &places)
}
