//! Chooses a tiling for each task, coarse to fine, and then a route through each segment.

mod contest;
mod trial;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use icbench_engine::{DeviceKind, EngineError, Notice, Scope, Tuner, TuningLevel};
use icbench_graph::{Node, ValueId};

use self::contest::{Contest, Outcome, Round};
use crate::clocks::Clocks;
use crate::device::Gpu;
use crate::kernel::Kernel;
use crate::ops::{self, Segment, Stage, Work};
use crate::shaders;
use crate::site::Site;
use crate::task::{Task, Tiling};

/// What starting a dispatch costs, in the cycles of [`Task::estimate`].
const DISPATCH_CYCLES: f64 = 5600.0;

/// Refining gains less than this factor, so a route that is this much slower than another is not refined.
const OUT_OF_REACH: f64 = 1.2;

/// How far a level searches.
struct Effort {
    /// The presets that are raced first.
    presets: usize,
    /// How often the winner is then raced against its neighbours, and against how many.
    refinements: u32,
    neighbours: usize,
    budget: Duration,
}

impl Effort {
    fn of(level: TuningLevel, kind: DeviceKind) -> Self {
        let (presets, refinements, neighbours, seconds) = match level {
            TuningLevel::None | TuningLevel::Rapid => (6, 2, 6, 11.0),
            TuningLevel::Normal => (12, 4, 14, 78.0),
            TuningLevel::Exhaustive => (usize::MAX, 6, 40, 900.0),
        };
        // A software adapter is there for its answers, not for its speed.
        let share = if kind == DeviceKind::Software { 0.2 } else { 1.0 };
        Self { presets, refinements, neighbours, budget: Duration::from_secs_f64(seconds * share) }
    }
}

/// Nodes and the kernels that were chosen for them.
pub struct Choice<'a> {
    pub nodes: Vec<&'a Node>,
    pub name: String,
    pub kernels: Vec<Kernel>,
}

/// The search for one task's tiling, which all tasks of the same shapes share.
struct Search<'a> {
    task: &'a dyn Task,
    output: ValueId,
    best: Tiling,
    /// The most promising tiling that needs no experimental feature.
    trusted: Tiling,
    tried: Vec<Tiling>,
    open: bool,
    /// What `best` took when it was last raced.
    time: Option<Duration>,
}

struct Session<'a> {
    gpu: &'a Gpu,
    site: &'a Site<'a>,
    clocks: &'a Clocks<'a>,
    scope: Scope,
    effort: Effort,
    start: Instant,
    skipped: usize,
    rejected: usize,
}

/// The kernels of the whole graph, in order.
pub fn choose<'a>(
    gpu: &Gpu,
    clocks: &Clocks,
    site: &'a Site<'a>,
    tuner: &mut Tuner,
) -> Result<(Vec<Choice<'a>>, Vec<Notice>), EngineError> {
    let segments = ops::segments(site);
    let effort = Effort::of(tuner.level(), gpu.info.kind);
    let mut session =
        Session { gpu, site, clocks, scope: scope(gpu, site), effort, start: Instant::now(), skipped: 0, rejected: 0 };
    let tilings = session.tilings(tuner, &segments)?;
    let routes = session.routes(tuner, &segments, &tilings)?;
    Ok((routes.into_iter().flatten().map(|stage| settle(stage, &tilings)).collect(), session.notices()))
}

/// What every choice depends on, besides its layer.
pub fn scope(gpu: &Gpu, site: &Site) -> Scope {
    Scope {
        device: gpu.info.name.clone(),
        driver: gpu.info.driver.clone().unwrap_or_default(),
        kernel_version: shaders::KERNEL_VERSION.into(),
        precision: format!("{:?}", site.precision).to_lowercase(),
    }
}

type Tilings = HashMap<String, Tiling>;

fn settle<'a>(stage: &Stage<'a>, tilings: &Tilings) -> Choice<'a> {
    let kernels = match &stage.work {
        Work::Fixed(kernels) => kernels.clone(),
        Work::Tuned(task) => vec![task.kernel(&tilings[&task.key()])],
    };
    let name = match &stage.work {
        Work::Fixed(_) => kind(stage),
        Work::Tuned(task) => format!("{} {}", task.kind(), tilings[&task.key()]),
    };
    Choice { nodes: stage.nodes.clone(), name, kernels }
}

