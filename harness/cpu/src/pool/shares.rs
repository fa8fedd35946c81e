//! Hands out the tasks of a step. Each thread works through a share of its own, so that it meets the same rows every
//! time; one that is done early takes tasks from the far end of the others' shares.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The number of the last step that touched a share, and the tasks then taken from its front and from its back.
/// The number spares a reset, which would cost a trip between cores.
#[derive(Default)]
#[repr(align(128))]
struct Taken(AtomicU64);

const FRONT: u64 = 1;
const BACK: u64 = 1 << 8;
const STEP: u64 = 1 << 16;

pub struct Shares {
    taken: Vec<Taken>,
    step: u64,
}

impl Shares {
    pub fn new(threads: usize) -> Self {
        Self { taken: (0..threads).map(|_| Taken::default()).collect(), step: 0 }
    }

    /// Begins a step, which has at least one task.
    pub fn deal<'a, T>(&'a mut self, tasks: &'a [T], threads: usize) -> Deal<'a, T> {
        self.step += STEP;
        let length = tasks.len().div_ceil(threads);
        assert!(length <= u8::MAX.into(), "a share's tasks are counted in a byte");
        Deal { taken: &self.taken[..tasks.len().div_ceil(length)], step: self.step, tasks, length }
    }
}

pub struct Deal<'a, T> {
    taken: &'a [Taken],
    step: u64,
    tasks: &'a [T],
    /// The tasks in each share but the last.
    length: usize,
}

impl<T> Deal<'_, T> {
    /// The threads that have a share.
    pub fn threads(&self) -> usize {
        self.taken.len()
    }

    /// Calls `work` on each task that falls to `thread`.
    pub fn run(&self, thread: usize, mut work: impl FnMut(&T)) {
        if self.length == 1 {
            return work(&self.tasks[thread]);
        }
        for owner in (thread..self.threads()).chain(0..thread) {
            while let Some(task) = self.take(owner, if owner == thread { FRONT } else { BACK }) {
                work(task);
            }
        }
    }

    fn take(&self, owner: usize, end: u64) -> Option<&T> {
        let share = self.tasks.chunks(self.length).nth(owner)?;
        let counts = |word: u64| [FRONT, BACK].map(|end| usize::from((word.max(self.step) / end) as u8));
        let next = |word: u64| (counts(word).iter().sum::<usize>() < share.len()).then(|| word.max(self.step) + end);
        let [front, back] = counts(self.taken[owner].0.fetch_update(Relaxed, Relaxed, next).ok()?);
        Some(&share[if end == FRONT { front } else { share.len() - 1 - back }])
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;
    use crate::pool::Pool;

    #[test]
    fn a_thread_takes_its_own_share_first_and_the_others_from_behind() {
        let (mut shares, mut order) = (Shares::new(2), Vec::new());
        let deal = shares.deal(&[0, 1, 2, 3, 4], 2);
        deal.run(1, |&task| order.push(task));
        deal.run(0, |&task| order.push(task));
        assert_eq!(order, [3, 4, 2, 1, 0]);
    }

    #[test]
    fn every_task_runs_once_in_step_after_step() {
        let (mut pool, mut shares) = (Pool::new(3).unwrap(), Shares::new(3));
        for count in (1..20).cycle().take(500) {
            let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
            let deal = shares.deal(&runs, 3);
            pool.run(deal.threads(), &|thread| deal.run(thread, |task| _ = task.fetch_add(1, Relaxed)));
            assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1), "{count} tasks");
        }
    }
}
