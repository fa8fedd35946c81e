//! The one measuring loop. It sees only a source of batches, a prepared model and a clock.

mod clock;
mod prefetch;
mod queries;
mod reservoir;
mod sample_set;
mod samples;
mod schedule;
#[cfg(test)]
pub(crate) mod tests;
mod traffic;
mod turns;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{iter, thread};

use icbench_engine::{DeviceTimes, Prepared, Stream};
use icbench_graph::Tensor;

pub use self::clock::Clock;
#[cfg(test)]
pub use self::clock::FakeClock;
use self::prefetch::{Loaded, Prefetch};
pub use self::queries::Queries;
pub use self::sample_set::SampleSet;
pub use self::samples::{Samples, Time};
pub use self::schedule::Length;
use self::schedule::Schedule;
use self::traffic::{Issuer, Job, Server};
pub use self::traffic::{Pattern, SERVER_RULE, Traffic};
pub use self::turns::Turns;
use crate::pool::{lock, run_in_order};
use crate::{Error, ErrorKind};

/// Warm-up goes on for this long, or for [`WARM_UP_RUNS`] runs if that is sooner.
const WARM_UP_TIME: Duration = Duration::from_millis(100);
const WARM_UP_RUNS: usize = 200;
/// A card that has idled while the host checked its answers can be three times slower for a quarter of a second.
const GPU_WARM_UP_TIME: Duration = Duration::from_millis(500);

/// Numbered images that can be written into a model's input.
pub trait BatchSource: Sync {
    fn image_count(&self) -> usize;

    /// Writes `images` into the first slots of `input`, the whole input tensor, and leaves any other slot alone.
    ///
    /// Returns the images that are bad and should be skipped, each with the cause. The batch is then filled again.
    fn fill(&self, images: &[usize], input: &mut [u8]) -> Result<Vec<(usize, String)>, Error>;

    /// Whether every batch is the same, so that an input need be filled only once.
    fn is_resident(&self) -> bool {
        false
    }
}

/// When one batch was loaded and classified, and how long that took.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sample {
    pub stream: usize,
    /// The images in the batch, padding not counted.
    pub images: usize,
    /// Whether this was the stream's first inference.
    pub cold: bool,
    /// The clock's time when prediction began.
    pub predict_start: Duration,
    pub load: Duration,
    /// `None` if the stream loaded the batch itself, just before predicting.
    pub prefetch: Option<Prefetch>,
    pub predict: Duration,
    pub device: Option<DeviceTimes>,
}

/// A classified batch.
#[derive(Debug)]
pub struct Batch {
    /// The source's numbers for the images, in the order of the output's rows.
    pub images: Vec<usize>,
    /// The model's first output, with the rows of any padding.
    pub output: Tensor,
    pub sample: Sample,
}

/// What the loop measured.
#[derive(Debug)]
pub struct Measurements {
    pub samples: Samples,
    /// Empty for the closed loop.
    pub queries: Queries,
    pub wall: Duration,
    /// The images that were skipped, each with the cause.
    pub skipped: BTreeMap<usize, String>,
    pub interrupted: bool,
}

impl Measurements {
    pub fn new(batch_size: usize) -> Self {
        let samples = Samples::new(batch_size);
        Self {
            samples,
            queries: Queries::default(),
            wall: Duration::ZERO,
            skipped: BTreeMap::new(),
            interrupted: false,
        }
    }

    /// A scenario's short batches are its usual ones, and are computed in full, so each counts.
    fn of_scenario() -> Self {
        Self::new(1)
    }
}

struct Worker {
    number: usize,
    stream: Box<dyn Stream>,
    filled: bool,
    cold: bool,
}

/// Streams of one prepared model, fed from one source.
pub struct Session<'a> {
    bench: Workbench<'a>,
    workers: Vec<Worker>,
    prefetch: bool,
}

/// What the workers share.
struct Workbench<'a> {
    model: Arc<dyn Prepared>,
    source: &'a dyn BatchSource,
    clock: &'a dyn Clock,
    batch_size: usize,
}

impl<'a> Session<'a> {
    /// Opens `streams` streams, at least one. The first axis of the model's first input is the batch.
    pub fn new(
        model: Arc<dyn Prepared>,
        source: &'a dyn BatchSource,
        clock: &'a dyn Clock,
        streams: usize,
    ) -> Result<Self, Error> {
        let batch_size = model.signature().inputs.first().and_then(|input| input.ty.shape.first().copied());
        let batch_size = batch_size.ok_or_else(|| ErrorKind::Model.error("the model has no input for images"))?;
        let open = |number| Ok(Worker { number, stream: model.clone().stream()?, filled: false, cold: true });
        let workers = (0..streams.max(1)).map(open).collect::<Result<_, Error>>()?;
        Ok(Self { bench: Workbench { model, source, clock, batch_size }, workers, prefetch: false })
    }

    /// The first stream, which holds the input and the results of the last batch that it ran.
    pub fn first_stream(&mut self) -> &mut dyn Stream {
        self.workers[0].stream.as_mut()
    }

