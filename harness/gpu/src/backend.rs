//! The back end as the engine sees it.

use std::sync::Arc;

use icbench_engine::{
    Adapter, Backend, DeviceInfo, EngineError, Limits, ModelSource, Options, Precision, Prepared, Tuner,
    require_support,
};
use icbench_graph::{Graph, Node, Op};

use crate::device::{Capabilities, Disabled, Gpu, WITHOUT_VARIABLE};
use crate::ops::Packing;
use crate::options::GpuOptions;
use crate::prepare::PreparedModel;
use crate::{adapter, clocks};

/// One thread walks a pooling window, and a driver resets a device that takes too long.
const MAX_POOL_TAPS: usize = 1 << 24;

/// Every adapter, the best first.
pub fn adapters() -> Vec<Adapter> {
    let describe = |(index, adapter): (usize, &wgpu::Adapter)| {
        let caps = Capabilities::of(adapter, &Disabled::default());
        Adapter {
            index,
            info: adapter::device_info(adapter),
            api: format!("{:?}", adapter.get_info().backend),
            features: caps.names(),
            max_binding_bytes: caps.max_tensor_bytes(),
        }
    };
    adapter::enumerate().iter().enumerate().map(describe).collect()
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
        let limit = self.gpu.caps.max_tensor_bytes();
        match &node.op {
            Op::Conv(conv) if 4 * Packing::of(conv, conv.layout).length as u64 > limit => {
                Err(format!("its packed weights take more than the {limit} bytes that the adapter can bind"))
            }
            Op::Pool(pool) if pool.window.taps() > MAX_POOL_TAPS => {
                Err(format!("its window has more than {MAX_POOL_TAPS} cells"))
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
        if options.precision == Precision::Bf16 {
            return Err(EngineError::Unsupported("WGSL has no bf16, so the gpu back end has none: use f16".into()));
        }
        if options.precision == Precision::F16 && !self.gpu.caps.has(wgpu::Features::SHADER_F16) {
            let name = &self.gpu.info.name;
            let cause = format!("the GPU {name} has no f16 shaders, or {WITHOUT_VARIABLE} lists them");
            return Err(EngineError::Unsupported(format!("{cause}; use --precision f32")));
        }
        Ok(Arc::new(PreparedModel::new(&self.gpu, graph, options.precision, tuner)?))
    }

    fn measure_limits(&self) -> Option<Limits> {
        clocks::limits(&self.gpu).ok()
    }
}
