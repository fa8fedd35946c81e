//! Runs a model: one submission a batch, which is replayed, or else encoded while the one before it ran.

mod port;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use icbench_engine::{DeviceTimes, EngineError, LayerTime, Stream};
use icbench_graph::{Tensor, ValueId};

use self::port::{Direction, Port};
use crate::device::{Dispatch, Replay, Timeline};
use crate::kernel::{Kernel, Operand, View};
use crate::model::Model;

/// A kernel writes an output of up to this size straight to the host, which saves a dispatch. Its scattered stores
/// would take longer than that for a larger one.
const MAX_DIRECT_BYTES: usize = 16 << 10;

/// The dispatches for one part of the batch.
struct Part {
    upload: Vec<Dispatch>,
    compute: Vec<Dispatch>,
    readback: Vec<Dispatch>,
    /// The upload and the kernels without any overlap, for profiles.
    plain_upload: Vec<Dispatch>,
    layers: Vec<Dispatch>,
}

impl Part {
    fn sections(&self) -> [&[Dispatch]; 3] {
        [&self.upload, &self.compute, &self.readback]
    }

    fn steps(&self, model: &Model) -> Vec<&[Dispatch]> {
        let mut rest = &self.layers[..];
        model.steps.iter().filter_map(|step| rest.split_off(..step.kernels.len())).collect()
    }
}

pub struct GpuStream {
    model: Arc<Model>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    /// For each probe, the buffer of each part.
    probes: Vec<Vec<wgpu::Buffer>>,
    parts: Vec<Part>,
    replay: Option<Replay>,
    /// A replay with a timestamp after each step, once a profile has asked for it.
    profiler: Option<Replay>,
    timeline: Timeline,
    next: Option<wgpu::CommandBuffer>,
    /// Whether the last run failed. After a timeout the device may still be writing the outputs.
    failed: bool,
}

impl GpuStream {
    pub fn new(model: Arc<Model>) -> Result<Self, EngineError> {
        let gpu = &model.gpu;
        let buffers = allocate(&model)?;
        let places = |view: &View| -> Result<Vec<_>, EngineError> {
            let place = |buffers: &Vec<wgpu::Buffer>| match &view.operand {
                Operand::Value(id) => Ok(buffers[model.memory.slots[id]].clone()),
                Operand::Table(table) => table.buffer(gpu),
                Operand::Scratch { .. } | Operand::Given => unreachable!("a graph's value is computed or constant"),
            };
            buffers.iter().map(place).collect()
        };
        let ports = |direction, views: &[View], ports: &[icbench_engine::Port]| -> Result<Vec<_>, EngineError> {
            let port = |(view, port): (&View, &icbench_engine::Port)| {
                Port::new(gpu, direction, port.ty.bytes(), view.bytes(), places(view)?)
            };
            views.iter().zip(ports).map(port).collect()
        };
        let inputs = ports(Direction::Upload, &model.inputs, &model.signature.inputs)?;
        let outputs = ports(Direction::Readback, &model.outputs, &model.signature.outputs)?;
        let probes = model.probes.iter().map(places).collect::<Result<_, _>>()?;

        let host = inputs.first().and_then(Port::pinned);
        let overlap = model.overlap.as_ref().filter(|_| host.is_some());
        let direct = |(view, port): (&View, &Port)| Some((direct_output(&model, view)?, port.pinned()?.clone()));
        let direct: HashMap<_, _> = model.outputs.iter().zip(&outputs).filter_map(direct).collect();
        let is_copied = |view: &View| !matches!(view.operand, Operand::Value(id) if direct.contains_key(&id));
        let copied: Vec<_> = outputs.iter().zip(&model.outputs).filter(|(_, view)| is_copied(view)).collect();
        let mut parts = Vec::new();
        for (index, buffers) in buffers.iter().enumerate() {
            let uploads = |max_bytes| -> Result<Vec<_>, EngineError> {
                inputs.iter().filter_map(|port| port.transfer(gpu, index, max_bytes).transpose()).collect()
            };
            let buffer_of = |id| Ok(direct.get(&id).unwrap_or(&buffers[model.memory.slots[&id]]).clone());
            let bind = |kernel: &Kernel| kernel.bind(gpu, host.as_slice(), buffer_of);
            let layers: Vec<_> = model.kernels().map(bind).collect::<Result<_, _>>()?;
            let plain_upload = uploads(usize::MAX)?;
            let (upload, compute) = match overlap {
                Some(overlap) => {
                    let prefix: Vec<_> = overlap.kernels.iter().map(bind).collect::<Result<_, _>>()?;
                    (uploads(overlap.first_bytes)?, [&prefix, &layers[overlap.prefix..]].concat())
                }
                None => (plain_upload.clone(), layers.clone()),
            };
            let readback = copied.iter().filter_map(|(port, _)| port.transfer(gpu, index, usize::MAX).transpose());
            let readback = readback.collect::<Result<_, _>>()?;
            parts.push(Part { upload, compute, readback, plain_upload, layers });
        }
        let sections: Vec<_> = parts.iter().flat_map(Part::sections).collect();
        let pinned = inputs.iter().chain(&outputs).all(|port| port.pinned().is_some());
        let replay = if pinned { Replay::new(gpu, &sections)? } else { None };
        let timeline = if replay.is_some() { Timeline::untimed() } else { Timeline::new(gpu, sections.len())? };
        Ok(Self { model, inputs, outputs, probes, parts, replay, profiler: None, timeline, next: None, failed: false })
    }

