//! Chooses each group's schedule and then its tiling, by timing it inside runs of the whole network.
//!
//! Timed alone, a layer would find its weights in the cache, which in a real run it does not. One run tries a
//! candidate of every group at once, so the cost grows with the candidates of one group, not with the groups.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use icbench_engine::{EngineError, Scope, Tuner, TuningLevel};

use super::{Group, Plan, Schedule};
use crate::check::Checked;
use crate::isa::Tiles;
use crate::layers::Tiling;
use crate::memory::Buffer;
use crate::pool::Pool;
use crate::program::Step;
use crate::workspace::Workspace;

/// The multiply-adds that the rapid level spends on one run of each candidate. It offers a large network fewer.
const RAPID_BUDGET: u64 = 25_000_000_000;

#[derive(Clone)]
struct Candidate {
    name: String,
    schedule: Schedule,
    tiling: Tiling,
}

/// The candidates for one choice of a group, the default first.
struct SearchSpace<'a> {
    group: &'a dyn Group,
    key: String,
    candidates: Vec<Candidate>,
}

impl Plan {
    /// The steps for `threads` threads, tuned.
    pub fn steps(&self, threads: usize, scope: &Scope, tuner: &mut Tuner) -> Result<Vec<Step>, EngineError> {
        let tiles = |group: &dyn Group, schedule| group.tiles(schedule).unwrap_or(self.isa.float_tiles());
        let schedules = self.groups.iter().map(|group| {
            let key = format!("{} on {threads} threads", group.tuning_key());
            let usual = |schedule| Tiling::usual(tiles(&**group, schedule));
            let candidate = |schedule: Schedule| Candidate { name: schedule.name(), schedule, tiling: usual(schedule) };
            let candidates = group.schedules(threads).into_iter().map(candidate).collect();
            SearchSpace { group: &**group, key, candidates }
        });
        let scheduled = self.search(schedules.collect(), threads, scope, tuner)?;
        let tilings = scheduled.into_iter().map(|(space, Candidate { name, schedule, .. })| {
            let candidate = |tiling: Tiling| Candidate { name: tiling.name(), schedule, tiling };
            let candidates =
                tilings(tiles(space.group, schedule), space.group.depth()).into_iter().map(candidate).collect();
            SearchSpace { group: space.group, key: format!("{}, {name}", space.key), candidates }
        });
        let tiled = self.search(tilings.collect(), threads, scope, tuner)?;
        Ok(tiled.iter().flat_map(|(space, best)| space.group.steps(threads, best.schedule, best.tiling)).collect())
    }

    /// Pairs each space with its best candidate.
    fn search<'a>(
        &self,
        mut spaces: Vec<SearchSpace<'a>>,
        threads: usize,
        scope: &Scope,
        tuner: &mut Tuner,
    ) -> Result<Vec<(SearchSpace<'a>, Candidate)>, EngineError> {
        let allowed = match tuner.level() {
            TuningLevel::None => 1,
            TuningLevel::Rapid => (RAPID_BUDGET / self.macs.max(1)).clamp(1, 14) as usize,
            TuningLevel::Normal => 20,
            TuningLevel::Exhaustive => usize::MAX,
        };
        for SearchSpace { key, candidates, .. } in &mut spaces {
            // A choice that a more thorough search has stored stays on offer.
            let beyond = candidates.split_off(allowed.min(candidates.len()));
            candidates.extend(beyond.into_iter().filter(|other| tuner.stored(scope, key) == Some(&other.name)));
        }
        let mut timer = None;
        let mut winners = Vec::new();
        for (group, space) in spaces.iter().enumerate() {
            let names: Vec<_> = space.candidates.iter().map(|candidate| candidate.name.clone()).collect();
            let winner = tuner.choose(scope, &space.key, &names, |candidate| {
                let timer = match &mut timer {
                    Some(timer) => timer,
                    none => none.insert(Timer::new(self, threads)?),
                };
                timer.time(&spaces, group, candidate).map(Some)
            })?;
            winners.push(space.candidates[winner].clone());
        }
        Ok(spaces.into_iter().zip(winners).collect())
    }
}

/// The tilings that differ for sums of up to `depth` words.
fn tilings(tiles: &Tiles, depth: usize) -> Vec<Tiling> {
    let usual = Tiling::usual(tiles);
    if depth == 0 {
        return vec![usual];
    }
    let shorter = [256, 512, 128].into_iter().filter(|&limit| tiles.cuts_sums() && limit < depth);
    let depths = [usual.depth].into_iter().chain(shorter);
    let sized = depths.flat_map(|depth| tiles.widths.iter().map(move |&width| Tiling { width, depth, ..usual }));
    let widened = |tiling| tiles.widening.as_ref().map(|_| Tiling { widens: true, ..tiling });
    sized.flat_map(|tiling| [Some(tiling), widened(tiling)]).flatten().collect()
}

/// Runs the network on zeros. Its maps are by group and candidate.
struct Timer<'a> {
    plan: &'a Plan,
    pool: Pool,
    workspace: Workspace,
    ports: Vec<Buffer>,
    programs: HashMap<(usize, usize), Checked>,
    /// The times that have not been asked for yet.
    times: HashMap<(usize, usize), VecDeque<Duration>>,
}

impl<'a> Timer<'a> {
    fn new(plan: &'a Plan, threads: usize) -> Result<Self, EngineError> {
        let pool = Pool::new(threads)?;
        let workspace = Workspace::new(threads)?;
        let ports = plan.regions.ports.iter().map(|&bytes| Buffer::new(bytes)).collect::<Result<_, _>>()?;
        Ok(Self { plan, pool, workspace, ports, programs: HashMap::new(), times: HashMap::new() })
    }

    fn time(&mut self, spaces: &[SearchSpace], group: usize, candidate: usize) -> Result<Duration, EngineError> {
        loop {
            if let Some(time) = self.times.entry((group, candidate)).or_default().pop_front() {
                return Ok(time);
            }
            self.run(spaces, candidate)?;
        }
    }

    /// Runs every group with that candidate, or with its default if it has fewer.
    fn run(&mut self, spaces: &[SearchSpace], candidate: usize) -> Result<(), EngineError> {
        let tried = |group: usize| if candidate < spaces[group].candidates.len() { candidate } else { 0 };
        for (group, space) in spaces.iter().enumerate() {
            if let Entry::Vacant(entry) = self.programs.entry((group, tried(group))) {
                let Candidate { schedule, tiling, .. } = space.candidates[tried(group)];
                let steps = space.group.steps(self.pool.threads(), schedule, tiling);
                self.workspace.reserve(entry.insert(Checked::new(steps, &self.plan.regions)?))?;
            }
        }
        for group in 0..spaces.len() {
            let program = &self.programs[&(group, tried(group))];
            let start = Instant::now();
            // SAFETY: nothing else has these ports.
            unsafe { self.workspace.run(program, &self.ports, 0, Some(&mut self.pool)) };
            let time = start.elapsed();
            self.times.entry((group, candidate)).or_default().extend((tried(group) == candidate).then_some(time));
        }
        Ok(())
    }
}
