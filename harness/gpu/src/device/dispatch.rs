//! One kernel launch, bound to its buffers.

// Only a replay reads a dispatch's parts.
#![cfg_attr(not(any(windows, target_os = "linux")), allow(dead_code))]

use std::ops::Range;
use std::sync::Arc;

use icbench_engine::EngineError;

use super::{Gpu, Shader};

#[derive(Clone)]
pub struct Dispatch {
    pub(super) shader: Arc<Shader>,
    /// Each buffer, and the bytes of it that are bound.
    pub(super) bindings: Vec<(wgpu::Buffer, Range<u64>)>,
    pub(super) grid: [u32; 3],
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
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
        let mut entries = Vec::new();
        let mut bindings = Vec::new();
        for (binding, bound) in (0..).zip(buffers) {
            let end = bound.size.map_or(bound.buffer.size(), |size| bound.offset + size.get());
            bindings.push((bound.buffer.clone(), bound.offset..end));
            entries.push(wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(bound) });
        }
        let layout = &pipeline.get_bind_group_layout(0);
        let group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries });
        gpu.check()?;
        Ok(Self { shader: Arc::new(shader.clone()), bindings, grid, pipeline, group })
    }

    pub(super) fn record(&self, pass: &mut wgpu::ComputePass<'_>) {
        let [x, y, z] = self.grid;
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        pass.dispatch_workgroups(x, y, z);
    }

    /// Whether one of the two writes a buffer that the other uses.
    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        let writes_to = |writer: &Self, user: &Self| {
            writer.written().any(|written| user.bindings.iter().any(|(used, _)| used == written))
        };
        writes_to(self, other) || writes_to(other, self)
    }

    pub(super) fn written(&self) -> impl Iterator<Item = &wgpu::Buffer> {
        self.bindings.iter().zip(&self.shader.writes).filter_map(|((buffer, _), &writes)| writes.then_some(buffer))
    }
}
