//! A prepared model, and the streams that run it.
//!
//! A batch of independent images runs in parts of one or a few, which keeps activations in cache. While there is a
//! part for every thread, each runs its own and no thread waits for another; all threads share each of the rest.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use icbench_engine::{DeviceTimes, EngineError, LayerTime, Notice, Operand, Prepared, Scope, Signature, Stream, Tuner};
use icbench_graph::{Graph, Tensor};

use crate::check::Checked;
use crate::isa::Isa;
use crate::memory::Buffer;
use crate::plan::Plan;
use crate::pool::Pool;
use crate::program::Step;
use crate::workspace::Workspace;

/// The images in a part of a large batch. They share each pass over the weights, which is all that a classifier costs.
const MICRO_BATCH: usize = 4;

/// A program, and the parts of the batch that it computes.
struct Phase {
    program: Checked,
    parts: Range<usize>,
}

pub struct Model {
    signature: Signature,
    zeroed_weights: usize,
    threads: usize,
    /// The first parts, one to a thread.
    data_parallel: Phase,
    /// The remaining parts, each on all threads.
    intra_op: Phase,
}

impl Model {
    pub fn new(
        isa: &'static Isa,
        graph: &Graph,
        threads: usize,
        scope: &Scope,
        tuner: &mut Tuner,
    ) -> Result<Self, EngineError> {
        let signature = Signature::of(graph);
        let (graph, zeroed_weights) = graph.without_subnormal_weights();
        let split = part_of_batch(&graph, &signature, threads);
        let (graph, parts) = split.as_ref().map_or((&*graph, 1), |(part, parts)| (part, *parts));
        let plan = Plan::new(isa, graph)?;
        let mut phase = |parts: Range<usize>, threads: usize| {
            let steps = if parts.is_empty() { Vec::new() } else { plan.steps(threads, scope, tuner)? };
            Checked::new(steps, &plan.regions).map(|program| Phase { program, parts })
        };
        let first_shared = if threads == 1 { 0 } else { parts - parts % threads };
        let data_parallel = phase(0..first_shared, 1)?;
        let intra_op = phase(first_shared..parts, threads)?;
        Ok(Self { signature, zeroed_weights, threads, data_parallel, intra_op })
    }
}

/// The graph for one part of the batch and the number of parts, if there are several images and they are independent.
fn part_of_batch(graph: &Graph, signature: &Signature, threads: usize) -> Option<(Graph, usize)> {
    let images = *signature.inputs.first()?.ty.shape.first().filter(|&&images| images > 1)?;
    let size = if images.is_multiple_of(MICRO_BATCH * threads) { MICRO_BATCH } else { 1 };
    let part = graph.with_batch(size).ok()?;
    let parts = images / size;
    let sizes = port_sizes(&Signature::of(&part)).map(|bytes| bytes * parts).collect::<Vec<_>>();
    port_sizes(signature).eq(sizes).then_some((part, parts))
}

fn port_sizes(signature: &Signature) -> impl Iterator<Item = usize> {
    signature.inputs.iter().chain(&signature.outputs).chain(&signature.probes).map(|port| port.ty.bytes())
}

impl Prepared for Model {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn zeroed_weights(&self) -> usize {
        self.zeroed_weights
    }

    fn notices(&self) -> Vec<Notice> {
        let mut steps = [&self.data_parallel, &self.intra_op].into_iter().flat_map(|phase| phase.program.steps());
        let refusal = Isa::amx_refusal().filter(|_| steps.any(|step| step.label.operand != Operand::F32));
        let notice = |refusal| Notice { code: "amx_refused", message: format!("{refusal}; vectors multiply instead") };
        refusal.map(notice).into_iter().collect()
    }

