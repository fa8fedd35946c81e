//! The autotuner: searches each task's tilings by hill climbing, and then chooses which layers to fuse.

mod measure;
mod overlap;
mod test_bench;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use icbench_engine::{EngineError, Notice, Scope, Tuner, TuningLevel};
use icbench_graph::{Node, ValueId};

use self::measure::{Candidates, Measurer};
pub use self::overlap::choose_overlap;
use crate::clocks::Clocks;
use crate::context::Context;
use crate::device::Gpu;
use crate::kernel::Kernel;
use crate::ops::{self, Segment, Stage, Work};
use crate::task::{Task, Tiling};

/// What starting a dispatch costs, in the cycles of [`Task::estimate`].
const DISPATCH_CYCLES: f64 = 5600.0;

/// Refining gains less than this factor, so a fusion plan that is this much slower than another is not refined.
const MAX_REFINEMENT_GAIN: f64 = 1.2;

/// The shares of the time budget for the presets and for all refinements. Fusion gets the rest.
const PRESET_SHARE: f64 = 0.5;
const REFINEMENT_SHARE: f64 = 0.3;

/// How far a tuning level searches.
struct SearchLimits {
    /// How many presets are timed in the first round.
    presets: usize,
    /// How many more rounds time the best tiling against its neighbours.
    refinements: u32,
    neighbours: usize,
    seconds: u64,
}

impl SearchLimits {
    fn of(level: TuningLevel) -> Self {
        match level {
            TuningLevel::None | TuningLevel::Rapid => Self { presets: 6, refinements: 2, neighbours: 6, seconds: 11 },
            TuningLevel::Normal => Self { presets: 12, refinements: 4, neighbours: 14, seconds: 78 },
            TuningLevel::Exhaustive => Self { presets: usize::MAX, refinements: 6, neighbours: 40, seconds: 900 },
        }
    }
}

/// Nodes and the kernels that were chosen for them.
pub struct Choice<'a> {
    pub nodes: Vec<&'a Node>,
    pub name: String,
    pub kernels: Vec<Kernel>,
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

    let ranked: Vec<_> = segments.iter().map(|segment| ranked_plans(segment, &tilings)).collect();
    let fusions = segments.iter().zip(&ranked).map(|(segment, plans)| fusion_candidates(segment, plans, &tilings));
    let winners = measurer.select(tuner, &fusions.collect::<Vec<_>>(), 1.0)?;
    let stages = ranked.iter().zip(winners).flat_map(|(plans, winner)| plans[winner.index]);
    Ok((stages.map(|stage| instantiate(stage, &tilings)).collect(), measurer.notices()))
}

fn instantiate<'a>(stage: &Stage<'a>, tilings: &Tilings) -> Choice<'a> {
    let nodes = stage.nodes.clone();
    match &stage.work {
        Work::Fixed(kernels) => Choice { nodes, name: stage.kind(), kernels: kernels.clone() },
        Work::Tuned(task) => {
            let tiling = &tilings[&task.key()];
            Choice { nodes, name: format!("{} {tiling}", task.kind()), kernels: vec![task.kernel(tiling)] }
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
            searches.push(Search::new(tuner, &measurer.scope, task, stage.output())?);
        }
    }
    for round in 0..=limits.refinements {
        let competitive = competitive_tasks(segments, &searches);
        let mut active: Vec<_> = searches.iter_mut().filter(|search| !search.finished).collect();
        let proposals: Vec<_> =
            active.iter().map(|search| search.propose(limits, round, competitive.contains(&search.key))).collect();
        // Only the last round's choice has the plain key, under which the next run finds it.
        let suffix = if round < limits.refinements { format!(" (round {round})") } else { String::new() };
        let sets = active.iter().zip(&proposals).map(|(search, tilings)| search.candidates(tilings, &suffix));
        let budget_share = PRESET_SHARE + REFINEMENT_SHARE * f64::from(round) / f64::from(limits.refinements);
        let winners = measurer.select(tuner, &sets.collect::<Vec<_>>(), budget_share)?;
        for ((search, tilings), winner) in active.iter_mut().zip(proposals).zip(winners) {
            search.best = tilings[winner.index].clone();
            search.finished = tilings.len() > 1 && !winner.measured;
            search.time = winner.time.or(search.time);
            search.tried.extend(tilings);
        }
    }
    Ok(searches.into_iter().map(|search| (search.key, search.best)).collect())
}

