//! Pooling the runs of one configuration on like hardware.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use icbench_record::stats::sorted;

use crate::facts::{self, CONTENT_HASH, Facts};
use crate::run::Run;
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

    /// The runs that the point's figures come from: those of the newest run's build.
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &Run> {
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

    /// From the fastest run to the slowest, or a lone run's own interval.
    pub fn range_ms(&self) -> Option<[f64; 2]> {
        match sorted(&self.runs().map(|run| run.predict_ms).collect::<Vec<_>>())[..] {
            [fastest, .., slowest] => Some([fastest, slowest]),
            _ => self.newest().predict_ci95_ms,
        }
    }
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