    /// Every stream, in the order of their numbers.
    pub fn streams(&mut self) -> impl Iterator<Item = &mut (dyn Stream + 'static)> {
        self.workers.iter_mut().map(|worker| worker.stream.as_mut())
    }

    /// Classifies the first `count` batches on the first stream, and shows `inspect` the stream after each.
    pub fn rehearse(
        &mut self,
        count: usize,
        mut inspect: impl FnMut(&Batch, &mut dyn Stream) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let schedule = self.bench.schedule(Length::Batches(count));
        let worker = &mut self.workers[0];
        for images in iter::from_fn(|| lock(&schedule).next(Duration::ZERO)) {
            if let Some(batch) = self.bench.classify(worker, images, &schedule)? {
                inspect(&batch, worker.stream.as_mut())?;
            }
        }
        Ok(())
    }

    /// Runs every stream on the input it holds until it is past its start-up costs. Returns the time that took.
    pub fn warm_up(&mut self) -> Result<Duration, Error> {
        self.warm_up_for(WARM_UP_TIME, WARM_UP_RUNS)
    }

    /// As [`warm_up`](Self::warm_up), for a device that must also raise its clocks.
    pub fn warm_up_gpu(&mut self) -> Result<Duration, Error> {
        self.warm_up_for(GPU_WARM_UP_TIME, usize::MAX)
    }

    fn warm_up_for(&mut self, time: Duration, most_runs: usize) -> Result<Duration, Error> {
        let clock = self.bench.clock;
        let start = clock.now();
        for _ in 0..most_runs {
            for worker in &mut self.workers {
                worker.stream.run()?;
                worker.cold = false;
            }
            if clock.now() - start >= time {
                break;
            }
        }
        Ok(clock.now() - start)
    }

    /// Makes [`measure`](Self::measure) load each stream's next batch while it predicts.
    pub fn with_prefetch(self, prefetch: bool) -> Self {
        Self { prefetch, ..self }
    }

    /// Loads and classifies batches until `length` is reached or `stop` is set.
    ///
    /// `observe` is given each batch outside the timers, in order unless several streams prefetch.
    pub fn measure(
        &mut self,
        length: Length,
        stop: &AtomicBool,
        observe: impl FnMut(&Batch) -> Result<(), Error> + Send,
    ) -> Result<Measurements, Error> {
        let schedule = self.bench.schedule(length);
        let mut measured = Measurements::new(self.bench.batch_size);
        let mut interrupted = false;
        let goes_on = &mut || {
            interrupted = stop.load(Ordering::Relaxed);
            !interrupted
        };
        self.extend(&mut measured, Demand::Batches { schedule: &schedule, goes_on }, observe)?;
        Ok(Measurements { interrupted, ..measured })
    }

    /// Answers the queries of `traffic`, whose images come from `set`, until it ends or `stop` is set.
    pub(crate) fn play(
        &mut self,
        traffic: Traffic,
        set: &SampleSet,
        stop: &AtomicBool,
        observe: impl FnMut(&Batch) -> Result<(), Error> + Send,
    ) -> Result<Measurements, Error> {
        let mut measured = Measurements::of_scenario();
        self.extend(&mut measured, Demand::Queries { traffic, set, stop }, observe)?;
        Ok(Measurements { interrupted: stop.load(Ordering::Relaxed), ..measured })
    }

    /// Classifies the images of `set` that no query has drawn, untimed. Says whether `stop` cut that short.
    pub(crate) fn classify_undrawn(
        &mut self,
        set: &SampleSet,
        stop: &AtomicBool,
        mut observe: impl FnMut(&Batch) + Send,
    ) -> Result<bool, Error> {
        let Self { bench, workers, .. } = self;
        let images = set.undrawn();
        let jobs = images.chunks(bench.batch_size).take_while(|_| !stop.load(Ordering::Relaxed));
        let deliver = |batch: Batch| {
            observe(&batch);
            Ok(())
        };
        run_in_order(workers, jobs, |worker, images| bench.classify_from(set, worker, images.to_vec()), deliver)?;
        Ok(stop.load(Ordering::Relaxed))
    }

