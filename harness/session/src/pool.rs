//! Workers that share a queue of jobs and hand back the results in order.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope};

use crate::{Error, ErrorKind};

/// Does `jobs` on `workers`, one thread each, and gives every result to `deliver` in the order of the jobs.
///
/// The first worker runs on the calling thread. A job is taken only when a worker is free for it. After an error no
/// job is started; the results before it are still delivered, and the earliest error is returned.
pub fn run_in_order<W: Send, J, T: Send, E: Send + From<NoThread>>(
    workers: &mut [W],
    jobs: impl Iterator<Item = J> + Send,
    work: impl Fn(&mut W, J) -> Result<T, E> + Sync,
    deliver: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    let queue = Mutex::new(Some(jobs.enumerate()));
    let outbox = Mutex::new(Outbox { waiting: BTreeMap::new(), delivered: 0, deliver, outcome: Ok(()) });
    let serve = |worker: &mut W| {
        loop {
            let next = lock(&queue).as_mut().and_then(Iterator::next);
            let Some((number, job)) = next else { break };
            let result = work(worker, job);
            if !lock(&outbox).accept(number, result) {
                *lock(&queue) = None;
            }
        }
    };
    if let Some((first, others)) = workers.split_first_mut() {
        thread::scope(|scope| {
            // No job is taken until every thread is there.
            let mut queue = lock(&queue);
            others.iter_mut().try_for_each(|worker| spawn(scope, || serve(worker))).inspect_err(|_| *queue = None)?;
            drop(queue);
            serve(first);
            Ok(())
        })?;
    }
    outbox.into_inner().unwrap_or_else(PoisonError::into_inner).outcome
}

/// The system refused another thread.
#[derive(Debug, thiserror::Error)]
#[error("cannot start another thread: {0}; try fewer streams")]
pub struct NoThread(io::Error);

impl From<NoThread> for Error {
    fn from(error: NoThread) -> Self {
        ErrorKind::Memory.error(error)
    }
}

impl From<NoThread> for io::Error {
    fn from(NoThread(cause): NoThread) -> Self {
        cause
    }
}

pub(crate) fn spawn<'s>(scope: &'s Scope<'s, '_>, work: impl FnOnce() + Send + 's) -> Result<(), NoThread> {
    thread::Builder::new().spawn_scoped(scope, work).map(drop).map_err(NoThread)
}

/// Locks past poisoning: the panic that caused it is raised again when its thread is joined.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Outbox<T, E, F> {
    waiting: BTreeMap<usize, Result<T, E>>,
    delivered: usize,
    deliver: F,
    outcome: Result<(), E>,
}

impl<T, E, F: FnMut(T) -> Result<(), E>> Outbox<T, E, F> {
    /// Delivers whatever has become due, and says whether work should go on.
    fn accept(&mut self, number: usize, result: Result<T, E>) -> bool {
        let succeeded = result.is_ok();
        self.waiting.insert(number, result);
        while self.outcome.is_ok()
            && let Some(due) = self.waiting.remove(&self.delivered)
        {
            self.outcome = due.and_then(&mut self.deliver);
            self.delivered += 1;
        }
        succeeded && self.outcome.is_ok()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn results_arrive_in_job_order_although_the_first_job_ends_late() {
        let meeting = Barrier::new(2);
        let work = |(): &mut (), job: usize| {
            if job == 0 || job == 5 {
                meeting.wait();
            }
            Ok::<_, Error>(job)
        };
        let mut seen = Vec::new();
        let deliver = |job| {
            seen.push(job);
            Ok(())
        };
        run_in_order(&mut [(), ()], 0..8, work, deliver).unwrap();
        assert_eq!(seen, [0, 1, 2, 3, 4, 5, 6, 7]);
    }

    #[test]
    fn an_error_ends_an_endless_queue_and_keeps_earlier_results() {
        let mut seen = Vec::new();
        let work =
            |(): &mut (), job: usize| if job >= 3 { Err(ErrorKind::Other.error(job.to_string())) } else { Ok(job) };
        let deliver = |job| {
            seen.push(job);
            Ok(())
        };
        assert_eq!(run_in_order(&mut [(), (), ()], 0.., work, deliver).unwrap_err().to_string(), "3");
        assert_eq!(seen, [0, 1, 2]);
    }
}
