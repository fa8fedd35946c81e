//! Checking a sweep's folder against its plan.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use icbench_record::{is_named_by_time, spared_by};
use serde::Deserialize;

use crate::point::Point;
use icbench_io::text::{count, some_of};

const PLAN_FILE: &str = "sweep.json";

/// The files that a sweep should leave: `<point>.<repetition>.json`, counting from 1. Every shard has the whole plan.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Plan {
    points: BTreeSet<String>,
    repetitions: u32,
}

pub fn parse(path: &Path, text: &str) -> Option<Plan> {
    path.ends_with(PLAN_FILE).then(|| serde_json::from_str(text).ok())?
}

/// The point that a file of a sweep belongs to.
pub fn point_of(path: &Path) -> Option<&str> {
    let (point, _) = split(path)?;
    // A result whose name was taken has a number too.
    (!is_named_by_time(path) && spared_by(path).is_none()).then_some(point)
}

fn split(path: &Path) -> Option<(&str, u32)> {
    let (point, repetition) = path.file_stem()?.to_str()?.rsplit_once('.')?;
    Some((point, repetition.parse().ok()?))
}

/// Names the missing and the duplicate runs. Folders with equal plans are taken for shards of one sweep.
pub fn audit(plans: &[(&Path, Plan)], files: &[PathBuf], points: &[Point]) -> Vec<String> {
    let mut sweeps: Vec<(&Plan, Vec<&Path>)> = Vec::new();
    for (file, plan) in plans {
        match sweeps.iter_mut().find(|(known, _)| *known == plan) {
            Some((_, folders)) => folders.extend(file.parent()),
            None => sweeps.push((plan, file.parent().into_iter().collect())),
        }
    }
    let notices = |(plan, folders): (&Plan, Vec<&Path>)| {
        let is_inside = |file: &Path| file.ancestors().any(|folder| folders.contains(&folder));
        [plan.missing(files.iter().filter(|file| is_inside(file))), duplicates(points, is_inside)]
    };
    sweeps.into_iter().flat_map(notices).flatten().collect()
}

impl Plan {
    fn missing<'a>(&self, files: impl Iterator<Item = &'a PathBuf>) -> Option<String> {
        let repetitions = || 1..=self.repetitions;
        let is_planned = |(point, number): &(&str, u32)| self.points.contains(*point) && repetitions().contains(number);
        let present: HashSet<_> = files.filter_map(|file| split(file)).filter(is_planned).collect();
        let planned = self.points.len().saturating_mul(self.repetitions as usize);
        let runs = self.points.iter().flat_map(|point| repetitions().map(move |number| (point.as_str(), number)));
        let absent = runs.filter(|run| !present.contains(run)).map(|(point, number)| format!("{point}.{number}"));
        let (missing, examples) = (planned - present.len(), absent.take(3).collect::<Vec<_>>().join(", "));
        let lead = if missing > 3 { ", such as" } else { ":" };
        (missing > 0)
            .then(|| format!("the sweep is missing {missing} of its {}{lead} {examples}", count(planned, "run")))
    }
}

/// The runs that were made twice on like hardware with one build, as by shards that overlap.
fn duplicates(points: &[Point], is_inside: impl Fn(&Path) -> bool) -> Option<String> {
    let mut twice = BTreeSet::new();
    for point in points {
        let mut seen = HashSet::new();
        let runs = point.runs().filter(|run| is_inside(&run.path)).filter_map(|run| split(&run.path));
        twice.extend(runs.filter(|&run| !seen.insert(run)).map(|(point, number)| format!("{point}.{number}")));
    }
    (!twice.is_empty()).then(|| format!("duplicate runs of the sweep count as further repetitions: {}", some_of(twice)))
}
