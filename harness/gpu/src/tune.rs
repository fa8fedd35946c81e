//! The autotuner: searches each task's tilings by hill climbing, and then chooses which layers to fuse.

mod measure;
mod overlap;
mod test_bench;

use std::collections::HashMap;
use std::time::Duration;

use icbench_engine::{EngineError, Notice, Scope, Tuner, TuningLevel};
use icbench_graph::{Node, ValueId};

use self::measure::{Candidates, Measurer};
pub use self::overlap::choose_overlap;
use crate::clocks::Clocks;
use crate::context::Context;
use crate::device::{Gpu, MatrixUnit};
use crate::kernel::Kernel;
use crate::ops::{self, Segment, Stage, Work};
use crate::task::{Task, Tiling};

/// What starting a dispatch costs, in the cycles of [`Task::estimate`].
const DISPATCH_CYCLES: f64 = 5600.0;

/// The cycles of [`Task::estimate`] in a second.
const CLOCK_RATE: f64 = 1.75e9;

/// Refining gains less than this factor, so a fusion plan that is this much slower than another is not refined.
const MAX_REFINEMENT_GAIN: f64 = 1.2;

/// The cost model errs by less than this factor, so what it finds this much slower is not compiled.
const MAX_ESTIMATE_ERROR: f64 = 3.0;

/// The shares of the time budget for the presets and for all refinements. Fusion gets the rest.
const PRESET_SHARE: f64 = 0.5;
const REFINEMENT_SHARE: f64 = 0.3;

/// How far a tuning level searches.
struct SearchLimits {
    /// The first round, which times presets.
    presets: Quota,
    /// How many more rounds time the best tiling against its neighbours.
    refinements: u32,
    neighbours: Quota,
    seconds: u64,
}

/// How many new tilings a round times. The counts end a search, and the time budget only cuts short a slow host's.
#[derive(Clone, Copy)]
struct Quota {
    per_task: usize,
    per_round: usize,
}

impl Quota {
    /// For a task that takes this share of the network's time.
    fn for_share(self, share: f64) -> usize {
        self.per_task.min((self.per_round as f64 * share).round() as usize)
    }
}

impl SearchLimits {
    fn of(level: TuningLevel) -> Self {
        let quota = |per_task, per_round| Quota { per_task, per_round };
        match level {
            TuningLevel::None | TuningLevel::Rapid => {
                Self { presets: quota(10, 120), refinements: 2, neighbours: quota(8, 48), seconds: 12 }
            }
            TuningLevel::Normal => {
                Self { presets: quota(24, 800), refinements: 4, neighbours: quota(16, 400), seconds: 78 }
            }
            TuningLevel::Exhaustive => {
                let all = usize::MAX;
                Self { presets: quota(all, all), refinements: 6, neighbours: quota(40, all), seconds: 900 }
            }
        }
    }
}

/// Nodes and the kernels that were chosen for them.
pub struct Choice<'a> {
    pub nodes: Vec<&'a Node>,
    pub name: String,
    pub kernels: Vec<Kernel>,
    pub on_matrices: bool,
}

/// The best tiling under each task's key.
type Tilings = HashMap<String, Tiling>;

/// The kernels of the whole graph, in order.
pub fn choose_kernels<'a>(
    gpu: &Gpu,
    clocks: &Clocks,
    ctx: &'a Context<'a>,
    tuner: &mut Tuner,
) -> Result<(Vec<Choice<'a>>, Vec<Notice>), EngineError> {
    let segments = ops::segments(ctx);
    let limits = SearchLimits::of(tuner.level());
    let mut measurer = Measurer::new(gpu, ctx, clocks, Duration::from_secs(limits.seconds));
    let tilings = search_tilings(&mut measurer, tuner, &segments, &limits)?;

    let ranked: Vec<_> = segments.iter().map(|segment| ranked_plans(segment, &tilings, tuner.level())).collect();
    let fusions = segments.iter().zip(&ranked).map(|(segment, plans)| fusion_candidates(segment, plans, &tilings));
    let winners = measurer.select(tuner, &fusions.collect::<Vec<_>>(), 1.0)?;
    let stages = ranked.iter().zip(winners).flat_map(|(plans, winner)| plans[winner.index]);
    Ok((stages.map(|stage| instantiate(stage, &tilings)).collect(), measurer.notices()))
}

fn instantiate<'a>(stage: &Stage<'a>, tilings: &Tilings) -> Choice<'a> {
    let nodes = stage.nodes.clone();
    match &stage.work {
        Work::Fixed(kernels) => Choice { nodes, name: stage.kind(), kernels: kernels.clone(), on_matrices: false },
        Work::Tuned(task) => {
            let tiling = &tilings[&task.key()];
            Choice {
                nodes,
                name: format!("{} {tiling}", task.kind()),
                kernels: vec![task.kernel(tiling)],
                on_matrices: tiling.family.on_matrices,
            }
        }
    }
}

