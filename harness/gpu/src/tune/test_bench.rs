//! Runs candidate kernels on random inputs: checks that they agree, and times them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use icbench_engine::{DeviceKind, EngineError, Precision};
use icbench_graph::{Node, Op, ValueId};

use crate::context::Context;
use crate::device::{Dispatch, Gpu, Timeline};
use crate::kernel::{Access, Builder, Format, Kernel, Operand, THREADS, Table, View};

/// Short kernels are repeated for about this long, since the clock's ticks are not much shorter than they are.
const SAMPLE_TIME: Duration = Duration::from_micros(100);
const MAX_REPEATS: u32 = 16;

/// Writing this much empties the largest cache of a GPU.
const MAX_EVICTION_BYTES: usize = 96 << 20;

/// The runs of a candidate in one sample, where each follows an eviction.
const COLD_RUNS: usize = 2;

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
    /// What comes before each timed run: an eviction, and the inputs written afresh. Empty if runs follow each other.
    interlude: Vec<Dispatch>,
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

/// A dispatch that displaces as much of the cache as the network does between two runs of a layer. Timed again and
/// again, a kernel would find its code and weights there, and long unrolled code would seem up to twice as fast as it is.
///
/// Only a discrete GPU writes that much quickly enough.
pub fn eviction(gpu: &Gpu, ctx: &Context) -> Result<Option<Dispatch>, EngineError> {
    let discrete = gpu.info.kind == DeviceKind::DiscreteGpu;
    if !discrete {
        return Ok(None);
    }
    let weight_bytes = |node: &Node| match &node.op {
        Op::Conv(conv) => conv.weights.bytes().len() / if ctx.precision == Precision::F16 { 2 } else { 1 },
        _ => 0,
    };
    let nodes = ctx.graph.nodes();
    let largest = nodes.iter().map(|node| ctx.view(node.output).bytes()).max().unwrap_or(0);
    // A few buffers take turns to hold all values.
    let bytes = (nodes.iter().map(weight_bytes).sum::<usize>() + 3 * largest).min(MAX_EVICTION_BYTES);
    let buffer = gpu.storage(bytes as u64)?;
    poison(View::given(Format::I32, bytes / 4)).bind_to(gpu, [buffer.as_entire_buffer_binding()]).map(Some)
}

impl<'a> TestBench<'a> {
    /// Fills the inputs, and keeps the output of `reference`.
    pub fn new(
        gpu: &'a Gpu,
        ctx: &'a Context<'a>,
        reference: &[Kernel],
        output: ValueId,
        eviction: Option<&Dispatch>,
    ) -> Result<Self, EngineError> {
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
            interlude: Vec::new(),
            timeline: Timeline::new(gpu, if eviction.is_some() { 2 * COLD_RUNS } else { 1 })?,
        };
        let values: Vec<_> = reference.iter().flat_map(Kernel::values).collect();
        let is_written = |id| values.iter().any(|&(other, writes)| writes && other == id);
        let inputs = values.iter().map(|&(id, _)| id).filter(|&id| !is_written(id));
        let fills = bench.bind(&inputs.map(|id| noise(ctx.view(id))).collect::<Vec<_>>())?;
        if let Some(eviction) = eviction {
            bench.interlude = [std::slice::from_ref(eviction), &fills].concat();
        }
        let mut encoder = gpu.encoder();
        Timeline::untimed().record(&mut encoder, 0, &[&fills, &bench.bind(reference)?]);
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
            Precision::F16 | Precision::Bf16 => 2e-2,
        };
        if difference.is_nan() || difference > tolerance * largest {
            return Ok(None);
        }
        if !self.interlude.is_empty() {
            return Ok(Some(Verified { dispatches, repeats: 1 }));
        }
        let once = self.time(&Verified { dispatches: dispatches.clone(), repeats: 1 })?;
        let repeats = (SAMPLE_TIME.div_duration_f32(once) as u32).clamp(1, MAX_REPEATS);
        let dispatches = (0..repeats).flat_map(|_| dispatches.clone()).collect();
        Ok(Some(Verified { dispatches, repeats }))
    }

    pub fn time(&self, Verified { dispatches, repeats }: &Verified) -> Result<Duration, EngineError> {
        if self.interlude.is_empty() {
            return Ok(self.timeline.measure(self.gpu, &[dispatches])?[0] / *repeats);
        }
        let times = self.timeline.measure(self.gpu, &[&self.interlude[..], dispatches].repeat(COLD_RUNS))?;
        Ok(times.iter().skip(1).step_by(2).sum::<Duration>() / COLD_RUNS as u32)
    }

    fn bind(&mut self, kernels: &[Kernel]) -> Result<Vec<Dispatch>, EngineError> {
        let mut buffer_of = |id: ValueId| match self.buffers.entry(id) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(new) => Ok(new.insert(self.gpu.storage(self.ctx.view(id).bytes() as u64)?).clone()),
        };
        kernels.iter().map(|kernel| kernel.bind(self.gpu, &[], &mut buffer_of)).collect()
    }
}
