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
use crate::device::Gpu;
use crate::kernel::Kernel;
use crate::ops::{self, Segment, Stage, Work};
use crate::task::{Task, Tiling};

/// What starting a dispatch costs, in the cycles of [`Task::estimate`].
const DISPATCH_CYCLES: f64 = 5600.0;

/// The cycles of [`Task::estimate`] in a second.
const CLOCK_RATE: f64 = 1.75e9;

/// Refining gains less than this factor, so a fusion plan that is this much slower than another is not refined.
const MAX_REFINEMENT_GAIN: f64 = 1.2;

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
                Self { presets: quota(12, 160), refinements: 2, neighbours: quota(10, 70), seconds: 11 }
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
            let tiling = task.adopt(&tilings[&task.key()]);
            Choice { nodes, name: format!("{} {tiling}", task.kind()), kernels: vec![task.kernel(&tiling)] }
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
        let shares = time_shares(segments, &searches, round > 0);
        let share = |search: &Search| shares.get(&search.key).copied().unwrap_or(0.0);
        // If time runs out, it does so for the tasks that matter least.
        searches.sort_by(|a, b| share(b).total_cmp(&share(a)));
        let mut active: Vec<_> = searches.iter_mut().filter(|search| !search.finished).collect();
        let proposals: Vec<_> = active.iter().map(|search| search.propose(limits, round, share(search))).collect();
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
    /// A tiling that needs no experimental feature. Every candidate must give its output.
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
        let best_plain = || presets.iter().find(|tiling| !tiling.family.experimental).unwrap_or(default).clone();
        let reference = task.plain_tiling().filter(|_| default.family.experimental).unwrap_or_else(best_plain);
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

    /// The time of the best tiling so far: as measured, or else as estimated.
    fn seconds(&self) -> f64 {
        let estimate = || (DISPATCH_CYCLES + self.task.estimate(&self.best).unwrap_or(0.0)) / CLOCK_RATE;
        self.time.map_or_else(estimate, |time| time.as_secs_f64())
    }

    /// The tilings to time in one round: the best so far, presets or its untried neighbours, and the reference.
    fn propose(&self, limits: &SearchLimits, round: u32, share: f64) -> Vec<Tiling> {
        let mut tilings = vec![self.best.clone()];
        if round == 0 {
            let count = limits.presets.for_share(share).max(1);
            tilings.extend(self.task.ranked(self.task.presets()).into_iter().skip(1).take(count));
        } else {
            let count = limits.neighbours.for_share(share);
            let untried = |all| self.task.ranked(all).into_iter().filter(|tiling| !self.tried.contains(tiling));
            let [one_knob, two_knobs] = self.best.neighbours().map(untried);
            let neighbours = one_knob.take((2 * count).div_ceil(3)).chain(two_knobs);
            tilings.extend(neighbours.take(count));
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
