//! Compiles the candidates of all layers together, and times each layer's, within a time budget.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::{Duration, Instant};

use icbench_engine::{EngineError, Notice, Scope, Tuner};
use icbench_graph::ValueId;

use super::test_bench::{self, TestBench, Verified};
use crate::clocks::Clocks;
use crate::context::Context;
use crate::device::{Dispatch, Gpu};
use crate::kernel::Kernel;
use crate::shaders;

/// The share of a round's time in which compilations may start.
const COMPILE_SHARE: f64 = 0.8;

/// The share of the budget that is left for timing even when a compilation has overrun its round.
const OVERRUN_SHARE: f64 = 0.025;

/// Ways to compute one output. The first is the default.
pub struct Candidates<'a> {
    /// Their name in the tuning file.
    pub key: String,
    pub names: Vec<String>,
    /// The candidate that the others must agree with.
    pub reference: usize,
    pub output: ValueId,
    pub kernels: Box<dyn Fn(usize) -> Vec<Kernel> + 'a>,
}

pub struct Winner {
    pub index: usize,
    /// Whether the tuner asked for times, rather than take a stored, forced or default choice.
    pub measured: bool,
    pub time: Option<Duration>,
}

pub struct Measurer<'a> {
    pub scope: Scope,
    gpu: &'a Gpu,
    pub ctx: &'a Context<'a>,
    clocks: &'a Clocks<'a>,
    /// Made when the first time is asked for.
    eviction: Option<Dispatch>,
    start: Instant,
    budget: Duration,
    /// Candidates that there was no time for.
    skipped: usize,
    /// Candidates that the driver refused or computed wrongly.
    rejected: usize,
}

/// What is known of one set of [`Candidates`] while the tuner times it.
#[derive(Default)]
struct Timings<'a> {
    bench: Option<TestBench<'a>>,
    verified: HashMap<usize, Verified>,
    latest: HashMap<usize, Duration>,
}

/// What every choice depends on, besides its layer.
pub fn scope(gpu: &Gpu, ctx: &Context) -> Scope {
    Scope {
        device: gpu.info.name.clone(),
        driver: gpu.info.driver.clone().unwrap_or_default(),
        kernel_version: shaders::version(),
        precision: format!("{:?}", ctx.precision).to_lowercase(),
    }
}

impl<'a> Measurer<'a> {
    pub fn new(gpu: &'a Gpu, ctx: &'a Context<'a>, clocks: &'a Clocks<'a>, budget: Duration) -> Self {
        // A software adapter is used for its answers, not for its speed.
        let budget = if gpu.caps.software { budget / 5 } else { budget };
        Self {
            scope: scope(gpu, ctx),
            gpu,
            ctx,
            clocks,
            eviction: None,
            start: Instant::now(),
            budget,
            skipped: 0,
            rejected: 0,
        }
    }

    /// One round: picks a winner from each set, and stops timing once `share` of the whole budget is spent.
    pub fn select(&mut self, tuner: &mut Tuner, sets: &[Candidates], share: f64) -> Result<Vec<Winner>, EngineError> {
        let now = Instant::now();
        let mut deadline = self.start + self.budget.mul_f64(share);
        let compile_deadline = now + deadline.saturating_duration_since(now).mul_f64(COMPILE_SHARE);
        let scope = self.scope.clone();
        let is_stored = |set: &Candidates| set.names.iter().any(|name| tuner.stored(&scope, &set.key) == Some(name));
        let undecided: Vec<_> =
            sets.iter().map(|set| (set.names.len() > 1 && !is_stored(set)).then_some(set)).collect();
        let mut kernels = Vec::new();
        let mut winners = Vec::new();
        for (number, set) in sets.iter().enumerate() {
            let mut timings = Timings::default();
            let mut measured = false;
            let index = tuner.choose(&scope, &set.key, &set.names, |candidate| {
                measured = true;
                // Nothing is compiled until the tuner first asks for a time.
                if kernels.is_empty() {
                    self.clocks.start()?;
                    if self.eviction.is_none() {
                        self.eviction = test_bench::eviction(self.gpu, self.ctx)?;
                    }
                    kernels = self.compile(&undecided, compile_deadline);
                    deadline = deadline.max(Instant::now() + self.budget.mul_f64(OVERRUN_SHARE));
                }
                self.time(set, &kernels[number], candidate, &mut timings, deadline)
            })?;
            winners.push(Winner { index, measured, time: timings.latest.get(&index).copied() });
        }
        Ok(winners)
    }