    /// Adds the batches of `demand` to `measured`.
    fn extend(
        &mut self,
        measured: &mut Measurements,
        demand: Demand<'_>,
        mut observe: impl FnMut(&Batch) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let Self { bench, workers, prefetch } = self;
        let start = bench.clock.now();
        let deliver = |batch: Option<Batch>| {
            batch.map_or(Ok(()), |batch| {
                measured.samples.add(batch.sample);
                observe(&batch)
            })
        };
        measured.skipped = match demand {
            Demand::Batches { schedule, goes_on } if *prefetch => {
                thread::scope(|scope| {
                    let jobs = bench.prefetch(scope, workers.len(), schedule, start)?.take_while(|_| goes_on());
                    run_in_order(
                        workers,
                        jobs,
                        |worker, loaded| bench.classify_loaded(worker, loaded?).map(Some),
                        deliver,
                    )
                })?;
                lock(schedule).bad.clone()
            }
            Demand::Batches { schedule, goes_on } => {
                let jobs = iter::from_fn(|| lock(schedule).next(bench.clock.now() - start)).take_while(|_| goes_on());
                run_in_order(workers, jobs.fuse(), |worker, images| bench.classify(worker, images, schedule), deliver)?;
                lock(schedule).bad.clone()
            }
            Demand::Queries { traffic, set, stop } => {
                let queries = &Mutex::new(std::mem::take(&mut measured.queries));
                let Workbench { clock, batch_size, .. } = *bench;
                let jobs =
                    Issuer::new(traffic, Server { clock, set, batch_size, streams: workers.len(), queries, stop });
                let answer = |worker: &mut Worker, job: Job| {
                    let batch = bench.classify_from(set, worker, job.images)?;
                    job.askers.answer(&batch.sample, traffic.bound, queries);
                    Ok(Some(batch))
                };
                run_in_order(workers, jobs.fuse(), answer, deliver)?;
                measured.queries = std::mem::take(&mut lock(queries));
                set.skipped.clone()
            }
        };
        measured.wall += bench.clock.now() - start;
        Ok(())
    }
}

/// What the loop is asked for.
enum Demand<'a> {
    /// A schedule's next batches, one after another, for as long as `goes_on` says.
    Batches { schedule: &'a Mutex<Schedule>, goes_on: &'a mut (dyn FnMut() -> bool + Send) },
    /// The answers to a scenario's queries.
    Queries { traffic: Traffic, set: &'a SampleSet, stop: &'a AtomicBool },
}

impl Workbench<'_> {
    fn schedule(&self, length: Length) -> Mutex<Schedule> {
        Mutex::new(Schedule::new(self.source.image_count(), self.batch_size, length))
    }

    /// Loads and predicts one batch. `None` if the pass had only bad images left.
    fn classify(
        &self,
        worker: &mut Worker,
        mut images: Vec<usize>,
        schedule: &Mutex<Schedule>,
    ) -> Result<Option<Batch>, Error> {
        let load = if worker.filled && self.source.is_resident() {
            Some(Duration::ZERO)
        } else {
            self.load(&mut images, schedule, |images| self.source.fill(images, worker.stream.input_mut(0)?))?
        };
        load.map(|load| self.predict(worker, images, load, None)).transpose()
    }

    /// Copying the images from `set` into the stream counts as load.
    fn classify_from(&self, set: &SampleSet, worker: &mut Worker, images: Vec<usize>) -> Result<Batch, Error> {
        let start = self.clock.now();
        set.fill(self.source, &images, worker.stream.input_mut(0)?)?;
        self.predict(worker, images, self.clock.now() - start, None)
    }

    /// Copying the input into the stream counts as load.
    fn classify_loaded(&self, worker: &mut Worker, loaded: Loaded) -> Result<Batch, Error> {
        let start = self.clock.now();
        worker.stream.input_mut(0)?[..loaded.input.len()].copy_from_slice(&loaded.input);
        let load = loaded.time + (self.clock.now() - start);
        self.predict(worker, loaded.images, load, Some(loaded.by))
    }

    fn predict(
        &self,
        worker: &mut Worker,
        images: Vec<usize>,
        load: Duration,
        prefetch: Option<Prefetch>,
    ) -> Result<Batch, Error> {
        let predict_start = self.clock.now();
        let device = worker.stream.run()?;
        let predict = self.clock.now() - predict_start;

        worker.filled = true;
        let (stream, cold) = (worker.number, std::mem::take(&mut worker.cold));
        let sample = Sample { stream, images: images.len(), cold, predict_start, load, prefetch, predict, device };
        let ty = self.model.signature().outputs[0].ty.clone();
        let output = Tensor::from_bytes(ty, worker.stream.output(0)).map_err(|cause| ErrorKind::Device.error(cause))?;
        Ok(Batch { images, output, sample })
    }

    /// Fills an input, replacing bad images by the next good ones. Only the attempt that succeeds is timed.
    fn load(
        &self,
        images: &mut Vec<usize>,
        schedule: &Mutex<Schedule>,
        mut fill: impl FnMut(&[usize]) -> Result<Vec<(usize, String)>, Error>,
    ) -> Result<Option<Duration>, Error> {
        while !images.is_empty() {
            let start = self.clock.now();
            let bad = fill(images)?;
            let time = self.clock.now() - start;
            let Some((_, cause)) = bad.last().cloned() else { return Ok(Some(time)) };
            let mut schedule = lock(schedule);
            schedule.bad.extend(bad);
            if schedule.bad.len() == self.source.image_count() {
                return Err(all_images_bad(&cause));
            }
            schedule.top_up(images);
        }
        Ok(None)
    }
}

fn all_images_bad(last_cause: &str) -> Error {
    ErrorKind::Dataset.error(format!("none of the images can be read; the last: {last_cause}"))
}
