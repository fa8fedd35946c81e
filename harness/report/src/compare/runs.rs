//! Which of a point's runs are compared. A folder that was written to again holds earlier runs too.

use chrono::TimeDelta;
use icbench_record::Shortfall;

use crate::point::Point;
use crate::read::point_of;
use crate::run::Run;
use crate::scenario;

/// Fewer processes than this say too little about the noise between them.
pub const ENOUGH_RUNS: usize = 3;
/// Pairing halves the degrees of freedom, which with fewer rounds than this costs more than it is likely to gain.
pub const ENOUGH_ROUNDS: usize = 7;
/// Noise does not make each of several runs this many times slower than each of the other side's.
pub const GROSS: f64 = 2.0;
/// A pause at least this long, and longer than the runs after it took together, ends a session.
const PAUSE: TimeDelta = TimeDelta::minutes(10);

pub struct Runs<'a> {
    pub point: &'a Point,
    /// Oldest first, and never empty.
    pub list: Vec<&'a Run>,
}

impl<'a> Runs<'a> {
    /// Those of the point's newest build and last session.
    pub fn of(point: &'a Point) -> Self {
        let mut runs = Self { point, list: point.runs().collect() };
        // A sweep replaces its own files, and spreads a point's repetitions over its whole length.
        if !is_in_sweep(point) {
            runs.keep_last(last_session(&runs.list));
        }
        runs
    }

    /// The runs of both sides. Those that `is_stale` picks are left out of the new one, if it has others.
    pub fn of_pair(base: &'a Point, new: &'a Point, is_stale: impl Fn(&Run) -> bool) -> [Self; 2] {
        let [mut base, mut new] = [base, new].map(Self::of);
        if !new.list.iter().all(|run| is_stale(run)) {
            new.list.retain(|run| !is_stale(run));
        }
        new.keep_last(new.since_copies_of(&base));
        new.keep_last(new.since_step_from(&base));
        let rounds = base.list.len().min(new.list.len());
        if rounds >= ENOUGH_ROUNDS && took_turns(last(&base.list, rounds), last(&new.list, rounds)) {
            base.keep_last(rounds);
            new.keep_last(rounds);
        }
        [base, new]
    }

    pub fn newest(&self) -> &'a Run {
        self.list[self.list.len() - 1]
    }

    /// The newest of those with the lowest top-1, or with none.
    pub fn least_accurate(&self) -> &'a Run {
        let top1 = |run: &Run| run.accuracy.map(|accuracy| accuracy.top1);
        self.list.iter().rev().fold(self.newest(), |least, &run| if top1(run) < top1(least) { run } else { least })
    }

    /// Whether the times must be an image's to be compared. A scenario's do not depend on how it was batched.
    pub fn has_other_batch_size(&self, other: &Self) -> bool {
        let sizes = self.newest().batch_size.zip(other.newest().batch_size);
        self.newest().scenario.is_none() && sizes.is_some_and(|(own, other)| own != other)
    }

    /// Why they are not valid.
    pub fn shortfall(&self) -> Option<(Shortfall, &'a str)> {
        scenario::shortfall(&self.list)
    }

    pub fn times(&self, per_image: bool) -> Vec<f64> {
        let images = self.newest().batch_size.filter(|_| per_image).map_or(1.0, f64::from);
        self.list.iter().map(|run| run.time_ms() / images).collect()
    }

    fn keep_last(&mut self, count: usize) {
        self.list.drain(..self.list.len() - count);
    }

    /// How many runs were made after those that were copied from `base`. All, if none was.
    fn since_copies_of(&self, base: &Self) -> usize {
        let is_copy = |run: &&&Run| {
            base.point.history.iter().any(|own| own.started_at == run.started_at && own.predict_ms == run.predict_ms)
        };
        let Some(copy) = self.list.iter().rfind(is_copy) else { return self.list.len() };
        match self.list.iter().filter(|run| run.started_at > copy.started_at).count() {
            0 => self.list.len(),
            later => later,
        }
    }

    /// How many runs were made since these became grossly slower than `base`, or ceased to be. All, if neither happened.
    ///
    /// Such a step is a change that no result records, as when a library is replaced between two loops.
    fn since_step_from(&self, base: &Self) -> usize {
        let per_image = self.has_other_batch_size(base);
        let limit = GROSS * base.times(per_image).into_iter().fold(0.0, f64::max);
        let is_gross: Vec<_> = self.times(per_image).into_iter().map(|time| time > limit).collect();
        match is_gross.chunk_by(|a, b| a == b).collect::<Vec<_>>()[..] {
            [.., slow @ [true, true, ..]] => slow.len(),
            [.., slow, mended] if slow.len().min(mended.len()) >= ENOUGH_RUNS => mended.len(),
            _ => self.list.len(),
        }
    }
}

/// Whether the runs came in rounds of one from each side. What slows the machine for a while then slows both runs of a
/// round, and leaves their ratio alone.
pub fn took_turns(base: &[&Run], new: &[&Run]) -> bool {
    let starts = |round: usize| [base[round].started_at, new[round].started_at];
    let follows = |round: usize| starts(round - 1).iter().max() < starts(round).iter().min();
    base.len() == new.len() && (1..base.len()).all(follows)
}

/// Whether `new` took turns with `base`, and then had no part in the rounds of a later loop.
pub fn was_left_behind(new: &Point, base: &Point) -> bool {
    let [own, bases] = [new, base].map(|point| point.history.iter().collect::<Vec<_>>());
    let rounds = own.len().min(ENOUGH_ROUNDS);
    let until_then = bases.partition_point(|run| run.started_at <= new.newest().started_at);
    let ends_rounds = |end: usize| {
        end >= rounds && end + ENOUGH_RUNS <= bases.len() && took_turns(&bases[end - rounds..end], last(&own, rounds))
    };
    // Either side may have gone first in the last round.
    rounds >= ENOUGH_RUNS && !is_in_sweep(new) && (ends_rounds(until_then) || ends_rounds(until_then + 1))
}

/// Whether `later` was run after `earlier`, and not in turns with it.
pub fn came_after(later: &Point, earlier: &Point) -> bool {
    let since = later.history.iter().filter(|run| run.started_at > earlier.newest().started_at).count();
    since >= later.history.len().min(ENOUGH_RUNS)
}

fn is_in_sweep(point: &Point) -> bool {
    point_of(&point.newest().path).is_some()
}

/// How many runs the last session has that is long enough for a verdict.
fn last_session(runs: &[&Run]) -> usize {
    let follows_pause = |first: usize| {
        let start = runs[first].started_at?;
        let pause = start - runs[first - 1].started_at?;
        Some(pause >= PAUSE && pause > runs.last()?.started_at? - start)
    };
    (ENOUGH_RUNS..runs.len()).find(|count| follows_pause(runs.len() - count) == Some(true)).unwrap_or(runs.len())
}

fn last<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len() - count..]
}
