//! Arm NN's names for back ends, and opening a list of them.

use std::fmt;
use std::sync::Arc;

use icbench_engine::{Backend, Fallback, Reference};
use icbench_gpu::{GpuBackend, GpuOptions};

use super::CachedNetwork;
use crate::Error;

/// A back end, under Arm NN's name for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compute {
    /// The reference back end.
    CpuRef,
    /// SIMD kernels on the CPU.
    CpuAcc,
    /// The best real GPU, or the adapter that `ICBENCH_DEVICE` names.
    GpuAcc,
}

impl Compute {
    /// The back end with this name, Arm NN's or icbench's, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "cpuref" | "reference" => Some(Self::CpuRef),
            "cpuacc" | "cpu" => Some(Self::CpuAcc),
            "gpuacc" | "gpu" => Some(Self::GpuAcc),
            _ => None,
        }
    }

    fn open(self, cache: Option<&CachedNetwork>) -> Result<Arc<dyn Backend>, Error> {
        Ok(match self {
            Self::CpuRef => Arc::new(Reference),
            Self::CpuAcc => Arc::new(icbench_cpu::Cpu::new()?),
            Self::GpuAcc => {
                let device = std::env::var("ICBENCH_DEVICE").ok();
                let pipeline_cache = cache.map(|cache| cache.folder().to_owned());
                let opened = GpuBackend::open(&GpuOptions { device, pipeline_cache, ..Default::default() });
                // These programs have the variable, and not the flag.
                Arc::new(
                    opened.map_err(|cause| Error::Failed(cause.to_string().replace("--device ", "ICBENCH_DEVICE=")))?,
                )
            }
        })
    }
}

impl fmt::Display for Compute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Open back ends, in order of preference.
#[derive(Clone)]
pub struct Devices {
    /// In the order of the ranks of `backend`.
    pub names: Vec<Compute>,
    pub backend: Fallback,
}

impl Devices {
    /// Opens those of `wanted` that this machine has, once each, and warns of the others. `None` if it has none.
    pub fn open(wanted: &[Compute], cache: Option<&CachedNetwork>, warn: &mut dyn FnMut(String)) -> Option<Self> {
        let (mut names, mut backends) = (Vec::new(), Vec::new());
        for (_, &name) in wanted.iter().enumerate().filter(|(rank, name)| !wanted[..*rank].contains(name)) {
            match name.open(cache) {
                Ok(backend) => {
                    names.push(name);
                    backends.push(backend);
                }
                Err(cause) => warn(format!("{name} is not available: {cause}")),
            }
        }
        Some(Self { names, backend: Fallback::new(backends)? })
    }

    pub fn has(&self, name: Compute) -> bool {
        self.names.contains(&name)
    }
}
