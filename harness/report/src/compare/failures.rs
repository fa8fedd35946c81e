//! Which point each failed, wrong or interrupted run of the new side speaks for.
//!
//! A run that failed early has no key. Its name in a sweep, the file that it was put beside, or its time must tell.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use icbench_record::spared_by;

use super::pairs::Pairs;
use super::runs::Runs;
use crate::Results;
use crate::facts::MODEL_HASH;
use crate::point::Point;
use crate::read::point_of;
use crate::run::{Fault, LeftOut, Run};

pub struct Failures<'a> {
    base: &'a Results,
    pairs: &'a Pairs<'a>,
    /// Wrong answers first, then failures, then interruptions; of each, the newest first.
    runs: Vec<Failure<'a>>,
    /// The paths of those that a point has accounted for.
    claimed: HashSet<&'a Path>,
}

struct Failure<'a> {
    run: &'a LeftOut,
    /// The file that it was put beside, without its extension.
    spared: Option<PathBuf>,
    sweep_point: Option<&'a str>,
}

impl<'a> Failures<'a> {
    pub fn new(base: &'a Results, new: &'a Results, pairs: &'a Pairs<'a>) -> Self {
        let failure =
            |run: &'a LeftOut| Failure { run, spared: spared_by(&run.path), sweep_point: point_of(&run.path) };
        let mut runs: Vec<_> = new.left_out.iter().map(failure).collect();
        let good_runs = || new.points.iter().flat_map(|point| &point.history);
        let is_made_good = |failure: &Failure| {
            failure.spared.is_some()
                && good_runs().any(|run| failure.is_beside(run) && run.started_at > failure.run.started_at)
        };
        runs.retain(|failure| !is_made_good(failure));
        runs.sort_by_key(|failure| (failure.run.fault, std::cmp::Reverse(failure.run.started_at)));
        Self { base, pairs, runs, claimed: HashSet::new() }
    }

    /// Whether a later run was meant to replace the file of `run`.
    pub fn is_stale(&self, run: &Run) -> bool {
        self.runs.iter().any(|failure| failure.is_beside(run) && failure.run.started_at > run.started_at)
    }

    /// The run that shows a paired point's results to be wrong, or to be no longer its latest.
    pub fn outdating(&mut self, new: &Runs) -> Option<&'a LeftOut> {
        let is_only_point = self.pairs.both.len() == 1 && self.pairs.only_in_base.is_empty();
        let own = self.claim(|failure| failure.is_of(new.point) || is_only_point && failure.is_nameless());
        own.into_iter().find(|failure| failure.outdates(new)).map(|failure| failure.run)
    }

    /// The run that the new side has instead of a point of the base.
    pub fn in_place_of(&mut self, base: &Point) -> Option<&'a LeftOut> {
        let is_only_loss = self.pairs.only_in_base.len() == 1;
        let is_only_point = is_only_loss && self.pairs.both.is_empty();
        let own = self.claim(|failure| failure.is_of(base) || is_only_point || is_only_loss && failure.is_nameless());
        own.first().map(|failure| failure.run)
    }

    /// The wrong answers and recent failures that no point has accounted for, unless the base has them too.
    pub fn unexplained(&self) -> Vec<&'a LeftOut> {
        let counts = |failure: &&Failure| {
            let points = self.pairs.both.iter().map(|&(_, new)| new);
            (failure.run.fault == Fault::WrongAnswers || failure.is_nameless()) && still_stands(failure.run, points)
        };
        let is_known = |run: &LeftOut| {
            let is_alike = |old: &&LeftOut| old.key == run.key && old.reason == run.reason;
            self.base.left_out.iter().filter(is_alike).any(|old| still_stands(old, &self.base.points))
        };
        let mut seen = HashSet::new();
        let runs = self.runs.iter().filter(counts).map(|failure| failure.run);
        let unclaimed = runs.filter(|run| !self.claimed.contains(run.path.as_path()));
        unclaimed.filter(|&run| seen.insert((&run.key, &run.reason)) && !is_known(run)).collect()
    }

    fn claim(&mut self, is_own: impl Fn(&Failure) -> bool) -> Vec<&Failure<'a>> {
        let own: Vec<_> = self.runs.iter().filter(|failure| is_own(failure)).collect();
        self.claimed.extend(own.iter().map(|failure| failure.run.path.as_path()));
        own
    }
}

/// A failure of no known point is past once each of `points` has been run since. Wrong answers never are.
fn still_stands<'a>(run: &LeftOut, points: impl IntoIterator<Item = &'a Point>) -> bool {
    let oldest = points.into_iter().map(|point| point.newest().started_at).min();
    match run.fault {
        Fault::WrongAnswers => true,
        Fault::Failed => oldest.is_none_or(|time| run.started_at > time),
        Fault::Unfinished => false,
    }
}

impl Failure<'_> {
    fn is_nameless(&self) -> bool {
        self.run.key.is_none() && self.sweep_point.is_none()
    }

    fn is_beside(&self, run: &Run) -> bool {
        self.spared.as_ref().is_some_and(|spared| *spared == run.path.with_extension(""))
    }

    fn is_of(&self, point: &Point) -> bool {
        let newest = point.newest();
        let has_its_name = match (&self.run.key, self.sweep_point.zip(point_of(&newest.path))) {
            (_, Some((own, other))) => own == other,
            (Some(key), None) => *key == newest.key,
            (None, None) => self.run.path.file_name() == newest.path.file_name(),
        };
        has_its_name || point.history.iter().any(|run| self.is_beside(run))
    }

    fn outdates(&self, runs: &Runs) -> bool {
        let newest = runs.newest();
        let differs = |name| self.run.facts.get(name).is_some_and(|own| Some(own) != newest.facts.get(name));
        let is_other_version = [MODEL_HASH, "tool.version", "tool.commit"].into_iter().any(differs);
        let is_latest = self.run.started_at > newest.started_at;
        let is_replacement = is_other_version || self.spared.is_some();
        match self.run.fault {
            // Right answers from the same model and build do not make up for wrong ones.
            Fault::WrongAnswers => !is_other_version || self.run.started_at >= runs.list[0].started_at,
            // One repetition of a sweep may fail, and a loop may be cut short, while the other runs stand.
            Fault::Failed => is_latest && (is_replacement || self.sweep_point.is_none()),
            Fault::Unfinished => is_latest && is_replacement,
        }
    }
}
