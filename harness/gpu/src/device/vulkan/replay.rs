//! Commands that are recorded once and submitted again and again. wgpu's command buffers can be submitted only once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;
use icbench_engine::EngineError;
use wgpu::hal::api::Vulkan;

use super::program::Program;
use super::{Handles, QUEUE_FAMILY};
use crate::device::{Dispatch, Gpu, POLL_INTERVAL};

/// Sections of dispatches, each of which waits for the one before it.
pub struct Replay {
    handles: Handles,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    descriptors: vk::DescriptorPool,
    fence: vk::Fence,
    /// Stamp 0 is the start, and stamp `i + 1` the end of section `i`. There are none if `ticks` is empty.
    stamps: vk::QueryPool,
    ticks: Vec<u64>,
    /// What the commands refer to.
    steps: Vec<(Arc<Program>, Dispatch)>,
    in_flight: bool,
}

impl Replay {
    /// `None` where the device cannot replay. It zeroes the buffers that the dispatches write.
    pub fn new(gpu: &Gpu, sections: &[&[Dispatch]]) -> Result<Option<Self>, EngineError> {
        let Some(programs) = &gpu.programs else { return Ok(None) };
        let dispatches = sections.concat();
        // wgpu zeroes a buffer when it first sees it used, which must not be after a replay has filled it.
        let mut encoder = gpu.encoder();
        dispatches.iter().flat_map(Dispatch::written).for_each(|buffer| encoder.clear_buffer(buffer, 0, None));
        gpu.run(encoder)?;

        programs.compile_all(&dispatches.iter().map(|dispatch| &*dispatch.shader).collect::<Vec<_>>());
        let step = |dispatch: Dispatch| Ok((programs.get(&dispatch.shader)?, dispatch));
        let steps = dispatches.into_iter().map(step).collect::<Result<_, String>>();
        let timed = gpu.caps.has(wgpu::Features::TIMESTAMP_QUERY);
        let (pool, commands, descriptors, fence, stamps) = Default::default();
        let mut this = Self {
            handles: programs.handles.clone(),
            pool,
            commands,
            descriptors,
            fence,
            stamps,
            ticks: vec![0; if timed { sections.len() + 1 } else { 0 }],
            steps: steps.map_err(|error| gpu.refusal(&error))?,
            in_flight: false,
        };
        this.allocate().and_then(|()| this.record(sections)).map_err(|error| gpu.refusal(&error.to_string()))?;
        Ok(Some(this))
    }

    /// Runs the commands to their end, and says how long each section took if the device has timestamps.
    pub fn run(&mut self, gpu: &Gpu) -> Result<Option<Vec<Duration>>, EngineError> {
        gpu.check()?;
        let device = &self.handles.device;
        let start = Instant::now();
        let lost = |error: vk::Result| gpu.fail(format!("was lost: {error}"));
        let commands = [self.commands];
        let fences = [self.fence];
        let submission = [vk::SubmitInfo::default().command_buffers(&commands)];
        self.in_flight = true;
        // SAFETY: the queue is locked. The last run has ended and reset the fence, or else the check above has failed.
        gpu.with_queue(|_| unsafe { device.queue_submit(self.handles.queue, &submission, self.fence) })
            .map_err(lost)?;
        gpu.wait_until(start, |may_sleep| {
            // SAFETY: the fence is this device's, and has been submitted.
            let outcome = unsafe {
                match may_sleep {
                    true => device.wait_for_fences(&fences, true, POLL_INTERVAL.as_nanos() as u64).map(|()| true),
                    false => device.get_fence_status(self.fence),
                }
            };
            outcome.or_else(|error| if error == vk::Result::TIMEOUT { Ok(false) } else { Err(lost(error)) })
        })?;
        self.in_flight = false;
        // SAFETY: the submission has ended.
        unsafe { device.reset_fences(&fences) }.map_err(lost)?;
        if self.ticks.is_empty() {
            return Ok(None);
        }
        let flags = vk::QueryResultFlags::TYPE_64;
        // SAFETY: the pool has as many queries as there are ticks, and the submission wrote them all.
        unsafe { device.get_query_pool_results(self.stamps, 0, &mut self.ticks, flags) }.map_err(lost)?;
        Ok(Some(gpu.counter.intervals(&self.ticks)))
    }

