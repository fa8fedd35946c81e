//! One round of choices: compiles the candidates of all layers together, and has the tuner race each layer's.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use icbench_engine::{EngineError, Scope, Tuner};
use icbench_graph::ValueId;

use super::trial::{Entrant, Trial};
use crate::clocks::Clocks;
use crate::device::Gpu;
use crate::kernel::Kernel;
use crate::site::Site;

/// The candidates for one output. The first is the default.
pub struct Contest<'a> {
    pub key: String,
    pub names: Vec<String>,
    /// The candidate that the others must agree with.
    pub trusted: usize,
    pub output: ValueId,
    pub kernels: Box<dyn Fn(usize) -> Vec<Kernel> + 'a>,
}

pub struct Round<'a> {
    pub gpu: &'a Gpu,
    pub site: &'a Site<'a>,
    pub scope: &'a Scope,
    pub clocks: &'a Clocks<'a>,
    /// No candidate is compiled after this.
    pub compile_until: Instant,
    /// No candidate is run after this, but for `grace` after a compilation that has run over.
    pub race_until: Instant,
    pub grace: Duration,
}

#[derive(Default)]
pub struct Outcome {
    pub winners: Vec<usize>,
    /// Whether each choice was made by timing, rather than stored, forced or left at the default.
    pub timed: Vec<bool>,
    /// Each winner's last time, where it has one.
    pub times: Vec<Option<Duration>>,
    /// Candidates that there was no time for.
    pub skipped: usize,
    /// Candidates that the driver refused or computed wrongly.
    pub rejected: usize,
}

impl Round<'_> {
    pub fn hold(&self, tuner: &mut Tuner, contests: &[Contest]) -> Result<Outcome, EngineError> {
        let is_open = |contest: &Contest| {
            let stored = tuner.stored(self.scope, &contest.key);
            contest.names.len() > 1 && !contest.names.iter().any(|name| Some(name.as_str()) == stored)
        };
        let open: Vec<bool> = contests.iter().map(is_open).collect();
        let compiled = OnceCell::new();
        let mut outcome = Outcome::default();
        for (index, contest) in contests.iter().enumerate() {
            let mut race = None;
            let winner = tuner.choose(self.scope, &contest.key, &contest.names, |candidate| {
                self.clocks.start()?;
                let (kernels, at) = compiled.get_or_init(|| (self.compile(contests, &open), Instant::now()));
                let race = race.get_or_insert_with(|| Race::new(contest, self.race_until.max(*at + self.grace)));
                race.time(self, contest, &kernels[index], candidate)
            })?;
            outcome.winners.push(winner);
            outcome.timed.push(race.is_some());
            outcome.times.push(race.as_ref().and_then(|race| race.last[winner]));
            outcome.skipped += race.as_ref().map_or(0, |race| race.skipped);
            outcome.rejected += race.as_ref().map_or(0, |race| race.rejected);
        }
        Ok(outcome)
    }

    /// Compiles every layer's first candidate before any layer's second, so that a deadline costs only long shots.
    fn compile(&self, contests: &[Contest], open: &[bool]) -> Vec<Vec<Vec<Kernel>>> {
        let candidates = |(contest, &open): (&Contest, &bool)| -> Vec<_> {
            (0..if open { contest.names.len() } else { 0 }).map(&contest.kernels).collect()
        };
        let kernels: Vec<_> = contests.iter().zip(open).map(candidates).collect();
        let trusted = contests.iter().zip(&kernels).filter_map(|(contest, candidates)| candidates.get(contest.trusted));
        let ranks = 0..kernels.iter().map(Vec::len).max().unwrap_or(0);
        let by_rank = ranks.flat_map(|rank| kernels.iter().filter_map(move |candidates| candidates.get(rank)));
        let shaders: Vec<_> = trusted.chain(by_rank).flatten().map(|kernel| &kernel.shader).collect();
        self.clocks.held_up(|| self.gpu.pipelines.compile_all(&shaders, Some(self.compile_until)));
        kernels
    }
}

/// The state of one contest while the tuner times it.
struct Race<'a> {
    until: Instant,
    trial: Option<Trial<'a>>,
    entrants: Vec<Option<Entrant>>,
    last: Vec<Option<Duration>>,
    skipped: usize,
    rejected: usize,
}

impl<'a> Race<'a> {
    fn new(contest: &Contest, until: Instant) -> Self {
        let count = contest.names.len();
        Self {
            until,
            trial: None,
            entrants: (0..count).map(|_| None).collect(),
            last: vec![None; count],
            skipped: 0,
            rejected: 0,
        }
    }

    fn time(
        &mut self,
        round: &Round<'a>,
        contest: &Contest,
        kernels: &[Vec<Kernel>],
        candidate: usize,
    ) -> Result<Option<Duration>, EngineError> {
        let is_ready = |index: usize| kernels[index].iter().all(|kernel| round.gpu.pipelines.is_ready(&kernel.shader));
        if Instant::now() >= self.until || !(is_ready(0) && is_ready(contest.trusted) && is_ready(candidate)) {
            self.skipped += usize::from(self.last[candidate].is_none() && candidate > 0);
            // With nothing measured, the default must still win.
            let unopposed = candidate == 0 && self.last.iter().all(Option::is_none);
            return Ok(if unopposed { Some(Duration::ZERO) } else { self.last[candidate] });
        }
        let trial = match &mut self.trial {
            Some(trial) => trial,
            empty => {
                let trial = empty.insert(Trial::new(round.gpu, round.site, &kernels[contest.trusted], contest.output)?);
                round.clocks.raise()?;
                trial
            }
        };
        if self.entrants[candidate].is_none() {
            self.entrants[candidate] = trial.admit(&kernels[candidate])?;
            self.rejected += usize::from(self.entrants[candidate].is_none());
        }
        self.last[candidate] = self.entrants[candidate].as_ref().map(|entrant| trial.time(entrant)).transpose()?;
        Ok(self.last[candidate])
    }
}