    fn stream(self: Arc<Self>) -> Result<Box<dyn Stream>, EngineError> {
        let workspace = |phase: &Phase, threads: usize| {
            let mut workspace = Workspace::new(threads)?;
            workspace.reserve(&phase.program).map(|()| workspace)
        };
        let own = (0..self.threads).map(|_| workspace(&self.data_parallel, 1).map(Mutex::new));
        Ok(Box::new(CpuStream {
            ports: port_sizes(&self.signature).map(Buffer::new).collect::<Result<_, _>>()?,
            pool: Pool::new(self.threads)?,
            data_parallel: own.collect::<Result<_, _>>()?,
            intra_op: workspace(&self.intra_op, self.threads)?,
            model: self,
        }))
    }
}

struct CpuStream {
    model: Arc<Model>,
    /// Inputs, outputs and probes, for the whole batch.
    ports: Vec<Buffer>,
    pool: Pool,
    /// One for each thread.
    data_parallel: Vec<Mutex<Workspace>>,
    intra_op: Workspace,
}

impl CpuStream {
    fn data_parallel_times(&mut self) -> impl Iterator<Item = &mut Vec<Duration>> {
        self.data_parallel.iter_mut().map(|own| &mut own.get_mut().unwrap_or_else(PoisonError::into_inner).times)
    }
}

impl Stream for CpuStream {
    fn input_mut(&mut self, index: usize) -> Result<&mut [u8], EngineError> {
        Ok(self.ports[..self.model.signature.inputs.len()][index].values_mut())
    }

    fn run(&mut self) -> Result<Option<DeviceTimes>, EngineError> {
        let Model { threads, data_parallel, intra_op, .. } = &*self.model;
        let next = AtomicUsize::new(0);
        if !data_parallel.parts.is_empty() {
            self.pool.run(*threads, &|thread| {
                let mut workspace = self.data_parallel[thread].lock().unwrap_or_else(PoisonError::into_inner);
                while let Some(part) = data_parallel.parts.clone().nth(next.fetch_add(1, Relaxed)) {
                    // SAFETY: the counter hands out each part once.
                    unsafe { workspace.run(&data_parallel.program, &self.ports, part, None) };
                }
            });
        }
        for part in intra_op.parts.clone() {
            // SAFETY: the parts run one after another.
            unsafe { self.intra_op.run(&intra_op.program, &self.ports, part, Some(&mut self.pool)) };
        }
        Ok(None)
    }

    fn output(&self, index: usize) -> &[u8] {
        self.ports[self.model.signature.inputs.len() + index].bytes()
    }

    fn probe(&mut self, index: usize) -> Result<Tensor, EngineError> {
        let signature = &self.model.signature;
        let mut tensor = Tensor::zeros(signature.probes[index].ty.clone());
        tensor.bytes_mut().copy_from_slice(self.output(signature.outputs.len() + index));
        Ok(tensor)
    }

    fn profile(&mut self) -> Result<Vec<LayerTime>, EngineError> {
        let model = Arc::clone(&self.model);
        let zeros = |phase: &Phase| vec![Duration::ZERO; phase.program.steps().len()];
        self.data_parallel_times().for_each(|times| *times = zeros(&model.data_parallel));
        self.intra_op.times = zeros(&model.intra_op);
        self.run()?;
        // Data-parallel threads run side by side, so a step's share of the wall time is their mean.
        let mut means = zeros(&model.data_parallel);
        for times in self.data_parallel_times().map(std::mem::take) {
            means.iter_mut().zip(times).for_each(|(mean, time)| *mean += time / model.threads as u32);
        }
        let intra_op = std::mem::take(&mut self.intra_op.times);
        let mut layers = Vec::new();
        for (phase, times) in [(&model.data_parallel, means), (&model.intra_op, intra_op)] {
            let parts = phase.parts.len() as u64;
            for (Step { label, .. }, time) in phase.program.steps().iter().zip(times) {
                layers.push(LayerTime { time, macs: label.macs * parts, bytes: label.bytes * parts, ..label.clone() });
            }
        }
        Ok(layers)
    }
}
