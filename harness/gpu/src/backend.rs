//! The back end as the engine sees it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use icbench_engine::{Backend, DeviceInfo, EngineError, ModelSource, Options, Prepared, Tuner, require_support};
use icbench_graph::{Graph, Node};

use crate::device::Gpu;

/// Which adapter to open, and how.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GpuOptions {
    /// An index or part of a name from [`adapters`](crate::adapters), or `software`. The default is the best real GPU.
    pub device: Option<String>,
    /// A folder in which compiled pipelines are kept from run to run.
    pub pipeline_cache: Option<PathBuf>,
    /// Keeps to what every adapter has: default limits, no optional feature, and shaders with bounds checks.
    pub baseline: bool,
    /// The longest wait for the device. The default is a minute, and half an hour for a software adapter.
    pub timeout: Option<Duration>,
}

/// One open adapter.
pub struct GpuBackend {
    gpu: Arc<Gpu>,
}

impl GpuBackend {
    pub fn open(options: &GpuOptions) -> Result<Self, EngineError> {
        Ok(Self { gpu: Arc::new(Gpu::open(options)?) })
    }

    /// For tests: destroys the device, as a driver reset would.
    pub fn lose_device(&self) {
        self.gpu.lose();
    }
}

impl Backend for GpuBackend {
    fn device(&self) -> DeviceInfo {
        self.gpu.info.clone()
    }

    fn prefers_pixels(&self) -> bool {
        true
    }

    fn supports(&self, _: &Graph, _: &Node) -> Result<(), String> {
        Err("it has no shader".into())
    }

    fn prepare(&self, source: ModelSource<'_>, _: &Options, _: &mut Tuner) -> Result<Arc<dyn Prepared>, EngineError> {
        require_support(self, source.require_graph()?)?;
        Err(EngineError::Unsupported("the graph has no node to run".into()))
    }
}
