//! Hides most of a large batch's upload behind the first layers.
//!
//! Those layers, the prefix, run once for each slice of the batch. While they compute one slice, some of their
//! workgroups copy the next from pinned memory. The rest of the network then runs once, on the whole batch, where it
//! needs the parallelism. wgpu has one queue and orders its dispatches, so a separate copy would overlap nothing.
//!
//! A workgroup at the border of two slices runs in both. What it first computes for the later slice means nothing, and
//! is replaced before that slice reads it.

use crate::context::Context;
use crate::kernel::{Kernel, View};

/// A sliced kernel also binds the pinned memory, the input and its slice's table.
const EXTRA_BUFFERS: usize = 3;

#[derive(Clone)]
pub struct Overlap {
    pub slices: usize,
    /// How many of the model's first kernels `kernels` replace.
    pub prefix: usize,
    pub kernels: Vec<Kernel>,
    /// How much of the input must be uploaded before the first of them.
    pub first_bytes: usize,
}

impl Overlap {
    /// Slices `kernels` until they move `traffic` bytes for each byte of the input. `None` unless one can be sliced.
    pub fn new(ctx: &Context, input: &View, kernels: &[&Kernel], slices: usize, traffic: usize) -> Option<Self> {
        let batch = ctx.graph.batch()?;
        let images = batch.is_multiple_of(slices).then_some(batch / slices)?;
        let max_buffers = ctx.caps.limits.max_storage_buffers_per_shader_stage as usize;
        // The bytes moved before each kernel of the prefix, and after the last. Each copies a share in proportion.
        let mut moved = vec![0];
        let mut total = 0;
        for kernel in kernels {
            let can_slice = kernel.granularity.is_some()
                && kernel.values().all(|(id, _)| ctx.shape(id).first() == Some(&batch))
                && kernel.operands.len() + EXTRA_BUFFERS <= max_buffers;
            let bytes = kernel.values().map(|(id, _)| ctx.view(id).bytes()).sum::<usize>();
            // A slice of a small layer takes nearly as long as the whole.
            if !can_slice || bytes < input.bytes() || total >= traffic * input.bytes() {
                break;
            }
            if kernel.can_upload(input) {
                total += bytes;
            }
            moved.push(total);
        }
        if total == 0 {
            return None;
        }
        let prefix = moved.len() - 1;
        // Where a slice ends in the input, in 16-byte vectors. A vector that two slices share is copied with the first.
        let end = |slice: usize| (input.bytes() / slices * (slice + 1).min(slices)).div_ceil(16);
        let mut sliced = Vec::new();
        for slice in 0..slices {
            let next_length = (end(slice + 1) - end(slice)) as f64;
            let position = |index: usize| end(slice) + (next_length * (moved[index] as f64 / total as f64)) as usize;
            for (index, kernel) in kernels[..prefix].iter().enumerate() {
                let upload = position(index)..position(index + 1);
                sliced.push(kernel.for_images(slice * images..(slice + 1) * images, input, upload));
            }
        }
        Some(Self { slices, prefix, kernels: sliced, first_bytes: 16 * end(0) })
    }
}
