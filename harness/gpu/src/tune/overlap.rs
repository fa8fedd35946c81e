//! Chooses how to overlap the upload, by timing whole runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use icbench_engine::{DeviceKind, EngineError, Scope, Stream, Tuner};

use super::measure::scope;
use crate::clocks::Clocks;
use crate::context::Context;
use crate::model::Model;
use crate::overlap::Overlap;
use crate::stream::GpuStream;

/// Smaller uploads take less time than slicing costs.
const MIN_BYTES: usize = 1 << 20;

/// The `slices` and `traffic` of each candidate [`Overlap`]. The first is the default.
const SCHEDULES: [(usize, usize); 8] = [(4, 5), (4, 10), (4, 20), (4, 48), (2, 5), (2, 10), (2, 20), (8, 5)];

/// The model with the fastest overlap, or with none.
pub fn choose_overlap(plain: Model, ctx: &Context, clocks: &Clocks, tuner: &mut Tuner) -> Result<Model, EngineError> {
    let input = match &plain.inputs[..] {
        [input] if input.bytes() >= MIN_BYTES && plain.parts == 1 && ctx.caps.pinned => input,
        _ => return Ok(plain),
    };
    let kernels: Vec<_> = plain.kernels().collect();
    let mut names = Vec::new();
    let mut models = Vec::new();
    for (slices, traffic) in SCHEDULES {
        let Some(overlap) = Overlap::new(ctx, input, &kernels, slices, traffic) else { continue };
        let name = format!("{slices} slices of {} kernels", overlap.prefix);
        if !names.contains(&name) {
            names.push(name);
            models.push(plain.with_overlap(ctx, overlap));
        }
    }
    // Only a discrete GPU uploads over a bus. Elsewhere no overlap comes first, and so is the default.
    let position = if plain.gpu.info.kind == DeviceKind::DiscreteGpu { names.len() } else { 0 };
    names.insert(position, "none".into());
    models.insert(position, plain.clone());

    let network = Scope::version_of(kernels.iter().map(|kernel| kernel.shader.source.as_str()));
    let mut streams = Vec::new();
    let winner = tuner.choose(&scope(&plain.gpu, ctx), &format!("overlap of network {network}"), &names, |index| {
        // Whole runs take a software adapter too long, and cannot gain there.
        if ctx.caps.software {
            return Ok((index == 0).then_some(Duration::ZERO));
        }
        if streams.is_empty() {
            clocks.start()?;
            streams = clocks.keep_busy_during(|| checked_streams(&plain, &models))?;
            clocks.warm_up()?;
        }
        let start = Instant::now();
        streams[index].as_mut().map(|stream| stream.run().map(|_| start.elapsed())).transpose()
    })?;
    Ok(models.swap_remove(winner))
}

/// A stream of each model, or `None` if it runs out of memory or its output differs from that of `plain`.
fn checked_streams(plain: &Model, models: &[Model]) -> Result<Vec<Option<GpuStream>>, EngineError> {
    let kernels = models.iter().filter_map(|model| model.overlap.as_ref()).flat_map(|overlap| &overlap.kernels);
    plain.gpu.compile_for_streams(&kernels.map(|kernel| &kernel.shader).collect::<Vec<_>>());
    let run = |model: &Model| {
        let mut stream = GpuStream::new(Arc::new(model.clone()))?;
        // Bytes below 64 are small numbers as floats too, and a prime period makes the images differ.
        stream.input_mut(0)?.iter_mut().zip((3..64).cycle()).for_each(|(byte, value)| *byte = value);
        stream.run().map(|_| stream)
    };
    let expected = run(plain)?;
    let agrees =
        |stream: &GpuStream| (0..plain.outputs.len()).all(|index| stream.output(index) == expected.output(index));
    Ok(models.iter().map(|model| run(model).ok().filter(agrees)).collect())
}