fn search_tilings(
    measurer: &mut Measurer,
    tuner: &mut Tuner,
    segments: &[Segment],
    limits: &SearchLimits,
) -> Result<Tilings, EngineError> {
    let mut searches: Vec<Search> = Vec::new();
    for stage in segments.iter().flat_map(|segment| &segment.plans).flatten() {
        let Some(task) = stage.task() else { continue };
        let key = task.key();
        if searches.iter().all(|search| search.key != key) {
            searches.push(Search::new(tuner, measurer, task, stage.output()));
        }
    }
    for round in 0..=limits.refinements {
        let shares = time_shares(segments, &searches, round > 0);
        let share = |search: &Search| shares.get(&search.key).copied().unwrap_or(0.0);
        // If time runs out, it does so for the tasks that matter least.
        searches.sort_by(|a, b| share(b).total_cmp(&share(a)));
        let mut active: Vec<_> = searches.iter_mut().filter(|search| !search.finished).collect();
        let proposals: Vec<_> = active.iter().map(|search| search.propose(limits, round, share(search))).collect();
        let sets = active.iter().zip(&proposals).map(|(search, tilings)| search.candidates(tilings, round));
        let budget_share = PRESET_SHARE + REFINEMENT_SHARE * f64::from(round) / f64::from(limits.refinements);
        let winners = measurer.select(tuner, &sets.collect::<Vec<_>>(), budget_share)?;
        for ((search, tilings), winner) in active.iter_mut().zip(proposals).zip(winners) {
            search.best = tilings[winner.index].clone();
            search.finished = tilings.len() > 1 && !winner.measured;
            search.time = winner.time.or(search.time);
            search.tried.extend(tilings);
        }
    }
    searches.iter().try_for_each(|search| search.store(tuner, &measurer.scope))?;
    Ok(searches.into_iter().map(|search| (search.key, search.best)).collect())
}

/// The search for one task's tiling, which all tasks of the same shapes share.
struct Search<'a> {
    task: &'a dyn Task,
    key: String,
    output: ValueId,
    /// The usable ones, the most promising first.
    presets: Vec<Tiling>,
    best: Tiling,
    /// The last measured time of `best`.
    time: Option<Duration>,
    tried: Vec<Tiling>,
    finished: bool,
}

impl<'a> Search<'a> {
    /// Starts at the cost model's choice, or is finished at once if a tiling is stored.
    fn new(tuner: &Tuner, measurer: &Measurer, task: &'a dyn Task, output: ValueId) -> Self {
        let key = task.key();
        let mut presets = task.ranked(task.presets());
        // The cost model is better within a family than between two, so the best of another comes second.
        let is_rival = |tiling: &Tiling| {
            let limit = task.estimate(&presets[0]).map(|best| best * MAX_ESTIMATE_ERROR);
            tiling.family != presets[0].family && task.estimate(tiling) < limit
        };
        if let Some(rival) = presets.iter().position(is_rival) {
            presets[1..=rival].rotate_right(1);
        }
        // Emulated matrices are slow, and are there to be tested.
        if measurer.ctx.caps.matrices == Some(MatrixUnit::Emulated) {
            presets.sort_by_key(|tiling| !tiling.family.on_matrices);
        }
        let parse = |text| presets.iter().find_map(|preset| preset.parse_sibling(text));
        let stored = tuner.stored(&measurer.scope, &key).and_then(parse);
        let stored = stored.filter(|tiling| task.estimate(tiling).is_some());
        let finished = stored.is_some();
        let best = stored.unwrap_or_else(|| presets[0].clone());
        Self { task, key, output, presets, best, time: None, tried: Vec::new(), finished }
    }

    /// Leaves the best tiling where the next run finds it. The tuner keeps only what has won against another.
    fn store(&self, tuner: &mut Tuner, scope: &Scope) -> Result<(), EngineError> {
        let rival = self.presets.iter().find(|&preset| *preset != self.best);
        let names: Vec<_> = [&self.best].into_iter().chain(rival).map(Tiling::to_string).collect();
        tuner.choose(scope, &self.key, &names, |index| Ok((index == 0).then_some(Duration::ZERO))).map(drop)
    }

    /// The time of the best tiling so far: as measured, or else as estimated.
    fn seconds(&self) -> f64 {
        let estimate = || (DISPATCH_CYCLES + self.task.estimate(&self.best).unwrap_or(0.0)) / CLOCK_RATE;
        self.time.map_or_else(estimate, |time| time.as_secs_f64())
    }

