//! Runs candidate kernels on random inputs: checks that they agree, and times them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use icbench_engine::{EngineError, Precision};
use icbench_graph::ValueId;

use crate::context::Context;
use crate::device::{Dispatch, Gpu, Timeline};
use crate::kernel::{Access, Builder, Format, Kernel, Operand, THREADS, Table, View};

/// Short kernels are repeated for about this long, since the clock's ticks are not much shorter than they are.
const SAMPLE_TIME: Duration = Duration::from_micros(100);
const MAX_REPEATS: u32 = 16;

/// The workgroups of the kernels that fill and compare tensors.
const GROUPS: usize = 512;

/// The buffers on which the candidates for one output are tried.
pub struct TestBench<'a> {
    gpu: &'a Gpu,
    ctx: &'a Context<'a>,
    buffers: HashMap<ValueId, wgpu::Buffer>,
    output: ValueId,
    poison: Dispatch,
    compare: Dispatch,
    /// What `compare` finds: the largest difference, and the largest expected magnitude.
    maxima: wgpu::Buffer,
    timeline: Timeline,
}

/// A candidate that gave the reference's output.
pub struct Verified {
    dispatches: Vec<Dispatch>,
    /// How many runs of the candidate the dispatches hold.
    repeats: u32,
}

/// Passes a length in a table, so that tensors of all sizes share one shader.
fn with_length(view: &View, builder: Builder) -> Builder {
    builder.read("sizes", Table::integers([view.length as i32]), Access::Quad)
}

fn noise(x: View) -> Kernel {
    with_length(&x, Builder::new(x.format))
        .constant("DIVISOR", if x.format.is_float() { "32768.0" } else { "1" })
        .write("y", x, Access::Quad)
        .files(["tuning/noise"])
        .for_groups(GROUPS, THREADS)
}

fn poison(y: View) -> Kernel {
    let builder = Builder::new(Format::I32).write("y", View { format: Format::I32, ..y }, Access::Quad);
    builder.files(["tuning/poison"]).for_groups(GROUPS, THREADS)
}

fn compare(y: View) -> Kernel {
    with_length(&y, Builder::new(Format::F32))
        .read("a", View::given(y.format, y.length), Access::Quad)
        .read("b", y, Access::Quad)
        .atomics("found", Operand::Given)
        .files(["tuning/compare"])
        .for_groups(GROUPS, THREADS)
}

impl<'a> TestBench<'a> {
    /// Fills the inputs, and keeps the output of `reference`.
    pub fn new(gpu: &'a Gpu, ctx: &'a Context<'a>, reference: &[Kernel], output: ValueId) -> Result<Self, EngineError> {
        let y = ctx.view(output);
        let expected = gpu.storage(y.bytes() as u64)?;
        let actual = gpu.storage(y.bytes() as u64)?;
        let maxima = gpu.storage(16)?;
        let mut bench = Self {
            gpu,
            ctx,
            buffers: HashMap::from([(output, actual.clone())]),
            output,
            poison: poison(y.clone()).bind(gpu, &[], |_| Ok(actual.clone()))?,
            compare: compare(y).bind(gpu, &[&expected, &maxima], |_| Ok(actual.clone()))?,
            maxima,
            timeline: Timeline::new(gpu, 1)?,
        };
        let values: Vec<_> = reference.iter().flat_map(Kernel::values).collect();
        let is_written = |id| values.iter().any(|&(other, writes)| writes && other == id);
        let inputs = values.iter().map(|&(id, _)| id).filter(|&id| !is_written(id));
        let kernels: Vec<_> = inputs.map(|id| noise(ctx.view(id))).chain(reference.iter().cloned()).collect();
        let mut encoder = gpu.encoder();
        Timeline::untimed().record(&mut encoder, 0, &[&bench.bind(&kernels)?]);
        encoder.copy_buffer_to_buffer(&actual, 0, &expected, 0, None);
        gpu.run(encoder)?;
        Ok(bench)
    }

    /// `None` if the driver refuses the candidate or it gives other answers.
    pub fn verify(&mut self, candidate: &[Kernel]) -> Result<Option<Verified>, EngineError> {
        if candidate.iter().any(|kernel| self.gpu.pipelines.get(&kernel.shader).is_err()) {
            return self.gpu.check().map(|()| None);
        }
        let dispatches = self.bind(candidate)?;
        let mut encoder = self.gpu.encoder();
        encoder.clear_buffer(&self.maxima, 0, None);
        let sections = [std::slice::from_ref(&self.poison), &dispatches, std::slice::from_ref(&self.compare)];
        Timeline::untimed().record(&mut encoder, 0, &sections);
        self.gpu.run(encoder)?;
        let mut maxima = [0f32; 2];
        self.gpu.download(&self.maxima, bytemuck::cast_slice_mut(&mut maxima))?;
        let [difference, largest] = maxima;
        let tolerance = match self.ctx.precision {
            _ if !self.ctx.view(self.output).format.is_float() => 0.0,
            Precision::F32 => 1e-4,
            Precision::F16 => 2e-2,
        };
        if difference.is_nan() || difference > tolerance * largest {
            return Ok(None);
        }
        let once = self.time(&Verified { dispatches: dispatches.clone(), repeats: 1 })?;
        let repeats = (SAMPLE_TIME.div_duration_f32(once) as u32).clamp(1, MAX_REPEATS);
        let dispatches = (0..repeats).flat_map(|_| dispatches.clone()).collect();
        Ok(Some(Verified { dispatches, repeats }))
    }

    pub fn time(&self, Verified { dispatches, repeats }: &Verified) -> Result<Duration, EngineError> {
        Ok(self.timeline.measure(self.gpu, &[dispatches])?.iter().sum::<Duration>() / *repeats)
    }

    fn bind(&mut self, kernels: &[Kernel]) -> Result<Vec<Dispatch>, EngineError> {
        let mut buffer_of = |id: ValueId| match self.buffers.entry(id) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(new) => Ok(new.insert(self.gpu.storage(self.ctx.view(id).bytes() as u64)?).clone()),
        };
        kernels.iter().map(|kernel| kernel.bind(self.gpu, &[], &mut buffer_of)).collect()
    }
}
