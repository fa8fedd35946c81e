//! A prepared model: its chosen kernels and their memory plan.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use icbench_engine::{EngineError, LayerTime, Notice, Precision, Prepared, Signature, Stream, Tuner};
use icbench_graph::{Graph, ValueId};

use crate::clocks::Clocks;
use crate::device::Gpu;
use crate::kernel::{Kernel, Operand, View};
use crate::memory::MemoryPlan;
use crate::overlap::{self, Overlap};
use crate::site::Site;
use crate::stream::GpuStream;
use crate::tune::{self, Choice};

/// One line of a profile, and the kernels behind it.
#[derive(Clone)]
pub struct Step {
    pub line: LayerTime,
    pub kernels: Vec<Kernel>,
}

#[derive(Clone)]
pub struct Model {
    pub gpu: Arc<Gpu>,
    pub signature: Signature,
    /// How many equal parts of the batch run one after another. The other fields describe one part.
    pub parts: usize,
    pub steps: Vec<Step>,
    pub overlap: Option<Overlap>,
    pub memory: MemoryPlan,
    pub inputs: Vec<View>,
    pub outputs: Vec<View>,
    pub probes: Vec<View>,
    zeroed: usize,
    notices: Vec<Notice>,
}

impl Model {
    pub fn new(gpu: Arc<Gpu>, graph: &Graph, precision: Precision, tuner: &mut Tuner) -> Result<Self, EngineError> {
        let signature = Signature::of(graph);
        let (graph, zeroed) = graph.without_subnormal_weights();
        let (part, parts) = split(&gpu, &graph, precision)?;
        let site = Site::new(&part, &gpu.abilities, precision);
        let clocks = Clocks::new(&gpu);
        let (choices, notices) = tune::choose(&gpu, &clocks, &site, tuner)?;
        let steps: Vec<_> = choices.into_iter().map(|choice| step(&site, choice, parts)).collect();
        let kernels: Vec<_> = steps.iter().flat_map(|step| &step.kernels).collect();
        let views = |ids: &[ValueId]| ids.iter().map(|&id| site.view(id)).collect();
        let (inputs, outputs, probes) = (views(part.inputs()), views(part.outputs()), views(part.probes()));
        let memory = MemoryPlan::new(&site, &kernels, 0);
        let plain = Self {
            gpu: gpu.clone(),
            signature,
            parts,
            steps,
            overlap: None,
            memory,
            inputs,
            outputs,
            probes,
            zeroed,
            notices,
        };
        clocks.held_up(|| plain.load())?;
        let mut model = overlap::choose(plain, &site, &clocks, tuner)?;
        clocks.held_up(|| model.load())?;
        model
            .notices
            .extend(gpu.save_pipelines().err().map(|message| Notice { code: "pipeline_cache_unsaved", message }));
        Ok(model)
    }

    pub fn with_overlap(&self, site: &Site, overlap: Overlap) -> Self {
        let memory = MemoryPlan::new(site, &self.kernels().collect::<Vec<_>>(), overlap.front);
        Self { overlap: Some(overlap), memory, ..self.clone() }
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.steps.iter().flat_map(|step| &step.kernels)
    }

    /// Compiles the kernels, and moves their weights to the device.
    fn load(&self) -> Result<(), EngineError> {
        let kernels: Vec<_> = self.kernels().chain(self.overlap.iter().flat_map(|overlap| &overlap.kernels)).collect();
        let shaders: Vec<_> = kernels.iter().map(|kernel| &kernel.shader).collect();
        self.gpu.compile_for_streams(&shaders);
        for operand in kernels.iter().flat_map(|kernel| &kernel.operands) {
            if let Operand::Table(table) = operand {
                table.buffer(&self.gpu)?;
            }
        }
        self.gpu.run(self.gpu.encoder())
    }
}

impl Prepared for Model {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn zeroed_weights(&self) -> usize {
        self.zeroed
    }

    fn notices(&self) -> Vec<Notice> {
        let ahead = Notice {
            code: "encoded_ahead",
            message:
                "the commands are encoded ahead of the call; every call uploads its input, computes and reads back"
                    .into(),
        };
        let overlapped = self.overlap.as_ref().map(|overlap| Notice {
            code: "upload_overlapped",
            message: format!(
                "the upload time is that of the first of {} slices of the batch; the others go up during the compute time",
                overlap.slices
            ),
        });
        let split = (self.parts > 1).then(|| Notice {
            code: "batch_split",
            message: format!("the batch exceeds the adapter's binding size, and runs in {} parts", self.parts),
        });
        self.notices.iter().cloned().chain([ahead]).chain(overlapped).chain(split).collect()
    }

    fn stream(self: Arc<Self>) -> Result<Box<dyn Stream>, EngineError> {
        Ok(Box::new(GpuStream::new(self)?))
    }
}

fn step(site: &Site, Choice { nodes, name, kernels }: Choice, parts: usize) -> Step {
    let mut values: Vec<_> = kernels.iter().flat_map(Kernel::values).map(|(id, _)| id).collect();
    values.sort_unstable();
    values.dedup();
    let table_bytes = |operand: &Operand| if let Operand::Table(table) = operand { table.bytes() } else { 0 };
    let tables: usize = kernels.iter().flat_map(|kernel| &kernel.operands).map(table_bytes).sum();
    let line = LayerTime {
        nodes: nodes.iter().map(|node| node.name.clone()).collect(),
        kernel: name,
        time: Duration::ZERO,
        macs: nodes.iter().map(|node| site.graph.node_macs(node)).sum::<u64>() * parts as u64,
        bytes: (tables + parts * values.iter().map(|&id| site.view(id).bytes()).sum::<usize>()) as u64,
    };
    Step { line, kernels }
}

/// The graph for the largest part of the batch whose tensors can all be bound, and the number of parts.
fn split<'a>(gpu: &Gpu, graph: &'a Graph, precision: Precision) -> Result<(Cow<'a, Graph>, usize), EngineError> {
    let limit = gpu.abilities.max_tensor_bytes() as usize;
    let site = Site::new(graph, &gpu.abilities, precision);
    let sizes = graph.value_ids().map(|id| (site.view(id).bytes(), id));
    let Some((bytes, id)) = sizes.max().filter(|(bytes, _)| *bytes > limit) else {
        return Ok((Cow::Borrowed(graph), 1));
    };
    let refuse = |reason: String| {
        let (name, device) = (&graph.value(id).name, &gpu.info.name);
        EngineError::Memory(format!(
            "{name} takes {bytes} bytes, but the GPU {device} can bind only {limit}, and {reason}"
        ))
    };
    let batch = graph.batch().unwrap_or(1);
    let most = limit / bytes.div_ceil(batch);
    if most == 0 || graph.constant(id).is_some() {
        return Err(refuse("not even a batch of 1 would fit".into()));
    }
    // Parts that divide the batch leave no padding to compute.
    let fewest = batch.div_ceil(most);
    let parts = (fewest..=2 * fewest).find(|&parts| batch.is_multiple_of(parts)).unwrap_or(fewest);
    let part = graph
        .with_batch(batch.div_ceil(parts))
        .map_err(|error| refuse(format!("the batch cannot be split ({error}); a batch of {most} would fit")))?;
    Ok((Cow::Owned(part), parts))
}
