//! The host memory of one input or output, and its way to or from the device.

use icbench_engine::EngineError;
use wgpu::BufferUsages;

use crate::device::{Dispatch, Gpu, Pinned, make_host_visible};
use crate::kernel::Builder;

/// Enough workgroups to keep the bus busy.
const COPY_GROUPS: usize = 4096;
const COPY_THREADS: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Upload,
    Readback,
}

pub struct Port {
    direction: Direction,
    /// The bytes of the whole batch, and of each of its parts. The last part may reach past the batch.
    bytes: usize,
    part_bytes: usize,
    device: Vec<wgpu::Buffer>,
    host: Host,
}

enum Host {
    /// A kernel moves the bytes.
    Pinned(Pinned),
    /// The bytes are copied through a reused mapped buffer for each part.
    Staged { memory: Vec<u64>, staging: Vec<wgpu::Buffer> },
}

impl Port {
    /// `device` is where each part lies on the device.
    pub fn new(
        gpu: &Gpu,
        direction: Direction,
        bytes: usize,
        part_bytes: usize,
        device: Vec<wgpu::Buffer>,
    ) -> Result<Self, EngineError> {
        let total = part_bytes * device.len();
        let aligned = device.len() == 1 || part_bytes.is_multiple_of(16);
        let host = match aligned.then(|| gpu.pinned(total as u64)).flatten() {
            Some(pinned) => Host::Pinned(pinned),
            None => {
                let memory = bytemuck::allocation::try_zeroed_vec(total.div_ceil(8)).map_err(|()| {
                    EngineError::Memory(format!("there is no room for {total} bytes; try a smaller batch"))
                })?;
                let usage = match direction {
                    Direction::Upload => BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC,
                    Direction::Readback => BufferUsages::MAP_READ | BufferUsages::COPY_DST,
                };
                let staging = device.iter().map(|_| gpu.buffer(part_bytes as u64, usage)).collect::<Result<_, _>>()?;
                Host::Staged { memory, staging }
            }
        };
        Ok(Self { direction, bytes, part_bytes, device, host })
    }

    pub fn pinned(&self) -> Option<&wgpu::Buffer> {
        if let Host::Pinned(pinned) = &self.host { Some(pinned.buffer()) } else { None }
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.host {
            Host::Pinned(pinned) => &pinned.bytes()[..self.bytes],
            Host::Staged { memory, .. } => &bytemuck::cast_slice(memory)[..self.bytes],
        }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.host {
            Host::Pinned(pinned) => &mut pinned.bytes_mut()[..self.bytes],
            Host::Staged { memory, .. } => &mut bytemuck::cast_slice_mut(memory)[..self.bytes],
        }
    }

    /// The dispatch that moves one part of a pinned port, or no more than its first `max_bytes`.
    pub fn transfer(&self, gpu: &Gpu, part: usize, max_bytes: usize) -> Result<Option<Dispatch>, EngineError> {
        let (Host::Pinned(pinned), 1..) = (&self.host, self.part_bytes) else { return Ok(None) };
        let start = part * self.part_bytes;
        let words = self.part_bytes.min(max_bytes).div_ceil(4);
        let skip = start % gpu.caps.limits.min_storage_buffer_offset_alignment as usize;
        let size = wgpu::BufferSize::new((skip + self.part_bytes).next_multiple_of(16) as u64);
        let host = wgpu::BufferBinding { buffer: pinned.buffer(), offset: (start - skip) as u64, size };
        let mut ends = [(host, skip / 4), (self.device[part].as_entire_buffer_binding(), 0)];
        if self.direction == Direction::Readback {
            ends.reverse();
        }
        let groups = words.div_ceil(4 * COPY_THREADS).min(COPY_GROUPS);
        let kernel = Builder::copy(words, ends[0].1, ends[1].1).for_groups(groups, COPY_THREADS);
        kernel.bind_to(gpu, ends.map(|(binding, _)| binding)).map(Some)
    }

    /// Records what one part needs outside the kernels: before them for an input, after them for an output.
    pub fn record(&self, encoder: &mut wgpu::CommandEncoder, part: usize) {
        let device = &self.device[part];
        match (&self.host, self.direction) {
            (Host::Pinned(_), Direction::Upload) => {}
            (Host::Pinned(pinned), Direction::Readback) => make_host_visible(encoder, pinned),
            (Host::Staged { staging, .. }, Direction::Upload) => {
                encoder.copy_buffer_to_buffer(&staging[part], 0, device, 0, staging[part].size());
            }
            (Host::Staged { staging, .. }, Direction::Readback) => {
                encoder.copy_buffer_to_buffer(device, 0, &staging[part], 0, staging[part].size());
            }
        }
    }

    /// The host's share of a staged transfer: before the submission for an input, after it for an output.
    pub fn copy_staged(&mut self, gpu: &Gpu) -> Result<(), EngineError> {
        let (Host::Staged { memory, staging }, 1..) = (&mut self.host, self.part_bytes) else { return Ok(()) };
        for (bytes, buffer) in bytemuck::cast_slice_mut(memory).chunks_mut(self.part_bytes).zip(staging) {
            match self.direction {
                Direction::Upload => gpu.write_mapped(buffer, bytes)?,
                Direction::Readback => gpu.read_mapped(buffer, bytes)?,
            }
        }
        Ok(())
    }
}
