//! Hides most of a large batch's upload behind the first layers.
//!
//! Those layers, the front, run once for each slice of the batch. While they compute one slice, some of their
//! workgroups fetch the next from pinned memory. The rest of the network then runs once, on the whole batch, where it
//! needs the parallelism. wgpu has one queue and orders its dispatches, so a separate copy would overlap nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use icbench_engine::{DeviceKind, EngineError, Scope, Stream, Tuner};

use crate::clocks::Clocks;
use crate::kernel::Kernel;
use crate::model::Model;
use crate::site::Site;
use crate::stream::GpuStream;
use crate::tune;

/// Smaller uploads take less time than slicing costs.
const LEAST_BYTES: usize = 1 << 20;

/// Slices, and the bytes that the front should read and write for each byte of the input. The first is the default.
const SCHEDULES: [(usize, usize); 8] = [(4, 48), (4, 24), (4, 32), (4, 80), (2, 48), (8, 24), (8, 32), (8, 48)];

#[derive(Clone)]
pub struct Overlap {
    pub slices: usize,
    /// How many of the model's first kernels `kernels` replace.
    pub front: usize,
    pub kernels: Vec<Kernel>,
    /// How much of the input must go up before the first of them.
    pub first_bytes: usize,
}

impl Overlap {
    /// `None` unless at least two kernels can be cut into these slices.
    fn new(model: &Model, site: &Site, slices: usize, traffic: usize) -> Option<Self> {
        let (input, batch) = (&model.inputs[0], site.graph.batch()?);
        let images = batch.is_multiple_of(slices).then_some(batch / slices)?;
        let most_buffers = site.abilities.limits.max_storage_buffers_per_shader_stage as usize;
        let (mut front, mut weights) = (Vec::new(), Vec::new());
        for kernel in model.kernels() {
            let cuts = kernel.grain.is_some_and(|grain| images.is_multiple_of(grain.images))
                && kernel.values().all(|(id, _)| site.shape(id).first() == Some(&batch))
                && kernel.operands.len() + 3 <= most_buffers;
            if !cuts || weights.iter().sum::<usize>() >= traffic * input.bytes() {
                break;
            }
            // A dispatch cannot both read and write the input's buffer.
            let bytes = kernel.values().map(|(id, _)| site.view(id).bytes()).sum();
            weights.push(if kernel.uses(input) { 0 } else { bytes });
            front.push(kernel);
        }
        let total = weights.iter().sum::<usize>() as f64;
        // Where a slice ends in the input, in vectors. One that two slices share goes up with the first.
        let end = |slice: usize| (input.bytes() / slices * (slice + 1).min(slices)).div_ceil(16);
        let cut = |slice: usize, index: usize| {
            let share = |count: usize| weights[..count].iter().sum::<usize>() as f64 / total;
            let position = |count: usize| end(slice) + ((end(slice + 1) - end(slice)) as f64 * share(count)) as usize;
            front[index].for_images(slice * images..(slice + 1) * images, input, position(index)..position(index + 1))
        };
        let kernels = || (0..slices * front.len()).map(|at| cut(at / front.len(), at % front.len())).collect();
        (total > 0.0).then(|| Self { slices, front: front.len(), kernels: kernels(), first_bytes: 16 * end(0) })
    }

    fn name(&self) -> String {
        format!("{} slices of {} kernels", self.slices, self.front)
    }
}

/// The model with the fastest overlap, or with none.
pub fn choose(plain: Model, site: &Site, clocks: &Clocks, tuner: &mut Tuner) -> Result<Model, EngineError> {
    let worthwhile = matches!(&plain.inputs[..], [input] if input.bytes() >= LEAST_BYTES);
    if !(worthwhile && plain.parts == 1 && site.abilities.pinned) {
        return Ok(plain);
    }
    let (mut names, mut models) = (Vec::new(), Vec::new());
    for overlap in SCHEDULES.iter().filter_map(|&(slices, traffic)| Overlap::new(&plain, site, slices, traffic)) {
        if !names.contains(&overlap.name()) {
            names.push(overlap.name());
            models.push(plain.with_overlap(site, overlap));
        }
    }
    // Shared memory has no bus to hide, so there the default is no overlap.
    let at = if plain.gpu.info.kind == DeviceKind::DiscreteGpu { names.len() } else { 0 };
    names.insert(at, "none".into());
    models.insert(at, plain.clone());

    let network = Scope::version_of(plain.kernels().map(|kernel| kernel.shader.source.as_str()));
    let (key, mut streams) = (format!("overlap of network {network}"), Vec::new());
    let winner = tuner.choose(&tune::scope(&plain.gpu, site), &key, &names, |index| {
        // Whole runs take a software adapter too long, and cannot gain there.
        if site.abilities.software {
            return Ok((index == 0).then_some(Duration::ZERO));
        }
        if streams.is_empty() {
            clocks.start()?;
            streams = clocks.held_up(|| checked_streams(&plain, &models))?;
            clocks.raise()?;
        }
        let start = Instant::now();
        let time = streams[index].as_mut().map(|stream| stream.run().map(|_| start.elapsed())).transpose()?;
        Ok(time)
    })?;
    Ok(models.swap_remove(winner))
}

/// A stream of each model that finds memory and gives, for an uneven input, the same bits as `plain`.
fn checked_streams(plain: &Model, models: &[Model]) -> Result<Vec<Option<GpuStream>>, EngineError> {
    let kernels = models.iter().filter_map(|model| model.overlap.as_ref()).flat_map(|overlap| &overlap.kernels);
    plain.gpu.compile_for_streams(&kernels.map(|kernel| &kernel.shader).collect::<Vec<_>>());
    let run = |model: &Model| {
        let mut stream = GpuStream::new(Arc::new(model.clone()))?;
        // Bytes below 64 make small floats too.
        stream.input_mut(0)?.iter_mut().zip((0..61).cycle()).for_each(|(byte, value)| *byte = value + 3);
        stream.run().map(|_| stream)
    };
    let expected = run(plain)?;
    let agrees =
        |stream: &GpuStream| (0..plain.outputs.len()).all(|index| stream.output(index) == expected.output(index));
    Ok(models.iter().map(|model| run(model).ok().filter(agrees)).collect())
}
