//! What every back end offers: a [`Backend`] prepares a model once, and each [`Stream`] of it then runs it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use icbench_graph::{Graph, Node, Tensor, TensorType, ValueId};

use crate::{EngineError, Partition, Tuner};

/// A device, and the code that runs models on it.
pub trait Backend: Send + Sync {
    fn device(&self) -> DeviceInfo;

    /// Whether a float model is better given `u8` pixels, and a first node that normalises them.
    fn prefers_pixels(&self) -> bool {
        false
    }

    /// Whether `node` can run here, and if not, why.
    fn supports(&self, graph: &Graph, node: &Node) -> Result<(), String>;

    /// Packs weights, plans memory and tunes. Time spent inside `tuner` is tuning; the rest is setup.
    fn prepare(
        &self,
        source: ModelSource<'_>,
        options: &Options,
        tuner: &mut Tuner,
    ) -> Result<Arc<dyn Prepared>, EngineError>;

    /// Measures the peak rates that a profile is compared with, where the back end can.
    fn measure_limits(&self) -> Option<Limits> {
        None
    }
}

/// A model that is ready to run. Its streams share its weights.
pub trait Prepared: Send + Sync {
    fn signature(&self) -> &Signature;

    /// How many subnormal weights were set to zero when packing.
    fn zeroed_weights(&self) -> usize {
        0
    }

    /// The threads that each stream really has, where the back end may take fewer than it was offered.
    fn threads(&self) -> Option<usize> {
        None
    }

    /// The precision that another runtime says it computes in, where it can be asked.
    fn precision(&self) -> Option<Precision> {
        None
    }

    /// What a reader of the timings should know.
    fn notices(&self) -> Vec<Notice> {
        Vec::new()
    }

    /// Who runs which nodes, in execution order. Empty unless a [`crate::Fallback`] prepared the model.
    fn partitions(&self) -> &[Partition] {
        &[]
    }

    /// Working memory for one request at a time. Streams may run concurrently.
    fn stream(self: Arc<Self>) -> Result<Box<dyn Stream>, EngineError>;
}

/// Runs a prepared model. Its byte slices are dense, row-major and aligned for their element type.
pub trait Stream: Send {
    /// The host memory of input `index`. It starts as zeros and keeps its contents from run to run.
    fn input_mut(&mut self, index: usize) -> Result<&mut [u8], EngineError>;

    /// Computes the outputs afresh, from host memory to host memory, and returns when they are there.
    fn run(&mut self) -> Result<Option<DeviceTimes>, EngineError>;

    /// Output `index` of the last run.
    fn output(&self, index: usize) -> &[u8];

    /// Fetches probe `index` of the last run. This may be slow.
    fn probe(&mut self, index: usize) -> Result<Tensor, EngineError>;

    /// Runs once and times each kernel. Every call lists the same kernels in the same order.
    fn profile(&mut self) -> Result<Vec<LayerTime>, EngineError>;

    /// Profiles one run, and then more for as long as `goes_on` says after each.
    fn profile_while(&mut self, goes_on: &mut dyn FnMut() -> bool) -> Result<Vec<Vec<LayerTime>>, EngineError> {
        let mut runs = vec![self.profile()?];
        while goes_on() {
            runs.push(self.profile()?);
        }
        Ok(runs)
    }
}

/// A model as a back end receives it: our own back ends need the graph, other runtimes the file.
#[derive(Debug, Clone, Copy, Default)]
pub struct ModelSource<'a> {
    pub graph: Option<&'a Graph>,
    pub file: Option<&'a [u8]>,
    /// Where `file` is stored, if anywhere. An ONNX file may keep its weights beside it.
    pub path: Option<&'a Path>,
    /// Which of `file`'s outputs has changed places with its first one in `graph`.
    pub first_output: usize,
}

impl<'a> ModelSource<'a> {
    pub fn require_graph(self) -> Result<&'a Graph, EngineError> {
        self.graph.ok_or_else(|| EngineError::Unsupported("this back end needs a model that icbench can read".into()))
    }
}

impl<'a> From<&'a Graph> for ModelSource<'a> {
    fn from(graph: &'a Graph) -> Self {
        Self { graph: Some(graph), ..Self::default() }
    }
}

