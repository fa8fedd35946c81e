//! Chooses each group's schedule and then its tiling, by timing it inside runs of the whole network.
//!
//! Timed alone, a layer would find its weights in the cache, which in a real run it does not. One run tries a
//! candidate of every group at once, so the cost grows with the candidates of one group, not with the groups.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use icbench_engine::{EngineError, Scope, Tuner, TuningLevel};

use super::{Plan, Schedule};
use crate::layers::Tiling;
use crate::memory::{Base, Buffer};
use crate::pool::Pool;
use crate::program::{Step, Workspace};

/// The multiply-adds that the rapid level spends on one run of each candidate. It offers a large network fewer.
const RAPID_BUDGET: u64 = 25_000_000_000;

type Choice = (Schedule, Tiling);

/// One group's part in a search.
struct Entrant {
    key: String,
    names: Vec<String>,
    choices: Vec<Choice>,
}

impl Plan {
    /// The steps for `threads` threads, tuned.
    pub fn steps(&self, threads: usize, scope: &Scope, tuner: &mut Tuner) -> Result<Vec<Step>, EngineError> {
        let usual = Tiling::usual(self.isa);
        let schedules = self.groups.iter().map(|group| {
            let named = group.schedules(threads).into_iter().map(|schedule| (schedule.name(), (schedule, usual)));
            self.entrant(format!("{} on {threads} threads", group.describe()), named.collect(), scope, tuner)
        });
        let schedules = self.search(&schedules.collect::<Vec<_>>(), threads, scope, tuner)?;
        let tilings = self.groups.iter().zip(schedules).map(|(group, (schedule, _))| {
            let named = self.tilings(group.depth()).into_iter().map(|tiling| (tiling.to_string(), (schedule, tiling)));
            let key = format!("{} on {threads} threads, {}", group.describe(), schedule.name());
            self.entrant(key, named.collect(), scope, tuner)
        });
        let choices = self.search(&tilings.collect::<Vec<_>>(), threads, scope, tuner)?;
        let steps =
            self.groups.iter().zip(choices).map(|(group, (schedule, tiling))| group.steps(threads, schedule, tiling));
        Ok(steps.flatten().collect())
    }

    /// The tilings that differ for sums of up to `depth` words.
    fn tilings(&self, depth: usize) -> Vec<Tiling> {
        let usual = Tiling::usual(self.isa);
        if depth == 0 {
            return vec![usual];
        }
        let depths = [usual.depth, 128, 256, 512].into_iter().filter(|&limit| limit == usual.depth || limit < depth);
        depths.flat_map(|depth| self.isa.tiles.widths.iter().map(move |&width| Tiling { width, depth })).collect()
    }

    /// Keeps as many of the first candidates as the level allows, and a stored choice from a more thorough search.
    fn entrant(&self, key: String, all: Vec<(String, Choice)>, scope: &Scope, tuner: &Tuner) -> Entrant {
        let allowed = match tuner.level() {
            TuningLevel::None => 1,
            TuningLevel::Rapid => (RAPID_BUDGET / self.macs.max(1)).clamp(1, 14) as usize,
            TuningLevel::Normal => 20,
            TuningLevel::Exhaustive => usize::MAX,
        };
        let stored = tuner.stored(scope, &key);
        let offered = all.into_iter().enumerate().filter(|(index, (name, _))| *index < allowed || stored == Some(name));
        let (names, choices) = offered.map(|(_, candidate)| candidate).unzip();
        Entrant { key, names, choices }
    }

    fn search(
        &self,
        entrants: &[Entrant],
        threads: usize,
        scope: &Scope,
        tuner: &mut Tuner,
    ) -> Result<Vec<Choice>, EngineError> {
        let (mut trials, mut winners) = (None, Vec::new());
        for (group, entrant) in entrants.iter().enumerate() {
            let winner = tuner.choose(scope, &entrant.key, &entrant.names, |candidate| {
                let trials = match &mut trials {
                    Some(trials) => trials,
                    none => none.insert(Trials::new(self, entrants, threads)?),
                };
                trials.time(group, candidate).map(Some)
            })?;
            winners.push(entrant.choices[winner]);
        }
        Ok(winners)
    }
}

/// Runs the network on zeros, and keeps the times that have not been asked for yet.
struct Trials<'a> {
    plan: &'a Plan,
    entrants: &'a [Entrant],
    pool: Pool,
    workspace: Workspace,
    ports: Vec<Buffer>,
    /// For each group and candidate, its steps once they are made, and its waiting times.
    records: Vec<Vec<(Vec<Step>, VecDeque<Duration>)>>,
}

impl<'a> Trials<'a> {
    fn new(plan: &'a Plan, entrants: &'a [Entrant], threads: usize) -> Result<Self, EngineError> {
        Ok(Self {
            plan,
            entrants,
            pool: Pool::new(threads)?,
            workspace: Workspace::new(plan.arena, threads)?,
            ports: plan.ports.iter().map(|&bytes| Buffer::new(bytes)).collect::<Result<_, _>>()?,
            records: entrants
                .iter()
                .map(|entrant| entrant.choices.iter().map(|_| Default::default()).collect())
                .collect(),
        })
    }

    fn time(&mut self, group: usize, candidate: usize) -> Result<Duration, EngineError> {
        loop {
            if let Some(time) = self.records[group][candidate].1.pop_front() {
                return Ok(time);
            }
            self.run(candidate)?;
        }
    }

    /// Runs every group with that candidate, or with its default if it has fewer.
    fn run(&mut self, candidate: usize) -> Result<(), EngineError> {
        for ((group, entrant), records) in self.plan.groups.iter().zip(self.entrants).zip(&mut self.records) {
            let own = if candidate < records.len() { candidate } else { 0 };
            if records[own].0.is_empty() {
                let (schedule, tiling) = entrant.choices[own];
                records[own].0 = group.steps(self.pool.threads(), schedule, tiling);
                self.workspace.reserve(&records[own].0)?;
            }
        }
        let ports: Vec<_> = self.ports.iter().map(|port| Base(port.as_ptr())).collect();
        for records in &mut self.records {
            let tried = candidate < records.len();
            let (steps, waiting) = &mut records[if tried { candidate } else { 0 }];
            let start = Instant::now();
            // SAFETY: the workspace and the ports were made for this plan, and it has reserved for these steps.
            unsafe { self.workspace.run(steps, &self.plan.constants, &ports, Some(&mut self.pool), &mut []) };
            waiting.extend(tried.then(|| start.elapsed()));
        }
        Ok(())
    }
}
