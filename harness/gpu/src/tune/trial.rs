//! Runs candidate kernels on noise: checks that they agree, and times them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use icbench_engine::{EngineError, Precision};
use icbench_graph::ValueId;

use crate::device::{Dispatch, Gpu, Timeline};
use crate::kernel::{Access, Builder, Format, Kernel, Operand, THREADS, Table, View};
use crate::site::Site;

/// Short kernels are repeated for about this long, since the clock's ticks are not much shorter than they are.
const SAMPLE: Duration = Duration::from_micros(100);
const MOST_REPEATS: u32 = 16;

/// The buffers on which the candidates for one output are tried.
pub struct Trial<'a> {
    gpu: &'a Gpu,
    site: &'a Site<'a>,
    buffers: HashMap<ValueId, wgpu::Buffer>,
    output: ValueId,
    poison: Dispatch,
    compare: Dispatch,
    found: wgpu::Buffer,
    timeline: Timeline,
}

/// A candidate that has passed its check.
pub struct Entrant(Vec<Dispatch>, u32);

/// The tools take their sizes from a table, so that all trials share their shaders.
const TOOL_GROUPS: usize = 512;

fn sized(view: &View, builder: Builder) -> Builder {
    builder.read("sizes", Table::integers([view.length as i32]), Access::Quad)
}

fn noise(x: View) -> Kernel {
    sized(&x, Builder::new(x.format))
        .constant("DIVISOR", if x.format.is_float() { "32768.0" } else { "1" })
        .write("y", x, Access::Quad)
        .files(["tuning/noise"])
        .for_groups(TOOL_GROUPS, THREADS)
}

fn poison(y: View) -> Kernel {
    let builder = Builder::new(Format::I32).write("y", View { format: Format::I32, ..y }, Access::Quad);
    builder.files(["tuning/poison"]).for_groups(TOOL_GROUPS, THREADS)
}

fn compare(y: View) -> Kernel {
    sized(&y, Builder::new(Format::F32))
        .read("a", View::given(y.format, y.length), Access::Quad)
        .read("b", y, Access::Quad)
        .atomics("found", Operand::Given)
        .files(["tuning/compare"])
        .for_groups(TOOL_GROUPS, THREADS)
}

impl<'a> Trial<'a> {
    /// Fills the inputs, and keeps what `trusted` makes of them.
    pub fn new(gpu: &'a Gpu, site: &'a Site<'a>, trusted: &[Kernel], output: ValueId) -> Result<Self, EngineError> {
        let y = site.view(output);
        let (expected, actual, found) =
            (gpu.storage(y.bytes() as u64)?, gpu.storage(y.bytes() as u64)?, gpu.storage(16)?);
        let mut trial = Self {
            gpu,
            site,
            buffers: HashMap::from([(output, actual.clone())]),
            output,
            poison: poison(y.clone()).bind(gpu, &[], |_| Ok(actual.clone()))?,
            compare: compare(y).bind(gpu, &[&expected, &found], |_| Ok(actual.clone()))?,
            found,
            timeline: Timeline::new(gpu, 1)?,
        };
        let values: Vec<_> = trusted.iter().flat_map(Kernel::values).collect();
        let inputs = values.iter().filter(|(id, _)| !values.contains(&(*id, true)));
        let kernels: Vec<_> = inputs.map(|&(id, _)| noise(site.view(id))).chain(trusted.iter().cloned()).collect();
        let mut encoder = gpu.encoder();
        Timeline::untimed().record(&mut encoder, 0, &[&trial.bind(&kernels)?]);
        encoder.copy_buffer_to_buffer(&actual, 0, &expected, 0, None);
        gpu.run(encoder)?;
        Ok(trial)
    }

    /// `None` if the driver refuses the candidate or it gives other answers.
    pub fn admit(&mut self, candidate: &[Kernel]) -> Result<Option<Entrant>, EngineError> {
        if candidate.iter().any(|kernel| self.gpu.pipelines.get(&kernel.shader).is_err()) {
            return self.gpu.check().map(|()| None);
        }
        let dispatches = self.bind(candidate)?;
        let mut encoder = self.gpu.encoder();
        encoder.clear_buffer(&self.found, 0, None);
        let sections = [std::slice::from_ref(&self.poison), &dispatches, std::slice::from_ref(&self.compare)];
        Timeline::untimed().record(&mut encoder, 0, &sections);
        self.gpu.run(encoder)?;
        let mut found = [0f32; 2];
        self.gpu.download(&self.found, bytemuck::cast_slice_mut(&mut found))?;
        let [difference, largest] = found;
        let tolerance = match (self.site.view(self.output).format.is_float(), self.site.precision) {
            (false, _) => 0.0,
            (true, Precision::F32) => 1e-4,
            (true, Precision::F16) => 2e-2,
        };
        if difference.is_nan() || difference > tolerance * largest {
            return Ok(None);
        }
        let once = self.time(&Entrant(dispatches.clone(), 1))?;
        let repeats = (SAMPLE.div_duration_f32(once) as u32).clamp(1, MOST_REPEATS);
        Ok(Some(Entrant((0..repeats).flat_map(|_| dispatches.clone()).collect(), repeats)))
    }

    pub fn time(&self, Entrant(dispatches, repeats): &Entrant) -> Result<Duration, EngineError> {
        Ok(self.timeline.measure(self.gpu, &[dispatches])?.iter().sum::<Duration>() / *repeats)
    }

    fn bind(&mut self, kernels: &[Kernel]) -> Result<Vec<Dispatch>, EngineError> {
        let (gpu, site) = (self.gpu, self.site);
        let mut buffer_of = |id: ValueId| match self.buffers.entry(id) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(new) => Ok(new.insert(gpu.storage(site.view(id).bytes() as u64)?).clone()),
        };
        kernels.iter().map(|kernel| kernel.bind(gpu, &[], &mut buffer_of)).collect()
    }
}