/// How float tensors are stored. Sums are always `f32`, and so are a model's inputs and outputs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    #[default]
    F32,
    F16,
    Bf16,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Operand::from(*self).fmt(f)
    }
}

/// What a kernel multiplies, and so which peak rate it is held against.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operand {
    #[default]
    F32,
    F16,
    Bf16,
    Int8,
}

impl Operand {
    /// What `node` multiplies, if a back end multiplies floats at `precision`.
    pub fn of(node: &Node, precision: Precision) -> Self {
        if node.op.multiplies_integers() { Self::Int8 } else { precision.into() }
    }
}

impl From<Precision> for Operand {
    fn from(precision: Precision) -> Self {
        match precision {
            Precision::F32 => Self::F32,
            Precision::F16 => Self::F16,
            Precision::Bf16 => Self::Bf16,
        }
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::Int8 => "int8",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Options {
    pub precision: Precision,
    /// The threads that each stream may keep busy, its caller included.
    pub threads: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { precision: Precision::F32, threads: 1 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    DiscreteGpu,
    IntegratedGpu,
    Software,
}

/// What really runs a model.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeviceInfo {
    pub backend: &'static str,
    pub name: String,
    pub kind: DeviceKind,
    /// The version of the driver or runtime.
    pub driver: Option<String>,
    /// The CPU instruction set in use.
    pub isa: Option<&'static str>,
    /// Where a card is, as in `0000:3b:00.0`, if its driver says.
    pub pci_address: Option<String>,
}

/// A GPU, or a software renderer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Adapter {
    /// Its place among the adapters, by which it can be chosen.
    pub index: usize,
    pub info: DeviceInfo,
    /// The graphics interface through which it is reached, such as `Vulkan`.
    pub api: String,
    /// The optional features that the back end would use.
    pub features: Vec<&'static str>,
    /// The largest tensor that a kernel can address.
    pub max_binding_bytes: u64,
}

/// A named input, output or probe.
#[derive(Debug, Clone, PartialEq)]
pub struct Port {
    pub name: String,
    pub ty: TensorType,
}

/// The tensors that a prepared model takes and gives.
#[derive(Debug, Clone, PartialEq)]
pub struct Signature {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub probes: Vec<Port>,
}

impl Signature {
    pub fn of(graph: &Graph) -> Self {
        let port = |&id: &ValueId| Port { name: graph.value(id).name.clone(), ty: graph.ty(id).clone() };
        let ports = |ids: &[ValueId]| ids.iter().map(port).collect();
        Self { inputs: ports(graph.inputs()), outputs: ports(graph.outputs()), probes: ports(graph.probes()) }
    }
}

/// One run on the device's own clock. Parts may overlap, so they need not add up to the total.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeviceTimes {
    pub total: Duration,
    pub upload: Option<Duration>,
    pub compute: Duration,
    pub readback: Option<Duration>,
}

/// One kernel of a profile. A fused kernel covers several nodes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LayerTime {
    pub nodes: Vec<String>,
    pub kernel: String,
    pub time: Duration,
    pub macs: u64,
    /// The type of most of those multiplications.
    pub operand: Operand,
    /// Inputs, weights and outputs, each counted once.
    pub bytes: u64,
}

/// Measured peak rates: of one thread on a CPU, of the whole device otherwise.
#[derive(Debug, Clone, PartialEq)]
pub struct Limits {
    /// For each type that the back end multiplies.
    pub macs_per_second: BTreeMap<Operand, f64>,
    pub bytes_per_second: f64,
}

/// A fact or doubt for the result's warnings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    pub code: &'static str,
    pub message: String,
}

/// Fails with one error that lists every node that `backend` cannot run.
pub fn require_support(backend: &dyn Backend, graph: &Graph) -> Result<(), EngineError> {
    let refusal = |node: &Node| {
        backend.supports(graph, node).err().map(|reason| format!("{} ({}): {reason}", node.name, node.op.name()))
    };
    let nodes: Vec<_> = graph.nodes().iter().filter_map(refusal).collect();
    if nodes.is_empty() {
        return Ok(());
    }
    Err(EngineError::UnsupportedNodes { backend: backend.device().backend, nodes })
}
