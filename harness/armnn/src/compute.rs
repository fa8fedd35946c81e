//! Arm NN's names for back ends, and opening a list of them.

use std::fmt;
use std::sync::Arc;

use icbench_engine::{Backend, Fallback};

use super::CachedNetwork;
use icbench_session::settings::BackendChoice;
use icbench_session::{Error, Settings, backend};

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
        let choice = match self {
            Self::CpuRef => BackendChoice::Reference,
            Self::CpuAcc => BackendChoice::Cpu,
            Self::GpuAcc => BackendChoice::Gpu,
        };
        let mut settings = Settings::default();
        settings.device = std::env::var("ICBENCH_DEVICE").ok();
        Ok(backend::open_one(choice, &settings, cache.map(|cache| cache.folder().to_owned()))?.into())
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
}