    fn allocate(&mut self) -> VkResult<()> {
        let device = &self.handles.device;
        let buffers: usize = self.steps.iter().map(|(_, dispatch)| dispatch.bindings.len()).sum();
        let sizes =
            [vk::DescriptorPoolSize { ty: vk::DescriptorType::STORAGE_BUFFER, descriptor_count: buffers as u32 + 1 }];
        let descriptors =
            vk::DescriptorPoolCreateInfo::default().max_sets(self.steps.len() as u32 + 1).pool_sizes(&sizes);
        let stamps = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(QUEUE_FAMILY);
        // SAFETY: plain Vulkan calls on a live device. No count is zero.
        unsafe {
            self.descriptors = device.create_descriptor_pool(&descriptors, None)?;
            self.fence = device.create_fence(&vk::FenceCreateInfo::default(), None)?;
            if !self.ticks.is_empty() {
                self.stamps = device.create_query_pool(&stamps.query_count(self.ticks.len() as u32), None)?;
            }
            self.pool = device.create_command_pool(&pool, None)?;
            let commands = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
            self.commands = device.allocate_command_buffers(&commands)?[0];
        }
        Ok(())
    }

    fn record(&self, sections: &[&[Dispatch]]) -> VkResult<()> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let device = &self.handles.device;
        let commands = self.commands;
        let compute = vk::PipelineBindPoint::COMPUTE;
        let mut steps = self.steps.iter().enumerate();
        // The first step since the last barrier.
        let mut first_running = 0;
        // SAFETY: the command buffer is being recorded by this thread alone, and `steps` keeps alive what it refers to.
        // wgpu has checked each dispatch's buffers and grid, and a barrier orders it after those that it conflicts with.
        unsafe {
            let stamp = |stage, number| {
                if !self.ticks.is_empty() {
                    device.cmd_write_timestamp(commands, stage, self.stamps, number);
                }
            };
            let barrier = |stage, access| {
                let memory =
                    [vk::MemoryBarrier::default().src_access_mask(Access::SHADER_WRITE).dst_access_mask(access)];
                let flags = vk::DependencyFlags::empty();
                device.cmd_pipeline_barrier(commands, Stage::COMPUTE_SHADER, stage, flags, &memory, &[], &[]);
            };
            device.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
            if !self.ticks.is_empty() {
                device.cmd_reset_query_pool(commands, self.stamps, 0, self.ticks.len() as u32);
            }
            // At the bottom of the pipe, a driver could write the start after the work that follows has begun.
            stamp(Stage::TOP_OF_PIPE, 0);
            for (number, section) in (1..).zip(sections) {
                for (position, (index, (program, dispatch))) in steps.by_ref().take(section.len()).enumerate() {
                    let set = self.bind(program, dispatch)?;
                    let [x, y, z] = dispatch.grid;
                    device.cmd_bind_pipeline(commands, compute, program.pipeline);
                    device.cmd_bind_descriptor_sets(commands, compute, program.layout, 0, &[set], &[]);
                    let running = &self.steps[first_running..index];
                    let conflicts = running.iter().any(|(_, earlier)| earlier.conflicts_with(dispatch));
                    if conflicts || (position == 0 && index > 0) {
                        first_running = index;
                        barrier(Stage::COMPUTE_SHADER, Access::SHADER_READ | Access::SHADER_WRITE);
                    }
                    device.cmd_dispatch(commands, x, y, z);
                }
                stamp(Stage::BOTTOM_OF_PIPE, number);
            }
            barrier(Stage::HOST, Access::HOST_READ);
            device.end_command_buffer(commands)
        }
    }

    fn bind(&self, program: &Program, dispatch: &Dispatch) -> VkResult<vk::DescriptorSet> {
        let device = &self.handles.device;
        let layouts = [program.set_layout];
        let request = vk::DescriptorSetAllocateInfo::default().descriptor_pool(self.descriptors).set_layouts(&layouts);
        // SAFETY: the pool has room for every step's set, and the dispatch keeps its buffers alive.
        unsafe {
            let set = device.allocate_descriptor_sets(&request)?[0];
            for (number, (buffer, range)) in (0..).zip(&dispatch.bindings) {
                let buffer = buffer.as_hal::<Vulkan>().ok_or(vk::Result::ERROR_DEVICE_LOST)?.raw_handle();
                let info = [vk::DescriptorBufferInfo { buffer, offset: range.start, range: range.end - range.start }];
                let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(number).buffer_info(&info);
                device.update_descriptor_sets(&[write.descriptor_type(vk::DescriptorType::STORAGE_BUFFER)], &[]);
            }
            Ok(set)
        }
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        // After a timeout the device may still be using these objects, so they are leaked.
        if self.in_flight {
            return std::mem::forget((self.handles.clone(), std::mem::take(&mut self.steps)));
        }
        let device = &self.handles.device;
        // SAFETY: no submission is pending. Null handles are ignored.
        unsafe {
            device.destroy_command_pool(self.pool, None);
            device.destroy_descriptor_pool(self.descriptors, None);
            device.destroy_query_pool(self.stamps, None);
            device.destroy_fence(self.fence, None);
        }
    }
}
