//! A prepared computation: steps that follow one another, each made of tasks that may run at once.
//!
//! # The plan's guarantee
//! Whoever makes a call passes it only matrices that were set aside for it, and the tasks of one step neither write
//! the same bytes nor read what another writes. With the contract of [`Memory::new`], that makes a call's pointers
//! valid and unaliased, which is what its `unsafe` blocks refer to as "the plan".

use std::ops::Range;
use std::time::{Duration, Instant};

use icbench_engine::{EngineError, LayerTime};

use crate::memory::{Base, Buffer, Bump, Memory, Region};
use crate::pool::Pool;
use crate::pool::queues::WorkQueues;

/// The least work, in elements, that is worth handing to another thread.
const GRAIN: usize = 1 << 14;

type Call = Box<dyn Fn(&Memory) + Send + Sync>;

/// Calls that one thread makes in order.
pub struct Task {
    calls: Vec<Call>,
    pub scratch: Bump,
}

impl Default for Task {
    fn default() -> Self {
        Self { calls: Vec::new(), scratch: Bump::new(Region::Scratch) }
    }
}

impl Task {
    pub fn push(&mut self, call: impl Fn(&Memory) + Send + Sync + 'static) {
        self.calls.push(Box::new(call));
    }

    /// Shares `units` between up to `threads` tasks, as far as `work` elements in all make it worthwhile.
    pub fn share(units: usize, work: usize, threads: usize, fill: &dyn Fn(Range<usize>, &mut Self)) -> Vec<Self> {
        let task = |part| {
            let mut task = Self::default();
            fill(part, &mut task);
            task
        };
        divide(0..units, threads.min(work / GRAIN)).map(task).collect()
    }

    fn run(&self, memory: &Memory) {
        self.calls.iter().for_each(|call| call(memory));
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

/// Cuts a range at the multiples of `size`. Each piece comes with its block's number, and counts from that block's start.
pub fn by_block(range: Range<usize>, size: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let within = move |start: usize| range.start.saturating_sub(start)..size.min(range.end - start);
    (range.start / size..range.end.div_ceil(size)).map(move |block| (block, within(block * size)))
}

/// Tasks that must all end before the next step begins.
pub struct Step {
    /// What a profile says of it, with no time yet.
    pub label: LayerTime,
    pub tasks: Vec<Task>,
    /// The bytes of [`Region::Spill`] that it reaches.
    pub spill: usize,
}

/// The memory in which steps run for one image at a time, on one thread or on several.
pub struct Workspace {
    arena: Buffer,
    spill: Buffer,
    /// One for each thread.
    scratch: Vec<Buffer>,
    queues: WorkQueues,
}

impl Workspace {
    pub fn new(arena: usize, threads: usize) -> Result<Self, EngineError> {
        let scratch = (0..threads).map(|_| Buffer::new(0)).collect::<Result<_, _>>()?;
        Ok(Self { arena: Buffer::new(arena)?, spill: Buffer::new(0)?, scratch, queues: WorkQueues::new(threads) })
    }

    /// Grows to what `steps` need.
    pub fn reserve(&mut self, steps: &[Step]) -> Result<(), EngineError> {
        let spill = steps.iter().map(|step| step.spill).max().unwrap_or(0);
        let scratch = steps.iter().flat_map(|step| &step.tasks).map(|task| task.scratch.peak()).max().unwrap_or(0);
        for (buffer, size) in self.scratch.iter_mut().map(|buffer| (buffer, scratch)).chain([(&mut self.spill, spill)])
        {
            if buffer.bytes().len() < size {
                *buffer = Buffer::new(size)?;
            }
        }
        Ok(())
    }

    /// Runs `steps`, on the pool if there is one, and adds the time of each to `times` as far as it has entries.
    ///
    /// # Safety
    /// The workspace has the arena of the steps' plan and has reserved for them; `constants` and `ports` are that
    /// plan's; nothing else touches the ports meanwhile.
    pub unsafe fn run(
        &mut self,
        steps: &[Step],
        constants: &Buffer,
        ports: &[Base],
        mut pool: Option<&mut Pool>,
        times: &mut [Duration],
    ) {
        let memory = |thread: usize| {
            let own = [&self.arena, &self.spill, &self.scratch[thread], constants].map(|buffer| Base(buffer.as_ptr()));
            // SAFETY: the caller vouches for the sizes and the ports, and each thread gets a scratch of its own.
            unsafe { Memory::new(own, ports) }
        };
        for (index, Step { tasks, .. }) in steps.iter().enumerate() {
            let start = (index < times.len()).then(Instant::now);
            match &mut pool {
                Some(pool) if tasks.len() > 1 => {
                    self.queues.run(pool, tasks.len(), |thread, task| tasks[task].run(&memory(thread)));
                }
                _ => tasks.iter().for_each(|task| task.run(&memory(0))),
            }
            if let Some(start) = start {
                times[index] += start.elapsed();
            }
        }
    }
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