    fn submit_and_wait(&mut self) -> Result<Option<DeviceTimes>, EngineError> {
        let gpu = &self.model.gpu;
        if let Some(replay) = &mut self.replay {
            return Ok(replay.run(gpu)?.map(|sections| self.device_times(&sections)));
        }
        gpu.check()?;
        self.inputs.iter_mut().try_for_each(|port| port.copy_staged(gpu))?;
        let pending = gpu.submit(self.next.take().unwrap_or_else(|| self.encode()));
        self.next = Some(self.encode());
        gpu.wait(&pending)?;
        self.outputs.iter_mut().try_for_each(|port| port.copy_staged(gpu))?;
        Ok(self.timeline.read(gpu)?.map(|sections| self.device_times(&sections)))
    }

    fn encode(&self) -> wgpu::CommandBuffer {
        let mut encoder = self.model.gpu.encoder();
        for (index, part) in self.parts.iter().enumerate() {
            self.inputs.iter().for_each(|port| port.record(&mut encoder, index));
            self.timeline.record(&mut encoder, 3 * index, &part.sections());
            self.outputs.iter().for_each(|port| port.record(&mut encoder, index));
        }
        self.timeline.resolve(&mut encoder);
        encoder.finish()
    }

    /// The time of each step of each part, where a replay can tell. Its timestamps cost less than wgpu's.
    fn replay_steps(&mut self) -> Result<Option<Vec<Vec<Duration>>>, EngineError> {
        let gpu = &self.model.gpu;
        let steps = self.model.steps.len();
        if self.replay.is_some() && self.profiler.is_none() && gpu.caps.has(wgpu::Features::TIMESTAMP_QUERY) {
            let mut sections: Vec<&[Dispatch]> = Vec::new();
            for part in &self.parts {
                sections.push(&part.plain_upload);
                sections.extend(part.steps(&self.model));
                sections.push(&part.readback);
            }
            self.profiler = Replay::new(gpu, &sections)?;
        }
        let Some(profiler) = &mut self.profiler else { return Ok(None) };
        Ok(profiler.run(gpu)?.map(|times| times.chunks(steps + 2).map(|part| part[1..=steps].to_vec()).collect()))
    }

