//! Whether one set of results is slower or less accurate than another, or lacks what that had.

mod accuracy;
mod failures;
mod interval;
mod pairs;
mod render;
mod rivals;
mod runs;
mod speed;
mod validity;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use icbench_record::Energy;
use serde::Serialize;

use self::accuracy::{AccuracyChange, Finding};
use self::failures::Failures;
use self::interval::Sample;
use self::pairs::Pairs;
pub use self::rivals::{Ranking, Rival};
use self::runs::Runs;
use self::speed::{Speed, have_enough_runs};
use crate::point::{Point, pooled_energy};
use crate::run::{Fault, LeftOut, Prediction, Run};
use crate::scenario::Measure;
use crate::stats::median;
use crate::{Error, Results};
use icbench_io::text::some_of;

/// The chance that any interval of a comparison misses its true change.
const RISK: f64 = 0.05;
/// Warnings that put a run's time in doubt.
const DOUBTS: [&str; 7] =
    ["busy_machine", "debug_build", "drift", "few_samples", "oversubscribed", "throttled", "unverified"];

/// What raises an alarm.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Rules {
    pub threshold_percent: f64,
    /// Of top-1, in percentage points.
    pub accuracy_threshold_points: f64,
    /// Whether points may be missing or fail to run. Wrong answers are never allowed.
    pub allow_missing: bool,
    pub fail_on_inconclusive: bool,
}

/// Serializes to the document of `--format json`.
#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    schema_version: u32,
    #[serde(flatten)]
    rules: Rules,
    points: Vec<Change>,
    failed_runs: Vec<FailedRun>,
    only_in_base: Vec<String>,
    only_in_new: Vec<String>,
    /// The points of either side whose place later runs have taken.
    superseded: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
struct Change {
    key: String,
    verdict: Verdict,
    /// Whether it fails the comparison.
    alarm: bool,
    /// What the verdict rests on, unless that is the interval.
    reason: Option<String>,
    /// What the sides' `time_ms` is.
    measure: Measure,
    base: Side,
    new: Option<Side>,
    /// Whether the times are an image's, because the batch sizes differ.
    per_image: bool,
    /// Whether the sides took turns, and each run was compared with the other of its round.
    in_rounds: bool,
    change_percent: Option<f64>,
    interval_percent: Option<[f64; 2]>,
    accuracy: Option<AccuracyChange>,
    predictions: Option<Predictions>,
    differences: Vec<Difference>,
}

/// A failure on the new side that belongs to no known point of the base.
#[derive(Debug, Serialize)]
struct FailedRun {
    file: String,
    reason: String,
    alarm: bool,
}

/// The worst first.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Regression,
    Failed,
    Missing,
    Improvement,
    Unchanged,
    #[default]
    Inconclusive,
}

#[derive(Debug, Default, Serialize)]
struct Side {
    runs: usize,
    /// The point's runs that are not compared.
    earlier_runs: usize,
    /// The time that is compared.
    time_ms: f64,
    predict_ms: f64,
    /// Of a scenario.
    valid: Option<bool>,
    highest_rate: Option<f64>,
    energy: Option<Energy>,
    wall_images_per_second: Option<f64>,
    top1: Option<f64>,
    top5: Option<f64>,
    warnings: BTreeSet<String>,
}

#[derive(Debug, Serialize)]
struct Predictions {
    compared: usize,
    changed: usize,
}

#[derive(Debug, PartialEq, Serialize)]
struct Difference {
    field: String,
    base: Option<String>,
    new: Option<String>,
}

impl Comparison {
    /// Both sides should have been read with [`crate::Detail::Predictions`].
    pub fn new(base: &Results, new: &Results, rules: Rules) -> Result<Self, Error> {
        base.require_runs()?;
        let pairs = Pairs::of(base, new);
        let mut failures = Failures::new(base, new, &pairs);
        let is_unrelated = pairs.both.is_empty() && pairs.superseded.is_empty() && new.left_out.is_empty();
        if is_unrelated {
            new.require_runs()?;
            let [base, new] = [&pairs.only_in_base, &pairs.only_in_new].map(|points| some_of(names(points)));
            return Err(Error::NothingInCommon { base, new });
        }

        let runs: Vec<_> =
            pairs.both.iter().map(|(base, new)| Runs::of_pair(base, new, |run| failures.is_stale(run))).collect();
        // Sharing the risk among the points keeps a large sweep from raising an alarm every night.
        let risk = RISK / runs.iter().filter(|[base, new]| have_enough_runs(base, new)).count().max(1) as f64;
        let mut points = Vec::new();
        for [base, new] in &runs {
            let speed = Speed::between(base, new, rules.threshold_percent, risk);
            let mut speed = validity::held_to(speed, base.shortfall(), new.shortfall());
            speed.has_change &= ![base, new].iter().any(|side| side.point.newest().found_no_rate());
            let change = Change::between(base, new, speed, rules);
            points.push(match failures.outdating(new) {
                // A failure that is allowed must not hide what the runs before it have shown.
                Some(run) if rules.forbid(run) || !change.alarm => Change::lost(base.point, Some(run), rules),
                _ => change,
            });
        }
        let mut only_in_base = Vec::new();
        for point in &pairs.only_in_base {
            let change = Change::lost(point, failures.in_place_of(point), rules);
            only_in_base.extend((change.verdict == Verdict::Missing).then(|| point.name.clone()));
            points.extend((change.alarm || change.verdict == Verdict::Failed).then_some(change));
        }
        points.sort_by_key(|change| change.verdict);
        let failed_run = |run: &LeftOut| FailedRun {
            file: run.path.display().to_string(),
            reason: run.reason.clone(),
            alarm: rules.forbid(run),
        };
        Ok(Self {
            schema_version: 1,
            rules,
            points,
            failed_runs: failures.unexplained().into_iter().map(failed_run).collect(),
            only_in_base,
            only_in_new: names(&pairs.only_in_new),
            superseded: names(&pairs.superseded),
        })
    }

