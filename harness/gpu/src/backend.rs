//! The back end as the engine sees it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use icbench_engine::{
    Backend, DeviceInfo, EngineError, Limits, ModelSource, Options, Precision, Prepared, Tuner, require_support,
};
use icbench_graph::{Graph, Node, Op};

use crate::clocks;
use crate::device::Gpu;
use crate::model::Model;
use crate::ops::Packing;

/// One thread walks a pooling window, and a driver resets a device that takes too long.
const MOST_POOL_TAPS: usize = 1 << 24;

/// Which adapter to open, and how.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GpuOptions {
    /// An index or part of a name from [`adapters`](crate::adapters), or `software`. The default is the best real GPU.
    pub device: Option<String>,
    /// A folder in which compiled pipelines are kept from run to run.
    pub pipeline_cache: Option<PathBuf>,
    /// Keeps to what every adapter has: default limits, no optional feature, and shaders with bounds checks.
    pub baseline: bool,
    /// The optional features to leave alone, as a list of their names. The default is `ICBENCH_GPU_WITHOUT`.
    pub without: Option<String>,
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

    fn supports(&self, _: &Graph, node: &Node) -> Result<(), String> {
        let limit = self.gpu.abilities.max_tensor_bytes();
        match &node.op {
            Op::Conv(conv) if 4 * Packing::of(conv, conv.layout).length as u64 > limit => {
                Err(format!("its packed weights take more than the {limit} bytes that the adapter can bind"))
            }
            Op::Pool(pool) if pool.window.taps() > MOST_POOL_TAPS => {
                Err(format!("its window has more than {MOST_POOL_TAPS} cells"))
            }
            _ => Ok(()),
        }
    }

    fn prepare(
        &self,
        source: ModelSource<'_>,
        options: &Options,
        tuner: &mut Tuner,
    ) -> Result<Arc<dyn Prepared>, EngineError> {
        let graph = source.require_graph()?;
        require_support(self, graph)?;
        self.gpu.check()?;
        if options.precision == Precision::F16 && !self.gpu.abilities.has(wgpu::Features::SHADER_F16) {
            let name = &self.gpu.info.name;
            return Err(EngineError::Unsupported(format!("the GPU {name} has no f16 shaders; use --precision f32")));
        }
        Ok(Arc::new(Model::new(self.gpu.clone(), graph, options.precision, tuner)?))
    }

    fn measure_limits(&self) -> Option<Limits> {
        clocks::limits(&self.gpu).ok()
    }
}