/// The search for one task's tiling, which all tasks of the same shapes share.
struct Search<'a> {
    task: &'a dyn Task,
    key: String,
    output: ValueId,
    best: Tiling,
    /// The last measured time of `best`.
    time: Option<Duration>,
    /// The best preset that needs no experimental feature. Every candidate must give its output.
    reference: Tiling,
    tried: Vec<Tiling>,
    finished: bool,
}

impl<'a> Search<'a> {
    /// Starts at the cost model's choice, or is finished at once if a tiling is stored.
    fn new(tuner: &mut Tuner, scope: &Scope, task: &'a dyn Task, output: ValueId) -> Result<Self, EngineError> {
        let key = task.key();
        let presets = task.ranked(task.presets());
        let default = &presets[0];
        let reference = presets.iter().find(|tiling| !tiling.family.experimental).unwrap_or(default).clone();
        let parse = |text| presets.iter().find_map(|preset| preset.parse_sibling(text));
        let stored = tuner.stored(scope, &key).and_then(parse).filter(|tiling| task.estimate(tiling).is_some());
        if let Some(stored) = &stored {
            // Lets the tuner count it as reused.
            tuner.choose(scope, &key, &[default.to_string(), stored.to_string()], |_| Ok(Some(Duration::ZERO)))?;
        }
        let finished = stored.is_some();
        let best = stored.unwrap_or_else(|| default.clone());
        Ok(Self { task, key, output, best, time: None, reference, tried: Vec::new(), finished })
    }

    /// The tilings to time in one round: the best so far, presets or its untried neighbours, and the reference.
    fn propose(&self, limits: &SearchLimits, round: u32, is_competitive: bool) -> Vec<Tiling> {
        let mut tilings = vec![self.best.clone()];
        if round == 0 {
            tilings.extend(self.task.ranked(self.task.presets()).into_iter().take(limits.presets).skip(1));
        } else if is_competitive {
            let untried = |all| self.task.ranked(all).into_iter().filter(|tiling| !self.tried.contains(tiling));
            let [one_knob, two_knobs] = self.best.neighbours().map(untried);
            let neighbours = one_knob.take(limits.neighbours * 2 / 3).chain(two_knobs);
            tilings.extend(neighbours.take(limits.neighbours));
        }
        // The tuner stores a choice only between two or more, so the last round needs two even with nothing to try.
        let needs_reference = match tilings.len() {
            1 => round == limits.refinements,
            _ => !tilings.contains(&self.reference),
        };
        if needs_reference {
            tilings.push(self.reference.clone());
        }
        tilings
    }

    fn candidates<'t>(&'t self, tilings: &'t [Tiling], key_suffix: &str) -> Candidates<'t> {
        Candidates {
            key: format!("{}{key_suffix}", self.key),
            names: tilings.iter().map(Tiling::to_string).collect(),
            reference: tilings.iter().position(|tiling| *tiling == self.reference).unwrap_or(0),
            output: self.output,
            kernels: Box::new(|index| vec![self.task.kernel(&tilings[index])]),
        }
    }
}

/// The keys of the tasks in fusion plans that refining could still make the fastest of their segment.
fn competitive_tasks(segments: &[Segment], searches: &[Search]) -> HashSet<String> {
    let times: HashMap<_, _> = searches.iter().map(|search| (&search.key, search.time)).collect();
    let total = |plan: &[Stage]| plan.iter().map(|stage| times[&stage.task()?.key()]).sum::<Option<Duration>>();
    let mut keys = HashSet::new();
    for Segment { plans } in segments {
        let fastest = plans.iter().filter_map(|plan| total(plan)).min().unwrap_or_default();
        let limit = fastest.mul_f64(MAX_REFINEMENT_GAIN);
        let competitive = plans.iter().filter(|plan| total(plan).is_none_or(|time| time <= limit));
        keys.extend(competitive.flatten().filter_map(Stage::task).map(|task| task.key()));
    }
    keys
}

/// A segment's fusion plans, the fastest by the cost model first.
fn ranked_plans<'s, 'g>(segment: &'s Segment<'g>, tilings: &Tilings) -> Vec<&'s [Stage<'g>]> {
    let kernel_cycles = |task: &dyn Task| task.estimate(&tilings[&task.key()]).unwrap_or(f64::INFINITY);
    let stage_cycles = |stage: &Stage| DISPATCH_CYCLES + stage.task().map_or(0.0, kernel_cycles);
    let cycles = |plan: &[Stage]| plan.iter().map(stage_cycles).sum::<f64>();
    let mut ranked: Vec<_> = segment.plans.iter().map(Vec::as_slice).collect();
    ranked.sort_by(|a, b| cycles(a).total_cmp(&cycles(b)));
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
