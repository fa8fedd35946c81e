//! Internal to icbench: LiteRT, ONNX Runtime and OpenVINO as back ends.
//!
//! The libraries are found and loaded when they are first asked for, so building needs none of them. Each runtime's
//! module compiles a file into an `Instance`, and `prepared` makes a back end's model and streams of those.

#![allow(unsafe_code)]
#![cfg_attr(not(feature = "engines"), allow(dead_code, reason = "nothing implements `Library` then"))]

mod configuration;
mod instance;
#[cfg(feature = "engines")]
mod litert;
#[cfg(feature = "engines")]
mod onnxruntime;
#[cfg(feature = "engines")]
mod openvino;
mod package;
mod prepared;
mod provider;
#[cfg(feature = "engines")]
mod search;
#[cfg(feature = "engines")]
mod telemetry;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use icbench_engine::{
    Backend, DeviceInfo, DeviceKind, EngineError, ModelSource, Options, Precision, Prepared, Signature, Tuner,
};
use icbench_graph::{Graph, Node};
use icbench_import::Format;

pub use crate::configuration::Configuration;
pub use crate::instance::{ExternalDelegate, Lengths};
use crate::instance::{Instance, Job, Library, Shapes, Target};
use crate::package::Package;
pub use crate::provider::Provider;

/// Another project's inference engine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuntimeKind {
    LiteRt,
    OnnxRuntime,
    OpenVino,
}

impl RuntimeKind {
    pub const ALL: [Self; 3] = [Self::LiteRt, Self::OnnxRuntime, Self::OpenVino];

    /// Its name as a back end.
    pub const fn name(self) -> &'static str {
        self.package().backend
    }

    /// Its makers' name for it.
    pub fn title(self) -> &'static str {
        self.package().title
    }

    /// The files that it reads. A built-in network is exported as the first.
    pub fn formats(self) -> &'static [Format] {
        self.package().formats
    }

    const fn package(self) -> &'static Package {
        match self {
            Self::LiteRt => &package::LITERT,
            Self::OnnxRuntime => &package::ONNX_RUNTIME,
            Self::OpenVino => &package::OPENVINO,
        }
    }
}

/// A runtime's library, which stays loaded until the process ends.
struct Loaded {
    kind: RuntimeKind,
    path: PathBuf,
    library: Box<dyn Library>,
}

/// A runtime that runs model files, on the CPU unless told otherwise.
#[derive(Clone)]
pub struct Runtime {
    loaded: Arc<Loaded>,
    target: Target,
    configuration: Configuration,
}

impl Runtime {
    /// Loads the library, unless this process already has.
    ///
    /// It is looked for in `folders`, then those of `ICBENCH_RUNTIME_PATH`, the active Python environment and the
    /// system. The first one found is used: if it is unfit, that is an error.
    pub fn open(kind: RuntimeKind, folders: &[PathBuf]) -> Result<Self, EngineError> {
        static LOADED: Mutex<Vec<Arc<Loaded>>> = Mutex::new(Vec::new());
        let mut all = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(loaded) = all.iter().find(|loaded| loaded.kind == kind) {
            return Ok(Self::of(loaded.clone()));
        }
        let (path, library) = kind.package().load(folders).map_err(EngineError::Device)?;
        let loaded = Arc::new(Loaded { kind, path, library });
        all.push(loaded.clone());
        Ok(Self::of(loaded))
    }

    fn of(loaded: Arc<Loaded>) -> Self {
        Self { loaded, target: Target::Cpu, configuration: Configuration::default() }
    }

    /// With settings of its own, which [`Configuration::check`] has passed.
    pub fn configured(self, configuration: Configuration) -> Self {
        Self { configuration, ..self }
    }

    /// LiteRT, giving `delegate` the nodes that it takes and XNNPACK the rest.
    ///
    /// # Panics
    /// If this is another runtime.
    pub fn with_delegate(self, delegate: impl ExternalDelegate + 'static) -> Self {
        self.aimed_at(Target::Delegate(Arc::new(delegate)))
    }

    /// LiteRT's WebGPU accelerator. It takes the best adapter that it can use, which the caller names for the record.
    ///
    /// # Panics
    /// If this is another runtime.
    pub fn with_webgpu(self, adapter: DeviceInfo) -> Self {
        self.aimed_at(Target::WebGpu(adapter))
    }

    fn aimed_at(self, target: Target) -> Self {
        assert_eq!(self.loaded.kind, RuntimeKind::LiteRt, "only LiteRT has accelerators");
        Self { target, ..self }
    }

