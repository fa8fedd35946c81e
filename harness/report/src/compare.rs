//! Whether one set of results is slower than another.

mod interval;
mod pairs;
mod render;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use self::interval::Sample;
use self::pairs::Pairs;
use crate::point::Point;
use crate::text::some_of;
use crate::{Error, Results};

/// Fewer processes than this say too little about the noise between them.
const ENOUGH_RUNS: usize = 3;
/// Pairing halves the degrees of freedom, which with fewer rounds than this costs more than it is likely to gain.
const ENOUGH_ROUNDS: usize = 7;
/// The chance that any interval of a comparison misses its true change.
const RISK: f64 = 0.05;
/// Warnings that put a run's time in doubt.
const DOUBTS: [&str; 6] = ["busy_machine", "debug_build", "drift", "few_samples", "oversubscribed", "throttled"];

/// Serializes to the document of `--format json`.
#[derive(Debug, Serialize)]
pub struct Comparison {
    schema_version: u32,
    threshold_percent: f64,
    points: Vec<Change>,
    only_in_base: Vec<String>,
    only_in_new: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
struct Change {
    key: String,
    verdict: Verdict,
    /// Why the verdict is `inconclusive` or `failed`.
    reason: Option<String>,
    base: Side,
    new: Option<Side>,
    /// Whether the times are an image's, because the batch sizes differ.
    per_image: bool,
    /// Whether the sides took turns, and each run was compared with the other of its round.
    in_rounds: bool,
    change_percent: Option<f64>,
    interval_percent: Option<[f64; 2]>,
    predictions: Option<Predictions>,
    differences: Vec<Difference>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Regression,
    Failed,
    Improvement,
    Unchanged,
    #[default]
    Inconclusive,
}

#[derive(Debug, Default, Serialize)]
struct Side {
    runs: usize,
    predict_ms: f64,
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
    pub fn new(base: &Results, new: &Results, threshold_percent: f64) -> Result<Self, Error> {
        base.require_runs()?;
        let Pairs { both, failed, only_in_base, only_in_new } = Pairs::of(base, new);
        let names = |points: &[&Point]| points.iter().map(|point| point.name.clone()).collect::<Vec<_>>();
        let (only_in_base, only_in_new) = (names(&only_in_base), names(&only_in_new));
        if both.is_empty() && failed.is_empty() {
            new.require_runs()?;
            return Err(Error::NothingInCommon { base: some_of(only_in_base), new: some_of(only_in_new) });
        }
        // Sharing the risk among the points keeps a large sweep from raising an alarm every night.
        let risk = RISK / both.iter().filter(|(base, new)| have_enough_runs(base, new)).count().max(1) as f64;
        let changes = both.iter().map(|(base, new)| Change::between(base, new, threshold_percent, risk));
        let failures = failed.iter().map(|(base, run)| Change {
            key: base.name.clone(),
            verdict: Verdict::Failed,
            reason: Some(format!("{}: {}", run.path.display(), run.reason)),
            base: Side::of(base, &Sample::new(times(base, false).into_iter())),
            ..Change::default()
        });
        let mut points: Vec<_> = changes.chain(failures).collect();
        points.sort_by_key(|change| change.verdict);
        Ok(Self { schema_version: 1, threshold_percent, points, only_in_base, only_in_new })
    }