    /// The tilings to time in one round: the best so far, and presets or its untried neighbours.
    fn propose(&self, limits: &SearchLimits, round: u32, share: f64) -> Vec<Tiling> {
        let mut tilings = vec![self.best.clone()];
        if round == 0 {
            let count = limits.presets.for_share(share);
            tilings.extend(self.presets.iter().skip(1).take(count).cloned());
        } else {
            let count = limits.neighbours.for_share(share);
            let untried = |all| self.task.ranked(all).into_iter().filter(|tiling| !self.tried.contains(tiling));
            let [one_knob, two_knobs] = self.best.neighbours().map(untried);
            let neighbours = one_knob.take((2 * count).div_ceil(3)).chain(two_knobs);
            tilings.extend(neighbours.take(count));
        }
        tilings
    }

    fn candidates<'t>(&'t self, tilings: &'t [Tiling], round: u32) -> Candidates<'t> {
        Candidates {
            key: format!("{} (round {round})", self.key),
            names: tilings.iter().map(Tiling::to_string).collect(),
            reference: 0,
            output: self.output,
            kernels: Box::new(|index| vec![self.task.kernel(&tilings[index])]),
        }
    }
}

/// The share of the network's time under each task's key. With `only_competitive`, it leaves out the fusion plans that
/// refining could not make the fastest of their segment.
fn time_shares(segments: &[Segment], searches: &[Search], only_competitive: bool) -> HashMap<String, f64> {
    let times: HashMap<_, _> = searches.iter().map(|search| (&search.key, search.seconds())).collect();
    let seconds = |stage: &Stage| stage.task().map_or(DISPATCH_CYCLES / CLOCK_RATE, |task| times[&task.key()]);
    let total = |plan: &[Stage]| plan.iter().map(seconds).sum::<f64>();
    let mut shares = HashMap::new();
    for Segment { plans } in segments {
        let fastest = plans.iter().map(|plan| total(plan)).fold(f64::INFINITY, f64::min);
        let competitive = plans.iter().filter(|plan| !only_competitive || total(plan) <= fastest * MAX_REFINEMENT_GAIN);
        for plan in competitive {
            // A slower plan is less likely to be the one that runs.
            let odds = (fastest / total(plan).max(f64::MIN_POSITIVE)).powi(2);
            for key in plan.iter().filter_map(Stage::task).map(|task| task.key()) {
                let time = times[&key];
                *shares.entry(key).or_insert(0.0) += odds * time;
            }
        }
    }
    let whole = shares.values().sum::<f64>().max(f64::MIN_POSITIVE);
    shares.into_iter().map(|(key, time)| (key, time / whole)).collect()
}

/// A segment's fusion plans that are worth timing, the fastest by the cost model first.
fn ranked_plans<'s, 'g>(segment: &'s Segment<'g>, tilings: &Tilings, level: TuningLevel) -> Vec<&'s [Stage<'g>]> {
    let kernel_cycles = |task: &dyn Task| task.estimate(&tilings[&task.key()]).unwrap_or(f64::INFINITY);
    let stage_cycles = |stage: &Stage| DISPATCH_CYCLES + stage.task().map_or(0.0, kernel_cycles);
    let cycles = |plan: &[Stage]| plan.iter().map(stage_cycles).sum::<f64>();
    let mut ranked: Vec<_> = segment.plans.iter().map(Vec::as_slice).collect();
    ranked.sort_by(|a, b| cycles(a).total_cmp(&cycles(b)));
    if level < TuningLevel::Exhaustive {
        let limit = cycles(ranked[0]) * MAX_ESTIMATE_ERROR;
        // The unfused plan is the reference.
        ranked.retain(|plan| cycles(plan) <= limit || plan.len() == segment.plans[0].len());
    }
    ranked
}

fn fusion_candidates<'a>(segment: &Segment, plans: &'a [&[Stage]], tilings: &'a Tilings) -> Candidates<'a> {
    let unfused = &segment.plans[0];
    let key = |stage: &Stage| stage.task().map_or_else(|| stage.kind(), |task| task.key());
    Candidates {
        key: format!("fusion of {}", unfused.iter().map(key).collect::<Vec<_>>().join(", ")),
        names: plans.iter().map(|plan| plan.iter().map(Stage::kind).collect::<Vec<_>>().join(", ")).collect(),
        reference: plans.iter().position(|plan| plan.len() == unfused.len()).unwrap_or(0),
        output: unfused[unfused.len() - 1].output(),
        kernels: Box::new(|index| plans[index].iter().flat_map(|stage| instantiate(stage, tilings).kernels).collect()),
    }
}
