//! The life cycle of Arm NN's driver for Android's neural networks API, over model files.
//!
//! This is what the program `nn-driver` serves. It does not bind to Android's HAL.
//!
//! ```no_run
//! # extern crate icbench_armnn as icbench_bench;
//! use icbench_bench::driver::{Compute, Driver, Input, Options};
//!
//! let mut options = Options::default();
//! options.compute = vec![Compute::GpuAcc, Compute::CpuAcc];
//! let mut driver = Driver::new(options);
//!
//! let model = driver.prepare("model.tflite".as_ref())?;
//! let image = vec![0; model.inputs[0].byte_count()];
//! let outputs = driver.execute(model.id, &[Input::new(&image)])?;
//! assert_eq!(outputs[0].len(), model.outputs[0].byte_count());
//! driver.release(model.id)?;
//! # Ok::<(), icbench_bench::driver::Failure>(())
//! ```

mod capabilities;
mod dump;
mod options;
mod types;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use icbench_engine::{Backend, Precision, Stream, Tuner};
use icbench_graph::{Node, Tensor};
use icbench_import::{Fault, ImportError, Operation, ReadOptions};

pub use self::capabilities::{Capabilities, Performance};
pub use self::options::{Options, Tuning};
pub use self::types::{ErrorStatus, Failure, Input, ModelInfo, TensorInfo};
pub use crate::compute::Compute;
use crate::{CachedNetwork, Devices, Inference, Network, Profile, Tweaks};
use icbench_io::write_file;
use icbench_session::host;

/// A profile holds this many of a model's latest requests, so that memory stays flat.
const PROFILED_REQUESTS: usize = 1000;

/// Prepares models and runs them, one call at a time. No failure ends it.
pub struct Driver {
    options: Options,
    /// `None` if none of the back ends could be opened.
    devices: Option<Devices>,
    cache: Option<CachedNetwork>,
    tuner: Tuner,
    models: BTreeMap<u64, Loaded>,
    next_id: u64,
    capabilities: Option<Capabilities>,
    warnings: Vec<String>,
}

struct Loaded {
    network: Network,
    stream: Box<dyn Stream>,
    requests: u64,
    profile: Option<Profile>,
}

impl Driver {
    /// Opens the back ends and loads the tuning file. What fails becomes a warning: see [`Driver::is_available`].
    pub fn new(options: Options) -> Self {
        let mut warnings = Vec::new();
        let warn = &mut |warning| warnings.push(warning);
        let open = |path| CachedNetwork::open(path, options.save_cached_network, warn);
        let cache = options.cached_network.as_deref().map(open);
        let cache = cache.and_then(|opened| opened.inspect_err(|cause| warn(cause.to_string())).ok());
        let devices = Devices::open(&options.compute, cache.as_ref(), warn);
        let tuner = options.open_tuner(warn);
        Self { options, devices, cache, tuner, models: BTreeMap::new(), next_id: 0, capabilities: None, warnings }
    }

    /// Whether there is a device. Without one, every call fails with [`ErrorStatus::DeviceUnavailable`].
    pub fn is_available(&self) -> bool {
        self.devices.is_some()
    }

    /// The warnings since the last call of this.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// The device's figures, from environment variables or else from a short measurement on the first call.
    pub fn capabilities(&mut self) -> Result<Capabilities, Failure> {
        let (devices, options) = (self.devices()?, self.engine_options());
        let warn = &mut |warning| self.warnings.push(warning);
        let found = self.capabilities.map_or_else(|| capabilities::find(&devices, &options, warn), Ok);
        Ok(*self.capabilities.insert(found.map_err(general)?))
    }

    /// For each operation of the model file, in the file's order, whether the device would run it.
    pub fn supported_operations(&self, model: &Path) -> Result<Vec<bool>, Failure> {
        let devices = self.devices()?;
        let (operations, graph) =
            match icbench_import::read(model, &ReadOptions { placeholders: true, ..Default::default() }) {
                Ok(model) => (model.operations, Some(model.graph)),
                Err(ImportError { fault: Fault::UnsupportedOperations(operations), .. }) => (operations, None),
                Err(error) => return Err(invalid(error)),
            };
        let device_consents = |operation: &Operation| {
            graph.as_ref().is_none_or(|graph| {
                let runs = |node: &Node| devices.backend.supports(graph, node).is_ok();
                graph.nodes()[operation.nodes.clone()].iter().all(runs)
            })
        };
        let judge = |(position, operation): (usize, &Operation)| {
            operation.is_supported()
                && device_consents(operation)
                && !self.options.unsupported_operations.contains(&position)
        };
        Ok(operations.iter().enumerate().map(judge).collect())
    }