    /// How many points have become slower, or no longer work.
    pub fn alarms(&self) -> usize {
        self.points.iter().filter(|change| matches!(change.verdict, Verdict::Regression | Verdict::Failed)).count()
    }
}

impl Change {
    fn between(base: &Point, new: &Point, threshold: f64, risk: f64) -> Self {
        let per_image = base.newest().batch_size.zip(new.newest().batch_size).is_some_and(|(base, new)| base != new);
        let (before, after) = (times(base, per_image), times(new, per_image));
        let in_rounds = took_turns(base, new);
        let ratios = in_rounds.then(|| Sample::new(after.iter().zip(&before).map(|(after, before)| after / before)));
        let [before, after] = [before, after].map(|times| Sample::new(times.into_iter()));
        let (over, under) = ratios.as_ref().map_or((&after, &before), |ratios| (ratios, &Sample::ONE));
        let percent = |ratio: f64| (ratio - 1.0) * 100.0;
        let change = percent(over.centre() / under.centre());
        let interval = have_enough_runs(base, new).then(|| over.ratio_interval(under, risk).map(percent));
        let verdict = interval.map_or(Verdict::Inconclusive, |interval| Verdict::of(change, interval, threshold));
        let reason = match interval {
            None => format!("a verdict needs {ENOUGH_RUNS} runs a side"),
            Some(_) if in_rounds => "the runs vary too much to tell: make more".into(),
            Some(_) => format!("the runs vary too much to tell: make {ENOUGH_ROUNDS} or more a side, taking turns"),
        };
        let same_key = base.newest().key == new.newest().key;
        Self {
            key: if same_key { new.name.clone() } else { format!("{} -> {}", base.name, new.name) },
            verdict,
            reason: (verdict == Verdict::Inconclusive).then_some(reason),
            base: Side::of(base, &before),
            new: Some(Side::of(new, &after)),
            per_image,
            in_rounds,
            change_percent: Some(change),
            interval_percent: interval,
            predictions: Predictions::between(base, new),
            differences: differences(base, new),
        }
    }
}

impl Verdict {
    fn of(change: f64, [low, high]: [f64; 2], threshold: f64) -> Self {
        if change > threshold && low > 0.0 {
            Self::Regression
        } else if change < -threshold && high < 0.0 {
            Self::Improvement
        } else if -threshold <= low && high <= threshold {
            Self::Unchanged
        } else {
            Self::Inconclusive
        }
    }
}

impl Side {
    fn of(point: &Point, times: &Sample) -> Self {
        let accuracy = point.newest().accuracy;
        let warnings = point.runs().flat_map(|run| &run.warnings);
        Self {
            runs: point.runs().count(),
            predict_ms: times.centre(),
            top1: accuracy.map(|accuracy| accuracy.top1),
            top5: accuracy.and_then(|accuracy| accuracy.top5),
            warnings: warnings.filter(|code| DOUBTS.contains(&code.as_str())).cloned().collect(),
        }
    }
}

impl Predictions {
    /// Of the newest run of each side, over the images that both have.
    fn between(base: &Point, new: &Point) -> Option<Self> {
        let before: HashMap<_, _> = base.newest().predictions.iter().map(|(image, class)| (image, class)).collect();
        let differs = |(image, class): &(String, u32)| Some(*before.get(image)? != class);
        let images: Vec<_> = new.newest().predictions.iter().filter_map(differs).collect();
        let changed = images.iter().filter(|&&differs| differs).count();
        (!images.is_empty()).then_some(Self { compared: images.len(), changed })
    }
}

fn have_enough_runs(base: &Point, new: &Point) -> bool {
    base.runs().count().min(new.runs().count()) >= ENOUGH_RUNS
}

/// Whether the runs came in enough rounds of one from each side. What slows the machine for a while then slows both
/// runs of a round, and leaves their ratio alone.
fn took_turns(base: &Point, new: &Point) -> bool {
    let [base, new] = [base, new].map(|point| point.runs().map(|run| run.started_at).collect::<Vec<_>>());
    let follows = |round: usize| base[round - 1].max(new[round - 1]) < base[round].min(new[round]);
    base.len() == new.len() && base.len() >= ENOUGH_ROUNDS && (1..base.len()).all(follows)
}

/// Oldest first.
fn times(point: &Point, per_image: bool) -> Vec<f64> {
    let images = point.newest().batch_size.filter(|_| per_image).map_or(1.0, f64::from);
    point.runs().map(|run| run.predict_ms / images).collect()
}

fn differences(base: &Point, new: &Point) -> Vec<Difference> {
    let mut fields: BTreeMap<&str, [BTreeSet<&str>; 2]> = BTreeMap::new();
    for (side, point) in [base, new].into_iter().enumerate() {
        for (field, value) in point.runs().flat_map(|run| run.facts.iter()) {
            fields.entry(field).or_default()[side].insert(value);
        }
    }
    let text = |values: BTreeSet<&str>| (!values.is_empty()).then(|| some_of(values));
    let unlike = fields.into_iter().filter(|(_, [base, new])| base != new);
    unlike.map(|(field, [base, new])| Difference { field: field.into(), base: text(base), new: text(new) }).collect()
}
