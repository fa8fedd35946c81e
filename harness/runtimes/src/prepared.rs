//! A runtime's instances as a prepared model and its streams.

use std::sync::{Arc, Mutex, PoisonError};

use half::f16;
use half::slice::HalfFloatSliceExt;
use icbench_engine::{
    DeviceTimes, EngineError, LayerTime, ModelSource, Notice, Port, Precision, Prepared, Signature, Stream,
};
use icbench_graph::{Graph, Tensor};

use crate::Runtime;
use crate::instance::{Fallible, Instance, Job, Outputs};

/// Each stream has an instance of its own, and so its own threads and its own copy of the weights.
pub struct Model {
    runtime: Runtime,
    job: Job,
    signature: Signature,
    macs: u64,
    threads: Option<usize>,
    precision: Option<Precision>,
    notices: Vec<Notice>,
    /// For each of the signature's ports, the runtime's index.
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    /// The instance that showed that the model loads, until a stream takes it.
    first: Mutex<Option<Box<dyn Instance>>>,
}

impl Model {
    pub fn new(runtime: Runtime, job: Job, signature: Signature, source: ModelSource<'_>) -> Result<Self, EngineError> {
        let first = runtime.compile(&job)?;
        let refuse = |cause: String| runtime.failure("load", cause);
        let names: Vec<_> = first.inputs().iter().map(|port| port.name.clone()).collect();
        let inputs = positions(&signature.inputs, &names).map_err(refuse)?;
        let mut in_file_order = signature.outputs.clone();
        in_file_order.swap(0, source.first_output);
        let mut outputs = positions(&in_file_order, first.output_names()).map_err(refuse)?;
        outputs.swap(0, source.first_output);
        let macs = source.graph.map_or(0, Graph::macs);
        for (Port { name, ty }, &index) in signature.inputs.iter().zip(&inputs) {
            let taken = &first.inputs()[index].ty;
            if (&taken.shape, taken.dtype()) != (&ty.shape, ty.dtype()) {
                return Err(refuse(format!("it takes {taken} as `{name}`, and {ty} was expected")));
            }
        }
        let mut notices = runtime.loaded.library.review(&job).map_err(|cause| runtime.failure("load", cause))?;
        let threads = first.threads();
        notices.extend(threads.filter(|&taken| taken < job.threads).map(|taken| {
            let title = runtime.loaded.kind.title();
            let message = format!("{title} takes {taken} of the {} threads that it was offered", job.threads);
            Notice { code: "fewer_threads", message }
        }));
        let precision = first.precision();
        let first = Mutex::new(Some(first));
        Ok(Self { runtime, job, signature, macs, threads, precision, notices, inputs, outputs, first })
    }
}

/// Where each port is among `names`. Runtimes may reorder ports, or rename them, but they do not do both.
fn positions(ports: &[Port], names: &[String]) -> Result<Vec<usize>, String> {
    if ports.len() != names.len() {
        return Err(format!("it has the tensors {names:?} where {} were expected", ports.len()));
    }
    let by_name: Vec<_> = ports.iter().filter_map(|port| names.iter().position(|name| *name == port.name)).collect();
    let in_order = 0..names.len();
    Ok(if in_order.clone().all(|index| by_name.contains(&index)) { by_name } else { in_order.collect() })
}

impl Prepared for Model {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn threads(&self) -> Option<usize> {
        self.threads
    }

    fn precision(&self) -> Option<Precision> {
        self.precision
    }

    fn notices(&self) -> Vec<Notice> {
        self.notices.clone()
    }

    fn stream(self: Arc<Self>) -> Result<Box<dyn Stream>, EngineError> {
        let first = self.first.lock().unwrap_or_else(PoisonError::into_inner).take();
        let instance = first.map_or_else(|| self.runtime.compile(&self.job), Ok)?;
        let mut ports: Vec<_> = self.outputs.iter().zip(&self.signature.outputs).collect();
        ports.sort_by_key(|&(index, _)| index);
        let outputs = Outputs(ports.into_iter().map(|(_, port)| Tensor::zeros(port.ty.clone())).collect());
        let floats = |(index, port): (usize, &Port)| instance.is_half(index).then(|| vec![0.0; port.ty.count()]);
        let unrounded = instance.inputs().iter().enumerate().map(floats).collect();
        Ok(Box::new(ModelStream { instance, unrounded, outputs, model: self }))
    }
}

struct ModelStream {
    instance: Box<dyn Instance>,
    /// For each of the runtime's float16 inputs, the floats that the caller fills in its place.
    unrounded: Vec<Option<Vec<f32>>>,
    outputs: Outputs,
    model: Arc<Model>,
}

impl ModelStream {
    fn round_inputs(&mut self) -> Fallible<()> {
        for (index, floats) in self.unrounded.iter().enumerate() {
            let Some(floats) = floats else { continue };
            let memory = self.instance.input_mut(index)?;
            let halves: &mut [f16] = bytemuck::try_cast_slice_mut(memory).map_err(|cause| cause.to_string())?;
            halves.convert_from_f32_slice(floats);
        }
        Ok(())
    }

    /// Profiling slows a runtime down, so it takes an instance of its own, with this stream's inputs.
    fn profile_twin(&mut self, goes_on: &mut dyn FnMut() -> bool) -> Fallible<Vec<Vec<LayerTime>>> {
        let job = Job { is_profiled: true, ..self.model.job.clone() };
        let mut twin = self.model.runtime.loaded.library.compile(&job)?;
        self.round_inputs()?;
        for index in 0..self.unrounded.len() {
            twin.input_mut(index)?.copy_from_slice(self.instance.input_mut(index)?);
        }
        twin.run(&mut self.outputs)?;
        while goes_on() {
            twin.run(&mut self.outputs)?;
        }
        let mut runs = twin.layer_times()?;
        for run in &mut runs {
            if let [whole] = &mut run[..] {
                whole.macs = self.model.macs;
            }
        }
        Ok(runs)
    }
}

impl Stream for ModelStream {
    fn input_mut(&mut self, index: usize) -> Result<&mut [u8], EngineError> {
        let index = self.model.inputs[index];
        match &mut self.unrounded[index] {
            Some(floats) => Ok(bytemuck::cast_slice_mut(floats)),
            None => self.instance.input_mut(index).map_err(|cause| self.model.runtime.failure("feed", cause)),
        }
    }

    fn run(&mut self) -> Result<Option<DeviceTimes>, EngineError> {
        self.round_inputs().map_err(|cause| self.model.runtime.failure("feed", cause))?;
        self.instance.run(&mut self.outputs).map_err(|cause| self.model.runtime.failure("run", cause))?;
        Ok(None)
    }

    fn output(&self, index: usize) -> &[u8] {
        self.outputs.0[self.model.outputs[index]].bytes()
    }

    fn probe(&mut self, _: usize) -> Result<Tensor, EngineError> {
        Err(EngineError::Unsupported("another runtime shows only a model's outputs".into()))
    }

    fn profile(&mut self) -> Result<Vec<LayerTime>, EngineError> {
        Ok(self.profile_while(&mut || false)?.remove(0))
    }

    fn profile_while(&mut self, goes_on: &mut dyn FnMut() -> bool) -> Result<Vec<Vec<LayerTime>>, EngineError> {
        match self.profile_twin(goes_on) {
            Ok(runs) if runs.is_empty() => Err(self.model.runtime.failure("profile", "it recorded no run")),
            runs => runs.map_err(|cause| self.model.runtime.failure("profile", cause)),
        }
    }
}