fn kind(stage: &Stage) -> String {
    match &stage.work {
        Work::Fixed(_) => stage.nodes[0].op.name().to_lowercase(),
        Work::Tuned(task) => task.kind(),
    }
}

fn output(stage: &Stage) -> ValueId {
    stage.nodes[stage.nodes.len() - 1].output
}

impl Session<'_> {
    fn tilings(&mut self, tuner: &mut Tuner, segments: &[Segment]) -> Result<Tilings, EngineError> {
        let mut searches: Vec<Search> = Vec::new();
        for stage in segments.iter().flat_map(|segment| &segment.routes).flatten() {
            if let Work::Tuned(task) = &stage.work
                && searches.iter().all(|search| search.task.key() != task.key())
            {
                searches.push(self.begin(tuner, task.as_ref(), output(stage))?);
            }
        }
        let rounds = self.effort.refinements;
        for round in 0..=rounds {
            let contenders = contenders(segments, &searches);
            let mut open: Vec<_> = searches.iter_mut().filter(|search| search.open).collect();
            let fields: Vec<_> =
                open.iter().map(|search| self.field(search, round, contenders.contains(&search.task.key()))).collect();
            // Only the last round's choice has the plain key, under which the next run finds it.
            let suffix = if round < rounds { format!(" (round {round})") } else { String::new() };
            let contests: Vec<_> =
                open.iter().zip(&fields).map(|(search, field)| tiling_contest(search, field, &suffix)).collect();
            // The presets get the first half of the time, the refinements most of the rest.
            let outcome = self.hold(tuner, &contests, 0.5 + 0.3 * f64::from(round) / f64::from(rounds))?;
            drop(contests);
            for (index, (search, field)) in open.iter_mut().zip(fields).enumerate() {
                search.best = field[outcome.winners[index]].clone();
                search.open = outcome.timed[index] || field.len() == 1;
                search.time = outcome.times[index].or(search.time);
                search.tried.extend(field);
            }
        }
        Ok(searches.into_iter().map(|search| (search.task.key(), search.best)).collect())
    }

    /// A search that stands at its default, or is closed with the stored choice.
    fn begin<'t>(&self, tuner: &mut Tuner, task: &'t dyn Task, output: ValueId) -> Result<Search<'t>, EngineError> {
        let (presets, key) = (task.ranked(task.presets()), task.key());
        let best = presets[0].clone();
        let trusted = presets.iter().find(|tiling| !tiling.family.experimental).unwrap_or(&best).clone();
        let mut search = Search { task, output, best, trusted, tried: Vec::new(), open: true, time: None };
        let stored =
            tuner.stored(&self.scope, &key).and_then(|text| presets.iter().find_map(|like| like.parse_sibling(text)));
        if let Some(stored) = stored.filter(|tiling| task.estimate(tiling).is_some()) {
            // Lets the tuner count it as reused.
            tuner.choose(&self.scope, &key, &[search.best.to_string(), stored.to_string()], |_| {
                Ok(Some(Duration::ZERO))
            })?;
            (search.best, search.open) = (stored, false);
        }
        Ok(search)
    }

    /// The candidates of one round: the best so far, presets or its untried neighbours, and the trusted tiling.
    fn field(&self, search: &Search, round: u32, contends: bool) -> Vec<Tiling> {
        let Search { task, best, trusted, tried, .. } = search;
        let mut field = vec![best.clone()];
        if round == 0 {
            field.extend(task.ranked(task.presets()).into_iter().take(self.effort.presets).skip(1));
        } else if contends {
            let untried =
                |tilings: Vec<Tiling>| task.ranked(tilings).into_iter().filter(|tiling| !tried.contains(tiling));
            let [singles, pairs] = best.neighbours().map(untried);
            let singles = singles.take(self.effort.neighbours * 2 / 3);
            field.extend(singles.chain(pairs).take(self.effort.neighbours));
        }
        // The last round needs two candidates for its choice to be stored, even with nothing left to try.
        let races = field.len() > 1 || round == self.effort.refinements;
        if races && (!field.contains(trusted) || field.len() == 1) {
            field.push(trusted.clone());
        }
        field
    }

    fn routes<'s, 'g>(
        &mut self,
        tuner: &mut Tuner,
        segments: &'s [Segment<'g>],
        tilings: &Tilings,
    ) -> Result<Vec<&'s [Stage<'g>]>, EngineError> {
        let estimate = |route: &[Stage]| -> f64 {
            let cycles = |stage: &Stage| match &stage.work {
                Work::Fixed(_) => DISPATCH_CYCLES,
                Work::Tuned(task) => DISPATCH_CYCLES + task.estimate(&tilings[&task.key()]).unwrap_or(f64::INFINITY),
            };
            route.iter().map(cycles).sum()
        };
        let order = |segment: &'s Segment<'g>| {
            let mut routes: Vec<&[Stage]> = segment.routes.iter().map(Vec::as_slice).collect();
            routes.sort_by(|a, b| estimate(a).total_cmp(&estimate(b)));
            routes
        };
        let fields: Vec<_> = segments.iter().map(order).collect();
        let contests: Vec<_> =
            segments.iter().zip(&fields).map(|(segment, field)| route_contest(segment, field, tilings)).collect();
        let outcome = self.hold(tuner, &contests, 1.0)?;
        Ok(fields.iter().zip(outcome.winners).map(|(field, winner)| field[winner]).collect())
    }

    /// Holds a round that ends when `share` of the budget is spent.
    fn hold(&mut self, tuner: &mut Tuner, contests: &[Contest], share: f64) -> Result<Outcome, EngineError> {
        let (now, race_until) = (Instant::now(), self.start + self.effort.budget.mul_f64(share));
        let compile_until = now + race_until.saturating_duration_since(now).mul_f64(0.6);
        let round = Round {
            gpu: self.gpu,
            site: self.site,
            scope: &self.scope,
            clocks: self.clocks,
            compile_until,
            race_until,
            grace: self.effort.budget / 40,
        };
        let outcome = round.hold(tuner, contests)?;
        self.skipped += outcome.skipped;
        self.rejected += outcome.rejected;
        Ok(outcome)
    }

    fn notices(&self) -> Vec<Notice> {
        let skipped = (self.skipped > 0).then(|| Notice {
            code: "tuning_budget_spent",
            message: format!(
                "tuning had no time for {} candidate kernels; a higher --tuning level has more",
                self.skipped
            ),
        });
        let rejected = (self.rejected > 0).then(|| Notice {
            code: "kernels_rejected",
            message: format!(
                "the driver refused or miscomputed {} candidate kernels, which are not used",
                self.rejected
            ),
        });
        skipped.into_iter().chain(rejected).collect()
    }
}