    /// How many points, and failed runs of no known point, fail the comparison.
    pub fn alarms(&self) -> usize {
        self.points.iter().filter(|change| change.alarm).count()
            + self.failed_runs.iter().filter(|run| run.alarm).count()
    }
}

impl Rules {
    fn forbid(self, run: &LeftOut) -> bool {
        !self.allow_missing || run.fault == Fault::WrongAnswers
    }
}

impl Change {
    fn between(base: &Runs, new: &Runs, speed: Speed, rules: Rules) -> Self {
        let accuracy = AccuracyChange::between(base.newest(), new.least_accurate());
        let finding = Finding::of(base.newest(), new.least_accurate(), accuracy, rules.accuracy_threshold_points);
        let (verdict, reason) = match finding {
            Some(Finding::Worse(reason)) => (Verdict::Regression, Some(reason)),
            Some(Finding::Doubtful(reason)) if speed.verdict != Verdict::Regression => {
                (Verdict::Inconclusive, Some(reason))
            }
            _ => (speed.verdict, speed.reason),
        };
        let [base_name, new_name] = [base, new].map(|side| &side.point.name);
        Self {
            key: if base.newest().key == new.newest().key {
                new_name.clone()
            } else {
                format!("{base_name} -> {new_name}")
            },
            verdict,
            alarm: verdict == Verdict::Regression || verdict == Verdict::Inconclusive && rules.fail_on_inconclusive,
            reason,
            measure: base.newest().measure(),
            base: Side::of(base, base.newest(), speed.base_ms),
            new: Some(Side::of(new, new.least_accurate(), speed.new_ms)),
            per_image: speed.per_image,
            in_rounds: speed.in_rounds,
            change_percent: speed.has_change.then_some(speed.change_percent),
            interval_percent: speed.interval_percent.filter(|_| speed.has_change),
            accuracy,
            predictions: Predictions::between(base.newest(), new.least_accurate()),
            differences: differences(base, new),
        }
    }

    /// A point of the base that has no usable result on the new side. `run` is what it has instead.
    fn lost(base: &Point, run: Option<&LeftOut>, rules: Rules) -> Self {
        let runs = Runs::of(base);
        let time = Sample::new(runs.list.iter().map(|run| run.time_ms())).centre();
        let describe = |run: &LeftOut| format!("{}: {}", run.path.display(), run.reason);
        Self {
            key: base.name.clone(),
            verdict: if run.is_none_or(|run| run.fault == Fault::Unfinished) {
                Verdict::Missing
            } else {
                Verdict::Failed
            },
            alarm: run.map_or(!rules.allow_missing, |run| rules.forbid(run)),
            reason: run.map(describe),
            measure: runs.newest().measure(),
            base: Side::of(&runs, runs.newest(), time),
            ..Self::default()
        }
    }
}

impl Side {
    fn of(runs: &Runs, scored: &Run, time_ms: f64) -> Self {
        let is_closed = scored.scenario.is_none();
        let warnings = runs.list.iter().flat_map(|run| &run.warnings);
        let rates: Vec<_> = runs.list.iter().filter_map(|run| run.wall_images_per_second).collect();
        Self {
            runs: runs.list.len(),
            earlier_runs: runs.point.history.len() - runs.list.len(),
            time_ms,
            predict_ms: if is_closed {
                time_ms
            } else {
                Sample::new(runs.list.iter().map(|run| run.predict_ms)).centre()
            },
            valid: (!is_closed).then(|| runs.shortfall().is_none()),
            highest_rate: (scored.measure() == Measure::RequestInterval && runs.shortfall().is_none())
                .then(|| 1e3 / time_ms),
            energy: pooled_energy(&runs.list),
            wall_images_per_second: median(&rates),
            top1: scored.accuracy.map(|accuracy| accuracy.top1),
            top5: scored.accuracy.and_then(|accuracy| accuracy.top5),
            warnings: warnings.filter(|code| DOUBTS.contains(&code.as_str())).cloned().collect(),
        }
    }
}

impl Predictions {
    /// Over the images that both runs have.
    fn between(base: &Run, new: &Run) -> Option<Self> {
        let images = common_images(base, new);
        let changed = images.iter().filter(|[before, after]| before.best != after.best).count();
        (!images.is_empty()).then_some(Self { compared: images.len(), changed })
    }
}

/// Both runs' predictions for each image name that they share.
fn common_images<'a>(base: &'a Run, new: &'a Run) -> Vec<[&'a Prediction; 2]> {
    let before: HashMap<_, _> = base.predictions.iter().map(|prediction| (&prediction.image, prediction)).collect();
    new.predictions.iter().filter_map(|after| Some([*before.get(&after.image)?, after])).collect()
}

fn names(points: &[&Point]) -> Vec<String> {
    points.iter().map(|point| point.name.clone()).collect()
}

fn differences(base: &Runs, new: &Runs) -> Vec<Difference> {
    let mut fields: BTreeMap<&str, [BTreeSet<&str>; 2]> = BTreeMap::new();
    for (side, runs) in [base, new].into_iter().enumerate() {
        for (field, value) in runs.list.iter().flat_map(|run| run.facts.iter()) {
            fields.entry(field).or_default()[side].insert(value);
        }
    }
    let text = |values: BTreeSet<&str>| (!values.is_empty()).then(|| some_of(values));
    let unlike = fields.into_iter().filter(|(_, [base, new])| base != new);
    unlike.map(|(field, [base, new])| Difference { field: field.into(), base: text(base), new: text(new) }).collect()
}
