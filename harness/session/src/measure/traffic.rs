//! When a scenario's queries are issued, how they become batches, and when they end.
//!
//! A server's queue is never stored. Arrivals follow from the seed, so a stream that comes free works out who is
//! waiting, or waits for the next to come. No thread hands requests over, and an overload takes no memory.

#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use icbench_record::EarlyStopping;

use super::{Clock, Queries, Sample, SampleSet};
use crate::pool::lock;

/// The rule for a server's latency bound.
pub const SERVER_RULE: EarlyStopping = EarlyStopping { percentile: 99 };

/// How often a waiting stream looks whether the run has been stopped.
const GLANCE: Duration = Duration::from_millis(100);
/// An overloaded server is given up once a request has waited this long, and twice the latency bound.
const PATIENCE: Duration = Duration::from_secs(1);
/// A wait is no sign of overload unless it is longer than this, and than so many batches take.
const HICCUP: Duration = Duration::from_millis(100);
const BURST_BATCHES: u32 = 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pattern {
    /// Queries of so many images, each issued when the last has been answered.
    BackToBack { images: usize },
    /// Every image is there from the start.
    AllAtOnce,
    /// Requests of one image, which arrive at random. The oldest waits up to `batch_delay` for its batch to fill.
    Poisson { rate: f64, batch_delay: Duration },
}

/// The queries of one run. With [`Pattern::AllAtOnce`], each image counts as one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Traffic {
    pub pattern: Pattern,
    pub seed: u64,
    /// A query that takes longer is slow.
    pub bound: Option<Duration>,
    /// Queries are issued for at least this long.
    pub duration: Duration,
    /// And until there are this many, at least one.
    pub least_queries: usize,
    /// And until they make up for the slow ones, if no more than this many will do.
    pub most_queries: usize,
    /// Whether it ends as soon as `most_queries` cannot make up for the slow ones.
    pub ends_when_lost: bool,
    /// Takes the place of all the rules above. A query is never cut short.
    pub batch_count: Option<usize>,
}

impl Traffic {
    /// About how much is done after `elapsed`, with so many `batches` and `images`.
    pub fn share_done(&self, batches: usize, images: usize, elapsed: Duration) -> f64 {
        let query = if let Pattern::BackToBack { images } = self.pattern { images } else { 1 };
        let of_queries = images as f64 / (self.least_queries * query) as f64;
        let share = of_queries.min(elapsed.div_duration_f64(self.duration));
        self.batch_count.map_or(share, |count| batches as f64 / count as f64).min(1.0)
    }
}

/// Who waits for a batch.
pub(super) enum Askers {
    Nobody,
    /// The batch is one of those that share this query.
    Query(Arc<Query>),
    /// When the request in each slot arrived.
    Requests(Vec<Duration>),
}

pub(super) struct Query {
    issued: Duration,
    /// Dropping it lets the next query go, whether this one was answered or has failed.
    _outstanding: Sender<()>,
}

impl Askers {
    /// Notes the latencies that end with the batch of `sample`.
    pub fn answer(self, sample: &Sample, bound: Option<Duration>, queries: &Mutex<Queries>) {
        let start = sample.predict_start - sample.load;
        let end = sample.predict_start + sample.predict;
        let mut queries = lock(queries);
        queries.add_batch(sample);
        match self {
            Self::Nobody => {}
            Self::Query(query) => {
                if let Some(query) = Arc::into_inner(query) {
                    queries.add_latency(end - query.issued, bound);
                }
            }
            Self::Requests(arrivals) => {
                for arrival in arrivals {
                    queries.wait.add(start.saturating_sub(arrival));
                    queries.add_latency(end.saturating_sub(arrival), bound);
                }
            }
        }
    }
}

/// One batch to classify.
pub(super) struct Job {
    pub images: Vec<usize>,
    pub askers: Askers,
}

/// What a run's traffic is played on.
#[derive(Clone, Copy)]
pub(super) struct Server<'a> {
    pub clock: &'a dyn Clock,
    pub set: &'a SampleSet,
    pub batch_size: usize,
    pub streams: usize,
    pub queries: &'a Mutex<Queries>,
    pub stop: &'a AtomicBool,
}

/// Gives a free stream its next batch, when that is due.
pub(super) struct Issuer<'a> {
    traffic: Traffic,
    server: Server<'a>,
    start: Duration,
    /// Apart, so that the arrivals do not depend on how requests were batched.
    draws: fastrand::Rng,
    gaps: fastrand::Rng,
    issued: usize,
    batches: usize,
    /// The queries that the slow ones called for, when they were last counted.
    needed: usize,
    /// The slow queries that `most_queries` can make up for.
    slow_allowed: usize,
    /// The rest of the query that is being answered, and what tells of its end.
    unstarted: Vec<Job>,
    answered: Option<Receiver<()>>,
    /// When the next request arrives, or arrived.
    next_arrival: Duration,
    /// When a batch last left no request waiting.
    caught_up: Duration,
}

impl Iterator for Issuer<'_> {
    type Item = Job;

    fn next(&mut self) -> Option<Job> {
        let job = match self.traffic.pattern {
            Pattern::BackToBack { images } => self.unstarted.pop().or_else(|| self.issue_query(images)),
            Pattern::AllAtOnce => self.take_full_batch(),
            Pattern::Poisson { rate, batch_delay } => self.take_requests(rate, batch_delay),
        };
        self.batches += 1;
        job
    }
}

