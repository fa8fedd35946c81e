//! A persistent thread pool for jobs that last microseconds.
//!
//! Each worker has a mailbox on a cache line of its own. The caller posts a part to each, runs the first part itself,
//! and takes back any part that its worker has not begun, so a sleeping or descheduled worker never holds it up.
//! Workers spin for a short while after a job and then sleep.

pub mod queues;

use std::cell::UnsafeCell;
use std::hint::spin_loop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use icbench_engine::EngineError;

/// Longer than the gaps within a run, and short against decoding an image, which then has the cores to itself.
const SPIN: Duration = Duration::from_micros(300);

/// How often the caller polls a worker before it starts to yield its core.
const POLLS_BEFORE_YIELDING: u32 = 20_000;

/// How often a worker polls its mailbox between looks at the clock.
const POLLS_PER_CLOCK_READ: u32 = 64;

const IDLE: u8 = 0;
const POSTED: u8 = 1;
const RUNNING: u8 = 2;
const PANICKED: u8 = 3;
const CLOSED: u8 = 4;

type Job<'a> = dyn Fn(usize) + Sync + 'a;

#[derive(Default)]
#[repr(align(128))]
struct Mailbox {
    state: AtomicU8,
    asleep: AtomicBool,
    job: UnsafeCell<Option<&'static Job<'static>>>,
}

// SAFETY: `job` is written only by the pool between jobs, and read only by the worker while its state is RUNNING.
unsafe impl Sync for Mailbox {}

pub struct Pool {
    workers: Vec<(Arc<Mailbox>, JoinHandle<()>)>,
    /// With more threads than the CPU affinity and quota allow, spinning would only take time from working threads.
    spins: bool,
}

impl Pool {
    /// A pool of `threads`, counting the caller.
    pub fn new(threads: usize) -> Result<Self, EngineError> {
        let spins = thread::available_parallelism().is_ok_and(|cores| threads <= cores.get());
        let mut pool = Self { workers: Vec::new(), spins };
        for part in 1..threads {
            let mailbox = Arc::<Mailbox>::default();
            let own = Arc::clone(&mailbox);
            let thread = thread::Builder::new()
                .name(format!("icbench-cpu-{part}"))
                .spawn(move || worker_loop(&own, part, spins))
                .map_err(|error| EngineError::Device(format!("cannot start thread {part} of {threads}: {error}")))?;
            pool.workers.push((mailbox, thread));
        }
        Ok(pool)
    }

    pub fn threads(&self) -> usize {
        self.workers.len() + 1
    }

    /// Calls `job` once with each number below `parts`, which is at most [`Pool::threads`], and waits for all.
    pub fn run(&mut self, parts: usize, job: &Job<'_>) {
        if parts <= 1 {
            return job(0);
        }
        let workers = &self.workers[..parts - 1];
        // SAFETY: only the lifetime changes, and every posted part ends before this function returns or unwinds.
        let erased = unsafe { std::mem::transmute::<&Job<'_>, &'static Job<'static>>(job) };
        for (mailbox, thread) in workers {
            // SAFETY: the last job has ended, and `&mut self` keeps other callers out.
            unsafe { *mailbox.job.get() = Some(erased) };
            mailbox.state.store(POSTED, SeqCst);
            if mailbox.asleep.load(SeqCst) {
                thread.thread().unpark();
            }
        }
        let mut completed = completes(job, 0);
        for (index, (mailbox, _)) in workers.iter().enumerate() {
            if mailbox.claim(IDLE) {
                completed &= completes(job, index + 1);
            }
        }
        for (mailbox, _) in workers {
            completed &= self.wait(mailbox);
        }
        assert!(completed, "a kernel panicked");
    }

    /// Waits for a worker's part, and says whether it ended normally.
    fn wait(&self, mailbox: &Mailbox) -> bool {
        let mut polls_left = if self.spins { POLLS_BEFORE_YIELDING } else { 0 };
        loop {
            match mailbox.state.load(Acquire) {
                RUNNING if polls_left == 0 => thread::yield_now(),
                RUNNING => {
                    polls_left -= 1;
                    spin_loop();
                }
                // The next job overwrites either state.
                state => return state != PANICKED,
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for (mailbox, thread) in self.workers.drain(..) {
            mailbox.state.store(CLOSED, SeqCst);
            thread.thread().unpark();
            // A worker catches every panic of its jobs, so there is nothing to pass on.
            let _ = thread.join();
        }
    }
}

impl Mailbox {
    /// Takes a posted part, leaving `state`. The plain read first keeps the cache line shared.
    fn claim(&self, state: u8) -> bool {
        self.state.load(Relaxed) == POSTED && self.state.compare_exchange(POSTED, state, Acquire, Relaxed).is_ok()
    }
}

fn completes(job: &Job<'_>, part: usize) -> bool {
    catch_unwind(AssertUnwindSafe(|| job(part))).is_ok()
}

fn worker_loop(mailbox: &Mailbox, part: usize, spins: bool) {
    let mut idle_since = Instant::now();
    while mailbox.state.load(Relaxed) != CLOSED {
        if mailbox.claim(RUNNING) {
            // SAFETY: the state is RUNNING, so the pool leaves the job alone and keeps it alive.
            let completed = unsafe { *mailbox.job.get() }.is_some_and(|job| completes(job, part));
            mailbox.state.store(if completed { IDLE } else { PANICKED }, Release);
            idle_since = Instant::now();
        } else if spins && idle_since.elapsed() < SPIN {
            for _ in 0..POLLS_PER_CLOCK_READ {
                if mailbox.state.load(Relaxed) == POSTED {
                    break;
                }
                spin_loop();
            }
        } else {
            mailbox.asleep.store(true, SeqCst);
            if !matches!(mailbox.state.load(SeqCst), POSTED | CLOSED) {
                thread::park();
            }
            mailbox.asleep.store(false, Relaxed);
            idle_since = Instant::now();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn every_part_runs_once_whether_workers_spin_or_sleep() {
        for threads in [1, 2, 64] {
            let mut pool = Pool::new(threads).unwrap();
            let runs: Vec<_> = (0..threads).map(|_| AtomicUsize::new(0)).collect();
            for _ in 0..200 {
                pool.run(threads, &|part| _ = runs[part].fetch_add(1, Relaxed));
            }
            assert!(runs.iter().all(|count| count.load(Relaxed) == 200), "{threads} threads");
        }
    }

    #[test]
    fn idle_workers_go_to_sleep() {
        let mut pool = Pool::new(2).unwrap();
        pool.run(2, &|_| {});
        let asleep = (0..5000).any(|_| {
            thread::sleep(Duration::from_millis(2));
            pool.workers[0].0.asleep.load(SeqCst)
        });
        assert!(asleep);
    }

    #[test]
    fn a_panic_reaches_the_caller_and_the_pool_lives_on() {
        let mut pool = Pool::new(3).unwrap();
        assert!(catch_unwind(AssertUnwindSafe(|| pool.run(3, &|part| assert_ne!(part, 2)))).is_err());
        let runs = AtomicUsize::new(0);
        pool.run(3, &|_| _ = runs.fetch_add(1, Relaxed));
        assert_eq!(runs.into_inner(), 3);
    }
}