    pub fn notices(&self) -> Vec<Notice> {
        let Self { skipped, rejected, .. } = *self;
        let mut notices = Vec::new();
        if skipped > 0 {
            let message =
                format!("tuning had no time for {skipped} candidate kernels; a higher --tuning level has more");
            notices.push(Notice { code: "tuning_budget_spent", message });
        }
        if rejected > 0 {
            let message = format!("the driver refused or miscomputed {rejected} candidate kernels, which are not used");
            notices.push(Notice { code: "kernels_rejected", message });
        }
        notices
    }

    /// The kernels of each candidate of each set. All sets advance by the same share of their candidates, so that the
    /// deadline cuts off only the least promising, and a set that was given more still gets more.
    fn compile(&self, sets: &[Option<&Candidates>], deadline: Instant) -> Vec<Vec<Vec<Kernel>>> {
        let generate = |set: &Candidates| (0..set.names.len()).map(&set.kernels).collect();
        let kernels: Vec<Vec<_>> = sets.iter().map(|set| set.map(generate).unwrap_or_default()).collect();
        let references = sets.iter().zip(&kernels).filter_map(|(&set, candidates)| candidates.get(set?.reference));
        let mut by_progress: Vec<_> = kernels
            .iter()
            .flat_map(|set| set.iter().enumerate().map(|(rank, kernels)| (rank as f64 / set.len() as f64, kernels)))
            .collect();
        by_progress.sort_by(|a, b| a.0.total_cmp(&b.0));
        let in_order = references.chain(by_progress.into_iter().map(|(_, kernels)| kernels));
        let shaders: Vec<_> = in_order.flatten().map(|kernel| &kernel.shader).collect();
        self.clocks.keep_busy_during(|| self.gpu.pipelines.compile_all(&shaders, Some(deadline)));
        kernels
    }

    /// One more time of a candidate, or its latest after the deadline. `None` if it is rejected or was never run.
    fn time(
        &mut self,
        set: &Candidates,
        kernels: &[Vec<Kernel>],
        candidate: usize,
        timings: &mut Timings<'a>,
        deadline: Instant,
    ) -> Result<Option<Duration>, EngineError> {
        let needed = [0, set.reference, candidate].map(|index| &kernels[index]);
        let is_compiled = needed.into_iter().flatten().all(|kernel| self.gpu.pipelines.is_ready(&kernel.shader));
        if !is_compiled || Instant::now() >= deadline {
            let latest = timings.latest.get(&candidate).copied();
            if candidate > 0 && latest.is_none() {
                self.skipped += 1;
            }
            // With nothing measured, the default must still win.
            return Ok(if candidate == 0 && timings.latest.is_empty() { Some(Duration::ZERO) } else { latest });
        }
        let bench = match &mut timings.bench {
            Some(bench) => bench,
            empty => {
                let bench =
                    TestBench::new(self.gpu, self.ctx, &kernels[set.reference], set.output, self.eviction.as_ref())?;
                self.clocks.warm_up()?;
                empty.insert(bench)
            }
        };
        let verified = match timings.verified.entry(candidate) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let Some(verified) = bench.verify(&kernels[candidate])? else {
                    self.rejected += 1;
                    return Ok(None);
                };
                new.insert(verified)
            }
        };
        let time = bench.time(verified)?;
        timings.latest.insert(candidate, time);
        Ok(Some(time))
    }
}
