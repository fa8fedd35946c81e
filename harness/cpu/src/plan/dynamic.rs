//! The groups of dynamic quantization that are more than one plain step.

use std::ops::Range;

use icbench_engine::LayerTime;
use icbench_graph::passes::{Rewriter, dynamic_conv_in_floats};
use icbench_graph::{DType, Dynamic, Graph, GraphError, Layout, Node, Op, ValueId, quant};

use super::chain::Chain;
use super::placement::Placement;
use super::strips::Stage;
use super::{Group, Schedule, label};
use crate::footprint::Footprint;
use crate::isa::Isa;
use crate::kernels::dynamic::FindRange;
use crate::layers::{DynamicDense, Geometry, Places, Tiling};
use crate::memory::{Bump, Matrix, Region};
use crate::program::{Step, Task};

/// Whether `node` is a dynamically quantized convolution that [`lower`] must rewrite.
pub fn needs_lowering(graph: &Graph, node: &Node) -> bool {
    let Op::Dynamic(Dynamic::Conv { conv, .. }) = &node.op else { return false };
    conv.layout == Layout::Nchw || is_swept(graph, node)
}

/// A depthwise layer uses the float kernel, as one with fixed scales does.
fn is_swept(graph: &Graph, node: &Node) -> bool {
    node.op.conv().is_some_and(|conv| conv.is_depthwise()) && graph.ty(node.output).dtype() == DType::F32
}

/// Adds a depthwise layer in floats, and a dense one in NHWC, since the integer kernels have no other layout.
pub fn lower(rewriter: &mut Rewriter, node: &Node) -> Result<ValueId, GraphError> {
    if is_swept(rewriter.old, node) {
        return dynamic_conv_in_floats(rewriter, node);
    }
    let mut inputs = rewriter.inputs_of(node)?;
    for image in inputs.iter_mut().step_by(2) {
        *image = rewriter.new.add(&node.name, Op::Transpose { perm: vec![0, 2, 3, 1] }, &[*image])?;
    }
    let mut op = node.op.clone();
    op.conv_mut().into_iter().for_each(|conv| conv.layout = Layout::Nhwc);
    let y = rewriter.new.add_as(&node.name, op, &inputs, rewriter.old.ty(node.output).element.clone())?;
    rewriter.new.add(&node.name, Op::Transpose { perm: vec![0, 3, 1, 2] }, &[y])
}

/// The group of a range or of a convolution, which is in NHWC.
pub fn group(isa: &'static Isa, graph: &Graph, node: &Node, placement: &mut Placement) -> Option<Box<dyn Group>> {
    let Op::Dynamic(op) = &node.op else { return None };
    let input = placement.of(node.inputs[0]);
    let output = placement.of(node.output);
    match op {
        &Dynamic::Range { runs, symmetric } => Some(Box::new(Ranges {
            isa,
            input: input.in_rows_of(input.count() / runs),
            output: output.in_rows_of(2),
            symmetric,
            label: label(isa, graph, node, "range".to_owned()),
        })),
        Dynamic::Conv { conv, factors } => {
            let dims = |id| conv.layout.dims(&graph.ty(id).shape);
            let geometry = Geometry { input: dims(node.inputs[0])?, output: dims(node.output)?, window: conv.window };
            let residual = node.inputs.get(2).map(|&id| placement.of(id));
            let places = Places { scales: placement.of(node.inputs[1]), residual, output };
            let dtype = graph.ty(node.output).dtype();
            let layer = DynamicDense::new(isa, conv, factors, geometry, (places, dtype), &mut placement.constants);
            let macs = graph.node_macs(node);
            let stage = Stage { layer: Box::new(layer), residual, node: Some(node.name.clone()), macs };
            Some(Box::new(Chain::of_stage(stage, input, output)))
        }
        _ => None,
    }
}

/// Finds the scales of each run.
#[derive(Clone)]
struct Ranges {
    isa: &'static Isa,
    /// Each has a row for each run.
    input: Matrix,
    output: Matrix,
    symmetric: bool,
    label: LayerTime,
}

impl Ranges {
    /// Adds the call that writes what `finish` makes of the range of each row of `from`.
    fn push(&self, from: Matrix, to: Matrix, finish: fn(quant::Range, bool) -> [f32; 2], task: &mut Task) {
        let Self { isa, symmetric, .. } = *self;
        task.push(Footprint::writing(to).reading([from]), move |memory| {
            for row in 0..from.height() {
                let mut range = quant::Range::default();
                // SAFETY: the checked footprint.
                unsafe {
                    (isa.dynamic.range)(&FindRange { values: memory.span(from.row(row)), out: &raw mut range });
                    *memory.at::<[f32; 2]>(to.row(row)) = finish(range, symmetric);
                }
            }
        });
    }

    fn by_run(&self, from: Matrix, threads: usize) -> Vec<Task> {
        Task::share(from.height(), from.count(), threads, &|runs, task| {
            self.push(from.rows(runs.clone()), self.output.rows(runs), quant::Range::scales, task);
        })
    }
}

impl Group for Ranges {
    /// With too few runs, each thread finds the ends of its own columns, and a second step takes the range of those.
    fn steps(&self, threads: usize, _: Schedule, _: Tiling) -> Vec<Step> {
        let Self { input, label, .. } = self;
        let parts = Task::parts(input.width(), input.count(), threads);
        if input.height() >= parts.len() {
            return vec![Step { label: label.clone(), tasks: self.by_run(*input, threads), spill: 0 }];
        }
        let mut spill = Bump::new(Region::Spill);
        let ends = spill.take(input.height(), 2 * parts.len(), size_of::<f32>());
        let task = |(part, columns): (usize, Range<usize>)| {
            let mut task = Task::default();
            let own = ends.columns(2 * part..2 * part + 2);
            self.push(input.columns(columns), own, |range, _| [range.min, range.max], &mut task);
            task
        };
        let last = LayerTime { bytes: 0, kernel: "scales".to_owned(), ..label.clone() };
        vec![
            Step {
                label: label.clone(),
                tasks: parts.into_iter().enumerate().map(task).collect(),
                spill: spill.peak(),
            },
            Step { label: last, tasks: self.by_run(ends, 1), spill: spill.peak() },
        ]
    }
}
