//! Internal to icbench: the CPU back end.
//!
//! Preparing a model turns its graph into a list of kernel calls for each thread, with every address and loop bound
//! worked out and checked, so running it allocates and decides nothing. From the bottom up:
//!
//! - `simd` and `kernels` are the inner loops, and `isa` is their table for one instruction set;
//! - `layers` (convolution and pooling) and `ops` (everything else) pack constants and make calls;
//! - `plan` groups layers that can run depth first, places tensors, and tunes how each group is scheduled;
//! - `check` holds the `footprint` of every call against its regions and against the other threads' calls;
//! - `stream` runs the result in a `workspace`, on a `pool` of threads.

#![allow(unsafe_code)]
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only x86-64 has sets with bf16 or a matrix unit"))]

mod check;
mod footprint;
mod isa;
mod kernels;
mod layers;
mod limits;
mod memcheck;
mod memory;
mod ops;
mod plan;
mod pool;
mod program;
mod simd;
mod stream;
mod workspace;

use std::sync::Arc;

use icbench_engine::{
    Backend, DeviceInfo, DeviceKind, EngineError, Limits, ModelSource, Options, Precision, Prepared, Scope, Tuner,
};
use icbench_graph::{Graph, Node};

use crate::isa::Isa;

/// The CPU, with one instruction set.
pub struct Cpu {
    isa: &'static Isa,
    name: String,
}

impl Cpu {
    /// With the instruction set that `ICBENCH_ISA` names, else the best.
    pub fn new() -> Result<Self, EngineError> {
        Isa::named(&std::env::var_os(isa::VARIABLE).unwrap_or_default().to_string_lossy()).map(Self::with)
    }

    /// One back end for each instruction set that this CPU has.
    pub fn all() -> Vec<Self> {
        Isa::available().iter().map(Self::with).collect()
    }

    /// One back end for each software twin of an instruction set, for tests.
    pub fn twins() -> Vec<Self> {
        Isa::twins().iter().map(Self::with).collect()
    }

    fn with(isa: &'static Isa) -> Self {
        Self { isa, name: std::env::consts::ARCH.to_owned() }
    }

    /// Names the cores that will run it. Tuning choices are kept under that name.
    pub fn with_name(self, name: String) -> Self {
        Self { name, ..self }
    }
}

impl Backend for Cpu {
    fn device(&self) -> DeviceInfo {
        let (name, isa) = (self.name.clone(), Some(self.isa.name));
        DeviceInfo { backend: "cpu", name, kind: DeviceKind::Cpu, driver: None, isa, pci_address: None }
    }

    fn supports(&self, _: &Graph, _: &Node) -> Result<(), String> {
        Ok(())
    }

    fn prepare(
        &self,
        source: ModelSource<'_>,
        options: &Options,
        tuner: &mut Tuner,
    ) -> Result<Arc<dyn Prepared>, EngineError> {
        let isa = match options.precision {
            Precision::F32 => self.isa,
            Precision::Bf16 => self.isa.in_bf16()?,
            Precision::F16 => {
                return Err(EngineError::Unsupported(
                    "the cpu back end has no f16 kernels: use f32 or bf16, or the gpu".into(),
                ));
            }
        };
        let scope = Scope {
            device: format!("{} ({})", self.name, self.isa.name),
            driver: String::new(),
            kernel_version: env!("KERNEL_VERSION").to_owned(),
            precision: options.precision.to_string(),
        };
        let model = stream::Model::new(isa, source.require_graph()?, options.threads.max(1), &scope, tuner)?;
        Ok(Arc::new(model))
    }

    fn measure_limits(&self) -> Option<Limits> {
        limits::measure(self.isa)
    }
}