    /// The time of each step of each part.
    fn encode_steps(&mut self) -> Result<Vec<Vec<Duration>>, EngineError> {
        let gpu = &self.model.gpu;
        let mut times = Vec::new();
        self.inputs.iter_mut().try_for_each(|port| port.copy_staged(gpu))?;
        for (index, part) in self.parts.iter().enumerate() {
            let mut encoder = gpu.encoder();
            self.inputs.iter().for_each(|port| port.record(&mut encoder, index));
            Timeline::untimed().record(&mut encoder, 0, &[&part.plain_upload]);
            gpu.run(encoder)?;

            let steps = part.steps(&self.model);
            times.push(Timeline::new(gpu, steps.len())?.measure(gpu, &steps)?);

            let mut encoder = gpu.encoder();
            Timeline::untimed().record(&mut encoder, 0, &[&part.readback]);
            self.outputs.iter().for_each(|port| port.record(&mut encoder, index));
            gpu.run(encoder)?;
        }
        self.outputs.iter_mut().try_for_each(|port| port.copy_staged(gpu))?;
        Ok(times)
    }

    /// Staged transfers are copies outside the timed passes, and have no time of their own.
    fn device_times(&self, sections: &[Duration]) -> DeviceTimes {
        let sum = |first: usize| sections.iter().skip(first).step_by(3).sum();
        DeviceTimes {
            total: sections.iter().sum(),
            upload: self.inputs.iter().all(|port| port.pinned().is_some()).then(|| sum(0)),
            compute: sum(1),
            readback: self.outputs.iter().all(|port| port.pinned().is_some()).then(|| sum(2)),
        }
    }
}

/// The value of `output`, if it is small and nothing on the device needs it. Bytes are stored with atomics, which a bus
/// may lack.
fn direct_output(model: &Model, output: &View) -> Option<ValueId> {
    let Operand::Value(id) = output.operand else { return None };
    let exposed = model.inputs.iter().chain(&model.outputs).chain(&model.probes);
    let roles = exposed.filter(|view| matches!(view.operand, Operand::Value(other) if other == id)).count();
    let is_read = model.kernels().flat_map(Kernel::values).any(|value| value == (id, false));
    let suits = output.format.is_float() && output.bytes() <= MAX_DIRECT_BYTES;
    (suits && model.parts == 1 && roles == 1 && !is_read).then_some(id)
}

/// The planned buffers for each part. Parts share all but their probes, which must outlast the run.
fn allocate(model: &Model) -> Result<Vec<Vec<wgpu::Buffer>>, EngineError> {
    let gpu = &model.gpu;
    let memory = &model.memory;
    let first = memory.sizes.iter().map(|&bytes| gpu.storage(bytes)).collect::<Result<Vec<_>, _>>()?;
    let mut parts = vec![first; model.parts];
    for buffers in &mut parts[1..] {
        for probe in &model.probes {
            if let Operand::Value(id) = probe.operand {
                buffers[memory.slots[&id]] = gpu.storage(probe.bytes() as u64)?;
            }
        }
    }
    Ok(parts)
}

impl Stream for GpuStream {
    fn input_mut(&mut self, index: usize) -> Result<&mut [u8], EngineError> {
        self.model.gpu.check()?;
        Ok(self.inputs[index].bytes_mut())
    }

    fn run(&mut self) -> Result<Option<DeviceTimes>, EngineError> {
        let times = self.submit_and_wait();
        self.failed = times.is_err();
        times
    }

    /// Empty after a run that failed.
    fn output(&self, index: usize) -> &[u8] {
        if self.failed { &[] } else { self.outputs[index].bytes() }
    }

    fn probe(&mut self, index: usize) -> Result<Tensor, EngineError> {
        let mut tensor = Tensor::zeros(self.model.signature.probes[index].ty.clone());
        for (bytes, buffer) in
            tensor.bytes_mut().chunks_mut(self.model.probes[index].bytes().max(1)).zip(&self.probes[index])
        {
            self.model.gpu.download(buffer, bytes)?;
        }
        Ok(tensor)
    }

    fn profile(&mut self) -> Result<Vec<LayerTime>, EngineError> {
        let mut lines: Vec<_> = self.model.steps.iter().map(|step| step.line.clone()).collect();
        let parts = self.replay_steps().transpose().unwrap_or_else(|| self.encode_steps());
        self.failed = parts.is_err();
        for times in parts? {
            lines.iter_mut().zip(times).for_each(|(line, time)| line.time += time);
        }
        Ok(lines)
    }
}