impl<'a> Issuer<'a> {
    pub fn new(traffic: Traffic, server: Server<'a>) -> Self {
        let mut gaps = fastrand::Rng::with_seed(traffic.seed);
        let slow_allowed = SERVER_RULE.slow_allowed(traffic.most_queries).unwrap_or(0);
        let start = server.clock.now();
        Self {
            traffic,
            server,
            start,
            draws: gaps.fork(),
            gaps,
            issued: 0,
            batches: 0,
            needed: traffic.least_queries,
            slow_allowed,
            unstarted: Vec::new(),
            answered: None,
            next_arrival: start,
            caught_up: start,
        }
    }

    /// Issues a query once the last has been answered, and gives its first batch.
    fn issue_query(&mut self, images: usize) -> Option<Job> {
        // Nothing is ever sent: this ends when the query is dropped.
        let _ = self.answered.take().map(|answered| answered.recv());
        if !self.issues_at(self.server.clock.now()) {
            return None;
        }
        self.issued += 1;
        let images = self.server.set.draw(images, &mut self.draws);
        let (outstanding, answered) = mpsc::channel();
        self.answered = Some(answered);
        let query = Arc::new(Query { issued: self.server.clock.now(), _outstanding: outstanding });
        let job = |images: &[usize]| Job { images: images.to_vec(), askers: Askers::Query(query.clone()) };
        self.unstarted.extend(images.chunks(self.server.batch_size).rev().map(job));
        self.unstarted.pop()
    }

    fn take_full_batch(&mut self) -> Option<Job> {
        let Server { clock, set, batch_size, .. } = self.server;
        self.issues_at(clock.now()).then(|| {
            self.issued += batch_size;
            Job { images: set.draw(batch_size, &mut self.draws), askers: Askers::Nobody }
        })
    }

    /// The oldest requests, once they fill a batch or the first of them has waited for `batch_delay`.
    fn take_requests(&mut self, rate: f64, batch_delay: Duration) -> Option<Job> {
        let Server { clock, set, batch_size, .. } = self.server;
        let now = clock.now();
        let due = self.next_arrival + batch_delay;
        let wait = now.saturating_sub(due);
        if self.gives_up(rate, wait, now) {
            return None;
        }
        let mut arrivals = Vec::new();
        while arrivals.len() < batch_size && self.next_arrival <= due.max(now) && self.issues_at(self.next_arrival) {
            arrivals.push(self.next_arrival);
            self.issued += 1;
            self.next_arrival += Duration::from_secs_f64(-(1.0 - self.gaps.f64()).ln() / rate);
        }
        let Some(&last) = arrivals.last() else {
            self.finish(wait, now);
            return None;
        };
        let departure = if arrivals.len() == batch_size { last } else { due };
        if self.next_arrival > departure.max(now) {
            self.caught_up = departure.max(now);
        }
        let images = set.draw(arrivals.len(), &mut self.draws);
        self.wait_until(departure).then_some(Job { images, askers: Askers::Requests(arrivals) })
    }

    /// Whether the server is overloaded, and the oldest request's `wait` has shown it for long enough.
    fn gives_up(&self, rate: f64, wait: Duration, now: Duration) -> bool {
        if wait <= PATIENCE.max(2 * self.traffic.bound.unwrap_or_default()) {
            return false;
        }
        let mut queries = lock(self.server.queries);
        let capacity = queries.capacity(self.server.batch_size * self.server.streams);
        let is_overloaded = capacity.is_some_and(|capacity| rate > capacity) || self.is_behind(&queries, wait, now);
        queries.fell_behind |= is_overloaded;
        is_overloaded
    }

    /// Whether the queue has grown through the later half of the run. This also finds a rate that the streams could
    /// serve, but not the work between their batches.
    fn is_behind(&self, queries: &Queries, wait: Duration, now: Duration) -> bool {
        let elapsed = now - self.start;
        let usual = HICCUP.max(BURST_BATCHES * queries.service_time()).max(elapsed / 10);
        self.caught_up < self.start + elapsed / 2 && wait > usual
    }

    /// A server's idle time after its last request belongs to the run, as that between requests does.
    fn finish(&self, wait: Duration, now: Duration) {
        let mut queries = lock(self.server.queries);
        queries.fell_behind |= self.is_behind(&queries, wait, now);
        drop(queries);
        if self.traffic.batch_count.is_none() && !self.is_lost() {
            self.wait_until(self.start + self.traffic.duration);
        }
    }

    /// Whether there is a query that is due at `time`.
    fn issues_at(&mut self, time: Duration) -> bool {
        match self.traffic.batch_count {
            _ if self.issued == 0 => true,
            _ if self.is_stopped() || self.is_lost() => false,
            Some(count) => self.batches < count,
            None => time - self.start < self.traffic.duration || self.needs_more(),
        }
    }

    fn needs_more(&mut self) -> bool {
        if self.issued >= self.needed && self.issued < self.traffic.most_queries {
            let slow = lock(self.server.queries).slow;
            if slow <= self.slow_allowed {
                self.needed = SERVER_RULE.queries_needed(slow);
            }
        }
        self.issued < self.needed
    }

    fn is_lost(&self) -> bool {
        self.traffic.ends_when_lost && lock(self.server.queries).slow > self.slow_allowed
    }

    fn is_stopped(&self) -> bool {
        self.server.stop.load(Ordering::Relaxed)
    }

    /// Says whether `time` has come, and not a stop before it.
    fn wait_until(&self, time: Duration) -> bool {
        let clock = self.server.clock;
        loop {
            let now = clock.now();
            if now >= time || self.is_stopped() {
                return now >= time;
            }
            clock.wait_until(time.min(now + GLANCE));
        }
    }
}
