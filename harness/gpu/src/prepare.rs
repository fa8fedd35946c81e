//! From a graph to a model that is tuned, compiled and on the device.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use icbench_engine::{EngineError, LayerTime, Notice, Operand, Precision, Prepared, Signature, Stream, Tuner};
use icbench_graph::{Graph, ValueId};

use crate::clocks::Clocks;
use crate::context::Context;
use crate::device::Gpu;
use crate::kernel::{Kernel, Table};
use crate::model::{Model, Step};
use crate::ops::with_float_convolutions;
use crate::stream::GpuStream;
use crate::tune::{self, Choice};

pub struct PreparedModel {
    model: Arc<Model>,
    zeroed_weights: usize,
    notices: Vec<Notice>,
}

impl PreparedModel {
    pub fn new(gpu: &Arc<Gpu>, graph: &Graph, precision: Precision, tuner: &mut Tuner) -> Result<Self, EngineError> {
        let signature = Signature::of(graph);
        let graph = with_float_convolutions(graph)?;
        let is_widened = matches!(graph, Cow::Owned(_));
        let (graph, zeroed_weights) = graph.without_subnormal_weights();
        let (part, parts) = split(gpu, &graph, precision)?;
        let ctx = Context::new(&part, &gpu.caps, precision);
        let clocks = Clocks::new(gpu);
        let (choices, mut notices) = tune::choose_kernels(gpu, &clocks, &ctx, tuner)?;
        let steps = choices.into_iter().map(|choice| step(&ctx, choice, parts)).collect();
        let plain = Model::new(gpu.clone(), &ctx, signature, parts, steps);
        clocks.keep_busy_during(|| plain.load())?;
        let model = tune::choose_overlap(plain, &ctx, &clocks, tuner)?;
        clocks.keep_busy_during(|| model.load())?;

        let mut notify = |code, message| notices.push(Notice { code, message });
        if let Err(message) = gpu.save_pipelines() {
            notify("pipeline_cache_unsaved", message);
        }
        let ahead = "the commands are encoded ahead of the call; every call uploads its input, computes and reads back";
        notify("encoded_ahead", ahead.into());
        if let Some(slices) = model.overlap.as_ref().map(|overlap| overlap.slices) {
            let first = format!("the upload time is that of the first of {slices} slices of the batch");
            notify("upload_overlapped", format!("{first}; the others go up during the compute time"));
        }
        if is_widened {
            notify(
                "integers_widened",
                "dynamically quantized layers round their inputs, then multiply in floats".into(),
            );
        }
        if parts > 1 {
            notify("batch_split", format!("the batch exceeds the adapter's binding size, and runs in {parts} parts"));
        }
        Ok(Self { model: Arc::new(model), zeroed_weights, notices })
    }
}

impl Prepared for PreparedModel {
    fn signature(&self) -> &Signature {
        &self.model.signature
    }

    fn zeroed_weights(&self) -> usize {
        self.zeroed_weights
    }

    fn notices(&self) -> Vec<Notice> {
        self.notices.clone()
    }

    fn stream(self: Arc<Self>) -> Result<Box<dyn Stream>, EngineError> {
        Ok(Box::new(GpuStream::new(self.model.clone())?))
    }
}

fn step(ctx: &Context, Choice { nodes, name, kernels, on_matrices }: Choice, parts: usize) -> Step {
    let values: HashSet<ValueId> = kernels.iter().flat_map(Kernel::values).map(|(id, _)| id).collect();
    let value_bytes: usize = values.iter().map(|&id| ctx.view(id).bytes()).sum();
    let table_bytes: usize = kernels.iter().flat_map(Kernel::tables).map(Table::bytes).sum();
    let busiest = nodes.iter().max_by_key(|node| ctx.graph.node_macs(node)).expect("a node");
    // Other kernels widen what they load.
    let precision = if on_matrices { Precision::F16 } else { Precision::F32 };
    let line = LayerTime {
        nodes: nodes.iter().map(|node| node.name.clone()).collect(),
        kernel: name,
        time: Duration::ZERO,
        macs: nodes.iter().map(|node| ctx.graph.node_macs(node)).sum::<u64>() * parts as u64,
        operand: Operand::of(busiest, precision),
        bytes: (table_bytes + parts * value_bytes) as u64,
    };
    Step { line, kernels }
}

/// The graph for the largest part of the batch whose tensors can all be bound, and the number of parts.
fn split<'a>(gpu: &Gpu, graph: &'a Graph, precision: Precision) -> Result<(Cow<'a, Graph>, usize), EngineError> {
    let limit = gpu.caps.max_tensor_bytes() as usize;
    let ctx = Context::new(graph, &gpu.caps, precision);
    let sizes = graph.value_ids().map(|id| (ctx.view(id).bytes(), id));
    let Some((bytes, id)) = sizes.max().filter(|(bytes, _)| *bytes > limit) else {
        return Ok((Cow::Borrowed(graph), 1));
    };
    let refuse = |reason: String| {
        let name = &graph.value(id).name;
        let device = &gpu.info.name;
        EngineError::Memory(format!(
            "{name} takes {bytes} bytes, but the GPU {device} can bind only {limit}, and {reason}"
        ))
    };
    let batch = graph.batch().unwrap_or(1);
    let max_batch = limit / bytes.div_ceil(batch);
    if max_batch == 0 || graph.constant(id).is_some() {
        return Err(refuse("not even a batch of 1 would fit".into()));
    }
    // Parts that divide the batch leave no padding to compute.
    let fewest = batch.div_ceil(max_batch);
    let parts = (fewest..=2 * fewest).find(|&parts| batch.is_multiple_of(parts)).unwrap_or(fewest);
    let part = graph
        .with_batch(batch.div_ceil(parts))
        .map_err(|error| refuse(format!("the batch cannot be split ({error}); a batch of {max_batch} would fit")))?;
    Ok((Cow::Owned(part), parts))
}
