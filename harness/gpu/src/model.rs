//! A model's chosen kernels and their memory plan.

use std::sync::Arc;

use icbench_engine::{EngineError, LayerTime, Signature};
use icbench_graph::ValueId;

use crate::context::Context;
use crate::device::Gpu;
use crate::kernel::{Kernel, View};
use crate::memory::MemoryPlan;
use crate::overlap::Overlap;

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
}

impl Model {
    pub fn new(gpu: Arc<Gpu>, ctx: &Context, signature: Signature, parts: usize, steps: Vec<Step>) -> Self {
        let views = |ids: &[ValueId]| ids.iter().map(|&id| ctx.view(id)).collect();
        let inputs = views(ctx.graph.inputs());
        let outputs = views(ctx.graph.outputs());
        let probes = views(ctx.graph.probes());
        let memory = MemoryPlan::new(ctx, steps.iter().flat_map(|step| &step.kernels), 0);
        Self { gpu, signature, parts, steps, overlap: None, memory, inputs, outputs, probes }
    }

    pub fn with_overlap(&self, ctx: &Context, overlap: Overlap) -> Self {
        let memory = MemoryPlan::new(ctx, self.kernels(), overlap.prefix);
        Self { overlap: Some(overlap), memory, ..self.clone() }
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.steps.iter().flat_map(|step| &step.kernels)
    }

    /// Compiles the kernels, and moves their weights to the device.
    pub fn load(&self) -> Result<(), EngineError> {
        let kernels = || self.kernels().chain(self.overlap.iter().flat_map(|overlap| &overlap.kernels));
        self.gpu.compile_for_streams(&kernels().map(|kernel| &kernel.shader).collect::<Vec<_>>());
        for table in kernels().flat_map(Kernel::tables) {
            table.buffer(&self.gpu)?;
        }
        self.gpu.run(self.gpu.encoder())
    }
}