/// The keys of the tasks on routes that may yet be the fastest through their segments.
fn contenders(segments: &[Segment], searches: &[Search]) -> HashSet<String> {
    let key = |stage: &Stage| if let Work::Tuned(task) = &stage.work { Some(task.key()) } else { None };
    let times: HashMap<_, _> = searches.iter().map(|search| (search.task.key(), search.time)).collect();
    let total = |route: &[Stage]| route.iter().map(|stage| times[&key(stage)?]).sum::<Option<Duration>>();
    let mut keys = HashSet::new();
    for Segment { routes } in segments {
        let reach = routes.iter().filter_map(|route| total(route)).min().map(|best| best.mul_f64(OUT_OF_REACH));
        let near = routes.iter().filter(|route| total(route).zip(reach).is_none_or(|(total, reach)| total <= reach));
        keys.extend(near.flatten().filter_map(key));
    }
    keys
}

fn tiling_contest<'a>(search: &Search<'a>, field: &'a [Tiling], suffix: &str) -> Contest<'a> {
    let Search { task, output, ref trusted, .. } = *search;
    Contest {
        key: task.key() + suffix,
        names: field.iter().map(Tiling::to_string).collect(),
        trusted: field.iter().position(|tiling| tiling == trusted).unwrap_or(0),
        output,
        kernels: Box::new(move |index| vec![task.kernel(&field[index])]),
    }
}

fn route_contest<'a>(segment: &Segment, field: &'a [&[Stage]], tilings: &'a Tilings) -> Contest<'a> {
    let apart = &segment.routes[0];
    let key = |stage: &Stage| if let Work::Tuned(task) = &stage.work { task.key() } else { kind(stage) };
    Contest {
        key: format!("fusion of {}", apart.iter().map(key).collect::<Vec<_>>().join(", ")),
        names: field.iter().map(|route| route.iter().map(kind).collect::<Vec<_>>().join(", ")).collect(),
        trusted: field.iter().position(|route| route.len() == apart.len()).unwrap_or(0),
        output: output(&apart[apart.len() - 1]),
        kernels: Box::new(move |index| field[index].iter().flat_map(|stage| settle(stage, tilings).kernels).collect()),
    }
}