    /// Reads, optimizes and loads the model file, and runs it once on zeros.
    pub fn prepare(&mut self, path: &Path) -> Result<ModelInfo, Failure> {
        let (devices, options) = (self.devices()?, self.engine_options());
        let model = icbench_import::read(path, &ReadOptions::default()).map_err(|error| match error.fault {
            Fault::UnsupportedOperations(_) => general(error),
            _ => invalid(error),
        })?;
        self.warnings.extend(model.notices.into_iter().map(|notice| notice.message));
        let (id, start) = (self.next_id, Instant::now());
        self.next_id += 1;

        let tweaks = Tweaks { fast_math: self.options.fast_math, ..Tweaks::default() };
        let graph = crate::optimize(&model.graph, tweaks).map_err(general)?;
        let optimize = start..Instant::now();
        self.dump(&format!("{id}_networkgraph.dot"), |file| file.write_all(graph.to_dot().as_bytes()));

        let (start, warn) = (Instant::now(), &mut |warning| self.warnings.push(warning));
        let network = Network::load(graph, &devices, (&options, 1), &mut self.tuner, warn).map_err(general)?;
        let mut stream = network.model.clone().stream().map_err(general)?;
        let profile = self.options.profiling.then(|| Profile::new(optimize, start..Instant::now()));
        self.warnings.extend(stream.run().err().map(|cause| format!("the first inference failed: {cause}")));
        self.save_tuning_and_cache();

        let info = ModelInfo::new(id, network.model.signature());
        self.models.insert(id, Loaded { network, stream, requests: 0, profile });
        Ok(info)
    }

    /// Runs a prepared model, and returns the bytes of its outputs.
    pub fn execute(&mut self, id: u64, inputs: &[Input<'_>]) -> Result<Vec<Vec<u8>>, Failure> {
        let model = self.model(id)?;
        model.requests += 1;
        let request = model.requests;
        let inputs = types::tensors(inputs, &model.network.model.signature().inputs)?;
        self.dump_tensors(&format!("{id}_{request}.dump_Input"), &inputs);
        let outputs = self.model(id)?.run(&inputs)?;
        self.dump_tensors(&format!("{id}_{request}.dump_Output"), &outputs);
        Ok(outputs.iter().map(|output| output.bytes().to_vec()).collect())
    }

    /// Frees a prepared model, and dumps its profile if there is one.
    pub fn release(&mut self, id: u64) -> Result<(), Failure> {
        self.model(id)?;
        if let Some(Loaded { network, profile: Some(profile), .. }) = self.models.remove(&id) {
            let json = || profile.to_json(Some(&network), true, true);
            self.dump(&format!("{id}_profiling.json"), |file| file.write_all(json().as_bytes()));
        }
        Ok(())
    }

    fn devices(&self) -> Result<Devices, Failure> {
        let unavailable = || Failure::new(ErrorStatus::DeviceUnavailable, "none of the back ends could be opened");
        self.devices.clone().ok_or_else(unavailable)
    }

    fn model(&mut self, id: u64) -> Result<&mut Loaded, Failure> {
        self.devices()?;
        self.models.get_mut(&id).ok_or_else(|| invalid(format!("no prepared model has the id {id}")))
    }

    fn engine_options(&self) -> icbench_engine::Options {
        let precision = if self.options.fp16 { Precision::F16 } else { Precision::F32 };
        icbench_engine::Options { precision, threads: self.options.threads.unwrap_or_else(host::fast_cores) }
    }

    fn save_tuning_and_cache(&mut self) {
        if self.options.tuning != Tuning::UseStored {
            self.tuner.save_always();
            self.warnings.extend(self.tuner.take_notices().into_iter().map(|notice| notice.message));
        }
        if let Some(cache) = self.cache.as_ref().filter(|_| self.options.save_cached_network) {
            self.warnings.extend(cache.save().err().map(|cause| cause.to_string()));
        }
    }

    fn dump_tensors(&mut self, stem: &str, tensors: &[Tensor]) {
        for (index, tensor) in tensors.iter().enumerate() {
            self.dump(&format!("{stem}{index}.dump"), |file| dump::write(file, tensor));
        }
    }

    /// A dump that cannot be written costs a warning, and not the call.
    fn dump(&mut self, name: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        if let Some(folder) = &self.options.dump_folder {
            self.warnings.extend(write_file(&folder.join(name), write).err().map(|cause| cause.to_string()));
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        for id in self.models.keys().copied().collect::<Vec<_>>() {
            // Releasing fails only for an unknown id.
            let _ = self.release(id);
        }
    }
}

impl Loaded {
    fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>, Failure> {
        let ports = &self.network.model.signature().outputs;
        let mut outputs: Vec<_> = ports.iter().map(|port| Tensor::zeros(port.ty.clone())).collect();
        let feed = |stream: &mut dyn Stream| {
            for (index, input) in inputs.iter().enumerate() {
                stream.input_mut(index)?.copy_from_slice(input.bytes());
            }
            Ok(())
        };
        let fetch = |stream: &dyn Stream| {
            for (index, output) in outputs.iter_mut().enumerate() {
                output.bytes_mut().copy_from_slice(stream.output(index));
            }
        };
        let inference = Inference::run(self.stream.as_mut(), self.profile.is_some(), feed, fetch).map_err(general)?;
        if let Some(profile) = &mut self.profile {
            profile.add(inference);
            profile.keep_last(PROFILED_REQUESTS);
        }
        Ok(outputs)
    }
}

fn general(cause: impl Display) -> Failure {
    Failure::new(ErrorStatus::GeneralFailure, cause)
}

fn invalid(cause: impl Display) -> Failure {
    Failure::new(ErrorStatus::InvalidArgument, cause)
}
