//! Work stealing. Each thread has a queue of consecutive tasks, so that it meets the same rows in every run; one that
//! is done early steals from the back of the others' queues.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use super::Pool;

/// How many tasks have been taken from each end of a queue. It is one word, so that it changes atomically.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Taken {
    /// Counts of an earlier epoch stand for zero, which spares a reset and its trip between cores.
    epoch: u32,
    front: u16,
    back: u16,
}

/// A [`Taken`] on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Queue(AtomicU64);

pub struct WorkQueues {
    queues: Vec<Queue>,
    epoch: u32,
}

impl WorkQueues {
    pub fn new(threads: usize) -> Self {
        Self { queues: (0..threads).map(|_| Queue::default()).collect(), epoch: 0 }
    }

    /// Calls `work` once for each number below `tasks`, which is at least one, with a thread's number and then that.
    pub fn run(&mut self, pool: &mut Pool, tasks: usize, work: impl Fn(usize, usize) + Sync) {
        if tasks <= pool.threads() {
            return pool.run(tasks, &|thread| work(thread, thread));
        }
        if self.epoch == u32::MAX {
            *self = Self::new(self.queues.len());
        }
        self.epoch += 1;
        let length = tasks.div_ceil(pool.threads());
        assert!(length < u16::MAX.into(), "a queue's tasks are counted in 16 bits");
        let threads = tasks.div_ceil(length);
        pool.run(threads, &|thread| {
            for owner in (thread..threads).chain(0..thread) {
                let queued = owner * length..tasks.min((owner + 1) * length);
                while let Some(task) = self.take(thread, owner, &queued) {
                    work(thread, task);
                }
            }
        });
    }

    /// The next of the tasks that were `queued` for `owner`: from the front for itself, from the back for a thief.
    fn take(&self, thread: usize, owner: usize, queued: &Range<usize>) -> Option<usize> {
        let mut task = None;
        let advance = |word: u64| {
            let stored: Taken = bytemuck::cast(word);
            let taken =
                if stored.epoch == self.epoch { stored } else { Taken { epoch: self.epoch, front: 0, back: 0 } };
            let mut left = queued.start + usize::from(taken.front)..queued.end - usize::from(taken.back);
            let next = if thread == owner {
                task = left.next();
                Taken { front: taken.front + 1, ..taken }
            } else {
                task = left.next_back();
                Taken { back: taken.back + 1, ..taken }
            };
            task.map(|_| bytemuck::cast(next))
        };
        self.queues[owner].0.fetch_update(Relaxed, Relaxed, advance).ok().and(task)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn the_owner_takes_from_the_front_and_a_thief_from_the_back() {
        let queues = WorkQueues::new(2);
        let taken = [0, 1, 1, 0, 1, 0].map(|thread| queues.take(thread, 0, &(3..7)));
        assert_eq!(taken, [Some(3), Some(6), Some(5), Some(4), None, None]);
    }

    #[test]
    fn every_task_runs_once_in_step_after_step_and_past_the_last_epoch() {
        let mut pool = Pool::new(3).unwrap();
        let mut queues = WorkQueues { epoch: u32::MAX - 100, ..WorkQueues::new(3) };
        for count in (1..20).cycle().take(500) {
            let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
            queues.run(&mut pool, count, |_, task| _ = runs[task].fetch_add(1, Relaxed));
            assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1), "{count} tasks");
        }
    }
}
