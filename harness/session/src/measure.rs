//! The one measuring loop. It sees only a source of batches, a prepared model and a clock.

mod prefetch;
mod samples;
mod schedule;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{iter, thread};

use icbench_engine::{DeviceTimes, Prepared, Stream};
use icbench_graph::Tensor;
use icbench_record::stats::{median, milliseconds};

use self::prefetch::{Loaded, Prefetch};
pub use self::samples::{Samples, Time};
pub use self::schedule::Length;
use self::schedule::Schedule;
use crate::pool::{lock, run_in_order};
use crate::{Error, ErrorKind};

/// Warm-up goes on for this long, or for [`WARM_UP_RUNS`] runs if that is sooner.
const WARM_UP_TIME: Duration = Duration::from_millis(100);
const WARM_UP_RUNS: usize = 200;
/// A card that has idled while the host checked its answers can be three times slower for a quarter of a second.
const GPU_WARM_UP_TIME: Duration = Duration::from_millis(500);
/// The warm-up before a turn lasts one part in this many of the turn.
const WARM_UP_SHARE: u32 = 4;

/// A monotonic time since some fixed moment.
pub trait Clock: Sync {
    fn now(&self) -> Duration;
}

/// The real clock, counting from this instant.
impl Clock for Instant {
    fn now(&self) -> Duration {
        self.elapsed()
    }
}

/// Says when the loop may run, where it shares the machine with rivals.
pub trait Turns {
    /// Hears the median predict time of the last turn, if there was one. Then waits for the next turn, and gives its
    /// length, or `None` at the end.
    fn next(&mut self, median_ms: Option<f64>) -> Option<Duration>;
}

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
    pub wall: Duration,
    /// The images that were skipped, each with the cause.
    pub skipped: BTreeMap<usize, String>,
    pub interrupted: bool,
}

impl Measurements {
    pub fn new(batch_size: usize) -> Self {
        Self { samples: Samples::new(batch_size), wall: Duration::ZERO, skipped: BTreeMap::new(), interrupted: false }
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
        let goes_on = || {
            interrupted = stop.load(Ordering::Relaxed);
            !interrupted
        };
        self.extend(&mut measured, &schedule, goes_on, observe)?;
        Ok(Measurements { interrupted, ..measured })
    }

    /// Cycles through the images during each of `turns`. Other processes have run in between, so each starts with a warm-up.
    pub fn measure_in_turns(
        &mut self,
        turns: &mut dyn Turns,
        mut observe: impl FnMut(&Batch) -> Result<(), Error> + Send,
    ) -> Result<Measurements, Error> {
        let clock = self.bench.clock;
        let schedule = self.bench.schedule(Length::Batches(usize::MAX));
        let mut measured = Measurements::new(self.bench.batch_size);
        let mut median_ms = None;
        while let Some(length) = turns.next(median_ms) {
            self.warm_up_for(length / WARM_UP_SHARE, WARM_UP_RUNS)?;
            let end = clock.now() + length;
            let mut is_first = true;
            let mut times = Vec::new();
            let goes_on = || std::mem::take(&mut is_first) || clock.now() < end;
            self.extend(&mut measured, &schedule, goes_on, |batch| {
                times.push(milliseconds(batch.sample.predict));
                observe(batch)
            })?;
            median_ms = Some(median(&times));
        }
        Ok(measured)
    }

    /// Adds the schedule's next batches to `measured`, for as long as `goes_on` says.
    fn extend(
        &mut self,
        measured: &mut Measurements,
        schedule: &Mutex<Schedule>,
        mut goes_on: impl FnMut() -> bool + Send,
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
        if *prefetch {
            thread::scope(|scope| {
                let jobs = bench.prefetch(scope, workers.len(), schedule, start)?.take_while(|_| goes_on());
                run_in_order(workers, jobs, |worker, loaded| bench.classify_loaded(worker, loaded?).map(Some), deliver)
            })?;
        } else {
            let jobs = iter::from_fn(|| lock(schedule).next(bench.clock.now() - start)).take_while(|_| goes_on());
            run_in_order(workers, jobs.fuse(), |worker, images| bench.classify(worker, images, schedule), deliver)?;
        }
        measured.wall += bench.clock.now() - start;
        measured.skipped.clone_from(&lock(schedule).bad);
        Ok(())
    }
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
                return Err(ErrorKind::Dataset.error(format!("none of the images can be read; the last: {cause}")));
            }
            schedule.top_up(images);
        }
        Ok(None)
    }
}
