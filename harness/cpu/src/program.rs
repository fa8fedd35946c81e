//! A prepared computation: steps that follow one another, each made of tasks that may run at once.
//!
//! Each call declares its footprint, and runs only once [`crate::check`] has found that inside its regions and free
//! of races. The `unsafe` blocks in calls rest on that, so a call must touch nothing that it has not declared.

use std::ops::Range;

use icbench_engine::LayerTime;

use crate::footprint::Footprint;
use crate::memory::{Bump, Memory};

/// The least work, in elements, that is worth handing to another thread.
const GRAIN: usize = 1 << 14;

pub struct Call {
    pub footprint: Footprint,
    pub body: Box<dyn Fn(&Memory) + Send + Sync>,
}

/// Calls that one thread makes in order.
#[derive(Default)]
pub struct Task {
    pub calls: Vec<Call>,
    pub scratch: Bump,
}

impl Task {
    pub fn push(&mut self, footprint: Footprint, body: impl Fn(&Memory) + Send + Sync + 'static) {
        self.calls.push(Call { footprint, body: Box::new(body) });
    }

    /// Shares `units` between up to `threads` tasks, as far as `work` elements in all make it worthwhile.
    pub fn share(units: usize, work: usize, threads: usize, fill: &dyn Fn(Range<usize>, &mut Self)) -> Vec<Self> {
        let task = |part| {
            let mut task = Self::default();
            fill(part, &mut task);
            task
        };
        Self::parts(units, work, threads).into_iter().map(task).collect()
    }

    /// The units of each task of [`Task::share`].
    pub fn parts(units: usize, work: usize, threads: usize) -> Vec<Range<usize>> {
        divide(0..units, threads.min(work / GRAIN)).collect()
    }
}

/// Cuts a range that is not empty into at most `parts` pieces, none empty, whose lengths differ by at most one.
pub fn divide(range: Range<usize>, parts: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let parts = parts.clamp(1, range.len());
    let (start, length, longer) = (range.start, range.len() / parts, range.len() % parts);
    let edge = move |part: usize| start + part * length + part.min(longer);
    (0..parts).map(move |part| edge(part)..edge(part + 1))
}

/// Cuts a range that is not empty into the fewest even pieces of at most `length`.
pub fn chunks(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    divide(range.clone(), range.len().div_ceil(length))
}

/// Cuts a range at the multiples of `size`. Each piece counts from its block's start, and has its number.
pub fn by_block(range: Range<usize>, size: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let within = move |start: usize| range.start.saturating_sub(start)..size.min(range.end - start);
    (range.start / size..range.end.div_ceil(size)).map(move |block| (block, within(block * size)))
}

/// Tasks that must all end before the next step begins.
pub struct Step {
    /// What a profile says of it, with no time yet.
    pub label: LayerTime,
    pub tasks: Vec<Task>,
    /// The bytes of the spill that it reaches.
    pub spill: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn division_covers_the_range_evenly() {
        assert_eq!(divide(2..9, 2).collect::<Vec<_>>(), [2..6, 6..9]);
        assert_eq!(divide(0..2, 5).collect::<Vec<_>>(), [0..1, 1..2]);
        assert_eq!(divide(0..3, 0).map(|part| part.len()).collect::<Vec<_>>(), [3]);
        assert_eq!(chunks(2..9, 3).collect::<Vec<_>>(), [2..5, 5..7, 7..9]);
        assert_eq!(by_block(3..9, 4).collect::<Vec<_>>(), [(0, 3..4), (1, 0..4), (2, 0..1)]);
    }
}
