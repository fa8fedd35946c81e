//! Pooling the runs of one configuration on like hardware.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use icbench_record::stats::sorted;
use icbench_record::{Energy, Shortfall};

use crate::facts::{self, CONTENT_HASH, Facts};
use crate::run::Run;
use crate::scenario;
use crate::stats::median;

#[derive(Debug)]
pub struct Point {
    /// The key, followed by what tells this point from others with that key. No two points share a name.
    pub name: String,
    /// Oldest first, and never empty.
    pub history: Vec<Run>,
}

impl Point {
    pub fn newest(&self) -> &Run {
        &self.history[self.history.len() - 1]
    }

    /// The runs that the point's figures come from. Those that are too short to be valid give way to any other.
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &Run> {
        let is_telling = |run: &Run| !matches!(run.shortfall(), Some((Shortfall::Unproven, _)));
        let has_telling = self.runs_of_build().any(is_telling);
        self.runs_of_build().filter(move |run| is_telling(run) == has_telling)
    }

    /// The runs of the newest run's build.
    pub fn runs_of_build(&self) -> impl DoubleEndedIterator<Item = &Run> {
        let build = self.newest().facts.build();
        self.history.iter().filter(move |run| run.facts.build() == build)
    }

    /// The median over the runs that have `figure`.
    pub fn median(&self, figure: impl Fn(&Run) -> Option<f64>) -> Option<f64> {
        median(&self.runs().filter_map(figure).collect::<Vec<_>>())
    }

    pub fn predict_ms(&self) -> f64 {
        self.median(|run| Some(run.predict_ms)).unwrap_or(self.newest().predict_ms)
    }

    /// The time that it is compared by.
    pub fn time_ms(&self) -> f64 {
        self.median(|run| Some(run.time_ms())).unwrap_or(self.newest().time_ms())
    }

    /// Of a search. A run that found no rate counts as the worst.
    pub fn highest_rate(&self) -> Option<f64> {
        self.median(|run| Some(run.scenario.as_ref()?.highest_rate.unwrap_or(0.0))).filter(|&rate| rate > 0.0)
    }

    /// Why its scenario is not valid.
    pub fn shortfall(&self) -> Option<(Shortfall, &str)> {
        scenario::shortfall(&Vec::from_iter(self.runs()))
    }

    pub fn energy(&self) -> Option<Energy> {
        pooled_energy(&Vec::from_iter(self.runs()))
    }

    /// Of that time: from the fastest run to the slowest, or the interval of a lone run's predict time.
    pub fn range_ms(&self) -> Option<[f64; 2]> {
        match sorted(&self.runs().map(Run::time_ms).collect::<Vec<_>>())[..] {
            [fastest, .., slowest] => Some([fastest, slowest]),
            _ => self.newest().predict_ci95_ms.filter(|_| self.newest().scenario.is_none()),
        }
    }
}

/// The medians over those of `runs`, oldest first, that read the meter that the newest reading is of.
pub fn pooled_energy(runs: &[&Run]) -> Option<Energy> {
    let readings: Vec<_> = runs.iter().filter_map(|run| run.energy.as_ref()).collect();
    let newest = *readings.last()?;
    let alike = || readings.iter().filter(|own| own.has_meter_of(newest));
    let median_of = |figure: fn(&Energy) -> Option<f64>| median(&Vec::from_iter(alike().filter_map(|own| figure(own))));
    Some(Energy {
        joules: median_of(|own| Some(own.joules))?,
        joules_per_image: median_of(|own| Some(own.joules_per_image))?,
        mean_watts: median_of(|own| Some(own.mean_watts))?,
        idle_watts: median_of(|own| own.idle_watts),
        ..newest.clone()
    })
}

/// The points of `runs`, in the order of their keys.
pub fn pool(mut runs: Vec<Run>) -> Vec<Point> {
    runs.sort_by_key(|run| run.started_at);
    let mut keys: BTreeMap<String, BTreeMap<String, Vec<Run>>> = BTreeMap::new();
    for run in runs {
        let identity = run.facts.identity().flat_map(|(name, value)| [name, "\0", value, "\0"]).collect();
        keys.entry(run.key.clone()).or_default().entry(identity).or_default().push(run);
    }
    let (mut points, mut taken) = (Vec::new(), HashSet::new());
    for (key, pools) in keys {
        let pools: Vec<_> = pools.into_values().flat_map(split_by_contents).collect();
        let facts: Vec<_> = pools.iter().map(|runs| &runs[0].facts).collect();
        let distinguishing = facts::distinguishing(&facts);
        let names: Vec<_> = facts.iter().map(|facts| name(&key, facts, &distinguishing)).collect();
        for (mut name, history) in names.into_iter().zip(pools) {
            while !taken.insert(name.clone()) {
                name.push('\'');
            }
            points.push(Point { name, history });
        }
    }
    points
}

/// Runs without a hash of their images join the others, unless those differ among themselves.
fn split_by_contents(runs: Vec<Run>) -> Vec<Vec<Run>> {
    let hashes: BTreeSet<_> = runs.iter().filter_map(|run| run.facts.get(CONTENT_HASH)).collect();
    if hashes.len() <= 1 {
        return vec![runs];
    }
    let mut pools: BTreeMap<Option<String>, Vec<Run>> = BTreeMap::new();
    for run in runs {
        pools.entry(run.facts.get(CONTENT_HASH).map(String::from)).or_default().push(run);
    }
    pools.into_values().collect()
}

fn name(key: &str, facts: &Facts, distinguishing: &[&str]) -> String {
    let describe = |name: &&str| format!("{name}={}", facts::brief(facts.get(name).unwrap_or("none")));
    let marks: Vec<_> = distinguishing.iter().map(describe).collect();
    if marks.is_empty() { key.to_owned() } else { format!("{key} [{}]", marks.join(", ")) }
}