    /// The library's file, or only its name if the system's loader found it.
    pub fn path(&self) -> &std::path::Path {
        &self.loaded.path
    }

    /// What a model file takes and gives, as the runtime sees it. This runs the model once, on the CPU.
    pub fn signature(&self, source: ModelSource<'_>, lengths: Lengths) -> Result<Signature, EngineError> {
        let job = Job { target: Target::Cpu, ..self.job(source, Shapes::Open(lengths), &Options::default())? };
        let mut instance = self.compile(&job)?;
        instance::observe(instance.as_mut()).map_err(|cause| self.failure("run", cause))
    }

    fn job(&self, source: ModelSource<'_>, shapes: Shapes, options: &Options) -> Result<Job, EngineError> {
        let no_file = || EngineError::Unsupported(format!("{} needs a model file", self.loaded.kind.title()));
        let (bytes, path) = (source.file.ok_or_else(no_file)?.into(), source.path.map(Into::into));
        let (threads, precision) = (options.threads.max(1), options.precision);
        let Self { target, configuration, .. } = self.clone();
        Ok(Job { bytes, path, shapes, threads, precision, target, configuration, is_profiled: false })
    }

    fn compile(&self, job: &Job) -> Result<Box<dyn Instance>, EngineError> {
        self.loaded.library.compile(job).map_err(|cause| self.failure("load", cause))
    }

    fn check_precision(&self, precision: Precision) -> Result<(), EngineError> {
        let kind = self.loaded.kind;
        let cause = match precision {
            Precision::F32 => return Ok(()),
            Precision::F16 if matches!(self.target, Target::WebGpu(_)) => return Ok(()),
            Precision::Bf16 if kind == RuntimeKind::OpenVino => return Ok(()),
            Precision::F16 if self.configuration.provider.is_cpu() => {
                let others = if kind == RuntimeKind::OpenVino { "f32 or bf16" } else { "f32" };
                format!("f16 needs a GPU: on the CPU, {} is run in {others}", kind.title())
            }
            Precision::F16 => "a provider computes in the file's own types: for f16, give it a float16 file".into(),
            Precision::Bf16 => format!("{} has no bf16: the back ends cpu and openvino do", kind.title()),
        };
        Err(EngineError::Unsupported(cause))
    }

    fn failure(&self, verb: &str, cause: impl Display) -> EngineError {
        let Loaded { kind, library, .. } = &*self.loaded;
        let (title, version, cause) = (kind.title(), library.version(), cause.to_string());
        let options: String = self.configuration.options.iter().map(|(key, value)| format!(" {key}={value}")).collect();
        let with = if options.is_empty() { "" } else { " with" };
        EngineError::Device(format!("{title} {version} cannot {verb} the model{with}{options}: {}", cause.trim()))
    }
}

impl Backend for Runtime {
    fn device(&self) -> DeviceInfo {
        let Loaded { kind, library, .. } = &*self.loaded;
        let (backend, title, driver) = (kind.name(), kind.title(), Some(library.version().to_owned()));
        let provider = &self.configuration.provider;
        let (name, kind) = match &self.target {
            Target::WebGpu(adapter) => (format!("{title} WebGPU on {}", adapter.name), adapter.kind),
            Target::Cpu if !provider.is_cpu() => (format!("{title} with {provider}"), self.configuration.device_kind()),
            Target::Cpu | Target::Delegate(_) => (title.to_owned(), DeviceKind::Cpu),
        };
        let pci_address = if let Target::WebGpu(adapter) = &self.target { adapter.pci_address.clone() } else { None };
        DeviceInfo { backend, name, kind, driver, isa: None, pci_address }
    }

    /// A runtime judges whole files, when it prepares them.
    fn supports(&self, _: &Graph, _: &Node) -> Result<(), String> {
        Ok(())
    }

    /// Compiles the source's file. Its graph, if it has one, gives the ports their order, shapes and scales.
    fn prepare(
        &self,
        source: ModelSource<'_>,
        options: &Options,
        _: &mut Tuner,
    ) -> Result<Arc<dyn Prepared>, EngineError> {
        self.check_precision(options.precision)?;
        let signature = match source.graph {
            Some(graph) => Signature { probes: Vec::new(), ..Signature::of(graph) },
            None => self.signature(source, Lengths::default())?,
        };
        let job = self.job(source, Shapes::Exact(signature.inputs.clone()), options)?;
        Ok(Arc::new(prepared::Model::new(self.clone(), job, signature, source)?))
    }
}
