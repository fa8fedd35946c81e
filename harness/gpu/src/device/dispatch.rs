//! One kernel launch, bound to its buffers.

// Only a replay reads a dispatch's parts.
#![cfg_attr(not(any(windows, target_os = "linux")), allow(dead_code))]

use std::ops::Range;
use std::sync::Arc;

use icbench_engine::EngineError;

use super::{Gpu, Shader};

#[derive(Clone)]
pub struct Dispatch(Arc<Parts>);

struct Parts {
    shader: Shader,
    bindings: Vec<(wgpu::Buffer, Range<u64>)>,
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
    grid: [u32; 3],
}

impl Dispatch {
    pub fn new<'a>(
        gpu: &Gpu,
        shader: &Shader,
        grid: [u32; 3],
        buffers: impl IntoIterator<Item = wgpu::BufferBinding<'a>>,
    ) -> Result<Self, EngineError> {
        let pipeline = gpu.pipelines.get(shader);
        gpu.check()?;
        let pipeline = pipeline.map_err(|error| gpu.refusal(&error))?;
        let (mut entries, mut bindings) = (Vec::new(), Vec::new());
        for (binding, bound) in (0..).zip(buffers) {
            let end = bound.size.map_or(bound.buffer.size(), |size| bound.offset + size.get());
            bindings.push((bound.buffer.clone(), bound.offset..end));
            entries.push(wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(bound) });
        }
        let layout = &pipeline.get_bind_group_layout(0);
        let group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries });
        gpu.check()?;
        Ok(Self(Arc::new(Parts { shader: shader.clone(), bindings, pipeline, group, grid })))
    }

    pub(super) fn record(&self, pass: &mut wgpu::ComputePass<'_>) {
        let [x, y, z] = self.0.grid;
        pass.set_pipeline(&self.0.pipeline);
        pass.set_bind_group(0, &self.0.group, &[]);
        pass.dispatch_workgroups(x, y, z);
    }

    pub(super) fn shader(&self) -> &Shader {
        &self.0.shader
    }

    pub(super) fn grid(&self) -> [u32; 3] {
        self.0.grid
    }

    /// Each buffer, and the bytes of it that are bound.
    pub(super) fn bindings(&self) -> &[(wgpu::Buffer, Range<u64>)] {
        &self.0.bindings
    }

    pub(super) fn written(&self) -> impl Iterator<Item = &wgpu::Buffer> {
        self.bindings().iter().zip(&self.0.shader.writes).filter_map(|((buffer, _), &writes)| writes.then_some(buffer))
    }
}
