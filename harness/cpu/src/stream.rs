//! A prepared model, and the streams that run it.
//!
//! A batch of independent images runs in parts of one or a few, which keeps activations in cache. While there is a
//! part for every thread, each runs its own and no thread waits for another; all threads share each of the rest.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use icbench_engine::{DeviceTimes, EngineError, LayerTime, Prepared, Scope, Signature, Stream, Tuner};
use icbench_graph::{Graph, Tensor};

use crate::isa::Isa;
use crate::memory::{Base, Buffer};
use crate::plan::Plan;
use crate::pool::Pool;
use crate::program::{Step, Workspace};

/// The images in a part of a large batch. They share each pass over the weights, which is all that a classifier costs.
const GROUP: usize = 4;

/// Steps, and how many parts they are run on.
struct Share {
    steps: Vec<Step>,
    parts: usize,
}

pub struct Model {
    signature: Signature,
    zeroed_weights: usize,
    threads: usize,
    constants: Buffer,
    arena: usize,
    /// The bytes of one part in each port.
    ports: Vec<usize>,
    /// The first parts, one to a thread.
    apart: Share,
    /// The remaining parts, each on all threads.
    together: Share,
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
        let (part, parts) = part_of_batch(&graph, &signature, threads).unzip();
        let (plan, parts) = (Plan::new(isa, part.as_ref().unwrap_or(&graph))?, parts.unwrap_or(1));
        let mut share = |parts: usize, threads: usize| {
            let steps = if parts == 0 { Ok(Vec::new()) } else { plan.steps(threads, scope, tuner) };
            steps.map(|steps| Share { steps, parts })
        };
        let shared = if threads == 1 { parts } else { parts % threads };
        let (apart, together) = (share(parts - shared, 1)?, share(shared, threads)?);
        let Plan { constants, arena, ports, .. } = plan;
        Ok(Self { signature, zeroed_weights, threads, constants, arena, ports, apart, together })
    }
}

/// The graph for one part of the batch and the number of parts, if there are several images and they are independent.
fn part_of_batch(graph: &Graph, signature: &Signature, threads: usize) -> Option<(Graph, usize)> {
    let images = *signature.inputs.first()?.ty.shape.first().filter(|&&images| images > 1)?;
    let together = if images.is_multiple_of(GROUP * threads) { GROUP } else { 1 };
    let (part, parts) = (graph.with_batch(together).ok()?, images / together);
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

    fn stream(self: Arc<Self>) -> Result<Box<dyn Stream>, EngineError> {
        let crew = |share: &Share, threads: usize| {
            let mut workspace = Workspace::new(if share.parts == 0 { 0 } else { self.arena }, threads)?;
            workspace.reserve(&share.steps)?;
            Ok::<_, EngineError>(Crew { workspace, bases: Vec::with_capacity(self.ports.len()), times: Vec::new() })
        };
        Ok(Box::new(CpuStream {
            ports: port_sizes(&self.signature).map(Buffer::new).collect::<Result<_, _>>()?,
            pool: Pool::new(self.threads)?,
            apart: (0..self.threads).map(|_| crew(&self.apart, 1).map(Mutex::new)).collect::<Result<_, _>>()?,
            together: crew(&self.together, self.threads)?,
            model: self,
        }))
    }
}

/// What one thread, or all together, need to run a part.
struct Crew {
    workspace: Workspace,
    bases: Vec<Base>,
    /// Each step's time so far; empty unless profiling.
    times: Vec<Duration>,
}

impl Crew {
    /// # Safety
    /// The crew was made for `share`, `ports` are those of a stream of `model`, and no other thread has `part`.
    unsafe fn run(&mut self, model: &Model, share: &Share, ports: &[Buffer], part: usize, pool: Option<&mut Pool>) {
        let base = |(port, bytes): (&Buffer, &usize)| Base(port.as_ptr().wrapping_add(part * bytes));
        self.bases.clear();
        self.bases.extend(ports.iter().zip(&model.ports).map(base));
        // SAFETY: the caller vouches for the workspace, and these bytes of the ports are this part's alone.
        unsafe { self.workspace.run(&share.steps, &model.constants, &self.bases, pool, &mut self.times) }
    }
}

struct CpuStream {
    model: Arc<Model>,
    /// Inputs, outputs and probes, for the whole batch.
    ports: Vec<Buffer>,
    pool: Pool,
    apart: Vec<Mutex<Crew>>,
    together: Crew,
}

impl CpuStream {
    fn crews_apart(&mut self) -> impl Iterator<Item = &mut Crew> {
        self.apart.iter_mut().map(|crew| crew.get_mut().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Stream for CpuStream {
    fn input_mut(&mut self, index: usize) -> Result<&mut [u8], EngineError> {
        Ok(self.ports[..self.model.signature.inputs.len()][index].values_mut())
    }

    fn run(&mut self) -> Result<Option<DeviceTimes>, EngineError> {
        let (model, ports, next) = (&*self.model, &self.ports[..], AtomicUsize::new(0));
        if model.apart.parts > 0 {
            self.pool.run(model.threads, &|thread| {
                let mut crew = self.apart[thread].lock().unwrap_or_else(PoisonError::into_inner);
                while let Some(part) = Some(next.fetch_add(1, Relaxed)).filter(|&part| part < model.apart.parts) {
                    // SAFETY: the counter hands out each part once.
                    unsafe { crew.run(model, &model.apart, ports, part, None) };
                }
            });
        }
        for part in model.apart.parts..model.apart.parts + model.together.parts {
            // SAFETY: the parts run one after another.
            unsafe { self.together.run(model, &model.together, ports, part, Some(&mut self.pool)) };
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
        self.crews_apart().for_each(|crew| crew.times = vec![Duration::ZERO; model.apart.steps.len()]);
        self.together.times = vec![Duration::ZERO; model.together.steps.len()];
        self.run()?;
        // Threads that run apart do so side by side, so a step's share of the wall time is their mean.
        let apart: Vec<_> = self.crews_apart().map(|crew| std::mem::take(&mut crew.times)).collect();
        let mean = |step: usize| apart.iter().map(|times| times[step]).sum::<Duration>() / model.threads as u32;
        let times = [(0..model.apart.steps.len()).map(mean).collect(), std::mem::take(&mut self.together.times)];
        let layers = [&model.apart, &model.together].into_iter().zip(times).flat_map(|(share, times)| {
            share.steps.iter().zip(times).map(|(Step { label, .. }, time)| {
                let (macs, bytes) = (label.macs * share.parts as u64, label.bytes * share.parts as u64);
                LayerTime { time, macs, bytes, ..label.clone() }
            })
        });
        Ok(layers.collect())
    }
}
