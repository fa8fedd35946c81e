//! Records dispatches with device timestamps between groups of them.

use std::time::{Duration, Instant};

use icbench_engine::EngineError;
use wgpu::{BufferUsages, Features};

use super::{Dispatch, Gpu, Pinned, make_host_visible};

/// Times a fixed number of sections of one submission, where the device has timestamps.
pub struct Timeline {
    stamps: Option<Stamps>,
    sections: u32,
}

/// Stamp 0 is the start, and stamp `i + 1` the end of section `i`.
struct Stamps {
    queries: wgpu::QuerySet,
    readback: Readback,
    inside_passes: bool,
}

/// How the stamps reach the host.
enum Readback {
    Pinned(Pinned),
    Staged { resolved: wgpu::Buffer, mapped: wgpu::Buffer },
}

impl Timeline {
    /// The most sections that can be timed.
    pub const MAX_SECTIONS: usize = wgpu::QUERY_SET_MAX_QUERIES as usize - 1;

    pub fn new(gpu: &Gpu, sections: usize) -> Result<Self, EngineError> {
        if !gpu.caps.has(Features::TIMESTAMP_QUERY) || sections > Self::MAX_SECTIONS {
            return Ok(Self::untimed());
        }
        let count = sections as u32 + 1;
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        let bytes = u64::from(count * wgpu::QUERY_SIZE);
        let readback = match gpu.pinned(bytes) {
            Some(pinned) => Readback::Pinned(pinned),
            None => Readback::Staged {
                resolved: gpu.buffer(bytes, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)?,
                mapped: gpu.buffer(bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?,
            },
        };
        let stamps = Stamps {
            queries: gpu.device.create_query_set(&descriptor),
            readback,
            inside_passes: gpu.caps.has(Features::TIMESTAMP_QUERY_INSIDE_PASSES),
        };
        Ok(Self { stamps: Some(stamps), sections: sections as u32 })
    }

    pub fn untimed() -> Self {
        Self { stamps: None, sections: 0 }
    }

    /// Records `sections`, the first of which has the number `first`.
    pub fn record(&self, encoder: &mut wgpu::CommandEncoder, first: usize, sections: &[&[Dispatch]]) {
        let numbered = (first as u32..).zip(sections);
        if let Some(stamps) = self.stamps.as_ref().filter(|stamps| !stamps.inside_passes) {
            for (number, section) in numbered {
                let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                    query_set: &stamps.queries,
                    beginning_of_pass_write_index: (number == 0).then_some(0),
                    end_of_pass_write_index: Some(number + 1),
                });
                let mut pass =
                    encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
                section.iter().for_each(|dispatch| dispatch.record(&mut pass));
            }
            return;
        }
        // One pass is cheaper to submit than several. Only its own starting stamp is written at the top of the pipe.
        let start = self.stamps.as_ref().filter(|_| first == 0);
        let timestamp_writes = start.map(|stamps| wgpu::ComputePassTimestampWrites {
            query_set: &stamps.queries,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: None,
        });
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        for (number, section) in numbered {
            section.iter().for_each(|dispatch| dispatch.record(&mut pass));
            if let Some(stamps) = &self.stamps {
                pass.write_timestamp(&stamps.queries, number + 1);
            }
        }
    }

    /// Sends the stamps to the host. It follows the last section.
    pub fn resolve(&self, encoder: &mut wgpu::CommandEncoder) {
        let Some(Stamps { queries, readback, .. }) = &self.stamps else { return };
        match readback {
            Readback::Pinned(pinned) => {
                encoder.resolve_query_set(queries, 0..self.sections + 1, pinned.buffer(), 0);
                make_host_visible(encoder, pinned);
            }
            Readback::Staged { resolved, mapped } => {
                encoder.resolve_query_set(queries, 0..self.sections + 1, resolved, 0);
                encoder.copy_buffer_to_buffer(resolved, 0, mapped, 0, None);
            }
        }
    }

    /// How long each section of the finished submission took.
    pub fn read(&self, gpu: &Gpu) -> Result<Option<Vec<Duration>>, EngineError> {
        let Some(stamps) = &self.stamps else { return Ok(None) };
        let mut ticks = vec![0u64; self.sections as usize + 1];
        let bytes = bytemuck::cast_slice_mut(&mut ticks);
        match &stamps.readback {
            Readback::Pinned(pinned) => bytes.copy_from_slice(&pinned.bytes()[..bytes.len()]),
            Readback::Staged { mapped, .. } => gpu.read_mapped(mapped, bytes)?,
        }
        Ok(Some(gpu.counter.intervals(&ticks)))
    }

    /// Runs and times `sections`: on the device's clock in one submission, or else on the host's, one by one.
    pub fn measure(&self, gpu: &Gpu, sections: &[&[Dispatch]]) -> Result<Vec<Duration>, EngineError> {
        let run = |sections: &[&[Dispatch]]| {
            let mut encoder = gpu.encoder();
            self.record(&mut encoder, 0, sections);
            self.resolve(&mut encoder);
            let pending = gpu.submit(encoder.finish());
            gpu.wait(&pending).map(|()| Instant::now() - pending.start)
        };
        if self.stamps.is_none() {
            return sections.iter().map(|section| run(&[section])).collect();
        }
        run(sections)?;
        Ok(self.read(gpu)?.unwrap_or_default())
    }
}
